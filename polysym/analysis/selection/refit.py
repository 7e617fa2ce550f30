"""Really fitting without a fold, where sums over the whole fit cannot stand in for that.

A fold with one far x holds nearly all that the rows say of the highest powers. What the other
rows say is then below the rounding of the sums, although in a basis of their own it is plain.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.analysis.selection.holdout import Part
from polysym.design.rows import Block, Design, Rows, join
from polysym.errors import DataError
from polysym.solve.fitting import solve
from polysym.solve.folds import Folds, fold_grams, others
from polysym.solve.methods import Penalty
from polysym.solve.penalties.standardise import terms_of
from polysym.solve.penalties.validation import fold_errors
from polysym.solve.reduction import sweep
from polysym.solve.solution import Solution

_SAMPLE = 2000


@dataclass(frozen=True)
class _Fold(Part):
    number: int

    def cut(self, block: Block) -> tuple[Block, np.ndarray]:
        positions = np.flatnonzero((self.folds.of(block) == self.number) == self.held_out)
        return block.take(positions), positions


def penalised_errors(
    design: Design, method: Penalty, folds: Folds
) -> tuple[np.ndarray, np.ndarray]:
    """Return each fold's weighted squared errors at the method's alpha, and its weight."""
    terms = terms_of(design)
    grams = fold_grams(design, terms.basis, terms.offset, folds)
    squares = fold_errors(terms, grams, method, np.array([method.alpha]))[:, 0]
    for fold, training in enumerate(others(grams)):
        if _is_frail(training[:-1, :-1]):
            (squares[fold],) = refitted_squares([design], folds, fold, method) or [np.nan]
    return squares, grams[:, 0, 0]


def _is_frail(gram: np.ndarray) -> bool:
    lengths = np.sqrt(gram.diagonal())
    present = np.flatnonzero(lengths)
    unit = gram[np.ix_(present, present)] / np.outer(lengths[present], lengths[present])
    triangle, failed = lapack.dpotrf(unit)
    return bool(failed or lapack.dpocon(triangle, 1.0)[0] < 1e-8)


def refitted_squares(
    designs: list[Design], folds: Folds, fold: int, method: Penalty | None = None
) -> list[float]:
    """Return nested models' squared errors on a fold, up to the first that the rest cannot fit."""
    if not designs:
        return []
    whole, rest = designs[0].survey, _Fold(designs[0].rows, folds, False, fold)
    parts = rest.reduce(partial(_thinned, whole.nobs // _SAMPLE + 1), operator.add)
    sample = join([block for _, block in parts])
    assert sample.response is not None
    ends = float(sample.response.min()), float(sample.response.max())
    survey = replace(whole, nobs=sum(size for size, _ in parts), response_range=ends)
    found = []
    for design in designs:
        try:
            solution = solve(Design(design.spec, survey, rest, sample), None, method)
        except DataError:
            break
        found.append(squared_errors(solution, replace(rest, held_out=True))[0])
    return found


def _thinned(step: int, block: Block) -> list[tuple[int, Block]]:
    assert block.response is not None
    ends = [end for v in (block.response, *block.atoms) for end in (v.argmin(), v.argmax())]
    return [(block.size, block.take(np.union1d(np.arange(0, block.size, step), ends)))]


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
