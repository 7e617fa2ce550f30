"""Derivatives of functions come from SymPy, and keep their digits where its forms would not."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import polysym as ps
from polysym.analysis.calculus import symbolic

X = np.linspace(0, 6, 13)


@pytest.fixture
def forget_derivatives():
    def forget():
        symbolic.atom_derivative.cache_clear()
        symbolic._differentiated.cache_clear()
        sympy.core.cache.clear_cache()

    yield forget
    forget()


def test_a_wrong_rule_in_sympy_reaches_every_answer(monkeypatch, forget_derivatives):
    x, z = (grid.ravel() for grid in np.meshgrid(X + 1, X))
    data = {"x": x, "z": z, "y": 3 * np.log(x) - x - (z - 2) ** 2}
    fit = ps.fit("y ~ np.log(x) + x + z + z**2", data)

    def answers():
        curve = fit.curve("x")
        printed = float(curve.derivative().expr.subs("x", 2))
        level = fit.surface().stationary_point().loc["x", "estimate"]
        return curve.slope(2)["estimate"].item(), printed, level

    assert answers() == pytest.approx((3 / 2 - 1, 3 / 2 - 1, 3))
    monkeypatch.setattr(sympy.log, "fdiff", lambda self, argindex=1: 2 / self.args[0])
    forget_derivatives()
    assert answers() == pytest.approx((6 / 2 - 1, 6 / 2 - 1, 6))


@pytest.mark.parametrize(
    ("term", "shift", "at", "slope"),
    [
        ("np.tanh(x)", 0, 30, 4 * np.exp(-60)),
        ("np.exp(x - 2000.5)", 2000, 2001.5, np.e),
        ("np.sin((x - 1e9) / 3)", 1e9, 1e9 + 1, np.cos(1 / 3) / 3),
        ("np.log(np.expm1(x))", 1, 1e-12, 1e12 + 0.5),
        ("I((x / 10)**1.5)", 0, 0, 0),
        ("I(abs(x - 2)**1.5)", 0, 2, 0),
        ("np.cbrt(x - 9)", 0, 1, 1 / 12),
        ("np.maximum(x - 2, 0)", 0, 2, 1),
    ],
)
def test_slopes_where_an_expanded_form_cancels(term, shift, at, slope):
    fit = ps.fit(f"y ~ {term}", {"x": X + shift, "y": X**2})
    found = fit.curve().slope(at)["estimate"].item()
    assert_allclose(found, slope * fit.params.iloc[1], rtol=1e-14)


def test_a_high_derivative_of_a_product():
    fit = ps.fit("y ~ I(np.sin(x) / np.exp(x))", {"x": X, "y": X**2})
    found = fit.curve().slope(1, order=20)["estimate"].item()
    # Each fourth derivative is -4 times the function.
    assert_allclose(found, (-4) ** 5 * np.sin(1) / np.e * fit.params.iloc[1], rtol=1e-11)


def test_a_surface_of_a_user_function_with_a_corner_elsewhere():
    x, z = (grid.ravel() for grid in np.meshgrid(X, X))

    def f(x, z):
        return np.cos((x + 2 * z - 6) / 4) - np.maximum(x - 5, 0)

    data = {"x": x, "z": z, "y": f(x, z) - (z - 2) ** 2}
    surface = ps.fit("y ~ f(x, z) + z + z**2", data, env={"f": f}).surface()
    near = {"x": 2, "z": 2}
    assert_allclose(surface.stationary_point(near=near)["estimate"], [2, 2], rtol=1e-10)
    halved = -np.array([[1, 2], [2, 4 + 32]]) / 32 * 3**2  # in coded units of 3
    eigenvalues = surface.canonical(near=near)["estimate"]
    assert_allclose(eigenvalues, np.linalg.eigvalsh(halved)[::-1], rtol=1e-9)


@pytest.mark.parametrize("term", ["np.sqrt(x)", "poly(np.sqrt(x), 2)", "np.cbrt(x)"])
def test_an_infinite_slope_is_a_row_of_nan(term):
    slopes = ps.fit(f"y ~ {term}", {"x": X, "y": X**2}).curve().slope([0, 1])
    assert slopes.drop(columns="extrapolated").isna().sum(axis=1).tolist() == [5, 0]


@pytest.mark.parametrize(
    ("term", "inflections", "turns"),
    [
        ("I(1/(1 + np.exp(4 - x)))", [4], []),
        ("I(1/(1 + np.exp(5*(x - 4))))", [4], []),
        ("I(x + 1/(1 + np.exp(4 - x)))", [4], []),
        ("I(np.exp(x)/(1 + np.exp(x)))", [0], []),
        ("np.log1p(np.exp(x - 4))", [], []),
        ("I(x**4/(81 + x**4))", [-(48.6**0.25), 48.6**0.25], [0]),  # where 5x⁴ = 243
    ],
)
def test_an_asymptote_has_no_turning_or_inflection_points(term, inflections, turns):
    curve = ps.fit(f"y ~ {term}", {"x": X, "y": np.sqrt(X)}).curve()
    assert_allclose(curve.inflection_points().iloc[:, 0], inflections, rtol=0, atol=1e-11)
    assert_allclose(curve.turning_points().iloc[:, 0], turns, rtol=0, atol=1e-11)
