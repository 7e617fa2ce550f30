"""Delimited text, cut into chunks of whole rows.

Arrow's parser splits each chunk. It cannot say which line a row is on, and takes only rows of
one length, so the `csv` module lays out the first lines, the last lines, and any chunk that has
comments, empty rows, line breaks in quotes or columns aligned by spaces.
"""

import codecs
import contextlib
import csv
import io
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polysym.errors import DataError, LimitError, advice
from polysym.io.files import layout, total_rows
from polysym.io.files.location import Location
from polysym.io.files.source import Batch, Batches, FileSource, Parse, Row
from polysym.io.options import NAMES, FileOptions, assumed_encoding, option
from polysym.io.text.numbers import MISSING
from polysym.threads import ahead

Bytes = bytes | bytearray

CHUNK_BYTES = 1 << 21
MOST_THREADS = 4
HEAD_BYTES = 1 << 20  # the header and a first row must lie within this
TAIL_BYTES = 1 << 12  # of footnotes and totals

# No detector tells code pages apart on a table of numbers, so only the commonest is allowed.
_ENCODINGS = ["utf_8", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]  # a line break has a zero byte


class TextSource(FileSource):
    """A CSV, TSV or space-aligned file."""

    def __init__(self, location: Location, options: FileOptions) -> None:
        self._location, self._options, self._name = location, options, location.name
        with location.stream() as (stream, _):
            head = stream.read(HEAD_BYTES)
        whole = len(head) < HEAD_BYTES
        if not whole:
            end = max(head.rfind(b"\n"), head.rfind(b"\r"))
            if end < 0:
                raise self._too_long()
            head = head[: end + end % 2]  # whole characters, in UTF-16 too
        self._encoding = codecs.lookup(options.encoding or self._detect(head)).name
        self.encoding_assumed = self._encoding == "cp1252" and not options.encoding
        self._is_native = self._encoding == "utf-8" and (b"\n" in head or b"\r" not in head)
        text = self._decode(head, 1, self._encoding).removeprefix("\ufeff")
        if re.search("[\1-\7]", text[:1000]) and options.delimiter is None:
            raise self._not_text()
        self.delimiter, self._layout = self._find_layout(text)
        if self.delimiter == " " and not options.header_row:
            layout.check_heading(io.StringIO(text, newline=None), self._layout, self._name)
        self.header = self._layout.names
        self.sample = self._layout.sample
        hashed = sum(cells[0].startswith("#") for cells in self._layout.sample)
        # Where most rows start so, as with the labels #1, #2 and #3, none is a comment.
        self._hash_is_rare = not options.comment and 2 * hashed <= len(self._layout.sample)
        self.hint = self._hint(text[:10_000])

    def _hint(self, text: str) -> str:
        """Say what was taken on trust, for when a column is not found."""
        hint = " " + assumed_encoding(self._name) if self.encoding_assumed else ""
        line, rows = self._layout.header_line, self._layout.sample
        wordy = any(not any(cell[-1:].isdigit() for cell in cells) for cells in rows)
        unsplit = any(re.match(r"[-+\d.]+\s+-?\d+\.?\d*(\s|$)", cell) for cell in chain(*rows))
        if line and (line > 1 or unsplit or wordy):
            hint += advice(" The names were taken from line {}; give others with {}. ", line, NAMES)
            hint += layout.other_layouts(text, self.delimiter)
        return hint

    def _detect(self, head: bytes) -> str:
        from charset_normalizer import from_bytes

        allowed = _ENCODINGS + _WIDE_ENCODINGS * (0 in head)
        matches = from_bytes(head, cp_isolation=allowed, threshold=10, preemptive_behaviour=False)
        best = matches.best()
        if best is None:
            raise self._not_text()
        unicode = any("utf_8" in match.could_be_from_charset for match in matches)
        return "utf_8" if unicode and head.count(0) * 4 <= len(head) else best.encoding

    def _not_text(self) -> DataError:
        return DataError(
            f"Cannot read {self._name} as text, a workbook or Parquet. Export it as CSV or, if it "
            + advice("is text, name its encoding, as in {}.", option("encoding", "cp932"))
        )

    def _too_long(self) -> LimitError:
        return LimitError(
            f"A row of {self._name} is longer than the limit of "
            f"{HEAD_BYTES:,} bytes. Check that the file is a table with a line for each row."
        )

    def _decode(self, data: Bytes, line: int, encoding: str = "utf-8") -> str:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise DataError(
                f"Line {line} of {self._name} is not {encoding} text. Save the file as UTF-8, or "
                + advice("name its encoding, as in {}.", option("encoding", "cp1252"))
            ) from None

    def _find_layout(self, text: str) -> tuple[str, layout.FileLayout]:
        """Take the first delimiter that gives a header and rows of one length."""
        declared = re.match(r'"?sep=([^\w"\r\n\0])"?[,;]*(?=[\r\n])', text, re.IGNORECASE)
        given = self._options.delimiter or (declared and declared[1].isascii() and declared[1])
        text = text[declared.end() :] if declared else text
        options = self._options
        start = options.header_row or max(options.skip or 0, bool(declared)) + 1
        below = io.StringIO(text, newline=None).readlines()[start - 1 :]
        if not options.header_row:  # of any opening comments, only the last can be the header
            opening = re.compile(
                rf"\s*{re.escape(options.comment)}" if options.comment else "#[ #\n]"
            )
            passed = max(len(list(takewhile(opening.match, below))) - 1, 0)
            start, below = start + passed, below[passed:]
        lines = below[: layout.SAMPLE_ROWS + 1]

        def rows(delimiter: str) -> list[Row]:
            return list(self._rows(lines, delimiter, start, check=False))

        def attempt(delimiter: str) -> tuple[str, layout.FileLayout]:
            found = layout.find_layout(rows(delimiter), self._name, self._options, delimiter)
            return delimiter, found

        if given:
            return attempt(given)
        # Failing all else, the first line decides: one column, or rows whose fault can be named.
        bare = [line.strip() for line in self._uncommented(lines, " ") if line.strip()]
        first = next((line for line in bare if not line.startswith("# ")), "")
        marks = [mark for mark in "\t;|, " if any(mark in line for line in lines)]
        marks = [mark for mark in marks if mark != options.comment]
        fallback = next((mark for mark in marks if mark in first and mark != " "), None)
        for delimiter in marks:
            split = rows(delimiter)
            if layout.usual_length(split) < 2 or all(
                row.cells[0].endswith((",", ";")) for row in split[-3:] if row.cells
            ):
                continue
            try:
                _, found = attempt(delimiter)
            except DataError:
                if delimiter == " ":
                    plausible = " " in first and not re.search(r"[(\[]", first)
                else:
                    plausible = any(layout.could_be_names(row.cells) for row in split)
                fallback = fallback or (delimiter if plausible else None)
                continue
            if not found.doubtful and not (delimiter == " " and fallback):
                return delimiter, found
            if delimiter != " ":
                fallback = fallback or delimiter
        return attempt(fallback or "\t")

    def _uncommented(self, lines: Sequence[str], delimiter: str) -> Sequence[str]:
        """Cut comments from lines. A mark in quotes, in "lot#3" or in "#N/A" starts none."""
        if not self._options.comment:
            return lines
        mark, start = re.escape(self._options.comment), rf"(?<![^\s{re.escape(delimiter)}])"
        errors = "|".join(re.escape(cell) for cell in MISSING if cell.startswith("#"))
        pattern = rf'({start}"(?:[^"]|"")*+")|(?!{errors})(?:{start}{mark}|{mark}(?= )).*'
        return io.StringIO(re.sub(pattern, r"\1", "".join(lines))).readlines()

    def _rows(
        self, lines: Sequence[str], delimiter: str, line: int, check: bool = True
    ) -> Iterator[Row]:
        """Split lines into rows, the first of them on `line`."""
        written, lines = lines, self._uncommented(lines, delimiter)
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
                if lines[start].strip() or not written[start].strip():  # not just a comment
                    quoted = lines[start].startswith('"')
                    yield Row(line + start, [cell.strip() for cell in cells], quoted)
                start = end
        except csv.Error:
            if check or not start:
                raise DataError(
                    f"A field at line {line + start} of {self._name} does not end: it has no "
                    f"closing quote, or over {csv.field_size_limit():,} characters. Correct it."
                ) from None

    def _rows_of(self, chunk: Bytes, line: int) -> Iterator[Row]:
        lines = io.StringIO(self._decode(chunk, line), newline=None).readlines()
        return self._rows(lines, str(self.delimiter), line)

    def _data_rows(self, chunk: Bytes, line: int) -> Iterator[Row]:
        rows = self._full_rows(chunk, line)
        return total_rows.observations(rows, self._layout, self._name, self._options)

    def _full_rows(self, chunk: Bytes, line: int) -> Iterator[Row]:
        width, fields = len(self.header), self._layout.fields
        for row in self._rows_of(chunk, line):
            cells = row.cells
            if not any(cells):
                yield Row(row.line, [""] * width)
            elif len(cells) == fields or (len(cells) >= width and not any(cells[width:])):
                if self.delimiter == " " and cells[0] == "#":
                    continue
                if (
                    self._hash_is_rare
                    and not row.quoted
                    and layout.is_commented_out(cells[0], self._layout)
                ):
                    raise DataError(
                        f"Line {row.line} of {self._name} could be a row or a comment. Quote "
                        f"{cells[0]!r} to keep it, or "
                        + advice("use {} to leave it out.", option("comment", "#"))
                    )
                yield row
            elif layout.is_remark(cells):
                continue
            elif len(cells) < width and self.delimiter != " ":  # spaces do not show which is absent
                yield Row(row.line, layout.padded(cells, width))
            else:
                shown = str(self.delimiter).join(cells)[:60]
                raise DataError(
                    f"Line {row.line} of {self._name} has {len(cells)} fields where the table has "
                    f"{width}: {shown!r}. Give each row a field for every column, and quote any "
                    "value that holds the delimiter, or name further columns with "
                    + advice("{}. {}", NAMES, layout.other_layouts(shown, self.delimiter))
                )

    @contextlib.contextmanager
    def _utf8(self) -> Iterator[tuple[Callable[[int], bytes], Callable[[], float]]]:
        with self._location.stream() as (stream, done):
            if self._is_native:
                yield stream.read, done
            else:
                with io.TextIOWrapper(stream, self._encoding) as text:
                    yield lambda size: text.read(size).encode(), done

    def _chunks(self, read: Callable[[int], bytes]) -> Iterator[tuple[Bytes, bool]]:
        """Yield UTF-8 chunks of whole rows, and whether each is the last, which holds the tail."""
        data = bytearray(read(3).removeprefix(codecs.BOM_UTF8))
        while True:
            fresh = read(CHUNK_BYTES + TAIL_BYTES)
            data += fresh
            if len(fresh) < CHUNK_BYTES + TAIL_BYTES:
                yield data, True
                return
            cut = _row_boundary(data, len(data) - TAIL_BYTES)
            if len(data) - cut > 2 * HEAD_BYTES + TAIL_BYTES:
                raise self._too_long()
            chunk, data = data, data[cut:]
            del chunk[cut:]  # in place: copying would take a tenth of the time of a pass
            yield chunk, False

    def batches(self, positions: Sequence[int], parse: Parse | None = None) -> Batches:
        def batch(chunk: Bytes, line: int, lines: int, done: float, last: bool) -> Batch:
            last_row = None
            if last:
                chunk, last_row = self._without_footer(chunk, line)
                lines = _count(chunk, b"\n")
            columns = self._split(chunk, line, lines, positions, parse)
            return Batch(columns, partial(self._place, chunk, line), done, last_row)

        def jobs() -> Iterator[Callable[[], Batch]]:
            line = 1
            for chunk, last in self._chunks(read):
                skip = self._layout.first_line - line
                if skip > 0:
                    ends = [end.end() for end in islice(re.finditer(rb"\r\n?|\n", chunk), skip)]
                    chunk, line = chunk[ends[-1] if ends else 0 :], line + len(ends)
                lines = _count(chunk, b"\n")
                yield partial(batch, chunk, line, lines, 1.0 if last else done(), last)
                line += lines

        with self._utf8() as (read, done):
            yield from ahead(operator.call, jobs(), min(pa.cpu_count(), MOST_THREADS))

    def _place(self, chunk: Bytes, line: int, index: int) -> str:
        row = next(islice(self._data_rows(chunk, line), index, None))
        return f"line {row.line} of {self._name}"

    def _without_footer(self, chunk: Bytes, line: int) -> tuple[Bytes, list[str] | None]:
        chunk = chunk.rstrip(b"\x1a\0")  # how DOS and some instruments end a file
        ended = chunk.endswith((b"\n", b"\r"))
        chunk = chunk if chunk.endswith(b"\n") else chunk + b"\n"
        cut = _row_boundary(chunk, len(chunk) - TAIL_BYTES)
        line += _count(chunk[:cut], b"\n")
        rows = list(self._rows_of(chunk[cut:], line))
        end = total_rows.end_of_data(rows, len(self.header), self._name, self._options)
        if end < len(rows):
            kept = chunk[cut:].splitlines(keepends=True)[: rows[end].line - line]
            chunk = chunk[:cut] + b"".join(kept)
        elif rows and not ended and not layout.is_remark(rows[-1].cells):
            *above, last = (len(row.cells) for row in rows)
            if last < len(self.header) and last not in above:
                raise DataError(
                    f"Line {rows[-1].line} of {self._name} has {last} fields where the table has "
                    f"{len(self.header)}, and the file seems cut off there. Export it again or, "
                    "if it is whole, end the line with a line break."
                )
        return chunk, layout.padded(rows[end - 1].cells, len(self.header)) if end else None

    def _split(
        self, chunk: Bytes, line: int, lines: int, positions: Sequence[int], parse: Parse | None
    ) -> list[pa.ChunkedArray]:
        columns = None
        if not self._may_have_comments(chunk) and (
            self._options.totals == "keep"
            or not total_rows.may_have_totals(chunk, str(self.delimiter))
        ):
            columns = self._split_regular(chunk, lines, positions, parse)
            if columns is None and parse:
                columns = self._split_regular(chunk, lines, positions, None)
        if columns is None:
            rows = [[row.cells[n] for n in positions] for row in self._data_rows(chunk, line)]
            columns = [
                pa.chunked_array([[cells[n] for cells in rows]], pa.string())
                for n in range(len(positions))
            ]
        return columns

    def _may_have_comments(self, chunk: Bytes) -> bool:
        if self._options.comment:
            return self._options.comment.encode() in chunk
        return self._hash_is_rare and b"#" in chunk and (chunk[:1] == b"#" or b"\n#" in chunk)

    def _split_regular(
        self, chunk: Bytes, lines: int, positions: Sequence[int], parse: Parse | None
    ) -> list[pa.ChunkedArray] | None:
        """Split a chunk if each of its lines is one full row."""
        mark = str(self.delimiter).encode()
        if mark == b" " or (b'"' in chunk and _has_awkward_quotes(chunk, lines, mark)):
            return None
        numeric, decimal = parse or ({}, ".")
        if b"x" in chunk or b"X" in chunk:  # Arrow would take "0x10" for the integer 16
            numeric = {n: kind for n, kind in numeric.items() if kind != pa.int64()}
        types = {str(n): numeric.get(n, pa.string()) for n in positions}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(chunk),
                pyarrow.csv.ReadOptions(
                    column_names=[str(n) for n in range(self._layout.fields)],
                    block_size=len(chunk) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=sorted(MISSING),
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != lines or (_may_have_empty_row(table) and _has_empty_row(chunk, mark)):
            return None
        return table.columns


def _count(data: Bytes, byte: bytes) -> int:
    """Do as `data.count(byte)` does, several times faster."""
    codes, step = np.frombuffer(data, np.uint8), 1 << 19
    return sum(
        int(np.count_nonzero(codes[start : start + step] == ord(byte)))
        for start in range(0, len(codes), step)
    )


def _has_awkward_quotes(chunk: Bytes, lines: int, mark: bytes) -> bool:
    """Look for a quote that is unclosed, may hold a lone CR, or opens after spaces."""
    if _count(chunk, b'"') % 2 or _count(chunk, b"\r") not in (0, lines):
        return True
    return b' "' in chunk and bool(re.search(rb'(?m)(?:^|%s) +"' % re.escape(mark), chunk))


def _may_have_empty_row(table: pa.Table) -> bool:
    if any(column.type != pa.string() and not column.null_count for column in table.columns):
        return False
    empty = [
        column.is_null() if column.type != pa.string() else pc.less(column, "!")
        for column in table.columns
    ]
    return bool(pc.any(reduce(pc.and_, empty)).as_py())


def _has_empty_row(chunk: Bytes, mark: bytes) -> bool:
    return re.search(rb'\n[ \t\r"%s]*\n' % re.escape(mark), b"\n" + chunk) is not None


def _row_boundary(data: Bytes, limit: int) -> int:
    """Find the end of the last line before `limit` that is not within quotes."""
    first = cut = data.rfind(b"\n", 0, max(limit, 0)) + 1
    quotes = _count(data[:cut], b'"') if b'"' in data else 0
    while quotes % 2:
        end, cut = cut, data.rfind(b"\n", 0, cut - 1) + 1
        quotes -= data.count(b'"', cut, end)
        if first - cut > csv.field_size_limit():  # no field is so long: the quote was an inch sign
            return first
    return cut
