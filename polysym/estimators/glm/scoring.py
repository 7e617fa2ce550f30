"""Fisher's scoring in the working basis: a pass over the rows for each step.

statsmodels' own `GLM.fit` needs the whole design in memory, and loses its digits in calendar years.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from polysym.basis.working import Basis
from polysym.design.rows import Block, Design, Rows, Survey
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
_TOLERANCE, _LARGE_TOLERANCE, _START_TOLERANCE = 1e-11, 1e-9, 1e-3
_MAX_STEPS = 300
_MAX_LOSS = 300.0  # the growth of rounding errors, past which the columns are mixed again
_ROWS_PER_TERM = 30  # in a sample that is to give the start


@dataclass(frozen=True)
class Maximum:
    basis: Basis
    coefficients: np.ndarray
    triangle: np.ndarray  # R, where R'R is the information at a dispersion of 1
    pearson: float  # the sum of the squares of Pearson's residuals


@dataclass(frozen=True)
class Problem:
    family: Family
    spec: Spec
    survey: Survey
    rows: Rows


def maximise(family: Family, design: Design) -> Maximum:
    """Fit a large table's sample first, which saves most of the passes over its rows."""
    problem, sample = Problem(family, design.spec, design.survey, design.rows), design.sample
    if sample.size == design.survey.nobs:
        return _from_scratch(problem, design, _TOLERANCE)
    if sample.size >= _ROWS_PER_TERM * len(design.spec.columns):
        with suppress(DataError):  # the sample may lack a rare level, or its few events
            few = replace(design, rows=Rows(InMemory((sample, None))))
            with borrowed_threads():  # BLAS's, once woken, would spin during the passes
                start = _from_scratch(replace(problem, rows=few.rows), few, _START_TOLERANCE)
            return _climb(problem, start.basis, start.coefficients, _LARGE_TOLERANCE)
    return _from_scratch(problem, design, _LARGE_TOLERANCE)


def maximise_within(problem: Problem, basis: Basis, span: np.ndarray) -> Maximum:
    """Fit the smaller model whose working coefficients are combinations of `span`'s columns."""
    rows = problem.rows.map(partial(_first_guess, problem.family, problem.spec, problem.survey))
    sums = sweep(rows, len(basis.layout.products), partial(gram, basis, 0.0))
    return _climb(problem, basis, _step(sums, span), _LARGE_TOLERANCE, span)


def _from_scratch(problem: Problem, design: Design, tolerance: float) -> Maximum:
    """The first step is least squares, which also settles the basis and its rank."""
    guess = partial(_first_guess, problem.family, problem.spec, problem.survey)
    found = factorise(replace(design, rows=design.rows.map(guess), sample=guess(design.sample)))
    start = found.start.high + found.inverse @ (found.last_column[:-1] @ found.inverse)
    return _climb(problem, found.basis, start, tolerance)


def _starting_mean(family: Family, survey: Survey, y: np.ndarray) -> np.ndarray:
    if family.is_binomial:
        return family.theirs.starting_mu(y)
    if 0 in family.ends and survey.response_range[0] <= 0:
        return np.maximum(y, 0) + 0.1 * min(max(map(abs, survey.response_range)), 1)
    return y


def _first_guess(family: Family, spec: Spec, survey: Survey, block: Block) -> Block:
    """Return the rows with the working response and weights of means close to their own values."""
    assert block.response is not None
    linear = family.linear(_starting_mean(family, survey, block.response))
    roots, residuals = family.weighed(linear, block)
    working = linear + residuals / roots - block.offset(spec)
    return replace(block, response=working, weights=roots * roots)


def _sums(
    family: Family, spec: Spec, basis: Basis, coefficients: np.ndarray, piece: Block
) -> np.ndarray:
    """Return the information, bordered by the score and Pearson's statistic."""
    columns = np.empty((basis.size + 1, piece.size))
    linear = np.dot(coefficients, basis.evaluate(piece, out=columns[:-1]))
    if spec.offset is not None:
        linear += piece.offset(spec)
    roots, columns[-1] = family.weighed(linear, piece)
    columns[:-1] *= roots
    return inner_products(columns)


def _measured(problem: Problem, basis: Basis, coefficients: np.ndarray) -> np.ndarray:
    summarise = partial(_sums, problem.family, problem.spec, basis, coefficients)
    with np.errstate(all="ignore"):
        return sweep(problem.rows, len(basis.layout.products), summarise)


def _factor(information: np.ndarray) -> np.ndarray:
    return cholesky(information, np.sqrt(information.diagonal()))[0]


def _step(sums: np.ndarray, span: np.ndarray | None) -> np.ndarray:
    if span is None:
        return linalg.cho_solve((_factor(sums[:-1, :-1]), False), sums[-1, :-1])
    if not span.size:
        return np.zeros(len(span))
    triangle = _factor(span.T @ sums[:-1, :-1] @ span)
    return span @ linalg.cho_solve((triangle, False), sums[-1, :-1] @ span)


def _climb(
    problem: Problem,
    basis: Basis,
    start: np.ndarray,
    tolerance: float,
    span: np.ndarray | None = None,
) -> Maximum:
    coefficients, sums = _possible_start(problem, basis, start)
    first = _factor(sums[:-1, :-1])
    for _ in range(_MAX_STEPS):
        triangle = _factor(sums[:-1, :-1])
        inverse = lapack.dtrtri(triangle)[0]
        loss = np.linalg.norm(np.sqrt(sums.diagonal()[:-1, None]) * inverse, axis=0).max()
        if loss > _MAX_LOSS and span is None:  # the weight has gone to a part of the range
            precise = basis.precise or basis.mixing is not None or loss > 10 * _MAX_LOSS
            basis, change = mixed(basis, inverse, precise), inverse / inverse.diagonal()
            coefficients, first = linalg.solve_triangular(change, coefficients), first @ change
            sums = _measured(problem, basis, coefficients)
            if not np.isfinite(sums).all():
                break
            continue
        step = _step(sums, span)
        gain, drift = float(step @ sums[-1, :-1]), np.linalg.norm(first @ step)
        size = math.hypot(np.linalg.norm(triangle @ coefficients), math.sqrt(sums[-1, -1]))
        # Rows that are predicted perfectly lose their weight, so only the first weights show that
        # the coefficients are running away.
        settled = drift <= 1e-3 * math.hypot(np.linalg.norm(first @ coefficients), size)
        if gain <= (tolerance * size) ** 2 and settled:
            return Maximum(basis, coefficients + step, triangle, float(sums[-1, -1]))
        if drift**2 > 1e3 * gain and span is None:
            for direction in (step, coefficients):
                refuse_separation(
                    problem.family, problem.spec, problem.rows, basis, direction, first
                )
        length = 1.0
        while length > 1e-8:
            ahead = _measured(problem, basis, coefficients + length * step)
            slope = step @ ahead[-1, :-1] if np.isfinite(ahead).all() else -np.inf
            if slope >= -gain / 2:
                break
            length *= np.clip(gain / (gain - slope), 0.25, 0.9)  # it overshot the maximum
        else:
            break
        coefficients, sums = coefficients + length * step, ahead
    raise _unconverged(problem.family)


def _possible_start(
    problem: Problem, basis: Basis, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the start towards a constant until it gives every row a mean within the range."""
    family, flat = problem.family, np.zeros(basis.size)
    if basis.layout.has_constant:
        ends = _starting_mean(family, problem.survey, np.array(problem.survey.response_range))
        flat[0] = family.linear(ends.mean())
    for share in (1, 0.5, 0.1, 0):
        coefficients = flat + share * (start - flat)
        if np.isfinite(sums := _measured(problem, basis, coefficients)).all():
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
