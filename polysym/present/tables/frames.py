"""Any DataFrame of results as a grid."""

import datetime
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from polysym.present.numbers import format_number
from polysym.present.tables import cells
from polysym.present.tables.cells import MOST_DIGITS, exponent_for, places_for, sizes_of
from polysym.present.tables.grid import BLANK, Cell, Grid, words

_P_VALUES = ("p_value", "lack_of_fit_p", "f_pvalue", "chi2_pvalue", "chi_square_pvalue")
_SHARES = ("rsquared", "rsquared_adj", "rsquared_pred", "rsquared_within", "r2")
_COUNTS = ("df", "df_resid", "df_denom", "df_model", "nobs", "clusters", "degree", "rank")
_CRITERIA = ("aic", "bic", "aicc", "bicc", "llf")  # read by differences, so they keep a decimal
_RATIOS = ("t", "F", "fvalue", "chi2", "chi_square", "vif")
_PERCENTS = ("error_percent", "mean_error_percent", "max_error_percent", "cv_percent")
_SQUARES = ("rss", "press", "sum_sq", "mean_sq", "deviance", "resid_deviance")
_ERRORS: tuple[str, ...] = ("train_rmse", "test_rmse", "cv_rmse", "loo_rmse", "cv_se")
_ERRORS += ("rmse", "mse", "mae", "max_error")
_ESTIMATES = ("estimate", "fit", "lower", "upper", "ci_lower", "ci_upper", "pi_lower", "pi_upper")
_MEASURED = (*_ESTIMATES, *_ERRORS, "std_error", "statistic", "sigma", "dispersion")
_WIDEST_SPAN = 1e3  # between numbers that share their decimals
_LONGEST_LABEL = 7  # digits


@dataclass(frozen=True)
class Precision:
    """What the user asked for in place of the defaults."""

    digits: int | None = None
    decimals: int | None = None
    exact_p: bool = False

    @property
    def is_given(self) -> bool:
        return self.digits is not None or self.decimals is not None

    def write(self, value: float) -> Cell:
        if self.decimals is not None:
            return cells.ratio(value, self.decimals)
        return cells.number(value, self.digits or cells.DIGITS)


DEFAULT = Precision()


def frame_grid(frame: pd.DataFrame, precision: Precision = DEFAULT, by_term: bool = False) -> Grid:
    """Write a frame under its own column names. Rows `by_term` are in different units."""
    index = frame.index
    levels = [k for k in range(index.nlevels) if not _is_counter(index.get_level_values(k), frame)]
    columns = [_labels(index.get_level_values(level)) for level in levels]
    joint = _estimates(frame, precision, by_term)
    for name, values in frame.items():
        if name in joint:
            columns.append(joint[name])
        elif pd.api.types.is_datetime64_any_dtype(values):
            columns.append(_labels(_to_the_error(pd.DatetimeIndex(values), frame.get("std_error"))))
        else:
            kind = "" if name in ("t", "F") and "p_value" not in frame else name  # a time, a force
            columns.append(column_cells(kind, values.tolist(), precision, by_term))
    header = tuple(map(_title, [*(index.names[level] for level in levels), *frame.columns]))
    return Grid(header, tuple(zip(*columns, strict=True)), stubs=len(levels))


def series_frame(series: pd.Series) -> pd.DataFrame:
    """Lay a record, such as a test's F, df and p-value, along one row; other series go down."""
    is_record = any(name in (*_P_VALUES, *_SHARES) for name in series.index[:20])
    if is_record:
        return series.to_frame().T.reset_index(drop=True)
    return series.to_frame("" if series.name is None else series.name)


def _estimates(
    frame: pd.DataFrame, precision: Precision, apart: bool = False
) -> dict[Hashable, list[Cell]]:
    """Write each estimate, its error and its limits to one precision: the error's."""
    floats = frame.loc[:, ~frame.columns.duplicated(keep=False)].select_dtypes("floating")
    names = [name for name in floats if name in (*_ESTIMATES, "std_error")]
    if "std_error" not in names or precision.is_given:
        return {}
    rows = floats[names].to_numpy(float, na_value=math.nan).tolist()
    at = names.index("std_error")
    errors = sizes_of(row[at] for row in rows)
    alike = errors and not apart and max(errors) <= min(errors) * _WIDEST_SPAN
    shared = exponent_for(value for row in rows for value in row)
    written = []
    for row in rows:
        error, top = min(errors) if alike else row[at], max(sizes_of(row), default=1.0)
        if not sizes_of([error]) or error < top * 10.0**-MOST_DIGITS:
            written.append([cells.amount(value) for value in row])
        else:
            places, exponent = places_for(error, 3), shared if alike else exponent_for(row)
            written.append([cells.fixed(value, places, exponent) for value in row])
    return {name: [row[j] for row in written] for j, name in enumerate(names)}


def column_cells(
    name: Hashable, items: Sequence[Any], precision: Precision, apart: bool = False
) -> list[Cell]:
    """Write values of one kind as their name asks. Those that are not numbers stay words."""
    numbers = [item for item in items if _is_number(item)]
    finite = [float(value) for value in numbers if math.isfinite(value)]
    known = name in (*_MEASURED, *_P_VALUES, *_SHARES, *_CRITERIA, *_RATIOS, *_SQUARES)
    counted = name in _COUNTS or not (known or precision.is_given)
    if all(isinstance(value, Integral) for value in numbers) or (
        counted and all(value.is_integer() and abs(value) < 1e9 for value in finite)
    ):
        grouped = name in _COUNTS
        written = [
            cells.whole(v, grouped) if math.isfinite(v) else cells.number(v) for v in numbers
        ]
    else:
        written = _numbers(name, list(map(float, numbers)), precision, apart)
    each = iter(written)
    return [next(each) if _is_number(item) else _label(item) for item in items]


def _numbers(name: Hashable, values: list[float], precision: Precision, apart: bool) -> list[Cell]:
    if name in _P_VALUES:
        return [cells.p_value(value, precision.exact_p) for value in values]
    if name in _SHARES:
        places = precision.digits or 3 if precision.decimals is None else precision.decimals
        return cells.shares(values, places)
    if name in _CRITERIA:
        return [cells.ratio(value, 1) for value in values]
    if precision.is_given:
        return [precision.write(value) for value in values]
    if name in _RATIOS + _PERCENTS:
        return [
            cells.ratio(value) if abs(value) < 1e6 else cells.number(value, 3) for value in values
        ]
    if name in _SQUARES:
        return cells.column(values, 2, 9 if max(sizes_of(values), default=0) < 1e5 else 6)
    sizes = sizes_of(values)
    if name == "sigma":  # responses may differ, so each has its own decimals
        return [cells.amount(value, 3) for value in values]
    if apart or (sizes and max(sizes) > min(sizes) * _WIDEST_SPAN and _is_wild(sizes)):
        return [cells.amount(value) for value in values]
    finite = [value for value in values if math.isfinite(value)]
    # Years or latitudes must not all round to one value.
    spread = max(finite) - min(finite) if finite and name not in _MEASURED else 0.0
    typed = [v for v in finite if _is_short(v)] if name == "reading" else []  # keep their digits
    units = [10.0 ** int(Decimal(f"{v:.{_LONGEST_LABEL}g}").as_tuple().exponent) for v in typed]
    written = cells.column(values, least=2, step=min(sizes_of([spread / 100, *units]), default=0))
    lost = [v and not float(c.text or 1) for v, c in zip(values, written, strict=True)]
    return [
        cells.amount(v) if gone else c for v, c, gone in zip(values, written, lost, strict=True)
    ]


def _is_short(value: float) -> bool:
    return math.isclose(float(f"{value:.{_LONGEST_LABEL}g}"), value, rel_tol=1e-12)


def _is_wild(sizes: list[float]) -> bool:
    """Whether the small numbers are too many to be a few that happen to lie near zero."""
    return 4 * sum(size * _WIDEST_SPAN < max(sizes) for size in sizes) > len(sizes)


def _is_counter(level: pd.Index, frame: pd.DataFrame) -> bool:
    """Whether an unnamed level of the index only counts rows, or a curve's points or readings."""
    if level.name is not None or not (pd.api.types.is_integer_dtype(level) or level.empty):
        return False
    if level.equals(pd.RangeIndex(len(frame))):
        return True
    return "in_range" in frame and ("kind" in frame or level.min() == 0)


def _to_the_error(dates: pd.DatetimeIndex, errors: Any) -> pd.DatetimeIndex:
    """Round estimated dates to the day, minute or second, if their errors are larger than that."""
    if isinstance(errors, pd.Series) and pd.api.types.is_timedelta64_dtype(errors):
        for unit in ("D", "min", "s"):
            if errors.min() >= pd.Timedelta(1, unit):
                return dates.tz_localize(None).round(unit)
    return dates


def _labels(index: pd.Index) -> list[Cell]:
    if isinstance(index, pd.DatetimeIndex) and index.dropna().is_normalized:
        return [_label(value) for value in index.date]
    if not pd.api.types.is_float_dtype(index):
        return [_label(value) for value in index]
    values = index.to_numpy(float, na_value=math.nan)
    distinct = np.unique(values[np.isfinite(values)])
    if all(map(_is_short, distinct)):
        return [_label(value) for value in values]
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else 0.0
    return cells.column(values.tolist(), least=1, most=cells.DIGITS, step=step / 10)


def _label(value: Any) -> Cell:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return BLANK
    if isinstance(value, bool | np.bool_):
        return words("yes" if value else "no")
    if isinstance(value, Real) and not isinstance(value, Integral):
        text, pretty = (format_number(float(value), _LONGEST_LABEL, s) for s in ("text", "unicode"))
        return Cell(text, pretty, value=float(value))
    if isinstance(value, Integral):
        return Cell(str(value), str(value).replace("-", "−"), value=int(value))
    if isinstance(value, datetime.datetime):
        return words(value.isoformat(" ", "milliseconds" if value.microsecond else "seconds"))
    if isinstance(value, pd.Timedelta):
        longer = (u for u in ("days", "hours", "minutes") if abs(value) >= pd.Timedelta(2, u))
        unit = next(longer, "seconds")
        return words(f"{cells.amount(value / pd.Timedelta(1, unit), 4).text} {unit}")
    return words(str(value))


def _title(name: Hashable) -> Cell:
    parts = name if isinstance(name, tuple) else [name]
    return words(" ".join(str(part) for part in parts if part is not None))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)
