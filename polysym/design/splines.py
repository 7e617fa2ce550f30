"""patsy's `bs` and `cr` bases, as plain knots that can be saved and evaluated anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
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


def place_knots(request: SplineRequest, argument: Expression, x: np.ndarray) -> tuple[Spline, ...]:
    """Return the basis's columns, with knots where patsy puts them. Raises ValueError."""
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
    columns = range(request.width_without_knots + len(inner))
    if request.function == "bs":
        degree, full = request.degree, request.include_intercept
        return tuple(Spline("bs", (argument,), knots, i, degree, full) for i in columns)
    constraint = None
    if request.centred:
        free = (Spline("cr", (argument,), knots, i) for i in range(len(knots)))
        constraint = tuple(float(spline_values(column, x).mean()) for column in free)
    return tuple(Spline("cr", (argument,), knots, i, constraint=constraint) for i in columns)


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
