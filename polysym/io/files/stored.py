"""A private copy of the columns that a fit uses, so that the file is parsed only once.

Small columns stay in memory. Larger ones go to an unnamed temporary file, which the system
removes when it is closed or the process ends. It is read plainly: a memory map counts as resident.
"""

import os
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from polysym.errors import DataError
from polysym.io.arrow_frames import as_frame, has_long_integers, join_tables

HELD_BYTES = 16_000_000
BLOCK_BYTES = 4_000_000


class StoredColumns:
    """Some columns of a file: either `whole`, or in `count` blocks on disk."""

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self.rows = 0
        self.whole: pa.Table | None = None
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._blocks: list[tuple[int, int, int]] = []  # first row, offset and length in bytes
        self._traits: set[tuple[int, str]] = set()
        try:
            self._fill(tables)
        except BaseException:
            if self._file:
                self._file.close()
            raise

    @property
    def count(self) -> int:
        return len(self._blocks)

    def block(self, number: int) -> pd.DataFrame:
        """Return a block, with the types that the whole table would have."""
        table = self._table(number)
        for n, column in enumerate(table.columns):
            gapped = (n, "gaps") in self._traits and (n, "long") not in self._traits
            if column.type == pa.int64() and (gapped or (n, "float") in self._traits):
                table = table.set_column(n, table.field(n).name, column.cast("float64", safe=False))
        return as_frame(table, self._blocks[number][0], writable=False)

    def _fill(self, tables: Iterable[pa.Table]) -> None:
        held: deque[pa.Table] = deque()
        for block in _in_blocks(tables):
            held.append(block)
            if self._file or sum(each.nbytes for each in held) > HELD_BYTES:
                while held:
                    self._write(held.popleft())
        if held:
            self.whole = join_tables(held)
            self.rows = len(self.whole)

    def _write(self, table: pa.Table) -> None:
        self._traits.update(_traits(table))
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="polysym-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset = self._file.tell()
            with pa.ipc.new_stream(self._file, table.schema) as writer:
                writer.write_table(table.combine_chunks())
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot keep a working copy of the columns in {tempfile.gettempdir()!r}: "
                f"{error.strerror or error}. Set TMPDIR to a folder with more room."
            ) from None
        self._blocks.append((self.rows, offset, self._file.tell() - offset))
        self.rows += len(table)

    def _table(self, number: int) -> pa.Table:
        assert self._file is not None
        _, offset, length = self._blocks[number]
        if hasattr(os, "pread"):  # forked processes share the file's position
            data = os.pread(self._file.fileno(), length, offset)
        else:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(length)
        return pa.ipc.open_stream(data).read_all()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, ([self._table(number) for number in range(self.count)],)


def _in_blocks(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, since each block has a fixed cost in every pass."""
    run, size = [], 0
    for table in tables:
        run.append(table)
        if (size := size + table.nbytes) >= BLOCK_BYTES:
            yield join_tables(run)
            run, size = [], 0
    if run:
        yield join_tables(run)


def _restore(blocks: list[pa.Table]) -> StoredColumns:
    """Write a pickle's blocks to a new temporary file, cut as they were."""
    stored = StoredColumns([])
    for block in blocks:
        stored._write(block)
    return stored


def _traits(table: pa.Table) -> Iterator[tuple[int, str]]:
    """Yield what, in any block, decides whether a column's whole numbers become floats."""
    for n, column in enumerate(table.columns):
        if column.type == pa.float64():
            yield n, "float"
        elif column.type == pa.int64():
            if column.null_count:
                yield n, "gaps"
            if has_long_integers(column):
                yield n, "long"
