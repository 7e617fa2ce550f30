"""Gradient descent on the mean squared error.

The reduction that least squares makes gives the whole gradient without another look at the rows,
and tells how far each step is from the optimum. Only batches need the rows themselves.

By default the terms are orthonormal on the data, so no direction is flatter than another, and
each batch's gradient is corrected by its error at the start of the pass (Johnson and Zhang's
SVRG), so its noise dies out. The textbook version does neither.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polysym.algebra.wide import Wide
from polysym.design.rows import Block, Design
from polysym.errors import ConvergenceWarning, OptionError, warn
from polysym.estimators.methods import GradientDescent, History
from polysym.estimators.penalties import standardised
from polysym.solve.least_squares import least_squares
from polysym.solve.reduction import by_row, sweep
from polysym.solve.solution import Solution

_REACHED = 1e-10  # no tolerance below this makes a descent count as unfinished
_NEGLIGIBLE = 1e-3  # standard errors: nearer than this, least squares' inference holds
_BLOW_UP = 100.0  # times the loss at the start
_CHUNK = 4096  # rows that are evaluated at once for the batches


@dataclass(frozen=True)
class _Bowl:
    """The loss at parameters p is `floor + |target - terms @ p|²`."""

    optimum: Solution
    terms: np.ndarray  # a column for each parameter, in the orthonormal basis
    whitener: np.ndarray  # from the working basis to one with a weighted mean square of 1
    target: np.ndarray
    floor: float

    def rows(self, block: Block) -> np.ndarray:
        """Evaluate the parameters' terms."""
        return (self.whitener @ self.terms).T @ self.optimum.basis.evaluate(block)

    def shares(self, block: Block) -> np.ndarray:
        """Return the weights, scaled to a mean of 1."""
        if block.weights is None:
            return np.ones(block.size)
        return block.weights * (self.optimum.survey.nobs / self.optimum.weight_sum)


def descend(design: Design, method: GradientDescent) -> Solution:
    bowl = _bowl(design, method.textbook)
    optimum, nobs = bowl.optimum, design.survey.nobs
    size = min(method.batch_size or nobs, nobs)
    block = design.rows.gather("Gradient descent in batches")[0] if size < nobs else None
    curvature = float(np.linalg.norm(bowl.terms, 2)) ** 2
    safe = _safe_rate(bowl, curvature, block, size) / (1 if method.textbook else 2)
    if not method.textbook:  # a pass of many small steps need go no further, and is less noisy
        safe = min(safe, 10 * size / nobs)
    rate = method.learning_rate or safe
    if rate * curvature >= 2:
        raise _divergence(rate, safe)

    parameters = np.zeros(bowl.terms.shape[1])
    if optimum.basis.layout.has_constant and not method.textbook:
        parameters[0] = bowl.target[0]  # the mean, which may dwarf all the rest
    gap = bowl.target - bowl.terms @ parameters
    spread = math.sqrt(bowl.floor + optimum.ess / optimum.weight_sum)
    if spread <= 1e-15 * np.linalg.norm(bowl.target):  # a constant response
        spread = float(np.linalg.norm(bowl.target)) or 1.0
    losses, random = [bowl.floor + float(gap @ gap)], np.random.default_rng(method.seed)
    while len(losses) <= method.iterations and np.linalg.norm(gap) > method.tolerance * spread:
        with np.errstate(over="ignore", invalid="ignore"):
            if block is None:
                parameters = parameters + rate * (gap @ bowl.terms)
            else:
                order = random.permutation(nobs)
                parameters = _batches(bowl, block, order, size, rate, parameters, method.textbook)
            gap = bowl.target - bowl.terms @ parameters
            losses.append(bowl.floor + float(gap @ gap))
        if not losses[-1] <= _BLOW_UP * (losses[0] + spread**2):
            raise _divergence(rate, safe)

    distance = float(np.linalg.norm(gap)) / spread
    converged = distance <= max(method.tolerance, _REACHED)
    history = History(np.array(losses), bowl.floor, rate, distance, converged)
    if not converged:
        warn(_shortfall(method, history), ConvergenceWarning)
    return _solution(bowl, parameters, replace(method, history=history), converged)


def _bowl(design: Design, textbook: bool) -> _Bowl:
    optimum = least_squares(design)
    basis, root_weight = optimum.basis, math.sqrt(optimum.weight_sum)
    whitener, terms = optimum.inference("descent").inverse * root_weight, np.eye(basis.size)
    if textbook:
        problem = standardised(design)
        crossed = partial(_crossed, basis.evaluate, problem.terms.basis.evaluate)
        sums = sweep(design.rows, len(basis.layout.products), crossed)
        intercept = terms[:, : int(basis.layout.has_constant)]
        terms = np.hstack([intercept, whitener.T @ sums @ problem.amounts / optimum.weight_sum])
    target = optimum.effects / root_weight
    return _Bowl(optimum, terms, whitener, target, optimum.ssr / optimum.weight_sum)


def _crossed(left: Callable, right: Callable, piece: Block) -> np.ndarray:
    return (left(piece) if piece.weights is None else left(piece) * piece.weights) @ right(piece).T


def _safe_rate(bowl: _Bowl, curvature: float, block: Block | None, size: int) -> float:
    """Return one over the curvature that a batch can have, from one row's to all the rows'."""
    if block is None:
        return 1 / curvature
    width = len(bowl.optimum.basis.layout.products)
    steepest = by_row(block, width, lambda rows: (bowl.rows(rows) ** 2).sum(axis=0))
    share = (block.size - size) / (size * (block.size - 1))
    return 1 / (share * float((steepest * bowl.shares(block)).max()) + (1 - share) * curvature)


def _batches(
    bowl: _Bowl,
    block: Block,
    order: np.ndarray,
    size: int,
    rate: float,
    start: np.ndarray,
    textbook: bool,
) -> np.ndarray:
    """Go once over the rows. A short last batch takes a step that is as much shorter."""
    moved, length = np.zeros(len(start)), size * math.ceil(_CHUNK / size)
    drift = 0.0 if textbook else rate / size * ((bowl.target - bowl.terms @ start) @ bowl.terms)
    for first in range(0, block.size, length):
        chunk = replace(block, inputs={}).take(order[first : first + length])
        rows = np.ascontiguousarray(bowl.rows(chunk).T)
        steps = rows * (rate / size * bowl.shares(chunk))[:, None]
        # With the correction, the batch's residuals at the start give way to the whole gradient.
        residuals = chunk.response - rows @ start if textbook else np.zeros(chunk.size)
        for at in range(0, chunk.size, size):
            errors = residuals[at : at + size] - rows[at : at + size] @ moved
            moved += errors @ steps[at : at + size] + len(errors) * drift
    return start + moved


def _solution(
    bowl: _Bowl, parameters: np.ndarray, method: GradientDescent, converged: bool
) -> Solution:
    optimum, effects = bowl.optimum, bowl.terms @ parameters
    excess = optimum.weight_sum * float(np.sum((bowl.target - effects) ** 2))
    coefficients = Wide(bowl.whitener @ effects)
    return replace(
        optimum,
        coefficients=coefficients,
        estimates=optimum.basis.on_columns(coefficients),
        ssr=optimum.ssr + excess,
        ess=optimum.ess - excess,
        uncertainty=(
            optimum.uncertainty if converged and excess <= _NEGLIGIBLE**2 * optimum.scale else None
        ),
        method=method,
    )


def _divergence(rate: float, safe: float) -> OptionError:
    return OptionError(
        f"Gradient descent diverges at learning_rate={rate:g}: each step overshoots, and the loss "
        f"grows. Use learning_rate={safe:.2g}, which is safe for these data, or leave it out."
    )


def _shortfall(method: GradientDescent, history: History) -> str:
    cure = "Raise iterations="
    if method.textbook:
        cure += ", or leave out textbook=True for a descent that converges"
    elif method.learning_rate:
        cure += ", or leave out learning_rate="
    return (
        f"Gradient descent stopped after {history.iterations:,} iterations, short of least "
        f"squares: its fitted values are {history.distance:.2g} standard deviations of the "
        f"response away, and its RMSE is {math.sqrt(history.loss[-1]):.6g} where the optimum is "
        f"{math.sqrt(history.least_loss):.6g}. {cure}."
    )
