"""Recognising an expression as a polynomial in atoms, exactly.

`(x - 3)**2 * log(z) / 2` is a polynomial in the atoms x and log(z). Sums, products, whole
powers and division by a constant are expanded; anything else is an atom.
"""

import math
import operator
import sys
from collections import Counter
from fractions import Fraction
from typing import Any

from polysym.algebra.expression import ARITY, Call, Expression, Number, walk
from polysym.algebra.monomial import Monomial, degree
from polysym.errors import FormulaError
from polysym.formula import limits
from polysym.formula.evaluate import Scope, evaluate

Polynomial = tuple[tuple[Monomial, Fraction], ...]
ONE: Polynomial = (((), Fraction(1)),)

# An atom's number, a constant, or (operation, left, right).
_Outline = int | Fraction | tuple[Any, Any, Any]
_OPERATIONS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}


class Atoms:
    """Numbers atoms in the order that they are met."""

    def __init__(self) -> None:
        self.numbers: dict[Expression, int] = {}
        self._bulk = 0  # monomials in the long expansions so far

    def expand(self, expression: Expression, label: str) -> Polynomial:
        """Return an expression in canonical form, so that all its spellings are equal."""
        met: list[int] = []
        outline = self._outline(expression, label, met)
        match (operator.pow, outline, 1) if isinstance(outline, int) else outline:
            case (operator.pow, int(atom), int(power)) if 0 < power <= limits.DEGREE:
                return ((((atom, power),), Fraction(1)),)  # nothing to multiply out
        from sympy import QQ, ring

        atoms = sorted(set(met))
        domain, *generators = ring([f"a{i}" for i in range(max(len(atoms), 1))], QQ)
        expanded = _expand(outline, domain, dict(zip(atoms, generators, strict=False)), label)
        self._bulk += len(expanded) if len(expanded) > limits.DEGREE + 1 else 0
        limits.check_terms(self._bulk, f"Multiplied out as far as {label}, the formula")
        terms = {
            tuple((atoms[i], power) for i, power in enumerate(powers) if power): Fraction(
                int(value.numerator), int(value.denominator)
            )
            for powers, value in expanded.items()
        }
        if not all(sys.float_info.min < abs(v) < sys.float_info.max for v in terms.values()):
            raise FormulaError(f"The constants in {label} are too large or small. Rescale them.")
        return _ordered(terms)

    def _outline(self, node: Expression, label: str, met: list[int]) -> _Outline:
        def inner(part: Expression) -> _Outline:
            return self._outline(part, label, met)

        match node:
            case Call("add" | "subtract" | "multiply" as function, (left, right)):
                return _OPERATIONS[function], inner(left), inner(right)
            case Call("negative", (value,)):
                return operator.mul, Fraction(-1), inner(value)
            case Call("divide", (top, bottom)) if (divisor := _constant(bottom, label)) is not None:
                if not divisor:
                    raise FormulaError(f"{label} divides by zero. Is a column constant?")
                return operator.mul, 1 / divisor, inner(top)
            case _ if (constant := _constant(node, label)) is not None:
                return constant
            case Call("divide", (top, bottom)) if (scale := _constant(top, label)) is not None:
                # 1/x and 1/x**2 are powers of one atom.
                match bottom:
                    case Call("power", (base, Number(k))) if k > 0 and k % 1 == 0:
                        return operator.mul, scale, inner(Call("power", (base, Number(-k))))
                if top != Number(1.0):
                    return operator.mul, scale, inner(Call("divide", (Number(1.0), bottom)))
            case Call("power", (base, exponent)) if (
                power := _constant(exponent, label)
            ) is not None:
                if power.denominator == 1:
                    base = base if power >= 0 else Call("divide", (Number(1.0), base))
                    return operator.pow, inner(base), abs(int(power))
                if power == 0.5:
                    node = Call("sqrt", (base,))
        met.append(self.numbers.setdefault(node, len(self.numbers)))
        return met[-1]


def constant_value(expression: Expression) -> float | None:
    """Return the value of an expression that holds only numbers."""
    for node in walk(expression):
        if not (isinstance(node, Number) or (isinstance(node, Call) and node.function in ARITY)):
            return None
    return float(evaluate(expression, {}, Scope())[0])


def multiply(left: Polynomial, right: Polynomial, label: str) -> Polynomial:
    """Return the product of two factors of a term."""
    if left is ONE:
        return right
    limits.check_terms(len(left) * len(right), label)
    terms: dict[Monomial, Fraction] = {}
    for first, a in left:
        for second, b in right:
            powers = Counter(dict(first))
            powers.update(dict(second))
            monomial = tuple(sorted(powers.items()))
            limits.check_degree(degree(monomial), label)
            terms[monomial] = terms[monomial] + a * b if monomial in terms else a * b
    return _ordered(terms)


def shifted(polynomial: Polynomial, shifts: dict[int, float]) -> Polynomial:
    """Rewrite a polynomial in powers of (atom - shift), exactly."""
    for atom, shift in shifts.items():
        terms: dict[Monomial, Fraction] = {}
        for monomial, value in polynomial:
            power = dict(monomial).get(atom, 0)
            for k in range(power + 1):
                lower = tuple((a, k if a == atom else p) for a, p in monomial if a != atom or k)
                share = value * math.comb(power, k) * Fraction(shift) ** (power - k)
                terms[lower] = terms.get(lower, 0) + share
        polynomial = _ordered(terms)
    return polynomial


def _ordered(terms: dict[Monomial, Fraction]) -> Polynomial:
    return tuple(sorted(term for term in terms.items() if term[1]))


def _constant(expression: Expression, label: str) -> Fraction | None:
    value = constant_value(expression)
    if value is not None and not math.isfinite(value):
        raise FormulaError(f"A constant in {label} comes to {value}. Correct it.")
    # The shortest decimal is what the user typed: 0.1 is 1/10.
    return None if value is None else Fraction(repr(value))


def _expand(outline: _Outline, domain: Any, generators: dict[int, Any], label: str) -> Any:
    if isinstance(outline, int):
        return generators[outline]
    if isinstance(outline, Fraction):
        return domain(domain.domain(outline.numerator, outline.denominator))
    operation, left, right = outline
    left = _expand(left, domain, generators, label)
    if operation is operator.pow:
        if right == 0 or not left:
            return domain(int(right == 0))
        total = max(_degree(left), 1) * right
        limits.check_degree(total, label)
        products = math.comb(len(left) + right - 1, right)
    else:
        right = _expand(right, domain, generators, label)
        if operation is not operator.mul:
            return operation(left, right)
        total, products = _degree(left) + _degree(right), len(left) * len(right)
        limits.check_degree(total, label)
    limits.check_terms(min(products, math.comb(len(generators) + total, total)), label)
    return operation(left, right)


def _degree(polynomial: Any) -> int:
    return max(map(sum, polynomial), default=0)
