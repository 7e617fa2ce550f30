"""Whether a turning point differs between groups or moves with a moderator, by the delta method.

The slope is zero there, so a change in the coefficients moves the point by minus the change in
slope over the curvature. That needs no formula for the point, and stays in the working basis.
"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.wide import rounded
from polysym.analysis.calculus.numerical import near_points
from polysym.analysis.calculus.taylor import product_series, with_offset
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.linear import Columns, Estimates, combined
from polysym.analysis.curve.observed import outline
from polysym.analysis.curve.points import turning_points
from polysym.analysis.prediction import estimate_columns
from polysym.analysis.reference_grid import group_values, predictor
from polysym.basis.layout import Recipe
from polysym.design.replay import from_numbers
from polysym.errors import AssumptionWarning, ModelError, OptionError, check_alpha, listing, warn
from polysym.inference.linear import variance_ratio

_ROUNDING = 1e-7  # of a turning point's standard error: a difference that varies less is none


@dataclass(frozen=True)
class _Turn:
    place: Estimates
    kind: str
    in_range: bool


def contrast(curves: CurveSet, reference: Any, within: Any, alpha: float) -> pd.DataFrame:
    turns, base, gaps = _gaps(curves, reference, within, alpha)
    parts = {}
    for group, gap in gaps.items():
        found = estimate_columns(curves.first.solution, gap.values, gap.std_errors, alpha)
        if curves.column.clock:
            found |= {n: from_numbers(curves.length, v) for n, v in found.items() if n != "p_value"}
        both = turns[group].in_range and base.in_range
        parts[group] = _frame(found, replace(base, in_range=both))
    return curves.stacked(parts)


def joint_test(curves: CurveSet, within: Any) -> pd.Series:
    solution = curves.first.solution
    df = solution.require_inference("test of its turning points").df
    if len(curves.by_group) > 2 and set(curves.by) - set(curves.subset):
        raise OptionError(
            "A joint test compares the levels of a category. For a number, use "
            "turning_point_slope(), or give by= two values."
        )
    turns, _, gaps = _gaps(curves, next(iter(curves.by_group)), within, 0.05)
    values = np.concatenate([gap.values for gap in gaps.values()])
    loadings = np.vstack([gap.loadings for gap in gaps.values()])
    if not np.isfinite(loadings).all():
        return pd.Series(asdict(variance_ratio(np.nan, len(values), 1.0, df)))
    axes, errors, _ = np.linalg.svd(loadings, full_matrices=False)
    free = errors > _ROUNDING * max(turn.place.std_errors[0] for turn in turns.values())
    scores = values @ axes[:, free] / errors[free]
    if (solution.survey.clusters or np.inf) - 1 <= len(scores) < len(values):  # too few clusters
        scores = np.full(len(values), np.nan)
    return pd.Series(asdict(variance_ratio(float(scores @ scores), len(scores), 1.0, df)))


def slope(curves: CurveSet, moderator: str, within: Any, alpha: float) -> pd.DataFrame:
    solution = curves.first.solution
    column = predictor(solution.spec, moderator)
    if moderator == curves.column.name:
        raise OptionError(f"{moderator!r} varies along the curve. Name another predictor.")
    if moderator in solution.spec.stepped or group_values(solution, column):
        raise OptionError(
            f"The model changes by steps with {moderator!r}, so a turning point has no slope in "
            f"it. Use fit.curve(..., by={moderator!r}).turning_point_contrast()."
        )
    if any(moderator in mixture.components for mixture in curves.first.support.mixtures):
        raise ModelError(
            f"{moderator!r} is part of a mixture, and cannot change alone. Compare two blends with "
            f"fit.curve(..., by={{{moderator!r}: [low, high]}}).turning_point_contrast()."
        )
    if moderator not in curves.first.moderators:
        raise _unmoved(curves, [moderator])
    if averaged := [name for name in curves.first.averaged if name in curves.first.moderators]:
        raise ModelError(
            f"The turning point depends on {listing(averaged)}, which this curve averages over. "
            "Give values in at= or by=, or leave out observed=."
        )
    parts = {}
    for group, curve in curves.by_group.items():
        turn = _turn(curves, group, within, alpha)
        rate = _rate(curve, moderator, turn.place)
        found = estimate_columns(solution, rate.values, rate.std_errors, alpha)
        parts[group] = _frame(found, turn).set_axis([moderator])
    return curves.stacked(parts)


def _rate(curve: FittedCurve, moderator: str, place: Estimates) -> Estimates:
    """Estimate -f_xz / f_xx at a turning point, which itself moves with the coefficients."""
    solution, products, amounts = with_offset(curve.solution)
    h, k = curve.span, np.ptp(solution.survey.ranges[moderator])
    # Taylor series along x, along z and along both diagonals hold the mixed derivatives.
    lines = {curve.variable: h * np.array([1, 0, 1, 1]), moderator: k * np.array([0, 1, 1, -1])}
    inputs, numerical = (
        curve.inputs(place.values.repeat(4)),
        partial(near_points, solution.spec, lines),
    )
    series = product_series(solution, Recipe(products), inputs, lines, 3, numerical)
    basis = solution.basis
    second, third = (  # a row for each line: the estimate, and then its working columns
        np.c_[rounded(amounts @ table), rounded(basis.mixed(table[: len(basis.layout.products)].T))]
        for table in series[2:]
    )
    xx, xz = 2 * second[0] / h**2, (second[2] - second[3]) / (2 * h * k)
    xxx, xxz = 6 * third[0] / h**3, (third[2] - third[3] - 2 * third[1]) / (h * h * k)
    bend, rate = xx[0], -xz[0] / xx[0]
    direct = (xz + rate * xx)[1:] @ solution.covariance_root
    through_place = (xxz + rate * xxx)[0] * place.loadings
    return Estimates(np.array([rate]), -(direct + through_place) / bend)


def _gaps(
    curves: CurveSet, reference: Any, within: Any, alpha: float
) -> tuple[dict[Any, _Turn], _Turn, dict[Any, Estimates]]:
    """Return every group's turning point, the reference group's, and the others' gaps from it."""
    first = curves.baseline(reference)
    if first.moderators.isdisjoint(curves.by):
        raise _unmoved(curves, list(curves.by))
    turns = {group: _turn(curves, group, within, alpha) for group in curves.by_group}
    base = next(turns[group] for group, curve in curves.by_group.items() if curve is first)
    if others := [group for group, turn in turns.items() if turn.kind != base.kind]:
        raise ModelError(
            f"The reference group has a {base.kind}, but {listing(others)} turns the other way, so "
            "the points cannot be compared. Choose groups in by=, or other points with within=."
        )
    gaps = {group: turn.place - base.place for group, turn in turns.items() if turn is not base}
    for group, gap in gaps.items():  # the model itself may give two groups one turning point
        if gap.std_errors[0] < _ROUNDING * base.place.std_errors[0]:
            gaps[group] = Estimates(0 * gap.values, 0 * gap.loadings)
    return turns, base, gaps


def _turn(curves: CurveSet, group: Any, within: Any, alpha: float) -> _Turn:
    """Find a group's only turning point, or its only one inside the data or `within`."""
    check_alpha(alpha)
    curve, where = curves.by_group[group], f" of group {group!r}" if curves.by else ""
    found = pd.DataFrame(turning_points(curve, alpha)).query("kind != 'stationary inflection'")
    found = found[found["estimate"].between(*curves.interval("within", within, (-np.inf, np.inf)))]
    found = found[found["in_range"]] if found["in_range"].any() else found
    if len(found) != 1:
        raise ModelError(
            f"The curve{where} has {len(found) or 'no'} turning points{' there' * bool(within)}, "
            "and this needs just one. See turning_points(), and pick one with within=(low, high)."
        )
    point, x = found.iloc[0], found["estimate"].to_numpy()
    if np.isinf([point["lower"], point["upper"]]).any():
        warn(
            f"The data do not bound the {point['kind']}{where}: its own interval is infinite. The "
            "delta method takes it as well located, so these limits and tests are too sure.",
            AssumptionWarning,
        )
    curve = outline(curve)
    loadings = -combined(curve, curve.terms(x, 1)).loadings / curve.values(x, 2)
    loadings *= 1.0 if np.isfinite(point["std_error"]) else np.nan  # a corner has none
    return _Turn(Estimates(x, loadings), point["kind"], bool(point["in_range"]))


def _frame(found: Columns, turn: _Turn) -> pd.DataFrame:
    return pd.DataFrame({**found, "in_range": turn.in_range}, index=[turn.kind])


def _unmoved(curves: CurveSet, names: list[str]) -> ModelError:
    x = curves.column.name
    return ModelError(
        f"In this model {listing(names)} cannot move a turning point in {x!r}, as no term has "
        f"both. Cross them, as in poly({x}, 2) * {names[0]}."
    )
