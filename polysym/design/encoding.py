"""Between the user's values (numbers, dates, levels) and the numbers that a model holds."""

import contextlib
import datetime as dt
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Role
from polysym.errors import DataError, listing
from polysym.formula.spec import Clock, Input, Level
from polysym.io import zones
from polysym.io.columns import TEMPORAL, TypedColumn, as_level, read_column
from polysym.io.quantities import magnitudes
from polysym.io.tables import Values, as_values, rows_named

UNITS: dict[Any, np.timedelta64] = {
    "days": np.timedelta64(1, "D"),
    "hours": np.timedelta64(1, "h"),
    "minutes": np.timedelta64(1, "m"),
    "seconds": np.timedelta64(1, "s"),
}
_COUNTED = re.compile(r"\s*(\d+)\.([1-9]0)\s*")


def to_numbers(column: Input, values: Any) -> np.ndarray:
    """Encode values of an input: float64 with NaN for missing, or level codes with -1.

    A single value gives an array of one.

    >>> day = Input("day", clock=Clock("date", "days", "2020-01-01"))
    >>> to_numbers(day, ["2020-01-31"])
    array([30.])
    """
    values = as_values(column.name, magnitudes(column.name, values, column.unit))
    index = pd.RangeIndex(len(values))
    return encode_column(column, read_input(column, values, index), index)


def from_numbers(column: Input, numbers: Any) -> Any:
    """Undo `to_numbers`. One number gives one value; several give an array or a pandas Index.

    >>> from_numbers(Input("day", clock=Clock("date", "days", "2020-01-01")), 30.5)
    Timestamp('2020-01-31 12:00:00')
    """
    if np.ndim(numbers) == 0:
        return from_numbers(column, [numbers]).tolist()[0]
    if column.levels is not None:
        return np.array([*column.levels, None], dtype=object)[np.asarray(numbers, dtype=int)]
    numbers, clock = np.asarray(numbers, dtype=float), column.clock
    if clock is None:
        return numbers
    micro = numbers * (UNITS[clock.unit] / np.timedelta64(1, "us"))
    spans = np.rint(np.where(abs(micro) < 9e18, micro, np.nan)).astype("timedelta64[us]")
    if clock.kind != "date":
        return pd.TimedeltaIndex(spans)
    dates = pd.DatetimeIndex(origin_and_unit(clock)[0] + spans)
    return dates.tz_localize("UTC").tz_convert(clock.zone) if clock.zone else dates


def read_input(column: Input, values: Values, index: pd.Index, how: Any = None) -> TypedColumn:
    """Read new values of a fitted model's input. `how` its text is written may be known."""
    role: Role = "number" if column.levels is None else "category"
    return read_column(column.name, values, role, index, how)


def encode_column(
    column: Input, raw: TypedColumn, index: pd.Index, counting: tuple[Any, Any] | None = None
) -> np.ndarray:
    """`counting` gives each row an origin and a unit of its own, in place of the clock's."""
    if column.levels is not None:
        return recode(column.name, raw.values, raw.labels, column.levels, index)
    clock = column.clock
    given = raw.kind if raw.kind in TEMPORAL else "number"
    wanted = clock.kind if clock else "number"
    if given != wanted and {given, wanted} != {"time", "duration"}:
        if not len(raw.values) or (raw.missing is not None and raw.missing.all()):
            return np.full(len(raw.values), np.nan)
        raise DataError(
            f"{column.name!r} held {wanted}s when the model was fitted, but these are {given}s. "
            f"Give {wanted}s."
        )
    if clock is None:
        return raw.values
    origin, unit = counting or origin_and_unit(clock)
    if clock.kind != "date":
        return raw.values / unit
    values = _in_zone(column.name, raw, clock)
    whole = values.astype("datetime64[s]")  # first, as nanoseconds overflow beyond 292 years
    return (whole - origin) / unit + (values - whole) / unit


def recode(
    name: str, codes: np.ndarray, labels: Sequence[Level], levels: Sequence[Level], index: pd.Index
) -> np.ndarray:
    """Turn codes into `labels` into codes into `levels`, matching by value."""
    if list(labels) == list(levels):
        return codes
    lookup = level_codes(name, labels, levels)
    result = np.array([*lookup, -1])[codes]
    if -2 in lookup and (unseen := result == -2).any():
        strangers = [labels[code] for code in pd.unique(codes[unseen])]
        raise DataError(
            f"{name!r} has the unseen level {listing(strangers)} "
            f"in {rows_named(index, unseen)}. The model was fitted to {listing(levels, most=12)}: "
            "use one of those, or refit with rows of the new level."
        )
    return result


def level_codes(name: str, labels: Sequence[Level], levels: Sequence[Level]) -> list[int]:
    """Find each label among the levels, or give -2.

    "4" may stand for 4, and 4 for "4" or "04". But one text never stands for another because they
    spell the same number, and a label that could be either of two levels is neither. Nor is "3.10"
    the level 3.1 if there is a level 3.9, since it may be the next lot or version.
    """
    exact: dict[Any, int] = {level: code for code, level in enumerate(levels)}
    if all(label in exact for label in labels):
        return [exact[label] for label in labels]
    texts = [level for level in levels if isinstance(level, str)]
    values = _values(name, [v for v in labels if isinstance(v, str) and v not in exact])
    alike: dict[Any, set[int]] = defaultdict(set)
    for text, value in _values(name, texts).items():
        alike[_tidied(text)].add(exact[text])
        alike[value].add(exact[text])

    def find(label: Level) -> int:
        if isinstance(label, str):
            value = values[label]
            if (count := _COUNTED.fullmatch(label)) and _before(count) in exact:
                return -2
            found = alike.get(_tidied(label)) or (isinstance(value, str) and alike.get(value))
        else:
            value, found = label, alike.get(label)
        if found:
            return min(found) if len(found) == 1 else -2
        if value not in exact and isinstance(value, float) and 0 < abs(value) < 2**23:
            value = float(np.float32(value))  # the level may be the exact value of a float32
        return exact.get(value, -2)

    return [exact[label] if label in exact else find(label) for label in labels]


def _before(count: re.Match[str]) -> float:
    return float(f"{count[1]}.{int(count[2]) - 1}")


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _values(name: str, texts: list[str]) -> dict[str, Level]:
    """Return the value that each label spells: a number, a date as text, or else the label."""
    values: dict[str, Level] = {}
    for text in texts:
        for plain in (float, int):  # a long identifier is exact only as an integer
            with contextlib.suppress(ValueError):
                values[text] = plain(text.replace("_", "?"))
    if rest := [text for text in texts if text not in values]:
        with contextlib.suppress(DataError):
            raw = read_column(name, np.array(rest, object), "bare", pd.RangeIndex(len(rest)))
            if raw.missing is None and not raw.zone:
                found = [raw.labels[code] for code in raw.values] if raw.labels else raw.values
                values |= dict(zip(rest, map(as_level, found), strict=True))
    return {text: values.get(text, text) for text in texts}


def choose_clock(kind: Any, low: Any, high: Any, zone: str | None) -> Clock:
    """Count in the largest unit of which the values span two, and dates from the first."""
    coarse = "datetime64[s]" if kind == "date" else "timedelta64[s]"
    low, high = low.astype(coarse), high.astype(coarse)
    span = high - low if kind == "date" else max(abs(low), abs(high))
    unit: Any = next((name for name, length in UNITS.items() if span >= 2 * length), "seconds")
    if kind != "date":
        return Clock(kind, "hours" if kind == "time" else unit)
    first = pd.Timestamp(low)
    shifting = bool(zone and zone.endswith(zones.AT_FIRST))
    if zone:
        zone = zone.removesuffix(zones.AT_FIRST)
        first = first.tz_localize("UTC").tz_convert(zone)
    wall = first.tz_localize(None)
    origin = first - (wall - wall.floor(pd.Timedelta(UNITS[unit]))).as_unit("s")
    return Clock("date", unit, origin.isoformat().removesuffix("T00:00:00"), zone, shifting)


def describe_clock(name: str, clock: Clock) -> str:
    since = {"date": f" since {clock.origin}", "time": " since midnight", "duration": ""}
    return f"{name} is in {clock.unit}{since[clock.kind].replace('T', ' ')}."


def origin_and_unit(clock: Clock) -> tuple[np.datetime64, np.timedelta64]:
    origin = dt.datetime.fromisoformat(clock.origin or "1970-01-01")
    offset = np.timedelta64(origin.utcoffset() or dt.timedelta(), "s")
    return np.datetime64(origin.replace(tzinfo=None), "s") - offset, UNITS[clock.unit]


def _in_zone(name: str, raw: TypedColumn, clock: Clock) -> np.ndarray:
    """Return dates on the clock's own footing. Dates without a zone are in the fitted one."""
    if raw.zone and not clock.zone:
        raise DataError(
            f"{name!r} has a time zone, but the dates that it is measured from have none. "
            "Remove it with .dt.tz_localize(None)."
        )
    if raw.zone or not clock.zone:
        return raw.values
    if clock.shifting and not np.isnat(raw.values).all():
        raise DataError(
            f"{name!r} has no time zone here, and the fitted dates had several offsets from UTC, "
            f"so none can be assumed. Give the offset, as in {clock.origin!r}."
        )
    local = pd.DatetimeIndex(raw.values).tz_localize(clock.zone, "NaT", "NaT")
    if (local.isna() != np.isnat(raw.values)).any():
        raise DataError(f"{name!r} has times that a clock change makes unclear. Give their zone.")
    return local.tz_convert(None).to_numpy()
