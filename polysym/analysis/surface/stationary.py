"""Where a surface is level, what shape it has there, and how well the data place that point."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize

from polysym.analysis.link import direction
from polysym.analysis.prediction import critical_value
from polysym.analysis.surface.fitted import FittedSurface, apart
from polysym.errors import ModelError

RIDGE_RATIO = 0.1
RIDGE_LEVEL = 0.01
_FARTHEST = 1e6  # range units: a limit beyond this is no limit
_BRIEF = {"maxfun": 40, "maxls": 8}
_STRIDES = np.cumprod([0.6, *[1.25] * 10, *[3.0] * 30])


@dataclass(frozen=True)
class Axes:
    """The eigenvalues of half the Hessian, largest first, as rows over the working coefficients."""

    values: np.ndarray
    rows: np.ndarray
    vectors: np.ndarray  # a column each


def principal_axes(surface: FittedSurface, point: np.ndarray, units: Any = None) -> Axes:
    """Diagonalise the curvature, with lengths in `units` range units."""
    hessian = surface.local(point).hessian
    if units is not None:
        hessian = hessian * np.outer(units, units)[..., None]
    tangent = surface.along if units is None else surface.tangent(units)
    values, vectors = np.linalg.eigh(tangent.T @ (hessian @ surface.coefficients / 2) @ tangent)
    values, vectors = values[::-1], tangent @ vectors[:, ::-1]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(len(values))])
    return Axes(values, np.einsum("ik,ijp,jk->kp", vectors, hessian, vectors) / 2, vectors)


def kind(surface: FittedSurface, point: np.ndarray) -> str:
    """A ridge has an axis that curves far less than another, and not surely at all."""
    axes = principal_axes(surface, point)
    sizes = np.abs(axes.values)
    sure = sizes > surface.margins(axes.rows, RIDGE_LEVEL)
    if ((sizes <= surface.rounding) | (~sure & (sizes < RIDGE_RATIO * sizes.max()))).any():
        return "ridge"
    bends = axes.values * direction(surface.solution)
    return "maximum" if bends.max() < 0 else "minimum" if bends.min() > 0 else "saddle"


def stationary_points(surface: FittedSurface) -> list[np.ndarray]:
    """Return the level points, nearest the middle first: a quadratic's own, or those found."""
    starts = [surface.origin, *([] if surface.quadratic else _starts(surface))]
    groups: list[list[np.ndarray]] = []
    for start in starts:
        if (point := newton_point(surface, start)) is None:
            continue
        if same := [group for group in groups if _is_one_point(surface, point, group[0])]:
            same[0].append(point)
        else:
            groups.append([point])
    found = (np.min(group, axis=0) / 2 + np.max(group, axis=0) / 2 for group in groups)
    return sorted(found, key=lambda point: float(point @ point))


def _is_one_point(surface: FittedSurface, a: np.ndarray, b: np.ndarray) -> bool:
    """Newton's method stops short, on every side, of a point as flat as that of x⁴."""
    if not 1e-5 < (gap := np.abs(a - b).max()) < 0.1:
        return bool(gap <= 1e-5)
    return bool(np.ptp(surface.heights(np.linspace(a, b, 5))) <= surface.rounding)


def _starts(surface: FittedSurface) -> list[np.ndarray]:
    """Return separate points where the slope is least, and the extremes, which plains may hide."""
    points, count = surface.scattered(2048, -0.999, 0.999), len(surface.columns)
    steps = 1e-5 * surface.along.T
    rises = [surface.heights(points + h) - surface.heights(points - h) for h in steps]
    order = np.argsort(np.linalg.norm(rises, axis=0))
    flattest = apart(points[order], 0.08 * min(count, 4), 10 * min(count + 1, 4))
    heights = surface.heights(points)
    return [*flattest, *(points[np.argsort(sign * heights)[0]] for sign in (1, -1))]


def why_none(surface: FittedSurface) -> ModelError:
    if not surface.quadratic:
        cause = "No stationary point was found in or near the data."
    elif (np.abs(principal_axes(surface, surface.origin).values) <= surface.rounding).all():
        cause = "This surface is a plane, so it has no single stationary point."
    else:
        cause = "This surface is a rising ridge: it slopes without curving along one axis."
    return ModelError(f"{cause} Use optimum() for the best settings, or steepest_path().")


def newton_point(surface: FittedSurface, point: np.ndarray) -> np.ndarray | None:
    """Follow Newton's method to a level point, never moving along an axis with no curvature."""
    grain = 1e-9 + 4 * np.spacing(np.abs(surface.middle)) / surface.half
    step, least, setbacks = np.zeros(len(point)), np.inf, 0.0
    for _ in range(60):
        local = surface.local(point)
        slope, bend = local.gradient @ surface.coefficients, local.hessian @ surface.coefficients
        if not np.isfinite(bend).all():  # outside the model's domain: go back half way
            step = step / 2
            point, setbacks = point - step, setbacks + 0.5
            if not step.any() or setbacks > 4:
                return None
            continue
        values, vectors = np.linalg.eigh(surface.along.T @ bend @ surface.along)
        vectors = surface.along @ vectors
        curved, along = np.abs(values) > 2 * surface.rounding, slope @ vectors
        step = -vectors[:, curved] @ (along[curved] / values[curved])
        if surface.quadratic or (np.abs(step) < grain).all():
            level = (np.abs(along[~curved]) <= surface.rounding).all()
            if surface.quadratic:
                return point + step if level and curved.any() else None
            tails = (_flattens_out(surface, point, axis) for axis in vectors.T[~curved])
            return point + step if level and not any(tails) else None
        step /= max(1, 2 * np.abs(step).max() / max(1, np.abs(point).max()))
        point = point + step
        steepness = float(np.linalg.norm(along))
        least, setbacks = min(least, steepness), setbacks + (steepness > 0.8 * least)
        if np.abs(point).max() > 20 or setbacks > 4:
            break
    return None


def _flattens_out(surface: FittedSurface, point: np.ndarray, axis: np.ndarray) -> bool:
    """Tell an asymptote, level on one side only, from a ridge or a flat summit like -x⁴."""
    distances = np.linspace(-1, 1, 129) * (3 + np.linalg.norm(point))
    heights = surface.heights(point + distances[:, None] * axis)
    changes = np.nan_to_num(np.abs(heights - heights[64]))
    least, most = sorted([changes[:64].max(), changes[65:].max()])
    return bool(least < 100 * surface.rounding < most / 100)


def limits(surface: FittedSurface, point: np.ndarray, alpha: float) -> np.ndarray:
    """Return rows of standard errors (delta method), lower limits and upper limits.

    The limits invert the test that the gradient is zero, at the least unlikely setting of the
    other variables. In one variable that is Fieller's interval.
    """
    quantile = critical_value(alpha, surface.solution.df_tests)
    if np.isnan(quantile):
        return np.full((3, len(point)), np.nan)
    axes = principal_axes(surface, point)
    noise = surface.gradient(point) @ surface.solution.covariance_root
    curved = np.abs(axes.values) > surface.rounding
    bent = axes.vectors[:, curved]
    shifts = (bent / (2 * axes.values[curved])) @ bent.T @ noise
    errors = np.linalg.norm(shifts, axis=1)
    errors[(np.abs(axes.vectors[:, ~curved]) > 1e-8).any(axis=1)] = np.inf
    table = np.array([errors, point - quantile * errors, point + quantile * errors])
    # With next to no error the two methods agree; with a singular covariance there is no test.
    free = surface.along.T @ shifts
    if curved.all() and errors.min() > 1e-8 and np.linalg.matrix_rank(free) == len(free):
        for i in range(len(point)):
            for side, sign in ((1, -1), (2, 1)):
                table[side, i] = _limit(surface, point, free, i, sign * quantile)
    return table


def _wald(surface: FittedSurface, point: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the Wald statistic for a zero gradient at `point`, and its own gradient."""
    local, root = surface.local(point), surface.solution.covariance_root
    if not np.isfinite(local.hessian).all():
        return np.inf, np.zeros(len(point))
    inverse = np.linalg.pinv(surface.along.T @ local.gradient @ root) @ surface.along.T
    change = -inverse @ (local.gradient @ surface.coefficients)
    bend = local.hessian @ (surface.coefficients + root @ change)
    return float(change @ change), -2 * bend @ (change @ inverse)


def _limit(
    surface: FittedSurface, point: np.ndarray, shifts: np.ndarray, i: int, reach: float
) -> float:
    """Walk variable i away from `point` until the test rejects at `reach` standard errors."""
    # In this frame the statistic is near a sum of squares, and only the first axis moves i.
    frame = surface.along @ np.linalg.qr(shifts.T)[1].T
    frame = frame @ np.linalg.qr(frame[i, :, None], mode="complete")[0]
    ahead, aside = frame[:, 0] * np.sign(frame[i, 0]) * reach, frame[:, 1:]
    lean = np.zeros(len(shifts) - 1)  # the others' best setting at the last stride, per stride

    @cache  # a second start could end elsewhere, and unsettle the bracket
    def excess(stride: float) -> float:
        nonlocal lean

        def statistic(sideways: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = _wald(surface, point + stride * (ahead + aside @ sideways))
            return value, stride * slope @ aside

        value = statistic(lean)[0]
        if len(lean) and stride and np.isfinite(value):
            with np.errstate(all="ignore"):
                best = optimize.minimize(
                    statistic, lean, jac=True, method="L-BFGS-B", tol=1e-9, options=_BRIEF
                )
            if best.fun < value:
                value, lean = best.fun, best.x
        return np.sqrt(value) - abs(reach)

    inside = 0.0
    for stride in _STRIDES[_STRIDES * abs(ahead[i]) < _FARTHEST]:
        gap = excess(stride)
        for _ in range(25):  # close in on the edge of the model's domain
            if np.isfinite(gap):
                break
            halfway = (inside + stride) / 2
            if (there := excess(halfway)) < 0:
                inside = halfway
            else:
                stride, gap = halfway, there
        if not np.isfinite(gap):
            break
        if gap > 0:
            return point[i] + optimize.brentq(excess, inside, stride, xtol=1e-9) * ahead[i]
        inside = stride
    return np.sign(reach) * np.inf
