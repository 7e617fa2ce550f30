"""An equation as a SymPy expression that keeps the order and the brackets in which it is printed.

Left to evaluate, SymPy would sort the terms and multiply out `2.5*(x - 3)`. So every sum, product
and power here is built with `evaluate=False`. A term is `[-1 *] Coefficient * factors`.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Integer, Mul, Pow, S
from sympy.core.symbol import Str
from sympy.printing.precedence import PRECEDENCE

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
from polysym.algebra.sparse import Indicators
from polysym.formula.evaluate import is_logical
from polysym.formula.spec import Factor, Link
from polysym.present.names import GREEK
from polysym.present.numbers import FULL_DIGITS, round_significant

LONGEST_SUM = 500  # terms
LETTERS = {GREEK[letter][1:]: letter for letter in "βθγαδκλψω"}  # to number coefficients by
_RELATIONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_RELATIONS |= {"equal": "==", "not_equal": "!="}
_OPPOSITES = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}

product = partial(Mul, evaluate=False)
_relation = partial(sympy.Rel, evaluate=False)


class Coefficient(Expr):
    """A term's size, which alone is rounded in print, and perhaps its standard error."""

    is_commutative, is_extended_negative = True, False

    def _hashable_content(self) -> tuple[int]:
        """Each is distinct, or SymPy's cache would compare deeply nested terms by recursion."""
        return (id(self),)

    @property
    def value(self) -> Fraction:
        return Fraction(self.args[0].p, self.args[0].q)


class Parameter(sympy.Symbol):
    """A numbered coefficient, such as `beta_1`."""


class Effect(Expr):
    """A symbol for a value that each level has of its own: a letter, a number and the columns."""

    is_commutative = True

    @property
    def word(self) -> str:
        return self.args[0].name

    def subscript(self, columns: Iterable[str], comma: str) -> str:
        """Write the subscript. Once the letters run out, numbers tell them apart."""
        return comma.join([*columns, *([str(self.args[1] + 1)] if self.args[1] else [])])

    @property
    def name(self) -> str:
        return f"{self.word}_{self.subscript((column.name for column in self.args[2:]), '_')}"


class Operand(Expr):
    """An expression, and the precedence at or below which it takes brackets."""

    is_commutative = True


class Iverson(Expr):
    """1 where a relation holds, and 0 elsewhere."""

    is_commutative = True


class AtLevel(Iverson):
    """The indicator of a factor's level."""


class BareLevel(Str):
    """A level that is a whole number or a truth value, and so takes no quotes."""


class Stretch(Spline):
    """The atom that is 1 from one break up to the next: a B-spline of degree 0."""


class Knot(Expr):
    """A break, and how many more digits it needs than a coefficient does."""

    is_commutative, is_extended_negative = True, False

    def rounded(self, digits: int | None) -> float:
        shown = min((digits or FULL_DIGITS) + int(self.args[1]), FULL_DIGITS)
        return float(round_significant(float(self.args[0]), shown))


class Cases(Expr):
    """A variable, a tuple of its breaks, and what holds on each stretch. A break starts one."""

    is_commutative = True

    def rows(self) -> Iterator[tuple[Expr, list[tuple[Expr, Knot | None, Knot | None]]]]:
        """Yield each polynomial, with every variable's bounds on it."""
        variable, knots, *pieces = self.args
        for piece, ends in zip(pieces, pairwise([None, *knots, None]), strict=True):
            for right, bounds in piece.rows() if isinstance(piece, Cases) else [(piece, [])]:
                yield right, [(variable, *ends), *bounds]


def cases_in(expr: Expr) -> list[Cases]:
    """Return the outermost cases in a sum of terms, from left to right."""
    if isinstance(expr, Cases):
        return [expr]
    return [c for part in expr.args for c in cases_in(part)] if expr.is_Add or expr.is_Mul else []


class Line(NamedTuple):
    """A right side, and the group for which it holds."""

    right: Expr
    group: Indicators = ()


def term(value: Fraction | int, *factors: Expr, std_error: float | None = None) -> Expr:
    size = sympy.Rational(abs(value.numerator), value.denominator)
    coefficient = Coefficient(size, *([] if std_error is None else [sympy.Float(std_error)]))
    return product(*[S.NegativeOne] * (value < 0), coefficient, *factors)


def effect(word: str, columns: Iterable[str], number: int = 0) -> Effect:
    """Return a symbol such as α_country, to stand in a term as `Coefficient(symbol)`."""
    return Effect(Str(word), Integer(number), *map(sympy.Symbol, columns))


def total(terms: Iterable[Expr]) -> Expr:
    return Add(*(list(terms) or [term(0)]), evaluate=False)


def power(base: Expr, exponent: Expr | int) -> Expr:
    return base if exponent == 1 else Pow(base, exponent, evaluate=False)


def centred(atom: Expression, centre: float) -> Expr:
    """Subtract a round number, which is printed in full."""
    base = as_written(atom)
    return total([base, sympy.Float(-centre)]) if centre else base


def is_polynomial(expr: Expr) -> bool:
    """Whether an expression is a term or a sum of terms, and not one of their variables."""
    return any(isinstance(part, Coefficient) for part in Mul.make_args(Add.make_args(expr)[0])[:2])


def is_opaque(call: Expr) -> bool:
    """Whether a function is a spline's column or the user's own, and so has no formula."""
    return hasattr(call, "spline") or hasattr(call, "from_env")


def in_runs(expr: Expr, longest: int = LONGEST_SUM) -> Expr:
    """Bracket a long sum in runs, since parsers recurse once for each term."""
    while len(terms := Add.make_args(expr)) > longest:
        expr = total(term(1, total(terms[i : i + longest])) for i in range(0, len(terms), longest))
    return expr


def at_level(factor: Factor, position: int) -> AtLevel:
    left, level = as_written(factor.expression), factor.levels[position]
    if isinstance(left, Iverson):  # x > 3 is true, or else x <= 3
        (test,) = left.args
        return AtLevel(test if level else _relation(*test.args, _OPPOSITES[test.rel_op]))
    kind = Str if isinstance(level, str) else BareLevel
    right = sympy.Float(level) if isinstance(level, float) else kind(str(level))
    return AtLevel(_relation(left, right, "=="))


def operand(expr: Expr, of: str | None) -> Operand:
    """Bracket `expr` in print unless it binds more tightly than the operation named."""
    return Operand(expr, Integer(PRECEDENCE[of] if of else 0))


def linked(link: Link | None, response: Expression) -> Expression:
    """Return an equation's left side: the response, or a link of its mean or its probability."""
    if link is None:
        return response
    mean: Expression = UserCall("E", (response,))
    if link.of_event:
        event = response if is_logical(response) else Call("equal", (response, Number(1.0)))
        mean = UserCall("P", (event,))
    if link.power is not None:
        known = {0.5: Call("sqrt", (mean,)), -1: Call("divide", (Number(1.0), mean))}
        return known.get(link.power, Call("power", (mean, Number(link.power))))
    rest = Call("subtract", (Number(1.0), mean))
    plain = {"identity": mean, "log": Call("log", (mean,)), "logc": Call("log", (rest,))}
    return plain.get(link.name, UserCall(link.name, (mean,)))


@lru_cache(maxsize=4096)
def as_written(expression: Expression) -> Expr:
    """Translate part of a formula, unsimplified. Functions keep NumPy's names.

    >>> as_written(Call("log2", (Variable("E"),)))
    log2(E)
    """
    match expression:
        case Variable(name):
            return sympy.Symbol(name)
        case Number(value):
            return sympy.Float(float(value))
        case Text(text):
            return Str(text)
        case Stretch(arguments=(x,), knots=knots, column=k):
            tests = [Call("greater_equal", (x, Number(knots[k])))] * (k > 0)
            tests += [Call("less", (x, Number(knots[k + 1])))] * (k + 2 < len(knots))
            return as_written(Call("logical_and", tuple(tests)) if tests[1:] else tests[0])
        case Spline("piecewise"):
            return as_written(past_break(expression))
        case Call("power", (base, Number(value))) if float(value).is_integer():
            return power(operand(as_written(base), "Pow"), operand(Integer(int(value)), None))
    arguments = [as_written(argument) for argument in expression.arguments]
    name, first, last = expression.function, arguments[0], arguments[-1]
    match expression:
        case Spline(column=column):
            function = sympy.Function(f"{name}_{column}", spline=(name, column))
        case UserCall("P") if isinstance(first, Iverson):  # a probability is of the relation itself
            return sympy.Function(name, from_env=True)(*first.args, evaluate=False)
        case UserCall():
            function = sympy.Function(name, from_env=True)
        case Call("add" | "subtract"):
            sign = [S.NegativeOne] * (name == "subtract")
            return total([*Add.make_args(first), product(*sign, operand(last, "Add"))])
        case Call("negative"):
            return product(S.NegativeOne, operand(first, "Add"))
        case Call("multiply" | "divide"):
            right = power(operand(last, "Mul"), -1 if name == "divide" else 1)
            return product(operand(first, "Add"), right)
        case Call("power"):
            return power(operand(first, "Pow"), last)
        case Call() if name in _RELATIONS:
            return Iverson(_relation(first, last, _RELATIONS[name]))
        case _:
            function = sympy.Function(name)
    return function(*arguments, evaluate=False)
