"""A Parquet file or a folder of them. Columns keep the types that the file gives them."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polysym.errors import DataError
from polysym.io.files.location import Location
from polysym.io.files.source import Batch, Batches, Parse

BATCH_ROWS = 1 << 18


class ParquetSource:
    """Parquet data. Folders named like `site=A` add a column, as in Hive's layout."""

    sample: list[list[str]] | None = None
    delimiter: str | None = None
    hint = ""

    def __init__(self, location: Location) -> None:
        self._name = location.name
        self._files: dict[Path, dict[str, pa.Scalar]] = {location.path: {}}
        if location.path.is_dir():
            self._files = _parts(location)
        self.size_bytes = sum(path.stat().st_size for path in self._files)
        first, keys = next(iter(self._files.items()))
        stored = pq.read_schema(first).names
        self.header = [name for name in stored if not name.startswith("__index_level_")]
        self.header += [name for name in keys if name not in stored]

    def batches(self, positions: Sequence[int], parse: Parse | None = None) -> Batches:
        names, before = [self.header[n] for n in positions], 0
        for path, keys in self._files.items():
            size, rows = path.stat().st_size, 0
            # Without a buffer, each column of a row group is loaded whole.
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                stored = file.schema_arrow.names
                for name in set(names) - set(stored) - set(keys):
                    raise DataError(
                        f"{path.name!r} in {self._name} has no column {name!r}. "
                        "Keep only files of one table in the folder."
                    )
                wanted = [name for name in names if name in stored] or stored[:1]
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(BATCH_ROWS, [group], wanted):
                        batch.validate(full=True)
                        rows += len(batch)
                        columns = [
                            batch[name] if name in stored else pa.repeat(keys[name], len(batch))
                            for name in names
                        ]
                        yield Batch(
                            [pa.chunked_array([_plain(column)]) for column in columns],
                            lambda index: self._name,
                            (before + size * rows / max(file.metadata.num_rows, rows, 1))
                            / self.size_bytes,
                        )
            before += size


def _parts(location: Location) -> dict[Path, dict[str, pa.Scalar]]:
    """List a folder's files with their partition values, part 2 before part 10."""
    import pyarrow.dataset as ds

    root = location.path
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
    dataset = ds.dataset(
        [path.as_posix() for path in paths],
        partitioning="hive",
        partition_base_dir=root.as_posix(),
    )
    return {
        Path(part.path): {
            name: pa.scalar(value)
            for name, value in ds.get_partition_keys(part.partition_expression).items()
        }
        for part in dataset.get_fragments()
    }


def _plain(column: pa.Array) -> pa.Array:
    """Widen a column to one of the types that a text file gives."""
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # the direct cast rounds twice
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_date(kind):
        return column.cast(pa.timestamp("us"))
    if pa.types.is_time(kind):
        return column.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us"))
    return column
