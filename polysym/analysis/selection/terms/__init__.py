"""Choosing terms: every model is judged on the same rows, and keeps its lower terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.extrapolation.ellipsoid import Ellipsoid, enclosing
from polysym.analysis.extrapolation.support import graded
from polysym.analysis.fitted import Fitted
from polysym.analysis.selection import Preparer, picked
from polysym.analysis.selection.terms.judge import Judge, Refitter
from polysym.analysis.selection.terms.search import SearchPath, TermSearch
from polysym.analysis.selection.terms.space import TermSet, TermSpace
from polysym.design.narrowing import narrowed
from polysym.design.rows import Design
from polysym.errors import (
    DataError,
    FormulaError,
    LimitError,
    OptionError,
    advice,
    hint,
    listing,
)
from polysym.estimators import suited
from polysym.estimators.estimator import Estimator
from polysym.formula.coefficient_names import CoefficientNames
from polysym.formula.formula import Formula
from polysym.formula.source import quote
from polysym.formula.spec import Spec
from polysym.formula.writing import sides, sum_of_terms
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Solution

# What `by=` takes, and what each needs among an estimator's `criteria`.
CRITERIA = {"bic": "bic", "aic": "aic", "aicc": "aic", "press": "loo", "p": "F"}
NAMES = {"bic": "BIC", "aic": "AIC", "bicc": "BICc", "aicc": "AICc", "press": "PRESS"}
_MOST_COLUMNS = 1_000
_SHOWN = ("deviance", "rsquared", "rsquared_adj", "rsquared_pred", "press", "aic", "bic")


@dataclass(frozen=True, eq=False)
class SelectedTerms:
    table: pd.DataFrame
    changes: list[tuple[list[str], list[str]]]  # the terms that each row adds and drops
    terms: tuple[str, ...]
    column: str  # of the table, that decided
    alpha: float
    from_largest: bool
    exact: bool
    reason: str
    notes: tuple[str, ...]
    candidates: Spec
    fitted: Fitted


def choose_terms(
    formula: Formula, design: Design, by: str, keep: Any, alpha: float, cov: Covariance, method: Any
) -> SelectedTerms:
    method, nobs = suited(method, design), design.survey.nobs
    _check_criterion(by, method)
    space = TermSpace(design)

    def fit(terms: TermSet) -> Fitted:
        chosen = narrowed(design, space.columns_of(terms), _written(formula, space, terms))
        return Fitted(method.solve(chosen, cov), chosen)

    kept = space.constant | space.holding(_kept_columns(design.spec, keep))
    if not (smallest := space.model(kept)) or smallest.size >= nobs:
        fit(kept)  # most causes have a more precise message there
        raise DataError(f"The terms that must stay use up all {nobs:,} rows. Keep fewer.")
    # Near a perfect fit, every criterion rewards one more term.
    saturable = space.rank >= nobs
    by += "c" * (saturable and by in ("aic", "bic"))
    judge = Judge(space, by)
    if by != "press" and (not method.is_projection(design) or (by == "p" and cov.robust)):
        judge = Refitter(space, by, method, cov if by == "p" else CLASSICAL)
    search = TermSearch(
        judge, smallest, max(2 * nobs // 3, smallest.size) if saturable else nobs - 1
    )
    found = search.by_tests(alpha) if by == "p" else search.by_score()
    best, free = found.steps[-1], len(space.labels) - len(kept)
    terms = tuple(_labels(space, best.terms))
    if not best.size:
        raise DataError(f"None of the {free:,} candidate terms earns a place, so no model is left.")
    fitted = fit(best.terms)
    if by != "p" and judge.scores([best])[0] == np.inf:
        raise DataError(
            f"No model here has a {NAMES[by]}: the rows are too few, one decides its own fitted "
            + advice("value, or there is no likelihood. Use {}.", _by("p"))
        )
    name = NAMES.get(by, f"p-values at {alpha:g}")
    return SelectedTerms(
        *_table(judge, found, fitted.solution),
        terms,
        "p_value" if by == "p" else by,
        alpha,
        found.steps[0].size > smallest.size,
        found.how == "exact",
        f"{len(best.terms - kept):,} of {free:,} candidate terms were chosen by {name}. "
        + _HOW[found.how],
        tuple(_notes(search, best.terms, saturable, cov)),
        design.spec,
        replace(
            picked(fitted, "The terms were", f"{name} from {free:,} candidates"),
            candidates=_all_variables(design, fitted.solution),
        ),
    )


def _all_variables(design: Design, chosen: Solution) -> Ellipsoid | None:
    """Keep where the runs were in the dropped variables too: other responses may need those."""
    survey = design.survey
    names = graded(design.spec, survey, design.spec.mixtures)
    if set(names) <= set(chosen.survey.ranges) or not 1 < len(names) < survey.nobs:
        return None
    return enclosing(names, survey.means, survey.ranges, design.sample)


_HOW = {
    "exact": "The search was exact: no other model that keeps its lower terms does better.",
    "stepwise": "The search was stepwise: no one step does better, but another model may.",
    "backward": "The search was stepwise, backward: the weakest term that no other contains was "
    "dropped until all such were significant.",
}


def candidates(prepared: Preparer, degree: int | None) -> Design:
    try:
        design = prepared(degree=degree)
    except FormulaError:
        if degree != 2:  # the default, which leaves alone a formula with nothing to raise
            raise
        design = prepared()
    if (size := len(design.spec.columns)) > _MOST_COLUMNS:
        lasso = hint("method", "lasso", "ps.fit with method=ps.Lasso()")
        raise LimitError(
            f"The candidates have {size:,} coefficients, and the limit for a search is "
            + advice("{}. Lower the degree, or use {}.", f"{_MOST_COLUMNS:,}", lasso)
        )
    return design


def _by(name: str) -> str:
    return hint("select", name, f'by="{name}"')


def _check_criterion(by: str, method: Estimator) -> None:
    if CRITERIA[by] not in method.criteria:
        usable = [name for name, needed in CRITERIA.items() if needed in method.criteria]
        cure = advice("Use {}.", _by(usable[0])) if usable else "Choose by least squares."
        raise OptionError(
            advice("{} cannot choose the terms of a fit with {}. ", _by(by), repr(method)) + cure
        )


def _kept_columns(spec: Spec, keep: Any) -> list[int]:
    keep = [keep] if isinstance(keep, str) else keep
    if not isinstance(keep, Sequence) or not all(isinstance(name, str) for name in keep):
        raise OptionError(f'keep={keep!r} must name terms, as in keep=["block", "a:b"].')
    names = CoefficientNames(spec)
    return [j for name in keep for j in names.columns(name)]


def _labels(space: TermSpace, terms: TermSet) -> list[str]:
    """Name some terms in the order of the formula, without the intercept."""
    order = sorted(terms, key=lambda term: space.members[term][0])
    return [space.labels[term] for term in order if space.labels[term] != "Intercept"]


def _written(formula: Formula, space: TermSpace, terms: TermSet) -> str:
    spec, effects = space.design.spec, " + ".join(map(quote, formula.absorbed))
    right = sum_of_terms(spec.columns[j] for j in sorted(space.columns_of(terms)))
    right += f" + {formula.offset.label}" if formula.offset else ""
    return f"{sides(spec.formula)[0]} ~ {right}" + (effects and f" | {effects}")


def _table(judge: Judge, found: SearchPath, chosen: Solution) -> tuple[pd.DataFrame, list[Any]]:
    space, models = judge.space, [*found.steps, *filter(None, [found.refused])]
    pairs = list(zip([models[0], *models], models, strict=False))
    changes = [
        (_labels(space, b.terms - a.terms), _labels(space, a.terms - b.terms)) for a, b in pairs
    ]
    figures = pd.DataFrame(judge.statistics(models, chosen))
    table = pd.DataFrame([map(", ".join, each) for each in changes], columns=["added", "dropped"])
    table["coefficients"] = [model.size for model in models]
    table = table.join(figures.filter(_SHOWN))
    if judge.by in ("aicc", "bicc"):
        table[judge.by] = judge.penalty(judge.nobs - figures["df_resid"]) - 2 * figures["llf"]
    if judge.by == "p":
        nested = (sorted(pair, key=lambda model: model.size) for pair in pairs[1:])
        table["p_value"] = [np.nan, *(judge.p_value(*pair) for pair in nested)]
    table["chosen"] = table.index == len(found.steps) - 1
    return table.rename_axis("step"), changes


def _notes(search: TermSearch, terms: TermSet, saturable: bool, cov: Covariance) -> Iterator[str]:
    space, judge = search.space, search.judge
    if saturable:
        yield (
            f"The candidates could fit any {judge.nobs:,} rows, so models were held to "
            f"{search.most:,} coefficients"
            + ", and the criterion was corrected for small samples" * (judge.by in ("aicc", "bicc"))
            + ". Some terms may be there by chance: confirm them with new rows."
        )
    if judge.passed_over:
        yield (
            "Some models could not be fitted or judged, and were passed over. A level with one row "
            "or cluster can cause that, as can terms that separate the outcomes."
        )
    if space.rank < space.columns.shape[1]:
        yield from _aliases(space, terms)
    if space.basis.layout.has_constant and not space.basis.layout.complete:
        yield "The formula lacks some lower terms, so the choice depends on where zero lies."
    if cov.robust and judge.by != "p":
        ignored = "scatter alike" if cov.independent else "are independent"
        yield f"{NAMES[judge.by]} assumes that the rows {ignored}. P-values need not."


def _aliases(space: TermSpace, terms: TermSet) -> Iterator[str]:
    pairs, impossible = [], []
    for other, label in enumerate(space.labels):
        if other in terms:
            continue
        if not space.model(space.constant | space.below[other] | {other}):
            impossible.append(label)
        elif own := terms.intersection(space.aliases(terms, other) or ()):
            pairs.append(f"{listing(_labels(space, own))} from {label!r}")
    if pairs:
        more = f"; and {len(pairs) - 12:,} more" * (len(pairs) > 12)
        yield f"Some chosen terms have aliases. The rows cannot tell {'; '.join(pairs[:12])}{more}."
    if impossible:
        yield f"The rows cannot estimate {listing(impossible, 'or', 12)} in any model."
