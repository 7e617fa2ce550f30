"""A fit drawn over its data, with a panel for each variable.

With other variables in the model, the points are partial residuals: the curve at the row's own x
and group, plus the row's residual. They scatter about the curve as the data do about the model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Cloud, clouds, is_grouping
from polysym.analysis.prediction import warn_of_scatter
from polysym.analysis.reference_grid import (
    Held,
    Settings,
    balanced,
    by_values,
    fitted_range,
    given_names,
    grid_block,
    group_values,
    held_values,
    predictor,
)
from polysym.errors import OptionError, check_alpha, check_choice
from polysym.formula.spec import Input
from polysym.inference.solution import Solution
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.equation import equation_lines
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.rows import Layer, ShownRows
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.trace import (
    BANDS,
    Span,
    Trace,
    band_key,
    broken,
    dotted_key,
    draw_trace,
    drawn_span,
    mark_beyond,
    set_up,
    steps,
    trace,
    weights_follow,
)

MOST_PANELS = 16
MOST_GROUPS = 10  # that get colours unasked


@dataclass(frozen=True)
class _Scene:
    """What the panels share."""

    fitted: Fitted
    response: ResponseAxis
    rows: ShownRows
    held: Held
    pinned: frozenset[str]
    groups: list[Held]  # the values of `by` for each curve
    bands: tuple[str, ...]
    alpha: float

    @property
    def by(self) -> list[str]:
        return list(self.groups[0])

    def clouds(self, column: Input, span: Span | None = None) -> list[Cloud]:
        """Return each group's settings and rows."""
        free, pinned = [column.name], self.pinned.union(self.by)
        settings = [balanced(self.fitted.support, self.held | g, free, pinned) for g in self.groups]
        return clouds(self.fitted.solution, column.name, settings, self.by, span)

    def others(self, column: Input) -> Settings:
        settings = self.clouds(column)[0].settings.items()
        return {name: value for name, value in settings if name not in (column.name, *self.by)}

    def trace(self, held: Settings, name: str, x: np.ndarray) -> Trace:
        return trace(self.fitted.support, self.response, held, name, x, self.bands, self.alpha)


def plot_fit(
    fitted: Fitted,
    ax: Any = None,
    x: str | Sequence[str] | None = None,
    by: Any = None,
    at: Mapping[str, Any] | None = None,
    band: str | None = "confidence",
    alpha: float = 0.05,
    xlim: tuple[Any, Any] | None = None,
    equation: bool = True,
    names: Names | None = None,
    points: bool | str = True,
    bins: int | None = None,
    residuals: bool = False,
    back_transform: str | None = None,
    bare: bool = False,
) -> Any:
    """Draw the fit, and return the axes, or an array of them if there are several.

    A `bare` plot is one panel of someone else's sheet, and returns its entries for the legend.
    """
    solution, spec = fitted.solution, fitted.solution.spec
    if isinstance(ax, str) and ax in (column.name for column in spec.predictors):
        raise OptionError(f"The first argument is ax=, the axes. For a variable, write x={ax!r}.")
    check_alpha(alpha)
    check_names(spec, names)
    wanted, choices = _layout(solution, x, by, at)
    columns = wanted if x is not None else wanted[: 1 if bare else MOST_PANELS]
    if xlim is not None and (len(columns) != 1 or group_values(solution, columns[0])):
        raise OptionError("xlim= suits a plot of one numeric variable. Name it with x=.")
    span = None if xlim is None else drawn_span(columns[0], xlim)
    held = held_values(solution, [c.name for c in columns if len(columns) == 1], at)
    values = [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]
    groups = [{n: v for n, v in held_values(solution, [], g).items() if n in g} for g in values]
    response, rows = ResponseAxis(fitted, names, back_transform), ShownRows(fitted, points, bins)
    if residuals and rows.points is None:
        fitted.rows("residuals=True")
        raise OptionError("residuals=True draws the rows, so it cannot go with points=False.")
    bands = _bands(solution, band)
    scene = _Scene(fitted, response, rows, held, given_names(at), groups, bands, alpha)

    sheet = Sheet(ax, len(columns) or 1, strips=residuals, shared=True)
    beyond = _draw(sheet, scene, columns, span, names) if columns else _constant(sheet, scene)
    logged = all(panel.get_xscale() == "log" for panel in sheet.axes)
    for panel in sheet.axes:
        response.label(panel.yaxis, beside_log=logged and sheet.whole)
    if bare:
        return _entries(scene, columns, names) + beyond
    for panel, strip in zip(sheet.axes, sheet.strips, strict=False):
        strip.set(xlabel=panel.get_xlabel(), ylabel="Residual" + response.fitted_scale)
        canvas.guide(strip)
        strip.update_datalim([(0, -end) for end in strip.dataLim.intervaly], updatex=False)
        strip.margins(y=0.12)
    for panel, column in zip(sheet.axes, columns, strict=False):
        vague = "others as given" if at else "others at their means or reference levels"
        others, longest = scene.others(column), 100 if len(columns) == 1 else 60
        sheet.caption(panel, labels.held_label(solution, others, names, vague, longest))
    heading = equation_lines(fitted, names, sheet.room()) if equation else []
    if len(wanted) > len(columns):
        heading.append([f"The first {len(columns)} of {len(wanted)} variables"])
    keys = [
        (rows.group_key(index), labels.group_label(group.values()))
        for index, group in enumerate(values if choices else ())
    ]
    title = ", ".join(labels.name_label(spec, name, names, 40) for name in choices)
    entries = _entries(scene, columns, names) + beyond
    return sheet.finish(entries, keys, title or None, heading)


def _layout(
    solution: Solution, x: Any, by: Any, at: Any
) -> tuple[list[Input], dict[str, list[Any]]]:
    """Choose the panels' variables, and the values that get the colours."""
    spec, pinned = solution.spec, given_names(at)
    drawn = spec.regressors or spec.predictors  # a constant rate is drawn along its exposure
    levels = {column: group_values(solution, column) for column in drawn}
    choices = by_values(solution, None if by is False else by)
    if not pinned.isdisjoint(choices):
        raise OptionError("A predictor is in both at= and by=. Keep it in one of them.")
    if x is None:
        columns = [column for column in levels if column.name not in choices]
        if len(unpinned := [column for column in columns if column.name not in pinned]):
            columns = sorted(unpinned, key=lambda column: bool(levels[column]))
        spare = columns[1:]
    else:
        columns = [predictor(spec, name) for name in (x if np.ndim(x) else [x])]
        spare = [c for c in levels if c not in columns and c.name not in pinned]
    if (not columns and drawn) or any(column.name in choices for column in columns):
        raise OptionError("x= must name a variable to draw along, other than those in by=.")
    if by is None and (few := [c for c in spare if 0 < len(levels[c] or ()) <= MOST_GROUPS]):
        first = min(few, key=lambda column: column.name in solution.survey.indicators)
        choices = by_values(solution, first.name)
    canvas.check_curves(math.prod(map(len, choices.values())))
    return [column for column in columns if column.name not in choices], choices


def _bands(solution: Solution, band: str | None) -> tuple[str, ...]:
    if band is None:
        return ()
    check_choice("band", band, tuple(BANDS))
    if band != "confidence":
        solution.require_inference("prediction bands")
        if not solution.has_normal_scatter:
            raise solution.lacking("prediction bands")
        warn_of_scatter(solution, "prediction bands")
    return BANDS[band] if solution.df_tests > 0 else ()


def _draw(
    sheet: Sheet, scene: _Scene, columns: Sequence[Input], span: Span | None, names: Names | None
) -> Entries:
    """Draw every panel, and return the legend's entry for what is extrapolated."""
    solution, layers, curves, beyond = scene.fitted.solution, [], [], Entries()
    strips: Sequence[Axes | None] = sheet.strips or [None] * len(columns)
    for ax, strip, column in zip(sheet.axes, strips, columns, strict=True):
        if levels := group_values(solution, column):
            ax.set_xlabel(labels.name_label(solution.spec, column.name, names))
            texts = [labels.value_text(level) for level in levels]
            sheet.parts.append(ticks.LevelTicks((strip or ax).xaxis, texts, sheet.shape[0]))
            drawn = _draw_levels(ax, strip, scene, column, np.array(list(levels.values())))
            if not beyond and any((c.outside & ~np.isnan(c.fit)).any() for _, c in drawn):
                beyond = [(canvas.key(canvas.ink(), "s", fillstyle="none"), "Extrapolated")]
        else:
            whole = solution.survey.ranges[column.name]
            set_up(ax.xaxis, [solution.spec], column, span or whole, names)
            drawn = _draw_curves(ax, strip, scene, column, span)
            shaded = mark_beyond(ax, column, span, whole) if span else []
            beyond = shaded or dotted_key(curve for _, curve in drawn) or beyond
        layers += [layer for layer, _ in drawn]
        curves += [curve for _, curve in drawn]
    heights = scene.rows.draw(layers, scene.response)
    sheet.frame(np.concatenate([heights, *(c.fit if span else c.inside() for c in curves)]))
    return beyond


def _draw_curves(
    ax: Axes, strip: Axes | None, scene: _Scene, column: Input, span: Span | None
) -> list[tuple[Layer, Trace]]:
    solution, name, drawn = scene.fitted.solution, column.name, []
    whole, found = solution.survey.ranges[name], scene.clouds(column, span)
    grouped = [n for n in scene.by if is_grouping(solution, n, [g[n] for g in scene.groups])]
    for index, cloud in enumerate(found):
        held, style = cloud.settings, scene.rows.line_style(index)
        own = fitted_range(scene.fitted.support, held, name)
        rows = {n: cloud.within[n] for n in grouped}
        data = (scene.rows.extent(name, rows) or own) if grouped else whole

        def values(x: np.ndarray, held: Settings = held) -> np.ndarray:
            return solution.fitted(grid_block(solution, held, {name: x}))

        grid = steps(span or (data if data[0] < data[1] else whole), own)
        curve = broken(solution.spec, name, grid, values, partial(scene.trace, held, name))
        draw_trace(ax, column, curve, style)
        place, marker = partial(ticks.positions, column), canvas.marker(index)
        drawn.append((Layer(cloud, ax, place, style["color"], marker, curve.jumps, strip), curve))
    return drawn


def _draw_levels(
    ax: Axes, strip: Axes | None, scene: _Scene, column: Input, codes: np.ndarray
) -> list[tuple[Layer, Trace]]:
    """Draw each level's estimate and intervals over its points, groups side by side."""
    order, room, drawn = np.argsort(codes), 0.7 / len(scene.groups), []
    size = canvas.marker_area() ** 0.5 * np.clip(15 * room / len(codes), 0.65, 1)
    for index, cloud in enumerate(scene.clouds(column)):
        colour, marker = canvas.colour(index), canvas.marker(index)
        places = np.arange(len(codes)) + (index - (len(scene.groups) - 1) / 2) * room
        means = scene.trace(cloud.settings, column.name, codes)
        for kind, (lower, upper) in means.limits.items():
            ax.vlines(places, lower, upper, **_bar(kind))
        for outside, face in ((False, colour), (True, ax.get_facecolor())):
            if (chosen := means.outside == outside).any():
                edge = colour if outside else canvas.ink()
                style = {"markerfacecolor": face, "markeredgecolor": edge, "markersize": size}
                ax.plot(places[chosen], means.fit[chosen], marker, zorder=5, **style)
        place: Any = partial(np.interp, xp=codes[order], fp=places[order])
        drawn.append((Layer(cloud, ax, place, colour, marker, codes, strip, 0.3 * room), means))
    ax.set_xlim(-0.5, len(codes) - 0.5)
    return drawn


def _bar(kind: str) -> dict[str, Any]:
    return {"color": canvas.ink(), "linewidth": 1.6 if kind == "ci" else 0.6, "zorder": 4.5}


def _constant(sheet: Sheet, scene: _Scene) -> Entries:
    """Draw a model without variables against the order of the rows."""
    points = scene.rows.points
    last = (len(points.response) if points else scene.fitted.solution.survey.nobs) - 1
    curve = scene.trace({}, "", np.array([0, last]))
    draw_trace(sheet.ax, Input("Row"), curve, canvas.line_style())
    scene.rows.single, scene.rows.binned = points is not None, False  # there is nothing to bin by
    cloud, strip = Cloud(scene.fitted.solution, None, {}, {}, False), next(iter(sheet.strips), None)
    scene.rows.draw(
        [Layer(cloud, sheet.ax, np.asarray, canvas.colour(), strip=strip)], scene.response
    )
    sheet.ax.set_xlabel("Row")
    ticks.whole_numbers(sheet.ax.xaxis)
    return []


def _entries(scene: _Scene, columns: Sequence[Input], names: Names | None) -> Entries:
    solution = scene.fitted.solution
    colour = canvas.ink() if scene.by else canvas.colour()
    noun = labels.rows_label(scene.clouds(columns[0])[0], names) if columns else "Data"
    entries = scene.rows.keys(colour, scene.response, noun, bool(scene.by))
    curved = not columns or not all(group_values(solution, column) for column in columns)
    if not scene.by or scene.response.fitted_scale:
        line, dot = canvas.key(colour, "", linestyle="-"), canvas.key(colour, mec=canvas.ink())
        entries.append((line if curved else dot, scene.response.line))
    for kind in reversed(scene.bands):
        text = f"{labels.percent(scene.alpha)} {'confidence' if kind == 'ci' else 'prediction'}"
        text += " at the mean weight" * (kind == "pi" and not weights_follow(solution.spec))
        bar = canvas.key(canvas.ink(), "|", markersize=10, mew=_bar(kind)["linewidth"])
        entries.append((band_key(kind, colour) if curved else bar, text))
    return entries
