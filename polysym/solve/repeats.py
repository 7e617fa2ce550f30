"""A Gram matrix from the few of its entries that differ.

Among powers of x, the products x·x³ and x²·x² are the same: degree 5 has 11 distinct sums of 21,
and a cubic in 10 variables 8,008 of 41,041. Rungs differ from powers only by lower terms, so when
two products swap a step each, their inner product changes by multiples of lower ones. The rows are
summed only for pairs whose steps are in order, and the other pairs are swapped into those.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from polysym.basis.layout import BasisLayout
from polysym.basis.working import Basis
from polysym.design.rows import Block, Design

_MOST_PRODUCTS = 1100  # the plan's memory grows with their square
_FEW_PRODUCTS = 24  # which BLAS multiplies faster one at a time, unpacked
_LEAST_ROWS, _LEAST_WORK = 15_000, 2e7  # below these, the swaps cost more than they save
_MOST_GROWTH = 500.0  # of the sample's rounding errors; a long tail makes them grow

Blocks = list[tuple[np.ndarray, slice | np.ndarray]]


@dataclass(frozen=True, eq=False)
class Repeats:
    """Atoms count from 1 here. Atom 0 is a step of 1, which brings each product to full degree."""

    atoms: list[int]
    powers: np.ndarray  # by atom, then product
    summed: Blocks  # blocks of the Gram matrix
    stages: list[np.ndarray]  # each needs only the entries of the earlier ones

    def summary(self, columns: Callable[[Block], np.ndarray]) -> Callable[[Block], np.ndarray]:
        """Return what sums a piece's distinct entries. Its last column is the response."""
        return partial(_distinct, self.summed, columns)

    def gram(self, basis: Basis, sums: np.ndarray) -> np.ndarray:
        size = basis.size
        found, every, first = np.empty((size + 1, size + 1)), np.arange(size), 0
        for left, right in self.summed:
            block = sums[first : (first := first + len(left) * len(every[right]))]
            found[np.ix_(left, every[right])] = block = block.reshape(len(left), -1)
            found[np.ix_(every[right], left)] = block.T
        found[-1] = found[:, -1] = sums[first:]
        found[:-1, :-1] = self._completed(basis, found[:-1, :-1].copy(), np.positive)
        return found

    def growth(self, basis: Basis, norms: np.ndarray) -> np.ndarray:
        """Return the factor by which the swaps grow the rounding errors in each column."""
        with np.errstate(all="ignore"):
            squares = np.square(np.outer(norms / norms[0], norms / norms[0]))
            grown = self._completed(basis, squares.copy(), np.square)
            return np.sqrt((grown / squares).mean(axis=0))

    def _completed(self, basis: Basis, matrix: np.ndarray, signed: np.ufunc) -> np.ndarray:
        nodes = np.zeros(self.powers.shape)  # of each product's next step along each atom
        for row, atom in enumerate(self.atoms, 1):
            own = basis.ladders[atom].of_level(0)
            nodes[row] = np.append(own.nodes, 0.0)[self.powers[row]] * own.scale
        entries, flat = matrix.ravel(), nodes.ravel()
        for here, mirror, both, left, right, neither, *at in self.stages:
            u, v = (signed(flat[to] - flat[start]) for start, to in (at[:2], at[2:]))
            lower = u * entries[left] + v * (entries[right] + u * entries[neither])
            entries[here] = entries[mirror] = entries[both] + lower
        return matrix


def repeats(design: Design, basis: Basis) -> Repeats | None:
    """Return the plan for a basis of products, where it saves time and is likely to be accurate."""
    rows = design.survey.nobs
    if (
        rows < _LEAST_ROWS
        or rows * basis.size**2 < _LEAST_WORK
        or not (plan := _plan(basis.layout))
    ):
        return None
    with np.errstate(all="ignore"):
        columns = basis.evaluate(design.sample)
        growth = plan.growth(basis, np.sqrt(np.einsum("ij,ij->i", columns, columns)))
    return plan if growth.mean() <= _MOST_GROWTH else None


def _distinct(summed: Blocks, columns_of: Callable[[Block], np.ndarray], piece: Block) -> Any:
    columns = columns_of(piece)
    blocks = (
        np.dot(columns[right], columns[left if len(left) > 1 else left[0]].T).T.ravel()
        for left, right in summed
    )
    return np.concatenate([*blocks, np.dot(columns, columns[-1])])


@lru_cache(maxsize=2)
def _plan(layout: BasisLayout) -> Repeats | None:
    """Plan the swaps, if the products are all the monomials up to some degree."""
    atoms, size = sorted(layout.heights), len(layout.products)
    degree = max(layout.heights.values(), default=0)
    if degree < 2 or size > _MOST_PRODUCTS or layout.recipe.factors:
        return None
    powers = np.array([[dict(m).get(atom, 0) for _, m in layout.products] for atom in atoms])
    powers = np.vstack([degree - powers.sum(axis=0), powers])
    if size != math.comb(len(atoms) + degree, degree) or powers.min() < 0:
        return None
    place = {own: k for k, own in enumerate(map(tuple, powers[1:].T.tolist()))}
    up, down = (
        np.array(
            [[place.get(tuple(p), 0) for p in (powers[1:].T + step).tolist()] for step in steps]
        )
        for steps in np.eye(len(powers), dtype=int)[:, 1:] * [[[1]], [[-1]]]
    )
    first, last = (powers > 0).argmax(axis=0), len(atoms) - (powers[::-1] > 0).argmax(axis=0)
    order = np.lexsort(-powers[::-1])
    i, j = (order[side] for side in np.triu_indices(size))
    i, j = i[swapped := last[i] > first[j]], j[swapped]
    u, v = last[i], first[j]  # the steps that i gives to j, and j to i
    i0, j0 = down[u, i], down[v, j]
    i1, j1 = up[v, i0], up[u, j0]
    pairs = (
        (i, j),
        (j, i),
        (i1, j1),
        (i1, j0),
        (i0, j1),
        (i0, j0),
        (u, i0),
        (u, j0),
        (v, j0),
        (v, i0),
    )
    table = np.array([a * size + b for a, b in pairs])
    swaps = np.zeros(size * size, int)
    for _ in range(degree):
        swaps[table[0]] = 1 + swaps[table[2]]
    stage = (swaps[table[0]] - (degree + 1) * (powers[0, i] + powers[0, j])).astype(np.int16)
    by_stage = stage.argsort(kind="stable")
    stages = np.split(table[:, by_stage], np.flatnonzero(np.diff(stage[by_stage])) + 1, axis=1)
    groups = [np.flatnonzero(last == atom) for atom in range(len(powers))]
    groups = list(np.arange(size)[:, None]) if size <= _FEW_PRODUCTS else groups
    summed = [(left, _run(np.flatnonzero(first >= last[left[0]]))) for left in groups]
    return Repeats(atoms, powers, summed, stages)


def _run(positions: np.ndarray) -> slice | np.ndarray:
    """A slice takes columns without copying them."""
    first, last = positions[[0, -1]]
    return slice(first, last + 1) if last - first < len(positions) else positions
