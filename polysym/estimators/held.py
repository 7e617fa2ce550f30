"""What the fits that are not least squares share: rows held in memory, and a solution's last step.

Each solves for a step from the residuals of the fit before, which are found at full precision. So
a solver's own tolerance, and a large mean, cost no digits of the answer.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide
from polysym.design.rows import Block, Design
from polysym.errors import DataError
from polysym.estimators.least_squares import least_squares
from polysym.inference.solution import Inference, Solution
from polysym.solve.reduction import by_row, weighted_columns

NORMAL_MAD = 0.6745  # the median size of a standard normal error, to the digits that R uses
_ROUNDING = 2.0**-48  # of a residual, as a share of the response
_INFEASIBLE = 2  # a status of linprog
_WILD = 1e6  # residual SDs


@dataclass(frozen=True, eq=False)
class GatheredRows:
    """All the rows, with their least-squares fit."""

    start: Solution
    block: Block

    @classmethod
    def of(cls, design: Design, purpose: str) -> "GatheredRows":
        block, _ = design.rows.gather(purpose)
        return cls(least_squares(design), block)

    def columns(self, orthonormal: bool = True) -> np.ndarray:
        """Return the weighted working columns, as rows."""
        basis = self.start.basis
        columns = by_row(self.block, basis.size, partial(weighted_columns, basis, 0.0))[:-1]
        return self.inverse.T @ columns if orthonormal else columns

    @property
    def inverse(self) -> np.ndarray:
        return self.start.require_inference("errors").inverse

    @property
    def rounding(self) -> float:
        """The size of a weighted residual that is only the rounding of a typical response."""
        response, weights = self.block.response, self.block.weights
        assert response is not None
        sizes = np.abs(response if weights is None else response * np.sqrt(weights))
        return _ROUNDING * typical(sizes)

    def nearest(self) -> Solution:
        """Return least squares, unless outliers drag it so far that zero is nearer to most rows."""
        zero = replace(self.start, coefficients=Wide(np.zeros(self.start.basis.size)))
        return min((self.start, zero), key=lambda s: median(s.weighted_residuals(self.block)))

    def without_wild(self, solution: Solution, spread: float) -> Solution:
        """Leave a code such as 9.9e37 out of the response's range, by which rounding is judged."""
        tame = np.abs(solution.weighted_residuals(self.block)) <= _WILD * (spread or self.rounding)
        assert self.block.response is not None
        kept = self.block.response[tame]
        if tame.all() or not np.ptp(kept):
            return solution
        ends = float(kept.min()), float(kept.max())
        return replace(solution, survey=replace(solution.survey, response_range=ends))


def median(values: np.ndarray) -> float:
    """Return the median size. NumPy's own takes three times as long."""
    sizes, half = np.abs(values), len(values) // 2
    sizes.partition(half)
    return float(sizes[half] if len(sizes) % 2 else (sizes[half] + sizes[:half].max()) / 2)


def typical(values: np.ndarray, floor: float = 0.0) -> float:
    """Return the median of the sizes that are above `floor`, or else `floor`."""
    above = values[np.abs(values) > floor]
    return median(above) if len(above) else floor


def moved(solution: Solution, step: np.ndarray, spread: float) -> Solution:
    """Add a step to the working coefficients. `spread` is the size of a typical residual."""
    # Where the scatter nears the rounding of the fit, doubles cannot find the residuals.
    precise = solution.precise or solution.is_rounding(1e-18 * spread**2 * solution.df_resid)
    return replace(solution, coefficients=solution.coefficients + step, precise=bool(precise))


def settled(solution: Solution, scale: float, inference: Inference | None) -> Solution:
    estimates = solution.basis.on_columns(solution.coefficients)
    return replace(solution, estimates=estimates, scale=scale, squares=None, inference=inference)


def simplex(
    costs: np.ndarray, rows: np.ndarray, totals: np.ndarray, bounds: Any, sure: bool = True
) -> Any:
    """Minimise subject to `rows @ x == totals`. Unless `sure` of a solution, None means none."""
    from scipy.optimize import linprog

    for tolerance in (1e-10, 1e-7):  # the least that HiGHS takes, then its default
        options = {f"{side}_feasibility_tolerance": tolerance for side in ("primal", "dual")}
        options["presolve"] = False
        found = linprog(costs, None, None, rows, totals, bounds, "highs-ds", options=options)
        if found.success or (found.status == _INFEASIBLE and not sure):
            break
    if sure and not found.success:
        raise DataError(
            f"The linear programme of this fit was not solved. {found.message} Lower the degree, "
            "or check the columns for extreme values."
        )
    return found if found.success else None
