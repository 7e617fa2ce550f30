"""Intervals for roots, by inverting a test: the x's around one at which a band holds the level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysym.analysis.curve.fitted import TINY, FittedCurve
from polysym.analysis.curve.grid import search_grid
from polysym.analysis.curve.roots import Roots, refine, search_points

# The variance of the levels themselves, given x's and the numbers of the levels.
Scatter = Callable[[np.ndarray, np.ndarray], np.ndarray | float]

_MOST_AT_ONCE = 2**18


def no_scatter(x: np.ndarray, which: np.ndarray) -> float:
    return 0.0


@dataclass(frozen=True)
class Band:
    """A derivative of the curve, give or take `critical` standard errors."""

    curve: FittedCurve
    order: int
    critical: float
    scatter: Scatter = no_scatter

    def half_width(self, x: np.ndarray, variance: np.ndarray, which: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.critical * np.sqrt(variance + self.scatter(x, which)) + TINY

    def edge(self, x: np.ndarray, side: np.ndarray | int, which: np.ndarray) -> np.ndarray:
        """Return the lower edge where `side` is 1, and minus the upper edge where it is -1."""
        values, variance = self.curve.moments(x, self.order)
        with np.errstate(all="ignore"):
            return side * values - self.half_width(x, variance, which)

    def table(self, x: np.ndarray, which: int = 0) -> np.ndarray:
        """Return rows of x, values and variances, with more x's where an edge turns.

        Without those, an edge could dip across a level and back between two points.
        """
        table = self._rows(x)
        for _ in range(3):
            x, values, variance = table
            half = self.half_width(x, variance, np.full(len(x), which))
            with np.errstate(all="ignore"):
                rise = np.diff([values - half, -values - half])
                clear = np.abs(rise) > 1e-13 * (np.abs(values) + half)[1:]
            peaks = ((rise[:, :-1] > 0) & (rise[:, 1:] < 0) & clear[:, 1:]).any(axis=0)
            if not peaks.any():
                break
            more = np.linspace(x[:-2][peaks], x[2:][peaks], 32)[1:-1].ravel()
            table = np.concatenate([table, self._rows(more)], axis=1)
            table = table[:, np.unique(table[0], return_index=True)[1]]
        return table

    def _rows(self, x: np.ndarray) -> np.ndarray:
        table = np.vstack([x, self.curve.moments(x, self.order)])
        return table[:, np.isfinite(table).all(axis=0)]


def limits(band: Band, roots: Roots, levels: np.ndarray) -> np.ndarray:
    """Return each root's lower and upper limit, as two rows.

    A limit that the data cannot set is the end of the curve's domain. Where there can be only one
    root, as in Fieller's problem, its interval may run on through infinity and come back from the
    other side. Then neither limit is set.
    """
    curve = band.curve
    if not len(roots.x) or not np.isfinite(band.critical):
        return np.full((2, len(roots.x)), np.nan)
    table = band.table(search_points(curve, band.order), roots.level[0])
    if not table.size:
        return np.full((2, len(roots.x)), np.nan)
    found = _both_ways(band, table, roots, levels)
    open_ended, single = np.isnan(found), len(curve.products) <= band.order + 2
    for side, end in ((0, 0), (1, -1)):
        wraps = open_ended[1 - side] & single
        which = roots.level[wraps]
        wraps[wraps] = ~_rejected(band, table, np.full(len(which), end), levels, which)
        found[side, open_ended[side] | wraps] = search_grid(curve).edges[side]
    return found


def _rejected(
    band: Band, table: np.ndarray, places: np.ndarray, levels: np.ndarray, which: np.ndarray
) -> np.ndarray:
    x, values, variance = (row[places] for row in table)
    return np.abs(values - levels[which]) > band.half_width(x, variance, which)


def _both_ways(band: Band, table: np.ndarray, roots: Roots, levels: np.ndarray) -> np.ndarray:
    """Return where the band first lets go of each level, to either side; NaN if it never does."""
    count = len(roots.x)
    roots, direction = roots.take(np.arange(2 * count) % count), np.repeat([-1, 1], count)
    start = roots.x + direction * 1e-9 * band.curve.span * roots.at_jump
    below, above = table[0].searchsorted(start) - 1, table[0].searchsorted(start, "right")
    first = np.where(direction < 0, below, above)
    places = _first_rejected(band, table, first, levels, roots.level, direction)
    bounded = np.flatnonzero(places >= 0)
    places, which = places[bounded], roots.level[bounded]
    side = np.sign(table[1, places] - levels[which])

    def excess(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return band.edge(x, side[rows], which[rows]) - side[rows] * levels[which[rows]]

    adjacent, outer = places == first[bounded], table[0, places]
    before = table[0].take(places - direction[bounded], mode="clip")
    inner, twice = np.where(adjacent, start[bounded], before), np.tile(np.arange(len(places)), 2)
    at_inner, at_outer = excess(np.append(inner, outer), twice).reshape(2, -1)
    found = refine(excess, inner, outer, np.minimum(at_inner, 0), np.maximum(at_outer, 0))
    result = np.full(len(start), np.nan)
    result[bounded] = np.where(adjacent & (at_inner >= 0), roots.x[bounded], found)
    return result.reshape(2, -1)


def _first_rejected(
    band: Band,
    table: np.ndarray,
    first: np.ndarray,
    levels: np.ndarray,
    which: np.ndarray,
    direction: np.ndarray,
) -> np.ndarray:
    """Walk along the table from each `first` place, in growing strides. -1 means off its end."""
    result, last = np.full(len(first), -1), table.shape[1] - 1
    rows, walked, stride = np.arange(len(first)), 0, 4
    while True:
        here = first[rows] + direction[rows] * walked
        within = (here >= 0) & (here <= last)
        rows, here = rows[within], here[within]
        if not len(rows):
            return result
        stride = min(2 * stride, max(_MOST_AT_ONCE // len(rows), 2))
        places = (here[:, None] + direction[rows, None] * np.arange(stride)).clip(0, last)
        rejected = _rejected(band, table, places, levels, which[rows, None])
        ended = rejected.any(axis=1)
        result[rows[ended]] = (here + direction[rows] * rejected.argmax(axis=1))[ended]
        rows, walked = rows[~ended], walked + stride
