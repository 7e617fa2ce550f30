"""Known uncertainties of the response, against NumPy, SciPy and matrix algebra."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, stats

import polysym as ps
from polysym.analysis.findings import findings as all_findings

SIX = {"x": range(1, 7), "y": [3.3, 5.6, 7.1, 9.3, 10.7, 12.1]}
Z = stats.norm.isf(0.025)


def measured(seed=0, rows=30, times=1.0):
    random, x = np.random.default_rng(seed), np.linspace(1, 9, rows)
    u = 0.1 + x / 50
    y = random.normal(2 + x - x * x / 20, times * u)
    return pd.DataFrame({"x": x, "y": y, "u": u, "g": np.resize([*"abc"], rows)})


def shared(data):
    """Each row's own error, a drift, and an offset that all the rows share."""
    drift = 0.8 ** np.abs(np.subtract.outer(*[np.arange(len(data))] * 2))
    return np.diag(data.u**2) + 0.04 * drift + 0.09


def by_algebra(data, covariance, degree=2):
    columns, precision = np.vander(data.x, degree + 1, True), np.linalg.inv(covariance)
    spread = np.linalg.inv(columns.T @ precision @ columns)
    params = spread @ columns.T @ precision @ data.y
    left = data.y.to_numpy() - columns @ params
    return params, spread, left @ precision @ left


def findings(fit):
    return {each.kind: each for each in all_findings(fit._fitted)}


def test_six_points_known_to_a_half():
    fit = ps.fit("y ~ x", SIX, sigma=0.5)
    assert fit.params.round(6).tolist() == [1.866667, 1.757143]
    assert fit.bse.round(6).tolist() == [0.465475, 0.119523]
    assert fit.chi_square.round(6).tolist() == [1.664762, 4, 0.797108]
    assert_allclose(fit.conf_int()[1] - fit.params, Z * fit.bse)


@pytest.mark.parametrize("given", ["u", "0.1 + x / 50", "array", "series", "matrix", {"y": "u"}])
def test_every_spelling_equals_polyfit_and_curve_fit(given):
    data = measured()
    spelt = {"array": data.u.tolist(), "series": data.u[::-1], "matrix": np.diag(data.u**2)}
    fit = ps.fit("y ~ x", data, degree=2, sigma=spelt.get(str(given), given))
    params, spread = np.polyfit(data.x, data.y, 2, w=1 / data.u, cov="unscaled")
    assert_allclose(fit.params[::-1], params)
    assert_allclose(fit.cov_params().to_numpy()[::-1, ::-1], spread)
    assert_allclose(fit.llf, stats.norm.logpdf(fit.resid, 0, data.u).sum())


def test_a_covariance_matrix_equals_curve_fit():
    data = measured()
    fit, covariance = ps.fit("y ~ x", data, degree=2, sigma=shared(data)), shared(data)
    params, spread = optimize.curve_fit(
        lambda x, a, b, c: a + b * x + c * x * x, data.x, data.y, None, covariance, True
    )
    assert_allclose(fit.params, params, rtol=1e-5)  # its slopes are by differences
    assert_allclose(fit.cov_params(), spread, rtol=1e-5)
    assert_allclose(fit.llf, stats.multivariate_normal.logpdf(fit.resid, cov=covariance))
    statistics = [by_algebra(data, covariance, degree)[2] for degree in (0, 1, 2)]
    assert_allclose(fit.anova().chi2, -np.diff(statistics))
    assert_allclose(fit.to_statsmodels().ssr, statistics[-1])


def test_a_matrix_follows_dropped_and_reordered_rows():
    data = measured()
    frame, gaps = pd.DataFrame(shared(data)), data.assign(y=data.y.mask(data.index == 4))
    frame.loc[9, :] = frame.loc[:, 9] = np.nan
    fit = ps.fit("y ~ x", gaps.sample(frac=1, random_state=0), degree=2, sigma=frame.iloc[:, ::-1])
    kept = data.index.drop([4, 9])
    params, spread, statistic = by_algebra(data.loc[kept], frame.loc[kept, kept])
    assert_allclose([*fit.params, fit.chi_square.statistic], [*params, statistic])
    assert_allclose(fit.cov_params(), spread)


def test_a_shared_offset_widens_only_the_intercept():
    data = measured()
    own, both = (ps.fit("y ~ x", data, sigma=np.diag(data.u**2) + k) for k in (0, 4))
    assert_allclose(both.bse**2 - own.bse**2, [4, 0], atol=1e-10)


def test_correlated_rows_are_held_out_given_the_others():
    data, covariance = measured(rows=12), shared(measured(rows=12))
    table = ps.select_degree("y ~ x", data, [1, 2], folds=12, sigma=covariance).table
    precision = np.linalg.inv(covariance)
    columns = precision @ np.vander(data.x, 3)
    left = precision - columns @ np.linalg.solve(np.vander(data.x, 3).T @ columns, columns.T)
    # Dubrule's (1983) errors of leaving one out, over each row's variance given the rest.
    losses = (left @ data.y / left.diagonal()) ** 2 * precision.diagonal()
    assert_allclose(table.cv_rmse[2], np.sqrt(losses.sum() / (1 / covariance.diagonal()).sum()))


def test_tests_of_terms_are_drops_in_chi_square():
    data = measured()
    fits = [ps.fit("y ~ x", data, degree=k, sigma="u") for k in (1, 2, 3)]
    drops = -np.diff([by_algebra(data, np.diag(data.u**2), k)[2] for k in (1, 2, 3)])
    chosen = ps.select_degree("y ~ x", data, [1, 2, 3], sigma="u")
    for table in (ps.anova(*fits), fits[-1].anova(), chosen.table):
        assert_allclose(table.chi2[1:], drops)
        assert_allclose(table.p_value[1:], stats.chi2.sf(drops, 1))
        assert_allclose(table.chi_square, [fit.chi_square.statistic for fit in fits])
    assert_allclose(chosen.table.aic, [fit.aic for fit in fits])
    assert chosen.degree == 2
    with pytest.raises(ps.ModelError, match="same sigma="):
        ps.anova(fits[0], ps.fit("y ~ x", data, degree=2, weights="u**-2"))


def test_a_surface_tests_its_lack_of_fit_by_chi_square():
    a, b = np.tile(np.mgrid[-1:2, -1:2].reshape(2, -1), 2)
    y = np.random.default_rng(0).normal(9 - a * a - b * b, 0.2)
    data = pd.DataFrame({"a": a, "b": b, "y": y})
    fit = ps.fit("y ~ a + b", data, degree=2, sigma=0.2)
    pure = ((y - data.groupby(["a", "b"]).y.transform("mean")) ** 2).sum() / 0.04
    rows = fit.surface().anova().loc[["Residual", "Lack of fit", "Pure error"]]
    expected = [fit.chi_square.statistic, fit.chi_square.statistic - pure, pure]
    assert_allclose(rows.chi2, expected)
    assert_allclose(rows.p_value, stats.chi2.sf(expected, [12, 3, 9]))


def test_absorbed_effects_equal_their_columns():
    absorbed, columns = (ps.fit(f"y ~ poly(x, 2) {s} g", measured(), sigma="u") for s in "|+")
    assert_allclose(absorbed.coefficients(), columns.coefficients()[-2:])
    assert_allclose(absorbed.chi_square, columns.chi_square)


def test_a_curve_through_every_row_still_has_errors():
    fit = ps.fit("y ~ x", {"x": [0, 1], "y": [1, 3]}, sigma=0.1)
    assert_allclose(fit.bse, [0.1, 0.1 * 2**0.5])
    assert np.isnan(fit.chi_square.p_value)
    assert "nan" not in (str(fit.summary()) + str(fit.diagnostics())).lower()


def test_residuals_are_judged_by_the_stated_uncertainties():
    data = measured()
    fit = ps.fit("y ~ x", data, degree=2, sigma="u")
    without = ps.fit("y ~ x", data.drop(7), degree=2, sigma="u")
    row = fit.diagnostics().influence.loc[7]
    assert_allclose(row.studentized**2, fit.chi_square.statistic - without.chi_square.statistic)
    assert_allclose(
        row.cov_ratio, np.divide(*(np.linalg.det(f.cov_params()) for f in (without, fit)))
    )


@pytest.mark.parametrize(("times", "said"), [(3, "too small"), (0.3, "too large")])
def test_scatter_that_contradicts_them_is_the_one_finding(times, said, tmp_path):
    fit = ps.fit("y ~ x", measured(1, times=times), degree=2, sigma="u")
    assert list(findings(fit)) == ["chi_square"]
    assert said in findings(fit)["chi_square"].message
    fit.save(tmp_path / "fit.json")
    assert findings(ps.load(tmp_path / "fit.json")) == findings(fit)
    fit.report(tmp_path / "fit.md")
    for page in (fit.summary(), ps.table(fit), (tmp_path / "fit.md").read_text("utf-8")):
        assert f"{fit.chi_square.statistic:.2f}" in str(page)


def test_true_uncertainties_seldom_raise_a_finding():
    data, random = measured(), np.random.default_rng(0)
    root, raised = np.linalg.cholesky(shared(data)), 0
    for seed in range(20):
        drifting = data.assign(y=data.x + root @ random.normal(size=30))
        raised += bool(findings(ps.fit("y ~ x", measured(seed), degree=2, sigma="u")))
        raised += bool(findings(ps.fit("y ~ x", drifting, sigma=shared(data))))
    assert raised <= 4


def test_one_wild_row_of_six_is_named():
    fit = ps.fit("y ~ x", SIX | {"y": [3.3, 5.6, 11.1, 9.3, 10.7, 12.1]}, sigma=0.5)
    assert any(each.message.startswith("Row 2 ") for each in findings(fit).values())


def test_a_new_row_brings_its_own_uncertainty():
    fit, new = ps.fit("y ~ x", measured(), sigma="u"), pd.DataFrame({"x": [2, 5], "u": [0.3, 0]})
    for sigma, own in ((None, [0.3, 0]), (0.7, 0.7), ("x / 10", [0.2, 0.5]), ([1, 2], [1, 2])):
        rows = fit.intervals(new, sigma=sigma)
        assert_allclose(rows.pi_upper - rows.fit, Z * np.hypot(rows.std_error, own))
    with pytest.raises(ps.OptionError, match="Add the column 'u', or pass sigma="):
        fit.intervals([2, 5])


def test_a_reading_brings_its_own_uncertainty():
    fit = ps.fit("y ~ x", measured(), degree=2, sigma="u")
    found = fit.curve().solve([4, 5], sigma=[0.2, 0.1], replicates=4, nearest=True)
    assert_allclose(fit.intervals(found.lower, sigma=[0.1, 0.05]).pi_upper, [4, 5])
    assert_allclose(fit.intervals(found.upper, sigma=[0.1, 0.05]).pi_lower, [4, 5])
    with pytest.raises(ps.OptionError, match="Pass sigma="):
        fit.curve().solve(4)
    logged = ps.fit("log(y) ~ x", measured(), sigma="u / y").curve()
    own = logged.solve(5, sigma=0.1, original_scale=True)
    assert_allclose(
        own[["lower", "upper"]], logged.solve(np.log(5), sigma=0.02)[["lower", "upper"]]
    )


def test_bars_follow_the_response_to_its_own_scale():
    data = measured()
    ax = np.ravel(ps.fit("log(y) ~ x", data, sigma=0.1).plot(Figure(), back_transform="median"))[0]
    (bars,) = (np.array(c.get_segments()) for c in ax.collections if hasattr(c, "get_segments"))
    assert_allclose(bars[..., 1], np.outer(data.y, np.exp([-0.1, 0.1])))


def test_quantities_are_converted_or_refused():
    units = pytest.importorskip("astropy.units")
    data = {"x": SIX["x"], "y": SIX["y"] * units.V, "u": [500] * 6 * units.mV}
    for sigma in (500 * units.mV, data["u"], np.eye(6) * (500 * units.mV) ** 2):
        assert_allclose(ps.fit("y ~ x", data, sigma=sigma).bse, ps.fit("y ~ x", SIX, sigma=0.5).bse)
    with pytest.raises(ps.DataError, match="Convert one"):
        ps.fit("y ~ x", data, sigma="u")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sigma": 0}, "zero in"),
        ({"sigma": "x - 2"}, "negative in row 0"),
        ({"sigma": np.nan}, "no uncertainty"),
        ({"sigma": True}, "no uncertainty"),
        ({"sigma": [1, 2]}, "2 uncertainties for 6 rows"),
        ({"sigma": 1e-200}, "not between"),
        ({"sigma": np.ones((6, 6))}, "not positive definite"),
        ({"sigma": np.tri(6)}, "symmetric"),
        ({"sigma": np.ones((6, 2))}, "square"),
        ({"sigma": 1, "weights": "x"}, "not both"),
        ({"sigma": 1, "cov": "HC3"}, "give weights="),
        ({"sigma": np.eye(6), "cov": "HC3"}, "give weights="),
        ({"sigma": 1, "method": ps.Robust()}, "Give weights="),
        ({"sigma": 1, "family": "gamma"}, "Give weights="),
    ],
)
def test_refusals(options, said):
    with pytest.raises(ps.PolysymError, match=said):
        ps.fit("y ~ x", SIX, **options)


def test_a_constraint_leaves_chi_square_one_more_degree_of_freedom():
    data = measured()
    fit = ps.fit("y ~ x", data, degree=2, sigma="u", constraints=ps.Through(0, 2))
    columns = np.c_[data.x, data.x**2] / np.c_[data.u]
    params, (statistic,), _, _ = np.linalg.lstsq(columns, (data.y - 2) / data.u, rcond=None)
    assert_allclose(fit.params, [2, *params])
    assert_allclose(fit.cov_params().iloc[1:, 1:], np.linalg.inv(columns.T @ columns))
    assert_allclose(fit.chi_square, [statistic, 28, stats.chi2.sf(statistic, 28)])
    assert_allclose((fit.conf_int()[1] - fit.params)[1:], Z * fit.bse[1:])


def test_a_shape_that_binds_keeps_its_chi_square(tmp_path):
    fit = ps.fit("y ~ x", measured(), degree=2, sigma="u", constraints=ps.Shape("convex"))
    assert_allclose(
        fit.chi_square.statistic, by_algebra(measured(), np.diag(measured().u ** 2), 1)[2]
    )
    assert np.isnan(fit.chi_square.p_value)  # its distribution is a mixture
    fit.plot(Figure())
    fit.report(tmp_path / "fit.md")
    assert "Residual χ²" in (tmp_path / "fit.md").read_text("utf-8")
