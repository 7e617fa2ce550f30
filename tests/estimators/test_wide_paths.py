"""Paths over enough terms that the solvers take them in bulk."""

import numpy as np
import pytest
from scipy.linalg import hadamard

from polysym.estimators.penalties.solvers import solve_path


@pytest.mark.parametrize("decades", [0, 3, 5, 7, 12])
def test_ridge_on_a_matrix_whose_svd_is_exact(decades):
    # Signs times powers of two within 2**40 of each other add up without rounding.
    random, signs = np.random.default_rng(decades), hadamard(256) / 16
    left, right = signs[random.permutation(256)], signs[:, random.permutation(256)]
    values = 2.0 ** -np.round(np.linspace(0, decades * np.log2(10), 256))
    effects = values * random.integers(1, 9, 256)
    l2 = np.geomspace(1e3, 1e-3 * values[-1] ** 2, 12)
    expected = (values * effects / (values**2 + l2[:, None])) @ right
    found = solve_path(left * values @ right, left @ effects, 0 * l2, l2)
    errors = np.abs(found - expected).max(axis=1) / np.abs(expected).max(axis=1)
    # A stable solver loses the condition number once. Normal equations would lose it twice.
    assert errors.max() < 1e-14 * 10**decades


def awkward(kind, random):
    rows = 40 if kind == "few rows" else 150
    matrix = random.normal(size=(rows, 120))
    if kind == "correlated":
        matrix += 30 * random.normal(size=(rows, 1))
    if kind == "repeated":
        matrix = matrix[:, random.integers(0, 60, 120)]
    if kind == "powers":
        matrix = (random.uniform(1, 2, (rows, 15, 1)) ** np.arange(1, 9)).reshape(rows, 120)
    if kind == "ties":
        matrix = hadamard(64)[:, :48] * 1.0
        matrix = np.hstack([matrix, matrix[:, :24] + matrix[:, 24:]])
        return matrix / np.linalg.norm(matrix, axis=0), matrix[:, :48] @ random.integers(-1, 2, 48)
    return matrix / np.linalg.norm(matrix, axis=0), random.normal(size=rows)


@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize("steps", [2, 20])
@pytest.mark.parametrize("kind", ["plain", "correlated", "repeated", "few rows", "powers", "ties"])
def test_lasso_meets_the_conditions_for_the_optimum(kind, steps, ridge):
    matrix, target = awkward(kind, np.random.default_rng(steps))
    l1 = np.geomspace(1, 1e-4, steps)
    for b, strength in zip(solve_path(matrix, target, l1, ridge * l1), l1, strict=True):
        pulls = ((target - matrix @ b) @ matrix - ridge * strength * b) / strength
        np.testing.assert_allclose(pulls[b != 0], np.sign(b[b != 0]), rtol=1e-7)
        assert np.abs(pulls).max() <= 1 + 1e-7


def test_of_equal_columns_the_lasso_keeps_the_first():
    matrix, target = awkward("plain", np.random.default_rng(0))
    l1 = np.geomspace(1, 1e-3, 4)
    alone, twice = (solve_path(m, target, l1, 0 * l1) for m in (matrix, np.tile(matrix, 2)))
    np.testing.assert_allclose(twice, np.hstack([alone, 0 * alone]), rtol=1e-9)
