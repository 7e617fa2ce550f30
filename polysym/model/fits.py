"""The result of `ps.fit_each`."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from polysym.analysis import new_data
from polysym.analysis.each import FittedEach
from polysym.analysis.each.matching import by_row, predict
from polysym.errors import check_alpha, check_choice, listing
from polysym.inference.linear import coefficient_table, t_tests
from polysym.io.columns import as_level
from polysym.model.fit import Fit
from polysym.model.fits_views import FitsViews
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Fits(FitsViews, Shown, Mapping[Any, Fit]):
    """Many fits of one formula: a mapping from each key to its `Fit`, with tables of them all.

    A key is a group's label, a response's, or a tuple of them with the response last. It cannot be
    changed, and later changes to the data do not reach it.

    Examples
    --------
    >>> import polysym as ps
    >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3, 4], "a": [1, 3, 2, 5], "b": [8, 6, 5, 1]})
    >>> list(fits), fits.statistics["rsquared"].round(3).tolist()
    (['a', 'b'], [0.691, 0.931])
    >>> print(fits["b"].equation())
    b = -2.2*x + 10.5
    """

    __eq__, __hash__ = object.__eq__, object.__hash__  # a mapping's own would make every fit

    def __init__(self, each: FittedEach) -> None:
        self._each = each

    @property
    def formula(self) -> str:
        return self._each.formula

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients, with a row for each fit. A term that a fit does not have is NaN."""
        return self._by_key(self._each.numbers.params)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors, laid out as `params`."""
        if self._each.numbers.bse.empty:
            raise next(self._each.fitted([0])).solution.lacking("standard errors")
        return self._by_key(self._each.numbers.bse)

    @property
    def statistics(self) -> pd.DataFrame:
        """Each fit's `degree`, `nobs`, `sigma`, `rsquared`, `aic` and so on, as `Fit` has them."""
        return self._by_key(self._each.numbers.statistics)

    @property
    def failures(self) -> pd.Series:
        """Why a fit could not be made, by key. Rows whose group is missing have the key NaN."""
        return self._each.failures.copy()

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return `estimate, std_error, t, p_value, lower, upper` by fit, then term.

        Parameters
        ----------
        alpha : float
            The limits have confidence 1 - `alpha`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 7, 8, 9, 13]}
        >>> ps.fit_each("y ~ x", data, by="g").coefficients()["estimate"].round(2).tolist()
        [-0.67, 2.5, 5.0, 2.5]
        """
        numbers, params, bse = self._each.numbers, self.params, self.bse
        rows, terms = held = np.nonzero(params.notna().to_numpy())
        keys = params.index
        keys = keys if keys.nlevels > 1 else pd.MultiIndex([keys], [np.arange(len(keys))])
        codes, names = [*(own[rows] for own in keys.codes), terms], [*params.index.names, "term"]
        index = pd.MultiIndex([*keys.levels, params.columns], codes, names=names)
        df, untestable = numbers.df["df"].to_numpy()[rows], numbers.tvalues.isna().to_numpy()[held]
        tests = t_tests(params.to_numpy()[held], bse.to_numpy()[held], df, untestable)
        return coefficient_table(tests, index, alpha)

    def predict(
        self,
        new: Any,
        extrapolate: Literal["warn", "raise", "clip", "allow"] = "warn",
        *,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each row of `new` by the fit of its own group.

        Parameters
        ----------
        new : table
            It holds the predictors and the columns of `by`. A row whose group has no fit gets NaN,
            with a warning.
        extrapolate, back_transform
            As in `Fit.predict`. Each row is judged against its own group's data. With thousands of
            fits, `"allow"` is much faster where rows lie outside, or predictors are several.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A value for each row, or a column of them for each of several responses.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 8, 9, 13]}
        >>> ps.fit_each("y ~ x", data, by="g").predict({"g": ["b", "a"], "x": 2}).tolist()
        [10.0, 4.0]
        """
        check_choice("extrapolate", extrapolate, new_data.POLICIES)
        return predict(self._each, new, extrapolate, back_transform)

    def intervals(
        self,
        new: Any,
        alpha: float = 0.05,
        weights: Any = None,
        *,
        simultaneous: bool = False,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> pd.DataFrame:
        """Give each row of `new` the intervals of its own group's fit.

        Parameters
        ----------
        new : table
            As in `predict`.
        alpha, weights, simultaneous, back_transform
            As in `Fit.intervals`. Limits are simultaneous within each fit, not across them.

        Returns
        -------
        pandas.DataFrame
            The columns of `Fit.intervals`, under each response's label if there are several.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 7, 8, 9, 13]}
        >>> fits = ps.fit_each("y ~ x", data, by="g")
        >>> fits.intervals({"g": ["a", "b"], "x": 2})["std_error"].round(3).tolist()
        [0.236, 0.707]
        """
        check_alpha(alpha)
        options = {"alpha": alpha, "weights": weights, "simultaneous": simultaneous}
        options["back_transform"] = back_transform
        return by_row(self._each, new, new_data.intervals, "Predicting", **options)

    def __getitem__(self, key: Any) -> Fit:
        if (place := _place(self._each.index, key)) is not None:
            return Fit(next(self._each.fitted([place])))
        if (place := _place(self._each.failures.index, key)) is not None:
            raise KeyError(f"{key!r} could not be fitted. {self._each.failures.iloc[place]}")
        keys = listing(self._each.index.tolist())
        raise KeyError(f"There is no fit for {key!r}. The keys are {keys}.")

    def __contains__(self, key: object) -> bool:
        return _place(self._each.index, key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._each.index)

    def __len__(self) -> int:
        return len(self._each.index)

    def values(self) -> ValuesView[Fit]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Fit]:
        return _Items(self)

    def _place(self, key: Any) -> int | None:
        return _place(self._each.index, key)

    def _by_key(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.copy().set_axis(self._each.index.copy())

    def _elements(self) -> list[Element]:
        from polysym.present.each import overview

        return overview(self._each)


class _Values(ValuesView[Fit]):
    """A mapping's own view would go over a large file once for each fit."""

    _mapping: Fits

    def __iter__(self) -> Iterator[Fit]:
        return map(Fit, self._mapping._each.fitted(range(len(self))))


class _Items(ItemsView[Any, Fit]):
    _mapping: Fits

    def __iter__(self) -> Iterator[tuple[Any, Fit]]:
        return zip(self._mapping, self._mapping.values(), strict=True)


def _place(index: pd.Index, key: Any) -> int | None:
    parts = key if isinstance(key, tuple) and index.nlevels > 1 else (key,)
    for own in (parts, tuple(map(as_level, parts))) if len(parts) == index.nlevels else ():
        if (whole := own if own[1:] else own[0]) in index:
            found = index.get_loc(whole)
            return found if isinstance(found, int) else int(np.arange(len(index))[found].item())
    return None
