"""Fitted values at new rows, their intervals, and how well they score."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.basis.working import Basis
from polysym.design.rows import Block, Rows
from polysym.errors import AssumptionWarning, advice, check_alpha, hint, warn
from polysym.inference.linear import t_tests
from polysym.inference.solution import Solution
from polysym.solve.reduction import by_row, sweep


def row_norms(basis: Basis, matrix: np.ndarray, block: Block) -> np.ndarray:
    """Return the norm of each row of the working design times `matrix`."""

    def norms(piece: Block) -> np.ndarray:
        values = matrix.T @ basis.evaluate(piece)
        return np.sqrt(np.einsum("ij,ij->j", values, values))

    return by_row(block, len(basis.layout.products), norms) if block.size else np.empty(0)


def critical_value(alpha: float, df: Any, dimensions: int = 1) -> Any:
    """Return the half-width in standard errors: t's, or Scheffé's over several dimensions."""
    from scipy import special, stats

    check_alpha(alpha)
    if dimensions == 1:  # `stats.t.isf` spends 50 times as long on checking its arguments
        found = -special.stdtrit(df, alpha / 2)
        return found if np.ndim(df) else float(found)
    if df == np.inf:
        return float(stats.chi.isf(alpha, dimensions))
    return float(np.sqrt(dimensions * stats.f.isf(alpha, dimensions, df)))


def estimate_columns(
    solution: Solution,
    values: np.ndarray,
    std_errors: np.ndarray,
    alpha: float,
    test: bool = True,
    dimensions: int = 1,
) -> dict[str, np.ndarray]:
    """Return `estimate, std_error, lower, upper`, and with `test` the `p_value` against zero."""
    half = critical_value(alpha, solution.df_tests, dimensions) * std_errors
    table = {"estimate": values, "std_error": std_errors}
    table |= {"lower": values - half, "upper": values + half}
    if test:
        fixed = bool(solution.equalities) and std_errors == 0
        tests = t_tests(values, std_errors, solution.df_tests, fixed)
        table["p_value"] = np.atleast_1d(tests.pvalue)
    return table


def warn_of_scatter(solution: Solution, answer: str) -> None:
    """Warn, under `cov=`, that `answer` rests on the classical model of a new observation."""
    if solution.cov.robust and solution.has_normal_scatter:
        spread = "inversely proportional to the weights" if solution.spec.weights_label else "equal"
        warn(
            advice("With {}, {} still assume independent errors ", hint("cov"), answer)
            + f"whose variances are {spread}: "
            "a robust covariance describes the coefficients, not the scatter of an observation. "
            + advice("If the scatter varies, model it with {}.", hint("weights")),
            AssumptionWarning,
        )


def interval_columns(
    solution: Solution,
    block: Block,
    weights: np.ndarray | float,
    alpha: float,
    simultaneous: bool = False,
    variances: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Return `fit, std_error` and the confidence and prediction limits.

    The rows' own `variances`, if they are known, take the place of their `weights`.
    Simultaneous confidence limits hold for the whole curve (Working-Hotelling), and prediction
    limits for all the rows given (Bonferroni).
    """
    df = solution.require_inference("intervals").df
    fit, errors = solution.fitted(block), row_norms(solution.basis, solution.covariance_root, block)
    own = solution.scale / weights if variances is None else variances
    joint = (solution.rank, max(block.size, 1)) if simultaneous else (1, 1)
    return limit_columns(
        fit, errors, own if solution.has_normal_scatter else None, df, alpha, *joint
    )


def limit_columns(
    fit: Any, errors: Any, variances: Any, df: Any, alpha: float, rank: int = 1, rows: int = 1
) -> dict[str, np.ndarray]:
    """The limits hold at once over `rank` dimensions, and for so many new `rows`."""
    half = errors * critical_value(alpha, df, rank)
    columns = {"fit": fit, "std_error": errors, "ci_lower": fit - half, "ci_upper": fit + half}
    if variances is None:
        return columns
    half = np.sqrt(errors * errors + variances) * critical_value(alpha / rows, df)
    return columns | {"pi_lower": fit - half, "pi_upper": fit + half}


def spread_over(values: np.ndarray, complete: np.ndarray, fill: Any = np.nan) -> np.ndarray:
    """Put the complete rows' values back among all the rows."""
    if len(values) == len(complete):
        return values
    everywhere = np.full((len(complete), *values.shape[1:]), fill, dtype=values.dtype)
    everywhere[complete] = values
    return everywhere


@dataclass(frozen=True)
class Errors:
    """Unweighted sums of prediction errors, which add up over blocks."""

    count: int = 0
    squared: float = 0.0
    absolute: float = 0.0
    mean: float = 0.0  # of the response
    spread: float = 0.0  # the response's sum of squares about its mean
    largest: float = 0.0  # error, in size

    def __add__(self, other: "Errors") -> "Errors":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        return Errors(
            count,
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.mean + gap * share,
            self.spread + other.spread + gap * gap * self.count * share,
            max(self.largest, other.largest),
        )

    def scores(self) -> pd.Series:
        mse = self.squared / self.count
        r2 = 1 - self.squared / self.spread if self.spread else np.nan
        values = [mse**0.5, mse, self.absolute / self.count, r2, self.largest]
        return pd.Series(values, index=["rmse", "mse", "mae", "r2", "max_error"])


def block_errors(solution: Solution, block: Block) -> Errors:
    if not block.size:
        return Errors()
    assert block.response is not None
    residuals = np.abs(solution.residuals(block))
    shifted = block.response - block.response[0]  # so that a constant has exactly no spread
    mean = float(shifted.mean())
    shifted -= mean
    return Errors(
        block.size,
        float(residuals @ residuals),
        float(residuals.sum()),
        float(block.response[0]) + mean,
        float(shifted @ shifted),
        float(residuals.max()),
    )


def fitted_errors(solution: Solution, rows: Rows) -> Errors:
    return sweep(rows, len(solution.basis.layout.products), partial(block_errors, solution))
