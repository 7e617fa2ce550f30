"""The rows beneath a table's coefficients: statistics of the fits, and values that users add."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np

from polysym.analysis.fitted import Fitted
from polysym.inference.press import predicted
from polysym.inference.statistics import overall_test, statistics
from polysym.present import remarks
from polysym.present.tables.frames import Precision, column_cells
from polysym.present.tables.grid import Cell, Row, words
from polysym.present.tables.labels import HEADINGS

Statistic = Literal[
    "nobs", "clusters", "rsquared", "rsquared_adj", "rsquared_pred", "rsquared_within", "sigma",
    "chi_square", "chi_square_pvalue", "deviance", "dispersion", "df_resid", "fvalue", "f_pvalue",
    "chi2", "chi2_pvalue", "press", "llf", "aic", "bic",
]  # fmt: skip
# A fit shows those that `statistics` finds in it, written as `column_cells` writes their names.
STATISTICS: dict[str, Cell] = {
    "nobs": words("Observations"),
    "clusters": words("Clusters"),
    "rsquared": HEADINGS["rsquared"],
    "rsquared_adj": HEADINGS["rsquared_adj"],
    "rsquared_pred": HEADINGS["rsquared_pred"],
    "rsquared_within": HEADINGS["rsquared_within"],
    "sigma": words("Residual SD"),
    **{key: HEADINGS[key] for key in ("chi_square", "chi_square_pvalue")},
    "deviance": words("Deviance"),
    "dispersion": words("Dispersion"),
    "df_resid": HEADINGS["df_resid"],
    "fvalue": HEADINGS["F"],
    "f_pvalue": Cell("p of F", "p of F", r"p \text{ of } F"),
    "chi2": words("Wald χ²", r"\text{Wald } \chi^{2}"),
    "chi2_pvalue": words("p of χ²", r"p \text{ of } \chi^{2}"),
    "press": HEADINGS["press"],
    "llf": words("Log-likelihood"),
    "aic": HEADINGS["aic"],
    "bic": HEADINGS["bic"],
}
PREDICTED = ("rsquared_pred", "press")  # which take a pass over the rows
_ON_REQUEST = (*PREDICTED, "df_resid", "fvalue", "f_pvalue", "chi2", "chi2_pvalue", "llf")
USUAL_STATISTICS = tuple(key for key in get_args(Statistic) if key not in _ON_REQUEST)


def statistics_rows(
    fits: Sequence[Fitted], keys: Sequence[str], precision: Precision, labels: Mapping[str, str]
) -> list[Row]:
    """Return a row for each statistic that any of the fits has."""
    values = [_statistics(fitted, keys) for fitted in fits]
    titles = dict(STATISTICS)
    if not any(fitted.solution.has_constant for fitted in fits):
        for key in ("rsquared", "rsquared_adj", "rsquared_pred"):
            text = f"{titles[key].text} (uncentred)"
            titles[key] = words(text, titles[key].math + r"\text{ (uncentred)}")
    rows = []
    for key in keys:
        cells = column_cells(key, [each.get(key, math.nan) for each in values], precision)
        if any(cell.text for cell in cells):
            rows.append((words(labels[key]) if key in labels else titles[key], *cells))
    return rows


def added_row(title: Cell, values: Sequence[Any], precision: Precision) -> Row:
    said = [("Yes" if v else "No") if isinstance(v, bool | np.bool_) else v for v in values]
    return (title, *column_cells(None, said, precision))


def _statistics(fitted: Fitted, wanted: Sequence[str]) -> dict[str, float]:
    solution = fitted.solution
    clusters = solution.cov.cluster_counts or solution.survey.clusters or math.nan
    values: dict[str, Any] = {"clusters": clusters} | statistics(solution)
    if set(PREDICTED) & set(wanted) and fitted.press is not None:
        values |= predicted(solution, fitted.press)
    if not remarks.is_testable(solution):
        return {key: value for key, value in values.items() if key not in ("llf", "aic", "bic")}
    if {"fvalue", "f_pvalue", "chi2", "chi2_pvalue"} & set(wanted):
        test = overall_test(solution)
        if test.df_denom == math.inf:
            return values | {"chi2": test.F * test.df, "chi2_pvalue": test.p_value}
        values |= {"fvalue": test.F, "f_pvalue": test.p_value}
    return values
