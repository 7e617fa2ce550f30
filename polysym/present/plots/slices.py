"""The slices of a response surface that panels show: their grids, heights and support."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from polysym.algebra.expression import Expression
from polysym.analysis.plotted_rows import Points
from polysym.analysis.reference_grid import Settings, balanced, grid_block
from polysym.analysis.surface.fitted import FittedSurface
from polysym.design.rows import Block
from polysym.present.plots import ticks
from polysym.present.plots.trace import is_logged
from polysym.present.plots.triangle import Triangle

_MARGIN = 1.06  # range units, so that no run sits on the frame


@dataclass(frozen=True)
class Plane:
    """A grid over a panel's variables, in range units. Three of them make a triangle."""

    pair: list[int]
    settings: Settings  # of all the other variables
    grids: list[np.ndarray]
    triangle: Triangle | None


@dataclass(frozen=True)
class Slice(Plane):
    heights: np.ndarray
    support: np.ndarray  # 1 inside the data, and falling to 0 outside


@dataclass(frozen=True)
class View:
    surface: FittedSurface
    points: Points | None
    marks: list[tuple[np.ndarray, str]]  # points to mark, and their kinds
    coded: bool
    height: Callable[[np.ndarray], np.ndarray]  # of a value of the polynomial

    def places(self, part: Plane, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return where values of a panel's variables, in range units, are drawn."""
        if part.triangle is None:
            return list(map(self.place, part.pair, values))
        middle, half = self.surface.middle, self.surface.half
        return part.triangle.place(
            [middle[i] + half[i] * v for i, v in zip(part.pair, values, strict=True)]
        )

    def mesh(self, part: Plane) -> list[np.ndarray]:
        """Place a grid. A rectangle's sides will do, and a date axis misreads anything more."""
        places = self.places(part, part.grids)
        return [places[0][0], places[1][:, 0]] if len(part.pair) == 2 else places

    def place(self, i: int, values: np.ndarray) -> np.ndarray:
        """Return where values of variable i, in range units, lie on its axis."""
        surface = self.surface
        natural = surface.middle[i] + surface.half[i] * values
        if self.coded:
            return (natural - surface.centre[i]) / surface.step[i]
        return ticks.positions(surface.columns[i], natural)

    def runs(self, i: int) -> np.ndarray:
        assert self.points is not None
        surface = self.surface
        return (self.points.inputs[surface.names[i]] - surface.middle[i]) / surface.half[i]


def panels(
    surface: FittedSurface, chosen: Sequence[int], through: np.ndarray, triangles: bool
) -> list[list[int]]:
    """Return each panel's variables: pairs, or with `triangles` three of a mixture's."""
    mixtures = [np.flatnonzero(members).tolist() for members, _ in surface.sums]
    # The only two components of a mixture make a line, not a surface.
    pairs = [list(pair) for pair in combinations(chosen, 2) if sorted(pair) not in mixtures]
    threes: list[list[int]] = []
    for own in ([i for i in chosen if i in members] for members in mixtures if triangles):
        spare = {t: _triangle(surface, list(t), through).spare for t in combinations(own, 3)}
        # Three that are all absent at this point make no triangle.
        every = [t for t in spare if spare[t] > surface.half[list(t)].min() / 50]
        for three in sorted(every, key=lambda t: -spare[t]) if every[4:] else every:
            if len(every) <= 4 or set(three) - {i for drawn in threes for i in drawn}:
                threes.append(list(three))
    drawn = {i for three in threes for i in three}
    apart = [pair for pair in pairs if drawn.isdisjoint(pair)]
    return threes + (apart or [pair for pair in pairs if not drawn.issuperset(pair)])


def _triangle(surface: FittedSurface, three: list[int], through: np.ndarray) -> Triangle:
    lows = surface.ranges[0, three]
    return Triangle(lows, float((surface.natural(through)[three] - lows).sum()))


def plane(view: View, pair: list[int], through: np.ndarray, size: int) -> Plane:
    surface = view.surface
    free = [surface.names[i] for i in pair]
    held = dict(zip(surface.names, surface.natural(through).tolist(), strict=True)) | surface.held
    held = {name: value for name, value in held.items() if name not in free}
    if len(pair) == 3:
        triangle = _triangle(surface, pair, through)
        grids = (triangle.grid(size).T - surface.middle[pair]) / surface.half[pair]
        return Plane(pair, held, list(grids.T), triangle)
    margin = 1 if surface.degree is None or surface.sums or len(pair) == 1 else _MARGIN
    lines = [np.linspace(-margin, margin, size if pair[1:] else 4 * size) for _ in pair]
    for place, (i, name) in enumerate(zip(pair, free, strict=True)):
        low, high = surface.ranges[:, i]
        if low > 0 and all(is_logged(fit.spec, name) for fit in surface.readers(name)):
            values = np.geomspace(low, high, len(lines[place]))
            lines[place] = (values - surface.middle[i]) / surface.half[i]
    settings = balanced(surface.support, held, free, surface.held)
    return Plane(pair, settings, list(np.meshgrid(*lines)), None)


def sliced(view: View, on: Plane) -> Slice:
    surface, shape = view.surface, on.grids[0].shape
    settings = {**on.settings, **surface.held}
    places = [grid.ravel() for grid in on.grids]
    if on.triangle:  # rounding may not carry its edges out of the data
        places = [np.where(abs(abs(v) - 1) < 1e-9, np.sign(v) * (1 - 1e-12), v) for v in places]
    block = slice_block(surface, settings, on.pair, places)
    heights = view.height(surface.solution.fitted(block))
    for name, value in settings.items():
        if isinstance(value, Expression) and name in block.inputs:  # a follower may not run out
            low, high = surface.solution.survey.ranges[name]
            heights[block.inputs[name] < low - 1e-9 * (high - low)] = np.nan
    # Past the most remote row the fade is gradual, or its edge would show the grid's steps.
    fading, support = _fading(surface.support.remoteness(block)), np.ones(block.size)
    for cause, rows in surface.support.causes(block).items():
        support[rows] = fading[rows] if cause == "remoteness" else 0.0
    if surface.runs:
        blocks = (
            slice_block(replace(surface, support=s), settings, on.pair, places)
            for s in surface.shared
        )
        inputs = {name: values for own in blocks for name, values in own.inputs.items()}
        support = np.minimum(support, _fading(surface.runs.remoteness(inputs)))
    masked = np.ma.masked_invalid(heights.reshape(shape))
    return Slice(on.pair, settings, on.grids, on.triangle, masked, support.reshape(shape))


def _fading(remoteness: np.ndarray) -> np.ndarray:
    return (1 - (np.nan_to_num(remoteness) - 1) / 0.1).clip(0, 1)


def slice_block(
    surface: FittedSurface, settings: Settings, pair: list[int], places: list[np.ndarray]
) -> Block:
    """Encode places on a slice, which are in range units."""
    parts = zip(pair, places, strict=True)
    free = {surface.names[i]: surface.middle[i] + surface.half[i] * values for i, values in parts}
    return grid_block(surface.solution, settings, free)
