"""Where a curve jumps, found from its values alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

_ROUNDS = 20


def jumps(
    values: Callable[[np.ndarray], np.ndarray], x: np.ndarray, usual: Any = True
) -> np.ndarray:
    """Return the places just left and right of each jump or pole of a function, as two rows.

    Each step of `x` is narrowed again and again to the quarter whose change is least like the
    others'. For a continuous function that difference dies away. This needs no formula, and so
    serves the user's own functions too. A jump's size is judged against the `usual` x's values.
    """
    with np.errstate(all="ignore"):
        known = (y := values(x))[usual & np.isfinite(y)]
        spread = np.ptp(np.quantile(known, [0.05, 0.95])) if len(known) else 0.0
        ends = np.array([x[:-1], x[1:]])
        least = 1e-6 * spread + 1e-9 * np.fmin(abs(y[:-1]), abs(y[1:]))
        for turn in range(_ROUNDS):
            grid = np.linspace(ends[0], ends[1], 5)
            steps = np.diff(values(grid.ravel()).reshape(grid.shape), axis=0)
            odd = np.abs(steps - np.median(steps, axis=0))
            quarter, size = odd.argmax(axis=0), odd.max(axis=0)
            least = np.maximum(least, size / 2) if turn == _ROUNDS // 2 else least
            ends = np.take_along_axis(grid, np.array([quarter, quarter + 1]), 0)
            kept = (size > least) | np.isinf(size)
            ends, least = ends[:, kept], least[kept]
            if not len(least):
                break
    return ends
