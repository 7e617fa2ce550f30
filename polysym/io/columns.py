"""A column as the model holds it: numbers, levels or times. What text spells is a file's rule."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from polysym.algebra.expression import Level, Role
from polysym.errors import DataError, listing
from polysym.io import zones
from polysym.io.parts import Chunk, Parts, by_key
from polysym.io.tables import Values, as_values, rows_named
from polysym.io.text import columns as text_columns
from polysym.io.text.evidence import Convention, Evidence
from polysym.io.text.numbers import spell

Kind = Literal["number", "integer", "bool", "category", "date", "time", "duration"]
TEMPORAL = ("date", "time", "duration")
VALUE_KINDS = "fiubmM"  # of the dtypes that cannot hold text

_STRETCH = 32_768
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
class TypedColumn:
    """A private copy of a column: float64, datetime64, timedelta64, or codes into `labels`."""

    kind: Kind
    values: np.ndarray
    missing: np.ndarray | None = None  # None if nothing is
    extent: Extent | None = None
    labels: Sequence[Level] = ()
    ordered: bool = False  # the labels' order was declared by the user
    zone: str | None = None
    spelling: tuple[Any, ...] | None = None  # what was assumed of text: chunks must agree on it

    def take(self, rows: np.ndarray) -> "TypedColumn":
        """Return some rows, all complete."""
        rest = self.labels, self.ordered, self.zone, self.spelling
        return TypedColumn(self.kind, self.values[rows], None, None, *rest)


def read_column(
    name: str, values: Values, role: Role, index: pd.Index, how: Convention | None = None
) -> TypedColumn:
    """Read a column for its role in the formula. `how` its text is written may be known."""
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
    codes, labels = _factorize(name, as_written(values))
    declared = isinstance(dtype, pd.CategoricalDtype)
    if kind == "integer" and isinstance(values, np.ndarray):  # many cluster labels, all plain
        return TypedColumn("category", codes, labels=labels)
    if role == "category" or kind or (declared and role != "number"):
        return _category(codes, labels, declared)
    if (texts := _texts(labels)) is None:
        return _read_objects(name, codes, labels, role, index)
    return _read_text(name, codes, labels, texts, role, index, how)


def settle_text(roles: Mapping[str, Role], chunks: Parts) -> dict[str, Convention]:
    """Return how each column of text is written as a whole, which one chunk may not show."""
    names = [name for name, role in roles.items() if role != "category"]
    found = chunks.reduce(partial(_evidence, names), partial(by_key, lambda _, a, b: a + b))
    return {
        n: text_columns.convention_of(own, roles[n] == "compared", _category_advice(n, roles[n]))
        for n, own in found.items()
    }


def _evidence(names: list[str], chunk: Chunk) -> dict[str, Evidence]:
    found = {}
    for name in names:
        if chunk.columns[name].dtype.kind not in VALUE_KINDS:
            codes, labels = _factorize(name, chunk.columns[name])
            if texts := _texts(labels):  # the sum holds no cells, so it can travel
                own = text_columns.evidence_of(name, codes, texts, chunk.index)
                found[name] = Evidence(name) + own
    return found


def _category_advice(name: str, role: Role) -> str:
    quoted = name if name.isidentifier() else f"`{name}`"
    return "" if role == "number" else f" If it is a category, use C({quoted})."


def as_written(values: Values) -> Values:
    """Widen single precision to the decimals that it prints as, so that its 0.2 equals 0.2."""
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    if dtype.kind != "f" or dtype.itemsize >= 8:
        return values
    if isinstance(values, pd.Series):
        values = values.to_numpy(dtype, na_value=np.nan)
    if dtype.itemsize == 2:
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct.astype(str).astype(float)[codes]
    return pa.array(values.astype("=f4")).cast(pa.string()).cast(pa.float64()).to_numpy()


def as_level(value: Any) -> Level:
    """Return a label as plain data."""
    if isinstance(value, np.datetime64 | dt.datetime):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, np.timedelta64 | dt.timedelta):
        return str(pd.Timedelta(value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value) in (str, int, float, bool):
        return value
    return float(value) if isinstance(value, Real | Decimal) else str(value)


def _numbers(kind: Kind, given: np.ndarray) -> TypedColumn:
    values = np.empty(len(given))
    extent = measure(values, given)
    return TypedColumn(kind, values, np.isnan(values) if math.isnan(extent.low) else None, extent)


def _temporal(kind: Kind, given: Any) -> TypedColumn:
    zone = None
    if kind == "date":
        given = pd.DatetimeIndex(given)
        if given.tz is not None:
            zone, given = zones.zone_name(given.tz), given.tz_convert(None)
    else:
        given = pd.TimedeltaIndex(given)
    return TypedColumn(
        kind, given.to_numpy(copy=True), given.isna() if given.hasnans else None, zone=zone
    )


def _factorize(name: str, values: Values) -> tuple[np.ndarray, list]:
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        labels = pd.Series(as_written(as_values(name, values.cat.categories))).tolist()
        return values.cat.codes.to_numpy().astype(np.intp), labels
    try:
        if values.dtype.kind in "cV":
            raise TypeError
        if isinstance(values, np.ndarray):  # pandas takes neither half floats nor foreign bytes
            native = float if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
            values = values.astype(native, copy=False)
        # By default its table has room for every row, and so falls out of the cache.
        codes, labels = pd.factorize(values, size_hint=min(len(values), 2**16))
    except (TypeError, NotImplementedError, ArithmeticError):
        raise DataError(
            f"{name!r} holds {values.dtype} values that are not real numbers, text or dates. "
            "Convert it, or leave it out."
        ) from None
    return codes, list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def _category(codes: np.ndarray, labels: list, ordered: bool = False) -> TypedColumn:
    levels = [label if type(label) is str else as_level(label) for label in labels]
    known = dict.fromkeys(v for v in levels if v == v and (type(v) is not str or v.strip()))
    if len(known) < len(levels):  # blank text is missing
        numbers = {level: code for code, level in enumerate(known)}
        codes = np.array([numbers.get(level, -1) for level in levels] + [-1])[codes]
    missing = codes < 0 if codes.min(initial=0) < 0 else None
    return TypedColumn("category", codes, missing, labels=list(known), ordered=ordered)


def _texts(labels: list) -> list[str] | None:
    """Return the values as text, if any is text: a sheet's column may hold both 5 and "6"."""
    if not any(isinstance(label, str | bytes) and label.strip() for label in labels):
        return None
    if all(type(label) is str for label in labels):
        return labels
    return [spell(v, True) if isinstance(v, float) else str(v) for v in map(as_level, labels)]


def _read_text(
    name: str,
    codes: np.ndarray,
    labels: list,
    texts: list[str],
    role: Role,
    index: pd.Index,
    how: Convention | None,
) -> TypedColumn:
    advice = _category_advice(name, role)
    how = how or text_columns.evident_convention(texts)
    how = how or text_columns.convention_of(
        text_columns.evidence_of(name, codes, texts, index), role == "compared", advice
    )
    if how.kind == "text" and role != "number":
        return _category(codes, labels)
    used = np.bincount(codes + 1, minlength=len(texts) + 1)[1:] > 0
    if not used.all():  # a categorical's spare labels are no part of the data
        texts = [text if is_used else "" for text, is_used in zip(texts, used, strict=True)]
    values, stray = text_columns.values_of(texts, how)
    if values is None:
        cure = text_columns.cure_for(how, texts[int(stray.argmax())]) + advice
        if how.kind == "text" and stray[codes[codes >= 0]].all():
            cure = (
                "A category can only be a term by itself, in an interaction, or compared with text."
            )
        sort = "number" if how.kind in ("text", "mixed") else how.kind
        raise _stray(name, sort, codes, labels, stray, index, cure)
    raw = read_column(name, as_values(name, values.take(codes)), role, index)
    raw.spelling = how.mark, how.unit, how.dayfirst
    return raw


_TYPES: list[tuple[str, Any]] = [
    ("blank", str | bytes),
    ("bool", bool | np.bool_),
    ("duration", dt.timedelta | np.timedelta64),
    ("number", Real | Decimal),
    ("date", dt.date | np.datetime64 | pd.Period),
    ("time", dt.time),
    ("object", object),
]


def _read_objects(
    name: str, codes: np.ndarray, labels: list, role: Role, index: pd.Index
) -> TypedColumn:
    """Read Python objects as values of their commonest type."""
    sorts = [next(sort for sort, types in _TYPES if isinstance(v, types)) for v in labels]
    sort = max(sorted(set(sorts) - {"blank"}), key=sorts.count, default="number")
    if sort == "object":
        raise DataError(
            f"{name!r} holds values of type {type(labels[sorts.index(sort)]).__name__}, which are "
            f"not real numbers, text or dates. Convert it, or use C({name}) for a category."
        )
    if role != "number" and (sort == "bool" or (sort, role) == ("number", "compared")):
        return _category(codes, labels)
    fitting = ("number", "bool") if sort in ("number", "bool") else (sort,)
    stray = ~np.isin([*sorts, "blank"], (*fitting, "blank"))
    if stray[codes].any():
        cure = "Correct those values, or make them missing." + _category_advice(name, role)
        raise _stray(name, sort, codes, labels, stray, index, cure)
    labels = [v if s in fitting else None for v, s in zip(labels, sorts, strict=True)]
    try:
        return _convert(sort, codes, [*labels, None])
    except (ValueError, OverflowError, TypeError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise DataError(f"{name!r} cannot be read as {sort}s: {reason}. Correct it.") from None


def _convert(sort: Any, codes: np.ndarray, labels: list) -> TypedColumn:
    if sort in ("number", "bool"):
        whole = sort == "number" and all(isinstance(v, int | None) for v in labels)
        return _numbers("integer" if whole else sort, np.array(labels, dtype=float)[codes])
    if sort == "date":
        return _dates(codes, labels)
    if sort == "time":
        labels = [time and time.replace(tzinfo=None).isoformat() for time in labels]
    return _temporal(sort, pd.TimedeltaIndex(labels)[codes])


def _dates(codes: np.ndarray, labels: list) -> TypedColumn:
    dates = [v.to_timestamp() if isinstance(v, pd.Period) else pd.Timestamp(v) for v in labels]
    present = [date for date in dates if date is not pd.NaT]
    found = {date.tz and zones.zone_name(date.tz) for date in present}
    if None in found and len(found) > 1:
        raise ValueError("some have a time zone and some have none")
    if len(found) > 1:
        first = min(present)
        zone = zones.at_first(first.tz_convert(None), zones.zone_name(first.tz))
        dates = [date.tz_convert(zones.zone_named(zone)) for date in dates]
    return _temporal("date", pd.DatetimeIndex(dates)[codes])


def _stray(
    name: str,
    sort: str,
    codes: np.ndarray,
    labels: list,
    stray: np.ndarray,
    index: pd.Index,
    cure: str,
) -> DataError:
    values = [labels[code] for code in pd.unique(codes[stray[codes]])]
    wanted = {"number": "numeric values", "bool": "true or false"}.get(sort, f"{sort}s")
    return DataError(
        f"{name!r} should hold {wanted}, but has {listing(values)} in "
        f"{rows_named(index, stray[codes])}. " + cure
    )
