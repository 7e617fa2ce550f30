"""The design's own columns as terms: what a row of a coefficient table multiplies."""

from fractions import Fraction
from typing import Any

from polysym.algebra.monomial import Monomial, degree
from polysym.formula.spec import Column, Contrast, Spec
from polysym.present.equation.notation import Names, Notation
from polysym.present.equation.render import Renderer
from polysym.present.equation.tree import ONE, Atom, Base, Flag, Sum, Term
from polysym.present.names import Dialect, math_text, one_line
from polysym.present.numbers import Style

_MOST_FACTORED = 64  # monomials; factoring more is slow and no easier to read
_MOST_LEVELS_SHOWN = 3


def typeset_column(
    spec: Spec,
    column: Column,
    style: Style = "unicode",
    names: Names | None = None,
    dialect: Dialect = "portable",
) -> str:
    """Write a column's term, such as x², log(x) or x·[g = b]. LaTeX is math-mode content.

    The intercept, and contrasts that weigh many levels, keep their labels.
    """
    powers = column_powers(column)
    if not powers or any(sum(map(bool, c.values)) > _MOST_LEVELS_SHOWN for c in column.contrasts):
        return math_text(column.label, dialect) if style == "latex" else one_line(column.label)
    (base, exponent), *others = powers
    alone = isinstance(base, Sum) and exponent == 1 and not others
    tree = base if alone and isinstance(base, Sum) else Sum((Term(ONE, powers),))
    return Renderer(Notation(spec, style, names, dialect), digits=7).text(tree)


def column_powers(column: Column) -> tuple[tuple[Base, int], ...]:
    """Return a column as a product, with `(x - 3)**2` put back together."""
    return (*_polynomial(column.polynomial), *((_contrast(c), 1) for c in column.contrasts))


def _contrast(contrast: Contrast) -> Base:
    weights = [
        (Flag(contrast.factor, i), value) for i, value in enumerate(contrast.values) if value
    ]
    if len(weights) == 1 and weights[0][1] == 1:
        return weights[0][0]
    return Sum(tuple(Term(Fraction(value), ((flag, 1),)) for flag, value in weights))


def _polynomial(terms: tuple[tuple[Monomial, Fraction], ...]) -> list[tuple[Base, int]]:
    if len(terms) == 1 and terms[0][1] == 1:
        return [(Atom(atom), power) for atom, power in terms[0][0]]
    atoms = sorted({atom for monomial, _ in terms for atom, _ in monomial})
    linear = len(atoms) > 1 and max(degree(monomial) for monomial, _ in terms) == 1
    if linear or not 1 < len(terms) <= _MOST_FACTORED:
        return [(_sum(terms), 1)]
    import sympy

    ring = sympy.ring([sympy.Dummy() for _ in atoms], sympy.QQ)[0]
    whole = ring(
        {tuple(dict(m).get(a, 0) for a in atoms): sympy.QQ(*c.as_integer_ratio()) for m, c in terms}
    )
    factors = sorted(whole.factor_list()[1], key=lambda pair: pair[0].LM, reverse=True)
    powers: list[tuple[Base, int]] = []
    for factor, times in factors:
        monic = tuple(
            (tuple((a, p) for a, p in zip(atoms, exponents, strict=True) if p), _fraction(value))
            for exponents, value in factor.monic().terms()
        )
        powers += [(base, power * times) for base, power in _single(monic)]
    scale = _fraction(whole.LC)
    return powers if scale == 1 else [(Sum((Term(scale, tuple(powers)),)), 1)]


def _single(terms: tuple[tuple[Monomial, Fraction], ...]) -> list[tuple[Base, int]]:
    return _polynomial(terms) if len(terms) == 1 else [(_sum(terms), 1)]


def _sum(terms: tuple[tuple[Monomial, Fraction], ...]) -> Sum:
    ordered = sorted(terms, key=lambda term: (-degree(term[0]), [(a, -p) for a, p in term[0]]))
    return Sum(tuple(Term(c, tuple((Atom(a), p) for a, p in m)) for m, c in ordered))


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
