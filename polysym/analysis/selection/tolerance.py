"""Choosing the lowest degree whose largest error meets a tolerance."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.errors import DataError, OptionError, advice, hint, in_python
from polysym.estimators.estimator import is_within

_MINIMAX = hint("method", "minimax", "method=ps.Minimax()")
NOTE = "The largest error is that on the fitted rows: between them it may be larger."


def check(tolerance: Any, by: str) -> None:
    if not is_within(tolerance, Real, 0) or not tolerance:
        what = "must be a positive number: the largest error allowed, in the response's units."
        raise OptionError(advice("{} {}", hint("tolerance", tolerance), what))
    if by != "cv":
        raise OptionError(f"tolerance= and by={by!r} each choose the degree. Give just one.")


def choose(
    table: pd.DataFrame, fit_at: Callable[[int], Fitted], tolerance: float
) -> tuple[int, str, Fitted]:
    """Add `max_error` to the table. Return the degree, a clause that says why, and its fit."""
    fits = {int(degree): fit_at(degree) for degree in table.index}
    errors = table["max_error"] = pd.Series({d: fit.errors.largest for d, fit in fits.items()})
    for degree, error in errors.items():
        if error <= tolerance * (1 + 1e-9):  # a tie must not turn on rounding
            why = f"it is the lowest whose largest error ({error:.4g}) is within {tolerance:.4g}"
            return degree, why, fits[degree]
    raise DataError(
        f"No degree that was fitted has all its errors within {tolerance:.4g}: the nearest is "
        f"degree {errors.idxmin()}, with {errors.min():.4g}. Allow a larger tolerance"
        + in_python(", or try higher ones with degrees=")
        + advice(". No method has a smaller largest error than {}.", _MINIMAX)
    )
