"""The sums of scores behind each robust covariance. statsmodels' own need all the rows at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysym.design.rows import Block
from polysym.errors import DataError, advice, hint
from polysym.solve.reduction import inner_products, pieces

NO_SLACK = 1e-10  # a leverage this near to 1 is 1
HC_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 - leverage, dividing a squared residual

Scorer = Callable[[Block], tuple[np.ndarray, np.ndarray]]  # orthonormal columns, and residuals
ClusterSums = tuple[np.ndarray, np.ndarray]  # the clusters that some rows hold, and their scores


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
        residuals /= slack if HC_POWERS[kind] == 2 else np.sqrt(slack)
    columns *= residuals
    return inner_products(columns)


def by_cluster(scorer: Scorer, size: int, width: int, block: Block) -> ClusterSums:
    assert block.clusters is not None
    first = block.clusters.min()
    held = np.bincount(block.clusters - first) > 0
    places = held.cumsum() - 1
    sums = np.zeros((size, places[-1] + 1))
    for piece in pieces(block, width):
        columns, residuals = scorer(piece)
        own = places[piece.clusters - first]
        for total, column in zip(sums, columns, strict=True):
            np.add.at(total, own, column * residuals)
    return first + np.flatnonzero(held), sums


def added_clusters(left: ClusterSums, right: ClusterSums) -> ClusterSums:
    clusters = np.union1d(left[0], right[0])
    sums = np.zeros((len(left[1]), len(clusters)))
    for own, part in (left, right):
        sums[:, np.searchsorted(clusters, own)] += part
    return clusters, sums


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows' Bartlett sum, with the scores at each end that a neighbour can reach."""

    total: np.ndarray
    head: np.ndarray
    tail: np.ndarray
    lags: int


def by_stretch(scorer: Scorer, lags: int, piece: Block) -> Stretch:
    columns, residuals = scorer(piece)
    scores = columns * residuals
    return Stretch(_bartlett(scores, lags), scores[:, :lags], _last(scores, lags), lags)


def joined_stretches(left: Stretch, right: Stretch) -> Stretch:
    lags = left.lags
    seam = _bartlett(np.hstack([left.tail, right.head]), lags)
    across = seam - _bartlett(left.tail, lags) - _bartlett(right.head, lags)
    head = np.hstack([left.head, right.head])[:, :lags]
    tail = _last(np.hstack([left.tail, right.tail]), lags)
    return Stretch(left.total + right.total + across, head, tail, lags)


def _last(scores: np.ndarray, count: int) -> np.ndarray:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _bartlett(scores: np.ndarray, lags: int) -> np.ndarray:
    """Two rows k apart share `lags + 1 - k` windows, so window sums give Bartlett's weights."""
    running = np.pad(scores, ((0, 0), (lags + 1, lags))).cumsum(axis=1)
    return inner_products(running[:, lags + 1 :] - running[:, : -lags - 1]) / (lags + 1)
