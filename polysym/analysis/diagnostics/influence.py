"""Each row's leverage and influence, in closed form from the weighted orthonormal basis.

statsmodels' `OLSInfluence` refits once for each row, and is wrong under weights.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from polysym.design.rows import Block
from polysym.inference.scores import NO_SLACK
from polysym.inference.solution import Solution
from polysym.solve.reduction import by_row


@dataclass(frozen=True, eq=False)
class Influence:
    """Arrays by row. A measure is NaN where it is undefined: at leverage 1, or in a perfect fit."""

    fitted: np.ndarray
    residuals: np.ndarray  # times the root of the weight
    leverage: np.ndarray
    standardized: np.ndarray  # as R's rstandard
    studentized: np.ndarray  # as R's rstudent
    cooks_distance: np.ndarray
    dffits: np.ndarray
    cov_ratio: np.ndarray

    def frame(self, index: pd.Index) -> pd.DataFrame:
        names = ("leverage", "studentized", "cooks_distance", "dffits", "cov_ratio")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=index)


def influence(solution: Solution, block: Block) -> Influence:
    """Measure any of the fitted rows."""
    size, df = solution.rank, solution.df_resid
    width = len(solution.basis.layout.products)
    leverage, residuals = by_row(block, width, partial(_leverage_and_residuals, solution))
    leverage[leverage > 1 - NO_SLACK] = 1.0
    slack = np.where(leverage < 1, 1 - leverage, np.nan)
    scale = np.nan if solution.is_perfect else solution.scale
    standardized = residuals / np.sqrt(scale * slack)
    # The residual variance without the row, over that with it.
    shrink = np.maximum(df - standardized**2, 0.0) / (df - 1 if df > 1 else np.nan)
    if solution.df_tests == np.inf:  # a known variance owes nothing to any row
        shrink = np.ones(block.size)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        studentized = standardized / np.sqrt(shrink)
        return Influence(
            solution.fitted(block),
            residuals,
            leverage,
            standardized,
            studentized,
            cooks_distance=standardized**2 * leverage / (size * slack),
            dffits=studentized * np.sqrt(leverage / slack),
            cov_ratio=shrink**size / slack,
        )


def cooks_contour(distance: float, parameters: int, leverage: np.ndarray) -> np.ndarray:
    """Return the standardised residual that gives a row of each leverage this Cook's distance."""
    return np.sqrt(distance * parameters * (1 - leverage) / leverage)


def dfbetas(solution: Solution, block: Block, measures: Influence) -> np.ndarray:
    """Return how far each row moves each of the user's coefficients, in standard errors."""
    rows = solution.varying_map[0] @ solution.directions
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)  # no row moves a fixed one
    width = len(solution.basis.layout.products)
    pulls = by_row(block, width, lambda piece: rows @ solution.orthonormal_rows(piece)[0])
    with np.errstate(invalid="ignore"):
        return (pulls * (measures.studentized / np.sqrt(1 - measures.leverage))).T


def _leverage_and_residuals(solution: Solution, piece: Block) -> np.ndarray:
    columns, residuals = solution.orthonormal_rows(piece)
    return np.stack([np.einsum("ij,ij->j", columns, columns), residuals])
