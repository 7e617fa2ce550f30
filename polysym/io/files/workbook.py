"""A sheet of a workbook. Its cells are spelt as text, to be read by the rules of a text file."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Sequence
from functools import reduce
from typing import IO, Any

import pyarrow as pa

from polysym.errors import DataError, LimitError, listing, require
from polysym.io.files import layout, summaries
from polysym.io.files.location import Location
from polysym.io.files.options import Options, option
from polysym.io.files.source import Batch, Batches, Parse, Row

MAX_CELLS = 50_000_000


class WorkbookSource:
    """An xlsx, xls, xlsb or ods file."""

    delimiter: str | None = None
    hint = ""

    def __init__(self, location: Location, options: Options) -> None:
        sheet, grid = _choose_sheet(location, options.sheet)
        self._name = f"sheet {sheet!r} of {location.name}"
        self.size_bytes = location.path.stat().st_size
        mark = options.decimal or "."
        rows = [Row(n + 1, [_spell(cell, mark) for cell in cells]) for n, cells in enumerate(grid)]
        count = (options.header_row or 0) + layout.SAMPLE_ROWS
        found = layout.find_layout(rows[:count], self._name, options, None)
        rows = rows[found.first_line - 1 :]
        end = summaries.end_of_data(rows, len(found.names), self._name, options)
        self._rows = list(summaries.observations(rows[:end], found, self._name, options))
        self.header = found.names
        self.sample: list[list[str]] | None = [
            row.cells for row in self._rows[: layout.SAMPLE_ROWS]
        ]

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
    while piece := sheet.read(1 << 20):
        text = text[-200:] + piece
        found = re.findall(rb'<c r="([A-Za-z]+)(\d+)"[^<>]*><[vif]', text)
        for letters in {column.upper() for column, _ in found}:
            width = max(width, reduce(lambda n, letter: 26 * n + letter - ord("@"), letters[:9], 0))
        height = max([height, *(int(row) for _, row in found)])
    return width * height


def _choose_sheet(location: Location, sheet: str | None) -> tuple[str, list[list[Any]]]:
    """Load the sheet that is named, or the only visible one that holds a table."""
    calamine = require("python_calamine", "excel", "Reading a workbook")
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
        # It warns of a change in how it loads merged cells, which are of no use here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            grids = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in names
                if sheet is None or name.casefold() == sheet.casefold()
            }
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
            f"Choose one, as in {option('sheet', tables[0])}."
        )
    return tables[0], grids[tables[0]]


def _spell(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
            text += "0"  # so that 1.234 is never taken for a thousand and more
        return text.replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        minutes, micro = divmod(abs(cell) // datetime.timedelta(microseconds=1), 60_000_000)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{micro / 1e6:09.6f}"
    return str(cell).strip()
