"""A curve or its slope, with its band and its turning points."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.points import turning_points
from polysym.analysis.curve.tables import band
from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import clouds
from polysym.errors import OptionError
from polysym.present import curve_text
from polysym.present.equation.notation import Names, check_names, unit
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.rows import Layer, ShownRows
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label
from polysym.present.plots.trace import (
    Span,
    Trace,
    band_key,
    broken,
    dotted_key,
    draw_trace,
    mark_beyond,
    set_up,
    steps,
)


def plot_curve(
    fitted: Fitted,
    curves: CurveSet,
    ax: Any,
    order: int,
    alpha: float,
    simultaneous: bool,
    span: Span,
    names: Names | None,
    points: bool | str = True,
    bins: int | None = None,
    back_transform: str | None = None,
) -> Axes:
    """Draw the curve (`order` 0) or its slope (1) for each group."""
    spec, column, each = fitted.solution.spec, curves.column, list(curves.by_group.values())
    check_names(spec, names)
    canvas.check_curves(len(each))
    if order and (back_transform or bins or points == "binned"):
        raise OptionError(
            "A slope is drawn on the fitted scale, with no rows. "
            "With slope=True, leave out bins=, points= and back_transform=."
        )
    if back_transform == "mean" and each[0].averaged:
        raise OptionError(
            "This curve is averaged on the fitted scale, and undoing that gives no mean of the "
            'response. Use back_transform="median", or leave out observed=.'
        )
    response, rows = (
        ResponseAxis(fitted, names, back_transform),
        ShownRows(fitted, not order and points, bins),
    )
    if order:
        per = (
            column.clock.unit.removesuffix("s") if column.clock else unit(spec, column.name, names)
        )
        response.for_slope(per and label(per))

    def traced(curve: FittedCurve, x: np.ndarray) -> Trace:
        found = band(curve, x, order, alpha, simultaneous)
        limits = {"ci": response.limits("ci", found["lower"], found["upper"])}
        banded = np.isfinite(found["std_error"]).any()
        return Trace(
            x, response.curve(found["estimate"]), curve.outside(x), limits if banded else {}
        )

    traces = [
        broken(
            c.solution.spec,
            column.name,
            steps(span, c.data_range),
            partial(c.values, order=order),
            partial(traced, c),
        )
        for c in each
    ]
    settings = [{**curve.held, **curve.following} for curve in each]
    found = clouds(fitted.solution, column.name, settings, curves.by, span, each[0].averaged)

    sheet = Sheet(ax)
    axes, place = sheet.ax, partial(ticks.positions, column)
    set_up(axes.xaxis, [spec], column, span, names)
    response.label(axes.yaxis, beside_log=axes.get_xscale() == "log" and sheet.whole)
    layers = [
        Layer(
            replace(cloud, curve=each[i].values),
            axes,
            place,
            canvas.colour(i),
            canvas.marker(i),
            traces[i].jumps,
        )
        for i, cloud in enumerate(found)
    ]
    heights, turns = [rows.draw(layers, response)], False
    for index, (curve, line) in enumerate(zip(each, traces, strict=True)):
        draw_trace(axes, column, line, rows.line_style(index))
        turns |= _draw_turns(axes, curve, response, order, alpha, span, canvas.colour(index))
    if order:
        heights.append(np.zeros(1))
        canvas.guide(axes)
    data = min(c.data_range[0] for c in each), max(c.data_range[1] for c in each)
    wider = span[0] < each[0].low or span[1] > each[0].high
    sheet.frame(np.concatenate(heights + [t.fit if wider else t.inside() for t in traces]))

    shade, banded = canvas.ink() if curves.by else canvas.colour(), bool(traces[0].limits)
    entries = rows.keys(shade, response, labels.rows_label(found[0], names), bool(curves.by))
    if back_transform:
        entries.append((canvas.key(shade, "", linestyle="-"), response.line))
    if banded:
        text = f"{labels.percent(alpha)} {'simultaneous' if simultaneous else 'confidence'} band"
        entries.append((band_key("ci", shade), text))
    if turns:
        key = canvas.key(canvas.ink(), "D", linestyle="-" if banded else "", markerfacecolor=shade)
        entries.append((key, "Turning point" + f", {labels.percent(alpha)} interval" * banded))
    entries += (mark_beyond(axes, column, span, data) if span != data else []) or dotted_key(traces)
    others, weighted = {**curves.held, **curves.first.following}, curves.first.shift is None
    held = labels.held_label(fitted.solution, others, names, "others held fixed", weighted=weighted)
    sheet.caption(axes, held, label(curve_text.averaging(curves, names=False)))
    values = [group if len(curves.by) > 1 else [group] for group in curves.by_group if curves.by]
    groups: Entries = [(rows.group_key(i), labels.group_label(v)) for i, v in enumerate(values)]
    title = ", ".join(labels.name_label(spec, name, names, 40) for name in curves.by)
    return sheet.finish(entries, groups, title or None)


def _draw_turns(
    ax: Axes,
    curve: FittedCurve,
    response: ResponseAxis,
    order: int,
    alpha: float,
    span: Span,
    colour: Any,
) -> bool:
    """Mark the turning points in view, with their intervals cut off at its ends."""
    found = turning_points(curve, alpha)
    seen = (span[0] <= found["estimate"]) & (found["estimate"] <= span[1])
    if not seen.any():
        return False
    x, lower, upper = (
        ticks.positions(curve.column, found[name][seen].clip(*span))
        for name in ("estimate", "lower", "upper")
    )
    y = np.zeros(len(x)) if order else response.means(found["fitted"][seen])
    if np.isfinite(lower).any():
        ax.hlines(y, lower, upper, color=canvas.ink(), linewidth=1.2, zorder=4)
    ax.plot(x, y, "D", color=canvas.ink(), markerfacecolor=colour, zorder=4.5)
    return True
