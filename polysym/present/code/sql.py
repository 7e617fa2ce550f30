"""The fit as one SQL expression, in each engine's dialect."""

from collections.abc import Sequence
from typing import ClassVar

from sympy import Expr

from polysym.formula.spec import Clock, Input
from polysym.present.code.formulas import SECONDS, InlineLanguage, is_boolean, utc_origin
from polysym.present.code.language import is_labelled, is_text

_NUMERAL = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"
# Engines raise errors outside a function's domain, where the row alone should be NULL.
_LN = "LN(CASE WHEN {0} > 0 THEN {0} END)"
_SQRT = "SQRT(CASE WHEN {0} >= 0 THEN {0} END)"
# No engine has these two. Kahan's quotients cancel the rounding of 1 + x and of exp(x).
_LOG1P = "CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN LN(1 + {0})*{0}/((1 + {0}) - 1) END"
_EXPM1 = (
    "CASE WHEN ABS({0}) > 1 THEN EXP({0}) - 1 WHEN EXP({0}) = 1 THEN {0} "
    "ELSE (EXP({0}) - 1)*{0}/LN(EXP({0})) END"
)


class SQLite(InlineLanguage):
    """DuckDB and PostgreSQL run this too, on columns of numbers and categories."""

    longest, quote = 1_000_000, '"'
    # MySQL would read "x" as text, and so as 0. It runs what is in this comment, and stops.
    head = '/*! For MySQL, export with dialect="mysql". */ '
    templates: ClassVar = {
        "power": "POWER({0}, {1})",
        **{"log": _LN, "log2": f"({_LN}/LN(2e0))", "log10": _LN.replace("LN", "LOG10")},
        **{"sqrt": _SQRT, "log1p": _LOG1P, "expm1": _EXPM1},
        "cbrt": "(SIGN({0})*POWER(ABS({0}), 1e0/3e0))",
        "arcsin": "ASIN(CASE WHEN ABS({0}) <= 1 THEN {0} END)",
        "arccos": "ACOS(CASE WHEN ABS({0}) <= 1 THEN {0} END)",
        "arccosh": "ACOSH(CASE WHEN {0} >= 1 THEN {0} END)",
        "arctanh": "ATANH(CASE WHEN ABS({0}) < 1 THEN {0} END)",
        "real_power": "POWER(CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) "
        "OR ({0} < 0 AND {1} = FLOOR({1})) THEN {0} END, {1})",
        "sign": "(1e0*SIGN({0}))",
        "minimum": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
        "maximum": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
        "mod": "({0} - {1}*FLOOR({0}/NULLIF({1}, 0)))",
        "if": "CASE WHEN {0} THEN {1} ELSE {2} END",
        "indicator": "CASE WHEN {0} THEN 1e0 ELSE 0e0 END",
        "member": "{0} IN ({1})",
        "present": "{0} IS NOT NULL",
        "finite": "{0} IS NOT NULL",
        "missing": "NULL",
    }
    as_text = "CAST({0} AS TEXT)"
    as_number = "CAST({0} AS DOUBLE PRECISION)"  # integers would divide as integers
    # SQLite casts any text to a number. In a comparison it converts numerals alone, and sorts
    # other text above all numbers, as the other engines do NaN.
    holds_number = f"{{0}} BETWEEN {as_number.format('-1e308')} AND {as_number.format('1e308')}"

    def query(self, right: Expr) -> str:
        quote = self.quote
        quoted = {name: quote + name.replace(quote, 2 * quote) + quote for name in self.columns}
        note = "/* Give intervals, dates and periods as text: the labels that IN (...) lists. */ "
        return note * any(map(is_labelled, self.spec.predictors)) + self.formula(right, quoted)

    def number(self, value: float) -> str:
        """Without an exponent it would be a DECIMAL, which overflows or drops digits."""
        text = repr(float(value))
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def string(self, text: str) -> str:
        return "'{}'".format(text.replace("'", "''"))

    def quotient(self, top: str, bottom: str) -> str:
        return f"{top}/NULLIF({bottom}, 0)"

    def is_text(self, value: str, level: str) -> str:
        return f"{value} = {self.string(level)}"

    def all_of(self, conditions: Sequence[str]) -> str:
        return " AND ".join(conditions)

    def read(self, column: Input, reference: str) -> str:
        if is_text(column):
            return self.as_text.format(reference)
        if is_boolean(column):
            text = self.as_text.format(reference)
            return (
                f"CASE WHEN {text} IN ('1', '1.0', 'true', 'True', 'TRUE') THEN 1e0 "
                f"WHEN {text} IN ('0', '0.0', 'false', 'False', 'FALSE') THEN 0e0 END"
            )
        if (clock := column.clock) is None or clock.kind == "duration":
            return self.as_number.format(reference)
        return f"({self.seconds(clock, reference)}/{self.number(SECONDS[clock.unit])})"

    def is_filled(self, column: Input, reference: str) -> str:
        if is_boolean(column) or (column.clock and column.clock.kind != "duration"):
            filled = f"{self.read(column, reference)} IS NOT NULL"
            if column.clock and column.clock.zone:  # or the engine would assume a zone
                text = self.as_text.format(reference)
                filled += f" AND ({text} LIKE '%:%+%' OR {text} LIKE '%:%-%' OR {text} LIKE '%Z')"
            return filled
        return self.holds_number.format(reference)

    def seconds(self, clock: Clock, reference: str) -> str:
        """Return the seconds since the origin, or NULL for what is no date or time."""
        origin = "00:00:00" if clock.kind == "time" else utc_origin(clock)
        return f"ROUND((JULIANDAY({reference}) - JULIANDAY('{origin}'))*864e5)/1e3"


class PostgreSQL(SQLite):
    head = ""
    holds_number = "CAST({0} AS TEXT) ~ " + _NUMERAL
    as_moment = "CASE WHEN CAST({0} AS TEXT) ~ '^[0-9]' THEN CAST({0} AS {1}) END"

    def seconds(self, clock: Clock, reference: str) -> str:
        kind = "TIME" if clock.kind == "time" else "TIMESTAMPTZ" if clock.zone else "TIMESTAMP"
        moment = self.as_moment.format(reference, kind)
        if clock.kind == "date":
            moment += f" - {kind} '{utc_origin(clock)}{'+00' if clock.zone else ''}'"
        return self.as_number.format(f"EXTRACT(EPOCH FROM {moment})")


class DuckDB(PostgreSQL):
    as_number = "TRY_CAST({0} AS DOUBLE)"
    holds_number = f"ISFINITE({as_number})"
    as_moment = "TRY_CAST({0} AS {1})"


class MySQL(SQLite):
    """Right in any `sql_mode`, collation and character set."""

    head, quote = "", "`"
    templates: ClassVar = {
        **SQLite.templates,
        "sinh": f"(({_EXPM1} - {_EXPM1.format('(-{0})')})/2)",
        "cosh": "((EXP({0}) + EXP(-{0}))/2)",
        "tanh": "(-SIGN({0})*{1}/(2 + {1}))".format("{0}", _EXPM1.format("(-2*ABS({0}))")),
        "arcsinh": "(SIGN({0})*"
        + _LOG1P.format("(ABS({0}) + {0}*{0}/(1 + SQRT(1 + {0}*{0})))")
        + ")",
        "arccosh": _LN.format(f"({{0}} + {_SQRT.format('({0} - 1)')}*SQRT(ABS({{0}} + 1)))"),
        "arctanh": f"({_LOG1P.format('(2*{0}/NULLIF(1 - {0}, 0))')}/2)",
    }
    as_text = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)"  # collations ignore case and accents
    as_number = "({0} + 0e0)"
    holds_number = "{0} REGEXP " + _NUMERAL

    def string(self, text: str) -> str:
        plain = text.isascii() and text.isprintable() and "\\" not in text
        return super().string(text) if plain else f"X'{text.encode().hex()}'"

    def read(self, column: Input, reference: str) -> str:
        self.refuse_zone(column)
        return super().read(column, reference)

    def seconds(self, clock: Clock, reference: str) -> str:
        if clock.kind == "time":
            return f"CASE WHEN {reference} REGEXP '^[0-9]' THEN TIME_TO_SEC({reference}) END"
        return f"TIMESTAMPDIFF(MICROSECOND, '{utc_origin(clock)}', {reference})/1e6"


ENGINES = {
    **{"sqlite": SQLite, "duckdb": DuckDB, "postgresql": PostgreSQL},
    **dict.fromkeys(["mysql", "mariadb"], MySQL),
}
