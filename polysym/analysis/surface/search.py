"""The highest point of a region, and of each sphere about the centre, at any degree.

A scatter of points and the fitted rows find the hills, and SLSQP climbs the best few with exact
gradients.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product, starmap
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy import optimize

from polysym.algebra.expression import Spline, Variable
from polysym.analysis.extrapolation.ellipsoid import Ellipsoid
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.surface.fitted import FittedSurface, apart, pairs
from polysym.analysis.surface.stationary import newton_point
from polysym.design.replay import to_numbers
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, OptionError, check_choice, listing
from polysym.solve.reduction import sweep

SearchRegion = Literal["data", "box"]
_SCATTER = 4096
_BEST_ROWS = 64
_LEAST = 1e-7  # of a ramp, so that a response on its limit stays acceptable
_SLACK = 1e-10  # of the leverage limit; less than predictions are allowed


def read_region(
    surfaces: Sequence[FittedSurface], bounds: Any, region: Any
) -> tuple[np.ndarray, bool]:
    """Return rows of lower and upper limits in natural units, and whether to keep to the data.

    A bound of None stands for the data's own, which are the ranges common to all the surfaces.
    """
    surface, boxes = surfaces[0], np.array([each.box for each in surfaces])
    data = np.array([boxes[:, 0].max(axis=0), boxes[:, 1].min(axis=0)])
    if disjoint := np.array(surface.names)[data[0] > data[1]].tolist():
        raise ModelError(f"The fits share no range of {listing(disjoint)}. Fit them to like runs.")
    box = data.copy()
    for i, pair in pairs(surface.columns, bounds, "bounds", "(lowest, highest)").items():
        for side, value in enumerate(pair):
            if value is not None:
                box[side, i] = to_numbers(surface.columns[i], [value])[0]
        if not -np.inf < box[0, i] <= box[1, i] < np.inf:
            raise OptionError(
                f"bounds= for {surface.names[i]!r} must be finite with the lower first, "
                f"not {pair!r}."
            )
    if region is None:
        region = "data" if (abs(box - box.clip(*data)) <= 1e-9 * surface.half).all() else "box"
    check_choice("region", region, get_args(SearchRegion))
    if inside := region == "data":
        box = np.array([np.maximum(box[0], data[0]), np.minimum(box[1], data[1])])
        if (box[0] > box[1]).any():
            raise OptionError('bounds= leaves out all the data. Widen it, or pass region="box".')
    for members, total in surface.sums:
        (least, most), slack = box[:, members].sum(axis=1), 1e-9 * surface.half[members].sum()
        if not least - slack <= total <= most + slack:
            raise OptionError(
                f"{listing(np.array(surface.names)[members].tolist(), most=12)} must add up to "
                f"{total:g} here, and within their limits they add up to {least:g} to {most:g}. "
                "Change bounds= or at=."
            )
    return box, inside


def best_in_box(
    surface: FittedSurface, sign: float, box: np.ndarray, inside: bool, rows: Rows | None
) -> tuple[np.ndarray, bool]:
    """Return the highest of `sign` times the fit, in natural units, and whether a limit binds.

    With `inside`, only points no more remote than some fitted row count. Those can be
    small islands about outlying rows, which a scatter misses, so the `rows` are tried too.
    """
    (low, high), count, known = surface.scaled(box), len(surface.names), np.empty((0, len(box.T)))
    if rows is not None:
        support = Support(surface.solution, surface.support.region)  # no rows go to Dask's workers
        alone = replace(surface, support=support)
        best_of = partial(_best_of, alone, sign, inside)
        width = len(surface.solution.basis.layout.products)
        known = sweep(rows, width, partial(_best_rows, alone, best_of, low, high), best_of)

    def heights(points: np.ndarray) -> np.ndarray:
        return sign * surface.heights(points)

    climb = partial(_climb, surface, sign, min(4 + 2 * count, 16))
    best, binding = highest([surface], heights, box, inside, climb, known, rows is None)
    level = None if binding else newton_point(surface, surface.scaled(best))
    if level is not None and np.abs(level - surface.scaled(best)).max() < 1e-4:
        best = np.where(low < high, surface.natural(level).clip(*box), best)
    return best, binding


def highest(
    surfaces: Sequence[FittedSurface], heights_of: Any, box: np.ndarray, *how: Any
) -> tuple[np.ndarray, bool]:
    """Search as `_summit` does. SLSQP stalls at a kink, so try each variable held at one too."""
    surface, atoms = surfaces[0], [atom for own in surfaces for atom in own.solution.spec.atoms]
    joined = [a for a in atoms if isinstance(a, Spline) and a.function == "piecewise"]
    best = _summit(surfaces, heights_of, box, *how)
    for i, name in enumerate(surface.names):
        breaks = [atom.knots[1] for atom in joined if atom.arguments == (Variable(name),)]
        breaks = [place for place in breaks if box[0, i] < place < box[1, i]]
        if breaks and not surface.normals[:, i].any():
            held = box.copy()
            held[:, i] = min(breaks, key=lambda place: abs(place - best[0][i]))
            with suppress(ModelError):  # the break may be outside the data
                other = _summit(surfaces, heights_of, held, *how)
                if heights_of(surface.scaled(np.array([best[0], other[0]]))).argmax():
                    best, box = other, held
    return best


def _summit(
    surfaces: Sequence[FittedSurface],
    heights_of: Callable[[np.ndarray], np.ndarray],
    box: np.ndarray,
    inside: bool,
    climb: Callable[..., np.ndarray],
    known: np.ndarray,
    seek: bool = True,
) -> tuple[np.ndarray, bool]:
    """Offer `climb` the points of a region, among them any `known`, and return its summit.

    With `inside`, the region is within the limits of every surface, and with `seek` it has
    islands that no known point is on.
    """
    surface = surfaces[0]
    low, high = surface.scaled(box)
    count, inner = len(low), surface.scattered(_SCATTER, low, high)
    pushed = (1.5 * inner - (low + high) / 4).clip(low, high)  # many land on faces and corners
    corners = list(product(*zip(low, high, strict=True))) if count <= 12 else []
    means = surface.scaled(np.array([surface.readers(n)[0].survey.means[n] for n in surface.names]))
    points = np.vstack([(low + high) / 2, means, inner, pushed, *corners, known]).clip(low, high)
    points = surface.blended(points, low, high)
    limiting = _limits(surfaces) if inside else []
    # Fits to the same runs share limits, and SLSQP stalls on a repeated one.
    probes = (_room([each], points[:64]).round(8).tobytes() for each in limiting)
    limiting = list(dict(zip(probes, limiting, strict=True)).values())
    room, constraints = partial(_room, limiting), _on_sums(surface, points[0])

    def room_slope(point: np.ndarray, own: _Limit) -> np.ndarray:
        return -own.slope(inset(point))

    def inset(point: np.ndarray) -> np.ndarray:
        """A spline or a root has no slope at the very end of its domain."""
        margin = 0 if all(each.degree is not None for each in surfaces) else 1e-8 * (high - low)
        return point.clip(low + margin, high - margin)

    def log_leverage(point: np.ndarray) -> float:
        return float(np.log(2 - room(point)[0]))

    def log_slope(point: np.ndarray) -> np.ndarray:
        rooms = [_room([own], point)[0] for own in limiting]
        return -room_slope(point, limiting[np.argmin(rooms)]) / (2 - min(rooms))

    def feasible(start: np.ndarray) -> np.ndarray:
        """Go down the leverage from a point that has too much."""
        found = _descend(log_leverage, log_slope, start, 1e-6, limits)
        return surface.blended(found.clip(low, high)[None], low, high)[0]

    limits = {"bounds": list(zip(low, high, strict=True)), "constraints": constraints}
    if limiting:
        spare = room(points)
        if seek:  # from the nearest and the highest points that beat those inside
            heights = heights_of(points)
            better = heights > np.max(heights[spare >= 0], initial=-np.inf)
            starts = [
                start
                for merit, gap in ((spare, 0.1), (heights, 0.25))
                for start in apart(
                    points[better][np.argsort(-merit[better])], gap * (high - low), 16
                )
            ]
            points = np.vstack([points, *map(feasible, starts)])
            spare = room(points)
        points = points[spare >= 0]
        constraints += [
            {"type": "ineq", "fun": partial(_room, [own]), "jac": partial(room_slope, own=own)}
            for own in limiting
        ]
        if not len(points):
            raise ModelError(
                "At the held values, every setting is far from the data. Change at= or bounds=, "
                'or pass region="box" to search the whole ranges.'
            )

    def allowed(point: np.ndarray, start: np.ndarray) -> np.ndarray:
        point = surface.blended(point.clip(low, high)[None], low, high)[0]
        shares = np.append(0, np.geomspace(1e-12, 1, 25))[:, None]
        retreat = point + shares * (start - point)
        return retreat[np.argmax(room(retreat) >= -_SLACK)]

    best = climb(points, allowed, inset, limits)
    at_low, at_high = best <= low + 1e-9 * (high - low), best >= high - 1e-9 * (high - low)
    binding = bool(((at_low | at_high) & (low < high)).any() or room(best)[0] < 1e-7)
    natural = surface.natural(best).clip(*box)
    return np.select([at_low, at_high], list(box), natural), binding


class _Limit(NamedTuple):
    """An edge of the data, at which `remoteness` is 1."""

    remoteness: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]


def _limits(surfaces: Sequence[FittedSurface]) -> list[_Limit]:
    shapes = [(own, shape) for own in surfaces for shape in own.support.ellipsoids]
    shapes += [(own, own.runs) for own in surfaces[:1] if own.runs]
    by_leverage = [_by_leverage(own) for own in surfaces if own.support.reach is not None]
    return [*starmap(_by_distance, shapes), *by_leverage]


def _by_distance(own: FittedSurface, shape: Ellipsoid) -> _Limit:
    def slope(point: np.ndarray) -> np.ndarray:
        slopes = shape.slopes({**own.held, **own.by_name(own.natural(point))})
        return own.half * [slopes.get(name, 0.0) for name in own.names]

    return _Limit(lambda points: own.remoteness(shape, own.natural(points)), slope)


def _by_leverage(own: FittedSurface) -> _Limit:
    def slope(point: np.ndarray) -> np.ndarray:
        whitener, reach = own.support.whitener, own.support.reach
        assert reach is not None
        row = own.row(point) @ whitener
        return (own.gradient(point) @ whitener) @ row / ((np.linalg.norm(row) or 1.0) * reach)

    return _Limit(lambda points: own.support.leverage(own.block(own.natural(points))), slope)


def _room(limits: Sequence[_Limit], points: np.ndarray) -> np.ndarray:
    """Return how far each point is within the limit that it comes nearest to passing."""
    remote = [own.remoteness(points) for own in limits]
    return 1 + _SLACK - np.max([np.zeros(len(np.atleast_2d(points))), *remote], axis=0)


def _best_rows(
    surface: FittedSurface, best_of: Callable[..., np.ndarray], low: Any, high: Any, piece: Block
) -> np.ndarray:
    points = surface.scaled(np.column_stack([piece.inputs[name] for name in surface.names]))
    return best_of(surface.blended(points.clip(low, high), low, high))


def _best_of(surface: FittedSurface, sign: float, inside: bool, *parts: np.ndarray) -> np.ndarray:
    points = np.vstack(parts)
    points = points[_room(_limits([surface] * inside), points) >= 0]
    return points[np.argsort(-sign * surface.heights(points), kind="stable")[:_BEST_ROWS]]


def _on_sums(surface: FittedSurface, blend: np.ndarray) -> list[dict[str, Any]]:
    """Return SLSQP's constraint that every sum stays as it is at `blend`."""
    same = {
        "type": "eq",
        "fun": lambda p: surface.normals @ (p - blend),
        "jac": lambda _: surface.normals,
    }
    return [same] if surface.sums else []


def steepest_path(surface: FittedSurface, sign: float, distances: np.ndarray) -> np.ndarray:
    """Return the best point at each coded distance from the centre: Hoerl's ridge analysis."""
    centre, stretch = surface.scaled(surface.centre), surface.step / surface.half
    centre, tangent = surface.blended(centre[None])[0], surface.tangent(stretch)
    slope = sign * stretch * (surface.gradient(centre) @ surface.coefficients) @ tangent
    if surface.degree in (0, 1) and np.abs(slope).max() <= surface.rounding:
        raise ModelError("This surface is flat, so no direction is better than another.")
    ways = np.random.default_rng(0).normal(size=(_SCATTER // 4, len(slope)))
    ways = np.vstack([slope, ways]) if np.isfinite(slope).all() and slope.any() else ways
    ways = ways / np.linalg.norm(ways, axis=1, keepdims=True) @ tangent.T
    best_on = partial(_on_sphere, surface, sign, centre)
    path = [best_on(stretch * d, ways) if d else centre for d in distances]
    return surface.centre + surface.half * (np.array(path) - surface.scaled(surface.centre))


def _on_sphere(
    surface: FittedSurface, sign: float, centre: np.ndarray, radii: np.ndarray, ways: np.ndarray
) -> np.ndarray:
    sphere = {
        "type": "eq",
        "fun": lambda point: (((point - centre) / radii) ** 2).sum() - 1,
        "jac": lambda point: 2 * (point - centre) / radii**2,
    }

    def allowed(point: np.ndarray, _: np.ndarray) -> np.ndarray:
        move = surface.along @ ((point - centre) @ surface.along)
        return centre + move / np.linalg.norm(move / radii)

    starts = 1 if surface.degree == 1 else 3
    limits = {"constraints": [sphere, *_on_sums(surface, centre)]}
    return _climb(surface, sign, starts, centre + radii * ways, allowed, np.asarray, limits)


def _climb(
    surface: FittedSurface,
    sign: float,
    starts: int,
    points: np.ndarray,
    allowed: Callable[[np.ndarray, np.ndarray], np.ndarray],
    inset: Callable[[np.ndarray], np.ndarray],
    limits: dict[str, Any],
) -> np.ndarray:
    """Climb from the highest few `points` that lie apart, and return the best summit."""
    heights = sign * surface.heights(points)
    points, heights = points[np.isfinite(heights)], heights[np.isfinite(heights)]
    if not len(points):
        raise ModelError("The model is undefined there. Search nearer to the data.")
    scale = float(np.ptp(heights))
    if scale <= surface.rounding:
        return points[0]
    # Differences of rows, unlike those of heights, lose nothing to a large intercept.
    base, weights = surface.row(points[heights.argmax()]), -sign / scale * surface.coefficients

    def depth(point: np.ndarray) -> float:
        value = (surface.row(point) - base) @ weights
        return value if np.isfinite(value) else 1e6

    def slope(point: np.ndarray) -> np.ndarray:
        return np.nan_to_num(surface.gradient(inset(point)) @ weights)

    ranked, optima = points[np.argsort(-heights, kind="stable")], []
    for start in apart(ranked, 0.2 * np.ptp(points, axis=0), starts):
        found = _descend(depth, slope, start, 1e-15 if surface.quadratic else 1e-13, limits)
        with np.errstate(all="ignore"):
            optima += [allowed(found, start), start]
    return min(optima, key=depth)


def lifted(ramps: Any, slopes: Any, limits: Any, start: np.ndarray, powers: Any) -> np.ndarray:
    """Raise the lowest of `ramps(point)` or, with `powers`, the product of them clipped at 1.

    What is raised are floors, further variables that constraints keep beneath the ramps.
    """
    n, first = len(start), ramps(start)
    if lowest := powers is None:
        size = max(abs(first.min()), 1.0)  # a narrow goal may be missed by a million widths
        floors, under = first.min(keepdims=True) / size, np.ones((len(first), 1))
    else:
        size, floors, under = 1.0, first.clip(_LEAST, 1), np.eye(len(first))

    def widened(fun: Any, jac: Any, under: np.ndarray, size: float = 1.0) -> dict[str, Any]:
        return {
            "fun": lambda z: fun(z[:n]) / size - under @ z[n:],
            "jac": lambda z: np.hstack([np.atleast_2d(jac(z[:n])) / size, -under]),
        }

    constraints = [{"type": "ineq"} | widened(ramps, slopes, under, size)]
    for own in limits["constraints"]:
        free = np.zeros((len(own["fun"](start)), len(floors)))
        constraints.append(own | widened(own["fun"], own["jac"], free))
    bounds = limits["bounds"] + [(None, None) if lowest else (_LEAST, 1)] * len(floors)
    return _descend(
        lambda z: -z[n] if lowest else -powers @ np.log(z[n:]),
        lambda z: np.r_[np.zeros(n), -1.0 if lowest else -powers / z[n:]],
        np.r_[start, floors],
        1e-11,
        {"bounds": bounds, "constraints": constraints},
    )[:n]


def _descend(
    depth: Any, slope: Any, start: np.ndarray, tolerance: float, limits: dict[str, Any]
) -> np.ndarray:
    options = {"ftol": tolerance, "maxiter": 30 + 2 * len(start)}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        found = optimize.minimize(
            depth, start, jac=slope, method="SLSQP", options=options, **limits
        )
    return np.nan_to_num(found.x)
