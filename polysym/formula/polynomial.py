"""The terms of a formula as exact polynomials in atoms, multiplied out by SymPy.

`(x - 3)**2 * log(z) / 2` is a polynomial in the atoms x and log(z). Sums, products, whole
powers and division by a constant are expanded; anything else is an atom.
"""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from polysym.algebra.expression import ARITY, Call, Expression, Number, walk
from polysym.algebra.monomial import Monomial, from_ring, ring_degree
from polysym.algebra.terms import polynomial_ring
from polysym.errors import FormulaError
from polysym.formula import limits
from polysym.formula.evaluate import Scope, evaluate

Polynomial = tuple[tuple[Monomial, Fraction], ...]
ONE: Polynomial = (((), Fraction(1)),)

_RING_OPERATIONS = ("add", "subtract", "multiply", "negative")


class Atoms:
    """Numbers atoms in the order that they are met."""

    def __init__(self) -> None:
        self.numbers: dict[Expression, int] = {}
        self._bulk = 0  # monomials in the long expansions so far

    def expand(self, expression: Expression, label: str) -> Polynomial:
        """Return an expression in canonical form, so that all its spellings are equal."""
        expander = _Expander(expression, label)
        expanded = expander.expand(expression)
        self._bulk += len(expanded) if len(expanded) > limits.DEGREE + 1 else 0
        limits.check_terms(self._bulk, f"Multiplied out as far as {label}, the formula")
        atoms = [self.numbers.setdefault(atom, len(self.numbers)) for atom in expander.atoms]
        terms = from_ring(expanded, atoms)
        if not all(sys.float_info.min < abs(v) < sys.float_info.max for _, v in terms):
            raise FormulaError(f"The constants in {label} are too large or small. Rescale them.")
        return terms


class _Expander:
    """Evaluates one expression in a SymPy ring, with a generator for each of its atoms."""

    def __init__(self, expression: Expression, label: str) -> None:
        # Each of these gives one atom at most.
        nodes = {
            node
            for node in walk(expression)
            if not isinstance(node, Number)
            and getattr(node, "function", "") not in _RING_OPERATIONS
        }
        self.ring, self.label = polynomial_ring(len(nodes)), label
        self.atoms: dict[Expression, int] = {}

    def expand(self, node: Expression) -> Any:
        inner, label = self.expand, self.label
        match node:
            case Call("add", (left, right)):
                return inner(left) + inner(right)
            case Call("subtract", (left, right)):
                return inner(left) - inner(right)
            case Call("multiply", (left, right)):
                a, b = inner(left), inner(right)
                self._check_size(len(a) * len(b), ring_degree(a) + ring_degree(b))
                return a * b
            case Call("negative", (value,)):
                return -inner(value)
            case Call("divide", (top, bottom)) if (divisor := self._constant(bottom)) is not None:
                if not divisor:
                    raise FormulaError(f"{label} divides by zero. Is a column constant?")
                return inner(top).quo_ground(divisor)
            case _ if (constant := self._constant(node)) is not None:
                return self.ring(constant)
            case Call("divide", (top, bottom)) if (scale := self._constant(top)) is not None:
                # 1/x and 1/x**2 are powers of one atom.
                match bottom:
                    case Call("power", (base, Number(k))) if k > 0 and k % 1 == 0:
                        return inner(Call("power", (base, Number(-k)))) * scale
                if top != Number(1.0):
                    return inner(Call("divide", (Number(1.0), bottom))) * scale
            case Call("power", (base, exponent)) if (power := self._constant(exponent)) is not None:
                if power.denominator == 1:
                    base = base if power >= 0 else Call("divide", (Number(1.0), base))
                    return self._power(inner(base), abs(int(power.numerator)))
                if 2 * power == 1:
                    node = Call("sqrt", (base,))
        return self.ring.gens[self.atoms.setdefault(node, len(self.atoms))]

    def _constant(self, node: Expression) -> Any:
        value = constant_value(node)
        if value is not None and not math.isfinite(value):
            raise FormulaError(f"A constant in {self.label} comes to {value}. Correct it.")
        # The shortest decimal is what the user typed: 0.1 is 1/10.
        return (
            None if value is None else self.ring.domain(*Fraction(repr(value)).as_integer_ratio())
        )

    def _power(self, base: Any, power: int) -> Any:
        if not (base and power):
            return self.ring(int(power == 0))
        limits.check_degree(degree := max(ring_degree(base), 1) * power, self.label)
        self._check_size(math.comb(len(base) + power - 1, power), degree)
        return base**power

    def _check_size(self, products: int, degree: int) -> None:
        limits.check_degree(degree, self.label)
        limits.check_terms(min(products, math.comb(len(self.atoms) + degree, degree)), self.label)


def constant_value(expression: Expression) -> float | None:
    """Return the value of an expression that holds only numbers."""
    for node in walk(expression):
        if not (isinstance(node, Number) or (isinstance(node, Call) and node.function in ARITY)):
            return None
    return float(evaluate(expression, {}, Scope())[0])


def multiply(factors: Sequence[Polynomial], label: str) -> Polynomial:
    """Return the product of a term's factors."""
    if len(factors) == 1:
        return factors[0]
    atoms = sorted({atom for factor in factors for monomial, _ in factor for atom, _ in monomial})
    ring = polynomial_ring(len(atoms))
    product = ring.one
    for factor in factors:
        limits.check_terms(len(product) * len(factor), label)
        element = ring.zero
        for monomial, value in factor:
            powers = dict(monomial)
            exponents = tuple([powers.get(atom, 0) for atom in atoms]) or (0,)
            element[exponents] = ring.domain(value.numerator, value.denominator)
        product *= element
        limits.check_degree(ring_degree(product), label)
    return from_ring(product, atoms)
