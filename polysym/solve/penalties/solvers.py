"""Minimising `|target - matrix @ b|² + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)` on a small matrix.

Powers of one variable are so nearly collinear that coordinate descent crawls, and normal
equations lose the answer. Ridge comes from one SVD. The lasso's dual is a least-distance problem,
which SciPy's non-negative least squares solves in finitely many steps (Lawson and Hanson,
*Solving Least Squares Problems*, chapter 23). Along a path the signs seldom change, so the last
ones are tried first, and kept wherever they meet the conditions for the optimum.
"""

import numpy as np
from scipy import linalg, optimize

_NOISE = 4e-15  # in a column's inner product with the residuals, when both started at length 1
_SINGULAR = 1e-14
_GUESSES = 8


def solve_path(matrix: np.ndarray, target: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> np.ndarray:
    """Return a row of coefficients for each pair of strengths, which come strongest first."""
    if not matrix.any() or not target.any():
        return np.zeros((len(l1), matrix.shape[1]))
    if not l1.any():
        left, values, right = decompose(matrix)
        return (values * (target @ left) / (values**2 + l2[:, None])) @ right
    width, height = np.linalg.norm(matrix, axis=0).max(), np.linalg.norm(target)
    path = _lasso_path(matrix / width, target / height, l1 / (width * height), l2 / width**2)
    return path * (height / width)


def decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the SVD without the directions that are only rounding errors.

    In calendar years the rows shrink by orders of magnitude, and so do the singular values. The
    pivoted QR keeps the small ones accurate, and each is judged against the rows that it rests on.
    """
    turn, triangle, order = linalg.qr(matrix.T, mode="economic", pivoting=True)
    lengths = np.linalg.norm(matrix, axis=1)[order]
    real = np.abs(triangle.diagonal()) > _SINGULAR * lengths[: len(triangle)]
    inner, values, outer = linalg.svd(triangle[real], full_matrices=False)
    return outer.T[np.argsort(order)], values, inner.T @ turn[:, real].T


def correction(
    parts: tuple[np.ndarray, ...], residuals: np.ndarray, b: np.ndarray, l1: float, l2: float
) -> np.ndarray:
    """Return Newton's step for non-zero coefficients b, given `decompose` of their columns."""
    left, values, right = parts
    slopes = values * (residuals @ left) - right @ (l1 * np.sign(b) + l2 * b)
    return (slopes / (values**2 + l2)) @ right


def _lasso_path(
    matrix: np.ndarray, target: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    path, signs = np.zeros((len(l1), matrix.shape[1])), np.zeros(matrix.shape[1])
    done = guesses = 0
    while done < len(l1):
        # One factor serves every l1, but only one l2.
        ahead = l1[done : done + 1 if l2[done] else None]
        trial = _with_signs(matrix, target, signs, ahead, l2[done]) if guesses < _GUESSES else None
        if trial is None:
            path[done] = _least_distance(matrix, target, l1[done], l2[done])
            signs, done, guesses = np.sign(path[done]), done + 1, 0
            continue
        b, pulls = trial
        wrong = np.where(signs == 0, np.abs(pulls) > ahead[:, None] + _NOISE, b * signs < 0)
        failed = wrong.any(axis=1)
        right = int(failed.argmax()) if failed.any() else len(ahead)
        path[done : done + right] = b[:right]
        done, guesses = done + right, 0 if right else guesses + 1
        if right < len(ahead):
            signs = np.where(wrong[right], np.sign(pulls[right]) * (signs == 0), signs)
    return path


def _with_signs(
    matrix: np.ndarray, target: np.ndarray, signs: np.ndarray, l1: np.ndarray, l2: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return, for each l1, the optimum if it had these signs and each term's pull on it.

    Returns None if the signed columns are dependent.
    """
    active, height = np.flatnonzero(signs), len(target)
    b = np.zeros((len(l1), len(signs)))
    if not len(active):
        return b, b + target @ matrix
    columns = _with_ridge(matrix[:, active], l2)
    if len(active) > len(columns):
        return None
    turn, triangle = np.linalg.qr(columns)
    if np.abs(triangle.diagonal()).min() < _SINGULAR:
        return None
    shrinkage = linalg.lapack.dtrtrs(triangle, signs[active], trans=1)[0]
    effects = target @ turn[:height] - l1[:, None] * shrinkage
    b[:, active] = linalg.lapack.dtrtrs(triangle, effects.T)[0].T
    return b, (target - effects @ turn[:height].T) @ matrix


def _least_distance(matrix: np.ndarray, target: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """Solve the dual: the residuals are the nearest point to `target` with no pull above l1."""
    columns, pulls = _with_ridge(matrix, l2), target @ matrix
    stacked = np.block([[columns, -columns], [pulls - l1, -pulls - l1]])
    last = np.zeros(len(stacked))
    last[-1] = 1.0
    amounts, distance = optimize.nnls(stacked, last, maxiter=100 * stacked.shape[1])
    return np.subtract(*np.split(amounts, 2)) / distance**2


def _with_ridge(columns: np.ndarray, l2: float) -> np.ndarray:
    return np.vstack([columns, np.sqrt(l2) * np.eye(columns.shape[1])]) if l2 else columns
