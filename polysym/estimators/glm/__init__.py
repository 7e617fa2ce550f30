"""Generalised linear models, which `family=` asks for. They equal `glm` in R.

statsmodels supplies the families, links, deviances and likelihoods. The reweighting is ours.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polysym.algebra.expression import Variable
from polysym.algebra.wide import Wide
from polysym.design.rows import Block, Design, Rows, Survey
from polysym.errors import DataError, advice, hint
from polysym.estimators.estimator import Estimator
from polysym.estimators.glm.scoring import Maximum, Problem, maximise, maximise_within
from polysym.formula.spec import Spec
from polysym.inference.constant import implicit_constant
from polysym.inference.covariances import Covariance
from polysym.inference.families import Family
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Inference, Solution
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import sweep


@dataclass(frozen=True, repr=False)
class GLM(Estimator):
    family: Family

    option = None
    covariance_refusal = ""
    selection_note = "Each error is the root of the mean deviance."

    @property
    def title(self) -> str:
        return self.family.distribution.title

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(["offset", "successes"] if self.family.is_binomial else ["offset"])

    @property
    def refusal(self) -> str:
        lacks = "sums of squares or normal residuals"
        if not self.family.distribution.has_likelihood:
            lacks = "sums of squares, normal residuals or likelihood"
        return (
            f"the {self.family.name} family has no {lacks}. Judge it by its deviance, with "
            "anova(), or on held-out rows with score()."
        )

    @property
    def criteria(self) -> tuple[str, ...]:
        return ("aic", "bic", "F") if self.family.distribution.has_likelihood else ("F",)

    def describe(self) -> str:
        own = self.family.distribution
        fixed = f" ({own.parameter} fixed at {self.family.parameter:g})" if own.parameter else ""
        how = "" if own.known_dispersion else "; the dispersion is from Pearson's residuals"
        return f"{own.title} family{fixed} with {self.family.link.title} link{how}."

    def __repr__(self) -> str:
        return f"family={self.family.name!r}"

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        return self.family.deviance_residuals(solution.fitted(block), block)

    def solve(self, design: Design, cov: Covariance | None = None) -> Solution:
        """Without `cov`, the fit is one of several that are being compared."""
        family, spec, survey = self.family, design.spec, design.survey
        _check_range(family, spec, survey)
        solution, fractional = self._solution(spec, survey, design.rows, maximise(family, design))
        if fractional and cov is not None and not cov.robust and spec.weights_label is None:
            raise _not_counts(family, spec)
        if not solution.basis.layout.has_constant:
            weigh = solution.with_working_weights
            weighed = replace(design, rows=design.rows.map(weigh), sample=weigh(design.sample))
            solution = replace(solution, implicit_constant=implicit_constant(solution, weighed))
        return solution if cov is None else with_covariance(solution, design.rows, cov)

    def refitted(self, solution: Solution, rows: Rows, span: np.ndarray) -> Solution:
        spec, survey = solution.spec, solution.survey
        found = maximise_within(Problem(self.family, spec, survey, rows), solution.basis, span)
        return self._solution(spec, survey, rows, found, span.shape[1])[0]

    def _solution(
        self, spec: Spec, survey: Survey, rows: Rows, found: Maximum, size: int | None = None
    ) -> tuple[Solution, bool]:
        """Also say whether a family of counts was given fractions."""
        own, basis = self.family.distribution, found.basis
        df, coefficients = (
            survey.nobs - (basis.size if size is None else size),
            Wide(found.coefficients),
        )
        scale = 1.0 if own.known_dispersion else found.pearson / df if df else np.nan
        inference = Inference(
            ReducedRows(found.triangle), scale, math.inf if own.known_dispersion else df
        )
        solution = Solution(
            spec,
            survey,
            basis,
            coefficients,
            basis.on_columns(coefficients),
            basis.precise,
            weight_sum=float(found.triangle[0, 0] ** 2),
            df_resid=df,
            scale=scale,
            squares=None,
            inference=inference,
            method=self,
            family=self.family,
        )
        total = partial(sweep, rows, len(basis.layout.products))
        deviance, fractions = total(partial(_deviance, solution)).tolist()
        if not basis.layout.has_constant:
            solution = replace(solution, weight_sum=total(partial(_working_weight, solution)))
        binary = self.family.is_binomial and not fractions
        llf = None
        if own.has_likelihood and binary:
            llf = -deviance / 2
        elif own.has_likelihood and not (
            fractions
            and own.known_dispersion
            and not (self.family.is_binomial and spec.weights_label)
        ):
            # As in R, an unknown dispersion is taken from the deviance here.
            dispersion = 1.0 if own.known_dispersion else deviance / survey.nobs
            llf = total(partial(_likelihood, solution, dispersion)) if dispersion else math.inf
        solution = replace(
            solution,
            spec=replace(spec, link=replace(self.family.link, of_event=binary)),
            inference=replace(inference, llf=llf),
            deviance=deviance,
        )
        return solution, bool(fractions) and own.known_dispersion


def _deviance(solution: Solution, piece: Block) -> np.ndarray:
    """Return the deviance, and the number of responses that are not whole."""
    family, y = solution.family, piece.response
    assert family is not None
    assert y is not None
    weights = 1.0 if piece.weights is None else piece.weights
    deviance = family.theirs.deviance(y, family.inner_mean(solution.fitted(piece)), weights)
    return np.array([max(deviance, 0.0), np.count_nonzero(y != np.rint(y))])


def _working_weight(solution: Solution, piece: Block) -> float:
    return solution.with_working_weights(piece).total_weight


def _likelihood(solution: Solution, dispersion: float, piece: Block) -> float:
    family = solution.family
    assert family is not None
    theirs, weights = copy(family.theirs), 1.0 if piece.weights is None else piece.weights
    if family.is_binomial:
        theirs.n, weights = weights, 1.0  # statsmodels keeps the trials on the family
    mean = family.inner_mean(solution.fitted(piece))
    return float(theirs.loglike(piece.response, mean, weights, scale=dispersion))


def _check_range(family: Family, spec: Spec, survey: Survey) -> None:
    own, (low, high), label = family.distribution, survey.response_range, spec.response_label
    if column := next(
        (c for c in spec.inputs if c.clock and Variable(c.name) == spec.response), None
    ):
        raise DataError(
            f"{column.name!r} holds {column.clock.kind}s. Give the response as numbers."
        )
    if family.is_binomial and (low < 0 or high > 1):
        raise DataError(
            f"A binomial response lies from 0 to 1, but {label!r} runs from {low:g} to {high:g}. "
            "For counts write cbind(successes, failures), neither of them negative; for codes, "
            "say which is the event, as in I(y == 2); and divide percentages by 100."
        )
    if low < own.lowest or (low == own.lowest and not own.reaches_lowest):
        bound = "cannot be negative" if own.reaches_lowest else "must be above 0"
        other = advice(", or use {}", hint("family", "quasipoisson")) if low == 0 else ""
        raise DataError(
            f"In the {family.name} family the response {bound}, but {label!r} reaches {low:g}. "
            + advice("Correct or leave out such rows{}.", other)
        )
    if low == high and low in family.ends:
        raise DataError(
            f"{label!r} is {low:g} in every fitted row, so its {family.link.title} has no "
            "estimate. Check the response, and any filter on the rows."
        )


def _not_counts(family: Family, spec: Spec) -> DataError:
    if family.is_binomial:
        cure = advice("For proportions, give the numbers of trials in {}", hint("weights"))
    else:
        cure = "For a rate, fit the count with offset(log(exposure))"
    quasi = hint("family", "quasibinomial" if family.is_binomial else "quasipoisson")
    return DataError(
        f"{spec.response_label!r} has values that are not whole, so the {family.name} family's "
        + advice("standard errors would be wrong. {}. Otherwise use {}, ", cure, quasi)
        + advice("or robust errors with {}.", hint("cov", "HC1"))
    )
