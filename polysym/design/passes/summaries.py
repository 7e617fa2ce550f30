"""What each column holds: its kind, its levels or its span of time.

Each partition of the rows is summarised alone, and neighbours combine by an associative step.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from polysym.design.encoding import choose_clock
from polysym.design.passes.partitions import Labels, Partition
from polysym.errors import DataError
from polysym.formula import limits
from polysym.formula.spec import Clock, Level, label_number
from polysym.io import zones
from polysym.io.columns import TEMPORAL


class ColumnSummary(NamedTuple):
    """What one column holds."""

    kind: str
    levels: Mapping[Level, bool] | None = None  # whether each label occurs
    ordered: bool = False
    span: tuple[Any, Any] | None = None  # of dates and durations
    zone: str | None = None
    spelling: tuple[Any, ...] | None = None


ColumnSummaries = dict[Any, ColumnSummary]


def summarise_columns(partition: Partition) -> ColumnSummaries:
    """Summarise a partition. With no rows left, it tells only of its categories' labels."""
    summaries = {}
    for name, raw in partition.columns.items():
        if raw.kind == "category":
            seen = [True] * len(raw.labels)
            if raw.ordered or partition.kept is not None:
                seen = (np.bincount(raw.values, minlength=len(seen)) > 0).tolist()
            _check_levels(name, seen)
            summaries[name] = ColumnSummary(
                raw.kind, dict(zip(raw.labels, seen, strict=True)), raw.ordered
            )
        elif not len(raw.values):
            continue
        elif raw.kind in TEMPORAL:
            span = raw.values.min(), raw.values.max()
            summaries[name] = ColumnSummary(
                raw.kind, span=span, zone=raw.zone, spelling=raw.spelling
            )
        else:
            summaries[name] = ColumnSummary(raw.kind, spelling=raw.spelling)
    return summaries


def _check_levels(key: Any, seen: Iterable[bool]) -> None:
    if not isinstance(key, Labels):
        limits.check_levels(sum(seen), key if isinstance(key, str) else key[0])


def combine_columns(name: str, left: ColumnSummary, right: ColumnSummary) -> ColumnSummary:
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


def levels_of(summary: ColumnSummary) -> tuple[Level, ...]:
    """Return the levels that occur, sorted unless the user declared their order."""
    if not summary.levels:
        return ()
    levels = list(compress(summary.levels, summary.levels.values()))
    if not summary.ordered:
        mixed = len(set(map(type, levels))) > 1
        levels.sort(key=(lambda v: (type(v) is str, v)) if mixed else None)
        if all(label_number(level) is not None for level in levels):  # "9" comes before "10"
            levels.sort(key=lambda v: label_number(v) or 0.0)
    return tuple(levels)


def decide_clocks(
    summaries: ColumnSummaries, names: Iterable[str], together: Sequence[Sequence[str]]
) -> dict[str, Clock]:
    """Choose a clock for each column of dates, times or durations."""
    timed = [name for name in names if summaries[name].span]
    clocks = {name: _clock(summaries, [name]) for name in timed}
    # `end - start` means something only if both count the same unit from the same origin.
    groups = ([name for name in group if name in timed] for group in together)
    shared = sorted({name for group in groups if len(group) > 1 for name in group}, key=timed.index)
    kinds = [[name for name in shared if summaries[name].kind == kind] for kind in TEMPORAL]
    common = [(alike, _clock(summaries, alike)) for alike in kinds if alike]
    for alike, clock in common:
        clocks.update(dict.fromkeys(alike, replace(clock, unit=common[0][1].unit)))
    return clocks


def _clock(summaries: ColumnSummaries, names: Sequence[str]) -> Clock:
    ends, first = [end for name in names for end in summaries[name].span or ()], summaries[names[0]]
    return choose_clock(first.kind, min(ends), max(ends), first.zone)
