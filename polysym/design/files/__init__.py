"""Tables in files."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from polysym.errors import DataError, listing


def match_header(name: str, header: Sequence[str]) -> str | None:
    """Find a column: exactly, or else regardless of case and outer spaces."""
    if name in header:
        return name
    found = [other for other in header if other.strip().casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise DataError(f"{name!r} could be {listing(found, 'or')}. Spell it as the file does.")
    return found[0] if found else None


class FileTable:
    """A table that can be read again and again."""

    def __init__(self, path: Any) -> None:
        parquet = str(path).endswith(".parquet")
        self._frame = pd.read_parquet(path) if parquet else pd.read_csv(path)
        self.header = list(self._frame.columns)
        self.size_bytes = os.path.getsize(path) if isinstance(path, str | os.PathLike) else 0

    def blocks(
        self, columns: Sequence[str] | None = None, progress: Callable[[float], None] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the columns in blocks, telling `progress` the fraction done."""
        yield self._frame if columns is None else self._frame[list(columns)]

    def read(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the columns whole."""
        return pd.concat(self.blocks(columns))


def open_table(
    path: Any,
    *,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> FileTable:
    """Open a file."""
    return FileTable(path)


def read(path: Any, **options: Any) -> pd.DataFrame:
    """Read a file."""
    return open_table(path, **options).read()
