"""The result of `ps.fit`.

Methods import what they delegate to when first called, so that a plain fit loads neither
matplotlib nor the printers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from polysym.analysis import interop
from polysym.analysis import new_data as new_rows
from polysym.analysis.prediction import warn_of_scatter
from polysym.errors import check_choice
from polysym.inference import anova, hypotheses, lack_of_fit
from polysym.inference.anova import By
from polysym.io.progress import counting
from polysym.model.frames import with_spec
from polysym.model.publishing import Publishing

if TYPE_CHECKING:
    from polysym.model.boxcox import BoxCox
    from polysym.model.conditioning import Conditioning
    from polysym.model.curve import Curve
    from polysym.model.diagnostics import Diagnostics
    from polysym.model.surface import Surface


class Fit(Publishing):
    """A fitted polynomial, from `ps.fit`.

    It cannot be changed, and later changes to the data do not reach it. Attributes such as `params`
    and `rsquared` have statsmodels' names and meanings, always for plain powers of your variables.
    A question that this kind of fit cannot answer raises a `ModelError` that says why.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fit = ps.fit("y ~ x + x**2", data)
    >>> print(fit.equation())
    y = 0.5893*x**2 - 1.982*x + 5.268
    >>> fit.predict(8).item()
    27.125
    """

    @property
    def degree(self) -> int:
        """The highest total power among the terms. A function such as `log(x)` is a variable.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ poly(log(x), 2)", data).degree
        2
        """
        return max(column.degree for column in self._solution.spec.columns)

    @property
    def method(self) -> Any:
        """The fit's `method=` with what it learned, such as `alpha`; None if it had none.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x", data, method=ps.Ridge(alphas=[0.1, 100])).method.alpha
        0.1
        """
        return self._fitted.estimator if self._fitted.estimator.from_method else None

    def predict(
        self,
        new: Any = None,
        extrapolate: new_rows.Extrapolate = "warn",
        *,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> pd.Series:
        """Predict the response, or its mean under a family.

        Parameters
        ----------
        new : table, number or list, optional
            New rows, in any form that `ps.fit` takes, or the values of the only predictor. By
            default, the fitted rows.
        extrapolate : {"warn", "raise", "clip", "allow"}, default "warn"
            What to do outside the fitted data. `"warn"` predicts, with an `ExtrapolationWarning`
            that names the cause and the rows, and `"raise"` makes that a `DataError`. `"clip"`
            holds each variable at the end of its range and moves a mixture to the nearest blend; a
            row that is still far from the data warns.
        back_transform : {"median", "mean"}, optional
            Predicts a response such as `log(y)` or `I(1 / T)` on its own scale. `"median"` undoes
            the transform. `"mean"` averages its inverse over the residuals (Duan's smearing), which
            needs an unweighted fit unless the transform is a line, as in `I(R - 100)`.

        Returns
        -------
        Series
            A value for each row; NaN if an input is missing. It is lazy for a Dask frame.

        Notes
        -----
        SymPy inverts each function of the response on the branch where the data lie. A transform
        that is not one-to-one over them, or has no inverse, is refused. A response of several
        columns gives what they make together: for `log(1000 * deaths / people + 1)`, the rate per
        1,000.

        A fitted value that the transform never takes, such as a negative `sqrt(y)`, gives NaN and a
        warning. So does a mean whose residuals reach a pole or leave the domain of the inverse, but
        that of `sqrt(y)` squares every sum, negative ones too.

        Smearing uses at most 16 points and weights that share the residuals' first 32 moments, so
        that a saved model needs no rows. That is exact for logarithms, square roots and cube roots,
        and the tests hold other smooth inverses to 1e-9 of the average over every residual.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.predict({"x": [2, 10]}, extrapolate="clip").round(3).tolist()
        [2.2, 4.4]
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
        back_transform: Literal["median", "mean"] | None = None,
    ) -> pd.DataFrame:
        """Predict with confidence limits for the mean and prediction limits for a new observation.

        Parameters
        ----------
        new : table, number or list
            As in `Fit.predict`.
        alpha : float, default 0.05
            The limits have level `1 - alpha`.
        weights : float, str or array, optional
            The new rows' weights. By default the fit's weight expression is evaluated on them.
        sigma : float, str, array or dict, optional
            Their own standard uncertainties instead, which are by default those of the fit's
            `sigma`. Their errors count as independent of the fitted rows'. If the fit's predictor
            was uncertain, a dict gives that of theirs too, and anything else takes it as exact.
        simultaneous : bool, default False
            Whether the confidence limits hold for the whole curve at once (Working-Hotelling), and
            the prediction limits for all the rows of `new` (Bonferroni).
        back_transform : {"median", "mean"}, optional
            As in `Fit.predict`. Limits are mapped and put in order, and one past the transform's
            range becomes the end of the response's, such as 0 for `sqrt(y)`. `std_error` is by the
            delta method. It and the confidence limits treat the smearing as known, and prediction
            limits take none.

        Returns
        -------
        DataFrame
            `fit, std_error, ci_lower, ci_upper, pi_lower, pi_upper, extrapolated` by row. A
            quantile fit, or one with a family, has no prediction limits.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.intervals(2).round(2)
           fit  std_error  ci_lower  ci_upper  pi_lower  pi_upper  extrapolated
        0  2.2       0.64     -0.54      4.94      -3.5       7.9         False
        """
        options = weights, simultaneous, back_transform, sigma
        return new_rows.intervals(self._fitted, new, alpha, *options)

    def score(self, new: Any = None, extrapolate: new_rows.Extrapolate = "warn") -> pd.Series:
        """Measure the errors of prediction.

        Parameters
        ----------
        new : table, optional
            Rows that hold the response too. By default, the fitted rows.
        extrapolate : {"warn", "raise", "clip", "allow"}, default "warn"
            As in `Fit.predict`. The warning counts the rows.

        Returns
        -------
        Series
            `rmse, mse, mae, r2, max_error`, all unweighted. `r2` is about the mean of the rows
            scored.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.score().round(3).to_dict()
        {'rmse': 0.822, 'mse': 0.675, 'mae': 0.7, 'r2': 0.691, 'max_error': 1.3}
        """
        return new_rows.score(self._fitted, new, extrapolate)

    def anova(self, by: By = "degree") -> pd.DataFrame:
        """Test each degree, term or variable of the model.

        No test depends on where a variable's zero lies, as long as the model has its lower terms.

        Parameters
        ----------
        by : {"degree", "term", "variable"}, default "degree"
            `"degree"` tests each after the lower ones. `"term"` tests each after all those that do
            not contain it; `x**2`, `x:z` and `g:x` contain `x`. `"variable"` tests that the model
            does not depend on it at all.

        Returns
        -------
        DataFrame
            `df, sum_sq, F, p_value`, with `df_resid` and `rss` by degree, and otherwise `df_denom`.
            With a family, `deviance` and `resid_deviance` replace the sums of squares. Where the
            dispersion is known, `chi2` replaces the drop and its F.

        Notes
        -----
        Classical tests share the largest model's error, as in R's `anova`. Under `cov` they are
        Wald tests, and each step of a sequence uses the covariance of its own larger model, as in
        R's `waldtest`. Otherwise a family's smaller models are refitted, which needs the rows.

        Examples
        --------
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
        """Test linear equations in the coefficients, jointly.

        Parameters
        ----------
        hypothesis : str or list of str
            Equations such as `"x = 1, x**2 = 0"`. A term's name alone means that all its
            coefficients are zero.

        Returns
        -------
        Series
            `F, df, df_denom, p_value` of Wald's test. Where the dispersion is known, `df_denom` is
            infinite and F times `df` is χ².

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.test("x = 1").round(3).to_dict()
        {'F': 0.037, 'df': 1.0, 'df_denom': 2.0, 'p_value': 0.865}
        """
        return pd.Series(asdict(hypotheses.written_test(self._solution, hypothesis)))

    def estimate(
        self, expression: str | Sequence[str] | Mapping[str, str], alpha: float = 0.05
    ) -> pd.DataFrame:
        """Estimate any expression of the coefficients, with its error by the delta method.

        Parameters
        ----------
        expression : str, list of str or dict
            One, several, or a dict of them by title. `b[term]` is a coefficient, by its label in
            `params` or any spelling of its term: `x**2`, `x^2`, `x²`, `z:x`, `log(x)`, `x:g[T.b]`,
            or `g` alone if it has one coefficient. The rest may be numbers, `pi`, `+ - * / **`,
            `abs`, `min`, `max` and a formula's smooth functions.

            The text is interpreted, never run. It has a formula's limits on length and nesting, and
            a power is at most 1,000. It is refused if it is undefined at the estimates, or has no
            slope there.
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper, p_value`, which tests against zero. A penalised fit
            has estimates only.

        Notes
        -----
        It is `deltaMethod` of R's car, but with the fit's own t or normal distribution, where car's
        is always normal. SymPy differentiates at the exact estimates, and the gradient is carried
        to the working basis before it is rounded, so calendar years lose no digits. It needs no
        rows.

        Examples
        --------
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
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper` by variable and number. Where pieces join, the
            error is that of nonlinear least squares. A jump is placed at the first value after it,
            or at a round number in the gap if that value has over 10 digits. It has no standard
            error, and its interval is Hansen's (2000). `p_no_break` is Davies's (1987) upper bound
            on the p-value for the term having no break at all. Where that is large, the intervals
            mean little.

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
        """Test the model against the scatter among rows with equal predictors.

        Returns
        -------
        Series
            `F, df, df_denom, p_value`, and the sums of squares `sum_sq` and `pure_error`, weighted
            if the fit is.

        Notes
        -----
        It warns if the replicates have no scatter at all. Reports, findings and the notes of
        `select_degree` are stricter: they leave the test out if over a third of the pure error's
        degrees of freedom come from settings with no scatter, as copied rows give.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 1, 2, 2, 3, 3], "y": [1.0, 1.2, 4.1, 3.9, 8.8, 9.1]}
        >>> ps.fit("y ~ x", data).lack_of_fit()["p_value"].round(4).item()
        0.0059
        """
        block, _ = self._fitted.all_rows("lack_of_fit()")
        result = lack_of_fit.lack_of_fit(self._solution, block)
        warn_of_scatter(self._solution, "lack-of-fit tests")
        return result

    def conditioning(self) -> Conditioning:
        """Measure how nearly dependent the terms are.

        Returns
        -------
        Conditioning
            Condition numbers, rank and variance inflation, and what they mean here.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).conditioning().vif.round(2).tolist()
        [21.25, 21.25]
        """
        from polysym.model.conditioning import Conditioning

        return Conditioning(self._fitted)

    def diagnostics(self) -> Diagnostics:
        """Check the residuals. It needs a least-squares fit with its rows, and ignores `cov`.

        Returns
        -------
        Diagnostics
            Each row's influence, tests of the residuals, and what to do about them.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> [finding.kind for finding in ps.fit("y ~ x", data).diagnostics().findings]
        ['shape']
        """
        from polysym.model.diagnostics import Diagnostics

        return Diagnostics(self._fitted)

    def boxcox(self, alpha: float = 0.05) -> BoxCox:
        """Find the power of the response that suits this model best.

        It needs least squares with an intercept, and a response above 0. Weights stay as they are.

        Parameters
        ----------
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        BoxCox
            The power with its limits, and a formula to fit.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [2.1, 3.7, 8.5, 15, 35, 61, 135, 250]}
        >>> ps.fit("y ~ x", data).boxcox().formula
        'log(y) ~ x'
        """
        from polysym.analysis.diagnostics.boxcox import power_profile
        from polysym.model.boxcox import BoxCox

        with counting("Choosing the power"):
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
        """Take the model as a function of one variable, to ask for slopes, peaks and inverses.

        Parameters
        ----------
        variable : str, optional
            It may be left out if there is only one.
        at : dict, optional
            Values at which to hold other predictors. The rest are held at their means and reference
            levels. A variable that is only ever 0 or 1 is a pair of groups, and is held at 0.
        by : str, list of str or dict, optional
            A curve for each level of these categories, or for each value, as in `{"z": [10, 16]}`;
            at most 1,000 curves.
        observed : bool, default False
            Whether each fitted row keeps its own values of what `at` and `by` do not name, and its
            own absorbed effects. The curve is then the mean of the rows' predictions: the
            predictive margins. The rows are taken as fixed, so errors come from the coefficients
            alone.
        weighted : bool, default False
            Whether that average, the held means and `average_slope` use the fit's weights. Do so
            for a survey's weights, or to count each trial of a binomial.

        Returns
        -------
        Curve
            Its answers use the fit's own covariance and degrees of freedom.

        Notes
        -----
        With `observed`, a file is read again, not held, and these rules apply:

        - `by` gives every row each level in turn, so a contrast is adjusted for the other
          predictors. `average_slope` is the average marginal effect, with `by` over each group's
          own rows.
        - A point is inside the data only where all the groups with a shape of their own are.
          Leverage is not judged.
        - `solve` needs `mean=True`, since one reading has its own values of the other predictors.
        - With a family, means and the rows' own offsets are averaged. Limits are mapped from the
          link of the average, and ratios are marginal ones.
        - With a family, or a term such as `log(x + z)`, there is no equation. The curve is
          interpolated to about 12 digits from some hundreds of x's, each of which costs a
          prediction of every row. Solutions, and roots that depend on the averaged predictors, are
          sought within the data's range and half as far again on each side. If the shape depends on
          them, `shape_test` has only the simultaneous band, which widens with every coefficient.
        - A response such as `log(y)` is averaged on that scale, so `back_transform="median"` plots
          a geometric mean, and `"mean"` is refused.
        - A mixture's component is refused, as is a jump at each row's own x, such as `I(x > z)`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).curve().turning_points()["estimate"].round(3).item()
        1.682
        """
        from polysym.model.curve import Curve

        return Curve(self._fitted, variable, at, by, observed, weighted)

    def surface(
        self,
        *variables: str,
        at: Mapping[str, Any] | None = None,
        coding: Mapping[str, tuple[float, float]] | None = None,
    ) -> Surface:
        """Take the model as a function of several variables, to ask for its optimum and shape.

        Parameters
        ----------
        *variables : str
            By default every numeric one that is neither held nor 0/1, up to 20.
        at : dict, optional
            Values at which to hold other predictors, as in `Fit.curve`.
        coding : dict, optional
            Each variable's `(centre, step)` in coded units. By default its data run from -1 to 1.

        Returns
        -------
        Surface
            Its settings go in and come out in natural units.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"a": [1, 2, 3] * 3, "b": [1] * 3 + [2] * 3 + [3] * 3}
        >>> data["y"] = [5.1, 7.0, 5.8, 7.2, 9.1, 8.0, 5.9, 8.1, 7.0]
        >>> ps.fit("y ~ a + b", data, degree=2).surface().kind
        'maximum'
        """
        from polysym.model.surface import Surface

        return Surface(self._fitted, variables, at, coding)

    def to_statsmodels(self) -> Any:
        """Fit the same model in statsmodels, on all the rows.

        Returns
        -------
        statsmodels results
            Their columns (`basis0`, `basis1`, ...) are those of the working basis, so the residuals
            and statistics are this fit's, but the `params` are not. A fit with a family gives `GLM`
            results, unless it has `cov`.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.to_statsmodels().get_influence().hat_matrix_diag.round(3).tolist()
        [0.7, 0.3, 0.3, 0.7]
        """
        return interop.to_statsmodels(self._fitted)
