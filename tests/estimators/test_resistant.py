"""MM, quantile and minimax fits. resistant.R made the values from R."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from numpy.testing import assert_allclose
from real_data import table
from scipy.optimize import linprog

import polysym as ps
from polysym.formula import limits
from polysym.io.files import stored, text

FROM_R = pd.read_csv(Path(__file__).parent / "resistant.csv").fillna({"q": 0, "weights": ""})
CASES = dict(list(FROM_R.groupby(["data", "q"])))
METHODS = [ps.Robust(), ps.Quantile(0.3), ps.Minimax()]


def plain(label):
    """Spell a term alike for R and for patsy."""
    return re.sub(r"\[T\.|\W", "", label)


def check_loss(residuals, q):
    return np.sum(residuals * (q - (residuals < 0)))


def legend(ax):
    return [entry.get_text() for box in ax.figure.findobj(Legend) for entry in box.get_texts()]


def parabola(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x - 0.3 * x**2 + random.normal(0, 0.2, rows)})


@pytest.mark.parametrize("key", CASES, ids=str)
def test_equals_lmrob_and_rq(key):
    rows = CASES[key].set_index("term").rename(plain)
    case = rows.iloc[0]
    method = ps.Quantile(case.q) if case.q else ps.Robust()
    data, formula = table(case.data).rename(columns=plain), case.formula.replace(".", "")
    fit = ps.fit(formula, data, weights=case.weights or None, method=method)
    found = fit.coefficients().rename(plain)
    assert_allclose(found.estimate, rows.estimate[found.index], rtol=1e-9 if case.q else 1e-6)
    # rq takes 1.5e-8 off each gap between neighbouring quantiles.
    assert_allclose(found.std_error, rows.std_error[found.index], rtol=1e-5)
    assert case.q or fit.sigma == pytest.approx(case.scale, rel=1e-6)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_calendar_years_keep_their_digits(method):
    nile = table("nile")
    fit = ps.fit("volume ~ year", nile, degree=6, method=method)
    centred = ps.fit("volume ~ year", nile.assign(year=nile.year - 1920), degree=6, method=method)
    assert_allclose(fit.predict(), centred.predict(), rtol=1e-10)
    shifted = np.polynomial.Polynomial(centred.params)(np.polynomial.Polynomial([-1920, 1]))
    assert_allclose(fit.params, shifted.coef, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS, ids=repr)
@pytest.mark.parametrize(("mean", "unit"), [(0, 1e-12), (0, 1e15), (1e9, 1)])
def test_the_responses_units_do_not_matter(method, mean, unit):
    data = parabola(60).round(2).assign(y=lambda d: (d.y * 1024).round() / 1024)
    fit = ps.fit("y ~ x", data, degree=2, method=method)
    other = ps.fit("y ~ x", data.assign(y=mean + unit * data.y), degree=2, method=method)
    assert_allclose(other.params[1:], unit * fit.params[1:], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS, ids=repr)
@pytest.mark.parametrize("slope", [0, 0.1])
def test_rows_exactly_on_a_line(method, slope):
    x = np.arange(12.0)
    fit = ps.fit("y ~ x", {"x": x, "y": 3 + slope * x}, method=method)
    assert_allclose(fit.params, [3, slope], atol=1e-14)
    assert fit.sigma == 0


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_file_too_large_to_hold_is_refused(method, tmp_path, monkeypatch):
    parabola(500).to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.setattr(text, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(stored, "HELD_BYTES", 500)
    monkeypatch.setattr(limits, "GATHERED", 100)
    with pytest.raises(ps.LimitError, match="fit needs every row at once"):
        ps.fit("y ~ x", ps.scan(tmp_path / "rows.csv"), method=method)


def test_mm_sets_aside_the_years_that_counted_minutes():
    phones = table("phones").set_index("year", drop=False)
    fit = ps.fit("calls ~ year", phones, method=ps.Robust())
    assert_allclose(fit.params, [-52.423, 1.1010], rtol=5e-5)
    weights = fit.robustness_weights
    assert weights.index[weights == 0].tolist() == [*range(64, 71)]
    again = ps.fit("calls ~ year", phones, weights=weights)
    assert_allclose(again.params, fit.params, rtol=1e-8)
    assert "drag" not in str(fit.summary())


@pytest.mark.parametrize("rows", [60, 5000])
@pytest.mark.parametrize("far", [10, 1e3, 1e6])
@pytest.mark.parametrize("share", [0.02, 0.35])
def test_mm_resists_outliers_in_x(rows, far, share):
    data = parabola(rows).eval("y = y + 0.05 * x**3").query("x > 1").reset_index()
    wrong = data.index < share * rows
    clean = ps.fit("y ~ x", data[~wrong], degree=3)
    data.loc[wrong, "x"] *= far
    fit = ps.fit("y ~ x", data, degree=3, method=ps.Robust())
    found, right = fit.intervals([2, 5, 8]), clean.intervals([2, 5, 8])
    assert (abs(found.fit - right.fit) < 2 * right.std_error).all()
    assert_allclose(found.std_error, right.std_error, rtol=0.35)
    assert not fit.robustness_weights[wrong].any()


def test_nested_mm_fits_are_compared_without_the_outliers():
    line, curve = (
        ps.fit("calls ~ year", table("phones"), degree=d, method=ps.Robust()) for d in (1, 2)
    )
    assert ps.anova(line, curve).F.iloc[-1] == pytest.approx(curve.tvalues.iloc[-1] ** 2)


@pytest.mark.parametrize("method", METHODS[:2], ids=repr)
def test_an_overload_code_counts_as_any_other_outlier(method):
    data = parabola(80)
    mild, wild = (
        ps.fit("y ~ x", data.assign(y=data.y.mask(data.index < 3, code)), degree=2, method=method)
        for code in (100, 9.9e37)
    )
    assert_allclose(wild.coefficients(), mild.coefficients(), rtol=1e-5)
    assert str(wild.equation()) == str(mild.equation())
    assert "perfect" not in str(wild.summary())


def test_mm_is_seeded():
    data = table("phones")
    first, again, other = (
        ps.fit("calls ~ year", data, method=ps.Robust(seed=seed)).params for seed in (4, 4, 5)
    )
    assert first.equals(again)
    assert_allclose(first, other, rtol=1e-8)


@pytest.mark.parametrize("method", [ps.Robust(), ps.Quantile()], ids=repr)
def test_rare_levels_among_many_rows(method):
    data = parabola(20_000)
    level = np.where(data.index < 15, data.index // 5 + 1, 0)
    data = data.assign(
        g=np.array([*"abcd"])[level], y=data.y + 10 * level + 50 * (data.index % 5 == 0)
    )
    fit = ps.fit("y ~ g + poly(x, 2)", data, method=method)
    assert_allclose(fit.params.filter(like="g["), [10, 20, 30], atol=0.4)


def test_mm_with_most_rows_exactly_on_a_line():
    x = np.arange(12.0)
    y = 1 + 0.1 * x + 20 * (x == 3) - 9 * (x == 8)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, method=ps.Robust())
    assert_allclose(fit.params, [1, 0.1], rtol=1e-13)
    assert fit.sigma == 0
    assert np.flatnonzero(fit.robustness_weights == 0).tolist() == [3, 8]


def test_the_outlier_finding_points_to_the_robust_fit():
    data = parabola(40).assign(y=lambda d: d.y + 5 * (d.index == 7))
    assert "ps.Robust()" in str(ps.fit("y ~ x", data, degree=2).summary())
    summary = str(ps.fit("y ~ x", data, degree=2, method=ps.Robust()).summary())
    assert "Row 7 lies far" in summary
    assert "ps.Robust()" not in summary


@pytest.mark.parametrize("seed", range(8))
def test_a_quantile_is_the_best_curve_through_any_three_rows(seed):
    random = np.random.default_rng(seed)
    x, y, q = random.permutation(14), random.integers(0, 6, 14), random.choice([0.1, 0.5, 0.75])
    through = (np.polyfit(x[[*k]], y[[*k]], 2) for k in combinations(range(14), 3))
    least = min(check_loss(y - np.polyval(curve, x), q) for curve in through)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=2, method=ps.Quantile(q))
    assert check_loss(fit.resid, q) == pytest.approx(least, rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("q", [0.001, 0.5, 0.93])
@pytest.mark.parametrize("digits", [0, 9])
def test_a_quantile_of_many_rows_is_that_of_the_whole_programme(q, digits):
    random = np.random.default_rng(2)
    x = random.lognormal(0, 0.6, 4000)
    y = (x * random.standard_t(2, len(x))).round(digits)
    columns = np.vander(x, 4).T
    least = -linprog(-y, A_eq=columns, b_eq=np.zeros(4), bounds=(q - 1, q)).fun
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=3, method=ps.Quantile(q))
    assert check_loss(fit.resid, q) == pytest.approx(least, rel=1e-10)


def test_of_equally_good_medians_the_lowest_is_taken():
    for y in ([1, 2, 3, 4], [4, 3, 2, 1], [3, 1, 4, 2]):
        assert ps.fit("y ~ 1", {"y": y}, method=ps.Quantile()).params.item() == pytest.approx(2)


@pytest.mark.parametrize("digits", [0, 9])
def test_a_quantile_of_many_terms_is_each_groups_own(digits):
    y = np.random.default_rng(0).standard_t(2, (70, 20)).round(digits)
    data = {"y": y.ravel(), "g": np.arange(70).repeat(20)}
    fit = ps.fit("y ~ 0 + C(g)", data, method=ps.Quantile(0.25))
    assert_allclose(fit.params, np.sort(y)[:, 4], atol=1e-10)  # the lower of two that are as good


def test_a_quantile_gives_only_the_intervals_that_it_can():
    engel = table("engel")
    fit = ps.fit("foodexp ~ income", engel, degree=2, method=ps.Quantile(0.9))
    assert_allclose(fit.params, [72.422502, 0.67237833, 7.8384636e-6], rtol=1e-7)
    assert not fit.intervals([1000]).filter(like="pi_").size
    assert fit.curve().solve(700).equals(fit.curve().solve(700, mean=True))
    assert "Hendricks-Koenker" in str(fit.summary())
    with pytest.raises(ps.ModelError, match="quantile fit"):
        fit.curve().solve(700, replicates=3)
    with pytest.raises(ps.ModelError, match="enough distinct values"):
        ps.fit("foodexp ~ income", engel, method=ps.Quantile(0.99)).coefficients()


def test_a_quantile_of_a_logarithm_is_the_logarithm_of_the_quantile():
    fit = ps.fit("log(foodexp) ~ income", table("engel"), method=ps.Quantile(0.8))
    limits = ["fit", "ci_lower", "ci_upper"]
    found = fit.intervals([900], back_transform="median")
    assert_allclose(found[limits], np.exp(fit.intervals([900])[limits]))
    with pytest.raises(ps.ModelError, match="does not follow"):
        fit.predict([900], back_transform="mean")


@pytest.mark.parametrize("q", [0, 1, 90, -0.1, np.nan, "0.5", [0.1, 0.9], True])
def test_q_is_one_share(q):
    with pytest.raises(ps.OptionError, match="between 0 and 1"):
        ps.Quantile(q)


def alternations(errors):
    """Count the changes of sign, plus one, among the rows that have the largest error."""
    errors = np.asarray(errors)
    extreme = errors[abs(errors) > (1 - 1e-6) * abs(errors).max()]
    return 1 + np.count_nonzero(np.diff(np.sign(extreme)))


@pytest.mark.parametrize("degree", [0, 1, 3, 6])
@pytest.mark.parametrize("weights", [None, "1 / y**2"])
@pytest.mark.parametrize("curve", [np.exp, np.sqrt, lambda x: 3 + np.sin(x**3) + x % 0.07])
def test_minimax_errors_equioscillate(curve, weights, degree):
    x = np.linspace(0.1, 2, 5001)
    formula = f"y ~ poly(x, {degree})" if degree else "y ~ 1"
    fit = ps.fit(formula, {"x": x, "y": curve(x)}, weights=weights, method=ps.Minimax())
    errors = fit.resid / (curve(x) if weights else 1)
    assert alternations(errors) >= degree + 2
    assert fit.method.max_error == pytest.approx(errors.abs().max(), rel=1e-9)


def test_minimax_of_a_power_leaves_chebyshevs_polynomial():
    x = np.cos(np.linspace(0, np.pi, 61))
    fit = ps.fit("y ~ x", {"x": x, "y": x**6}, degree=5, method=ps.Minimax())
    assert_allclose(fit.params, np.array([1, 0, -18, 0, 48, 0]) / 32, atol=1e-13)
    assert fit.score().max_error == pytest.approx(1 / 32, rel=1e-12)


def test_each_group_gets_its_own_minimax_curve():
    x = np.tile(np.linspace(0, 1, 41), 2)
    data = pd.DataFrame({"x": x, "g": np.repeat(["a", "b"], 41)})
    data["y"] = np.where(data.g == "a", 100 * np.exp(x), np.sqrt(x))
    errors = ps.fit("y ~ g * poly(x, 2)", data, method=ps.Minimax()).resid
    for _, rows in data.groupby("g"):
        alone = ps.fit("y ~ poly(x, 2)", rows, method=ps.Minimax())
        assert_allclose(errors[rows.index], alone.resid, atol=1e-10)


def test_a_tolerance_finds_the_lowest_degree_that_meets_it():
    x = np.linspace(-1, 1, 201)
    data = {"x": x, "y": np.exp(x)}
    chosen = ps.select_degree("y ~ x", data, tolerance=0.006, method=ps.Minimax())
    # The least errors of exp on [-1, 1], which the grid misses by a little.
    assert_allclose(chosen.table.max_error[:4], [0.2788, 0.04502, 0.005528, 0.0005467], rtol=1e-3)
    assert (chosen.degree, chosen.fit.score().max_error) == (3, chosen.table.max_error[3])
    assert "within 0.006" in str(chosen)
    assert_allclose(chosen.plot(Figure().subplots()).lines[0].get_ydata(), chosen.table.max_error)
    assert ps.select_degree("y ~ x", data, tolerance=0.006).degree == 4
    with pytest.raises(ps.DataError, match="the nearest is degree 6"):
        ps.select_degree("y ~ x", data, tolerance=1e-9)
    for bad in ({"tolerance": 0}, {"tolerance": "1%"}, {"tolerance": 1, "by": "aic"}):
        with pytest.raises(ps.OptionError, match="tolerance="):
            ps.select_degree("y ~ x", data, **bad)


@pytest.mark.parametrize("q", [0.05, 0.5, 0.9])
def test_a_quantile_of_skewed_rows_meets_the_conditions_of_an_optimum(q):
    random = np.random.default_rng(1)
    x = random.lognormal(0, 1, 20_000)
    data = {"x": x, "y": x * random.standard_t(2, len(x))}
    errors = ps.fit("y ~ x", data, degree=3, method=ps.Quantile(q)).resid.to_numpy()
    on, off = np.split(np.argsort(abs(errors)), [4])
    assert_allclose(errors[on], 0, atol=1e-11)
    # The four rows on the curve must be able to balance the pull of the rest.
    pull = (q - (errors[off] < 0)) @ np.vander(x[off], 4)
    shares = np.linalg.solve(np.vander(x[on], 4).T, -pull)
    assert ((q - 1 <= shares) & (shares <= q)).all()


@pytest.mark.parametrize("kind", ["mm", "huber"])
def test_plots_mark_the_rows_that_were_set_aside(kind):
    data = parabola(40).assign(g=[*"ab"] * 20, y=lambda d: d.y + 5 * d.index.isin([7, 20]))
    fit, plain_fit = (
        ps.fit("y ~ g * poly(x, 2)", data, method=method) for method in (ps.Robust(kind), None)
    )
    for ax in (fit.plot(Figure().subplots()), ps.plot(plain_fit, fit, ax=Figure().subplots())):
        crosses = [own.get_offsets() for own in ax.collections if own.get_zorder() == 3]
        assert sorted(np.vstack(crosses)[:, 0]) == sorted(data.x[[7, 20]])
        assert "Set aside (weight < 0.25)" in legend(ax)
    assert "Set aside" not in "".join(legend(plain_fit.plot(Figure().subplots())))


def test_quantiles_plot_together():
    fits = [ps.fit("y ~ poly(x, 2)", parabola(200), method=ps.Quantile(q)) for q in (0.1, 0.5, 0.9)]
    ax = ps.plot(*fits, ax=Figure().subplots())
    assert {"Quantile 0.1", "Median", "Quantile 0.9"} <= set(legend(ax))
    for fit, line in zip(fits, (own for own in ax.lines if len(own.get_xdata()) > 9), strict=True):
        assert_allclose(line.get_ydata(), fit.predict(line.get_xdata(), "allow"))
    with pytest.raises(ps.ModelError, match="no prediction bands"):
        fits[0].plot(Figure(), band="prediction")


def test_a_legend_names_r_squared_only_beside_the_fits_that_have_it():
    data = {"x": range(1, 9), "y": [2.1, 3.9, 6.2, 7.8, 40, 12.1, 13.8, 16.2]}
    fits = {"MM": ps.fit("y ~ x", data, method=ps.Robust()), "OLS": ps.fit("y ~ x", data)}
    ax = ps.plot(fits)
    (legend,) = filter(None, [ax.get_legend(), *ax.figure.legends])
    texts = [text.get_text() for text in legend.get_texts()]
    assert texts[:2] == ["MM", f"OLS: $R^2$ = {np.corrcoef(*data.values())[0, 1] ** 2:.3f}"]
    assert not legend.get_title().get_text()


def test_a_quantile_of_few_rows_says_why_it_has_no_errors():
    fit = ps.fit("y ~ x", {"x": range(8), "y": [1, 3, 2, 6, 4, 9, 6, 8]}, method=ps.Quantile(0.9))
    assert "Too few distinct values lie beyond" in " ".join(fit.summary().split())
