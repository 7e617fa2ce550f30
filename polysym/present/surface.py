"""A response surface in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.reference_grid import shown_values
from polysym.analysis.surface import stationary, tables
from polysym.analysis.surface.fitted import FittedSurface
from polysym.errors import ModelError
from polysym.present.equation.absorbed import at_average
from polysym.present.names import one_line
from polysym.present.numbers import format_number


def describe(surface: FittedSurface, found: Sequence[np.ndarray]) -> str:
    """Say what is held, how the variables are coded, and where the surface is level."""
    lines = [f"Surface of {surface.solution.spec.response_label} over {', '.join(surface.names)}"]
    if held := shown_values(surface.solution, surface.held):
        lines.append("Held at " + ", ".join(f"{k} = {_text(v)}" for k, v in held.items()))
    if average := at_average(surface.solution.spec):
        lines.append(f"Heights are {average}")
    for members, total in surface.sums:
        lines.append(f"With {' + '.join(np.array(surface.names)[members])} = {total:g}")
    codings = [
        f"({column.name} - {_text(tables.shown(column, centre), step)})/{_text(step)}"
        for column, centre, step in zip(surface.columns, surface.centre, surface.step, strict=True)
    ]
    lines.append("Coded as " + ", ".join(codings).replace(" - -", " + "))
    try:
        lines += _stationary_lines(surface, tables.choose(surface, found, None))
    except ModelError as error:
        lines.append(str(error))
    return "\n".join(map(one_line, lines))


def _stationary_lines(surface: FittedSurface, point: np.ndarray) -> list[str]:
    table = tables.point_table(surface, point, 0.05)
    kind, height = table["kind"].iloc[0], table["fit"].iloc[0]
    low, high = surface.solution.survey.response_range
    where = ", outside the data" if table["extrapolated"].any() else ""
    lines = [f"Stationary point: a {kind}{where}, with fitted value {_text(height, high - low)}"]
    for (name, row), half in zip(table.iterrows(), surface.half, strict=True):
        grain = min(half, 100 * row["std_error"]) if row["std_error"] > 1e-9 * half else half
        estimate, lower, upper = (_text(row[k], grain) for k in ("estimate", "lower", "upper"))
        interval = "" if pd.isna(row["lower"]) else f" (95% interval {lower} to {upper})"
        lines.append(f"  {name} = {estimate}{interval}")
    axes = stationary.principal_axes(surface, point)
    if kind == "ridge":
        lines.append("One axis hardly curves, so other settings along it may do as well or better.")
    elif (np.abs(axes.values) < surface.margins(axes.rows, 0.05)).any():
        lines.append(f"It may not be a {kind}: the interval of an eigenvalue includes zero.")
    return lines


def _text(value: Any, grain: float = 0.0) -> str:
    """Write a value with enough digits to tell apart those a hundredth of `grain` away."""
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value.round("s") if isinstance(value, pd.Timedelta) else value.floor("s"))
    if not isinstance(value, float):
        return str(value)
    needed = np.log10(abs(value) / grain) + 3 if grain and 0 < abs(value) < np.inf else 0
    return format_number(value, int(np.clip(needed, 4, 15)))
