"""The result of `Fit.conditioning`."""

import pandas as pd

from polysym.analysis.conditioning import conditioning
from polysym.analysis.fitted import Fitted
from polysym.model.frames import with_spec
from polysym.model.shown import Shown
from polysym.present.checks import conditioning_elements
from polysym.present.document.elements import Element


class Conditioning(Shown):
    """How nearly dependent a fit's columns are, and whether that matters. Weights count.

    `raw` is the condition number of the terms as written, which statsmodels reports.
    `unit_column` is that with each term scaled to length 1, so that units play no part, and
    `working` that of the basis that the fit was solved in. `rank` is the design's, and `verdict`
    a plain statement of whether the collinearity is harmless or real.

    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> found = ps.fit("y ~ year", data, degree=3).conditioning()
    >>> f"{found.raw:.1e}", found.working < 10, found.rank
    ('7.5e+18', True, 4)
    >>> found.verdict
    'The collinearity is harmless: ...'
    """

    def __init__(self, fitted: Fitted) -> None:
        found = conditioning(fitted)
        self._conditions, self._spec = found, fitted.solution.spec
        self.raw, self.unit_column, self.working = found.raw, found.unit_column, found.working
        self.rank, self.verdict = found.rank, found.verdict

    @property
    def vif(self) -> pd.Series:
        """Variance inflation by term, as car's `vif`: generalised for a term of several columns."""
        return with_spec(self._conditions.terms["vif"].copy(), self._spec)

    @property
    def variable_vif(self) -> pd.Series:
        """1 / (1 - R²) of each variable on the terms that do not involve it."""
        return self._conditions.variables.copy()

    def _elements(self) -> list[Element]:
        return conditioning_elements(self._conditions, self._spec)
