"""Contour and 3D pictures of a response surface, which fade where there are no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from polysym.algebra.expression import Expression
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import as_means
from polysym.analysis.plotted_rows import Points, fitted_points, own_group
from polysym.analysis.reference_grid import Settings, balanced, grid_block
from polysym.analysis.surface import stationary
from polysym.analysis.surface.fitted import FittedSurface
from polysym.analysis.surface.tables import in_range
from polysym.design.rows import Block
from polysym.errors import LimitError, OptionError, check_choice
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import extent
from polysym.present.plots.trace import is_logged, set_up

MOST_VARIABLES = 6
_MARGIN = 1.06  # range units, so that no run sits on the frame
_FADE = 0.75
_CORNERS = (-60, -130, 50, 140)  # azimuths, matplotlib's default first
_FLIPPED = {"maximum": "minimum", "minimum": "maximum"}  # where 1/T is highest, T is lowest
_MARKERS = {"maximum": "*", "minimum": "v", "saddle": "X", "ridge": "D"}


@dataclass(frozen=True)
class _Slice:
    """The surface over two of its variables, on a grid in range units."""

    pair: list[int]
    settings: Settings  # of all the other variables
    grids: list[np.ndarray]
    heights: np.ndarray
    support: np.ndarray  # 1 inside the data, and falling to 0 outside


@dataclass(frozen=True)
class _View:
    surface: FittedSurface
    points: Points | None
    marks: list[tuple[np.ndarray, str]]  # points to mark, and their kinds
    coded: bool
    response: ResponseAxis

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


def plot_surface(
    fitted: Fitted,
    surface: FittedSurface,
    level: Callable[[], Sequence[np.ndarray]],
    ax: Any = None,
    *,
    kind: str = "contour",
    coded: bool = False,
    names: Names | None = None,
    points: bool = True,
    best: tuple[np.ndarray, str] | None = None,
    back_transform: str | None = None,
    crossing: float | None = None,
) -> Any:
    """Draw each pair of variables, slicing through the stationary point or else the centre.

    `best` is a point in range units, and its kind, to take the place of the stationary points.
    Lines of agreement and disagreement are drawn through a `crossing`.
    """
    spec, count, solid = surface.solution.spec, len(surface.columns), kind == "3d"
    check_choice("kind", kind, ("contour", "3d"))
    check_names(spec, names)
    if count < 2:
        raise OptionError("A surface plot needs two variables. For one, use fit.plot(x=...).")
    if count > MOST_VARIABLES:
        raise LimitError(
            f"A surface plot takes up to {MOST_VARIABLES} variables. Name fewer in surface()."
        )
    inside = [point for point in level() if in_range(surface, point).all()]
    if len(inside) > (12 if count - len(surface.sums) == 2 else 1):
        inside = []
    marks = [best] if best else [(point, stationary.kind(surface, point)) for point in inside]
    through = marks[0][0] if marks else surface.blended(surface.scaled(surface.centre)[None])[0]
    rows = fitted_points(fitted) if points else None
    rows = rows and rows.take(rows.within(own_group(surface.solution, surface.held, surface.names)))
    response = ResponseAxis(fitted, names, back_transform)
    if response.falls(surface.heights(through)):
        marks = [(point, _FLIPPED.get(shape, shape)) for point, shape in marks]
    view = _View(surface, rows, marks, coded, response)
    pairs = [list(pair) for pair in combinations(range(count), 2)]
    # The only two components of a mixture make a line, not a surface.
    pairs = [p for p in pairs if p not in (np.flatnonzero(m).tolist() for m, _ in surface.sums)]
    if not pairs:
        raise OptionError("These two add up to a constant, which leaves a curve. Use fit.plot().")
    slices = [_slice(view, pair, through, 49 if solid else 161) for pair in pairs]
    levels = _levels(slices)

    axes = (sheet := Sheet(ax, len(pairs), projection="3d" if solid else None)).axes
    if any((panel.name == "3d") != solid for panel in axes):
        wanted = 'axes made with projection="3d"' if solid else "ordinary 2D axes"
        raise OptionError(f"kind={kind!r} needs {wanted}. Pass those, or leave ax= out.")
    for panel, part in zip(axes, slices, strict=True):
        for axis, i in zip((panel.xaxis, panel.yaxis), part.pair, strict=True):
            column = surface.columns[i]
            if coded:
                name = labels.name_label(spec, column.name, names, units=False)
                axis.set_label_text(f"{name} (coded)")
            else:
                set_up(axis, [spec], column, surface.solution.survey.ranges[column.name], names)
        colours = (_draw_solid if solid else _draw_contours)(panel, view, part, levels)
        place = "optimum" if best else "stationary point" if marks else "centre"
        vague = f"others at the {place}, or as held"
        sheet.caption(panel, labels.held_label(surface.solution, part.settings, names, vague, 60))
    if not solid:
        bar = sheet.figure.colorbar(colours, ax=axes, use_gridspec=False, fraction=0.05, pad=0.03)
        bar.formatter = ticks.NumberLabels()
        view.response.label(bar.ax.yaxis)
        sheet.others.append(bar.ax)
    entries: Entries = [(canvas.key(**_dot()), rows.caption)] if rows else []
    for shape in dict.fromkeys(shape for _, shape in marks):
        entries.append((canvas.key(**_mark(shape)), shape.capitalize()))
    if crossing is not None:
        entries += _draw_congruence(axes[0], view, crossing)
    if any((part.support < 0.5)[~np.ma.getmaskarray(part.heights)].any() for part in slices):
        faded: Any = {"facecolor": colours.to_rgba(levels.mean()), "alpha": 1 - _FADE}
        entries.append((Patch(**faded), "Faded: extrapolated"))
    return sheet.finish(entries)


def _slice(view: _View, pair: list[int], through: np.ndarray, size: int) -> _Slice:
    surface = view.surface
    free = [surface.names[i] for i in pair]
    held = dict(zip(surface.names, surface.natural(through).tolist(), strict=True)) | surface.held
    held = {name: value for name, value in held.items() if name not in free}
    settings = balanced(surface.support, held, free, surface.held)
    grid = np.linspace(-1, 1, size) * (1 if surface.degree is None or surface.sums else _MARGIN)
    grids = [grid, grid]
    for place, i in enumerate(pair):
        low, high = surface.solution.survey.ranges[surface.names[i]]
        if low > 0 and is_logged(surface.solution.spec, surface.names[i]):
            grids[place] = (np.geomspace(low, high, size) - surface.middle[i]) / surface.half[i]
    block = _block(surface, settings, pair, [part.ravel() for part in np.meshgrid(*grids)])
    heights = view.response.curve(surface.solution.fitted(block))
    for name, value in settings.items():
        if isinstance(value, Expression):  # a component that follows may not run out
            low, high = surface.solution.survey.ranges[name]
            heights[block.inputs[name] < low - 1e-9 * (high - low)] = np.nan
    # Past the largest leverage the fade is gradual, or its edge would show the grid's steps.
    excess = np.nan_to_num(surface.support.remoteness(block)) - 1
    fading = (1 - excess / 0.1).clip(0)
    support = np.ones(block.size)
    for cause, rows in surface.support.causes(block).items():
        support[rows] = fading[rows] if cause == "leverage" else 0.0
    masked = np.ma.masked_invalid(heights.reshape(size, size))
    return _Slice(pair, settings, grids, masked, support.reshape(size, size))


def _block(
    surface: FittedSurface, settings: Settings, pair: list[int], places: list[np.ndarray]
) -> Block:
    """Encode places on a slice, which are in range units."""
    parts = zip(pair, places, strict=True)
    free = {surface.names[i]: surface.middle[i] + surface.half[i] * values for i, values in parts}
    return grid_block(surface.solution, settings, free)


def _levels(slices: Sequence[_Slice]) -> np.ndarray:
    """Spend the colours on the heights near the data, which the corners may far exceed."""
    heights = np.ma.concatenate([part.heights.ravel() for part in slices])
    support = np.concatenate([part.support.ravel() for part in slices])
    near = heights[support >= support.max() / 2].compressed()
    pad = 0.0 if np.ptp(near) > 1e-13 * abs(near[0]) else abs(near[0]) / 10 or 1.0  # if flat
    return np.asarray(
        MaxNLocator(14, steps=[1, 2, 2.5, 5, 10]).tick_values(near.min() - pad, near.max() + pad)
    )


def _dot() -> dict[str, Any]:
    return {"color": "white", "markeredgecolor": "black", "markeredgewidth": 0.8, "markersize": 5}


def _mark(shape: str) -> dict[str, Any]:
    size = 14 if shape == "maximum" else 9
    return {**_dot(), "color": "crimson", "marker": _MARKERS[shape], "markersize": size}


def _draw_runs(ax: Axes, view: _View, pair: list[int], heights: np.ndarray | None = None) -> None:
    places = [view.place(i, view.runs(i)) for i in pair]
    crowded = len(places[0]) > 300
    if heights is None and crowded:
        canvas.scatter(ax, places[0], places[1], "black", zorder=3)
        return
    if heights is not None:
        rows = view.points.notable(1000)  # type: ignore[union-attr]
        places = [values[rows] for values in (*places, heights)]
    style = {"color": canvas.ink(), "markersize": 1.5, "alpha": 0.5} if crowded else _dot()
    if not crowded and len(places[0]) > 60:
        style |= {"markersize": 3.5, "markeredgewidth": 0.5}
    ax.plot(*places, marker="o", linestyle="", zorder=3, clip_on=False, in_layout=False, **style)


def _draw_level(ax: Axes, view: _View, pair: list[int]) -> None:
    for point, shape in view.marks:
        place = [view.place(i, point[[i]]) for i in pair]
        place += [view.response.curve(view.surface.heights(point))] if ax.name == "3d" else []
        ax.plot(*place, linestyle="", zorder=5, clip_on=False, in_layout=False, **_mark(shape))


def _draw_congruence(ax: Axes, view: _View, crossing: float) -> Entries:
    """Draw each line as far as both variables' ranges go; in 3D, on the surface."""
    surface, entries = view.surface, []
    for name, sign, dashes in (("agreement", 1, "-"), ("disagreement", -1, "--")):
        steps = np.sort((surface.ranges - crossing) * [1, sign], axis=0)
        if (first := steps[0].max()) < (last := steps[1].min()):
            points = surface.scaled(crossing + np.outer(np.linspace(first, last, 65), [1, sign]))
            place = [view.place(i, points[:, i]) for i in range(2)]
            place += [view.response.curve(surface.heights(points))] if ax.name == "3d" else []
            style: Any = {"color": canvas.ink(), "path_effects": canvas.outline()}
            ax.plot(*place, linestyle=dashes, zorder=4, **style)
            entries.append((canvas.key(marker="", linestyle=dashes, **style), f"Line of {name}"))
    return entries


def _draw_contours(ax: Axes, view: _View, part: _Slice, levels: np.ndarray) -> ScalarMappable:
    x, y = map(view.place, part.pair, part.grids)
    filled = ax.contourf(x, y, part.heights, levels, extend="both", zorder=1)
    if np.ptp(np.ma.compressed(part.heights)) > view.surface.rounding:
        thin: Any = {"colors": "black", "alpha": 0.3, "linewidths": 0.5, "linestyles": "solid"}
        ax.contour(x, y, part.heights, levels, zorder=1.1, **thin)
    if part.support.min() < 0.5:
        veil: Any = {"colors": [ax.get_facecolor()], "alpha": _FADE, "antialiased": True}
        ax.contourf(x, y, part.support, [-1, 0.5], zorder=2, **veil)
    ax.grid(False)
    if view.points is not None:
        _draw_runs(ax, view, part.pair)
    _draw_level(ax, view, part.pair)
    return filled


def _face(ax: Any, part: _Slice) -> None:
    """Look up the slope, since from its high side a surface shows only its edge or its back."""
    if ax.azim != _CORNERS[0]:  # the user has turned these axes
        return
    by_y, by_x = (np.ma.sum(slope * part.support) for slope in np.gradient(part.heights))
    rise = np.cos(np.radians(_CORNERS)) * by_x + np.sin(np.radians(_CORNERS)) * by_y
    ax.view_init(ax.elev, _CORNERS[rise.argmin()], ax.roll)


def _draw_solid(ax: Any, view: _View, part: _Slice, levels: np.ndarray) -> ScalarMappable:
    """Draw the surface, with each run at its residual's distance from it."""
    surface, colours = view.surface, ScalarMappable(Normalize(levels[0], levels[-1]))
    x, y = np.meshgrid(*map(view.place, part.pair, part.grids))
    heights = np.ma.filled(part.heights, np.nan)
    faces = colours.to_rgba(heights)
    faces[..., 3] = 0.85 - 0.8 * _FADE * (1 - part.support)
    _face(ax, part)
    view.response.label(ax.zaxis)
    ax.computed_zorder = False
    ax.plot_surface(x, y, heights, facecolors=faces, shade=False, linewidth=0, zorder=1)
    if view.points is not None:
        runs = [view.runs(i) for i in part.pair]
        below = surface.solution.fitted(_block(surface, part.settings, part.pair, runs))
        above = view.response.rows(as_means(surface.solution, below) + view.points.residuals)
        below = view.response.curve(below)
        _draw_runs(ax, view, part.pair, above)
        if len(below) <= 300:
            ends = list(map(view.place, part.pair, runs))
            gap = np.full(len(below), np.nan)
            stems = [
                np.column_stack([a, b, gap]).ravel()
                for a, b in (*zip(ends, ends, strict=True), (below, above))
            ]
            ax.plot(*stems, color=canvas.ink(), linewidth=0.6, alpha=0.7, zorder=2)
    _draw_level(ax, view, part.pair)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color(to_rgba(canvas.ink(), 0.05))
        ticks.shorten(axis)
    ax.set_box_aspect(None, zoom=0.9)
    # The layout does not measure 3D labels, so blank axes that reach past these keep their room.
    pad = max(ax.xaxis.labelpad, ax.yaxis.labelpad, ax.zaxis.labelpad)
    reach = min((1.6 * pad + 22) / min(extent(ax)), 0.35)
    ax.inset_axes((-reach, -reach / 3, 1 + 2 * reach, 1)).set_axis_off()
    # Until they are first drawn, older matplotlib has 3D ticks far off, and gives up the layout.
    ax.draw(RendererAgg(1, 1, ax.figure.dpi))
    return colours
