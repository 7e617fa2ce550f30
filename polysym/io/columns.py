"""Deciding what a column holds: numbers, levels or times."""

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from polysym.errors import DataError, listing
from polysym.formula.spec import Level
from polysym.io.tables import Values, rows_named

# How the formula uses a column: in arithmetic, alone, compared with text, or only inside C().
Role = Literal["number", "bare", "compared", "category"]
Kind = Literal["number", "integer", "bool", "category", "date", "time", "duration"]
TEMPORAL = ("date", "time", "duration")

_STRETCH = 32_768
_PROBE = 500
_NUMBER = re.compile(r"[-+−]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.I)
_DRESSED_NUMBER = re.compile(r"[-+(<>]?\s?[$€£¥]?\s?[-+]?\d[\d.,'\s]*[%$€£)]?")
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_TIME = re.compile(_CLOCK)
_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_CLOCK}\s?(Z|[-+]\d\d:?\d\d)?)?")
_OTHER_DATE = re.compile(
    r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([T ].*)?|\d{4}[-/](0[1-9]|1[0-2])"
)
_NUMERIC_KINDS: dict[str, Kind] = {"f": "number", "i": "integer", "u": "integer", "b": "bool"}


class Extent(NamedTuple):
    """The extremes and sum of some numbers. If any is NaN, so are both ends."""

    low: float
    high: float
    low_at: int = 0
    high_at: int = 0
    total: float = 0.0  # NaN if it could overflow

    @property
    def finite(self) -> bool:
        return -math.inf < self.low and self.high < math.inf


def measure(values: np.ndarray, source: np.ndarray | None = None) -> Extent:
    """Measure `values`, filling them from `source` on the way, a cache-sized stretch at a time."""
    low, high, low_at, high_at, total = math.inf, -math.inf, 0, 0, 0.0
    for start in range(0, len(values), _STRETCH):
        some = values[start : start + _STRETCH]
        if source is not None:
            some[:] = source[start : start + _STRETCH]
        least, most = int(some.argmin()), int(some.argmax())  # the first NaN, if there is one
        if low == low and not some.item(least) >= low:
            low, low_at = some.item(least), start + least
        if high == high and not some.item(most) <= high:
            high, high_at = some.item(most), start + most
        total += float(np.add.reduce(some)) if low > -1e290 and high < 1e290 else math.nan
    return Extent(low, high, low_at, high_at, total)


@dataclass(slots=True)
class Raw:
    """A private copy of a column: float64, datetime64, timedelta64, or codes into `labels`."""

    kind: Kind
    values: np.ndarray
    missing: np.ndarray | None = None  # None if nothing is
    extent: Extent | None = None
    labels: Sequence[Level] = ()
    ordered: bool = False  # the labels' order was declared by the user
    zone: str | None = None

    def take(self, rows: np.ndarray) -> "Raw":
        """Return some rows, all complete."""
        return Raw(self.kind, self.values[rows], None, None, self.labels, self.ordered, self.zone)


class Probe(NamedTuple):
    """A few values of a text column, evenly spread over `rows` that are not missing."""

    rows: int
    values: list


def read_column(
    name: str, values: Values, role: Role, index: pd.Index, sort: str | None = None
) -> Raw:
    """Read a column for its role in the formula. Text is of the given `sort`, or its commonest."""
    dtype = values.dtype
    kind = _NUMERIC_KINDS.get(dtype.kind)
    if isinstance(dtype, pd.PeriodDtype) and role != "category":
        return _temporal("date", pd.PeriodIndex(values).to_timestamp())
    if kind and (role == "number" or (role == "bare" and kind != "bool")):
        if isinstance(values, np.ndarray):
            return _numbers(kind, values)
        return _numbers(kind, values.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "mM" and role != "category" and not isinstance(dtype, pd.ArrowDtype):
        return _temporal("date" if dtype.kind == "M" else "duration", values)
    if dtype == "O" and role in ("number", "bare") and infer_dtype(values, False) == "floating":
        return _numbers("number", np.asarray(values))
    codes, labels = _factorize(name, values)
    declared = isinstance(dtype, pd.CategoricalDtype)
    if kind == "integer" and isinstance(values, np.ndarray):  # many cluster labels, all plain
        return Raw("category", codes, labels=labels)
    if role == "category" or kind or (declared and role != "number"):
        return _category(codes, labels, declared)
    return _read_objects(name, codes, labels, role, index, sort or _commonest_sort(codes, labels))


def probe_text(name: str, values: Values) -> Probe | None:
    if values.dtype.kind in "fiubmM":
        return None
    codes, labels = _factorize(name, values)
    present = codes[codes >= 0]
    return Probe(len(present), [labels[code] for code in present[:: len(present) // _PROBE + 1]])


def sort_of_probes(probes: Sequence[Probe]) -> str:
    """Return the commonest sort of a column, from the probes of its pieces."""
    values = pd.Series([value for probe in probes for value in probe.values], dtype=object)
    codes, labels = pd.factorize(values)
    rows = [probe.rows / len(probe.values) for probe in probes for _ in probe.values]
    even = np.searchsorted(np.cumsum(rows), np.linspace(0, sum(rows), _PROBE, endpoint=False))
    return _commonest_sort(codes[even] if rows else codes, labels.tolist())


def as_level(value: Any) -> Level:
    """Return a label as plain data."""
    if isinstance(value, np.datetime64 | dt.datetime):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, np.timedelta64 | dt.timedelta):
        return str(pd.Timedelta(value))
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (str, int, float, bool):
        return value
    return float(value) if isinstance(value, Real | Decimal) else str(value)


def _numbers(kind: Kind, given: np.ndarray) -> Raw:
    values = np.empty(len(given))
    extent = measure(values, given)
    return Raw(kind, values, np.isnan(values) if math.isnan(extent.low) else None, extent)


def _temporal(kind: Kind, given: Any) -> Raw:
    zone = None
    if kind == "date":
        given = pd.DatetimeIndex(given)
        if given.tz is not None:
            zone, given = str(given.tz), given.tz_convert(None)
    else:
        given = pd.TimedeltaIndex(given)
    return Raw(kind, given.to_numpy(copy=True), given.isna() if given.hasnans else None, zone=zone)


def _factorize(name: str, values: Values) -> tuple[np.ndarray, list]:
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy().astype(np.intp), values.cat.categories.tolist()
    try:
        if values.dtype.kind in "cV":
            raise TypeError
        if isinstance(values, np.ndarray):  # pandas takes neither half floats nor foreign bytes
            native = float if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
            values = values.astype(native, copy=False)
        codes, labels = pd.factorize(values)
    except (TypeError, NotImplementedError, ArithmeticError):
        raise DataError(
            f"{name!r} holds {values.dtype} values that are not real numbers, text or dates. "
            "Convert it, or leave it out."
        ) from None
    return codes, list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def _category(codes: np.ndarray, labels: list, ordered: bool = False) -> Raw:
    levels = [label if type(label) is str else as_level(label) for label in labels]
    known = dict.fromkeys(v for v in levels if v == v and (type(v) is not str or v.strip()))
    if len(known) < len(levels):  # blank text is missing
        numbers = {level: code for code, level in enumerate(known)}
        codes = np.array([numbers.get(level, -1) for level in levels] + [-1])[codes]
    missing = codes < 0 if codes.min(initial=0) < 0 else None
    return Raw("category", codes, missing, labels=list(known), ordered=ordered)


def _sort_of(value: Any) -> str:
    """Say what one value is, or what it spells."""
    if isinstance(value, str):
        text = value.strip()
        if not text:
            return "blank"
        for sort, pattern in _SPELLINGS:
            if pattern.fullmatch(text):
                return sort
        return "word"
    return next((sort for sort, types in _TYPES if isinstance(value, types)), "object")


_SPELLINGS = [
    ("number", _NUMBER),
    ("date", _DATE),
    ("time", _TIME),
    ("other date", _OTHER_DATE),
    ("dressed number", _DRESSED_NUMBER),
]
_TYPES: list[tuple[str, Any]] = [
    ("bool", bool | np.bool_),
    ("duration", dt.timedelta | np.timedelta64),
    ("number", Real | Decimal),
    ("date", dt.date | np.datetime64 | pd.Period),
    ("time", dt.time),
]


def _commonest_sort(codes: np.ndarray, labels: list) -> str:
    present = codes[codes >= 0] if codes.min(initial=0) < 0 else codes
    probe, counts = np.unique(present[:: len(present) // _PROBE + 1], return_counts=True)
    sorts = [_sort_of(labels[c]).removeprefix("dressed ").removeprefix("other ") for c in probe]
    # Many readings of "<LOD" do not make a category of the measurements among them.
    if sorts.count("number") > max(3, len(sorts) / 2):
        return "number"
    votes = {"blank": 0, "word": 0}
    for sort, count in zip(sorts, counts.tolist(), strict=True):
        votes[sort] = votes.get(sort, 0) + count * (sort != "blank")
    return max(votes, key=votes.__getitem__)


def _read_objects(
    name: str, codes: np.ndarray, labels: list, role: Role, index: pd.Index, sort: str
) -> Raw:
    """Read text or Python objects as values of one sort."""
    if sort == "object" and labels:
        raise DataError(
            f"{name!r} holds values of type {type(labels[0]).__name__}, which are not real "
            f"numbers, text or dates. Convert it, or use C({name}) for a category."
        )
    if sort == "blank" or (sort == "word" and role == "number"):
        sort = "number"
    if role != "number" and (sort in ("word", "bool") or (sort, role) == ("number", "compared")):
        return _category(codes, labels)
    sorts = np.array([*map(_sort_of, labels), "blank"])
    fitting = ("number", "bool") if sort in ("number", "bool") else (sort,)
    stray = ~np.isin(sorts, (*fitting, "blank"))
    if stray[codes].any():
        raise _stray(name, sort, codes, labels, stray, role, index)
    labels = [v if s in fitting else None for v, s in zip(labels, sorts.tolist(), strict=False)]
    try:
        return _convert(sort, codes, [*labels, None])
    except (ValueError, OverflowError, TypeError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise DataError(f"{name!r} cannot be read as {sort}s: {reason}. Correct it.") from None


def _convert(sort: Any, codes: np.ndarray, labels: list) -> Raw:
    def each(convert: Callable[[Any], Any]) -> list:
        return [None if label is None else convert(label) for label in labels]

    if sort in ("number", "bool"):
        numbers = each(lambda v: float(v.replace("−", "-") if isinstance(v, str) else v))
        whole = sort == "number" and all(isinstance(v, int | None) for v in labels)
        return _numbers("integer" if whole else sort, np.array(numbers, dtype=float)[codes])
    if sort == "date":
        dates = each(_timestamp)
        zones = {str(date.tz) if date.tz else None for date in dates if date is not None}
        if None in zones and len(zones) > 1:
            raise ValueError("some have a time zone and some have none")
        if len(zones) > 1:
            dates = [date and date.tz_convert("UTC") for date in dates]
        return _temporal("date", pd.DatetimeIndex(dates)[codes])
    spans = each(_since_midnight if sort == "time" else pd.Timedelta)
    return _temporal(sort, pd.TimedeltaIndex(spans)[codes])


def _timestamp(value: Any) -> pd.Timestamp:
    if isinstance(value, pd.Period):
        return value.to_timestamp()
    return pd.Timestamp(str(value).strip() if isinstance(value, str) else value)


def _since_midnight(value: dt.time | str) -> pd.Timedelta:
    text = value.strip() if isinstance(value, str) else value.replace(tzinfo=None).isoformat()
    return pd.Timedelta(text + ":00" * (text.count(":") == 1))


def _stray(
    name: str,
    sort: str,
    codes: np.ndarray,
    labels: list,
    stray: np.ndarray,
    role: Role,
    index: pd.Index,
) -> DataError:
    values = [labels[code] for code in pd.unique(codes[stray[codes]])]
    cure = "Correct those values, or make them missing."
    if sort == "date":
        cure = "Convert it with pd.to_datetime(..., format=...), or write dates as 2020-12-31."
    elif _sort_of(values[0]) == "dressed number":
        cure = "Write plain numbers, without commas, units or other marks."
    if role != "number":
        cure += f" If it is a category, use C({name if name.isidentifier() else f'`{name}`'})."
    elif stray[codes].all() and _sort_of(values[0]) == "word":
        cure = "A category can only be a term by itself, in an interaction, or compared with text."
    return DataError(
        f"{name!r} should hold {'numeric values' if sort == 'number' else sort + 's'}, but has "
        f"{listing(values)} in {rows_named(index, stray[codes])}. {cure}"
    )
