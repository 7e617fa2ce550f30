"""The highest point of a region, and of each sphere about the centre, at any degree.

A scatter of points finds the hills, and SLSQP climbs the best few with exact gradients.
"""

import warnings
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize

from polysym.analysis.prediction import row_norms
from polysym.analysis.surface.landscape import Landscape, apart, pairs
from polysym.analysis.surface.stationary import settle
from polysym.design.replay import to_numbers
from polysym.errors import ModelError, OptionError

_SCATTER = 4096
_SLACK = 1e-10  # of the leverage limit; less than predictions are allowed


def read_bounds(land: Landscape, bounds: Any) -> np.ndarray:
    """Return rows of lower and upper limits in natural units. None stands for the data's own."""
    box = land.ranges.copy()
    for i, pair in pairs(land.columns, bounds, "bounds", "(lowest, highest)").items():
        for side, value in enumerate(pair):
            if value is not None:
                box[side, i] = to_numbers(land.columns[i], [value])[0]
        if not -np.inf < box[0, i] <= box[1, i] < np.inf:
            raise OptionError(
                f"bounds= for {land.names[i]!r} must be finite with the lower first, not {pair!r}."
            )
    return box


def best_in_box(
    land: Landscape, sign: float, box: np.ndarray, reach: float | None
) -> tuple[np.ndarray, bool]:
    """Return the highest of `sign` times the fit, in natural units, and whether a limit binds.

    With `reach`, only points whose root leverage is at most that count.
    """
    low, high = land.scaled(box)
    count, inner = len(low), land.scattered(_SCATTER, low, high)
    pushed = (1.5 * inner - (low + high) / 4).clip(low, high)  # many land on faces and corners
    corners = list(product(*zip(low, high, strict=True))) if count <= 12 else []
    points = np.vstack([(low + high) / 2, inner, pushed, *corners])
    constraints = []

    def room(points: np.ndarray) -> np.ndarray:
        if reach is None:
            return np.ones(len(np.atleast_2d(points)))
        inverse = land.solution.inference("leverage").inverse
        block = land.block(land.natural(points))
        return 1 + _SLACK - row_norms(land.solution.basis, inverse, block) / reach

    def room_slope(point: np.ndarray) -> np.ndarray:
        local, inverse = land.local(inset(point)), land.solution.inference("leverage").inverse
        row = local.value @ inverse
        assert reach is not None
        return -(local.gradient @ inverse) @ row / ((np.linalg.norm(row) or 1.0) * reach)

    def inset(point: np.ndarray) -> np.ndarray:
        """A spline or a root has no slope at the very end of its domain."""
        margin = 0 if land.degree is not None else 1e-8 * (high - low)
        return point.clip(low + margin, high - margin)

    if reach is not None:
        points = points[room(points) >= 0]
        constraints = [{"type": "ineq", "fun": room, "jac": room_slope}]
        if not len(points):
            raise ModelError(
                "At the held values, every setting is far from the data. Hold the other variables "
                'elsewhere with at=, or pass region="box" to search the whole ranges.'
            )

    def allowed(point: np.ndarray, start: np.ndarray) -> np.ndarray:
        point = point.clip(low, high)
        shares = np.append(0, np.geomspace(1e-12, 1, 25))[:, None]
        retreat = point + shares * (start - point)
        return retreat[np.argmax(room(retreat) >= -_SLACK)]

    bounds = list(zip(low, high, strict=True))
    best = _climb(land, sign, points, min(4 + 2 * count, 16), allowed, inset, bounds, constraints)
    at_low, at_high = best <= low + 1e-9 * (high - low), best >= high - 1e-9 * (high - low)
    binding = bool(((at_low | at_high) & (low < high)).any() or room(best)[0] < 1e-7)
    if not binding and (level := settle(land, best)) is not None:
        best = level if np.abs(level - best).max() < 1e-4 else best
    natural = land.natural(best).clip(*box)
    return np.select([at_low, at_high], list(box), natural), binding


def steepest_path(land: Landscape, sign: float, distances: np.ndarray) -> np.ndarray:
    """Return the best point at each coded distance from the centre: Hoerl's ridge analysis."""
    centre, stretch = land.scaled(land.centre), land.step / land.half
    slope = sign * stretch * (land.local(centre).gradient @ land.coefficients)
    if land.degree is not None and land.degree <= 1 and np.abs(slope).max() <= land.rounding:
        raise ModelError("This surface is flat, so no direction is better than another.")
    ways = np.random.default_rng(0).normal(size=(_SCATTER // 4, len(centre)))
    ways = np.vstack([slope, ways]) if np.isfinite(slope).all() and slope.any() else ways
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    path = [_on_sphere(land, sign, centre, stretch * d, ways) if d else centre for d in distances]
    return land.centre + land.half * (np.array(path) - centre)


def _on_sphere(
    land: Landscape, sign: float, centre: np.ndarray, radii: np.ndarray, ways: np.ndarray
) -> np.ndarray:
    sphere = {
        "type": "eq",
        "fun": lambda point: (((point - centre) / radii) ** 2).sum() - 1,
        "jac": lambda point: 2 * (point - centre) / radii**2,
    }

    def allowed(point: np.ndarray, _: np.ndarray) -> np.ndarray:
        return centre + (point - centre) / np.linalg.norm((point - centre) / radii)

    starts = 1 if land.degree == 1 else 3
    return _climb(land, sign, centre + radii * ways, starts, allowed, np.asarray, None, [sphere])


def _climb(
    land: Landscape,
    sign: float,
    points: np.ndarray,
    starts: int,
    allowed: Callable[[np.ndarray, np.ndarray], np.ndarray],
    inset: Callable[[np.ndarray], np.ndarray],
    bounds: Any,
    constraints: Sequence[dict[str, Any]],
) -> np.ndarray:
    """Climb from the highest few `points` that lie apart, and return the best summit."""
    heights = sign * land.heights(points)
    points, heights = points[np.isfinite(heights)], heights[np.isfinite(heights)]
    if not len(points):
        raise ModelError("The model is undefined there. Search nearer to the data.")
    scale = float(np.ptp(heights))
    if scale <= land.rounding:
        return points[0]
    # Differences of rows, unlike those of heights, lose nothing to a large intercept.
    base, weights = land.row(points[heights.argmax()]), -sign / scale * land.coefficients

    def depth(point: np.ndarray) -> float:
        value = (land.row(point) - base) @ weights
        return value if np.isfinite(value) else 1e6

    def slope(point: np.ndarray) -> np.ndarray:
        return np.nan_to_num(land.local(inset(point)).gradient @ weights)

    ranked, summits = points[np.argsort(-heights, kind="stable")], []
    options = {"ftol": 1e-15 if land.quadratic else 1e-13, "maxiter": 30 + 2 * points.shape[1]}
    limits = {"bounds": bounds, "constraints": constraints, "options": options}
    for start in apart(ranked, 0.2 * np.ptp(points, axis=0), starts):
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Values in x were outside bounds")
            found = optimize.minimize(depth, start, jac=slope, method="SLSQP", **limits)
            summits += [allowed(np.nan_to_num(found.x), start), start]
    return min(summits, key=depth)
