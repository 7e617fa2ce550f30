"""Gradient descent on the mean squared error.

The reduction that least squares makes gives the whole gradient without another look at the rows,
and tells how far each step is from the optimum. Only batches need the rows themselves.

By default the terms are orthonormal on the data, so no direction is flatter than another, and
each batch's gradient is corrected by its error at the start of the pass (Johnson and Zhang's
SVRG), so its noise dies out. The textbook version does neither.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from numbers import Integral, Real

import numpy as np

from polysym.algebra.wide import Wide
from polysym.design.rows import Block, Design
from polysym.errors import ConvergenceWarning, LimitError, OptionError, warn
from polysym.estimators.least_squares import LeastSquares, least_squares, with_squares
from polysym.estimators.penalties.standardise import standardised
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Solution
from polysym.io.progress import count_step
from polysym.solve.reduction import by_row, sweep

MAX_ITERATIONS = 10_000_000
_REACHED = 1e-10  # no tolerance below this makes a descent count as unfinished
_NEGLIGIBLE = 1e-3  # standard errors: nearer than this, least squares' inference holds
_BLOW_UP = 100.0  # times the loss at the start
_CHUNK = 4096  # rows that are evaluated at once for the batches


@dataclass(frozen=True, eq=False)
class History:
    """How a descent went."""

    loss: np.ndarray  # the weighted mean squared error at the start and after each iteration
    least_loss: float  # that of least squares
    learning_rate: float
    distance: float  # of the fitted values from least squares', in SDs of the response
    converged: bool

    def __post_init__(self) -> None:
        self.loss.flags.writeable = False

    @property
    def iterations(self) -> int:
        return len(self.loss) - 1


@dataclass(frozen=True, repr=False)
class GradientDescent(LeastSquares):
    """Reach least squares by gradient steps.

    A descent that stops short warns, and has no standard errors. Nor has one that a loose
    `tolerance` leaves more than 0.001 standard errors away.

    Parameters
    ----------
    learning_rate : float, optional
        The step along `X'r / n`. By default, one that is safe for these data. A rate that diverges
        is an error that names a safe one.
    iterations : int, default 1000
        The most passes over the rows, up to 10,000,000.
    batch_size : int, optional
        Rows to a step: all by default, and 1 for stochastic descent. Batches need the rows in
        memory.
    tolerance : float, default 1e-10
        Stop once the fitted values are this near to least squares', in SDs of the response.
    seed : int, default 0
        Shuffles the rows before each pass.
    textbook : bool, default False
        Take plain steps from zero on the standardised terms. By default the terms are orthonormal,
        the start is the response's mean, and the batches' noise is cancelled (SVRG), so that the
        descent converges.
    history : object
        Set by the fit, in `fit.method`. It holds `loss`, `least_loss`, `iterations`,
        `learning_rate`, `distance` and `converged`.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fit = ps.fit("y ~ year", data, degree=2, method=ps.GradientDescent())
    >>> fit.params["I(year ** 2)"].round(6).item(), fit.method.history.iterations
    (0.589286, 34)
    """

    learning_rate: float | None = None
    iterations: int = 1000
    _: KW_ONLY
    batch_size: int | None = None
    tolerance: float = 1e-10
    seed: int = 0
    textbook: bool = False
    history: History | None = field(default=None, compare=False)

    title = "GradientDescent"
    from_method = True
    can_search = False
    refusal = (
        "its descent stopped short of the least-squares coefficients. Lower tolerance= or "
        "raise iterations=, or fit without method=."
    )
    selection_note = "The table is of least squares, which gradient descent approaches."

    def __post_init__(self) -> None:
        if self.learning_rate is not None:
            self._check("learning_rate", Real, 0, cure="Leave it out for a safe rate.")
            if not self.learning_rate:
                raise OptionError("learning_rate=0 takes no step. Leave it out for a safe rate.")
        if self.batch_size is not None:
            self._check("batch_size", Integral, 1, cure="Leave it out to use all the rows.")
        self._check("iterations", Integral, 1)
        self._check("tolerance", Real, 0)
        self._check("seed", Integral, 0)
        if not isinstance(self.textbook, bool):
            raise OptionError(f"textbook={self.textbook!r} must be True or False.")
        if self.iterations > MAX_ITERATIONS:
            raise LimitError(
                f"iterations={self.iterations:,} is past the limit of {MAX_ITERATIONS:,}. "
                "Without textbook=True, a few hundred are enough."
            )

    def describe(self) -> str:
        """Say in one sentence how the fit was made."""
        kinds = {None: "Batch", 1: "Stochastic"}
        kind = kinds.get(self.batch_size, f"Mini-batch ({self.batch_size} rows)")
        start = f"{kind} gradient descent on {'standardised' if self.textbook else 'orthonormal'}"
        if not (history := self.history):
            return f"{start} terms."
        count = f"{history.iterations:,} iteration{'s' * (history.iterations != 1)}"
        end = f"converged in {count}" if history.converged else f"had not converged after {count}"
        return f"{start} terms, at learning rate {history.learning_rate:.3g}, {end}."

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        return with_covariance(_descend(design, self), design.rows, cov)

    def progress(self) -> History | None:
        return self.history


@dataclass(frozen=True)
class _Loss:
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


def _descend(design: Design, method: GradientDescent) -> Solution:
    loss = _loss_surface(design, method.textbook)
    optimum, nobs = loss.optimum, design.survey.nobs
    size = min(method.batch_size or nobs, nobs)
    block = design.rows.gather("Gradient descent in batches")[0] if size < nobs else None
    curvature = float(np.linalg.norm(loss.terms, 2)) ** 2
    safe = _safe_rate(loss, curvature, block, size) / (1 if method.textbook else 2)
    if not method.textbook:  # a pass of many small steps need go no further, and is less noisy
        safe = min(safe, 10 * size / nobs)
    rate = method.learning_rate or safe
    if rate * curvature >= 2:
        raise _divergence(rate, safe)

    parameters = np.zeros(loss.terms.shape[1])
    if optimum.basis.layout.has_constant and not method.textbook:
        parameters[0] = loss.target[0]  # the mean, which may dwarf all the rest
    gap = loss.target - loss.terms @ parameters
    spread = math.sqrt(
        loss.floor + optimum.require_least_squares("descent").ess / optimum.weight_sum
    )
    if spread <= 1e-15 * np.linalg.norm(loss.target):  # a constant response
        spread = float(np.linalg.norm(loss.target)) or 1.0
    losses, random = [loss.floor + float(gap @ gap)], np.random.default_rng(method.seed)
    while len(losses) <= method.iterations and np.linalg.norm(gap) > method.tolerance * spread:
        count_step()
        with np.errstate(over="ignore", invalid="ignore"):
            if block is None:
                parameters = parameters + rate * (gap @ loss.terms)
            else:
                order = random.permutation(nobs)
                parameters = _batches(loss, block, order, size, rate, parameters, method.textbook)
            gap = loss.target - loss.terms @ parameters
            losses.append(loss.floor + float(gap @ gap))
        if not losses[-1] <= _BLOW_UP * (losses[0] + spread**2):
            raise _divergence(rate, safe)

    distance = float(np.linalg.norm(gap)) / spread
    converged = distance <= max(method.tolerance, _REACHED)
    history = History(np.array(losses), loss.floor, rate, distance, converged)
    if not converged:
        warn(_shortfall(method, history), ConvergenceWarning)
    return _solution(loss, parameters, replace(method, history=history), converged)


def _loss_surface(design: Design, textbook: bool) -> _Loss:
    optimum = least_squares(design)
    basis, root_weight = optimum.basis, math.sqrt(optimum.weight_sum)
    whitener, terms = optimum.require_inference("descent").inverse * root_weight, np.eye(basis.size)
    if textbook:
        problem = standardised(design)
        crossed = partial(_inner_products, basis.evaluate, problem.terms.basis.evaluate)
        sums = sweep(design.rows, len(basis.layout.products), crossed)
        intercept = terms[:, : int(basis.layout.has_constant)]
        terms = np.hstack([intercept, whitener.T @ sums @ problem.amounts / optimum.weight_sum])
    target = optimum.effects / root_weight
    ssr = optimum.require_least_squares("descent").ssr
    return _Loss(optimum, terms, whitener, target, ssr / optimum.weight_sum)


def _inner_products(left: Callable, right: Callable, piece: Block) -> np.ndarray:
    return piece.weighted(left(piece)) @ right(piece).T


def _safe_rate(loss: _Loss, curvature: float, block: Block | None, size: int) -> float:
    """Return one over the curvature that a batch can have, from one row's to all the rows'."""
    if block is None:
        return 1 / curvature
    width = len(loss.optimum.basis.layout.products)
    steepest = by_row(block, width, lambda rows: (loss.rows(rows) ** 2).sum(axis=0))
    share = (block.size - size) / (size * (block.size - 1))
    return 1 / (share * float((steepest * loss.shares(block)).max()) + (1 - share) * curvature)


def _batches(
    loss: _Loss,
    block: Block,
    order: np.ndarray,
    size: int,
    rate: float,
    start: np.ndarray,
    textbook: bool,
) -> np.ndarray:
    """Go once over the rows. A short last batch takes a step that is as much shorter."""
    moved, length = np.zeros(len(start)), size * math.ceil(_CHUNK / size)
    drift = 0.0 if textbook else rate / size * ((loss.target - loss.terms @ start) @ loss.terms)
    for first in range(0, block.size, length):
        chunk = replace(block, inputs={}).take(order[first : first + length])
        rows = np.ascontiguousarray(loss.rows(chunk).T)
        steps = rows * (rate / size * loss.shares(chunk))[:, None]
        # With the correction, the batch's residuals at the start give way to the whole gradient.
        residuals = chunk.response - rows @ start if textbook else np.zeros(chunk.size)
        for at in range(0, chunk.size, size):
            errors = residuals[at : at + size] - rows[at : at + size] @ moved
            moved += errors @ steps[at : at + size] + len(errors) * drift
    return start + moved


def _solution(
    loss: _Loss, parameters: np.ndarray, method: GradientDescent, converged: bool
) -> Solution:
    optimum, effects = loss.optimum, loss.terms @ parameters
    excess = optimum.weight_sum * float(np.sum((loss.target - effects) ** 2))
    coefficients = Wide(loss.whitener @ effects)
    estimates, least = (
        optimum.basis.on_columns(coefficients),
        optimum.require_least_squares("descent"),
    )
    solution = replace(optimum, coefficients=coefficients, estimates=estimates, method=method)
    solution = with_squares(solution, least.ssr + excess, least.ess - excess)
    if converged and excess <= _NEGLIGIBLE**2 * optimum.scale:
        return solution
    return replace(solution, scale=(least.ssr + excess) / optimum.survey.nobs, inference=None)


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
