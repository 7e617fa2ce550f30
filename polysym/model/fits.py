"""The result of `ps.fit_each`."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, ValuesView
from operator import methodcaller
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from polysym.algebra.expression import Variable
from polysym.analysis import new_data
from polysym.analysis.each import FittedEach, place_of
from polysym.analysis.each.matching import intervals, predict
from polysym.analysis.each.readings import NewReadings
from polysym.analysis.fitted import Fitted
from polysym.errors import ModelError, OptionError, check_alpha, check_choice, listing
from polysym.inference.linear import coefficient_table, t_tests
from polysym.model.calibration import Calibrations, Reported
from polysym.model.fit import Fit

if TYPE_CHECKING:
    from polysym.model.curve import Curve
    from polysym.present.document.elements import Element
    from polysym.present.equation.printed import Form


class Fits(Reported, Mapping[Any, Fit]):
    """Many fits of one formula: a mapping from each key to its `Fit`, with tables of them all.

    A key is a group's label, a response's, or a tuple of them with the response last. The fits
    cannot be changed, and later changes to the data do not reach them.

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
        """The formula, as it was given.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]}).formula
        'a + b ~ x'
        """
        return self._each.formula

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients, with a row for each fit. A term that a fit does not have is NaN.

        Examples
        --------
        >>> import polysym as ps
        >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]})
        >>> fits.params["x"].round(2).to_dict()
        {'a': 0.5, 'b': -3.5}
        """
        return self._by_key(self._each.numbers.params)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors, laid out as `params`.

        Examples
        --------
        >>> import polysym as ps
        >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]})
        >>> fits.bse["x"].round(2).to_dict()
        {'a': 0.87, 'b': 0.87}
        """
        if self._each.numbers.bse.empty:
            raise next(self._each.fitted([0])).solution.lacking("standard errors")
        return self._by_key(self._each.numbers.bse)

    @property
    def statistics(self) -> pd.DataFrame:
        """Each fit's `degree`, `nobs`, `sigma`, `rsquared`, `aic` and so on, as `Fit` has them.

        Examples
        --------
        >>> import polysym as ps
        >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]})
        >>> fits.statistics["rsquared"].round(2).to_dict()
        {'a': 0.25, 'b': 0.94}
        """
        return self._by_key(self._each.numbers.statistics)

    @property
    def failures(self) -> pd.Series:
        """Why a fit could not be made, by key. Rows whose group is missing have the key NaN.

        Examples
        --------
        >>> import polysym as ps
        >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]})
        >>> fits.failures.empty
        True
        """
        return self._each.failures.set_axis(self._each.dated(self._each.failures.index)).copy()

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every fit's coefficients, with their tests and limits.

        Parameters
        ----------
        alpha : float
            The limits have confidence 1 - `alpha`.

        Returns
        -------
        pandas.DataFrame
            The columns of `Fit.coefficients`, by key and then term.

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
        codes, names = [*(own[rows] for own in keys.codes), terms], params.index.names
        names = [*names, "term" + "_" * ("term" in names)]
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
        extrapolate, back_transform : optional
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
        sigma: Any = None,
        simultaneous: bool = False,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> pd.DataFrame:
        """Give each row of `new` the intervals of its own group's fit.

        Parameters
        ----------
        new : table
            As in `predict`.
        alpha, weights, sigma, simultaneous, back_transform : optional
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
        options = {"weights": weights, "sigma": sigma, "back_transform": back_transform}
        return intervals(self._each, new, alpha, simultaneous=simultaneous, **options)

    def equations(
        self, digits: int | None = None, form: Form = "auto", **options: Any
    ) -> pd.DataFrame:
        """Return each fit's equation as text and as LaTeX.

        Parameters
        ----------
        digits, form, **options : optional
            As in `Fit.equation`.

        Returns
        -------
        pandas.DataFrame
            `equation, latex, notes` by key. The notes say, for one, where a date is counted from.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "a": [1, 3, 2, 5], "b": [8, 6, 5, 1]}
        >>> ps.fit_each("a + b ~ x", data).equations()["equation"].tolist()
        ['a = 1.1*x', 'b = -2.2*x + 10.5']
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.tables.each import names_of_fit

        names = with_units(options.pop("names", None), options.pop("units", None))

        def written(_: int, fitted: Fitted) -> tuple[str, str, str]:
            own = names_of_fit(self._each, fitted, names)
            found = Fit(fitted).equation(digits, form, own, **options)
            return str(found), found.latex(), " ".join(found.notes)

        rows = list(self._each.answers("Writing equations", written).values())
        return pd.DataFrame(rows, self._each.keys.copy(), ["equation", "latex", "notes"])

    def turning_points(self, alpha: float = 0.05, **options: Any) -> pd.DataFrame:
        """Return every fit's turning points. A fit that has none has no row.

        Parameters
        ----------
        alpha : float
            As in `Curve.turning_points`.
        **options
            `variable` and `at`, as in `Fit.curve`.

        Returns
        -------
        pandas.DataFrame
            The columns of `Curve.turning_points`, by key.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "a": [1, 4, 4, 1], "b": [4, 1, 0, 1]}
        >>> ps.fit_each("a + b ~ x + x**2", data).turning_points()["kind"].to_dict()
        {'a': 'maximum', 'b': 'minimum'}
        """
        return self._of_curves("turning_points", alpha, **options).droplevel(-1)

    def standards(self, tolerance: float = 15, lowest: float = 20, **options: Any) -> pd.DataFrame:
        """Read every fit's standards back off its curve.

        Parameters
        ----------
        tolerance, lowest, **options : optional
            As in `Curve.standards`, with `variable` and `at` as in `Fit.curve`.

        Returns
        -------
        pandas.DataFrame
            The columns of `Curve.standards`, by key and then row.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "a": [1.0, 2.1, 2.9, 4.0], "b": [2, 5, 5, 8]}
        >>> ps.fit_each("a + b ~ x", data).standards()["passed"].groupby("response").sum().tolist()
        [4, 2]
        """
        return self._of_curves("standards", tolerance, lowest, **options)

    def limits(self, alpha: float = 0.05, beta: float = 0.05, **options: Any) -> pd.DataFrame:
        """Return every fit's decision, detection and quantification limits.

        Parameters
        ----------
        alpha, beta, **options : optional
            As in `Curve.limits`, with `variable` and `at` as in `Fit.curve`.

        Returns
        -------
        pandas.DataFrame
            The columns of `Curve.limits`, by key and then limit.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "a": [1.0, 2.1, 2.9, 4.0], "b": [2.0, 4.1, 5.9, 8.0]}
        >>> ps.fit_each("a + b ~ x", data).limits()["estimate"]["b"].round(2).tolist()
        [0.22, 0.42, 0.83]
        """
        return self._of_curves("limits", alpha, beta, **options)

    def solve(self, new: Any, alpha: float = 0.05, **options: Any) -> pd.DataFrame:
        """Return every x that gives each row's reading, by the fit of the row's own group.

        Parameters
        ----------
        new : table
            It holds the columns of `by`, and the response's own column: `y`, for `log(y)` too.
            A row whose group has no fit gets NaN, with a warning.
        alpha, **options : optional
            As in `Curve.solve`, with `variable` and `at` as in `Fit.curve`. `replicates`, `weights`
            and `sigma` may name columns of `new`.

        Returns
        -------
        pandas.DataFrame
            The fit's key and the columns of `Curve.solve`, in the order of `new` and with its
            index. A reading has a row for each solution, and for each response.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "y": [2, 4, 6, 8, 9, 13]}
        >>> fits = ps.fit_each("y ~ x", data, by="g")
        >>> fits.solve({"g": ["b", "a"], "y": [10, 5]})["estimate"].round(2).tolist()
        [2.0, 2.5]
        """
        given, curve_of = NewReadings(self._each, new), _curves(options)
        options = {k: given.column(v) if isinstance(v, str) else v for k, v in options.items()}
        options = given.aligned(options)

        def solved(place: int, fitted: Fitted) -> pd.DataFrame:
            plain = isinstance(fitted.solution.spec.response, Variable)
            own = {"original_scale": not plain} | given.shares(place, options)
            return curve_of(fitted).solve(given.of(place, fitted), alpha, **own)

        places = list(given.rows) or [0]
        found = given.in_order(self._each.answers("Solving", solved, places, ModelError))
        found["in_range"] = found["in_range"].eq(True)
        return found.set_axis(given.index[found.index])

    def calibration(
        self, unknowns: Any = None, *, sample: str | None = None, **options: Any
    ) -> Calibrations:
        """Check every fit's standards, find its limits and valid range, and read off its unknowns.

        Parameters
        ----------
        unknowns : table, optional
            As `new` in `solve`.
        sample : str, optional
            Its column of names. A group's rows that share one are replicates. By default each
            row is a sample.
        **options
            As in `Curve.calibration`, with `variable` and `at` as in `Fit.curve`.

        Returns
        -------
        Calibrations
            It has `valid_ranges` and `unknowns`, prints, and writes a report.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "a": [1.0, 2.1, 2.9, 4.0], "b": [2.0, 4.1, 5.9, 8.0]}
        >>> found = ps.fit_each("a + b ~ x", data).calibration({"a": [3.0], "b": [9.0]})
        >>> found.unknowns["remark"].tolist()
        ['', 'above range']
        """
        if sample is not None and unknowns is None:
            raise OptionError("sample= names a column of the unknowns, so give those too.")
        given = None if unknowns is None else NewReadings(self._each, unknowns, sample)
        curve_of = _curves(options)

        def checked(place: int, fitted: Fitted) -> Any:
            readings = given and given.of(place, fitted)
            return curve_of(fitted).calibration(readings, **options)._calibrated

        found = self._each.answers("Calibrating", checked, spared=ModelError)
        return Calibrations(self._each, found, given)

    def plot(
        self,
        ax: Any = None,
        *,
        keys: Sequence[Any] | None = None,
        columns: int | None = None,
        shared: bool = False,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Any:
        """Draw a small panel for each fit, with its data, curve and band.

        Parameters
        ----------
        ax : figure or axes, optional
            As in `Fit.plot`.
        keys : list, optional
            The fits to draw, in order, and 64 at most. By default the first 64, and the figure
            says if there are more.
        columns : int, optional
            How many panels go across.
        shared : bool
            Whether the panels have the same scales.
        names, units, **options : optional
            `x`, `at`, `band`, `alpha`, `xlim`, `points`, `bins` and `back_transform`, as in
            `Fit.plot`. A panel runs along one variable, by default the first.

        Returns
        -------
        numpy.ndarray
            The axes.

        Examples
        --------
        >>> import polysym as ps
        >>> from matplotlib.figure import Figure
        >>> data = {"x": [1, 2, 3, 4], "a": [1, 3, 2, 5], "b": [8, 6, 5, 1]}
        >>> [ax.get_title("left") for ax in ps.fit_each("a + b ~ x", data).plot(Figure())]
        ['a', 'b']
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.each import MOST_FITS, plot_each

        count = len(self._each.index)
        places: list[Any] = list(range(min(count, MOST_FITS)))
        if keys is not None:
            keys = keys if pd.api.types.is_list_like(keys) else [keys]
            places = [place_of(self._each.index, key) for key in dict.fromkeys(keys)]
            if not 0 < len(places) <= MOST_FITS or None in places:
                known = listing(self._each.index.tolist())
                raise OptionError(f"keys= takes a list of 1 to {MOST_FITS} of the keys: {known}.")
        heading = f"The first {MOST_FITS} of {count:,} fits" * (keys is None and count > MOST_FITS)
        shown = with_units(names, units)
        return plot_each(self._each, places, ax, columns, shared, heading, shown, **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all the models as one JSON file, with no code and no rows. `ps.load` reads it.

        Parameters
        ----------
        path : str or path
            The file is written whole or not at all.

        Examples
        --------
        >>> import polysym as ps
        >>> fits = ps.fit_each("a + b ~ x", {"x": [1, 2, 3], "a": [1, 3, 2], "b": [8, 6, 1]})
        >>> fits.save("fits.json")
        """
        from polysym.present.equation.choice import digest
        from polysym.storage import save_each

        save_each(self._each, digest, path)

    def __getitem__(self, key: Any) -> Fit:
        if (place := place_of(self._each.index, key)) is not None:
            return Fit(next(self._each.fitted([place])))
        if (place := place_of(self._each.failures.index, key)) is not None:
            raise KeyError(f"{key!r} could not be fitted. {self._each.failures.iloc[place]}")
        keys = listing(self._each.index.tolist())
        raise KeyError(f"There is no fit for {key!r}. The keys are {keys}.")

    def __contains__(self, key: object) -> bool:
        return place_of(self._each.index, key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._each.keys)

    def __len__(self) -> int:
        return len(self._each.index)

    def values(self) -> ValuesView[Fit]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Fit]:
        return _Items(self)

    def _by_key(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.copy().set_axis(self._each.keys.copy())

    def _of_curves(self, call: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        curve_of, ask = _curves(options), methodcaller(call, *arguments, **options)
        each, index = self._each, self._each.keys
        parts = each.answers("Following curves", lambda _, f: ask(curve_of(f)), None, ModelError)
        return pd.concat(list(parts.values()), keys=index[list(parts)], names=index.names)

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


def _curves(options: dict[str, Any]) -> Callable[[Fitted], Curve]:
    """Take the options of `Fit.curve` out of the rest."""
    variable, at = options.pop("variable", None), options.pop("at", None)
    return lambda fitted: Fit(fitted).curve(variable, at)
