"""A table whose cells are already written out, ready for any format."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from polysym.present.names import one_line

_WHOLE_PART = re.compile(r"[(\[]?(?:<|\{<\})?[-−]?(?:[0-9]|(?:,|\{,\})(?=[0-9]))*")


@dataclass(frozen=True)
class Cell:
    """Numbers line up at their points, and other cells are centred among them."""

    text: str = ""  # for a terminal
    pretty: str = ""  # for a page
    math: str = ""  # LaTeX in the Unicode dialect; empty for words
    is_number: bool = False
    value: float | None = None  # unrounded, for a spreadsheet
    limits: tuple["Cell", ...] = ()  # of an interval
    # A row's first cell says whether it heads a category, is one of its levels, or continues a row.
    role: Literal["", "heading", "level", "beneath"] = ""
    in_full: str = ""  # what it stands for, where no heading or bracket can say so

    def within(self, before: str, after: str) -> "Cell":
        if not self.text:
            return self
        text, pretty = (before + each + after for each in (self.text, self.pretty))
        return replace(
            self, text=text, pretty=pretty, math=self.math and before + self.math + after
        )

    @property
    def is_figure(self) -> bool:
        """Whether it is a typeset number, lined up or centred."""
        return self.value is not None and bool(self.math)

    def centred(self) -> "Cell":
        return replace(self, is_number=False)


Row = tuple[Cell, ...]
BLANK = Cell()


@dataclass(frozen=True)
class Grid:
    header: Row
    body: tuple[Row, ...]
    footers: tuple[tuple[Row, ...], ...] = ()  # each beneath a rule
    stubs: int = 1  # how many columns name the rows
    caption: str = ""
    notes: tuple[str, ...] = ()
    spans: tuple[Row, ...] = ()  # above the header; equal neighbours are one heading

    @property
    def sections(self) -> list[tuple[Row, ...]]:
        return [rows for rows in (self.body, *self.footers) if rows]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections for row in rows]

    def column(self, j: int) -> list[Cell]:
        """Return the cells that a column must hold: a category's heading runs across them all."""
        return [row[j] for row in self.rows if row[0].role != "heading"]

    def is_numeric(self, j: int) -> bool:
        return any(cell.is_figure or cell.limits for cell in self.column(j))

    def only(self, columns: Sequence[int]) -> "Grid":
        """Keep some columns, and the rows in which they hold something."""

        def cut(rows: Iterable[Row]) -> tuple[Row, ...]:
            return tuple(tuple(row[j] for j in columns) for row in rows)

        def filled(rows: Iterable[Row]) -> tuple[Row, ...]:
            kept: list[Row] = []
            for row in reversed(cut(rows)):
                heads = row[0].role == "heading" and kept and kept[-1][0].role == "level"
                if heads or any(cell.text for cell in row[self.stubs :]):
                    kept.append(row)
            return tuple(reversed(kept))

        if len(columns) == len(self.header):
            return self
        body, *footers = map(filled, (self.body, *self.footers))
        (header,) = cut([self.header])
        return replace(
            self, header=header, body=body, footers=tuple(footers), spans=cut(self.spans)
        )

    def stacked(self, longest: int = 0) -> "Grid":
        """Give each limit of an interval a row of its own, if it has over `longest` characters."""

        def split(row: Row) -> list[Row]:
            if not any(cell.limits and len(cell.pretty) > longest for cell in row):
                return [row]
            return [
                (
                    replace(row[0], in_full=f"{row[0].in_full} {side}"),
                    *(c.limits[k].within(*marks) if c.limits else BLANK for c in row[1:]),
                )
                for k, (side, marks) in enumerate({"lower": ("[", ","), "upper": ("", "]")}.items())
            ]

        return self._with_rows(split)

    def with_stubs(self, stubs: Iterable[Cell]) -> "Grid":
        """Give the body's rows other names."""
        rows = zip(stubs, self.body, strict=True)
        return replace(self, body=tuple((stub, *row[1:]) for stub, row in rows))

    def centred(self) -> "Grid":
        """Centre the numbers, which is narrower where some are large and others small."""
        return self._with_rows(lambda row: [tuple(map(Cell.centred, row))])

    def _with_rows(self, change: Callable[[Row], list[Row]]) -> "Grid":
        body, *footers = (
            tuple(part for row in rows for part in change(row))
            for rows in (self.body, *self.footers)
        )
        return replace(self, body=body, footers=tuple(footers))

    def without_spans(self) -> "Grid":
        """For formats with one row of headings, put a span in them or, if it is named, in a row."""
        named = [(words(tier[0].in_full), *tier[1:]) for tier in self.spans if tier[0].in_full]
        tiers = [*(tier for tier in self.spans if not tier[0].in_full), self.header]
        titles = (
            ": ".join(c.pretty for c in cells if c.pretty) for cells in zip(*tiers, strict=True)
        )
        footers = (*self.footers[:-1], tuple(named), *self.footers[-1:])
        return replace(self, header=tuple(map(words, titles)), footers=footers, spans=())


def runs(tier: Row) -> list[tuple[Cell, range]]:
    """Return each spanning heading, or gap between them, with its columns."""
    found = ((cell, list(js)) for cell, js in groupby(range(len(tier)), tier.__getitem__))
    return [(cell, range(js[0], js[-1] + 1)) for cell, js in found]


def stay_together(row: Row, following: Row) -> bool:
    """Whether no page may break between two rows."""
    return row[0].role == "heading" or following[0].role == "beneath"


def words(text: str, math: str = "") -> Cell:
    return Cell(one_line(text), one_line(text), math)


def at_point(text: str) -> tuple[str, str]:
    """Split a written number where its whole part ends."""
    end = _WHOLE_PART.match(text).end()  # type: ignore[union-attr]
    return text[:end], text[end:]
