"""A fit drawn over its data, with a panel for each variable.

With other variables in the model, the points are partial residuals: the curve at the row's own x
and group, plus the row's residual. They scatter about the curve as the data do about the model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from polysym.analysis.extrapolation.support import Support
from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Points, fitted_points
from polysym.analysis.prediction import warn_of_scatter
from polysym.analysis.reference_grid import (
    Held,
    Settings,
    balanced,
    fitted_range,
    given_names,
    grid_block,
    held_values,
    level_values,
    predictor,
    where_known,
)
from polysym.errors import OptionError, check_alpha, check_choice
from polysym.formula.spec import Input, Spec
from polysym.inference.solution import Solution
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.fonts import with_fallback_fonts
from polysym.present.plots.trace import (
    BAND_OPACITY,
    BANDS,
    Span,
    dotted_key,
    draw_trace,
    drawn_span,
    limit_height,
    mark_beyond,
    steps,
    trace,
    weights_follow,
)

MOST_PANELS = 16
MOST_GROUPS = 10
_STRETCH = 1.2  # axes widen when laid out, and their text shrinks if it must
_ROOMY = 180  # points of height, below which a full legend would cover the data

Entries = list[tuple[Any, str]]


@dataclass(frozen=True)
class _Scene:
    """What the panels share."""

    support: Support
    points: Points | None
    held: Held
    pinned: frozenset[str]
    group: Input | None
    bands: tuple[str, ...]
    alpha: float

    @property
    def solution(self) -> Solution:
        return self.support.solution

    def settings(self, column: Input) -> Settings:
        return balanced(self.support, self.held, [column.name], self.pinned)

    def others(self, column: Input) -> Settings:
        varying = (column.name, self.group and self.group.name)
        return {name: value for name, value in self.settings(column).items() if name not in varying}

    def groups(self, column: Input) -> list[tuple[Settings, Any]]:
        """Return each group's settings, and its rows among the points."""
        held = self.settings(column)
        if self.group is None:
            return [(held, slice(None))]
        name, levels = self.group.name, level_values(self.solution.spec, self.group) or {}
        return [
            ({**held, name: code}, self.points and self.points.inputs[name] == code)
            for code in levels.values()
        ]

    def heights(self, column: Input) -> np.ndarray:
        """Return the response, or the partial residuals if any variable is held."""
        assert self.points is not None
        values, held = self.points.response, self.others(column)
        if held:
            free = {name: v for name, v in self.points.inputs.items() if name not in held}
            block = grid_block(self.solution, held, free)
            values = where_known(self.solution.spec, block, self.solution.fitted(block))
            values += self.points.residuals
        return canvas.positions(labels.response_input(self.solution.spec), values)


def panel_count(fitted: Fitted) -> int:
    """Return how many panels `plot_fit` draws by default."""
    return len(_layout(fitted.solution.spec, None, None, None)[0][:MOST_PANELS]) or 1


@with_fallback_fonts
def plot_fit(
    fitted: Fitted,
    ax: Any = None,
    x: str | Sequence[str] | None = None,
    by: str | bool | None = None,
    at: Mapping[str, Any] | None = None,
    band: str | None = "confidence",
    alpha: float = 0.05,
    xlim: tuple[Any, Any] | None = None,
    equation: bool = True,
    names: Names | None = None,
) -> Any:
    """Draw the fit, and return the axes, or an array of them if there are several panels."""
    solution, spec = fitted.solution, fitted.solution.spec
    if isinstance(ax, str) and ax in (column.name for column in spec.predictors):
        raise OptionError(f"The first argument is ax=, the axes. For a variable, write x={ax!r}.")
    check_alpha(alpha)
    check_names(spec, names)
    wanted, group = _layout(spec, x, by, at)
    columns = wanted if x is not None else wanted[:MOST_PANELS]
    if xlim is not None and (len(columns) != 1 or level_values(spec, columns[0])):
        raise OptionError("xlim= suits a plot of one numeric variable. Name it with x=.")
    span = None if xlim is None else drawn_span(columns[0], xlim)
    free = [c.name for c in [group, *(columns if len(columns) == 1 else [])] if c]
    held = held_values(solution, free, at)
    points, bands = fitted_points(fitted), _bands(solution, band)
    scene = _Scene(fitted.support, points, held, given_names(at), group, bands, alpha)
    if not columns:
        return _constant(scene, canvas.single(ax), names)

    axes, beyond = canvas.panels(ax, len(columns)), Entries()
    width = 40 if len(columns) == 1 else 28
    for panel, column in zip(axes, columns, strict=True):
        canvas.label_axis(panel.xaxis, column, labels.name_label(spec, column.name, names, width))
        response = labels.response_label(spec, names, width)
        canvas.label_axis(panel.yaxis, labels.response_input(spec), response)
        if level_values(spec, column):
            _draw_levels(panel, scene, column)
        else:
            beyond = _draw_curves(panel, scene, column, span) or beyond
        if others := scene.others(column):
            vague = "others as given" if at else "others at their means or reference levels"
            where = labels.held_label(solution, others, names, vague)
            labels.write_above(panel, where)
    if len(axes) > 1:  # one scale, so that the variables' effects can be compared
        ends = np.array([panel.get_ylim() for panel in axes])
        for panel in axes:
            panel.set_ylim(ends.min(), ends.max())
    entries = _entries(scene, bool(scene.others(columns[0]))) + beyond
    title = group and labels.name_label(spec, group.name, names, 20)

    if len(axes) > 1 and (ax is None or isinstance(ax, FigureBase)):
        figure = axes[0].figure
        rows = labels.equation_rows(fitted, names, labels.room(figure)[0]) if equation else []
        if len(wanted) > len(columns):
            rows.append(f"The first {len(columns)} of {len(wanted)} variables")
        figure.suptitle("\n".join(rows), fontsize=labels.font_size(), fontweight="normal")
        below = {"loc": "outside lower center", "ncols": min(len(entries), 6), "frameon": False}
        canvas.legend(figure, entries, title=title, **below)
    else:
        across = _STRETCH * labels.room(axes[0])[0]
        rows = labels.equation_rows(fitted, names, across) if equation else []
        place = labels.write_inside(axes[0], rows)
        for panel in axes[1:]:
            panel.set_ylim(axes[0].get_ylim())
        if labels.room(axes[0])[1] < _ROOMY:
            entries = [entry for entry in entries if entry[1] not in ("Data", "Fit") or group]
            place = {**place, "fontsize": "x-small", "title_fontsize": "x-small"}
        canvas.legend(axes[0], entries, title=title, ncols=1 + (len(entries) > 7), **place)
    return axes[0] if len(axes) == 1 else np.array(axes)


def _layout(spec: Spec, x: Any, by: Any, at: Any) -> tuple[list[Input], Input | None]:
    """Choose the panels' variables, and the category that gets the colours."""
    levels = {column: level_values(spec, column) for column in spec.predictors}
    pinned = given_names(at)
    if x is None:
        columns = [column for column in levels if column.name != by]
        if len(unpinned := [column for column in columns if column.name not in pinned]):
            columns = sorted(unpinned, key=lambda column: bool(levels[column]))
        spare = columns[1:]
    else:
        columns = [predictor(spec, name) for name in (x if np.ndim(x) else [x])]
        spare = [c for c in levels if c not in columns and c.name not in pinned]
    if by is None:
        group = next((c for c in spare if 0 < len(levels[c] or ()) <= MOST_GROUPS), None)
    else:
        group = None if by is False else predictor(spec, by)
        if group and not 0 < len(levels[group] or ()) <= 4 * MOST_GROUPS:
            raise OptionError(f"by={by!r} must be a category of at most {4 * MOST_GROUPS} levels.")
    if (not columns and spec.predictors) or (x is not None and group in columns):
        raise OptionError("x= must name a variable to draw along, other than the one in by=.")
    return [column for column in columns if column != group], group


def _bands(solution: Solution, band: str | None) -> tuple[str, ...]:
    if band is None:
        return ()
    check_choice("band", band, tuple(BANDS))
    if band != "confidence":
        warn_of_scatter(solution, "prediction bands")
    return BANDS[band] if solution.inference and solution.df_resid > 0 else ()


def _draw_curves(ax: Axes, scene: _Scene, column: Input, span: Span | None) -> Entries:
    solution, points = scene.solution, scene.points
    whole = solution.survey.ranges[column.name]
    heights = points and scene.heights(column)
    shown: list[Any] = []
    curves = []
    for index, (held, rows) in enumerate(scene.groups(column)):
        own, style = fitted_range(scene.support, held, column.name), canvas.line_style(index)
        data = own if scene.group else whole
        if points is not None and len(x := points.inputs[column.name][rows]):
            y = heights[rows]  # type: ignore[index]
            data = data if points.sampled else (x.min(), x.max())
            weights = None if points.weights is None else points.weights[rows]
            if span:
                seen = (span[0] <= x) & (x <= span[1])
                x, y, weights = x[seen], y[seen], None if weights is None else weights[seen]
            canvas.scatter(ax, canvas.positions(column, x), y, style["color"], weights=weights)
            shown += [[y.min(), y.max()]] if len(y) else []
            if len(y) > canvas.MOST_POINTS:
                style["path_effects"] = canvas.outline()
        grid = steps(span or (data if data[0] < data[1] else whole), own)
        curve = trace(scene.support, held, column.name, grid, scene.bands, scene.alpha)
        draw_trace(ax, column, curve, style)
        curves.append(curve)
        if span:
            shown.append(curve.fit)
        if points is not None:
            shown += [np.nanquantile(limit, [0.45, 0.55]) for limit in _finite_limits(curve.limits)]
    if points is not None and shown:
        limit_height(ax, np.concatenate(shown))
    return (mark_beyond(ax, column, span, whole) if span else []) or dotted_key(curves)


def _finite_limits(limits: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    return [limit for pair in limits.values() for limit in pair if np.isfinite(limit).any()]


def _draw_levels(ax: Axes, scene: _Scene, column: Input) -> None:
    """Draw each level's estimate and intervals beside its points, groups side by side."""
    levels, groups = level_values(scene.solution.spec, column) or {}, scene.groups(column)
    codes, points = np.array(list(levels.values())), scene.points
    order, room = np.argsort(codes), 0.7 / len(groups)
    heights = points and scene.heights(column)
    for index, (held, rows) in enumerate(groups):
        colour, shift = canvas.colour(index), (index - (len(groups) - 1) / 2) * room
        if points is not None:
            x = order[np.searchsorted(codes, points.inputs[column.name][rows], sorter=order)]
            jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(x)) * room
            canvas.scatter(ax, x + shift + jitter, heights[rows], colour)  # type: ignore[index]
        means = trace(scene.support, held, column.name, codes, scene.bands, scene.alpha)
        places = np.arange(len(codes)) + shift
        for kind, (lower, upper) in means.limits.items():
            shade = {"color": colour, "alpha": BAND_OPACITY[kind], "linewidth": 0}
            bars = ax.bar(places, upper - lower, 0.85 * room, lower, **shade)
            for bar in bars:
                bar.sticky_edges.y.clear()
        ax.hlines(means.fit, places - 0.425 * room, places + 0.425 * room, [colour], zorder=3)
    canvas.level_ticks(ax.xaxis, [labels.value_text(level) for level in levels])


def _constant(scene: _Scene, ax: Axes, names: Names | None) -> Axes:
    """Draw a model without variables against the order of the rows."""
    solution, response = scene.solution, labels.response_input(scene.solution.spec)
    if scene.points is not None:
        y = canvas.positions(response, scene.points.response)
        canvas.scatter(ax, np.arange(len(y)), y, weights=scene.points.weights)
    ends = (0, (len(scene.points.response) if scene.points else solution.survey.nobs) - 1)
    curve = trace(scene.support, {}, "", np.array(ends), scene.bands, scene.alpha)
    draw_trace(ax, Input("Row"), curve, canvas.line_style())
    ax.set_xlabel("Row")
    canvas.label_axis(ax.yaxis, response, labels.response_label(solution.spec, names))
    canvas.legend(ax, _entries(scene, False))
    return ax


def _entries(scene: _Scene, partial: bool) -> Entries:
    spec, entries = scene.solution.spec, Entries()
    colour = canvas.ink() if scene.group else canvas.colour()
    if scene.group:
        for index, level in enumerate(level_values(spec, scene.group) or ()):
            handle = canvas.key(marker="o" if scene.points else "", **canvas.line_style(index))
            entries.append((handle, canvas.label(labels.value_text(level), 24, 1)))
    if (points := scene.points) is not None:
        sized = points.weights is not None and len(points.weights) <= canvas.MOST_POINTS
        if partial or sized or points.sampled or not scene.group:
            text = "Partial residuals" if partial else points.caption
            text += " (sample)" * (partial and points.sampled) + ", sized by weight" * sized
            entries.append((canvas.key(colour, alpha=0.7, markersize=5), text))
    if not scene.group:
        entries.append((canvas.key(marker="", **canvas.line_style()), "Fit"))
    for kind in reversed(scene.bands):
        text = f"{labels.percent(scene.alpha)} {'confidence' if kind == 'ci' else 'prediction'}"
        text += " at the mean weight" * (kind == "pi" and not weights_follow(spec))
        entries.append((Patch(facecolor=colour, alpha=BAND_OPACITY[kind], linewidth=0), text))
    return entries
