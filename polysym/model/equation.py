"""Equations as users hold them. SymPy loads when an expression is first asked for."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

from polysym.algebra.monomial import degree
from polysym.algebra.sparse import CONSTANT, Key, standard_order
from polysym.present.equation.notation import Names
from polysym.present.equation.output import ARTICLE_WIDTH, as_latex, as_text, length_notes
from polysym.present.equation.printed import Printed, clock_notes, compose
from polysym.present.equation.source import FittedPolynomial
from polysym.present.names import Dialect, math_text

if TYPE_CHECKING:
    import sympy

_NOTEBOOK_WIDTH = 480


class Printable:
    """The vocabulary and printing that equations and written polynomials share.

    The vocabulary describes the standard form at full precision, whichever form is printed.
    """

    _printed: Printed

    @property
    def form(self) -> str:
        """The form that is printed; never "auto"."""
        return self._printed.form

    @property
    def digits(self) -> int | None:
        """The significant digits that are printed; None if no number is rounded."""
        return self._printed.digits

    @property
    def degree(self) -> int:
        """The highest total power. A function such as `log(x)` counts as a variable."""
        return max((degree(monomial) for monomial, _ in self._printed.terms), default=0)

    @property
    def terms(self) -> list[sympy.Expr]:
        """Each term with its coefficient, highest degree first."""
        return self._symbolic(sorted(self._printed.terms, key=standard_order))

    @cached_property
    def expr(self) -> sympy.Expr:
        """The sum of `terms`, over plain `Symbol`s, or those that a `Polynomial` was given."""
        import sympy

        return sympy.Add(*self.terms)

    @property
    def leading_term(self) -> sympy.Expr:
        """The first of `terms`."""
        return self._symbolic([self._leading])[0]

    @property
    def _leading(self) -> Key:
        return min(self._printed.terms, key=standard_order, default=CONSTANT)

    def _coefficient(self, key: Key) -> sympy.Expr:
        from polysym.present.equation.symbolic import as_float

        return as_float(self._printed.terms.get(key, Fraction(0)))

    def _symbolic(self, keys: list[Key]) -> list[sympy.Expr]:
        from polysym.present.equation.symbolic import symbolic_terms

        return symbolic_terms(self._printed.spec, [(key, self._coefficient(key)) for key in keys])

    def pretty(self) -> str:
        """Return Unicode text, with superscripts."""
        return as_text(self._printed, "unicode")

    def latex(
        self,
        width: float | None = ARTICLE_WIDTH,
        *,
        dialect: Dialect = "portable",
        environment: str | None = None,
    ) -> str:
        """Return math-mode content that needs only amsmath, in rows of at most `width` points.

        `dialect="unicode"` keeps scripts that pdflatex lacks, and `"mathtext"` gives one line for
        matplotlib. `environment="align*"` gives a whole display that can break across pages.
        """
        return as_latex(self._printed, width, dialect, environment)

    def __str__(self) -> str:
        return as_text(self._printed)

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        printed, latex = self._printed, self.latex(_NOTEBOOK_WIDTH, dialect="unicode")
        if notes := clock_notes(printed.spec, printed.terms, printed.names):
            rows = "\\\\\n".join([latex, *(math_text(note, "unicode") for note in notes)])
            latex = f"\\begin{{gathered}}\n{rows}\n\\end{{gathered}}"
        return f"$${latex}$$"


class Equation(Printable):
    """A fit's equation. What is printed, typed back in, gives the fit.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> equation = ps.fit("y ~ x + x**2", data).equation()
    >>> equation
    y = 0.5893*x**2 - 1.982*x + 5.268
    >>> print(equation.pretty())
    y = 0.5893 x² − 1.982 x + 5.268
    """

    def __init__(
        self,
        source: FittedPolynomial,
        digits: int | None = None,
        form: str = "auto",
        names: Names | None = None,
    ) -> None:
        self._source = source
        self._printed = compose(source, digits, form, names)

    @property
    def leading_coefficient(self) -> float:
        """The coefficient of `leading_term`."""
        return float(self._coefficient(self._leading))

    @property
    def constant(self) -> float:
        """The term with no variable and no indicator."""
        return float(self._coefficient(CONSTANT))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences to show with the equation: why it is centred, its symbols, its length."""
        return (*self._printed.notes, *length_notes(self._printed))

    def code(
        self,
        language: str,
        *,
        name: str = "predict",
        cells: Mapping[str, str] | None = None,
        dialect: str | None = None,
    ) -> str:
        """Return the fit as `python`, `r`, `c`, `js`, `sql` or `excel`, at full precision.

        `name` is the function's name. For Excel, `cells` maps each column to its cell. For SQL,
        `dialect` is "sqlite" (the default), "duckdb", "postgresql", "mysql" or "mariadb".
        """
        from polysym.present.code.export import export_fit

        return export_fit(self._source, language, name, cells, dialect)
