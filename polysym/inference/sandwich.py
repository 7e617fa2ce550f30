"""Robust covariances, from one more pass over the rows.

The sums are taken in the orthonormal working basis, where the sandwich's bread is the identity
and leverage is a squared norm, so calendar years cost no digits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polysym.design.rows import Block, Rows
from polysym.errors import DataError, OptionError
from polysym.inference.covariances import HAC, HC_POWERS, VANISHING, Cluster, Sandwich
from polysym.solve.folds import scrambled
from polysym.solve.reduction import inner_products, pieces, sweep
from polysym.solve.solution import Solution, Uncertainty

Scorer = Callable[[Block], tuple[np.ndarray, np.ndarray]]
ClusterSums = tuple[np.ndarray, np.ndarray]  # the clusters that some rows hold, and their scores


def with_sandwich(solution: Solution, rows: Rows, cov: Sandwich | None) -> Solution:
    if cov is None:
        return solution
    uncertainty = solution.inference("robust covariance")
    whitened, df = sandwich(solution, rows, cov, solution.basis.size)
    if whitened.trace() < VANISHING * solution.scale:
        raise DataError(
            "Robust errors are undefined here: the model fits each cluster's own mean, so no "
            "variation between clusters is left to measure. Cluster by a finer column, so that "
            'each group has several clusters, or use cov="HC3".'
        )
    nested = nested_effects(solution, rows, cov, whitened)
    if nested is not None:
        # No table or test reads this part. It keeps a band from narrowing to nothing.
        whitened = whitened + solution.scale * nested @ nested.T
    covariance = uncertainty.inverse @ whitened @ uncertainty.inverse.T
    if isinstance(cov, Cluster):
        cov = Cluster(cov.name)  # an array of labels is data, and the solution holds none
    robust = Uncertainty(uncertainty.triangle, covariance, df, cov, nested)
    return replace(solution, uncertainty=robust)


def sandwich(solution: Solution, rows: Rows, cov: Sandwich, size: int) -> tuple[np.ndarray, int]:
    """Return the covariance of the effects in the model of the first `size` columns, and its df."""
    nobs, width = solution.survey.nobs, len(solution.basis.layout.products)
    scorer, df = partial(orthonormal_rows, solution, size), nobs - size
    if not df:
        return np.full((size, size), np.nan), df
    if isinstance(cov, HAC):
        if cov.lags >= nobs:
            raise OptionError(
                f"lags={cov.lags} reaches past the {nobs:,} rows. Use far fewer lags than rows, "
                f"such as lags={int(4 * (nobs / 100) ** (2 / 9))}."
            )
        return sweep(rows, width, partial(_stretch, scorer, cov.lags), _joined).total, df
    if isinstance(cov, Cluster):
        count = solution.survey.clusters
        assert count is not None
        _, sums = rows.reduce(partial(_cluster_sums, scorer, size, width), _added_sums)
        return sums @ sums.T * (count / (count - 1) * (nobs - 1) / df), count - 1
    meat = sweep(rows, width, partial(_own_variances, scorer, cov))
    return meat * (nobs / df if cov == "HC1" else 1.0), df


def nested_effects(
    solution: Solution, rows: Rows, cov: Sandwich, whitened: np.ndarray
) -> np.ndarray | None:
    """Return the directions of a sandwich's model that each lie within one cluster, or one row.

    They are among those that it gives no variance, but so are others where clusters are few. To
    tell them apart in one pass, each cluster gets a random mark. A direction within one cluster is
    an eigenvector of the mark's Gram matrix, along which the mark does not vary.
    """
    if not np.isfinite(whitened).all() or solution.is_rounding(solution.ssr):
        return None
    variances, axes = np.linalg.eigh(whitened)
    axes = axes[:, variances <= VANISHING * max(variances[-1], solution.scale)]
    if not axes.size:
        return None
    summarise = partial(_marked_grams, solution, axes, isinstance(cov, Cluster))
    marked, squared = sweep(rows, len(solution.basis.layout.products), summarise)
    means, turn = np.linalg.eigh(marked)
    within = ((squared @ turn) * turn).sum(axis=0) - means**2 < 1e-10
    return axes @ turn[:, within] if within.any() else None


def _marked_grams(
    solution: Solution, axes: np.ndarray, clustered: bool, piece: Block
) -> np.ndarray:
    units = piece.clusters if clustered else piece.start + np.arange(piece.size)
    assert units is not None
    columns = axes.T @ orthonormal_rows(solution, len(axes), piece)[0]
    marked = columns * (scrambled(units, 0) / 2.0**63)
    return np.stack([marked @ columns.T, inner_products(marked)])


def orthonormal_rows(solution: Solution, size: int, piece: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the first `size` orthonormal columns and that model's residuals, both weighted."""
    columns = solution.inference("leverage").inverse.T @ solution.basis.evaluate(piece)
    residuals = solution.residuals(piece)
    if size < len(columns):
        residuals += solution.effects[size:] @ columns[size:]
    if piece.weights is not None:
        root = np.sqrt(piece.weights)
        columns *= root
        residuals *= root
    return columns[:size], residuals


def _own_variances(scorer: Scorer, kind: str, piece: Block) -> np.ndarray:
    columns, residuals = scorer(piece)
    if HC_POWERS[kind]:
        slack = 1 - np.einsum("ij,ij->j", columns, columns)
        if slack.min() < 1e-10:
            row = int(slack.argmin())
            raise DataError(
                f"{kind} errors are undefined here: fitted row {piece.start + row + 1:,} has "
                "leverage 1, so the model passes through it whatever its value. It is alone in its "
                'group, or far from the other rows. Drop or regroup it, or use cov="HC1".'
            )
        residuals /= slack if HC_POWERS[kind] == 2 else np.sqrt(slack)
    columns *= residuals
    return inner_products(columns)


def _cluster_sums(scorer: Scorer, size: int, width: int, block: Block) -> ClusterSums:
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


def _added_sums(left: ClusterSums, right: ClusterSums) -> ClusterSums:
    clusters = np.union1d(left[0], right[0])
    sums = np.zeros((len(left[1]), len(clusters)))
    for own, part in (left, right):
        sums[:, np.searchsorted(clusters, own)] += part
    return clusters, sums


@dataclass(frozen=True)
class _Stretch:
    """Consecutive rows' Bartlett sum, with the scores at each end that a neighbour can reach."""

    total: np.ndarray
    head: np.ndarray
    tail: np.ndarray
    lags: int


def _stretch(scorer: Scorer, lags: int, piece: Block) -> _Stretch:
    columns, residuals = scorer(piece)
    scores = columns * residuals
    return _Stretch(_bartlett(scores, lags), scores[:, :lags], _last(scores, lags), lags)


def _joined(left: _Stretch, right: _Stretch) -> _Stretch:
    lags = left.lags
    seam = _bartlett(np.hstack([left.tail, right.head]), lags)
    across = seam - _bartlett(left.tail, lags) - _bartlett(right.head, lags)
    head = np.hstack([left.head, right.head])[:, :lags]
    tail = _last(np.hstack([left.tail, right.tail]), lags)
    return _Stretch(left.total + right.total + across, head, tail, lags)


def _last(scores: np.ndarray, count: int) -> np.ndarray:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _bartlett(scores: np.ndarray, lags: int) -> np.ndarray:
    """Two rows k apart share `lags + 1 - k` windows, so window sums give Bartlett's weights."""
    running = np.pad(scores, ((0, 0), (lags + 1, lags))).cumsum(axis=1)
    return inner_products(running[:, lags + 1 :] - running[:, : -lags - 1]) / (lags + 1)
