"""Minimising `|target - matrix @ b|² + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)` on a small matrix.

Powers of one variable are so nearly collinear that coordinate descent crawls, and normal
equations alone lose the answer. `ridge` and `lasso` each say what they do instead.
"""

import numpy as np

from polysym.estimators.penalties.lasso import ActiveSet
from polysym.estimators.penalties.ridge import ridge_path

_UNMOVED = 1e-8  # of the fitted values' norm


def solve_path(
    matrix: np.ndarray, target: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """Return a row of coefficients for each pair of strengths, which come strongest first."""
    if not matrix.any() or not target.any():
        return np.zeros((len(l1), matrix.shape[1]))
    width, height = np.linalg.norm(matrix, axis=0).max(), np.linalg.norm(target)
    # The l1 part moves the fitted values by at most l1 * sqrt(terms / l2) / 2. Where that is
    # nothing, the terms' pulls are too faint for the active set to tell, and ridge is the answer.
    is_ridge = l1 * np.sqrt(matrix.shape[1]) <= _UNMOVED * height * np.sqrt(l2)
    path = np.empty((len(l1), matrix.shape[1]))
    if is_ridge.any():
        path[is_ridge] = ridge_path(matrix, target, l2[is_ridge])
    if not is_ridge.all():
        lasso = ActiveSet(matrix / width, target / height)
        for k in np.flatnonzero(~is_ridge):
            path[k] = lasso.solve(l1[k] / (width * height), l2[k] / width**2) * (height / width)
    return path
