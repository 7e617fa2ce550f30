"""patsy's `bs` and `cr` bases, as plain knots that can be saved and evaluated anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from polysym.algebra.expression import Expression, Spline


@dataclass(frozen=True)
class SplineRequest:
    """The arguments of `bs` or `cr`, before the data have placed the knots."""

    function: str
    df: int | None = None
    knots: tuple[float, ...] | None = None
    degree: int = 3
    include_intercept: bool = False
    lower_bound: float | None = None
    upper_bound: float | None = None
    centred: bool = False

    @property
    def holds_constant(self) -> bool:
        return self.include_intercept if self.function == "bs" else not self.centred

    @property
    def width_without_knots(self) -> int:
        return (self.degree if self.function == "bs" else 1) + self.holds_constant

    @property
    def needs_quantiles(self) -> bool:
        """Whether `place_knots` needs all the values, and not just their extremes."""
        return self.knots is None and (self.df or 0) > self.width_without_knots


def place_knots(request: SplineRequest, argument: Expression, x: np.ndarray) -> tuple[Spline, ...]:
    """Return the columns before any `centre`, with patsy's knots. Raises ValueError."""
    low = float(x.min()) if request.lower_bound is None else request.lower_bound
    high = float(x.max()) if request.upper_bound is None else request.upper_bound
    if request.function == "bs" and (x.min() < low or x.max() > high):
        raise ValueError(f"the data run from {x.min():g} to {x.max():g}, beyond its bounds")
    if request.knots is None:
        assert request.df is not None
        spread = x if request.function == "bs" else np.unique(x[(low <= x) & (x <= high)])
        shares = np.linspace(0, 100, request.df - request.width_without_knots + 2)[1:-1]
        inner = np.percentile(spread, shares).tolist() if len(spread) else []
    else:
        inner = sorted(request.knots)
    knots = (low, *inner, high)
    gaps = np.diff(knots)
    if gaps[0] <= 0 or gaps[-1] <= 0 or (request.function == "cr" and gaps.min() <= 0):
        raise ValueError(f"its knots must be distinct and lie between {low:g} and {high:g}")
    if request.function == "bs":
        columns = range(request.width_without_knots + len(inner))
        degree, full = request.degree, request.include_intercept
        return tuple(Spline("bs", (argument,), knots, i, degree, full) for i in columns)
    return tuple(Spline("cr", (argument,), knots, i) for i in range(len(knots)))


def centre(columns: Sequence[Spline], means: Sequence[float]) -> tuple[Spline, ...]:
    """Restrict a `cr` basis, whose columns have these means, to the curves of mean zero."""
    return tuple(replace(column, constraint=tuple(means)) for column in columns[:-1])


def spline_values(spline: Spline, x: np.ndarray) -> np.ndarray:
    """Evaluate one column. Past the knots `bs` continues its end pieces and `cr` is straight."""
    curve = _curve(spline)
    if spline.function == "bs":
        return curve(x)
    inside = np.clip(x, spline.knots[0], spline.knots[-1])
    return curve(inside) + curve(inside, 1) * (x - inside)


@lru_cache(maxsize=256)
def _curve(spline: Spline) -> Callable[..., np.ndarray]:
    from scipy.interpolate import BSpline, CubicSpline

    if spline.function == "bs":
        low, high = spline.knots[0], spline.knots[-1]
        knots = [low] * spline.degree + list(spline.knots) + [high] * spline.degree
        weights = np.zeros(len(knots) - spline.degree - 1)
        weights[spline.column + (not spline.include_intercept)] = 1
        return BSpline(knots, weights, spline.degree)
    # A natural spline is fixed by its values at the knots.
    at_knots = np.eye(len(spline.knots))
    if spline.constraint is not None:  # patsy's basis of the values that meet it
        at_knots = np.linalg.qr(np.array(spline.constraint)[:, None], mode="complete")[0][:, 1:]
    return CubicSpline(spline.knots, at_knots[:, spline.column], bc_type="natural")
