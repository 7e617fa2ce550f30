"""Roots and their intervals against brute force on a fine grid, and how often they cover."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy import stats

import polysym as ps


def crossed(grid, values):
    """Return the zeros of a finely tabulated function, by linear interpolation."""
    i = np.flatnonzero(np.diff(np.sign(values)))
    return grid[i] - values[i] * (grid[i + 1] - grid[i]) / (values[i + 1] - values[i])


def check(table, grid, gap, half):
    """Compare the roots and limits that lie on the grid with those of `gap` and its band."""
    table = table[table["estimate"].between(grid[0], grid[-1])]
    assert_allclose(table["estimate"], crossed(grid, gap), atol=1e-6)
    edges = np.concatenate([crossed(grid, gap - half), crossed(grid, gap + half)])
    for row in table.itertuples():
        lower = edges[edges < row.estimate].max(initial=grid[0])
        upper = edges[edges > row.estimate].min(initial=grid[-1])
        if len(table) == 1 and np.isinf(row.lower) and np.isinf(row.upper):  # Fieller's two rays
            assert lower == grid[0] or upper == grid[-1]
        else:
            found = np.clip([row.lower, row.upper], grid[0], grid[-1])
            assert_allclose(found, [lower, upper], atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_random_polynomials(seed):
    rng = np.random.default_rng(seed)
    degree, x = 1 + seed % 6, rng.uniform(-1, 1, 30)
    y = Polynomial.fromroots(rng.uniform(-1, 1, degree))(x) * 3
    y += rng.normal(0, 10 ** rng.uniform(-2, -0.3), 30)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree)
    curve, grid = fit.curve(), np.linspace(-3, 3, 40_001)
    reading = fit.predict(x[0]).item()
    tables = [curve.solve(reading, replicates=2), curve.turning_points(), curve.inflection_points()]
    for order, table in enumerate(tables[:degree]):
        rows = np.array([Polynomial.basis(k).deriv(order)(grid) for k in range(degree + 1)])
        variance = (fit.cov_params().to_numpy() @ rows * rows).sum(axis=0)
        variance += fit.scale / 2 * (order == 0)
        gap = fit.params.to_numpy() @ rows - reading * (order == 0)
        check(table, grid, gap, stats.t.isf(0.025, fit.df_resid) * np.sqrt(variance))


def standards():
    rng = np.random.default_rng(1)
    x = np.repeat([0.5, 1, 2, 3, 5, 7, 10], 3)
    return pd.DataFrame({"x": x, "y": (1 + 3 * x - 0.1 * x**2) * rng.normal(1, 0.03, 21)})


@pytest.mark.parametrize("weights", [None, "1/x**2", "1/x"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + x**2",
        "y ~ 0 + x + x**2",
        "y ~ poly(np.log(x), 3)",
        "y ~ poly(np.sqrt(x), 2)",
        "y ~ x + np.log(x)",
        "y ~ x + I(1/x)",
        "y ~ bs(x, df=4)",
        "y ~ x + np.maximum(x - 4, 0)",
    ],
)
def test_solve_inverts_the_fits_own_bands(formula, weights):
    fit = ps.fit(formula, standards(), weights=weights)
    grid = np.linspace(0.3, 14, 30_001)
    bands = fit.intervals(grid)
    for mean, kind in ((False, "pi"), (True, "ci")):
        table = fit.curve().solve([5.0, 15.0], mean=mean)
        for reading, rows in table.groupby("reading"):
            half = bands[f"{kind}_upper"] - bands["fit"]
            check(rows, grid, bands["fit"].to_numpy() - reading, half.to_numpy())


def test_a_narrow_gap_in_the_band_ends_the_interval(small):
    fit = ps.fit("y ~ x + x**2", small)
    grid = np.linspace(-1, 8, 200_001)
    bands = fit.intervals(grid)
    reading = bands["pi_upper"].min() + 1e-5
    table = fit.curve().solve(reading)
    assert 0 < table["lower"].iloc[1] - table["upper"].iloc[0] < 0.01
    gap = bands["fit"].to_numpy() - reading
    check(table, grid, gap, (bands["pi_upper"] - bands["fit"]).to_numpy())


def test_limits_are_infinite_when_the_curvature_is_in_doubt():
    x = np.arange(12.0)
    fit = ps.fit("y ~ x + x**2", {"x": x, "y": x - 0.01 * x**2 + 0.4 * (-1) ** x})
    assert fit.pvalues.iloc[2] > 0.05
    point = fit.curve().turning_points().iloc[0]
    assert (point["lower"], point["upper"], point["in_range"]) == (-np.inf, np.inf, False)
    assert np.isfinite(point["std_error"])


def test_one_limit_stands_where_a_higher_degree_leaves_the_other_open():
    nile = pd.read_csv(Path(__file__).parents[2] / "data" / "nile.csv")
    curve = ps.fit("volume ~ year", nile, degree=5).curve()
    peak = curve.turning_points().query("in_range").iloc[0]
    assert peak["lower"] == -np.inf
    assert curve.slope(peak["upper"])["p_value"].item() == pytest.approx(0.05)


def test_many_readings_agree_with_one_at_a_time():
    rng = np.random.default_rng(3)
    curve = ps.fit("y ~ x + x**2", standards(), weights="1/x**2").curve()
    readings = pd.Series(rng.uniform(3, 21, 9000), index=rng.permutation(9000))
    counts = pd.Series(rng.integers(1, 5, 9000))  # matched by label
    table = curve.solve(readings, replicates=counts)
    for label in readings.index[::900]:
        alone = curve.solve(readings[label], replicates=counts[label])
        assert_allclose(table.loc[[label]].to_numpy(float), alone.to_numpy(float), rtol=1e-9)


def test_bare_readings_take_their_replicates_by_position():
    curve = ps.fit("y ~ x + x**2", standards()).curve()
    found = curve.solve([5, 9], replicates=pd.Series([1, 4], index=[1, 0]))
    pd.testing.assert_frame_equal(found, curve.solve([5, 9], replicates=[1, 4]))


def test_weights_of_the_reading_itself():
    data = standards()
    by_rule = ps.fit("y ~ x + x**2", data, weights="1/y**2").curve()
    by_array = ps.fit("y ~ x + x**2", data, weights=1 / data.y**2).curve()
    wanted = by_array.solve([5, 10], weights=[1 / 25, 1 / 100])
    pd.testing.assert_frame_equal(by_rule.solve([5, 10]), wanted, rtol=1e-10)
    pd.testing.assert_frame_equal(by_rule.solve(5, replicates=4), by_array.solve(5, weights=4 / 25))
    with pytest.raises(ps.OptionError, match="Pass weights="):
        by_array.solve(5)


def test_log_response_takes_readings_on_either_scale():
    curve = ps.fit("np.log(y) ~ poly(np.log(x), 2)", standards(), weights="y").curve()
    raw, logged = curve.solve(10, original_scale=True), curve.solve(np.log(10))
    assert raw["reading"].tolist() == [10, 10]
    pd.testing.assert_frame_equal(raw.drop(columns="reading"), logged.drop(columns="reading"))
    with pytest.raises(ps.DataError, match="undefined for the reading -1"):
        curve.solve(-1, original_scale=True)


def test_no_solution_keeps_its_row_and_says_so(small):
    curve = ps.fit("y ~ x + x**2", small).curve()
    with pytest.warns(ps.PolysymWarning, match=r"no solution for 2\.0.*from 3\.60106 to 27\.125"):
        table = curve.solve([10, 2, None, 40, 3.7], nearest=True)
    assert table.index.tolist() == [0, 1, 2, 3, 4, 4]
    assert table["estimate"].isna().tolist() == [False, True, True, False, False, False]
    assert table["in_range"].tolist() == [True, False, False, False, True, True]
    assert table["estimate"].loc[3] > 8
    assert curve.solve([]).empty


def test_robust_errors_warn_only_of_new_observations(small):
    curve = ps.fit("y ~ x + x**2", small, cov="HC3").curve()
    curve.solve(10, mean=True)
    with pytest.warns(ps.AssumptionWarning, match="inverse predictions"):
        curve.solve(10)


def test_short_simulation_keeps_its_error_rates():
    script = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "coverage_curve.py"))
    draws = 120
    rates = script["simulate"](draws)
    slack = 3 * np.sqrt(0.05 * 0.95 / draws)
    for name, (low, high) in script["TARGETS"].items():
        assert low - slack <= rates[name] <= high + slack, name
