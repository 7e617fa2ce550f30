"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 12%, $12."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Marks of a missing value in any column, and those that are missing only among numbers or dates.
NEVER_LEVELS = frozenset(
    {"", "NA", "N/A", "n/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NULL", "null", "NaT", "\\N"}
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"}
)
MISSING = NEVER_LEVELS | {
    *("na", "Na", "N/a", "NAN", "Nan", "-nan", "Null", "None", "missing"),
    *("-", "--", "–", "—", ".", "..", "...", "?"),
    *(mark * width for mark in "*-" for width in range(3, 11)),  # a field filled to its width
}
UNIT = "[%$€£¥₹]"
OTHER_MARK = {".": ",", ",": "."}


def pattern(mark: str) -> str:
    """Return a regular expression for a tidied number whose decimal mark is `mark`."""
    group = f"[{OTHER_MARK[mark]} ]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    return rf"(?i)^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"


def spell(number: float, among_commas: bool) -> str:
    """Write a stored number as text. Beside text such as 2,5, a plain 1.234 would be 1234."""
    text = repr(number).removesuffix(".0")
    return text + "0" if among_commas and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def may_have_comma_mark(cell: object) -> bool:
    """Say whether a cell is text that could show a decimal comma, or points between thousands."""
    return isinstance(cell, str) and bool(re.search(r"\d,|,\d|\d\.\d{3}\.\d", cell))


def tidy(values: pa.Array) -> pa.Array:
    """Drop units, and write signs, exponents and spaces between thousands in one way."""
    if not pc.any(pc.match_substring_regex(values, r"[^-\d.,e]|\d-$")).as_py():
        return values
    if pc.any(pc.match_substring_regex(values, "[\uff10-\uff19]")).as_py():
        for narrow in "0123456789+-.,":  # East Asian keyboards type full-width forms
            values = pc.replace_substring(values, chr(ord(narrow) + 0xFEE0), narrow)
    for old, new in [
        ("[−–]", "-"),
        ("[\u00a0\u2009\u202f'’]", " "),
        (rf"^([-+(]?){UNIT} ?| ?{UNIT}(\)?)$", r"\1\2"),
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
        (r"([.,]\d+)[dD]([+-]\d)", r"\1e\2"),  # Fortran
    ]:
        values = pc.replace_substring_regex(values, old, new)
    return values


def plain(tidied: pa.Array, mark: str, unit: str) -> pa.Array:
    """Rewrite numbers that match `pattern(mark)` as a program would write them."""
    for old, new in [(" ", ""), (OTHER_MARK[mark], ""), (",", ".")]:
        tidied = pc.replace_substring(tidied, old, new)
    # Moving the point in the text rounds once, where dividing by 100 would round twice.
    return pc.replace_substring_regex(tidied, r"^([^eEi]+)$", r"\1e-2") if unit == "%" else tidied


def parse(values: pa.Array, whole: bool) -> pa.Array:
    """Parse plain numbers to the nearest double or, if all are written as such, to integers."""
    floats = values.cast(pa.float64())  # first, because the integer parser takes "0x10"
    if whole and pc.all(pc.equal(pc.floor(floats), floats), min_count=0).as_py():
        try:
            return pc.ascii_ltrim(values, "+").cast(pa.int64())
        except pa.ArrowInvalid:
            pass
    return floats
