"""From a factor's syntax tree to an `Expression`. Whatever is not listed here is refused.

Until the rows are seen, an aggregate is a `Call` of one of `AGGREGATES`.
"""

import ast
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from polysym.algebra.expression import (
    ARITY,
    Call,
    Expression,
    Number,
    Text,
    UserCall,
    Variable,
    call,
    walk,
)
from polysym.errors import advice, in_python, nearest
from polysym.formula import limits
from polysym.formula.evaluate import is_logical
from polysym.formula.polynomial import constant_value
from polysym.formula.source import FormulaSource, Place

AGGREGATES = ("mean", "sum", "min", "max", "var", "quantile")
FUNCTION = Ellipsis  # stands for a function in `env`, which is looked up only when evaluated
WHOLE_FACTORS = ("C", "factor", "as.factor", "poly", "polym", "bs", "cr", "piecewise", "fp")

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.Pow: "power", ast.Mod: "mod", ast.BitAnd: "logical_and", ast.BitOr: "logical_or"},
    **{ast.And: "logical_and", ast.Or: "logical_or", ast.Eq: "equal", ast.NotEq: "not_equal"},
    **{ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"},
}
_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {right: left for left, right in _MIRRORED.items()}
_ALIASES = {
    **{"abs": "absolute", "fabs": "absolute", "ln": "log", "pow": "power", "ceiling": "ceil"},
    **{"float_power": "power", "pmin": "minimum", "pmax": "maximum", "ifelse": "where"},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"scale": "standardize", "sd": "std", "amin": "min", "amax": "max", "deg2rad": "radians"},
}
# Functions written in terms of others: their arguments, then the defaults of the optional ones.
_DERIVED: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    **dict.fromkeys(["I", "square", "reciprocal", "radians", "center"], (("x",), {})),
    **dict.fromkeys(["mean", "sum", "min", "max", "median"], (("x",), {})),
    **dict.fromkeys(["std", "var"], (("x",), {"ddof": None})),
    "quantile": (("x", "q"), {}),
    "hypot": (("x", "y"), {}),
    "clip": (("x", "lower", "upper"), {}),
    "standardize": (("x",), {"center": True, "rescale": True, "ddof": 0}),
}
# Terms of R and patsy that are not provided, and what serves in their place.
_INSTEAD = {
    "ns": 'For a natural spline, write cr(x, df=4, constraints="center").',
    "rcs": 'For rcs(x, 4), write cr(x, df=3, constraints="center"): df is one less than the knots. '
    "To put them where rms does, give knots=[...], lower_bound= and upper_bound= for df.",
    "pol": "For a polynomial, write poly(x, 2).",
    "lsp": "For a linear spline, write piecewise(x, 1, breaks=[...]).",
    "cbind": "Left of ~, cbind(successes, failures) is a binomial response.",
    "relevel": 'To choose the reference level, write C(g, Treatment("b")).',
    "s": "For a spline, write bs(x, df=5).",
    "te": "Cross two splines, as in bs(a, df=4) * bs(b, df=4).",
    "cc": "For a cycle, use waves such as sin(2*pi*x/12) + cos(2*pi*x/12).",
    "offset": "It must be a term by itself, as in y ~ x + offset(log(n)).",
}
_MODULES = ("np", "numpy", "math", "patsy")
_CONSTANTS = {"pi": math.pi, "TRUE": True, "FALSE": False} | {
    f"{module}.{name}": getattr(math, name) for module in _MODULES[:3] for name in ("pi", "e")
}


class Interpreter:
    """Reads the syntax tree of the factor at `place`."""

    def __init__(self, source: FormulaSource, env: Mapping[str, Any], place: Place) -> None:
        self.source, self.env, self.place = source, env, place

    def number(self, node: ast.expr) -> Expression:
        """Read an expression that has a number in each row."""
        value = self._read(node)
        if isinstance(value, Text):
            raise self.place.error(
                f"{value.value!r} is text, which can only be compared with a column. "
                "A column's name goes in backticks."
            )
        return value

    def literal(self, node: ast.expr) -> Any:
        """Read an option: a number, text, truth value, None, or a list of them."""
        match node:
            case ast.Constant(str() | int() | None as value):
                return value
            case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items, []):
                return tuple(self.literal(item) for item in items)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() as value)):
                return -value
        name = self.dotted(node) or ""
        known = {"T": True, "F": False} | _CONSTANTS | dict(self.env)
        if known.get(name, FUNCTION) is not FUNCTION:
            return known[name]
        number = constant_value(self.number(node))
        if number is None or not math.isfinite(number):
            raise self.place.error("An option here must be a constant, written out or from env.")
        return number

    def dotted(self, node: ast.expr) -> str | None:
        """Return a name such as `x`, `np.log` or R's `Sepal.Length`."""
        if isinstance(node, ast.Name):
            return self.source.name(node.id)
        if isinstance(node, ast.Attribute) and (owner := self.dotted(node.value)):
            return f"{owner}.{self.source.name(node.attr)}"
        return None

    def function(self, node: ast.expr) -> str | None:
        """Return the name of the built-in function that is called, without its module."""
        name = self.dotted(node.func) if isinstance(node, ast.Call) else None
        if name is None or self.env.get(name) is FUNCTION:
            return None
        module, _, rest = name.partition(".")
        return rest if module in _MODULES and rest else name

    def bind(
        self, node: ast.Call, name: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> dict[str, ast.expr]:
        """Match a call's arguments to their names."""
        names = [*required, *optional]
        bound = dict(zip(names, node.args, strict=False))
        usage = f"{name}({', '.join([*required, *(f'{option}=...' for option in optional)])})"
        for keyword in node.keywords:
            given = self.source.name(keyword.arg or "**")
            if given not in names or given in bound:
                raise self.place.error(f"{name}() cannot take {given}= here. Use {usage}.")
            bound[given] = keyword.value
        if len(node.args) > len(names) or any(argument not in bound for argument in required):
            raise self.place.error(f"{name}() has the wrong number of arguments. Use {usage}.")
        return bound

    def _read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value):
                return self._constant(value, "This value")
            case ast.Name() | ast.Attribute() if name := self.dotted(node):
                return self._name(name)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self.number(operand)
                return Number(-inner.value) if type(inner) is Number else call("negative", inner)
            case ast.UnaryOp(_, operand):
                return call("logical_not", self.number(operand))
            case ast.BinOp(
                ast.BinOp(_, ast.Pow(), ast.Constant(1)), ast.Div(), ast.Constant() as c
            ):
                n = repr(c.value)
                place = self.place.narrow(f"1/{n}").narrow(f"1 / {n}")
                raise place.error(
                    f"This raises to the power 1 and then divides by {n}. A root needs brackets.",
                    None if place is self.place else f"(1/{n})",
                )
            case ast.BinOp(left, ast.FloorDiv(), right):
                return call("floor", call("divide", self.number(left), self.number(right)))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return call(_OPERATORS[type(operator)], self.number(left), self.number(right))
            case ast.BoolOp(operator, values):
                return self._join(_OPERATORS[type(operator)], [self.number(v) for v in values])
            case ast.Compare(left, operators, others):
                sides = [left, *others]
                if any(isinstance(getattr(s, "op", None), ast.BitAnd | ast.BitOr) for s in sides):
                    raise self.place.error("Put each comparison in brackets: (a > 1) & (b < 2).")
                return self._join("logical_and", list(map(self._compare, operators, sides, others)))
            case ast.IfExp(test, body, otherwise):
                return call("where", *map(self.number, (test, body, otherwise)))
            case ast.Call():
                return self._call(node)
        raise self.source.unreadable(
            self.place,
            "A formula is not code: it holds columns, numbers, arithmetic and row-wise functions. "
            "Compute this as a column of the table.",
        )

    def _constant(self, value: Any, subject: str) -> Expression:
        if isinstance(value, str):
            return Text(value)
        if not isinstance(value, int | float) or not abs(value) < 1e308:
            raise self.place.error(
                f"{subject} is not a finite number. A value for each row belongs in the table."
            )
        return Number(float(value))

    def _name(self, name: str) -> Expression:
        if name in self.source.header:
            if isinstance(self.env.get(name), int | float | str):
                raise self.place.narrow(name).error(
                    f"{name!r} is both a column and a constant in env. Rename one of them."
                )
            return Variable(name)
        if name in self.env:
            return self._constant(self.env[name], f"env[{name!r}]")
        if name in _CONSTANTS:
            return Number(float(_CONSTANTS[name]))
        raise self.source.unknown(name, self.place)

    def _join(self, function: str, parts: list[Expression]) -> Expression:
        limits.check_nesting(len(parts), limits.OPERATIONS, "operations")
        return reduce(lambda left, right: call(function, left, right), parts)

    def _compare(self, operator: ast.cmpop, first: ast.expr, second: ast.expr) -> Expression:
        if isinstance(operator, ast.In | ast.NotIn):
            choices = self.literal(second)
            if not isinstance(choices, tuple) or not choices:
                raise self.place.error("Give a list of values, as in g in ['a', 'b'].")
            left = self.number(first)
            tests = [self._test("equal", left, self._constant(c, "This value")) for c in choices]
            found = self._join("logical_or", tests)
            return found if isinstance(operator, ast.In) else call("logical_not", found)
        return self._test(_OPERATORS[type(operator)], self._read(first), self._read(second))

    def _test(self, function: str, left: Expression, right: Expression) -> Expression:
        if isinstance(left, Text):
            function, left, right = _MIRRORED.get(function, function), right, left
        if isinstance(right, Text) and not isinstance(left, Variable):
            raise self.place.error("Text can only be compared with a column, as in g == 'a'.")
        return call(function, left, right)

    def _call(self, node: ast.Call) -> Expression:
        written = self.dotted(node.func) or ""
        if self.env.get(written) is FUNCTION:
            if node.keywords:
                raise self.place.error(f"Give the arguments of {written}() by position.")
            return UserCall(written, tuple(map(self.number, node.args)))
        name = self.function(node) or ""
        if isinstance(node.func, ast.Attribute) and (not name or "." in name):
            owner = self.dotted(node.func.value)
            if owner is None or owner in self.source.header:  # a method, as in x.mean()
                name = self.source.name(node.func.attr)
                node = ast.Call(node.func, [node.func.value, *node.args], node.keywords)
        name = _ALIASES.get(name, name)
        if name in ("min", "max") and len(node.args) == 2:
            name += "imum"
        match name, node.args:
            case "Q", [ast.Constant(str() as column)] if not node.keywords:
                return self._name(column)
            case "isin", [column, choices] if not node.keywords:
                return self._compare(ast.In(), column, choices)
            case "astype", [value, ast.Name(kind) | ast.Constant(kind)] if not node.keywords:
                inner = self.number(value)
                if kind == "float" or (kind == "int" and is_logical(inner)):
                    return call("multiply", inner, Number(1.0))
        if name in ARITY:
            bound = self.bind(node, name, "xyz"[: ARITY[name]])
            return Call(name, tuple(self.number(bound[key]) for key in sorted(bound)))
        if name in _DERIVED:
            return self._derived(node, name, written.startswith(("np.", "numpy.")))
        if name in WHOLE_FACTORS:
            raise self.place.error(f"{name}() must be a whole factor, not part of an expression.")
        if name in _INSTEAD:
            here = " here" * (name in ("cbind", "offset"))
            raise self.place.narrow(name).error(
                f"{name}() is not available{here}. {_INSTEAD[name]}"
            )
        near = nearest(name, [*ARITY, *_DERIVED, *WHOLE_FACTORS, "Q"])
        own = in_python(", or pass a function of your own as env={'f': f}")
        raise self.source.unreadable(
            self.place.narrow(written or name),
            f"{written or name or 'This'}() is not among the row-wise functions of a formula. "
            + (f"Did you mean {near}()? Otherwise compute" if near and near != name else "Compute")
            + advice(" it as a column of the table{}.", own),
        )

    def _derived(self, node: ast.Call, name: str, numpy: bool) -> Expression:
        required, defaults = _DERIVED[name]
        bound = self.bind(node, name, required, list(defaults))
        x, *others = [self.number(bound[key]) for key in required]
        options = defaults | {key: self.literal(bound[key]) for key in defaults if key in bound}
        # np.std divides by n, x.std() and R's sd by n - 1.
        ddof = int(not numpy) if options.get("ddof") is None else options["ddof"]
        variance = call("var", x, self._constant(ddof if ddof in (0, 1) else None, "ddof"))
        match name:
            case "I":
                return x
            case "square":
                return call("power", x, Number(2.0))
            case "reciprocal":
                return call("divide", Number(1.0), x)
            case "radians":
                return call("multiply", x, Number(math.pi / 180))
            case "hypot":
                squares = (call("power", side, Number(2.0)) for side in (x, *others))
                return call("sqrt", call("add", *squares))
            case "clip":
                return call("minimum", call("maximum", x, others[0]), others[1])
            case "median":
                return call("quantile", x, Number(0.5))
            case "quantile":
                share = constant_value(others[0])
                if share is None or not 0 <= share <= 1:
                    raise self.place.error("A quantile needs a share between 0 and 1.")
                return call("quantile", x, Number(share))
            case "var":
                return variance
            case "std":
                return call("sqrt", variance)
            case "center" | "standardize":
                # Each of these repeats its argument, so nesting them multiplies the tree.
                limits.check_nesting(sum(1 for _ in walk(x)), 5 * limits.OPERATIONS, "operations")
                result = call("subtract", x, call("mean", x)) if options.get("center", 1) else x
                rescale = options.get("rescale")
                return call("divide", result, call("sqrt", variance)) if rescale else result
        return call(name, x)
