"""The reduction with a group axis, for rows that are sorted by group within each block.

Arrays of sums end in two axes, the group and the response. The last has length 1 where the sum is
the same for every response.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide, matrix_product, rounded
from polysym.design.groups import run_starts
from polysym.design.rows import Block, Rows
from polysym.solve.reduction import sweep_block

GROUPS = "groups"  # among a block's extras
_LONG_RUN = 2048  # values: with as many, a call of BLAS for each run pays

Summarise = Callable[["Runs"], Sequence[np.ndarray]]


class Runs:
    """A piece, as runs of rows that are each in one group."""

    def __init__(self, piece: Block) -> None:
        self.piece, self.starts = piece, run_starts(piece.extras[GROUPS])
        self.groups = piece.extras[GROUPS][self.starts]
        self.sizes = np.diff(self.starts, append=piece.size)

    def by_row(self, values: Any) -> Any:
        """Give each row its group's values, which are along the first axis."""
        if isinstance(values, Wide):
            return Wide(self.by_row(values.high), self.by_row(values.low))
        own = values[self.groups]
        return own if len(own) == 1 else own.repeat(self.sizes, axis=0)

    def products(self, columns: np.ndarray, responses: np.ndarray | None = None) -> np.ndarray:
        """Return `columns @ responses` within each run, or without them the columns' sums."""
        if responses is None:
            return np.add.reduceat(columns, self.starts, axis=1)[..., None]
        if spans := self._long_runs(responses.shape[1]):
            return np.stack([columns[:, rows] @ responses[rows] for rows in spans], axis=1)
        return np.concatenate([self.products(columns * own) for own in responses.T], axis=2)

    def remainder(self, values: np.ndarray, columns: Any, amounts: Any) -> np.ndarray:
        """Return `values - columns.T @ amounts` with each group's amounts, at their precision."""
        size, _, responses = rounded(amounts).shape
        if not (spans := self._long_runs(responses)):
            terms = (self.by_row(amounts[j]) * columns[j, :, None] for j in range(size))
            return _less(values, reduce(operator.add, terms))
        times = _wide_times if isinstance(amounts, Wide) else lambda a, b: a.T @ b
        pairs = zip(spans, self.groups, strict=True)
        parts = [_less(values[rows], times(columns[:, rows], amounts[:, k])) for rows, k in pairs]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def _long_runs(self, responses: int) -> list[slice]:
        if self.piece.size * responses < _LONG_RUN * len(self.starts):
            return []
        return list(map(slice, self.starts, self.starts + self.sizes))


def _wide_times(columns: Wide, amounts: Wide) -> Wide:
    """This way round, each response is sliced at its own size, so two slices are enough."""
    return matrix_product(amounts.T, columns, 2).T


def _less(values: np.ndarray, fitted: Any) -> np.ndarray:
    left = np.subtract(values, rounded(fitted), out=rounded(fitted))
    return left - fitted.low if isinstance(fitted, Wide) else left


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
