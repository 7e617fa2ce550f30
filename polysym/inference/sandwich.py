"""Giving a least-squares fit a robust covariance, from one more pass over the rows.

The sums are taken in the orthonormal working basis, where the sandwich's bread is the identity
and leverage is a squared norm, so calendar years cost no digits.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from polysym.design.rows import Block, Rows
from polysym.errors import DataError, ModelError, advice, hint
from polysym.inference.covariances import VANISHING, Covariance, Sums
from polysym.inference.scores import Scorer
from polysym.inference.solution import Solution
from polysym.solve.folds import scrambled
from polysym.solve.reduction import inner_products, sweep

_REPAIRED = (
    "The two-way covariance had a negative variance in some direction, which was raised to zero; "
    "with few clusters, clustering in one way may be safer."
)


def with_covariance(
    solution: Solution,
    rows: Rows,
    cov: Covariance,
    axes: np.ndarray | None = None,
    dropped: np.ndarray | None = None,
) -> Solution:
    """With `axes`, it is that of the smaller model which leaves the last effects `dropped`."""
    if not cov.robust:
        return solution
    if solution.has_stated_scale:
        raise ModelError(
            advice("{} states the errors, so they cannot come from the residuals. ", hint("sigma"))
            + advice("To use {}, give {} of 1/sigma² instead.", hint("cov"), hint("weights"))
        )
    inference, width = (
        solution.require_inference("robust covariance"),
        len(solution.basis.layout.products),
    )
    if axes is None and solution.equalities:
        axes = solution.equalities.free.T
    size, nobs = solution.rank - (0 if dropped is None else len(dropped)), solution.survey.nobs
    scorer = partial(_scores, solution, axes, dropped)
    if size == nobs:
        return replace(solution, inference=replace(inference, cov=cov.stored()))
    absorbed = solution.absorbed
    # As in fixest, effects that are nested in the clusters cost no degrees of freedom.
    counted = size + (absorbed.df - absorbed.nested_df if absorbed else 0)
    sums = cov.sums(rows, scorer, counted, width, solution.survey)
    sandwich = sums.sandwich
    if min(map(np.trace, sums.ways or [sandwich])) < VANISHING * solution.scale:
        raise DataError(
            "Robust errors are undefined here: the model fits each cluster's own mean, so no "
            "variation between clusters is left to measure. Cluster by a finer column, so that "
            + advice(
                "each group has several clusters, or use {}.",
                hint("cov", "HC1" if absorbed else "HC3"),
            )
        )
    # With such effects, no cluster has a residual along the constant, which is the first column.
    constant = np.eye(size, int(bool(absorbed and absorbed.nested_df)))
    nested = None if solution.is_perfect else _nested(solution, rows, scorer, sums, constant)
    unmeasured = constant if nested is None else np.hstack([constant, nested])
    if sums.ways and np.isfinite(sandwich).all():
        sandwich, repaired = _repaired(sandwich, unmeasured)
        notes = (*solution.spec.notes, *[_REPAIRED] * repaired)
        solution = replace(solution, spec=replace(solution.spec, notes=notes))
    # No table or test reads this part. It keeps a band from narrowing to nothing.
    sandwich = sandwich + solution.scale * unmeasured @ unmeasured.T
    if axes is not None:
        sandwich = axes[:size].T @ sandwich @ axes[:size]
        nested = None if nested is None else axes[:size].T @ nested
    # Where the scatter is known, only a small number of clusters calls for t.
    df = inference.df if inference.df == np.inf and not cov.clusters else sums.df
    robust = replace(inference, df=df, cov=sums.cov, sandwich=sandwich, nested=nested)
    return replace(solution, inference=robust)


def _scores(
    solution: Solution, axes: np.ndarray | None, dropped: np.ndarray | None, piece: Block
) -> tuple[np.ndarray, np.ndarray]:
    columns, residuals = solution.orthonormal_rows(piece, axes)
    if dropped is None:
        return columns, residuals
    size = len(columns) - len(dropped)
    return columns[:size], residuals + dropped @ columns[size:]


def _repaired(sandwich: np.ndarray, unmeasured: np.ndarray) -> tuple[np.ndarray, bool]:
    """Raise the negative variances that a difference of sandwiches can have to zero.

    fixest does so among the user's coefficients, where the result depends on their units. And the
    directions that cannot be measured go first, or their noise would spread to the others.
    """
    rest = np.eye(len(sandwich)) - unmeasured @ unmeasured.T
    sandwich = rest @ sandwich @ rest
    variances, axes = np.linalg.eigh(sandwich)
    if variances[0] >= -VANISHING * abs(variances[-1]):
        return sandwich, False
    return (axes * np.maximum(variances, 0.0)) @ axes.T, True


def _nested(
    solution: Solution, rows: Rows, scorer: Scorer, sums: Sums, known: np.ndarray
) -> np.ndarray | None:
    """Return orthonormal columns that span the other directions nested in any way of clustering."""
    ways = enumerate(own + solution.scale * known @ known.T for own in sums.ways or [sums.sandwich])
    each = (_nested_in(solution, rows, scorer, way, sandwich) for way, sandwich in ways)
    found = [axes for axes in each if axes is not None]
    return linalg.orth(np.hstack(found), 1e-6) if found[1:] else next(iter(found), None)


def _nested_in(
    solution: Solution, rows: Rows, scorer: Scorer, way: int, sandwich: np.ndarray
) -> np.ndarray | None:
    """Return the directions of a sandwich's model that each lie within one cluster, or one row.

    They are among those that it gives no variance, but so are others where clusters are few. To
    tell them apart in one pass, each cluster gets a random mark. A direction within one cluster is
    an eigenvector of the mark's Gram matrix, along which the mark does not vary.
    """
    if not np.isfinite(sandwich).all():
        return None
    variances, axes = np.linalg.eigh(sandwich)
    axes = axes[:, variances <= VANISHING * max(variances[-1], solution.scale)]
    if not axes.size:
        return None
    summarise = partial(_marked_grams, scorer, way, axes)
    marked, squared = sweep(rows, len(solution.basis.layout.products), summarise)
    means, turn = np.linalg.eigh(marked)
    within = ((squared @ turn) * turn).sum(axis=0) - means**2 < 1e-10
    return axes @ turn[:, within] if within.any() else None


def _marked_grams(scorer: Scorer, way: int, axes: np.ndarray, piece: Block) -> np.ndarray:
    units = (
        piece.start + np.arange(piece.size) if piece.clusters is None else piece.clusterings[way]
    )
    columns = axes.T @ scorer(piece)[0]
    marked = columns * (scrambled(units, 0) / 2.0**63)
    return np.stack([marked @ columns.T, inner_products(marked)])
