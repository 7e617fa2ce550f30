"""Many fits as one table, with a row for each."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.each import FittedEach
from polysym.analysis.each.numbers import differences
from polysym.analysis.fitted import Fitted
from polysym.errors import LimitError, or_in_words
from polysym.io.columns import as_level
from polysym.present.equation.notation import Names, given_units, with_units
from polysym.present.names import in_words
from polysym.present.remarks import dropped
from polysym.present.tables.fits import TableOptions, side_by_side
from polysym.present.tables.grid import Grid, words

MOST_ROWS = 1000
_MOST_NAMED = 10


def title(key: Any) -> str:
    parts = key if isinstance(key, tuple) else [key]
    return " / ".join("(unlabelled)" if pd.isna(part) else str(as_level(part)) for part in parts)


def titles(index: pd.Index) -> list[str]:
    plain = list(map(title, index))
    return plain if len(set(plain)) == len(plain) else list(map(repr, index))


def names_of_fit(each: FittedEach, fitted: Fitted, names: Names | None) -> Names | None:
    """Leave out the names and units of the other fits' responses."""
    if not (each.has_responses and isinstance(names, Mapping)):
        return names
    spec = fitted.solution.spec
    others = {*each.index.unique(len(each.by))} - {spec.response_label, *variables(spec.response)}
    own = ({k: v for k, v in m.items() if k not in others} for m in (names, given_units(names)))
    return with_units(*own)


def every_fit(each: FittedEach) -> list[Fitted]:
    if (count := len(each.index)) > MOST_ROWS:
        raise LimitError(
            f"A table or report holds up to {MOST_ROWS:,} fits, and there are {count:,}. "
            + or_in_words("Write out coefficients() and statistics instead.", "Use --format json.")
        )
    return list(each.fitted(range(count)))


def row_for_each(each: FittedEach, fits: list[Fitted], options: TableOptions) -> Grid:
    """Turn the table of the fits side by side, so that its options and rounding carry over."""
    grid = side_by_side(
        dict(zip(titles(each.index), fits, strict=True)), replace(options, apart=True)
    )
    rows, ways = [row for row in grid.rows if row[0].role != "heading"], each.index.nlevels
    heads = [
        words(label.in_full.rpartition(", ")[2].capitalize().replace("%", "% interval"))
        if label.role == "beneath"
        else words(label.in_full or label.pretty)
        if label.role
        else label
        for label, *_ in rows
    ]
    stubs = [map(words, map(title, each.index.get_level_values(k))) for k in range(ways)]
    body = zip(*stubs, *(row[1:] for row in rows), strict=True)
    lined = tuple(tuple(replace(c, is_number=c.is_figure) for c in row) for row in body)
    unlike = differences(each.numbers).values()
    notes = (*grid.notes, *(re.sub(r"(?<=be compared\.).*", "", note) for note in unlike))
    if count := sum(bool(dropped(fitted.solution)) for fitted in fits):
        notes += (f"Rows that could not be used were dropped from {count:,} of the fits.",)
    if failed := list(map(title, each.failures.index)):
        notes += (f"No fit could be made for {in_words(failed, _MOST_NAMED)}.",)
    return Grid((*map(words, each.index.names), *heads), lined, stubs=ways, notes=notes)
