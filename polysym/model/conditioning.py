"""The result of `Fit.conditioning`."""

import pandas as pd

from polysym.analysis.conditioning import conditioning
from polysym.analysis.fitted import Fitted
from polysym.model.frames import with_spec
from polysym.model.shown import Shown
from polysym.present.checks import conditioning_elements
from polysym.present.document.elements import Element


class Conditioning(Shown):
    """How nearly dependent a fit's columns are, and whether that matters.

    Weights count, and a loaded fit has it all. A penalised fit reports its unpenalised design.
    Absorbed effects are taken off the columns, all but their means.

    Attributes
    ----------
    raw : float
        The condition number of the terms as written, right even far past 1e16.
    unit_column : float
        That with each term scaled to length 1, so that units play no part.
    working : float
        That of the basis in which the fit was solved.
    rank : int
        The design's.
    verdict : str
        A plain statement of whether the collinearity is harmless or real.

    Examples
    --------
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
        """Variance inflation by term, as `vif` in R's car.

        It is generalised for a term of several columns, and uncentred with no intercept.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).conditioning().vif.round(2).to_dict()
        {'x': 21.25, 'I(x ** 2)': 21.25}
        """
        return with_spec(self._conditions.terms["vif"].copy(), self._spec)

    @property
    def variable_vif(self) -> pd.Series:
        """1 / (1 - R²) of each variable on the terms without it. Above 10, collinearity is real.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"a": [1, 2, 3, 4, 5], "b": [1, 2, 3, 5, 5], "y": [3, 5, 4, 8, 9]}
        >>> ps.fit("y ~ a + b", data).conditioning().variable_vif.round(1).to_dict()
        {'a': 18.3, 'b': 18.3}
        """
        return self._conditions.variables.copy()

    def _elements(self) -> list[Element]:
        return conditioning_elements(self._conditions, self._spec)
