"""Row-wise expressions as SymPy expressions over plain `Symbol(name)`s. No name is ever parsed."""

import operator
from collections.abc import Callable
from typing import Any

import sympy
from sympy.core.symbol import Str
from sympy.printing.latex import latex_escape

from polysym.algebra.expression import (
    Call,
    Expression,
    Number,
    Spline,
    Text,
    UserCall,
    Variable,
    past_break,
)


class Indicator(sympy.Function):
    """1 where a category has the given level and 0 elsewhere, once a value is substituted.

    The arguments are the value, the level and the category's name. `subs` turns the text "b" into
    a symbol, so any symbol but the category's own counts as a level.

    >>> is_b = indicator(Variable("g"), "b")
    >>> is_b, is_b.subs("g", "b"), is_b.subs("g", "a")
    (Indicator(g, 'b'), 1, 0)
    """

    is_commutative = True

    @classmethod
    def eval(cls, value: sympy.Basic, level: sympy.Basic, name: Str) -> sympy.Expr | None:
        if value == sympy.Symbol(name.name) or isinstance(value, sympy.Dummy):
            return None
        if isinstance(level, Str):
            return sympy.Integer(str(value) == level.name)
        if value in (sympy.true, sympy.false):
            value = sympy.Integer(bool(value))
        return sympy.Integer(float(value) == float(level)) if value.is_number else None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sympy.S.Zero

    def _eval_evalf(self, precision: int) -> None:
        return None

    def _written(self, printer: Any) -> tuple[str, str]:
        value, level, _ = self.args
        return printer._print(value), repr(level.name if isinstance(level, Str) else level)

    def _sympystr(self, printer: Any) -> str:
        return "Indicator({}, {})".format(*self._written(printer))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        value, level, _ = self.args
        shown = rf"\text{{{latex_escape(level.name)}}}" if isinstance(level, Str) else level
        return rf"\mathbf{{1}}[{printer._print(value)} = {shown}]"  # the same at any power

    def _pythoncode(self, printer: Any) -> str:
        return "(1.0*({} == {}))".format(*self._written(printer))

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


def indicator(expression: Expression, level: str | float) -> sympy.Expr:
    """Return the expression that is 1 where a factor has `level`."""
    value = to_sympy(expression)
    known = Str(level) if isinstance(level, str) else number(float(level))
    if isinstance(expression, Variable):
        return Indicator(value, known, Str(expression.name))
    return _one_if(sympy.Eq(value, known))


def number(value: float) -> sympy.Expr:
    """Keep whole numbers whole, so that `x**2` stays a polynomial."""
    whole = float(value).is_integer() and abs(value) < 2**53
    return sympy.Integer(int(value)) if whole else sympy.Float(value, 17)


def _one_if(condition: Any) -> sympy.Expr:
    return sympy.Piecewise((1, condition), (0, True))


def _test(relation: Callable[..., Any]) -> Callable[..., sympy.Expr]:
    return lambda *arguments: _one_if(relation(*arguments))


FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    **{name: getattr(sympy, name) for name in ("sign", "floor", "sqrt", "exp", "log")},
    **{name: getattr(sympy, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in ("sin", "cos", "tan")},
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    **{"negative": operator.neg, "absolute": sympy.Abs, "ceil": sympy.ceiling},
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"divide": operator.truediv, "power": operator.pow, "mod": sympy.Mod},
    **{"minimum": sympy.Min, "maximum": sympy.Max},
    **{"less": _test(sympy.Lt), "less_equal": _test(sympy.Le), "equal": _test(sympy.Eq)},
    **{"greater": _test(sympy.Gt), "greater_equal": _test(sympy.Ge), "not_equal": _test(sympy.Ne)},
    "cbrt": lambda x: sympy.sign(x) * sympy.cbrt(sympy.Abs(x)),  # SymPy's own root is complex
    "expm1": lambda x: sympy.exp(x) - 1,
    "ndtr": lambda x: (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    "log1p": lambda x: sympy.log(1 + x),
    "log2": lambda x: sympy.log(x, 2),
    "log10": lambda x: sympy.log(x, 10),
    "logical_not": lambda a: _one_if(sympy.Eq(a, 0)),
    "logical_and": lambda a, b: _one_if(sympy.Ne(a, 0)) * _one_if(sympy.Ne(b, 0)),
    "logical_or": lambda a, b: 1 - _one_if(sympy.Eq(a, 0)) * _one_if(sympy.Eq(b, 0)),
    "where": lambda test, a, b: sympy.Piecewise((a, sympy.Ne(test, 0)), (b, True)),
}


def to_sympy(expression: Expression) -> sympy.Expr:
    """Translate an expression. Splines and the user's functions become undefined functions.

    >>> to_sympy(Call("log", (Call("add", (Variable("E"), Number(1.0))),)))
    log(E + 1)
    """
    match expression:
        case Variable(name):
            return sympy.Symbol(name)
        case Number(value):
            return number(value)
        case Text(text):
            return Str(text)
        case Call("equal" | "not_equal" as function, (left, Text(level))):
            return indicator(left, level) if function == "equal" else 1 - indicator(left, level)
        case Call(function, arguments):
            return FUNCTIONS[function](*map(to_sympy, arguments))
        case UserCall(function, arguments):
            return sympy.Function(function)(*map(to_sympy, arguments))
        case Spline("piecewise"):
            return to_sympy(past_break(expression))
        case Spline(function, (argument,), column=column):
            return sympy.Function(f"{function}_{column}")(to_sympy(argument))
    raise TypeError(expression)
