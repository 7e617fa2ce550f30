"""A table cut into groups of rows, each of which `prepare` can read as if it were alone."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, islice, repeat
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from polysym.design.passes.partitions import Labels, Partition
from polysym.design.passes.summaries import (
    ColumnSummary,
    combine_columns,
    levels_of,
    summarise_columns,
)
from polysym.errors import DataError, LimitError, listing
from polysym.formula import limits
from polysym.formula.spec import Level
from polysym.io.columns import read_column
from polysym.io.parts import Chunk, InMemory, Parts, by_key
from polysym.io.tables import InputTable, gathered
from polysym.io.zones import AT_FIRST, zone_name

GROUP = ("group",)  # the key of each row's group number among a chunk's columns


@dataclass(frozen=True, eq=False)
class Groups:
    """A private copy of the rows, each chunk's sorted by group. Keys that are missing come last."""

    by: tuple[str, ...]
    levels: tuple[tuple[Level, ...], ...]  # of each key
    time_types: tuple[str, ...]  # of each key, if its levels are the text of dates or durations
    codes: tuple[np.ndarray, ...]  # by key, then group; -1 where it is missing
    sizes: np.ndarray
    chunks: Parts
    width: int  # how many columns they hold
    numeric: frozenset[Any]  # those whose type is a number's

    @property
    def in_memory(self) -> bool:
        return isinstance(self.chunks, InMemory)

    @cached_property
    def keyless(self) -> np.ndarray:
        return np.any([np.zeros(len(self.sizes), bool), *(own < 0 for own in self.codes)], axis=0)

    def each(self, numbers: Sequence[int]) -> Iterator[Parts]:
        """Yield the chunks of some groups, given in order. A pass gathers as many as it may."""
        lot: list[int] = []
        total, most = 0, math.inf if self.in_memory else limits.GATHERED // self.width
        for number in numbers:
            total += self.sizes[number]
            if lot and total > most:
                yield from self._lot(lot, most)
                lot, total = [], self.sizes[number]
            lot.append(number)
        yield from self._lot(lot, most) if lot else ()

    def _lot(self, numbers: list[int], most: float) -> Iterator[Parts]:
        chunks = self.chunks if self.in_memory else self.chunks.map(partial(_among, numbers))
        if self.sizes[numbers[0]] > most:
            yield chunks
            return
        chunks = chunks if self.in_memory else gathered(chunks).map(_sorted)
        for number in numbers:
            yield chunks.map(partial(between, number, number + 1))


def group_rows(chunks: Parts, by: Sequence[str], kept: Collection[str]) -> Groups:
    """Find the groups. The columns of keys are dropped, but for those to be `kept`."""
    keyed = chunks.map(partial(_with_keys, by, kept))
    found, numeric, width, types = keyed.reduce(_key_summaries, _joined_summaries)
    levels = tuple(map(_in_order, (found[Labels(name)] for name in by), types))
    shape = [len(own) + 1 for own in levels]
    if math.prod(shape) >= 2**63:
        raise LimitError(f"{listing(by)} have too many combinations. Join them into one column.")
    celled = keyed.map(partial(_with_cells, levels))
    counts = celled.reduce(_counts, partial(pd.Series.add, fill_value=0))
    if not len(counts):
        raise DataError("The table has no rows. Check the filter or the file that made it.")
    cells, sizes = counts.index.to_numpy(), counts.to_numpy(np.intp)
    numbered = celled.map(partial(_numbered, cells))
    if not isinstance(numbered, InMemory) and sizes.sum() * width <= limits.GATHERED:
        numbered = gathered(numbered).map(_sorted)
    places = zip(np.unravel_index(cells, shape) if by else (), levels, strict=True)
    codes = tuple(np.where(own < len(known), own, -1) for own, known in places)
    return Groups(tuple(by), levels, types, codes, sizes, numbered, width, numeric)


def as_times(labels: pd.Index, time_type: str) -> pd.Index:
    """Give labels back the type that `_time_type` found, if they can all have it."""
    with suppress(ValueError, TypeError):
        if time_type == "date":
            return pd.Index(pd.DatetimeIndex(labels).date, name=labels.name)
        if time_type:
            return pd.Index(list(labels), time_type, name=labels.name)
    return labels


def _time_type(values: Any) -> str:
    values = pd.Series(values, copy=False)
    if values.dtype == "category" or values.dtype == object:
        values = pd.Series(list(islice(filter(pd.notna, values), 1)))
    if infer_dtype(values.iloc[:1]) == "date":
        return "date"
    if values.dtype.kind == "M" and (zone := values.dt.tz):
        return f"datetime64[{values.dt.unit}, {zone_name(zone).removesuffix(AT_FIRST)}]"
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    return str(dtype) if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype) else ""


def _in_order(summary: ColumnSummary, time_type: str) -> tuple[Level, ...]:
    levels = levels_of(summary)
    if summary.ordered or not time_type.startswith(("timedelta", "datetime")):
        return levels
    return tuple(levels[k] for k in as_times(pd.Index(levels), time_type).argsort())


def between(first: int, stop: int, chunk: Chunk) -> Chunk:
    """Return the rows of consecutive groups."""
    return taken(chunk, slice(*chunk.columns[GROUP].searchsorted([first, stop])))


def taken(chunk: Chunk, rows: slice | np.ndarray) -> Chunk:
    def of(own: Any) -> Any:
        return getattr(own, "iloc", own)[rows] if isinstance(rows, slice) else own.take(rows, 0)

    number, columns, index = chunk
    counts = not isinstance(rows, slice) and index.identical(pd.RangeIndex(len(index)))
    index = pd.Index(rows, copy=False) if counts else of(index)
    return Chunk(number, {key: of(own) for key, own in columns.items()}, index)


def _with_keys(by: Sequence[str], kept: Collection[str], chunk: Chunk) -> tuple:
    number, given, index = chunk
    keys = {Labels(name): read_column(name, given[name], "category", index) for name in by}
    rest = {key: own for key, own in given.items() if key not in by or key in kept}
    return Chunk(number, rest, index), Partition(keys, index, len(index)), [given[n] for n in by]


def _key_summaries(keyed: tuple) -> tuple:
    """Return the keys' summaries, the columns of numbers, the width with the group's, and types."""
    chunk, keys, given = keyed
    known = {
        key: raw if raw.missing is None else raw.take(np.flatnonzero(~raw.missing))
        for key, raw in keys.columns.items()
    }
    numeric = frozenset(key for key, own in chunk.columns.items() if own.dtype.kind in "fiub")
    types = tuple(map(_time_type, given))
    return summarise_columns(replace(keys, columns=known)), numeric, len(chunk.columns) + 1, types


def _joined_summaries(left: tuple, right: tuple) -> tuple:
    types = tuple(map(max, left[3], right[3]))  # a chunk with no label may not show one
    return by_key(combine_columns, left[0], right[0]), left[1] & right[1], left[2], types


def _with_cells(levels: Sequence[Sequence[Level]], keyed: tuple) -> Chunk:
    """Number each row's combination of keys among all that there could be."""
    chunk, keys, _ = keyed
    cells: Any = np.zeros(len(chunk.index), np.int64)
    for place, (raw, own) in enumerate(zip(keys.columns.values(), levels, strict=True)):
        found = raw.values
        if raw.missing is not None or tuple(raw.labels) != own:
            codes = map(dict(zip(own, count())).get, raw.labels, repeat(0))
            found = np.array([*codes, len(own)])[found]
        cells = cells * (len(own) + 1) + found if place else found
    return _sorted(chunk._replace(columns=chunk.columns | {GROUP: cells}))


def _sorted(chunk: Chunk) -> Chunk:
    """Copy the rows, sorted by group, but otherwise in their order."""
    columns = dict(chunk.columns)
    cells, bits = columns.pop(GROUP), len(chunk.index).bit_length()
    if (cells[1:] >= cells[:-1]).all():
        chunk = chunk._replace(columns={key: own.copy() for key, own in columns.items()})
    elif int(cells.max()) < 2 ** (63 - bits):
        # Sorting the numbers with their positions attached is several times faster than argsort.
        order, cells = np.arange(len(cells)), np.require(cells, requirements="W")
        cells <<= bits  # in place: on a large table, fresh memory costs more than the sort
        cells |= order
        cells.sort()
        chunk = taken(chunk._replace(columns=columns), np.bitwise_and(cells, 2**bits - 1, order))
        cells >>= bits
    else:
        return taken(chunk, cells.argsort(kind="stable"))
    return chunk._replace(columns=chunk.columns | {GROUP: cells})


def run_starts(numbers: np.ndarray) -> np.ndarray:
    """Return where each run of equal numbers starts."""
    return np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1]])[: len(numbers)])


def _counts(chunk: Chunk) -> pd.Series:
    starts = run_starts(cells := chunk.columns[GROUP])
    return pd.Series(np.diff(starts, append=len(cells)), cells[starts])


def _numbered(every: np.ndarray, chunk: Chunk) -> Chunk:
    if every[-1] == len(every) - 1:
        return chunk
    counts = _counts(chunk)
    numbers = every.searchsorted(counts.index).repeat(counts.to_numpy())
    return chunk._replace(columns=chunk.columns | {GROUP: numbers})


def _among(numbers: Sequence[int], chunk: Chunk) -> Chunk:
    return taken(chunk, np.flatnonzero(np.isin(chunk.columns[GROUP], numbers)))


class GroupTable(InputTable):
    """Some chunks as a table. They already hold any arrays that were given beside the whole."""

    def __init__(self, header: Sequence[str], chunks: Parts, units: Mapping[str, Any]) -> None:
        super().__init__(tuple(header), header.__getitem__)
        self._chunks, self._units = chunks, units

    def unit(self, name: str) -> str | None:
        return self._units.get(name)

    def split(self, names: Sequence[str], beside: Mapping[Any, Any]) -> Parts:
        return self._chunks
