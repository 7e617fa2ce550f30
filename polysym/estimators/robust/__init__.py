"""Fits that resist outliers. statsmodels supplies the norms.

Its own `RLM` needs the whole design in raw columns, so the reweighting is ours, in the working
basis and on the shared reduction.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from polysym.design.rows import Block, Design
from polysym.errors import check_choice
from polysym.estimators.estimator import Estimator, NoEstimate
from polysym.estimators.robust import huber, mm
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Solution

_KINDS: dict[str, Any] = {"mm": mm, "huber": huber}


@dataclass(frozen=True, repr=False)
class Robust(Estimator):
    """Resist outliers, by giving less weight to rows with large residuals.

    There must be more than twice as many rows as coefficients. If most lie exactly on the curve,
    `sigma` is 0 and there are no standard errors. Tests are Wald's, which take the good rows'
    errors to be independent and alike. Prediction limits are for a new row that is no outlier.

    Parameters
    ----------
    kind : {"mm", "huber"}, default "mm"
        `"mm"` resists up to half the rows being wrong, in the predictors or the response. `"huber"`
        is quicker and streams, but resists only outliers in the response.
    seed : int, default 0
        Of the random search that starts an MM fit, on about 1,000 rows if there are more. With
        dozens of terms and many outliers it can miss the best start, so compare seeds.

    Notes
    -----
    MM equals `lmrob(cov = ".vcov.w")` in R's robustbase. Its weights are Tukey's bisquare, which is
    0 past 4.685 `sigma`, and `sigma` is the S-estimate of scale.

    Huber's fit equals `rlm` in MASS, run to convergence. Its weights are 1 up to 1.345 `sigma` and
    then fall, and `sigma` is the median absolute residual over 0.6745.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [2.1, 3.9, 6.2, 7.8, 40, 12.1, 13.8, 16.2]}
    >>> ps.fit("y ~ x", data, method=ps.Robust()).params["x"].round(2).item()
    2.0
    """

    kind: Literal["mm", "huber"] = "mm"
    seed: int = 0
    criteria = ("F",)
    refusal = (
        "it is a robust fit, which has no sums of squares or likelihood, and has standard errors "
        "only if most of its rows scatter about it. Judge it with score(), or fit without method=."
    )

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, list(_KINDS))
        self._check("seed", Integral, 0)

    @property
    def title(self) -> str:
        return _KINDS[self.kind].TITLE

    @property
    def resists_leverage(self) -> bool:
        return self.kind == "mm"

    @property
    def selection_note(self) -> str:
        loss = _KINDS[self.kind].LOSS
        return f"The errors are by {loss}, so an outlier counts for less than its square."

    def describe(self) -> str:
        return _KINDS[self.kind].DESCRIPTION

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        """The norm's loss: the squared error near the fit, and less beyond."""
        residuals, spread = solution.weighted_residuals(block), np.sqrt(largest.scale)
        if not spread:
            return residuals
        return spread * np.sqrt(2 * _KINDS[self.kind].loss(residuals / spread))

    def robustness_weights(self, solution: Solution, block: Block) -> np.ndarray:
        residuals = solution.weighted_residuals(block)
        if not solution.scale:
            return 1.0 * solution.is_rounding(1e-4 * residuals**2)
        return _KINDS[self.kind].weights(residuals / np.sqrt(solution.scale))

    def working_weights(self, solution: Solution, block: Block) -> np.ndarray | None:
        if not self.resists_leverage:
            return block.weights
        given = 1.0 if block.weights is None else block.weights
        return given * self.robustness_weights(solution, block)

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        size, nobs = len(design.spec.columns), design.survey.nobs
        if nobs <= 2 * size:  # the scale would shrink towards zero, and every test would pass
            raise NoEstimate(
                f"A robust fit of {size} coefficients needs at least {2 * size + 1} "
                f"rows, and has {nobs}: it could pass through half of them, and take "
                "the rest for outliers. Use fewer terms, add rows, or fit by least squares.",
                "there are too few rows",
            )
        return replace(_KINDS[self.kind].solve(design, self.seed), method=self)
