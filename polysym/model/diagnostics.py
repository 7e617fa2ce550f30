"""The result of `Fit.diagnostics`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.diagnostics.assumptions import residual_tests
from polysym.analysis.diagnostics.influence import dfbetas, influence
from polysym.analysis.findings import Finding, findings
from polysym.analysis.fitted import Fitted
from polysym.model.shown import Shown
from polysym.present.checks import diagnostics_elements
from polysym.present.document.elements import Element
from polysym.present.document.overview import unlabelled


class Diagnostics(Shown):
    """Each row's influence, tests of the residuals, and what to do about them.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ x", data).diagnostics().findings[0].message
    "The residuals still curve with 'x', so the fit misses part of the shape."
    """

    def __init__(self, fitted: Fitted) -> None:
        fitted.solution.require_least_squares("influence measures or residual tests")
        self._fitted = fitted
        self._block, self._index = fitted.all_rows("diagnostics()")
        self._measures = influence(fitted.solution, self._block)

    @property
    def influence(self) -> pd.DataFrame:
        """How much each fitted row matters, as in R's `influence.measures`, weights included.

        All but the leverage are NaN at leverage 1 and in a perfect fit. The columns are:

        - `leverage`: the row's share in its own fitted value.
        - `studentized`: its residual in standard deviations of the fit without it.
        - `cooks_distance`, `dffits`: how far it moves all the fitted values, and its own.
        - `cov_ratio`: the factor by which dropping it changes the determinant of the covariance.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> int(ps.fit("y ~ x", data).diagnostics().influence["cooks_distance"].idxmax())
        7
        """
        return self._measures.frame(self._index)

    @property
    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x", data).diagnostics().dfbetas.loc[7].round(2).to_dict()
        {'Intercept': -1.26, 'x': 2.13}
        """
        values = dfbetas(self._fitted.solution, self._block, self._measures)
        return pd.DataFrame(values, self._index, self._fitted.labels)

    @property
    def tests(self) -> pd.DataFrame:
        """The `statistic, df, p_value` of five tests; NaN where the fit leaves one undefined.

        - `breusch_pagan`: scatter that varies with the terms, as R's `bptest` (Koenker's version).
        - `durbin_watson`: positive autocorrelation in row order, as `dwtest`. It is exact below 100
          rows, and then normal.
        - `jarque_bera`: skew or heavy tails.
        - `shapiro_wilk`: any non-normality, up to 5,000 rows.
        - `reset`: a missed curve, by squares and cubes of the fitted values, as `resettest`.

        With weights they test the weighted residuals, so correct weights pass. R differs there:
        `bptest` takes weights as counts, `dwtest` refuses them and `resettest` ignores them.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x", data).diagnostics().tests["p_value"].round(3).to_dict()["reset"]
        0.008
        """
        return self._tests.copy()

    @property
    def findings(self) -> list[Finding]:
        """What applies to this fit, the strongest evidence first.

        Each has a `kind`, a `message` and a `cure`, and one on the residuals has a `p_value`. That
        must be below 0.01, allowing for the number of variables or rows looked at, and the fault
        must reach a size that matters:

        - `shape`: higher powers or interactions explain 2% of what is left, or replicates that are
          not copied rows show lack of fit. A family has a robust score test.
        - `autocorrelation`: neighbours' residuals correlate above 0.2. Not under `HAC` or
          `Cluster`.
        - `variance`: the weighted residuals' size changes 1.4-fold across a variable's thirds or
          levels. Not under `cov`.
        - `normality`: skewness is past 0.7 or excess kurtosis past 1.5, with outliers set aside,
          and no other finding explains it.
        - `outliers`: a studentized residual is too large for that many rows, or several rows hide
          each other. With a family, a deviance residual is beyond 8 standard deviations, by the
          other rows' dispersion.
        - `influence`: Cook's distance is above 1 and the row disagrees with the rest. Past a
          distance of 4 and a leverage of 0.5, p < 0.025 is enough.
        - `overdispersion`: counts vary 1.2 times as much as their family allows, by Farrington's
          test. Not under `cov`.
        - `chi_square`: the scatter differs from the stated uncertainties by a tenth, either way.

        The other kinds are:

        - `missing_code`: a number such as -999 may stand for a missing value. It comes first.
        - `similar_levels`: levels of four or more letters differ only in case, width, spaces or a
          closing full stop.
        - `leverage`: a row has leverage 1 to six decimals, among five or more rows per coefficient.
        - `binary`: the response is always 0 or 1, with no family, and a fitted value is outside.
        - `errors_in_x`: x is so uncertain that the true error is 1.15 standard errors or more.
        - `constraints`: the data contradict them.
        - `collinearity`: the other variables explain 90% of a variable.
        - `overfitting`: with five or more coefficients, R² is above 0.5, predicted R² is lower by
          over 0.3, and PRESS is over 1.5 times that of a lower degree. Up to 10,000 rows.
        - `few_rows`, in its place: coefficients outnumber two thirds of the rows.
        - `few_clusters`: there are fewer than 10.
        - `time_order`: under `HAC`, predictors hold dates or years (1600 to 2200), and the rows are
          sorted by none of them.
        - `saturated`, `perfect`, `constant`: the fit leaves no scatter.

        Notes
        -----
        Wild rows in a run drag the fit so far that none stands out alone. In a model of up to 30
        coefficients they are sought from a fit of the half of the rows that agree best (least
        trimmed squares). Up to 40% of the rows are named if they lie 5 standard deviations out
        beyond a clear gap, and neither further terms nor a steady bend at the end of a variable's
        range explains them. Further terms can reach any bunch that is 4 standard deviations out in
        a predictor of over ten values, so there they count only if the other rows need them too,
        and 3.5 is far enough.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x", data).diagnostics().findings[0].kind
        'shape'
        """
        return findings(self._fitted)

    def plot(
        self,
        ax: Any = None,
        *,
        names: Mapping[str, Any] | None = None,
        row_labels: bool = False,
        units: Mapping[str, str] | None = None,
    ) -> np.ndarray:
        """Draw residuals against the fit, a normal Q-Q plot, scale-location and leverage.

        Parameters
        ----------
        ax : four Axes or a Figure, optional
            Where to draw, as in `Fit.plot`.
        names : dict, optional
            Display names, as in `Fit.equation`.
        row_labels : bool, default False
            Whether to mark extreme rows with the table's index, in place of their positions.
        units : dict, optional
            As in `Fit.equation`.

        Returns
        -------
        array of Axes
            Two by two.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> axes = ps.fit("y ~ x", data).diagnostics().plot()
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.diagnostics import plot_diagnostics

        index = self._index if row_labels else unlabelled(self._fitted).all_rows("plot()")[1]
        names = with_units(names, units)
        return plot_diagnostics(self._fitted.solution, self._measures, index, ax, names)

    @cached_property
    def _tests(self) -> pd.DataFrame:
        return residual_tests(self._fitted.solution, self._block, self._measures)

    def _elements(self) -> list[Element]:
        return diagnostics_elements(self._tests, self.influence, self.findings)
