"""A curve's answers as DataFrames, for each of its groups."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.curve import linear
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.linear import Columns, Estimates
from polysym.analysis.curve.mean import of_mean
from polysym.analysis.curve.observed import Averaging
from polysym.analysis.curve.readings import numbers
from polysym.analysis.curve.shape import dimensions
from polysym.analysis.link import on_response
from polysym.analysis.prediction import estimate_columns
from polysym.analysis.searches import search_p_value, searches_in
from polysym.design.replay import from_numbers
from polysym.design.rows import Rows
from polysym.errors import AssumptionWarning, DataError, ModelError, OptionError, listing, warn
from polysym.io.progress import counted, counting

_RATIOS = ("logit", "log", "cloglog")  # of odds, of means, and of hazards


def pointwise(
    curves: CurveSet, xs: Any, order: int, alpha: float, simultaneous: bool
) -> pd.DataFrame:
    x, parts = _places(curves, xs), {}
    if order:
        _warn_of_search(curves.first, alpha)
    for group, curve in curves.by_group.items():
        found = band(curve, x, order, alpha, simultaneous)
        found = found if order else on_response(curve.solution, found)
        parts[group] = _frame([curve], found, {curves.column.name: x})
    return curves.stacked(parts)


def band(curve: FittedCurve, x: np.ndarray, order: int, alpha: float, joint: bool) -> Columns:
    curve = of_mean(curve) if order else curve  # a value's limits are better mapped from the link's
    moments = curve.moments(x, order)
    values, variances = np.where(order and np.isinf(moments[0]), np.nan, moments)  # sqrt(x) at 0
    size = dimensions(curve, order) if joint else 1
    test = order > 0 and not joint
    return estimate_columns(curve.solution, values, np.sqrt(variances), alpha, test, size)


def between(
    curves: CurveSet,
    a: Any,
    b: Any,
    alpha: float,
    estimate: Callable[[FittedCurve, np.ndarray, np.ndarray], Estimates],
) -> pd.DataFrame:
    # An area may start where the curve does not exist, as for log(x) at 0.
    a, b = (
        numbers(curves.column, x) if estimate is linear.integral else _places(curves, x)
        for x in (a, b)
    )
    if len(a) != len(b) and 1 not in (len(a), len(b)):
        raise OptionError(
            f"There are {len(a)} starts and {len(b)} ends. Give one, or as many of each."
        )
    a, b = np.broadcast_arrays(a, b)
    if estimate is not linear.integral:
        _warn_of_search(curves.first, alpha)
    parts = {}
    for group, s in curves.by_group.items():
        part = _frame(
            [s], _columns(curves, estimate(of_mean(s), a, b), alpha), {"start": a, "end": b}
        )
        if estimate is linear.integral:  # an area rests on every point, and may cross a hole
            along = np.linspace(a, b, 65)[1:-1]
            part["extrapolated"] |= np.any([s.outside(x) for x in along], axis=0)
        parts[group] = part
    return curves.stacked(parts)


def ratio(curves: CurveSet, xs: Any, reference: Any, alpha: float) -> pd.DataFrame:
    """Return the exponential of a difference on the link's scale."""
    if curves.first.solution.spec.link_name not in _RATIOS:
        raise ModelError(
            "Ratios need a fit with family= and a logit, log or complementary log-log link. "
            "Use difference() for this one."
        )
    curves.one("reference", reference)
    x, start = _places(curves, xs), _places(curves, reference)
    _warn_of_search(curves.first, alpha)
    parts = {}
    for group, curve in curves.by_group.items():
        found = _columns(curves, linear.difference(curve, np.resize(start, len(x)), x, 0), alpha)
        with np.errstate(over="ignore"):
            found |= {name: np.exp(found[name]) for name in ("estimate", "lower", "upper")}
        found["std_error"] = found["std_error"] * found["estimate"]
        parts[group] = _frame([curve], found, {curves.column.name: x})
        parts[group]["extrapolated"] |= curve.outside(start)[0]
    return curves.stacked(parts)


def contrast(curves: CurveSet, xs: Any, reference: Any, order: int, alpha: float) -> pd.DataFrame:
    base, unsettled = curves.baseline(reference), curves.first.solution.spec.unsettled
    if not order and (lost := [name for name in curves.by if name in unsettled]):
        raise ModelError(
            f"The absorbed effects take up any constant gap between the groups of {listing(lost)}, "
            "so their heights cannot be compared. Compare slopes with order=1, or changes with "
            "difference()."
        )
    x = _places(curves, xs)

    def at_x(curve: FittedCurve) -> Estimates:
        return linear.combined(of_mean(curve), of_mean(curve).terms(x, order))

    zero = at_x(base)
    parts = {
        group: _frame(
            [curve, base],
            _columns(curves, at_x(curve) - zero, alpha),
            {curves.column.name: x},
        )
        for group, curve in curves.by_group.items()
        if curve is not base
    }
    return curves.stacked(parts)


def average_slope(curves: CurveSet, rows: Rows, alpha: float, observed: bool) -> pd.DataFrame:
    parts, averaging = {}, Averaging(rows, curves.weighted)
    _warn_of_search(curves.first, alpha)
    for group, curve in curves.by_group.items():
        fixed = {n: v for n, v in curve.held.items() if n in curves.given or not observed}
        members = {name: curve.held[name] for name in curves.subset}
        ends = (curve.low, curve.high) if observed else curve.data_range
        found = _columns(
            curves, linear.average_slope(curve, averaging, members, fixed, ends), alpha
        )
        parts[group] = pd.DataFrame(found, index=[curve.variable])
    return curves.stacked(parts, average=True)


def roots(curves: CurveSet, find: Callable[[FittedCurve], Columns]) -> pd.DataFrame:
    with counting("Searching the curves"):
        each = counted(curves.by_group.items())
        return curves.stacked({group: pd.DataFrame(curves.decoded(find(s))) for group, s in each})


def _warn_of_search(curve: FittedCurve, alpha: float) -> None:
    p = max(map(search_p_value, searches_in(curve.solution.spec, curve.variable)), default=0.0)
    if p >= alpha:
        warn(
            f"The search for breaks or powers in {curve.variable!r} found no more than chance "
            f"would (p = {p:.2g}). These p-values and intervals take its choice as given, so they "
            "can show an effect that is not there. Fit a form chosen in advance, such as a line.",
            AssumptionWarning,
        )


def _places(curves: CurveSet, xs: Any) -> np.ndarray:
    """Encode x's, refusing those at which the model has no value."""
    x, first = numbers(curves.column, xs), curves.first
    if first.degree is None and (bad := ~np.isfinite(first.values(x)) & ~np.isnan(x)).any():
        raise DataError(
            f"The model is undefined at {first.variable!r} = {listing(x[bad].tolist())}. "
            f"Its data run from {first.low:g} to {first.high:g}."
        )
    return x


def _columns(curves: CurveSet, found: Estimates, alpha: float) -> Columns:
    return estimate_columns(curves.first.solution, found.values, found.std_errors, alpha)


def _frame(curves: list[FittedCurve], found: Columns, places: Columns) -> pd.DataFrame:
    labels = [pd.Index(from_numbers(curves[0].column, x), name=n) for n, x in places.items()]
    outside = [curve.outside(x) for curve in curves for x in places.values()]
    index = labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
    missing = np.isnan(sum(places.values()))
    found = {name: np.where(missing, np.nan, values) for name, values in found.items()}
    return pd.DataFrame({**found, "extrapolated": np.any(outside, axis=0)}, index=index)
