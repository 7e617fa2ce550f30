"""The exact optimum of the check loss, by SciPy's simplex.

statsmodels' `QuantReg` reweights, and stops short of the optimum. Here most rows are so far from a
first guess that only their side of the curve matters, so the linear programme needs just the few
that are near it (Portnoy and Koenker, 1997). Any row on the wrong side then joins those.
"""

import numpy as np

from polysym.estimators.held import simplex, typical

_FEW = 600  # rows that are solved outright
_FAR = 1e6  # typical residuals; the solver takes a much larger cost for infinite


def optimum(
    columns: np.ndarray, residuals: np.ndarray, q: float, floor: float, near: bool = False
) -> np.ndarray:
    """Return the step from some residuals to the optimum. `near` says that they almost have it.

    The columns, given as rows, are about orthonormal. Residuals within `floor` are rounding.
    """
    size, count = columns.shape
    unit = typical(residuals, floor) or 1.0
    columns, targets = columns * count**0.5, (residuals / unit).clip(-_FAR, _FAR)
    # Of several curves that are equally good, this takes the lowest, whatever the rows' order.
    q -= 1e-7 * q / count
    band = max(_FEW, 20 * size)
    return _refined(columns, targets, q, band, band if near else 0) * unit * count**0.5


def _refined(columns: np.ndarray, y: np.ndarray, q: float, few: int, band: int) -> np.ndarray:
    size, count = columns.shape
    lengths, guess = np.sqrt(np.einsum("ij,ij->j", columns, columns)) + 1e-300, np.zeros(size)
    if not band and count > 2 * few:
        band = int(min(max(size**0.5 * count ** (2 / 3), few), count / 2))
        rows = np.random.default_rng(0).choice(count, band, replace=False)
        guess = _refined(columns[:, rows], y[rows], q, few, 0)
    left, band, free = y - guess @ columns, band or count, np.zeros(count, bool)
    distances, above = np.abs(left) / lengths, left > 0
    while True:
        last = min(band, count) - 1
        free |= distances <= np.partition(distances, last)[last]
        # The dual: a row's share is 1 above the curve and 0 below it, and they balance.
        balance = columns @ ((1 - q) - (above & ~free))
        found = simplex(-left[free], columns[:, free], balance, (0, 1), sure=bool(free.all()))
        if found is not None:
            after = left + found.eqlin.marginals @ columns
            wrong = ~free & (np.where(above, -after, after) > 1e-10)
            if not wrong.any():
                return guess - found.eqlin.marginals
            if wrong.sum() < band:
                free |= wrong
                continue
        band *= 2
