"""The reduction with a group axis, for rows that are sorted by group within each block.

Arrays of sums end in two axes, the group and the response. The last has length 1 where the sum is
the same for every response.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from polysym.design.groups import run_starts
from polysym.design.rows import Block, Rows
from polysym.solve.reduction import sweep_block

GROUPS = "groups"  # among a block's extras
_CACHED = 2**18  # values of the responses that are worked on at a time
_LONG_RUN = 2048  # values: with as many, a call of BLAS for each run pays

Summarise = Callable[["Runs"], Sequence[np.ndarray]]


class Runs:
    """A piece, as runs of rows that are each in one group."""

    def __init__(self, piece: Block, whole: "Runs | None" = None) -> None:
        self.piece, self.starts = piece, run_starts(piece.extras[GROUPS])
        self.groups = piece.extras[GROUPS][self.starts]
        self.sizes = np.append(self.starts[1:], piece.size) - self.starts
        first, run = (0, 0)
        if whole:
            first, run = piece.start - whole.piece.start, whole.groups.searchsorted(self.groups[0])
        # Where it lies in the `whole` that it is a stretch of.
        self.rows, self.places = slice(first, first + piece.size), slice(run, run + len(self.sizes))

    def stretches(self) -> Iterator["Runs"]:
        """Yield so few rows at a time that all their responses stay in the cache."""
        piece: Any = self.piece
        step = max(_CACHED // piece.response.shape[1], 32)
        for first in range(0, piece.size, step):
            yield Runs(piece.take(slice(first, first + step)), self) if step < piece.size else self

    def summed(self, parts: Iterable[tuple["Runs", Sequence[np.ndarray]]]) -> np.ndarray:
        """Add up the stretches' sums."""
        total: Any = None
        for own, sums in parts:
            if total is None:
                total = np.zeros((len(sums), len(self.groups), sums[0].shape[1]))
            for whole, part in zip(total[:, own.places], sums, strict=True):
                whole += part
        return total

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Give each row its run's values, which are along the first axis."""
        return values if len(values) == 1 else values.repeat(self.sizes, axis=0)

    def products(self, columns: np.ndarray, responses: np.ndarray | None = None) -> np.ndarray:
        """Return `columns @ responses` within each run, or without them the columns' sums."""
        if responses is None:
            return np.add.reduceat(columns, self.starts, axis=1)[..., None]
        if spans := self._long_runs(responses.shape[1]):
            parts = [(columns[:, rows] @ responses[rows])[:, None] for rows in spans]
            return np.hstack(parts) if parts[1:] else parts[0]
        return np.concatenate([self.products(columns * own) for own in responses.T], axis=2)

    def combined(self, columns: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return `columns.T @ amounts` with each run's amounts."""
        if not (spans := self._long_runs(amounts.shape[2])):
            terms = (self.by_row(a) * own[:, None] for a, own in zip(amounts, columns, strict=True))
            return reduce(operator.iadd, terms)
        parts = [columns[:, rows].T @ amounts[:, k] for k, rows in enumerate(spans)]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def _long_runs(self, responses: int) -> list[slice]:
        if self.piece.size * responses < _LONG_RUN * len(self.starts):
            return []
        return list(map(slice, self.starts, self.starts + self.sizes))


def by_group(
    rows: Rows, count: int, width: int, summarise: Summarise, *ways: np.ufunc
) -> list[np.ndarray]:
    """Summarise every run, and combine those of each group in one way for each array."""
    return rows.reduce(partial(_of_block, count, width, summarise, ways), partial(_joined, ways))


def _of_block(
    count: int, width: int, summarise: Summarise, ways: Sequence[np.ufunc], block: Block
) -> list[np.ndarray]:
    def of_piece(piece: Block) -> list[tuple[np.ndarray, Sequence[np.ndarray]]]:
        runs = Runs(piece)
        return [(runs.groups, summarise(runs))]

    with np.errstate(all="ignore"):  # a group that is not finite is left to be fitted alone
        found, totals = sweep_block(width, of_piece, operator.add, block), []
        for k, way in enumerate(ways):
            height, _, responses = found[0][1][k].shape
            total = np.full((height, count, responses), 0.0 if way is np.add else np.nan)
            for groups, sums in found:  # only its first group can have met an earlier piece
                total[:, groups[0]] = way(total[:, groups[0]], sums[k][:, 0])
                total[:, groups[1:]] = sums[k][:, 1:]
            totals.append(total)
    return totals


def _joined(ways: Sequence[np.ufunc], left: list, right: list) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        return [way(a, b) for way, a, b in zip(ways, left, right, strict=True)]
