"""Arrays of about 31 digits, each number held as the unevaluated sum of two doubles.

`empty`, `subtract` and `multiply` mirror NumPy's, so code that is handed either module runs at
either precision. `np.longdouble` would not do: on some platforms it is a plain double.
Sums are Knuth's, products Dekker's, and matrix products follow Ozaki's splitting.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

_HALVING = 2.0**27 + 1


class Wide:
    """`high` is the nearest double to each number, and `low` is what it leaves."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # makes NumPy defer to the reflected operators

    def __init__(self, high: Any, low: Any = None) -> None:
        self.high = high
        self.low = np.zeros(np.shape(high)) if low is None else low

    @classmethod
    def of(cls, values: Sequence[Fraction]) -> "Wide":
        high = [float(value) for value in values]
        low = [float(value - Fraction(part)) for value, part in zip(values, high, strict=True)]
        return cls(np.array(high), np.array(low))

    def fractions(self) -> list[Fraction]:
        pairs = zip(self.high.tolist(), self.low.tolist(), strict=True)
        return [Fraction(high) + Fraction(low) for high, low in pairs]

    @property
    def T(self) -> "Wide":
        return Wide(self.high.T, self.low.T)

    def over(self, power_of_two: Any) -> "Wide":
        return Wide(self.high / power_of_two, self.low / power_of_two)

    def __getitem__(self, index: Any) -> "Wide":
        return Wide(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.high[index], self.low[index] = _parts(value)

    def __add__(self, other: Any) -> "Wide":
        high, low = _parts(other)
        total, error = _exact_sum(self.high, high)
        return _normalised(total, error + (self.low + low))

    def __rsub__(self, other: Any) -> "Wide":
        return Wide(-self.high, -self.low) + other

    def __mul__(self, other: Any) -> "Wide":
        high, low = _parts(other)
        product = self.high * high
        (a, b), (c, d) = _halves(self.high), _halves(high)
        error = ((a * c - product) + a * d + b * c) + b * d
        return _normalised(product, error + (self.high * low + self.low * high))

    def __pow__(self, power: int) -> "Wide":
        return self if power == 1 else self ** (power - 1) * self

    def __matmul__(self, other: Any) -> "Wide":
        right = other if isinstance(other, Wide) else Wide(other)
        if self.high.ndim == 1:  # with the vector on the right, each sum is cut at its own size
            return right.T @ self
        if right.high.ndim == 1:
            return matrix_product(self, right[:, None], 2)[:, 0]
        if is_sparse(self.high):
            return _sparse_product(self, right)
        if is_sparse(right.high):
            return _sparse_product(right.T, self.T).T
        # No one scaling suits all the columns, so more slices must reach the small entries.
        return matrix_product(self, right, 6)

    def __rmatmul__(self, other: np.ndarray) -> "Wide":
        return Wide(other) @ self


def rounded(values: Any) -> np.ndarray:
    """Return the nearest doubles to an array of either precision."""
    return values.high if isinstance(values, Wide) else values


def is_sparse(matrix: np.ndarray) -> bool:
    """Say whether a matrix is large and nearly all zeros, as the columns of many groups are."""
    return min(matrix.shape) > 200 and int(np.count_nonzero(matrix)) < matrix.size / 50


def empty(shape: tuple[int, ...]) -> Wide:
    return Wide(np.empty(shape), np.empty(shape))


def subtract(values: np.ndarray, number: Any, out: Wide | None = None) -> Wide:
    return _stored(Wide(*_exact_sum(values, -number)), out)


def multiply(left: Wide, right: Any, out: Wide | None = None) -> Wide:
    return _stored(left * right, out)


def _stored(result: Wide, out: Wide | None) -> Wide:
    if out is not None:
        out[...] = result
    return result


def _parts(value: Any) -> tuple[Any, Any]:
    return (value.high, value.low) if isinstance(value, Wide) else (value, 0.0)


def _exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _normalised(large: np.ndarray, small: np.ndarray) -> Wide:
    high = large + small
    return Wide(high, small - (high - large))


def _halves(values: Any) -> tuple[Any, Any]:
    scaled = values * _HALVING
    top = scaled - (scaled - values)
    return top, values - top


def _sparse_product(left: Wide, right: Wide) -> Wide:
    """Add up, for each row of `left`, the few rows of `right` that it takes."""
    total = Wide(np.zeros((len(left.high), right.high.shape[1])))
    for row, entries in enumerate(left.high):
        taken = np.flatnonzero(entries)
        terms = right[taken] * left[row, taken, None]
        while len(terms.high) > 1:  # in pairs, so that a full row takes few steps
            half = len(terms.high) // 2
            terms[:half] = terms[:half] + terms[-half:]
            terms = terms[:-half]
        if len(taken):
            total[row] = terms[0]
    return total


def matrix_product(left: Wide, right: Wide, depth: int) -> Wide:
    """Multiply by `sliced_pairs`, and add up the products without rounding."""
    # Slices are cut relative to the largest entry, so first even out the inner dimension.
    size = power_of_two_above(right.high, axis=1)
    stretch = np.where(right.high.any(axis=1), size[:, 0], 0.0)
    left, right = Wide(left.high * stretch, left.low * stretch), right.over(size)
    total, *sums = (sum(a.T @ b for a, b in own) for own in sliced_pairs(left.T, right, depth))
    errors = 0.0
    for part in sums:
        total, error = _exact_sum(total, part)
        errors += error
    return Wide(*_exact_sum(total, errors))


def sliced_pairs(left: Wide, right: Wide, depth: int) -> list[list[tuple[Any, Any]]]:
    """Cut both sides into slices so short that their inner products, along axis 0, are not rounded.

    Each list of pairs gives a part of the whole product, the largest first. `depth` parts are
    exact, and the last is small enough for doubles.
    """
    bits = (53 - (depth * len(right.high)).bit_length()) // 2
    (a, a_rests), (b, b_rests) = (_slices(own.high, own.low, bits, depth) for own in (left, right))
    exact = [list(zip(a, b[level::-1], strict=False)) for level in range(depth)]
    return [*exact, list(zip([*a, a_rests[-1]], b_rests[::-1], strict=True))]


def power_of_two_above(values: np.ndarray, axis: int) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(np.abs(values).max(axis=axis, keepdims=True))[1])


def _slices(high: Any, low: Any, bits: int, depth: int) -> tuple[list[Any], list[Any]]:
    """Return slices of `bits` bits, and what is left before and after each."""
    anchor = power_of_two_above(high, 0) * (1.5 * 2.0 ** (52 - bits))
    slices, rests = [], [high]
    for _ in range(depth):
        slices.append((high + anchor) - anchor)
        rest = _normalised(high - slices[-1], low)
        high, low = rest.high, rest.low
        rests.append(high)
        anchor *= 2.0**-bits
    return slices, rests
