"""A curve or its slope, with its band and its turning points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.points import turning_points
from polysym.analysis.curve.tables import band
from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Points, fitted_points
from polysym.errors import LimitError
from polysym.formula.spec import Input
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.fonts import with_fallback_fonts
from polysym.present.plots.trace import (
    BAND_OPACITY,
    Span,
    Trace,
    dotted_key,
    draw_trace,
    mark_beyond,
    steps,
)

MOST_CURVES = 40


@with_fallback_fonts
def plot_curve(
    fitted: Fitted,
    curves: CurveSet,
    ax: Any,
    order: int,
    alpha: float,
    simultaneous: bool,
    span: Span,
    names: Names | None,
) -> Axes:
    """Draw the curve (`order` 0) or its slope (1) for each group."""
    spec, column = fitted.solution.spec, curves.column
    check_names(spec, names)
    if len(curves.by_group) > MOST_CURVES:
        raise LimitError(
            f"A plot holds at most {MOST_CURVES} curves, and by= makes {len(curves.by_group)}. "
            "Choose some levels, as in by={'g': ['a', 'b']}."
        )
    each = curves.by_group.values()
    data = min(s.data_range[0] for s in each), max(s.data_range[1] for s in each)
    grids, traces = [steps(span, curve.data_range) for curve in each], []
    bands = [band(s, x, order, alpha, simultaneous) for s, x in zip(each, grids, strict=True)]
    # Curves at chosen numbers share all their rows, so none of them owns a point.
    points = None if order or set(curves.by) - set(curves.subset) else fitted_points(fitted)
    response = Input(spec.response_label) if order else labels.response_input(spec)
    banded = bool(np.isfinite(bands[0]["std_error"]).any())

    axes, entries, turns = canvas.single(ax), list[tuple[Any, str]](), False
    canvas.label_axis(axes.xaxis, column, labels.name_label(spec, column.name, names))
    canvas.label_axis(axes.yaxis, response, _height_label(curves, order, names))
    for index, (group, curve) in enumerate(curves.by_group.items()):
        style = canvas.line_style(index)
        fit, lower, upper = (
            canvas.positions(response, np.where(np.isfinite(values), values, np.nan))
            for values in (bands[index][name] for name in ("estimate", "lower", "upper"))
        )
        if points is not None:
            if len(points.response) > canvas.MOST_POINTS:
                style["path_effects"] = canvas.outline()
            _draw_points(axes, curves, curve, points, response, span, style["color"])
        limits = {"ci": (lower, upper)} if banded else {}
        traces.append(Trace(grids[index], fit, curve.outside(grids[index]), limits))
        draw_trace(axes, column, traces[-1], style)
        turns |= _draw_turns(axes, curve, response, order, alpha, span, style["color"])
        if curves.by:
            parts = group if len(curves.by) > 1 else [group]
            text = ", ".join(map(labels.value_text, parts))
            entries.append((Line2D([], [], **style), canvas.label(text, 24)))
    if order:
        canvas.guide(axes)

    shade = canvas.ink() if curves.by else canvas.colour()
    if points is not None and (curves.held or curves.first.following):
        entries.append((canvas.key(shade), "Partial residuals"))
    if banded:
        text = f"{labels.percent(alpha)} {'simultaneous' if simultaneous else 'confidence'} band"
        entries.append((Patch(facecolor=shade, alpha=BAND_OPACITY["ci"]), text))
    if turns:
        key = canvas.key(canvas.ink(), "D", linestyle="-" if banded else "", markerfacecolor=shade)
        entries.append((key, "Turning point" + f", {labels.percent(alpha)} interval" * banded))
    entries += (mark_beyond(axes, column, span, data) if span != data else []) or dotted_key(traces)
    if settings := {**curves.held, **curves.first.following}:
        title = labels.held_label(fitted.solution, settings, names, "others held fixed")
        labels.write_above(axes, title)
    heading = ", ".join(labels.name_label(spec, name, names, 20) for name in curves.by)
    canvas.legend(axes, entries, title=heading or None, ncols=1 + (len(entries) > 8))
    return axes


def _height_label(curves: CurveSet, order: int, names: Names | None) -> str:
    spec, clock = curves.first.solution.spec, curves.column.clock
    response = labels.response_label(spec, names)
    if not order:
        return response
    return f"Slope of {response}" + (f" per {clock.unit.removesuffix('s')}" if clock else "")


def _draw_points(
    ax: Axes,
    curves: CurveSet,
    curve: FittedCurve,
    points: Points,
    response: Input,
    span: Span,
    colour: Any,
) -> None:
    x = points.inputs[curve.variable]
    # Another group's rows would seem to bear out a stretch where this one has none.
    low, high = (curve.low, curve.high) if curve.following else curve.data_range
    rows = (max(span[0], low) <= x) & (x <= min(span[1], high))
    for name in curves.subset:
        rows &= points.inputs[name] == curve.held[name]
    heights = canvas.positions(response, curve.values(x[rows]) + points.residuals[rows])
    weights = None if points.weights is None else points.weights[rows]
    canvas.scatter(ax, canvas.positions(curve.column, x[rows]), heights, colour, weights=weights)


def _draw_turns(
    ax: Axes, curve: FittedCurve, response: Input, order: int, alpha: float, span: Span, colour: Any
) -> bool:
    """Mark the turning points in view, with their intervals cut off at its ends."""
    found = turning_points(curve, alpha)
    seen = (span[0] <= found["estimate"]) & (found["estimate"] <= span[1])
    if not seen.any():
        return False
    x, lower, upper = (
        canvas.positions(curve.column, found[name][seen].clip(*span))
        for name in ("estimate", "lower", "upper")
    )
    y = np.zeros(len(x)) if order else canvas.positions(response, found["fitted"][seen])
    if np.isfinite(lower).any():
        ax.hlines(y, lower, upper, color=canvas.ink(), zorder=4)
    ax.plot(x, y, "D", color=canvas.ink(), markerfacecolor=colour, zorder=5)
    return True
