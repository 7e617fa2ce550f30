"""The rows of a fit as blocks of numbers, wherever they are kept."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from polysym.formula import limits
from polysym.formula.spec import Spec
from polysym.formula.splines import Unknown
from polysym.io.parts import Parts, either, through

T = TypeVar("T")

CLUSTER_WAYS = ("cluster labels", "second cluster labels")  # their names among a block's extras
X_SIGMA = "uncertainties of the predictor"
PLACE, CORRELATIONS = "rows of the covariance matrix", "correlations"  # a row's own, in sigma=


@dataclass(frozen=True)
class Block:
    """Complete rows, encoded by a `Spec`. Every array has `size` entries and none is written to."""

    size: int
    inputs: Mapping[str, np.ndarray]  # float64, or codes for an input with levels
    atoms: tuple[np.ndarray, ...]  # float64, one for each of `Spec.atoms`
    codes: tuple[np.ndarray, ...]  # integers, one for each of `Spec.factors`
    response: np.ndarray | None = None
    weights: np.ndarray | None = None  # positive
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # for an estimator or covariance
    start: int = 0  # how many of the fit's rows come before this block
    absorbed: tuple[np.ndarray, ...] = ()  # codes, one for each of `Spec.absorbed`, or none at all

    @property
    def clusters(self) -> np.ndarray | None:
        """Codes from 0, the same in every block of a fit."""
        return self.extras.get(CLUSTER_WAYS[0])

    @property
    def clusterings(self) -> list[np.ndarray]:
        """The codes of each way in which the rows are clustered: none, one or two."""
        return [self.extras[way] for way in CLUSTER_WAYS if way in self.extras]

    @property
    def total_weight(self) -> float:
        return self.size if self.weights is None else float(self.weights.sum())

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(self.size) if self.weights is None else self.weights

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def root_weighted(self, values: np.ndarray) -> np.ndarray:
        """Return values, by row on their last axis, as weighted least squares takes them."""
        return values if self.weights is None else values * np.sqrt(self.weights)

    def offset(self, spec: Spec) -> np.ndarray | float:
        return 0.0 if spec.offset is None else self.atoms[spec.offset]

    def take(self, rows: slice | np.ndarray) -> "Block":
        """Return some of the rows: a slice with step 1, or an array of positions."""
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(self.size)
            size, start = stop - first, self.start + first
        else:
            size, start = len(rows), 0
        return Block(
            size,
            {name: values[rows] for name, values in self.inputs.items()},
            tuple([values[rows] for values in self.atoms]),
            tuple([values[rows] for values in self.codes]),
            None if self.response is None else self.response[rows],
            None if self.weights is None else self.weights[rows],
            {name: values[rows] for name, values in self.extras.items()},
            start,
            tuple([values[rows] for values in self.absorbed]),
        )


def join(blocks: Sequence[Block]) -> Block:
    """Return consecutive blocks as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    made: dict[tuple[int, ...], np.ndarray] = {}

    def joined(*arrays: Any) -> Any:
        key = tuple(map(id, arrays))  # an input is often an atom too, and is copied once
        if arrays[0] is not None and key not in made:
            made[key] = np.concatenate(arrays)
        return made.get(key)

    return Block(
        sum(block.size for block in blocks),
        {name: joined(*(b.inputs[name] for b in blocks)) for name in first.inputs},
        tuple(map(joined, *(b.atoms for b in blocks))),
        tuple(map(joined, *(b.codes for b in blocks))),
        joined(*(b.response for b in blocks)),
        joined(*(b.weights for b in blocks)),
        {name: joined(*(b.extras[name] for b in blocks)) for name in first.extras},
        absorbed=tuple(map(joined, *(b.absorbed for b in blocks))),
    )


@dataclass(frozen=True, eq=False)
class Rows:
    """A source that can be gone over again and again: a table, a file or a Dask frame."""

    parts: Parts  # each a block with its index, or None if it has no fitted row
    shape: tuple[int, int] | None = None  # rows and columns, if they are not in memory
    changes: tuple[Callable[[Block], Block], ...] = ()
    labels: Callable[[], pd.Index] | None = None  # in place of the parts' own

    def reduce(self, summarise: Callable[[Block], T], combine: Callable[[T, T], T]) -> T:
        """Summarise every block and combine neighbours, earlier rows on the left.

        Blocks are never empty and may be large. `combine` must be associative.
        """
        of_part = partial(_summary, self.changes, summarise)
        return cast(T, self.parts.reduce(of_part, partial(either, combine)))

    def gather(self, purpose: str) -> tuple[Block, pd.Index]:
        """Return all the rows at once with their index, or say that `purpose` cannot have them."""
        if self.shape:
            limits.check_gathered(*self.shape, purpose)
        blocks, (index, *later) = zip(*self.parts.reduce(_listed, operator.add), strict=True)
        block = through(self.changes, join(blocks))
        index = self.labels() if self.labels else index.append(later) if later else index
        return block, index if len(index) == block.size else pd.RangeIndex(block.size)

    def map(self, change: Callable[[Block], Block]) -> "Rows":
        """Return these rows with each block changed on its way into a pass, as to reweight it.

        A change may also drop rows, and the rest are then numbered anew.
        """
        return replace(self, changes=(*self.changes, change))


def _listed(part: T | None) -> list[T]:
    return [] if part is None else [part]


def _summary(changes: Sequence[Any], summarise: Callable[[Block], T], part: Any) -> T | None:
    block = part and through(changes, part[0])
    return summarise(block) if block and block.size else None


@dataclass(frozen=True)
class Survey:
    """What one look at the rows found. It holds no rows, so it is saved with the model."""

    nobs: int
    missing: int  # rows dropped for a missing value
    zero_weight: int  # rows dropped for a weight of zero
    ranges: Mapping[str, tuple[float, float]]  # of each numeric input
    means: Mapping[str, float]  # of each numeric input, unweighted
    atom_ranges: tuple[tuple[float, float], ...]
    response_range: tuple[float, float]
    log_weight_sum: float = 0.0
    clusters: int | None = None
    indicators: tuple[str, ...] = ()  # the numeric inputs that are 0 in some rows and 1 in the rest
    singletons: int = 0  # rows dropped for being alone in a level of an absorbed effect


@dataclass(frozen=True)
class Design:
    """A formula bound to its data."""

    spec: Spec
    survey: Survey
    rows: Rows
    # All the rows of small data. Otherwise about 2,000, spread evenly, and each atom's extremes.
    sample: Block
    positions: Callable[[], pd.Index] | None = None  # of the fitted rows in the whole table
    # The atoms that only hold a place, for each break or power of the terms still to be searched.
    unknowns: Mapping[Unknown, Sequence[tuple[int, ...]]] = field(default_factory=dict)
