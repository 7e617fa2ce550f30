"""A table whose cells are already written out, ready for any format."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from polysym.present.names import one_line
from polysym.present.numbers import Style, format_number, format_p

DIGITS = 4
MOST_DIGITS = 12  # that a default ever shows

_WHOLE_PART = re.compile(r"\(?(?:<|\{<\})?[-−]?(?:[0-9,]|\{,\})*")


@dataclass(frozen=True)
class Cell:
    """Numbers line up at their points; other cells keep to one side."""

    text: str = ""  # for a terminal
    pretty: str = ""  # for a page
    math: str = ""  # LaTeX in the Unicode dialect; empty for words
    is_number: bool = False

    def within(self, before: str, after: str) -> "Cell":
        if not self.text:
            return self
        text, pretty, latex = (
            before + each + after for each in (self.text, self.pretty, self.math)
        )
        return Cell(text, pretty, latex, self.is_number)


Row = tuple[Cell, ...]
BLANK = Cell()


@dataclass(frozen=True)
class Grid:
    header: Row
    body: tuple[Row, ...]
    footer: tuple[Row, ...] = ()  # beneath a rule
    stubs: int = 1  # how many columns name the rows
    caption: str = ""
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.body + self.footer

    def column(self, j: int) -> list[Cell]:
        return [row[j] for row in self.rows]

    def is_numeric(self, j: int) -> bool:
        return any(row[j].is_number for row in self.rows)

    def only(self, columns: Sequence[int]) -> "Grid":
        def cut(rows: Iterable[Row]) -> tuple[Row, ...]:
            return tuple(tuple(row[j] for j in columns) for row in rows)

        (header,) = cut([self.header])
        footer = tuple(row for row in cut(self.footer) if any(cell.text for cell in row[1:]))
        return replace(self, header=header, body=cut(self.body), footer=footer)


def words(text: str, math: str = "") -> Cell:
    return Cell(one_line(text), one_line(text), math)


def number(value: float, digits: int = DIGITS, scientific: bool = False) -> Cell:
    """Write a number by significant digits. One that is not defined leaves its cell empty."""
    if math.isnan(value):
        return BLANK
    return _in_each_style(lambda style: format_number(value, digits, style, True, scientific))


def amount(
    value: float, digits: int | None, step: float = 0.0, fewest: int = DIGITS, ragged: bool = False
) -> Cell:
    """Write `digits`, or else those that resolve `step`. A ragged column takes powers of ten."""
    unit = 10.0 ** math.floor(math.log10(abs(value))) if ragged and 1 < abs(value) < 1e6 else 1
    return number(value, digits or resolving(value / unit, step / unit, fewest), ragged)


def p_value(value: float, digits: int = 3) -> Cell:
    if math.isnan(value):
        return BLANK
    return _in_each_style(lambda style: format_p(value, digits, style))


def whole(value: float, grouped: bool = False) -> Cell:
    if math.isnan(value):
        return BLANK
    text = f"{int(value):,}" if grouped else str(int(value))
    return Cell(text, text.replace("-", "−"), text.replace(",", "{,}"), True)


def share(value: float, digits: int = DIGITS) -> Cell:
    """Write an R², with the digits that it takes not to round up to 1."""
    return number(value, resolving(0.9, 1 - value, digits, 1) if value > 0.9 else digits)


def resolving(value: float, step: float = 0.0, fewest: int = DIGITS, places: int = 2) -> int:
    """Return the digits of `value` that reach `places` digits into `step`, such as its error.

    >>> resolving(2005.37, 0.021), resolving(2005.37, 300.0), resolving(1.0, 1e-16)
    (7, 4, 4)
    """
    if 1 < abs(value) < 1e6:  # 613893 reads better than 613900
        fewest = max(fewest, len(str(int(abs(value)))))
    if not (value and step > 0 and math.isfinite(value) and math.isfinite(step)):
        return fewest
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(step)) + places
    # A step that small is rounding noise.
    return fewest if needed > MOST_DIGITS + places + 1 else max(fewest, min(needed, MOST_DIGITS))


def is_ragged(values: Iterable[float]) -> bool:
    """Whether a column has both long whole parts and long fractions, and so needs powers of ten."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    return bool(sizes) and max(sizes) >= max(1e3, 1e7 * min(sizes))


def at_point(text: str) -> tuple[str, str]:
    """Split a written number where its whole part ends."""
    end = _WHOLE_PART.match(text).end()  # type: ignore[union-attr]
    return text[:end], text[end:]


def _in_each_style(write: Callable[[Style], str]) -> Cell:
    return Cell(write("text"), write("unicode"), write("latex"), True)
