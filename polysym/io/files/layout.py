"""Find the table among its titles, units and notes, in a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from polysym.errors import DataError, LimitError, advice
from polysym.io.files.source import Row
from polysym.io.options import NAMES, FileOptions, option
from polysym.io.text.numbers import MISSING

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
    r"|(?i:deg ?[CF]?|celsius|kelvin)|TS|RN|Avg|Smp|Tot|Std|WVc"  # as data loggers write
)
_NOTE = re.compile(r"#\s|```|(?i:sources?|notes?|exported|generated)\b.*[: ]|(\S+ +){5}")
_RULE = re.compile(r"[-=_+:| ]*[-=_]{2}[-=_+:| ]*")
_LINE_MARKS = ("%", "//", "!", ";")  # that start a comment in other programs' files
_COMMENT_MARK = re.compile(r"(?:^|\s)(#|%|//|!|(?<!\D );)(?:\s|[^\W\d]{2})")
REMARKED = r"^\s*(?:[-+.,\de]*\d(?:\s+(?:#|%|//|!|;)|#)\s*|(?:#|%|//)\s+)[A-Za-z]{2}"


@dataclass(frozen=True)
class FileLayout:
    """Where a table starts and what its columns are called."""

    names: list[str]  # "" for a margin, which has no name and no values
    fields: int  # in a usual row, with any empty ones after the last column
    header_line: int  # 0 if the names are not from the file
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
    """Tell whether a row of a table of several columns is a comment, a footnote or a rule."""
    return (extent(cells) == 1 and bool(_NOTE.match(cells[0]))) or _is_rule(cells)


def _is_rule(cells: Sequence[str]) -> bool:
    return any(cells) and all(map(_RULE.fullmatch, filter(None, cells)))


def padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") or is_note(cells)


def is_commented_out(cell: str, found: FileLayout) -> bool:
    """Tell whether a row's first cell is "#" before such a value as the other rows start with."""
    if not cell.startswith("#"):
        return False
    bare, firsts = cell.lstrip("# "), [cells[0] for cells in found.sample]
    values = sum(bool(_VALUE.fullmatch(first)) for first in firsts)
    return (bool(bare) and bare in firsts) or (
        bool(_VALUE.fullmatch(bare)) and 2 * values > len(firsts)
    )


def could_be_names(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(map(_NAME.fullmatch, cells))


def comment_option(text: str) -> str:
    """Spell the comment option, with the mark that `text` seems to use."""
    mark = _COMMENT_MARK.search(text)
    return option("comment", mark[1] if mark else "#")


def find_layout(
    rows: list[Row], name: str, options: FileOptions, delimiter: str | None
) -> FileLayout:
    """Find the header among the first rows of a file."""
    chosen = options.header_row
    rows = [row for row in rows if row.line > (options.skip or 0)]
    if chosen:
        rows = [row for row in rows if row.line >= chosen]
        if not rows or rows[0].line != chosen or not any(rows[0].cells):
            raise DataError(
                f"Line {chosen} of {name} is empty or a comment. Give another header_row, from 1."
            )
    fields = usual_length(rows)
    if not fields:
        if options.skip or options.comment:
            raise DataError(f"There is nothing in {name} but skipped lines and comments.")
        raise DataError(f"There is nothing in {name}. Check the file, or export it again.")
    if fields > MAX_COLUMNS:
        raise LimitError(
            f"There are {fields:,} columns in {name}, and the limit is {MAX_COLUMNS:,}. "
            "Export fewer, with one row for each observation."
        )
    profile = _RowProfile(rows, fields, options)
    index = -1 if chosen == 0 else 0 if chosen else profile.header_index(name, delimiter)
    body = rows[profile.body_index(index) :]
    names = options.names or (_names(rows[index].cells, delimiter) if index >= 0 else [])
    named = extent(names)
    if delimiter != " " and named > fields and any(len(row.cells) == named for row in body):
        full = [row._replace(cells=padded(row.cells, named)) for row in rows]  # most stop short
        return find_layout(full, name, options, delimiter)
    if options.names:
        if delimiter is None and named == profile.used:  # a table need not start in column A
            given = iter(names)
            names = [next(given) if filled else "" for filled in profile.is_used]
        if len(names) < profile.width or extent(names) > fields:
            raise _mismatch(f"There are {named} names for {name}", fields, rows, delimiter)
    elif index >= 0:
        if 1 < len(names) == profile.width - 1 and _has_row_names(rows[index], body, delimiter):
            names = ["", *names]
        if len(names) < profile.width or named > fields:
            fault = f"The header at line {rows[index].line} of {name} has {len(names)} names"
            raise _mismatch(fault, fields, rows, delimiter)
        if delimiter == " " and names[0] in _LINE_MARKS:
            raise DataError(
                f"Line {rows[index].line} of {name} could be a comment or the header. Use "
                + advice("{}, or {} to name the columns.", option("comment", names[0]), NAMES)
            )
    width = max(extent(names), profile.width)
    data = [
        padded(row.cells, width)
        for row in body
        if any(row.cells) and (len(row.cells) >= width or not is_remark(row.cells))
    ]
    doubtful = any(any(row.cells) for row in rows[: max(index, 0)]) and (
        not profile.numeric or any(map(_VALUE.fullmatch, names))
    )
    names = [
        cell or (f"column{n + 1}" if any(cells[n] for cells in data) else "")
        for n, cell in enumerate(padded(names, width)[:width])
    ]
    if not any(names) or not any(any(row.cells) for row in body):
        raise no_rows(name)
    levels = {cell for cells in data for cell in cells}
    grouped = any(f"{level} Total" in levels for level in levels)
    header_line = 0 if options.names or index < 0 else rows[index].line
    return FileLayout(names, fields, header_line, body[0].line, data, grouped, doubtful)


def _has_row_names(header: Row, body: list[Row], delimiter: str | None) -> bool:
    """R writes no name above its row names, which are distinct labels or quoted numbers."""
    rows = [row for row in body if any(row.cells) and not is_remark(row.cells)]
    return (
        delimiter in (" ", "\t", ";")
        and not header.cells[0].startswith("#")
        and len({row.cells[0] for row in rows}) == len(rows)
        and (
            all(row.quoted for row in rows)
            or 2 * sum(_is_word(r.cells[0]) for r in rows) > len(rows)
        )
    )


def check_heading(lines: Iterable[str], found: FileLayout, name: str) -> None:
    """Refuse the lower line of an aligned heading, which by chance has a word for each column."""
    if found.header_line > 1:
        upper, lower, *_, data = islice(lines, found.header_line - 2, found.first_line)
        field = re.match(r"\s*\S*", data)
        indents = [re.match(r"# {4,}", line) for line in (upper, lower)]
        if field and all(indent and indent.end() > field.end() for indent in indents):
            raise DataError(
                f"The heading that ends at line {found.header_line} of {name} has no name above "
                + advice("the first column. Name every column with {}.", NAMES)
            )


def _text(rows: list[Row], delimiter: str | None) -> str:
    return "\n".join((delimiter or ",").join(row.cells) for row in rows)


def _mismatch(fault: str, fields: int, rows: list[Row], delimiter: str | None) -> DataError:
    return DataError(
        f"{fault}, but the rows have {fields} fields. "
        + advice("Name every column with {}. ", NAMES)
        + other_layouts(_text(rows, delimiter), delimiter)
    )


def other_layouts(text: str, delimiter: str | None) -> str:
    """Name the options that find a table which was looked for in the wrong way."""
    skip, comment = option("skip", "N"), comment_option(text)
    cure = advice("Pass over lines above the table with {}, or comments with {}.", skip, comment)
    if delimiter not in (None, " ") and re.search(r"\d +-?\d", text):
        cure += advice(" If spaces separate the fields, use {}.", option("delimiter", "space"))
    return cure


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


class _RowProfile:
    """What the rows of data look like. The header is the best row of words above them."""

    def __init__(self, rows: list[Row], fields: int, options: FileOptions) -> None:
        codes = {code for codes in (options.missing or {}).values() for code in codes}
        words = set(filter(_is_word, codes))
        rows = [
            row._replace(cells=["NA" if cell in words else cell for cell in row.cells])
            for row in rows
        ]
        self.rows, self.fields, self._given = rows, fields, options.names or []
        usual = [row.cells for row in rows if len(row.cells) == fields and any(row.cells)]
        self.width = max(map(extent, usual), default=0)
        body = usual[len(usual) // 3 :][-20:]
        columns = list(zip(*body, strict=True))
        self.is_used = list(map(any, columns))
        self.used = sum(self.is_used)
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

    def _is_units(self, cells: list[str]) -> bool:
        """Tell a row of units from a row of data that has a stray word."""
        if len(cells) != self.fields or any(map(_VALUE.fullmatch, cells)):
            return False
        words = [cells[index] for index in self.numeric if _is_word(cells[index])]
        return set(cells) - {""} == {"-"} or 2 * sum(map(_is_unit, words)) >= max(len(words), 1)

    def _is_heading(self, index: int) -> bool:
        """Tell whether a row has words where the others have numbers, and nothing of theirs."""
        cells = padded(self.rows[index].cells, self.fields)
        return (
            not any(map(_VALUE.fullmatch, cells))
            and any(_is_word(cells[n]) for n in self.numeric)
            and not self._has_level(index)
        )

    def _has_level(self, index: int) -> bool:
        """Tell whether a word in a row comes again in its column of text, as no name does."""
        cells = self.rows[index].cells
        words = [
            (n, cell) for n, cell in enumerate(cells) if n not in self.numeric and _is_word(cell)
        ]
        below = [row.cells for row in self.rows[index + 1 :] if row.cells != cells]
        return any(row[n : n + 1] == [word] for n, word in words for row in below)

    def _is_observation(self, index: int) -> bool:
        """Tell "M,0.4,0.3" and "Ohio,7.3,120,21.4" from "country,2019,2020" or "nm,0.5,1,2"."""
        words = " ".join(self.rows[index].cells).split()
        numbers = [float(word) for word in words if re.fullmatch(r"-?\d+\.?\d*", word)]
        unordered = len({a < b for a, b in pairwise(numbers)}) > 1
        return self._has_level(index) or (unordered and any(number % 1 for number in numbers))

    def body_index(self, header: int) -> int:
        """Find where the data start: past any rules, and up to two rows of units."""
        start, units = header + 1, 0
        for index in range(start, len(self.rows) if header >= 0 else 0):
            cells = self.rows[index].cells
            if not _is_rule(cells):
                is_units = units < 2 and self._is_units(padded(cells, self.fields))
                if not (is_units or ((units == 1 or self._given) and self._is_heading(index))):
                    break
                units += 1
            start = index + 1
        return start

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
            and not self._is_units(cells)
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
        """Find the row of names. -1 means that there is none, and the user has given them."""
        rows, start = self.rows, self._after_details()
        filled = [index for index in range(start, len(rows)) if any(rows[index].cells)]
        filled = [index for index in filled if not _is_rule(rows[index].cells)] or filled
        if not self.numeric:
            first = next((n for n in filled if self._is_dense(rows[n].cells)), filled[0])
            if self._given:
                raise self._names_or_data(first, name)
            return first
        end = next((index for index in filled if self._is_data(rows[index].cells)), filled[-1])
        longest = max(self.fields, *(len(row.cells) for row in rows[end:]))

        def merit(index: int) -> tuple[object, ...]:
            cells = rows[index].cells
            names = _names(cells, delimiter)
            comment = "#" if delimiter == " " else "# "
            remark = cells[0].startswith((comment, "```")) or cells[0].endswith(":")
            remark |= delimiter == " " and cells[0] in _LINE_MARKS
            fits = self._is_dense(names) and extent(names) <= longest
            words = {cell for cell in names if cell and not _VALUE.fullmatch(cell)}
            return fits, len(words), not remark, index if remark else -index

        above = [index for index in filled if index < end]
        if self._given:
            return self._last_heading(above, end, name)
        best = max(above, key=merit, default=end)
        if above and self._is_dense(rows[best].cells):
            over = rows[best - 1].cells if best - 1 in above else []
            if len(set(over)) == len(over) == self.fields > 2 and not over[0]:
                best -= 1  # a header may lack a name for the row labels
            if best + 1 < end and self._is_second_header(best + 1):
                upper, lower = rows[best].line, rows[best + 1].line
                raise DataError(
                    f"Lines {upper} and {lower} of {name} could each hold the column names. "
                    + advice("Use {} or {}. ", *(option("header_row", n) for n in (upper, lower)))
                    + advice("If both are headings, use {}.", NAMES)
                )
            return best
        if any(map(_is_word, rows[end].cells)) and not self._is_observation(end):
            return end  # names that are mostly numbers: "country,2019,2020"
        if above:
            return above[-1]
        raise DataError(
            f"Line {rows[end].line} of {name} holds values, not column names. Name the columns "
            + advice("with {}, or use {} to call them ", NAMES, option("header_row", 0))
            + "column1, column2 and so on. "
            + other_layouts(_text(rows, delimiter), delimiter)
        )

    def _last_heading(self, above: list[int], end: int, name: str) -> int:
        """Find the last line that given names replace. A row of data must never pass for one."""
        last = -1
        for index in above:
            cells = self.rows[index].cells
            if self._is_heading(index) or (is_remark(cells) and last == index - 1):
                last = index
            elif any(map(_VALUE.fullmatch, cells)) and not any(map(_is_word, cells)):
                break  # a row that leaves off its last fields
        first = next(index for index in [*above, end] if index > last)
        cells = self.rows[first].cells
        headed = any(self._is_dense(row.cells) for row in self.rows[: last + 1])
        fits = self.used <= len(self._given) <= self.fields  # if not, that is the fault to name
        if fits and not headed and any(map(_is_word, cells)) and not self._has_level(first):
            raise self._names_or_data(first, name)
        return last

    def _names_or_data(self, index: int, name: str) -> DataError:
        line = self.rows[index].line
        header, none = option("header_row", line), option("header_row", 0)
        return DataError(
            f"Line {line} of {name} could hold column names or data. "
            + advice("Beside the names, give {} to replace it, or {} to keep it.", header, none)
        )
