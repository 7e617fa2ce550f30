"""Predictors with a constant sum. The yarn is from Cornell, Experiments with Mixtures."""

import numpy as np
import pandas as pd
import pytest
import sympy
from drawn import caption
from matplotlib.figure import Figure

import polysym as ps

RUNS = {
    (1, 0, 0): [11.0, 12.4],
    (0.5, 0.5, 0): [15.0, 14.8, 16.1],
    (0, 1, 0): [8.8, 10.0],
    (0, 0, 1): [16.8, 16.0],
    (0, 0.5, 0.5): [10.0, 9.7, 11.8],
    (0.5, 0, 0.5): [17.7, 16.4, 16.6],
}
YARN = pd.DataFrame([(*at, y) for at, ys in RUNS.items() for y in ys], columns=list("abcy"))
SCHEFFE = "y ~ 0 + (a + b + c)**2"
ABC = list("abc")


@pytest.fixture(params=["live", "loaded"])
def yarn(request, tmp_path):
    fit = ps.fit(SCHEFFE, YARN)
    fit.save(tmp_path / "yarn.json")
    return fit if request.param == "live" else ps.load(tmp_path / "yarn.json")


def test_the_optimum_is_a_blend(yarn):
    best, worst = yarn.surface().optimum(), yarn.surface("a", "b").optimum("minimum")
    assert best[[*ABC, "fit"]].tolist() == pytest.approx([0.294, 0, 0.706, 17.3844], abs=5e-4)
    assert worst[[*ABC, "fit"]].tolist() == pytest.approx([0, 0.865, 0.135, 9.224], abs=5e-4)
    # With c at 0 the fit is 11.7a + 9.4(1 - a) + 19a(1 - a).
    for best in (yarn.surface(at={"c": 0}).optimum(), yarn.surface().optimum(bounds={"c": (0, 0)})):
        assert best[["a", "b"]].tolist() == pytest.approx([21.3 / 38, 16.7 / 38], abs=1e-6)
    with pytest.raises(ps.OptionError, match="must add up to 1"):
        yarn.surface().optimum(bounds={"a": (0.6, 1), "b": (0.6, 1)})


def test_the_stationary_point_is_that_of_the_model_with_one_component_left_out():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.dirichlet([1, 1, 1], 40) * 100, columns=ABC)
    data["y"] = rng.normal(50 - ((data - [30, 45, 25]) ** 2).sum(axis=1) / 100, 1)
    whole, slack = ps.fit(SCHEFFE, data).surface(), ps.fit("y ~ a + b", data, degree=2).surface()
    columns = ["estimate", "std_error", "lower", "upper", "fit"]
    found = whole.stationary_point()[columns]
    np.testing.assert_allclose(found[:2], slack.stationary_point()[columns], rtol=1e-6)
    assert found["estimate"].sum() == pytest.approx(100)
    assert (whole.kind, len(whole.canonical())) == ("maximum", 2)
    assert whole.optimum()[ABC].tolist() == pytest.approx(found["estimate"].tolist())
    path = whole.steepest_path([0, 0.2, 0.5])
    np.testing.assert_allclose(path[ABC].sum(axis=1), 100)
    steps = whole.to_coded(path).to_numpy()
    np.testing.assert_allclose(np.linalg.norm(steps - steps[0], axis=1), [0, 0.2, 0.5])


def test_a_curve_keeps_the_sum(yarn):
    a = np.linspace(0, 1, 5)
    for at, b in ((None, (1 - a) / 2), ({"b": 0}, 0 * a)):
        curve = yarn.curve("a", at=at)
        expected = yarn.intervals({"a": a, "b": b, "c": 1 - a - b})
        found = curve.value(a)
        np.testing.assert_allclose(found[["estimate", "lower"]], expected[["fit", "ci_lower"]])
        assert not found["extrapolated"].any()
        polynomial = np.polyfit(a, expected["fit"], 2)
        written = sympy.Poly(curve.expr, sympy.Symbol("a")).all_coeffs()
        np.testing.assert_allclose(np.array(written, dtype=float), polynomial)
        peak = -polynomial[1] / (2 * polynomial[0])
        assert curve.turning_points()["estimate"].tolist() == pytest.approx([peak])
        assert curve.slope(0)["estimate"].item() == pytest.approx(polynomial[1])
    assert "c making up the rest" in repr(curve)
    curve = yarn.curve("a", at={"b": 0.25})
    assert curve.value([0.75, 0.76])["extrapolated"].tolist() == [False, True]
    assert "from 0 to 0.75" in curve.shape_test().sentence


def test_a_component_cannot_vary_alone(yarn):
    curve = yarn.curve("a", at={"b": 0.25, "c": 0.25})
    assert curve.value([0.4, 0.5])["extrapolated"].tolist() == [True, False]
    with pytest.warns(ps.ExtrapolationWarning, match="whole curve is outside"):
        curve.shape_test()


def test_the_equation_of_a_curve_with_a_function_of_a_component():
    fit = ps.fit("y ~ 0 + a + b + c + a:b + log(1 + c)", YARN)
    expected = fit.predict({"a": [0.4], "b": [0.3], "c": [0.3]}).item()
    assert float(fit.curve("a").expr.subs("a", 0.4)) == pytest.approx(expected)


def test_plots_keep_the_sum(yarn):
    for ax in (
        yarn.plot(Figure())[0],
        yarn.curve("a").plot(Figure()),
        ps.plot(yarn, x="a", ax=Figure()),
    ):
        a, drawn = ax.lines[0].get_data()
        assert (a[0], a[-1]) == (0, 1)
        np.testing.assert_allclose(
            drawn, yarn.predict({"a": a, "b": (1 - a) / 2, "c": (1 - a) / 2})
        )
    assert caption(yarn.surface().plot(Figure(), coded=True)[0]).split() == [
        "c",
        "making",
        "up",
        "the",
        "rest",
    ]


@pytest.mark.parametrize("method", [None, ps.Ridge(0.01)])
def test_a_point_off_the_sum_is_outside_the_data(method):
    fit = ps.fit(SCHEFFE, YARN, method=method)
    new = pd.DataFrame([(0.333, 0.333, 0.333), (0.3, 0.3, 0.3), (0.6, 0.6, -0.2)], columns=ABC)
    with pytest.raises(ps.DataError, match="add up to 1 in the fitted data, but not in row 1"):
        fit.predict(new, "raise")
    blends = pd.DataFrame([[0.333] * 3, [1 / 3] * 3, [0.5, 0.5, 0]], columns=ABC)
    np.testing.assert_allclose(fit.predict(new, "clip"), fit.predict(blends))


def test_rounded_shares_with_a_process_variable():
    rng = np.random.default_rng(1)
    data = pd.DataFrame((10 + 70 * rng.dirichlet([1, 1, 1], 60)).round(), columns=ABC)
    data["t"] = rng.uniform(150, 200, 60)
    data["y"] = rng.normal(data.a * data.b / 100 - (data.t - 180) ** 2 / 100, 0.3)
    fit = ps.fit(SCHEFFE + " + t + I(t**2)", data)
    assert data[ABC].sum(axis=1).nunique() > 1
    assert not fit.intervals(data)["extrapolated"].any()
    assert fit.surface().optimum()[ABC].sum() == pytest.approx(100)
    assert sum(fit.curve("t", at={"a": 60}).at.values()) == pytest.approx(100)
    assert sum(fit.surface("t", at={"a": 60}).at.values()) == pytest.approx(100)


def test_variables_that_only_correlate_are_no_mixture():
    rng = np.random.default_rng(2)
    a = rng.uniform(size=50)
    data = {"a": a, "b": rng.normal(1 - a, 0.03), "y": rng.normal(size=50)}
    assert list(ps.fit("y ~ a + b", data).curve("a").at) == ["b"]
