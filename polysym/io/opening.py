"""Whatever the user passes as data, as a `InputTable`."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from polysym.errors import DataError
from polysym.io.quantities import unit_of
from polysym.io.tables import InputTable, from_narwhals, is_dask


def open_table(data: Any, wanted: Iterable[str] = ()) -> InputTable:
    """Wrap a table. A file's headers take the spelling of the `wanted` names that match them."""
    if isinstance(data, InputTable):
        return data
    if isinstance(data, pd.DataFrame):
        labels = np.asarray(data.columns, dtype=object).tolist()
        return InputTable(tuple(map(str, labels)), lambda i: data[labels[i]], data.index)
    if isinstance(data, Mapping):
        keys = list(data)
        hints = {
            name: f"\n{name!r} is a coordinate: make it a column with "
            "data.to_dataframe().reset_index()."
            for name in getattr(data, "coords", ())  # of an xarray Dataset
        }
        return InputTable(
            tuple(map(str, keys)), lambda i: data[keys[i]], holds_units=True, hints=hints
        )
    if is_file(data):
        from polysym.io.file_tables import FileColumns

        return FileColumns(opened(data), wanted)
    if is_dask(data):
        from polysym.io.dask_frames import DaskTable

        return DaskTable(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return open_table({name: data[name] for name in data.dtype.names})
    if hasattr(data, "colnames"):  # an astropy Table, or a row of one
        return open_table({name: data[name] for name in data.colnames})
    if isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        if any(unit_of(value) is not None for value in data[0].values()):  # pandas holds no units
            return open_table({name: [row.get(name) for row in data] for name in data[0]})
        return open_table(pd.DataFrame(list(data)))
    if hasattr(data, "__arrow_c_array__") and hasattr(data, "columns"):  # a record batch
        return open_table(dict(zip(data.column_names, data.columns, strict=True)))
    import narwhals as nw

    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Rename the table's columns that share a name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise DataError(
            f"The data must have named columns, which a {type(data).__name__} lacks. Pass a "
            "pandas, polars or Arrow table, a dict such as {'x': x, 'y': y}, or a file's path."
        )
    header = tuple(frame.columns)
    return InputTable(header, lambda i: from_narwhals(frame.get_column(header[i])))


def is_file(data: Any) -> bool:
    """Say whether the data are a path or an opened file, without loading the file readers."""
    files = sys.modules.get("polysym.io.files.table")
    return isinstance(data, str | os.PathLike) or bool(files and isinstance(data, files.FileTable))


def opened(data: Any) -> Any:
    """Return the data in a form that can be prepared many times, with a file parsed once."""
    if not is_file(data):
        return data
    from polysym.io import files

    return data if isinstance(data, files.FileTable) else files.open_table(data)
