"""The result of `fit.curve`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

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
from polysym.present.equation.printed import Form

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Curve:
    """A fit as a function of one variable, from `Fit.curve`.

    Every answer uses the fit's own covariance and degrees of freedom. With `by`, tables gain an
    index level for the groups, other answers come in a dict by group, and `curve[level]` is one
    group's curve.

    Notes
    -----
    Answers are in x, also for `log(x)` or a spline, and within the stretch around the data where
    the curve exists. For a response such as `log(y)` they are on that scale.

    If x is a date, give and get dates. A root's `std_error` is then a duration, an open limit is
    `NaT`, and slopes are per the fit's unit, such as a day.

    Roots and their limits are sought out to 1e30 times the data's range. With `sin`, `cos`, `tan`,
    `floor`, `ceil`, `%` or a function from `env`, which must be smooth over the data, they are
    sought within that range and half as far again on each side. A jump is no turning point,
    inflection or solution, and slopes leave it out.

    A penalised or saturated fit gives estimates only. A loaded one has no rows, and so no
    `average_slope` or `standards`.

    Examples
    --------
    >>> import polysym as ps
    >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
    >>> curve.turning_points()[["estimate", "kind", "in_range"]].round(2)
       estimate     kind  in_range
    0      2.57  maximum      True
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
        """The name of the variable that the curve runs along.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 5, 6]}).curve().variable
        'x'
        """
        return self._curves.column.name

    @property
    def at(self) -> dict[str, Any]:
        """The values at which the other predictors are held.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "z": [1, 5, 2, 4], "y": [2, 5, 5, 8]}
        >>> ps.fit("y ~ x + z", data).curve("x").at
        {'z': 3.0}
        """
        return shown_values(self._fitted.solution, self._curves.held)

    @property
    def groups(self) -> list[Any]:
        """The levels of `by`; empty without it.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "g": list("abba"), "y": [2, 5, 6, 8]}
        >>> ps.fit("y ~ x + g", data).curve("x", by="g").groups
        ['a', 'b']
        """
        return list(self._curves.by_group) if self._curves.by else []

    def __getitem__(self, group: Any) -> Curve:
        one = Curve.__new__(Curve)
        one._fitted, one._curves = self._fitted, self._curves.only(group)
        return one

    __iter__ = None  # indexing by group does not make it a sequence

    @cached_property
    def expr(self) -> Any:
        """The curve as a SymPy expression at full precision.

        Examples
        --------
        >>> import polysym as ps
        >>> ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]}).curve().expr
        1.8*x + 0.5
        """
        return self._each(lambda s: CurveEquation(self._fitted, s, quiet=True).expr)

    def equation(
        self,
        digits: int | None = None,
        form: Form = "auto",
        names: Mapping[str, Any] | None = None,
        *,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return the curve's equation, with the held values put in.

        Parameters
        ----------
        digits, form, names, units, centre : optional
            As in `Fit.equation`.

        Returns
        -------
        Equation
            In this variable alone.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [1, 2, 3, 4], "z": [1, 5, 2, 4], "y": [2, 5, 5, 8]}
        >>> ps.fit("y ~ x + z", data).curve("x", at={"z": 2}).equation()
        y = 1.537*x + 0.7195
        """
        return self._each(
            lambda s: CurveEquation(self._fitted, s, 0, digits, form, names, units, centre)
        )

    def derivative(
        self,
        order: int = 1,
        *,
        digits: int | None = None,
        form: Form = "auto",
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return the equation of the slope, or of a higher derivative.

        Parameters
        ----------
        order : int, default 1
            How many times to differentiate.
        digits, form, names, units, centre : optional
            As in `Fit.equation`.

        Returns
        -------
        Equation
            Where there is no formula, as for a function from `env`, use `slope`.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.derivative()
        dy_dx = -2.3214*x + 5.975
        """
        order = checked_order(order, 1)
        return self._each(
            lambda s: CurveEquation(self._fitted, s, order, digits, form, names, units, centre)
        )

    def antiderivative(
        self,
        start: Any = None,
        *,
        digits: int | None = None,
        form: Form = "auto",
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
    ) -> Any:
        """Return the equation of the integral from `start`.

        Parameters
        ----------
        start : float or date, optional
            Where it is zero. By default, the smallest fitted x.
        digits, form, names, units, centre : optional
            As in `Fit.equation`.

        Returns
        -------
        Equation
            Where there is no formula, use `integral`.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.antiderivative()
        integral_y = -0.3869*x**3 + 2.987*x**2 + 1.036*x
        """
        x = self._curves.first.low if start is None else self._curves.one("start", start)
        return self._each(
            lambda s: CurveEquation(self._fitted, s, -1, digits, form, names, units, centre, x)
        )

    def value(self, xs: Any, alpha: float = 0.05, *, simultaneous: bool = False) -> pd.DataFrame:
        """Return the fitted value at each x, with its confidence interval.

        Parameters
        ----------
        xs : float, date or array-like
            The values of x. A missing one gives a row of NaN.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        simultaneous : bool, default False
            Give Scheffé's band, which holds for all x at once.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper` by x, and whether it is `extrapolated`.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.value([1, 2])["estimate"].round(2).tolist()
        [5.85, 8.34]
        """
        return tables.pointwise(self._curves, xs, 0, alpha, simultaneous)

    def slope(
        self, xs: Any, alpha: float = 0.05, *, order: int = 1, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Return the slope, or a higher derivative, at each x.

        Parameters
        ----------
        xs : float, date or array-like
            The values of x.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        order : int, default 1
            Which derivative.
        simultaneous : bool, default False
            As in `value`. There is then no `p_value`.

        Returns
        -------
        DataFrame
            The columns of `value`, and the `p_value` against zero. An infinite slope, such as that
            of `sqrt(x)` at 0, is NaN.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.slope([1, 4])["estimate"].round(2).tolist()
        [3.65, -3.31]
        """
        order = checked_order(order, 1)
        return tables.pointwise(self._curves, xs, order, alpha, simultaneous)

    def average_slope(
        self, alpha: float = 0.05, *, observed: bool = False, weighted: bool | None = None
    ) -> pd.DataFrame:
        """Return the slope averaged over the fitted rows in the curve's range.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        observed : bool, default False
            Let each row keep its own values of the predictors not named in `at`, which gives the
            average marginal effect. A curve made with `observed=True` always does.
        weighted : bool, optional
            Whether rows count by the fit's weights. By default, as given to `Fit.curve`.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper, p_value`. With `by`, over each group's own rows.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.average_slope()["estimate"].round(2).item()
        0.17
        """
        curves, rows = self._curves, self._fitted.rows("The average slope")
        if weighted is not None:
            curves = replace(curves, weighted=checked_weighting(self._fitted.solution, weighted))
        return tables.average_slope(curves, rows, alpha, observed or bool(curves.first.averaged))

    def difference(self, a: Any, b: Any, alpha: float = 0.05, *, order: int = 0) -> pd.DataFrame:
        """Return the curve at `b` minus the curve at `a`.

        Parameters
        ----------
        a, b : float, date or array-like
            The starts and ends: one of either, or as many of each.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        order : int, default 0
            Which derivative to compare; 1 gives the change in slope.

        Returns
        -------
        DataFrame
            The columns of `slope`, by start and end. It is `extrapolated` if either is.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.difference(0, 2)["estimate"].round(2).item()
        7.31
        """
        order = checked_order(order, 0)
        return tables.between(
            self._curves, a, b, alpha, lambda s, a, b: linear.difference(s, a, b, order)
        )

    def ratio(self, xs: Any, reference: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Return the odds, rate or hazard at each x over that at `reference`.

        It needs a family with a logit, log or complementary log-log link.

        Parameters
        ----------
        xs : float, date or array-like
            The values of x.
        reference : float or date
            The x to compare them with.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            The columns of `slope`, with the `p_value` against a ratio of 1.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("n ~ x", {"x": range(4), "n": [5, 11, 19, 41]}, family="poisson")
        >>> fit.curve().ratio(1, reference=0)["estimate"].round(1).item()
        2.0
        """
        return tables.ratio(self._curves, xs, reference, alpha)

    def contrast(
        self, xs: Any, reference: Any = None, alpha: float = 0.05, *, order: int = 0
    ) -> pd.DataFrame:
        """Return each group's curve minus the reference group's. It needs `by`.

        Parameters
        ----------
        xs : float, date or array-like
            Where to compare them.
        reference : label, optional
            One of `groups`; by default the first.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        order : int, default 0
            Which derivative to compare; 1 gives the difference in slope.

        Returns
        -------
        DataFrame
            The columns of `slope`, by group and x. It is `extrapolated` if either group is.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 3] * 2, "g": list("aaaabbbb"), "y": [5, 8, 7, 1, 0, 6, 8, 7]}
        >>> fit = ps.fit("y ~ g * poly(x, 2)", data)
        >>> fit.curve("x", by="g").contrast([0, 3])["estimate"].round(1).tolist()
        [-4.9, 5.9]
        """
        order = checked_order(order, 0)
        return tables.contrast(self._curves, xs, reference, order, alpha)

    def integral(self, a: Any, b: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Return the area under the curve from `a` to `b`.

        Parameters
        ----------
        a, b : float, date or array-like
            As in `difference`.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            The columns of `difference`. It is `extrapolated` if any of 65 points along it is.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.integral(0, 5)["estimate"].round(2).item()
        31.5
        """
        return tables.between(self._curves, a, b, alpha, linear.integral)

    def turning_points(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every x at which the slope is zero.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            A row for each point, and none for a line:

            - `estimate`, and its `std_error` by the delta method, which is infinite at a multiple
              root and NaN at a corner;
            - `lower, upper`: the stretch around it in which a zero slope is not rejected, which
              for a quadratic is Fieller's interval;
            - `in_range`: whether it lies where the data show the shape, as in `shape_test`;
            - `kind`: "maximum", "minimum" or "stationary inflection";
            - `fitted`: the curve's value there.

        Notes
        -----
        A limit that the data cannot set is infinite, or the end of the curve's domain. If a
        quadratic's x² term is not significant, both are infinite: the turn could be on either side.
        Points that the data cannot tell apart share one interval. A coefficient that is zero but
        for rounding adds no far-off root.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.turning_points().loc[0, ["lower", "upper"]].astype(float).round(2).tolist()
        [2.44, 2.72]
        """
        return tables.roots(self._curves, lambda s: points.turning_points(s, alpha))

    def turning_point_contrast(
        self, reference: Any = None, alpha: float = 0.05, *, within: Any = None
    ) -> pd.DataFrame:
        """Return each group's turning point minus the reference group's. It needs `by`.

        Errors are by the delta method, so it warns if a point's own interval is infinite. A maximum
        is not compared with a minimum.

        Parameters
        ----------
        reference : label, optional
            One of `groups`; by default the first.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        within : (low, high), optional
            Where each curve has one turning point. Without it, each must have one inside the data,
            or one in all.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper, p_value, in_range`, by group and kind of point.
            A gap between dates is a duration.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 3] * 2, "g": list("aaaabbbb"), "y": [5, 8, 7, 1, 0, 6, 8, 7]}
        >>> fit = ps.fit("y ~ g * poly(x, 2)", data)
        >>> fit.curve("x", by="g").turning_point_contrast()["estimate"].round(2).item()
        0.95
        """
        return moderation.contrast(self._curves, reference, within, alpha)

    def turning_point_test(self, *, within: Any = None) -> pd.Series:
        """Test that all the groups turn at one place, by a joint Wald test.

        Parameters
        ----------
        within : (low, high), optional
            As in `turning_point_contrast`.

        Returns
        -------
        Series
            `F, df, df_denom, p_value`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 3] * 2, "g": list("aaaabbbb"), "y": [5, 8, 7, 1, 0, 6, 8, 7]}
        >>> fit = ps.fit("y ~ g * poly(x, 2)", data)
        >>> print(round(fit.curve("x", by="g").turning_point_test()["p_value"], 3))
        0.004
        """
        return moderation.joint_test(self._curves, within)

    def turning_point_slope(
        self, moderator: str, alpha: float = 0.05, *, within: Any = None
    ) -> pd.DataFrame:
        """Return how far the turning point moves per unit of another predictor.

        Parameters
        ----------
        moderator : str
            A numeric predictor. The slope is taken where it is held, or at each value of `by`.
        alpha, within : optional
            As in `turning_point_contrast`.

        Returns
        -------
        DataFrame
            The columns of `turning_point_contrast`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 3] * 2, "z": [1] * 4 + [3] * 4, "y": [5, 8, 7, 1, 0, 6, 8, 7]}
        >>> curve = ps.fit("y ~ x * z + x**2", data).curve("x")
        >>> curve.turning_point_slope("z")["estimate"].round(2).item()
        0.45
        """
        return moderation.slope(self._curves, moderator, within, alpha)

    def inflection_points(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return every x at which the curvature changes sign.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            As from `turning_points`, with the `kind` "convex to concave" or "concave to convex".

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ x", {"x": range(6), "y": [0, 1, 4, 7, 9, 9]}, degree=3)
        >>> fit.curve().inflection_points()["estimate"].round(2).item()
        2.25
        """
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

        The scatter is the fit's own: that among a sample's replicates is not pooled with it. Under
        `cov`, it warns that a robust covariance says nothing of a new reading's scatter.

        Parameters
        ----------
        y : float or array-like
            The readings. With a family they are means, such as the probability 0.5 of an ED50.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        replicates : int or array-like, default 1
            How many measurements each reading is the mean of.
        weights : float or array-like, optional
            The weight of one measurement. By default the fit's expression gives it: `"1/x**2"` at
            the unknown x, all along the band, and `"1/y**2"` at the reading. Weights that came as
            an array or as another column must be passed.
        sigma : float or array-like, optional
            The standard uncertainty of one measurement, in the readings' units, in place of that.
        mean : bool, default False
            Take `y` as an exact value of the mean response, and invert the confidence band.
        nearest : bool, default False
            Keep only the solutions inside the data. If there are none, follow the curve out from
            the end whose value is nearer to the reading, as far as it goes without turning back.
        original_scale : bool, default False
            For a response such as `log(y)`, take readings of y. Average any replicates on the
            transformed scale.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper, in_range, reading` for each solution, under its
            reading's label. A reading with no solution gets a row of NaN and a warning.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.solve(5)["estimate"].round(2).tolist()
        [0.78, 4.37]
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
                warn(
                    curve_text.no_solution(curve, given[unsolved], where, read.transformed, nearest)
                )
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
        tolerance : float, default 15
            The largest error that passes, in percent.
        lowest : float, default 20
            The same for each group's lowest standard that is not a blank.
        by_level : bool, default False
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
        alpha : float, default 0.05
            The risk that a blank reads beyond the decision limit.
        beta : float, default 0.05
            The risk that a sample at the detection limit does not.
        k : float, default 3
            At the quantification limit, a result is `k` times the half-width of its two-sided
            `1 - alpha` interval.
        replicates : int, default 1
            How many measurements are averaged for a result.
        blank : float, default 0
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
        alpha, beta, k, blank : float, optional
            As in `limits`. The unknowns' intervals cover `1 - alpha`.
        tolerance, lowest : float, optional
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
        """Test whether the curve is U-shaped, an inverted U or monotone.

        A curve that can turn only once, such as a quadratic in x or `log(x)`, gets Lind and
        Mehlum's test: the slope must have a clear sign at both ends, each by a one-sided test. Any
        other is judged by the stretches where Scheffé's band for the slope excludes zero. A slope
        that is zero at one point only, as that of x³ is, does not interrupt a trend.

        Parameters
        ----------
        alpha : float, default 0.05
            The level of the test.
        within : (low, high), optional
            The stretch to judge; a curve with a pole or a jump needs one. By default it is where
            the data show the shape, and going further warns. That is the whole range of x if all
            rows share one shape, a group's range if it has its own, and for `z * poly(x, 2)` or a
            mixture, where the curve is inside the data at the held values.

        Returns
        -------
        ShapeTest
            It prints as its `sentence`. Its `shape` is "U-shaped", "inverted-U", "increasing",
            "decreasing", "wavy", "flat" or "inconclusive". `p_value` is Lind and Mehlum's, or else
            NaN, and `stretches` has `start, end, trend` from the band. If the search of an `fp`
            term could explain the shape, it is "inconclusive", with that search's `p_value`.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.shape_test().shape
        'inverted-U'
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
        points: bool | Literal["binned"] = True,
        bins: int | None = None,
        back_transform: Literal["median", "mean"] | None = None,
    ) -> Axes:
        """Draw the curve or its slope, with its band and its turning points' intervals.

        Parameters
        ----------
        ax : Axes or Figure, optional
            As in `Fit.plot`.
        slope : bool, default False
            Draw the slope in place of the curve.
        alpha, simultaneous : optional
            For the band, as in `value`.
        xlim, names, units, points, bins, back_transform : optional
            As in `Fit.plot`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> curve = ps.fit("y ~ x + x**2", {"x": range(6), "y": [1, 6, 8, 9, 6, 2]}).curve()
        >>> curve.plot(slope=True).figure.savefig("slope.png")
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
