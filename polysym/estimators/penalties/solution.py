"""From penalised coefficients of the standardised terms to a solution in the user's units."""

import math
from fractions import Fraction

import numpy as np

from polysym.algebra.elimination import Vector, add_multiple, combination
from polysym.algebra.wide import Wide
from polysym.design.rows import Design
from polysym.errors import ConvergenceWarning, warn
from polysym.estimators.penalties.ridge import correction, decompose
from polysym.estimators.penalties.standardise import Standardised
from polysym.estimators.penalties.validation import Strengths
from polysym.inference.constant import spans
from polysym.inference.solution import Method, Solution, SumsOfSquares

_EPS = 2.0**-53
_TOLERANCE = 1e-12  # on the fitted values, relative to their spread
_MAX_STEPS = 8


def penalised_solution(
    design: Design,
    problem: Standardised,
    b: np.ndarray,
    alpha: float,
    strengths: Strengths,
    method: Method,
) -> Solution:
    basis = problem.terms.basis
    estimates = problem.estimates(_refined(problem, b, alpha, strengths).fractions())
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
        precise=bool(_EPS * gross > 50 * _TOLERANCE * math.sqrt(ssr)),
        weight_sum=problem.weight_sum,
        df_resid=design.survey.nobs - len(design.spec.columns),
        scale=ssr / design.survey.nobs,  # a penalty leaves no count of the parameters
        squares=SumsOfSquares(ssr, tss - ssr),
        inference=None,
        method=method,
        implicit_constant=constant,
    )


def _refined(problem: Standardised, start: np.ndarray, alpha: float, strengths: Strengths) -> Wide:
    """Refine the coefficients where they cancel too far for doubles, as they do in years."""
    b, active = Wide(start), np.flatnonzero(start)
    allowed = _TOLERANCE * np.linalg.norm(problem.target)
    if _EPS * np.linalg.norm(problem.matrix * start) <= allowed:
        return b
    l1, l2 = (alpha * strength for strength in strengths(problem.weight_sum))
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
        f"At alpha={alpha:.3g} the terms are too nearly collinear to solve for: the fitted "
        f"values may be off by {moved / np.linalg.norm(problem.target):.1g} of their spread. "
        "Raise alpha, centre the variables, or leave out method= for exact least squares.",
        ConvergenceWarning,
    )
    return b


def _wide(vector: Vector, size: int) -> Wide:
    return Wide.of([vector.get(position, Fraction(0)) for position in range(size)])
