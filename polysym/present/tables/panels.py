"""Fitting a grid to a page. Widths are in points at 10 pt, in Computer Modern.

A wide table takes smaller type, narrower gutters and wrapped headings, then stacks its intervals
and centres its numbers, and only then continues in panels of columns. A long one takes smaller
type if that saves a page.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from polysym.present.equation.width import width as math_width
from polysym.present.names import math_text
from polysym.present.tables.grid import Cell, Grid, Row, at_point, runs, stay_together


class Size(NamedTuple):
    command: str
    points: float
    scale: float  # of widths: small type is cut wider
    line: float
    gutter: float


_NORMAL = Size("", 10, 1.0, 12, 12)
_SMALL = Size(r"\small", 9, 0.93, 11, 8)
_FOOTNOTE = Size(r"\footnotesize", 8, 0.87, 9.5, 5)
_LAST_RESORTS = [
    Size(r"\scriptsize", 7, 0.83, 8, 3),
    Size(r"\fontsize{6}{7}\selectfont", 6, 0.78, 7, 3),
]
# In order of preference, with the width below which a row's name is not wrapped.
_SETTINGS = [(_NORMAL, 145), (_SMALL, 145), (_FOOTNOTE, 110), (_FOOTNOTE, 75)]
_LONGEST_WORD = 59.0  # "Observations"
_WORDS_SHARE = 0.42  # of the page, past which a column of words wraps
_RULE, _PADDING = 6.0, 2.0  # heights: a rule with its space; the space after a standard error
_LONGEST_TITLE = 90.0
INDENT = 10.0
MARKS = ("(", "[", "-", "{<}", "0", "{,}")


@dataclass(frozen=True)
class Panel:
    """Some of a grid's columns with their widths, and the size of type at which they fit."""

    grid: Grid
    widths: tuple[float, ...]
    size: Size

    def span(self, columns: range | None = None) -> float:
        widths = self.widths if columns is None else self.widths[columns.start : columns.stop]
        return sum(widths) + self.size.gutter / self.size.scale * (len(widths) - 1)

    def height(self, row: Row) -> float:
        if row[0].role == "heading":
            return self.size.line * _cell_lines(row[0], self.span())
        tallest = max(map(_cell_lines, row, self.widths))
        return self.size.line * tallest + _PADDING * (row[0].role == "beneath")

    @property
    def head(self) -> float:
        """The height of the headings and of all the rules."""
        tiers = (max(_cell_lines(c, self.span(js)) for c, js in runs(t)) for t in self.grid.spans)
        rules = len(self.grid.spans) + len(self.grid.sections) + 2
        return self.size.line * sum(tiers) + self.height(self.grid.header) + _RULE * rules


def panels(grid: Grid, width: float, height: float) -> list[Panel]:
    """Split the columns into the fewest runs that fit, each with the names of the rows."""
    figures = (len(cell.pretty) for row in grid.rows for cell in row if cell.is_figure)
    narrow = grid.stacked(max(figures, default=0) + 2)
    tries = [(grid, *setting) for setting in _SETTINGS]
    if narrow != grid:
        tries += [(narrow, *setting) for setting in _SETTINGS[1:]]
    tries += [(narrow.centred(), *setting) for setting in _SETTINGS[2:]]
    found = []
    for each, size, least in tries:
        found.append(split := _split(each, width, size, least))
        must_continue = len(each.rows) * _FOOTNOTE.line > height
        is_short = split[0].head + sum(map(split[0].height, each.rows)) <= height
        if len(split) == 1 and (must_continue or is_short):
            return split
    best = min(found, key=len)
    # The smallest type is worth reading only if it keeps every column in view.
    tiny = (_split(narrow.centred(), width, size, _LONGEST_WORD) for size in _LAST_RESORTS)
    return best if len(best) == 1 else next((split for split in tiny if len(split) == 1), best)


def _split(grid: Grid, width: float, size: Size, least: float) -> list[Panel]:
    stubs, room = list(range(min(grid.stubs, 4))), (width - 2) / size.scale
    widest, gutter = _WORDS_SHARE * width / max(len(stubs), 1) ** 0.5, size.gutter / size.scale
    tight = size.points <= _FOOTNOTE.points
    widths = [_column_width(grid, j, widest, tight) for j in range(len(grid.header))]
    natural = widths[0]
    if stubs == [0] and not grid.is_numeric(0):
        natural = _column_width(grid, 0, 0.6 * room, tight)
        widths[0] = min(widths[0], least)

    def spare(run: Sequence[int]) -> float:
        return room + gutter - sum(widths[k] + gutter for k in (*stubs, *run))

    found: list[list[int]] = [[]]
    for j in range(len(stubs), len(widths)):
        if found[-1] and spare([*found[-1], j]) < 0:
            follows = found[-1][1:] and grid.header[j].text == "Std. error"  # its estimate
            found.append([found[-1].pop()] if follows else [])
        found[-1].append(j)
    split = []
    for run in found:
        own = [widths[j] for j in (*stubs, *run)]
        own[0] = min(natural, own[0] + max(spare(run), 0)) if stubs else own[0]
        split.append(Panel(grid.only([*stubs, *run]), tuple(own), size))
    return split


def pages(panel: Panel, height: float, notes: float) -> Iterator[Grid]:
    """Cut the rows into full pages. The last has the footers, and `notes` points to spare."""
    grid, body = panel.grid, panel.grid.body
    ending = notes + sum(map(panel.height, grid.rows[len(body) :]))
    starts = [i for i in range(len(body)) if not (i and stay_together(body[i - 1], body[i]))]
    page: list[Row] = []
    used, heading = panel.head, None
    for start, stop in zip(starts, [*starts[1:], len(body)], strict=False):
        needed = sum(map(panel.height, body[start:stop])) + ending * (stop == len(body))
        if page and used + needed > height:
            yield replace(grid, body=tuple(page), footers=())
            page = [heading] if heading and body[start][0].role == "level" else []
            used = panel.head + sum(map(panel.height, page))
        heading = body[start] if body[start][0].role == "heading" else heading
        page += body[start:stop]
        used += needed
    yield replace(grid, body=tuple(page))


@lru_cache(maxsize=4096)
def words_width(text: str) -> float:
    return math_width(math_text(text)) if text else 0.0


@lru_cache(maxsize=4096)
def cell_width(cell: Cell) -> float:
    if cell.math.isascii() and cell.math:
        return math_width(cell.math)
    spaces = 20 if cell.math else 0  # around operators
    return words_width(cell.pretty) + spaces + INDENT * (cell.role == "level")


def pieces(word: str, room: float) -> list[str]:
    """Let a word that is wider than `room` break anywhere."""
    return [word] if words_width(word) <= room else list(word)


def lines(text: str, width: float) -> int:
    """Count the lines that text takes in a column."""
    count, used = 1, 0.0
    for word in text.split():
        for piece in pieces(word, width - 1):
            size = words_width(piece)
            count, used = (count + 1, size) if used + size > width else (count, used + size)
        used += words_width(" ")
    return count


def _cell_lines(cell: Cell, width: float) -> int:
    if cell.is_figure or cell_width(cell) <= width:
        return 1
    return lines(cell.pretty, width - INDENT * (cell.role == "level"))


def marks(cell: Cell) -> Counter[str]:
    """Count the kinds of character before a number's point. All digits have one width."""
    head = re.sub("[0-9]", "0", at_point(cell.math)[0])
    return Counter({mark: head.count(mark) for mark in MARKS})


def sides(cells: Sequence[Cell]) -> tuple[Counter[str], float]:
    """Return what covers every number up to its point, and the widest of what follows one."""
    numbers = [cell for cell in cells if cell.is_number]
    after = max((math_width(at_point(cell.math)[1]) for cell in numbers), default=0.0)
    return reduce(or_, map(marks, numbers), Counter()), after


def _column_width(grid: Grid, j: int, widest: float, tight: bool) -> float:
    cells, title = grid.column(j), grid.header[j]
    others = max((cell_width(cell) for cell in cells if not cell.is_number), default=0.0)
    if not grid.is_numeric(j):
        return min(max(others, cell_width(title)), widest)
    covering, after = sides(cells)
    numbers = math_width("".join(covering.elements())) + after
    spanning = [cell for tier in grid.spans for cell, js in runs(tier) if js == range(j, j + 1)]
    if tight:  # words wrap, but an interval never does
        texts = [title, *spanning, *(cell for cell in cells if not (cell.is_number or cell.math))]
        heading = max((words_width(w) + 1.5 for c in texts for w in c.pretty.split()), default=0.0)
        others = max((cell_width(c) for c in cells if c.math and not c.is_number), default=0.0)
    else:
        heading = max(map(cell_width, [title, *spanning]))
    figures = max((cell_width(cell) for cell in cells if cell.is_figure), default=0.0)
    return max(numbers, figures, min(others, 1.3 * widest), min(heading, _LONGEST_TITLE))
