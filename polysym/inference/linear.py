"""Estimates, t and F tests of linear functions of the working coefficients, by statsmodels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.wide import rounded
from polysym.errors import DataError, check_alpha
from polysym.inference.covariances import VANISHING
from polysym.inference.solution import Inference, Solution
from polysym.threads import blas_for

COEFFICIENT_COLUMNS = pd.Index(["estimate", "std_error", "t", "p_value", "lower", "upper"])
_NESTED_SHARE = 1e-5  # of a unit vector: above the rounding of the nested directions


@dataclass(frozen=True)
class FTest:
    F: float
    df: int
    df_denom: float  # where it is infinite, F times `df` is chi-square
    p_value: float


def _results(solution: Solution, wanted: str) -> Any:
    """Return statsmodels' results on the factor, with the refined coefficients and the true df.

    Its coefficients are those of columns of length 1: divide a hypothesis by `reduced.norms`.
    """
    from statsmodels.regression.linear_model import OLSResults

    inference = solution.require_inference(wanted)
    return OLSResults(
        inference.reduced.ols.model,
        solution.coefficients.high * inference.reduced.norms,
        cov_params_default=inference.covariance,
        df_resid_inference=inference.df,
    )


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


def f_test(solution: Solution, rows: np.ndarray, values: np.ndarray | float = 0.0) -> FTest:
    """Test `rows @ working coefficients == values` with the fit's covariance.

    The rows must be orthonormal in the metric of the data, as the factor's own rows are. That
    keeps the check of rank free of the user's units.
    """
    inference = solution.require_inference("F-test")
    result = partial(FTest, df=len(rows), df_denom=inference.df)
    if not len(rows) or not inference.df:
        return result(F=np.nan, p_value=np.nan)
    if solution.is_perfect:  # with no error to test against, an effect is either there or rounding
        absent = solution.is_rounding((rows @ solution.coefficients.high - values) ** 2).all()
        return result(F=np.nan, p_value=np.nan) if absent else result(F=np.inf, p_value=0.0)
    results, scaled = _results(solution, "F-test"), rows / inference.reduced.norms
    covariance = sparse_product(scaled, inference.covariance) @ scaled.T
    if inference.cov.robust:
        if not np.isfinite(covariance).all() or unmeasured(inference, rows).any():
            return result(F=np.nan, p_value=np.nan)
        spread = np.linalg.eigvalsh(covariance)
        if spread[0] <= VANISHING * max(spread[-1], inference.variance):
            return result(F=np.nan, p_value=np.nan)
    hypothesis = scaled, np.broadcast_to(values, len(rows))
    test = results.f_test(hypothesis, invcov=np.linalg.inv(covariance))
    if inference.df == np.inf:  # SciPy's F distribution has no such limit
        return variance_ratio(float(test.fvalue) * len(rows), len(rows), 1.0, inference.df)
    return result(F=float(test.fvalue), p_value=float(test.pvalue))


def unmeasured(inference: Inference, rows: np.ndarray) -> np.ndarray:
    """Flag the functions of the coefficients that depend on an effect nested in a cluster."""
    if inference.nested is None:
        return np.zeros(len(rows), dtype=bool)
    rows = rows @ inference.inverse
    shares = np.linalg.norm(rows @ inference.nested, axis=1)
    return shares > _NESTED_SHARE * np.linalg.norm(rows, axis=1)


def sparse_product(rows: Any, matrix: Any) -> Any:
    """Return `rows @ matrix` at either precision. Most hypotheses involve few coefficients."""
    used = rounded(rows).any(axis=0)
    return rows[:, used] @ matrix[used] if 0 < used.mean() < 0.3 else rows @ matrix


def variance_ratio(sum_sq: float, df: int, scale: float, df_denom: float) -> FTest:
    """Return the classical F-test of a sum of squares against an error variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.float64(sum_sq) / (df * scale) if df > 0 else np.nan
    if df_denom == np.inf:
        test = _contrast(statistic=ratio * df, df_denom=df, distribution="chi2", dist_args=(df,))
    else:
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


def coefficient_covariance(solution: Solution) -> np.ndarray:
    inference, (rows, powers) = solution.require_inference("covariance"), solution.varying_map
    results = _results(solution, "covariance")
    covariance = np.atleast_2d(results.cov_params(r_matrix=rows / inference.reduced.norms))
    unknown = unmeasured(inference, rows)
    covariance[unknown] = covariance[:, unknown] = np.nan
    with np.errstate(over="ignore"):
        return np.ldexp(covariance, np.add.outer(powers, powers))


def coefficient_tests(
    solution: Solution, estimates: np.ndarray, wanted: str, mapped: Any = None
) -> Any:
    """Test each of the user's coefficients, which is a linear function of the working ones.

    `mapped` gives other such functions, in the form of `Basis.rounded_map`.
    """
    inference = solution.require_inference(wanted)
    rows, powers = mapped or solution.varying_map
    with np.errstate(invalid="ignore", divide="ignore"), blas_for(rows.shape[1]):
        errors = np.ravel(_results(solution, wanted).t_test(rows / inference.reduced.norms).sd)
    untestable: Any = False
    if inference.cov.robust or solution.is_perfect:
        units = ((rows @ inference.inverse) ** 2).sum(axis=1)
        vanishing = errors**2 < VANISHING * inference.variance * units
        errors[vanishing | unmeasured(inference, rows)] = np.nan
        with np.errstate(all="ignore"):  # an expression may have no slope at all
            squares = np.ldexp(estimates, -powers) ** 2 / units
        untestable = solution.is_perfect & solution.is_rounding(squares)
    if solution.equalities:
        untestable |= ~rows.any(axis=1)
    if mapped is None and (alone := [s.labels for s in solution.spec.searched]):
        untestable |= np.array([(label,) in alone for label in solution.spec.labels])
    # The exact estimates replace statsmodels' own, whose sums cancel in calendar years.
    return t_tests(estimates, np.ldexp(errors, powers), inference.df, untestable)


def coefficient_table(tests: Any, index: pd.Index, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    table = np.empty((len(index), 6))
    table[:, 0], table[:, 1], table[:, 2] = tests.effect, tests.sd, tests.tvalue
    table[:, 3], table[:, 4:] = tests.pvalue, tests.conf_int(alpha)
    return pd.DataFrame(table, index=index.view(), columns=COEFFICIENT_COLUMNS.view(), copy=False)
