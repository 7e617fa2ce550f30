"""Reading a polynomial that the user wrote, as a SymPy expression or as coefficients."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import sympy

from polysym.algebra.monomial import from_ring, ring_degree
from polysym.algebra.sparse import MOST_TERMS, Terms, without_zeros
from polysym.errors import LimitError, OptionError, listing

MOST_DEGREE = 1000
Variables: TypeAlias = str | sympy.Symbol | Sequence[str | sympy.Symbol] | None


def read_polynomial(written: Any, variables: Variables) -> tuple[list[str], Terms]:
    """Return the names of the variables and the exact terms. Text is never evaluated."""
    if isinstance(written, pd.Series) and any(isinstance(label, str) for label in written.index):
        raise OptionError(
            "These coefficients are labelled by terms, as fit.params is, but a Polynomial reads a "
            "plain list from the highest power down. For a fit's polynomial, use fit.equation()."
        )
    names = [str(variable) for variable in _listed(variables)]
    if len(set(names)) < len(names):
        raise OptionError(f"variables repeats a name among {listing(names)}. Give each once.")
    if isinstance(written, sympy.Poly):
        names, written = names or [str(symbol) for symbol in written.gens], written.as_expr()
    if isinstance(written, np.polynomial.Polynomial):  # which lists the lowest power first
        written = written.convert().coef[::-1]
    if isinstance(written, int | float | Fraction | np.number):
        written = [written]
    if isinstance(written, sympy.Expr):
        return _from_expression(written, names)
    if isinstance(written, str | bytes | dict | set) or not isinstance(written, Iterable):
        raise OptionError(
            f"A Polynomial is made from a SymPy expression or a list of coefficients, not from "
            f'{type(written).__name__}. Use x = sympy.Symbol("x") and Polynomial(3*x**2 + 1), '
            "or Polynomial([3, 0, 1])."
        )
    coefficients = [_exact(value) for value in written][::-1]
    if not coefficients or len(names) > 1:
        raise OptionError("Give one or more coefficients, highest power first, and one variable.")
    _check_size(len(coefficients), len(coefficients) - 1)
    terms = {(((0, p),) if p else (), ()): value for p, value in enumerate(coefficients)}
    return names or ["x"], without_zeros(terms)  # type: ignore[arg-type]


def own_symbols(written: Any, variables: Variables) -> dict[sympy.Symbol, sympy.Symbol]:
    """Map plain symbols to the user's own, which differ from them if they have assumptions."""
    used = written.free_symbols if isinstance(written, sympy.Expr | sympy.Poly) else ()
    if len(set(map(str, used))) < len(used):
        raise OptionError("Two symbols share a name but not their assumptions. Use only one.")
    given = (*_listed(variables), *used)
    return {sympy.Symbol(str(own)): own for own in given if isinstance(own, sympy.Symbol)}


def _listed(variables: Variables) -> list[str | sympy.Symbol]:
    return [variables] if isinstance(variables, str | sympy.Symbol) else list(variables or ())


def _from_expression(expression: sympy.Expr, names: list[str]) -> tuple[list[str], Terms]:
    found = {str(symbol) for symbol in expression.free_symbols}
    names = names or sorted(found, key=_natural_order)
    if others := sorted(found - set(names)):
        raise OptionError(f"Add {listing(others)} to variables, or substitute numbers for them.")
    ring, *generators = sympy.ring([sympy.Dummy() for _ in names], sympy.QQ)
    by_name = dict(zip(names, generators, strict=True))

    def product(left: Any, right: Any) -> Any:
        _check_size(len(left) * len(right) // 20, ring_degree(left) + ring_degree(right))
        result = left * right
        _check_size(len(result), 0)
        return result

    def build(part: sympy.Expr) -> Any:
        if part.is_Symbol:
            return by_name[str(part)]
        if not part.free_symbols:
            return ring(sympy.QQ(*_exact(part).as_integer_ratio()))
        if part.is_Add:
            return ring.add(*map(build, part.args))
        if part.is_Mul:
            factors = [build(factor) for factor in part.args]
        elif part.is_Pow and part.exp.is_Number and part.exp > 0 and float(part.exp % 1) == 0:
            _check_size(0, int(part.exp))
            factors = [build(part.base)] * int(part.exp)
        else:
            raise OptionError(f"{part} is not a polynomial: powers must be whole and not negative.")
        result = ring.one
        for factor in factors:
            result = product(result, factor)
        return result

    terms = from_ring(build(expression), range(len(names)))
    return names, {(monomial, ()): value for monomial, value in terms}


def _check_size(terms: int, degree: int) -> None:
    if terms > MOST_TERMS or degree > MOST_DEGREE:
        raise LimitError(
            f"A Polynomial can have degree {MOST_DEGREE:,} and {MOST_TERMS:,} terms at most. "
            "Use sympy.Poly for a larger one."
        )


def _exact(value: Any) -> Fraction:
    """Read a float as the decimal that was typed, so that 0.1 + 0.2 expands to 0.3."""
    if isinstance(value, int | np.integer | Fraction | sympy.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    try:
        number = math.nan if isinstance(value, str | complex | np.ndarray) else float(value)
    except TypeError:
        number = math.nan
    if not math.isfinite(number):
        raise OptionError(f"Every coefficient must be a finite real number, and {value!r} is not.")
    return Fraction(repr(number))


def _natural_order(name: str) -> list[str | int]:
    """Put x2 before x10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]
