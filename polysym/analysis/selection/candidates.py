"""Fitting every degree that the data can support, with as few fits as possible."""

from dataclasses import dataclass, field, replace

import numpy as np

from polysym.analysis.selection.nested import HeldOut, errors_on, validate
from polysym.analysis.selection.refit import squared_errors
from polysym.design.rows import Design, Rows
from polysym.errors import DataError, LimitError
from polysym.estimators.fitting import solve
from polysym.estimators.methods import Penalty
from polysym.estimators.penalties import held_out_errors
from polysym.formula.spec import Column
from polysym.inference.statistics import Goodness, goodness, leading_goodness
from polysym.solve.folds import Folds
from polysym.solve.least_squares import least_squares
from polysym.solve.solution import Solution

# Each ends the sentence "Degree 6 was skipped because".
TOO_MANY_TERMS = "the terms would pass the size limit"
_TOO_FEW_ROWS = "there are too few rows"
_TOO_FEW_VALUES = "the rows have too few distinct values"
_NOTHING_NEW = "that adds no terms"


@dataclass(frozen=True)
class Candidate:
    degree: int
    goodness: Goodness
    crossed: HeldOut
    singly: HeldOut | None  # leave-one-out
    test_rmse: float


@dataclass
class Field:
    """The degrees that were fitted, lowest first, and why each of the others was not."""

    candidates: list[Candidate] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    largest: Solution | None = None


def at_degree(design: Design, degree: int) -> Design:
    """Cut a design that was prepared at a higher degree down to this one."""
    return replace(design, spec=replace(design.spec, columns=_columns(design, degree)))


def least_squares_field(
    design: Design, degrees: list[int], folds: Folds, test: Rows | None
) -> Field:
    """One fit serves all the lower degrees, unless a fixed term outranks what they leave out."""
    found = Field()
    waiting = _distinct(design, degrees, found)
    while waiting:
        top = at_degree(design, waiting[-1])
        served = [degree for degree in waiting if _leads(top, degree)]
        sizes = [len(_columns(design, degree)) for degree in served]
        if sizes[-1] >= design.survey.nobs:
            found.skipped[waiting.pop()] = _TOO_FEW_ROWS
            continue
        try:
            solution = least_squares(top)
            crossed, singly = validate(solution, [at_degree(design, d) for d in served], folds)
        except (DataError, LimitError) as error:
            cause = TOO_MANY_TERMS if isinstance(error, LimitError) else _TOO_FEW_VALUES
            found.skipped[waiting.pop()] = cause
            continue
        tested = errors_on(solution, test, sizes) if test else np.full(len(sizes), np.nan)
        for k, degree in enumerate(served):
            own = leading_goodness(solution, sizes[k])
            found.candidates.append(Candidate(degree, own, crossed[k], singly[k], tested[k]))
        found.largest = found.largest or solution
        waiting = [degree for degree in waiting if degree not in served]
    found.candidates.sort(key=lambda candidate: candidate.degree)
    return found


def penalised_field(
    design: Design, degrees: list[int], folds: Folds, test: Rows | None, method: Penalty
) -> Field:
    """Each degree is validated at its own alpha, if the method leaves that to be chosen."""
    found = Field()
    for degree in _distinct(design, degrees, found):
        own = at_degree(design, degree)
        try:
            solution = solve(own, None, method)
            assert isinstance(solution.method, Penalty)
            crossed = HeldOut(*held_out_errors(own, solution.method, folds))
        except LimitError:
            found.skipped[degree] = TOO_MANY_TERMS
            continue
        test_rmse = np.nan
        if test:
            squares, weight = squared_errors(solution, test)
            test_rmse = (squares / weight) ** 0.5
        found.candidates.append(Candidate(degree, goodness(solution), crossed, None, test_rmse))
        found.largest = solution
    return found


def _columns(design: Design, degree: int) -> tuple[Column, ...]:
    return tuple([column for column in design.spec.columns if column.generated <= degree])


def _distinct(design: Design, degrees: list[int], found: Field) -> list[int]:
    """Return the degrees that each add a column, and record the others as skipped."""
    kept, size = [], 0
    for degree in degrees:
        size, before = len(_columns(design, degree)), size
        if size > before:
            kept.append(degree)
        else:
            found.skipped[degree] = _NOTHING_NEW
    return kept


def _leads(design: Design, degree: int) -> bool:
    """Whether a degree's model is spanned by leading columns of the design's working basis."""
    highest = max(column.degree for column in _columns(design, degree))
    return all(c.degree > highest for c in design.spec.columns if c.generated > degree)
