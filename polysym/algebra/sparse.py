"""Exact polynomials whose terms may also carry indicators of categories."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from math import comb

from polysym.algebra.monomial import Monomial, degree
from polysym.errors import LimitError

Indicators = tuple[tuple[int, int], ...]  # (factor, level) pairs in increasing factor order
Key = tuple[Monomial, Indicators]
Terms = dict[Key, Fraction]  # no coefficient is zero

CONSTANT: Key = ((), ())
MOST_TERMS = 20_000


def standard_order(key: Key) -> tuple:
    """Sort by falling degree, then by the order of the variables. The constant comes last."""
    monomial, indicators = key
    return (
        -degree(monomial),
        key == CONSTANT,
        [(a, -p) for a, p in monomial],
        len(indicators),
        indicators,
    )


def ascending_order(key: Key) -> tuple:
    monomial, indicators = key
    return degree(monomial), [(a, -p) for a, p in monomial], len(indicators), indicators


def atoms_of(terms: Terms) -> list[int]:
    return sorted({atom for monomial, _ in terms for atom, _ in monomial})


def without_zeros(terms: Mapping[Key, Fraction]) -> Terms:
    return {key: value for key, value in terms.items() if value}


def recentre(terms: Terms, centres: Mapping[int, float | Fraction]) -> Terms:
    """Rewrite a polynomial exactly in powers of `atom - centre`.

    >>> recentre({(((0, 2),), ()): Fraction(1)}, {0: 3.0})[CONSTANT]
    Fraction(9, 1)
    """
    result = dict(terms)
    holders: dict[int, set[Key]] = defaultdict(set)
    for key in terms:
        for atom, _ in key[0]:
            holders[atom].add(key)
    # One atom at a time, so that like terms merge before they can multiply.
    for atom, centre in centres.items():
        steps: dict[tuple[int, int], Fraction] = {}
        for (monomial, indicators), value in [(key, result[key]) for key in holders[atom]]:
            place = [a for a, _ in monomial].index(atom)
            before, power, after = monomial[:place], monomial[place][1], monomial[place + 1 :]
            for lower in range(power):
                if (power, lower) not in steps:
                    steps[power, lower] = comb(power, lower) * Fraction(centre) ** (power - lower)
                key = ((*before, (atom, lower), *after) if lower else before + after, indicators)
                if key not in result:
                    result[key] = Fraction(0)
                    for other, _ in key[0]:
                        holders[other].add(key)
                result[key] += value * steps[power, lower]
            if len(result) > max(MOST_TERMS, len(terms)):
                raise LimitError(
                    f"The centred form would have more than {MOST_TERMS:,} terms. "
                    'Use form="standard".'
                )
    return without_zeros(result)


def within(terms: Terms, group: Indicators) -> Terms:
    """Return the polynomial that holds in one group, with the other factors' indicators."""
    result: Terms = defaultdict(Fraction)
    levels = dict(group)
    for (monomial, indicators), value in terms.items():
        if all(levels.get(factor, level) == level for factor, level in indicators):
            result[
                monomial, tuple(indicator for indicator in indicators if indicator not in group)
            ] += value
    return without_zeros(result)
