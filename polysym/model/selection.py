"""`ps.select_degree` and its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from polysym.analysis.selection import Request, Selected, select
from polysym.design.prepare import prepare
from polysym.design.sigma import with_sigma
from polysym.estimators import checked_method
from polysym.estimators.constrained import Constraints
from polysym.inference.covariances import Covariance, checked_covariance
from polysym.io.opening import opened
from polysym.model.arguments import refuse_arrays
from polysym.model.fit import Fit
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polysym.present.document.elements import Element


class Chosen(Shown):
    """What every search among models returns."""

    _selected: Any

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model that was compared."""
        return self._selected.table.copy()

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, with a note that it was picked on these data."""
        return Fit(self._selected.fitted)


class Selection(Chosen):
    """The degrees compared, the `degree` chosen, and its `fit` to all the rows.

    `reason` is a sentence that says why, and `notes` are sentences on skipped degrees and on any
    cause to doubt the choice.
    """

    def __init__(self, selected: Selected) -> None:
        self._selected = selected
        self.degree, self.reason, self.notes = selected.degree, selected.reason, selected.notes

    def plot(
        self,
        ax: Axes | None = None,
        *,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> Axes:
        """Draw the training and held-out errors by degree."""
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.selection import plot_selection

        return plot_selection(self._selected, ax, with_units(names, units))

    def _elements(self) -> list[Element]:
        from polysym.present.checks import selection_elements

        return selection_elements(self._selected)


def select_degree(
    formula: str,
    data: Any,
    degrees: Iterable[int] = range(1, 7),
    by: str = "cv",
    folds: int = 10,
    test: Any = None,
    seed: int = 0,
    *,
    tolerance: float | None = None,
    weights: Any = None,
    sigma: Any = None,
    family: Any = None,
    cov: str | Covariance | None = None,
    method: Any = None,
    constraints: Constraints = None,
    env: Mapping[str, Any] | None = None,
) -> Selection:
    """Compare degrees on the same rows, and fit the best.

    Parameters
    ----------
    formula, data, weights, sigma, family, cov, method, constraints, env
        As for `ps.fit`. The formula's bare numeric variables are raised to each degree.
        Under `ps.Cluster` folds keep clusters whole; under `ps.HAC` they are blocks of time.
    degrees
        Those to try. Any that the data cannot support are skipped.
    by
        `"cv"` takes the lowest degree within one standard error of the best cross-validated
        error, unless the F-tests of the terms contradict it. `"cv_min"`, `"loo"`, `"aic"`, `"bic"`
        and `"test"` take the best outright, and `"F"` the highest degree significant at 5%.
    folds, seed
        The number of folds, and the seed that deals out the rows.
    test
        Rows to score each degree on: a table, or the fraction of `data` to set aside.
    tolerance
        In place of `by`, take the lowest degree whose `max_error` on the rows is no more than this.

    >>> import polysym as ps
    >>> data = {"x": range(1, 13), "y": [26, 16, 11, 4, 2, 0, 2, 5, 9, 18, 25, 37]}
    >>> chosen = ps.select_degree("y ~ x", data)
    >>> chosen.degree, chosen.fit.params.index.tolist()
    (2, ['Intercept', 'x', 'I(x ** 2)'])
    """
    refuse_arrays("ps.select_degree", formula, data)
    cov, weights = checked_covariance(cov), with_sigma(weights, sigma)
    method = checked_method(method, cov, family, constraints)
    needs = {"clusters": cov.clusters, "full_rank": method.needs_full_rank, "reads": method.reads}
    prepared = partial(prepare, formula, opened(data), weights=weights, env=env, **needs)
    request = Request(degrees, by, folds, test, seed, cov, method, tolerance)
    return Selection(select(prepared, request))
