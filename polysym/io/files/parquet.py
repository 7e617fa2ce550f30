"""A Parquet file or a folder of them. Columns keep the types that the file gives them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from polysym.errors import DataError
from polysym.io.files.location import Location
from polysym.io.files.source import Batch, Batches, FileSource, Parse
from polysym.io.text.convert import Misfit, label_numbers
from polysym.io.text.evidence import Convention

BATCH_ROWS = 1 << 18
_LOGS = [
    ("**/_delta_log", "a Delta", "deltalake.DeltaTable(path).to_pandas()"),
    ("metadata/*.metadata.json", "an Iceberg", "pyiceberg"),
    (".hoodie", "a Hudi", "a Hudi reader"),
]


class ParquetSource(FileSource):
    """Parquet data. Folders named like `site=A` add a column, as in Hive's layout."""

    def __init__(self, location: Location) -> None:
        self._name = location.name
        self._files: dict[Path, dict[str, pa.Scalar]] = {location.path: {}}
        if location.path.is_dir():
            self._files = _parts(location)
        self._bytes = sum(path.stat().st_size for path in self._files)
        first, keys = next(iter(self._files.items()))
        with _opened(first) as file:
            stored = [*file.schema_arrow.names, *_range_index(file)]
        self.header = [name for name in stored if not name.startswith("__index_level_")]
        self.header += [name for name in keys if name not in stored]

    def batches(self, positions: Sequence[int], parse: Parse | None = None) -> Batches:
        names, before = [self.header[n] for n in positions], 0
        for path, keys in self._files.items():
            size, rows = path.stat().st_size, 0
            with _opened(path) as file:
                stored, counted = file.schema_arrow.names, _range_index(file)
                for name in set(names) - {*stored, *counted, *keys}:
                    raise DataError(
                        f"{path.name!r} in {self._name} has no column {name!r}. "
                        "Keep only files of one table in the folder."
                    )
                wanted = [name for name in names if name in stored] or stored[:1]
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(BATCH_ROWS, [group], wanted):
                        batch.validate(full=True)
                        made = {n: pa.repeat(value, len(batch)) for n, value in keys.items()}
                        for name, index in counted.items():
                            own = index[rows : rows + len(batch)]
                            made[name] = pa.array(np.arange(own.start, own.stop, own.step))
                        rows += len(batch)
                        columns = [batch[name] if name in stored else made[name] for name in names]
                        yield Batch(
                            [pa.chunked_array([_plain(column)]) for column in columns],
                            lambda index: self._name,
                            (before + size * rows / max(file.metadata.num_rows, rows, 1))
                            / self._bytes,
                        )
            before += size


def _opened(path: Path) -> pq.ParquetFile:
    # Without a buffer, each column of a row group is loaded whole. In nanoseconds, the INT96
    # dates of Spark and Hive wrap around before 1677.
    options: dict[str, Any] = {"buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
    # pandas makes its periods and intervals known to Arrow only once it has converted some.
    pa.array(pd.array([], "period[D]"))
    return pq.ParquetFile(path, pre_buffer=False, **options)


def _range_index(file: pq.ParquetFile) -> dict[str, range]:
    """Return a named index of evenly spaced integers, which pandas saves as its two ends."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    found = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *file.schema_arrow.names)
    }
    # A program that filtered the rows may have passed the description on unchanged.
    return {name: index for name, index in found.items() if len(index) == file.metadata.num_rows}


def _parts(location: Location) -> dict[Path, dict[str, pa.Scalar]]:
    """List a folder's files with their partition values, part 2 before part 10."""
    root = location.path
    for log, kind, reader in _LOGS:
        if any(root.glob(log)):
            raise DataError(
                f"The folder {location.name} is {kind} table, whose files also hold rows that "
                f"were deleted or replaced. Read it with {reader}, and pass the result."
            )
    paths = [
        path
        for path in root.rglob("*")
        if path.suffix.lower() in (".parquet", ".parq", ".pq", "")
        and path.is_file()
        and not any(part[0] in "._" for part in path.relative_to(root).parts)
    ]
    if not paths:
        raise DataError(f"The folder {location.name} has no Parquet files. Give a file's path.")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    folders = [_folder_keys(path.parent.relative_to(root)) for path in paths]
    columns = {
        name: _folder_values([keys.get(name) for keys in folders])
        for name in dict.fromkeys(name for keys in folders for name in keys)
    }
    return {path: {name: own[n] for name, own in columns.items()} for n, path in enumerate(paths)}


def _folder_keys(folder: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in folder.parts)
    return {unquote(name): unquote(value) for name, sign, value in pairs if sign}


def _folder_values(names: list[str | None]) -> pa.Array:
    """Give folders' names as integers only if that loses nothing: 01 is not 1."""
    texts = pa.array([None if n == "__HIVE_DEFAULT_PARTITION__" else n for n in names], pa.string())
    try:
        return label_numbers(texts.fill_null(""), Convention("label", whole=True))
    except Misfit:
        return texts


def _plain(column: pa.Array) -> pa.Array:
    """Widen a column to a type that a text file gives. Single precision has to be known later."""
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # the direct cast rounds twice
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_date(kind):
        return column.cast(pa.timestamp("us"))
    if pa.types.is_time(kind):
        return column.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us"))
    return column
