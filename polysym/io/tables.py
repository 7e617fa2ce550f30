"""Any table as named columns. Only the columns asked for are touched."""

import operator
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from polysym.errors import DataError, listing, no_column
from polysym.io.parts import Chunk, InMemory, Parts
from polysym.io.quantities import magnitudes, unit_of

T = TypeVar("T")
Values: TypeAlias = np.ndarray | pd.Series


@dataclass
class InputTable:
    header: tuple[str, ...]
    fetch: Callable[[int], Any]  # a column by its position
    index: pd.Index | None = None  # None if the table has no row labels of its own
    labelled: bool = False  # whether Series or a file gave it labels when its columns were read
    units: dict[str, str | None] = field(default_factory=dict)  # to convert quantities to
    holds_units: bool = False  # only separate arrays can
    hints: Mapping[str, str] = field(default_factory=dict)  # for names that are not columns
    conventions: Mapping[str, Any] = field(default_factory=dict)  # of the whole that it is part of

    def columns(self, names: Iterable[str]) -> tuple[dict[str, Values], pd.Index]:
        """Return the named columns and their index. A scalar is repeated for every row."""
        found = {n: magnitudes(n, self._column(n), self.units.get(n)) for n in names}
        index = self.index
        if index is not None:
            return {name: as_values(name, given) for name, given in found.items()}, index
        labelled = [given.index for given in found.values() if isinstance(given, pd.Series)]
        self.labelled = bool(labelled)
        if any(not other.equals(labelled[0]) for other in labelled[1:]):
            raise DataError("The Series have different indexes. Join them with pd.DataFrame(...).")
        columns = {name: as_values(name, given) for name, given in found.items()}
        sizes = {n: len(v) for n, v in columns.items() if len(v) != 1 or is_list_like(found[n])}
        if len(set(sizes.values())) > 1:
            lengths = ", ".join(f"{name!r} has {size:,}" for name, size in sizes.items())
            raise DataError(f"The columns must have one length, but {lengths} values.")
        if not columns and self.header:
            return {}, self.columns(self.header[:1])[1]
        size = next(iter(sizes.values()), 1)
        for name, values in columns.items():
            if len(values) != size:
                columns[name] = values.repeat(size)
        return columns, labelled[0] if labelled else pd.RangeIndex.from_range(range(size))

    def unit(self, name: str) -> str | None:
        """Return the unit of a column of quantities."""
        return unit_of(self._column(name)) if self.holds_units else None

    def matrix(self, name: str) -> pd.DataFrame | None:
        """Return a column that holds several numbers for each row, or None for any other."""
        given = magnitudes(name, self._column(name))
        if getattr(given, "dtype", None) == "O" and given.ndim == 1 and len(given):
            given = list(given) if np.ndim(np.asarray(given)[0]) else given
        if not (np.ndim(given[0]) if isinstance(given, list) and given else np.ndim(given) == 2):
            return None
        labels = given.columns if isinstance(given, pd.DataFrame) else None
        try:
            if labels is not None:
                given = given.to_numpy(float, na_value=np.nan)
            elif (mask := mask_of(given)) is not None:
                given = _with_gaps(np.asarray(getattr(given, "unmasked", given), float), mask)
            return pd.DataFrame(np.asarray(given, float), columns=labels, copy=False)
        except (TypeError, ValueError):
            raise DataError(
                f"{name!r} must hold only numbers, as many in each row. Fill any gaps with NaN."
            ) from None

    def keep_labels(self, name: str, compared: bool) -> None:
        """Say that a column holds labels, before a file makes numbers of them."""

    def keep_levels(self, levels: Mapping[str, Sequence[object] | None]) -> None:
        """Give a fitted model's levels, by which a file's text is to be read."""

    def split(self, names: Sequence[str], beside: Mapping[Any, Any]) -> Parts:
        """Return the named columns in chunks, with weights or cluster labels given `beside`."""
        columns, index = self.columns(names)
        for key, given in beside.items():
            columns[key] = alongside(key[0], given, self, index)
        return InMemory(Chunk(0, columns, index))

    def stream(self, names: Sequence[str], consume: Callable[[Iterable[Any]], T]) -> T:
        """Hand `consume` the rows as consecutive tables. It may be called again, to start over."""
        return consume([self])

    def total(self, names: Sequence[str], summarise: Callable[[Any], T]) -> T:
        """Add up the summaries of consecutive tables that hold the named columns."""
        return self.stream(names, lambda tables: reduce(operator.add, map(summarise, tables)))

    def _column(self, name: str) -> Any:
        count = self.header.count(name)
        if count > 1:
            raise DataError(f"The table has {count} columns named {name!r}. Rename all but one.")
        if not count:
            raise DataError(no_column(name, self.header) + self.missing_hint([name]))
        return self.fetch(self.header.index(name))

    def missing_hint(self, names: Sequence[str]) -> str:
        """Say so if one of the names is the index and not a column."""
        for name in () if self.index is None else self.index.names:
            if name in names and name not in self.header:
                return f"\n{name!r} is the index: make it a column with data.reset_index()."
        return next((self.hints[name] for name in names if name in self.hints), "")


def is_dask(data: Any) -> bool:
    """Say whether the data are a Dask frame or series, without loading Dask."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame | frames.Series)


def from_narwhals(column: Any) -> Values:
    """Convert a narwhals Series, keeping what NumPy would lose: zones, level order, integers."""
    import narwhals as nw

    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_numpy(), list(dtype.categories)))
    if dtype == nw.Categorical and column.implementation.is_pyarrow():
        return column.to_native().to_pandas()
    if dtype == nw.Categorical:
        return pd.Series(column.to_numpy(), dtype="category")
    if dtype == nw.String and column.implementation.is_pyarrow():
        return pd.Series(pd.arrays.ArrowExtensionArray(column.to_native()))
    if dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype=object)
    values = column.to_numpy()
    if zone := getattr(dtype, "time_zone", None):
        return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(zone)
    return values


def as_values(name: str, given: Any) -> Values:
    """Return a column as a one-dimensional array, or as a Series if NumPy lacks its type."""
    if type(given) is np.ndarray and given.ndim == 1:
        return given
    if isinstance(given, pd.Series):
        return given.values if isinstance(given.dtype, np.dtype) else given
    if isinstance(given, float):
        return np.array([given])
    if isinstance(given, pd.Index | pd.api.extensions.ExtensionArray):
        return as_values(name, pd.Series(given, copy=False))
    given = magnitudes(name, given)
    if (mask := mask_of(given)) is not None:
        given = _with_gaps(np.asarray(getattr(given, "unmasked", given)), mask)
    elif type(given).__module__.startswith(("polars", "pyarrow")) and hasattr(given, "__len__"):
        import narwhals as nw

        series = nw.from_native(given, series_only=True, pass_through=True)
        given = from_narwhals(series) if isinstance(series, nw.Series) else given
        if isinstance(given, pd.Series):
            return given
    try:
        values = np.asarray(given)
        if values.dtype.kind in "US" and not isinstance(given, np.ndarray):
            values = np.asarray(given, dtype=object)  # NumPy would turn a NaN among words into text
    except (ValueError, TypeError):
        raise DataError(f"{name!r} must hold one value for each row, not lists.") from None
    if values.ndim > 1 and values.shape[1:] != (1,):
        raise DataError(f"{name!r} has shape {values.shape}. Give one value for each row.")
    return values.reshape(-1)


def mask_of(given: Any) -> np.ndarray | None:
    """Return which values a masked array of NumPy or astropy hides, if it hides any."""
    mask: Any = getattr(given, "mask", None)
    hides = isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool and mask.any()
    return np.broadcast_to(mask, np.shape(given)) if hides else None


def _with_gaps(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "fmM":
        return np.where(
            mask, np.array("NaN" if values.dtype.kind == "f" else "NaT", values.dtype), values
        )
    return np.where(mask, np.array(None), values.astype(object))


def alongside(name: str, given: Any, table: InputTable, index: pd.Index) -> Values:
    """Return weights or cluster labels in the table's row order. A Series is matched by index."""
    labelled = table.labelled or table.index is not None
    if labelled and isinstance(given, pd.Series | pd.DataFrame) and not given.index.equals(index):
        positions = given.index.get_indexer(index) if given.index.is_unique else None
        if positions is None or positions.min(initial=0) < 0:
            lack = (
                "repeats labels"
                if positions is None
                else f"lacks {rows_named(index, positions < 0)}"
            )
            raise DataError(
                f"The index of the {name} {lack}, so they cannot be matched to the table. "
                "Pass .to_numpy() to match by position."
            )
        given = given.iloc[positions]
    values = as_values(name, given)
    if len(values) != len(index):
        raise DataError(
            f"There are {len(values):,} {name} for {len(index):,} rows. "
            "Give one for each row of the table, or a column's name."
        )
    return values


def gathered(chunks: Parts, check: Callable[[int, int], Any] = lambda *_: None) -> InMemory:
    """Return the chunks as one. `check` sees the rows and columns so far, and may refuse them."""
    if isinstance(chunks, InMemory):
        return chunks
    first, *rest = every = chunks.reduce(_listed, partial(_checked_together, check))
    columns = {
        key: as_values(str(key), pd.concat([pd.Series(chunk.columns[key]) for chunk in every]))
        for key in first.columns
    }
    return InMemory(Chunk(0, columns, first.index.append([chunk.index for chunk in rest])))


def _listed(chunk: Chunk) -> list[Chunk]:
    return [chunk]


def _checked_together(
    check: Callable[[int, int], None], left: list[Chunk], right: list[Chunk]
) -> list[Chunk]:
    check(sum(len(chunk.index) for chunk in left + right), len(left[0].columns))
    return left + right


def without_rows(message: str) -> str:
    """Cut a message short where it names rows, whose labels may be people's names.

    >>> without_rows("The weight is infinite in rows 'Ann' and 'Bo'. Remove them.")
    'The weight is infinite in some rows.'
    """
    return re.sub(r"(?<![\d,] )\brows? (?![a-z]+[ ,.]).*", "some rows.", message, flags=re.S)


def rows_named(index: pd.Index, mask: np.ndarray) -> str:
    """Name some rows by their labels.

    >>> rows_named(pd.RangeIndex(3), np.array([True, False, True]))
    'rows 0 and 2'
    """
    chosen = index[mask]
    return f"row{'s' * (len(chosen) > 1)} {listing(chosen)}"
