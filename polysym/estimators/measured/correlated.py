"""Generalised least squares with a known covariance matrix of the response."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from polysym.design.rows import CORRELATIONS, PLACE, Block, Design, Rows, join
from polysym.errors import DataError
from polysym.estimators.measured.minimum import LeastChiSquare, Linearised
from polysym.inference.solution import Solution
from polysym.io.parts import InMemory
from polysym.solve.reduction import triangle_of

_LEAST_OWN = 1e-6  # the share of a row's uncertainty that the earlier rows must leave open


@dataclass(frozen=True, repr=False)
class Correlated(LeastChiSquare):
    scores_each_row = independent_rows = False

    def __repr__(self) -> str:
        return "a covariance matrix in sigma="

    def describe(self) -> str:
        return "Generalised least squares."

    def describe_weights(self, solution: Solution, write: Callable[..., str]) -> str:
        return f"The errors of {write(solution.spec.response)} have the given covariance matrix."

    def linearised(self, solution: Solution, rows: Rows, directions: np.ndarray) -> Linearised:
        block = _whole(rows)
        columns = directions.T @ solution.basis.evaluate(block) * block.weights**0.5  # type: ignore[operator]
        whitened = _whitened(block, np.vstack([columns, solution.weighted_residuals(block)]).T)
        residuals, columns = whitened[:, -1], whitened[:, :-1]
        return Linearised(float(residuals @ residuals), triangle_of(whitened), columns.T @ columns)

    def log_determinant(self, rows: Rows) -> float:
        return 2 * float(np.log(_root(_whole(rows)).diagonal()).sum())

    def total_loss(self, solution: Solution, largest: Solution, rows: Rows) -> np.ndarray:
        block = _whole(rows)
        residuals = _whitened(block, solution.weighted_residuals(block))
        return np.array([residuals @ residuals, block.total_weight, block.size])

    def held_out_loss(
        self, solution: Solution, largest: Solution, training: Design, rows: Rows
    ) -> np.ndarray:
        """Score only the part of each error that the training rows' own do not foretell."""
        fitted = _whole(training.rows)
        both = Rows(InMemory((block := join([fitted, _whole(rows)]), range(block.size))))
        own = [solution.deviance, fitted.total_weight, fitted.size]
        return np.maximum(self.total_loss(solution, largest, both) - own, 0.0)

    def in_statsmodels(self, solution: Solution, table: Callable[[], Any]) -> Any:
        from statsmodels.regression.linear_model import GLS

        block, endog, exog = table()
        covariance = _correlation(block) / np.sqrt(np.outer(block.weights, block.weights))
        model = GLS(endog, exog, covariance, hasconst=solution.has_constant)
        return model.fit(use_t=False, **solution.cov.statsmodels_options(block))


def _whole(rows: Rows) -> Block:
    return rows.gather("A covariance matrix in sigma=")[0]


def _correlation(block: Block) -> np.ndarray:
    return block.extras[CORRELATIONS].take(block.extras[PLACE].astype(np.intp), axis=1)


def _root(block: Block) -> np.ndarray:
    root, failed = linalg.lapack.dpotrf(_correlation(block).T, lower=True, overwrite_a=True)
    if failed or root.diagonal().min() < _LEAST_OWN:
        raise DataError(
            "The covariance matrix in sigma= is not positive definite: it leaves some combination "
            "of the rows with no error, or less than none. Add each row's own variance to its "
            "diagonal, and check that no correlation passes 1."
        )
    return root


def _whitened(block: Block, values: np.ndarray) -> np.ndarray:
    return linalg.solve_triangular(_root(block), values, lower=True, check_finite=False)
