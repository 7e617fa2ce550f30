"""Huber's M-estimator. It equals `rlm` in R's MASS."""

import operator
from functools import cache, partial
from typing import Any

import numpy as np

from polysym.design.rows import Block, Design
from polysym.estimators.held import NORMAL_MAD, median, moved, settled
from polysym.estimators.least_squares import least_squares
from polysym.estimators.robust import reweighting
from polysym.inference.solution import Inference, Solution

_TUNING = 1.345  # 95% as efficient as least squares where the errors are normal
_LONG_STEPS = 20  # they are sure to settle only at a fixed scale, and here it moves
_CREEPING = 100  # steps: with few rows, the fit and its scale can chase each other for thousands
TITLE, LOSS = "Huber", "Huber's loss"
DESCRIPTION = (
    f"Huber's robust M-estimator (tuning constant {_TUNING}); the residual SD is estimated "
    "from the median absolute residual."
)


@cache
def _norm() -> Any:
    from statsmodels.robust.norms import HuberT

    return HuberT(_TUNING)


def loss(standardised: np.ndarray) -> np.ndarray:
    return _norm().rho(standardised)


def weights(standardised: np.ndarray) -> np.ndarray:
    return _norm().weights(standardised)


def solve(design: Design, seed: int) -> Solution:
    solution = start = least_squares(design)
    reduced, df = start.require_inference("errors").reduced, start.df_resid
    if start.is_perfect:
        return settled(start, 0.0, None)
    last = np.zeros(start.basis.size)
    for number in range(reweighting.MAX_STEPS):
        # A median needs every residual at once: a number for each row, and no more.
        first, *later = design.rows.reduce(partial(_residuals, solution), operator.add)
        residuals = np.concatenate([first, *later]) if later else first
        spread = median(residuals) / NORMAL_MAD
        if start.is_rounding(spread**2 * df):
            return settled(solution, 0.0, None)
        step, _ = reweighting.step(solution, design.rows, spread, weights)
        if number < _LONG_STEPS:
            step *= reweighting.stretch(_norm(), residuals, spread)
        elif number >= _CREEPING and not number % 20:  # Aitken's sum of the steps that are to come
            step /= np.clip(1 - step @ last / (last @ last), 1e-3, 2)
        solution, last = moved(solution, reduced.inverse @ step, spread), step
        if reweighting.is_last(solution, step, reweighting.TOLERANCE * spread):
            break
    else:
        reweighting.warn_unfinished(step, spread)
    factor = reweighting.variance_factor(_norm(), residuals / spread, start.basis.size, ddof=1)
    return settled(solution, spread**2, Inference(reduced, spread**2 * factor, df))


def _residuals(solution: Solution, block: Block) -> list[np.ndarray]:
    return [solution.weighted_residuals(block)]
