"""Cross-validation folds, and one pass that sums each fold's rows.

A row's fold follows from its position or its cluster alone, so a table, a streamed file and a
Dask frame get the same folds however they are cut into blocks.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from polysym.basis.working import Basis
from polysym.design.rows import Block, Design, Rows, Survey, join
from polysym.errors import DataError, LimitError, checked_whole
from polysym.solve.reduction import gram, sweep

MAX_FOLD_NUMBERS = 300_000_000
_MOST_SCORED_ROWS = 10_000  # past this, the folds' own sums spare a second pass
_SAMPLE = 2000

FoldKind = Literal["random", "clusters", "blocks"]


@dataclass(frozen=True)
class Folds:
    """A division of a fit's rows into `count` folds, none of them empty."""

    count: int
    kind: FoldKind
    units: int  # how many rows or clusters are shared out
    seed: int = 0

    def of(self, block: Block) -> np.ndarray:
        """Return the fold of each row of a block that the fit's `Rows` gave."""
        if self.kind == "clusters":
            assert block.clusters is not None
            first = int(block.clusters.min())
            return self._dealt(first, int(block.clusters.max()) + 1)[block.clusters - first]
        if self.kind == "random":
            return self._dealt(block.start, block.start + block.size)
        positions = np.arange(block.start, block.start + block.size)
        return (positions * self.count // self.units).astype(np.min_scalar_type(self.count))

    def _dealt(self, first: int, stop: int) -> np.ndarray:
        """Deal a range of units out like cards, starting each round at a random fold."""
        count = self.count
        starts = scrambled(np.arange(first // count, (stop - 1) // count + 1), self.seed) % count
        small = np.min_scalar_type(2 * count)  # small integers sort fastest
        dealt = np.add.outer(starts.astype(small), np.arange(count, dtype=small)).ravel()
        return (dealt % count)[first % count :][: stop - first]

    def describe(self) -> str:
        how = {"clusters": " with clusters kept whole", "blocks": " in blocks of consecutive rows"}
        return f"{self.count:,}-fold cross-validation{how.get(self.kind, '')}"


def make_folds(survey: Survey, kind: FoldKind, count: int = 10, seed: int = 0) -> Folds:
    """Share out the rows: into fewer folds than `count` if rows or clusters are fewer."""
    count, seed = checked_whole("folds", count, 2, "10"), checked_whole("seed", seed, 0, "0")
    if survey.nobs < 2:
        raise DataError("Cross-validation needs at least 2 rows, and there is 1. Add rows.")
    if kind == "clusters":
        assert survey.clusters is not None
        return Folds(min(count, survey.clusters), "clusters", survey.clusters, seed)
    return Folds(min(count, survey.nobs), kind, survey.nobs, seed)


def scrambled(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Return 63 random bits for each number: the SplitMix64 generator, read at that position."""
    state = np.uint64((seed + 1) * 0xD1342543DE82EF95 % 2**64)
    bits = state + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(multiplier)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(1)).astype(np.int64)


def without_fold(design: Design, folds: Folds, fold: int) -> tuple[Design, Rows]:
    """Return the design of the other folds' rows, and the fold's own rows."""
    rest, own = (design.rows.map(partial(_side, folds, fold, held)) for held in (False, True))
    return on_rows(design, rest), own


def on_rows(design: Design, rows: Rows) -> Design:
    """Return the design of some of the rows.

    One far x holds nearly all that the rows say of the highest powers. What the other rows say is
    then below the rounding of the whole fit's sums, but plain in a basis of their own.
    """
    parts = rows.reduce(partial(_thinned, design.survey.nobs // _SAMPLE + 1), operator.add)
    sample = join([block for _, block in parts])
    assert sample.response is not None
    ends = float(sample.response.min()), float(sample.response.max())
    survey = replace(design.survey, nobs=sum(size for size, _ in parts), response_range=ends)
    return Design(design.spec, survey, rows, sample)


def _side(folds: Folds, fold: int, held_out: bool, block: Block) -> Block:
    return block.take(np.flatnonzero((folds.of(block) == fold) == held_out))


def _thinned(step: int, block: Block) -> list[tuple[int, Block]]:
    assert block.response is not None
    ends = [end for v in (block.response, *block.atoms) for end in (v.argmin(), v.argmax())]
    return [(block.size, block.take(np.union1d(np.arange(0, block.size, step), ends)))]


def in_fold_order(folds: Folds, piece: Block) -> tuple[Block, Iterator[tuple[int, slice]]]:
    """Return the rows sorted by fold, without `inputs`, and where each fold's rows then lie."""
    labels = folds.of(piece)
    counts = np.bincount(labels)
    edges = [0, *counts.cumsum().tolist()]
    spans = ((k, slice(edges[k], edges[k + 1])) for k in counts.nonzero()[0].tolist())
    return replace(piece, inputs={}).take(labels.argsort(kind="stable")), spans


def fold_grams(design: Design, basis: Basis, offset: float, folds: Folds) -> np.ndarray:
    """Return each fold's weighted Gram matrix of `[basis | response - offset]`, stacked.

    Fold k's training rows have the sum of the others. Where the first basis column is the
    constant, `[k, 0, 0]` is the fold's total weight.
    """
    check_size(folds, basis.size)
    summarise = partial(_fold_grams, basis, offset, folds)
    return sweep(design.rows, len(basis.layout.products) // folds.count + 1, summarise)


def _fold_grams(basis: Basis, offset: float, folds: Folds, piece: Block) -> np.ndarray:
    grams = np.zeros((folds.count, basis.size + 1, basis.size + 1))
    piece, spans = in_fold_order(folds, piece)
    for fold, rows in spans:
        grams[fold] = gram(basis, offset, piece.take(rows))
    return grams


def others(sums: np.ndarray) -> np.ndarray:
    """For each fold, add up all the other folds. Subtracting from the total would lose digits."""
    rest = np.zeros_like(sums)
    np.cumsum(sums[:-1], axis=0, out=rest[1:])
    rest[:-1] += np.cumsum(sums[:0:-1], axis=0)[::-1]
    return rest


@dataclass(frozen=True)
class HeldOut:
    """One model's weighted squared errors on rows that it was not fitted to, by fold.

    A fold's training rows may leave coefficients undetermined, as for a level with a single row.
    Those are fitted to the fold itself, which then counts for as many rows fewer.
    """

    squares: np.ndarray
    weights: np.ndarray
    relative_error: float = np.nan  # the standard error of the squares' total, as a share of it
    undetermined: float = 0.0

    @property
    def rmse(self) -> float:
        total = self.weights.sum()
        return float(np.sqrt(self.squares.sum() / total)) if total > 0 else np.nan

    @property
    def std_error(self) -> float:
        """The standard error of `rmse`. A root has half the relative error of its square."""
        return self.rmse * self.relative_error / 2


class Losses:
    """Gathers some models' weighted squared errors on held-out rows, for their standard errors.

    A right weight gives every row the same expected loss, however large the weight is. So each
    independent unit's loss is compared with the mean loss of as many rows. The unit is a row, a
    cluster or a block, as the folds were dealt. In a large table it is a whole fold.
    """

    def __init__(self, design: Design, folds: Folds, models: int, by_row: bool = True) -> None:
        self.folds, self.rows = folds, None
        if by_row and folds.kind != "blocks" and design.survey.nobs <= _MOST_SCORED_ROWS:
            self.rows = join(design.rows.reduce(_listed, operator.add))
            self.labels = folds.of(replace(self.rows, start=0))
            self.by_row = np.zeros((models, self.rows.size))

    def score(self, fold: int, models: Any, errors: Callable[[Block], np.ndarray]) -> None:
        """Record the weighted errors of a fold's rows, if the rows are few enough to need them."""
        if self.rows is not None:
            positions = np.flatnonzero(self.labels == fold)
            with np.errstate(over="ignore"):
                self.by_row[models, positions] = errors(self.rows.take(positions)) ** 2

    def relative_errors(
        self, by_fold: np.ndarray, counts: np.ndarray | None = None, unscored: Any = 0
    ) -> np.ndarray:
        """Return the standard error of each model's total loss, as a share of that total.

        `counts` are the folds' rows, if they differ. `unscored` counts each model's rows that have
        no loss because only they could determine their own fit.
        """
        losses, units = by_fold, by_fold.shape[1]
        if self.rows is not None and self.folds.kind == "clusters":
            assert self.rows.clusters is not None
            losses = np.array([np.bincount(self.rows.clusters, own) for own in self.by_row])
            counts, units = np.bincount(self.rows.clusters), self.folds.units
        elif self.rows is not None:
            losses, counts, units = self.by_row, None, self.rows.size - unscored
        with np.errstate(all="ignore"):
            totals = losses.sum(axis=1)
            shares = losses / totals[:, None]
            if counts is None:
                spread = np.maximum((shares**2).sum(axis=1) - np.divide(1, units), 0.0)
            else:
                spread = ((shares - counts / counts.sum()) ** 2).sum(axis=1)
            return np.where(totals == 0, 0.0, np.sqrt(spread * units / (units - 1)))


def _listed(block: Block) -> list[Block]:
    return [block]


def check_size(folds: Folds, columns: int) -> None:
    if folds.count * (columns + 1) ** 2 > MAX_FOLD_NUMBERS:
        raise LimitError(
            f"{folds.count:,} folds of {columns:,} terms are too many to hold. "
            f"Use folds={MAX_FOLD_NUMBERS // (columns + 1) ** 2:,} or fewer."
        )
