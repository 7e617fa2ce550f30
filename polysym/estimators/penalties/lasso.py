"""The lasso, from QR factors of the non-zero terms that are updated as terms come and go.

This is the active-set method of Osborne, Presnell and Turlach, which ends at the optimum in
finitely many steps. SciPy's `nnls` solves the same problem as well, but it cannot start from the
last alpha's answer, and a path takes it many times longer.
"""

from typing import Any

import numpy as np
from scipy import linalg

from polysym.errors import DataError
from polysym.estimators.penalties.ridge import SINGULAR
from polysym.io.progress import count_step

_NOISE = 4e-15  # in a column's inner product with the residuals, when both started at length 1
_DISTINCT = 1e-5  # what the others must leave of a column for it to enter in a block
_SMALLEST_BLOCK, _LARGEST_BLOCK = 6, 128  # fewer enter sooner alone; more would mostly leave again
_STEPS_PER_TERM = 200


class ActiveSet:
    """The non-zero coefficients, their signs, and the QR factors of their columns.

    The ridge part is least squares on extra rows, `sqrt(l2)` times the identity.
    """

    def __init__(self, matrix: np.ndarray, target: np.ndarray) -> None:
        self.matrix, self.target, self.l2 = matrix, target, 0.0
        self.active = np.empty(0, dtype=int)
        self.signs = self.values = np.empty(0)
        self.q, self.triangle = np.empty((len(target), 0)), np.empty((0, 0))

    def solve(self, l1: float, l2: float) -> np.ndarray:
        """Go from the last optimum to this one. Every step lowers the objective."""
        count_step()
        height, count = self.matrix.shape
        if l2 != self.l2:
            self.l2 = l2
            self.q, self.triangle = map(np.asfortranarray, np.linalg.qr(self._columns(self.active)))
        refused: list[int] = []  # terms whose pull turned out to be a rounding error
        entered = np.zeros(count, dtype=bool)  # in a block: only once, so rounding cannot cycle
        term = -1  # the last to enter the active set alone
        for _ in range(_STEPS_PER_TERM * count):
            effects = self.target @ self.q[:height] - l1 * self._solved(self.signs, trans=1)
            best = self._solved(effects)
            if (best * self.signs < 0).any():
                backs_out = not self.values[-1] and best[-1] * self.signs[-1] < 0
                if backs_out and self.active[-1] == term:
                    refused.append(term)
                self._move_until_zero(best - self.values)
                continue
            self.values = best
            pulls = (self.target - self.q[:height] @ effects) @ self.matrix
            pulls[self.active] = pulls[refused] = 0.0
            sizes = np.abs(pulls)
            if (top := sizes.max()) <= l1 + _NOISE:
                b = np.zeros(count)
                b[self.active] = best
                return b
            block = self._add_block(np.where(entered, 0.0, sizes - l1), np.sign(pulls))
            if len(block):
                entered[block], term = True, -1
                continue
            term = int((sizes >= top - _NOISE / 2).argmax())  # of equals, the lowest
            if not self._add(term, np.sign(pulls[term])):
                refused.append(term)
        raise DataError(
            "The terms are too nearly collinear for the lasso to settle at so small an alpha. "
            "Raise alpha, centre the variables, or use ps.Ridge."
        )

    def _add_block(self, excess: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Add at once terms that would all move the way that they are pulled, and return them."""
        terms = (excess > _NOISE).nonzero()[0]
        room = min(len(self.q) - len(self.active), _LARGEST_BLOCK)
        if min(len(terms), room) < _SMALLEST_BLOCK:
            return terms[:0]
        # The most pulled, in their own order, so that of equal columns the lowest stays.
        terms = terms[excess[terms] >= np.sort(excess[terms])[-room:][0] - _NOISE][:room]
        inside, outside = self._split(self._columns(terms), passes=1)
        chosen = _agreeing(outside, (excess * signs)[terms])
        if len(chosen):
            # The second pass comes after they are taken off each other, which magnifies errors.
            axes, corner = np.linalg.qr(outside[:, chosen])
            again, rest = self._split(axes, passes=1)
            axes, change = np.linalg.qr(rest)
            inside = inside[:, chosen] + again @ corner
            self._append(terms[chosen], signs[terms[chosen]], 0.0, inside, axes, change @ corner)
        return terms[chosen]

    def _add(self, term: int, sign: float) -> bool:
        column, value = self._columns(np.array([term])), 0.0
        inside, outside = self._split(column)
        if np.linalg.norm(outside) <= SINGULAR:
            # The others can stand in for it, so trade them for it until one of them runs out.
            direction = -sign * self._solved(inside[:, 0])
            if direction @ self.signs >= -1:  # which would not lower the penalty
                return False
            value = sign * self._move_until_zero(direction)
            inside, outside = self._split(column)
        length = np.linalg.norm(outside)
        self._append([term], [sign], value, inside, outside / length, length)
        return True

    def _append(
        self,
        terms: Any,
        signs: Any,
        value: float,
        inside: np.ndarray,
        axes: np.ndarray,
        corner: Any,
    ) -> None:
        """Take in terms whose columns are `q @ inside + axes @ corner`."""
        size, count = inside.shape
        triangle = np.zeros((size + count, size + count), order="F")
        triangle[:size, :size] = self.triangle
        triangle[:size, size:], triangle[size:, size:] = inside, corner
        self.q, self.triangle = np.vstack([self.q.T, axes.T]).T, triangle
        self.active = np.concatenate([self.active, terms])
        self.signs = np.concatenate([self.signs, signs])
        self.values = np.concatenate([self.values, [value] * count])

    def _move_until_zero(self, direction: np.ndarray) -> float:
        """Move until a coefficient reaches zero, drop its term, and return how far that was."""
        falling = np.flatnonzero(direction * self.signs < 0)
        distances = np.abs(self.values[falling] / direction[falling])
        place, distance = int(falling[distances.argmin()]), float(distances.min())
        stays, size = np.arange(len(direction)) != place, len(direction) - 1
        self.values = (self.values + distance * direction)[stays]
        self.active, self.signs = self.active[stays], self.signs[stays]
        q, triangle = linalg.qr_delete(
            self.q, self.triangle, place, which="col", overwrite_qr=True, check_finite=False
        )
        self.q, self.triangle = q[:, :size], np.asfortranarray(triangle[:size])
        return distance

    def _split(self, columns: np.ndarray, passes: int = 2) -> tuple[np.ndarray, np.ndarray]:
        """Return columns' coordinates in the active ones' span, and the rest of them."""
        inside = np.zeros((len(self.active), columns.shape[1]))
        for _ in range(passes):  # Gram-Schmidt needs a second pass
            part = self.q.T @ columns
            inside, columns = inside + part, columns - self.q @ part
        return inside, columns

    def _solved(self, vector: np.ndarray, trans: int = 0) -> np.ndarray:
        return linalg.blas.dtrsv(self.triangle, vector, trans=trans) if len(vector) else vector

    def _columns(self, terms: np.ndarray) -> np.ndarray:
        if not self.l2:
            return self.matrix[:, terms]
        extra = np.arange(self.matrix.shape[1])[:, None] == terms
        return np.vstack([self.matrix[:, terms], np.sqrt(self.l2) * extra])


def _agreeing(columns: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """Thin out columns until they are distinct, and Newton's step moves each as it is pulled."""
    chosen = np.arange(len(pulls))
    while len(chosen):
        columns = np.asarray(np.linalg.qr(columns, mode="r"))
        stays = np.abs(columns.diagonal()) > _DISTINCT
        if stays.all():
            stays = linalg.cho_solve((columns, False), pulls[chosen]) * pulls[chosen] > 0
        if stays.all():
            break
        chosen, columns = chosen[stays], columns[:, stays]
    return chosen
