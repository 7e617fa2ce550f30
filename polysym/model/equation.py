"""Equations as users hold them."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import sympy

from polysym.algebra.monomial import degree
from polysym.algebra.sparse import CONSTANT, Key, standard_order
from polysym.algebra.symbolic import to_sympy
from polysym.analysis.scale import Scale
from polysym.errors import ModelError
from polysym.present.equation.absorbed import effect_terms
from polysym.present.equation.choice import Chooser
from polysym.present.equation.expression import linked
from polysym.present.equation.folding import folded
from polysym.present.equation.forms import arrange, standard
from polysym.present.equation.notation import Names
from polysym.present.equation.output import ARTICLE_WIDTH, as_latex, as_text, length_notes
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.printed import Printed, clock_notes, compose
from polysym.present.equation.stretches import in_stretches, stretches, without
from polysym.present.equation.symbolic import as_float, evaluator, right_side
from polysym.present.names import Dialect, math_text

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
        cut = stretches(self._printed.spec)
        return max((degree(without(m, cut)) for m, _ in self._printed.terms), default=0)

    @property
    def terms(self) -> list[sympy.Expr]:
        """Each term with its coefficient, highest degree first, and then any absorbed effects."""
        spec, terms = self._printed.spec, self._printed.terms
        if stretches(spec):  # each `Piecewise` is one term
            whole = sympy.Add.make_args(arrange(spec, terms, "standard", {})[0].right)
            return list(map(evaluator(spec), [*whole, *effect_terms(spec)]))
        own = self._symbolic(sorted(terms, key=standard_order))
        return [*own, *map(evaluator(spec), effect_terms(spec))]

    @cached_property
    def expr(self) -> sympy.Expr:
        """The sum of `terms`, over plain `Symbol`s, or those that a `Polynomial` was given."""
        return sympy.Add(*self.terms)

    @property
    def leading_term(self) -> sympy.Expr:
        """The first of `terms`."""
        return (
            self.terms[0] if stretches(self._printed.spec) else self._symbolic([self._leading])[0]
        )

    @property
    def _leading(self) -> Key:
        return min(self._printed.terms, key=standard_order, default=CONSTANT)

    def _number(self, value: Fraction) -> sympy.Expr:
        return as_float(value)

    def _coefficient(self, key: Key) -> sympy.Expr:
        if stretches(self._printed.spec):
            raise ModelError(
                "Each stretch of this equation has coefficients of its own. Take them from the "
                "Piecewise in expr."
            )
        return self._number(self._printed.terms.get(key, Fraction(0)))

    def _symbolic(self, keys: list[Key]) -> list[sympy.Expr]:
        spec, terms = self._printed.spec, self._printed.terms
        evaluated = evaluator(spec, self._number)
        return [evaluated(standard(spec, {key: terms.get(key, Fraction(0))}, {})) for key in keys]

    def _typeset(self, latex: bool) -> Printed:
        """The equation as Unicode or LaTeX shows it."""
        return self._printed

    def _chooser(self) -> Chooser | None:
        """What arranges a fit for its data."""
        return None

    def _scale(self, back_transform: str | None) -> Scale | None:
        if back_transform is None:
            return None
        raise ModelError(
            "back_transform= undoes the transform of a fit's response, and this polynomial does "
            "not give the response. Leave it out."
        )

    def code(
        self,
        language: str,
        *,
        name: str = "predict",
        cells: Mapping[str, str] | None = None,
        dialect: str | None = None,
        back_transform: str | None = None,
        dtype: Literal["float64", "float32"] = "float64",
    ) -> str:
        """Return source code that gives the same values, whatever digits are printed.

        Parameters
        ----------
        language : {"python", "r", "c", "js", "sql", "excel"}
        name : str
            The function's name.
        cells : mapping, optional
            For Excel, each column's cell.
        dialect : {"sqlite", "duckdb", "postgresql", "mysql", "mariadb"}, optional
            For SQL. The default is SQLite's.
        back_transform : {"median", "mean"}, optional
            As in `Fit.predict`, and like it the code undoes any link.
        dtype : {"float64", "float32"}
            For C, "float32" gives a function that uses floats alone, and states its worst error in
            a comment. A `PrecisionWarning` says if that passes a tenth of the residual SD, or for
            a perfect fit 1e-4 of its range.

        Returns
        -------
        str

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]})
        >>> print(fit.equation().code("excel"))
        =IF(ISNUMBER(A2), (1.8*A2 + 0.5), NA())
        >>> "float predict(float x)" in fit.equation().code("c", dtype="float32")
        True
        """
        from polysym.present.code.export import export

        model, scale = (self._printed.spec, self._printed.terms), self._scale(back_transform)
        return export(*model, language, name, cells, dialect, dtype, scale, self._chooser())

    def pretty(self) -> str:
        """Return Unicode text, with superscripts."""
        return as_text(self._typeset(latex=False), "unicode")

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
        return as_latex(self._typeset(latex=True), width, dialect, environment)

    def __str__(self) -> str:
        return as_text(self._printed)

    __repr__ = __str__

    def _latex(self, printer: Any) -> str:
        """For `sympy.latex`."""
        return self.latex(None)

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
        polynomial: FittedPolynomial,
        digits: int | None = None,
        form: str = "auto",
        names: Names | None = None,
        centre: Any = None,
        fold: bool = False,
    ) -> None:
        self._polynomial = polynomial = in_stretches(polynomial)
        printed = compose(polynomial, digits, form, names, centre=centre)
        self._printed = folded(printed) if fold else printed

    def _scale(self, back_transform: str | None) -> Scale | None:
        if back_transform is None:
            return self._polynomial.link
        return (self._polynomial.scale or super()._scale)(back_transform)

    def _sympy_(self) -> sympy.Eq:
        """For `sympy.sympify`: the printed form at full precision, in the columns' own names."""
        spec, lines = self._printed.spec, self._printed.lines
        left = to_sympy(linked(spec.link and replace(spec.link, of_event=False), spec.response))
        return sympy.Eq(left, right_side(spec, lines), evaluate=False)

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

    def _chooser(self) -> Chooser:
        return Chooser(self._polynomial)
