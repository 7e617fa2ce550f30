"""Turning points, inflection points and inverse predictions, as the columns of their tables."""

import numpy as np

from polysym.analysis.curve.bands import Band, Scatter, limits, no_scatter
from polysym.analysis.curve.linear import Columns
from polysym.analysis.curve.roots import Roots, crossings, jumps, landmarks, zeros
from polysym.analysis.curve.scan import over
from polysym.analysis.curve.section import Section
from polysym.analysis.prediction import critical_value, spread_over
from polysym.errors import ModelError


def turning_points(section: Section, alpha: float) -> Columns:
    roots = _unbroken(section, zeros(section, 1))
    kinds = np.where(roots.before > 0, "maximum", "minimum")
    kinds = np.where(roots.before == roots.after, "stationary inflection", kinds)
    return _described(section, 1, roots, kinds, alpha)


def inflection_points(section: Section, alpha: float) -> Columns:
    roots = _unbroken(section, zeros(section, 2))
    roots = roots.take(roots.before != roots.after)
    kinds = np.where(roots.before > 0, "convex to concave", "concave to convex")
    return _described(section, 2, roots, kinds, alpha)


def _unbroken(section: Section, roots: Roots) -> Roots:
    """Leave out the places where a derivative changes sign only because the curve jumps."""
    places = np.concatenate([[-np.inf], jumps(section)[0], [np.inf]])
    after = places.searchsorted(roots.x)
    gaps = np.minimum(places[after] - roots.x, roots.x - places[after - 1])
    return roots.take(gaps > 1e-9 * section.span + 8 * np.spacing(np.abs(roots.x)))


def _described(
    section: Section, order: int, roots: Roots, kinds: np.ndarray, alpha: float
) -> Columns:
    band = Band(section, order, critical_value(alpha, section.solution.df_tests))
    x, (low, high) = section.snapped(roots.x), section.shown or (np.inf, -np.inf)
    found = {"in_range": (low <= x) & (x <= high), "kind": kinds, "fitted": section.values(roots.x)}
    return _located(band, roots, np.zeros(1)) | found


def _located(band: Band, roots: Roots, levels: np.ndarray) -> Columns:
    section, x = band.section, roots.x
    _, variance = section.moments(x, band.order)
    with np.errstate(all="ignore"):
        spread = np.sqrt(variance + band.scatter(x, roots.level))
        errors = spread / np.abs(section.values(x, band.order + 1))
    # The delta method needs the function to cross at a finite, non-zero slope.
    errors[roots.multiple] = np.where(np.isnan(spread[roots.multiple]), np.nan, np.inf)
    errors[roots.sudden] = np.nan
    lower, upper = limits(band, roots, levels)
    return {"estimate": x, "std_error": errors, "lower": lower, "upper": upper}


def is_flat(section: Section) -> bool:
    """Say whether the curve is constant over the data, as far as doubles can tell."""
    x = over(section, section.low, section.high)
    values, noise = section.values(x), section.noise(x)
    return bool(np.nanmax(values - noise) <= np.nanmin(values + noise))


def inverse(
    section: Section,
    levels: np.ndarray,
    alpha: float,
    scatter: Scatter = no_scatter,
    nearest: bool = False,
) -> tuple[np.ndarray, Columns]:
    """Return the number of each row's level, and the columns. No solution is a row of NaN."""
    if is_flat(section):
        raise ModelError(
            f"The curve is flat at {section.values(np.array([section.low]))[0]:.6g}, so a reading "
            f"says nothing of {section.variable!r}. Check the formula and at=."
        )
    if section.degree is None:
        _refuse_plateaus(section, levels)
    roots = crossings(section, 0, levels)
    if nearest:
        x, (low, high) = section.snapped(roots.x), section.ends
        beyond = np.where(section.outside(x), np.maximum(low - x, x - high).clip(0), -1.0)
        least = np.full(len(levels), np.inf)
        np.minimum.at(least, roots.level, beyond)
        roots = roots.take(beyond == least[roots.level])
    found = _located(
        Band(section, 0, critical_value(alpha, section.solution.df_tests), scatter), roots, levels
    )
    found["in_range"] = ~section.outside(section.snapped(roots.x))
    counts = np.bincount(roots.level, minlength=len(levels))
    which = np.repeat(np.arange(len(levels)), np.maximum(counts, 1))
    solved = counts[which] > 0
    return which, {
        name: spread_over(values, solved, False if name == "in_range" else np.nan)
        for name, values in found.items()
    }


def _refuse_plateaus(section: Section, levels: np.ndarray) -> None:
    x = np.linspace(section.low, section.high, 257)
    values, noise = section.values(x), section.noise(x)
    still = (np.diff(values) == 0) & (section.values(x[1:] / 2 + x[:-1] / 2, 1) == 0)
    for height in np.unique(values[1:][still]):
        if (np.abs(levels - height) <= noise[values == height].max()).any():
            raise ModelError(
                f"The curve is flat at {height:.6g} over a stretch of {section.variable!r}, so "
                "every value there gives that reading. Leave the reading out."
            )


def extremes(section: Section) -> tuple[float, float]:
    """Return the lowest and highest values of the curve over the data's range."""
    values = section.values(np.append(landmarks(section, 0).clip(*section.ends), section.ends))
    return float(np.nanmin(values)), float(np.nanmax(values))
