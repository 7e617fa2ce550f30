"""A surface along the lines where two variables agree and disagree."""

from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.prediction import estimate_columns
from polysym.analysis.surface.fitted import FittedSurface
from polysym.analysis.surface.tables import shown
from polysym.design.replay import to_numbers
from polysym.errors import ModelError, OptionError, listing

_MEANINGS = {
    "a1": "slope along agreement",
    "a2": "curvature along agreement",
    "a3": "slope along disagreement",
    "a4": "curvature along disagreement",
    "a5": "difference of the squares",
}


def crossing(surface: FittedSurface, centre: Any) -> float:
    """Return the value of both variables at which the two lines cross."""
    if len(surface.names) != 2:
        raise ModelError(
            f"Agreement is between two variables, and this surface has {listing(surface.names)}. "
            'Name a pair, as in fit.surface("a", "b").'
        )
    first, second = surface.columns
    lows, highs = surface.ranges
    if (first.clock, first.unit) != (second.clock, second.unit) or lows.max() >= highs.min():
        raise ModelError(
            f"{listing(surface.names)} have different units or ranges that do not overlap, so they "
            "cannot agree. Measure both on one scale."
        )
    if surface.sums:
        raise ModelError(
            f"{listing(surface.names)} have a fixed total, so they cannot rise together. Use "
            "fit.curve() along one of them."
        )
    if centre is None and (first.clock or not lows.max() < 0 < highs.min()):
        middle = shown(first, (lows.min() + highs.max()) / 2)
        raise OptionError(
            f"{listing(surface.names)} are not centred on 0, and slopes depend on where they are "
            f"taken. Give the midpoint of their common scale, such as centre={middle}."
        )
    value = np.zeros(1) if centre is None else to_numbers(first, centre)
    if len(value) != 1 or not np.isfinite(value[0]):
        raise OptionError(f"centre= takes one value for both variables: got {centre!r}.")
    return float(value[0])


def congruence_table(surface: FittedSurface, centre: Any, alpha: float) -> pd.DataFrame:
    point = np.full(2, crossing(surface, centre))
    if surface.degree != 2:
        raise ModelError(
            "a1 to a5 describe a second-order surface, and this is not one. "
            "Fit poly({}, {}, degree=2).".format(*surface.names)
        )
    local = surface.local(surface.scaled(point))
    x, y = local.gradient / surface.half[:, None]
    (xx, xy), (_, yy) = local.hessian / np.outer(surface.half, surface.half)[..., None]
    rows = np.array([x + y, (xx + yy) / 2 + xy, x - y, (xx + yy) / 2 - xy, (xx - yy) / 2])
    values, errors = rows @ surface.coefficients, surface.std_errors(rows)
    table = estimate_columns(surface.solution, values, errors, alpha)
    return pd.DataFrame({**table, "meaning": _MEANINGS.values()}, index=list(_MEANINGS))
