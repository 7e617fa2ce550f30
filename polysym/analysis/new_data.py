"""Predictions, intervals and scores for a table of new rows: one row out for each row in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
import pandas as pd

from polysym.analysis.extrapolation.messages import FAR_OFF, describe_outside
from polysym.analysis.extrapolation.support import Cause, Region, Support
from polysym.analysis.fitted import Digest, Fitted
from polysym.analysis.link import link_scale, on_response
from polysym.analysis.prediction import (
    Errors,
    block_errors,
    interval_columns,
    spread_over,
    warn_of_scatter,
)
from polysym.design.new_weights import new_sigma, new_weights
from polysym.design.replay import NewRows, columns_read, encode, new_table
from polysym.design.rows import Block
from polysym.design.sigma import with_sigma
from polysym.errors import (
    DataError,
    ExtrapolationWarning,
    OptionError,
    PolysymWarning,
    advice,
    check_choice,
    hint,
    in_python,
)
from polysym.estimators.measured.orthogonal import carried_over
from polysym.formula.spec import Spec
from polysym.io.progress import warn_user
from polysym.io.tables import is_dask, rows_named

if TYPE_CHECKING:
    from polysym.io.dask_frames import DaskTable

Extrapolate = Literal["warn", "raise", "clip", "allow"]
POLICIES = get_args(Extrapolate)


def predict(fitted: Fitted, new: Any, extrapolate: str, back_transform: str | None) -> pd.Series:
    """Predict for a table or, a block at a time, a file. A Dask frame gives a lazy Series."""
    check_choice("extrapolate", extrapolate, POLICIES)
    spec = fitted.solution.spec
    if back_transform is not None:
        fitted.scale(back_transform)  # refuses before any row is read
    inputs = columns_read(spec)
    table, names = new_table(new, inputs), [column.name for column in inputs]
    if is_dask(new):
        # The workers get the model without its rows.
        region = _region(fitted, extrapolate)
        smearing = fitted.smearing if back_transform == "mean" else None
        alone = Fitted(fitted.solution, digest=Digest(region, smearing, Errors()))
        options: dict[str, Any] = {"extrapolate": extrapolate, "back_transform": back_transform}
        return cast("DaskTable", table).map(names, partial(predict, alone, **options))
    values, outside = table.stream(names, partial(_predictions, fitted, extrapolate))
    if outside:
        message = describe_outside(fitted.solution, outside, values.index)
        cure = 'Pass extrapolate="allow" to accept that'
        clips = any(not isinstance(cause, str) for cause in outside)
        cure += ', or "clip" to hold each variable within its range.' if clips else "."
        _report(f"{message} {cure}", extrapolate)
    return on_own_scale(fitted, values, back_transform)


def on_own_scale(fitted: Fitted, values: pd.Series, back_transform: str | None) -> pd.Series:
    """Undo a link, or a transform if asked to, and warn of the rows where that cannot be done."""
    scale = link_scale(fitted.solution) if back_transform is None else fitted.scale(back_transform)
    if scale is None:
        return values
    if (lost := scale.outside(values.to_numpy())).any():
        low, high = scale.domain
        side = [f"below {low:.6g}"] * (low > -np.inf) + [f"above {high:.6g}"] * (high < np.inf)
        warn_user(
            f"The fitted {fitted.solution.spec.response_label} is {' or '.join(side)} in "
            f"{rows_named(values.index, lost)}, where it has no {back_transform or 'mean'} on the "
            "response's own scale. Those predictions are NaN.",
            PolysymWarning,
        )
    return pd.Series(scale.undo(values.to_numpy()), values.index, copy=False)


def _report(message: str, extrapolate: str) -> None:
    if extrapolate == "raise":
        raise DataError(message)
    warn_user(message, ExtrapolationWarning)


def _region(fitted: Fitted, extrapolate: str) -> Region:
    """Return what Dask's workers need to know of where the data are."""
    return Region() if extrapolate == "allow" else fitted.support.region


def _predictions(
    fitted: Fitted, extrapolate: str, tables: Iterable[Any]
) -> tuple[pd.Series, dict[Cause, np.ndarray]]:
    """Predict for consecutive tables, and flag the rows outside the fitted data among them all."""
    solution = fitted.solution
    # A bytearray grows in place, where joining arrays would need twice the memory.
    values, count = bytearray(), 0
    flags: dict[Cause, bytearray] = defaultdict(bytearray)
    for number, table in enumerate(tables):
        rows = encode(solution.spec, table)
        block = _clipped(fitted.support, rows.block) if extrapolate == "clip" else rows.block
        if extrapolate != "allow":
            for cause, mask in fitted.support.causes(block).items():
                flags[cause] += bytes(count - len(flags[cause]))
                flags[cause] += spread_over(mask, rows.complete, False).data
        values += spread_over(solution.fitted(block), rows.complete).data
        count += len(rows.index)
        index = pd.RangeIndex(count) if number else rows.index
    masks = {key: np.frombuffer(mask.ljust(count, b"\0"), bool) for key, mask in flags.items()}
    # The ranges come first, in the model's order, however the rows were cut into blocks.
    ranges: dict[Cause, np.ndarray] = {c: masks[c] for c in solution.spec.predictors if c in masks}
    predictions = pd.Series(np.frombuffer(values), index=index, copy=False)
    return predictions, ranges | masks


def intervals(
    fitted: Fitted,
    new: Any,
    alpha: float,
    weights: Any,
    simultaneous: bool,
    back_transform: str | None,
    sigma: Any = None,
) -> pd.DataFrame:
    solution = fitted.solution
    if not solution.has_row_intervals:
        raise solution.lacking("intervals")
    if back_transform is not None:
        fitted.scale(back_transform)  # refuses before any row is read
    predicts = solution.has_normal_scatter
    if with_sigma(weights, sigma) is not None and not predicts:
        raise solution.lacking("prediction intervals, which new rows' weights or sigma are for")
    spec, variances = solution.spec, None
    stated = weights is None and (sigma is not None or solution.has_stated_scale)
    rows = _weighted_rows(spec, new, weights) if predicts and not stated else encode(spec, new)
    if stated:
        own, *of_x = new_sigma(spec, new, sigma, rows)
        variances = own**2 + sum(carried_over(solution, rows.block, each) ** 2 for each in of_x)
    row_weights = 1.0 if rows.block.weights is None else rows.block.weights
    columns = interval_columns(solution, rows.block, row_weights, alpha, simultaneous, variances)
    table = {
        name: spread_over(values, rows.complete)
        for name, values in on_response(solution, columns).items()
    }
    if back_transform is not None:
        table = _own_intervals(fitted, table, rows.index, back_transform)
    table["extrapolated"] = _extrapolated(fitted, rows)
    warn_of_scatter(solution, "prediction intervals")
    return pd.DataFrame(table, index=rows.index, copy=False)


def _own_intervals(
    fitted: Fitted, table: dict[str, np.ndarray], index: pd.Index, back_transform: str
) -> dict[str, np.ndarray]:
    """A new observation's limits are quantiles, so they take no smearing."""
    scale, values = fitted.scale(back_transform), table["fit"]
    own = {
        "fit": on_own_scale(fitted, pd.Series(values, index), back_transform).to_numpy(),
        "std_error": table["std_error"] * np.abs(scale.slope(values)),
    }
    predicted = {"pi": fitted.scale("median")} if "pi_lower" in table else {}
    for kind, each in {"ci": scale, **predicted}.items():
        names = f"{kind}_lower", f"{kind}_upper"
        for name, limit in zip(names, each.limits(*map(table.__getitem__, names)), strict=True):
            own[name] = np.where(each.outside(values), np.nan, limit)
    return own


def point_predictions(fitted: Fitted, new: Any, back_transform: str | None) -> pd.DataFrame:
    """Return the columns of `intervals` that a fit with no uncertainty has."""
    rows = encode(fitted.solution.spec, new)
    values = pd.Series(spread_over(fitted.solution.fitted(rows.block), rows.complete), rows.index)
    values = on_own_scale(fitted, values, back_transform)
    return pd.DataFrame({"fit": values, "extrapolated": _extrapolated(fitted, rows)})


def score(fitted: Fitted, new: Any, extrapolate: str) -> pd.Series:
    check_choice("extrapolate", extrapolate, POLICIES)
    if new is None:
        return fitted.errors.scores()
    inputs = columns_read(fitted.solution.spec, response=True)
    support = Support(fitted.solution, _region(fitted, extrapolate))
    summarise = partial(_scored, support, extrapolate)
    scored = new_table(new, inputs).total([column.name for column in inputs], summarise)
    if not (count := scored.errors.count):
        raise DataError("There is no complete row to score. Pass rows with no missing values.")
    if scored.outside:
        _report(
            f"These scores count rows outside the fitted data: {scored.outside:,} of {count:,}. "
            f'{FAR_OFF} predict() names the rows. Pass extrapolate="allow" to accept that.',
            extrapolate,
        )
    return scored.errors.scores()


@dataclass(frozen=True)
class _Scored:
    errors: Errors
    outside: int

    def __add__(self, other: "_Scored") -> "_Scored":
        return _Scored(self.errors + other.errors, self.outside + other.outside)


def _scored(support: Support, extrapolate: str, table: Any) -> _Scored:
    block = encode(support.solution.spec, table, response=True).block
    if extrapolate == "clip":
        block = _clipped(support, block)
    outside = 0 if extrapolate == "allow" else int(support.outside(block).sum())
    return _Scored(block_errors(support.solution, block), outside)


def _clipped(support: Support, block: Block) -> Block:
    return replace(support.clipped(block), response=block.response, absorbed=block.absorbed)


def _extrapolated(fitted: Fitted, rows: NewRows) -> np.ndarray:
    return spread_over(fitted.support.outside(rows.block), rows.complete, False)


def _weighted_rows(spec: Spec, new: Any, weights: Any) -> NewRows:
    """Encode new rows with the weights given for them, or else with the fit's own rule."""
    rows = encode(spec, new)
    if weights is None and spec.weights_label is None:
        return rows
    if weights is not None:
        found = new_weights(spec, new, weights, rows)
        return replace(rows, block=replace(rows.block, weights=found))
    ways = in_python(" with a number, an expression or an array")
    ask = (
        "A prediction interval needs each new row's weight, on the same scale as the fit's "
        + advice("({}). Pass {}{}.", spec.weights_label, hint("weights"), ways)
    )
    if spec.weights is None:
        raise OptionError(ask)
    try:
        weighed = encode(spec, new, weights=True)
    except DataError as error:
        raise OptionError(ask + " The fit's rule fails on these rows: " + str(error)) from error
    assert weighed.block.weights is not None
    found = spread_over(weighed.block.weights, weighed.complete)[rows.complete]
    return replace(rows, block=replace(rows.block, weights=found))
