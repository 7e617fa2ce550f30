"""The usual tests of the residuals. Under weights they test the weighted residuals.

statsmodels' `het_breuschpagan` and `linear_reset` need the whole design in memory, and the second
raises the fitted values to powers as they stand, which a large mean ruins. Those two regressions
are done here, a piece at a time.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats
from statsmodels.stats import stattools

from polysym.analysis.diagnostics.durbin_watson import durbin_watson
from polysym.analysis.diagnostics.influence import Influence
from polysym.basis.working import Basis
from polysym.design.rows import Block
from polysym.inference.linear import variance_ratio
from polysym.inference.solution import Solution
from polysym.solve.reduction import pieces, sweep_block, triangle_of

_MOST_SHAPIRO_ROWS = 5000
TESTS = ("breusch_pagan", "durbin_watson", "jarque_bera", "shapiro_wilk", "reset")

Result = tuple[float, float, float]  # statistic, df, p-value
_UNDEFINED = (np.nan, np.nan, np.nan)


def residual_tests(solution: Solution, block: Block, measures: Influence) -> pd.DataFrame:
    """Return `statistic, df, p_value` by test, NaN where the fit leaves a test undefined."""
    results = [_UNDEFINED] * len(TESTS)
    ssr = solution.require_least_squares("residual tests").ssr
    if not solution.is_rounding(ssr):
        residuals = measures.residuals / np.sqrt(ssr / block.size)
        statistic, p_value = durbin_watson(solution, block, residuals)
        results = [
            _breusch_pagan(solution, block, residuals),
            (statistic, np.nan, p_value),
            *_normality(residuals),
            _reset(solution, block, measures.fitted, residuals),
        ]
    return pd.DataFrame(results, pd.Index(TESTS, name="test"), ["statistic", "df", "p_value"])


def _breusch_pagan(solution: Solution, block: Block, residuals: np.ndarray) -> Result:
    """Koenker's version: n R² of the squared residuals on a constant and the model's columns."""
    squares = residuals**2 - np.mean(residuals**2)
    total = float(squares @ squares)
    if total < 1e-20 * block.size:
        return _UNDEFINED
    basis, inverse = solution.basis, solution.directions
    if block.weights is not None or solution.equalities:  # this regression has neither
        block, width = replace(block, weights=None), len(basis.layout.products)
        factor = sweep_block(width, lambda piece: basis.evaluate(piece).T, triangle_of, block)
        norms = np.linalg.norm(factor, axis=0).clip(1e-300)
        _, lengths, axes = np.linalg.svd(factor / norms, full_matrices=False)
        inverse = (axes / norms)[lengths > 1e-12].T / lengths[lengths > 1e-12]
    constant = np.full(block.size, block.size**-0.5)
    left = _unexplained(basis, inverse, block, np.stack([constant, squares]))
    _, added, unexplained = regression(left[:1].T, left[1])
    df = inverse.shape[1] + added - 1
    statistic = block.size * max(1 - unexplained / total, 0.0)
    return (statistic, df, float(stats.chi2.sf(statistic, df))) if df else _UNDEFINED


def _normality(residuals: np.ndarray) -> tuple[Result, Result]:
    if len(residuals) < 3 or np.ptp(residuals) < 1e-9:
        return _UNDEFINED, _UNDEFINED
    return jarque_bera(residuals), shapiro_wilk(residuals)


def jarque_bera(residuals: np.ndarray) -> Result:
    statistic, p_value, _, _ = stattools.jarque_bera(residuals)
    return float(statistic), 2, float(p_value)


def shapiro_wilk(residuals: np.ndarray) -> Result:
    if len(residuals) > _MOST_SHAPIRO_ROWS:
        return _UNDEFINED
    statistic, p_value = stats.shapiro(residuals)
    return statistic, np.nan, p_value


def shape_moments(values: np.ndarray) -> tuple[float, float]:
    """Return the skewness and the excess kurtosis."""
    _, _, skew, kurtosis = stattools.jarque_bera(values)
    return float(skew), float(kurtosis) - 3


def normal_quantiles(values: np.ndarray) -> np.ndarray:
    """Return where each value would lie in a normal sample, by Blom's plotting positions."""
    count = int(np.isfinite(values).sum())
    quantiles = np.full(len(values), np.nan)
    quantiles[values.argsort()[:count]] = special.ndtri((np.arange(count) + 0.625) / (count + 0.25))
    return quantiles


def binned_means(x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
    """Return the means of equal shares of the rows: unlike a lowess, linear in their number."""
    order = np.flatnonzero(np.isfinite(y))
    order = order[x[order].argsort()]
    if len(order) < 15 or not x[order[0]] < x[order[-1]]:
        return []
    bins = np.array_split(order, min(round(len(order) ** 0.4), 40))
    return [(x[rows].mean(), y[rows].mean()) for rows in bins]


def _reset(solution: Solution, block: Block, fitted: np.ndarray, residuals: np.ndarray) -> Result:
    """Ramsey's F-test of the squares and cubes of the fitted values."""
    if solution.is_rounding(abs(solution.require_least_squares("residual tests").ess)):
        return _UNDEFINED
    # With a constant in the model, centring spans the same columns and keeps their digits.
    values = fitted - fitted.mean() * solution.has_free_constant
    values /= np.abs(values).max()
    squares = block.root_weighted(values**2)
    powers = np.stack([squares, squares * values])
    powers /= np.linalg.norm(powers, axis=1, keepdims=True)
    powers = _unexplained(solution.basis, solution.directions, block, powers)
    explained, df, left = regression(powers.T, residuals)
    if not df or df >= solution.df_resid:
        return _UNDEFINED
    test = variance_ratio(explained, df, left / (solution.df_resid - df), solution.df_resid - df)
    return test.F, df, test.p_value


def _unexplained(
    basis: Basis, directions: np.ndarray, block: Block, values: np.ndarray
) -> np.ndarray:
    """Take off each row of `values` what these orthonormal combinations of the basis explain."""

    def stretches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for piece in pieces(replace(block, start=0), len(basis.layout.products)):
            columns = piece.root_weighted(basis.evaluate(piece))
            yield columns, values[:, piece.start : piece.start + piece.size]

    for _ in range(2):  # the second round takes off the rounding errors of the first
        slopes = sum(columns @ part.T for columns, part in stretches())
        amounts = (directions @ (directions.T @ slopes)).T
        for columns, part in stretches():
            part -= amounts @ columns
    return values


def regression(
    columns: np.ndarray, target: np.ndarray, tolerance: float = 1e-11
) -> tuple[float, int, float]:
    """Regress on columns no longer than 1: the explained sum of squares, the rank and the rest."""
    axes = spanning_axes(columns, tolerance)
    effects = target @ axes
    left = target - axes @ effects
    return float(effects @ effects), len(effects), float(left @ left)


def spanning_axes(columns: np.ndarray, tolerance: float) -> np.ndarray:
    """Return orthonormal columns that span these, but for directions shorter than `tolerance`."""
    if not columns.size:
        return columns[:, :0]
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, lengths > tolerance]
