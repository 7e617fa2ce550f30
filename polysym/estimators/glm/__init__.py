"""Generalised linear models, which `family=` asks for. They equal `glm` in R.

statsmodels supplies the families, links, deviances and likelihoods. The reweighting is ours.
"""

import math
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Variable
from polysym.algebra.wide import Wide
from polysym.design.rows import Block, Design, Rows, Survey
from polysym.errors import DataError, ModelError, advice, hint
from polysym.estimators.estimator import Estimator
from polysym.estimators.glm.dispersion import overdispersion
from polysym.estimators.glm.scoring import LikelihoodMaximum, Problem, maximise, maximise_within
from polysym.formula.spec import Spec
from polysym.inference.constant import implicit_constant
from polysym.inference.covariances import Covariance
from polysym.inference.families import Family
from polysym.inference.finding import Finding
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Inference, Solution
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import sweep


@dataclass(frozen=True, repr=False)
class GLM(Estimator):
    family: Family

    from_method = False
    can_search = True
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
            f"the {self.family.distribution.adjective} family has no {lacks}. Judge it by its "
            "deviance, with anova(), or on held-out rows with score()."
        )

    @property
    def criteria(self) -> tuple[str, ...]:
        return ("aic", "bic", "F") if self.family.distribution.has_likelihood else ("F",)

    def describe(self) -> str:
        own = self.family.distribution
        fixed = f" ({own.parameter} fixed at {self.family.parameter:g})" if own.parameter else ""
        how = "" if own.known_dispersion else "; the dispersion is from Pearson's residuals"
        return f"{own.title} family{fixed} with {self.family.link.title} link{how}."

    def describe_weights(self, solution: Solution, write: Callable[..., str]) -> str:
        label = write(solution.spec.weights)
        trials = self.family.is_binomial and not solution.spec.is_yes_or_no
        return f"The numbers of trials are {label}." if trials else f"Weighted by {label}."

    def findings(self, solution: Solution, block: Block | None) -> list[Finding]:
        return overdispersion(self.family, solution, block) if block else []

    def deviations(self, solution: Solution, block: Block) -> np.ndarray:
        """Scale each by the dispersion of the other rows, so that overdispersion is no outlier."""
        squares = solution.weighted_residuals(block) ** 2
        others = (squares.sum() - squares) / max(block.size - solution.basis.size - 1, 1)
        least = 1.0 if self.family.distribution.known_dispersion else 1e-12 * squares.max()
        return self.errors(solution, solution, block) / np.sqrt(np.maximum(others, least))

    def in_statsmodels(self, solution: Solution, table: Callable[[], Any]) -> Any:
        from statsmodels.genmod import generalized_linear_model as theirs

        block, endog, exog = table()
        if solution.cov.robust:
            raise ModelError(
                "statsmodels builds a family's robust errors in another way, so they would not be "
                "this fit's. Use coefficients(), or fit without cov=."
            )
        offset, weights = block.offset(solution.spec) + np.zeros(block.size), block.weights
        if self.family.is_binomial and weights is not None:
            endog, weights = pd.concat([endog * weights, (1 - endog) * weights], axis=1), None
        start = np.linalg.lstsq(exog, solution.fitted(block) - offset, rcond=None)[0]
        weights = None if weights is None else weights.copy()
        model = theirs.GLM(endog, exog, deepcopy(self.family.theirs), offset, var_weights=weights)
        known = self.family.distribution.known_dispersion
        return model.fit(start, scale=None if known else "X2", use_t=not known)

    def __repr__(self) -> str:
        return f"family={self.family.name!r}"

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        return self.family.deviance_residuals(solution.fitted(block), block)

    def solve(self, design: Design, cov: Covariance | None = None) -> Solution:
        """Without `cov`, the fit is one of several that are being compared."""
        family, spec, survey = self.family, design.spec, design.survey
        _check_range(family, spec, survey)
        found, own = maximise(family, design), family.distribution
        solution = self._solution(
            Problem(family, spec, survey, design.rows), found, found.basis.size
        )
        fractional, weighted = own.known_dispersion and found.sums.totals[2], spec.weights_label
        if fractional and not weighted and cov is not None and not cov.robust:
            raise _not_counts(family, spec)
        if own.has_likelihood and (not fractional or (weighted and family.is_binomial)):
            llf = self._llf(solution, design.rows)
            solution = replace(solution, inference=replace(solution.require_inference(""), llf=llf))
        if not solution.basis.layout.has_constant:
            weigh = solution.with_working_weights
            weighed = replace(design, rows=design.rows.map(weigh), sample=weigh(design.sample))
            solution = replace(solution, implicit_constant=implicit_constant(solution, weighed))
        return solution if cov is None else with_covariance(solution, design.rows, cov)

    def refitted(self, solution: Solution, rows: Rows, span: np.ndarray) -> Solution:
        problem = Problem(self.family, solution.spec, solution.survey, rows)
        return self._solution(
            problem, maximise_within(problem, solution.basis, span), span.shape[1]
        )

    def _solution(self, problem: Problem, found: LikelihoodMaximum, size: int) -> Solution:
        own, basis, coefficients = self.family.distribution, found.basis, Wide(found.coefficients)
        (deviance, weight_sum, fractions), df = (
            found.sums.totals.tolist(),
            problem.survey.nobs - size,
        )
        scale = 1.0 if own.known_dispersion else found.sums.pearson / df if df else np.nan
        link = replace(self.family.link, of_event=self.family.is_binomial and not fractions)
        return Solution(
            replace(problem.spec, link=link),
            problem.survey,
            basis,
            coefficients,
            basis.on_columns(coefficients),
            basis.precise,
            weight_sum,
            df_resid=df,
            scale=scale,
            squares=None,
            inference=Inference(
                ReducedRows(found.triangle), scale, math.inf if own.known_dispersion else df
            ),
            method=self,
            family=self.family,
            deviance=deviance,
        )

    def _llf(self, solution: Solution, rows: Rows) -> float:
        deviance, link = solution.deviance or 0.0, solution.spec.link
        if link and link.of_event:  # a perfect fit would have a likelihood of 1
            return -deviance / 2
        # As in R, an unknown dispersion is taken from the deviance here.
        known = self.family.distribution.known_dispersion
        if not (dispersion := 1.0 if known else deviance / solution.survey.nobs):
            return math.inf
        summarise = partial(_likelihood, self.family, solution, dispersion)
        return sweep(rows, len(solution.basis.layout.products), summarise)


def _likelihood(family: Family, solution: Solution, dispersion: float, piece: Block) -> float:
    theirs, weights = copy(family.theirs), 1.0 if piece.weights is None else piece.weights
    if family.is_binomial:
        theirs.n, weights = weights, 1.0  # statsmodels keeps the trials on the family
    mean = family.inner_mean(solution.fitted(piece))
    return float(theirs.loglike(piece.response, mean, weights, scale=dispersion))


def _check_range(family: Family, spec: Spec, survey: Survey) -> None:
    own, (low, high), label = family.distribution, survey.response_range, spec.response_label
    for column in spec.inputs:
        if column.clock and Variable(column.name) == spec.response:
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
            f"In the {own.adjective} family the response {bound}, but {label!r} reaches {low:g}. "
            + advice("Correct or leave out such rows{}.", other)
        )
    if low == high and low in family.ends:
        raise DataError(
            f"{label!r} is {low:g} in every fitted row, so its {family.link.title} has no "
            "estimate. Check the response, and any filter on the rows."
        )


def _not_counts(family: Family, spec: Spec) -> DataError:
    cure = "For a rate, fit the count with offset(log(exposure))"
    if family.is_binomial:
        cure = advice("For proportions, give the numbers of trials in {}", hint("weights"))
    quasi = hint("family", "quasibinomial" if family.is_binomial else "quasipoisson")
    return DataError(
        f"{spec.response_label!r} has values that are not whole, so the family's "
        + advice("standard errors would be wrong. {}. Otherwise use {}, ", cure, quasi)
        + advice("or robust errors with {}.", hint("cov", "HC1"))
    )
