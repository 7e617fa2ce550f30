"""How well a model fits, by statsmodels' conventions."""

import math
from dataclasses import dataclass

from polysym.inference.linear import FTest, effects_test
from polysym.solve.constant import centred
from polysym.solve.solution import Solution


@dataclass(frozen=True)
class Goodness:
    """The statistics that follow from sums of squares. Only `rsquared` suits a penalised fit."""

    ssr: float
    tss: float  # centred if the model spans a constant
    nobs: int
    parameters: int
    has_constant: bool
    log_weight_sum: float

    @property
    def df_resid(self) -> int:
        return self.nobs - self.parameters

    @property
    def df_model(self) -> int:
        return self.parameters - self.has_constant

    @property
    def rsquared(self) -> float:
        """A constant response leaves nothing to explain, so its R² is NaN."""
        return 1 - self.ssr / self.tss if self.tss else math.nan

    @property
    def rsquared_adj(self) -> float:
        if self.df_resid <= 0:
            return math.nan
        return 1 - (1 - self.rsquared) * (self.nobs - self.has_constant) / self.df_resid

    @property
    def llf(self) -> float:
        if not self.ssr:
            return math.inf
        deviance = self.nobs * (math.log(2 * math.pi * self.ssr / self.nobs) + 1)
        return (self.log_weight_sum - deviance) / 2

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.llf

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.parameters - 2 * self.llf


def goodness(solution: Solution) -> Goodness:
    return Goodness(
        solution.ssr,
        solution.ssr + solution.ess,
        solution.survey.nobs,
        len(solution.estimates),
        solution.has_constant,
        solution.survey.log_weight_sum,
    )


def leading_goodness(solution: Solution, size: int) -> Goodness:
    """Return the statistics of the least-squares fit of the first working columns alone."""
    effects, survey = solution.effects, solution.survey
    explained, missed = centred(solution, effects[:size]), effects[size:]
    ssr = solution.ssr + float(missed @ missed)
    has_constant = len(explained) < size
    tss = solution.ssr + solution.ess
    if has_constant != solution.has_constant:
        tss = ssr + float(explained @ explained)
    return Goodness(ssr, tss, survey.nobs, size, has_constant, survey.log_weight_sum)


def overall_test(solution: Solution) -> FTest:
    """Test the model against its constant alone, or against zero if it spans none."""
    return effects_test(solution, slice(0, None))
