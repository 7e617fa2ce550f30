"""Turn a column of text into values, by its convention."""

import contextlib
import datetime as dt
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polysym.io import zones
from polysym.io.text import dates, numbers
from polysym.io.text.evidence import BOOLEAN, Convention, matching, units_of, without_missing

# Among numbered labels, "." or "-" marks a gap, but "None" is a dose like the others.
_NO_LABELS = pa.array(sorted(numbers.MISSING - {"None", "none", "NONE"}))


class Misfit(Exception):
    """The values flagged in `rows` are not written by the convention. `row` is the first."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.row = rows, int(rows.argmax())


def convert(cells: pa.ChunkedArray, how: Convention) -> pa.Array | pa.ChunkedArray:
    """Return the values of `cells`, or raise `Misfit`."""
    if cells.type != pa.string():
        return cells
    values = cells.combine_chunks()
    if how.kind == "verbatim":
        values = pc.utf8_trim_whitespace(values)
        return pc.if_else(pc.equal(values, ""), None, values)
    if how.kind == "text":
        return _text(values, how.spared)
    if how.kind == "label":
        return label_numbers(values, how)
    if how.kind == "number" and how.plain and (how.mark == "." or not _has(values, ".")):
        written = pc.replace_substring(values, ",", ".") if how.mark == "," else values
        with contextlib.suppress(pa.ArrowInvalid):  # padded or missing values need the long way
            return numbers.parse(written, how.whole)
    if how.kind == "date" and (times := _iso_dates(values, how)) is not None:
        return times
    values = without_missing(values)
    if how.kind in ("number", "mixed"):
        return _numbers(values, how)
    if how.kind == "bool":
        _check(values, matching(values, BOOLEAN))
        return pc.equal(pc.ascii_lower(values), "true")
    if how.kind == "duration":
        times = dates.parse_durations(values)
        _check(values, ~np.isnat(times))
        return pa.array(times, from_pandas=True)
    if (times := _iso_dates(values, how)) is not None:
        return times
    times = dates.parse_dates(values, how.dayfirst)
    _check(values, ~np.isnat(times) & (matching(values, dates.ZONED) == how.zoned))
    times = pa.array(times, from_pandas=True)
    return _in_own_zone(times, values) if how.zoned else times


def _iso_dates(values: pa.Array, how: Convention) -> pa.Array | None:
    """ISO 8601 needs no patterns."""
    try:
        values[:100].cast(kind := pa.timestamp("us", "UTC" if how.zoned else None))  # fail early
        times = values.cast(kind)
    except pa.ArrowInvalid:
        return None
    return _in_own_zone(times, values) if how.zoned else times


def label_numbers(cells: pa.Array, how: Convention) -> pa.Array:
    """Return labels as numbers, or raise `Misfit` for any that its number would not print as."""
    if how.whole:
        with contextlib.suppress(pa.ArrowInvalid):  # padded or missing values need the long way
            whole = cells.cast(pa.int64())
            odd = cells.filter(pc.less(cells, "1"))  # those that start with a sign or a zero
            if odd.cast(pa.int64()).cast(pa.string()).equals(odd):
                return whole
    encoded = cells.dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    values = pc.if_else(pc.is_in(texts, _NO_LABELS), None, texts)
    if how.whole:
        fits = matching(values, r"^(0|-?[1-9]\d{0,17})$")
    else:
        fits = np.array([_prints_as(text or "", how) for text in values.to_pylist()], bool)
    if (misfits := np.asarray(values.is_valid()) & ~fits).any():
        raise Misfit(misfits[np.asarray(encoded.indices)])
    plain = pc.replace_substring(values, ",", ".")
    return plain.cast(pa.int64() if how.whole else pa.float64()).take(encoded.indices)


def _prints_as(text: str, how: Convention) -> bool:
    try:
        printed = repr(float(text.replace(",", ".")) + 0.0)
    except ValueError:
        return False
    return re.sub(r"\.0$", how.ending, printed).replace(".", how.mark or ".") == text


def _in_own_zone(times: pa.Array, written: pa.Array) -> pa.Array:
    """Move dates from UTC to the offset that they were written with."""
    instants, offsets = times.cast(pa.int64()), list[int]()
    row = pc.index(instants, pc.min(instants)).as_py()
    while row >= 0 and len(set(offsets)) < 2:  # the earliest, then any that ends otherwise
        ending = pc.extract_regex(written[row : row + 1], dates.ZONE)[0]["zone"].as_py()
        offsets.append(dates.offset(ending))
        written = written.filter(pc.invert(pc.ends_with(written, ending)))
        row = 0 if len(written) else -1
    zone = str(dt.timezone(dt.timedelta(minutes=offsets[0] if offsets else 0)))
    return instants.cast(pa.timestamp("us", zone + zones.AT_FIRST * (len(set(offsets)) > 1)))


def _has(values: pa.Array, text: str) -> bool:
    return bool(pc.any(pc.match_substring(values, text)).as_py())


def _check(values: pa.Array, fits: np.ndarray) -> None:
    misfits = np.asarray(values.is_valid()) & ~fits
    if misfits.any():
        raise Misfit(misfits)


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


def _text(values: pa.Array, spared: frozenset[str]) -> pa.Array:
    """Trim text and compose its accents, so that levels that look the same are the same."""
    values = pc.utf8_trim(pc.utf8_trim_whitespace(values), "\0")
    if not pc.all(pc.string_is_ascii(values)).as_py():
        encoded = values.dictionary_encode()
        composed = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
        values = pa.array(composed, pa.string()).take(encoded.indices)
    missing = numbers.NEVER_LEVELS - spared
    return pc.if_else(pc.is_in(values, pa.array(sorted(missing))), None, values)
