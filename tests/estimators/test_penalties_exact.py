"""Penalties where scikit-learn cannot follow, against rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from exact import inverse, powers, rationals

import polysym as ps
from polysym.design.prepare import prepare
from polysym.estimators.penalties.solvers import solve_path
from polysym.solve.folds import make_folds

YEARS = np.arange(1990, 2021)
TREND = np.round(np.sin((YEARS - 1990) / 5) * 10 + YEARS * 7 % 5, 2)


def exact_optimum(columns, y, method, signs):
    """Return the coefficients and fitted values, after proving that they are the optimum."""
    X, y, n = np.column_stack(columns), rationals(y), len(y)
    means, level = X.sum(axis=0) / n, y.sum() / n
    gram, slopes = (X - means).T @ (X - means), (X - means).T @ y
    variances = gram.diagonal() / n
    spreads = np.array([Fraction(math.isqrt(int(v * 10**200)), 10**100) for v in variances])
    alpha, ratio = Fraction(method.alpha), Fraction(getattr(method, "l1_ratio", 1))
    l1, l2 = (
        (0, alpha) if isinstance(method, ps.Ridge) else (n * alpha * ratio, n * alpha * (1 - ratio))
    )
    on = np.flatnonzero(signs)
    beta = np.zeros(len(columns), dtype=object)
    system = (gram + np.diag(l2 * variances))[np.ix_(on, on)]
    beta[on] = inverse(system) @ (slopes - l1 * spreads * signs)[on]
    if l1:
        assert (beta * signs >= 0).all()
        assert (np.abs(slopes - gram @ beta) <= l1 * spreads)[signs == 0].all()
    return [level - means @ beta, *beta], level + (X - means) @ beta


def check(x, y, degree, method, tolerance):
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree, method=method)
    signs = np.sign(fit.params.to_numpy()[1:]).astype(int).astype(object)
    beta, fitted = exact_optimum(powers(x, range(1, degree + 1)), y, method, signs)
    np.testing.assert_allclose(
        fit.fittedvalues, fitted.astype(float), atol=tolerance * np.std(y), rtol=0
    )
    assert fit.ssr == pytest.approx(
        float(((rationals(y) - fitted) ** 2).sum()), rel=100 * tolerance
    )
    return fit.params, np.array(beta, dtype=float)


@pytest.mark.parametrize("degree", [3, 5, 7])
@pytest.mark.parametrize("alpha", [1, 1e-4, 1e-10, 1e-18, 1e-28])
def test_ridge_in_calendar_years(degree, alpha):
    np.testing.assert_allclose(*check(YEARS, TREND, degree, ps.Ridge(alpha), 1e-11), rtol=1e-8)


@pytest.mark.parametrize("degree", [3, 5])
@pytest.mark.parametrize("alpha", [1, 1e-3, 1e-6, 1e-9, 1e-12])
@pytest.mark.parametrize("kind", [ps.Lasso, ps.ElasticNet])
def test_lasso_in_calendar_years(kind, degree, alpha):
    np.testing.assert_allclose(*check(YEARS, TREND, degree, kind(alpha), 1e-9), rtol=1e-7)


@pytest.mark.parametrize("method", [ps.Ridge(1e-6), ps.Lasso(1e-5)], ids=repr)
def test_high_degree_on_few_rows(method):
    x = np.arange(-5, 7) / 2
    check(x, np.round(np.sin(3 * x) + x**2, 2), 14, method, 1e-10)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_do_not_matter(unit):
    x = np.arange(1.0, 32)
    fits = [
        ps.fit("y ~ x", {"x": v, "y": TREND}, degree=6, method=ps.Lasso()) for v in (x, x * unit)
    ]
    np.testing.assert_allclose(fits[0].fittedvalues, fits[1].fittedvalues, atol=1e-7)


def test_a_nearly_perfect_fit_keeps_its_residual_sum():
    x = np.arange(40.0)
    check(x, x**2 + 1e-4 * (x * x % 7), 3, ps.Ridge(1e-12), 1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_paths_meet_the_conditions_for_the_optimum(seed):
    random = np.random.default_rng(seed)
    rows, count = random.integers(1, 25, 2)
    matrix = random.normal(size=(rows, count)) * 0.5 ** (np.arange(rows) * (seed % 3))[:, None]
    matrix = matrix[:, random.integers(0, count, count + 3)]  # with repeated columns
    target = random.normal(size=rows)
    l1 = np.geomspace(10, 1e-6, 30)
    l2 = l1 * (seed % 2)
    for b, first, second in zip(solve_path(matrix, target, l1, l2), l1, l2, strict=True):
        pulls = (target - matrix @ b) @ matrix - second * b
        np.testing.assert_allclose(pulls[b != 0], first * np.sign(b[b != 0]), rtol=1e-3, atol=1e-9)
        assert np.abs(pulls).max() <= first * 1.001


def test_the_faintest_elastic_net_is_validated_as_refits_are():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.integers(2010, 2021, 60), "z": random.uniform(2000, 2005, 60)})
    data["y"] = np.sin(data.x / 2) + np.cos(data.z) + random.normal(0, 0.2, 60)
    search = ps.fit("y ~ x + z", data, degree=5, method=ps.ElasticNet(folds=4)).method.search
    design = prepare("y ~ 1", data)
    fold, method = (
        make_folds(design.survey, "random", 4).of(design.sample),
        ps.ElasticNet(search.alphas[-1]),
    )
    errors = [
        data.y[fold == k]
        - ps.fit("y ~ x + z", data[fold != k], degree=5, method=method).predict(
            data[fold == k], "allow"
        )
        for k in range(4)
    ]
    # The search works in doubles, on terms that cancel in eleven digits.
    assert search.cv_mse[-1] == pytest.approx((pd.concat(errors) ** 2).mean(), rel=1e-3)
