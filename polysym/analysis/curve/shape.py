"""Whether the data show a curve to rise, to fall or to turn."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import stats

from polysym.algebra.wide import rounded
from polysym.analysis.curve.bands import Band
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.grid import over
from polysym.analysis.curve.linear import combined
from polysym.analysis.curve.mean import of_mean
from polysym.analysis.curve.observed import outline
from polysym.analysis.curve.points import is_flat
from polysym.analysis.curve.roots import jumps, refine, search_points
from polysym.analysis.link import direction
from polysym.analysis.prediction import critical_value
from polysym.analysis.searches import search_p_value, searches_in
from polysym.errors import ModelError
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Powers

SHAPES: dict[tuple[int, ...], str] = {
    (-1, 1): "U-shaped",
    (1, -1): "inverted-U",
    (1, 1): "increasing",
    (-1, -1): "decreasing",
}


@dataclass(frozen=True)
class Shape:
    name: str  # one of `SHAPES`, "wavy", "flat" or "inconclusive"
    cuts: np.ndarray  # the ends of the stretches
    signs: np.ndarray  # of the slope in each stretch; 0 where the band holds zero
    # From Lind and Mehlum's test, if it applies: the slopes at the ends and their joint p-value.
    slopes: np.ndarray | None = None
    p_value: float = np.nan
    by_search: bool = False  # if so, `p_value` is that of a search for powers, which denies a shape


def shape(curve: FittedCurve, low: float, high: float, alpha: float) -> Shape:
    found = _given_the_terms(curve, low, high, alpha)
    # The best of 36 pairs of powers turns "clearly" in a fifth of samples of pure noise.
    turns, spec = found.name not in ("increasing", "decreasing"), curve.solution.spec
    searches = (each for each in searches_in(spec, curve.variable) if isinstance(each, Powers))
    p_value = max((search_p_value(each, turns) for each in searches), default=0.0)
    if p_value >= alpha and found.name not in ("flat", "inconclusive"):
        return Shape("inconclusive", found.cuts[[0, -1]], np.zeros(1, int), None, p_value, True)
    return found


def _given_the_terms(curve: FittedCurve, low: float, high: float, alpha: float) -> Shape:
    df = curve.solution.require_inference("shape test").df
    mean, curve = of_mean(curve), outline(curve)
    if not np.isfinite(curve.values(np.array([low, high]))).all():
        raise ModelError("The curve is undefined at an end of within=. Keep it nearer the data.")
    if not np.isfinite(curve.moments(np.array([low]))[1, 0]):
        raise ModelError(
            "A shape test needs standard errors, and this fit has no residual degrees of freedom "
            "to give them. Lower the degree, or add rows."
        )
    if is_flat(curve):
        return Shape("flat", np.array([low, high]), np.zeros(1, dtype=int))
    points, (first, last) = search_points(curve, 1), _between_jumps(curve, low, high)
    x = np.concatenate([[first], points[(first < points) & (points < last)], [last]])
    _refuse_poles(curve, x)
    band = Band(curve, 1, critical_value(alpha, df, dimensions(curve, 1)))
    whole = band.table(x)
    table = whole[:, ~_pauses(band, whole[0])]
    cuts, signs = _stretches(band, table)
    cuts, sign = np.concatenate([[low], cuts, [high]]), direction(curve.solution)
    signs = signs * sign
    if not _turns_once_at_most(curve, table[0]):
        return Shape(_name(signs), cuts, signs)
    # The slope has one zero at most, so its signs at the ends settle the shape. Both must be
    # shown, which makes this an intersection-union test: no correction for two tests is due.
    ends, slopes, variances = table[:, [0, -1]]  # next to an end, if the slope pauses there
    slopes[np.abs(slopes) <= curve.noise(ends, 1)] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(slopes, np.abs(slopes) / np.sqrt(variances), 0.0)
    p_value = float(stats.t.sf(t.min(), df))
    name = SHAPES.get(tuple(sign * np.sign(slopes).astype(int))) if p_value < alpha else None
    ends, slopes, _ = whole[:, [0, -1]]
    slopes = np.where(np.abs(slopes) <= curve.noise(ends, 1), 0.0, mean.values(ends, 1))
    slopes[(ends != (first, last)) & (slopes != 0)] *= np.inf  # as for sqrt(x) at 0
    return Shape(name or "inconclusive", cuts, signs, slopes, p_value)


def dimensions(curve: FittedCurve, order: int) -> int:
    """Return how many independent estimates make up a derivative, for Scheffé's band."""
    spread = combined(curve, curve.terms(over(curve, curve.low, curve.high), order)).loadings
    sizes = np.linalg.norm(spread, axis=1)
    usable = np.isfinite(sizes) & (sizes > 0)
    if not usable.any():
        return 1
    singular = np.linalg.svd(spread[usable] / sizes[usable, None], compute_uv=False)
    return int((singular > 1e-11 * singular[0]).sum())


def _pauses(band: Band, x: np.ndarray) -> np.ndarray:
    """Flag lone places where the slope is surely zero, as for x³ at 0. They have no direction."""
    curve = band.curve

    def still(at: np.ndarray) -> np.ndarray:
        (values, variance), noise = curve.moments(at, 1), curve.noise(at, 1)
        half = band.half_width(at, variance, np.zeros(len(at), dtype=int))
        return (np.abs(values) <= half + noise) & (half <= 10 * noise)

    found, step = still(x), curve.span / 100
    if curve.degree is None:  # only a polynomial cannot have a level stretch
        found &= ~still(x - step) & ~still(x + step)
    return found & ~found.all()


def _stretches(band: Band, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the band starts or stops holding zero, and the sign between those places."""
    x, values, variance = table
    first = np.zeros(len(x), dtype=int)
    shown = np.abs(values) > band.half_width(x, variance, first) + band.curve.noise(x, 1)
    signs = np.where(shown, np.sign(values), 0).astype(int)
    crossings = []
    for place in np.flatnonzero(np.diff(signs)):
        before, after = signs[place : place + 2]
        crossings += [(place, before, 0)] if before else []
        crossings += [(place, after, after)] if after else []
    places, sides, following = np.array(crossings, dtype=int).reshape(-1, 3).T

    def excess(at: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return band.edge(at, sides[rows], first[: len(at)])

    a, b = x[places], x[places + 1]
    at_a, at_b = excess(a, slice(None)), excess(b, slice(None))
    at_a[following != 0], at_b[following == 0] = (
        np.minimum(at_a[following != 0], 0),
        np.minimum(at_b[following == 0], 0),
    )
    return np.maximum.accumulate(refine(excess, a, b, at_a, at_b)), np.append(signs[0], following)


def _name(signs: np.ndarray) -> str:
    shown = tuple(sign for sign, _ in groupby(signs[signs != 0].tolist()))
    if len(shown) > 1:
        return SHAPES.get(shown, "wavy")
    return SHAPES[shown * 2] if signs.all() else "inconclusive"


def _turns_once_at_most(curve: FittedCurve, x: np.ndarray) -> bool:
    """Say whether the slope has one zero at most, whatever the coefficients.

    So it is for a quadratic in x or log(x), and for x with 1/x: there are two terms, and the
    vector of their slopes swings one way, through less than half a turn.
    """
    if len(curve.products) != 3 or curve.reach < np.inf:  # its terms are then not the products
        return False
    slopes = rounded(curve.terms(x, 1))[:, 1:]
    if not (slopes.any(axis=0).all() and slopes.any(axis=1).all()):
        return False
    swings = np.diff(np.unwrap(np.arctan2(*(slopes / np.abs(slopes).max(axis=0)).T)))
    return bool((np.sign(swings.sum()) * swings >= -1e-12).all() and abs(swings.sum()) < np.pi)


def _refuse_poles(curve: FittedCurve, x: np.ndarray) -> None:
    """Close in on each peak of each atom's size. Only at a pole does it keep growing."""
    spec = curve.solution.spec

    def size(atom: int, at: np.ndarray) -> np.ndarray:
        values = evaluate(spec.atoms[atom], curve.inputs(at.ravel()), spec)
        return np.where(np.isnan(values), np.inf, np.abs(values)).reshape(at.shape)

    for atom in curve.atoms if curve.degree is None else ():
        sizes = np.pad(size(atom, x), 1)
        peaks = np.flatnonzero((sizes[1:-1] > sizes[:-2]) & (sizes[1:-1] >= sizes[2:]))
        if not len(peaks):
            continue
        ends, heights = x.take([peaks - 1, peaks + 1], mode="clip"), []
        for _ in range(10):
            grid = np.linspace(ends[0], ends[1], 33)
            sizes = size(atom, grid)
            top = sizes.argmax(axis=0).clip(1, 31)
            ends = np.take_along_axis(grid, np.array([top - 1, top + 1]), 0)
            heights.append(sizes.max(axis=0))
        poles = np.isinf(heights).any(axis=0) | (heights[-1] > 1.1 * heights[4])
        if poles.any():
            near = round(ends[0][poles][0], 6 - int(np.log10(curve.span))) + 0.0
            raise ModelError(
                f"The curve is infinite or undefined near {curve.variable} = {near:.6g}, so its "
                "slope does not settle its shape. Test each side with within=(low, high)."
            )


def _between_jumps(curve: FittedCurve, low: float, high: float) -> tuple[float, float]:
    """Move an end that is at a jump to its inner side, and refuse a jump between the ends."""
    before, after = jumps(curve)
    low = after[(before <= low) & (low < after)].max(initial=low)
    high = before[(before < high) & (high <= after)].min(initial=high)
    if len(found := before[(low < after) & (before < high)]):
        near = round(found[0], 6 - int(np.log10(curve.span))) + 0.0
        raise ModelError(
            f"The curve jumps at {curve.variable} = {near:.6g}, so its slope does not "
            "settle its shape. Test each side of the jump with within=(low, high)."
        )
    return low, high
