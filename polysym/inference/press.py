"""PRESS: the squared errors of predicting each row from all the others, with no refitting."""

from functools import partial

import numpy as np

from polysym.design.rows import Block, Rows
from polysym.inference.scores import NO_SLACK
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep


def press(solution: Solution, rows: Rows) -> float:
    return float(sweep(rows, len(solution.basis.layout.products), partial(_of_piece, solution)))


def predicted(solution: Solution, press: float) -> dict[str, float]:
    tss = solution.require_least_squares("PRESS").tss
    return {"press": press, "rsquared_pred": 1 - press / tss if tss else np.nan}


def deleted_squares(residuals: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """Sum over the last axis. It is NaN if a row has leverage 1: the others cannot predict it."""
    return np.square(residuals / np.where(leverage < 1 - NO_SLACK, 1 - leverage, np.nan)).sum(-1)


def _of_piece(solution: Solution, piece: Block) -> np.ndarray:
    columns, residuals = solution.orthonormal_rows(piece)
    return deleted_squares(residuals, np.einsum("ij,ij->j", columns, columns))
