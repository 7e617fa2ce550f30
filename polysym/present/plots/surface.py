"""Contour and 3D pictures of a response surface, which fade where there are no data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import distance_transform_edt

from polysym.analysis.fitted import Fitted
from polysym.analysis.link import as_means
from polysym.analysis.plotted_rows import fitted_points, own_group
from polysym.analysis.surface import stationary
from polysym.analysis.surface.fitted import FittedSurface
from polysym.analysis.surface.tables import in_range
from polysym.errors import LimitError, OptionError, check_choice
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.slices import Plane, Slice, View, panels, plane, slice_block, sliced
from polysym.present.plots.text import extent
from polysym.present.plots.trace import set_up

MOST_VARIABLES = 6
_FADE = 0.75
_CORNERS = (-60, -130, 50, 140)  # azimuths, matplotlib's default first
_FLIPPED = {"maximum": "minimum", "minimum": "maximum"}  # where 1/T is highest, T is lowest
_MARKERS = {"maximum": "*", "minimum": "v", "saddle": "X", "ridge": "D"}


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
    view = View(surface, rows, marks, coded, response.curve)
    pairs = panels(surface, range(count), through, not (solid or coded or crossing is not None))
    if not pairs:
        raise OptionError("These two add up to a constant, which leaves a curve. Use fit.plot().")
    slices = [sliced(view, plane(view, pair, through, 49 if solid else 161)) for pair in pairs]
    levels = _levels(slices)

    axes = (sheet := Sheet(ax, len(pairs), projection="3d" if solid else None)).axes
    if any((panel.name == "3d") != solid for panel in axes):
        wanted = 'axes made with projection="3d"' if solid else "ordinary 2D axes"
        raise OptionError(f"kind={kind!r} needs {wanted}. Pass those, or leave ax= out.")
    for panel, part in zip(axes, slices, strict=True):
        set_axes(panel, view, part, dict.fromkeys(surface.names, names))
        if solid:
            colours = _draw_solid(panel, view, part, levels, response)
        else:
            colours = _draw_contours(panel, view, part, levels)
        place = "optimum" if best else "stationary point" if marks else "centre"
        vague = f"others at the {place}, or as held"
        sheet.caption(panel, labels.held_label(surface.solution, part.settings, names, vague, 60))
    if not solid:
        bar = colour_bar(sheet, colours)
        bar.formatter = ticks.NumberLabels()
        response.label(bar.ax.yaxis)
    entries: Entries = [(canvas.key(**_dot()), rows.caption)] if rows else []
    for shape in dict.fromkeys(shape for _, shape in marks):
        entries.append((canvas.key(**mark(shape)), shape.capitalize()))
    if crossing is not None:
        entries += _draw_congruence(axes[0], view, crossing)
    if any((part.support < 0.5)[~np.ma.getmaskarray(part.heights)].any() for part in slices):
        faded: Any = {"facecolor": colours.to_rgba(levels.mean()), "alpha": 1 - _FADE}
        entries.append((Patch(**faded), "Faded: extrapolated"))
    return sheet.finish(entries)


def colour_bar(sheet: Sheet, colours: ScalarMappable) -> Any:
    bar = sheet.figure.colorbar(colours, ax=sheet.axes, use_gridspec=False, fraction=0.05, pad=0.03)
    sheet.others.append(bar.ax)
    return bar


def set_axes(ax: Axes, view: View, part: Plane, names: Mapping[str, Names | None]) -> None:
    """Scale and name a panel's axes, with the `names` of each variable's own fit."""
    surface, titles = view.surface, []
    for axis, i in zip((ax.xaxis, ax.yaxis, None), part.pair, strict=False):
        name = surface.names[i]
        specs = [fit.spec for fit in surface.readers(name)]
        titles.append(labels.name_label(specs[0], name, names[name], units=not view.coded))
        if axis and view.coded:
            axis.set_label_text(f"{titles[-1]} (coded)")
        elif axis and not part.triangle:
            set_up(axis, specs, surface.columns[i], tuple(surface.ranges[:, i]), names[name])
    if part.triangle:
        part.triangle.frame(ax, titles)


def _levels(slices: Sequence[Slice]) -> np.ndarray:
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


def mark(shape: str) -> dict[str, Any]:
    size = 14 if shape == "maximum" else 9
    return {**_dot(), "color": "crimson", "marker": _MARKERS[shape], "markersize": size}


def _draw_runs(ax: Axes, view: View, part: Plane, heights: np.ndarray | None = None) -> None:
    places = view.places(part, [view.runs(i) for i in part.pair])
    if part.triangle:
        places = [values[np.isfinite(values)] for values in places]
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


def draw_marks(ax: Axes, view: View, part: Plane) -> None:
    for point, shape in view.marks:
        place = view.places(part, [point[[i]] for i in part.pair])
        place += [view.height(view.surface.heights(point))] if ax.name == "3d" else []
        ax.plot(*place, linestyle="", zorder=5, clip_on=False, in_layout=False, **mark(shape))


def _draw_congruence(ax: Axes, view: View, crossing: float) -> Entries:
    """Draw each line as far as both variables' ranges go; in 3D, on the surface."""
    surface, entries = view.surface, []
    for name, sign, dashes in (("agreement", 1, "-"), ("disagreement", -1, "--")):
        steps = np.sort((surface.ranges - crossing) * [1, sign], axis=0)
        if (first := steps[0].max()) < (last := steps[1].min()):
            points = surface.scaled(crossing + np.outer(np.linspace(first, last, 65), [1, sign]))
            place = [view.place(i, points[:, i]) for i in range(2)]
            place += [view.height(surface.heights(points))] if ax.name == "3d" else []
            style: Any = {"color": canvas.ink(), "path_effects": canvas.outline()}
            ax.plot(*place, linestyle=dashes, zorder=4, **style)
            entries.append((canvas.key(marker="", linestyle=dashes, **style), f"Line of {name}"))
    return entries


def veil(ax: Axes, place: Sequence[np.ndarray], support: np.ndarray) -> bool:
    """Fade what is outside the data, and say whether anything is."""
    if faded := bool(support.min() < 0.5):
        style: Any = {"colors": [ax.get_facecolor()], "alpha": _FADE, "antialiased": True}
        ax.contourf(*place, support, [-1, 0.5], zorder=2, **style)
    return faded


def _draw_contours(ax: Axes, view: View, part: Slice, levels: np.ndarray) -> ScalarMappable:
    x, y = view.mesh(part)
    filled = ax.contourf(x, y, part.heights, levels, extend="both", zorder=1)
    if np.ptp(np.ma.compressed(part.heights)) > view.surface.rounding:
        thin: Any = {"colors": "black", "alpha": 0.3, "linewidths": 0.5, "linestyles": "solid"}
        ax.contour(x, y, part.heights, levels, zorder=1.1, **thin)
    veil(ax, [x, y], part.support)
    ax.grid(False)
    if view.points is not None:
        _draw_runs(ax, view, part)
    draw_marks(ax, view, part)
    return filled


def _face(ax: Any, part: Slice) -> None:
    """Look up the slope, since from its high side a surface shows only its edge or its back."""
    if ax.azim != _CORNERS[0]:  # the user has turned these axes
        return
    by_y, by_x = (np.ma.sum(slope * part.support) for slope in np.gradient(part.heights))
    rise = np.cos(np.radians(_CORNERS)) * by_x + np.sin(np.radians(_CORNERS)) * by_y
    ax.view_init(ax.elev, _CORNERS[rise.argmin()], ax.roll)


def _draw_solid(
    ax: Any, view: View, part: Slice, levels: np.ndarray, response: ResponseAxis
) -> ScalarMappable:
    """Draw the surface, with each run at its residual's distance from it."""
    surface, colours = view.surface, ScalarMappable(Normalize(levels[0], levels[-1]))
    # matplotlib projects unset memory for a face with a NaN, so such corners move to the edge.
    missing = np.ma.getmaskarray(part.heights)
    near = tuple(distance_transform_edt(missing, return_distances=False, return_indices=True))
    x, y = view.places(part, [grid[near] for grid in part.grids])
    heights = np.ma.filled(part.heights, np.nan)[near]
    faces = colours.to_rgba(heights)
    faces[..., 3] = 0.85 - 0.8 * _FADE * (1 - part.support[near])
    _face(ax, part)
    response.label(ax.zaxis)
    ax.computed_zorder = False
    ax.plot_surface(x, y, heights, facecolors=faces, shade=False, linewidth=0, zorder=1)
    if view.points is not None:
        runs = [view.runs(i) for i in part.pair]
        below = surface.solution.fitted(slice_block(surface, part.settings, part.pair, runs))
        above = response.rows(as_means(surface.solution, below) + view.points.residuals)
        below = view.height(below)
        _draw_runs(ax, view, part, above)
        if len(below) <= 300:
            ends = list(map(view.place, part.pair, runs))
            gap = np.full(len(below), np.nan)
            stems = [
                np.column_stack([a, b, gap]).ravel()
                for a, b in (*zip(ends, ends, strict=True), (below, above))
            ]
            ax.plot(*stems, color=canvas.ink(), linewidth=0.6, alpha=0.7, zorder=2)
    draw_marks(ax, view, part)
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
