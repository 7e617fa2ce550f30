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

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> checks = ps.fit("y ~ x", data).diagnostics()
    >>> checks.influence["cooks_distance"].idxmax()
    7
    >>> checks.findings[0].message
    "The residuals still curve with 'x', so the fit misses part of the shape."
    """

    def __init__(self, fitted: Fitted) -> None:
        fitted.solution.require_least_squares("influence measures or residual tests")
        self._fitted = fitted
        self._block, self._index = fitted.all_rows("diagnostics()")
        self._measures = influence(fitted.solution, self._block)

    @property
    def influence(self) -> pd.DataFrame:
        """`leverage, studentized, cooks_distance, dffits, cov_ratio` by fitted row, as in R."""
        return self._measures.frame(self._index)

    @property
    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors."""
        values = dfbetas(self._fitted.solution, self._block, self._measures)
        return pd.DataFrame(values, self._index, self._fitted.labels)

    @property
    def tests(self) -> pd.DataFrame:
        """`statistic, df, p_value` of Breusch-Pagan, Durbin-Watson, normality and RESET."""
        return self._tests.copy()

    @property
    def findings(self) -> list[Finding]:
        """What applies to this fit, each with a `kind`, a `message` and a `cure`."""
        return findings(self._fitted)

    def plot(
        self,
        ax: Any = None,
        *,
        names: Mapping[str, Any] | None = None,
        row_labels: bool = False,
        units: Mapping[str, str] | None = None,
    ) -> np.ndarray:
        """Draw the four usual residual plots, on four axes or a figure. Returns 2 by 2 axes.

        Extreme rows are marked with their positions, or with `row_labels` by the table's index.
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
