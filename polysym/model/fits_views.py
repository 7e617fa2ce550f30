"""What `Fits` can show of all its fits: each answer is a single fit's, stacked by key."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from polysym.algebra.expression import Variable
from polysym.analysis.each import FittedEach
from polysym.analysis.each.readings import NewReadings
from polysym.analysis.fitted import Fitted
from polysym.errors import ModelError, OptionError, advice, listing, warn
from polysym.model.calibration import Calibrations, Reported
from polysym.model.fit import Fit

if TYPE_CHECKING:
    from polysym.model.curve import Curve


class FitsViews(Reported):
    _each: FittedEach

    def equations(
        self, digits: int | None = None, form: str = "auto", **options: Any
    ) -> pd.DataFrame:
        """Return each fit's equation as text and as LaTeX.

        Parameters
        ----------
        digits, form, **options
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
        from polysym.present.several import own_names

        names = with_units(options.pop("names", None), options.pop("units", None))

        def written(_: int, fitted: Fitted) -> tuple[str, str, str]:
            found = Fit(fitted).equation(
                digits, form, own_names(self._each, fitted, names), **options
            )
            return str(found), found.latex(), " ".join(found.notes)

        rows = self._each.answers("Writing equations", written)
        return pd.DataFrame(rows, self._each.index.copy(), ["equation", "latex", "notes"])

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
        tolerance, lowest, **options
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
        alpha, beta, **options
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
        alpha, **options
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

        def solved(place: int, fitted: Fitted) -> pd.DataFrame:
            plain = isinstance(fitted.solution.spec.response, Variable)
            own = {"original_scale": not plain} | given.options(place, options)
            return curve_of(fitted).solve(given.of(place, fitted), alpha, **own)

        found = given.in_order(self._answers("Solving", solved, list(given.rows) or [0]))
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
            return (
                curve_of(fitted)
                .calibration(given and given.of(place, fitted), **options)
                ._calibrated
            )

        return Calibrations(self._each, self._answers("Calibrating", checked), given)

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
        names, units, **options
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
        places = list(range(min(count, MOST_FITS)))
        if keys is not None:
            keys = keys if pd.api.types.is_list_like(keys) else [keys]
            places = [self._place(key) for key in dict.fromkeys(keys)]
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
        """
        from polysym.present.equation.choice import digest
        from polysym.storage import save_each

        save_each(self._each, digest, path)

    def _place(self, key: Any) -> Any:
        raise NotImplementedError

    def _answers(
        self, task: str, answer: Callable[[int, Fitted], Any], places: list[int] | None = None
    ) -> dict[int, Any]:
        """Return answers by place. One flat curve must not stop the rest, so it only warns."""
        found, errors = {}, {}

        def tried(place: int, fitted: Fitted) -> None:
            try:
                found[place] = answer(place, fitted)
            except ModelError as error:
                errors[place] = error

        self._each.answers(task, tried, places)
        if errors and not found:
            raise next(iter(errors.values()))
        if errors:
            keys = listing(self._each.index[list(errors)].tolist())
            warn(advice("There is no answer for {}. {}", keys, next(iter(errors.values()))))
        return found

    def _of_curves(self, call: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        curve_of, index = _curves(options), self._each.index
        parts = self._answers(
            "Following curves", lambda _, f: getattr(curve_of(f), call)(*arguments, **options)
        )
        return pd.concat(list(parts.values()), keys=index[list(parts)], names=index.names)


def _curves(options: dict[str, Any]) -> Callable[[Fitted], Curve]:
    """Take the options of `Fit.curve` out of the rest."""
    variable, at = options.pop("variable", None), options.pop("at", None)
    return lambda fitted: Fit(fitted).curve(variable, at)
