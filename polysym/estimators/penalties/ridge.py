"""Ridge at many strengths from one decomposition of the matrix."""

import numpy as np
from scipy import linalg

SINGULAR = 1e-14
_FEW_TERMS = 64  # up to here an SVD takes no time
_REFINABLE = 1e-12  # the smallest eigenvalue over the largest: each step then wins three digits
_SETTLED = 1e-10  # the last step over the coefficients
_MOST_STEPS = 6


def ridge_path(matrix: np.ndarray, target: np.ndarray, l2: np.ndarray) -> np.ndarray:
    """Return a row of coefficients for each strength."""
    if len(matrix) >= matrix.shape[1] > _FEW_TERMS:
        path = _by_normal_equations(matrix, target, l2)
        if path is not None:
            return path
    left, values, right = decompose(matrix)
    return (values * (target @ left) / (values**2 + l2[:, None])) @ right


def _by_normal_equations(
    matrix: np.ndarray, target: np.ndarray, l2: np.ndarray
) -> np.ndarray | None:
    """Solve in a fraction of an SVD's time, or return None if that would cost digits.

    One rotation makes the equations tridiagonal at every strength. Steps on the true residuals
    win back what squaring the matrix lost.
    """
    count = matrix.shape[1]
    packed, diagonal, beside, scales, _ = linalg.lapack.dsytrd(matrix.T @ matrix, 1, 64 * count)
    spectrum = linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf") + l2.min()
    if spectrum[0] < _REFINABLE * spectrum[-1]:
        return None
    turn = np.eye(count)
    turn[1:, 1:] = linalg.lapack.dorgqr(packed[1:, :-1], scales, 64 * count)[0]
    # The strengths' systems lie end to end, as one.
    bands = [np.tile(np.append(0.0, beside), len(l2)), (diagonal + l2[:, None]).ravel()]
    path = np.zeros((len(l2), count))
    for _ in range(_MOST_STEPS):
        slopes = (target - path @ matrix.T) @ matrix - l2[:, None] * path
        step = linalg.solveh_banded(bands, (slopes @ turn).ravel()).reshape(path.shape) @ turn.T
        path += step
        if (np.abs(step).max(axis=1) <= _SETTLED * np.abs(path).max(axis=1)).all():
            return path
    return None


def decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the SVD without the directions that are only rounding errors."""
    turn, triangle, order = linalg.qr(matrix.T, mode="economic", pivoting=True)
    real = _real(matrix, triangle, order)
    inner, values, outer = linalg.svd(triangle[real], full_matrices=False)
    return outer.T[np.argsort(order)], values, inner.T @ turn[:, real].T


def singular_values(matrix: np.ndarray) -> np.ndarray:
    """Return the values of `decompose` alone."""
    _, triangle, order = linalg.qr(matrix.T, mode="raw", pivoting=True)
    return linalg.svdvals(triangle[_real(matrix, triangle, order)])


def _real(matrix: np.ndarray, triangle: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Say which rows of the transpose's pivoted QR factor are more than rounding errors.

    In calendar years the rows shrink by orders of magnitude, and so do the singular values. The
    pivoted QR keeps the small ones accurate, and each is judged against the rows that it rests on.
    """
    lengths = np.linalg.norm(matrix, axis=1)[order]
    return np.abs(triangle.diagonal()) > SINGULAR * lengths[: len(triangle)]


def correction(
    parts: tuple[np.ndarray, ...], residuals: np.ndarray, b: np.ndarray, l1: float, l2: float
) -> np.ndarray:
    """Return Newton's step for non-zero coefficients b, given `decompose` of their columns."""
    left, values, right = parts
    slopes = values * (residuals @ left) - right @ (l1 * np.sign(b) + l2 * b)
    return (slopes / (values**2 + l2)) @ right
