"""Ordinary and weighted least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polysym.design.rows import Design, Rows, Survey
from polysym.errors import DataError
from polysym.estimators.estimator import Estimator, Validation
from polysym.estimators.least_squares.validation import errors_on, leads, validate_nested
from polysym.inference.constant import centred, implicit_constant
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Inference, Solution, SumsOfSquares, functions_for, nonzero
from polysym.inference.statistics import statistics
from polysym.solve.folds import Folds, without_fold
from polysym.solve.ols import ReducedRows
from polysym.solve.refinement import refine


@dataclass(frozen=True, repr=False)
class LeastSquares(Estimator):
    """The default method."""

    title = ""  # a reader assumes it, and so is told only of other methods
    from_method = False
    takes_sigma = can_search = True
    criteria = "loo", "aic", "bic", "F"
    covariance_refusal = ""

    def describe(self) -> str:
        return ""

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        assert not design.spec.sigma or design.spec.sigma.is_plain  # or `suited` was passed over
        return with_covariance(least_squares(design), design.rows, cov)

    def validate(
        self, designs: Sequence[Design], folds: Folds, test: Rows | None, largest: Solution | None
    ) -> tuple[Solution, dict[int, Validation]]:
        """One fit serves every design that its leading columns span."""
        solution = least_squares(designs[-1])
        served = {k: own for k, own in enumerate(designs) if leads(own.spec, solution.spec)}
        sizes = [len(own.spec.columns) for own in served.values()]
        held_out = validate_nested(solution, list(served.values()), folds, _refitted)
        tested = errors_on(solution, test, sizes) if test else np.full(len(sizes), np.nan)
        found = {}
        for k, size, cross, single, rmse in zip(served, sizes, *held_out, tested, strict=True):
            own = _leading_statistics(solution, size)
            train_rmse = math.sqrt(own["ssr"] / solution.weight_sum)
            found[k] = Validation(own, train_rmse, cross, single, rmse)
        return solution, found


def least_squares(design: Design) -> Solution:
    found = refine(design)
    solution = Solution(
        design.spec,
        design.survey,
        found.basis,
        found.coefficients,
        found.estimates,
        found.precise,
        found.weight_sum,
        df_resid=design.survey.nobs - found.basis.size,
        scale=np.nan,
        squares=None,
        inference=Inference(found.reduced, np.nan, 0),
        method=LeastSquares(),
    )
    if (constant := implicit_constant(solution, design)) is not None:
        solution = replace(solution, implicit_constant=constant)
        if not np.ptp(design.survey.response_range):
            return with_squares(solution, 0.0, 0.0)
    effects = centred(solution, solution.effects)
    return with_squares(solution, found.ssr, float(effects @ effects))


def with_squares(solution: Solution, ssr: float, ess: float) -> Solution:
    """Fill in all that follows from the sums of squares, for errors that are normal."""
    survey, df = solution.survey, solution.df_resid
    scale, nobs, log = ssr / df if nonzero(df) else np.nan, survey.nobs, functions_for(df).log
    deviance = nobs * (log(2 * math.pi * ssr / nobs) + 1) if nonzero(ssr) else -math.inf
    reduced = solution.require_inference("likelihood").reduced
    inference = Inference(reduced, scale, df, (survey.log_weight_sum - deviance) / 2)
    if solution.spec.sigma:
        scale, inference = 1.0, known_inference(reduced, survey, ssr)
    return replace(solution, scale=scale, squares=SumsOfSquares(ssr, ess), inference=inference)


def known_inference(reduced: ReducedRows, survey: Survey, chi_square: float) -> Inference:
    """Return that of errors whose variances are the stated ones, whatever the scatter."""
    llf = (survey.log_weight_sum - survey.nobs * math.log(2 * math.pi) - chi_square) / 2
    return Inference(reduced, 1.0, math.inf, llf)


def _leading_statistics(solution: Solution, size: int) -> dict[str, float]:
    """Return the statistics of the fit to the first working columns alone."""
    effects, ssr = solution.effects, solution.require_least_squares("R²").ssr
    explained, missed = centred(solution, effects[:size]), effects[size:]
    smaller = replace(
        solution,
        df_resid=solution.survey.nobs - size,
        implicit_constant=solution.implicit_constant if len(explained) < size else None,
    )
    ess = float(explained @ explained) if solution.require_least_squares("R²").tss else 0.0
    return statistics(with_squares(smaller, ssr + float(missed @ missed), ess))


def _refitted(designs: Sequence[Design], folds: Folds, fold: int) -> list[tuple[Solution, float]]:
    """Fit nested models without a fold, while the rest can. Each has its loss on the fold."""
    found: list[tuple[Solution, float]] = []
    if not designs:
        return found
    training, held_out = without_fold(designs[0], folds, fold)
    for design in designs:
        try:
            solution = least_squares(replace(training, spec=design.spec))
        except DataError:
            break
        found.append((solution, LeastSquares().total_loss(solution, solution, held_out)[0]))
    return found
