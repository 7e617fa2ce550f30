"""A grid as a spreadsheet: numbers as numbers, unrounded, and text that is never a formula."""

import csv
import math
import re
from pathlib import Path

from polysym.errors import require
from polysym.present.names import one_line
from polysym.present.tables.grid import Cell, Grid, runs
from polysym.present.tables.text import columns_taken

_NUMBER = re.compile(r"([(\[]?)(<?)-?[0-9]+((?:,[0-9]{3})*)\.?([0-9]*)(e-?[0-9]+)?(.*)")
_LARGEST_WHOLE = 10**15  # past which a spreadsheet would change an integer's digits


def write_csv(grid: Grid, path: Path) -> None:
    """Write one row of headings, and name every row in full, since brackets and stars are lost."""
    grid = grid.stacked().without_spans()

    def field(cell: Cell) -> float | str:
        if cell.value is not None and math.isfinite(cell.value):
            return cell.value
        text = cell.in_full or cell.pretty
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

    rows = [grid.header, *(row for row in grid.rows if row[0].role != "heading")]
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark
        csv.writer(file).writerows(map(field, row) for row in rows)


def write_xlsx(grid: Grid, path: Path) -> None:
    """Show the table as it is printed: number formats supply the rounding, brackets and stars."""
    book = require("openpyxl", "excel", "Writing .xlsx").Workbook()
    from openpyxl.styles import Alignment, Border, Side
    from openpyxl.utils import get_column_letter

    sheet, grid, line = book.active, grid.stacked(), Side("thin")
    sheet.title, sheet.sheet_view.showGridLines = "Table", False
    columns, at = range(len(grid.header)), 0
    widths = [
        min(60, 4 + max(columns_taken(cell.pretty) for cell in [title, *grid.column(j)]))
        for j, title in enumerate(grid.header)
    ]
    sides = ["center" if grid.is_numeric(j) and j >= grid.stubs else "left" for j in columns]

    def put(cell: Cell, span: range, side: str = "left", wrap: bool = False) -> None:
        target = sheet.cell(at, span.start + 1)
        is_whole, value = isinstance(cell.value, int), cell.value
        if value is not None and abs(value) < (_LARGEST_WHOLE if is_whole else math.inf):
            target.value, target.number_format = value, _format(cell.text)
        elif cell.pretty:
            target.value = cell.pretty
            target.data_type, target.quotePrefix = "s", True  # even if it starts with =
        target.alignment = Alignment(side, "top", wrap_text=wrap, indent=cell.role == "level")
        if len(span) > 1:
            sheet.merge_cells(None, at, span.start + 1, at, span.stop)

    def rule(span: range, edge: str) -> None:
        for j in span:
            sheet.cell(at, j + 1).border += Border(**{edge: line})

    def prose(text: str) -> None:
        put(Cell(pretty=one_line(text)), columns, wrap=True)
        sheet.row_dimensions[at].height = 15 * math.ceil(columns_taken(text) / sum(widths))

    if grid.caption:
        at += 1
        prose(grid.caption)
    for place, tier in enumerate((*grid.spans, grid.header)):
        at += 1
        single = [(cell, range(j, j + 1)) for j, cell in enumerate(tier)]
        for cell, span in single if tier is grid.header else runs(tier):
            put(cell, span, sides[span.start])
            rule(span if cell.text or tier is grid.header else range(0), "bottom")
        rule(range(0) if place else columns, "top")
    for rows in grid.sections:
        for row in rows:
            at += 1
            for j, cell in enumerate(row):
                put(cell, range(j, j + 1), sides[j])
        rule(columns, "bottom")
    if grid.notes:
        at += 1
        prose(" ".join(grid.notes))
    for j, width in enumerate(widths):
        sheet.column_dimensions[get_column_letter(j + 1)].width = width
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    book.save(path)


def _format(text: str) -> str:
    """Return the number format that shows a value as `text`.

    >>> _format("(0.015)"), _format("-1.20**"), _format("<0.001")
    ('"("0.000")";"("-0.000")"', '0.00"**";-0.00"**"', '[<0.001]"<0.001";0.000')
    """
    before, bound, groups, decimals, power, after = _NUMBER.fullmatch(text).groups()  # type: ignore[union-attr]
    digits = ("#,##0" if groups else "0") + ("." + "0" * len(decimals)) * bool(decimals)
    digits += "E+0" * bool(power)
    if bound:
        return f'[{text}]"{text}";{digits}'
    before, after = (f'"{mark}"' * bool(mark) for mark in (before, after))
    return f"{before}{digits}{after};{before}-{digits}{after}" if before or after else digits
