"""Sentences about a curve."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.grid import search_grid
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.points import extremes, turning_points
from polysym.analysis.curve.shape import Shape
from polysym.analysis.extrapolation.messages import FAR_OFF
from polysym.analysis.reference_grid import group_values, predictor, shown_values
from polysym.design.replay import from_numbers
from polysym.errors import listing
from polysym.present.equation.printers import printer
from polysym.present.names import in_words, one_line
from polysym.present.numbers import format_number, format_p

TRENDS = {1: "rises", -1: "falls", 0: "unclear"}
_ARTICLES = {"inverted-U": "an inverted U"}


def place(curve: FittedCurve, x: float) -> str:
    """Write an x with enough digits to place it among the data."""
    clock = curve.column.clock
    if not math.isfinite(x) or clock is None or clock.kind == "duration":
        spare = math.log10(max(abs(curve.high) / curve.span, 1))
        unit = f" {clock.unit}" if clock and math.isfinite(x) else ""
        return format_number(x, min(4 + int(spare), 15)) + unit
    moment = from_numbers(curve.column, x)
    if pd.isna(moment):
        return format_number(math.copysign(math.inf, x))
    if clock.kind == "time":
        return str(moment.round("s")).removeprefix("0 days ")
    daily = clock.unit == "days" and curve.span >= 30
    return str(moment).split(" ")[0] if daily else str(moment.replace(microsecond=0))


def settings(values: Mapping[str, Any]) -> str:
    """Write held values, such as `z = 2.5, g = a`."""
    return ", ".join(
        one_line(f"{name} = {format_number(value, 6) if isinstance(value, float) else value}")
        for name, value in values.items()
    )


def making_up(names: list[str]) -> str:
    """Say which components of a mixture follow the curve's variable; nothing if none does."""
    return one_line(f"{in_words(names)} making up the rest") if names else ""


def averaging(curves: CurveSet, names: bool = True) -> str:
    """Say what was averaged over the fitted rows and, in a weighted fit, how; else nothing."""
    first, solution = curves.first, curves.first.solution
    how = ("weighted" if curves.weighted else "unweighted") * bool(solution.spec.weights_label)
    if first.averaged:
        others = in_words(list(first.averaged)) if names else "others"
        return one_line(f"{others} averaged over the fitted rows") + f", {how}" * bool(how)
    usual = (predictor(solution.spec, name) for name in curves.held.keys() - curves.given)
    at_means = any(group_values(solution, column) is None for column in usual)
    return f"{how} means" if how and at_means else ""


def shape_beyond(curve: FittedCurve) -> str:
    if curve.covered is None:
        cause = "At the held values the whole curve is outside the data. Give others in at=."
    else:
        low, high = (place(curve, end) for end in curve.covered)
        cause = f"within= goes beyond this curve's data, which run from {low} to {high}."
    return f"{cause} {FAR_OFF}"


def shape_sentence(curve: FittedCurve, shape: Shape, alpha: float, averages: str) -> str:
    held = shown_values(curve.solution, curve.fixed)
    y, x = printer(curve.solution.spec, "unicode").response(), one_line(curve.variable)
    ends = [place(curve, cut) for cut in shape.cuts]
    where = [f"at {settings(held)}" * bool(held), making_up(list(curve.following)), averages]
    scope = f"Over {x} from {ends[0]} to {ends[-1]}"
    scope += f" ({', '.join(filter(None, where))})" if any(where) else ""
    name = _ARTICLES.get(shape.name, shape.name)
    level = f"{100 * (1 - alpha):g}%"
    if shape.name == "flat":
        return f"{scope}, {y} is flat."
    p = format_p(shape.p_value, 2)
    p = f"p {p.replace('<', '< ') if '<' in p else '= ' + p}"
    if shape.by_search:
        return f"{scope}, the shape of {y} is not established once the search is allowed for ({p})."
    if shape.slopes is not None:
        first, last = map(format_number, shape.slopes)
        test = f"Lind-Mehlum test, {p}"
        slopes = f"the slope goes from {first} to {last}"
        if shape.name == "inconclusive":
            return (
                f"{scope}, the data do not show whether {y} turns or is monotone: {slopes}, "
                f"but its sign is not clear at both ends ({test})."
            )
        return f"{scope}, {y} is {name}: {slopes} ({test}){_turn(curve, shape, alpha, level)}."
    shown = [
        f"{TRENDS[sign]} from {start} to {end}"
        for sign, (start, end) in zip(shape.signs, pairwise(ends), strict=True)
        if sign
    ]
    band = f"{level} simultaneous band for the slope"
    if not shown:
        return f"{scope}, the data do not show {y} to rise or to fall anywhere ({band})."
    if shape.signs.all() and len(shown) == 1:
        return f"{scope}, {y} is {name} throughout ({band})."
    if len(shown) > 6:
        shown[5:] = [f"has {len(shown) - 5} more such stretches"]
    if shape.name == "inconclusive":
        return f"{scope}, {y} {in_words(shown)}; elsewhere its direction is not clear ({band})."
    return f"{scope}, {y} is {name}: it {in_words(shown)} ({band})."


def _turn(curve: FittedCurve, shape: Shape, alpha: float, level: str) -> str:
    points = pd.DataFrame(turning_points(curve, alpha))
    points = points[points["estimate"].between(shape.cuts[0], shape.cuts[-1])]
    if points.empty:
        return ""
    point = points.iloc[0]
    at, lower, upper = (place(curve, point[name]) for name in ("estimate", "lower", "upper"))
    return f", with a {point['kind']} at {at} ({level} interval {lower} to {upper})"


def no_solution(
    curve: FittedCurve, readings: np.ndarray, where: str, hint: bool, nearest: bool
) -> str:
    label = curve.solution.spec.response_label
    low, high = (format_number(end, 6) for end in extremes(curve))
    values = listing(readings.tolist(), "or")
    first, last = (place(curve, end) for end in search_grid(curve).points[[0, -1]])
    searched = f" within the range searched ({first} to {last})" * (curve.degree is None)
    text = (
        f"There is no solution for {values}{where}: no value of {curve.variable!r}{searched} "
        f"gives that{' before the curve turns back' * nearest}, so the estimate is missing. Over "
        f"the data, the fitted {label} runs from {low} to {high}."
    )
    return text + " For readings in their own units, pass original_scale=True." * hint
