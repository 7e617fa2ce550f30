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
        return self._solution.spec.formula

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return `estimate, std_error, t, p_value, lower, upper` by term.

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
        return self._by_term(self._fitted.estimates)

    @property
    def bse(self) -> pd.Series:
        return self._by_term(self._fitted.tests.sd)

    @property
    def tvalues(self) -> pd.Series:
        return self._by_term(self._fitted.tests.tvalue)

    @property
    def pvalues(self) -> pd.Series:
        return self._by_term(self._fitted.tests.pvalue)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the lower and upper limits, in columns 0 and 1."""
        limits = self.coefficients(alpha)[["lower", "upper"]].set_axis([0, 1], axis=1)
        limits.attrs["polysym_headings"] = {0: "lower", 1: "upper"}  # for ps.table
        return limits

    def cov_params(self) -> pd.DataFrame:
        """Return the coefficients' covariance, for reading: sums over it can cancel to nothing."""
        shown = self._solution.spec.reported
        values = coefficient_covariance(self._solution)[shown, shown]
        labels = self._fitted.labels[shown]
        frame = pd.DataFrame(values, index=labels.view(), columns=labels.view())
        return with_spec(frame, self._solution.spec)

    @property
    def nobs(self) -> int:
        return self._solution.survey.nobs

    @property
    def df_resid(self) -> int:
        return self._solution.df_resid

    @property
    def df_model(self) -> int:
        return self._statistic("df_model", "degrees of freedom")

    @property
    def ssr(self) -> float:
        return self._statistic("ssr", "sums of squares")

    @property
    def scale(self) -> float:
        return self._solution.scale

    @property
    def sigma(self) -> float:
        """The residual standard deviation, at weight 1."""
        if self._solution.spec.sigma:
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
        """That of a fit with a `family`."""
        if self._solution.deviance is None or not self._solution.family:
            raise ModelError("Only a fit with family= has a deviance. See ssr, or use score().")
        return self._solution.deviance

    @property
    def rsquared(self) -> float:
        """R², centred if the model spans a constant and uncentred if not."""
        return self._statistic("rsquared", "R²")

    @property
    def rsquared_adj(self) -> float:
        return self._statistic("rsquared_adj", "adjusted R²")

    @property
    def press(self) -> float:
        """The weighted sum of squared errors in predicting each row from all the others.

        It is for least squares, and NaN if a row has leverage 1, as when it is alone in its level.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
        >>> round(fit.press, 3), round(fit.rsquared, 3), round(fit.rsquared_pred, 3)
        (8.866, 0.691, -0.013)
        """
        self._solution.require_least_squares("PRESS")
        if self._fitted.press is None:
            self._fitted.rows("PRESS")
        return cast(float, self._fitted.press)

    @property
    def rsquared_pred(self) -> float:
        """Predicted R²: `rsquared` with `press` in place of `ssr`. It can be negative."""
        return predicted(self._solution, self.press)["rsquared_pred"]

    @property
    def rsquared_within(self) -> float:
        """The share that the terms explain of what the absorbed effects leave."""
        self._solution.require_absorbed("within R²")
        return self._statistic("rsquared_within", "within R²")

    def effects(self) -> pd.Series:
        """Return the `Intercept`, then each absorbed effect by level, as a departure from it.

        >>> import polysym as ps
        >>> data = {"firm": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 8, 9, 13]}
        >>> effects = ps.fit("y ~ x | firm", data).effects()
        >>> effects["firm"].round(6).to_dict(), effects["Intercept"].round(6).item()
        ({'a': -3.0, 'b': 3.0}, 2.5)
        """
        return absorbed_effects(self._solution, self._fitted.estimates[0])

    @property
    def fvalue(self) -> float:
        return self._overall.F

    @property
    def f_pvalue(self) -> float:
        return self._overall.p_value

    @property
    def llf(self) -> float:
        return self._statistic("llf", "likelihood")

    @property
    def aic(self) -> float:
        return self._statistic("aic", "AIC")

    @property
    def bic(self) -> float:
        return self._statistic("bic", "BIC")

    @property
    def fittedvalues(self) -> pd.Series:
        block, index = self._fitted.all_rows("fittedvalues")
        return pd.Series(self._solution.mean(block), index=index.view())

    @property
    def resid(self) -> pd.Series:
        """Response minus fitted value, unweighted."""
        block, index = self._fitted.all_rows("resid")
        return pd.Series(self._solution.residuals(block), index=index.view())

    @property
    def robustness_weights(self) -> pd.Series:
        """How far a robust fit trusted each row, from 0 to 1. They multiply any `weights`."""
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
