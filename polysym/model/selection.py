"""`ps.select_degree` and its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from polysym.analysis.selection import Request, Selected, select
from polysym.analysis.selection.choice import Criterion
from polysym.estimators.constrained import Constraints
from polysym.inference.covariances import Cov
from polysym.inference.families import FamilyName
from polysym.io.opening import opened
from polysym.io.progress import counting
from polysym.model.arguments import FitOptions, refuse_arrays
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
        """A row for each model that was compared.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.select_degree("y ~ x", data, [1, 2]).table["rsquared"].round(3).to_dict()
        {1: 0.874, 2: 0.985}
        """
        return self._selected.table.copy()

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, with a note that it was picked on these data.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.select_degree("y ~ x", data, [1, 2]).fit.params.index.tolist()
        ['Intercept', 'x', 'I(x ** 2)']
        """
        return Fit(self._selected.fitted)


class Selection(Chosen):
    """The degrees that `ps.select_degree` compared, and the one that it chose.

    Attributes
    ----------
    degree : int
        The one chosen.
    reason : str
        A sentence that says why.
    notes : tuple of str
        Sentences on any cause to doubt the choice: no degree is adequate, the chosen one lacks fit,
        a higher one is clearly significant, or the best is the last one tried. They also tell of
        degrees that were skipped or that some fold could not support, and of coefficients that had
        to be fitted to held-out rows, as for a level with one row.

    Notes
    -----
    `table` has these columns, by degree. With weights each RMSE is the root of a weighted mean,
    unlike that of `Fit.score`. With a family it is the root of the mean deviance. A penalty has
    only `rsquared` and the training, cross-validated and test errors.

    - `rsquared, rsquared_adj, aic, bic, train_rmse`: those of the fit at that degree.
    - `cv_rmse, cv_se`: the error over all held-out rows, and its standard error. One far x can make
      them huge at high degrees.
    - `loo_rmse`: the exact leave-one-out error.
    - `F, p_value`: the test against the degree before, as by `ps.anova` of all the fits.
    - `lack_of_fit_p`: the test against replicates, if they have any scatter and are in memory.
    - `max_error`, with `tolerance`: the largest error on the fitted rows.
    - `test_rmse`, with `test`: the error on its rows.

    `cv_se` comes from the spread of the held-out losses, each a row's weight times its squared
    error. The independent unit is a row, a cluster or a block of time. Past 10,000 rows it is a
    whole fold, which needs no second pass.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.select_degree("y ~ x", data, [1, 2], by="bic").reason
    'Degree 2 was chosen: it has the lowest BIC.'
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
        """Draw the training and held-out errors by degree.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        names, units : dict, optional
            Display names and units, as in `Fit.equation`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.select_degree("y ~ x", data, [1, 2, 3]).plot()
        """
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
    by: Criterion = "cv",
    folds: int = 10,
    test: Any = None,
    seed: int = 0,
    *,
    tolerance: float | None = None,
    weights: Any = None,
    sigma: Any = None,
    family: FamilyName | Any = None,
    cov: Cov = None,
    method: Any = None,
    constraints: Constraints = None,
    env: Mapping[str, Any] | None = None,
) -> Selection:
    """Compare degrees on the same rows and folds, and fit the best.

    Parameters
    ----------
    formula : str
        Its bare numeric variables are raised to each degree, and other terms stay as written. One
        with its own powers of a raised variable, such as `y ~ x + I(x**2)`, is refused.
    data : table
        As in `ps.fit`.
    degrees : iterable of int, default 1 to 6
        Those to try. One is skipped if the rows cannot support it, it adds no terms, it passes the
        limit on terms, or it separates a binomial's outcomes.
    by : {"cv", "cv_min", "loo", "aic", "bic", "F", "test"}, default "cv"
        `"cv"` takes the lowest degree within one standard error of the best cross-validated error,
        unless the F-tests contradict it. `"F"` takes the highest degree significant at 5%, and the
        others take the best outright. If some degree passes through every row, each takes the
        lowest such. There is no `"loo"` with a family or absorbed effects.
    folds : int, default 10
        Each run of this many rows is dealt among the folds from a random start. Under `ps.Cluster`
        whole clusters are dealt, by the first label, and under `ps.HAC` folds are blocks of
        consecutive rows. With fewer rows or clusters, each is a fold.
    test : table or float, optional
        Rows to score each degree on, or the fraction of `data` to set aside. 0.25 takes one random
        row in every four, a quarter of the clusters, or under `ps.HAC` the last quarter. The table
        then describes the remaining rows.
    seed : int, default 0
        Fixes the deal.
    tolerance : float, optional
        In place of `by`, takes the lowest degree whose unweighted `max_error` on the rows is no
        more than this. If there is none, it raises a `DataError`.
    weights, sigma, family, cov, method, constraints, env : optional
        As in `ps.fit`. A penalty with no `alpha` gets its own at each degree. Robust and quantile
        fits are compared by their own loss on held-out rows, or by F-tests.

    Returns
    -------
    Selection
        Its `fit` is `ps.fit` at the chosen degree, on all the rows.

    Notes
    -----
    The tests overrule `"cv"` in two cases. It goes up, no further than the best degree, to terms
    with a `p_value` below 0.0001 and a smaller `cv_rmse`. It goes down past terms that are
    significant at 5% neither by `p_value` nor against their own degree's error: luck in the folds
    lets such terms in when the rows are few or a few have most of the weight.

    An absorbed effect that is new in most of a fold's rows, as when whole firms are held out, is
    fitted to those rows. Other rows with an unknown effect are not scored.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 13), "y": [26, 16, 11, 4, 2, 0, 2, 5, 9, 18, 25, 37]}
    >>> ps.select_degree("y ~ x", data).degree
    2
    """
    refuse_arrays("ps.select_degree", formula, data)
    options = FitOptions.checked(weights, sigma, family, cov, method, constraints, env)
    prepared = partial(options.design, formula, opened(data))
    request = Request(degrees, by, folds, test, seed, options.cov, options.method, tolerance)
    with counting("Choosing the degree"):
        return Selection(select(prepared, request))
