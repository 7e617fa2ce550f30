"""Minimising `|target - matrix @ b|² + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)` on a small matrix.

Powers of one variable are so nearly collinear that coordinate descent crawls, and normal
equations lose the answer. So ridge comes from one SVD, and the lasso from QR factors of the
non-zero terms, updated as terms come and go: the active-set method of Osborne, Presnell and
Turlach, which ends at the optimum in finitely many steps. SciPy's `nnls` solves the same problem
as well, but it cannot start from the last alpha's answer, and a path takes it many times longer.
"""

import numpy as np
from scipy import linalg

from polysym.errors import DataError

_NOISE = 4e-15  # in a column's inner product with the residuals, when both started at length 1
_SINGULAR = 1e-14
_STEPS_PER_TERM = 200


def solve_path(
    matrix: np.ndarray, target: np.ndarray, l1: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """Return a row of coefficients for each pair of strengths, which come strongest first."""
    if not matrix.any() or not target.any():
        return np.zeros((len(l1), matrix.shape[1]))
    if not l1.any():
        left, values, right = decompose(matrix)
        return (values * (target @ left) / (values**2 + l2[:, None])) @ right
    width, height = np.linalg.norm(matrix, axis=0).max(), np.linalg.norm(target)
    lasso = _ActiveSet(matrix / width, target / height)
    strengths = zip(l1 / (width * height), l2 / width**2, strict=True)
    return np.array([lasso.solve(*pair) for pair in strengths]) * (height / width)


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


class _ActiveSet:
    """The non-zero coefficients, their signs, and the QR factors of their columns.

    The ridge part is least squares on extra rows, `sqrt(l2)` times the identity.
    """

    def __init__(self, matrix: np.ndarray, target: np.ndarray) -> None:
        self.matrix, self.target, self.l2 = matrix, target, 0.0
        self.active = np.empty(0, dtype=int)
        self.signs = self.values = np.empty(0)
        self.turn, self.triangle = np.empty((len(target), 0)), np.empty((0, 0))

    def solve(self, l1: float, l2: float) -> np.ndarray:
        """Go from the last optimum to this one. Every step lowers the objective."""
        height, count = self.matrix.shape
        if l2 != self.l2:
            self.l2 = l2
            self.turn, self.triangle = map(
                np.asfortranarray, np.linalg.qr(self._columns(self.active))
            )
        refused: list[int] = []  # terms whose pull turned out to be a rounding error
        for _ in range(_STEPS_PER_TERM * count):
            effects = self.target @ self.turn[:height] - l1 * self._divided(self.signs, trans=1)
            best = self._divided(effects)
            if (best * self.signs < 0).any():
                if not self.values[-1] and best[-1] * self.signs[-1] < 0:
                    refused.append(self.active[-1])
                self._move_until_zero(best - self.values)
                continue
            self.values = best
            pulls = (self.target - self.turn[:height] @ effects) @ self.matrix
            pulls[self.active] = pulls[refused] = 0.0
            sizes = np.abs(pulls)
            if sizes.max() <= l1 + _NOISE:
                b = np.zeros(count)
                b[self.active] = best
                return b
            term = int((sizes >= sizes.max() - _NOISE / 2).argmax())  # of equals, the lowest
            if not self._add(term, np.sign(pulls[term])):
                refused.append(term)
        raise DataError(
            "The terms are too nearly collinear for the lasso to settle at so small an alpha. "
            "Raise alpha, centre the variables, or use ps.Ridge."
        )

    def _add(self, term: int, sign: float) -> bool:
        column, value = self._columns(np.array([term]))[:, 0], 0.0
        inside, outside = self._split(column)
        if np.linalg.norm(outside) <= _SINGULAR:
            # The others can stand in for it, so trade them for it until one of them runs out.
            direction = -sign * self._divided(inside)
            if direction @ self.signs >= -1:  # which would not lower the penalty
                return False
            value = sign * self._move_until_zero(direction)
            inside, outside = self._split(column)
        size, length = len(self.active), np.linalg.norm(outside)
        triangle = np.zeros((size + 1, size + 1), order="F")
        triangle[:size, :size], triangle[:size, size], triangle[size, size] = (
            self.triangle,
            inside,
            length,
        )
        self.turn, self.triangle = np.vstack([self.turn.T, outside / length]).T, triangle
        self.active, self.signs = np.append(self.active, term), np.append(self.signs, sign)
        self.values = np.append(self.values, value)
        return True

    def _move_until_zero(self, direction: np.ndarray) -> float:
        """Move until a coefficient reaches zero, drop its term, and return how far that was."""
        falling = np.flatnonzero(direction * self.signs < 0)
        distances = np.abs(self.values[falling] / direction[falling])
        place, distance = int(falling[distances.argmin()]), float(distances.min())
        stays, size = np.arange(len(direction)) != place, len(direction) - 1
        self.values = (self.values + distance * direction)[stays]
        self.active, self.signs = self.active[stays], self.signs[stays]
        turn, triangle = linalg.qr_delete(
            self.turn, self.triangle, place, which="col", overwrite_qr=True, check_finite=False
        )
        self.turn, self.triangle = turn[:, :size], np.asfortranarray(triangle[:size])
        return distance

    def _split(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's coordinates in the active ones' span, and the rest of it."""
        inside = column @ self.turn
        outside = column - self.turn @ inside
        again = outside @ self.turn  # Gram-Schmidt needs a second go
        return inside + again, outside - self.turn @ again

    def _divided(self, vector: np.ndarray, trans: int = 0) -> np.ndarray:
        return linalg.blas.dtrsv(self.triangle, vector, trans=trans) if len(vector) else vector

    def _columns(self, terms: np.ndarray) -> np.ndarray:
        if not self.l2:
            return self.matrix[:, terms]
        extra = np.arange(self.matrix.shape[1])[:, None] == terms
        return np.vstack([self.matrix[:, terms], np.sqrt(self.l2) * extra])
