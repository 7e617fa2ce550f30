import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from exact import ExactFit, powers
from numpy.testing import assert_allclose
from scipy import stats

import polysym as ps


@pytest.fixture
def years():
    random = np.random.default_rng(1)
    x = np.arange(1990.0, 2015)
    return pd.DataFrame({"x": x, "y": np.sin(x / 5) + random.normal(0, 0.1, 25), "w": x - 1985})


def test_closed_forms_equal_exact_refits_in_calendar_years(years):
    found = ps.fit("y ~ x", years, degree=5, weights="w").diagnostics().influence
    whole = ExactFit(powers(years.x, range(6)), years.y, years.w)
    for row in (0, 11, 24):
        rest = years.drop(row)
        without = ExactFit(powers(rest.x, range(6)), rest.y, rest.w)
        x, weight = whole.X[row], whole.weights[row]
        miss = whole.resid[row] + x @ (whole.beta - without.beta)
        variance = without.ssr / without.df / weight + x @ without.cov @ x
        moved = (whole.weights * (whole.X @ (whole.beta - without.beta)) ** 2).sum()
        expected = [
            float(weight * x @ whole.bread @ x),
            float(miss) / float(variance) ** 0.5,
            float(moved / 6 / (whole.ssr / whole.df)),
        ]
        assert_allclose(found.iloc[row, :3], expected, rtol=1e-10)


def test_tests_ignore_origins_and_the_scale_of_weights(years):
    moved = years.assign(x=years.x - 2000, y=years.y * 1e-9 + 1e-6, w=years.w * 1e6)
    first, second = (
        ps.fit("y ~ x", d, degree=4, weights="w").diagnostics() for d in (years, moved)
    )
    assert_allclose(first.tests, second.tests, rtol=1e-7)  # the shift itself rounds y to 12 digits


def test_pieces_join_up_on_many_rows():
    random = np.random.default_rng(2)
    x = np.linspace(0, 1, 70_000)
    checks = ps.fit("y ~ x", {"x": x, "y": x + random.normal(size=len(x))}).diagnostics()
    assert_allclose(checks.influence.leverage.sum(), 2)
    # For a line in row order the statistic's mean is 2 + 2/n and its variance 4/n, to order 1/n².
    statistic, _, p_value = checks.tests.loc["durbin_watson"]
    assert_allclose(
        p_value, stats.norm.cdf(statistic, 2 + 2 / 70_000, (4 / 70_000) ** 0.5), rtol=1e-4
    )
    assert checks.tests.loc["shapiro_wilk"].isna().all()


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("breusch_pagan", lambda x, e: e * x),
        ("durbin_watson", lambda x, e: e + np.roll(e, 1)),
        ("jarque_bera", lambda x, e: e**3),
        ("shapiro_wilk", lambda x, e: e**2),
        ("reset", lambda x, e: e + 8 * x**2),
    ],
)
def test_each_test_fires_on_its_fault_alone(test, fault):
    x, e = np.linspace(0, 1, 200), np.random.default_rng(3).normal(size=200)
    clean, faulty = (ps.fit("y ~ x", {"x": x, "y": 5 * x + noise}) for noise in (e, fault(x, e)))
    assert faulty.diagnostics().tests.p_value[test] < 1e-4
    assert clean.diagnostics().tests.p_value[test] > 0.01


def test_without_an_intercept_breusch_pagan_adds_one(years):
    fit = ps.fit("y ~ 0 + x + I(x**2)", years)
    expected = 25 * ps.fit("y ~ x", years.assign(y=fit.resid**2), degree=2).rsquared
    assert_allclose(fit.diagnostics().tests.loc["breusch_pagan"][:2], [expected, 2], rtol=1e-8)


def test_rows_keep_their_labels_when_some_are_dropped(small):
    data = small.set_axis(list("abcdefgh")).assign(y=lambda d: d.y.mask(d.x == 3))
    assert "".join(ps.fit("y ~ x", data).diagnostics().influence.index) == "abdefgh"


def test_a_row_of_leverage_one_has_no_residual_measures(small):
    influence = ps.fit("y ~ x + g", small.assign(g=list("aaaaaaab"))).diagnostics().influence
    assert influence.leverage[7] == 1
    assert influence.iloc[7, 1:].isna().all()
    assert influence.iloc[:7].notna().all(axis=None)


@pytest.mark.parametrize("y", [[5.0] * 4, [0.1, 0.4, 0.9, 1.6]], ids=["constant", "perfect"])
def test_rounding_errors_are_not_tested(y):
    checks = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": y}, degree=2).diagnostics()
    assert checks.tests.isna().all(axis=None)
    assert checks.influence.studentized.isna().all()
    assert_allclose(checks.influence.leverage, [0.95, 0.55, 0.55, 0.95])
    assert "Leverage" in str(checks)
    with pytest.raises(ps.ModelError, match="no residuals"):
        checks.plot()


def test_fits_without_rows_or_theory_say_so(small, tmp_path):
    with pytest.raises(ps.ModelError, match="influence measures"):
        ps.fit("y ~ x", small, method=ps.Ridge(1.0)).diagnostics()
    ps.fit("y ~ x", small).save(tmp_path / "fit.json")
    with pytest.raises(ps.ModelError, match="needs the fitted rows"):
        ps.load(tmp_path / "fit.json").diagnostics()


def test_plot_shows_the_residuals(small):
    fit = ps.fit("y ~ x", small, degree=2)
    axes = fit.diagnostics().plot()
    assert_allclose(axes[0, 0].collections[0].get_offsets(), np.c_[fit.fittedvalues, fit.resid])
    quantiles, residuals = axes[0, 1].collections[0].get_offsets().T
    assert (quantiles.argsort() == residuals.argsort()).all()
    assert_allclose(axes[1, 1].collections[0].get_offsets()[:, 0].sum(), 3)
    plt.close("all")


def test_names_stay_text(small):
    data = small.rename(columns={"x": "<b>$x"}).set_axis([f"<i>${k}_^$" for k in range(8)])
    fit = ps.fit('y ~ Q("<b>$x")', data)
    conditioning = ps.fit(fit.formula, data, degree=2).conditioning()
    for shown in (fit.diagnostics(), conditioning, ps.select_degree(fit.formula, data)):
        page = shown._repr_html_()
        assert "&lt;b&gt;" in page
        assert "<b>" not in page
        assert "<i>" not in page
    fit.diagnostics().plot()[0, 0].figure.canvas.draw()
    plt.close("all")
