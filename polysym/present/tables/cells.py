"""Numbers as cells: plain decimals wherever they read well, and one precision for those that belong
together. `places` counts decimals of the number itself, whatever power of ten it is shown with.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal

from polysym.present.numbers import Style, format_number, format_p, power_of_ten, round_significant
from polysym.present.tables.grid import BLANK, Cell

DIGITS = 4
MOST_DIGITS = 12  # that a default ever shows
PLAIN = range(-4, 9)  # the powers of ten at which a number reads well without one
_STYLES: tuple[Style, ...] = ("text", "unicode", "latex")


def magnitude(value: float) -> int:
    return Decimal(repr(float(value))).adjusted()


def sizes_of(values: Iterable[float]) -> list[float]:
    return [abs(value) for value in values if value and math.isfinite(value)]


def places_for(value: float, digits: int) -> int:
    """Return the decimals that show so many significant digits; negative for tens or more."""
    return digits - 1 - round_significant(value, digits).adjusted()


def exponent_for(values: Iterable[float], scale: int = 0) -> int:
    """Return the power of ten that numbers share once divided by 10**scale; 0 if they need none."""
    sizes = sizes_of(values)
    exponent = magnitude(max(sizes)) - scale if sizes else 0
    return 0 if exponent in PLAIN else exponent


def fixed(value: float, places: int, exponent: int = 0, scale: int = 0) -> Cell:
    """Write a number in units of 10**scale, with a further power of ten if `exponent` is not 0.

    >>> fixed(10.8131, 2).text, fixed(-4e-5, 3).text, fixed(5.6e-9, 10, -7).pretty
    ('10.81', '0.000', '0.056×10⁻⁷')
    """
    if not math.isfinite(value):
        return number(value)
    sign, figures, power = Decimal(value).as_tuple()  # exact, so that it is rounded only once
    shown = Decimal((sign, figures, int(power) - scale - exponent))
    digits = f"{shown:z.{max(places + scale + exponent, 0)}f}"
    text, pretty, latex = (digits + power_of_ten(exponent, s) * bool(exponent) for s in _STYLES)
    return Cell(text, pretty.replace("-", "−"), latex, True, float(shown.scaleb(exponent)))


def number(value: float, digits: int = DIGITS) -> Cell:
    """Write a number by significant digits. One that is not defined leaves its cell empty."""
    if math.isnan(value):
        return BLANK
    text, pretty, latex = (format_number(value, digits, style, True) for style in _STYLES)
    return Cell(text, pretty, latex, True, value)


def amount(value: float, digits: int = DIGITS) -> Cell:
    """Write significant digits, and never round the whole part: 613893 reads better than 613900."""
    if not sizes_of([value]):
        return number(value)
    exponent = exponent_for([value])
    return fixed(value, places_for(value, digits), exponent)


def column(values: Sequence[float], least: int = 3, most: int = 7, step: float = 0.0) -> list[Cell]:
    """Write numbers to the same decimals, so that their column does not zigzag.

    The largest has from 4 to `most` digits, as it takes to give the smallest `least`, and more
    if it takes more to show a change of `step`.

    >>> [cell.text for cell in column([46330.0, 58.34, 0.5271], least=2)]
    ['46330.00', '58.34', '0.53']
    """
    if not (sizes := sizes_of(values)):
        return [number(value) for value in values]
    top = max(sizes)
    places = max(places_for(top, DIGITS), min(places_for(min(sizes), least), places_for(top, most)))
    if sizes_of([step]) and places_for(step, 1) <= places_for(top, MOST_DIGITS):  # not noise
        places = max(places, places_for(step, 1))
    exponent = exponent_for(sizes)
    return [fixed(value, places, exponent) for value in values]


def ratio(value: float, places: int = 2) -> Cell:
    """Write a test statistic or a criterion, which is read by its decimals whatever its size."""
    return fixed(value, places) if abs(value) < 10.0**PLAIN.stop else number(value)


def p_value(value: float, exact: bool = False) -> Cell:
    if math.isnan(value):
        return BLANK
    if exact or value < 0.001:
        smallest = {} if exact else {"smallest": 0.001}
        text, pretty, latex = (format_p(value, 3, style, **smallest) for style in _STYLES)
        return Cell(text, pretty, latex, True, value)
    return fixed(value, 3)


def whole(value: float, grouped: bool = False) -> Cell:
    if math.isnan(value):
        return BLANK
    text = f"{int(value):,}" if grouped else str(int(value))
    return Cell(text, text.replace("-", "−"), text.replace(",", "{,}"), True, int(value))


def shares(values: Sequence[float], places: int = 3) -> list[Cell]:
    """Write R²s, with the decimals that it takes to show how far the best falls short of 1."""
    places = max(places, 2)
    if gaps := [1 - value for value in values if 10.0**-MOST_DIGITS < 1 - value < 0.01]:
        places = max(places, places_for(min(gaps), 2))
    return [ratio(value, places) for value in values]


def interval(lower: Cell, upper: Cell) -> Cell:
    if not upper.text:  # there is none, or a word stands for it
        return lower.within("[", "]")
    text, pretty = f"{lower.text}, {upper.text}", f"{lower.pretty}, {upper.pretty}"
    latex = lower.math and rf"{lower.math},\ {upper.math}"
    return Cell(text, pretty, latex, limits=(lower, upper)).within("[", "]")


def starred(cell: Cell, count: int) -> Cell:
    """Add stars, which stand clear of an exponent."""
    if not count:
        return cell
    stars, gap = "*" * count, "×" in cell.pretty
    text, pretty = (each + " " * gap + stars for each in (cell.text, cell.pretty))
    latex = cell.math + r"\ " * gap + f"{{}}^{{{stars}}}"
    return replace(cell, text=text, pretty=pretty, math=latex)
