"""Robust covariances and F-tests keep their digits on calendar years and across pieces."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from exact import ExactFit, digits, inverse, powers, rationals, root

import polysym as ps


@pytest.fixture(scope="module")
def years():
    rng = np.random.default_rng(0)
    y = np.round(rng.normal(size=31) * np.linspace(1, 4, 31) * 64) / 64
    return pd.DataFrame({"x": range(1990, 2021), "y": y, "id": np.arange(31) % 9, "w": 1 + y % 1})


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC3", ps.Cluster("id"), ps.HAC(lags=4)])
def test_sandwich_in_years(years, cov):
    exact = ExactFit(powers(years.x, range(7)), years.y, years.w)
    scores = exact.X * (exact.weights * exact.resid)[:, None]
    rows = np.arange(31)
    links = np.eye(31, dtype=int) * (Fraction(31, 24) if cov == "HC1" else Fraction(1))
    if cov == "HC3":
        leverage = (exact.X @ exact.bread * exact.X).sum(axis=1) * exact.weights
        scores /= (1 - leverage)[:, None]
    elif isinstance(cov, ps.Cluster):
        links = (rows[:, None] % 9 == rows % 9) * Fraction(9 * 30, 8 * 24)
    elif isinstance(cov, ps.HAC):
        links = np.maximum(5 - abs(rows[:, None] - rows), 0) * Fraction(1, 5)
    truth = exact.bread @ (scores.T @ links @ scores) @ exact.bread
    fit = ps.fit("y ~ x", years, degree=6, weights="w", cov=cov)
    assert digits(fit.bse, [root(variance) for variance in truth.diagonal()]) >= 12


@pytest.mark.parametrize(
    ("cov", "options"),
    [
        ("HC2", {"cov_type": "HC2"}),
        (ps.HAC(lags=7), {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}}),
        (ps.HAC(lags=0), {"cov_type": "HC0"}),
        (ps.Cluster("id"), {"cov_type": "cluster"}),
    ],
)
def test_many_pieces_agree_with_statsmodels(cov, options):
    rng, rows = np.random.default_rng(1), 65536 + 3  # the last piece is shorter than the lags
    noise = np.convolve(rng.normal(size=rows), np.ones(5), "same")
    data = pd.DataFrame({"x": np.linspace(-1, 1, rows), "y": noise, "id": np.arange(rows) // 70})
    if isinstance(cov, ps.Cluster):
        options = options | {"cov_kwds": {"groups": data.id}}
    theirs = smf.ols("y ~ x + I(x**2)", data).fit(**options)
    assert digits(ps.fit("y ~ x + I(x**2)", data, cov=cov).bse, theirs.bse) >= 10


@pytest.mark.parametrize(
    ("hypothesis", "rows", "values"),
    [
        ("x = 0, x**2 = 0", [{1: 1}, {2: 1}], [0, 0]),
        (["Intercept", "I(x**3)", "x⁶"], [{0: 1}, {3: 1}, {6: 1}], [0, 0, 0]),
        ("x^2 + 2*I(x ** 4) = 3, x = 1", [{2: 1, 4: 2}, {1: 1}], [3, 1]),
        ("x**5 = x**6 = 0, x**5 + x**6", [{5: 1}, {6: 1}], [0, 0]),
    ],
)
def test_hypotheses_in_years(years, hypothesis, rows, values):
    exact = ExactFit(powers(years.x, range(7)), years.y)
    L = np.array([[row.get(j, 0) for j in range(7)] for row in rows], dtype=object)
    gap = L @ exact.beta - values
    test = ps.fit("y ~ x", years, degree=6).test(hypothesis)
    assert digits(test["F"], gap @ inverse(L @ exact.cov @ L.T) @ gap / len(rows)) >= 10
    assert (test["df"], test["df_denom"]) == (len(rows), 24)


def test_hypotheses_on_nearly_collinear_variables():
    rng = np.random.default_rng(2)
    a, y = rng.uniform(51, 52, 30), rng.normal(size=30)
    b = a + rng.normal(0, 1e-6, 30)
    fit = ps.fit("y ~ a + b", {"a": a, "b": b, "y": y}, degree=2)
    a, b = rationals(a), rationals(b)
    full, alone = ExactFit([a**0, a, b, a * a, a * b, b * b], y), ExactFit([a**0, a, a * a], y)
    truth = (alone.ssr - full.ssr) / 3 / (full.ssr / 24)
    assert digits(fit.anova(by="variable").loc["b", "F"], truth) >= 10
    assert digits(fit.test("b, a:b, b**2")["F"], truth) >= 10


def test_prediction_errors_in_years(years):
    exact = ExactFit(powers(years.x, range(9)), years.y)
    truth = [root(variance) for variance in (exact.X @ exact.cov * exact.X).sum(axis=1)]
    assert digits(ps.fit("y ~ x", years, degree=8).intervals(years)["std_error"], truth) >= 12
