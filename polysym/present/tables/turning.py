"""Rows for the turning points of fits, with their errors and limits."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from polysym.algebra.expression import Variable
from polysym.analysis.curve import points, tables
from polysym.analysis.curve.groups import curve_set
from polysym.analysis.fitted import Fitted
from polysym.errors import OptionError
from polysym.present.equation.notation import Names
from polysym.present.tables.frames import Precision, frame_grid
from polysym.present.tables.grid import Cell, words
from polysym.present.tables.outline import followed_by
from polysym.present.tables.terms import NameCells
from polysym.present.units import unit_suffix

_MEASURES = ["estimate", "std_error", "lower", "upper"]


def turning_rows(
    fits: Sequence[Fitted],
    variables: Sequence[str],
    alpha: float,
    precision: Precision,
    names: Names | None,
) -> tuple[list[tuple[Cell, list[dict[str, Cell]]]], list[str]]:
    """Return each row's label with its cells for each fit, and notes on how they were found."""
    rows: dict[Cell, list[dict[str, Cell]]] = {}
    notes = ["Turning points lie within the data and have delta-method errors."]
    for name in variables:
        specs = {k: fitted.solution.spec for k, fitted in enumerate(fits)}
        specs = {
            k: s
            for k, s in specs.items()
            if name in (c.name for c in s.predictors if c.levels is None)
        }
        if not specs:
            raise OptionError(f"turning_points has {name!r}, which is no numeric predictor here.")
        first = next(iter(specs.values()))
        shown, unit = NameCells(first, names).part(Variable(name)), unit_suffix(first, name, names)
        found = {k: _points(fits[k], name, alpha) for k in specs}
        places = []
        for k, frame in found.items():
            counts: Counter[str] = Counter()
            for kind in frame["kind"]:
                counts[kind] += 1
                ordinal = f" {counts[kind]}" * (counts[kind] > 1)
                places.append((followed_by(shown, f" at {kind}{ordinal}{unit}"), k))
        if not places:
            notes.append(f"No fit turns within the data's range of {shown.pretty}.")
            continue
        joined = pd.concat([frame[_MEASURES] for frame in found.values() if len(frame)])
        grid = frame_grid(joined.reset_index(drop=True), precision)
        for (label, k), cells in zip(places, grid.body, strict=True):
            own = rows.setdefault(label, [{} for _ in fits])
            own[k] = dict(zip(_MEASURES, cells, strict=True))
        for k in set(specs) - {k for _, k in places}:
            rows[places[0][0]][k] = {"estimate": words("none")}
        used = (spec.variables_in(column) for spec in specs.values() for column in spec.columns)
        if any(name in each and len(each) > 1 for each in used):
            notes.append(f"For {shown.pretty}, other variables are at their means or references.")
    return list(rows.items()), notes if rows else notes[1:]


def _points(fitted: Fitted, name: str, alpha: float) -> pd.DataFrame:
    curves = curve_set(fitted.support, name, None, None)
    found = tables.roots(curves, lambda curve: points.turning_points(curve, alpha))
    return found[found["in_range"]]
