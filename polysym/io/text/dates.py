"""Dates, times of day and durations in their usual spellings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_CLOCK = r":(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
_TIME = rf"(?:[t ,]+(?P<H>[01]?\d|2[0-3]){_CLOCK} ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
_START = r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

# Which of the first two numbers is the day has to be found from the column.
EITHER_ORDER = rf"{_START}(?P<d>\d\d?)[-/.] ?(?P<m>\d\d?)[-/.] ?{_YEAR}{_TIME}"
FULL = [
    rf"{_START}(?P<y>\d{{4}})[-/.年](?P<m>\d\d?|{_NAME})[-/.月](?P<d>\d\d?)日?{_TIME}",
    EITHER_ORDER,
    rf"{_START}{_DAY}[-/. ]*(?P<m>{_NAME})[-/., ]*{_YEAR}{_TIME}",
    rf"{_START}(?P<m>{_NAME})[-/. ]+{_DAY}[-/, ]+{_YEAR}{_TIME}",
]
SHORT_MONTH = rf"(?i)^(?P<m>{_NAME})-(?P<y>\d\d)$"  # as Excel shows a month
MONTHLY = [
    SHORT_MONTH,
    r"^(?P<y>(?:19|20)\d\d)-(?P<m>0[1-9]|1[0-2])$",
    rf"(?i)^(?P<m>{_NAME})[- ](?P<y>\d{{4}})$",
]
# A two-digit year below these is 20xx, and one above is 19xx. These could be either.
EITHER_CENTURY = range(40, 69)
DURATION = rf"(?i)^(?P<sign>-)?(?:(?P<days>\d{{1,5}}) days?,? )?(?P<H>\d{{1,6}}){_CLOCK}$"
# Three small numbers are more often a code, such as version 1.2.10 or fertiliser 10-20-10.
CODE = r"^(\d\d?-\d\d?-\d\d|\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d)$"
SEASON = rf"^20({'|'.join(f'{year:02}-{year + 1:02}' for year in range(12))})$"  # not September
ZONE = r"(?i)(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)$"
ZONED = r"(?i):\d\d([.,]\d+)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)$"


class MatchedGroups:
    """The named groups of a pattern, in the values that match it."""

    def __init__(self, values: pa.Array, pattern: str) -> None:
        found = pc.extract_regex(values, pattern)
        self.rows = np.flatnonzero(found.is_valid().to_numpy(zero_copy_only=False))
        self._found = found.drop_null()

    def text(self, name: str) -> pa.Array:
        if self._found.type.get_field_index(name) < 0:
            return pa.repeat("", len(self.rows))
        return pc.ascii_lower(self._found.field(name))

    def number(self, name: str, default: int = 0) -> np.ndarray:
        return _numbers(self.text(name), default)

    def years(self) -> np.ndarray:
        """Return the years in full, with 0 where the century is in doubt."""
        year, short = self.number("y"), np.asarray(pc.binary_length(self.text("y"))) == 2
        century = np.where(year < EITHER_CENTURY.start, 2000, 1900)
        return np.where(short, (year + century) * ~np.isin(year, EITHER_CENTURY), year)

    def equals(self, name: str, value: str) -> np.ndarray:
        return np.asarray(pc.equal(self.text(name), value))

    def microseconds(self) -> np.ndarray:
        """Return the time of day, less any offset from UTC."""
        hours, am, pm = self.number("H"), self.equals("half", "am"), self.equals("half", "pm")
        hours = np.where(am | pm, hours % 12 + 12 * (pm | (hours > 12)), hours)
        zones = self.text("zone").dictionary_encode()
        offsets = np.array([offset(zone) for zone in zones.dictionary.to_pylist()], dtype=int)
        minutes = 60 * hours + self.number("M") - offsets[np.asarray(zones.indices)]
        seconds = _numbers(pc.replace_substring(self.text("S"), ",", "."), 0, pa.float64())
        return minutes * 60_000_000 + np.rint(seconds * 1e6).astype(np.int64)


def _numbers(text: pa.Array, default: int, kind: pa.DataType | None = None) -> np.ndarray:
    return np.asarray(pc.if_else(pc.equal(text, ""), str(default), text).cast(kind or pa.int64()))


def offset(zone: str) -> int:
    """Return the minutes by which a zone such as +05:30 is ahead of UTC."""
    digits = zone[1:].replace(":", "")
    if not digits.isdigit():
        return 0
    return (-1 if zone[0] == "-" else 1) * (60 * int(digits[:2]) + int(digits[2:] or 0))


def parse_dates(values: pa.Array, dayfirst: bool | None) -> np.ndarray:
    """Parse dates, giving NaT for what is not one, or needs an unknown order or century."""
    result = np.full(len(values), np.datetime64("NaT", "us"))
    left = len(values) - values.null_count
    for pattern in FULL + MONTHLY:
        if not left:
            break
        parts = MatchedGroups(values, pattern)
        if not len(parts.rows):
            continue
        left -= len(parts.rows)
        months = parts.text("m").dictionary_encode()
        known = [
            int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
            for month in months.dictionary.to_pylist()
        ]
        month, day = np.array(known)[np.asarray(months.indices)], parts.number("d", 1)
        if pattern == EITHER_ORDER and not dayfirst:
            month, day = day, month if dayfirst is False else np.where(day == month, day, 0)
        year = parts.years()
        start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        date = start + (day - 1).astype("timedelta64[D]")
        real = (month >= 1) & (month <= 12) & (year > 0) & (date.astype(start.dtype) == start)
        result[parts.rows[real]] = (date + parts.microseconds().astype("timedelta64[us]"))[real]
    return result


def parse_durations(values: pa.Array) -> np.ndarray:
    """Parse h:mm or h:mm:ss as time since midnight, giving NaT for anything else."""
    result = np.full(len(values), np.timedelta64("NaT", "us"))
    parts = MatchedGroups(values, DURATION)
    days, clock = parts.number("days") * 86_400_000_000, parts.microseconds()
    # Python and pandas write minus one hour as "-1 day, 23:00:00".
    negative = np.where(days > 0, clock - days, -clock)
    total = np.where(parts.equals("sign", "-"), negative, days + clock)
    result[parts.rows] = total.astype("timedelta64[us]")
    return result
