"""Held-out errors of nested least-squares models, from the largest one's fit and one more pass.

Let Q be the largest model's orthonormal columns, t its effects and e its residuals. The model of
the first m columns has the residuals e + Q[m:] t[m:]. Everything is summed in terms of [Q | e]
rather than the response, so neither calendar years nor a near-perfect fit cancels any digits.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.design.rows import Block, Design, Rows
from polysym.formula.spec import Spec
from polysym.inference.scores import NO_SLACK
from polysym.inference.solution import Solution
from polysym.solve.folds import Folds, HeldOut, Losses, check_size, in_fold_order, others
from polysym.solve.reduction import sweep

# Really fits designs without a fold, where sums over the whole fit cannot stand in for that.
Refit = Callable[[Sequence[Design], Folds, int], list[tuple[Solution, float]]]
# Where the rows left hold less than this of some column's squares, the model is really refitted.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True)
class _Sums:
    grams: np.ndarray  # of [Q | e], by fold
    totals: np.ndarray  # rows and weight, by fold
    press: np.ndarray  # by model: squared leave-one-out errors, without those of `steep`
    # Rows of leverage near 1: position, weight, from which model on, and if alone in a level.
    steep: list[tuple[int, float, int, bool]]

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(operator.add, vars(self).values(), vars(other).values()))


def leads(smaller: Spec, spec: Spec) -> bool:
    """Whether some of a model's columns are spanned by leading columns of its working basis."""
    highest = max(column.degree for column in smaller.columns)
    return sum(column.degree <= highest for column in spec.columns) == len(smaller.columns)


def _residual_maps(solution: Solution, sizes: list[int]) -> np.ndarray:
    """Return a row for each model: its residuals as a combination of [Q | e]."""
    amounts = np.append(solution.effects, 1.0)
    return amounts * (np.arange(len(amounts)) >= np.array(sizes)[:, None])


def validate_nested(
    solution: Solution, designs: list[Design], folds: Folds, refitted: Refit
) -> tuple[list[HeldOut], list[HeldOut]]:
    """Return the cross-validated and leave-one-out errors of these nested models."""
    check_size(folds, solution.basis.size)
    sizes, nobs = [len(design.spec.columns) for design in designs], solution.survey.nobs
    maps = _residual_maps(solution, sizes)
    # A fold that takes a whole level with it would only fail to be refitted.
    levels = sum(not column.degree for column in solution.spec.columns)
    levels *= levels > 1
    summarise = partial(_piece_sums, solution, sizes, maps, folds, levels)
    sums = sweep(designs[0].rows, 2 * len(solution.basis.layout.products), summarise)
    counts, weights = sums.totals

    squares, lost = np.zeros((2, len(sizes), folds.count))
    losses = Losses(designs[0], folds, len(sizes))
    for fold, (training, own) in enumerate(zip(others(sums.grams), sums.grams, strict=True)):
        errors, sound = _fold_errors(training, sizes, maps)
        first, stop = np.searchsorted(sizes, [sound, nobs - counts[fold]], "right")
        refits = refitted(designs[first:stop] if sound >= levels else [], folds, fold)
        for k in range(first + len(refits), stop):
            errors[:, k], lost[k, fold] = _with_gaps(training, own, sizes[k], maps[k])
        squares[:, fold] = _squares_on(own, errors)
        losses.score(fold, slice(None), partial(_errors, solution, errors.T))
        for k, (refit, loss) in enumerate(refits, first):
            squares[k, fold] = loss
            losses.score(fold, k, refit.weighted_residuals)
        squares[stop:, fold], lost[stop:, fold] = np.nan, np.inf
    relative = losses.relative_errors(squares, counts, lost.sum(axis=1))
    by_fold = [
        HeldOut(own, weights * np.maximum(1 - gaps / counts, 0.0), error, gaps.sum())
        for own, error, gaps in zip(squares, relative, lost, strict=True)
    ]

    press, kept, alone = sums.press.copy(), np.full(len(sizes), weights.sum()), np.zeros(len(sizes))
    for row, weight, first, is_level in sums.steep:
        refits = refitted([] if is_level else designs[first:], Folds(nobs, "blocks", nobs), row)
        exact = [loss for _, loss in refits]
        stop = first + len(exact)
        press[first:stop] += exact
        kept[stop:] -= weight
        alone[stop:] += 1
    return by_fold, [HeldOut(press[[k]], kept[[k]], np.nan, alone[k]) for k in range(len(sizes))]


def errors_on(solution: Solution, rows: Rows, sizes: list[int]) -> np.ndarray:
    """Return each model's weighted root mean squared error on other rows."""
    summarise = partial(_squares, solution, _residual_maps(solution, sizes))
    sums = sweep(rows, len(solution.basis.layout.products), summarise)
    return np.sqrt(sums[:-1] / sums[-1])


def _squares(solution: Solution, maps: np.ndarray, piece: Block) -> np.ndarray:
    residuals = _errors(solution, maps, piece)
    return np.append(np.einsum("ij,ij->i", residuals, residuals), piece.total_weight)


def _errors(solution: Solution, maps: np.ndarray, piece: Block) -> np.ndarray:
    return maps @ _columns(solution, piece)


def _columns(solution: Solution, piece: Block) -> np.ndarray:
    return np.vstack(solution.orthonormal_rows(piece))


def _piece_sums(
    solution: Solution,
    sizes: list[int],
    maps: np.ndarray,
    folds: Folds,
    levels: int,
    given: Block,
) -> _Sums:
    piece, spans = in_fold_order(folds, given)
    columns = _columns(solution, piece)
    grams, totals = np.zeros((folds.count, len(columns), len(columns))), np.zeros((2, folds.count))
    for fold, rows in spans:
        own, count = columns[:, rows], rows.stop - rows.start
        np.matmul(own, own.T, out=grams[fold])
        totals[:, fold] = count, count if piece.weights is None else piece.weights[rows].sum()

    errors = maps @ columns
    # With ones for the residuals' squares, one product gives 1 - leverage in every model.
    np.square(columns, out=columns)
    columns[-1] = 1.0
    taken = -1.0 * (np.arange(len(columns)) < np.array(sizes)[:, None])
    taken[:, -1] = 1.0
    slack = taken @ columns
    steep = []
    if slack[-1].min() < _LEAST_SHARE:
        positions = given.start + folds.of(given).argsort(kind="stable")
        unsure = np.logical_or.accumulate(slack < _LEAST_SHARE)
        for i in np.flatnonzero(unsure[-1]):
            weight = 1.0 if piece.weights is None else piece.weights[i]
            is_level = 1 - columns[:levels, i].sum() < NO_SLACK
            steep.append((int(positions[i]), weight, int(unsure[:, i].argmax()), is_level))
        slack[unsure] = np.inf
    errors /= slack
    return _Sums(grams, totals, np.array([row @ row for row in errors]), steep)


def _fold_errors(
    training: np.ndarray, sizes: list[int], maps: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return each model's errors on a fold in [Q | e], and up to how many columns that is sound."""
    triangle, failed = lapack.dpotrf(training[:-1, :-1])
    sound = failed - 1 if failed else len(triangle)
    errors = maps.T.copy()
    if sound:
        # Pivots can look healthy when they are only noise; the inverse's norm cannot.
        inverse = lapack.dtrtri(triangle[:sound, :sound])[0]
        growth = np.einsum("ij,ij->j", inverse, inverse).cumsum()
        sound = int((growth < 1 / _LEAST_SHARE).sum())
        # Leading columns of one Cholesky factor serve every model.
        inverse = inverse[:sound, :sound]
        effects = inverse.T @ (training[:sound] @ errors)
        errors[:sound] -= inverse @ (effects * (np.arange(sound)[:, None] < np.array(sizes)))
    return errors, sound


def _squares_on(gram: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.maximum((errors * (gram @ errors)).sum(axis=0), 0.0)


def _with_gaps(
    training: np.ndarray, own: np.ndarray, size: int, residual_map: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fit to the training rows what they determine, and the rest to the fold's own."""
    masses, axes = np.linalg.eigh(training[:size, :size])
    known, errors = masses > NO_SLACK, residual_map.copy()
    errors[:size] -= axes[:, known] @ (training[:size] @ errors @ axes[:, known] / masses[known])
    errors[:size] -= axes[:, ~known] @ (own[:size] @ errors @ axes[:, ~known])
    return errors, int((~known).sum())
