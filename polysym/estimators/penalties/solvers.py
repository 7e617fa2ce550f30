"""Minimising `|target - matrix @ b|² + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)` on a small matrix.

Powers of one variable are so nearly collinear that coordinate descent crawls, and normal
equations alone lose the answer. `ridge` and `lasso` each say what they do instead.
"""

import numpy as np

from polysym.estimators.penalties.lasso import ActiveSet
from polysym.estimators.penalties.ridge import ridge_path


def solve_path(
    matrix: np.ndarray, target: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """Return a row of coefficients for each pair of strengths, which come strongest first."""
    if not matrix.any() or not target.any():
        return np.zeros((len(l1), matrix.shape[1]))
    if not l1.any():
        return ridge_path(matrix, target, l2)
    width, height = np.linalg.norm(matrix, axis=0).max(), np.linalg.norm(target)
    lasso = ActiveSet(matrix / width, target / height)
    strengths = zip(l1 / (width * height), l2 / width**2, strict=True)
    return np.array([lasso.solve(*pair) for pair in strengths]) * (height / width)
