"""Choosing the degree: every candidate is judged on the same rows and the same folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from typing import Any

import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.selection import choice, tolerance
from polysym.analysis.selection.candidates import TOO_MANY_TERMS, fit_candidates
from polysym.analysis.selection.holdout import split
from polysym.analysis.selection.table import degree_table, replicates
from polysym.design.rows import Design
from polysym.errors import (
    DataError,
    FormulaError,
    LimitError,
    OptionError,
    advice,
    check_choice,
    hint,
    in_python,
    is_whole,
    listing,
)
from polysym.estimators import suited
from polysym.estimators.estimator import Estimator
from polysym.formula import limits
from polysym.formula.spec import Spec
from polysym.inference.covariances import Covariance
from polysym.inference.lack_of_fit import DECISIVE_DF
from polysym.solve.folds import make_folds

# `design.prepare.prepare`, with everything bound but `degree` and `check_estimable`.
Preparer = Callable[..., Design]
_CHOSEN = "Degree {} was chosen: {}."
_SELECT = hint("degree", "auto", "select_degree")
_DEGREES = in_python(", and give the degrees to try in degrees=")
_WRITE_BARE = advice('Write the variable alone, as in "y ~ x"{}.', _DEGREES)


@dataclass(frozen=True)
class Request:
    degrees: Any
    by: str
    folds: int
    test: Any
    seed: int
    cov: Covariance
    method: Estimator
    tolerance: float | None = None


@dataclass(frozen=True, eq=False)
class Selected:
    table: pd.DataFrame
    degree: int
    by: str
    reason: str
    notes: tuple[str, ...]
    fitted: Fitted


def select(prepared: Preparer, request: Request) -> Selected:
    asked, cov, method = _checked_degrees(request.degrees), request.cov, request.method
    whole, degrees = _highest_possible(prepared, asked)
    _refuse_written_powers(whole.spec)
    method = suited(method, whole)
    _check_criterion(request, method)
    folds = make_folds(whole.survey, cov.folds, request.folds, request.seed)
    design, test = split(whole, request.test, folds)
    folds = make_folds(design.survey, cov.folds, request.folds, request.seed)
    candidates = fit_candidates(design, degrees, folds, test, method)
    candidates.skipped.update(dict.fromkeys(asked[len(degrees) :], TOO_MANY_TERMS))

    def fit_at(degree: int) -> Fitted:
        # Prepared anew, so that its columns and notes are those that `ps.fit` would give.
        chosen = prepared(degree=degree)
        return Fitted(method.solve(chosen, cov), chosen)

    if candidates.largest is None:
        fit_at(asked[0])  # most causes have a more precise message there
        training = " left after test=" if design is not whole else ""
        raise DataError(
            f"Not even degree {asked[0]} can be judged on the {design.survey.nobs:,} rows"
            f"{training}, because {candidates.skipped[asked[0]]}. Add rows, or use fewer terms."
        )
    pure, copied = replicates(design, candidates.largest)
    table = degree_table(design, candidates, cov, pure, test is not None)
    if request.tolerance is not None:
        degree, why, fitted = tolerance.choose(table, fit_at, request.tolerance)
        fitted, reason = _noted(fitted, degree, "a tolerance"), _CHOSEN.format(degree, why)
        said = [*choice.limitations(table, candidates, "tolerance", folds), tolerance.NOTE]
        return Selected(table, degree, "tolerance", reason, tuple(said), fitted)
    degree, why = choice.choose(table, candidates, request.by, folds)
    # The lack-of-fit test needs real replicates, with independent errors.
    trusted = pure[1] >= DECISIVE_DF and folds.kind == "random" and not copied
    lack = table["lack_of_fit_p"].dropna() if trusted else pd.Series(dtype=float)
    sample = design.sample if folds.kind == "random" and method.independent_rows else None
    notes = [
        *choice.doubts(table, candidates, degree, lack, sample),
        *choice.limitations(table, candidates, request.by, folds),
    ]
    if isinstance(request.test, Real):
        notes.append(
            f"The table is of {design.survey.nobs:,} training rows; the chosen fit uses all "
            f"{whole.survey.nobs:,}."
        )
    notes += filter(None, [method.selection_note])
    fitted, reason = fit_at(degree), _CHOSEN.format(degree, why)
    name = choice.criterion_name(request.by, folds)
    return Selected(table, degree, request.by, reason, tuple(notes), _noted(fitted, degree, name))


def _noted(fitted: Fitted, degree: int, criterion: str) -> Fitted:
    return picked(fitted, f"The degree, {degree}, was", criterion)


def picked(fitted: Fitted, subject: str, criterion: str) -> Fitted:
    """Return a fit that says, wherever it is shown or saved, that the data chose its form."""
    solution = fitted.solution
    assert fitted.design is not None
    caveat = ", which its p-values and intervals do not allow for" if solution.inference else ""
    note = f"{subject} picked on these data by {criterion}{caveat}."
    spec = replace(solution.spec, notes=(*solution.spec.notes, note))
    return Fitted(replace(solution, spec=spec), replace(fitted.design, spec=spec))


def _checked_degrees(degrees: Any) -> list[int]:
    given = list(islice(degrees, 1000)) if isinstance(degrees, Iterable) else []
    if not given or not all(map(is_whole, given)):
        raise OptionError(
            f"degrees={degrees!r} must list whole numbers from 0 up, such as degrees=range(1, 7)."
        )
    limits.check_degree(int(max(given)), "The largest model")
    return sorted(set(map(int, given)))


def _check_criterion(request: Request, method: Estimator) -> None:
    check_choice("by", request.by, tuple(choice.CRITERIA))
    if request.tolerance is not None:
        tolerance.check(request.tolerance, request.by)
    if request.by == "test" and request.test is None:
        raise OptionError('by="test" needs test rows. Pass test= a table or a fraction, like 0.25.')
    if request.by not in ("cv", "cv_min", "test", *method.criteria):
        raise OptionError(
            f"by={request.by!r} holds for least squares, and not for {method!r}. "
            f"Use by={listing(['cv', 'test', *method.criteria], 'or', 8)}."
        )


def _highest_possible(prepared: Preparer, degrees: list[int]) -> tuple[Design, list[int]]:
    """Prepare at the highest degree that is within the limit on terms."""
    try:
        return prepared(degree=degrees[-1], check_estimable=False), degrees
    except LimitError:
        if len(degrees) == 1:
            raise
    except FormulaError:
        # If the formula is at fault at any degree, this says how.
        spec = prepared(degree=None, check_estimable=False).spec
        raise FormulaError(
            advice("{} raises a formula's bare numeric variables to each degree, ", _SELECT)
            + advice("and {} has none. {} ", repr(spec.formula), _WRITE_BARE)
            + "To try powers of a function such as log(x), make it a column."
        ) from None
    return _highest_possible(prepared, degrees[:-1])


def _refuse_written_powers(spec: Spec) -> None:
    """A power that stays at every degree would make the chosen degree a false one."""
    raised = {atom for c in spec.columns if c.generated for m, _ in c.polynomial for atom, _ in m}
    for column in spec.columns:
        powers = (pair for monomial, _ in column.polynomial for pair in monomial)
        if not column.generated and any(k > 1 and atom in raised for atom, k in powers):
            raise FormulaError(
                advice("{} adds the powers itself, and {} would ", _SELECT, repr(column.term))
                + advice("stay in the model at every degree. {}", _WRITE_BARE)
            )
