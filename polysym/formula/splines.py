"""patsy's `bs` and `cr` bases and `piecewise`'s breaks, as plain knots that can be saved."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from polysym.algebra.expression import Expression, Spline

_VALUES_IN_CACHE = 65536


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


@dataclass(frozen=True)
class Unknown:
    """A term whose form is searched for: `count` breaks of `piecewise`, or powers of `fp`."""

    label: str = field(compare=False)
    argument: Expression
    variable: str  # its text
    count: int
    powers: range = range(0)  # of the distance past each break; none for `fp`
    alpha: float | None = None
    keep: bool = False

    @property
    def placeholders(self) -> list[str]:
        """The labels of `fp`'s terms in the search. Errors name the first, so it is as typed."""
        return [self.label + f"[{k}]" * bool(k) for k in range(self.count)]


@dataclass(frozen=True)
class BreakRequest:
    """One column of `piecewise`: a power of the distance past a break, where 0 is a step.

    That of an `Unknown` holds the place of its break or term of this `number`.
    """

    place: float | str | Unknown  # text is a date
    power: int
    number: int = 0

    function = "piecewise"
    holds_constant = centred = needs_quantiles = False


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


def spline_values(spline: Spline, x: np.ndarray, order: int = 0) -> np.ndarray:
    """Evaluate one column, or its derivative of some `order`."""
    return basis_values((spline,), x, order)[0]


def basis_values(columns: tuple[Spline, ...], x: np.ndarray, order: int = 0) -> np.ndarray:
    """Evaluate some columns of one basis, or their derivatives, giving an array like x for each.

    Past the knots `bs` continues its end pieces and `cr` is straight.
    """
    if columns[0].function == "piecewise":
        past, lowered = np.subtract(x, columns[0].knots[1]), columns[0].degree - order
        own = np.maximum(past, 0) if lowered > 0 else np.heaviside(past, 1) * (lowered == 0)
        return np.array([own] * len(columns))
    curves = _b_splines(columns) if columns[0].function == "bs" else _natural_splines(columns)
    flat, values = np.ravel(x), np.zeros((len(columns), np.size(x)))
    step = _VALUES_IN_CACHE // len(columns)  # SciPy fills rows, and the fit reads columns
    for first in range(0, len(flat) if order <= columns[0].degree else 0, step):
        values[:, first : first + step] = curves(flat[first : first + step], order).T
    return values.reshape(len(columns), *np.shape(x))


@lru_cache(maxsize=64)
def _b_splines(columns: tuple[Spline, ...]) -> Callable[[np.ndarray, int], np.ndarray]:
    from scipy.interpolate import BSpline

    degree, knots = columns[0].degree, np.pad(columns[0].knots, columns[0].degree, "edge")
    own = [spline.column + (not spline.include_intercept) for spline in columns]
    return BSpline(knots, np.equal.outer(range(len(knots) - degree - 1), own), degree)


@lru_cache(maxsize=64)
def _natural_splines(columns: tuple[Spline, ...]) -> Callable[[np.ndarray, int], np.ndarray]:
    from scipy.interpolate import CubicSpline

    # A natural spline is fixed by its values at the knots.
    knots, constraint = np.array(columns[0].knots), columns[0].constraint
    at_knots = np.eye(len(knots))
    if constraint is not None:  # patsy's basis of the values that meet it
        at_knots = np.linalg.qr(np.array(constraint)[:, None], mode="complete")[0][:, 1:]
    unit = 2.0 ** math.frexp(knots[-1] - knots[0])[1]  # so that cubes cannot overflow
    curves = CubicSpline(knots / unit, at_knots[:, [c.column for c in columns]], bc_type="natural")
    # Add a straight piece at each end. The one on the left is written about its own start.
    low, high, start = curves.x[0], curves.x[-1], 2 * curves.x[0] - curves.x[1]
    left, right = np.zeros((2, 4, 1, len(columns)))
    left[2:, 0] = curves(low, 1), curves(low) + curves(low, 1) * (start - low)
    right[2:, 0] = curves(high, 1), curves(high)
    curves.extend(left, np.array([start]))
    curves.extend(right, np.array([2 * high - low]))
    return lambda x, order: curves(x / unit, order) / unit**order
