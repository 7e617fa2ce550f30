"""Languages in which the fit becomes one expression: SQL and spreadsheet formulas."""

import re
from collections.abc import Sequence
from typing import ClassVar

import pandas as pd
import sympy

from polysym.algebra.symbolic import FUNCTIONS
from polysym.errors import ModelError
from polysym.formula.spec import Clock, Input
from polysym.present.code.language import Language

_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_SHARED = {
    **{"log": "LN({0})", "log10": "LOG10({0})", "log2": "(LN({0})/LN(2.0))", "sqrt": "SQRT({0})"},
    # Neither language has these two, and 1 + x would lose a small x.
    **{"log1p": "(2.0*ATANH({0}/(2.0 + {0})))", "expm1": "(TANH({0}/2.0)*(EXP({0}) + 1.0))"},
    "cbrt": "(SIGN({0})*POWER(ABS({0}), 1.0/3.0))",
    "power": "POWER({0}, {1})",
}


class Formula(Language):
    longest: ClassVar[int]  # characters
    relations: ClassVar = Language.relations | {"equal": "=", "not_equal": "<>"}

    def template(self, function: str) -> str:
        """Both languages call the other functions what SymPy does, in capitals."""
        if function in self.templates:
            return self.templates[function]
        return f"{type(FUNCTIONS[function](sympy.Dummy())).__name__.upper()}({{0}})"

    def read(self, column: Input, reference: str) -> str:
        """Return the value of a column or cell as the model uses it."""
        raise NotImplementedError


class SQL(Formula):
    longest = 1_000_000
    templates: ClassVar = {
        **_SHARED,
        "log1p": "CASE WHEN ABS({0}) < 0.5 THEN " + _SHARED["log1p"] + " ELSE LN(1.0 + {0}) END",
        "sign": "(1.0*SIGN({0}))",
        "minimum": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
        "maximum": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
        "mod": "({0} - {1}*FLOOR({0}/{1}))",
        "if": "CASE WHEN {0} THEN {1} ELSE {2} END",
        "flag": "CASE WHEN {0} THEN 1.0 ELSE 0.0 END",
        "member": "{0} IN ({1})",
        "present": "{0} IS NOT NULL",
        "missing": "NULL",
    }

    def string(self, text: str) -> str:
        return "'{}'".format(text.replace("'", "''"))

    def is_text(self, value: str, level: str) -> str:
        return f"{value} = {self.string(level)}"

    def all_of(self, conditions: Sequence[str]) -> str:
        return " AND ".join(conditions)

    def read(self, column: Input, reference: str) -> str:
        quoted, clock = '"{}"'.format(reference.replace('"', '""')), column.clock
        if column.levels is not None:
            return f"CAST({quoted} AS INTEGER)" if is_boolean(column) else quoted
        if clock is None or clock.kind == "duration":
            return f"CAST({quoted} AS DOUBLE PRECISION)"  # integers would divide as integers
        origin = "00:00:00" if clock.kind == "time" else str(_utc(clock))
        elapsed = f"ROUND((JULIANDAY({quoted}) - JULIANDAY('{origin}'))*86400000.0)"
        return f"({elapsed}/{1000.0 * _SECONDS[clock.unit]})"


class Excel(Formula):
    longest = 8192
    templates: ClassVar = {
        **_SHARED,
        "log1p": "IF(ABS({0}) < 0.5, " + _SHARED["log1p"] + ", LN(1.0 + {0}))",
        **{"floor": "INT({0})", "ceil": "(-INT(-{0}))", "mod": "MOD({0}, {1})"},
        **{"minimum": "MIN({0}, {1})", "maximum": "MAX({0}, {1})"},
        "if": "IF({0}, {1}, {2})",
        "flag": "IF({0}, 1, 0)",
        "present": "ISNUMBER({0})",
        "missing": "NA()",
    }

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
        if clock.zone:
            raise ModelError(
                f"A spreadsheet's dates have no time zone, but {column.name!r} has one. "
                "Fit to dates without a zone, or export to another language."
            )
        # Cells count days; rounding to milliseconds undoes the rounding of those fractions.
        start = _utc(clock) if clock.origin else None
        if start is not None:
            midnight = f"DATE({start.year}, {start.month}, {start.day})"
            offset = (start - start.normalize()).total_seconds()
            reference = f"({reference} - {midnight})"
        seconds = f"ROUND({reference}*86400, 3)"
        if start is not None and offset:
            seconds = f"({seconds} - {offset})"
        return f"({seconds}/{_SECONDS[clock.unit]})"


def is_boolean(column: Input) -> bool:
    return column.levels is not None and all(isinstance(level, bool) for level in column.levels)


def _utc(clock: Clock) -> pd.Timestamp:
    origin = pd.Timestamp(clock.origin)
    if origin.tz is None and clock.zone:
        origin = origin.tz_localize(clock.zone)
    return origin.tz_convert(None) if origin.tz else origin
