"""A fit's polynomial as SymPy expressions."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache

import sympy

from polysym.algebra.sparse import Key
from polysym.algebra.symbolic import indicator, to_sympy
from polysym.formula.spec import Spec
from polysym.present.equation.source import FittedPolynomial, plain_terms


def symbolic_terms(spec: Spec, terms: Iterable[tuple[Key, sympy.Expr]]) -> list[sympy.Expr]:
    """Multiply each coefficient by its term, over plain `Symbol`s."""
    atom = cache(lambda index: to_sympy(spec.atoms[index]))
    flag = cache(lambda f, i: indicator(spec.factors[f].expression, spec.factors[f].levels[i]))
    return [
        sympy.Mul(value, *(atom(a) ** p for a, p in monomial), *(flag(*pair) for pair in flags))
        for (monomial, flags), value in terms
    ]


def as_float(value: Fraction) -> sympy.Float:
    """Round to a double's 53 bits, with no limit on the exponent."""
    return sympy.Float(sympy.Rational(value.numerator, value.denominator), precision=53)


def expression(source: FittedPolynomial) -> sympy.Expr:
    """Return the right-hand side, with coefficients at full double precision."""
    terms = [(key, as_float(value)) for key, value in plain_terms(source).items()]
    return sympy.Add(*symbolic_terms(source.spec, terms))
