"""Derivatives of atoms such as `log(x)`, as expressions that the design's interpreter evaluates.

SymPy's derivatives are for reading. Evaluating them would mean generating code from users' names,
and they know nothing of splines or of the user's own functions.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from polysym.algebra.expression import (
    Call,
    Expression,
    Number,
    Spline,
    UserCall,
    Variable,
    variables,
)
from polysym.errors import FormulaError, ModelError
from polysym.formula.evaluate import LOGICAL, Scope, evaluate
from polysym.formula.spec import Spec
from polysym.formula.splines import spline_values

ZERO, ONE = Number(0.0), Number(1.0)
STEPS = LOGICAL | {"sign", "floor", "ceil"}


def call(function: str, *arguments: Expression) -> Expression:
    return Call(function, arguments)


def _plus(a: Expression, b: Expression) -> Expression:
    return b if a == ZERO else a if b == ZERO else call("add", a, b)


def _times(a: Expression | float, b: Expression) -> Expression:
    a = Number(a) if isinstance(a, int | float) else a
    if ZERO in (a, b):
        return ZERO
    return b if a == ONE else a if b == ONE else call("multiply", a, b)


def _raised(base: Expression, exponent: float) -> Expression:
    return call("power", base, Number(exponent)) if exponent else ONE


def _quadric(constant: float, sign: float, u: Expression, exponent: float) -> Expression:
    return _raised(_plus(Number(constant), _times(sign, _raised(u, 2))), exponent)


_RULES: dict[str, Callable[[Expression], Expression]] = {
    "negative": lambda u: Number(-1.0),
    "absolute": partial(call, "sign"),
    "sqrt": lambda u: _times(0.5, _raised(u, -0.5)),
    "cbrt": lambda u: _times(1 / 3, _raised(call("cbrt", u), -2)),
    "exp": partial(call, "exp"),
    "expm1": partial(call, "exp"),
    "log": lambda u: _raised(u, -1),
    "log2": lambda u: _times(1 / math.log(2), _raised(u, -1)),
    "log10": lambda u: _times(1 / math.log(10), _raised(u, -1)),
    "log1p": lambda u: _raised(_plus(ONE, u), -1),
    "sin": partial(call, "cos"),
    "cos": lambda u: _times(-1, call("sin", u)),
    "tan": lambda u: _raised(call("cos", u), -2),
    "sinh": partial(call, "cosh"),
    "cosh": partial(call, "sinh"),
    "tanh": lambda u: _raised(call("cosh", u), -2),
    "arcsin": lambda u: _quadric(1, -1, u, -0.5),
    "arccos": lambda u: _times(-1, _quadric(1, -1, u, -0.5)),
    "arctan": lambda u: _quadric(1, 1, u, -1),
    "arcsinh": lambda u: _quadric(1, 1, u, -0.5),
    "arccosh": lambda u: _quadric(-1, 1, u, -0.5),
    "arctanh": lambda u: _quadric(1, -1, u, -1),
}


class Derivatives:
    """Differentiates a model's atoms by one variable.

    A spline or a user's function is replaced by a polynomial stand-in that can be differentiated.
    `held` gives the other inputs of a user's function, and `span` the range of the stand-in.
    """

    def __init__(
        self, spec: Spec, variable: str, held: Mapping[str, float], span: tuple[float, float]
    ) -> None:
        self.variable, self._held, self._span = variable, held, span
        self._functions = dict(spec.functions)
        self.scope = Scope(spec.inputs, self._functions)
        self._stand_ins: dict[str, tuple[Callable[..., np.ndarray], int]] = {}
        self._chains = [[atom] for atom in spec.atoms]

    def of_atom(self, atom: int, order: int) -> list[Expression]:
        """Return an atom and its derivatives up to `order`, without those that are zero."""
        chain = self._chains[atom]
        while len(chain) <= order and chain[-1] != ZERO:
            chain.append(self._derivative(chain[-1]))
        return [link for link in chain[: order + 1] if link != ZERO]

    def _derivative(self, node: Expression) -> Expression:
        if self.variable not in variables(node):
            return ZERO
        d = self._derivative
        match node:
            case Variable():
                return ONE
            case Spline(_, (u,)):
                return _times(self._stand_in(_spline_pieces(node), 1, u), d(u))
            case UserCall(name, (u,)) if name in self._stand_ins:
                curve, order = self._stand_ins[name]
                return _times(self._stand_in(curve, order + 1, u), d(u))
            case UserCall():
                return self._stand_in(self._interpolated(node), 1, Variable(self.variable))
            case Call(name, _) if name in STEPS:
                return ZERO
            case Call(name, (u,)):
                return _times(_RULES[name](u), d(u))
            case Call("add", (u, v)):
                return _plus(d(u), d(v))
            case Call("subtract", (u, v)):
                return _plus(d(u), _times(-1, d(v)))
            case Call("multiply", (u, v)):
                return _plus(_times(d(u), v), _times(u, d(v)))
            case Call("divide", (u, v)):
                return d(_times(u, _raised(v, -1)))
            case Call("power", (u, Number(power))):
                return _times(_times(power, _raised(u, power - 1)), d(u))
            case Call("power", (u, v)):
                lower = call("power", u, _plus(v, Number(-1.0)))
                by_exponent = _times(_times(node, call("log", u)), d(v))
                return _plus(_times(_times(v, lower), d(u)), by_exponent)
            case Call("mod", (u, v)):
                return _plus(d(u), _times(_times(-1, call("floor", call("divide", u, v))), d(v)))
            case Call("minimum" | "maximum" as name, (u, v)):
                test = call("less" if name == "minimum" else "greater_equal", u, v)
                return call("where", test, d(u), d(v))
            case Call("where", (test, u, v)):
                return call("where", test, d(u), d(v))
        raise TypeError(node)

    def _stand_in(self, curve: Callable[..., np.ndarray], order: int, u: Expression) -> Expression:
        name = f"derivative {len(self._stand_ins)}"  # no function of a formula has a space
        self._stand_ins[name] = curve, order
        self._functions[name] = partial(curve, nu=order)
        return UserCall(name, (u,))

    def _interpolated(self, node: UserCall) -> Callable[..., np.ndarray]:
        def values(x: np.ndarray) -> np.ndarray:
            inputs = {name: np.full(len(x), value) for name, value in self._held.items()}
            return evaluate(node, {**inputs, self.variable: x}, self.scope)

        if not {self.variable, *self._held} >= set(variables(node)):
            raise ModelError(
                f"{node.function}() from env can be differentiated only with its other arguments "
                "held. Give them in at=."
            )
        low, high = self._span
        for margin, degree in product(((high - low) / 2, 0.0), (32, 128, 512, 2048)):
            with suppress(FormulaError):  # it may refuse to go beyond the data
                series = Chebyshev.interpolate(values, degree, (low - margin, high + margin))
                size = np.abs(series.coef).max()
                noise = 2e-15 * degree * size
                # A margin in which the function explodes would swamp the data's own range.
                tame = size <= 1e3 * np.abs(values(np.linspace(low, high, 33))).max()
                if tame and np.abs(series.coef[-degree // 4 :]).max() <= noise:
                    return partial(_series_derivative, series.trim(noise))
        raise ModelError(
            f"{node.function}() from env is not smooth over the range of {self.variable!r}, so its "
            "slope cannot be found. Write it in the formula with NumPy's functions, such as "
            "np.maximum and np.where."
        )


def _series_derivative(series: Any, x: np.ndarray, nu: int) -> np.ndarray:
    low, high = series.domain
    return np.where((low <= x) & (x <= high), series.deriv(nu)(x), np.nan)


def _spline_pieces(spline: Spline) -> Callable[..., np.ndarray]:
    """Recover a spline's polynomial between each pair of knots from its values there."""
    from scipy.interpolate import PPoly

    knots = np.unique(spline.knots)
    if straight_ends := spline.function == "cr":
        knots = np.array([2 * knots[0] - knots[-1], *knots, 2 * knots[-1] - knots[0]])
    pieces = np.zeros((spline.degree + 1, len(knots) - 1))
    for piece, (start, width) in enumerate(zip(knots, np.diff(knots), strict=False)):
        count = 2 if straight_ends and piece in (0, len(knots) - 2) else spline.degree + 1
        x = start + width * (np.arange(count) + 0.5) / count
        shape = np.linalg.solve(np.vander((x - start) / width), spline_values(spline, x))
        pieces[-count:, piece] = shape / width ** np.arange(count)[::-1]
    return PPoly(pieces, knots)
