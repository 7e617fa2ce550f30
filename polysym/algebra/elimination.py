"""Exact linear algebra on sparse vectors of rationals."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

import numpy as np

from polysym.algebra.wide import Wide

Vector = dict[int, Fraction]  # holds no zeros


def combination(vectors: Sequence[Vector], amounts: Iterable[tuple[int, Fraction]]) -> Vector:
    """Return the sum of `amount * vectors[index]`."""
    sums: dict[int, tuple[int, int]] = {}  # in integers: a Fraction reduces itself at every step
    for index, amount in amounts:
        above, below = amount.as_integer_ratio()
        for i, value in vectors[index].items():
            top, bottom = above * value.numerator, below * value.denominator
            if earlier := sums.get(i):
                common = math.lcm(bottom, earlier[1])
                top, bottom = top * (common // bottom) + earlier[0] * (common // earlier[1]), common
            sums[i] = top, bottom
    return {i: Fraction(top, bottom) for i, (top, bottom) in sums.items() if top}


def add_multiple(total: Vector, amount: Fraction, vector: Vector) -> None:
    whole = amount == 1
    for index, value in vector.items():
        part = value if whole else amount if value == 1 else amount * value
        if index in total:
            part += total.pop(index)
        if part:
            total[index] = part


def transposed(columns: Sequence[Vector], height: int) -> list[Vector]:
    rows: list[Vector] = [{} for _ in range(height)]
    for j, column in enumerate(columns):
        for i, value in column.items():
            rows[i][j] = value
    return rows


def log2_size(value: Fraction) -> int:
    """Return log2 of a non-zero magnitude, to within 1, however far outside the doubles it is."""
    return value.numerator.bit_length() - value.denominator.bit_length()


def scaled_rows(columns: Sequence[Vector], height: int) -> tuple[list[Vector], np.ndarray]:
    """Divide each row by a power of two so that doubles can hold it; return those powers too."""
    largest = [-math.inf] * height
    for column in columns:
        for row, value in column.items():
            largest[row] = max(largest[row], log2_size(value))
    powers = [int(size) if 200 < abs(size) < math.inf else 0 for size in largest]
    if any(powers):
        columns = [{i: v / Fraction(2) ** powers[i] for i, v in c.items()} for c in columns]
    return list(columns), np.array(powers)


def dense(columns: Sequence[Vector], height: int) -> np.ndarray:
    matrix = np.zeros((height, len(columns)))
    for j, column in enumerate(columns):
        for i, value in column.items():
            matrix[i, j] = value.numerator / value.denominator
    return matrix


def widened(columns: Sequence[Vector], height: int) -> Wide:
    """Round columns into a matrix of extended precision."""
    high = dense(columns, height)
    lost = [{i: v - Fraction(high[i, j]) for i, v in c.items()} for j, c in enumerate(columns)]
    return Wide(high, dense(lost, height))


class Echelon:
    """Gaussian elimination, a vector at a time, so leading results span the leading inputs.

    `priority(index, value)` picks each pivot. Picking the largest entry turns vectors that are
    parallel to many digits into well separated ones, which are then safe to round.
    """

    def __init__(self, priority: Callable[[int, Fraction], float]) -> None:
        self.priority = priority
        self.vectors: list[Vector] = []  # each is 1 at its pivot and 0 at the earlier pivots
        self.pivots: dict[int, int] = {}  # index -> position in `vectors`
        self._tails: list[Vector] = []  # what takes each pivot's place: minus its other entries

    @classmethod
    def by_size(cls, sizes: Sequence[float] | np.ndarray) -> "Echelon":
        """Pivot on the largest entry, where a unit at each index has the size `2**sizes[index]`."""
        return cls(lambda index, value: sizes[index] + log2_size(value))

    def reduce(self, vector: Vector) -> Vector:
        """Return what is left of a vector once it is zero at every pivot."""
        left = dict(vector)
        due = sorted((self.pivots[index], index) for index in left if index in self.pivots)
        while due:
            position, pivot = heapq.heappop(due)
            if pivot in left:
                tail = self._tails[position]
                for index in tail.keys() - left.keys():
                    if index in self.pivots:
                        heapq.heappush(due, (self.pivots[index], index))
                add_multiple(left, left.pop(pivot), tail)
        return left

    def add(self, vector: Vector) -> bool:
        """Take in a vector; return whether it was independent of the earlier ones."""
        left = self.reduce(vector)
        if left:
            pivot, lead = max(left.items(), key=lambda item: self.priority(*item))
            self.pivots[pivot] = len(self.vectors)
            self.vectors.append(unit := {index: value / lead for index, value in left.items()})
            self._tails.append({index: -value for index, value in unit.items() if index != pivot})
        return bool(left)
