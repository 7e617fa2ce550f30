"""Time zones by name: `Asia/Tokyo`, `UTC+09:00`, or `UTC+01:00 at first`.

Text gives offsets, not zones. If they differ, as across a change to summer time, the dates are
shown at the offset of the earliest, and "at first" records that no rule for later ones is known.
"""

import datetime as dt
from typing import Any

import pandas as pd
import pyarrow as pa

AT_FIRST = " at first"


def zone_name(zone: dt.tzinfo) -> str:
    """Name a zone of any library, so that the name can be saved and looked up again."""
    if str(zone).endswith(AT_FIRST):
        return str(zone)
    if (offset := zone.utcoffset(None)) is not None:
        return str(dt.timezone(offset))
    try:
        return pa.timestamp("s", zone).tz
    except pa.ArrowException:  # a zone with no portable name
        return "UTC" + AT_FIRST


def zone_named(name: str) -> Any:
    zone = pd.Timestamp(0, tz=name.removesuffix(AT_FIRST)).tz
    return dt.timezone(zone.utcoffset(None), name) if name.endswith(AT_FIRST) else zone


def at_first(earliest: Any, zone: str) -> str:
    """Name the zone of dates whose offsets differ, from the earliest (in UTC) and its own zone."""
    local = pd.Timestamp(earliest).tz_localize("UTC").tz_convert(zone_named(zone))
    return f"{dt.timezone(local.utcoffset())}{AT_FIRST}"
