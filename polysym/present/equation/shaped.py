"""Rounding a spline's pieces so that they keep their shape.

Rounded to the nearest, pieces miss each other, and half their joins step the wrong way until there
are ten digits. So the two coefficients that decide the shape are rounded its way, piece by piece.
"""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.polynomial import Polynomial
from sympy import Add, Expr, Mul, S, Symbol

from polysym.estimators.estimator import Bend
from polysym.formula.limits import DEGREE
from polysym.present.equation.expression import Cases, Knot, Line, cases_in, term, total
from polysym.present.numbers import round_significant


def shaped(lines: tuple[Line, ...], digits: int | None, bends: Sequence[Bend]) -> tuple[Line, ...]:
    """This serves one spline in plain or centred powers. The caller proves the result."""
    for bend in bends:
        cases, parts = cases_in(lines[0].right), Add.make_args(lines[0].right)
        alone = len(lines) == len(cases) == 1 and parts[0].args[1:] == (cases[0],)
        if digits and alone and _is_plain(cases[0], Symbol(bend.variable)):
            first = term(1, _shaped(cases[0], digits, bend))
            lines = (lines[0]._replace(right=total([first, *parts[1:]])),)
    return lines


def _is_plain(cases: Cases, x: Symbol) -> bool:
    terms = (_parts(part)[1] for piece in cases.args[2:] for part in Add.make_args(piece))
    return cases.args[0] == x and all(
        len(own) == 1 and Add.make_args(own[0].as_base_exp()[0])[0] == x for own in terms if own
    )


def _parts(part: Expr) -> tuple[Fraction, list[Expr]]:
    negative = Mul.make_args(part)[0] is S.NegativeOne
    size, *factors = Mul.make_args(part)[negative:]
    return -size.value if negative else size.value, factors


def _shaped(cases: Cases, digits: int, bend: Bend) -> Cases:
    x, knots, *pieces = cases.args
    ends = np.clip([-math.inf, *(k.rounded(digits) for k in knots), math.inf], bend.low, bend.high)
    order, sign, upwards = bend.order, bend.sign, Context(digits, ROUND_CEILING)
    written, reached = [], -math.inf
    for piece, (start, end) in zip(pieces, pairwise(ends), strict=True):
        values, factors, centre = np.zeros(DEGREE + 1), {}, 0.0
        for value, own in map(_parts, Add.make_args(piece)):
            base, power = own[0].as_base_exp() if own else (x - centre, 0)
            centre = -float(
                base.xreplace({x: 0} | {k: k.rounded(digits) for k in base.atoms(Knot)})
            )
            values[int(power)], factors[int(power)] = sign * round_significant(value, digits), own
        for k in (order, order - 1):  # the derivative of the shape, then what may jump at the join
            if k in factors and start < end:
                curve, low, high = Polynomial(values).deriv(k).trim(), start - centre, end - centre
                places = np.clip([low, high, *curve.deriv().roots().real], low, high)
                lack = -curve(places).min() if k == order else reached - curve(low)
                if lack > 0:
                    values[k] = upwards.create_decimal(values[k] + lack / math.factorial(k))
        if order and start < end:
            reached = Polynomial(values).deriv(order - 1)(end - centre)
        written.append(total(term(Fraction(sign * values[k]), *own) for k, own in factors.items()))
    return Cases(x, knots, *written)
