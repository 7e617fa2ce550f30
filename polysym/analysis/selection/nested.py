"""Held-out errors of nested least-squares models, from the largest one's fit and one more pass.

Let Q be the largest model's orthonormal columns, t its effects and e its residuals. The model of
the first m columns has the residuals e + Q[m:] t[m:]. Everything is summed in terms of [Q | e]
rather than the response, so neither calendar years nor a near-perfect fit cancels any digits.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.analysis.diagnostics.influence import NO_SLACK
from polysym.design.rows import Block, Rows
from polysym.solve.folds import Folds, check_size, in_fold_order, others
from polysym.solve.reduction import sweep
from polysym.solve.sandwich import orthonormal_rows
from polysym.solve.solution import Solution


@dataclass(frozen=True)
class HeldOut:
    """One model's weighted squared errors on rows that it was not fitted to, by fold.

    A fold's training rows may leave coefficients undetermined, as for a level with a single row.
    Those are fitted to the fold itself, which then counts for as many rows fewer.
    """

    squares: np.ndarray
    weights: np.ndarray
    undetermined: float = 0.0

    @property
    def rmse(self) -> float:
        total = self.weights.sum()
        return float(np.sqrt(self.squares.sum() / total)) if total > 0 else np.nan

    @property
    def std_error(self) -> float:
        """The standard error of `rmse`, from the spread of the folds' mean squares."""
        used, rmse = self.weights > 0, self.rmse
        if used.sum() < 2 or not rmse > 0:
            return 0.0 if rmse == 0 else np.nan
        ratios = self.squares[used] / self.weights[used] / rmse**2
        variance = np.average((ratios - 1) ** 2, weights=self.weights[used]) / (used.sum() - 1)
        return float(rmse * np.sqrt(variance) / 2)


@dataclass(frozen=True)
class _Sums:
    grams: np.ndarray  # of [Q | e], by fold
    totals: np.ndarray  # rows and weight, by fold
    press: np.ndarray  # by model: squared leave-one-out errors, rows of leverage 1, their weight

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.grams + other.grams, self.totals + other.totals, self.press + other.press)


def residual_recipes(solution: Solution, sizes: list[int]) -> np.ndarray:
    """Return a row for each model: its residuals as a combination of [Q | e]."""
    amounts = np.append(solution.effects, 1.0)
    return amounts * (np.arange(len(amounts)) >= np.array(sizes)[:, None])


def validate(
    solution: Solution, rows: Rows, sizes: list[int], folds: Folds
) -> tuple[list[HeldOut], list[HeldOut]]:
    """Return the cross-validated and leave-one-out errors of the models of these many columns."""
    check_size(folds, solution.basis.size)
    recipes = residual_recipes(solution, sizes)
    summarise = partial(_piece_sums, solution, sizes, recipes, folds)
    sums = sweep(rows, 2 * len(solution.basis.layout.products), summarise)
    counts, weights = sums.totals
    by_fold = [
        _fold_errors(training, own, sizes, recipes, solution.survey.nobs - count)
        for training, own, count in zip(others(sums.grams), sums.grams, counts, strict=True)
    ]
    crossed = [
        HeldOut(squares, weights * np.maximum(1 - lost / counts, 0.0), lost.sum())
        for squares, lost in np.transpose(by_fold, (2, 1, 0))
    ]
    singly = [
        HeldOut(np.array([squares]), np.array([weights.sum() - weight]), lost)
        for squares, lost, weight in sums.press.T
    ]
    return crossed, singly


def errors_on(solution: Solution, rows: Rows, sizes: list[int]) -> np.ndarray:
    """Return each model's weighted root mean squared error on other rows."""
    summarise = partial(_squares, solution, residual_recipes(solution, sizes))
    sums = sweep(rows, len(solution.basis.layout.products), summarise)
    return np.sqrt(sums[:-1] / sums[-1])


def _squares(solution: Solution, recipes: np.ndarray, piece: Block) -> np.ndarray:
    residuals = recipes @ _columns(solution, piece)
    return np.append(np.einsum("ij,ij->i", residuals, residuals), total_weight(piece))


def total_weight(block: Block) -> float:
    return block.size if block.weights is None else float(block.weights.sum())


def _columns(solution: Solution, piece: Block) -> np.ndarray:
    return np.vstack(orthonormal_rows(solution, solution.basis.size, piece))


def _piece_sums(
    solution: Solution, sizes: list[int], recipes: np.ndarray, folds: Folds, piece: Block
) -> _Sums:
    piece, spans = in_fold_order(folds, piece)
    columns = _columns(solution, piece)
    grams, totals = np.zeros((folds.count, len(columns), len(columns))), np.zeros((2, folds.count))
    for fold, rows in spans:
        own, count = columns[:, rows], rows.stop - rows.start
        np.matmul(own, own.T, out=grams[fold])
        totals[:, fold] = count, count if piece.weights is None else piece.weights[rows].sum()

    errors, press = recipes @ columns, np.zeros((3, len(sizes)))
    # With ones for the residuals' squares, one product gives 1 - leverage in every model.
    np.square(columns, out=columns)
    columns[-1] = 1.0
    taken = -1.0 * (np.arange(len(columns)) < np.array(sizes)[:, None])
    taken[:, -1] = 1.0
    slack = taken @ columns
    if slack[-1].min() < NO_SLACK:
        alone = slack < NO_SLACK
        press[1:] = (
            alone.sum(axis=1),
            alone @ (columns[-1] if piece.weights is None else piece.weights),
        )
        slack[alone] = np.inf
    errors /= slack
    press[0] = [row @ row for row in errors]
    return _Sums(grams, totals, press)


def _fold_errors(
    training: np.ndarray, own: np.ndarray, sizes: list[int], recipes: np.ndarray, rows: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each model's squared errors on one fold, and how many coefficients it lacked."""
    triangle, failed = lapack.dpotrf(training[:-1, :-1])
    pivots = triangle.diagonal()[: failed - 1 if failed else None]
    sound = int(np.append(pivots**2 > NO_SLACK, False).argmin())
    errors, lost = recipes.T.copy(), np.zeros(len(sizes))
    if sound:
        # Leading columns of one Cholesky factor serve every model.
        triangle = triangle[:sound, :sound]
        effects = lapack.dtrtrs(triangle, training[:sound] @ errors, trans=1)[0]
        effects *= np.arange(sound)[:, None] < np.array(sizes)
        errors[:sound] -= lapack.dtrtrs(triangle, effects)[0]
    for model, size in enumerate(sizes):
        if size > rows:
            errors[:, model], lost[model] = np.nan, np.inf
        elif size > sound:
            errors[:, model], lost[model] = _with_gaps(training, own, size, recipes[model])
    return np.maximum(np.einsum("ij,ij->j", errors, own @ errors), 0.0), lost


def _with_gaps(
    training: np.ndarray, own: np.ndarray, size: int, recipe: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fit to the training rows what they determine, and the rest to the fold's own."""
    masses, axes = np.linalg.eigh(training[:size, :size])
    known, errors = masses > NO_SLACK, recipe.copy()
    errors[:size] -= axes[:, known] @ (training[:size] @ errors @ axes[:, known] / masses[known])
    errors[:size] -= axes[:, ~known] @ (own[:size] @ errors @ axes[:, ~known])
    return errors, int((~known).sum())
