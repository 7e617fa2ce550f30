"""Ridge, lasso and elastic net on the standardised terms, from one reduction of the rows."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import cast

import numpy as np

from polysym.algebra.elimination import Vector, add_multiple, combination
from polysym.algebra.wide import Wide
from polysym.design.rows import Design
from polysym.errors import ConvergenceWarning, warn
from polysym.estimators.methods import Method, Penalty, Search
from polysym.estimators.penalties.ridge import correction, decompose
from polysym.estimators.penalties.standardise import (
    Standardised,
    reduce_rows,
    standardise,
    standardised,
    terms_of,
)
from polysym.estimators.penalties.validation import (
    Folded,
    alpha_grid,
    fold_errors,
    penalty_path,
    search,
    spaced,
)
from polysym.solve.constant import spans
from polysym.solve.factor import gram_matrix
from polysym.solve.folds import Folds, fold_grams, make_folds
from polysym.solve.solution import Solution

_EPS = 2.0**-53
_TOLERANCE = 1e-12  # on the fitted values, relative to their spread
_MAX_STEPS = 8


def penalised(design: Design, method: Penalty) -> Solution:
    """Fit at the method's alpha, or at the one with the least cross-validated error."""
    if method.alpha is not None:
        problem = standardised(design)
        b = penalty_path(problem, method, np.array([method.alpha]))[0]
        return _solution(design, problem, replace(method, search=None), b)
    folds = make_folds(design.survey, None, method.folds, method.seed)
    folded = _by_fold(design, folds)
    problem = folded.problem
    found = search(folded, method, alpha_grid(problem, method, design.survey.nobs))
    best = int(found.cv_mse.argmin())
    method = replace(method, alpha=float(found.alphas[best]), folds=folds.count, search=found)
    return _solution(design, problem, method, found.path[best, problem.kept])


def explore(design: Design, method: Penalty) -> Search:
    """Return the path and validation curve around an alpha that the user fixed."""
    folded = _by_fold(design, make_folds(design.survey, None, method.folds, method.seed))
    alphas = alpha_grid(folded.problem, method, design.survey.nobs)
    if method.alpha and not alphas[-1] <= method.alpha <= alphas[0]:
        alphas = spaced(max(alphas[0], method.alpha), min(alphas[-1], method.alpha))
    return search(folded, method, alphas)


def held_out_errors(
    design: Design, method: Penalty, folds: Folds
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each fold's squared errors at the method's alpha, its weight, and a relative error."""
    folded = _by_fold(design, folds)
    errors, relative = fold_errors(folded, method, np.array([method.alpha]))
    return errors[:, 0], folded.grams[:, 0, 0], float(relative[0])


def _by_fold(design: Design, folds: Folds) -> Folded:
    terms = terms_of(design)
    with np.errstate(all="ignore"):
        grams = fold_grams(design, terms.basis, terms.offset, folds)
        sums = grams.sum(axis=0)
    if not np.isfinite(sums).all() or not 1e-200 < sums[-1, -1] < 1e200:
        sums = gram_matrix(design, terms.basis, terms.offset)  # it refuses what cannot be squared
    return Folded(design, folds, standardise(terms, reduce_rows(design, terms, sums)), grams)


def _solution(design: Design, problem: Standardised, method: Penalty, b: np.ndarray) -> Solution:
    basis = problem.terms.basis
    estimates = problem.estimates(_refined(problem, method, b).fractions())
    on_products = combination(basis.columns_in_products, estimates.items())
    if basis.layout.has_constant:
        means = problem.product_means[1:] @ _wide(on_products, basis.size).high[1:]
        level = Fraction(problem.level) - Fraction(means)
        add_multiple(estimates, level - on_products.get(0, 0), basis.layout.inverse[0])
        on_products[0] = level
    coefficients = _wide(on_products, basis.size)
    residuals = problem.target - problem.root @ coefficients.high
    ssr = problem.rest + float(residuals @ residuals)
    gross = np.linalg.norm(problem.root * coefficients.high)
    gross += math.sqrt(problem.weight_sum) * abs(coefficients.high[0])
    tss, constant = problem.tss, None
    # The first row of `matrix` holds the terms' means, and the first product is 1.
    if not basis.layout.has_constant and spans(problem.matrix, np.eye(1, len(problem.target))[0]):
        tss = problem.rest + float(problem.target[1:] @ problem.target[1:])
        constant = np.eye(1, basis.size)[0]
    return Solution(
        design.spec,
        design.survey,
        basis,
        coefficients,
        tuple(estimates.get(j, Fraction(0)) for j in range(len(design.spec.columns))),
        ssr=ssr,
        ess=tss - ssr,
        weight_sum=problem.weight_sum,
        precise=bool(_EPS * gross > 50 * _TOLERANCE * math.sqrt(ssr)),
        uncertainty=None,
        method=cast(Method, method),
        implicit_constant=constant,
    )


def _refined(problem: Standardised, method: Penalty, start: np.ndarray) -> Wide:
    """Refine the coefficients where they cancel too far for doubles, as they do in years."""
    b, active = Wide(start), np.flatnonzero(start)
    allowed = _TOLERANCE * np.linalg.norm(problem.target)
    if _EPS * np.linalg.norm(problem.matrix * start) <= allowed:
        return b
    assert method.alpha is not None
    l1, l2 = (method.alpha * strength for strength in method.strengths(problem.weight_sum))
    basis, parts = problem.terms.basis, decompose(problem.matrix[:, active])
    for _ in range(_MAX_STEPS):
        exact = combination(basis.columns_in_products, problem.estimates(b.fractions()).items())
        residuals = problem.target - problem.root @ _wide(exact, basis.size).high
        step = np.zeros(len(start))
        step[active] = correction(parts, residuals, b.high[active], l1, l2)
        b += step
        if (moved := np.linalg.norm(problem.matrix * step) * _EPS) <= allowed:
            return b
    warn(
        f"At alpha={method.alpha:.3g} the terms are too nearly collinear to solve for: the fitted "
        f"values may be off by {moved / np.linalg.norm(problem.target):.1g} of their spread. "
        "Raise alpha, centre the variables, or leave out method= for exact least squares.",
        ConvergenceWarning,
    )
    return b


def _wide(vector: Vector, size: int) -> Wide:
    return Wide.of([vector.get(position, Fraction(0)) for position in range(size)])
