"""Dates as numbers, counted in each group as a fit of that group alone would count them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.design.encoding import choose_clock, encode_column, origin_and_unit, read_input
from polysym.design.groups import GROUP
from polysym.design.passes.partitions import read_partition
from polysym.errors import OptionError
from polysym.formula.plan import Plan
from polysym.formula.spec import Input
from polysym.io.parts import Chunk, Parts


class GroupClocks:
    """The clock of each of some groups. It is `sure` if it is that of every response."""

    def __init__(
        self, column: Input, plan: Plan, responses: Sequence[str], chunks: Parts, groups: range
    ) -> None:
        self.column, self.first, shared = column, groups.start, column.clock
        assert shared is not None
        ends = chunks.reduce(partial(_ends, column.name, plan, responses, groups), np.fmax)
        codes, spans = pd.factorize(np.nan_to_num(1j * ends[1] - ends[0]).ravel())
        seconds = "datetime64[s]" if shared.kind == "date" else "timedelta64[s]"
        spans = np.array([spans.real, spans.imag], np.int64).astype(seconds).T
        found = pd.Series([choose_clock(shared.kind, a, b, shared.zone) for a, b in spans])
        same, self.clocks = found.factorize()
        self.codes, strict = same[codes].reshape(2, -1)
        self.sure = (self.codes == strict) & ~np.isnan(ends[0, 1])
        self.counting = list(map(np.array, zip(*map(origin_and_unit, self.clocks), strict=True)))

    def numbers(self, values: Any, groups: np.ndarray, index: pd.Index) -> np.ndarray:
        origins, units = (own[self.codes[groups]] for own in self.counting)
        raw = read_input(self.column, values, index)
        return encode_column(self.column, raw, index, (origins, units))

    def counted(self, chunk: Chunk) -> Chunk:
        (_, given, index), name = chunk, self.column.name
        numbers = self.numbers(given[name], given[GROUP] - self.first, index)
        return chunk._replace(columns=given | {name: numbers})


def _ends(name: str, plan: Plan, responses: Sequence[str], groups: range, chunk: Chunk) -> Any:
    """Return minus the first second, and the last: of rows with any response, then with all."""
    part, ends = read_partition(plan, {}, chunk), np.full((2, 2, len(groups)), np.nan)
    if not len(part.index):
        return ends
    if (raw := part.columns[name]).spelling and (raw.zone or raw.spelling[-1] is not None):
        raise OptionError("A group alone could show another zone, or order of day and month.")
    kept = slice(None) if part.kept is None else part.kept
    gaps = np.column_stack([pd.isna(chunk.columns[own]) for own in responses])[kept]
    seconds = raw.values.astype(f"{raw.values.dtype.char}8[s]").astype(float)
    own = chunk.columns[GROUP][kept] - groups.start
    for k, lacking in enumerate([gaps.all(axis=1), gaps.any(axis=1)]):
        for side, values in enumerate([-seconds, seconds]):
            np.fmax.at(ends[side, k], own, np.where(lacking, np.nan, values))
    return ends
