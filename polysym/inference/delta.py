"""Any expression of the user's coefficients, with its standard error by the delta method.

In calendar years the terms of such an expression cancel to many digits, and so do those of its
variance. So its value and gradient are taken at the exact estimates, and the gradient is carried
to the working basis before anything is rounded.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import sympy

from polysym.algebra.elimination import Vector, add_multiple, combination, log2_size, transposed
from polysym.algebra.expression import ARITY, Call, Expression, Number, Variable
from polysym.algebra.symbolic import FUNCTIONS
from polysym.errors import LimitError, ModelError, OptionError, check_alpha
from polysym.formula.coefficient_names import CoefficientNames
from polysym.formula.estimand import Estimand, read_estimand
from polysym.inference.linear import coefficient_table, coefficient_tests
from polysym.inference.solution import Solution

MOST_POWER = 1000
_MOST_BITS = 10_000  # no part of an expression is larger than 2 to this power
_RATIONAL = ("add", "subtract", "multiply", "divide", "negative")
_EXPONENTIAL = ("exp", "expm1", "sinh", "cosh", "tanh")
_ARGUMENTS = sympy.symbols("u v", real=True)
_COLUMNS = ["estimate", "std_error", "lower", "upper", "p_value"]


def estimate(solution: Solution, expressions: Any, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    texts = _titled(expressions)
    names = CoefficientNames(solution.spec)
    estimands = [read_estimand(names, text) for text in texts.values()]
    found = [_Differentiator(each, solution.estimates).whole() for each in estimands]
    values, index = np.array([value for value, _ in found]), pd.Index(list(texts))
    if solution.inference is None:
        return pd.DataFrame({"estimate": values}, index).reindex(columns=_COLUMNS)
    rows = transposed(solution.basis.exact_map, len(solution.estimates))
    gradients = [combination(rows, gradient.items()) for _, gradient in found]
    tests = coefficient_tests(solution, values, "standard errors", solution.varying(gradients))
    return coefficient_table(tests, index, alpha)[_COLUMNS]


def _titled(expressions: Any) -> dict[Any, str]:
    given = [expressions] if isinstance(expressions, str) else expressions
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    pairs = [(text, text) for text in given] if isinstance(given, list | tuple) else pairs
    if not pairs or not all(isinstance(text, str) for _, text in pairs):
        raise OptionError(
            'estimate() takes text such as "-b[x] / (2 * b[x**2])", or a list or dict of such '
            f"texts: got {expressions!r}."
        )
    return dict(pairs)


@cache
def _rule(function: str) -> list[sympy.Expr]:
    """Return a function, then its derivative by each argument."""
    arguments = _ARGUMENTS[: ARITY[function]]
    value = FUNCTIONS[function](*arguments)
    slopes = [value.diff(argument).replace(sympy.DiracDelta, lambda _: 0) for argument in arguments]
    return [value, *map(sympy.powsimp, slopes)]


class _Differentiator:
    """SymPy differentiates each operation, and the chain rule joins them at the estimates.

    Given the whole expression, it would work out a constant such as 9**9**9 before any check.
    """

    def __init__(self, estimand: Estimand, estimates: tuple[Fraction, ...]) -> None:
        self.estimand, self.estimates = estimand, estimates
        # An exact estimate is as long as the digits that can cancel.
        self.digits = 60 + max(value.numerator.bit_length() for value in estimates) // 2

    def whole(self) -> tuple[float, Vector]:
        value, gradient = self._part(self.estimand.expression)
        if value and log2_size(value) > 1020:
            raise self._huge("its value is beyond the range of double precision")
        return float(value), gradient

    def _part(self, node: Expression) -> tuple[Fraction, Vector]:
        if isinstance(node, Number):
            return Fraction(repr(node.value)), {}  # the shortest decimal is what the user typed
        if isinstance(node, Variable):
            leaf = self.estimand.leaves[node.name]
            if isinstance(leaf, Fraction):
                return leaf, {}
            return self.estimates[leaf], {leaf: Fraction(1)}
        assert isinstance(node, Call)
        values, inner = zip(*map(self._part, node.arguments), strict=True)
        function = node.function
        if function == "power" and abs(values[1]) > MOST_POWER:
            raise self._huge(f"it holds a power beyond the limit of {MOST_POWER:,}")
        if function in _EXPONENTIAL and abs(values[0]) > _MOST_BITS:
            raise self._huge(f"it takes {function}() of a number beyond {_MOST_BITS:,}")
        formula, *slopes = _rule(function)
        value, gradient = self._at(formula, function, values, "value"), Vector()
        corner = values[0] == (values[1] if len(values) > 1 else 0)
        if corner and function in ("absolute", "minimum", "maximum") and any(inner):
            raise self._undefined(function, values, "slope")
        for slope, own in zip(slopes, inner, strict=True):
            if own and (amount := self._at(slope, function, values, "slope")):
                add_multiple(gradient, amount, own)
        return value, gradient

    def _at(self, formula: sympy.Expr, function: str, values: Any, wanted: str) -> Fraction:
        """Evaluate exactly if the operation is rational, and else to many digits."""
        numbers = [sympy.Rational(value.numerator, value.denominator) for value in values]
        if function not in _RATIONAL:
            numbers = [number.evalf(self.digits) for number in numbers]
        try:
            result = formula.xreplace(dict(zip(_ARGUMENTS, numbers, strict=False)))
        except ZeroDivisionError:
            result = sympy.nan
        result = result if result.is_Rational else result.evalf(self.digits)
        if not (result.is_Rational or result.is_Float):
            raise self._undefined(function, values, wanted)
        if result and not -_MOST_BITS < _bits(result) < _MOST_BITS:
            raise self._huge(f"a part of it is beyond 1e±{int(_MOST_BITS * math.log10(2)):,}")
        result = sympy.Rational(result)
        return Fraction(int(result.p), int(result.q))

    def _undefined(self, function: str, values: Any, wanted: str) -> ModelError:
        shown = ", ".join(str(sympy.N(value, 6)) for value in values)
        cause = f"{function}({shown}) has no finite, real {wanted}"
        return ModelError(
            f"Cannot estimate {self.estimand.text!r}: at the fitted coefficients, "
            f"{'it divides by zero' if function == 'divide' else cause}. Check it against them."
        )

    def _huge(self, cause: str) -> LimitError:
        return LimitError(
            f"Cannot estimate {self.estimand.text!r}: {cause}. Rescale it, or take its logarithm."
        )


def _bits(number: sympy.Expr) -> float:
    return float(sympy.log(abs(number.evalf(15)))) / math.log(2)
