"""The mean on the response's own scale: Duan's average of the inverse over the residuals.

A saved model holds no rows, so the residuals are kept as a few points with weights that have the
same leading moments (a Gauss rule). That is exact for a square or cube root. A logarithm needs
only one number, the mean of the exponentiated residuals.
"""

import math
from functools import partial

import numpy as np
from scipy import linalg

from polysym.algebra.expression import Call, Expression, Number, variables
from polysym.analysis.response_scale import log_rate, response_scale
from polysym.analysis.scale import Scale
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, advice, hint
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

Smearing = np.ndarray | float | None  # points above their weights, or a logarithm's factor
_POINTS = 16


def smearing(solution: Solution, rows: Rows) -> Smearing:
    """Summarise the residuals, or return None if the mean has no use for them."""
    spec, width = solution.spec, len(solution.basis.layout.products)
    if not isinstance(spec.response, Call):
        return None
    try:
        scale = response_scale(solution)
    except ModelError:
        return None
    if rate := _factor_rate(solution, scale):
        return sweep(rows, width, partial(_ratios, solution, rate)) / solution.survey.nobs
    degree = _degree(scale.inverse)
    if degree == 1 or spec.weights_label:
        return None
    count = int(min(degree, 2 * _POINTS - 1)) // 2 + 1
    rule = sweep(rows, width, partial(_block_rule, solution, count), partial(_joined, count))
    return rule / [[1], [solution.survey.nobs]]


def mean_scale(solution: Solution, smeared: Smearing) -> Scale:
    scale = response_scale(solution)
    if _degree(scale.inverse) == 1:
        return scale
    if not solution.method.is_central:
        raise ModelError(
            "This fit does not follow the response's mean. To give its curve on the original "
            + advice("scale, use {}.", hint("back_transform", "median"))
        )
    if solution.spec.weights_label:
        raise ModelError(
            "The mean on the original scale assumes that every row has the same scatter, and "
            + advice("weights say otherwise. Use {}.", hint("back_transform", "median"))
        )
    if isinstance(smeared, np.ndarray):
        return scale.averaged(*smeared)
    if smeared is None or not (rate := _factor_rate(solution, scale)):
        raise ModelError(
            "This model was saved without what its mean needs of the residuals. Fit it again, or "
            + advice("use {}.", hint("back_transform", "median"))
        )
    return scale.averaged(np.array([math.log(smeared) / rate]), np.ones(1))


def _factor_rate(solution: Solution, scale: Scale) -> float | None:
    """Return the rate of a logarithm of a line in the quantity, whose mean is a factor away."""
    response = solution.spec.response
    linear = isinstance(response, Call) and _degree(response.arguments[0], scale.quantity) == 1
    return log_rate(solution.spec) if linear else None


def _degree(node: Expression, quantity: Expression | None = None) -> float:
    """Return the degree of a polynomial in one column or quantity; infinity for anything else."""
    if node == quantity or not isinstance(node, Call) or not variables(node):
        return float(bool(variables(node)))
    first, *rest = (_degree(part, quantity) for part in node.arguments)
    match node:
        case Call("add" | "subtract" | "negative"):
            return max([first, *rest])
        case Call("multiply"):
            return first + rest[0]
        case Call("divide") if not rest[0]:
            return first
        case Call("power", (_, Number(power))) if power > 0 and power % 1 == 0:
            return first * power
    return math.inf


def _ratios(solution: Solution, rate: float, block: Block) -> float:
    return float(np.exp(rate * solution.residuals(block)).sum())


def _block_rule(solution: Solution, count: int, block: Block) -> np.ndarray:
    return _gauss_rule(count, solution.residuals(block), np.ones(block.size))


def _joined(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return _gauss_rule(count, *np.hstack([left, right]))


def _gauss_rule(count: int, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return at most `count` points and weights with the same first `2 * count` moments.

    Lanczos's recurrence gives the Jacobi matrix, whose eigenvalues are the points.
    """
    total, diagonal, beside = weights.sum(), [], [0.0]
    before, vector = np.zeros_like(points), np.sqrt(weights / total)
    for _ in range(count):
        step = points * vector - beside[-1] * before
        diagonal.append(step @ vector)
        step -= diagonal[-1] * vector
        beside.append(math.sqrt(step @ step))
        if beside[-1] <= 1e-8 * max(beside):  # there are no more distinct points
            break
        before, vector = vector, step / beside[-1]
    nodes, vectors = linalg.eigh_tridiagonal(np.array(diagonal), np.array(beside[1:-1]))
    shares = vectors[0] ** 2
    return np.array([nodes, total * shares])[:, shares > 1e-30]
