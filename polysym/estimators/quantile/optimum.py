"""The exact optimum of the check loss, by SciPy's simplex.

statsmodels' `QuantReg` reweights, and stops short of the optimum. Here most rows are so far from a
first guess that only their side of the curve matters, so the linear programme needs just the few
that are near it (Portnoy and Koenker, 1997). Any row on the wrong side then joins those.
"""

import numpy as np

from polysym.estimators.held import simplex, typical
from polysym.estimators.quantile.approach import by_interior_point, by_newton

_FEW = 600  # rows that are solved outright
_WIDE = 60  # terms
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
    return _optimum(columns, targets, q, max(_FEW, 20 * size), near) * unit * count**0.5


def _optimum(columns: np.ndarray, y: np.ndarray, q: float, few: int, near: bool) -> np.ndarray:
    guess, found = np.zeros(len(columns)), None
    if len(columns) > _WIDE and len(y) < 2 * len(columns) ** 2:
        few = 2 * len(columns)  # the simplex is slow on many terms, so leave it only the last steps
    elif len(y) <= 2 * few:
        found = _exact(columns, y, q, len(y))
    elif near:
        found = _exact(columns, y, q, few)
    else:
        rows = np.random.default_rng(0).choice(len(y), few, replace=False)
        guess = by_newton(columns, y, q, _optimum(columns[:, rows], y[rows], q, few, False))
        found = _exact(columns, y - guess @ columns, q, few)
    if found is None:  # many ties, or a scatter that is far from even
        guess, shares = by_interior_point(columns, y, q)
        while (found := _exact(columns, y - guess @ columns, q, few, shares)) is None:
            few *= 2
    return guess + found


def _exact(
    columns: np.ndarray, left: np.ndarray, q: float, band: int, tied: np.ndarray | None = None
) -> np.ndarray | None:
    """Solve for the `band` rows that are nearest to changing sides; None if they are too few.

    In the dual, a row's share is 1 above the curve and 0 below it, and the shares balance. On the
    curve it may be anything between, as `tied` gives it.
    """
    count, shares = len(left), 1.0 * (left > 0)
    distances = np.abs(left) / (np.sqrt(np.einsum("ij,ij->j", columns, columns)) + 1e-300)
    if tied is not None:
        on = np.flatnonzero(np.abs(left) < 1e-8)
        shares[on], distances[on] = tied[on], -np.random.default_rng(0).random(len(on))
    free = np.zeros(count, bool)
    free[np.argpartition(distances, min(band, count) - 1)[:band]] = True
    while free.sum() <= 3 * band:
        balance = columns @ (1 - q - np.where(free, 0.0, shares))
        found = simplex(-left[free], columns[:, free], balance, (0, 1), sure=bool(free.all()))
        if found is None:
            break
        after = left + found.eqlin.marginals @ columns
        wrong = ~free & (after * ((after > 0) - shares) > 1e-10)
        if not wrong.any():
            return -found.eqlin.marginals
        free |= wrong
    return None
