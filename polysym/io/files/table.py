"""A table in a file, read in blocks.

Each column's convention is guessed from the file's first rows, so a regular file is read in one
pass. If those rows leave it open, or a later value contradicts it, one more pass surveys the
whole column. Neither step depends on the size of a block.
"""

import contextlib
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError, OptionError, advice, listing, warn
from polysym.io.arrow_frames import as_frame, join_tables
from polysym.io.files import layout, total_rows
from polysym.io.files.codes import NamedCodes, is_numeric, refuse_codes
from polysym.io.files.labels import LabelEvidence
from polysym.io.files.location import Location
from polysym.io.files.source import Batch, FileSource, Parse
from polysym.io.files.stored import StoredColumns
from polysym.io.missing_codes import ColumnEnds
from polysym.io.options import FileOptions, assumed_encoding, option
from polysym.io.progress import progress
from polysym.io.text.convert import Misfit, convert
from polysym.io.text.evidence import Convention, Evidence, Unclear
from polysym.io.text.numbers import NEVER_LEVELS

T = TypeVar("T")

_TEXT_TYPES = (pa.string(), pa.large_string())


class ReadAgain(DataError):
    """A late value changed the meaning of blocks already given. A new pass reads them rightly."""


def match_header(name: str, header: Sequence[str]) -> str | None:
    """Find a column in a file's header: exactly, or else regardless of case and outer spaces.

    >>> match_header("t", ["T", "t"]), match_header("speed", ["Speed ", "t"])
    ('t', 'Speed ')
    """
    found = [other for other in header if other == name]
    found = found or [other for other in header if _loosely(other) == _loosely(name)]
    if len(found) > 1:
        cure = "Spell it as the file does."
        if len(set(found)) == 1:
            cure = advice("Give each column a name of its own with {}.", option("names", ...))
        raise DataError(f"{name!r} could be the file's column {listing(found, 'or')}. " + cure)
    return found[0] if found else None


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().removeprefix("# ").casefold()


class FileTable:
    """A table that can be read again and again, a few columns and rows at a time."""

    def __init__(self, location: Location, source: FileSource, options: FileOptions) -> None:
        self._location, self._source, self._options = location, source, options
        self.header = list(filter(None, source.header))
        self.hint = source.hint
        self._conventions: dict[int, Convention] = {}
        self._surveyed: set[int] = set()
        self._labels: dict[int, bool] = {}  # whether each is compared with text
        self._categories: set[int] = set()  # of a fitted model
        self._numbers: set[int] = set()  # its other inputs
        self._stored: dict[tuple[str, ...], StoredColumns] = {}
        self._codes = NamedCodes(options, self._position, None if source.sample is None else "")
        self._encoding_assumed = source.encoding_assumed  # until the user has been told

    def keep_text(self, columns: Sequence[str]) -> None:
        """Give these columns as they are written from now on, so that 007 stays 007."""
        for position in map(self._position, columns):
            self._conventions[position] = Convention("verbatim")
            self._surveyed.add(position)

    def keep_labels(self, column: str, compared: bool) -> None:
        """Read a column as labels from now on. One that is `compared` with text may hold dates."""
        position = self._position(column)
        if self._labels.get(position) != compared:
            self._labels[position], self._stored = compared, {}
            self._conventions.pop(position, None)
            self._surveyed.discard(position)

    def keep_levels(self, levels: Mapping[str, Sequence[object] | None]) -> None:
        """Read a fitted model's categories as text, unless their levels are plain numbers."""
        for column, own in levels.items():
            texts = frozenset(v for v in own or () if isinstance(v, str))
            long = any(isinstance(v, int) and abs(v) > 2**53 for v in own or ())
            lots = any(isinstance(v, float) and str(v).endswith(".9") for v in own or ())  # 3.10?
            if not match_header(column, self.header):
                continue
            if own is None:
                self._numbers.add(self._position(column))
                continue
            self._categories.add(self._position(column))
            if texts or long or lots:
                how = Convention("text", spared=texts) if texts or long else Convention("mixed")
                self._conventions[self._position(column)] = how
                self._surveyed.add(self._position(column))

    def stream(
        self, columns: Sequence[str] | None, consume: Callable[[Iterator[pd.DataFrame]], T]
    ) -> T:
        """Hand `consume` the columns, or all, in blocks whose index runs on from 0.

        Columns are found by `match_header` and named as they were asked for. Whole numbers are
        int64 in a block that misses none, else float64. If a late value changes the meaning of
        earlier blocks, `consume` is called a second time and must start afresh.
        """

        def consumed(tables: Iterator[pa.Table]) -> T:
            try:
                return consume(_frames(tables))
            except DataError:
                deque(tables, 0)  # the fault may lie in a reading that a later value overturns
                raise

        return self._feed(columns, consumed)

    def read(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the blocks joined into one table."""
        tables = self._feed(columns, list)
        with self._location.reading():
            return as_frame(join_tables(tables), 0)

    def store(self, columns: Sequence[str]) -> StoredColumns:
        """Return a private copy of some columns. Asked again for the same, it does not read."""
        if tuple(columns) not in self._stored:
            with self._location.reading():
                self._stored = {tuple(columns): self._feed(columns, StoredColumns)}
            pa.default_memory_pool().release_unused()  # or Arrow keeps its parsing buffers
        return self._stored[tuple(columns)]

    def _feed(self, columns: Sequence[str] | None, consume: Callable[[Iterator[pa.Table]], T]) -> T:
        def tables() -> Generator[pa.Table, None, None]:
            with self._location.reading():
                yield from self._tables(columns)

        # Closing stops the reader's threads, also on an error or Ctrl-C in `consume`.
        with contextlib.suppress(ReadAgain), contextlib.closing(tables()) as first:
            return consume(first)
        with contextlib.closing(tables()) as second:
            return consume(second)

    @contextlib.contextmanager
    def _batches(self, positions: Sequence[int], parse: Parse | None) -> Iterator[Iterator[Batch]]:
        def watched() -> Iterator[Batch]:
            for batch in batches:
                yield replace(batch, columns=[*map(self._cells, positions, batch.columns)])
                advance(batch.done)

        with (
            progress(f"Reading {self._location.name}") as advance,
            contextlib.closing(self._source.batches(positions, parse)) as batches,
        ):
            yield watched()

    def _cells(self, position: int, column: pa.ChunkedArray) -> pa.ChunkedArray:
        column, kind = self._codes.blank(position, column), column.type
        if position in self._numbers and getattr(kind, "value_type", kind) in _TEXT_TYPES:
            return column.cast(pa.string()).fill_null("")
        return column

    def _position(self, name: str) -> int:
        found = match_header(name, self.header)
        if found is None:
            raise DataError(
                f"There is no column {name!r} in {self._location.name}. "
                f"Its columns are {listing(self.header, most=20)}." + self.hint
            )
        return self._source.header.index(found)

    def _tables(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        if columns is None:
            names, wanted = self.header, [n for n, name in enumerate(self._source.header) if name]
        else:
            names = list(columns)
            if isinstance(columns, str) or not names or not all(isinstance(n, str) for n in names):
                raise OptionError(f"columns={columns!r} must be a list of column names.")
            wanted = [self._position(name) for name in names]
        positions, sample = sorted(set(wanted)), self._source.sample
        parse = None if sample is None else self._guess(positions)
        totals, ends, rows = total_rows.RunningTotals(), defaultdict[str, ColumnEnds](ColumnEnds), 0
        labels = self._categories.union(self._labels)
        measured = [n for n in positions if not (self._codes.settled(n) or n in labels)]
        with self._batches(positions, parse) as batches:
            for batch in batches:
                values = batch.columns
                if not len(values[0]):
                    continue
                if sample is None:
                    values = [*map(partial(self._typed, batch), positions, values)]
                else:
                    values = [*map(self._codes.blank, positions, self._convert(batch, positions))]
                    totals.add(values)
                    if batch.last_row and self._options.totals != "keep":
                        reason = totals.suspicion(values, batch.last_row, sample)
                        if reason and self._options.totals is None:
                            raise total_rows.totals_error(batch.place(len(values[0]) - 1), reason)
                        values = [column[:-1] for column in values] if reason else values
                by_position = dict(zip(positions, values, strict=True))
                for position in measured:
                    if is_numeric(column := by_position[position]):
                        ends[self._source.header[position]].add(np.asarray(column))
                if sample is not None:
                    self._check_remarks(batch, positions)
                if self._encoding_assumed:
                    self._mention_encoding(values, names if columns is None else [])
                rows += len(values[0])
                if len(values[0]):
                    yield pa.Table.from_arrays([by_position[n] for n in wanted], names)
        if not rows:
            raise layout.no_rows(self._location.name)
        refuse_codes(ends, self._location.name)

    def _typed(self, batch: Batch, position: int, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Read Parquet text that a model needs as numbers, as its whole column is written."""
        if position not in self._numbers or cells.type != pa.string():
            return cells
        if position not in self._surveyed:
            self._survey([position])
        return self._convert(replace(batch, columns=[cells]), [position])[0]

    def _check_remarks(self, batch: Batch, positions: list[int]) -> None:
        """Name the comment option where remarks keep a column from being numbers."""
        for position, cells in zip(positions, batch.columns, strict=True):
            if self._conventions[position].kind == "mixed":
                row = pc.index(pc.match_substring_regex(cells, layout.REMARKED), True).as_py()
                if row >= 0:
                    cell = cells[row].as_py()[:60]
                    raise DataError(
                        f"Column {self._source.header[position]!r} has {cell!r} at "
                        f"{batch.place(row)}. If that is a remark, "
                        + advice("use {}.", layout.comment_option(cell))
                    )

    def _mention_encoding(self, columns: list[pa.ChunkedArray], names: list[str]) -> None:
        """Say once that cp1252 was assumed, if any letter of the result rests on that."""
        texts = [pa.array(names, pa.string()), *(c for c in columns if c.type == pa.string())]
        if not all(pc.all(pc.string_is_ascii(text), min_count=0).as_py() for text in texts):
            self._encoding_assumed = False
            warn(assumed_encoding(self._location.name))

    def _evidence(self, position: int) -> Evidence:
        name, compared = self._source.header[position], self._labels.get(position)
        return Evidence(name) if compared is None else LabelEvidence(name, compared)

    def _sampled(self, position: int) -> Evidence:
        cells = pa.array([row[position] for row in self._source.sample or []], pa.string())
        evidence = self._evidence(position)
        evidence.add(self._codes.blank(position, cells), str)
        return evidence

    @cached_property
    def _marks(self) -> set[str]:
        """The marks that the first rows show beyond doubt, in any numeric column."""
        samples = [self._sampled(position) for position in range(len(self._source.header))]
        numeric = [each for each in samples if each.sort() == "number"]
        sorts = (".", ",", "thousands .", "thousands ,")
        return {mark for mark in sorts for each in numeric if each.counts[mark]}

    def _decide(self, position: int, evidence: Evidence) -> Convention:
        try:
            how = evidence.decide(self._options, self._source.delimiter, lambda: self._marks)
        except Unclear as doubt:  # a traceback should show the public class
            raise DataError(str(doubt)) from None
        as_written = how.kind == "text" and self._codes.has_none(position)
        return replace(how, spared=NEVER_LEVELS - {""}) if as_written else how

    def _guess(self, positions: Sequence[int]) -> Parse:
        """Give every column a convention, and pick out the plain numbers."""
        for position in set(positions) - set(self._conventions):
            evidence = self._sampled(position)
            with contextlib.suppress(DataError):
                how, counts = self._decide(position, evidence), evidence.counts
                # No later value can contradict text, so only plain words are taken on trust.
                sure = counts["word"] == evidence.total() and counts["not a code"]
                sure = sure or (position in self._labels and evidence.sort() != "text")
                if evidence.total() and (sure or how.kind not in ("text", "mixed")):
                    self._conventions[position] = how
        self._survey([position for position in positions if position not in self._conventions])
        chosen = {position: self._conventions[position] for position in positions}
        plain = {n: how for n, how in chosen.items() if how.kind == "number" and how.plain}
        mark = "," if any(how.mark == "," for how in plain.values()) else "."
        types = {
            n: pa.int64() if how.whole else pa.float64()
            for n, how in plain.items()
            if how.whole or how.mark == mark
        }
        return Parse(types, mark)

    def _survey(self, positions: Sequence[int]) -> None:
        if not positions:
            return
        evidence = [self._evidence(position) for position in positions]
        with self._batches(positions, None) as batches:
            for batch in batches:
                for each, cells in zip(evidence, batch.columns, strict=True):
                    each.add(cells.combine_chunks(), batch.place)
        for position, each in zip(positions, evidence, strict=True):
            self._conventions[position] = self._decide(position, each)
            self._surveyed.add(position)

    def _convert(self, batch: Batch, positions: list[int]) -> list[pa.ChunkedArray]:
        values = []
        for position, cells in zip(positions, batch.columns, strict=True):
            how = self._conventions[position]
            try:
                values.append(convert(cells, how))
            except Misfit as misfit:
                what = "true or false value" if how.kind == "bool" else how.kind
                name, value = self._source.header[position], cells[misfit.row].as_py()[:60]
                fault = (
                    f"Column {name!r} has {value!r} at "
                    f"{batch.place(misfit.row)}, which is not a {what} like the others. "
                    "Correct it, or leave the cell empty."
                )
                if position in self._surveyed:
                    raise DataError(fault) from None
                earlier = dict(self._conventions)
                self._survey([n for n in positions if n not in self._surveyed])
                if not all(self._conventions[n].continues(earlier[n]) for n in positions):
                    raise ReadAgain(fault) from None
                return self._convert(batch, positions)
        return values


def _frames(tables: Iterator[pa.Table]) -> Iterator[pd.DataFrame]:
    start = 0
    for table in tables:
        yield as_frame(table, start)
        start += len(table)
