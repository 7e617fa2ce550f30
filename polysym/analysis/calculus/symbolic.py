"""SymPy differentiates and integrates, for numbers and for printed equations alike.

Its answers are turned back into row-wise expressions, which the formula's interpreter evaluates.
`lambdify` would generate code, and knows neither splines nor the user's own functions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import sympy

from polysym.algebra.expression import (
    UNARY,
    Call,
    Expression,
    Number,
    Spline,
    Variable,
    call,
    variables,
)
from polysym.algebra.sparse import Terms
from polysym.algebra.symbolic import FUNCTIONS, number, to_sympy
from polysym.errors import ModelError
from polysym.formula.evaluate import LOGICAL

STEPS = LOGICAL | {"sign", "floor", "ceil"}
_NAMES = {FUNCTIONS[name]: name for name in UNARY}
_NAMES |= {sympy.Mul: "multiply", sympy.Min: "minimum", sympy.Max: "maximum"}
_T = sympy.Symbol("t", real=True)
_ROUNDING = 1e-13  # the share by which a term may err, as exp(3*x) does before it overflows
_UNDERFLOW = 6e-309  # one over a number that overflowed


class Derivative(NamedTuple):
    """It reads the model's inputs, each variable's `rate`, and the columns named in `opaque`."""

    formula: Expression
    opaque: dict[str, tuple[Expression, int]]  # a spline or a user's function, and an order


def rate(name: str) -> str:
    """Name the input that says how fast a variable moves."""
    return f"\0{name}"


@lru_cache(maxsize=1024)
def atom_derivative(atom: Expression, moving: tuple[str, ...], order: int) -> Derivative | None:
    """Differentiate an atom along a line on which some variables are `moving`; None for zero."""
    derivative, parts = _differentiated(atom, moving, order)
    opaque: dict[str, tuple[Expression, int]] = {}

    def known(node: sympy.Basic) -> Expression | None:
        if node.is_Symbol:
            return parts[int(node.name)]
        if isinstance(node, _Where):
            return call("where", *(from_sympy(known, part) for part in node.args))
        if isinstance(node, _Opaque):
            name = "\0\0{} {}".format(*node.args)
            opaque[name] = parts[node.args[0]], int(node.args[1])
            return Variable(name)
        return parts[node.args[0]] if isinstance(node, _Part) else None

    if derivative == 0:
        return None
    formula = from_sympy(known, derivative)
    if derivative.has(sympy.Add):
        # Near an asymptote its terms cancel or overflow, and what is left may have either sign.
        error = call("multiply", Number(_ROUNDING), _uncancelled(formula))
        is_noise = call("less", call("absolute", formula), error)
        formula = call("where", is_noise, Number(0.0), formula)
    return Derivative(formula, opaque)


def _uncancelled(formula: Expression) -> Expression:
    """Return the size that a formula would have if all its terms had one sign."""
    match formula:
        case Call("add" | "subtract" | "multiply" as name, operands):
            return call("multiply" if name == "multiply" else "add", *map(_uncancelled, operands))
        case Call("where", (test, *branches)):
            return call("where", test, *map(_uncancelled, branches))
    return call("add", call("absolute", formula), Number(_UNDERFLOW / _ROUNDING))


class _Part(sympy.Function):
    """A numbered part of an atom, and its definition, which only the chain rule may open.

    SymPy would write exp(x - 2000.5) as 1e-869*exp(x), and log1p(x) as log(1 + x). Wrapped, a
    part is evaluated as the user wrote it, and keeps its digits.
    """

    is_real = True

    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        return sympy.S.One


class _Opaque(sympy.Function):
    """A part that SymPy cannot see into: its number, an order of derivative and its argument."""

    def fdiff(self, argindex: int = 3) -> sympy.Expr:
        part, order, argument = self.args
        return self.func(part, order + 1, argument)


class _Where(sympy.Function):
    """NumPy's `where`. A `Piecewise` would rewrite its conditions."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        test, *branches = self.args
        return self.func(test, *(branch.diff(symbol) for branch in branches))


@lru_cache(maxsize=1024)
def _differentiated(
    atom: Expression, moving: tuple[str, ...], order: int
) -> tuple[sympy.Expr, list[Expression]]:
    """Return a derivative by the distance along the line, and the parts that it numbers."""
    if not order:
        numbers: dict[Expression, int] = {}
        return _along_line(moving, numbers, atom), list(numbers)
    lower, parts = _differentiated(atom, moving, order - 1)
    derivative = _between_corners(sympy.diff(lower, _T))
    # As SymPy writes them, tanh's slope cancels in its tails, and some slopes are 0/0 at 0.
    safer = {1 - f**2: sympy.cosh(*f.args) ** -2 for f in derivative.atoms(sympy.tanh)}
    safer |= {f**2: sympy.S.One for f in derivative.atoms(sympy.sign)}
    return sympy.powsimp(derivative.xreplace(safer), combine="exp"), parts


def _along_line(
    moving: tuple[str, ...], numbers: dict[Expression, int], node: Expression
) -> sympy.Expr:
    """Write a part as a function of the distance. One that is level between jumps is a symbol."""
    inner, own = partial(_along_line, moving, numbers), numbers.setdefault(node, len(numbers))
    if set(moving).isdisjoint(variables(node)) or (type(node) is Call and node.function in STEPS):
        return sympy.Symbol(str(own), real=True)
    match node:
        case Variable(name):
            definition = inner(Variable(rate(name))) * _T
        case Call("power", (base, Number(exponent))):
            definition = inner(base) ** number(exponent)
        case Call("exp", (exponent,)):  # bare, it cancels against its own derivatives exactly
            return sympy.exp(inner(exponent))
        case Call("where", (test, a, b)):
            definition = _Where(inner(test), inner(a), inner(b))
        case Call("minimum" | "maximum" as name, (a, b)):  # at a tie, SymPy takes half of each
            test = call("less" if name == "minimum" else "greater_equal", a, b)
            definition = inner(call("where", test, a, b))
        case Call("mod", (a, b)):  # SymPy leaves its derivative undone
            definition = inner(a) - inner(b) * inner(call("floor", call("divide", a, b)))
        case Call(name, arguments):
            definition = FUNCTIONS[name](*map(inner, arguments))
        case Spline(_, (argument,)):
            definition = _Opaque(own, 0, inner(argument))
        case _:
            definition = _Opaque(own, 0, _T)
    return _Part(own, definition)


def _between_corners(derivative: sympy.Expr) -> sympy.Expr:
    return derivative.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)


def transformed(
    atoms: Sequence[Expression], terms: Terms, variable: str, order: int
) -> tuple[tuple[Expression, ...], Terms]:
    """Differentiate a polynomial in atoms of one variable, term by term so that it stays exact.

    Order -1 integrates it, and 0 multiplies its atoms out. The result has atoms of its own.
    """
    x = sympy.Dummy(real=True)
    bases = [to_sympy(atom).xreplace({sympy.Symbol(variable): x}) for atom in atoms]
    convert = partial(from_sympy, {x: Variable(variable)}.get)
    places: dict[Expression, int] = {}
    result: Terms = defaultdict(Fraction)
    for (monomial, indicators), value in terms.items():
        term = sympy.Mul(*(bases[a] ** p for a, p in monomial))
        if order:
            term = sympy.diff(term, x, order) if order > 0 else sympy.integrate(term, x)
        expand = sympy.expand_mul if order else sympy.expand
        for part in sympy.Add.make_args(expand(_between_corners(term))):
            amount, product = part.as_independent(x, as_Add=False)
            try:
                powers = [
                    (places.setdefault(convert(b), len(places)), p) for b, p in _powers(product)
                ]
            except NotImplementedError:
                raise no_formula(order) from None
            exact = amount if amount.is_Rational else sympy.Rational(amount.evalf(40))
            result[tuple(sorted(powers)), indicators] += value * Fraction(exact.p, exact.q)
    return tuple(places), result


def no_formula(order: int) -> ModelError:
    result, cure = ("derivative", "slope") if order > 0 else ("antiderivative", "integral")
    return ModelError(
        f"This curve's {result} has no formula in the functions that an equation can hold. "
        f"Use {cure}() for its values."
    )


def _powers(product: sympy.Expr) -> Iterator[tuple[sympy.Expr, int]]:
    for factor in sympy.Mul.make_args(product):
        if factor.is_Pow and factor.exp.is_Integer:
            yield factor.base ** sympy.sign(factor.exp), abs(int(factor.exp))
        elif not factor.is_number:
            yield factor, 1


def from_sympy(known: Callable[[sympy.Basic], Expression | None], node: sympy.Basic) -> Expression:
    """Translate back, given the `known` leaves. Raises NotImplementedError for a stranger."""
    convert = partial(from_sympy, known)
    if leaf := known(node):
        return leaf
    if node.is_number and node.is_real:
        return Number(float(node))
    if node.is_Pow:
        if node.exp.is_negative:
            return call("divide", Number(1.0), convert(node.base**-node.exp))
        if node.exp == sympy.S.Half:
            return call("sqrt", convert(node.base))
        return call("power", *map(convert, node.args))
    if isinstance(node, sympy.Heaviside):
        return call("greater", convert(node.args[0]), Number(0.0))
    if node.is_Add:
        total, *others = node.as_ordered_terms()
        written = convert(total)
        for term in others:
            minus = term.could_extract_minus_sign()
            written = call(
                "subtract" if minus else "add", written, convert(-term if minus else term)
            )
        return written
    if node.func not in _NAMES:
        raise NotImplementedError(node.func)
    parts = [convert(part) for part in node.args]
    if node.is_Mul:
        return reduce(partial(call, "multiply"), [part for part in parts if part != Number(1.0)])
    join = partial(call, _NAMES[node.func])
    return join(*parts) if len(parts) == 1 else reduce(join, parts)
