"""The look at encoded rows: ranges, distinct values, occupied cells and a sample.

Each block gives a `Profile`, and neighbours combine by an associative step.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from polysym.design.columns import Extent, measure
from polysym.design.rows import Block

T = TypeVar("T")
Range = tuple[float, float]

SAMPLE = 2000
# One row from each of equal stretches, jittered so as not to keep step with a cycle in the rows.
_SPREAD = (np.arange(SAMPLE) + np.arange(SAMPLE) * 0.6180339887498949 % 1) / SAMPLE


class Questions(NamedTuple):
    """What a profile must find out."""

    rows: int  # of the whole fit
    enough: Sequence[int]  # distinct values of each atom after which counting stops
    crossed: Sequence[int]  # factors whose occupied cells are wanted


class Profile(NamedTuple):
    ranges: Mapping[str, Range]
    means: Mapping[str, float]  # this block's share of each mean
    atom_ranges: tuple[Range, ...]
    response_range: Range
    distinct: tuple[frozenset[float], ...]  # all of an atom's values, or at least enough
    cells: frozenset[tuple[int, ...]]
    log_weight_sum: float
    sample: Block


def profile(block: Block, questions: Questions, extents: Mapping[str, Extent]) -> Profile:
    """Summarise a block, given the extents of its numeric inputs."""
    known = {id(block.inputs[name]): extent for name, extent in extents.items()}
    atoms = [known.get(id(values)) or measure(values) for values in block.atoms]
    response = Extent(0.0, 0.0)
    if block.response is not None:
        response = known.get(id(block.response)) or measure(block.response)
    sample = block
    if questions.rows > SAMPLE:
        spread = (_SPREAD * questions.rows).astype(np.intp) - block.start
        ends = np.array([at for extent in atoms for at in extent[2:4]], dtype=np.intp)
        sample = block.take(np.union1d(spread[(spread >= 0) & (spread < block.size)], ends))
    return Profile(
        {name: extent[:2] for name, extent in extents.items()},
        {n: _share(block.inputs[n], extent, questions.rows) for n, extent in extents.items()},
        tuple([extent[:2] for extent in atoms]),
        response[:2],
        tuple(map(_distinct, sample.atoms, block.atoms, questions.enough)),
        _cells([block.codes[factor] for factor in questions.crossed]),
        0.0 if block.weights is None else float(np.log(block.weights).sum()),
        sample,
    )


def combine_profiles(left: Profile, right: Profile) -> Profile:
    return Profile(
        {name: _wider(span, right.ranges[name]) for name, span in left.ranges.items()},
        {name: share + right.means[name] for name, share in left.means.items()},
        tuple(map(_wider, left.atom_ranges, right.atom_ranges)),
        _wider(left.response_range, right.response_range),
        tuple(map(frozenset.union, left.distinct, right.distinct)),
        left.cells | right.cells,
        left.log_weight_sum + right.log_weight_sum,
        join([left.sample, right.sample]),
    )


def _wider(a: Range, b: Range) -> Range:
    return min(a[0], b[0]), max(a[1], b[1])


def _share(values: np.ndarray, extent: Extent, rows: int) -> float:
    return extent.total / rows if math.isfinite(extent.total) else float((values / rows).sum())


def _distinct(sample: np.ndarray, values: np.ndarray, enough: int) -> frozenset[float]:
    found = frozenset(sample[:: len(sample) // (2 * enough) + 1].tolist())
    for more in (sample, values):
        if len(found) < enough:
            found = frozenset(pd.unique(more)[:enough].tolist())
    return found


def _cells(codes: list[np.ndarray]) -> frozenset[tuple[int, ...]]:
    if not codes:
        return frozenset()
    rows = pd.DataFrame(dict(enumerate(codes)), copy=False).drop_duplicates()
    return frozenset(map(tuple, rows.to_numpy().tolist()))


def join(blocks: Sequence[Block]) -> Block:
    """Return consecutive blocks as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    optional = zip(*((b.response, b.weights, b.clusters) for b in blocks), strict=True)
    response, weights, clusters = (None if a[0] is None else np.concatenate(a) for a in optional)
    return Block(
        sum(block.size for block in blocks),
        {name: np.concatenate([b.inputs[name] for b in blocks]) for name in first.inputs},
        tuple(map(np.concatenate, zip(*(b.atoms for b in blocks), strict=True))),
        tuple(map(np.concatenate, zip(*(b.codes for b in blocks), strict=True))),
        response,
        weights,
        clusters,
    )


@dataclass(frozen=True)
class MemoryRows:
    """Rows held in memory."""

    blocks: Sequence[Block]
    index: pd.Index

    def reduce(self, summarise: Callable[[Block], T], combine: Callable[[T, T], T]) -> T:
        return reduce(combine, map(summarise, self.blocks))

    def gather(self, purpose: str) -> tuple[Block, pd.Index]:
        return join(self.blocks), self.index
