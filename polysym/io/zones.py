"""Time zones by name: `Asia/Tokyo`, `UTC+09:00`, or `UTC+01:00 at first`.

Text gives offsets, not zones. If they differ, as across a change to summer time, the dates are
shown at the offset of the earliest, and "at first" records that no rule for later ones is known.
"""

import datetime as dt
from typing import Any

import pandas as pd
import pyarrow as pa

AT_FIRST = " at first"
_UNKNOWN = dt.timezone(dt.timedelta(), "UTC" + AT_FIRST)  # for a zone with no portable name


def zone_name(zone: dt.tzinfo) -> str:
    """Name a zone of any library, so that the name can be saved and looked up again."""
    if str(zone).endswith(AT_FIRST):
        return str(zone)
    if (offset := zone.utcoffset(None)) is not None:
        return str(dt.timezone(offset))
    try:
        name = pa.timestamp("s", zone).tz
    except pa.ArrowException:
        return str(_UNKNOWN)
    # Arrow may give an abbreviation, such as EST for a zone that also has summer time.
    found, seasons = zone_named(name), (dt.datetime(2020, 1, 15), dt.datetime(2020, 7, 15))
    same = found is not _UNKNOWN and all(found.utcoffset(t) == zone.utcoffset(t) for t in seasons)
    return name if same else str(_UNKNOWN)


def zone_named(name: str) -> Any:
    try:
        zone = pd.Timestamp(0, tz=name.removesuffix(AT_FIRST)).tz
    except (KeyError, ValueError):
        return _UNKNOWN
    return dt.timezone(zone.utcoffset(None), name) if name.endswith(AT_FIRST) else zone


def at_first(earliest: Any, zone: str) -> str:
    """Name the zone of dates whose offsets differ, from the earliest (in UTC) and its own zone."""
    local = pd.Timestamp(earliest).tz_localize("UTC").tz_convert(zone_named(zone))
    return f"{dt.timezone(local.utcoffset())}{AT_FIRST}"
