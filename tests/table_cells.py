"""Reading a table back as a reader sees it."""

import re
from decimal import Decimal

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--")
_NUMBER = re.compile(r"(-?[\d,]*\d(?:\.\d+)?)(?:×10(-?\d+))?")


def rows(table):
    """Return the cells of a table's Markdown, header first."""
    lines = [line for line in table.markdown().splitlines() if line.startswith("|")]
    del lines[1]
    cells = (line.replace("\\", "").replace("−", "-").split("|")[1:-1] for line in lines)
    return [[cell.strip() for cell in row] for row in cells]


def stubs(table):
    return [row[0] for row in rows(table)[1:] if row[0]]


def said(table):
    return " ".join(str(table).split())


def scale_of(label):
    """Return the name of a row, and the power of ten that its numbers are in units of."""
    if found := re.fullmatch(r"(.*) \(units of 10(.*)\)", label):
        return found[1], int(found[2].translate(_RAISED))
    if found := re.fullmatch(r"(.*)/(10+)([⁰¹²³⁴-⁹]*)", label):
        return found[1], -int(found[3].translate(_RAISED) or len(found[2]) - 1)
    return label, 0


def numbers(cell, scale=0):
    """Return a cell's numbers as decimals that remember their last digit."""
    found = _NUMBER.findall(cell.translate(_RAISED))
    return [
        Decimal(f"{digits.replace(',', '')}e{int(power or 0) + scale}") for digits, power in found
    ]


def is_rounded(printed, value):
    """Whether a value is within half a unit of the last printed digit, but for a double's error."""
    half = Decimal(5).scaleb(printed.as_tuple().exponent - 1)
    return abs(printed - Decimal(float(value))) <= half + abs(printed) * Decimal("1e-15")
