"""The first look at the rows: which are complete, and what each column holds.

Each partition of the rows gives a `Census`, and neighbours combine by an associative step.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.errors import DataError
from polysym.formula import limits
from polysym.formula.spec import Clock, Input, Level, label_number
from polysym.io import zones
from polysym.io.columns import TEMPORAL, Raw
from polysym.io.convert import choose_clock

# Keys for arrays that came beside the table. No header holds them, since headers are text.
WEIGHTS: Any = ("weights",)
CLUSTERS: Any = ("cluster labels",)


@dataclass(slots=True)
class Partition:
    """Consecutive rows of the table, less those dropped."""

    columns: dict[Any, Raw]  # by name; later also what was worked out from them
    index: pd.Index
    total: int  # rows before any was dropped
    kept: np.ndarray | None = None  # positions among those
    number: int = 0  # its place among the partitions
    gaps: Counter[Any] | None = None  # missing values in each column
    incomplete: int = 0  # rows dropped for them

    def having(self, columns: dict[Any, Raw]) -> "Partition":
        return Partition(
            columns, self.index, self.total, self.kept, self.number, self.gaps, self.incomplete
        )

    def keep(self, mask: np.ndarray) -> "Partition":
        rows = np.flatnonzero(mask)
        part = self.having({name: raw.take(rows) for name, raw in self.columns.items()})
        part.index, part.kept = self.index[rows], rows if self.kept is None else self.kept[rows]
        return part

    def complete(self) -> "Partition":
        """Drop the rows that have a missing value."""
        gaps = {name: raw.missing for name, raw in self.columns.items() if raw.missing is not None}
        if not gaps:
            return self
        part = self.keep(~reduce(np.logical_or, gaps.values()))
        part.gaps = Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
        part.incomplete = self.total - len(part.index)
        return part


class Holding(NamedTuple):
    """What one column holds."""

    kind: str
    levels: Mapping[Level, bool] | None = None  # whether each label occurs
    ordered: bool = False
    span: tuple[Any, Any] | None = None  # of dates and durations
    zone: str | None = None
    spelling: tuple[Any, ...] | None = None


Census = dict[Any, Holding]


def take_census(partition: Partition) -> Census:
    """Summarise a partition. With no rows left, it tells only of its categories' labels."""
    census = {}
    for name, raw in partition.columns.items():
        if raw.kind == "category":
            seen = [True] * len(raw.labels)
            if raw.ordered or partition.kept is not None:
                seen = (np.bincount(raw.values, minlength=len(seen)) > 0).tolist()
            _check_levels(name, seen)
            census[name] = Holding(raw.kind, dict(zip(raw.labels, seen, strict=True)), raw.ordered)
        elif not len(raw.values):
            continue
        elif raw.kind in TEMPORAL:
            span = raw.values.min(), raw.values.max()
            census[name] = Holding(raw.kind, span=span, zone=raw.zone, spelling=raw.spelling)
        else:
            census[name] = Holding(raw.kind, spelling=raw.spelling)
    return census


def combine_censuses(left: Census, right: Census) -> Census:
    both = {name: _combine(name, left[name], right[name]) for name in left if name in right}
    return left | right | both


def _check_levels(key: Any, seen: Iterable[bool]) -> None:
    if key != CLUSTERS:
        limits.check_levels(sum(seen), key if isinstance(key, str) else key[0])


def _combine(name: str, left: Holding, right: Holding) -> Holding:
    if left.spelling and right.spelling and left.spelling != right.spelling:
        raise DataError(f"{name!r} is written in one way in some rows, and in another later.")
    left = left._replace(spelling=left.spelling or right.spelling)
    if left.kind != right.kind:
        if {left.kind, right.kind} <= {"number", "integer"}:
            return left._replace(kind="number")
        raise DataError(
            f"{name!r} is a {left.kind} in some rows and a {right.kind} in later ones. "
            f"Correct the stray values, or use C({name}) for a category."
        )
    if left.levels is not None and right.levels is not None:
        levels = dict(left.levels)
        levels.update({v: seen or levels.get(v, False) for v, seen in right.levels.items()})
        _check_levels(name, levels.values())
        return left._replace(levels=levels)
    if left.span and right.span:
        if bool(left.zone) != bool(right.zone):
            raise DataError(
                f"{name!r} cannot be read as dates: some have a time zone and some have none. "
                "Correct it."
            )
        span = min(left.span[0], right.span[0]), max(left.span[1], right.span[1])
        if left.zone and right.zone and left.zone != right.zone:
            earliest = min((left.span[0], left.zone), (right.span[0], right.zone))
            left = left._replace(zone=zones.at_first(*earliest))
        return left._replace(span=span)
    return left


def levels_of(holding: Holding) -> tuple[Level, ...]:
    """Return the levels that occur, sorted unless the user declared their order."""
    levels = list(compress(holding.levels or {}, (holding.levels or {}).values()))
    if not holding.ordered:
        levels.sort(key=lambda v: (type(v) is str, v))
        if all(label_number(level) is not None for level in levels):  # "9" comes before "10"
            levels.sort(key=lambda v: label_number(v) or 0.0)
    return tuple(levels)


def describe_inputs(
    census: Census, names: Iterable[str], clocks: Mapping[str, Clock]
) -> tuple[Input, ...]:
    """Fix each column's levels or clock."""
    return tuple(
        [
            Input(n, None if census[n].levels is None else levels_of(census[n]), clocks.get(n))
            for n in names
        ]
    )


def decide_clocks(
    census: Census, names: Iterable[str], together: Sequence[Sequence[str]]
) -> dict[str, Clock]:
    """Choose a clock for each column of dates, times or durations."""
    timed = [name for name in names if census[name].span]
    clocks = {name: _clock(census, [name]) for name in timed}
    # `end - start` means something only if both count the same unit from the same origin.
    groups = ([name for name in group if name in timed] for group in together)
    shared = sorted({name for group in groups if len(group) > 1 for name in group}, key=timed.index)
    kinds = [[name for name in shared if census[name].kind == kind] for kind in TEMPORAL]
    common = [(alike, _clock(census, alike)) for alike in kinds if alike]
    for alike, clock in common:
        clocks.update(dict.fromkeys(alike, replace(clock, unit=common[0][1].unit)))
    return clocks


def _clock(census: Census, names: Sequence[str]) -> Clock:
    ends, first = [end for name in names for end in census[name].span or ()], census[names[0]]
    return choose_clock(first.kind, min(ends), max(ends), first.zone)
