"""All that an equation knows of a fit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import sympy

from polysym.algebra.sparse import Key, Terms, without_zeros
from polysym.algebra.symbolic import indicator, to_sympy
from polysym.design.rows import Block, Survey
from polysym.design.spec import Contrast, Spec


@dataclass(frozen=True)
class FittedPolynomial:
    spec: Spec
    survey: Survey
    estimates: tuple[Fraction, ...]  # exact, one for each of `spec.columns`
    std_errors: tuple[float, ...] | None
    sigma: float  # residual SD in the response's units; NaN for a saturated fit
    probe: Block | None  # the fitted rows or a sample with the extremes; None once loaded
    predict: Callable[[Block], np.ndarray]  # accurate fitted values
    chosen: Mapping[str, Any] = field(default_factory=dict)  # what `choices` gave before saving


def plain_terms(source: FittedPolynomial) -> Terms:
    """Multiply the columns out into powers of atoms and 0/1 indicators, whatever the contrasts."""
    terms: Terms = defaultdict(Fraction)
    for column, estimate in zip(source.spec.columns, source.estimates, strict=True):
        for parts in product(*(_indicators(source.spec, c) for c in column.contrasts)):
            flags, value = tuple(flag for flag, _ in parts if flag), estimate
            for _, weight in parts:
                value *= weight
            for monomial, coefficient in column.polynomial:
                terms[monomial, flags] += value * coefficient
    return without_zeros(terms)


def _indicators(spec: Spec, contrast: Contrast) -> list[tuple[tuple[int, int] | None, Fraction]]:
    """Write a contrast as its value at the reference level plus a step for each other level."""
    values = contrast.values
    if values.count(0) == len(values) - 1 and 1 in values:
        return [((contrast.factor, values.index(1)), Fraction(1))]
    base = values[spec.factors[contrast.factor].reference]
    steps: list[tuple[tuple[int, int] | None, Fraction]] = [
        ((contrast.factor, level), Fraction(value) - Fraction(base))
        for level, value in enumerate(values)
        if value != base
    ]
    return [(None, Fraction(base)), *steps] if base else steps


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


def choices(source: FittedPolynomial) -> dict[str, Any]:
    """Return, as JSON-able data, what a model needs to print the same without its rows."""
    from polysym.present.equation.choice import Chooser

    return Chooser(source).everything()
