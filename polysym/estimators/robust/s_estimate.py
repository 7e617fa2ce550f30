"""The S-estimate that starts an MM fit: the coefficients whose residuals have the least M-scale.

That scale ignores the worst half of the rows, and has many local minima. The search is Salibian-
Barrera and Yohai's (2006): fit many small sets of rows exactly, improve each a little, and follow
the best few to the end.
"""

from functools import cache
from typing import Any

import numpy as np

from polysym.estimators.held import NORMAL_MAD, median, typical
from polysym.estimators.quantile.optimum import optimum

TUNING = 1.54764  # half the rows may be outliers, and the scale is the SD of normal errors
_SAMPLE, _TRIALS, _FINALISTS = 1000, 500, 8
_BATCH = 25
_SINGULAR = 1e-13


@cache
def bisquare(tuning: float) -> Any:
    from statsmodels.robust.norms import TukeyBiweight

    return TukeyBiweight(tuning)


def weights(standardised: np.ndarray, tuning: float = TUNING) -> np.ndarray:
    return bisquare(tuning).weights(standardised.clip(-tuning, tuning))  # lest a power overflow


def m_scale(residuals: np.ndarray, size: int, floor: float, guess: float = 0.0) -> float:
    """Return the scale at which the bounded losses add up to half the degrees of freedom."""
    from scipy.optimize import brentq

    @cache
    def excess(log_ratio: float) -> float:
        own = weights(residuals / (guess * np.exp(log_ratio)))
        return (len(own) + size) / 2 - float(own @ np.sqrt(own))

    guess = max(guess or median(residuals) / NORMAL_MAD, floor)
    near, far = 0.0, np.copysign(0.01, excess(0.0))
    while excess(near) * excess(far) > 0:
        if guess * np.exp(far) < floor:
            return floor
        near, far = far, 3 * far
    return max(guess * float(np.exp(brentq(excess, near, far, xtol=1e-12))), floor)


def search(
    columns: np.ndarray, residuals: np.ndarray, leverage: np.ndarray, floor: float, seed: int
) -> np.ndarray:
    """Return the step to the least scale that is found, on a sample if the rows are many."""
    random, (size, count) = np.random.default_rng(seed), columns.shape
    # By leverage too, so that a rare level has its rows in the sample.
    chance = np.maximum(max(_SAMPLE, 20 * size) / count, 10 * leverage)
    rows = np.flatnonzero(random.random(count) < chance)
    columns, residuals = columns[:, rows], residuals[rows]
    units = np.array([typical(own) or 1.0 for own in columns])  # which remote rows cannot set
    columns = columns / units[:, None]
    trials = int(np.clip(_TRIALS * (25 / size) ** 3, 10, _TRIALS))
    exact = _exact_fits(columns, residuals, trials, random)
    steps = np.vstack([_median_fit(columns, residuals, floor), exact])
    for _ in range(2):
        batches = np.array_split(steps, len(steps) // _BATCH + 1)
        steps = np.vstack([_improved(columns, residuals, own, floor) for own in batches])
        steps = steps[np.argsort(_rough_scales(residuals - steps @ columns, size, floor))]
        steps = steps[: max(len(steps) // 4, _FINALISTS)]
    scales = [m_scale(residuals - own @ columns, size, floor) for own in steps]
    finalists = steps[np.argsort(scales)[:_FINALISTS]]
    ends = [_followed(columns, residuals, own, floor) for own in finalists]
    return min(ends, key=lambda end: end[0])[1] / units


def _median_fit(columns: np.ndarray, residuals: np.ndarray, floor: float) -> np.ndarray:
    """With many terms, few sets are free of outliers, and this is the better start."""
    lengths = np.linalg.norm(columns, axis=0)
    lengths = np.maximum(lengths, typical(lengths))  # so that a remote row pulls as any other
    orthonormal, triangle = np.linalg.qr((columns / lengths).T)
    step = optimum(orthonormal.T, residuals / lengths, 0.5, floor / typical(lengths))
    return np.linalg.lstsq(triangle, step, rcond=None)[0]


def _exact_fits(
    columns: np.ndarray, residuals: np.ndarray, trials: int, random: np.random.Generator
) -> np.ndarray:
    size, count = columns.shape
    lengths = np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    rows = columns.T / lengths[:, None]
    sets = np.array([random.choice(count, size, replace=False) for _ in range(trials)])
    for k in np.flatnonzero(np.linalg.svd(rows[sets], compute_uv=False)[:, -1] < _SINGULAR):
        sets[k] = _independent(rows, random.permutation(count))
    return (np.linalg.pinv(rows[sets]) @ (residuals / lengths)[sets, None])[..., 0]


def _independent(rows: np.ndarray, order: np.ndarray) -> list[int]:
    """Take rows in order, passing over those that add nothing, as a replicate or a level may."""
    left, chosen = rows[order], []
    for _ in range(rows.shape[1]):
        lengths = np.einsum("ij,ij->i", left, left)
        first = int(np.argmax(lengths >= min(1e-20, lengths.max())))
        chosen.append(order[first])
        left -= np.outer(left @ left[first], left[first] / (lengths[first] or 1.0))
    return chosen


def _rough_scales(residuals: np.ndarray, size: int, floor: float) -> np.ndarray:
    """Return a median of each fit's residuals, but for those that it could make zero."""
    middle = (residuals.shape[1] + size) // 2
    return np.maximum(np.partition(np.abs(residuals), middle)[:, middle] / NORMAL_MAD, floor)


def _improved(
    columns: np.ndarray, residuals: np.ndarray, steps: np.ndarray, floor: float, scale: float = 0.0
) -> np.ndarray:
    """Take one reweighted step from each of several fits."""
    left, size = residuals - steps @ columns, len(columns)
    scales = scale or _rough_scales(left, size, floor)[:, None]
    weighted = columns * weights(left / scales)[:, None]
    grams = weighted @ columns.T
    # A level whose rows all have no weight stays where it is.
    diagonals = np.einsum("kii->ki", grams)
    diagonals += 1e-14 * diagonals + (diagonals == 0)
    return steps + np.linalg.solve(grams, weighted @ left[..., None])[..., 0]


def _followed(
    columns: np.ndarray, residuals: np.ndarray, step: np.ndarray, floor: float
) -> tuple[float, np.ndarray]:
    """Return a local minimum of the scale, near enough to compare it with others."""
    scale = m_scale(residuals - step @ columns, len(columns), floor)
    for _ in range(100):
        step = _improved(columns, residuals, step[None], floor, scale)[0]
        before, scale = scale, m_scale(residuals - step @ columns, len(columns), floor, scale)
        if scale > before * (1 - 1e-5):
            break
    return scale, step
