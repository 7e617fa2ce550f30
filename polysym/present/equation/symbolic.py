"""A printed equation as the ordinary, evaluated SymPy expression that users get."""

from collections.abc import Callable
from fractions import Fraction

import sympy

from polysym.algebra.symbolic import indicator, to_sympy
from polysym.algebra.symbolic import number as exact
from polysym.formula.spec import Spec
from polysym.present.equation.absorbed import effect_terms
from polysym.present.equation.expression import Cases, Coefficient, Knot, Line, as_written, at_level
from polysym.present.equation.forms import arrange
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.stretches import in_stretches

Conversion = Callable[[Fraction], sympy.Expr]


def as_float(value: Fraction) -> sympy.Float:
    """Round to a double's 53 bits, with no limit on the exponent."""
    return sympy.Float(sympy.Rational(value.numerator, value.denominator), precision=53)


def evaluator(spec: Spec, number: Conversion = as_float) -> Callable[[sympy.Expr], sympy.Expr]:
    """Return what evaluates a model's printed expressions. SymPy leaves centred powers alone."""
    variables = {as_written(atom): to_sympy(atom) for atom in spec.atoms}
    for factor in spec.factors:
        for position, level in enumerate(factor.levels):
            variables[at_level(factor, position)] = indicator(factor.expression, level)

    def evaluated(expr: sympy.Expr) -> sympy.Expr:
        if isinstance(expr, Coefficient):
            return sympy.Symbol(expr.args[0].name) if expr.free_symbols else number(expr.value)
        if isinstance(expr, Knot):
            return exact(expr.rounded(None))
        if isinstance(expr, Cases):
            variable, knots, *pieces = map(evaluated, expr.args)
            return sympy.Piecewise(
                *zip(pieces, [*(variable < k for k in knots), True], strict=True)
            )
        if expr.is_Mul and isinstance(expr.args[1], Cases):  # its coefficient is 1
            return sympy.Mul(*map(evaluated, expr.args[1:]))
        if expr in variables or not expr.args:
            return variables.get(expr, expr)
        return expr.func(*map(evaluated, expr.args))

    return evaluated


def expression(polynomial: FittedPolynomial) -> sympy.Expr:
    """Return the right-hand side in plain powers, at full double precision."""
    polynomial = in_stretches(polynomial)
    spec = polynomial.spec
    parts = arrange(spec, polynomial.plain_terms(), "standard", {})[0].right, *effect_terms(spec)
    return sympy.Add(*map(evaluator(spec), parts))


def right_side(spec: Spec, lines: tuple[Line, ...]) -> sympy.Expr:
    """Return the right side as it is printed, but at full double precision."""
    evaluated, pieces = evaluator(spec), []
    for right, group in lines:
        levels = (evaluated(at_level(spec.factors[factor], level)) for factor, level in group)
        pieces.append((evaluated(right), sympy.Eq(sympy.Mul(*levels), 1)))
    return sympy.Piecewise(*pieces)
