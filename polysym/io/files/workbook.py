"""A sheet of a workbook. Its cells are spelt as text, to be read by the rules of a text file."""

import datetime
import re
import warnings
import zipfile
from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa
import python_calamine as calamine

from polysym.errors import DataError, LimitError, advice, listing
from polysym.io.files import layout, total_rows
from polysym.io.files.location import Location
from polysym.io.files.source import Batch, Batches, FileSource, Parse, Row
from polysym.io.options import FileOptions, option
from polysym.io.text import numbers

MAX_CELLS = 50_000_000

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # first and last (row, column), from 0


class WorkbookSource(FileSource):
    """An xlsx, xls, xlsb or ods file."""

    def __init__(self, location: Location, options: FileOptions) -> None:
        sheet, grid, merged = _choose_sheet(location, options.sheet)
        self._name = f"sheet {sheet!r} of {location.name}"
        mark = options.decimal or "."
        commas = any(numbers.may_have_comma_mark(cell) for cells in grid for cell in cells)
        rows = [
            Row(n + 1, [_spell(cell, mark, commas) for cell in cells])
            for n, cells in enumerate(grid)
        ]
        if options.comment:
            rows = [row for row in rows if not "".join(row.cells).startswith(options.comment)]
        count = (options.header_row or options.skip or 0) + layout.SAMPLE_ROWS
        found = layout.find_layout(rows[:count], self._name, options, None)
        rows = [row for row in rows if row.line >= found.first_line]
        end = total_rows.end_of_data(rows, len(found.names), self._name, options)
        _fill_merged(rows[:end], merged)
        self._rows = list(total_rows.observations(rows[:end], found, self._name, options))
        self.header = found.names
        self.sample = [row.cells for row in self._rows[: layout.SAMPLE_ROWS]]

    def batches(self, positions: Sequence[int], parse: Parse | None = None) -> Batches:
        rows = self._rows
        if rows:
            yield Batch(
                [
                    pa.chunked_array([[row.cells[n] for row in rows]], pa.string())
                    for n in positions
                ],
                lambda index: f"line {rows[index].line} of {self._name}",
                1.0,
                rows[-1].cells,
            )


def _fill_merged(rows: list[Row], merged: Merged) -> None:
    """Give a cell that is merged down a column to each of its rows that holds anything else."""
    lines = [row.line for row in rows]
    for (top, column), (bottom, _) in merged:
        span = rows[bisect_left(lines, top + 1) : bisect_left(lines, bottom + 2)]
        for row in span[1:]:
            if span[0].line == top + 1 and column < len(row.cells) and any(row.cells):
                row.cells[column] = span[0].cells[column]


def _merged_in_ods(location: Location, sheet: str) -> Merged:
    """List the merged cells of an ods sheet, which calamine does not."""
    table = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    merged: Merged = []
    name, row, column = None, 0, 0
    with zipfile.ZipFile(location.path) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            tag = element.tag.removeprefix(table)
            if event == "start":
                if tag == "table":
                    name, row = element.get(f"{table}name"), 0
            elif tag in ("table-cell", "covered-table-cell"):
                height = int(element.get(f"{table}number-rows-spanned", 1))
                if height > 1 and name == sheet:
                    merged.append(((row, column), (row + height - 1, column)))
                column += int(element.get(f"{table}number-columns-repeated", 1))
            elif tag == "table-row":
                row, column = row + int(element.get(f"{table}number-rows-repeated", 1)), 0
                element.clear()
    return merged


def _check_span(location: Location) -> None:
    """Refuse an xlsx sheet with a value so far out that its cells would fill memory."""
    if not zipfile.is_zipfile(location.path):
        return
    with zipfile.ZipFile(location.path) as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                with archive.open(member) as sheet:
                    cells = _span(sheet)
                if cells > MAX_CELLS:
                    raise LimitError(
                        f"A sheet of {location.name} spans {cells:,} cells, and the limit is "
                        f"{MAX_CELLS:,}. Clear any cells far from the table, or export CSV."
                    )


def _span(sheet: IO[bytes]) -> int:
    """Count the cells from A1 to the farthest values. A sheet's stated size cannot be trusted."""
    width, height, text = 0, 0, b""
    while chunk := sheet.read(1 << 20):
        text = text[-200:] + chunk
        found = re.findall(rb'<c r="([A-Za-z]+)(\d+)"[^<>]*><[vif]', text)
        for letters in {column.upper() for column, _ in found}:
            width = max(width, reduce(lambda n, letter: 26 * n + letter - ord("@"), letters[:9], 0))
        height = max([height, *(int(row) for _, row in found)])
    return width * height


def _choose_sheet(location: Location, sheet: str | None) -> tuple[str, list[list[Any]], Merged]:
    """Load the sheet that is named, or the only visible one that holds a table."""
    _check_span(location)
    try:
        with location.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        names = [
            about.name
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (about.visible == calamine.SheetVisibleEnum.Visible or sheet is not None)
        ]
        # Older versions lack the argument that newer ones ask for, to load merged cells.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = {
                name: book.get_sheet_by_name(name)
                for name in names
                if sheet is None or name.casefold() == sheet.casefold()
            }
        grids = {name: each.to_python(skip_empty_area=False) for name, each in sheets.items()}
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the reader is not an Exception
        raise location.damaged(error) from error
    if not grids:
        raise DataError(f"There is no sheet {sheet!r} in {location.name}. It has {listing(names)}.")
    filled = {
        name: [sum(cell != "" for cell in cells) for cells in grid] for name, grid in grids.items()
    }
    tables = [name for name in grids if sum(count > 1 for count in filled[name]) > 1]
    tables = tables or [name for name in grids if any(filled[name])] or list(grids)[:1]
    if len(tables) > 1:
        raise DataError(
            f"The sheets {listing(tables)} of {location.name} each hold a table. "
            + advice("Choose one, as in {}.", option("sheet", tables[0]))
        )
    name = tables[0]
    is_ods = (
        zipfile.is_zipfile(location.path) and zipfile.Path(location.path, "content.xml").exists()
    )
    try:
        merged = _merged_in_ods(location, name) if is_ods else sheets[name].merged_cell_ranges
    except Exception as error:
        raise location.damaged(error) from error
    return name, grids[name], merged or []


def _spell(cell: object, decimal: str, among_commas: bool) -> str:
    if isinstance(cell, float):
        return numbers.spell(cell, among_commas).replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        minutes, micro = divmod(abs(cell) // datetime.timedelta(microseconds=1), 60_000_000)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{micro / 1e6:09.6f}"
    return str(cell).strip()
