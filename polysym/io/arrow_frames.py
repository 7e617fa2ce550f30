"""From Arrow tables of values to pandas."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polysym.io import zones


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    joined = [_join([table[n] for table in tables]) for n in range(tables[0].num_columns)]
    return pa.Table.from_arrays(joined, tables[0].column_names)


def _join(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if {part.type for part in parts} == {pa.int64(), pa.float64()}:
        parts = [part.cast(pa.float64(), safe=False) for part in parts]
    if len({getattr(part.type, "tz", None) for part in parts} - {None}) > 1:
        parts = _in_one_zone(parts)
    tables = [pa.table([part], ["values"]) for part in parts]
    return pa.concat_tables(tables, promote_options="permissive")[0]


def _in_one_zone(parts: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    starts = [(_in_utc(part).min(), part.type.tz) for part in parts if part.null_count < len(part)]
    zone = zones.at_first(*min(starts)) if len({tz for _, tz in starts}) > 1 else None
    zone = zone or next((tz for _, tz in starts), "UTC")
    return [part.cast(pa.timestamp(part.type.unit, zone)) for part in parts]


def _in_utc(column: pa.ChunkedArray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(column.cast(pa.timestamp(column.type.unit)).to_numpy())


def as_frame(table: pa.Table, start: int, writable: bool = True) -> pd.DataFrame:
    """Return a table with rows numbered from `start`. Arrow's own memory is read-only."""
    index = pd.RangeIndex(start, start + len(table))
    columns = [_values(column, writable) for column in table.columns]
    frame = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    frame.columns = pd.Index(table.column_names)
    return frame


def has_long_integers(column: pa.ChunkedArray) -> bool:
    """Say whether some values, such as long identifiers, would merge as floats."""
    return any(abs(end or 0) > 2**53 for end in pc.min_max(column).as_py().values())


def _values(column: pa.ChunkedArray, writable: bool) -> object:
    if column.null_count and column.type == pa.bool_():
        return pd.BooleanDtype().__from_arrow__(column)
    if column.null_count and column.type == pa.int64() and has_long_integers(column):
        return pd.Int64Dtype().__from_arrow__(column)
    if column.type in (pa.float64(), pa.int64()):
        return np.require(column.to_numpy(), requirements="W" if writable else None)
    if zone := getattr(column.type, "tz", None):
        return _in_utc(column).tz_localize("UTC").tz_convert(zones.zone_named(zone)).array.copy()
    values = pa.table([column], ["values"]).to_pandas(use_threads=False)["values"].array
    return values.copy() if writable else values
