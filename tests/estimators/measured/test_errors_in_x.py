"""Errors in a predictor, against ODRPACK, closed forms and a general optimiser."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from odrpack_cases import ANSWERS, CASES
from scipy import optimize, stats

import polysym as ps
from polysym.analysis.findings import findings as all_findings

BOTH = {"y": "uy", "x": "ux"}
# Pearson (1901), with the weights of York (1966).
PEARSON = pd.DataFrame(
    {
        "x": [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
        "y": [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
        "ux": np.array([1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1]) ** -0.5,
        "uy": np.array([1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]) ** -0.5,
    }
)


def measured(seed, rows=40, ux=0.1, curve=lambda x: 3 + x + 2 * np.sin(x / 2)):
    random, true = np.random.default_rng(seed), np.linspace(1, 11, rows)
    data = pd.DataFrame({"ux": random.uniform(0.5, 1.5, rows) * ux, "uy": 0.05 + true / 100})
    x, y = random.normal(true, data.ux), random.normal(curve(true), data.uy)
    return data.assign(x=x, y=y, g=np.resize(["a", "b"], rows), z=random.normal(size=rows))


def kinds(fit):
    return [finding.kind for finding in all_findings(fit._fitted)]


def test_pearsons_points_with_yorks_weights():
    fit = ps.fit("y ~ x", PEARSON, sigma=BOTH)
    assert fit.params.round(6).tolist() == [5.479910, -0.480533]
    assert fit.bse.round(6).tolist() == [0.294971, 0.057985]
    assert fit.chi_square.round(5).tolist()[:2] == [11.86635, 8]


@pytest.mark.parametrize("name", CASES)
def test_real_data_against_odrpack(name):
    rows, atom, degree = CASES[name]
    fit = ps.fit(f"y ~ poly({atom}, {degree})", rows(), sigma=BOTH)
    theirs = json.loads(ANSWERS.read_text())[name]
    # ODRPACK stops when χ² settles, which leaves the root of that tolerance in the coefficients.
    assert_allclose((fit.params - theirs["params"]) / fit.bse, 0, atol=1e-5)
    assert_allclose(fit.bse, theirs["bse"], rtol=1e-5)
    assert_allclose(fit.chi_square.statistic, theirs["chi_square"], rtol=1e-10)


@pytest.mark.parametrize("ratio", [1e-7, 0.3, 1, 1e5])
def test_a_line_is_demings(ratio):
    data = measured(1)
    (xx, xy), (_, yy) = np.cov(data.x, data.y)
    gap = yy - ratio**2 * xx
    root = np.hypot(gap, 2 * ratio * xy)
    slope = (gap + root) / (2 * xy) if gap > 0 else 2 * ratio**2 * xy / (root - gap)
    fit = ps.fit("y ~ x", data, sigma={"y": 0.5 * ratio, "x": 0.5})
    assert_allclose(fit.params, [data.y.mean() - slope * data.x.mean(), slope], rtol=1e-7)


def test_swapping_the_axes_gives_the_same_line():
    there, back = (ps.fit(f, PEARSON, sigma=BOTH) for f in ("y ~ x", "x ~ y"))
    assert_allclose(there.params["x"] * back.params["y"], 1, rtol=1e-9)
    assert_allclose(there.chi_square, back.chi_square)


@pytest.mark.parametrize(
    "terms", ["g * poly(x, 2) + z", "0 + x + I(x**3)", "x:z + sqrt(x) + x", "0 + cr(x, df=5)"]
)
def test_any_terms_reach_the_joint_minimum(terms):
    data = measured(2, 24)
    fit = ps.fit(f"y ~ {terms}", data, sigma=BOTH)
    size = len(fit.params)

    def errors(shifts):
        there = data.assign(x=data.x + shifts * data.ux)
        return np.r_[(data.y - fit.predict(there, "allow")) / data.uy, shifts]

    sparsity = np.vstack([np.eye(24)] * 2)
    best = optimize.least_squares(errors, np.zeros(24), jac_sparsity=sparsity, ftol=1e-14)
    assert_allclose(fit.chi_square.statistic, 2 * best.cost, rtol=1e-7)
    # At the shifted x, the fit is also that of least squares: no coefficient can lower χ².
    there = data.assign(x=data.x + best.x * data.ux)
    if "cr" not in terms:  # whose knots would move
        again = ps.fit(f"y ~ {terms}", there, sigma="uy")
        assert_allclose((again.params - fit.params) / fit.bse, np.zeros(size), atol=2e-3)


@pytest.mark.parametrize("seed", [0, 45, 52])
def test_the_lowest_of_several_minima_is_found(seed):
    random = np.random.default_rng(seed)
    rows, degree = random.integers(12, 40), int(random.integers(2, 5))
    true, curve = (
        random.uniform(-1, 1, rows),
        np.polynomial.Chebyshev(random.normal(size=degree + 1)),
    )
    ux, uy = random.uniform(0.05, 0.2), random.uniform(0.03, 0.2)
    x, y = random.normal(true, ux), random.normal(curve(true), uy)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree, sigma={"x": ux, "y": uy})

    def errors(b):
        return np.r_[(y - np.polyval(b[rows:], b[:rows])) / uy, (b[:rows] - x) / ux]

    def from_start(at):
        start = np.r_[at, np.polyfit(at, y, degree)]
        return 2 * optimize.least_squares(errors, start, method="lm").cost

    least = min(from_start(at) for at in random.normal(x, ux, (40, rows)))
    assert fit.chi_square.statistic <= least + 1e-6 < from_start(x)
    shifts = np.linspace(-5, 5, 20_001)[:, None]
    gaps = (y - np.polyval(fit.params[::-1], x + ux * shifts)) / uy
    assert_allclose(fit.chi_square.statistic, (gaps**2 + shifts**2).min(axis=0).sum(), 1e-4)


def test_exact_predictors_give_the_weighted_fit():
    data = measured(3)
    fit, plain = (ps.fit("y ~ x", data, degree=3, sigma=s) for s in ({"y": "uy", "x": 0}, "uy"))
    assert_allclose(fit.coefficients(), plain.coefficients(), rtol=1e-9)
    assert_allclose([fit.aic, *fit.chi_square], [plain.aic, *plain.chi_square])
    assert_allclose(fit.anova(), plain.anova(), rtol=1e-7)


@pytest.mark.parametrize("sigma", ["uy", BOTH, "matrix"])
def test_calendar_years_at_degree_6(sigma):
    data = measured(4).assign(x=lambda d: (d.x * 1024).round() / 1024)  # so the shift is exact
    sigma = np.diag(data.uy**2) + 0.01 if sigma == "matrix" else sigma
    near, far = (
        ps.fit("y ~ x", data.assign(x=data.x + k), degree=6, sigma=sigma) for k in (0, 2000)
    )
    x = np.linspace(2, 10, 9)
    columns = ["estimate", "std_error"]
    assert_allclose(far.curve().value(x + 2000)[columns], near.curve().value(x)[columns], 1e-9)
    assert_allclose(far.chi_square, near.chi_square, rtol=1e-9)


def test_nested_models_differ_by_their_chi_squares():
    fits = [ps.fit("y ~ x", measured(5), degree=k, sigma=BOTH) for k in (1, 2, 3, 4)]
    drops = -np.diff([fit.chi_square.statistic for fit in fits])
    assert_allclose(ps.anova(*fits).chi2[1:], drops, rtol=1e-7)
    assert_allclose(fits[-1].anova().p_value[1:], stats.chi2.sf(drops, 1), rtol=1e-5)
    table = ps.select_degree("y ~ x", measured(5), [1, 2, 3, 4], folds=3, sigma=BOTH).table
    assert_allclose(table.chi2[1:], drops, rtol=1e-7)
    with pytest.raises(ps.ModelError, match="different uncertainties"):
        ps.anova(fits[0], ps.fit("y ~ x", measured(5), degree=2, sigma={"y": "uy", "x": 0.1}))


def test_a_new_rows_limits_take_both_of_its_uncertainties():
    fit, new = ps.fit("y ~ x", PEARSON, sigma=BOTH), {"x": [2.0], "uy": [0.1], "ux": [0.4]}
    both = np.hypot(0.1, 0.4 * fit.params["x"])
    for sigma, own in ((None, both), ({"y": 0.1, "x": "ux"}, both), (0.1, 0.1)):
        row = fit.intervals(new, sigma=sigma).iloc[0]
        assert_allclose(
            row.pi_upper - row.fit, stats.norm.isf(0.025) * np.hypot(row.std_error, own)
        )


def test_rows_with_gaps_keep_their_own_uncertainties():
    data = (
        measured(6).rename(columns={"x": "t", "y": "v"}).assign(t=lambda d: d.t.mask(d.index == 3))
    )
    ux = data.ux.mask(data.index == 7)
    fit = ps.fit("v ~ t", data, degree=3, sigma={"v": data.uy.to_numpy(), "t": ux[::-1]})
    assert_allclose(fit.params, ps.fit("v ~ t", data.drop([3, 7]), degree=3, sigma=BOTH).params)


def test_dates_take_their_uncertainty_in_the_unit_of_the_equation():
    data = measured(7).assign(x=lambda d: (d.x * 30).round(), ux=3.0)
    dated = data.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.x, "D"))
    fits = [ps.fit("y ~ x", rows, degree=3, sigma=BOTH) for rows in (data, dated)]
    assert_allclose(*(fit.chi_square for fit in fits))


def test_a_bias_from_the_bend_is_pointed_out_only_where_it_matters():
    fits = [
        ps.fit("y ~ x", measured(8, 2000, ux, lambda x: (x - 6) ** 2), degree=2, sigma=BOTH)
        for ux in (0.01, 0.3)
    ]
    assert ["errors_in_x" in kinds(fit) for fit in fits] == [False, True]


def test_bars_are_drawn_in_both_directions():
    ax = np.ravel(ps.fit("y ~ x", PEARSON, sigma=BOTH).plot(Figure()))[0]
    across, up = (np.array(c.get_segments()) for c in ax.collections if hasattr(c, "get_segments"))
    x, y, ux, uy = PEARSON.to_numpy().T
    assert_allclose(across, np.array([[x - ux, y], [x + ux, y]]).transpose(2, 0, 1))
    assert_allclose(up, np.array([[x, y - uy], [x, y + uy]]).transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("formula", "sigma", "said"),
    [
        ("y ~ x", {"x": "ux"}, "needs the uncertainty of the response"),
        ("y ~ x", {"y": "uy", "t": "ux"}, "one numeric predictor"),
        ("y ~ z", BOTH, "one numeric predictor"),
        ("log(y) ~ x", BOTH, r"as it is written, 'log\(y\)'"),
        ("y ~ x + z", BOTH | {"z": 1}, "Only one predictor"),
        ("y ~ x + g", {"y": "uy", "g": 1}, "jumps with 'g'"),
        ("y ~ x + I(x > 5)", BOTH, "jumps with 'x'"),
        ("y ~ x", {"y": "uy", "x": "-ux"}, "negative"),
        ("y ~ x", {"y": np.eye(40), "x": 1}, "cannot be combined"),
        ("y ~ x | g", BOTH, "Write them as terms"),
    ],
)
def test_refusals(formula, sigma, said):
    with pytest.raises(ps.PolysymError, match=said):
        ps.fit(formula, measured(0), sigma=sigma)


def test_a_report_reads_the_curve_backwards(tmp_path):
    fit = ps.fit("y ~ x", measured(9, 12, 0.02, np.positive), sigma={"y": 0.1, "x": "ux"})
    fit.report(tmp_path / "fit.md")
    page = (tmp_path / "fit.md").read_text("utf-8")
    assert "From a reading to x" in page
    assert f"χ²(10) = {fit.chi_square.statistic:.2f}" in page
    assert "deviance" not in page


def test_a_duration_is_not_taken_in_another_unit():
    data = measured(1).assign(u=pd.Timedelta("12h"), longer=pd.Timedelta("30D"))
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * data.x).round(), "D")
    for given in ("u", "u / 2", data.u, data.u[0]):
        with pytest.raises(ps.PolysymError, match="number"):
            ps.fit("y ~ day", data, sigma={"y": "uy", "day": given})
    with pytest.raises(ps.DataError, match="plain numbers"):
        ps.fit("y ~ x", data, sigma="u")
    in_days, plain = (ps.fit("y ~ day", data, sigma={"y": "uy", "day": u}) for u in ("longer", 30))
    assert_allclose(in_days.bse, plain.bse, rtol=1e-12)


def test_uncertainties_add_in_quadrature():
    data = measured(2)
    fit = ps.fit("y ~ x", data, sigma="np.hypot(uy, 0.02 * x)")
    covariance = np.polyfit(
        data.x, data.y, 1, w=1 / np.hypot(data.uy, 0.02 * data.x), cov="unscaled"
    )[1]
    assert_allclose(fit.bse, np.diag(covariance)[::-1] ** 0.5, rtol=1e-10)
