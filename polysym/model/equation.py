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
        """The form that is printed; never "auto".

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]}).equation().form
        'standard'
        """
        return self._printed.form

    @property
    def digits(self) -> int | None:
        """The significant digits that are printed; None if no number is rounded.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]}).equation().digits
        4
        """
        return self._printed.digits

    @property
    def degree(self) -> int:
        """The highest total power. A function such as `log(x)` counts as a variable.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).degree
        2
        """
        cut = stretches(self._printed.spec)
        return max((degree(without(m, cut)) for m, _ in self._printed.terms), default=0)

    @property
    def terms(self) -> list[sympy.Expr]:
        """Each term with its coefficient, highest degree first, and then any absorbed effects.

        They are SymPy expressions in plain powers at full precision, whichever form is printed.
        A spline or a `piecewise` term is one `Piecewise`.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).terms
        [3*x**2, -2*x, 5]
        """
        spec, terms = self._printed.spec, self._printed.terms
        if stretches(spec):  # each `Piecewise` is one term
            whole = sympy.Add.make_args(arrange(spec, terms, "standard", {})[0].right)
            return list(map(evaluator(spec), [*whole, *effect_terms(spec)]))
        own = self._symbolic(sorted(terms, key=standard_order))
        return [*own, *map(evaluator(spec), effect_terms(spec))]

    @cached_property
    def expr(self) -> sympy.Expr:
        """The sum of `terms`, in plain symbols, or those that a `Polynomial` was given.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).expr.diff()
        6*x - 2
        """
        return sympy.Add(*self.terms)

    @property
    def leading_term(self) -> sympy.Expr:
        """The first of `terms`.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.Polynomial([3, -2, 5]).leading_term
        3*x**2
        """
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
        language: Literal["python", "r", "c", "js", "sql", "excel"],
        *,
        name: str = "predict",
        cells: Mapping[str, str] | None = None,
        dialect: Literal["sqlite", "duckdb", "postgresql", "mysql", "mariadb"] | None = None,
        back_transform: Literal["median", "mean"] | None = None,
        dtype: Literal["float64", "float32"] = "float64",
    ) -> str:
        """Return source code that gives the same values, and does not need polysym.

        It has full precision and the columns' own names, whatever is printed. A function's
        arguments are the columns in the formula's order. A name that the language cannot take is
        respelt, and a comment says so. A function from `env` cannot be exported.

        Parameters
        ----------
        language : {"python", "r", "c", "js", "sql", "excel"}
            Python needs NumPy, and C needs C99 and `-lm`. SQL is one expression. Excel is one
            formula, with English names and commas, of at most 8,192 characters.
        name : str, default "predict"
            The function's name.
        cells : dict, optional
            For Excel, each column's reference, such as "B2", "$B$2" or "Data!B2", or a defined
            name. By default they are A2, B2 and so on.
        dialect : {"sqlite", "duckdb", "postgresql", "mysql", "mariadb"}, optional
            For SQL. The default is SQLite's, which needs the math functions of version 3.35. DuckDB
            and PostgreSQL run that too, if there are no dates and the numbers are in numeric
            columns; MySQL stops at it with an error. In PostgreSQL a `BOOLEAN` can be a category,
            but arithmetic needs an integer. MySQL's code suits any `sql_mode` and collation.
        back_transform : {"median", "mean"}, optional
            As in `Fit.predict`, and like it the code undoes any link. For a mean, SQL and Excel
            repeat the polynomial for each point of the smearing, which may pass Excel's limit.
        dtype : {"float64", "float32"}, default "float64"
            For C, "float32" gives a function that uses floats alone, and states its worst error in
            a comment. A `PrecisionWarning` says if that passes a tenth of the residual SD, or for
            a perfect fit 1e-4 of its range. Values past 3.4e38 are refused.

        Returns
        -------
        str
            The code.

        Notes
        -----
        Powers are nested by Horner's rule, and centred where that is more accurate on the fitted
        rows; a high degree in one variable is multiplied out of its roots. If no arrangement comes
        within 1e-10 of the largest fitted value, a `PrecisionWarning` gives the error.

        In single precision the powers are also scaled by a power of two. The stated error is a
        bound: the distance from the fit with arguments and constants rounded to floats, plus the
        most that each step's rounding can add, allowing `math.h` 4 units in the last place. It is
        taken on the fitted rows, and on 8,192 points over each group's ranges. Large data, loaded
        models, curves and absorbed effects have only the second.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]})
        >>> print(fit.equation().code("excel"))
        =IF(ISNUMBER(A2), (1.8*A2 + 0.5), NA())
        """
        from polysym.present.code.export import export

        model, scale = (self._printed.spec, self._printed.terms), self._scale(back_transform)
        return export(*model, language, name, cells, dialect, dtype, scale, self._chooser())

    def pretty(self) -> str:
        """Return Unicode text, with superscripts.

        Returns
        -------
        str
            One or more lines.

        Examples
        --------
        >>> import polysym as ps
        >>> print(ps.Polynomial([3, -2, 5]).pretty())
        3 x² − 2 x + 5
        """
        return as_text(self._typeset(latex=False), "unicode")

    def latex(
        self,
        width: float | None = ARTICLE_WIDTH,
        *,
        dialect: Dialect = "portable",
        environment: Literal["align*"] | None = None,
    ) -> str:
        r"""Return LaTeX for math mode, which needs only amsmath.

        Parameters
        ----------
        width : float or None, default 345
            The line width in points, at 10 pt type; at 12 pt, give five sixths of the true width.
            A longer equation breaks between terms, never within a name. None never breaks.
        dialect : {"portable", "unicode", "mathtext"}, default "portable"
            "portable" suits pdflatex, KaTeX and MathJax: Greek and most accented Latin letters
            print, Cyrillic is romanised, and other characters become code points. "unicode" keeps
            every script, for browsers, pandoc and XeLaTeX. "mathtext" is one line for matplotlib,
            to put between dollar signs, with an equation for each stretch of a spline.
        environment : {"align*"}, optional
            Give a whole display that breaks across pages, as an equation of more than 35 rows
            needs. Past 30 rows, a spline then has an equation for each stretch.

        Returns
        -------
        str
            Without `environment`, put it inside `\[ \]`.

        Examples
        --------
        >>> import polysym as ps
        >>> print(ps.Polynomial([3, -2, 5]).latex())
        3\,x^{2} - 2\,x + 5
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
    """A fit's equation, from `Fit.equation`. What is printed, typed back in, gives the fit.

    `str` gives Python syntax with NumPy's function names, in which a name that Python cannot read
    is `Q("flow rate")`. `sympy.sympify` gives an `Eq` over plain `Symbol` objects, in the printed
    form at full precision, so that `lambdify` of its right side gives the fit. `sympy.latex` gives
    `latex(None)`.

    Notes
    -----
    A spline or `piecewise` term is a polynomial for each stretch. Each is centred on a break if
    that saves two digits or more. A break starts the stretch to its right. It is printed in full if
    the curve jumps there or it has at most 7 digits, and is otherwise rounded like a coefficient.
    The first and last stretches have no end, and those of `cr` are straight. Each group or variable
    that a spline is crossed with multiplies cases of its own; two crossed splines have a case for
    each rectangle.

    The forms "errors" and "symbolic" keep the table's columns, such as `bs_0(x)`. So does a model
    that would multiply out to more than about 5,000 terms; its splines cannot then be exported.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ x + x**2", data).equation()
    y = 0.5893*x**2 - 1.982*x + 5.268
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
        spec, lines = self._printed.spec, self._printed.layout()
        left = to_sympy(linked(spec.link and replace(spec.link, of_event=False), spec.response))
        return sympy.Eq(left, right_side(spec, lines), evaluate=False)

    @property
    def leading_coefficient(self) -> float:
        """The coefficient of `leading_term`. An equation in pieces has none.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]}).equation().leading_coefficient
        1.8
        """
        return float(self._coefficient(self._leading))

    @property
    def constant(self) -> float:
        """The term with no variable and no indicator. An equation in pieces has none.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]}).equation().constant
        0.5
        """
        return float(self._coefficient(CONSTANT))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences to show with the equation.

        They say why it is centred, what its symbols mean, the empty cells where it does not hold,
        the units of dates, any loss of precision, and if its LaTeX is longer than a page.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "g": list("abba"), "y": [2, 5, 6, 8]}
        >>> print(*ps.fit("y ~ x + g", data).equation().notes)
        A condition in brackets, such as g = b, is 1 where it holds and 0 elsewhere.
        """
        return (*self._printed.notes, *length_notes(self._printed))

    def _chooser(self) -> Chooser:
        return Chooser(self._polynomial)
