"""Fitting every degree that the data can support, with as few fits as the method needs."""

from dataclasses import dataclass, field, replace

from polysym.design.rows import Design, Rows
from polysym.errors import DataError, LimitError
from polysym.estimators.estimator import Estimator, NoEstimate, Validation
from polysym.formula.polynomial import ONE
from polysym.formula.spec import Column
from polysym.inference.solution import Solution
from polysym.solve.folds import Folds

# Each ends the sentence "Degree 6 was skipped because".
TOO_MANY_TERMS = "the terms would pass the size limit"
_TOO_FEW_ROWS = "there are too few rows"
_TOO_FEW_VALUES = "the rows have too few distinct values"
_NOTHING_NEW = "that adds no terms"


@dataclass
class Candidates:
    """The degrees that were fitted, lowest first, and why each of the others was not."""

    by_degree: dict[int, Validation] = field(default_factory=dict)
    skipped: dict[int, str] = field(default_factory=dict)
    largest: Solution | None = None


def fit_candidates(
    design: Design, degrees: list[int], folds: Folds, test: Rows | None, method: Estimator
) -> Candidates:
    """Work down from the highest degree, since its fit may serve the lower ones too."""
    found, size = Candidates(), 0
    waiting: dict[int, Design] = {}
    for degree in degrees:
        columns = tuple([column for column in design.spec.columns if column.generated <= degree])
        if not degree and design.spec.mixtures and not design.spec.absorbed:
            columns = (Column("Intercept", "Intercept", ONE), *columns)  # which the blends held
        if len(columns) <= size:
            found.skipped[degree] = _NOTHING_NEW
        elif method.needs_full_rank and len(columns) >= design.survey.nobs:
            found.skipped[degree] = _TOO_FEW_ROWS
        else:
            waiting[degree] = replace(design, spec=replace(design.spec, columns=columns))
        size = len(columns)
    while left := [d for d in waiting if d not in found.by_degree and d not in found.skipped]:
        try:
            solution, judged = method.validate(
                [waiting[d] for d in left], folds, test, found.largest
            )
        except (DataError, LimitError) as error:
            cause = TOO_MANY_TERMS if isinstance(error, LimitError) else _TOO_FEW_VALUES
            found.skipped[left[-1]] = error.cause if isinstance(error, NoEstimate) else cause
            continue
        found.by_degree |= {left[k]: validation for k, validation in judged.items()}
        found.largest = found.largest or solution
    found.by_degree = dict(sorted(found.by_degree.items()))
    return found
