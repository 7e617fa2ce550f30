"""Yohai's (1987) MM-estimator. It equals `lmrob` in R's robustbase, with `cov = ".vcov.w"`.

An S-estimate finds the bulk of the rows and their scale. A wider bisquare, at that scale, then
takes back the rows that agree with the bulk.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from polysym.design.rows import Block, Design
from polysym.errors import DataError
from polysym.estimators.held import GatheredRows, moved, settled, typical
from polysym.estimators.least_squares import least_squares
from polysym.estimators.robust import reweighting, s_estimate
from polysym.inference.solution import Inference, Solution
from polysym.solve.folds import on_rows
from polysym.solve.ols import ReducedRows

_TUNING = 4.685061  # 95% as efficient as least squares where the errors are normal
_S_TOLERANCE = 1e-5  # in SDs of a row; at its minimum the scale errs by the square of this
_REMOTE = 30  # typical distances from the median
TITLE, LOSS = "MM", "the bisquare loss"
DESCRIPTION = (
    "Robust MM-estimator (Tukey's bisquare, 95% efficiency, 50% breakdown point); the residual SD "
    "is the S-estimate of scale."
)

weights = partial(s_estimate.weights, tuning=_TUNING)


def loss(standardised: np.ndarray) -> np.ndarray:
    return _TUNING**2 / 6 * (1 - weights(standardised) ** 1.5)


def solve(design: Design, seed: int) -> Solution:
    held = GatheredRows.of(design, "An MM fit")
    start, block, size = held.start, held.block, held.start.basis.size
    floor = held.rounding or 1.0
    solution, scale = _searched(design, held, floor, seed)
    # Remote rows shape the working basis, and would leave the others too few digits in it.
    kept = design.rows.map(partial(_of_bulk, solution, scale))
    bulk = least_squares(on_rows(design, kept))
    solution = replace(
        bulk, survey=start.survey, df_resid=start.df_resid, weight_sum=start.weight_sum
    )
    if scale <= floor or bulk.is_perfect:
        return held.without_wild(settled(solution, 0.0, None), 0.0)
    solution, reduced = held.without_wild(solution, scale), bulk.require_inference("").reduced

    for _ in range(reweighting.MAX_STEPS):
        residuals = solution.weighted_residuals(block)
        scale = s_estimate.m_scale(residuals, size, floor, scale)
        step, _ = reweighting.step(solution, design.rows, scale, s_estimate.weights)
        step *= reweighting.stretch(s_estimate.bisquare(s_estimate.TUNING), residuals, scale)
        solution = moved(solution, reduced.inverse @ step, scale)
        if reweighting.is_last(solution, step, _S_TOLERANCE * scale * block.size**0.5):
            break
    for _ in range(reweighting.MAX_STEPS):
        step, gram = reweighting.step(solution, design.rows, scale, weights)
        step *= reweighting.stretch(s_estimate.bisquare(_TUNING), residuals, scale)
        solution = moved(solution, reduced.inverse @ step, scale)
        if reweighting.is_last(solution, step, reweighting.TOLERANCE * scale):
            break
    else:
        reweighting.warn_unfinished(step, scale)

    # Rows that were set aside lend no precision (Koller and Stahel, 2011).
    standardised = (solution.weighted_residuals(block) / scale).clip(-_TUNING, _TUNING)
    factor = reweighting.variance_factor(s_estimate.bisquare(_TUNING), standardised, size, ddof=0)
    variance = scale**2 * factor * float(weights(standardised).mean())
    reduced = ReducedRows(np.linalg.cholesky(gram).T @ reduced.triangle)
    return settled(solution, scale**2, Inference(reduced, variance, start.df_resid))


def _searched(
    design: Design, held: GatheredRows, floor: float, seed: int
) -> tuple[Solution, float]:
    """Search all the rows, in a basis that is made for those which are not remote."""
    leverage = np.square(held.columns()).sum(axis=0)
    middles = [float(np.median(atom)) for atom in design.sample.atoms]
    reaches = [_REMOTE * typical(a - m) for a, m in zip(design.sample.atoms, middles, strict=True)]
    central = partial(_central, middles, reaches)
    if 0 < central(design.sample).size < design.sample.size:
        with suppress(DataError):  # the model may need the remote rows
            held = GatheredRows(
                least_squares(on_rows(design, design.rows.map(central))), held.block
            )
    solution, columns = held.nearest(), held.columns(orthonormal=False)
    residuals = solution.weighted_residuals(held.block)
    step = s_estimate.search(columns, residuals, leverage, floor, seed)
    solution = moved(solution, step, np.inf)
    return solution, s_estimate.m_scale(solution.weighted_residuals(held.block), len(step), floor)


def _central(middles: list[float], reaches: list[float], block: Block) -> Block:
    near = np.ones(block.size, bool)
    for atom, middle, reach in zip(block.atoms, middles, reaches, strict=True):
        near &= np.abs(atom - middle) <= reach
    return block.take(np.flatnonzero(near))


def _of_bulk(solution: Solution, scale: float, block: Block) -> Block:
    """Keep the rows that the S-estimate gives any weight, with those weights."""
    own = reweighting.reweighted(solution, scale, s_estimate.weights, block).weights
    assert own is not None
    return replace(block, weights=own).take(np.flatnonzero(own))
