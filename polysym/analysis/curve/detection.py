"""Decision, detection and quantification limits, from the prediction band of any curve.

The first two are Hubaux and Vos's, and the third is that of DIN 32645. None needs a straight line.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.curve import readings
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.grid import over
from polysym.analysis.curve.groups import CurveSet
from polysym.analysis.curve.roots import first_positive
from polysym.analysis.curve.standards import as_read, check_amount, check_positive, own_rows
from polysym.analysis.fitted import Fitted
from polysym.analysis.prediction import critical_value, warn_of_scatter
from polysym.errors import ModelError, OptionError, listing, warn

LIMITS = pd.Index(["decision", "detection", "quantification"], name="limit")
Function = Callable[[np.ndarray], np.ndarray]


def scatter_along(fitted: Fitted, curves: CurveSet, curve: FittedCurve) -> Function:
    """Return the variance of one reading at each x, as the standards show it.

    Below them it stays that of the lowest. A weight of 1/x would give a blank no scatter at all.
    """

    def by_formula(x: np.ndarray) -> np.ndarray:
        x = np.maximum(x, curve.data_range[0])
        read = readings.read(curve.solution, curve.values(x), False)
        return np.asarray(readings.scatter(curve, read, 1, None)(x, np.arange(len(x))))

    try:
        by_formula(np.array(curve.data_range))
    except OptionError:  # the weights were given row by row
        block = fitted.all_rows("With weights that are no formula in x, a blank's scatter")[0]
        block = block.take(own_rows(curves, curve, block))
        variances = pd.Series(curve.solution.scale / np.asarray(block.weights))
        levels = np.sqrt(variances.groupby(block.inputs[curve.variable]).mean())
        return lambda x: np.interp(x, levels.index, levels) ** 2
    return by_formula


def limits(
    fitted: Fitted,
    curves: CurveSet,
    alpha: float,
    beta: float,
    k: float,
    replicates: int,
    blank: Any,
) -> pd.DataFrame:
    solution = fitted.solution
    check_amount(curves.first)
    check_positive(alpha=alpha, beta=beta, k=k, replicates=replicates)
    if max(alpha, beta) >= 0.5 or replicates % 1:
        raise OptionError("alpha= and beta= are risks below 0.5, and replicates= a whole number.")
    df = solution.require_inference("limits of detection").df
    if not solution.has_normal_scatter or not solution.has_row_intervals:
        raise ModelError(
            "Limits of detection need prediction intervals, which a family, a quantile and "
            "absorbed effects do not give. Fit the standards without them."
        )
    warn_of_scatter(solution, "limits of detection")
    critical = np.array([critical_value(risk, df) for risk in (2 * alpha, 2 * beta, alpha)])
    zero, parts = curves.one("blank", blank) if blank else 0.0, {}
    for group, curve in curves.by_group.items():
        scatter = scatter_along(fitted, curves, curve)
        x = _limits(curve, scatter, replicates, zero, critical * [1, 1, k])
        if missing := list(LIMITS[np.isnan(x)]):
            where = f" in group {group!r}" if curves.by else ""
            warn(
                f"Even the highest standard{where} is too uncertain to reach the limit of "
                f"{listing(missing, 'or')}, so that is missing. Add standards or replicates."
            )
        found = {"estimate": x, "reading": as_read(solution, curve.values(x))[0]}
        parts[group] = pd.DataFrame(found | {"extrapolated": curve.outside(x)}, LIMITS)
    return curves.stacked(parts)


def _limits(
    curve: FittedCurve, scatter: Function, replicates: int, blank: float, factors: np.ndarray
) -> np.ndarray:
    x, (t_alpha, t_beta, ratio) = over(curve, blank, curve.data_range[1]), factors
    heights = curve.values(x)
    if not (blank < x[-1] and np.isfinite(heights).all()):
        raise ModelError(
            f"The limits are measured up from a blank at {curve.variable!r} = {blank:g}, and the "
            "curve does not run from there up to the highest standard. Give its value in blank=."
        )
    rises = heights - heights[0]
    sign = np.sign(rises[np.abs(rises).argmax()])  # a competitive assay's signal falls

    def signal(x: np.ndarray, order: int = 0) -> np.ndarray:
        return sign * curve.values(x, order)

    def spread(x: np.ndarray) -> np.ndarray:
        return np.sqrt(curve.moments(x)[1] + scatter(x) / replicates)

    threshold = signal(x[:1]) + t_alpha * spread(x[:1])
    excesses: list[Function] = [
        lambda x: signal(x) - threshold,
        lambda x: signal(x) - t_beta * spread(x) - threshold,
        lambda x: np.where(x > blank, (x - blank) * signal(x, 1), 0) - ratio * spread(x),
    ]
    with np.errstate(invalid="ignore"):  # the slope of sqrt(x) at 0
        return np.array([first_positive(excess, x) for excess in excesses])
