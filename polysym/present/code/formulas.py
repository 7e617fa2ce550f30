"""Languages in which the fit becomes one expression: spreadsheet formulas, and what SQL shares."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import pandas as pd
from sympy import Expr
from sympy.printing.codeprinter import CodePrinter

from polysym.errors import LimitError, ModelError, OptionError, listing
from polysym.formula.spec import Clock, Input
from polysym.present.code.language import Language, is_text

SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_CELL = re.compile(r"(?:(?:\w+|'(?:[^'\n]|'')+')!)?\$?[A-Za-z]{1,3}\$?[1-9]\d*|[^\W\d][\w.]*")
# Excel takes the year 1880 for 3780, and some workbooks have no date before 1904.
_FIRST_ANCHOR, _MODERN_ANCHOR = pd.Timestamp("1905-01-01"), pd.Timestamp("2000-01-01")


class InlineLanguage(Language, CodePrinter):
    longest: ClassVar[int]  # characters
    head: ClassVar[str]
    relations: ClassVar = {"==": "=", "!=": "<>"}

    def formula(self, right: Expr, references: Mapping[str, str]) -> str:
        """Write `right`, given where each column is found."""
        columns = self.spec.predictors
        self.inputs = {c.name: self.read(c, references[c.name]) for c in columns}
        filled = [self.is_filled(c, references[c.name]) for c in columns if not is_text(c)]
        return self.head + self.keep(self.guarded(right, filled))

    def keep(self, text: str, reused: bool = False) -> str:
        if len(text) >= self.longest:
            raise LimitError(
                f"The formula would be longer than the {self.longest:,} characters that "
                f"{type(self).__name__} takes. Use fewer terms, or another language."
            )
        return text

    def _print_Function(self, expr: Expr) -> str:
        """Both languages call the other functions what SymPy does, in capitals."""
        return f"{type(expr).__name__.upper()}({self.stringify(expr.args, ', ')})"

    def _print_Pow(self, expr: Expr) -> str:
        real = not expr.exp.is_Integer and "real_power" in self.templates
        return self.apply("real_power" if real else "power", *map(self.operand, expr.args))

    def read(self, column: Input, reference: str) -> str:
        """Return the value of a column or cell as the model uses it."""
        raise NotImplementedError

    def is_filled(self, column: Input, reference: str) -> str:
        """Test that a column or cell holds a value, since a blank would be read as 0."""
        raise NotImplementedError

    def refuse_zone(self, column: Input) -> None:
        if column.clock and column.clock.zone:
            raise ModelError(
                f"{type(self).__name__}'s dates have no time zone, but {column.name!r} has one. "
                "Fit to dates without a zone, or export to another language."
            )


class Excel(InlineLanguage):
    longest, head = 8192, "="
    templates: ClassVar = {
        **{"power": "POWER({0}, {1})", "ndtr": "NORMSDIST({0})"},
        **{"log": "LN({0})", "log10": "LOG10({0})", "log2": "(LN({0})/LN(2.0))"},
        **{"sqrt": "SQRT({0})", "cbrt": "(SIGN({0})*POWER(ABS({0}), 1.0/3.0))"},
        # Excel lacks these two, and 1 + x would lose a small x.
        "log1p": "IF(ABS({0}) < 0.5, (2.0*ATANH({0}/(2.0 + {0}))), LN(1.0 + {0}))",
        "expm1": "(TANH({0}/2.0)*(EXP({0}) + 1.0))",
        **{"floor": "INT({0})", "ceil": "(-INT(-{0}))", "mod": "MOD({0}, {1})"},
        **{"minimum": "MIN({0}, {1})", "maximum": "MAX({0}, {1})"},
        "if": "IF({0}, {1}, {2})",
        "indicator": "IF({0}, 1, 0)",
        "present": "ISNUMBER({0})",
        "finite": "ISNUMBER({0})",
        "missing": "NA()",
    }

    def references(self, cells: Mapping[str, str] | None) -> Mapping[str, str]:
        names = list(self.columns)
        if cells is None:
            return {name: f"{_column_letters(position)}2" for position, name in enumerate(names)}
        if not isinstance(cells, Mapping) or set(cells) != set(names):
            raise OptionError(
                f"cells must give a cell for each of {listing(names, most=12)} and nothing else, "
                'as in cells={"x": "B2"}.'
            )
        for name, cell in cells.items():
            if not isinstance(cell, str) or not _CELL.fullmatch(cell):
                raise OptionError(
                    f"cells gives {cell!r} for {name!r}, which is not a cell. "
                    'Use a reference such as "B2", "$B$2" or "Data!B2", or a defined name.'
                )
        return cells

    def string(self, text: str) -> str:
        quoted = '"{}"'.format(text.replace('"', '""'))
        return re.sub("[\x01-\x1f]", lambda match: f'"&CHAR({ord(match[0])})&"', quoted)

    def is_text(self, value: str, level: str) -> str:
        return f"EXACT({value}, {self.string(level)})"  # "=" ignores letter case

    def is_among(self, value: str, levels: Sequence[str] | Sequence[float]) -> str:
        return f"OR({', '.join(self.each_level(value, levels))})"

    def all_of(self, conditions: Sequence[str]) -> str:
        return f"AND({', '.join(conditions)})" if len(conditions) > 1 else conditions[0]

    def read(self, column: Input, reference: str) -> str:
        if (clock := column.clock) is None:
            return f"N({reference})" if is_boolean(column) else reference
        self.refuse_zone(column)
        offset = 0.0
        if clock.origin:
            start = utc_origin(clock)
            anchor = start.normalize() if start >= _FIRST_ANCHOR else _MODERN_ANCHOR
            offset = (start.as_unit("s") - anchor.as_unit("s")).total_seconds()
            reference = f"({reference} - DATE({anchor.year}, {anchor.month}, {anchor.day}))"
        # Cells count days; rounding to milliseconds undoes the rounding of those fractions.
        seconds = f"ROUND({reference}*86400, 3)"
        if offset:
            seconds = f"({seconds} {'-' if offset > 0 else '+'} {abs(offset)})"
        return f"({seconds}/{SECONDS[clock.unit]})"

    def is_filled(self, column: Input, reference: str) -> str:
        number = f"ISNUMBER({reference})"
        return f"OR(ISLOGICAL({reference}), {number})" if is_boolean(column) else number


def is_boolean(column: Input) -> bool:
    return column.levels is not None and all(isinstance(level, bool) for level in column.levels)


def utc_origin(clock: Clock) -> pd.Timestamp:
    origin = pd.Timestamp(clock.origin)
    if origin.tz is None and clock.zone:
        origin = origin.tz_localize(clock.zone)
    return origin.tz_convert(None) if origin.tz else origin


def _column_letters(position: int) -> str:
    rest, last = divmod(position, 26)
    return (_column_letters(rest - 1) if rest else "") + chr(ord("A") + last)
