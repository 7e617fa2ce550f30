"""Box and Cox's (1964) profile likelihood for a power of the response.

SciPy's has no predictors. The fit's own orthonormal columns serve every power, so a pass over the
rows scores a whole grid of them, and each grid closes in on the peak of the one before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline

from polysym.analysis.fitted import Fitted
from polysym.analysis.prediction import warn_of_scatter
from polysym.design.rows import Block, Rows
from polysym.errors import DataError, ModelError, advice, check_alpha, hint
from polysym.formula.spec import Spec
from polysym.formula.writing import sides, sum_of_terms
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

_GRID = 41
_USUAL = {
    **{-2: "I(1 / {term} ** 2)", -1: "I(1 / {term})", -0.5: "I(1 / sqrt({}))", 0: "log({})"},
    **{0.5: "sqrt({})", 1: "{written}", 2: "I({term} ** 2)"},
}
_PLAIN = _USUAL | {1 / 3: "I({term} ** (1 / 3))", 3: "I({term} ** 3)"}


@dataclass(frozen=True)
class PowerProfile:
    spec: Spec
    alpha: float
    curve: CubicSpline  # the log-likelihood, which is 0 at the estimate
    estimate: float
    lower: float
    upper: float
    cut: float  # the curve's height at the limits

    @property
    def power(self) -> float:
        """The plain power to use: 1 if that will do, or else the nearest."""
        inside = [power for power in _USUAL if self.lower <= power <= self.upper]
        return 1 if 1 in inside else min(inside or _PLAIN, key=lambda p: abs(p - self.estimate))

    @property
    def formula(self) -> str:
        written, right = sides(self.spec.formula)
        bare, term = (written[2:-1], written[1:]) if written.startswith("I(") else [written] * 2
        left = _PLAIN[self.power].format(bare, term=term, written=written)
        return f"{left} ~ {sum_of_terms(self.spec.columns) if self.spec.expansion else right}"


def power_profile(fitted: Fitted, alpha: float) -> PowerProfile:
    check_alpha(alpha)
    solution = fitted.solution
    _check(solution)
    rows, cut = fitted.rows("boxcox()"), -stats.chi2.isf(alpha, 1) / 2
    warn_of_scatter(solution, "Box-Cox limits")
    # Over a narrow range all powers are alike, and only large ones can be ruled out.
    reach = max(5.0, 20 / np.ptp(np.log(solution.survey.response_range)))
    measure = partial(_likelihoods, solution, rows)
    points = measure(reach * np.sinh(np.linspace(-4, 4, _GRID)) / np.sinh(4))  # finest near 0
    # On precise data the highest peak is narrow, and may not look the highest on a coarse grid.
    heights = np.r_[-np.inf, points[1], -np.inf]
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    closer = (_close_up(measure, points, peak, cut) for peak in peaks.tolist())
    (grid, heights), points = max(closer, key=lambda found: found[0][1].max())
    fine = CubicSpline(grid, heights)
    estimate = max([grid[0], *fine.derivative().roots(extrapolate=False), grid[-1]], key=fine)
    ends = np.r_[-np.inf, fine.solve(fine(estimate) + cut, extrapolate=False), np.inf]
    lower, upper = ends[ends < estimate].max(), ends[ends > estimate].min()
    if upper - lower < 1e-8:  # some power fits exactly, and rounding alone sets the limits
        lower, upper = estimate - 1e-8, estimate + 1e-8
    curve = CubicSpline(points[0], points[1] - fine(estimate))
    return PowerProfile(solution.spec, alpha, curve, *map(float, (estimate, lower, upper, cut)))


def _close_up(
    measure: Callable[..., np.ndarray], points: np.ndarray, peak: int, cut: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return powers and heights that are mostly about a peak, and then those with all the rest."""
    last = given = points
    for _ in range(12):
        low = np.flatnonzero(last[1] < last[1, peak] + 2 * cut)
        first, stop = low[low < peak].max(initial=0), low[low > peak].min(initial=_GRID - 1)
        if stop - first > _GRID // 2 and last is not given:
            break
        last = measure(np.linspace(last[0, first], last[0, stop], _GRID))
        before, after = points[0] < last[0, 0], points[0] > last[0, -1]
        points, peak = np.hstack([points[:, before], last, points[:, after]]), int(last[1].argmax())
    return last, points


def _check(solution: Solution) -> None:
    solution.require_least_squares("Box-Cox profile")
    (low, high), label = solution.survey.response_range, solution.spec.response_label
    if low <= 0:
        raise DataError(
            f"Powers and logarithms need a response above 0, but {label!r} reaches {low:g}. "
            f"Measure it from its true zero, or fit I({label} + {1 - low:g}), whose best power "
            + advice("depends on the constant. For counts, use {}.", hint("family", "poisson"))
        )
    if solution.has_stated_scale or solution.equalities:
        why = "What {} states would not hold for a power. For boxcox(), fit without it."
        raise ModelError(advice(why, hint("constraints" if solution.equalities else "sigma")))
    if not solution.has_constant:
        raise ModelError("boxcox() needs an intercept, as a power moves the origin. Fit with one.")
    if low == high or solution.df_resid < 2:
        raise DataError("Too little scatter is left to choose a power. Add rows, or drop terms.")


def _likelihoods(solution: Solution, rows: Rows, grid: np.ndarray) -> np.ndarray:
    """Return the grid and its heights. A second pass sums the residuals, so no digits cancel."""
    width, powers = solution.basis.size + _GRID, np.where(grid, grid, 1e-30)
    effects = sweep(rows, width, partial(_effects, solution, powers))
    squares, logs = sweep(rows, width, partial(_squares, solution, powers, effects))
    floor = 1e-28 * np.square(effects).sum(axis=1)
    heights = grid * logs - solution.survey.nobs / 2 * np.log(np.maximum(squares, floor))
    return np.array([grid, heights])


def _powered(solution: Solution, powers: np.ndarray, piece: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted transforms, and the logarithms, of the response over its mid-range."""
    assert piece.response is not None
    logs = np.log(piece.response / np.sqrt(solution.survey.response_range).prod())
    values = np.expm1(np.outer(powers, logs)) / powers[:, None]
    return piece.root_weighted(values), logs


def _effects(solution: Solution, powers: np.ndarray, piece: Block) -> np.ndarray:
    return _powered(solution, powers, piece)[0] @ solution.orthonormal_columns(piece).T


def _squares(
    solution: Solution, powers: np.ndarray, effects: np.ndarray, piece: Block
) -> np.ndarray:
    values, logs = _powered(solution, powers, piece)
    values -= effects @ solution.orthonormal_columns(piece)
    return np.array([np.einsum("ij,ij->i", values, values), np.full(len(powers), logs.sum())])
