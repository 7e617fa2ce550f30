"""Cross-validating a penalty from each fold's sums. Every training set is standardised anew."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polysym.design.rows import Block, Design
from polysym.estimators.penalties.ridge import singular_values
from polysym.estimators.penalties.solvers import solve_path
from polysym.estimators.penalties.standardise import (
    ScaledTerms,
    Standardised,
    reduce_rows,
    reduce_sums,
    standardise,
    standardised,
    terms_of,
)
from polysym.solve.factor import gram_matrix
from polysym.solve.folds import Folds, Losses, fold_grams, others, without_fold
from polysym.solve.reduction import gram, sweep, weighted_columns

_ALPHAS_PER_DECADE = 10
_MOST_ALPHAS = 100


# Given the total weight, the `(l1, l2)` of a penalty at alpha = 1.
Strengths = Callable[[float], tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Search:
    """A penalty tried at many strengths, strongest first. Its arrays are read-only."""

    alphas: np.ndarray
    path: np.ndarray  # a row for each alpha: the coefficients of the standardised terms
    cv_mse: np.ndarray  # the weighted mean squared error on held-out rows
    cv_se: np.ndarray  # its standard error

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False

    def rmse_with_limits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the held-out RMSE, and one standard error each way. As ratios they stay over 0."""
        rmse = np.sqrt(self.cv_mse)
        ratio = np.sqrt(1 + self.cv_se / np.where(rmse > 0, self.cv_mse, 1.0))
        return rmse, rmse / ratio, rmse * ratio


def coefficient_path(problem: Standardised, strengths: Strengths, alphas: np.ndarray) -> np.ndarray:
    """Return a row of standardised coefficients for each alpha, strongest first."""
    l1, l2 = strengths(problem.weight_sum)
    return solve_path(problem.matrix, problem.target, l1 * alphas, l2 * alphas)


@dataclass(frozen=True, eq=False)
class Folded:
    """The whole problem, and the sums of each fold's rows."""

    design: Design
    folds: Folds
    problem: Standardised
    grams: np.ndarray


def by_fold(design: Design, folds: Folds) -> Folded:
    terms = terms_of(design)
    with np.errstate(all="ignore"):
        grams = fold_grams(design, terms.basis, terms.offset, folds)
        sums = grams.sum(axis=0)
    if not np.isfinite(sums).all() or not 1e-200 < sums[-1, -1] < 1e200:
        sums = gram_matrix(design, terms.basis, terms.offset)  # it refuses what cannot be squared
    return Folded(design, folds, standardise(terms, reduce_rows(design, terms, sums)), grams)


def fold_errors(
    folded: Folded, strengths: Strengths, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted squared held-out errors by fold and alpha, and their relative errors."""
    errors = np.empty((len(folded.grams), len(alphas)))
    losses = Losses(folded.design, folded.folds, len(alphas))
    for fold, training in enumerate(others(folded.grams)):
        if reduced := reduce_sums(training):
            problem, held_out = standardise(folded.problem.terms, reduced), folded.grams[fold]
        else:  # the whole fit's basis does not suit these rows
            design, rows = without_fold(folded.design, folded.folds, fold)
            problem = standardised(design)
            summarise = partial(gram, problem.terms.basis, problem.terms.offset)
            held_out = sweep(rows, len(training), summarise)
        residuals = np.ones((len(alphas), len(training)))
        residuals[:, :-1] = -coefficient_path(problem, strengths, alphas) @ problem.amounts.T
        residuals[:, 0] += problem.terms.offset - problem.level
        errors[fold] = ((residuals @ held_out) * residuals).sum(axis=1)
        losses.score(fold, slice(None), partial(_row_errors, problem.terms, residuals))
    errors = np.maximum(errors, 0.0)
    return errors, losses.relative_errors(errors.T)  # random folds are equal to within a row


def _row_errors(terms: ScaledTerms, residuals: np.ndarray, rows: Block) -> np.ndarray:
    return residuals @ weighted_columns(terms.basis, terms.offset, rows)


def search(folded: Folded, strengths: Strengths, alphas: np.ndarray) -> Search:
    problem, weights = folded.problem, folded.grams[:, 0, 0]
    errors, relative = fold_errors(folded, strengths, alphas)
    mean = errors.sum(axis=0) / weights.sum()
    path = np.zeros((len(alphas), len(problem.terms.powers)))
    path[:, problem.kept] = coefficient_path(problem, strengths, alphas)
    return Search(alphas, path, mean, mean * relative)


def alpha_grid(problem: Standardised, strengths: Strengths, nobs: int) -> np.ndarray:
    """Return a span from no terms at all to as good as least squares.

    The usual fixed span would stop short: in calendar years, the cubic part of a fit is still
    shrunk at a trillionth of the alpha that flattens the line.
    """
    size = np.linalg.norm(problem.target)
    if not size or not problem.matrix.any():
        return spaced(1e3, 1e-3)
    values = singular_values(problem.matrix)
    # At the weak end, the penalty moves the fit by a small share of its standard error.
    df = nobs - len(problem.target) - 1
    bias = 0.1 * np.clip(np.sqrt(problem.rest / df) / size, 1e-8, 0.01) if df > 0 else 1e-4
    l1, l2 = strengths(problem.weight_sum)
    tops, bottoms = [], []
    if l1:
        tops.append(np.abs(problem.target @ problem.matrix).max() / l1 or 1.0)
        bottoms.append(max(bias * size * values[-1] / l1, 1e-13 * tops[-1]))
    if l2:
        tops.append(1e3 * values[0] ** 2 / l2)
        bottoms.append(max(bias * values[-1] ** 2 / l2, 1e-30 * tops[-1]))
    return spaced(min(tops), min(*bottoms, 1e-3 * min(tops)))


def spaced(top: float, bottom: float) -> np.ndarray:
    count = 2 + int(_ALPHAS_PER_DECADE * (np.log10(top) - np.log10(bottom)))
    return np.geomspace(top, bottom, min(count, _MOST_ALPHAS))
