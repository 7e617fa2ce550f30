"""Find the table among its titles, units and notes, in a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from polysym.errors import DataError, LimitError
from polysym.io.files.numbers import MISSING
from polysym.io.files.options import Options, option
from polysym.io.files.source import Row

SAMPLE_ROWS = 300
MAX_COLUMNS = 20_000

# Loose on purpose: anything that looks more like a number or a date than like a name.
_VALUE = re.compile(r"[-+−($€£.,\s]*\d[-+\d\s.,;:/'’%)$€£eEDTZ]*|\d\d?[- ][A-Za-z]{3}[- ]\d+")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_NAME = re.compile(r"[^\W\d][\w ]*(\(.*\))?")
_UNIT = re.compile(
    r"[kmMGcnuµμ]?(m[23²³]?|s|g|[lL]|A|V|W|J|N|K|M|Pa|Hz|mol|bar|[oO]hm)|deg.?[CF]?|[CFh]|sec|min|hr"
    r"|in|ft|lbs?|pp[mb]|rpm|psi|mph|kph|dB|USD|EUR|days?|years?|counts?|units?|[%‰$€£]"
    r"|[°º] ?[CFK]?"
    r"|(?i:(kilo|centi|milli)?(met(er|re)|gram|lit(er|re)|second|volt)s?|(minute|hour|degree)s?)"
)
_NOTE = re.compile(r"#\s|```|(?i:sources?|notes?|exported|generated)\b.*[: ]|(\S+ +){5}")


@dataclass(frozen=True)
class Layout:
    """Where a table starts and what its columns are called."""

    names: list[str]  # "" for a margin, which has no name and no values
    fields: int  # in a usual row, with any empty ones after the last column
    first_line: int  # of the data
    sample: list[list[str]]
    grouped: bool  # the first rows have both a level "East" and an "East Total"
    doubtful: bool  # lines were passed over for a header that does not stand out from its rows


def usual_length(rows: Sequence[Row]) -> int:
    """Count the fields of a usual row, going by later rows, which are past any titles."""
    lengths = [len(row.cells) for row in rows if any(row.cells)]
    counts = Counter(lengths[len(lengths) // 3 :])
    return max(counts, key=lambda length: (counts[length], length), default=0)


def extent(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that is filled."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def is_note(cells: Sequence[str]) -> bool:
    """Tell whether a row of a table of several columns is only a comment or a footnote."""
    return extent(cells) == 1 and bool(_NOTE.match(cells[0]))


def padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") or is_note(cells)


def find_layout(rows: list[Row], name: str, options: Options, delimiter: str | None) -> Layout:
    """Find the header among the first rows of a file."""
    chosen = options.header_row
    if chosen:
        rows = [row for row in rows if row.line >= chosen]
        if not rows or rows[0].line != chosen or not any(rows[0].cells):
            raise DataError(f"Line {chosen} of {name} is empty. Give another header_row, from 1.")
    fields = usual_length(rows)
    if not fields:
        raise DataError(f"There is nothing in {name}. Check the file, or export it again.")
    if fields > MAX_COLUMNS:
        raise LimitError(
            f"There are {fields:,} columns in {name}, and the limit is {MAX_COLUMNS:,}. "
            "Export fewer, with one row for each observation."
        )
    shape = _Shape(rows, fields)
    if chosen == 0:
        index, names, body = 0, [], rows
    else:
        index = 0 if chosen else shape.header_index(name, delimiter)
        names, body = _names(rows[index].cells, delimiter), rows[index + 1 :]
        named = extent(names)
        if delimiter != " " and named > fields and any(len(row.cells) == named for row in body):
            full = [Row(row.line, padded(row.cells, named)) for row in rows]  # most rows stop short
            return find_layout(full, name, options, delimiter)
        if body and shape.is_units(padded(body[0].cells, fields)):
            body = body[1:]
        if delimiter in (" ", "\t", ";") and 1 < len(names) == shape.width - 1:
            names = ["", *names]  # R writes no name above its row names
        if len(names) < shape.width or extent(names) > fields:
            raise DataError(
                f"The header at line {rows[index].line} of {name} has {len(names)} names, but the "
                f"rows have {fields} fields. Name every column and quote any value that holds the "
                f"delimiter, or use {option('header_row', 'N')} if the header is elsewhere."
            )
    width = max(extent(names), shape.width)
    data = [
        padded(cells, width)
        for _, cells in body
        if any(cells) and (len(cells) >= width or not is_remark(cells))
    ]
    doubtful = any(any(row.cells) for row in rows[:index]) and (
        not shape.numeric or any(map(_VALUE.fullmatch, names))
    )
    names = [
        cell or (f"column{n + 1}" if any(cells[n] for cells in data) else "")
        for n, cell in enumerate(padded(names, width)[:width])
    ]
    if not any(names) or not any(any(row.cells) for row in body):
        raise no_rows(name)
    levels = {cell for cells in data for cell in cells}
    grouped = any(f"{level} Total" in levels for level in levels)
    return Layout(names, fields, body[0].line, data, grouped, doubtful)


def no_rows(name: str) -> DataError:
    return DataError(f"There are no rows of data in {name}. Check the file, or export it again.")


def _names(cells: list[str], delimiter: str | None) -> list[str]:
    if delimiter == " " and cells[0].startswith("#"):  # as numpy.savetxt and gnuplot write
        cells = cells[1:] if cells[0] == "#" else [cells[0][1:], *cells[1:]]
    cells = [re.sub(r"^'(.+)'$", r"\1", " ".join(cell.splitlines())) for cell in cells]
    return [unicodedata.normalize("NFC", cell) for cell in cells]


def _is_word(cell: str) -> bool:
    return not (_VALUE.fullmatch(cell) or cell in MISSING)


def _is_unit(word: str) -> bool:
    """Tell "(kg)", "mg/L" or "m s-1" from "lost", "N/D" or "<0.5 mg"."""
    if re.match(r"[<>≤≥~]|[\d.,]+ |(?i:n/[adrs]$)", word):
        return False
    parts = re.split(r"\^?-?\d*[/*·]|\^?-?\d+ ?", word)
    return bool(_BRACKETED.fullmatch(word)) or any(
        all(map(_UNIT.fullmatch, part.split(" "))) for part in [word, *parts]
    )


class _Shape:
    """What the rows of data look like. The header is the best row of words above them."""

    def __init__(self, rows: list[Row], fields: int) -> None:
        self.rows, self.fields = rows, fields
        usual = [row.cells for row in rows if len(row.cells) == fields and any(row.cells)]
        self.width = max(map(extent, usual), default=0)
        body = usual[len(usual) // 3 :][-20:]
        columns = list(zip(*body, strict=True))
        self.used = sum(map(any, columns))  # a table need not start in column A
        self.filled = min((sum(map(bool, cells)) for cells in body[:-1] or body), default=0)
        self.numeric = [
            index
            for index, column in enumerate(columns)
            if sum(bool(_VALUE.fullmatch(cell)) for cell in column)
            >= max(sum(map(_is_word, column)), 1)
        ]

    def _is_dense(self, cells: list[str]) -> bool:
        return 2 * sum(map(bool, cells)) > self.used

    def _is_data(self, cells: list[str]) -> bool:
        if len(cells) != self.fields or sum(map(bool, cells)) < self.filled:
            return False
        values = [cells[index] for index in self.numeric]
        return any(map(_VALUE.fullmatch, values)) and not any(map(_is_word, values))

    def is_units(self, cells: list[str]) -> bool:
        """Tell a row of units from a row of data that has a stray word."""
        if len(cells) != self.fields or any(map(_VALUE.fullmatch, cells)):
            return False
        words = [cells[index] for index in self.numeric if _is_word(cells[index])]
        return set(cells) - {""} == {"-"} or 2 * sum(map(_is_unit, words)) >= max(len(words), 1)

    def _is_second_header(self, index: int) -> bool:
        """Tell whether a row could be column names below group names, as well as stray words."""
        cells = self.rows[index].cells
        if len(cells) != self.fields or not all(map(_NAME.fullmatch, filter(None, cells))):
            return False
        names = [cells[n] for n in self.numeric]
        below = [row.cells for row in self.rows[index + 1 :] if len(row.cells) == self.fields]
        texts = [each for n, each in enumerate(zip(*below, strict=True)) if n not in self.numeric]
        return (
            len(set(cells) - {""}) >= self.used
            and all(map(_is_word, names))
            and not self.is_units(cells)
            and not any(set(cells) & (set(column) - {""}) for column in texts)
            and (len(names) > 1 or any(len(set(column)) < len(column) for column in texts))
        )

    def _after_details(self) -> int:
        """Skip "Samples,20" and the like, which pass for data but end at an empty row."""
        start = 0
        for index, row in enumerate(self.rows[:-2]):
            if extent(row.cells) > 2 or (row.cells and _VALUE.fullmatch(row.cells[0])):
                break
            below = self.rows[index + 1].cells
            if (
                not any(row.cells)
                and any(_is_word(below[column]) for column in self.numeric if column < len(below))
                and self._is_dense(below)
                and not any(map(_VALUE.fullmatch, below))
                and all(below != above.cells for above in self.rows[:index])
            ):
                start = index + 1
        return start

    def header_index(self, name: str, delimiter: str | None) -> int:
        rows, start = self.rows, self._after_details()
        filled = [index for index in range(start, len(rows)) if any(rows[index].cells)]
        if not self.numeric:
            return next((index for index in filled if self._is_dense(rows[index].cells)), filled[0])
        end = next((index for index in filled if self._is_data(rows[index].cells)), filled[-1])
        longest = max(self.fields, *(len(row.cells) for row in rows[end:]))

        def merit(index: int) -> tuple[object, ...]:
            cells = rows[index].cells
            names = _names(cells, delimiter)
            comment = "#" if delimiter == " " else "# "
            remark = cells[0].startswith((comment, "```")) or cells[0].endswith(":")
            fits = self._is_dense(names) and extent(names) <= longest
            words = {cell for cell in names if cell and not _VALUE.fullmatch(cell)}
            return fits, len(words), not remark, index if remark else -index

        above = [index for index in filled if index < end]
        best = max(above, key=merit, default=end)
        if above and self._is_dense(rows[best].cells):
            over = rows[best - 1].cells if best - 1 in above else []
            if len(set(over)) == len(over) == self.fields > 2 and not over[0]:
                best -= 1  # a header may lack a name for the row labels
            if best + 1 < end and self._is_second_header(best + 1):
                upper, lower = rows[best].line, rows[best + 1].line
                raise DataError(
                    f"Lines {upper} and {lower} of {name} could each hold the column names. "
                    f"Use {option('header_row', upper)} or {option('header_row', lower)}."
                )
            return best
        if any(map(_is_word, rows[end].cells)):
            return end  # names that are mostly numbers: "country,2019,2020"
        if above:
            return above[-1]
        raise DataError(
            f"Line {rows[end].line} of {name} holds values, not column names. Add a header, or "
            f"use {option('header_row', 0)} to call the columns column1, column2 and so on."
        )
