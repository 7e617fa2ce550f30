"""Testing a model against the pure error of replicated rows."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from polysym.design.rows import Block
from polysym.errors import AssumptionWarning, ModelError, warn
from polysym.inference.linear import variance_ratio
from polysym.inference.solution import Solution

DECISIVE_DF = 5  # of pure error, below which the test is shown but draws no verdict


def lack_of_fit_if_any(solution: Solution, block: Block, asked: bool = False) -> pd.Series | None:
    """Return the test, if the fit has one and its replicates have some scatter.

    A verdict that was not `asked` for is also withheld from what may be copied rows.
    """
    if not solution.is_least_squares:
        return None
    pure, df, copied = among_equal_rows(solution, block)
    if not pure or (copied and not asked) or df >= solution.df_resid:
        return None
    ssr = solution.require_least_squares("lack-of-fit test").ssr
    return lack_of_fit_test(ssr, solution.df_resid, pure, df)


def among_equal_rows(solution: Solution, block: Block) -> tuple[float, int, bool]:
    """Return the pure error, its df, and whether the rows may be copies.

    Rows count as copied if over a third of the df come from settings with no scatter at all.
    Ties alone prove nothing, since counts and ratings have many.
    """
    assert block.response is not None
    inputs = [block.inputs[column.name] for column in solution.spec.predictors]
    # Sorting shows that a measured variable never repeats far sooner than grouping would.
    if any(np.diff(np.sort(values)).all() for values in inputs):
        return 0.0, 0, False
    groups = np.zeros(block.size, dtype=np.int64)
    for values in inputs:
        codes, distinct = pd.factorize(values)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
    count = int(groups.max()) + 1
    weights = block.weights_or_ones
    member = np.empty(count)
    member[groups] = block.response
    gaps = block.response - member[groups]  # exact for equal responses, whatever their size
    alike = np.bincount(groups, gaps != 0) == 0
    df, df_alike = block.size - count, int((np.bincount(groups)[alike] - 1).sum())
    gaps -= (np.bincount(groups, weights * gaps) / np.bincount(groups, weights))[groups]
    return float(weights @ gaps**2), df, 3 * df_alike > df


def lack_of_fit_test(ssr: float, df_resid: int, pure: float, df_pure: int) -> pd.Series:
    sum_sq, scale = max(ssr - pure, 0.0), pure / df_pure if df_pure else np.nan
    test = variance_ratio(sum_sq, df_resid - df_pure, scale, df_pure)
    return pd.Series(asdict(test) | {"sum_sq": sum_sq, "pure_error": pure})


def lack_of_fit(solution: Solution, block: Block) -> pd.Series:
    ssr = solution.require_least_squares("lack-of-fit test").ssr
    pure, df_pure, _ = among_equal_rows(solution, block)
    if not df_pure:
        raise ModelError(
            "A lack-of-fit test needs replicates, and no two rows have the same predictor values. "
            "Repeat some settings, or test a higher degree with anova()."
        )
    if df_pure >= solution.df_resid:
        raise ModelError(
            f"There is a coefficient for each of the {block.size - df_pure} distinct settings, "
            "so it cannot lack fit. Lower the degree, or add rows at new settings."
        )
    if not pure:
        warn(
            "Every replicate repeats the response exactly, as copied rows do, so there is no pure "
            "error to test against. Drop any copies, or use anova().",
            AssumptionWarning,
        )
    return lack_of_fit_test(ssr, solution.df_resid, pure, df_pure)
