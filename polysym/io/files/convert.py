"""Turn a column of text into values, by its convention."""

import contextlib
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polysym.io.files import dates, numbers
from polysym.io.files.evidence import BOOLEAN, Convention, matching, units_of, without_missing


class Misfit(Exception):
    """The value at `row` is not written by the convention."""

    def __init__(self, row: int) -> None:
        self.row = row


def convert(cells: pa.ChunkedArray, how: Convention) -> pa.Array | pa.ChunkedArray:
    """Return the values of `cells`, or raise `Misfit`."""
    if cells.type != pa.string():
        return cells
    values = cells.combine_chunks()
    if how.kind == "verbatim":
        values = pc.utf8_trim_whitespace(values)
        return pc.if_else(pc.equal(values, ""), None, values)
    if how.kind == "text":
        return _text(values, how.na_is_level)
    if how.kind == "number" and how.plain and (how.mark == "." or not _has(values, ".")):
        written = pc.replace_substring(values, ",", ".") if how.mark == "," else values
        with contextlib.suppress(pa.ArrowInvalid):  # padded or missing values need the long way
            return numbers.parse(written, how.whole)
    values = without_missing(values)
    if how.kind in ("number", "mixed"):
        return _numbers(values, how)
    if how.kind == "bool":
        _check(values, matching(values, BOOLEAN))
        return pc.equal(pc.ascii_lower(values), "true")
    if how.kind == "duration":
        times, kind = dates.parse_durations(values), pa.duration("us")
    else:
        kind = pa.timestamp("us", "UTC" if how.zoned else None)
        with contextlib.suppress(pa.ArrowInvalid):  # ISO 8601 needs no patterns
            return values.cast(kind)
        times = dates.parse_dates(values, how.dayfirst)
        times[matching(values, dates.ZONED) != how.zoned] = np.datetime64("NaT", "us")
    _check(values, ~np.isnat(times))
    return pa.array(times, kind, from_pandas=True)


def _has(values: pa.Array, text: str) -> bool:
    return bool(pc.any(pc.match_substring(values, text)).as_py())


def _check(values: pa.Array, fits: np.ndarray) -> None:
    misfits = np.asarray(values.is_valid()) & ~fits
    if misfits.any():
        raise Misfit(int(misfits.argmax()))


def _numbers(values: pa.Array, how: Convention) -> pa.Array:
    tidied = numbers.tidy(values)
    fits = matching(tidied, numbers.pattern(how.mark or "."))
    if how.mark is None or how.plain:  # a mark that is new to the column needs another look
        fits &= ~matching(tidied, f"[{numbers.OTHER_MARK.get(str(how.mark), '.,')}]")
    if tidied is not values or how.unit:
        allowed = pa.array([how.unit] if how.unit == "%" else [how.unit, ""])
        fits &= np.asarray(pc.is_in(units_of(values), allowed))
    plain = numbers.plain(tidied, how.mark or ".", how.unit)
    if how.kind == "mixed":
        return pc.if_else(fits, plain, values)
    _check(values, fits)
    return numbers.parse(plain, how.whole)


def _text(values: pa.Array, na_is_level: bool) -> pa.Array:
    """Trim text and compose its accents, so that levels that look the same are the same."""
    values = pc.utf8_trim(pc.utf8_trim_whitespace(values), "\0")
    if not pc.all(pc.string_is_ascii(values)).as_py():
        encoded = values.dictionary_encode()
        composed = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
        values = pa.array(composed, pa.string()).take(encoded.indices)
    missing = numbers.NEVER_LEVELS - {"NA"} if na_is_level else numbers.NEVER_LEVELS
    return pc.if_else(pc.is_in(values, pa.array(sorted(missing))), None, values)
