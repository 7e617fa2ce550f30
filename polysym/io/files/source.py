"""What every file format provides: a header, and cells in batches."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa


class Row(NamedTuple):
    """A row of text cells without their outer spaces, and its line in the file."""

    line: int
    cells: list[str]
    quoted: bool = False  # the first cell is in quotes


class Parse(NamedTuple):
    """Columns of plain numbers, which are quickest parsed as the text is split."""

    types: dict[int, pa.DataType]
    decimal: str


@dataclass(frozen=True)
class Batch:
    """Some rows of the columns that were asked for."""

    columns: list[pa.ChunkedArray]
    place: Callable[[int], str]  # names a row for a message: "line 12 of 'a.csv'"
    done: float  # the fraction of the file read
    last_row: list[str] | None = None  # in the last batch, every cell of its last row


Batches = Generator[Batch, None, None]


class FileSource:
    """A text file, a sheet or Parquet data."""

    header: list[str]  # "" for a column that is no part of the table
    # The first rows as text, whatever the size of a batch. None if the file stores types.
    sample: list[list[str]] | None = None
    delimiter: str | None = None
    encoding_assumed = False
    hint = ""  # to end a message that a column was not found

    def batches(self, positions: Sequence[int], parse: Parse | None = None) -> Batches:
        """Yield the columns at `positions`. Those in `parse` may come as numbers, not text."""
        raise NotImplementedError
