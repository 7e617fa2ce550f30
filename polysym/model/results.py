"""The numbers that statsmodels users know by name."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from polysym.analysis.effects import absorbed_effects
from polysym.analysis.fitted import Fitted
from polysym.errors import ModelError
from polysym.inference.chi_square import chi_square
from polysym.inference.linear import FTest, coefficient_covariance
from polysym.inference.press import predicted
from polysym.inference.solution import Solution
from polysym.inference.statistics import overall_test, statistics
from polysym.model.frames import with_spec


class Results:
    """A fit's statsmodels-style attributes, always for plain powers of the user's variables.

    Every table is a fresh copy, so nothing that a caller does can change the fit.
    """

    _fitted: Fitted

    def __init__(self, fitted: Fitted) -> None:
        self.__dict__["_fitted"] = fitted

    def __reduce__(self) -> tuple[type, tuple[Fitted]]:
        return type(self), (replace(self._fitted),)  # without the cached answers

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Fit again.")

    @property
    def formula(self) -> str:
        """The formula, as it was given.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.formula
        'y ~ x'
        """
        return self._solution.spec.formula

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the table of coefficients, which `ps.table` typesets.

        Parameters
        ----------
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        DataFrame
            `estimate, std_error, t, p_value, lower, upper` by term. The tests are Wald's. Where the
            dispersion is known, as with `sigma=` or a Poisson family, `t` holds z.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.coefficients().round(3)
                   estimate  std_error      t  p_value  lower  upper
        Intercept       0.0      1.423  0.000    1.000 -6.123  6.123
        x               1.1      0.520  2.117    0.168 -1.136  3.336
        """
        spec = self._solution.spec
        return with_spec(self._fitted.coefficients(alpha).iloc[spec.reported], spec)

    @property
    def params(self) -> pd.Series:
        """The coefficients by term. Sums over them can cancel, so predict with `predict`.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.params["x"].round(3).item()
        1.1
        """
        return self._by_term(self._fitted.estimates)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors, robust if the fit has `cov`.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.bse.round(3).to_dict()
        {'Intercept': 1.423, 'x': 0.52}
        """
        return self._by_term(self._fitted.tests.sd)

    @property
    def tvalues(self) -> pd.Series:
        """Each coefficient over its standard error.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.tvalues["x"].round(3).item()
        2.117
        """
        return self._by_term(self._fitted.tests.tvalue)

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided p-value of each coefficient against zero.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.pvalues["x"].round(3).item()
        0.168
        """
        return self._by_term(self._fitted.tests.pvalue)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the coefficients' confidence limits.

        Parameters
        ----------
        alpha : float, default 0.05
            The limits have level `1 - alpha`.

        Returns
        -------
        DataFrame
            The lower and upper limits by term, in columns 0 and 1 as in statsmodels.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.conf_int().loc["x"].round(3).tolist()
        [-1.136, 3.336]
        """
        limits = self.coefficients(alpha)[["lower", "upper"]].set_axis([0, 1], axis=1)
        limits.attrs["polysym_headings"] = {0: "lower", 1: "upper"}  # for ps.table
        return limits

    def cov_params(self) -> pd.DataFrame:
        """Return the coefficients' covariance.

        Returns
        -------
        DataFrame
            A row and a column for each term. Sums over it can cancel to nothing, so use `estimate`
            for the error of a combination.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.cov_params().loc["x"].round(3).to_dict()
        {'Intercept': -0.675, 'x': 0.27}
        """
        shown = self._solution.spec.reported
        values = coefficient_covariance(self._solution)[shown, shown]
        labels = self._fitted.labels[shown]
        frame = pd.DataFrame(values, index=labels.view(), columns=labels.view())
        return with_spec(frame, self._solution.spec)

    @property
    def nobs(self) -> int:
        """The number of rows that were fitted, after any were dropped.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.nobs
        4
        """
        return self._solution.survey.nobs

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom: the rows less the free coefficients and effects.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.df_resid
        2
        """
        return self._solution.df_resid

    @property
    def df_model(self) -> int:
        """The model's degrees of freedom, without the constant or absorbed effects.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.df_model
        1
        """
        return self._statistic("df_model", "degrees of freedom")

    @property
    def ssr(self) -> float:
        """The sum of squared residuals, weighted if the fit is.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.ssr, 3)
        2.7
        """
        return self._statistic("ssr", "sums of squares")

    @property
    def scale(self) -> float:
        """The residual variance at weight 1, or a family's dispersion.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.scale, 3)
        1.35
        """
        return self._solution.scale

    @property
    def sigma(self) -> float:
        """The residual standard deviation, at weight 1.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.sigma, 3)
        1.162
        """
        if self._solution.has_stated_scale:
            raise ModelError("A fit with sigma= estimates no residual SD. See chi_square.")
        return self._statistic("sigma", "residual SD")

    @property
    def chi_square(self) -> pd.Series:
        """The test of the scatter against the uncertainties that `sigma=` stated.

        Returns
        -------
        pandas.Series
            `statistic, df, p_value`. A small p-value means more scatter than they allow, and one
            near 1 means less.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 7), "y": [3.3, 5.6, 7.1, 9.3, 10.7, 12.1]}
        >>> ps.fit("y ~ x", data, sigma=0.5).chi_square.round(3).to_dict()
        {'statistic': 1.665, 'df': 4.0, 'p_value': 0.797}
        """
        if not (test := chi_square(self._solution)):
            raise ModelError("χ² needs uncertainties of known size. Give them in sigma=.")
        return pd.Series(test)

    @property
    def deviance(self) -> float:
        """The residual deviance of a fit with a `family`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> round(ps.fit("y ~ x", data, family="poisson").deviance, 3)
        0.988
        """
        if self._solution.deviance is None or not self._solution.family:
            raise ModelError("Only a fit with family= has a deviance. See ssr, or use score().")
        return self._solution.deviance

    @property
    def rsquared(self) -> float:
        """R², centred if the model spans a constant and uncentred if not.

        Notes
        -----
        A model does so if its columns add up to a constant on the fitted rows, to within 1e-6 in
        root mean square. That takes no intercept: `0 + g + x`, `cr(x, df=4) - 1`, the shares of a
        mixture and a full set of indicators all do. The same rule holds for `rsquared_adj`,
        `fvalue`, `df_model` and `anova`, which tests a term that holds the constant for varying,
        with one degree of freedom fewer than it has columns.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.rsquared, 3)
        0.691
        """
        return self._statistic("rsquared", "R²")

    @property
    def rsquared_adj(self) -> float:
        """R², adjusted for the number of coefficients.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.rsquared_adj, 3)
        0.537
        """
        return self._statistic("rsquared_adj", "adjusted R²")

    @property
    def press(self) -> float:
        """The weighted sum of squared errors in predicting each row from all the others.

        It is for least squares, and takes one pass over the rows when first asked for. It is NaN if
        a row has leverage 1, as when it is alone in its level.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.press, 3)
        8.866
        """
        self._solution.require_least_squares("PRESS")
        if self._fitted.press is None:
            self._fitted.rows("PRESS")
        return cast(float, self._fitted.press)

    @property
    def rsquared_pred(self) -> float:
        """Predicted R²: `rsquared` with `press` in place of `ssr`. It can be negative.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.rsquared, 3), round(fit.rsquared_pred, 3)
        (0.691, -0.013)
        """
        return predicted(self._solution, self.press)["rsquared_pred"]

    @property
    def rsquared_within(self) -> float:
        """The share that the terms explain of what the absorbed effects leave.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"firm": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 8, 9, 13]}
        >>> round(ps.fit("y ~ x | firm", data).rsquared_within, 3)
        0.92
        """
        self._solution.require_absorbed("within R²")
        return self._statistic("rsquared_within", "within R²")

    def effects(self) -> pd.Series:
        """Return the effects that the formula absorbs after its bar.

        Returns
        -------
        Series
            The `Intercept`, which is the average effect, then each effect by level as a departure
            from it. Each effect has a mean of 0 over the fitted rows, weighted if the fit is, so
            fixest's `fixef` differs by a constant for each.

        Notes
        -----
        The rows may not settle the effects one by one: one is nested in another, or the levels fall
        into sets that share no row. The coefficients are right all the same. This call then warns
        that its values are one of many, and `predict` refuses a row whose sum is not settled.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"firm": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 8, 9, 13]}
        >>> effects = ps.fit("y ~ x | firm", data).effects()
        >>> effects["firm"].round(6).to_dict(), effects["Intercept"].round(6).item()
        ({'a': -3.0, 'b': 3.0}, 2.5)
        """
        return absorbed_effects(self._solution, self._fitted.estimates[0])

    @property
    def fvalue(self) -> float:
        """The F statistic of all the terms together; a Wald test under `cov` or a family.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.fvalue, 3)
        4.481
        """
        return self._overall.F

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.f_pvalue, 3)
        0.168
        """
        return self._overall.p_value

    @property
    def llf(self) -> float:
        """The log-likelihood. It is infinite if `ssr` is 0.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.llf, 3)
        -4.89
        """
        return self._statistic("llf", "likelihood")

    @property
    def aic(self) -> float:
        """Akaike's criterion. Unlike R's, it counts no parameter for the scale or dispersion.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.aic, 3)
        13.779
        """
        return self._statistic("aic", "AIC")

    @property
    def bic(self) -> float:
        """Schwarz's Bayesian criterion, with the parameters counted as in `aic`.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.bic, 3)
        12.552
        """
        return self._statistic("bic", "BIC")

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted mean of each fitted row, under the table's own index.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.fittedvalues.round(3).tolist()
        [1.1, 2.2, 3.3, 4.4]
        """
        block, index = self._fitted.all_rows("fittedvalues")
        return pd.Series(self._solution.mean(block), index=index.view())

    @property
    def resid(self) -> pd.Series:
        """Each fitted row's response less its fitted value, unweighted.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> fit.resid.round(3).tolist()
        [-0.1, 0.8, -1.3, 0.6]
        """
        block, index = self._fitted.all_rows("resid")
        return pd.Series(self._solution.residuals(block), index=index.view())

    @property
    def robustness_weights(self) -> pd.Series:
        """How far a robust fit trusted each row, from 0 to 1. They multiply any `weights`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [2.1, 3.9, 6.2, 7.8, 40, 12.1, 13.8, 16.2]}
        >>> ps.fit("y ~ x", data, method=ps.Robust()).robustness_weights.round(1).tolist()
        [1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0]
        """
        block, index = self._fitted.all_rows("robustness_weights")
        if (weights := self._solution.method.robustness_weights(self._solution, block)) is None:
            raise ModelError(
                "This fit has no robustness weights: it sets no row aside. Use method=ps.Robust()."
            )
        return pd.Series(weights, index=index.view())

    @property
    def _solution(self) -> Solution:
        return self._fitted.solution

    def _by_term(self, values: np.ndarray) -> pd.Series:
        shown = self._solution.spec.reported
        series = pd.Series(np.array(values, ndmin=1)[shown], index=self._fitted.labels[shown])
        return with_spec(series, self._solution.spec)

    def _statistic(self, name: str, wanted: str) -> Any:
        if name not in (found := statistics(self._solution)):
            raise self._solution.lacking(wanted)
        return found[name]

    @cached_property
    def _overall(self) -> FTest:
        return overall_test(self._solution)
