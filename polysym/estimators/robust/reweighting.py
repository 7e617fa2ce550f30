"""One step of iteratively reweighted least squares, and the variance of where it ends."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from polysym.design.rows import Block, Rows
from polysym.errors import ConvergenceWarning, warn
from polysym.inference.solution import Solution
from polysym.solve.reduction import gram, sweep

TOLERANCE = 1e-9  # on a step, in standard errors
MAX_STEPS = 2000
_LONGEST = 1.6

Weigher = Callable[[np.ndarray], np.ndarray]  # from residuals in SDs to weights


def reweighted(solution: Solution, spread: float, weigh: Weigher, block: Block) -> Block:
    """Put the residuals in the response's place, so that each step also refines the last."""
    residuals, given = solution.residuals(block), 1.0 if block.weights is None else block.weights
    weights = given * weigh(residuals * (np.sqrt(given) / spread))
    return replace(block, response=residuals, weights=weights)


def step(
    solution: Solution, rows: Rows, spread: float, weigh: Weigher
) -> tuple[np.ndarray, np.ndarray]:
    """Return the step, and the reweighted Gram matrix, both in the solution's orthonormal basis."""
    width, inverse = len(solution.basis.layout.products), solution.require_inference("").inverse
    sums = sweep(rows, width, partial(_sums, solution, spread, weigh))
    whitened = inverse.T @ sums[:-1, :-1] @ inverse
    return np.linalg.lstsq(whitened, sums[-1, :-1] @ inverse, rcond=None)[0], whitened


def _sums(solution: Solution, spread: float, weigh: Weigher, piece: Block) -> np.ndarray:
    return gram(solution.basis, 0.0, reweighted(solution, spread, weigh, piece))


def stretch(norm: Any, residuals: np.ndarray, spread: float) -> float:
    """Return by how much Newton's step is the longer. Any factor below 2 still lowers the loss."""
    sample = (residuals[:: len(residuals) // 10_000 + 1] / spread).clip(-1e9, 1e9)
    weight, slope = norm.weights(sample).mean(), norm.psi_deriv(sample).mean()
    return float(weight / max(slope, weight / _LONGEST))


def is_last(solution: Solution, step: np.ndarray, tolerance: float) -> bool:
    rounding = solution.is_rounding((1e6 if solution.precise else 1) * step @ step)
    return bool(np.linalg.norm(step) <= tolerance or rounding)


def warn_unfinished(step: np.ndarray, spread: float) -> None:
    warn(
        f"The robust fit was still moving after {MAX_STEPS:,} steps, by "
        f"{np.linalg.norm(step) / spread:.1g} standard errors a step. Lower the degree.",
        ConvergenceWarning,
    )


def variance_factor(norm: Any, standardised: np.ndarray, size: int, ddof: int) -> float:
    """Return Huber's (1981) variance over that of least squares, corrected for few rows."""
    nobs, slopes = len(standardised), norm.psi_deriv(standardised)
    correction = 1 + size * slopes.var(ddof=ddof) / (nobs * slopes.mean() ** 2)
    squares = np.square(norm.psi(standardised)).sum() / (nobs - size)
    return float(squares * (correction / slopes.mean()) ** 2)
