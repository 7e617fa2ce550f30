"""Predictions, intervals and scores for a table of new rows: one row out for each row in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.extrapolation import POLICIES, clipped, describe_outside, find_outside
from polysym.analysis.fitted import Fitted
from polysym.analysis.log_response import requested_logarithm
from polysym.analysis.prediction import block_errors, interval_columns, spread_over, warn_of_scatter
from polysym.design.new_weights import new_weights
from polysym.design.replay import NewRows, encode
from polysym.design.spec import Spec
from polysym.errors import DataError, ExtrapolationWarning, OptionError, check_choice, warn


def predict(fitted: Fitted, new: Any, extrapolate: str, back_transform: str | None) -> pd.Series:
    check_choice("extrapolate", extrapolate, POLICIES)
    solution = fitted.solution
    rows = encode(solution.spec, new)
    block = clipped(solution, rows.block) if extrapolate == "clip" else rows.block
    if extrapolate != "allow" and (outside := find_outside(solution, block, lambda: fitted.reach)):
        message = describe_outside(solution, outside, rows.index[rows.complete])
        cure = 'Pass extrapolate="allow" to accept that'
        cure += ', or "clip" to hold each variable within its range.' if outside.ranges else "."
        if extrapolate == "raise":
            raise DataError(f"{message} {cure}")
        warn(f"{message} {cure}", ExtrapolationWarning)
    values = solution.fitted(block)
    if back_transform is not None:
        logarithm = requested_logarithm(solution.spec, back_transform)
        values = logarithm.undo(values, _mean_to_median(fitted, back_transform))
    return pd.Series(spread_over(values, rows.complete), index=rows.index, copy=False)


def intervals(
    fitted: Fitted,
    new: Any,
    alpha: float,
    weights: Any,
    simultaneous: bool,
    back_transform: str | None,
) -> pd.DataFrame:
    solution = fitted.solution
    solution.inference("intervals")
    rows = _weighted_rows(solution.spec, new, weights)
    row_weights = 1.0 if rows.block.weights is None else rows.block.weights
    columns = interval_columns(solution, rows.block, row_weights, alpha, simultaneous)
    if back_transform is not None:
        logarithm = requested_logarithm(solution.spec, back_transform)
        factor, errors = _mean_to_median(fitted, back_transform), columns["std_error"]
        # A new observation's limits are quantiles, so they take no smearing.
        columns = {
            name: logarithm.undo(values, 1.0 if name.startswith("pi_") else factor)
            for name, values in columns.items()
        }
        columns["std_error"] = errors * logarithm.rate * (columns["fit"] + logarithm.shift)
    table = {name: spread_over(values, rows.complete) for name, values in columns.items()}
    table["extrapolated"] = _extrapolated(fitted, rows)
    warn_of_scatter(solution, "prediction intervals")
    return pd.DataFrame(table, index=rows.index, copy=False)


def point_predictions(fitted: Fitted, new: Any, back_transform: str | None) -> pd.DataFrame:
    """Return the columns of `intervals` that a fit with no uncertainty has."""
    rows = encode(fitted.solution.spec, new)
    values = predict(fitted, new, "allow", back_transform)
    return pd.DataFrame({"fit": values, "extrapolated": _extrapolated(fitted, rows)})


def score(fitted: Fitted, new: Any) -> pd.Series:
    if new is None:
        return fitted.errors.scores()
    errors = block_errors(fitted.solution, encode(fitted.solution.spec, new, response=True).block)
    if not errors.count:
        raise DataError("There is no complete row to score. Pass rows with no missing values.")
    return errors.scores()


def _extrapolated(fitted: Fitted, rows: NewRows) -> np.ndarray:
    outside = find_outside(fitted.solution, rows.block, lambda: fitted.reach)
    return spread_over(outside.mask(rows.block.size), rows.complete, False)


def _mean_to_median(fitted: Fitted, back_transform: str) -> float:
    return (fitted.smearing or 1.0) if back_transform == "mean" else 1.0


def _weighted_rows(spec: Spec, new: Any, weights: Any) -> NewRows:
    """Encode new rows with the weights given for them, or else with the fit's own rule."""
    rows = encode(spec, new)
    if weights is None and spec.weights_label is None:
        return rows
    if weights is not None:
        found = new_weights(spec, new, weights, rows)
        return replace(rows, block=replace(rows.block, weights=found))
    ask = (
        "A prediction interval needs each new row's weight, on the same scale as the fit's "
        f"({spec.weights_label}). Pass weights= with a number, an expression or an array."
    )
    if spec.weights is None:
        raise OptionError(ask)
    try:
        weighed = encode(spec, new, weights=True)
    except DataError as error:
        raise OptionError(f"{ask} The fit's rule fails on these rows: {error}") from error
    assert weighed.block.weights is not None
    found = spread_over(weighed.block.weights, weighed.complete)[rows.complete]
    return replace(rows, block=replace(rows.block, weights=found))
