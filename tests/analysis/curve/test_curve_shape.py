"""The shape test and the plot."""

import numpy as np
import pandas as pd
import pytest
from drawn import keys
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import polysym as ps

X = np.linspace(1, 5, 60)
NOISE = np.random.default_rng(4).normal(0, 0.1, 60)


def fit(y, formula="y ~ x + x**2", **options):
    return ps.fit(formula, {"x": X, "y": y + NOISE}, **options)


@pytest.mark.parametrize(
    ("y", "formula", "shape", "words"),
    [
        ((X - 3) ** 2, "poly(x, 2)", "U-shaped", "with a minimum at"),
        (-((X - 3) ** 2), "poly(x, 2)", "inverted-U", "is an inverted U"),
        (X**2, "poly(x, 2)", "increasing", "Lind-Mehlum"),
        (-(X**2), "poly(x, 2)", "decreasing", "Lind-Mehlum"),
        ((X - 1.01) ** 2, "poly(x, 2)", "inconclusive", "do not show"),
        (np.log(X / 2) ** 2, "poly(np.log(x), 2)", "U-shaped", "Lind-Mehlum"),
        (X + 4 / X, "x + I(1/x)", "U-shaped", "Lind-Mehlum"),
        (np.sin(3 * X), "np.sin(3 * x) + np.cos(3 * x)", "wavy", "simultaneous"),
        (X, "x", "increasing", "throughout"),
        ((X - 3) ** 2, "poly(x, 4)", "U-shaped", "falls from 1 to 2.9"),
        ((X - 3) ** 3 - (X - 3), "poly(x, 3)", "wavy", "and rises from"),
        ((X - 3) ** 3, "poly(x, 3)", "inconclusive", "elsewhere"),
        (0 * X, "poly(x, 3)", "inconclusive", "anywhere"),
    ],
)
def test_shapes(y, formula, shape, words):
    result = fit(y, f"y ~ {formula}").curve().shape_test()
    assert result.shape == shape
    assert words in str(result)


@pytest.mark.parametrize("cov", [None, "HC3"])
def test_lind_mehlum_is_the_weaker_of_two_one_sided_tests(cov):
    model = fit(0.05 * (X - 2) ** 2, cov=cov)
    halves = [model.test(f"x + {2 * end} * I(x ** 2) = 0")["p_value"] / 2 for end in (1, 5)]
    result = model.curve().shape_test()
    assert result.p_value == pytest.approx(max(halves), rel=1e-9)
    assert result.shape == "U-shaped"
    assert model.curve().shape_test(result.p_value * 0.99).shape == "inconclusive"
    assert model.curve().shape_test(within=(3, None)).shape == "increasing"


def test_stretches_end_where_scheffes_band_meets_zero():
    model = fit((X - 3) ** 3 - (X - 3), "y ~ poly(x, 3)")
    stretches = model.curve().shape_test().stretches
    assert stretches["trend"].tolist() == ["rises", "unclear", "falls", "unclear", "rises"]
    ends = stretches["end"].to_numpy()[:-1]
    rows = np.array([0 * ends, ends**0, 2 * ends, 3 * ends**2])
    variance = (model.cov_params().to_numpy() @ rows * rows).sum(axis=0)
    assert_allclose((model.params @ rows) ** 2 / variance, 3 * stats.f.isf(0.05, 3, 56), rtol=1e-8)
    band = model.curve().slope(ends, simultaneous=True)
    assert_allclose(band[["lower", "upper"]].abs().min(axis=1), 0, atol=1e-10)


@pytest.mark.parametrize("slope", [False, True])
def test_plot_shows_the_curve_and_its_turning_point(slope):
    curve = fit((X - 3) ** 2).curve()
    ax = curve.plot(Figure().subplots(), slope=slope)
    x, y = ax.lines[0].get_data()
    assert_allclose(y, (curve.slope if slope else curve.value)(x)["estimate"])
    point = curve.turning_points().iloc[0]
    marker = next(line for line in ax.lines if line.get_marker() == "D")
    assert_allclose(marker.get_xydata(), [[point["estimate"], 0 if slope else point["fitted"]]])
    assert_allclose(ax.collections[-1].get_segments()[0][:, 0], [point["lower"], point["upper"]])


def test_plot_of_groups_dates_and_odd_names():
    data = pd.DataFrame({"$t_": pd.date_range("2020", periods=60), "y": (X - 3) ** 2 + NOISE})
    data["g"] = ["_a$", "$\\b$"] * 30
    for method in (None, ps.Ridge(0.01)):
        curve = ps.fit("y ~ g + poly(Q('$t_'), 2)", data, method=method).curve(by="g")
        ax = curve.plot(Figure().subplots(), xlim=("2019-12-01", None))
        ax.figure.draw_without_rendering()
        texts = keys(ax)
        assert ("95% confidence band" in texts) == (method is None)
        assert texts[-1] == "Extrapolated"
        assert len(texts) == 4 + (method is None)


@pytest.mark.parametrize("term", ["I(1/x)", "I(1/(x - 0.3)**2)", "np.log(abs(x))", "np.tan(x)"])
def test_no_shape_is_given_across_a_pole(term):
    x = np.linspace(-2, 2.1, 20)
    curve = ps.fit(f"y ~ {term}", {"x": x, "y": 1 / x + np.sin(9 * x) / 9}).curve()
    with pytest.raises(ps.ModelError, match="infinite or undefined near x"):
        curve.shape_test()
    assert curve.shape_test(within=(0.5, 1.5)).stretches["start"].iloc[0] == 0.5


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(("power", "low"), [(3, -2), (5, -2), (2, 0), (4, 0)])
def test_a_slope_that_only_touches_zero_is_still_increasing(power, low, noise):
    x = np.linspace(low, low + 4, 21)
    data = {"x": x, "y": x**power + noise * np.sin(9 * x)}
    for right in [f"I(x**{power})", f"poly(x, {power})"][: 1 if noise else 2]:
        found = ps.fit(f"y ~ {right}", data).curve().shape_test()
        assert found.shape == "increasing"
        assert found.stretches.to_numpy().tolist() == [[low, low + 4, "rises"]]


def test_a_level_stretch_is_not_increasing():
    x = np.linspace(0, 4, 21)
    data = {"x": x, "y": np.maximum(x - 2, 0) + np.sin(9 * x) / 50}
    assert ps.fit("y ~ np.maximum(x - 2, 0)", data).curve().shape_test().shape == "inconclusive"


def test_no_solution_is_claimed_only_of_the_range_searched():
    x = np.arange(1.0, 11)
    curve = ps.fit("y ~ np.log(x)", {"x": x, "y": np.log(x) + np.sin(9 * x) / 50}).curve()
    with pytest.warns(ps.PolysymWarning, match=r"within the range searched \(0 to 9e\+?30\)"):
        curve.solve(75)
