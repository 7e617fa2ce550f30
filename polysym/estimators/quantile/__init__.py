"""Quantile regression. It equals `rq` in R's quantreg, with `se = "nid"`."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from scipy import special

from polysym.design.rows import Block, Design
from polysym.errors import OptionError
from polysym.estimators.estimator import Estimator, is_within
from polysym.estimators.held import NORMAL_MAD, GatheredRows, moved, settled, typical
from polysym.estimators.quantile.optimum import optimum
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Inference, Solution

_FEWEST_BEYOND = 5  # rows on the thin side of the curve, for standard errors
_MAX_PASSES = 8


@dataclass(frozen=True, repr=False)
class LocalDensity(Covariance):
    """A sandwich with each row's own density at the quantile (Hendricks and Koenker, 1992)."""

    def phrase(self, df: float) -> str:
        return "Hendricks-Koenker standard errors for uneven scatter"


@dataclass(frozen=True, repr=False)
class Quantile(Estimator):
    """Fit the curve that has a given share of the rows below it.

    Parameters
    ----------
    q : float, default 0.5
        That share, between 0 and 1.

    Notes
    -----
    The fit is the exact optimum of the linear programme, as from `rq` in R's quantreg, whose
    weights are the roots of ours. Of equally good curves it takes the lowest on average. `sigma` is
    the median absolute deviation of the residuals, zeros aside, over 0.6745.

    Standard errors are Hendricks and Koenker's, as with `se = "nid"`, and allow the scatter to
    vary. There are none if the thinner side has fewer rows than 5, or than coefficients, or if ties
    or a tiny group make neighbouring quantiles coincide.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 8), "y": [2, 4, 6.5, 8, 40, 11, 14]}
    >>> ps.fit("y ~ x", data, method=ps.Quantile(0.5)).params.round(9)["x"].item()
    2.0
    """

    q: float = 0.5
    is_central = False
    criteria = ("F",)
    selection_note = "The errors are roots of the mean check loss, which a quantile fit minimises."
    untested = "Too few distinct values lie beyond the curve to give standard errors."
    refusal = (
        "it is a quantile fit, which has no sums of squares, likelihood or model of a row's "
        "scatter, and has standard errors only if enough distinct values lie on both sides of it. "
        "To bound new rows, fit a low and a high quantile; otherwise add rows, or fit without "
        "method=."
    )

    def __post_init__(self) -> None:
        if not is_within(self.q, Real, 0, 1) or self.q in (0, 1):
            raise OptionError(
                f"q={self.q!r} must be one number between 0 and 1, such as 0.9 for the 90th "
                "percentile. For several quantiles, fit each and pass the fits to ps.plot."
            )
        object.__setattr__(self, "q", float(self.q))

    @property
    def title(self) -> str:
        return "median" if self.q == 0.5 else f"quantile {self.q:.10g}"

    def describe(self) -> str:
        return (
            f"Quantile regression for the {self.q:.10g} quantile; the residual SD is estimated "
            "from the median absolute deviation."
        )

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        residuals = solution.weighted_residuals(block)
        return np.sqrt(residuals * (self.q - (residuals < 0)))

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        held = GatheredRows.of(design, "A quantile fit")
        if held.start.is_perfect and held.nearest() is held.start:
            return replace(held.start, scale=0.0, squares=None, inference=None, method=self)
        columns, floor = held.columns(), held.rounding
        solution, residuals = _fitted(held, columns, self.q, floor)
        deviations = residuals - np.median(residuals)
        spread = typical(deviations, floor) / NORMAL_MAD if np.ptp(residuals) > floor else 0.0
        inference = _inference(held, columns, residuals, self.q, spread) if spread else None
        solution = held.without_wild(replace(solution, method=self), spread)
        return settled(solution, spread**2, inference)


def _fitted(
    held: GatheredRows, columns: np.ndarray, q: float, floor: float
) -> tuple[Solution, np.ndarray]:
    """Solve again from the new residuals for as long as they are on quite another scale."""
    solution = held.nearest()
    residuals = solution.weighted_residuals(held.block)
    for number in range(_MAX_PASSES):
        step, before = optimum(columns, residuals, q, floor, number > 0), typical(residuals, floor)
        after = typical(residuals - step @ columns, floor)
        solution = moved(solution, held.inverse @ step, after)
        residuals = solution.weighted_residuals(held.block)
        if before < 100 * after and np.abs(step @ columns).max() < 1e4 * min(before, after):
            break
    return solution, residuals


def _inference(
    held: GatheredRows, columns: np.ndarray, residuals: np.ndarray, q: float, spread: float
) -> Inference | None:
    """A row's density is found from the gap between the curves of two neighbouring quantiles."""
    size, count = columns.shape
    if count * min(q, 1 - q) < max(_FEWEST_BEYOND, size) - 1e-9:
        return None
    z = special.ndtri(q)  # for Hall and Sheather's (1988) bandwidth
    width = np.cbrt(1.5 * special.ndtri(0.975) ** 2 * np.exp(-z * z) / (2 * np.pi * count))
    width /= np.cbrt(2 * z * z + 1)
    while width >= min(q, 1 - q):
        width /= 2
    floor = max(held.rounding, 1e-9 * spread)
    low, high = (optimum(columns, residuals, q + side * width, floor) for side in (-1, 1))
    gaps = (high - low) @ columns
    densities = 2 * width / np.where(gaps > floor, gaps, np.inf)  # none where the curves cross
    slopes, axes = np.linalg.eigh((columns * densities) @ columns.T)
    if slopes[0] <= 1e-10 * slopes[-1]:  # tied values, or a level with too few rows
        return None
    sandwich = q * (1 - q) * (axes / slopes**2) @ axes.T
    reduced, df = held.start.require_inference("errors").reduced, held.start.df_resid
    return Inference(reduced, float(np.trace(sandwich)) / size, df, None, LocalDensity(), sandwich)
