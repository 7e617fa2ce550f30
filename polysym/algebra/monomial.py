"""Monomials over numbered atoms, stored sparsely so that many variables cost nothing."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import compress, product
from typing import Any

# (atom, power) pairs in increasing atom order, every power positive. () is the constant 1.
Monomial = tuple[tuple[int, int], ...]


def degree(monomial: Monomial) -> int:
    return sum(power for _, power in monomial)


def divisors(monomial: Monomial) -> Iterator[Monomial]:
    """Yield every monomial that divides this one, from 1 to itself.

    >>> list(divisors(((0, 2),)))
    [(), ((0, 1),), ((0, 2),)]
    """
    atoms = [atom for atom, _ in monomial]
    for powers in product(*(range(power + 1) for _, power in monomial)):
        yield tuple(pair for pair in zip(atoms, powers, strict=True) if pair[1])


def from_ring(element: Any, atoms: Sequence[int]) -> tuple[tuple[Monomial, Fraction], ...]:
    """Return a SymPy polynomial, whose generators stand for `atoms`, as plain data."""
    terms = []
    for powers, value in element.items():
        monomial = tuple(sorted(compress(zip(atoms, powers, strict=False), powers)))
        terms.append((monomial, Fraction(int(value.numerator), int(value.denominator))))
    return tuple(sorted(terms))


def ring_degree(polynomial: Any) -> int:
    return max(map(sum, polynomial), default=0)
