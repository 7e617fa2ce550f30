"""The usual tests of the residuals. Under weights they test the weighted residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from polysym.analysis.diagnostics.durbin_watson import durbin_watson
from polysym.analysis.diagnostics.influence import Influence, is_rounding
from polysym.design.rows import Block
from polysym.solve.reduction import pieces
from polysym.solve.sandwich import orthonormal_rows
from polysym.solve.solution import Solution

MOST_SHAPIRO_ROWS = 5000
TESTS = ("breusch_pagan", "durbin_watson", "jarque_bera", "shapiro_wilk", "reset")

Result = tuple[float, float, float]  # statistic, df, p-value
_UNDEFINED = (np.nan, np.nan, np.nan)


def residual_tests(solution: Solution, block: Block, measures: Influence) -> pd.DataFrame:
    """Return `statistic, df, p_value` by test, NaN where the fit leaves a test undefined."""
    results = [_UNDEFINED] * len(TESTS)
    if not is_rounding(solution, solution.ssr):
        residuals = measures.residuals / np.sqrt(solution.ssr / block.size)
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
    first = int(solution.basis.layout.has_constant)

    def columns(piece: Block, rows: slice) -> list[np.ndarray]:
        return [np.ones(piece.size), solution.basis.evaluate(piece)[first:], squares[rows]]

    explained, df, _ = _added(_triangle(solution, block, columns), 1)
    total = float(squares @ squares)
    if not df or total < 1e-20 * block.size:
        return _UNDEFINED
    statistic = block.size * explained / total
    return statistic, df, float(stats.chi2.sf(statistic, df))


def _normality(residuals: np.ndarray) -> tuple[Result, Result]:
    if len(residuals) < 3 or np.ptp(residuals) < 1e-9:
        return _UNDEFINED, _UNDEFINED
    skew, kurtosis = shape_moments(residuals)
    statistic = len(residuals) * (skew**2 / 6 + kurtosis**2 / 24)
    jarque_bera = (statistic, 2, float(stats.chi2.sf(statistic, 2)))
    if len(residuals) > MOST_SHAPIRO_ROWS:
        return jarque_bera, _UNDEFINED
    statistic, p_value = stats.shapiro(residuals)
    return jarque_bera, (statistic, np.nan, p_value)


def shape_moments(values: np.ndarray) -> tuple[float, float]:
    """Return the skewness and the excess kurtosis."""
    z = (values - values.mean()) / values.std()
    squares = z * z
    return float(squares @ z) / len(z), float(squares @ squares) / len(z) - 3


def _reset(solution: Solution, block: Block, fitted: np.ndarray, residuals: np.ndarray) -> Result:
    """Ramsey's F-test of the squares and cubes of the fitted values."""
    if is_rounding(solution, solution.ess):
        return _UNDEFINED
    # With a constant in the model, centring spans the same columns and keeps their digits.
    values = fitted - fitted.mean() * solution.basis.layout.has_constant
    values /= np.abs(values).max()
    size = solution.basis.size

    def columns(piece: Block, rows: slice) -> list[np.ndarray]:
        squares = values[rows] ** 2 * (1 if piece.weights is None else np.sqrt(piece.weights))
        model, _ = orthonormal_rows(solution, size, piece)
        return [model, squares, squares * values[rows], residuals[rows]]

    explained, df, left = _added(_triangle(solution, block, columns), size)
    if not df or df >= solution.df_resid:
        return _UNDEFINED
    ratio = explained / df / (left / (solution.df_resid - df)) if left else np.inf
    return ratio, df, float(stats.f.sf(ratio, df, solution.df_resid - df))


def _triangle(
    solution: Solution, block: Block, columns: Callable[[Block, slice], list[np.ndarray]]
) -> np.ndarray:
    """Return the QR factor of some columns. These may be nearly dependent, so no Gram matrix."""
    factors: list[np.ndarray] = []
    for piece in pieces(replace(block, start=0), len(solution.basis.layout.products)):
        values = np.vstack(columns(piece, slice(piece.start, piece.start + piece.size)))
        factors = [np.linalg.qr(np.hstack([*factors, values]).T, mode="r").T]
    return factors[0].T


def _added(triangle: np.ndarray, given: int) -> tuple[float, int, float]:
    """Regress the last column on those after the first `given`: explained, rank, unexplained."""
    lengths = np.linalg.norm(triangle[:, given:-1], axis=0)
    added, target = triangle[given:, given:-1] / np.maximum(lengths, 1e-300), triangle[given:, -1]
    axes = spanning_axes(added, 1e-11)
    effects = target @ axes
    left = target - axes @ effects
    return float(effects @ effects), len(effects), float(left @ left)


def spanning_axes(columns: np.ndarray, tolerance: float) -> np.ndarray:
    """Return orthonormal columns that span these, but for directions shorter than `tolerance`."""
    if not columns.size:
        return columns[:, :0]
    axes, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, lengths > tolerance]
