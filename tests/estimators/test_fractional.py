"""fp(): against brute force by statsmodels, and 60-digit arithmetic."""

from itertools import combinations_with_replacement
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy
from numpy.testing import assert_allclose
from real_data import table
from scipy import stats

import polysym as ps

POWERS = (-2, -1, -0.5, 0, 0.5, 1, 2, 3)


def terms(x, powers, log=np.log):
    found = []
    for k, power in enumerate(powers):
        repeated = k and power == powers[k - 1]
        found.append(found[-1] * log(x) if repeated else x**power if power else log(x))
    return found


def sample(seed=0, rows=120):
    random = np.random.default_rng(seed)
    x, v, z = random.uniform(0.3, 6, (3, rows))
    mean = np.log(x) - 0.6 * np.log(x) ** 2 + 0.5 / v
    data = pd.DataFrame({"x": x, "v": v, "z": z, "w": 1 + z, "g": np.resize(["a", "b"], rows)})
    return data.assign(y=mean + random.normal(0, 0.01, rows), n=random.poisson(np.exp(2 + mean)))


@pytest.mark.parametrize(("family", "m"), [(None, 1), (None, 2), (None, 3), ("poisson", 2)])
def test_search_and_closed_test_equal_brute_force(family, m):
    data = sample(m)
    y, kind = (data.n, sm.families.Poisson()) if family else (data.y, sm.families.Gaussian())

    def theirs(powers):
        design = np.column_stack([data.x**0, *terms(data.x, powers), data.z])
        return sm.GLM(y, design, kind, var_weights=data.w).fit(tol=1e-12)

    sizes = (combinations_with_replacement(POWERS, size + 1) for size in range(m))
    best = [(), (1,), *(min(own, key=lambda p: theirs(p).deviance) for own in sizes)]
    fit = ps.fit(f"{y.name} ~ fp(x, {m}) + z", data, family=family, weights="w")
    found, deviances = fit.powers(), np.array([theirs(p).deviance for p in best])
    assert found.powers.tolist() == best
    assert_allclose(found.deviance, deviances)
    assert_allclose(fit.params, theirs(best[-1]).params, 1e-6)
    df, left = 2 * m - np.array([0, 1, *range(2, 2 * m, 2)]), 120 - 2 - 2 * m
    drops = deviances[:-1] - deviances[-1]
    ratios = drops / df / (deviances[-1] / left)
    expected = stats.chi2.sf(drops, df) if family else stats.f.sf(ratios, df, left)
    assert_allclose(found.p_value[:-1], expected, 1e-6)
    assert fit.df_resid == left
    assert fit.aic == pytest.approx(2 * (2 + 2 * m) - 2 * fit.llf)


def test_several_terms_are_each_best_given_the_rest():
    data = sample()
    fit = ps.fit("y ~ fp(x, 2, alpha=0.01) + fp(v, 2, alpha=0.01) + fp(z, 2, alpha=0.01) + g", data)
    assert fit.powers().query("chosen").powers.tolist() == [(0, 0), (-1,), ()]
    written = ps.fit("y ~ log(x) + I(log(x) ** 2) + I(v ** -1) + g", data)
    assert_allclose(fit.params, written.params[fit.params.index])
    assert fit.df_resid == written.df_resid - 3
    assert_allclose(fit.predict(data[["x", "v", "g"]]), written.fittedvalues)
    kept = ps.fit("y ~ fp(x, 2) + I(1 / v) + fp(z, 2, alpha=0.01, keep=True)", data)
    assert kept.params.index[-1] == "z"


def test_groups_share_powers_and_effects_are_absorbed():
    data = sample()
    crossed = ps.fit("y ~ g * fp(x, 2) + I(1 / v)", data)
    assert crossed.powers().df.tolist() == [6, 4, 3, 0]
    assert "g[T.b]:I(log(x) ** 2)" in crossed.params
    absorbed, dummies = (ps.fit(f"y ~ fp(x, 2) {g}", data) for g in ("| g", "+ g"))
    assert_allclose(absorbed.powers().p_value, dummies.powers().p_value)


def test_calendar_years():
    data = table("nile")
    fit = ps.fit("volume ~ fp(year, 2)", data)
    with mpmath.workdps(60):
        y, fitted = mpmath.matrix(data.volume.tolist()), {}
        for powers in combinations_with_replacement(POWERS, 2):
            rows = [[1, *terms(mpmath.mpf(x), powers, mpmath.log)] for x in data.year.tolist()]
            design = mpmath.matrix(rows)
            own = design * mpmath.lu_solve(design.T * design, design.T * y)
            fitted[powers] = np.array(list(own), dtype=float)
    best = min(fitted, key=lambda powers: np.square(data.volume - fitted[powers]).sum())
    assert fit.powers().powers.iloc[-1] == best
    assert_allclose(fit.fittedvalues, fitted[best], 1e-10)
    printed = sympy.lambdify("year", sympy.sympify(fit.equation()).rhs)(data.year * 1.0)
    assert_allclose(printed, fitted[best], atol=0.01 * fit.sigma)


def test_the_chosen_model_is_an_ordinary_fit(tmp_path):
    data = sample()
    fit = ps.fit("y ~ fp(x, 2) + fp(v, 1)", data, cov="HC3")
    scope = {}
    exec(fit.equation().code("python"), scope)
    assert_allclose(scope["predict"](data.x, data.v), fit.fittedvalues, atol=1e-9)
    fit.save(tmp_path / "m.json")
    loaded = ps.load(tmp_path / "m.json")
    pd.testing.assert_frame_equal(loaded.powers(), fit.powers())
    assert_allclose(loaded.curve("x").value([1, 5]).lower, fit.curve("x").value([1, 5]).lower)
    fit.report(tmp_path / "r.md")
    for shown in (fit.summary(), ps.table(loaded), Path(tmp_path / "r.md").read_text("utf-8")):
        assert "spent 3 degrees of freedom" in " ".join(str(shown).split())


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("fp(x - 2)", r"above zero.*\+ 2, 2\)"),
        ("fp(x, 9)", "1 to 4"),
        ("fp(ceil(x / 2))", "only 3 distinct"),
        ("fp(x, 2, 5)", "alpha"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(ps.PolysymError, match=message):
        ps.fit(f"y ~ {term}", sample())


def test_the_search_is_not_charged_to_another_term_s_deviance():
    random = np.random.default_rng(0)
    x, z = random.uniform(1, 9, (2, 200))
    data = {"x": x, "z": z, "y": random.poisson(np.exp(3 / x + z / 20))}
    fit = ps.fit("y ~ fp(x, 2) + z", data, family="poisson")
    own = [x**0, *terms(x, fit.powers().powers.iloc[-1])]
    small, large = (
        sm.GLM(data["y"], np.transpose(columns), sm.families.Poisson()).fit().deviance
        for columns in (own, [*own, z])
    )
    for by in ("term", "variable"):
        expected = [1, small - large, stats.chi2.sf(small - large, 1)]
        assert_allclose(fit.anova(by).loc["z", ["df", "chi2", "p_value"]], expected, rtol=1e-5)


def test_a_line_beside_it_is_refused_in_the_users_terms():
    cars = table("mtcars")
    for right in ("disp + fp(disp)", "am * disp + fp(disp, 1)"):
        with pytest.raises(ps.FormulaError, match=r"tries a line in disp itself.* - disp\.$"):
            ps.fit(f"mpg ~ {right}", cars)
    assert "am:disp" in ps.fit("mpg ~ am * disp + fp(disp, 1) - disp", cars).params
    with pytest.raises(ps.DataError, match=r"'fp\(disp\)'") as raised:
        ps.fit("mpg ~ litres + fp(disp)", cars.assign(litres=cars.disp / 64))
    assert "[0]" not in str(raised.value)


def test_a_search_of_noise_finds_no_shape():
    rng = np.random.default_rng(0)
    samples = ({"x": rng.uniform(0.5, 10, 80), "y": rng.normal(size=80)} for _ in range(60))
    shapes = [ps.fit("y ~ fp(x, 2)", each).curve().shape_test().shape for each in samples]
    assert 60 - shapes.count("inconclusive") <= stats.binom.isf(0.05, 60, 0.05)
    x = np.linspace(0.5, 10, 80)
    real = ps.fit("y ~ fp(x, 2)", {"x": x, "y": 4 / x + x / 2 + rng.normal(0, 0.5, 80)})
    assert real.curve().shape_test().shape == "U-shaped"


@pytest.mark.parametrize("term", ["fp(x + 1, 2)", "piecewise(x, 0, breaks=1)"])
def test_a_report_tells_no_effect_that_the_search_explains(term, tmp_path):
    x, noise = np.linspace(0, 10, 80), np.random.default_rng(3).normal(size=80)
    for size in (0, 3):
        ps.fit(f"y ~ {term}", {"x": x, "y": noise + size * (x > 5)}).report(tmp_path / "r.md")
        text = (tmp_path / "r.md").read_text("utf-8")
        assert ("rises by" in text or "falls by" in text) == bool(size)
        assert ("Allowing for the search" in text) != bool(size)


@pytest.mark.parametrize("term", ["fp(x, 2)", "piecewise(x, 1, 1)"])
def test_effects_warn_only_where_the_search_could_explain_them(term):
    x, random = np.linspace(1, 9, 60), np.random.default_rng(0)
    flat, peaked = (
        ps.fit(f"y ~ {term}", {"x": x, "y": random.poisson(mean)}, family="poisson").curve()
        for mean in (np.full(60, 20), 60 - 12 * np.abs(x - 5))
    )
    calls = {"slope": [3], "average_slope": [], "difference": [2, 4], "ratio": [4, 2]}
    for name, given in calls.items():
        with pytest.warns(ps.AssumptionWarning, match="no more than chance"):
            getattr(flat, name)(*given)
        getattr(peaked, name)(*given)  # a warning would fail the test
