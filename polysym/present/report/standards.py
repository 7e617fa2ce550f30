"""A calibration's verdict in words, and its tables of unknowns, standards and limits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.curve.calibration import Calibrated, Criteria
from polysym.analysis.curve.standards import as_read
from polysym.formula.spec import Input
from polysym.present import remarks
from polysym.present.document.elements import Element, Paragraph
from polysym.present.report.wording import Wording, figures, margin, numeral
from polysym.present.tables.cells import amount, ratio
from polysym.present.tables.frames import DEFAULT, Precision, column_cells, frame_grid
from polysym.present.tables.grid import BLANK, Cell, Grid, words
from polysym.present.tables.labels import published

INTERVALS = "The intervals allow for the uncertainty of the curve and the scatter of the readings."
UNJUDGED = "The saved model does not say which standards passed, so all are taken to have."
_NO_LIMITS = "A curve has no limits if it has no value at the blank, or standards below it."


def verdict(say: Wording, found: Calibrated) -> tuple[str, list[Grid]]:
    column, said, tables = found.curves.column, [], []
    unit, (low, high) = say.unit(column), found.valid
    if found.unknowns is not None:
        tables.append(_unknowns(say, found, found.unknowns))
    if found.standards is not None and found.levels is not None:
        marks = found.standards["passed"].dropna()
        count = "All" if marks.all() else f"{marks.sum():,} of the"
        said.append(f"{count} {len(marks):,} standards are read back within tolerance.")
        tables.append(_standards(say, found, found.levels))
    said += [UNJUDGED] * (found.passing is None)
    if np.isnan(low):
        said.append(f"There is no valid range of {say.name(column.name)}.")
    else:
        levels = found.passing or found.curves.first.data_range
        first, last = say.ends(column, low, high)
        first = first if low in levels else _short(low)
        said.append(f"The valid range of {say.name(column.name)} is {first} to {last}{unit}.")
    if found.limits is not None:
        reached = found.limits["estimate"].iloc[1:].dropna().items()
        if told := [f"{name} limit is {_short(x)}{unit}" for name, x in reached]:
            said.append(f"The {', and the '.join(told)}.")
        tables.insert(0, _limits(say, found, found.limits))
    return " ".join(said), tables


def verdicts(
    found: Mapping[int, Calibrated], ranges: pd.DataFrame, unknowns: pd.DataFrame | None
) -> list[Element]:
    """Do the same for many curves. `found` and `unknowns` go by position."""
    each, count = list(found.values()), ranges["lowest"].count()
    asked, level = each[0].criteria, remarks.level(each[0].criteria.alpha)
    headings = {"lowest": "Valid from", "highest": "Valid to", "nominal": "Level"}
    headings |= {name: f"{name.capitalize()} limit" for name in ("detection", "quantification")}
    headings |= {name: f"{name.capitalize()} {level}" for name in ("lower", "upper")}

    def grid(frame: pd.DataFrame, caption: str, *notes: str, digits: int | None = None) -> Grid:
        plain = published(frame_grid(frame, Precision(digits)), headings)
        return replace(plain, caption=caption, notes=tuple(filter(None, notes)))

    said = [
        f"Of {len(ranges):,} curves, {count:,} {'has' if count == 1 else 'have'} a valid range."
    ]
    said += [UNJUDGED] * any(own.passing is None for own in each)
    known = ranges.loc[:, ranges.notna().any() | (ranges.columns == "lowest")]
    notes = [pass_marks(asked)] * ("passed" in known)
    notes += [_NO_LIMITS] * any(own.limits is None for own in each)
    tables = [grid(known, "The valid ranges and limits.", *notes, digits=4)]
    if unknowns is not None:
        inside = (unknowns["remark"] == "").sum()
        said.append(f"Of {len(unknowns):,} results, {inside:,} can be reported without a remark.")
        rows = unknowns.set_index(list(ranges.index.names))
        if rows.columns[0] == "replicates":  # no column names the samples
            rows.insert(0, "row", unknowns.index)
        idle = ["replicates"] * (not rows["replicates"].max() > 1)
        tables.append(grid(rows.drop(columns=idle), "The unknowns.", INTERVALS))
    judged = {k: own.levels for k, own in found.items() if own.levels is not None}
    if failed := {k: own[~own["passed"].fillna(True)] for k, own in judged.items()}:
        levels = pd.concat(failed.values(), keys=ranges.index[list(failed)])
        caption = "The levels of standards that fail."
        tables += [grid(levels[["estimate", "error_percent"]], caption)] if len(levels) else []
    return [Paragraph(" ".join(said)), *tables]


def _unknowns(say: Wording, found: Calibrated, table: pd.DataFrame) -> Grid:
    level, column = remarks.level(found.criteria.alpha), found.curves.column
    results = [
        [BLANK] * 3 if np.isnan(row[0]) else map(numeral, say.places(column, row, margin(*row)))
        for row in table[["estimate", "lower", "upper"]].to_numpy().tolist()
    ]
    labels = (" ".join(map(str, key if isinstance(key, tuple) else [key])) for key in table.index)
    titles = (_titles(say, found)[0], f"Lower {level}", f"Upper {level}")
    columns = {"Sample": map(words, labels), **_readings(say, found, table)}
    columns |= dict(zip(titles, zip(*results, strict=True), strict=False))
    if table["remark"].any():
        columns["Remark"] = map(words, table["remark"])
    return _grid(columns, "The unknowns.", INTERVALS)


def _standards(say: Wording, found: Calibrated, levels: pd.DataFrame) -> Grid:
    asked, replicated = found.criteria, levels["replicates"].max() > 1
    nominal = [f"{x:.7g}" for x in levels.index]
    columns = {
        _titles(say, found)[0]: (numeral(text.replace("-", "−")) for text in nominal),
        **_readings(say, found, levels),
        "Found": map(amount, levels["estimate"]),  # standards span decades
        "Error (%)": (ratio(value, 1) for value in levels["error_percent"]),
        **({"CV (%)": (ratio(v, 1) for v in levels["cv_percent"])} if replicated else {}),
        "Passed": (
            words("blank" if p is pd.NA else "yes" if p else "no") for p in levels["passed"]
        ),
    }
    note = pass_marks(asked)
    note += " A level shows its means, and passes if half its replicates do." * int(replicated)
    return _grid(columns, "The standards, read back off the curve.", note)


def pass_marks(asked: Criteria) -> str:
    return f"A standard passes within {asked.tolerance:g}%, or {asked.lowest:g}% if the lowest."


def _limits(say: Wording, found: Calibrated, table: pd.DataFrame) -> Grid:
    asked, (x, y) = found.criteria, _titles(say, found)
    meanings = (
        f"a blank exceeds it with probability {asked.alpha:g}",
        f"it is missed with probability {asked.beta:g}",
        f"its {remarks.level(asked.alpha)} interval is ±{100 / asked.k:.3g}%",
    )
    columns = {
        "Limit": map(words, table.index.str.capitalize()),
        x: (BLANK if np.isnan(value) else numeral(_short(value)) for value in table["estimate"]),
        y: _cells(table["reading"]),
        "Meaning": map(words, meanings),
    }
    note = "For one reading, from the prediction band."
    if say.spec.weights_label:
        note += " Below the lowest standard, the scatter is taken to stay the same."
    return _grid(columns, "The limits of the method.", note)


def _titles(say: Wording, found: Calibrated) -> list[str]:
    undone = as_read(say.solution, np.empty(0))[1]
    y = Input(variables(say.spec.response)[0] if undone else say.spec.response_label)
    pairs = ((say.name(c.name), say.unit(c).strip()) for c in (found.curves.column, y))
    return [f"{name} ({unit})" if unit else name for name, unit in pairs]


def _readings(say: Wording, found: Calibrated, table: pd.DataFrame) -> dict[str, Iterable[Cell]]:
    counts = {"Replicates": _cells(table["replicates"])} if table["replicates"].max() > 1 else {}
    return {**counts, _titles(say, found)[1]: _cells(table["reading"])}


def _cells(values: pd.Series) -> list[Cell]:
    return column_cells(values.name, values.tolist(), DEFAULT)


def _short(x: float) -> str:
    return figures([x], np.nan)[0]


def _grid(columns: Mapping[str, Iterable[Cell]], caption: str, note: str) -> Grid:
    body = tuple(zip(*columns.values(), strict=True))
    stubs = int(not body or not body[0][0].is_number)
    return Grid(tuple(map(words, columns)), body, stubs=stubs, caption=caption, notes=(note,))
