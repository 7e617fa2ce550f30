"""Missing-value codes in a file: those that the user names, and those that only look it."""

import contextlib
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError, advice, listing
from polysym.io.missing_codes import ColumnEnds
from polysym.io.options import FileOptions, option


class NamedCodes:
    """The `missing` option, by the positions of a file's columns."""

    def __init__(
        self, options: FileOptions, position: Callable[[str], int], empty: str | None
    ) -> None:
        given = dict(options.missing or {})
        self._none = options.missing in ({}, {None: []})
        self._everywhere = given.pop(None, [])
        self._own = {position(str(name)): codes for name, codes in given.items()}
        self._empty = empty  # what a missing cell of text holds

    def settled(self, position: int) -> bool:
        """Tell whether the user has said that a column has no other codes."""
        return self._none or position in self._own

    def has_none(self, position: int) -> bool:
        """Tell whether the user has said of this very column that it has no codes at all."""
        return self._own.get(position) == []

    def blank(self, position: int, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Make a column's codes missing, be it text or numbers."""
        codes = self._everywhere + self._own.get(position, [])
        if not codes:
            return column
        if is_numeric(column):
            found = np.isin(column.to_numpy(zero_copy_only=False), _numbers(codes))
            return pc.if_else(found, None, column) if found.any() else column
        kind = getattr(column.type, "value_type", column.type)
        if kind not in (pa.string(), pa.large_string()):
            return column
        found = pc.is_in(pc.utf8_trim_whitespace(column.cast(kind)), pa.array(codes, kind))
        return pc.if_else(found, self._empty, column)


def refuse_codes(columns: Mapping[str, ColumnEnds], file: str) -> None:
    """Refuse a file whose numeric columns clearly have codes."""
    found = {name: [s for s in ends.suspects() if s.clear] for name, ends in columns.items()}
    found = {name: suspects for name, suspects in found.items() if suspects}
    if not found:
        return
    first, *others = found
    by_column = {name: [suspect.number for suspect in found[name]] for name in found}
    codes = sorted({code for own in by_column.values() for code in own})
    # 999 may be a code in one column and a row number in another.
    shared = any(
        ends.spans(code) and code not in by_column.get(name, ())
        for name, ends in columns.items()
        for code in codes
    )
    cure = by_column if shared else codes if codes[1:] else codes[0]
    also = f" The same goes for {listing(others)}." if others else ""
    coded, real = option("missing", cure), option("missing", {name: [] for name in found})
    raise DataError(
        f"Column {first!r} of {file} has {found[first][0]}, so {found[first][0].code} may be "
        f"a code for a missing value.{also} "
        + advice("If so, add {}. If the values are real, add {}.", coded, real)
    )


def is_numeric(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _numbers(codes: list[str]) -> list[float]:
    """Read the codes that are numbers, also as they would be after storage as float32."""
    numbers = []
    for code in codes:
        with contextlib.suppress(ValueError):
            numbers.append(float(code.replace(",", ".")))
    with np.errstate(over="ignore"):
        return numbers + [float(np.float32(number)) for number in numbers]
