"""Any DataFrame of results as a grid."""

import datetime
import math
from collections.abc import Hashable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from polysym.present.tables.grid import (
    BLANK,
    DIGITS,
    Cell,
    Grid,
    amount,
    is_ragged,
    number,
    p_value,
    resolving,
    share,
    whole,
    words,
)

_P_VALUES = ("p_value", "lack_of_fit_p")
_SHARES = ("rsquared", "rsquared_adj", "r2")
_COUNTS = ("df", "df_resid", "df_denom", "df_model", "nobs", "degree", "rank")
_COMPARED = ("aic", "bic", "llf")  # read by their differences, so they always keep a decimal
_ESTIMATES = ("estimate", "fit", "lower", "upper", "ci_lower", "ci_upper", "pi_lower", "pi_upper")
_ERRORS = ("train_rmse", "test_rmse", "cv_rmse", "loo_rmse", "cv_se", "rmse", "mse", "mae")
_MEASURED = (*_ESTIMATES, "std_error", "t", "F", "rss", "sum_sq", "statistic", "vif", *_ERRORS)


def frame_grid(frame: pd.DataFrame, digits: int | None = None) -> Grid:
    """Write a frame under its own column names."""
    index, errors = frame.index, _errors(frame)
    numbered = index.name is None and index.equals(pd.RangeIndex(len(frame)))
    levels = range(0 if numbered and len(frame.columns) else index.nlevels)
    columns = [_labels(index.get_level_values(level)) for level in levels]
    columns += [_column(name, values, errors, digits) for name, values in frame.items()]
    header = tuple(map(_title, [*(index.names[level] for level in levels), *frame.columns]))
    return Grid(header, tuple(zip(*columns, strict=True)), stubs=len(levels))


def series_frame(series: pd.Series) -> pd.DataFrame:
    """Lay a record, such as a test's F, df and p-value, along one row; other series go down."""
    is_record = any(name in (*_P_VALUES, *_SHARES) for name in series.index[:20])
    if is_record:
        return series.to_frame().T.reset_index(drop=True)
    return series.to_frame("" if series.name is None else series.name)


def value_cell(
    name: Hashable, value: Any, digits: int | None = None, step: float = 0.0, ragged: bool = False
) -> Cell:
    """Write a value as its name asks. Default digits are enough to show a change of `step`."""
    if not _is_number(value):
        return _label(value)
    if isinstance(value, Integral):
        return whole(value)  # type: ignore[arg-type]
    value = float(value)
    if name in _COUNTS and value.is_integer():
        return whole(value)
    if name in _P_VALUES:
        return p_value(value, min(digits or 3, 3))
    if name in _SHARES:
        return share(value, digits or DIGITS)
    if name in _COMPARED:
        return number(value, resolving(value, 1.0, digits or DIGITS))
    return amount(value, digits, step, ragged=ragged)


def _column(
    name: Hashable, values: pd.Series, errors: list[float], digits: int | None
) -> list[Cell]:
    items = values.tolist()
    finite = [float(v) for v in items if _is_number(v) and math.isfinite(v)]
    if name in _ESTIMATES and errors:
        steps = errors
    else:  # years or latitudes must not all round to one value
        spread = max(finite) - min(finite) if finite and name not in _MEASURED else 0.0
        steps = [spread / 10] * len(items)
    known = name in (*_MEASURED, *_P_VALUES, *_SHARES, *_COMPARED)
    if not known and digits is None and all(v.is_integer() and abs(v) < 1e9 for v in finite):
        items = [int(v) if _is_number(v) and math.isfinite(v) else v for v in items]
    if pd.api.types.is_datetime64_any_dtype(values):
        return _labels(pd.Index(values))
    ragged = name in _MEASURED and is_ragged(finite)
    return [value_cell(name, v, digits, step, ragged) for v, step in zip(items, steps, strict=True)]


def _errors(frame: pd.DataFrame) -> list[float]:
    found = frame.get("std_error")
    if not isinstance(found, pd.Series):
        return []
    return [float(value) if _is_number(value) else 0.0 for value in found]


def _labels(index: pd.Index) -> list[Cell]:
    if isinstance(index, pd.DatetimeIndex) and index.dropna().is_normalized:
        return [_label(value) for value in index.date]
    return [_label(value) for value in index]


def _label(value: Any) -> Cell:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return BLANK
    if isinstance(value, bool | np.bool_):
        return words("yes" if value else "no")
    if isinstance(value, float | np.floating):
        return words(f"{value:.12g}")
    if isinstance(value, datetime.datetime):
        return words(value.isoformat(" ", "milliseconds" if value.microsecond else "seconds"))
    return words(str(value))


def _title(name: Hashable) -> Cell:
    parts = name if isinstance(name, tuple) else [name]
    return words(" ".join(str(part) for part in parts if part is not None))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)
