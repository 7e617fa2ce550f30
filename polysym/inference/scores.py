"""The sums of scores behind each robust covariance. statsmodels' own need all the rows at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polysym.design.rows import Block
from polysym.errors import DataError, advice, hint
from polysym.solve.reduction import inner_products, pieces
from polysym.threads import in_threads

NO_SLACK = 1e-10  # a leverage this near to 1 is 1
HC_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 - leverage, dividing a squared residual
_PAIRED = 2**31  # the codes of a row's two clusters are the quotient and remainder by this

Scorer = Callable[[Block], tuple[np.ndarray, np.ndarray]]  # orthonormal columns, and residuals
ClusterSums = tuple[np.ndarray, np.ndarray]  # the clusters that some rows hold, and their scores


def small_sample_factor(kind: str, nobs: Any, size: int) -> Any:
    return nobs / (nobs - size) if kind == "HC1" else 1.0


def corrected(kind: str, residuals: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Enlarge residuals by what their rows' leverage, 1 - `slack`, took off them."""
    return residuals / slack ** (HC_POWERS[kind] / 2)


def by_own_row(scorer: Scorer, kind: str, piece: Block) -> np.ndarray:
    columns, residuals = scorer(piece)
    if HC_POWERS[kind]:
        slack = 1 - np.einsum("ij,ij->j", columns, columns)
        if slack.min() < NO_SLACK:
            row = int(slack.argmin())
            raise DataError(
                f"{kind} errors are undefined here: fitted row {piece.start + row + 1:,} has "
                "leverage 1, so the model passes through it whatever its value. It is alone in its "
                "group, or far from the other rows. "
                + advice("Drop or regroup it, or use {}.", hint("cov", "HC1"))
            )
        residuals = corrected(kind, residuals, slack)
    columns *= residuals
    return inner_products(columns)


def by_cluster(scorer: Scorer, width: int, block: Block) -> ClusterSums:
    """Sum the scores by cluster or, if there are two ways, by pair of clusters."""
    first, *second = block.clusterings
    across = int(second[0].max()) + 1 if second else 1
    held, places = _distinct(first * across + second[0] if second else first)
    sums, start = None, 0
    for scores in in_threads(partial(_scores, scorer), list(pieces(block, width))):
        sums = np.zeros((len(scores), len(held))) if sums is None else sums
        for total, own in zip(sums, scores, strict=True):
            np.add.at(total, places[start : start + len(own)], own)
        start += scores.shape[1]
    assert sums is not None
    return held // across * _PAIRED + held % across, sums


def _scores(scorer: Scorer, piece: Block) -> np.ndarray:
    columns, residuals = scorer(piece)
    return np.multiply(columns, residuals, out=columns)


def _distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that occur, in order, and each row's place among them."""
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    held = np.bincount(codes) > 0
    return np.flatnonzero(held), codes if held.all() else (held.cumsum() - 1)[codes]


def by_way(pairs: ClusterSums) -> list[np.ndarray]:
    """Add up the scores of pairs of clusters by the first of each pair, and by the second."""
    places = (_distinct(codes)[1] for codes in np.divmod(pairs[0], _PAIRED))
    return [np.array([np.bincount(own, scores) for scores in pairs[1]]) for own in places]


def added_clusters(left: ClusterSums, right: ClusterSums) -> ClusterSums:
    clusters = np.union1d(left[0], right[0])
    sums = np.zeros((len(left[1]), len(clusters)))
    for own, part in (left, right):
        sums[:, np.searchsorted(clusters, own)] += part
    return clusters, sums


@dataclass(frozen=True)
class BartlettSum:
    """Consecutive rows' Bartlett sum, with the scores at each end that a neighbour can reach."""

    total: np.ndarray
    head: np.ndarray
    tail: np.ndarray
    lags: int


def by_stretch(scorer: Scorer, lags: int, piece: Block) -> BartlettSum:
    scores = _scores(scorer, piece)
    return BartlettSum(_bartlett(scores, lags), scores[:, :lags], _last(scores, lags), lags)


def joined_stretches(left: BartlettSum, right: BartlettSum) -> BartlettSum:
    lags = left.lags
    seam = _bartlett(np.hstack([left.tail, right.head]), lags)
    across = seam - _bartlett(left.tail, lags) - _bartlett(right.head, lags)
    head = np.hstack([left.head, right.head])[:, :lags]
    tail = _last(np.hstack([left.tail, right.tail]), lags)
    return BartlettSum(left.total + right.total + across, head, tail, lags)


def _last(scores: np.ndarray, count: int) -> np.ndarray:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _bartlett(scores: np.ndarray, lags: int) -> np.ndarray:
    """Two rows k apart share `lags + 1 - k` windows, so window sums give Bartlett's weights."""
    running = np.pad(scores, ((0, 0), (lags + 1, lags))).cumsum(axis=1)
    return inner_products(running[:, lags + 1 :] - running[:, : -lags - 1]) / (lags + 1)


@dataclass(frozen=True)
class Neighbours:
    """What the correlation of consecutive rows' scores needs, pooled over the columns."""

    squares: float
    products: float
    head: np.ndarray
    tail: np.ndarray

    def __add__(self, later: "Neighbours") -> "Neighbours":
        products = self.products + later.products + self.tail @ later.head
        return Neighbours(self.squares + later.squares, products, self.head, later.tail)


def by_neighbours(scorer: Scorer, piece: Block) -> Neighbours:
    scores = _scores(scorer, piece)
    products = np.einsum("ij,ij", scores[:, 1:], scores[:, :-1])
    return Neighbours(np.einsum("ij,ij", scores, scores), products, scores[:, 0], scores[:, -1])
