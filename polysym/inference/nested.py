"""F-tests along a chain of nested models, each against the one before it.

Every model of the chain lies within the largest, so the largest one's fit serves them all. A
classical test uses its error variance, as R's `anova` does. A robust test uses the sandwich of the
model that adds the terms, as R's `waldtest` does.

A fit with a deviance has other weights in each model, so there the smaller ones are fitted anew.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from polysym.design.rows import Rows
from polysym.errors import DataError, ModelError
from polysym.inference.covariances import Covariance
from polysym.inference.linear import FTest, f_test, variance_ratio
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Solution

AFTER_SEARCH = (
    "An F-test cannot judge breaks or powers that were chosen to suit these data: it would reject "
    "too often. breaks() and powers() have valid tests of them, test() and anova('term') judge "
    "the other terms, and aic counts the search."
)


def nested_tests(
    largest: Solution,
    axes: np.ndarray,
    sizes: Sequence[int],
    rows: Callable[[], Rows],
    cov: Covariance,
    effects: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return a row for each model, with no test in the first.

    `axes` are orthonormal rows in the largest model's orthonormal basis, and each model is spanned
    by as many leading ones as `sizes` says. `effects` are the fit's coefficients along them, if the
    caller knows those better than by multiplying.
    """
    triangle = largest.require_inference("ANOVA").triangle
    if largest.spec.is_searched:
        raise ModelError(AFTER_SEARCH)
    if largest.deviance is not None:
        return _by_deviance(largest, axes, sizes, rows(), cov)
    effects = axes @ largest.effects if effects is None else effects
    table = [[np.nan] * 4]
    for first, stop in pairwise(sizes):
        model, added = largest, axes[first:stop] @ triangle
        gaps, test = effects[first:stop], [np.nan, np.nan]
        try:
            if cov.robust and not largest.is_perfect and (stop < len(axes) or cov != largest.cov):
                model = with_covariance(largest, rows(), cov, axes, effects[stop:])
            found = f_test(model, added, added @ largest.coefficients.high - gaps)
            test = [found.F, found.p_value]
        except DataError:  # this sandwich is undefined, as HC3 is at leverage 1
            pass
        table.append([stop - first, gaps @ gaps, *test])
    ssr = largest.squares.ssr if largest.squares else np.nan
    columns = {
        "df_resid": largest.df_resid + len(axes) - np.array(sizes),
        "rss": np.array([ssr + effects[stop:] @ effects[stop:] for stop in sizes]),
    }
    columns.update(zip(["df", "sum_sq", "F", "p_value"], np.transpose(table), strict=True))
    return pd.DataFrame(columns)


def _by_deviance(
    largest: Solution, axes: np.ndarray, sizes: Sequence[int], rows: Rows, cov: Covariance
) -> pd.DataFrame:
    spans = largest.require_inference("ANOVA").inverse @ axes.T
    models = [within(largest, rows, spans[:, :stop]) for stop in sizes]
    table = [[np.nan] * 4]
    for (first, stop), (before, model) in zip(pairwise(sizes), pairwise(models), strict=True):
        found, drop = deviance_test(largest, stop - first, before, model)
        if cov.robust and not largest.is_perfect:
            triangle = model.require_inference("ANOVA").triangle
            own = np.linalg.qr(triangle @ spans)[0].T
            try:
                robust = with_covariance(model, rows, cov, own, np.zeros(len(own) - stop))
                found = f_test(robust, own[first:stop] @ triangle)
            except DataError:
                found = FTest(np.nan, found.df, np.nan, np.nan)
        table.append([stop - first, drop, found.F, found.p_value])
    frame = pd.DataFrame(table, columns=["df", "sum_sq", "F", "p_value"])
    frame.insert(0, "rss", [model.deviance for model in models])
    frame.insert(0, "df_resid", [model.df_resid for model in models])
    return frame


def within(solution: Solution, rows: Rows, span: np.ndarray) -> Solution:
    """Return the best fit whose working coefficients are combinations of `span`'s columns."""
    whole = span.shape[1] == solution.basis.size
    try:
        return solution if whole else solution.method.refitted(solution, rows, span)
    except DataError as error:
        raise ModelError(
            "One of the smaller models that these tests compare did not converge. For Wald's "
            "tests, which need no other fit, use test()."
        ) from error


def deviance_test(largest: Solution, df: int, *models: Solution) -> tuple[FTest, float]:
    """Test the drop in deviance against the largest model's dispersion, and return the drop too."""
    drop = max(models[0].deviance - models[1].deviance, 0.0)  # type: ignore[operator]
    return variance_ratio(drop, df, largest.scale, largest.df_tests), drop


def in_own_terms(solution: Solution, table: pd.DataFrame) -> pd.DataFrame:
    """Head a table of tests as suits the fit: sums of squares, deviances or neither; F or χ²."""
    if solution.has_stated_scale:  # its sums of squares are χ² already
        table = table.drop(columns=["sum_sq", "mean_sq"], errors="ignore")
        table = table.rename(columns={"rss": "chi_square"})
    elif solution.deviance is not None and not solution.cov.robust:
        table = table.rename(columns={"rss": "resid_deviance", "sum_sq": "deviance"})
    if solution.df_tests == np.inf:
        table = table.assign(F=table["F"] * table["df"]).rename(columns={"F": "chi2"})
        table = table.drop(columns=["df_denom", "deviance"], errors="ignore")  # which is chi2
    summed = [] if solution.squares else table.columns.intersection(["rss", "sum_sq", "mean_sq"])
    return table.drop(columns=summed) if len(summed) else table
