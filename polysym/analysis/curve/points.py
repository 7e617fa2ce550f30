"""Turning points, inflection points and inverse predictions, as the columns of their tables."""

import numpy as np

from polysym.algebra.expression import Expression, Variable
from polysym.analysis.curve.bands import Band, Scatter, limits, no_scatter
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.grid import over, search_grid
from polysym.analysis.curve.linear import Columns
from polysym.analysis.curve.mean import of_mean
from polysym.analysis.curve.observed import outline
from polysym.analysis.curve.roots import (
    Roots,
    crossings,
    first_positive,
    jumps,
    readable_crossings,
    search_points,
    zeros,
)
from polysym.analysis.link import as_means, direction
from polysym.analysis.prediction import critical_value, spread_over
from polysym.analysis.searches import break_limits
from polysym.errors import ModelError
from polysym.formula.evaluate import evaluate


def turning_points(curve: FittedCurve, alpha: float) -> Columns:
    roots = _unbroken(outline(curve), zeros(outline(curve), 1))
    kinds = np.where(roots.before * direction(curve.solution) > 0, "maximum", "minimum")
    kinds = np.where(roots.before == roots.after, "stationary inflection", kinds)
    found = _described(curve, 1, roots, kinds, alpha)
    return found | {"fitted": as_means(curve.solution, found["fitted"])}


def inflection_points(curve: FittedCurve, alpha: float) -> Columns:
    linked, curve = curve, of_mean(curve)
    roots = _unbroken(curve, zeros(curve, 2))
    roots = roots.take(roots.before != roots.after)
    kinds = np.where(roots.before > 0, "convex to concave", "concave to convex")
    found = _described(curve, 2, roots, kinds, alpha)
    if linked.degree == 1 and len(roots.x) == 1:
        # The link bends at a known value, so the limits are Fieller's for reaching that.
        band = Band(linked, 0, critical_value(alpha, curve.solution.df_tests))
        found |= _located(band, roots, linked.values(roots.x))
    elif curve.solution.spec.link_name != "identity":
        # Beyond the data the link's value is too loosely known for the delta method's band.
        found |= {n: np.where(found["in_range"], found[n], np.nan) for n in ("lower", "upper")}
    return found


def _unbroken(curve: FittedCurve, roots: Roots) -> Roots:
    """Leave out the places where a derivative changes sign only because the curve jumps."""
    places = np.concatenate([[-np.inf], jumps(curve)[0], [np.inf]])
    after = places.searchsorted(roots.x)
    gaps = np.minimum(places[after] - roots.x, roots.x - places[after - 1])
    return roots.take(gaps > 1e-9 * curve.span + 8 * np.spacing(np.abs(roots.x)))


def _described(
    curve: FittedCurve, order: int, roots: Roots, kinds: np.ndarray, alpha: float
) -> Columns:
    critical = critical_value(alpha, curve.solution.df_tests)
    band = Band(outline(curve) if order == 1 else curve, order, critical)
    x, (low, high) = curve.snapped(roots.x), curve.covered or (np.inf, -np.inf)
    found = {"in_range": (low <= x) & (x <= high), "kind": kinds, "fitted": curve.values(roots.x)}
    return _with_joins(curve, _located(band, roots, np.zeros(1)), alpha) | found


def _with_joins(curve: FittedCurve, found: Columns, alpha: float) -> Columns:
    """A corner at an estimated break is no better known than the break."""
    spec, x = curve.solution.spec, found["estimate"]
    for each, error, low, high in break_limits(curve.solution, alpha):
        (argument,) = spec.atoms[each.atom].arguments  # type: ignore[union-attr]
        gaps = np.abs(evaluate(argument, curve.inputs(x), spec) - each.place)
        at = np.isnan(found["std_error"]) & (gaps <= 1e-6 * (high - low) + 1e-12 * abs(each.place))
        for k in np.flatnonzero(at):
            rate, lower, upper = _carried_to_x(curve, argument, x[k], low, high)
            found["std_error"][k] = error / rate
            found["lower"][k] = np.minimum(found["lower"][k], lower)
            found["upper"][k] = np.maximum(found["upper"][k], upper)
    return found


def _carried_to_x(
    curve: FittedCurve, argument: Expression, x: float, low: float, high: float
) -> tuple[float, float, float]:
    """Return how fast something like log(x) changes at x, and where it leaves its limits."""
    if argument == Variable(curve.variable):
        return 1.0, low, high

    def values(at: np.ndarray) -> np.ndarray:
        return evaluate(argument, curve.inputs(at), curve.solution.spec)

    def excess(at: np.ndarray) -> np.ndarray:
        return np.abs(values(at) - (low + high) / 2) - (high - low) / 2

    grid, step = search_grid(curve), 1e-6 * min(curve.span, abs(x) or np.inf)
    sides = grid.points[grid.points < x][::-1], grid.points[grid.points > x]
    ends = np.array([first_positive(excess, np.append(x, side)) for side in sides])
    lower, upper = np.where(np.isnan(ends), grid.edges if low < high else x, ends)
    return np.ptp(values(np.array([x - step, x + step]))) / (2 * step), lower, upper


def _located(band: Band, roots: Roots, levels: np.ndarray) -> Columns:
    curve, x = band.curve, roots.x
    _, variance = curve.moments(x, band.order)
    with np.errstate(all="ignore"):
        spread = np.sqrt(variance + band.scatter(x, roots.level))
        errors = spread / np.abs(curve.values(x, band.order + 1))
    # The delta method needs the function to cross at a finite, non-zero slope.
    errors[roots.multiple] = np.where(np.isnan(spread[roots.multiple]), np.nan, np.inf)
    errors[roots.at_jump] = np.nan
    lower, upper = limits(band, roots, levels)
    return {"estimate": x, "std_error": errors, "lower": lower, "upper": upper}


def is_flat(curve: FittedCurve) -> bool:
    """Say whether the curve is constant over the data, as far as doubles can tell."""
    x = over(curve, curve.low, curve.low + curve.span)
    values, noise = curve.values(x), curve.noise(x)
    return bool(np.nanmax(values - noise) <= np.nanmin(values + noise))


def inverse(
    curve: FittedCurve,
    levels: np.ndarray,
    alpha: float,
    scatter: Scatter = no_scatter,
    nearest: bool = False,
) -> tuple[np.ndarray, Columns]:
    """Return the number of each row's level, and the columns. No solution is a row of NaN."""
    if is_flat(curve):
        raise ModelError(
            f"The curve is flat at {extremes(curve)[0]:.6g}, so a reading "
            f"says nothing of {curve.variable!r}. Check the formula and at=."
        )
    if curve.degree is None:
        _refuse_plateaus(curve, levels)
    roots = readable_crossings(curve, levels) if nearest else crossings(curve, 0, levels)
    if nearest:
        x, (low, high) = curve.snapped(roots.x), curve.data_range
        beyond = np.where(curve.outside(x), np.maximum(low - x, x - high).clip(0), -1.0)
        least = np.full(len(levels), np.inf)
        np.minimum.at(least, roots.level, beyond)
        roots = roots.take(beyond == least[roots.level])
    found = _located(
        Band(curve, 0, critical_value(alpha, curve.solution.df_tests), scatter), roots, levels
    )
    found["in_range"] = ~curve.outside(curve.snapped(roots.x))
    counts = np.bincount(roots.level, minlength=len(levels))
    which = np.repeat(np.arange(len(levels)), np.maximum(counts, 1))
    solved = counts[which] > 0
    return which, {
        name: spread_over(values, solved, False if name == "in_range" else np.nan)
        for name, values in found.items()
    }


def _refuse_plateaus(curve: FittedCurve, levels: np.ndarray) -> None:
    x = np.linspace(curve.low, curve.high, 257)
    values, noise = curve.values(x), curve.noise(x)
    still = (np.diff(values) == 0) & (curve.values(x[1:] / 2 + x[:-1] / 2, 1) == 0)
    for height in np.unique(values[1:][still]):
        if (np.abs(levels - height) <= noise[values == height].max()).any():
            raise ModelError(
                f"The curve is flat at {height:.6g} over a stretch of {curve.variable!r}, so "
                "every value there gives that reading. Leave the reading out."
            )


def extremes(curve: FittedCurve) -> tuple[float, float]:
    """Return the lowest and highest values of the curve over the data's range."""
    ends = curve.data_range
    values = curve.values(np.append(search_points(curve, 0).clip(*ends), ends))
    values = as_means(curve.solution, values)
    return float(np.nanmin(values)), float(np.nanmax(values))
