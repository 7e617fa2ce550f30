"""Spline columns against the Cox-de Boor recursion in rationals, and against patsy."""

from fractions import Fraction
from functools import cache

import numpy as np
import patsy
import pytest
from numpy.testing import assert_allclose

from polysym.algebra.expression import Spline, Variable
from polysym.formula.splines import spline_values

X = (Variable("x"),)


def exact_row(knots, degree, x):
    """Return every B-spline at x. The end pieces carry on outside the knots."""
    t, x = [Fraction(knot) for knot in np.pad(knots, degree, "edge")], Fraction(x)
    piece = min(max(sum(knot <= x for knot in t) - 1, degree), len(t) - degree - 2)

    @cache
    def value(i, k):
        if not k:
            return i == piece
        rise = t[i + k] != t[i] and (x - t[i]) / (t[i + k] - t[i])
        fall = t[i + k + 1] != t[i + 1] and (t[i + k + 1] - x) / (t[i + k + 1] - t[i + 1])
        return rise * value(i, k - 1) + fall * value(i + 1, k - 1)

    return [float(value(i, degree)) for i in range(len(t) - degree - 1)]


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5, 10])
@pytest.mark.parametrize(
    "knots",
    [
        [0, 1, 2.5, 3, 7],
        [0, 1, 1, 2, 2, 2, 2, 5],
        [1e-6, 1e-3, 1, 1e3, 1e6],
        [1.7e9, 1.7e9 + 1, 1.7e9 + 5],
        [1e-150, 2e-150, 7e-150],
        [-1e150, 0, 3e150],
    ],
)
def test_each_value_keeps_its_digits_however_small(knots, degree):
    knots = np.array(knots, dtype=float)
    shares = np.array([0, 1e-6, 0.3, 0.5, 0.8, 1 - 1e-6, 1])[:, None]
    x = np.append(knots[:-1] + shares * np.diff(knots), 2 * knots[[0, -1]] - knots[[1, -2]])
    expected = np.array([exact_row(knots, degree, at) for at in x])
    for column, values in enumerate(expected.T):
        spline = Spline("bs", X, tuple(knots), column, degree, True)
        assert_allclose(spline_values(spline, x), values, rtol=1e-14)


def test_many_rows_and_knots_in_any_shape():
    x, knots = np.random.default_rng(0).uniform(-1, 201, (2, 20_000)), np.arange(200.0)
    theirs = patsy.cr(x.ravel(), knots=knots[1:-1], lower_bound=0, upper_bound=199)
    for column in (0, 150, 199):
        found = spline_values(Spline("cr", X, tuple(knots), column), x)
        assert_allclose(found, theirs[:, column].reshape(x.shape), atol=1e-14)


@pytest.mark.parametrize(("function", "degree"), [("bs", 0), ("bs", 3), ("cr", 3)])
def test_an_undefined_argument_stays_undefined(function, degree):
    spline = Spline(function, X, (0.0, 1.0, 2.0), 1, degree, True)
    assert np.isnan(spline_values(spline, np.array([np.nan]))).all()


@pytest.mark.parametrize("function", ["bs", "cr"])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_derivatives_are_those_of_each_piece_and_beyond(function, order):
    spline, x = Spline(function, X, (1.0, 4.0, 6.0, 11.0), 2), np.array([-30, 0, 2, 5, 8, 12, 40.0])
    # A piece is a cubic, on which central differences err only in the slope, by h² f''' / 6.
    h = 1e-4
    above, below = (spline_values(spline, x + step, order - 1) for step in (h, -h))
    assert_allclose(spline_values(spline, x, order), (above - below) / (2 * h), 1e-7, 1e-8)
