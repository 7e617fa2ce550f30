"""Monomials over numbered atoms, stored sparsely so that many variables cost nothing."""

from collections.abc import Iterator
from itertools import product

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
