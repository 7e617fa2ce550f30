"""Many least-squares fits as one `Solution`, whose numbers are arrays."""

from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from polysym.basis.working import Basis
from polysym.design.rows import Design
from polysym.estimators.least_squares import LeastSquares, with_squares
from polysym.inference.scores import corrected, small_sample_factor
from polysym.inference.solution import Inference, Solution
from polysym.solve.batch import OBSERVED, Solved, times, weighted
from polysym.solve.runs import Runs, by_group

# Below these, 1 - leverage and a robust variance's share of the classical one lose digits.
_LEAST_SLACK, _LEAST_SHARE = 1e-2, 1e-4


def solution_of(design: Design, found: Solved, cov: Any) -> tuple[Solution, Any, Any]:
    """Return the settled fits' solution, estimates and errors. Doubtful errors unsettle a fit."""
    layout, count = found.basis.layout, len(found.settled)
    with np.errstate(all="ignore"):
        settled, size = found.settled, len(found.inverse)
        variances = units = np.square(found.rows).sum(axis=1)
        if cov.robust:
            summarise = partial(_squared_influence, found, cov.kind)
            (variances,) = by_group(design.rows, count, size * size, summarise, np.add)
            settled &= (variances > _LEAST_SHARE * units * found.ssr / found.nobs).all(axis=0)
            variances *= small_sample_factor(cov.kind, found.nobs, size)

    def of_settled(values: np.ndarray) -> Any:
        every = np.broadcast_to(values, (*values.shape[:-2], *settled.shape))
        return every.reshape(*values.shape[:-2], -1).compress(settled.ravel(), axis=-1)

    nobs = of_settled(found.nobs).astype(int)
    lacking: Any = None  # what only a single fit has
    solution = Solution(
        design.spec,
        replace(design.survey, nobs=nobs, log_weight_sum=of_settled(found.log_weight_sum)),
        Basis(layout, {}),
        coefficients=lacking,
        estimates=(),
        precise=False,
        weight_sum=np.nan,
        df_resid=nobs - size,
        scale=np.nan,
        squares=None,
        inference=Inference(lacking, np.nan, 0),
        method=LeastSquares(),
    )
    solution = with_squares(solution, of_settled(found.ssr), of_settled(found.ess))
    errors = np.sqrt(of_settled(variances) * (1.0 if cov.robust else solution.scale))
    return solution, of_settled(found.estimates), errors


def _squared_influence(found: Solved, kind: str, runs: Runs) -> list[np.ndarray]:
    """Sum the square of what each row does to each coefficient: the diagonal of the sandwich."""
    products = found.basis.products(runs)
    pulls = [times(found.inverse[:, :, runs.groups], row[:, runs.groups]) for row in found.rows]

    def of_stretch(own: Runs, residuals: np.ndarray) -> tuple[Runs, Any]:
        weights, columns = weighted(own.piece, np.ones(own.piece.size)), products[:, own.rows]
        slack = 1 - weights[:, None] * found.leverage(own, columns)
        slack = np.where(own.piece.extras.get(OBSERVED, True), slack, 1.0)
        trusted = np.where(slack > _LEAST_SLACK, weights[:, None], np.nan)
        squares = corrected(kind, trusted * residuals, slack) ** 2
        each = (own.combined(columns[found.basis.used], pull[:, own.places]) for pull in pulls)
        return own, [np.add.reduceat(pull**2 * squares, own.starts) for pull in each]

    stretches = found.basis.residuals(runs, products, found.coefficients)
    return [runs.summed(starmap(of_stretch, stretches))]
