"""Notice numbers such as -999 that stand for a missing value, in a file or a table.

A code is a round or all-nines number at one end of its column, far from the other values. So a
column is summed up by its two ends, which costs a minimum and a maximum for each block of rows.
The verdict does not depend on where the blocks are cut.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

_FIRST = 1000  # values in which the distinct ones are counted
_NINES = re.compile(r"-?(9+\.?9*|9+[78])")
_ROUND = re.compile(r"-?[1-9](00+|e\+\d+)")


class Suspect(NamedTuple):
    """A value that may be a code, and the range of the values that are not."""

    code: str
    rows: int
    low: float
    high: float
    clear: bool  # enough to refuse a file

    @property
    def number(self) -> float:
        return int(self.code) if self.code.lstrip("-").isdigit() else float(self.code)

    def __str__(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        return f"{self.code} in {rows}, and otherwise runs from {self.low:g} to {self.high:g}"


def could_be_code(value: float) -> bool:
    """Tell whether a number is written as codes are.

    >>> [value for value in (-999, 99.9, 98, -200, -1, 0, 20, 0.99) if could_be_code(value)]
    [-999, 99.9, 98, -200, -1]
    """
    text = _spell(value)
    return value == -1 or bool(_NINES.fullmatch(text) or _ROUND.fullmatch(text))


def _spell(value: float) -> str:
    """Write a number as briefly as it was typed, even if it has since been a float32."""
    short = float(f"{value:.6g}")
    if abs(value) < 1e38 and float(np.float32(short)) == value:
        value = short
    return repr(float(value)).removesuffix(".0")


class ColumnEnds:
    """The least and greatest values of a column, down to the first that could not be a code."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()  # of candidates
        self._low, self._high = np.inf, -np.inf  # of the other values
        self._first = np.empty(0)

    def add(self, values: np.ndarray) -> None:
        """Take in a block of numbers, with NaN for those known to be missing."""
        if len(self._first) < _FIRST:
            self._first = np.concatenate([self._first, values[: _FIRST - len(self._first)]])
        for extreme in (np.fmin, np.fmax):
            while len(values) and not np.isnan(end := float(extreme.reduce(values))):
                if self._low <= end <= self._high or not could_be_code(end):
                    self._low, self._high = min(self._low, end), max(self._high, end)
                    break
                others = values[values != end]
                self._counts[end] += len(values) - len(others)
                values = others

    def spans(self, value: float) -> bool:
        """Tell whether a value is in the column or within its range."""
        return self._low <= value <= self._high or value in self._counts

    def suspects(self) -> list[Suspect]:
        """Judge the candidates from the inside out. One that passes widens the range."""
        low, high, found = self._low, self._high, []
        if low > high and self._counts:  # as in 100, 200, 300, -999
            low = high = sorted(self._counts)[len(self._counts) // 2]
        for value in sorted(self._counts, key=lambda value: max(low - value, value - high)):
            if low <= value <= high:
                continue
            clear = self._verdict(value, low, high)
            if clear is None:
                low, high = min(low, value), max(high, value)
            else:
                found.append((value, clear))
        return [Suspect(_spell(v), self._counts[v], low, high, clear) for v, clear in found[::-1]]

    def _verdict(self, value: float, low: float, high: float) -> bool | None:
        """Return True for a clear code, False for a doubtful one, and None for a measurement."""
        others = self._first[(self._first >= low) & (self._first <= high)]
        levels, rows = len(np.unique(others)), self._counts[value]
        if low == high:
            return None
        gap = max(low - value, value - high) / (high - low)
        only_negative = value < 0 <= low
        if value == -1:  # in a designed experiment it is a level, as frequent as the next
            balanced = (self._first == -1).sum() == (others == low).sum() and low <= 1
            doubtful = only_negative and rows > 1 and levels >= 5 and high >= 5 and not balanced
            return False if doubtful else None
        text = _spell(value)
        if _ROUND.fullmatch(text):  # doses are round too, but they come in few levels
            far = gap > 5 or (value < 0 and (gap > 1 or only_negative))
            return True if far and rows > 1 and levels >= (4 if value < 0 else 10) else None
        digits = sum(map(str.isdigit, text))
        if value < 0 and digits > 1:
            far, odd = gap > 0.5 or only_negative, gap > 0.25
        elif value < 0:
            far, odd = only_negative and gap > 1, only_negative
        else:
            far, odd = digits > 1 and gap > 2, digits > 1 and gap > 1
        if rows > 1:
            return True if far else False if odd else None
        return False if far and digits > 2 - (value < 0) else None
