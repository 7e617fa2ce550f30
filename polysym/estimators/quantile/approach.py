"""Two ways to come near the optimum of the check loss, in time that is linear in the rows."""

import numpy as np

from polysym.io.progress import counted

_NEWTON_STEPS, _INTERIOR_STEPS = 6, 200


def by_newton(columns: np.ndarray, y: np.ndarray, q: float, guess: np.ndarray) -> np.ndarray:
    """Step while that helps, with the curvature that the nearest rows show. Quick, but not sure."""
    (size, count), best, least = columns.shape, guess, np.inf
    window = int(min(size**0.5 * count ** (2 / 3), count / 2))
    for _ in counted(range(_NEWTON_STEPS)):
        left = y - guess @ columns
        slopes, sizes = q - (left < 0), np.abs(left)
        if (loss := slopes @ left) >= least:
            break
        best, least, reach = guess, loss, np.partition(sizes, window)[window]
        inside = columns.compress(sizes <= reach, axis=1)
        guess = best + 2 * reach * np.linalg.lstsq(inside @ inside.T, columns @ slopes, None)[0]
    return best


def by_interior_point(
    columns: np.ndarray, y: np.ndarray, q: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and each row's share in the dual, by Mehrotra's method.

    SciPy's solvers take time that grows with the square of the rows on this programme.
    """
    # The two rows of `shares` add up to 1, and those of `parts` differ by the residual.
    shares = np.outer([1 - q, q], np.ones(len(y)))
    parts, found = np.maximum([-y, y], 0) + 1.0, np.zeros(len(columns))
    for _ in counted(range(_INTERIOR_STEPS)):
        if (gap := np.vdot(shares, parts)) < 1e-11 * len(y):
            break
        rates = parts / shares
        weights = 1 / rates.sum(axis=0)
        inverse = np.linalg.pinv((columns * weights) @ columns.T, hermitian=True)
        aims = -parts
        for predicting in (True, False):
            pull = aims[0] - aims[1]
            step = inverse @ (columns @ (weights * pull))
            d_shares = np.outer([1, -1], weights * (pull - step @ columns))
            d_parts = aims - rates * d_shares
            primal, dual = _length(shares, d_shares), _length(parts, d_parts)
            if predicting:
                reached = np.vdot(shares + primal * d_shares, parts + dual * d_parts)
                aims += (reached**3 / gap**2 / shares.size - d_shares * d_parts) / shares
        shares += primal * d_shares
        parts += dual * d_parts
        found += dual * step
    return found, shares[0]


def _length(values: np.ndarray, change: np.ndarray) -> float:
    """Return how much of a change keeps the values positive."""
    return 0.9995 / max(-float((change / values).min()), 0.9995)
