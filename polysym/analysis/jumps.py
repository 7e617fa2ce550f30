"""Where a curve jumps, found from its values alone."""

from collections.abc import Callable

import numpy as np

_HALVINGS = 32


def jumps(values: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Return the places just left and right of each jump or pole of a function, as two rows.

    Each step of `x` is halved again and again towards its greater change. That of a continuous
    function dies away. This needs no formula, and so serves the user's own functions too.
    """
    with np.errstate(all="ignore"):
        y = values(x)
        ends, heights = np.array([x[:-1], x[1:]]), np.array([y[:-1], y[1:]])
        known = y[np.isfinite(y)]
        least = 1e-4 * np.ptp(np.quantile(known, [0.05, 0.95])) if len(known) else 0.0
        least += 1e-9 * np.median(np.abs(known)) if len(known) else 0.0
        for turn in range(_HALVINGS + 1):
            change = np.abs(heights[1] - heights[0])
            if turn == _HALVINGS // 2:
                halfway = change
            elif turn < _HALVINGS // 2:
                halfway = np.zeros(len(change))
            kept = (change > least) & (change > halfway / 2)
            ends, heights, halfway = ends[:, kept], heights[:, kept], halfway[kept]
            if not kept.any():
                break
            middle = values(centre := ends.mean(axis=0))
            side = (np.abs(middle - heights[0]) > np.abs(heights[1] - middle)).astype(int)
            ends[side, range(len(side))], heights[side, range(len(side))] = centre, middle
    return ends
