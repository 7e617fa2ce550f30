"""The terms of a complete polynomial: how many there are, and which."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from typing import TYPE_CHECKING

from polysym.algebra.monomial import Monomial
from polysym.errors import LimitError, OptionError, checked_whole, listing

if TYPE_CHECKING:
    import sympy
    from sympy.polys.rings import PolyRing

MOST_LISTED = 100_000
MOST_FACTORS = 2_000_000  # terms times degree, which is what listing them costs
MOST_COUNT_BITS = 50_000


def count_terms(n_variables: int, degree: int, interaction_only: bool = False) -> int:
    """Count the terms of a complete polynomial without listing them.

    Parameters
    ----------
    n_variables : int
        How many variables there are.
    degree : int
        The highest total power.
    interaction_only : bool, default False
        Count only products of distinct variables.

    Returns
    -------
    int
        The number of terms besides the constant.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.count_terms(20, 5), ps.count_terms(3, 2, interaction_only=True)
    (53129, 6)
    """
    n, degree = checked_whole("n_variables", n_variables), checked_whole("degree", degree)
    pool, picks = (n, min(degree, n // 2)) if interaction_only else (n + degree, min(n, degree))
    # (pool / picks) ** picks is a lower bound on the count.
    if picks > MOST_COUNT_BITS or (
        picks and picks * (math.log2(pool) - math.log2(picks)) > MOST_COUNT_BITS
    ):
        raise LimitError(
            "That count of terms is a number with more than 15,000 digits. "
            "Use fewer variables or a lower degree."
        )
    if not interaction_only:
        return math.comb(pool, picks) - 1
    total, ways = 0, 1
    for size in range(1, min(degree, n) + 1):
        ways = ways * (n - size + 1) // size
        total += ways
    return total


@lru_cache(maxsize=64)
def polynomial_ring(n_variables: int) -> PolyRing:
    """Return SymPy's ring of polynomials with rational coefficients. It needs one variable."""
    import sympy

    return sympy.ring(f"x:{max(n_variables, 1)}", sympy.QQ)[0]


def monomials(n_variables: int, degree: int, interaction_only: bool = False) -> list[Monomial]:
    """List the monomials up to `degree`, without the constant, in scikit-learn's order.

    >>> monomials(2, 2)
    [((0, 1),), ((1, 1),), ((0, 2),), ((0, 1), (1, 1)), ((1, 2),)]
    """
    top = _top_degree(n_variables, degree, interaction_only)
    found: list[Monomial] = [((atom, 1),) for atom in range(n_variables if top else 0)]
    if top > 1:
        # The terms of a + b + ... times those of one degree are those of the next. SymPy's
        # itermonomials takes fifty times as long, and cannot leave out powers.
        ring = polynomial_ring(n_variables)
        layer = variables = ring.add(*ring.gens)
        for _ in range(1, top):
            kept = [
                powers for powers in layer * variables if not interaction_only or 2 not in powers
            ]
            layer = ring.from_dict(dict.fromkeys(kept, 1))
            found += [tuple(compress(enumerate(powers), powers)) for powers in layer.monoms()]
    return found


def terms(
    names: str | Iterable[str | sympy.Symbol], degree: int, interaction_only: bool = False
) -> list[sympy.Expr]:
    """List the terms of a complete polynomial.

    Parameters
    ----------
    names : str, or list of str or sympy.Symbol
        The variables. A single string is one name.
    degree : int
        The highest total power. Over 100,000 terms are refused; `count_terms` counts them.
    interaction_only : bool, default False
        List only products of distinct variables.

    Returns
    -------
    list of sympy.Expr
        The monomials besides the constant, in scikit-learn's order.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.terms(["a", "b"], 2)
    [a, b, a**2, a*b, b**2]
    """
    import sympy

    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if strangers := [name for name in given if not isinstance(name, str | sympy.Symbol)]:
        raise OptionError(f'Names must be text, as in ["a", "b"], not {listing(strangers)}.')
    if repeats := [name for name, times in Counter(map(str, given)).items() if times > 1]:
        raise OptionError(f"The names repeat {listing(repeats)}. Give each variable once.")
    count = count_terms(len(given), degree, interaction_only)
    top = _top_degree(len(given), degree, interaction_only)
    if count > MOST_LISTED or count * top > MOST_FACTORS:
        shown = f"{count:,}" if count < 10**21 else f"about {Decimal(count):.2e}"
        raise LimitError(
            f"Degree {degree:,} in {len(given):,} variables has {shown} terms, too many to list. "
            "Lower the degree, or use count_terms for the number alone."
        )
    symbols = [sympy.Symbol(name) if isinstance(name, str) else name for name in given]
    return [
        sympy.Mul(*[symbols[atom] ** power for atom, power in monomial])
        for monomial in monomials(len(symbols), degree, interaction_only)
    ]


def _top_degree(n_variables: int, degree: int, interaction_only: bool) -> int:
    return min(degree, n_variables) if interaction_only or not n_variables else degree
