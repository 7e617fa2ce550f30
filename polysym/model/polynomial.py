"""A polynomial that the user writes."""

from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any, Literal, get_args

import sympy

from polysym.algebra.expression import Number, Variable
from polysym.algebra.sparse import CONSTANT, Key
from polysym.algebra.written import Variables, own_symbols, read_polynomial
from polysym.formula.spec import Input, Spec
from polysym.model.equation import Printable
from polysym.present.equation.forms import arrange
from polysym.present.equation.notation import Names, known_units, with_units
from polysym.present.equation.printed import Printed, checked_options

_Form = Literal["standard", "ascending", "horner", "vertex", "factored"]


class Polynomial(Printable):
    """A polynomial of your own, printed and exported like a fit's equation.

    `sympy.sympify` gives its `expr`, so `sympy.solve(p, x)` gives its roots.

    Parameters
    ----------
    expr : SymPy expression, NumPy polynomial or sequence
        A sequence has coefficients from the highest power down. The limits are degree 1,000 and
        20,000 terms. `fit.params` is refused: use `fit.equation()`.
    variables : str, Symbol or a list of them, optional
        Names and orders the variables.
    digits : int, optional
        Significant digits. Without it, numbers stay exact.
    form : {"standard", "ascending", "horner", "vertex", "factored"}, default "standard"
        As in `Fit.equation`.
    names, units : dict, optional
        As in `Fit.equation`.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.Polynomial([2, -6, 4], "t", form="factored")
    2*(t - 1)*(t - 2)
    >>> import sympy
    >>> x = sympy.Symbol("x")
    >>> ps.Polynomial(5 + x * (3 * x - 2))
    3*x**2 - 2*x + 5
    """

    def __init__(
        self,
        expr: Any,
        variables: Variables = None,
        *,
        digits: int | None = None,
        form: _Form = "standard",
        names: Names | None = None,
        units: Mapping[str, str] | None = None,
    ) -> None:
        columns, terms = read_polynomial(expr, variables)
        self._symbols = own_symbols(expr, variables)
        inputs, atoms = tuple(map(Input, columns)), tuple(map(Variable, columns))
        spec = Spec("", Number(0.0), "", inputs, atoms, factors=(), columns=())
        names = with_units(names, units)
        digits, spelt = checked_options(spec, digits, form, names, get_args(_Form))
        layout = partial(arrange, spec, terms, spelt, {})
        where = known_units(spec, names)
        self._printed = Printed(
            spec, names or {}, terms, layout(), layout, spelt, digits, (), where
        )

    @property
    def leading_coefficient(self) -> sympy.Expr:
        """The coefficient of `leading_term`.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).leading_coefficient
        3
        """
        return self._coefficient(self._leading)

    @property
    def constant(self) -> sympy.Expr:
        """The term with no variable.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).constant
        5
        """
        return self._coefficient(CONSTANT)

    def _number(self, value: Fraction) -> sympy.Expr:
        """Whole numbers and true fractions stay exact; decimals are floats, as they print."""
        if value.denominator > 1 and 10 ** value.denominator.bit_length() % value.denominator == 0:
            return super()._number(value)
        return sympy.Rational(value.numerator, value.denominator)

    def _symbolic(self, keys: list[Key]) -> list[sympy.Expr]:
        return [term.xreplace(self._symbols) for term in super()._symbolic(keys)]

    def _sympy_(self) -> sympy.Expr:
        return self.expr

    def __eq__(self, other: object) -> bool:
        return self.expr == other.expr if isinstance(other, Polynomial) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.expr)
