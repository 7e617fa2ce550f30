"""Least squares on the levels of some categories, without a column for any of them.

The category with most levels is swept out exactly, since its effects are group means. That leaves
equations in the other categories' effects alone (the Schur complement), which need only the total
weight of each pair of levels, and so are solved without going back to the rows.

Arrays by level have a row for each column of data that is being fitted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from polysym.design.rows import Block
from polysym.errors import DataError

_SOLVED = 1e-14  # of a column's norm: what is left of its equations
_NEARLY_SOLVED = 1e-11  # the rounding of long sums may allow no better
_LINKED = 1e-5  # marks are of size 1, and right to many more digits than this


@dataclass(frozen=True, eq=False)
class Absorbed:
    """A fit's absorbed effects. Each averages zero, and the model's constant is their mean."""

    values: tuple[np.ndarray, ...]  # by category, then by level
    within_ss: float  # what they alone leave of the response's sum of squares
    df: int  # the coefficients that they count for, besides the constant
    nested_df: int  # those of them that lie within clusters
    # Where the rows leave some sums of effects open: effects that add up to 0 on every fitted row.
    marks: tuple[np.ndarray, ...] = ()
    # Gives fitted rows' working columns and residuals, weighted, with the effects taken off. It
    # holds each level's means, so it is not saved.
    swept: Callable[[Block], np.ndarray] | None = None

    def determined(self, block: Block) -> np.ndarray:
        """Flag the rows for whose levels the fitted rows settle the sum of the effects."""
        if not self.marks:
            return np.ones(block.size, dtype=bool)
        return np.abs(total_effect(self.marks, block.absorbed)) < _LINKED

    def at(self, block: Block) -> Any:
        """Return each row's total effect. Rows that name no levels stand at the average, 0."""
        if self.marks and block.absorbed and not self.determined(block).all():
            raise DataError(
                "Some rows combine levels of the absorbed effects that no chain of fitted rows "
                "links, so the sum of their effects is unknown. Leave such rows out, or refit "
                "with rows that link those levels."
            )
        return total_effect(self.values, block.absorbed) if block.absorbed else 0.0


def total_effect(effects: Sequence[np.ndarray], codes: Sequence[np.ndarray]) -> np.ndarray:
    total = effects[0].take(codes[0], axis=-1)
    for own, levels in zip(effects[1:], codes[1:], strict=True):
        total += own.take(levels, axis=-1)
    return total


class Solved(NamedTuple):
    effects: list[np.ndarray]
    marks: tuple[np.ndarray, ...]  # as in `Absorbed`; none if only constants cancel


class Absorber:
    """The normal equations of some categories on some rows. A level may have no rows."""

    def __init__(
        self, codes: Sequence[np.ndarray], sizes: Sequence[int], weights: np.ndarray | None
    ) -> None:
        self.first, *self.rest = np.argsort(np.negative(sizes), kind="stable").tolist()
        self.tables: dict[tuple[int, int], Any] = {}
        for i, j in combinations([self.first, *self.rest], 2):
            table = _cross_table(codes[i], codes[j], (sizes[i], sizes[j]), weights)
            self.tables[i, j], self.tables[j, i] = table, table.T
        self.totals = [np.bincount(codes[0], weights, sizes[0])] if not self.rest else []
        for k in range(len(self.totals), len(sizes)):
            self.totals.append(self.tables[k, int(k == 0)].sum(axis=1))
        self.edges = np.cumsum([sizes[k] for k in self.rest])[:-1]
        self.shares = [np.divide(1, t, out=np.zeros(len(t)), where=t > 0) for t in self.totals]

    def solve(self, sums: Sequence[np.ndarray], norms: np.ndarray) -> Solved:
        """Fit columns that have these weighted sums by level, and these norms."""
        means = sums[self.first] * self.shares[self.first]
        if not self.rest:
            return Solved([means], ())
        left = np.hstack([sums[k] - means @ self.tables[self.first, k] for k in self.rest])
        totals, shares = (
            np.hstack([each[k] for k in self.rest]) for each in (self.totals, self.shares)
        )
        # Effects drawn at random are fitted too. What is missed of them cancels on every row.
        drawn = np.random.default_rng(0).normal(size=(1, len(totals)))
        left, norms = (
            np.vstack([left, self._times(drawn)]),
            np.append(norms, np.sqrt(drawn**2 @ totals)),
        )
        found = _conjugate_gradients(self._times, shares, left, norms)
        marks = tuple(own[0] for own in self._completed(drawn - found[-1], 0.0))
        spread = max(np.ptp(marks[k][self.totals[k] > 0]) for k in self.rest)
        return Solved(self._completed(found[:-1], means), marks if spread > _LINKED else ())

    def _completed(self, rest: np.ndarray, means: Any) -> list[np.ndarray]:
        """Return every category's effects, given the smaller ones' side by side."""
        found = dict(zip(self.rest, np.split(rest, self.edges, axis=1), strict=True))
        through = sum(own @ self.tables[k, self.first] for k, own in found.items())
        found[self.first] = means - through * self.shares[self.first]
        return [found[k] for k in sorted(found)]

    def _times(self, rest: np.ndarray) -> np.ndarray:
        """Multiply by the Schur complement."""
        effects = list(enumerate(self._completed(rest, 0.0)))
        return np.hstack(
            [
                sum(
                    own * self.totals[k] if i == k else own @ self.tables[i, k]
                    for i, own in effects
                )
                for k in self.rest
            ]
        )


def _cross_table(
    down: np.ndarray, across: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None
) -> Any:
    """Return the weight of each pair of levels, in no more memory than the rows take."""
    if shape[0] * shape[1] > 2 * len(down):
        weights = np.ones(len(down)) if weights is None else weights
        return sparse.csr_array((weights, (down, across)), shape)
    cells = down * shape[1]
    cells += across
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(float, copy=False)


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray],
    shares: np.ndarray,
    right: np.ndarray,
    norms: np.ndarray,
) -> np.ndarray:
    """Solve singular equations for each row of `right`, with `shares` as the preconditioner.

    Rounding leaves such equations slightly at odds, and once that is all that is left the steps
    run away. SciPy's `cg` would follow them, so this keeps the best step and stops.
    """
    found, best, left = np.zeros_like(right), np.zeros_like(right), right.copy()
    direction = left * shares
    size = (left * direction).sum(axis=1)
    least = size.copy()
    going = np.flatnonzero(size > (_SOLVED * norms) ** 2)
    for _ in range(10 * len(shares) + 100):
        if not len(going):
            break
        moved = times(direction[going])
        curvature = (direction[going] * moved).sum(axis=1)
        step = (size[going] / np.where(curvature > 0, curvature, np.inf))[:, None]
        found[going] += step * direction[going]
        left[going] -= step * moved
        before, size[going] = size[going], left[going] ** 2 @ shares
        direction[going] = left[going] * shares + (size[going] / before)[:, None] * direction[going]
        better = going[size[going] < least[going]]
        best[better], least[better] = found[better], size[better]
        stalled = (least < (_NEARLY_SOLVED * norms) ** 2) & (size > 100 * least)
        going = going[(curvature > 0) & ((least > (_SOLVED * norms) ** 2) & ~stalled)[going]]
    if (least > (100 * _NEARLY_SOLVED * norms) ** 2).any():
        raise DataError(
            "The absorbed effects could not be told apart: too few rows, or rows of too little "
            "weight, link their levels. Absorb fewer effects, or merge some of their levels."
        )
    return best


def is_nested(codes: np.ndarray, size: int, clusters: np.ndarray) -> bool:
    """Whether each of `size` levels lies within one cluster."""
    if codes is clusters:
        return True
    home = np.empty(size, dtype=clusters.dtype)
    for stop in (4096, len(codes)):  # the first rows usually show that it does not
        home[codes[:stop]] = clusters[:stop]
        if (home[codes[:stop]] != clusters[:stop]).any():
            return False
    return True
