"""The design's own columns as terms: what a row of a coefficient table multiplies."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy
from sympy import Expr

from polysym.algebra.monomial import Monomial, degree
from polysym.algebra.sparse import standard_order
from polysym.formula.spec import Column, Contrast, Spec
from polysym.present.equation.expression import (
    as_written,
    at_level,
    is_polynomial,
    power,
    term,
    total,
)
from polysym.present.equation.printers import EquationPrinter
from polysym.present.names import math_text, one_line

LABEL_DIGITS = 7  # of the numbers within a term
_MOST_FACTORED = 64  # monomials; factoring more is slow and no easier to read
_MOST_LEVELS_SHOWN = 3


def typeset_column(writer: EquationPrinter, column: Column) -> str:
    """Write a column's term, such as x², log(x) or x·[g = b]. LaTeX is math-mode content.

    The intercept, and contrasts that weigh many levels, keep their labels.
    """
    spec = replace(writer.spec, atoms=writer.spec.named_atoms)
    factors, label = column_factors(spec, column), column.label
    if not factors or any(sum(map(bool, c.values)) > _MOST_LEVELS_SHOWN for c in column.contrasts):
        return math_text(label, writer.dialect) if writer.style == "latex" else one_line(label)
    alone = len(factors) == 1 and (is_polynomial(factors[0]) or factors[0].is_Mul)
    return writer.write(factors[0] if alone else term(1, *factors))


def column_factors(spec: Spec, column: Column) -> list[Expr]:
    """Return a column as a product, with `(x - 3)**2` put back together."""
    return [*_polynomial(spec, column.polynomial), *(_contrast(spec, c) for c in column.contrasts)]


def _contrast(spec: Spec, contrast: Contrast) -> Expr:
    factor = spec.factors[contrast.factor]
    weights = {at_level(factor, i): value for i, value in enumerate(contrast.values) if value}
    if list(weights.values()) == [1]:
        return next(iter(weights))
    return total(term(Fraction(value), indicator) for indicator, value in weights.items())


def _polynomial(spec: Spec, terms: Sequence[tuple[Monomial, Fraction]]) -> list[Expr]:
    if len(terms) == 1 and terms[0][1] == 1:
        return _powers(spec, terms[0][0])
    atoms = sorted({atom for monomial, _ in terms for atom, _ in monomial})
    linear = len(atoms) > 1 and max(degree(monomial) for monomial, _ in terms) == 1
    if linear or not 1 < len(terms) <= _MOST_FACTORED:
        return [_sum(spec, terms)]
    ring = sympy.ring([sympy.Dummy() for _ in atoms], sympy.QQ)[0]
    whole = ring(
        {tuple(dict(m).get(a, 0) for a in atoms): sympy.QQ(*c.as_integer_ratio()) for m, c in terms}
    )
    factors = sorted(whole.factor_list()[1], key=lambda pair: pair[0].LM, reverse=True)
    powers = []
    for factor, times in factors:
        monic = [
            (tuple((a, p) for a, p in zip(atoms, exponents, strict=True) if p), _fraction(value))
            for exponents, value in factor.monic().terms()
        ]
        (base,) = _powers(spec, monic[0][0]) if len(monic) == 1 else [_sum(spec, monic)]
        powers.append(power(base, times))
    scale = _fraction(whole.LC)
    return powers if scale == 1 else [term(scale, *powers)]


def _powers(spec: Spec, monomial: Monomial) -> list[Expr]:
    return [power(as_written(spec.atoms[atom]), exponent) for atom, exponent in monomial]


def _sum(spec: Spec, terms: Sequence[tuple[Monomial, Fraction]]) -> Expr:
    ordered = sorted(terms, key=lambda pair: standard_order((pair[0], ())))
    return total(term(value, *_powers(spec, monomial)) for monomial, value in ordered)


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
