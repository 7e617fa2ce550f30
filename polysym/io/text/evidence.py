"""Work out how a column of text is written, from counts that add up over blocks."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError, advice
from polysym.io.options import FileOptions, option
from polysym.io.text import dates, numbers

PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MISSING = pa.array(sorted(numbers.MISSING))
BOOLEAN = r"(?i)^(true|false)$"


@dataclass(frozen=True)
class Convention:
    """How to read a column. "mixed" is text that is mostly numbers; "label" is in `labels.py`."""

    kind: Literal["number", "date", "duration", "bool", "text", "mixed", "label", "verbatim"]
    mark: str | None = None  # None while no value has had a decimal or thousands mark
    unit: str = ""
    plain: bool = False  # the numbers have no units, brackets or marks between thousands
    whole: bool = False
    dayfirst: bool | None = None
    zoned: bool = False
    spared: frozenset[str] = frozenset()  # levels that would otherwise mark a missing value
    ending: str = ""  # of a whole number among labels with decimals
    doubt: str = ""  # why text that looks like numbers was left as it is

    def continues(self, earlier: "Convention") -> bool:
        """Tell whether this reads in the same way every value that `earlier` could read."""
        return self == replace(
            earlier,
            mark=earlier.mark or self.mark,
            dayfirst=self.dayfirst if earlier.dayfirst is None else earlier.dayfirst,
            plain=self.plain,
            whole=self.whole,
        )


class Unclear(DataError):
    """The values leave a column's convention open. The cure may name a file's options."""

    def __init__(self, fault: str, cure: str = "") -> None:
        super().__init__(fault + " " + cure if cure else fault)
        self.fault = fault


def without_missing(values: pa.Array) -> pa.Array:
    """Trim the values, and make those that mark a missing number null."""
    values = pc.utf8_trim_whitespace(values)
    return pc.if_else(pc.is_in(values, _MISSING), None, values)


def matching(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern).fill_null(False))


def units_of(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(values, f"[^{numbers.UNIT[1:]}", "")


class Evidence:
    """How many values of a column are of each sort, and where the first of each is."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.counts: Counter[str] = Counter()
        self.distinct: Counter[str] = Counter()  # counted afresh in each block
        self._short_months: set[tuple[str, int]] = set()
        self._first: dict[str, Callable[[], str]] = {}

    def __add__(self, later: "Evidence") -> "Evidence":
        """Join the evidence of neighbouring blocks. The result holds no cells, and pickles."""
        both = Evidence(self.name)
        both.counts, both.distinct = self.counts + later.counts, self.distinct | later.distinct
        both._short_months = self._short_months | later._short_months
        both._first = {
            sort: partial(str, at()) for sort, at in (later._first | self._first).items()
        }
        return both

    def add(self, cells: pa.Array, place: Callable[[int], str]) -> None:
        encoded = cells.dictionary_encode()  # so that each distinct value is looked at once
        self.add_coded(encoded.dictionary, np.asarray(encoded.indices), place)

    def add_coded(self, texts: pa.Array, codes: np.ndarray, place: Callable[[int], str]) -> None:
        weights = np.bincount(codes, minlength=len(texts))
        values = pc.if_else(weights > 0, without_missing(texts), None)

        def note(sort: str, mask: np.ndarray) -> None:
            if mask.any():
                self.counts[sort] += int(weights[mask].sum())
                self.distinct[sort] += int(mask.sum())
                if sort not in self._first:
                    row = int(mask[codes].argmax())
                    value = texts[codes[row]].as_py().strip()[:60]
                    self._first[sort] = lambda: f"{value!r} at {place(row)}"

        note("stars", (weights > 0) & np.asarray(pc.starts_with(texts, "***").fill_null(False)))
        left = np.asarray(values.is_valid())
        plain = matching(values, PLAIN)
        left &= ~self._add_numbers(values, plain, bool((left == plain).all()), note)
        if left.any() and (left & matching(values, r"\d")).any():
            left &= ~self._add_dates(pc.if_else(left, values, None), note)
        if left.any():
            boolean = matching(values, BOOLEAN)
            note("bool", boolean)
            note("word", left & ~boolean)
            note("not a code", left & ~matching(values, "^[A-Z]{2,5}$"))
            note("two letters", matching(values, "^[A-Z]{2}$"))

    @staticmethod
    def _add_numbers(
        values: pa.Array, plain: np.ndarray, all_plain: bool, note: Callable[..., None]
    ) -> np.ndarray:
        tidied = values if all_plain else numbers.tidy(values)
        point = plain if all_plain else matching(tidied, numbers.pattern("."))
        comma, marked = matching(tidied, numbers.pattern(",")), matching(tidied, "[.,]")
        number = point | comma
        note("number", number)
        note("rewritten .", number & ~plain)
        note("rewritten ,", number & ~matching(values, PLAIN.replace(r"\.", ",")))
        note("fraction", number & marked)
        note(".", point & ~comma)
        note(",", comma & ~point)
        if not all_plain:
            note("thousands ,", point & ~comma & matching(tidied, ","))
            note("thousands .", comma & ~point & matching(tidied, r"\."))
            note("dash after", number & matching(values, r"\d[-−–]$"))
            note("bracketed", number & matching(values, r"^\(\d+\)$"))
        either = point & comma & marked
        if either.any():
            has_comma = matching(tidied, ",")
            note("either ,", either & has_comma)
            note("either .", either & ~has_comma)
        if (number & ~plain).any():
            units = pc.if_else(number, units_of(values), "")
            for unit in set(units.unique().to_pylist()) - {""}:
                note(f"unit {unit}", np.asarray(pc.equal(units, unit)))
        return number

    def _add_dates(self, values: pa.Array, note: Callable[..., None]) -> np.ndarray:
        found = np.zeros(len(values), bool)
        for pattern in dates.FULL:
            if found.sum() < len(values) - values.null_count:
                found |= matching(values, pattern)
        found &= ~matching(values, dates.CODE)
        if found.any():
            note("date", found)
            zoned = matching(values, dates.ZONED)
            note("zoned", found & zoned)
            note("unzoned", found & ~zoned)
            parts = dates.MatchedGroups(pc.if_else(found, values, None), dates.EITHER_ORDER)
            first, second = np.zeros((2, len(values)), int)
            first[parts.rows], second[parts.rows] = parts.number("d"), parts.number("m")
            note("day first", (first > 12) & (second <= 12))
            note("month first", (second > 12) & (first <= 12))
            note("either order", first != second)
        monthly = np.any([matching(values, pattern) for pattern in dates.MONTHLY], axis=0)
        for pattern in [*dates.FULL[1:], dates.SHORT_MONTH]:
            parts = dates.MatchedGroups(pc.if_else(found | monthly, values, None), pattern)
            note("either century", np.isin(np.arange(len(values)), parts.rows[parts.years() == 0]))
        note("short month", matching(values, dates.SHORT_MONTH))
        self._short_months.update(zip(parts.text("m").to_pylist(), parts.number("y"), strict=True))
        duration = matching(values, dates.DURATION)
        note("month", monthly)
        note("season", matching(values, dates.SEASON))
        note("duration", duration)
        return found | monthly | duration

    def total(self) -> int:
        sorts = ("number", "date", "month", "duration", "bool", "word")
        return sum(self.counts[sort] for sort in sorts)

    def sort(self) -> Literal["number", "date", "duration", "bool", "text"]:
        """Say what the column spells as a whole."""
        counts, total = self.counts, self.total()
        if not total:
            return "text" if counts["stars"] else "number"  # with no numbers, stars are a rating
        if 2 * counts["number"] > total:
            return "number"
        if counts["season"] == total and self.distinct["season"] > 1:  # 2008-09, 2009-10
            return "text"
        if 2 * counts["date"] > total or counts["date"] + counts["month"] == total:
            return "date"
        if counts["duration"] == total:
            return "duration"
        return "bool" if counts["bool"] == total else "text"

    def decide(
        self, options: FileOptions, delimiter: str | None, other_marks: Callable[[], set[str]]
    ) -> Convention:
        """Choose the convention, or raise if the values leave it open."""
        sort = self.sort()
        if sort == "number":
            return self._doubtful_signs() or self._decide_numbers(options, delimiter, other_marks)
        if sort == "date":
            return self._decide_dates(options)
        return self.as_text() if sort == "text" else Convention(sort)

    def as_text(self) -> Convention:
        # Among codes such as ZA or EU, NA is Namibia or North America.
        codes = self.counts["two letters"] > self.counts["not a code"] == 0
        return Convention("text", spared=frozenset(["NA"] if codes else []))

    def _doubtful_signs(self) -> Convention | None:
        """Accounts write a few negative numbers as 5- or (5). Classes and items are all so."""
        counts = self.counts
        if 2 * counts["dash after"] > counts["number"]:
            first, other = self._first["dash after"](), "the start of a range"
        elif counts["bracketed"] == counts["number"] > 0:
            first, other = self._first["bracketed"](), "the number of an item"
        else:
            return None
        doubt = (
            f"Column {self.name!r} has {first}, which could be a negative number or {other}. "
            "Write plain numbers, with any minus sign first."
        )
        return Convention("text", doubt=doubt)

    def _decide_numbers(
        self, options: FileOptions, delimiter: str | None, other_marks: Callable[[], set[str]]
    ) -> Convention:
        counts = self.counts
        units = [sort.removeprefix("unit ") for sort in counts if sort.startswith("unit ")]
        unit = units[0] if len(units) == 1 else ""
        if len(unit) > 1 or (unit == "%" and counts["unit %"] < counts["number"]):
            unit = ""
        mixed = counts["number"] < self.total() or bool(units and not unit)
        try:
            mark = options.decimal or self._mark(delimiter, other_marks)
        except DataError:
            if counts["number"] < self.total():
                return Convention("text")
            raise
        if mark and counts[numbers.OTHER_MARK[mark]] and not mixed:
            raise self._error(
                f"has {self._first[numbers.OTHER_MARK[mark]]()}, which does "
                + advice("not suit {}.", option("decimal", mark)),
                "Correct the value or the option.",
            )
        plain = not counts[f"rewritten {mark or '.'}"]
        whole = not counts["fraction"] or not plain
        return Convention("mixed" if mixed else "number", mark, unit, plain, whole)

    def _mark(self, delimiter: str | None, other_marks: Callable[[], set[str]]) -> str | None:
        counts = self.counts
        if counts["."] and counts[","]:
            raise self._error(
                f"has a decimal point in {self._first['.']()} and a decimal comma in "
                f"{self._first[',']()}.",
                "Write them all in one way.",
            )
        if counts["."] or counts[","]:
            return "." if counts["."] else ","
        if not counts["fraction"]:
            return "." if delimiter == "," and not counts["rewritten ."] else None
        shown = other_marks()
        marks = shown & {".", ","}
        if not counts["either ,"] and (delimiter == "," or not (marks or delimiter == ";")):
            marks.add(".")
        if len(marks) == 1:
            # "1,2" in another column may be a list, which is no reason to multiply by 1000.
            other = numbers.OTHER_MARK[mark := marks.pop()]
            if not counts[f"either {other}"] or other == delimiter or f"thousands {other}" in shown:
                return mark
        mark = "," if counts["either ,"] else "."
        own, other = option("decimal", mark), option("decimal", numbers.OTHER_MARK[mark])
        raise self._error(
            f"has {self._first[f'either {mark}']()}, where {mark!r} could mark decimals or "
            "thousands.",
            advice("Use {} for decimals, or {} for thousands.", own, other),
        )

    def _decide_dates(self, options: FileOptions) -> Convention:
        counts, first, dayfirst = self.counts, self._first, options.dayfirst
        if counts["zoned"] and counts["unzoned"]:
            raise self._error(
                f"has a time zone in {first['zoned']()} but none in {first['unzoned']()}.",
                "Give one for every date, or for none.",
            )
        if counts["either century"]:
            raise self._error(
                f"has {first['either century']()}, whose century is in doubt.",
                "Write the years with four digits.",
            )
        if counts["short month"] and not dayfirst and self._may_be_days():
            raise self._error(
                f"has {first['short month']()}, where the number could be a day or a year.",
                "Write the years with four digits or, if it is a year, "
                + advice("use {}.", option("dayfirst", True)),
            )
        if dayfirst is None:
            if counts["day first"] and counts["month first"]:
                raise self._error(
                    f"has the day first in {first['day first']()} but the month first in "
                    f"{first['month first']()}.",
                    "Write them all in one way.",
                )
            if counts["day first"] or counts["month first"]:
                dayfirst = bool(counts["day first"])
            elif counts["either order"]:
                raise self._error(
                    f"has {first['either order']()}, and no date shows whether day or month "
                    "comes first.",
                    advice("Use {} or {}.", option("dayfirst", True), option("dayfirst", False)),
                )
        return Convention("date", dayfirst=dayfirst, zoned=bool(counts["zoned"]))

    def _may_be_days(self) -> bool:
        """Tell Jan-20, Jan-21, Jan-22 from Jan-20, Feb-20, Mar-20, where the months move faster."""
        months, days = map(set, zip(*self._short_months, strict=True))
        return min(days) >= 1 and max(days) <= 31 and max(days) - min(days) + 1 >= len(months)

    def _error(self, fault: str, cure: str) -> Unclear:
        return Unclear(f"Column {self.name!r} " + fault, cure)
