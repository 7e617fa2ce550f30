"""The first look at the rows: which are complete, and what each column holds.

Each partition of the rows gives a `Census`, and neighbours combine by an associative step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.design import limits
from polysym.design.columns import TEMPORAL, Raw
from polysym.design.convert import choose_clock
from polysym.design.spec import Input, Level
from polysym.errors import DataError

# Keys for arrays that came beside the table. No header holds them, since headers are text.
WEIGHTS: Any = ("weights",)
CLUSTERS: Any = ("clusters",)


@dataclass(slots=True)
class Partition:
    """Consecutive rows of the table, less those dropped."""

    columns: dict[str, Raw]
    index: pd.Index
    total: int  # rows before any was dropped
    kept: np.ndarray | None = None  # positions among those

    def keep(self, mask: np.ndarray) -> "Partition":
        rows = np.flatnonzero(mask)
        columns = {name: raw.take(rows) for name, raw in self.columns.items()}
        kept = rows if self.kept is None else self.kept[rows]
        return Partition(columns, self.index[rows], self.total, kept)

    def complete(self) -> "Partition":
        """Drop the rows that have a missing value."""
        gaps = [raw.missing for raw in self.columns.values() if raw.missing is not None]
        return self.keep(~np.logical_or.reduce(gaps)) if gaps else self


class Holding(NamedTuple):
    """What one column holds."""

    kind: str
    levels: Mapping[Level, bool] | None = None  # whether each label occurs
    ordered: bool = False
    span: tuple[Any, Any] | None = None  # of dates and durations
    zone: str | None = None


Census = dict[str, Holding]


def take_census(partition: Partition) -> Census:
    """Summarise a partition that has at least one row."""
    census = {}
    for name, raw in partition.columns.items():
        if raw.kind == "category":
            seen = [True] * len(raw.labels)
            if raw.ordered or partition.kept is not None:
                seen = (np.bincount(raw.values, minlength=len(seen)) > 0).tolist()
            if name is not CLUSTERS:
                limits.check_levels(sum(seen), name)
            census[name] = Holding(raw.kind, dict(zip(raw.labels, seen, strict=True)), raw.ordered)
        elif raw.kind in TEMPORAL:
            span = raw.values.min(), raw.values.max()
            census[name] = Holding(raw.kind, span=span, zone=raw.zone)
        else:
            census[name] = Holding(raw.kind)
    return census


def combine_censuses(left: Census, right: Census) -> Census:
    return {name: _combine(name, holding, right[name]) for name, holding in left.items()}


def _combine(name: str, left: Holding, right: Holding) -> Holding:
    if left.kind != right.kind:
        if {left.kind, right.kind} <= {"number", "integer", "bool"}:
            return Holding("number")
        raise DataError(
            f"{name!r} is a {left.kind} in some rows and a {right.kind} in later ones. "
            f"Correct the stray values, or use C({name}) for a category."
        )
    if left.levels is not None and right.levels is not None:
        levels = dict(left.levels)
        levels.update({v: seen or levels.get(v, False) for v, seen in right.levels.items()})
        return left._replace(levels=levels)
    if left.span and right.span:
        return left._replace(
            span=(min(left.span[0], right.span[0]), max(left.span[1], right.span[1]))
        )
    return left


def levels_of(holding: Holding) -> tuple[Level, ...]:
    """Return the levels that occur, sorted unless the user declared their order."""
    levels = [level for level, seen in (holding.levels or {}).items() if seen]
    return tuple(levels if holding.ordered else sorted(levels, key=lambda v: (type(v) is str, v)))


def decide_inputs(
    census: Census, names: Sequence[str], together: Sequence[Sequence[str]]
) -> tuple[Input, ...]:
    """Fix each column's levels or clock."""
    inputs, timed = {}, []
    for name in names:
        holding = census[name]
        if holding.levels is not None:
            levels = levels_of(holding)
            limits.check_levels(len(levels), name)
            inputs[name] = Input(name, levels)
        elif holding.span:
            inputs[name] = Input(
                name, clock=choose_clock(holding.kind, *holding.span, holding.zone)
            )
            timed.append(name)
        else:
            inputs[name] = Input(name)
    if len(timed) > 1:
        # `end - start` means something only if both count the same unit from the same origin.
        groups = ([name for name in group if name in timed] for group in together)
        if shared := [name for group in groups if len(group) > 1 for name in group]:
            _share_clock(inputs, census, sorted(set(shared), key=timed.index))
    return tuple(inputs.values())


def _share_clock(inputs: dict[str, Input], census: Census, names: list[str]) -> None:
    clocks = {}
    for kind in TEMPORAL:
        if holdings := [census[name] for name in names if census[name].kind == kind]:
            ends = [end for holding in holdings for end in holding.span or ()]
            clocks[kind] = choose_clock(kind, min(ends), max(ends), holdings[0].zone)
    unit = next(iter(clocks.values())).unit
    for name in names:
        inputs[name] = Input(name, clock=replace(clocks[census[name].kind], unit=unit))
