"""F-tests along a chain of nested models, each against the one before it.

Every model of the chain lies within the largest, so the largest one's fit serves them all. A
classical test uses its error variance, as R's `anova` does. A robust test uses the sandwich of the
model that adds the terms, as R's `waldtest` does.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from polysym.design.rows import Rows
from polysym.errors import DataError
from polysym.inference.covariances import Covariance
from polysym.inference.linear import f_test
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Solution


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
    frame = pd.DataFrame(table, columns=["df", "sum_sq", "F", "p_value"])
    ssr = largest.squares.ssr if largest.squares else np.nan
    frame.insert(0, "rss", [ssr + effects[stop:] @ effects[stop:] for stop in sizes])
    frame.insert(0, "df_resid", [largest.df_resid + len(axes) - stop for stop in sizes])
    return without_squares(largest, frame)


def without_squares(solution: Solution, table: pd.DataFrame) -> pd.DataFrame:
    """Leave the sums of squares out of a table of tests, if the fit has none."""
    summed = [] if solution.squares else table.columns.intersection(["rss", "sum_sq", "mean_sq"])
    return table.drop(columns=summed) if len(summed) else table
