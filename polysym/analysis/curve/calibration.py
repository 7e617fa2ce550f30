"""A calibration's verdict: which standards pass, where the curve may be used, and the unknowns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from polysym.analysis.curve import readings
from polysym.analysis.curve.detection import limits, scatter_along
from polysym.analysis.curve.groups import CurveSet, curve_set
from polysym.analysis.curve.points import extremes, inverse
from polysym.analysis.curve.roots import is_nearer_the_top
from polysym.analysis.curve.standards import as_read, level_means, passing_run, standards
from polysym.analysis.fitted import Fitted
from polysym.errors import ModelError, OptionError, PolysymError, PolysymWarning

_MOST_LEVELS, _MOST_STANDARDS = 20, 1000


@dataclass(frozen=True)
class Criteria:
    alpha: float = 0.05
    beta: float = 0.05
    k: float = 3
    blank: float = 0
    tolerance: float = 15
    lowest: float = 20


@dataclass(frozen=True, eq=False)
class Calibrated:
    curves: CurveSet
    criteria: Criteria
    standards: pd.DataFrame | None  # by row; a loaded model has none
    levels: pd.DataFrame | None
    limits: pd.DataFrame | None  # a curve that does not reach the blank has none
    passing: tuple[float, float] | None  # as in `Digest`; without it, all are taken to pass
    valid: tuple[float, float]
    unknowns: pd.DataFrame | None


def calibrated(fitted: Fitted, curves: CurveSet, unknowns: Any, asked: Criteria) -> Calibrated:
    curve, rows, levels, found = curves.first, None, None, None
    if curves.by or curve.averaged or curve.held.keys() - curves.given:
        raise OptionError(
            "A calibration is of one curve. Give every other predictor in at=, or take one "
            "group's curve, as in curve['a']."
        )
    if asked.blank or (curve.data_range[1] > 0 and np.isfinite(curve.values(np.zeros(1))).all()):
        found = limits(fitted, curves, asked.alpha, asked.beta, asked.k, 1, asked.blank)
    elif not (fitted.solution.has_normal_scatter and fitted.solution.has_row_intervals):
        raise ModelError("A calibration needs prediction intervals. For this fit, use solve().")
    decision, _, least = [-np.inf] * 3 if found is None else found["estimate"].fillna(np.inf)
    if curve.data_range[0] < asked.blank:  # x has both signs, so it is no amount to be detected
        found, decision, least = None, -np.inf, -np.inf
    # Where the curve dips after the blank, a precise result may still be no different from it.
    least, passing = max(least, decision), fitted.digest.passing if fitted.digest else None
    if fitted.design or (asked.tolerance, asked.lowest) != (Criteria.tolerance, Criteria.lowest):
        rows = standards(
            curves, fitted.all_rows("Judging the standards"), asked.tolerance, asked.lowest
        )
        passing = passing_run(levels := level_means(rows, []))
    low, high = passing or curve.data_range
    valid = (max(low, float(least)), high) if max(low, least) < high else (np.nan, np.nan)
    if unknowns is not None:
        unknowns = _unknowns(fitted, curves, unknowns, asked.alpha, decision, valid)
    return Calibrated(curves, asked, rows, levels, found, passing, valid, unknowns)


def default_calibration(fitted: Fitted, alpha: float) -> Calibrated | None:
    """Percent errors and detection limits suit a few levels of an amount that reaches towards 0."""
    curves, found = curve_set(fitted.support, None, None, None), None
    (low, high), rows = curves.first.data_range, fitted.rows_in_memory()
    levels = len(np.unique(rows[0].inputs[curves.column.name])) if rows else 0
    few = levels <= _MOST_LEVELS and bool(rows or not fitted.design)
    if few and 0 <= 4 * low < high and alpha < 0.5 and not fitted.solution.cov.robust:
        with suppress(PolysymError):
            found = calibrated(fitted, curves, None, Criteria(alpha))
    return found


def passing_to_save(fitted: Fitted, asked: Criteria | None) -> tuple[float, float] | None:
    """Judge the standards of any fit that could be a calibration, while they are at hand."""
    solution, marks = fitted.solution, asked or Criteria()
    few = asked is not None or solution.survey.nobs <= _MOST_STANDARDS
    if few and len(solution.spec.predictors) == 1 and solution.has_row_intervals:
        with suppress(PolysymError), catch_warnings(action="ignore", category=PolysymWarning):
            curves = curve_set(fitted.support, None, None, None)
            rows = standards(curves, fitted.all_rows(""), marks.tolerance, marks.lowest)
            return passing_run(level_means(rows, []))
    return None


def _unknowns(
    fitted: Fitted,
    curves: CurveSet,
    given: Any,
    alpha: float,
    decision: float,
    valid: tuple[float, float],
) -> pd.DataFrame:
    """Readings that share a label are replicates, averaged on the scale that was fitted."""
    curve, solution = curves.first, fitted.solution
    given = pd.Series(given, dtype=object).explode() if isinstance(given, Mapping) else given
    read = readings.read(solution, given, as_read(solution, np.empty(0))[1])
    samples = pd.Series(read.levels, read.index).groupby(
        level=list(range(read.index.nlevels)), sort=False, dropna=False, observed=True
    )
    means, counts = samples.mean(), samples.count().to_numpy()
    along = scatter_along(fitted, curves, curve)

    def scatter(x: np.ndarray, which: np.ndarray) -> np.ndarray:
        return along(x.ravel()).reshape(x.shape) / counts[which]

    which, found = inverse(curve, means.to_numpy(), alpha, scatter, nearest=True)
    x, level = curve.snapped(found["estimate"]), means.to_numpy()[which]
    place = np.where(np.isnan(x), np.where(is_nearer_the_top(curve, level), np.inf, -np.inf), x)
    low, high = extremes(curve)
    remarks = {
        "no reading": np.isnan(level),
        "ambiguous": np.bincount(which)[which] > 1,
        "no solution": np.isnan(x) & (low < level) & (level < high),  # the curve jumps over it
        "not detected": (place < decision) & np.isfinite(decision),
        "below range": place < valid[0],
        "above range": place > valid[1],
        "no valid range": np.full(len(x), np.isnan(valid[0])),
    }
    table = {"replicates": counts[which], "reading": as_read(solution, level)[0]}
    table |= {name: found[name] for name in ("estimate", "std_error", "lower", "upper")}
    table["remark"] = np.select(list(remarks.values()), list(remarks), "")
    return pd.DataFrame(table, means.index[which])
