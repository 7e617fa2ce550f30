"""Where to look along a curve: closely over the data, and ever more widely beyond it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polysym.algebra.expression import Spline, UserCall, Variable
from polysym.analysis.calculus.taylor import codes_or_nan
from polysym.analysis.curve.fitted import FittedCurve, remembered
from polysym.errors import FormulaError, LimitError
from polysym.formula.evaluate import evaluate

MOST_POINTS = 300_000
_CELLS = 256
_RATIOS = np.concatenate([np.geomspace(1, 1e3, 100)[1:], np.geomspace(1e3, 1e30, 55)[1:]])
_NEAR = np.linspace(0, 1, 65)[1:]
_ENDLESS = ("sin", "cos", "tan", "mod", "floor", "ceil")


@dataclass(frozen=True)
class SearchGrid:
    points: np.ndarray  # increasing
    edges: tuple[float, float]  # of the stretch around the data on which the curve exists


def over(curve: FittedCurve, low: float, high: float) -> np.ndarray:
    """Return the grid's points between two ends, and the ends."""
    points = search_grid(curve).points
    return np.concatenate([[low], points[(low < points) & (points < high)], [high]])


@remembered
def search_grid(curve: FittedCurve) -> SearchGrid:
    low, high, span = curve.low, curve.high, curve.span
    parts = curve.parts
    # A wave has roots without end, and a user's function may mean nothing far from the data.
    if curve.calls(_ENDLESS) or any(isinstance(part, UserCall) for part in parts):
        try:
            points = [_resolved(curve, low - span / 2, high + span / 2), np.array([low, high])]
        except FormulaError:  # the user's function refuses to go beyond the data
            return SearchGrid(_resolved(curve, low, high), (-np.inf, np.inf))
    else:
        steps = span * np.concatenate([_NEAR, _RATIOS])
        points = [np.linspace(low, high, _CELLS + 1), low - steps, high + steps]
        if curve.degree is None and (low >= 0 or high <= 0):
            points += [np.zeros(1), (high if low >= 0 else low) / _RATIOS]
    if low > 0 and high > 10 * low:
        points.append(np.geomspace(low, high, _CELLS + 1))
    x = Variable(curve.variable)
    marks = [k for p in parts if isinstance(p, Spline) and p.arguments == (x,) for k in p.knots]
    for atom in curve.atoms:
        if curve.solution.spec.atoms[atom] == x:
            marks += [low, *curve.ladder(atom).nodes, high]
    points += [np.linspace(*pair, 17) for pair in pairwise(sorted(set(marks)))]
    grid = np.unique(np.concatenate(points))
    grid = grid[np.append(True, np.diff(grid) > 1e-15 * np.abs(grid[1:]))]
    if curve.degree is not None:
        return SearchGrid(grid, (-np.inf, np.inf))
    (below, bottom), (above, top) = (
        _reach(curve, low, grid[grid < low][::-1]),
        _reach(curve, high, grid[grid > high]),
    )
    grid = np.unique(np.concatenate([below, grid[(low <= grid) & (grid <= high)], above]))
    near = np.abs(grid - grid.clip(low, high)) <= curve.reach * span
    return SearchGrid(grid[near], (bottom, top))


def _ingredients(curve: FittedCurve, x: np.ndarray) -> np.ndarray:
    spec, inputs = curve.solution.spec, curve.inputs(x)
    atoms = [evaluate(spec.atoms[i], inputs, spec) for i in curve.atoms]
    return np.array([*atoms, *(codes_or_nan(spec, i, inputs, len(x)) for i in curve.factors)])


def _reach(curve: FittedCurve, start: float, outward: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the points up to where the curve stops existing, and that place."""
    values = _ingredients(curve, outward)
    exists = np.isfinite(values).all(axis=0)
    endless = float(np.copysign(np.inf, outward[0] - start))
    if exists.all():
        return outward, endless
    stop = int(exists.argmin())
    last = inner = float(outward[stop - 1]) if stop else start
    outer = float(outward[stop])
    if abs(outer) > abs(inner) and not np.isnan(values[:, stop]).any():  # it only overflows
        return outward[:stop], endless
    for _ in range(64):
        middle = inner / 2 + outer / 2
        if np.isfinite(_ingredients(curve, np.array([middle]))).all():
            inner = middle
        else:
            outer = middle
    edge = min(inner, outer, key=lambda end: len(repr(end)))
    approach = edge + (last - edge) * np.geomspace(1, 1e-16, 33)
    return np.concatenate([outward[:stop], approach, [edge]]), edge


def _resolved(curve: FittedCurve, low: float, high: float) -> np.ndarray:
    """Return enough points to follow every wave."""
    count = 4 * _CELLS
    while count <= MOST_POINTS:
        # Uneven steps cannot fall in time with a wave and hide it.
        steps = np.arange(count + 1) + 0.8 * (np.arange(count + 1) ** 2 * 0.6180339887 % 1)
        x = np.interp(steps, steps[[0, -1]], [low, high])
        with np.errstate(all="ignore"):
            turns = np.diff(np.sign(np.diff(_ingredients(curve, x))))
        waves = (np.abs(turns) == 2).sum(axis=1).max()
        if 8 * max(curve.solution.basis.layout.degrees) * waves <= count:
            return x
        count *= 4
    raise LimitError(
        f"The curve turns too often over the range of {curve.variable!r} to be searched at "
        f"{MOST_POINTS:,} points. Make the position within the cycle a column of its own."
    )
