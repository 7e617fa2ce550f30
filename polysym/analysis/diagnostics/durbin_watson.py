"""The Durbin-Watson test against positive autocorrelation.

statsmodels gives the statistic and no p-value. Those here are as in R's lmtest.
"""

import numpy as np
from scipy import optimize, stats
from statsmodels.stats import stattools

from polysym.design.rows import Block
from polysym.inference.solution import Solution
from polysym.solve.reduction import inner_products, pieces

_EXACT_BELOW = 100  # rows


def durbin_watson(solution: Solution, block: Block, residuals: np.ndarray) -> tuple[float, float]:
    statistic = float(stattools.durbin_watson(residuals))
    if solution.df_resid < 2:  # the design alone fixes the statistic
        return statistic, np.nan
    if block.size < _EXACT_BELOW:
        columns, _ = solution.orthonormal_rows(block)
        residual_space = np.linalg.qr(columns.T, mode="complete")[0][:, len(columns) :]
        spectrum = np.linalg.svd(np.diff(residual_space, axis=0), compute_uv=False) ** 2
        return statistic, _chance_negative(spectrum - statistic)
    mean, variance = _moments(solution, block)
    return statistic, float(stats.norm.cdf(statistic, mean, variance**0.5))


def _moments(solution: Solution, block: Block) -> tuple[float, float]:
    """Return the statistic's exact mean and variance under independent errors."""
    size, df = solution.rank, solution.df_resid
    slopes, bends = np.zeros((size, size)), 0.0
    for piece in pieces(block, len(solution.basis.layout.products)):
        first = piece.start - block.start
        # With a neighbour on each side; the first and last rows are their own.
        around = np.arange(first - 1, first + piece.size + 1).clip(0, block.size - 1)
        steps = np.diff(solution.orthonormal_rows(block.take(around))[0])
        slopes += inner_products(steps[:, 1:])
        bends += float(np.square(np.diff(steps)).sum())
    trace = 2 * (block.size - 1) - slopes.trace()
    square_trace = 2 * (3 * block.size - 4) - 2 * bends + np.square(slopes).sum()
    return trace / df, 2 * (square_trace - trace**2 / df) / (df * (df + 2))


def _chance_negative(amounts: np.ndarray) -> float:
    """Return the chance that a sum of these multiples of independent χ²(1) is below zero.

    The moment generating function is inverted along the line through its saddle point, where
    nothing cancels, so that a tiny p-value keeps its digits.
    """
    if amounts.min() > -1e-13:
        return 0.0
    amounts = amounts / -amounts.min()

    def log_integrand(s: np.ndarray) -> np.ndarray:
        return -np.log(1 + 2 * np.multiply.outer(s, amounts)).sum(axis=-1) / 2 - np.log(s)

    saddle = optimize.minimize_scalar(log_integrand, bounds=(0, 0.5), method="bounded").x
    step = 0.05
    heights = np.exp(np.arange(-40, 40, step))
    area = np.exp(log_integrand(saddle + 1j * heights)).real @ heights * step
    return min(float(area / np.pi), 1.0)
