"""A fit's equation, plots, report and file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from polysym.model.results import Results

if TYPE_CHECKING:
    import sympy
    from matplotlib.axes import Axes

    from polysym.model.equation import Equation
    from polysym.present.equation.printed import Form
    from polysym.present.summary import Summary


class Publishing(Results):
    """The members of `Fit` that write or draw it. Each imports its printers when first called."""

    @cached_property
    def expr(self) -> sympy.Expr:
        """The right-hand side in SymPy, in plain powers at full precision.

        It is for algebra. Powers of large numbers cancel, so predict with `predict`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).expr.diff("x").n(4)
        1.179*x - 1.982
        """
        from polysym.present.equation.polynomial import fitted_polynomial
        from polysym.present.equation.symbolic import expression

        return expression(fitted_polynomial(self._fitted))

    def equation(
        self,
        digits: int | None = None,
        form: Form = "auto",
        names: Mapping[str, Any] | None = None,
        *,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
        fold: bool = False,
    ) -> Equation:
        r"""Return the equation, as text, Unicode, LaTeX, SymPy and code.

        Parameters
        ----------
        digits : int, optional
            Significant digits, from 1 to 17. By default the fewest, at least 4, at which the text
            stays within 1% of the residual standard deviation on every fitted row. Too few give a
            `PrecisionWarning`.
        form : str, default "auto"
            - `"auto"`: on the formula's own centres, or else standard unless that needs over 12
              digits.
            - `"standard"`, `"ascending"`: plain powers, from the highest or from the lowest.
            - `"centred"`: powers of `x - c`, for up to 20,000 terms.
            - `"horner"`: nested, as in `(a*x + b)*x + c`.
            - `"vertex"`, `"factored"`: for a quadratic, and for any degree, in one variable. Each
              group gets its own equation.
            - `"groups"`: an equation for each of up to 1,000 groups, but none for an empty cell.
            - `"symbolic"`: `beta_0 + beta_1*x`, numbered as in `params`, without terms that a
              penalty zeroed; `theta` if a column has such a name.
            - `"errors"`: the table's coefficients, with standard errors beneath.

            `"ascending"`, `"horner"` and `"groups"` are centred if they would need over 12 digits.
        names : dict, optional
            Display names by column. A value is plain text unless it is a SymPy symbol, one LaTeX
            letter with an accent or subscript (`r"\theta"`, `r"\hat{y}"`, `"T_c"`), or LaTeX
            between dollar signs, which is used as it stands.
        units : dict, optional
            Units by column, as plain text. They go to a "where" line, axes and headings, and
            convert nothing. A fit to astropy or pint quantities uses theirs by default, and `""`
            hides one.
        centre : number, date or dict, optional
            Writes powers of `x - centre`: a value for the only variable, or a dict such as
            `{"t": 20, "log(p)": 1}`. It applies to the forms `"auto"`, `"centred"`, `"ascending"`,
            `"horner"` and `"groups"`.
        fold : bool, default False
            Whether a category of over 10 levels becomes a symbol: α shifts the curve, β and so on
            multiply a term, and f is a whole polynomial. Forms with an equation for each group do
            not fold.

        Returns
        -------
        Equation
            Typed back in, it gives the fitted values.

        Notes
        -----
        Large data are checked on a sample that holds the extremes, against a tighter bound. A
        perfect or saturated fit is held to about 1e-12 of its range, and terms that are only
        rounding noise are left out. A loaded model prints as its fit did, and checks fewer `digits`
        on a grid over the ranges. The grid also sets the digits of `"groups"` and `"vertex"` past
        20 groups, and of `"factored"` past 12 roots. A number takes a power of ten below 0.0001 and
        above a million.

        Groups whose ranges lie far apart each get their own centre. From about degree 40, a fit in
        one variable is factored. A `PrecisionWarning` also comes if `"standard"` is asked for where
        the default is centred, or if no digits can carry the fit in the chosen form. With several
        variables and a very distant value, that can be every form.

        Each term keeps its written centre, and a divisor goes into the coefficient. The mean in
        `center(x)` is rounded like a coefficient, and `standardize(x)` is multiplied out. A written
        centre that needs over 12 digits gives way to a round one, with a note.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> print(ps.fit("y ~ x + x**2", data).equation(form="vertex", names={"x": "t"}))
        y = 0.5893*(t - 1.682)**2 + 3.601
        """
        from polysym.model.equation import Equation
        from polysym.present.equation.notation import with_units
        from polysym.present.equation.polynomial import fitted_polynomial

        names = with_units(names, units)
        return Equation(fitted_polynomial(self._fitted), digits, form, names, centre, fold)

    def plot(
        self,
        ax: Any = None,
        *,
        x: str | Sequence[str] | None = None,
        by: Any = None,
        at: Mapping[str, Any] | None = None,
        band: Literal["confidence", "prediction", "both"] | None = "confidence",
        alpha: float = 0.05,
        xlim: tuple[Any, Any] | None = None,
        equation: bool = True,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        points: bool | Literal["binned"] = True,
        bins: int | None = None,
        residuals: bool = False,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> Any:
        """Draw the data, curve, band, equation and R², with a panel for each variable.

        Parameters
        ----------
        ax : Axes, list of Axes, Figure or SubFigure, optional
            One axes is divided if there are several panels, a list gets a panel on each, and a
            figure has panels added to it. By default, a new pyplot figure.
        x : str or list of str, optional
            The variables that get a panel; by default all, up to 16.
        by : str, list of str, dict or False, optional
            What gets the colours, as in `Fit.curve`, up to 40 curves. By default the first category
            with at most ten levels, or else the first 0/1 variable. With numbers, each row goes to
            the curve of the nearest value.
        at : dict, optional
            Values at which to hold other predictors, as in `Fit.curve`. The points are then partial
            residuals. If a held group has a shape of its own, only its rows are drawn.
        band : {"confidence", "prediction", "both"} or None, default "confidence"
            A weighted fit's prediction band follows a weight expression in the predictors, and is
            otherwise for the mean weight.
        alpha : float, default 0.05
            The bands have level `1 - alpha`.
        xlim : tuple, optional
            The stretch to draw, as dates for a date. Beyond the data it is shaded.
        equation : bool, default True
            Whether to write the equation and R². An equation of over four rows or 24 terms is left
            out, and in it a category of over four levels is a symbol.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.
        points : bool or "binned", default True
            Whether to draw the rows, or only the means of bins.
        bins : int, optional
            Draws the means of this many bins over the points; by default n^0.4, at most 25. They
            are added unasked above 4,000 rows, and from 40 rows if the response has two values.
            Bins hold equal shares of a group's rows, keep equal values together and never straddle
            a jump. Their means use the fit's weights and every row.
        residuals : bool, default False
            Whether to add a strip of residuals beneath each panel.
        back_transform : {"median", "mean"}, optional
            Draws a response such as `log(y)` on its own scale, as in `Fit.predict`. Bins are
            averaged on the fitted scale and then mapped; R² and residuals stay on it.

        Returns
        -------
        Axes or array of Axes
            The panels, or with `residuals` the pair `panels, strips`.

        Notes
        -----
        Each group's curve covers its own range. A category without the colours gets a panel of
        estimates and intervals, which are hollow outside the data. Points are sized by weight. A
        loaded fit has no points, and a penalised or saturated one no band.

        A fit with a family is drawn on the response's scale. Each residual is rescaled from its
        row's mean to the curve's, so counts are shown at the held exposure. Where other variables
        are held, a yes/no response is drawn in bins only.

        Past 4,000 rows, one real point stands for each cell of a fine grid, more opaque where there
        are more, so no outlier is lost; in PDF and SVG they are rasterised. A file or Dask frame
        too large to hold shows a sample and the 200 largest residuals. That takes one pass, and the
        binned means another.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).plot(band="both").figure.savefig("fit.png")
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.fit import plot_fit

        shown = (equation, with_units(names, units), points, bins, residuals, back_transform)
        return plot_fit(self._fitted, ax, x, by, at, band, alpha, xlim, *shown)

    def plot_observed(
        self,
        ax: Axes | None = None,
        *,
        new: Any = None,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> Axes:
        """Draw observed against predicted values.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        new : table, optional
            Rows to draw in place of the fitted ones. Those outside the fitted data are marked.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.
        back_transform : {"median", "mean"}, optional
            As in `Fit.predict`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> ax = fit.plot_observed()
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.observed import plot_observed

        return plot_observed(self._fitted, ax, new, with_units(names, units), back_transform)

    def plot_path(
        self,
        ax: Axes | None = None,
        *,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> Axes:
        """Draw a penalised fit's coefficients against alpha.

        At a fixed alpha the path is worked out now, which needs the fitted rows.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.fit("y ~ x + x**2", data, method=ps.Ridge()).plot_path()
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.methods import plot_path

        return plot_path(self._fitted, ax, with_units(names, units))

    def plot_validation(
        self,
        ax: Axes | None = None,
        *,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> Axes:
        """Draw a penalised fit's cross-validated error against alpha.

        At a fixed alpha the errors are worked out now, which needs the fitted rows.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.fit("y ~ x + x**2", data, method=ps.Ridge()).plot_validation()
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.methods import plot_validation

        return plot_validation(self._fitted, ax, with_units(names, units))

    def plot_loss(self, ax: Axes | None = None) -> Axes:
        """Draw the loss of gradient descent by iteration.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.fit("y ~ x", data, method=ps.GradientDescent()).plot_loss()
        """
        from polysym.present.plots.methods import plot_loss

        return plot_loss(self._fitted, ax)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the equation, coefficients, statistics and findings as text.

        Parameters
        ----------
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        str
            It prints without quotes. It names rows by their positions, from 0.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.summary()
        Fit of y ~ x
        ...
        """
        from polysym.present.summary import Summary, render

        return Summary(render(self._fitted, "text", alpha))

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        alpha: float = 0.05,
        row_labels: bool = False,
        whole_equation: bool = False,
    ) -> None:
        """Write the whole analysis as one document, for a reader who has never seen Python.

        Parameters
        ----------
        path : str or path
            Its suffix chooses the format: `.html`, `.md`, `.tex`, `.pdf` (which needs pdflatex) or
            `.docx` (which needs pandoc).
        title : str, optional
            Plain text. By default it names the variables.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.
        alpha : float, default 0.05
            Sets the level of every interval and test.
        row_labels : bool, default False
            Whether to name rows by the table's index, which may hold people's names. By default
            they are named by position, from 0, as `data.iloc` takes it.
        whole_equation : bool, default False
            Whether to write out a category of many levels, in place of one symbol.

        Notes
        -----
        The summary covers up to six variables, and an effect in each of up to four groups. Tests by
        term need interactions and at most 30 terms. Lack of fit needs classical errors, and
        replicates that are not copied rows. Penalised, saturated and perfect fits have no intervals
        or tests. They have no residual tests or plots, and nor do robust fits, loaded ones and
        those too large to hold. A loaded fit also has no points, no sections of an experiment and,
        with `cov`, no tests by degree.

        A calibration is a least-squares fit to one variable that is not a date or year. It is
        monotone, has R² of 0.95 or more, and a typical reading places x to within 15% of its range.
        Round readings get the limits of `Curve.solve`; with `cov`, or unknown weights, these allow
        for the curve alone, and say so. Without `cov`, up to 20 levels that start under a quarter
        of the highest also get the standards, limits and valid range.

        A designed experiment has at most 2,000 rows, and two or more numeric factors of at most
        seven settings each. They make a mixture, or their coded means and correlations are below
        0.3. It gets the extreme that the surface bends towards, or else both; contours of each
        pair, or of the three steepest of over four factors; and coded coefficients, with a
        composite design's cube at ±1. Conditioning and influence are left out. A design, or at most
        12 standards, may be in standard order, and so gets no Durbin–Watson test.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.report("fit.html", title="A line")
        """
        from polysym.model.document import report

        report(
            path,
            self,
            title=title,
            names=names,
            units=units,
            alpha=alpha,
            row_labels=row_labels,
            whole_equation=whole_equation,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, with no code and no rows. `ps.load` reads it.

        Parameters
        ----------
        path : str or path
            The file is written whole or not at all.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.save("model.json")
        """
        from polysym.present.equation.choice import digest
        from polysym.storage import save

        save(self._solution, digest(self._fitted), path)

    def __repr__(self) -> str:
        from polysym.present.summary import brief

        return brief(self._fitted)

    def _repr_html_(self) -> str:
        from polysym.present.summary import display_html

        return display_html(self._fitted)
