"""Row-wise expressions as plain data: what is left of a formula's factor once it is read.

A tree holds no code and no state to learn. Constants from `env` and aggregates such as
`x.mean()` are already `Number`s in a fitted model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

Level = str | int | float | bool
# How a formula uses a column: in arithmetic, compared with text, alone, or only inside C().
# Of several uses, the first in this order decides.
Role = Literal["number", "compared", "bare", "category"]

# Every name is the NumPy function that evaluates it. Comparisons and logic give 0.0 or 1.0.
UNARY = (
    *("negative", "absolute", "sign", "floor", "ceil", "logical_not"),
    *("sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
BINARY = (
    *("add", "subtract", "multiply", "divide", "power", "mod", "minimum", "maximum"),
    *("logical_and", "logical_or", *COMPARISONS),
)
ARITY = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | {"where": 3}


@dataclass(frozen=True)
class Variable:
    """A column of the user's table."""

    name: str


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    """A level to compare a category with. Only ever the right side of `equal` or `not_equal`."""

    value: str


@dataclass(frozen=True)
class Call:
    """One of the functions in `ARITY`."""

    function: str
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class UserCall:
    """A function that the user handed over through `env`."""

    function: str
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class Spline:
    """One column of a `bs` or `cr` basis, or what `piecewise` adds at a break.

    `knots` includes both boundaries. `constraint` is `cr`'s centring constraint, if it has one.
    A `piecewise` atom has one inner knot k. It is max(x - k, 0), or at degree 0 the step x >= k.
    """

    function: Literal["bs", "cr", "piecewise"]
    arguments: tuple["Expression"]
    knots: tuple[float, ...]
    column: int
    degree: int = 3
    include_intercept: bool = False
    constraint: tuple[float, ...] | None = None


Expression = Variable | Number | Text | Call | UserCall | Spline


def call(function: str, *arguments: Expression | float) -> Call:
    """Plain numbers become `Number`s."""
    parts = (Number(float(a)) if isinstance(a, int | float) else a for a in arguments)
    return Call(function, tuple(parts))


def past_break(atom: Spline) -> Call:
    """Write a `piecewise` atom in ordinary functions."""
    (x,), place = atom.arguments, atom.knots[1]
    if not atom.degree:
        return Call("greater_equal", (x, Number(place)))
    past = Call("subtract" if place > 0 else "add", (x, Number(abs(place)))) if place else x
    return Call("maximum", (past, Number(0.0)))


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield the expression and all its parts, left to right."""
    yield expression
    if isinstance(expression, Call | UserCall | Spline):
        for argument in expression.arguments:
            yield from walk(argument)


def substituted(node: Expression, swap: Callable[[Any], Expression | None]) -> Expression:
    """Replace each outermost part for which `swap` gives another."""
    if (other := swap(node)) or isinstance(node, Variable | Number | Text):
        return other or node
    arguments = tuple(substituted(argument, swap) for argument in node.arguments)
    return replace(node, arguments=arguments)  # type: ignore[arg-type]


def variables(expression: Expression) -> tuple[str, ...]:
    """Return the columns that an expression reads, in order of appearance."""
    return tuple(dict.fromkeys(p.name for p in walk(expression) if isinstance(p, Variable)))
