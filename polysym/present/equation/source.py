"""All that an equation knows of a fit."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from polysym.algebra.sparse import Terms, without_zeros
from polysym.design.rows import Block, Survey
from polysym.formula.spec import Contrast, Spec


@dataclass(frozen=True)
class Homes:
    """Where each level of a factor has its rows, if they lie far apart."""

    factor: int
    each: tuple[Mapping[int, tuple[float, float]], ...]  # by atom, a middle value and a width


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
    homes: Homes | None = None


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


def choices(source: FittedPolynomial) -> dict[str, Any]:
    """Return, as JSON-able data, what a model needs to print the same without its rows."""
    from polysym.present.equation.choice import Chooser

    return Chooser(source).everything()
