"""The result of `fit.curve`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polysym.analysis.curve import (
    detection,
    linear,
    moderation,
    points,
    readings,
    standards,
    tables,
)
from polysym.analysis.curve.bands import no_scatter
from polysym.analysis.curve.calibration import Criteria, calibrated
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import checked_order, checked_weighting, curve_set
from polysym.analysis.curve.shape import shape
from polysym.analysis.fitted import Fitted
from polysym.analysis.prediction import warn_of_scatter
from polysym.analysis.reference_grid import shown_values
from polysym.design.replay import from_numbers
from polysym.errors import ExtrapolationWarning, ModelError, OptionError, warn
from polysym.model.calibration import Calibration
from polysym.model.curve_results import ByGroup, CurveEquation, ShapeTest
from polysym.present import curve_text
from polysym.present.equation.absorbed import at_average

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Curve:
    """A fit as a function of one variable. Every table is on the fit's own covariance.

    With `by`, tables gain an index level for the groups, other answers come in a dict by group,
    and `curve[level]` is one group's curve.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> curve = ps.fit("y ~ x + x**2", data).curve("x")
    >>> curve.turning_points()[["estimate", "kind", "in_range"]]
       estimate     kind  in_range
    0  1.681818  minimum      True
    """

    def __init__(
        self,
        fitted: Fitted,
        variable: str | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        observed: bool = False,
        weighted: bool = False,
    ) -> None:
        self._fitted = fitted
        self._curves = curve_set(fitted.support, variable, at, by, observed, weighted, fitted.rows)

    @property
    def variable(self) -> str:
        return self._curves.column.name

    @property
    def at(self) -> dict[str, Any]:
        """The values at which the other predictors are held."""
        return shown_values(self._fitted.solution, self._curves.held)

    @property
    def groups(self) -> list[Any]:
        """The levels of `by`; empty without it."""
        return list(self._curves.by_group) if self._curves.by else []

    def __getitem__(self, group: Any) -> Curve:
        one = Curve.__new__(Curve)
        one._fitted, one._curves = self._fitted, self._curves.only(group)
        return one

    __iter__ = None  # indexing by group does not make it a sequence

    @cached_property
    def expr(self) -> Any:
        """The curve as a SymPy expression at full precision."""
        return self._each(lambda s: CurveEquation(self._fitted, s, quiet=True).expr)

    def equation(
        self,
        digits: int | None = None,
        form: str = "auto",
        names: Mapping[str, Any] | None = None,
        *,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return the `Equation` with the held values put in."""
        return self._each(
            lambda s: CurveEquation(self._fitted, s, 0, digits, form, names, units, centre)
        )

    def derivative(
        self,
        order: int = 1,
        *,
        digits: int | None = None,
        form: str = "auto",
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return a derivative's `Equation`; its `.expr` is the SymPy expression."""
        order = checked_order(order, 1)
        return self._each(
            lambda s: CurveEquation(self._fitted, s, order, digits, form, names, units, centre)
        )

    def antiderivative(
        self,
        start: Any = None,
        *,
        digits: int | None = None,
        form: str = "auto",
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return the `Equation` of the integral from `start`, by default the smallest fitted x."""
        x = self._curves.first.low if start is None else self._curves.one("start", start)
        return self._each(
            lambda s: CurveEquation(self._fitted, s, -1, digits, form, names, units, centre, x)
        )

    def value(self, xs: Any, alpha: float = 0.05, *, simultaneous: bool = False) -> pd.DataFrame:
        """Return the fitted value at each x, with its confidence interval."""
        return tables.pointwise(self._curves, xs, 0, alpha, simultaneous)

    def slope(
        self, xs: Any, alpha: float = 0.05, *, order: int = 1, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Return the slope, or a higher derivative, at each x.

        `simultaneous` intervals hold for all x at once.
        """
        order = checked_order(order, 1)
        return tables.pointwise(self._curves, xs, order, alpha, simultaneous)

    def average_slope(
        self, alpha: float = 0.05, *, observed: bool = False, weighted: bool | None = None
    ) -> pd.DataFrame:
        """Return the slope averaged over the fitted x's in its range; with `by`, each group's own.

        With `observed`, here or in `fit.curve`, predictors not named in `at` keep each row's own
        values, which gives the average marginal effect. `weighted` is by default the curve's.
        """
        curves, rows = self._curves, self._fitted.rows("The average slope")
        if weighted is not None:
            curves = replace(curves, weighted=checked_weighting(self._fitted.solution, weighted))
        return tables.average_slope(curves, rows, alpha, observed or bool(curves.first.averaged))

    def difference(self, a: Any, b: Any, alpha: float = 0.05, *, order: int = 0) -> pd.DataFrame:
        """Return the curve at `b` minus the curve at `a`; with `order=1`, the change in slope."""
        order = checked_order(order, 0)
        return tables.between(
            self._curves, a, b, alpha, lambda s, a, b: linear.difference(s, a, b, order)
        )

    def ratio(self, xs: Any, reference: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Return each x's odds over those at the `reference` x, or under a log link its rate."""
        return tables.ratio(self._curves, xs, reference, alpha)

    def contrast(
        self, xs: Any, reference: Any = None, alpha: float = 0.05, *, order: int = 0
    ) -> pd.DataFrame:
        """Return each group's curve, or with `order=1` its slope, minus the `reference` group's."""
        order = checked_order(order, 0)
        return tables.contrast(self._curves, xs, reference, order, alpha)

    def integral(self, a: Any, b: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Return the area under the curve from `a` to `b`."""
        return tables.between(self._curves, a, b, alpha, linear.integral)

    def turning_points(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every x with zero slope, with its limits, `in_range`, `kind` and `fitted` value.

        The limits bound the x's where a zero slope is not rejected (Fieller's interval, for a
        quadratic). They are infinite where the data cannot set them.
        """
        return tables.roots(self._curves, lambda s: points.turning_points(s, alpha))

    def turning_point_contrast(
        self, reference: Any = None, alpha: float = 0.05, *, within: Any = None
    ) -> pd.DataFrame:
        """Return each group's turning point minus the `reference` group's, by the delta method.

        Of several turning points, it takes the one inside the data, or `within=(low, high)`.
        """
        return moderation.contrast(self._curves, reference, within, alpha)

    def turning_point_test(self, *, within: Any = None) -> pd.Series:
        """Test that all the groups turn at one place. Returns `F, df, df_denom, p_value`."""
        return moderation.joint_test(self._curves, within)

    def turning_point_slope(
        self, moderator: str, alpha: float = 0.05, *, within: Any = None
    ) -> pd.DataFrame:
        """Return how far the turning point moves per unit of `moderator`, where that is held."""
        return moderation.slope(self._curves, moderator, within, alpha)

    def inflection_points(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every x where the curvature changes sign, in the columns of `turning_points`."""
        return tables.roots(self._curves, lambda s: points.inflection_points(s, alpha))

    def solve(
        self,
        y: Any,
        alpha: float = 0.05,
        *,
        replicates: Any = 1,
        weights: Any = None,
        sigma: Any = None,
        mean: bool = False,
        nearest: bool = False,
        original_scale: bool = False,
    ) -> pd.DataFrame:
        """Return every x that gives each reading, with limits from the prediction band.

        A reading is the mean of `replicates` measurements. Its weight is the fit's expression at
        the unknown x, unless `weights` are given, or `sigma`: the standard uncertainty of one
        measurement, in the readings' units. `mean=True` takes `y` as exact, and inverts the
        confidence band. `nearest=True` keeps those inside the data, or else the nearest one.
        `original_scale=True` takes readings of y for a response such as `log(y)`.
        With a family, `y` is always a mean, such as the probability 0.5 of an ED50.
        A reading with no solution gets a row of NaN and a warning.

        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ps.fit("y ~ x + x**2", data).curve().solve(10)["estimate"].round(5).tolist()
        [-1.61345, 4.97709]
        """
        solution = self._fitted.solution
        why, mean = "mean=True" if mean else "A fit with a family", mean or bool(solution.family)
        scattered = weights is not None or sigma is not None or not np.array_equal(replicates, 1)
        if mean and scattered:
            raise OptionError(
                f"{why} takes y as exact: leave out replicates=, weights= and sigma=."
            )
        if not solution.method.is_central:  # so the question is where the curve itself reaches y
            if scattered:
                raise solution.lacking("scatter of a reading, for replicates=, weights= or sigma=")
            mean = True
        read = readings.read(solution, y, original_scale)
        parts = {}
        for group, curve in self._curves.by_group.items():
            own = replicates, weights, sigma
            scatter = no_scatter if mean else readings.scatter(curve, read, *own)
            which, found = points.inverse(curve, read.levels, alpha, scatter, nearest)
            given = read.given[which]
            if (unsolved := np.isnan(found["estimate"]) & ~np.isnan(given)).any():
                where = f" in group {group!r}" if self._curves.by else ""
                warn(curve_text.no_solution(curve, given[unsolved], where, read.transformed))
            found = {**self._curves.decoded(found), "reading": from_numbers(read.column, given)}
            parts[group] = pd.DataFrame(found, index=read.index[which])
        if not mean:
            warn_of_scatter(solution, "inverse predictions")
        return self._curves.stacked(parts)

    def standards(
        self, tolerance: float = 15, lowest: float = 20, *, by_level: bool = False
    ) -> pd.DataFrame:
        """Read each fitted row back off the curve, and mark it by its percent error.

        Each row keeps its own values of the other predictors, and `at` or `by` pick groups of
        rows. A standard fails if its reading has no solution, or a second one among the standards.
        A blank, at 0, has an estimate but neither a percent error nor a mark.

        Parameters
        ----------
        tolerance : float
            The largest error that passes, in percent.
        lowest : float
            The same for each group's lowest standard that is not a blank.
        by_level : bool
            Give each level one row, of means, with its `replicates` and `cv_percent`. It passes
            if at least half its replicates do.

        Returns
        -------
        DataFrame
            `nominal, reading, estimate, error_percent, passed`, with the rows' own index.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 5, 10], "y": [0.2, 2.9, 4.1, 10.0, 20.4]}
        >>> ps.fit("y ~ x", data).curve().standards()["passed"].tolist()
        [<NA>, False, True, True, True]
        """
        rows = self._fitted.all_rows("standards()")
        return standards.standards(self._curves, rows, tolerance, lowest, by_level)

    def limits(
        self,
        alpha: float = 0.05,
        beta: float = 0.05,
        *,
        k: float = 3,
        replicates: int = 1,
        blank: Any = 0,
    ) -> pd.DataFrame:
        """Return the decision, detection and quantification limits, from the prediction band.

        A reading's scatter follows the fit's `weights` or `sigma`, and below the lowest standard
        is that standard's. If they were given row by row it is interpolated between the standards,
        which a loaded model cannot do. A limit above the highest standard is NaN, with a warning.

        Parameters
        ----------
        alpha : float
            The risk that a blank reads beyond the decision limit.
        beta : float
            The risk that a sample at the detection limit does not.
        k : float
            At the quantification limit, a result is `k` times the half-width of its two-sided
            `1 - alpha` interval.
        replicates : int
            How many measurements are averaged for a result.
        blank : float
            The x of a blank, from which the limits are measured.

        Returns
        -------
        DataFrame
            By limit: its x as `estimate`, the curve's `reading` there, and `extrapolated`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 5, 10], "y": [0.2, 2.9, 4.1, 10.0, 20.4]}
        >>> ps.fit("y ~ x", data).curve().limits()["estimate"].round(2).tolist()
        [0.57, 1.12, 2.18]
        """
        return detection.limits(self._fitted, self._curves, alpha, beta, k, replicates, blank)

    def calibration(
        self,
        unknowns: Any = None,
        alpha: float = 0.05,
        beta: float = 0.05,
        *,
        k: float = 3,
        blank: float = 0,
        tolerance: float = 15,
        lowest: float = 20,
    ) -> Calibration:
        """Check the standards, find the limits and the valid range, and read off the unknowns.

        Parameters
        ----------
        unknowns : list, Series or dict, optional
            Readings, on the instrument's own scale if the response is such as `log(y)`. Those
            that share a label are replicates, as are those of a list in a dict.
        alpha, beta, k, blank
            As in `limits`. The unknowns' intervals cover `1 - alpha`.
        tolerance, lowest
            As in `standards`.

        Returns
        -------
        Calibration
            It prints, and writes a report.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 5, 10], "y": [0.2, 2.9, 4.1, 10.0, 20.4]}
        >>> found = ps.fit("y ~ x", data).curve().calibration({"a": 0.6, "b": [11.9, 12.3]})
        >>> found.unknowns["remark"].tolist()
        ['not detected', '']
        """
        asked = Criteria(alpha, beta, k, blank, tolerance, lowest)
        return Calibration(self._fitted, calibrated(self._fitted, self._curves, unknowns, asked))

    def shape_test(self, alpha: float = 0.05, *, within: tuple[Any, Any] | None = None) -> Any:
        """Test whether the curve is U-shaped, an inverted U or monotone, as a `ShapeTest`.

        `within` is the range of x to judge, by default that over which the data show the curve.
        """

        def test(curve: FittedCurve) -> ShapeTest:
            low, high = self._curves.interval("within", within, curve.covered or curve.data_range)
            averages = curve_text.averaging(self._curves)
            found = ShapeTest.of(curve, shape(curve, low, high, alpha), alpha, averages)
            first, last = curve.snapped(np.array([low, high]))
            if not curve.covered or first < curve.covered[0] or last > curve.covered[1]:
                warn(curve_text.shape_beyond(curve), ExtrapolationWarning)
            return found

        return self._each(test)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        slope: bool = False,
        alpha: float = 0.05,
        simultaneous: bool = False,
        xlim: tuple[Any, Any] | None = None,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        points: bool | str = True,
        bins: int | None = None,
        back_transform: str | None = None,
    ) -> Axes:
        """Draw the curve, or its `slope`, with its band and its turning points' intervals.

        `points`, `bins` and `back_transform` are as in `Fit.plot`.
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.curve import plot_curve

        first = self._curves.first
        ends = self._curves.interval("xlim", xlim, (first.low, first.high))
        shown = (with_units(names, units), points, bins, back_transform)
        return plot_curve(
            self._fitted, self._curves, ax, int(slope), alpha, simultaneous, ends, *shown
        )

    def __repr__(self) -> str:
        try:
            title = str(self._each(lambda s: CurveEquation(self._fitted, s, quiet=True)))
        except ModelError:  # an average over the rows may have no formula
            title = f"{self._fitted.solution.spec.response_label} along {self.variable}"
        held = f"\nat {curve_text.settings(self.at)}" if self.at else ""
        rest = curve_text.making_up(list(self._curves.first.following))
        said = filter(None, [rest, curve_text.averaging(self._curves)])
        if average := at_average(
            self._fitted.solution.spec, None, self._curves.first.shift is None
        ):
            held += f"\n{average}"
        return title + held + "".join(f"\nwith {each}" for each in said)

    def _each(self, answer: Callable[[FittedCurve], Any]) -> Any:
        if not self._curves.by:
            return answer(self._curves.first)
        return ByGroup({group: answer(s) for group, s in self._curves.by_group.items()})
