"""Estimates, t and F tests of linear functions of the working coefficients, by statsmodels.

statsmodels takes a second to import, so that waits until a test is wanted.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.wide import rounded
from polysym.errors import DataError, check_alpha
from polysym.inference.covariances import VANISHING
from polysym.solve.constant import centred
from polysym.solve.solution import Solution, Uncertainty

COEFFICIENT_COLUMNS = pd.Index(["estimate", "std_error", "t", "p_value", "lower", "upper"])
_NESTED_SHARE = 1e-5  # of a unit vector: above the rounding of the nested directions


@dataclass(frozen=True)
class FTest:
    F: float
    df: int
    df_denom: float
    p_value: float


def _ols(factor: np.ndarray, params: np.ndarray, covariance: np.ndarray, df: float) -> Any:
    """Return statsmodels' OLS on a triangular factor, which stands in for the rows.

    It tests coefficients correctly, but its residuals are fictitious: never hand it out.
    """
    from statsmodels.regression.linear_model import OLS, OLSResults

    model = OLS(factor @ params, factor, hasconst=False)
    model.df_resid, model.df_model = df, len(factor)
    return OLSResults(model, params, covariance, cov_params_default=covariance)


def _contrast(**parts: Any) -> Any:
    """Return what `t_test` or `f_test` would, given a statistic that is already accurate."""
    from statsmodels.stats.contrast import ContrastResults

    return ContrastResults(**parts)


def t_tests(
    estimates: np.ndarray, std_errors: np.ndarray, df: float, untestable: Any = False
) -> Any:
    """Test estimates against zero. With no error at all, t is infinite, or NaN for 0/0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(untestable, np.nan, estimates / std_errors)
    return _contrast(effect=estimates, sd=std_errors, t=t, df_denom=df)


def wald_test(effects: np.ndarray, covariance: np.ndarray, df: float, scale: float) -> FTest:
    """Test that coefficients of orthonormal columns are zero. `scale` is the error variance."""
    count = len(effects)
    result = partial(FTest, df=count, df_denom=df)
    if not count or not np.isfinite(covariance).all():
        return result(F=np.nan, p_value=np.nan)
    spread = np.linalg.eigvalsh(covariance)
    if not spread[-1] and not scale and effects.any():
        return result(F=np.inf, p_value=0.0)
    if spread[0] <= VANISHING * max(spread[-1], scale):
        return result(F=np.nan, p_value=np.nan)
    identity = np.eye(count)
    results = _ols(identity, effects, covariance, df)
    test = results.f_test(identity, invcov=np.linalg.inv(covariance))
    return result(F=float(test.fvalue), p_value=float(test.pvalue))


def f_test(solution: Solution, rows: np.ndarray, values: np.ndarray | float = 0.0) -> FTest:
    """Test `rows @ working coefficients == values` with the fit's covariance.

    The rows must be far from parallel in the metric of the data, as the factor's own rows are.
    """
    uncertainty = solution.inference("F-test")
    gaps = rows @ solution.coefficients.high - values
    if len(rows):
        # Orthonormal rows keep the rank check free of the user's units.
        change = separating(rows, uncertainty)
        rows, gaps = change @ rows, change @ gaps
    if solution.df_resid and solution.is_rounding(solution.ssr):
        # A perfect fit has no error to test against: an effect is either there or rounding.
        gaps[solution.is_rounding(gaps**2)] = 0.0
        return wald_test(gaps, np.zeros((len(gaps), len(gaps))), uncertainty.df, 0.0)
    if uncertainty.cov is None:
        return variance_ratio(gaps @ gaps, len(gaps), solution.scale, uncertainty.df)
    covariance = sparse_product(rows, uncertainty.covariance) @ rows.T
    if uncertainty.nested is not None:
        covariance[unmeasured(rows @ uncertainty.inverse, uncertainty.nested)] = np.nan
    return wald_test(gaps, covariance, uncertainty.df, solution.scale)


def unmeasured(rows: np.ndarray, nested: np.ndarray) -> np.ndarray:
    """Flag the functions of the effects that depend on one that is nested in a cluster."""
    return np.linalg.norm(rows @ nested, axis=1) > _NESTED_SHARE * np.linalg.norm(rows, axis=1)


def separating(rows: np.ndarray, uncertainty: Uncertainty) -> np.ndarray:
    """Return the lower triangle that makes rows orthonormal in the metric of the data."""
    triangle = np.linalg.qr(sparse_product(rows, uncertainty.inverse).T, mode="r")
    return np.linalg.inv(triangle).T


def sparse_product(rows: Any, matrix: Any) -> Any:
    """Return `rows @ matrix` at either precision. Most hypotheses involve few coefficients."""
    used = rounded(rows).any(axis=0)
    return rows[:, used] @ matrix[used] if 0 < used.mean() < 0.3 else rows @ matrix


def added_by(solution: Solution, columns: slice, values: np.ndarray) -> np.ndarray:
    """Of a row for each orthonormal column, keep what these add to earlier ones or the constant."""
    return values[columns] if columns.start else centred(solution, values[columns])


def effects_test(solution: Solution, columns: slice) -> FTest:
    """Test that some working columns add nothing to those before them, or to the constant."""
    uncertainty = solution.inference("F-test")
    if uncertainty.cov is not None or solution.is_rounding(solution.ssr):
        return f_test(solution, added_by(solution, columns, uncertainty.triangle))
    effects = added_by(solution, columns, solution.effects)
    return variance_ratio(effects @ effects, len(effects), solution.scale, uncertainty.df)


def variance_ratio(sum_sq: float, df: int, scale: float, df_denom: float) -> FTest:
    """Return the classical F-test of a sum of squares against an error variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.float64(sum_sq) / (df * scale) if df > 0 else np.nan
    test = _contrast(F=ratio, df_num=df, df_denom=df_denom)
    return FTest(float(ratio), df, df_denom, float(test.pvalue))


def parameters(solution: Solution) -> np.ndarray:
    """Round the user's coefficients, once, to doubles."""
    values = np.empty(len(solution.estimates))
    for j, estimate in enumerate(solution.estimates):
        try:
            values[j] = value = float(estimate)
        except OverflowError:
            value = 0.0
        if estimate and abs(value) < 1e-300:
            raise DataError(
                f"The coefficient of {solution.spec.columns[j].label!r} is beyond the range of "
                "double precision. Lower the degree, or express that variable in other units."
            )
    return values


def scaled_covariance(solution: Solution, wanted: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the user's covariance as `(C, powers)`, with row and column j / 2**powers[j]."""
    known = solution.inference(wanted)
    results = _ols(known.triangle, solution.coefficients.high, known.covariance, known.df)
    rows, powers = solution.basis.rounded_map
    covariance = np.atleast_2d(results.cov_params(r_matrix=rows))
    if known.nested is not None:
        unknown = unmeasured(rows @ known.inverse, known.nested)
        covariance[unknown] = covariance[:, unknown] = np.nan
    return covariance, powers


def coefficient_tests(solution: Solution, estimates: np.ndarray, wanted: str) -> Any:
    covariance, powers = scaled_covariance(solution, wanted)
    known, variances = solution.inference(wanted), np.maximum(covariance.diagonal(), 0.0)
    perfect = solution.is_rounding(solution.ssr)
    if known.cov is None and not perfect:
        return t_tests(estimates, np.ldexp(np.sqrt(variances), powers), known.df)
    unit_variances = ((solution.basis.rounded_map[0] @ known.inverse) ** 2).sum(axis=1)
    variances[variances < VANISHING * solution.scale * unit_variances] = np.nan
    untestable = perfect & solution.is_rounding(np.ldexp(estimates, -powers) ** 2 / unit_variances)
    return t_tests(estimates, np.ldexp(np.sqrt(variances), powers), known.df, untestable)


def coefficient_table(tests: Any, index: pd.Index, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    table = np.empty((len(index), 6))
    table[:, 0], table[:, 1], table[:, 2] = tests.effect, tests.sd, tests.tvalue
    table[:, 3], table[:, 4:] = tests.pvalue, tests.conf_int(alpha)
    return pd.DataFrame(table, index=index.view(), columns=COEFFICIENT_COLUMNS.view(), copy=False)
