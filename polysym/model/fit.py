"""The result of `ps.fit`.

Methods import what they delegate to when first called, so that a plain fit loads neither
matplotlib nor the printers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from polysym.analysis import interop
from polysym.analysis import new_data as new_rows
from polysym.analysis.prediction import warn_of_scatter
from polysym.errors import check_choice
from polysym.inference import anova, hypotheses, lack_of_fit
from polysym.model.frames import with_spec
from polysym.model.results import Results

if TYPE_CHECKING:
    import sympy
    from matplotlib.axes import Axes

    from polysym.model.boxcox import BoxCox
    from polysym.model.conditioning import Conditioning
    from polysym.model.curve import Curve
    from polysym.model.diagnostics import Diagnostics
    from polysym.model.equation import Equation
    from polysym.model.surface import Surface
    from polysym.present.summary import Summary


class Fit(Results):
    """A fitted polynomial. It cannot be changed, and later changes to the data do not reach it.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fit = ps.fit("y ~ x + x**2", data)
    >>> print(fit.equation())
    y = 0.5893*x**2 - 1.982*x + 5.268
    >>> fit.predict(8).item()
    27.125
    """

    @cached_property
    def expr(self) -> sympy.Expr:
        """The right-hand side at full precision, over plain `Symbol`s. Predict with `predict`."""
        from polysym.present.equation.polynomial import fitted_polynomial
        from polysym.present.equation.symbolic import expression

        return expression(fitted_polynomial(self._fitted))

    @property
    def degree(self) -> int:
        """The highest total power among the terms. A function such as `log(x)` is a variable."""
        return max(column.degree for column in self._solution.spec.columns)

    @property
    def method(self) -> Any:
        """The fit's `method=` with what it learned, such as `alpha`; None if it had none."""
        return self._fitted.estimator if self._fitted.estimator.from_method else None

    def equation(
        self,
        digits: int | None = None,
        form: str = "auto",
        names: Mapping[str, Any] | None = None,
        *,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
        fold: bool = False,
    ) -> Equation:
        """Return the equation, by default with the fewest digits that still give the fit.

        `centre` gives it in powers of `x - centre`. `fold` puts one symbol for a category's many
        levels, and `units` adds a "where" line.
        """
        from polysym.model.equation import Equation
        from polysym.present.equation.notation import with_units
        from polysym.present.equation.polynomial import fitted_polynomial

        names = with_units(names, units)
        return Equation(fitted_polynomial(self._fitted), digits, form, names, centre, fold)

    def predict(
        self, new: Any = None, extrapolate: str = "warn", *, back_transform: str | None = None
    ) -> pd.Series:
        """Return a value for each row of `new` (NaN if an input is missing), or of the fit.

        Outside the fitted data, `extrapolate` says whether to `"warn"`, `"raise"`, `"clip"` each
        row into its ranges, or `"allow"` it. For a response such as `log(y)` or `I(1 / T)`,
        `back_transform="median"` or `"mean"` predicts on its own scale.
        """
        if new is None:
            check_choice("extrapolate", extrapolate, new_rows.POLICIES)
            block, index = self._fitted.all_rows("fittedvalues")
            values = pd.Series(self._solution.fitted(block), index.view())
            return new_rows.on_own_scale(self._fitted, values, back_transform)
        return new_rows.predict(self._fitted, new, extrapolate, back_transform)

    def intervals(
        self,
        new: Any,
        alpha: float = 0.05,
        weights: Any = None,
        *,
        sigma: Any = None,
        simultaneous: bool = False,
        back_transform: str | None = None,
    ) -> pd.DataFrame:
        """Return `fit, std_error, ci_lower, ci_upper, pi_lower, pi_upper, extrapolated` by row.

        `weights` are the new rows'; by default the fit's weight expression is evaluated on them.
        `sigma` gives their own standard uncertainties instead, which are by default those of the
        fit's `sigma`. Their errors count as independent of the fitted rows'. If the fit's predictor
        was uncertain, a dict gives that of theirs too, and anything else takes it as exact.
        With `simultaneous`, the confidence limits hold for the whole curve at once and the
        prediction limits for all the rows of `new`. A fit with a family has no prediction limits.
        """
        options = weights, simultaneous, back_transform, sigma
        return new_rows.intervals(self._fitted, new, alpha, *options)

    def score(self, new: Any = None, extrapolate: str = "warn") -> pd.Series:
        """Return the unweighted `rmse, mse, mae, r2, max_error` on `new`, or on the fitted rows.

        `extrapolate` is as in `predict`.
        """
        return new_rows.score(self._fitted, new, extrapolate)

    def anova(self, by: str = "degree") -> pd.DataFrame:
        """Test each `"degree"` after the lower ones, each `"term"`, or each `"variable"`.

        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x", data, degree=3).anova()["p_value"].round(4).to_dict()
        {1: 0.0001, 2: 0.0032, 3: 0.2715}
        """
        purpose = "anova() of a fit that is not plain least squares"
        return with_spec(
            anova.anova(self._solution, by, lambda: self._fitted.rows(purpose)), self._solution.spec
        )

    def test(self, hypothesis: str | Sequence[str]) -> pd.Series:
        """Test linear equations in the coefficients, such as `"x = 1, x**2 = 0"`, jointly.

        A term's name alone means that all its coefficients are zero.
        Returns `F, df, df_denom, p_value`.
        """
        return pd.Series(asdict(hypotheses.written_test(self._solution, hypothesis)))

    def estimate(
        self, expression: str | Sequence[str] | Mapping[str, str], alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return `estimate, std_error, lower, upper, p_value` for expressions of the coefficients.

        `b[term]` is a coefficient. Errors are by the delta method. A dict titles the rows.

        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).estimate({"turn": "-b[x] / (2 * b[x**2])"}).round(3)
              estimate  std_error  lower  upper  p_value
        turn     1.682      0.501  0.393   2.97     0.02
        """
        from polysym.inference.delta import estimate

        return estimate(self._solution, expression, alpha)

    def breaks(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the breaks that `piecewise` estimated, with their intervals.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper` by variable and number. Where pieces join, the
            error is that of nonlinear least squares. A jump is placed at the first value after it;
            it has no standard error, and its interval is Hansen's (2000). `p_no_break` is Davies's
            (1987) upper bound on the p-value for the term having no break at all. Where that is
            large, the intervals mean little.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 10), "y": [1.1, 1.9, 3, 4.1, 4.4, 3.6, 2.4, 1.5, 0.6]}
        >>> ps.fit("y ~ piecewise(x, 1, breaks=1)", data).breaks()["estimate"].round(2).item()
        4.69
        """
        from polysym.analysis.searches import break_table

        return break_table(self._solution, alpha)

    def powers(self) -> pd.DataFrame:
        """Return the closed test of each `fp` term.

        Returns
        -------
        DataFrame
            By variable and form (omitted, linear, FP1 and so on): its best `powers`, in which 0 is
            the logarithm; its `deviance` or sum of squares; the `df` and `p_value` of its test
            against the last form, in which each power counts as a coefficient; and whether it was
            `chosen`. The closed test takes the first form that is not rejected.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [0.0, 0.7, 1.1, 1.4, 1.6, 1.8, 1.9, 2.1]}
        >>> ps.fit("y ~ fp(x, 2, alpha=0.05)", data).powers().query("chosen")["powers"].item()
        (0.0,)
        """
        from polysym.analysis.searches import power_table

        return power_table(self._solution)

    def lack_of_fit(self) -> pd.Series:
        """Test the model against the scatter among rows with equal predictors."""
        block, _ = self._fitted.all_rows("lack_of_fit()")
        result = lack_of_fit.lack_of_fit(self._solution, block)
        warn_of_scatter(self._solution, "lack-of-fit tests")
        return result

    def conditioning(self) -> Conditioning:
        """Return condition numbers, rank and variance inflation, and what they mean here."""
        from polysym.model.conditioning import Conditioning

        return Conditioning(self._fitted)

    def diagnostics(self) -> Diagnostics:
        """Return each row's influence, tests of the residuals, and what to do about them."""
        from polysym.model.diagnostics import Diagnostics

        return Diagnostics(self._fitted)

    def boxcox(self, alpha: float = 0.05) -> BoxCox:
        """Find the power of the response that suits this model best.

        It needs least squares with an intercept, and a response above 0. Weights stay as they are.

        Parameters
        ----------
        alpha : float
            The limits have level `1 - alpha`.

        Returns
        -------
        BoxCox

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [2.1, 3.7, 8.5, 15, 35, 61, 135, 250]}
        >>> ps.fit("y ~ x", data).boxcox().formula
        'log(y) ~ x'
        """
        from polysym.analysis.diagnostics.boxcox import power_profile
        from polysym.model.boxcox import BoxCox

        return BoxCox(power_profile(self._fitted, alpha))

    def curve(
        self,
        variable: str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        by: Any = None,
        observed: bool = False,
        weighted: bool = False,
    ) -> Curve:
        """Return the model as a function of one variable, to ask for slopes, peaks and inverses.

        The others are held `at` the given values, or else at their means and reference levels.
        `by` names a category, to get a curve for each of its levels. With `observed`, each fitted
        row keeps its own values of the rest, and the curve is their average. `weighted` says
        whether that average, or those means, use the fit's weights.
        """
        from polysym.model.curve import Curve

        return Curve(self._fitted, variable, at, by, observed, weighted)

    def surface(
        self,
        *variables: str,
        at: Mapping[str, Any] | None = None,
        coding: Mapping[str, tuple[float, float]] | None = None,
    ) -> Surface:
        """Return the response surface over some variables, the others held `at` given values.

        `coding` gives each variable's `(centre, step)`.
        """
        from polysym.model.surface import Surface

        return Surface(self._fitted, variables, at, coding)

    def plot(
        self,
        ax: Any = None,
        *,
        x: str | Sequence[str] | None = None,
        by: Any = None,
        at: Mapping[str, Any] | None = None,
        band: str | None = "confidence",
        alpha: float = 0.05,
        xlim: tuple[Any, Any] | None = None,
        equation: bool = True,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        points: bool | str = True,
        bins: int | None = None,
        residuals: bool = False,
        back_transform: str | None = None,
    ) -> Any:
        """Draw the data, curve, band, equation and R², with a panel for each variable in `x`.

        `by` gives the groups or values that get the colours, as in `curve`; `at` holds the rest.
        `band` is `"confidence"`, `"prediction"`, `"both"` or None. `points` is True, False or
        `"binned"`, for the means of `bins` bins. `residuals` adds a strip of them beneath each
        panel, and `back_transform` is as in `predict`. Returns the axes.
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
        back_transform: str | None = None,
    ) -> Axes:
        """Draw observed against predicted values, for the fitted rows or `new` ones."""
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
        """Draw a penalised fit's coefficients against the penalty."""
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
        """Draw a penalised fit's cross-validated error against the penalty."""
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.methods import plot_validation

        return plot_validation(self._fitted, ax, with_units(names, units))

    def plot_loss(self, ax: Axes | None = None) -> Axes:
        """Draw the loss history of gradient descent."""
        from polysym.present.plots.methods import plot_loss

        return plot_loss(self._fitted, ax)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the equation, coefficients, statistics and findings as text."""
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
        """Write a report: `.pdf`, `.html`, `.docx`, `.tex` or `.md`.

        It names rows by their positions, or with `row_labels` by the table's index.
        `whole_equation` writes out a category of many levels, in place of one symbol.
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
        """Write the model as JSON, with no code and no rows. `ps.load` reads it."""
        from polysym.present.equation.choice import digest
        from polysym.storage import save

        save(self._solution, digest(self._fitted), path)

    def to_statsmodels(self) -> Any:
        """Return real statsmodels results of this model, with columns in the working basis."""
        return interop.to_statsmodels(self._fitted)

    def __repr__(self) -> str:
        from polysym.present.summary import brief

        return brief(self._fitted)

    def _repr_html_(self) -> str:
        from polysym.present.summary import display_html

        return display_html(self._fitted)
