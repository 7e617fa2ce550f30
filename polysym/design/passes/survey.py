"""One pass over the rows: what each column holds, and the requested moments or a full profile.

Each partition gives a `PassSummary`, and neighbours combine. Nothing in it depends on the other
partitions, so a model with nothing to learn is surveyed in a single pass.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import UserCall
from polysym.design.passes.checks import check_row_wise
from polysym.design.passes.derive import (
    CHECKED_WEIGHTS,
    awaits_clocks,
    keys_of,
    layout_for,
    local_view,
)
from polysym.design.passes.partitions import Partition
from polysym.design.passes.summaries import ColumnSummaries, combine_columns, summarise_columns
from polysym.design.passes.transforms import (
    MomentsByRequest,
    TransformState,
    combine_moments,
    moments_of,
)
from polysym.formula import limits
from polysym.formula.coding import crossed_factors
from polysym.formula.layout import freeze
from polysym.formula.spec import Level
from polysym.io.columns import TypedColumn
from polysym.io.parts import by_key, either

SAMPLE = 2000
# One row from each of equal stretches, jittered so as not to keep step with a cycle in the rows.
_SPREAD = (np.arange(SAMPLE) + np.arange(SAMPLE) * 0.6180339887498949 % 1) / SAMPLE


class Profile(NamedTuple):
    rows: int
    numbers: Mapping[Any, tuple[float, float, float]]  # each column's least, greatest and mean
    distinct: Mapping[Any, frozenset[float]]  # all of an atom's values, or at least enough
    cells: frozenset[tuple[Level, ...]]  # those of the crossed factors that hold a row
    log_weight_sum: float
    sample: Mapping[Any, TypedColumn]
    positions: np.ndarray  # of the sample among the rows
    binary: frozenset[Any]  # the columns that hold nothing but 0 and 1


class PassSummary(NamedTuple):
    sizes: tuple[int, ...]  # the rows left in each partition
    total: int
    incomplete: int
    gaps: Counter[Any] | None
    summaries: ColumnSummaries
    moments: MomentsByRequest | None
    profile: Profile | None
    singletons: int


def summarise_pass(state: TransformState, part: Partition) -> PassSummary:
    summaries, size = summarise_columns(part), len(part.index)
    moments = profile = None
    if size and not awaits_clocks(part):
        if state.requests:
            moments = moments_of(state.requests, local_view(state, part))
        else:
            if state.functions:
                _check_functions(state, part)
            profile = _profile(state, part.columns, size)
    counts = (size,), part.total, part.incomplete, part.gaps
    return PassSummary(*counts, summaries, moments, profile, part.singletons)


def combine_passes(left: PassSummary, right: PassSummary) -> PassSummary:
    return PassSummary(
        left.sizes + right.sizes,
        left.total + right.total,
        left.incomplete + right.incomplete,
        either(Counter.__add__, left.gaps, right.gaps),
        by_key(combine_columns, left.summaries, right.summaries),
        either(partial(by_key, combine_moments), left.moments, right.moments),
        either(_combine_profiles, left.profile, right.profile),
        left.singletons + right.singletons,
    )


def _check_functions(state: TransformState, part: Partition) -> None:
    plan = state.plan
    for transforms, constants in (
        (plan.weight_transforms, state.weight_constants),
        (plan.transforms, state.constants),
    ):
        for node in transforms:
            if isinstance(node, UserCall):
                arguments = tuple(freeze(argument, constants) for argument in node.arguments)
                check_row_wise(UserCall(node.function, arguments), local_view(state, part))


def _profile(state: TransformState, columns: Mapping[Any, TypedColumn], size: int) -> Profile:
    layout = layout_for(state, columns)
    keys = keys_of(layout, columns)
    extents = {key: raw.extent for key, raw in columns.items() if raw.extent}
    numbers = {}
    for key, (low, high, _, _, total) in extents.items():
        mean = total / size if math.isfinite(total) else float((columns[key].values / size).sum())
        numbers[key] = low, high, mean
    if size > SAMPLE:
        ends = np.array([at for key in keys.atoms for at in extents[key][2:4]], dtype=np.intp)
        positions = _ordered((_SPREAD * size).astype(np.intp), ends)
        sample: Any = {key: raw.take(positions) for key, raw in columns.items()}
    else:
        sample, positions = columns, np.arange(size)
    return Profile(
        size,
        numbers,
        {
            key: _distinct(sample[key].values, columns[key].values, values_needed)
            for key, values_needed in zip(keys.atoms, layout.values_needed, strict=True)
        },
        _cells([columns[keys.factors[factor]] for factor in crossed_factors(layout)]),
        float(np.log(columns[CHECKED_WEIGHTS].values).sum()) if CHECKED_WEIGHTS in columns else 0.0,
        sample,
        positions,
        frozenset(
            key
            for key, (low, high, _) in numbers.items()
            if {low, high} <= {0, 1} and _is_binary(sample[key]) and _is_binary(columns[key])
        ),
    )


def _is_binary(column: TypedColumn) -> bool:
    return bool(((column.values == 0) | (column.values == 1)).all())


def _combine_profiles(left: Profile, right: Profile) -> Profile:
    rows, numbers = left.rows + right.rows, {}
    for key, (low, high, mean) in left.numbers.items():
        other = right.numbers[key]
        low, high = min(low, other[0]), max(high, other[1])
        mean = mean * (left.rows / rows) + other[2] * (right.rows / rows)
        numbers[key] = low, high, min(max(mean, low), high)
    sample = {key: _joined(raw, right.sample[key]) for key, raw in left.sample.items()}
    positions = np.concatenate([left.positions, left.rows + right.positions])
    if len(positions) > SAMPLE:
        # The next row after each place that is not yet taken, leaving enough for the later ones.
        turn = np.arange(SAMPLE)
        skipped = np.maximum.accumulate(np.searchsorted(positions, _SPREAD * rows) - turn)
        nearest = np.minimum(skipped, len(positions) - SAMPLE) + turn
        atoms = [sample[key].values for key in left.distinct]
        ends = np.array([at for a in atoms for at in (a.argmin(), a.argmax())], dtype=np.intp)
        chosen = _ordered(nearest, ends)
        sample, positions = {k: raw.take(chosen) for k, raw in sample.items()}, positions[chosen]
    return Profile(
        rows,
        numbers,
        {key: _some(found | right.distinct[key]) for key, found in left.distinct.items()},
        left.cells | right.cells,
        left.log_weight_sum + right.log_weight_sum,
        sample,
        positions,
        left.binary & right.binary,
    )


def _ordered(spread: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the union of two sets of positions, of which the first is in order."""
    merged = np.sort(np.concatenate([spread, ends]), kind="stable")
    return merged[np.concatenate([[True], merged[1:] != merged[:-1]])]


def _joined(left: TypedColumn, right: TypedColumn) -> TypedColumn:
    """Join two samples of a column, keeping only the labels that they use."""
    if left.kind != "category":
        return TypedColumn(left.kind, np.concatenate([left.values, right.values]))
    labels: list[Level] = []
    codes = []
    for raw in (left, right):
        own, used = pd.factorize(raw.values)
        codes.append(own + len(labels))
        labels += [raw.labels[code] for code in used]
    return TypedColumn("category", np.concatenate(codes), labels=labels)


def _distinct(sample: np.ndarray, values: np.ndarray, values_needed: int) -> frozenset[float]:
    found = frozenset(sample[:: len(sample) // (2 * values_needed) + 1].tolist())
    for more in (sample, values):
        if len(found) < values_needed:
            found = frozenset(pd.unique(more)[:values_needed].tolist())
    return found


def _some(values: frozenset[float]) -> frozenset[float]:
    """Keep more distinct values than any model needs, but not some from every partition."""
    return frozenset(islice(values, 2 * limits.DEGREE))


def _cells(factors: Sequence[TypedColumn]) -> frozenset[tuple[Level, ...]]:
    if not factors:
        return frozenset()
    codes = pd.DataFrame({n: raw.values for n, raw in enumerate(factors)}, copy=False)
    found = codes.drop_duplicates().to_numpy().T.tolist()
    labels = ([raw.labels[c] for c in own] for raw, own in zip(factors, found, strict=True))
    return frozenset(zip(*labels, strict=True))
