"""The result of `Fit.conditioning`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from polysym.analysis.conditioning import conditioning
from polysym.analysis.fitted import Fitted
from polysym.model.frames import with_spec
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from polysym.present.document.blocks import Block


class Conditioning(Shown):
    """How nearly dependent a fit's columns are, and whether that matters. Weights count.

    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> found = ps.fit("y ~ year", data, degree=3).conditioning()
    >>> f"{found.raw:.1e}", found.working < 10, found.rank
    ('7.5e+18', True, 4)
    >>> found.verdict
    'The collinearity is harmless: ...'
    """

    def __init__(self, fitted: Fitted) -> None:
        self._conditions, self._spec = conditioning(fitted), fitted.solution.spec

    @property
    def raw(self) -> float:
        """The condition number of the terms as written, which statsmodels reports."""
        return self._conditions.raw

    @property
    def unit_column(self) -> float:
        """The condition number with each term scaled to length 1, so that units play no part."""
        return self._conditions.unit_column

    @property
    def working(self) -> float:
        """The condition number of the basis that the fit was solved in."""
        return self._conditions.working

    @property
    def rank(self) -> int:
        return self._conditions.rank

    @property
    def vif(self) -> pd.Series:
        """Variance inflation by term, as car's `vif`: generalised for a term of several columns."""
        return with_spec(self._conditions.terms["vif"].copy(), self._spec)

    @property
    def variable_vif(self) -> pd.Series:
        """1 / (1 - R²) of each variable on the terms that do not involve it."""
        return self._conditions.variables.copy()

    @property
    def verdict(self) -> str:
        """A plain statement of whether the collinearity is harmless or real."""
        return self._conditions.verdict

    def _blocks(self) -> list[Block]:
        from polysym.present.checks import conditioning_blocks

        return conditioning_blocks(self._conditions, self._spec)
