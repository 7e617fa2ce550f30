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


def refitted(designs: list[Design], folds: Folds, fold: int) -> list[tuple[Solution, Rows]]:
    """Fit nested models without a fold, while the rest can. Each comes with the fold's rows."""
    if not designs:
        return []
    training, held_out = without_fold(designs[0], folds, fold)
    found = []
    for design in designs:
        try:
            solution = solve(replace(training, spec=design.spec))
        except DataError:
            break
        found.append((solution, held_out))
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
