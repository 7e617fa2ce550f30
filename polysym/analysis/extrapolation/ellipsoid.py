"""The shape of the rows themselves, whatever terms are fitted to them.

A model's leverage allows more the fewer terms it has. Mahalanobis' distance from the middle of the
rows does not: its limit is a ball about a central composite design, and holds a factorial's cube.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from polysym.design.rows import Block

_THINNEST = 1e-6  # a variance, in the variables' own: columns may move together exactly

Values = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    names: tuple[str, ...]
    centre: np.ndarray
    spread: np.ndarray
    correlation: np.ndarray
    reach: float  # the distance of the farthest row

    @cached_property
    def _whitener(self) -> np.ndarray:
        unit = np.eye(len(self.names))
        root = linalg.cholesky(self.correlation + _THINNEST * unit, lower=True)
        return linalg.solve_triangular(root, unit, lower=True) / self.reach

    def _whitened(self, values: Values) -> np.ndarray:
        return self._whitener @ _coded(self.names, self.centre, self.spread, values)

    def remoteness(self, values: Values) -> np.ndarray:
        """Return each row's distance as a share of the farthest fitted row's."""
        with np.errstate(all="ignore"):
            whitened = self._whitened(values)
            return np.sqrt(np.einsum("ij,ij->j", whitened, whitened))

    def slopes(self, point: Values) -> dict[str, float]:
        """Return the derivatives of one point's remoteness."""
        whitened = self._whitened(point)[:, 0]
        slopes = whitened @ self._whitener / self.spread / (np.linalg.norm(whitened) or 1.0)
        return dict(zip(self.names, slopes, strict=True))

    def shadow(self, names: Collection[str]) -> "Ellipsoid":
        """Return where some of the variables may be, if the others can be anywhere."""
        kept = [i for i, name in enumerate(self.names) if name in names]
        own, among = tuple(self.names[i] for i in kept), self.correlation[np.ix_(kept, kept)]
        return Ellipsoid(own, self.centre[kept], self.spread[kept], among, self.reach)


def enclosing(
    names: Sequence[str], means: Values, ranges: Values, rows: Block | Callable[..., Any]
) -> Ellipsoid:
    """Find the ellipsoid of a block, or of rows that `rows(summarise, combine)` goes over."""
    over = (lambda summarise, _: summarise(rows)) if isinstance(rows, Block) else rows
    centre = np.array([means[name] for name in names])
    half = np.array([ranges[name][1] / 2 - ranges[name][0] / 2 for name in names])
    sums, count = over(partial(_sums, names, centre, half), _added)
    size = np.sqrt(sums.diagonal())
    shape = (tuple(names), centre, half * (size / count**0.5), sums / np.outer(size, size))
    return Ellipsoid(*shape, over(partial(_farthest, Ellipsoid(*shape, 1.0)), max))


def _coded(names: Sequence[str], centre: Any, spread: Any, values: Values) -> np.ndarray:
    coded = np.array(np.broadcast_arrays(*(np.atleast_1d(values[name]) for name in names)), float)
    coded -= centre[:, None]
    coded /= spread[:, None]
    return coded


def _sums(names: Sequence[str], centre: np.ndarray, half: np.ndarray, piece: Block) -> list[Any]:
    coded = _coded(names, centre, half, piece.inputs)
    return [coded @ coded.T, piece.size]


def _added(left: list[Any], right: list[Any]) -> list[Any]:
    return list(map(np.add, left, right))


def _farthest(ellipsoid: Ellipsoid, piece: Block) -> float:
    return float(ellipsoid.remoteness(piece.inputs).max())


def joined(first: Ellipsoid, second: Ellipsoid) -> Ellipsoid:
    """Piece together two views of the same rows, for when the rows are gone.

    What only one view has is taken to be related to the other through the shared variables alone.
    No row is known to lie farther out than either view shows, so a cube loses its corners.
    """
    new = [i for i, name in enumerate(second.names) if name not in first.names]
    shared = [i for i in range(len(second.names)) if i not in new]
    old, own = [first.names.index(second.names[i]) for i in shared], second.correlation
    slopes = own[np.ix_(new, shared)] @ np.linalg.pinv(own[np.ix_(shared, shared)], _THINNEST)
    across = slopes @ first.correlation[old]
    among = own[np.ix_(new, new)] + (across[:, old] - own[np.ix_(new, shared)]) @ slopes.T
    return Ellipsoid(
        (*first.names, *(second.names[i] for i in new)),
        np.r_[first.centre, second.centre[new]],
        np.r_[first.spread, second.spread[new]],
        np.block([[first.correlation, across.T], [across, among]]),
        max(first.reach, second.reach),
    )
