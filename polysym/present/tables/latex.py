"""A grid as LaTeX that fits the page, with booktabs and amsmath alone.

A table that is too wide takes a smaller type, then continues in panels of columns; one that is
too long continues on further pages. Widths are in points at 10 pt.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from polysym.present.equation.width import width as math_width
from polysym.present.names import Dialect, latex_text, math_text
from polysym.present.tables.grid import Cell, Grid, Row, at_point

_SIZES = {"": 1.0, r"\small": 0.93, r"\footnotesize": 0.86}  # small type is cut wider
_GUTTER = 10.0
_WORDS_SHARE = 0.42  # of the page, past which a column of words wraps
_PAGE_LINES = 38  # of the 45 on an article's page
_LONGEST_WORD = 140.0
_MARKS = ("(", "-", "{<}", "0", "{,}")


@dataclass(frozen=True)
class Panel:
    """Some of a grid's columns with their widths, and the size of type at which they fit."""

    grid: Grid
    widths: tuple[float, ...]
    size: str


def as_latex(
    grid: Grid,
    width: float,
    dialect: Dialect = "portable",
    label: str | None = None,
    *,
    floating: bool = True,
) -> str:
    """Write a `table` for each page of each panel. Unless `floating`, they stay in their place."""
    caption, notes = prose(grid.caption), prose(" ".join(grid.notes))
    spare = _lines(grid.caption, width) + _lines(" ".join(grid.notes), 0.5 * width)
    room = max(_PAGE_LINES - spare, _PAGE_LINES // 2)
    parts = [(panel, page) for panel in panels(grid, width) for page in _pages(panel, room)]
    written = []
    for place, (panel, page) in enumerate(parts):
        lines = [r"\centering"]
        if place and (caption or label):
            lines.append(r"\tablename~\thetable\ (continued)\par\smallskip")
        elif caption or label:
            lines.append(rf"\caption{{{caption}}}" + (rf"\label{{{label}}}" if label else ""))
            lines.append(r"\smallskip")
        lines.append(rf"{panel.size}\setlength{{\tabcolsep}}{{{_GUTTER / 2:g}pt}}")
        # A box cannot break across pages, so very long notes follow the table instead.
        boxed = place == len(parts) - 1 and spare <= _PAGE_LINES // 2
        # Widths err on the wide side, and a note wider than its table would stretch it.
        span = max(0.45, 0.92 * min(1, _span(panel.widths) * _SIZES[panel.size] / width))
        lines += _tabular(page, panel.widths, notes * boxed, span)
        table = "\n".join(lines)
        floated = f"\\begin{{table}}[htbp]\n{table}\n\\end{{table}}"
        written.append(floated if floating else in_place("table", table))
        if floating and place % 12 == 11:
            written.append(r"\clearpage")  # LaTeX holds only so many floats
    if spare > _PAGE_LINES // 2:
        written.append(rf"{{\footnotesize\raggedright {notes}\par}}")
    return in_dialect("\n\n".join(written), dialect)


def prose(text: str, room: float = _LONGEST_WORD) -> str:
    """Escape running text for the Unicode dialect, and let words wider than `room` break."""
    return " ".join(
        r"\allowbreak{}".join(latex_text(piece, "unicode") for piece in _pieces(word, room))
        for word in unicodedata.normalize("NFC", text).split()
    )


def _pieces(word: str, room: float) -> list[str]:
    return [word] if words_width(word) <= room else list(word)


def in_dialect(latex: str, dialect: Dialect) -> str:
    """Respell for pdflatex the characters that it lacks, all of which stand in text mode."""
    if dialect == "unicode":
        return latex
    return re.sub(r"[^\x00-\x7f]", lambda found: latex_text(found[0]), latex)


def panels(grid: Grid, width: float) -> list[Panel]:
    """Split the columns into the fewest runs that fit, each with the names of the rows."""
    stubs = list(range(min(grid.stubs, 2)))
    widest = _WORDS_SHARE * width / max(len(stubs), 1) ** 0.5
    widths = [_column_width(grid, j, widest) for j in range(len(grid.header))]

    def runs(scale: float) -> list[list[int]]:
        found: list[list[int]] = [[]]
        for j in range(len(stubs), len(widths)):
            if found[-1] and scale * _span([widths[k] for k in (*stubs, *found[-1], j)]) > width:
                found.append([])
            found[-1].append(j)
        return found

    size = min(_SIZES, key=lambda size: len(runs(_SIZES[size])))
    chosen = [[*stubs, *run] for run in runs(_SIZES[size])]
    return [Panel(grid.only(run), tuple(widths[j] for j in run), size) for run in chosen]


def words_width(text: str) -> float:
    return math_width(math_text(text)) if text else 0.0


def _cell_width(cell: Cell) -> float:
    if cell.math.isascii() and cell.math:
        return math_width(cell.math)
    return words_width(cell.pretty) + (20 if cell.math else 0)  # for the spaces around operators


def _marks(cell: Cell) -> Counter[str]:
    """Count the kinds of character before a number's point. All digits have one width."""
    head = re.sub("[0-9]", "0", at_point(cell.math)[0])
    return Counter({mark: head.count(mark) for mark in _MARKS})


def _sides(cells: Sequence[Cell]) -> tuple[Counter[str], float]:
    """Return what covers every number up to its point, and the widest of what follows one."""
    numbers = [cell for cell in cells if cell.is_number]
    after = max((math_width(at_point(cell.math)[1]) for cell in numbers), default=0.0)
    return reduce(or_, map(_marks, numbers), Counter()), after


def _column_width(grid: Grid, j: int, widest: float) -> float:
    cells, title = grid.column(j), grid.header[j]
    others = max((_cell_width(cell) for cell in cells if not cell.is_number), default=0.0)
    if grid.is_numeric(j):  # an interval never wraps
        before, after = _sides(cells)
        numbers = math_width("".join(before.elements())) + after
        return max(numbers, min(others, 1.3 * widest), min(_cell_width(title), 90))
    return min(max(others, _cell_width(title)), widest)


def _span(widths: Sequence[float]) -> float:
    return sum(widths) + _GUTTER * 1.16 * (len(widths) - 1) + 2  # gutters do not shrink with type


def _lines(text: str, width: float) -> int:
    """Count the lines that `prose` takes in a column."""
    count, used = 1, 0.0
    for word in text.split():
        for piece in _pieces(word, width - 1):
            size = words_width(piece)
            count, used = (count + 1, size) if used + size > width else (count, used + size)
        used += words_width(" ")
    return count


def _pages(panel: Panel, room: int) -> Iterator[Grid]:
    """Cut the rows into pages, keeping a standard error with its estimate."""
    grid, first = panel.grid, 0

    def height(row: Row) -> int:
        cells = zip(row, panel.widths, strict=True)
        wrapped = ((c, w) for c, w in cells if not c.is_number and _cell_width(c) > w)
        return max((_lines(cell.pretty, width) for cell, width in wrapped), default=1)

    used = heading = height(grid.header)
    for i, row in enumerate(grid.body):
        follows = grid.stubs and not row[0].text and used < room + 2
        needed = height(row) + (len(grid.footer) if i == len(grid.body) - 1 else 0)
        if i > first and used + needed > room and not follows:
            yield replace(grid, body=grid.body[first:i], footer=())
            first, used = i, heading
        used += needed
    yield replace(grid, body=grid.body[first:]) if first else grid


def _tabular(grid: Grid, widths: Sequence[float], notes: str, span: float) -> list[str]:
    columns = range(len(widths))
    numeric = [grid.is_numeric(j) for j in columns]
    sides = [_sides(grid.column(j)) for j in columns]
    for (covering, after), width in zip(sides, widths, strict=True):
        # Centre the numbers under a heading that is wider than they are.
        covering["0"] += int((width - after - math_width("".join(covering.elements()))) / 10)
    kinds = ["r" if numeric[j] and not sides[j][1] else "l" for j in columns]

    def write(cell: Cell, j: int) -> str:
        covering, pointed = sides[j]
        text = f"${cell.math}$" if cell.math else latex_text(cell.pretty, "unicode")
        if cell.is_number:
            lacking = covering - _marks(cell)
            missing = "".join(mark * lacking[mark] for mark in _MARKS) if pointed else ""
            return rf"\phantom{{${missing}$}}{text}" if missing else text
        if _cell_width(cell) > widths[j]:
            side = r"\centering" if numeric[j] else r"\raggedright"
            text = prose(cell.pretty, widths[j] - 1)
            text = rf"\parbox[t]{{{widths[j] / 10:.1f}em}}{{{side} {text}\strut}}"
        edge, end = "@{}" * (j == 0), "@{}" * (j == len(widths) - 1)
        return rf"\multicolumn{{1}}{{{edge}c{end}}}{{{text}}}" if pointed and text else text

    def rows(cells: Sequence[Row]) -> list[str]:
        return [" & ".join(map(write, row, columns)).strip() + r" \\" for row in cells]

    lines = [rf"\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}", r"\toprule"]
    lines += [*rows([grid.header]), r"\midrule", *rows(grid.body)]
    lines += [r"\midrule", *rows(grid.footer)] if grid.footer else []
    lines.append(r"\bottomrule")
    if notes:  # as a row, so that they start where the rules do
        box = rf"\parbox[t]{{{span:.2f}\linewidth}}{{\footnotesize\raggedright {notes}}}"
        lines.append(rf"\multicolumn{{{len(widths)}}}{{@{{}}l@{{}}}}{{{box}}}")
    return [*lines, r"\end{tabular}"]


def in_place(kind: str, content: str) -> str:
    """Box a table or figure so that it keeps its numbered caption and does not float."""
    begin = rf"\begin{{minipage}}{{\linewidth}}\expandafter\def\csname @captype\endcsname{{{kind}}}"
    return f"\\begin{{center}}\n{begin}\n{content}\n\\end{{minipage}}\n\\end{{center}}"
