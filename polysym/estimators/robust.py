"""Huber's M-estimator, by iteratively reweighted least squares. It equals `rlm` in R's MASS.

statsmodels supplies the norm and the scale. Its own `RLM` needs the whole design in memory, so the
reweighting is ours, in the working basis and on the shared reduction.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from polysym.design.rows import Block, Design
from polysym.errors import ConvergenceWarning, DataError, check_choice, warn
from polysym.estimators.estimator import Estimator
from polysym.estimators.least_squares import least_squares
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Inference, Solution
from polysym.solve.reduction import gram, sweep

_TUNING = 1.345  # 95% as efficient as least squares where the errors are normal
_NORMAL_MAD = 0.6745  # to the digits that R uses
_TOLERANCE = 1e-9  # on a step, in standard errors
_MAX_STEPS = 2000


@dataclass(frozen=True, repr=False)
class Robust(Estimator):
    """Resist outliers in the response, by giving less weight to rows with large residuals.

    Parameters
    ----------
    kind
        `"huber"`: Huber's M-estimator, with the median absolute residual for its scale.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [2.1, 3.9, 6.2, 7.8, 40, 12.1, 13.8, 16.2]}
    >>> print(ps.fit("y ~ x", data, method=ps.Robust("huber")).equation())
    y = 2.0054*x + 0.032362
    """

    kind: str

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ["huber"])

    @property
    def title(self) -> str:
        return "Huber"

    @property
    def refusal(self) -> str:
        return (
            "it is a robust fit, which has no sums of squares or likelihood, and has standard "
            "errors only if most of its rows scatter about it. Judge it with score(), or fit "
            "without method=."
        )

    @property
    def criteria(self) -> tuple[str, ...]:
        return ("F",)

    @property
    def selection_note(self) -> str:
        return "The errors are by Huber's loss, so an outlier counts for less than its square."

    def describe(self) -> str:
        return (
            f"Huber's robust M-estimator (tuning constant {_TUNING}); the residual SD is estimated "
            "from the median absolute residual."
        )

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        """Huber's loss: the squared error near the fit, and in step with the error beyond."""
        residuals, spread = solution.weighted_residuals(block), np.sqrt(largest.scale)
        return spread * np.sqrt(2 * _norm().rho(residuals / spread)) if spread else residuals

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        from statsmodels.robust.scale import mad

        start = least_squares(design)
        solution, basis = replace(start, squares=None, method=self), start.basis
        reduced, df = start.require_inference("errors").reduced, start.df_resid
        if df <= basis.size:  # the scale would shrink towards zero, and every test would pass
            raise DataError(
                f"A robust fit of {basis.size} coefficients needs at least {2 * basis.size + 1} "
                f"rows, and has {design.survey.nobs}: it could pass through half of them, and take "
                "the rest for outliers. Use fewer terms, add rows, or fit by least squares."
            )
        if start.is_perfect:
            return replace(solution, scale=0.0, inference=None)
        for _ in range(_MAX_STEPS):
            # A median needs every residual at once: a number for each row, and no more.
            listed = design.rows.reduce(partial(_residuals, solution), operator.add)
            residuals = np.concatenate(listed)
            spread = float(mad(residuals, _NORMAL_MAD, center=0))
            if start.is_rounding(spread**2 * df):
                return _settled(solution, 0.0, None)
            rows = design.rows.map(partial(_reweighted, solution, spread))
            sums = sweep(rows, len(basis.layout.products), partial(gram, basis, 0.0))
            whitened = reduced.inverse.T @ sums[:-1, :-1] @ reduced.inverse
            step = np.linalg.solve(whitened, sums[-1, :-1] @ reduced.inverse)
            coefficients = solution.coefficients + reduced.inverse @ step
            # Where the scatter nears the rounding of the fit, doubles cannot find the residuals.
            precise = solution.precise or start.is_rounding(1e-10 * spread**2 * df)
            solution = replace(solution, coefficients=coefficients, precise=precise)
            if np.linalg.norm(step) <= _TOLERANCE * spread or start.is_rounding(1e6 * step @ step):
                break
        else:
            warn(
                f"The robust fit was still moving after {_MAX_STEPS:,} steps, by "
                f"{np.linalg.norm(step) / spread:.1g} standard errors a step. Lower the degree.",
                ConvergenceWarning,
            )
        variance = spread**2 * _variance_factor(residuals / spread, basis.size)
        return _settled(solution, spread**2, Inference(reduced, variance, df))


def _norm() -> Any:
    from statsmodels.robust.norms import HuberT

    return HuberT(_TUNING)


def _residuals(solution: Solution, block: Block) -> list[np.ndarray]:
    return [solution.weighted_residuals(block)]


def _reweighted(solution: Solution, spread: float, block: Block) -> Block:
    """Put the residuals in the response's place, so that each step also refines the last."""
    residuals, given = solution.residuals(block), 1.0 if block.weights is None else block.weights
    weights = _norm().weights(residuals * np.sqrt(given) / spread)
    return replace(block, response=residuals, weights=weights * given)


def _variance_factor(standardised: np.ndarray, size: int) -> float:
    """Return Huber's (1981) variance over that of least squares, corrected for few rows."""
    nobs, slopes = len(standardised), _norm().psi_deriv(standardised)
    correction = 1 + size * slopes.var(ddof=1) / (nobs * slopes.mean() ** 2)
    squares = np.square(_norm().psi(standardised)).sum() / (nobs - size)
    return float(squares * (correction / slopes.mean()) ** 2)


def _settled(solution: Solution, scale: float, inference: Inference | None) -> Solution:
    estimates = solution.basis.on_columns(solution.coefficients)
    return replace(solution, estimates=estimates, scale=scale, inference=inference)
