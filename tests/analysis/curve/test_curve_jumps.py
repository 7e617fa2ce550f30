"""A jump is no turning point, inflection or solution, and it hides none."""

import numpy as np
import pytest

import polysym as ps

X = np.linspace(-3, 3, 25)


def curve(formula, y):
    return ps.fit(formula, {"x": X, "y": y}).curve()


@pytest.mark.parametrize("side", ["(x >= 0)", "(x > 0)", "np.where(x >= 0, 1, 0)"])
def test_a_jump_is_not_a_turning_point(side):
    right = X > 0 if side == "(x > 0)" else X >= 0
    found = curve(f"y ~ {side} * poly(x, 2)", np.where(right, 9 - (X - 2) ** 2, -((X + 1) ** 2)))
    assert found.turning_points()["estimate"].tolist() == pytest.approx([-1, 2])
    assert found.turning_points()["kind"].tolist() == ["maximum"] * 2


def test_a_level_slope_at_a_jump_is_not_a_turning_point():
    assert curve("y ~ (x >= 0) + poly(x, 2)", X**2 + 4 * (X >= 0)).turning_points().empty


def test_a_corner_still_turns():
    found = curve("y ~ (x >= 0) * x", np.abs(X)).turning_points()
    assert found["estimate"].tolist() == pytest.approx([0], abs=1e-9)


def test_a_jump_is_not_an_inflection():
    found = curve("y ~ (x >= 0.6) * poly(x, 2)", np.where(X >= 0.6, 5 - X**2, X**2))
    assert found.inflection_points().empty


@pytest.mark.parametrize("side", ["(x >= 0.6)", "(x > 0.6)"])
def test_each_side_of_a_jump_has_a_shape(side):
    found = curve(f"y ~ {side} * x", np.where(X > 0.6, 9 - X, X) + np.sin(9 * X) / 20)
    with pytest.raises(ps.ModelError, match=r"jumps at x = 0\.6,"):
        found.shape_test()
    assert found.shape_test(within=(None, 0.6)).shape == "increasing"
    assert found.shape_test(within=(0.6, None)).shape == "decreasing"


def test_solutions_beside_a_jump():
    found = curve("y ~ (x >= 0.6) + x", X - 2 * (X >= 0.6)).solve([0.599, -1.399], mean=True)
    assert found["estimate"].tolist() == pytest.approx([0.599, 2.599, -1.399, 0.601])
    with pytest.warns(ps.PolysymWarning, match="no solution"):
        curve("y ~ (x >= 0.6) + x", X + 2 * (X >= 0.6)).solve(1.5, mean=True)
