"""Fits that raw powers cannot make, against Newton's method at 120 digits."""

import mpmath
import numpy as np
import pytest

import polysym as ps

YEARS = np.tile(np.arange(1985.0, 2025), 3)
SHAPE = np.polynomial.Chebyshev([0.3, 0.5, -0.6, 0.3, 0.2, -0.3, 0.25], (1985, 2024))(YEARS)


def oracle(x, y, degree, family, trials, start):
    """Return the estimates, and their classical and HC0 errors. Both links are canonical."""
    with mpmath.workdps(120):
        rows = [mpmath.matrix([mpmath.mpf(v) ** k for k in range(degree + 1)]) for v in x]
        # Any start near the maximum will do, so the fit's own values are put through the rows.
        b = mpmath.lu_solve(mpmath.matrix([list(row) for row in rows]), mpmath.matrix(start))
        for _ in range(4):
            information, meat, score = mpmath.zeros(degree + 1), mpmath.zeros(degree + 1), 0 * b
            for row, value, n in zip(rows, y.tolist(), trials.tolist(), strict=True):
                mean = mpmath.exp((row.T * b)[0])
                mean, slope = (
                    (mean, mean)
                    if family == "poisson"
                    else (mean / (1 + mean), mean / (1 + mean) ** 2)
                )
                outer, residual = row * row.T, value - n * mean
                information, meat = information + n * slope * outer, meat + residual**2 * outer
                score += residual * row
            bread = information**-1
            b += bread * score
        assert (score.T * bread * score)[0] < 1e-60
        errors = [
            [c[k, k] ** 0.5 for k in range(degree + 1)] for c in (bread, bread * meat * bread)
        ]
        return np.array([list(b), *errors], dtype=float)


def check(x, y, degree, family, trials):
    data = {"x": x, "y": y, "n": trials}
    formula = "cbind(y, n - y) ~ x" if trials.max() > 1 else "y ~ x"
    fit, robust = (
        ps.fit(formula, data, degree=degree, family=family, cov=c) for c in (None, "HC0")
    )
    start = fit._solution.fitted(fit._fitted.all_rows("")[0]).tolist()
    exact = oracle(x, y, degree, family, trials, start)
    np.testing.assert_allclose([fit.params, fit.bse, robust.bse], exact, rtol=1e-9)


@pytest.mark.parametrize("trials", [1, 40])
def test_logit_of_degree_six_in_calendar_years(trials):
    y = np.random.default_rng(1).binomial(trials, 1 / (1 + np.exp(-SHAPE)))
    check(YEARS, y, 6, "binomial", np.full(len(y), trials))


@pytest.mark.parametrize("level", [0, 14])
def test_poisson_of_degree_six_in_calendar_years(level):
    y = np.random.default_rng(2).poisson(np.exp(level + SHAPE))
    check(YEARS, y, 6, "poisson", np.ones(len(y)))


def test_a_steep_curve_is_not_taken_for_separation():
    """Only the twenty rows within a ten-thousandth of the range say anything."""
    x = np.concatenate([np.linspace(-3e4, 1e4, 40), np.linspace(-2, 3, 20)])
    y = np.random.default_rng(3).random(len(x)) < 0.5 + np.tanh(x / 2) / 2
    check(x, y.astype(int), 1, "binomial", np.ones(len(x)))


def test_a_narrow_peak_of_counts():
    x = np.linspace(0, 1000, 121) ** 2 / 1000
    y = np.random.default_rng(4).poisson(np.exp(9 - ((x - 20) / 6) ** 2))
    check(x, y, 2, "poisson", np.ones(len(x)))
