"""Errors in one predictor: orthogonal distance regression, with the answers of ODRPACK.

χ² is the sum of ((y - f(x + u σx)) / σy)² + u², where each row's shift u is unknown too. For given
coefficients the shifts are found row by row, so a pass leaves only small sums. SciPy's ODRPACK is
being removed, and needs every row in memory.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polysym.algebra.expression import Variable, variables
from polysym.algebra.wide import rounded
from polysym.design.rows import X_SIGMA, Block, Design, Rows, join
from polysym.errors import ModelError
from polysym.estimators.estimator import NoEstimate
from polysym.estimators.held import moved
from polysym.estimators.measured.minimum import LeastChiSquare, Linearised, Minimum
from polysym.formula.evaluate import evaluate_all
from polysym.formula.spec import stepped
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.finding import Finding
from polysym.inference.solution import Solution
from polysym.io.parts import InMemory
from polysym.solve.reduction import by_row, sweep, triangle_of

_NUDGE = 1e-3  # of σx, for the slope of a function such as log(x)
_TOLERANCE = 1e-9  # on a shift
_MAX_STEPS = 80
_TURNING = 0.1  # radians within a row's reach, in units of its uncertainties
_STARTS = np.array([-1, -0.5, -0.2, 0.2, 0.5, 1])  # as shares of that reach
_SAMPLE = 1000  # rows, on which other starts are tried
_FEWEST, _MOST = 4, 24  # of those starts: the fewest serve if all lead to one minimum
_SAME = 1e-6  # a difference in χ² between two of them
_NOTABLE = 1.15  # a true error over the standard one, at which 95% intervals cover 91%


class _Nearest(NamedTuple):
    """The curve at each row's most likely true x. Slopes are by σx, and heights in σy."""

    shift: np.ndarray
    gap: np.ndarray
    slope: np.ndarray
    bend: np.ndarray

    @property
    def chi_square(self) -> np.ndarray:
        return self.gap**2 + self.shift**2

    @property
    def share(self) -> np.ndarray:
        """That of the response in a row's effective variance, σy² + (f'σx)²."""
        return 1 / (1 + self.slope**2)

    @property
    def residuals(self) -> np.ndarray:
        """From the tangent, in effective standard uncertainties."""
        return (self.gap + self.slope * self.shift) * np.sqrt(self.share)

    def put(self, rows: np.ndarray, source: "_Nearest", chosen: np.ndarray) -> None:
        for values, new in zip(self, source, strict=True):
            values[rows] = new[chosen]


@dataclass(frozen=True, repr=False)
class ErrorsInX(LeastChiSquare):
    def __repr__(self) -> str:
        return "uncertainty in a predictor"

    def describe(self) -> str:
        return "Errors-in-variables fit, by orthogonal distance regression."

    def describe_weights(self, solution: Solution, write: Callable[..., str]) -> str:
        sigma: Any = solution.spec.sigma
        also = f", and that of {write(Variable(sigma.predictor))} is {write(sigma.x, 'as given')}."
        return super().describe_weights(solution, write).removesuffix(".") + also

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        spec: Any = design.spec
        if (name := spec.sigma.predictor) in stepped(
            spec.atoms, [f.expression for f in spec.factors]
        ):
            raise ModelError(
                f"The model jumps with {name!r}, so an uncertainty in it has no slope to act "
                "through. Use it only as a number, or take it as exact."
            )
        return super().solve(design, cov)

    def linearised(self, solution: Solution, rows: Rows, directions: np.ndarray) -> Linearised:
        summarise = partial(_linearised, solution, directions)
        return sweep(rows, _width(solution), summarise, Linearised.joined)

    def minimum(self, solution: Solution, rows: Rows, directions: np.ndarray) -> Minimum:
        """Where rows could lie on either of two branches, χ² has a minimum for each choice."""
        descend, found = partial(super().minimum, directions=directions), []
        try:
            found.append(descend(solution, rows))
        except NoEstimate as error:
            failure = error
        thinned = partial(_thinned, (solution.survey.nobs - 1) // _SAMPLE + 1)
        first, sample = found[0][0] if found else solution, join(rows.reduce(thinned, operator.add))
        with suppress(NoEstimate, np.linalg.LinAlgError), np.errstate(all="ignore"):
            if not found or _has_rivals(first, sample):
                others = _minima(descend, solution, first, sample, directions)
                best = min(others, key=_size, default=None)
                if best and (not found or _size(best) < _size(others[0]) - _SAME):
                    found.append(descend(best[0], rows))
        if not found:
            raise failure
        return min(found, key=_size)

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        return by_row(block, _width(solution), lambda piece: _nearest(solution, piece).residuals)

    def deviations(self, solution: Solution, block: Block) -> np.ndarray:
        """Scale them by any excess scatter of the other rows, so that it is no outlier."""
        errors = self.errors(solution, solution, block)
        others = (errors @ errors - errors**2) / max(block.size - solution.basis.size - 1, 1)
        return errors / np.sqrt(np.maximum(others, 1.0))

    def findings(self, solution: Solution, block: Block | None) -> list[Finding]:
        found = super().findings(solution, block)
        if block is None or (excess := _excess(solution, block)) < _NOTABLE:
            return found
        message = (
            f"The uncertainty in {solution.uncertain_predictor!r} is large for this curve, so its "
            f"true error may be {excess:.1f} times the standard error or more, and "
            "intervals too narrow."
        )
        cure = "Measure it better, or widen them by hand: more rows will not help."
        return [*found, Finding("errors_in_x", message, cure)]


def carried_over(solution: Solution, block: Block, x_sigma: np.ndarray) -> np.ndarray:
    """Return how far the curve moves over each row's uncertainty in x."""
    block = replace(block, weights=np.ones(block.size), extras={X_SIGMA: x_sigma})
    return _series(solution, block, solution.coefficients.high)[1]


def _thinned(step: int, block: Block) -> list[Block]:
    return [block.take(np.arange(-block.start % step, block.size, step))]


def _has_rivals(solution: Solution, sample: Block) -> bool:
    """Whether the curve bends within the rows' uncertainties, or those rival the spread of x."""
    near, x = _nearest(solution, sample), sample.inputs[solution.uncertain_predictor or ""]
    turning = np.abs(near.bend) * np.sqrt(np.maximum(near.chi_square, 4) * near.share)
    return bool(turning.max() > _TURNING or sample.extras[X_SIGMA].max() > x.std() / 4)


def _minima(
    descend: Callable, usual: Solution, first: Solution, sample: Block, directions: np.ndarray
) -> list[Minimum]:
    """Descend from `first` and from seeded starts: some with x jittered, some around the best."""
    rows = Rows(InMemory((sample, None)))
    random, size, sloped = np.random.default_rng(0), directions.shape[1], usual
    found: list[Minimum] = []
    for _ in range(3):  # weigh each row by the slope too
        sloped = _joint_step(sloped, sample, directions, np.zeros(sample.size))[0]
    for count in range(_MOST + 1):
        start = first
        if count % 3:
            start, shift = sloped if count > 1 else usual, random.normal(size=sample.size)
            shift *= count > 1
            for _ in range(4):
                start, shift = _joint_step(start, sample, directions, shift)
        elif found:
            start, there = min(found, key=_size)
            hop = np.linalg.lstsq(there.factor[:size, :size], random.normal(0, 4, size), None)[0]
            start = moved(start, directions @ hop, 1.0)
        with suppress(NoEstimate):
            found.append(descend(start, rows))
        agree = len(found) > count == _FEWEST and np.ptp(list(map(_size, found))) < _SAME
        if agree or count - len(found) >= _FEWEST:  # starts that lead nowhere take the longest
            break
    return found


def _size(found: Minimum) -> float:
    return found[1].chi_square


def _joint_step(
    solution: Solution, piece: Block, directions: np.ndarray, shift: np.ndarray
) -> tuple[Solution, np.ndarray]:
    """Move the curve and the shifts together, as ODRPACK does, so that no row changes branch."""
    shift = np.where(np.isfinite(_at(solution, piece, shift).residuals), shift, 0.0)
    near = _at(solution, piece, shift)
    root = np.sqrt(near.share)
    columns = _series(solution, _shifted(solution, piece, shift), directions)[0] * root
    step = np.linalg.lstsq(columns.T, near.residuals, rcond=None)[0]
    best = (near.residuals - step @ columns) * near.slope * root
    return moved(solution, directions @ step, 1.0), (shift + best) / 2


def _width(solution: Solution) -> int:
    return 4 * len(solution.basis.layout.products)


def _shifted(solution: Solution, piece: Block, shift: np.ndarray) -> Block:
    spec, name = solution.spec, solution.uncertain_predictor or ""
    inputs = {**piece.inputs, name: piece.inputs[name] + shift * piece.extras[X_SIGMA]}
    return replace(piece, inputs=inputs, atoms=evaluate_all(spec.atoms, inputs, spec, piece.size))


def _series(solution: Solution, piece: Block, amounts: np.ndarray) -> list[np.ndarray]:
    """Return some combinations of the working columns over σy, with their slopes and bends."""
    spec, basis, name = solution.spec, solution.basis, solution.uncertain_predictor
    rates: dict[int, list[np.ndarray]] = {}
    sides: list[Any] = []
    for k, (atom, value) in enumerate(zip(spec.atoms, piece.atoms, strict=True)):
        if name not in variables(atom) or isinstance(atom, Variable):
            rates[k] = [piece.extras[X_SIGMA]] if name in variables(atom) else []
            continue
        # By differences, as in ODRPACK, which serves splines and the user's functions too.
        nudges = (np.full(piece.size, nudge) for nudge in (_NUDGE, -_NUDGE))
        sides = sides or [_shifted(solution, piece, nudge).atoms for nudge in nudges]
        up, down = sides[0][k] - value, value - sides[1][k]
        up, down = np.where(np.isfinite(up), up, down), np.where(np.isfinite(down), down, up)
        rates[k] = [(up + down) / (2 * _NUDGE), (up - down) / (2 * _NUDGE**2)]
    tables = basis.series(piece, basis.layout.recipe, basis.precise, rates, 2)
    assert piece.weights is not None
    root = np.sqrt(piece.weights)
    found = [amounts.T @ rounded(basis.mixed(table.T)).T * root for table in tables]
    return [found[0], found[1], 2 * found[2]]


def _at(solution: Solution, piece: Block, shift: np.ndarray) -> _Nearest:
    there = _shifted(solution, piece, shift)
    _, slope, bend = _series(solution, there, solution.coefficients.high)
    return _Nearest(shift, solution.weighted_residuals(there), slope, bend)


def _nearest(solution: Solution, piece: Block) -> _Nearest:
    """Near a turn, a row may be closer to another branch than to the one that it slides down to."""
    with np.errstate(all="ignore"):
        start = _at(solution, piece, np.zeros(piece.size))
        bend, found = np.abs(start.bend), _descended(solution, piece, start)
        reach = np.sqrt(found.chi_square)  # no longer shift can do better
        turning = np.maximum(bend, np.abs(found.bend)) * reach * np.sqrt(found.share)
        if len(rows := np.flatnonzero(turning > _TURNING)):
            copies = piece.take(np.tile(rows, len(_STARTS)))
            start = _at(solution, copies, np.outer(_STARTS, reach[rows]).ravel())
            tried = _descended(solution, copies, start)
            sizes = np.nan_to_num(tried.chi_square, nan=np.inf).reshape(len(_STARTS), -1)
            better = np.flatnonzero(sizes.min(axis=0) < found.chi_square[rows] - 1e-9)
            found.put(rows[better], tried, sizes.argmin(axis=0)[better] * len(rows) + better)
    return found


def _descended(solution: Solution, piece: Block, found: _Nearest) -> _Nearest:
    """Take each row down its own χ² by Newton's steps, halving any that would raise it."""
    rows, lengths = np.arange(piece.size), np.ones(piece.size)
    for _ in range(_MAX_STEPS):
        now = _Nearest(*(values[rows] for values in found))
        steps = lengths * (now.gap * now.slope - now.shift) / _stiffness(now, now.gap)
        if not (going := np.abs(steps) > _TOLERANCE).any():
            break
        rows, steps, before = rows[going], steps[going], now.chi_square[going]
        trial = _at(solution, piece.take(rows), now.shift[going] + steps)
        better = (trial.chi_square <= before) | (np.abs(steps) < 1e-5)  # lost in rounding
        better &= np.isfinite(trial.slope + trial.gap)
        found.put(rows[better], trial, better)
        lengths = np.where(better, 1.0, lengths[going] / 2)
        going = np.abs(steps) > 100 * _TOLERANCE
        rows, lengths = rows[going], lengths[going]
    return found


def _stiffness(near: _Nearest, gap: np.ndarray) -> np.ndarray:
    """Return half the second derivative of a row's χ² by its shift, kept above zero."""
    return np.maximum(1 / near.share - gap * near.bend, 0.01 / near.share)


def _linearised(solution: Solution, directions: np.ndarray, piece: Block) -> Linearised:
    near = _nearest(solution, piece)
    columns, slopes, _ = _series(solution, _shifted(solution, piece, near.shift), directions)
    root, residuals = np.sqrt(near.share), near.residuals
    factor = triangle_of(np.vstack([columns * root, residuals]).T)
    # The Hessian once the shifts are eliminated, arranged so that a tiny σy cancels nothing.
    gap = residuals * root
    give = 1 / _stiffness(near, gap)
    mixed = (columns * (near.slope * gap * give)) @ slopes.T
    hessian = (columns * ((1 - gap * near.bend) * give)) @ columns.T + mixed + mixed.T
    hessian -= (slopes * (gap**2 * give)) @ slopes.T
    return Linearised(float(near.chi_square.sum()), factor, hessian)


def _excess(solution: Solution, block: Block) -> float:
    """Return the fit's root mean square error in standard errors, in its worst direction.

    The covariance is of first order in σx. At the second, a bend biases the curve, and the
    scatter of the shifted x passes for information.
    """
    inverse = solution.require_inference("errors").inverse
    sample = block.take(np.arange(0, block.size, block.size // 20_000 + 1))
    near, times = _nearest(solution, sample), solution.survey.nobs / sample.size
    columns, slopes, _ = _series(solution, _shifted(solution, sample, near.shift), inverse)
    bias = times * columns @ (near.share**2 * near.bend / 2)
    noise = times * (slopes * near.share**2) @ slopes.T
    shares, axes = np.linalg.eigh(noise)
    scales = axes / np.maximum(1 - shares, 0.1)
    return float(np.linalg.norm(np.column_stack([scales, scales @ (bias @ axes)]), 2))
