"""Undoing a transform such as sqrt(y + 1), one function at a time, on the branch of the data.

SymPy solves each step. Solving the whole at once would turn log1p(y) into log(1 + y), and lose
the digits of a small y.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import sympy
from sympy.calculus.util import continuous_domain

from polysym.algebra.expression import (
    Call,
    Expression,
    Number,
    Variable,
    substituted,
    variables,
    walk,
)
from polysym.algebra.symbolic import to_sympy
from polysym.analysis.calculus.symbolic import STEPS, from_sympy
from polysym.analysis.scale import VALUE, Range, Scale, at

_U, _T = sympy.Dummy(real=True), sympy.Dummy(real=True)
_PRECISE = {"log1p": "expm1", "expm1": "log1p"}


class NoInverse(Exception):
    """Says why, in words that follow the transform's name."""


_UNSOLVED = "has no inverse in the functions that a formula can hold"


def invert(transform: Expression, quantity: Expression, data: Range | None) -> Scale:
    """Invert a function of `quantity`, whose range in the `data` may be unknown."""
    if transform == quantity:
        return Scale(quantity, VALUE)
    if not isinstance(transform, Call):
        raise NoInverse(_UNSOLVED)
    varying = [part for part in transform.arguments if variables(part)]
    inside = varying[0] if len(varying) == 1 else quantity  # as in y / (1 - y)
    inner = invert(inside, quantity, data)
    if data:
        low, high = sorted(at(substituted(inside, {quantity: VALUE}.get), np.array(data)).tolist())
    try:
        step = substituted(transform, {inside: VALUE}.get)
        own = _invert_step(step, inner.domain, (low, high) if data else None)
    except (NotImplementedError, TypeError, ValueError):
        raise NoInverse(_UNSOLVED) from None
    known = dict(zip(inner.domain, inner.ends, strict=True))
    first, last = (known.get(end, float(at(inner.inverse, end))) for end in own.ends)
    inverse = substituted(inner.inverse, {VALUE: own.inverse}.get)
    return Scale(quantity, inverse, own.domain, (first, last))


def _invert_step(step: Expression, allowed: Range, data: Range | None) -> Scale:
    for part in walk(step):
        if isinstance(part, Call) and part.function in {*STEPS, "where", "mod"}:
            raise NoInverse("is not one-to-one")
        if not isinstance(part, Call | Number) and part != VALUE:
            raise NoInverse(_UNSOLVED)
    step = _with_numbers(step)
    function = _exact(step)
    if function.has(sympy.Float) and _power(step) is None:
        raise NoInverse(_UNSOLVED)  # SymPy would take u**0.123 + u for a polynomial of degree 1,000
    start, stop = _stretch(step, function, allowed, data)
    low, high = data or _within(start, stop)
    trial = np.linspace(low, high, 33)
    given = at(step, trial)
    if len(set(np.sign(np.diff(given))) - {0}) > 1:
        raise NoInverse("is not one-to-one over the range of the data")
    for inverse in _candidates(step, function):
        found = at(inverse, given)
        # Where a step is nearly level, it cannot give back all the digits that it was given.
        if np.allclose(found, trial, rtol=1e-6, atol=1e-3 * (high - low)):
            first, last = _limit(function, start, "+"), _limit(function, stop, "-")
            if first > last:
                return Scale(VALUE, inverse, (last, first), (stop, start))
            return Scale(VALUE, inverse, (first, last), (start, stop))
    raise NoInverse(_UNSOLVED)


def _stretch(step: Expression, function: sympy.Expr, allowed: Range, data: Range | None) -> Range:
    """Find the turns, poles or ends of the domain that lie on either side of the data."""
    start, stop = allowed
    window = sympy.S.Reals
    if function.has(sympy.sin, sympy.cos, sympy.tan):
        low, high = data or (0, 0)
        window = sympy.Interval(math.floor(low) - 7, math.ceil(min(high, low + 7)) + 7)
    if _power(step) is not None or step == Call("absolute", (VALUE,)):
        breaks = set() if _is_odd(step) else {0.0}
    else:
        smooth = continuous_domain(function, _U, window)
        turns = sympy.solveset(function.diff(_U), _U, smooth)
        breaks = {*map(float, smooth.boundary), *map(float, turns if turns.is_FiniteSet else ())}
    ends = [start, *sorted(end for end in breaks if start < end < stop), stop]
    pieces = [piece for piece in pairwise(ends) if np.isfinite(at(step, _within(*piece)[0]))]
    if data:
        pieces = [(a, b) for a, b in pieces if a <= data[0] and data[1] <= b]
    if len(pieces) != 1:
        where = "over the range of the data" if data else "for all values of its columns"
        raise NoInverse(f"turns back or has a break, so it is not one-to-one {where}")
    return pieces[0]


def _candidates(step: Expression, function: sympy.Expr) -> Iterator[Expression]:
    """Yield inverses to try. SymPy's roots are complex, and it has no log1p."""
    if isinstance(step, Call) and step.function in _PRECISE and step.arguments == (VALUE,):
        yield Call(_PRECISE[step.function], (VALUE,))
    if step == Call("absolute", (VALUE,)):
        solutions = [_T, -_T]
    elif (power := _power(step)) is None:
        solutions = sympy.solve(function - _T, _U, check=False, simplify=False)
    else:
        exponent = 1 / sympy.Rational(power).limit_denominator(10**9)
        odd = sympy.sign(_T) * sympy.Abs(_T) ** exponent
        solutions = [_T**exponent, -(_T**exponent), odd]
        solutions = [odd] if _is_odd(step) and not exponent.is_Integer else solutions
    for solution in solutions:
        with suppress(NotImplementedError):
            yield from_sympy({_T: VALUE}.get, solution)


def _power(step: Expression) -> float | None:
    match step:
        case Call("power", (Variable(), Number(exponent))):
            return exponent
        case Call("sqrt" | "cbrt" as name, (Variable(),)):
            return 1 / 2 if name == "sqrt" else 1 / 3
    return None


def _is_odd(step: Expression) -> bool:
    """Whether a power or root rises through zero."""
    power = _power(step) or 0
    return step == Call("cbrt", (VALUE,)) or (power > 0 and power % 2 == 1)


def _with_numbers(node: Expression) -> Expression:
    """Work out the parts that do not vary."""
    if not variables(node):
        return Number(float(at(node, 0.0)))
    if isinstance(node, Call):
        return replace(node, arguments=tuple(map(_with_numbers, node.arguments)))
    return node


def _exact(step: Expression) -> sympy.Expr:
    """Give SymPy fractions, since it rounds floats as it solves. A long exponent stays a float."""
    function = to_sympy(step).xreplace({sympy.Symbol(VALUE.name): _U})
    for power in function.atoms(sympy.Pow):  # SymPy neither solves 10**u nor gets its limit right
        if power.exp.has(_U):
            function = function.xreplace({power: sympy.exp(power.exp * sympy.log(power.base))})
    exponents = {p.exp for p in function.atoms(sympy.Pow) if p.exp.is_Float and p.exp * 2 % 1}
    floats = function.atoms(sympy.Float) - exponents
    return function.xreplace({number: sympy.Rational(repr(float(number))) for number in floats})


def _limit(function: sympy.Expr, end: float, side: str) -> float:
    point = sympy.nsimplify(end, [sympy.pi], 1e-14) if math.isfinite(end) else sympy.sympify(end)
    return float(sympy.limit(function, _U, point, side))


def _within(start: float, stop: float) -> Range:
    """Return a short range inside a stretch."""
    if math.isinf(start):
        start = min(stop - 4, -2)
    step = min(stop - start, 4) / 4
    return start + step, start + 3 * step
