"""One pass over the rows: their census, with either answers to the asks or a full profile.

Each partition gives a `Look`, and neighbours combine. Nothing in a look depends on the other
partitions, so a model with nothing to learn is surveyed in a single pass.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import UserCall
from polysym.design.passes.census import Census, Partition, combine_censuses, take_census
from polysym.design.passes.checks import check_row_wise
from polysym.design.passes.derive import WEIGHED, awaits_clocks, keys_of, layout_for, local_view
from polysym.design.passes.learn import Answers, Known, answer, combine_answers
from polysym.formula import limits
from polysym.formula.coding import crossed_factors
from polysym.formula.layout import freeze
from polysym.formula.spec import Level
from polysym.io.columns import Raw
from polysym.io.parts import either

SAMPLE = 2000
# One row from each of equal stretches, jittered so as not to keep step with a cycle in the rows.
_SPREAD = (np.arange(SAMPLE) + np.arange(SAMPLE) * 0.6180339887498949 % 1) / SAMPLE


class Profile(NamedTuple):
    rows: int
    numbers: Mapping[Any, tuple[float, float, float]]  # each column's least, greatest and mean
    distinct: Mapping[Any, frozenset[float]]  # all of an atom's values, or at least enough
    cells: frozenset[tuple[Level, ...]]  # those of the crossed factors that hold a row
    log_weight_sum: float
    sample: Mapping[Any, Raw]
    positions: np.ndarray  # of the sample among the rows


class Look(NamedTuple):
    sizes: tuple[int, ...]  # the rows left in each partition
    total: int
    incomplete: int
    gaps: Counter[Any] | None
    census: Census
    answers: Answers | None
    profile: Profile | None


def look(known: Known, part: Partition) -> Look:
    census, size = take_census(part), len(part.index)
    answers = profile = None
    if size and not awaits_clocks(part):
        if known.asks:
            rows, scope = local_view(known, part)
            answers = {ask: answer(ask, rows, scope) for ask in known.asks}
        else:
            if known.functions:
                _check_functions(known, part)
            profile = _profile(known, part.columns, size)
    return Look((size,), part.total, part.incomplete, part.gaps, census, answers, profile)


def combine_looks(left: Look, right: Look) -> Look:
    return Look(
        left.sizes + right.sizes,
        left.total + right.total,
        left.incomplete + right.incomplete,
        either(Counter.__add__, left.gaps, right.gaps),
        combine_censuses(left.census, right.census),
        either(combine_answers, left.answers, right.answers),
        either(_combine_profiles, left.profile, right.profile),
    )


def _check_functions(known: Known, part: Partition) -> None:
    plan = known.plan
    for lessons, constants in (
        (plan.weight_lessons, known.weight_constants),
        (plan.lessons, known.constants),
    ):
        for node in lessons:
            if isinstance(node, UserCall):
                arguments = tuple(freeze(argument, constants) for argument in node.arguments)
                check_row_wise(UserCall(node.function, arguments), *local_view(known, part))


def _profile(known: Known, columns: Mapping[Any, Raw], size: int) -> Profile:
    layout = layout_for(known, columns)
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
            key: _distinct(sample[key].values, columns[key].values, enough)
            for key, enough in zip(keys.atoms, layout.enough, strict=True)
        },
        _cells([columns[keys.factors[factor]] for factor in crossed_factors(layout)]),
        float(np.log(columns[WEIGHED].values).sum()) if WEIGHED in columns else 0.0,
        sample,
        positions,
    )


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
    )


def _ordered(spread: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the union of two sets of positions, of which the first is in order."""
    merged = np.sort(np.concatenate([spread, ends]), kind="stable")
    return merged[np.concatenate([[True], merged[1:] != merged[:-1]])]


def _joined(left: Raw, right: Raw) -> Raw:
    """Join two samples of a column, keeping only the labels that they use."""
    if left.kind != "category":
        return Raw(left.kind, np.concatenate([left.values, right.values]))
    labels: list[Level] = []
    codes = []
    for raw in (left, right):
        own, used = pd.factorize(raw.values)
        codes.append(own + len(labels))
        labels += [raw.labels[code] for code in used]
    return Raw("category", np.concatenate(codes), labels=labels)


def _distinct(sample: np.ndarray, values: np.ndarray, enough: int) -> frozenset[float]:
    found = frozenset(sample[:: len(sample) // (2 * enough) + 1].tolist())
    for more in (sample, values):
        if len(found) < enough:
            found = frozenset(pd.unique(more)[:enough].tolist())
    return found


def _some(values: frozenset[float]) -> frozenset[float]:
    """Keep more distinct values than any model needs, but not some from every partition."""
    return frozenset(islice(values, 2 * limits.DEGREE))


def _cells(factors: Sequence[Raw]) -> frozenset[tuple[Level, ...]]:
    if not factors:
        return frozenset()
    codes = pd.DataFrame({n: raw.values for n, raw in enumerate(factors)}, copy=False)
    found = codes.drop_duplicates().to_numpy().T.tolist()
    labels = ([raw.labels[c] for c in own] for raw, own in zip(factors, found, strict=True))
    return frozenset(zip(*labels, strict=True))
