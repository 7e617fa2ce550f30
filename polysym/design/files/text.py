"""Delimited text, cut into chunks of whole rows.

Arrow's parser splits each chunk. It cannot say which line a row is on, and takes only rows of
one length, so the `csv` module lays out the first lines, the last lines, and any chunk that has
comments, empty rows, line breaks in quotes or columns aligned by spaces.
"""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polysym.design.files import layout
from polysym.design.files.location import Location
from polysym.design.files.numbers import MISSING
from polysym.design.files.options import Options, option
from polysym.design.files.source import Batch, Row
from polysym.errors import DataError, LimitError

CHUNK_BYTES = 1 << 22
HEAD_BYTES = 1 << 20  # the header and a first row must lie within this
TAIL_BYTES = 1 << 12  # of footnotes and totals

# Left to choose freely, the detector takes "Größe" or "°C" in a small file for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251"]


class TextSource:
    """A CSV, TSV or space-aligned file."""

    def __init__(self, location: Location, options: Options) -> None:
        self._location, self._options, self._name = location, options, location.name
        self.size_bytes = location.path.stat().st_size
        with location.stream() as (stream, _):
            head = stream.read(HEAD_BYTES)
        whole = len(head) < HEAD_BYTES
        if not whole:
            end = max(head.rfind(b"\n"), head.rfind(b"\r"))
            if end < 0:
                raise self._too_long(1)
            head = head[: end + end % 2]  # whole characters, in UTF-16 too
        self._encoding = codecs.lookup(options.encoding or self._detect(head)).name
        self._is_native = self._encoding == "utf-8" and (b"\n" in head or b"\r" not in head)
        text = self._decode(head, 1, self._encoding).removeprefix("\ufeff")
        if "\0\0\0" in text[:1000].rstrip("\0") and not text[:4].isprintable():
            raise self._not_text()
        self.delimiter, self._layout = self._find_layout(text)
        self.header = self._layout.names
        self.sample: list[list[str]] | None = self._layout.sample

    def _detect(self, head: bytes) -> str:
        from charset_normalizer import from_bytes

        matches = from_bytes(
            head, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
        )
        best = matches.best()
        if best is None:
            raise self._not_text()
        unicode = any("utf_8" in match.could_be_from_charset for match in matches)
        return "utf_8" if unicode and head.count(0) * 4 <= len(head) else best.encoding

    def _not_text(self) -> DataError:
        return DataError(
            f"Cannot read {self._name} as text, a workbook or Parquet. Export it as CSV or, if it "
            f"is text, name its encoding, as in {option('encoding', 'cp932')}."
        )

    def _too_long(self, line: int) -> LimitError:
        return LimitError(
            f"A row from line {line} of {self._name} is longer than the limit of "
            f"{HEAD_BYTES:,} bytes. Check that the file is a table with a line for each row."
        )

    def _decode(self, data: bytes, line: int, encoding: str = "utf-8") -> str:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise DataError(
                f"Line {line} of {self._name} is not {encoding} text. Save the file as UTF-8, or "
                f"name its encoding, as in {option('encoding', 'cp1252')}."
            ) from None

    def _find_layout(self, text: str) -> tuple[str, layout.Layout]:
        """Take the first delimiter that gives a header and rows of one length."""
        declared = re.match(r'"?sep=([^\w"\r\n\0])"?[,;]*(?=[\r\n])', text, re.IGNORECASE)
        given = self._options.delimiter or (declared and declared[1].isascii() and declared[1])
        text = text[declared.end() :] if declared else text
        count = (self._options.header_row or 0) + layout.SAMPLE_ROWS
        lines = list(islice(io.StringIO(text, newline=None), min(count, HEAD_BYTES)))

        def attempt(delimiter: str) -> tuple[list[Row], Callable[[], layout.Layout]]:
            rows = list(self._rows(lines, delimiter, 1, check=False))
            return rows, partial(layout.find_layout, rows, self._name, self._options, delimiter)

        if given:
            return given, attempt(given)[1]()
        first, errors = next((line.strip() for line in lines if line.strip()), ""), []
        for delimiter in "\t;|, ":
            if not any(delimiter in line for line in lines):
                continue
            rows, find = attempt(delimiter)
            if layout.usual_length(rows) < 2 or all(
                row.cells[0].endswith((",", ";")) for row in rows[-3:] if row.cells
            ):
                continue
            try:
                found = find()
            except DataError as error:
                # Only a failure of the header's own delimiter is worth reporting.
                if len(rows) > 1 or delimiter != " ":
                    errors += [error] * (delimiter in first and not _is_one_name(first, delimiter))
                continue
            if not (errors and delimiter == " "):
                return delimiter, found
        if errors:
            raise errors[0]
        # One column, or a ragged table whose rows will be named when they are read.
        delimiter = next((mark for mark in "\t;|," if mark in first), "\t")
        return delimiter, attempt(delimiter)[1]()

    def _rows(
        self, lines: Sequence[str], delimiter: str, line: int, check: bool = True
    ) -> Iterator[Row]:
        """Split lines into rows, the first of them on `line`."""
        if delimiter == " ":
            lines = [text.replace("\t", " ").strip() + "\n" for text in lines]
        reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
        try:
            for cells in reader:
                end = reader.line_num
                if check and cells and (end > start + 1 or cells[-1].endswith("\n")):
                    # Unless it closes cleanly, a quote has swallowed the rows below it.
                    again = lines[start:end]
                    next(csv.reader(again, delimiter=delimiter, skipinitialspace=True, strict=True))
                yield Row(line + start, [cell.strip() for cell in cells])
                start = end
        except csv.Error:
            if check or not start:
                raise DataError(
                    f"A field at line {line + start} of {self._name} does not end: it has no "
                    f"closing quote, or over {csv.field_size_limit():,} characters. Correct that line."
                ) from None

    def _rows_of(self, chunk: bytes, line: int, check: bool = True) -> Iterator[Row]:
        lines = io.StringIO(self._decode(chunk, line), newline=None).readlines()
        return self._rows(lines, str(self.delimiter), line, check)

    def _data_rows(self, chunk: bytes, line: int) -> Iterator[Row]:
        width, fields = len(self.header), self._layout.fields
        for row in self._rows_of(chunk, line):
            cells = row.cells
            if not any(cells):
                continue
            if len(cells) == fields or (len(cells) >= width and not any(cells[width:])):
                if not (self.delimiter == " " and cells[0] == "#"):
                    yield row
            elif not (cells[0].startswith("#") or layout.is_note(cells)):
                shown = str(self.delimiter).join(cells)[:60]
                raise DataError(
                    f"Line {row.line} of {self._name} has {len(cells)} fields where the table has "
                    f"{width}: {shown!r}. Give each row a field for every column, quote any value "
                    "that holds the delimiter, and start a comment with #."
                )

    def _chunks(self, stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Yield UTF-8 chunks of whole rows, and whether each is the last, which holds the tail."""
        read = stream.read
        if not self._is_native:
            text = io.TextIOWrapper(stream, self._encoding)
            read = lambda size=-1: text.read(size).encode()  # noqa: E731
        pending = read(3).removeprefix(codecs.BOM_UTF8)
        while True:
            fresh = read(CHUNK_BYTES + TAIL_BYTES)
            data = pending + fresh
            if len(fresh) < CHUNK_BYTES + TAIL_BYTES:
                yield data, True
                return
            cut = _row_boundary(data, len(data) - TAIL_BYTES)
            if len(data) - cut > 2 * HEAD_BYTES + TAIL_BYTES:
                raise self._too_long(self._layout.first_line)
            pending = data[cut:]
            yield data[:cut], False

    def batches(self, positions: Sequence[int], floats: Collection[int] = ()) -> Iterator[Batch]:
        line = 1
        with self._location.stream() as (stream, done):
            for chunk, last in self._chunks(stream):
                skip = self._layout.first_line - line
                if skip > 0:
                    ends = [end.end() for end in islice(re.finditer(rb"\r\n?|\n", chunk), skip)]
                    chunk, line = chunk[ends[-1] if ends else 0 :], line + len(ends)
                last_row = None
                if last:
                    chunk, last_row = self._without_footer(chunk, line)
                lines = _count(chunk, b"\n")
                if chunk:
                    columns = self._split(chunk, line, lines, positions, floats)
                    batch = Batch(columns, partial(self._place, chunk, line), 1.0, last_row)
                    yield batch if last else replace(batch, done=done())
                line += lines

    def _place(self, chunk: bytes, line: int, index: int) -> str:
        row = next(islice(self._data_rows(chunk, line), index, None))
        return f"line {row.line} of {self._name}"

    def _without_footer(self, chunk: bytes, line: int) -> tuple[bytes, list[str] | None]:
        chunk = chunk.rstrip(b"\x1a\0")  # how DOS and some instruments end a file
        chunk += b"" if chunk.endswith(b"\n") else b"\n"
        cut = _row_boundary(chunk, len(chunk) - TAIL_BYTES)
        line += _count(chunk[:cut], b"\n")
        rows = list(self._rows_of(chunk[cut:], line))
        end = layout.end_of_data(rows, len(self.header), self._name, self._options)
        if end < len(rows):
            kept = chunk[cut:].splitlines(keepends=True)[: rows[end].line - line]
            chunk = chunk[:cut] + b"".join(kept)
        return chunk, rows[end - 1].cells if end else None

    def _split(
        self, chunk: bytes, line: int, lines: int, positions: Sequence[int], floats: Collection[int]
    ) -> list[pa.ChunkedArray]:
        columns = self._split_regular(chunk, lines, positions, floats)
        if columns is None and floats:
            columns = self._split_regular(chunk, lines, positions, ())
        if columns is None:
            rows = [[row.cells[n] for n in positions] for row in self._data_rows(chunk, line)]
            columns = [
                pa.chunked_array([[cells[n] for cells in rows]], pa.string())
                for n in range(len(positions))
            ]
        return columns

    def _split_regular(
        self, chunk: bytes, lines: int, positions: Sequence[int], floats: Collection[int]
    ) -> list[pa.ChunkedArray] | None:
        """Split a chunk if each of its lines is one full row."""
        mark = str(self.delimiter).encode()
        if mark == b" " or (
            b'"' in chunk
            and (_count(chunk, b'"') % 2 or (b' "' in chunk and _is_spaced(chunk, mark)))
        ):
            return None
        types = {str(n): pa.float64() if n in floats else pa.string() for n in positions}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(chunk),
                pyarrow.csv.ReadOptions(
                    column_names=[str(n) for n in range(self._layout.fields)],
                    block_size=1 << 19,
                    use_threads=len(chunk) > 1 << 19,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=sorted(MISSING)
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != lines or (_may_have_empty_row(table) and _has_empty_row(chunk, mark)):
            return None
        return table.columns


def _is_one_name(first: str, delimiter: str) -> bool:
    return delimiter == " " and bool(re.search(r"[(\[]", first))  # "speed (km/h)"


def _count(data: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))  # beats bytes.count


def _is_spaced(chunk: bytes, mark: bytes) -> bool:
    """Tell whether spaces come before an opening quote, which Arrow would keep as text."""
    return re.search(rb"(?m)(?:^|%s) +\"" % re.escape(mark), chunk) is not None


def _may_have_empty_row(table: pa.Table) -> bool:
    if any(column.type == pa.float64() and not column.null_count for column in table.columns):
        return False
    empty = [
        column.is_null() if column.type == pa.float64() else pc.less(column, "!")
        for column in table.columns
    ]
    return bool(pc.any(reduce(pc.and_, empty)).as_py())


def _has_empty_row(chunk: bytes, mark: bytes) -> bool:
    return re.search(rb'\n[ \t\r"%s]*\n' % re.escape(mark), b"\n" + chunk) is not None


def _row_boundary(data: bytes, limit: int) -> int:
    """Find the end of the last line before `limit` that is not within quotes."""
    first = cut = data.rfind(b"\n", 0, max(limit, 0)) + 1
    quotes = _count(data[:cut], b'"') if b'"' in data else 0
    while quotes % 2:
        end, cut = cut, data.rfind(b"\n", 0, cut - 1) + 1
        quotes -= data.count(b'"', cut, end)
        if first - cut > csv.field_size_limit():  # no field is so long: the quote was an inch sign
            return first
    return cut
