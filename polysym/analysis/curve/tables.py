"""A curve's answers as DataFrames, for each of its groups."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.curve import linear
from polysym.analysis.curve.family import Family
from polysym.analysis.curve.linear import Columns, Estimates
from polysym.analysis.curve.readings import numbers
from polysym.analysis.curve.section import Section
from polysym.analysis.curve.shape import dimensions
from polysym.analysis.prediction import estimate_columns
from polysym.design.replay import from_numbers
from polysym.design.rows import Rows
from polysym.errors import DataError, OptionError, listing


def pointwise(
    family: Family, xs: Any, order: int, alpha: float, simultaneous: bool
) -> pd.DataFrame:
    x, parts = _places(family, xs), {}
    for group, section in family.sections.items():
        found = band(section, x, order, alpha, simultaneous)
        parts[group] = _frame([section], found, {family.column.name: x})
    return family.stacked(parts)


def band(section: Section, x: np.ndarray, order: int, alpha: float, simultaneous: bool) -> Columns:
    moments = section.moments(x, order)
    values, variances = np.where(order and np.isinf(moments[0]), np.nan, moments)  # sqrt(x) at 0
    size = dimensions(section, order) if simultaneous else 1
    test = order > 0 and not simultaneous
    return estimate_columns(section.solution, values, np.sqrt(variances), alpha, test, size)


def between(
    family: Family,
    a: Any,
    b: Any,
    alpha: float,
    estimate: Callable[[Section, np.ndarray, np.ndarray], Estimates],
) -> pd.DataFrame:
    # An area may start where the curve does not exist, as for log(x) at 0.
    a, b = (
        numbers(family.column, x) if estimate is linear.integral else _places(family, x)
        for x in (a, b)
    )
    if len(a) != len(b) and 1 not in (len(a), len(b)):
        raise OptionError(
            f"There are {len(a)} starts and {len(b)} ends. Give one, or as many of each."
        )
    a, b = np.broadcast_arrays(a, b)
    parts = {}
    for group, s in family.sections.items():
        part = _frame([s], _columns(family, estimate(s, a, b), alpha), {"start": a, "end": b})
        if estimate is linear.integral:  # an area rests on every point, and may cross a hole
            along = np.linspace(a, b, 65)[1:-1]
            part["extrapolated"] |= np.any([s.outside(x) for x in along], axis=0)
        parts[group] = part
    return family.stacked(parts)


def contrast(family: Family, xs: Any, reference: Any, order: int, alpha: float) -> pd.DataFrame:
    if len(family.sections) < 2:
        raise OptionError('A contrast needs two groups. Make them with fit.curve(..., by="g").')
    base = family.reference if reference is None else family.section(reference)
    x = _places(family, xs)
    zero = linear.combined(base, base.terms(x, order))
    parts = {
        group: _frame(
            [section, base],
            _columns(family, linear.combined(section, section.terms(x, order)) - zero, alpha),
            {family.column.name: x},
        )
        for group, section in family.sections.items()
        if section is not base
    }
    return family.stacked(parts)


def average_slope(family: Family, rows: Rows, alpha: float, observed: bool) -> pd.DataFrame:
    parts = {}
    for group, section in family.sections.items():
        fixed = {n: v for n, v in section.held.items() if n in family.given or not observed}
        members = {name: section.held[name] for name in family.subset}
        ends = (section.low, section.high) if observed else section.ends
        found = _columns(family, linear.average_slope(section, rows, members, fixed, ends), alpha)
        parts[group] = pd.DataFrame(found, index=[section.variable])
    return family.stacked(parts)


def roots(family: Family, find: Callable[[Section], Columns]) -> pd.DataFrame:
    sections = family.sections.items()
    return family.stacked({group: pd.DataFrame(family.decoded(find(s))) for group, s in sections})


def _places(family: Family, xs: Any) -> np.ndarray:
    """Encode x's, refusing those at which the model has no value."""
    x, first = numbers(family.column, xs), family.first
    if first.degree is None and (bad := ~np.isfinite(first.values(x)) & ~np.isnan(x)).any():
        raise DataError(
            f"The model is undefined at {first.variable!r} = {listing(x[bad].tolist())}. "
            f"Its data run from {first.low:g} to {first.high:g}."
        )
    return x


def _columns(family: Family, found: Estimates, alpha: float) -> Columns:
    return estimate_columns(family.first.solution, found.values, found.std_errors, alpha)


def _frame(sections: list[Section], found: Columns, places: dict[str, np.ndarray]) -> pd.DataFrame:
    labels = [pd.Index(from_numbers(sections[0].column, x), name=n) for n, x in places.items()]
    outside = [section.outside(x) for section in sections for x in places.values()]
    index = labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
    missing = np.isnan(sum(places.values()))
    found = {name: np.where(missing, np.nan, values) for name, values in found.items()}
    return pd.DataFrame({**found, "extrapolated": np.any(outside, axis=0)}, index=index)
