"""Where a curve, or one of its derivatives, takes given values.

Between two zeros of its derivative a function is monotone, so it crosses each level at most once.
Working down from the highest derivative therefore brackets every real root of a polynomial, with no
change of basis and no eigenvalue to call nearly real. Other curves also rely on a fine scan.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polysym.algebra.expression import Spline
from polysym.analysis.calculus.symbolic import STEPS
from polysym.analysis.curve.fitted import EPS, FittedCurve, remembered
from polysym.analysis.curve.grid import search_grid
from polysym.analysis.jumps import jumps as find_jumps

_DEPTH = 3  # the highest derivative that is searched, for a curve that is not a polynomial
_SECANT_STEPS, _MOST_STEPS = 8, 200
_JUMPY = STEPS | {"where", "mod"}


class Roots(NamedTuple):
    """Arrays with an entry for each root."""

    level: np.ndarray  # which of the levels it meets
    x: np.ndarray
    before: np.ndarray  # the sign of the function minus the level, just left of the root
    after: np.ndarray
    at_jump: np.ndarray  # whether the function jumps over the level, as a slope does at a corner
    multiple: np.ndarray  # whether the function is flat there

    def take(self, rows: np.ndarray) -> "Roots":
        return Roots(*(part[rows] for part in self))


@remembered
def zeros(curve: FittedCurve, order: int) -> Roots:
    """Return the zeros of a derivative."""
    if order > (_DEPTH if curve.degree is None else curve.degree - 1):
        return Roots(*(np.empty(0, dtype=kind) for kind in (int, float, int, int, bool, bool)))
    return crossings(curve, order, np.zeros(1))


def search_points(curve: FittedCurve, order: int) -> np.ndarray:
    """Return the grid's points with the extremes of a derivative, and both sides of each jump."""
    return np.union1d(search_grid(curve).points, np.append(zeros(curve, order + 1).x, jumps(curve)))


@remembered
def jumps(curve: FittedCurve) -> np.ndarray:
    """Return a row of the x's just before each jump of the curve, and a row of those just after."""
    steps = (isinstance(part, Spline) and not part.degree for part in curve.parts)
    if not (curve.calls(_JUMPY) or any(steps)):
        return np.empty((2, 0))
    x = search_grid(curve).points
    return find_jumps(curve.values, x, (curve.low <= x) & (x <= curve.high))


def crossings(curve: FittedCurve, order: int, levels: np.ndarray) -> Roots:
    """Return every root for every level, ordered by level and then by x."""
    x, turns = search_points(curve, order), zeros(curve, order + 1)
    values, noise = curve.values(x, order), curve.noise(x, order)
    known = np.isfinite(values) & np.isfinite(noise)
    x, values, noise = x[known], values[known], noise[known]
    turns = turns.take(np.isin(turns.x, x))
    places = x.searchsorted(turns.x)

    which, left, sign = _brackets(values, noise, places, levels)
    ends = values[left] - levels[which], values[left + 1] - levels[which]

    def gap(at: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return curve.values(at, order) - levels[which[rows]]

    found = refine(gap, x[left], x[left + 1], *ends)
    at_jump, real = np.zeros(len(found), dtype=bool), np.ones(len(found), dtype=bool)
    if curve.degree is None:
        step = 1e-7 * (x[left + 1] - x[left]) + 4 * EPS * np.abs(found)
        jump = np.abs(curve.values(found + step, order) - curve.values(found - step, order))
        change = np.abs(ends[1] - ends[0])
        at_jump = jump > 1e-3 * change + noise[left] + noise[left + 1]
        real = ~at_jump | ((jump < 1e3 * change) if order else False)  # else a pole, or a step
    parts = [Roots(which, found, -sign, sign, at_jump, np.zeros_like(at_jump)).take(real)]

    # A level that an extreme only touches is crossed by neither side of it.
    touched = list(zip(places, -turns.before, turns.after, turns.at_jump, strict=True))
    if not order and len(x):
        touched += [(end, 0, 0, True) for end in (0, -1) if x[end] == search_grid(curve).edges[end]]
    for place, before, after, corner in touched:
        hit = np.flatnonzero(np.abs(levels - values[place]) <= noise[place])
        same = (np.full(len(hit), v) for v in (x[place], before, after, False, not corner))
        parts.append(Roots(hit, *same))
    roots = Roots(*map(np.concatenate, zip(*parts, strict=True)))
    return roots.take(np.lexsort((roots.x, roots.level)))


def is_nearer_the_top(curve: FittedCurve, levels: np.ndarray) -> np.ndarray:
    """Say which levels are nearer to the curve's value at the data's highest x than its lowest."""
    first, last = np.abs(levels - curve.values(np.array(curve.data_range))[:, None])
    return last <= first


def readable_crossings(curve: FittedCurve, levels: np.ndarray) -> Roots:
    """Return the roots among the data, and those on the way out from the end nearer their level.

    Any other lies where the curve has turned back, and would report too much as too little.
    """
    roots, (low, high) = crossings(curve, 0, levels), curve.data_range
    x, top = curve.snapped(roots.x), is_nearer_the_top(curve, levels)[roots.level]
    first, last = (
        np.where(top, low, _turn(curve, low, -1)),
        np.where(top, _turn(curve, high, 1), high),
    )
    return roots.take((first <= x) & (x <= last))


def _turn(curve: FittedCurve, end: float, side: int) -> float:
    """Return where the curve first reverses beyond an end of the data, at an extreme or a pole."""
    x = search_points(curve, 0)[::side]
    x = np.append(end, x[side * x > side * end])
    with np.errstate(all="ignore"):
        reversals = _reversals(curve.values(x), curve.noise(x))
    return x[reversals[0]] if len(reversals) else side * np.inf


def _reversals(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    steps = np.diff(values)
    clear = np.flatnonzero(np.abs(steps) > noise[:-1] + noise[1:])
    return clear[1:][np.diff(steps[clear] > 0)]


def _brackets(
    values: np.ndarray, noise: np.ndarray, turns: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Return three rows: for each crossing its level, the point before it, and its direction."""
    found, reversals = [np.empty((3, 0), dtype=int)], _reversals(values, noise)
    cuts = sorted({0, *turns.tolist(), *reversals.tolist(), len(values) - 1}) if len(values) else []
    ceilings, floors = values + noise, values - noise
    for first, last in pairwise(cuts):
        bottom = first + int(ceilings[first : last + 1].argmin())
        top = first + int(floors[first : last + 1].argmax())
        which = np.flatnonzero((ceilings[bottom] < levels) & (levels < floors[top]))
        sign, start = (1, bottom) if bottom < top else (-1, top)
        rising = np.maximum.accumulate(sign * values[start : max(bottom, top) + 1])
        left = start + rising.searchsorted(sign * levels[which]) - 1
        found.append(np.array([which, left, np.full(len(which), sign)]))
    return np.concatenate(found, axis=1)


def first_positive(excess: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> float:
    """Return where a function first becomes positive along these x's; NaN if it never does."""
    values = excess(x)
    if not (after := int(np.argmax(values > 0))):
        return np.nan
    before, past = slice(after - 1, after), slice(after, after + 1)
    return refine(lambda at, _: excess(at), x[before], x[past], values[before], values[past]).item()


def refine(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    a: np.ndarray,
    b: np.ndarray,
    at_a: np.ndarray,
    at_b: np.ndarray,
) -> np.ndarray:
    """Find a sign change in each of many brackets at once, by Dekker's guarded secant steps.

    `function(x, rows)` gives the values at `x` for the brackets numbered `rows`.
    """
    result, rows = np.where(at_a == 0, a, b), np.flatnonzero((at_a != 0) & (at_b != 0))
    # `far` is across the root from the newest point, and `old` is the point before that.
    far, old, at_old, new, at_new = a[rows], a[rows], at_a[rows], b[rows], at_b[rows]
    width = np.abs(new - old)
    least = 1e-11 * width + 2 * EPS * np.minimum(np.abs(new), np.abs(old))
    with np.errstate(all="ignore"):
        for count in range(_MOST_STEPS):
            gone, room = new - old, far - new
            step = at_new * gone / (at_old - at_new)
            settled = (np.abs(step) <= least) & (np.abs(gone) <= 1e-3 * width)
            done = settled | (at_new == 0) | (np.abs(room) <= least)
            if done.any():
                result[rows[done]] = (new + np.where(settled, step, 0.0))[done]
                going = np.flatnonzero(~done)
                rows, far, new, at_new, width, least, step, room = (
                    part[going] for part in (rows, far, new, at_new, width, least, step, room)
                )
            if not len(rows):
                break
            step = np.where(np.abs(step) < least, np.copysign(least, room), step)
            share = step / room
            trusted = (share > 0) & (share < 1) & (count < _SECANT_STEPS or count % 2 == 1)
            old, at_old = new, at_new
            new = old + np.where(trusted, step, room / 2)
            at_new = function(new, rows)
            far = np.where((at_new > 0) == (at_old > 0), far, old)
    result[rows] = new
    return result
