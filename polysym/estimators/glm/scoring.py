"""Fisher's scoring in the working basis: a pass over the rows for each step.

statsmodels' own `GLM.fit` needs the whole design in memory, and loses its digits in calendar years.
"""

import math
import operator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from polysym.basis.working import Basis
from polysym.design.rows import Block, Design, Rows, Survey, join
from polysym.errors import DataError
from polysym.estimators.estimator import NoEstimate
from polysym.estimators.glm.separation import refuse_separation
from polysym.formula.spec import Spec
from polysym.inference.families import Family
from polysym.io.parts import InMemory
from polysym.solve.factor import cholesky, factorise, mixed
from polysym.solve.reduction import gram, inner_products, sweep
from polysym.threads import borrowed_threads

# On a step, as a share of the working response. The last step is taken too, so the coefficients
# are far closer than this; it is the standard errors that are right to about as many digits.
_TOLERANCE, _LARGE_TOLERANCE, _START_TOLERANCE = 1e-11, 2e-8, 3e-2
_MAX_STEPS = 300
_SCORING_STEPS = 8  # after which Newton's take over, at more cost for each
_LONGEST_STEP = 4.0  # in a logarithm of the mean or odds, as a weighted root mean square
_MAX_LOSS = 300.0  # the growth of rounding errors, past which the columns are mixed again
_ROWS_PER_TERM = 30  # in a sample that is to give the start
_THINNED_ROWS = 80_000


@dataclass(frozen=True)
class ScoringSums:
    """What a pass finds. What it was not asked for is empty."""

    products: np.ndarray  # the information, bordered by the score and Pearson's statistic
    totals: np.ndarray  # the deviance, the working weight, and how many responses are not whole
    observed: np.ndarray  # the observed information

    def __add__(self, other: "ScoringSums") -> "ScoringSums":
        return ScoringSums(
            self.products + other.products,
            self.totals + other.totals,
            self.observed + other.observed,
        )

    @property
    def information(self) -> np.ndarray:
        return self.products[:-1, :-1]

    @property
    def score(self) -> np.ndarray:
        return self.products[-1, :-1]

    @property
    def pearson(self) -> float:
        return float(self.products[-1, -1])

    @property
    def possible(self) -> bool:
        """Whether every row had a mean within the family's range."""
        return bool(np.isfinite(self.products).all())


@dataclass(frozen=True)
class LikelihoodMaximum:
    basis: Basis
    coefficients: np.ndarray
    triangle: np.ndarray  # R, where R'R is the information at a dispersion of 1
    sums: ScoringSums


@dataclass(frozen=True)
class Problem:
    family: Family
    spec: Spec
    survey: Survey
    rows: Rows


def maximise(family: Family, design: Design) -> LikelihoodMaximum:
    """Fit ever larger samples of a large table first, which saves most passes over its rows."""
    nobs, samples, start = design.survey.nobs, [design.sample], None
    if design.sample.size == nobs:
        return _from(None, family, design, _TOLERANCE)
    if nobs > 3 * _THINNED_ROWS:
        thinned = design.rows.reduce(partial(_thinned, nobs // _THINNED_ROWS), operator.add)
        samples.append(join([*thinned, design.sample]))
    for sample in samples:
        if sample.size >= _ROWS_PER_TERM * len(design.spec.columns):
            few = replace(design, rows=Rows(InMemory((sample, None))))
            # A sample may lack a rare level or its events. BLAS's threads, once woken, would spin.
            with suppress(DataError), borrowed_threads():
                start = _from(start, family, few, _START_TOLERANCE)
    if start:
        with suppress(DataError):  # which may be the start's fault
            return _from(start, family, design, _LARGE_TOLERANCE)
    return _from(None, family, design, _LARGE_TOLERANCE)


def _thinned(step: int, block: Block) -> list[Block]:
    return [replace(block, inputs={}).take(np.arange(0, block.size, step))]


def maximise_within(problem: Problem, basis: Basis, span: np.ndarray) -> LikelihoodMaximum:
    """Fit the smaller model whose working coefficients are combinations of `span`'s columns."""
    rows = problem.rows.map(partial(_first_guess, problem.family, problem.spec, problem.survey))
    sums = ScoringSums(
        sweep(rows, len(basis.layout.products), partial(gram, basis, 0.0)), *np.empty((2, 0))
    )
    return _climb(problem, basis, _step(sums, span), _LARGE_TOLERANCE, span)


def _from(
    start: LikelihoodMaximum | None, family: Family, design: Design, tolerance: float
) -> LikelihoodMaximum:
    """With no start, the first step is least squares, which also settles the basis and its rank."""
    problem = Problem(family, design.spec, design.survey, design.rows)
    if start:
        return _climb(problem, start.basis, start.coefficients, tolerance, near=True)
    guess = partial(_first_guess, family, design.spec, design.survey)
    found = factorise(replace(design, rows=design.rows.map(guess), sample=guess(design.sample)))
    first = found.start.high + found.inverse @ (found.last_column[:-1] @ found.inverse)
    return _climb(problem, found.basis, first, tolerance)


def _starting_mean(family: Family, survey: Survey, y: np.ndarray) -> np.ndarray:
    if family.is_binomial:
        return family.theirs.starting_mu(y)
    if 0 in family.ends and survey.response_range[0] <= 0:
        return np.maximum(y, 0) + 0.1 * min(max(map(abs, survey.response_range)), 1)
    return y


def _first_guess(family: Family, spec: Spec, survey: Survey, block: Block) -> Block:
    """Return the rows with the working response and weights of means close to their own values."""
    assert block.response is not None
    mean = _starting_mean(family, survey, block.response)
    roots, residuals = family.weighed_at(mean, block)
    working = family.linear(mean) + residuals / roots - block.offset(spec)
    return replace(block, response=working, weights=roots * roots)


def _sums(
    family: Family,
    spec: Spec,
    basis: Basis,
    coefficients: np.ndarray,
    totals: bool,
    slow: bool,
    piece: Block,
) -> ScoringSums:
    columns = np.empty((basis.size + 1, piece.size))
    linear = np.dot(coefficients, basis.evaluate(piece, out=columns[:-1]))
    if spec.offset is not None:
        linear += piece.offset(spec)
    mean = family.inner_mean(linear)
    roots, columns[-1] = family.weighed_at(mean, piece)
    columns[:-1] *= roots
    y, found, observed = piece.response, [], np.empty(0)
    assert y is not None
    if slow:
        observed = (columns[:-1] * family.observed_ratio(mean, y)) @ columns[:-1].T
    if totals:
        deviance = family.theirs.deviance(y, mean, 1.0 if piece.weights is None else piece.weights)
        found = [max(deviance, 0.0), np.dot(roots, roots), np.count_nonzero(y != np.rint(y))]
    return ScoringSums(inner_products(columns), np.array(found), observed)


def _measured(
    problem: Problem,
    basis: Basis,
    coefficients: np.ndarray,
    totals: bool = False,
    slow: bool = False,
) -> ScoringSums:
    summarise = partial(_sums, problem.family, problem.spec, basis, coefficients, totals, slow)
    with np.errstate(all="ignore"):
        return sweep(problem.rows, len(basis.layout.products), summarise)


def _factor(information: np.ndarray) -> np.ndarray:
    return cholesky(information, np.sqrt(information.diagonal()))[0]


def _step(sums: ScoringSums, span: np.ndarray | None) -> np.ndarray:
    """Take Newton's step if the observed information is at hand and positive, or else Fisher's."""
    if span is not None and not span.size:
        return np.zeros(len(span))
    span = np.eye(len(sums.score)) if span is None else span
    failed = True
    if sums.observed.size and np.isfinite(sums.observed).all():
        triangle, failed = lapack.dpotrf(span.T @ sums.observed @ span)
    if failed:
        triangle = _factor(span.T @ sums.information @ span)
    return span @ lapack.dpotrs(triangle, sums.score @ span)[0]


def _climb(
    problem: Problem,
    basis: Basis,
    start: np.ndarray,
    tolerance: float,
    span: np.ndarray | None = None,
    near: bool = False,
) -> LikelihoodMaximum:
    """Step to the maximum. Unless the start is `near` it, each step is checked by the deviance."""
    coefficients, sums = _possible_start(problem, basis, start, not near)
    first, rough = _factor(sums.information), tolerance == _START_TOLERANCE
    for count in range(_MAX_STEPS // 10 if near else _MAX_STEPS):
        triangle = _factor(sums.information)
        inverse = lapack.dtrtri(triangle)[0]
        loss = np.linalg.norm(np.sqrt(sums.information.diagonal()) * inverse.T, axis=1).max()
        if loss > _MAX_LOSS and span is None:  # the weight has gone to a part of the range
            precise = basis.precise or basis.mixing is not None or loss > 10 * _MAX_LOSS
            basis, change = mixed(basis, inverse, precise), inverse / inverse.diagonal()
            coefficients, first = linalg.solve_triangular(change, coefficients), first @ change
            if not (sums := _measured(problem, basis, coefficients, not near)).possible:
                break
            continue
        step, effects = _step(sums, span), triangle @ coefficients
        gain, drift = float(step @ sums.score), np.linalg.norm(first @ step)
        # The first effect is the constant's, which counts only as far as it limits the precision.
        size = math.hypot(1e-3 * effects[0], *effects[1:], math.sqrt(sums.pearson))
        # Rows that are predicted perfectly lose their weight, so only the first weights show that
        # the coefficients are running away.
        reach = math.hypot(np.linalg.norm(first @ coefficients), size)
        settled = drift <= max(tolerance, 1e-3) * reach
        if gain <= (tolerance * size) ** 2 and settled and (rough or sums.totals.size):
            return LikelihoodMaximum(basis, coefficients + step, triangle, sums)
        if drift**2 > 1e3 * gain and span is None:
            for direction in (step, coefficients):
                refuse_separation(
                    problem.family, problem.spec, problem.rows, basis, direction, first
                )
        # Each step's size is about the square of the one before.
        length, last = 1.0, not near or (gain <= tolerance * size**2 and not rough)
        if not near and problem.family.link.is_unitless and gain:
            length = min(_LONGEST_STEP * sums.totals[1] ** 0.5 / np.linalg.norm(triangle @ step), 1)
        for _ in range(20):
            ahead = _measured(
                problem, basis, coefficients + length * step, last, count >= _SCORING_STEPS
            )
            sound = ahead.possible and (
                near or ahead.totals[0] <= 1.001 * sums.totals[0] + 1e-9 * size**2
            )
            slope = step @ ahead.score if sound else -np.inf
            if slope >= -max(gain, (tolerance * size) ** 2) / 2:
                break
            length *= np.clip(gain / (gain - slope), 0.25, 0.9)  # it overshot the maximum
        else:
            break
        coefficients, sums = coefficients + length * step, ahead
    raise _unconverged(problem.family)


def _possible_start(
    problem: Problem, basis: Basis, start: np.ndarray, totals: bool
) -> tuple[np.ndarray, ScoringSums]:
    """Draw the start towards a constant until it gives every row a mean within the range."""
    family, flat = problem.family, np.zeros(basis.size)
    if basis.layout.has_constant:
        ends = _starting_mean(family, problem.survey, np.array(problem.survey.response_range))
        flat[0] = family.linear(ends.mean())
    for share in (1, 0.5, 0.1, 0):
        coefficients = flat + share * (start - flat)
        if (sums := _measured(problem, basis, coefficients, totals)).possible:
            return coefficients, sums
    raise _unconverged(family)


def _unconverged(family: Family) -> NoEstimate:
    if any(map(math.isfinite, family.domain)):
        safe = "logit" if family.is_binomial else "log"
        why = (
            f"the {family.link.title} link lets the mean leave its possible range, and the best "
            f"fit lies on the edge of it. Use the {safe} link, or fewer terms."
        )
    else:
        why = (
            "some coefficients keep growing, as when the terms all but separate the outcomes or "
            "a few rows are far from the rest. Lower the degree, or merge sparse levels."
        )
    return NoEstimate(f"The fit did not converge: {why}", "the fit does not converge")
