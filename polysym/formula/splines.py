"""patsy's `bs` and `cr` bases, as plain knots that can be saved and evaluated anywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from polysym.algebra.expression import Expression, Spline

Curve = Callable[[np.ndarray], np.ndarray]

_ROWS_IN_CACHE = 32768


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
    curve = _b_spline(spline) if spline.function == "bs" else _natural_spline(spline)
    flat, values = np.ravel(x), np.empty(np.size(x))
    for first in range(0, len(flat), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        values[rows] = curve(flat[rows])
    return values.reshape(np.shape(x))


@lru_cache(maxsize=256)
def _b_spline(spline: Spline) -> Curve:
    """Find the control points by de Boor's recursion, run at each mix of a piece's two ends."""
    degree, knots = spline.degree, np.pad(spline.knots, spline.degree, "edge")
    own = spline.column + (not spline.include_intercept)
    # Outside its own knots the column is zero, which takes one piece on each side.
    edges = np.unique([knots[0], *knots[own : own + degree + 2], knots[-1]])
    last = np.searchsorted(knots, edges[:-1], "right") - 1
    near = last + np.arange(-degree, 1)[:, None, None]  # by B-spline, control point and piece
    points = (near == own).astype(float)
    for level in range(1, degree + 1):
        at = np.where(np.arange(degree + 1)[:, None] < level, knots[last], knots[last + 1])
        low, high = knots[near[level:]], knots[near[:-level] + degree + 1]
        points = ((high - at) * points[:-1] + (at - low) * points[1:]) / (high - low)
    return partial(_bezier, edges, points[0])


@lru_cache(maxsize=256)
def _natural_spline(spline: Spline) -> Curve:
    from scipy.interpolate import CubicSpline

    # A natural spline is fixed by its values at the knots.
    knots, at_knots = np.array(spline.knots), np.eye(len(spline.knots))
    if spline.constraint is not None:  # patsy's basis of the values that meet it
        at_knots = np.linalg.qr(np.array(spline.constraint)[:, None], mode="complete")[0][:, 1:]
    y, thirds = at_knots[:, spline.column], np.diff(knots) / 3
    slopes = CubicSpline(knots, y, bc_type="natural")(knots, 1)
    points = np.array([y[:-1], y[:-1] + thirds * slopes[:-1], y[1:] - thirds * slopes[1:], y[1:]])

    def curve(x: np.ndarray) -> np.ndarray:
        inside = np.clip(x, knots[0], knots[-1])
        values, past = _bezier(knots, points, inside), np.flatnonzero(x != inside)
        values[past] += (x[past] - inside[past]) * np.where(x[past] < knots[0], *slopes[[0, -1]])
        return values

    return curve


def _bezier(edges: np.ndarray, points: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Evaluate polynomial pieces, given a column of control points for each.

    Unlike powers, this form keeps its digits where a piece fades to zero. SciPy's `BPoly` and
    `BSpline` take several times longer on unsorted rows, where their search for the piece stalls.
    """
    passed = (x >= edges[1:-1, None]).sum(axis=0, dtype=np.min_scalar_type(len(edges)))
    piece, degree = passed.astype(np.intp), len(points) - 1
    start, end = edges.take(piece), edges[1:].take(piece)
    width = end - start
    gone, left = (x - start) / width, (end - x) / width
    total, power = points[0].take(piece), 1.0
    for k in range(1, degree + 1):
        power *= gone
        total *= left
        total += power * (math.comb(degree, k) * points[k]).take(piece)
    return total if degree else np.where(np.isnan(x), x, total)
