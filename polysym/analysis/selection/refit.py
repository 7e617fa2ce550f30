"""Really fitting without a fold, where sums over the whole fit cannot stand in for that."""

from dataclasses import replace
from functools import partial

import numpy as np

from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError
from polysym.estimators.fitting import solve
from polysym.solve.folds import Folds
from polysym.solve.reduction import sweep
from polysym.solve.solution import Solution
from polysym.solve.subsets import without_fold


def refitted_squares(designs: list[Design], folds: Folds, fold: int) -> list[float]:
    """Return nested models' squared errors on a fold, up to the first that the rest cannot fit."""
    if not designs:
        return []
    training, held_out = without_fold(designs[0], folds, fold)
    found = []
    for design in designs:
        try:
            solution = solve(replace(training, spec=design.spec))
        except DataError:
            break
        found.append(squared_errors(solution, held_out)[0])
    return found


def squared_errors(solution: Solution, rows: Rows) -> np.ndarray:
    """Return the weighted sum of a fit's squared errors on some rows, and their weight."""
    return sweep(rows, solution.basis.size, partial(_squares, solution))


def _squares(solution: Solution, piece: Block) -> np.ndarray:
    with np.errstate(over="ignore"):
        squares = solution.residuals(piece) ** 2
    total = squares.sum() if piece.weights is None else squares @ piece.weights
    return np.array([total, total_weight(piece)])


def total_weight(block: Block) -> float:
    return block.size if block.weights is None else float(block.weights.sum())
