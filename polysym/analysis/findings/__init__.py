"""The few plain findings that end a fit's display.

A finding needs both a small p-value and a size that matters, so that neither small data nor huge
data raise false alarms. One fault should give one finding: outliers are set aside before patterns
are sought, and a missed curve is taken out before the scatter is judged.
"""

from dataclasses import replace

import numpy as np

from polysym.analysis.collinearity import describe_collinear, variable_inflation
from polysym.analysis.findings.masked import masked_outliers
from polysym.analysis.findings.overfitting import overfitting
from polysym.analysis.findings.patterns import missed_curve, pattern_findings
from polysym.analysis.findings.unusual import gross_deviances, unusual_rows, with_masked
from polysym.analysis.findings.values import (
    impossible_probabilities,
    is_binary,
    missing_codes,
    similar_levels,
)
from polysym.analysis.fitted import Fitted
from polysym.analysis.planned import is_time
from polysym.design.rows import Block
from polysym.errors import advice, hint, named_columns
from polysym.inference.finding import Finding
from polysym.inference.solution import Solution

__all__ = ["Finding", "findings", "no_scatter"]

_FEW_CLUSTERS = 10
_RIDGE = hint("method", "ridge", "method=ps.Ridge()")
_RUN = 50  # consecutive rows in each stretch of a sample


def findings(fitted: Fitted) -> list[Finding]:
    """Return what applies, the strongest evidence first. A loaded fit has no residuals to check."""
    solution, method = fitted.solution, fitted.estimator
    if exact := no_scatter(solution):
        return [exact]
    found = similar_levels(solution.spec.predictors) + _of_design(solution)
    if fitted.design is None:
        return method.findings(solution, None) + found
    # A display must not read a large file again, so it has a sample.
    block, index = fitted.rows_in_memory() or (fitted.design.sample, None)
    block = replace(block, start=0)
    found += _out_of_order(solution, block, whole=index is not None)
    examined = _examined(block.size, solution.basis.size)
    codes = missing_codes(solution, block, whole=index is not None)
    found = method.findings(solution, block) + found
    if (deviations := method.deviations(solution, block)) is not None:
        missed = missed_curve(solution, block.take(examined))
        rows = [] if missed else gross_deviances(deviations, solution.basis.size, index)
        return codes + missed + rows + found
    if not (solution.has_normal_scatter and method.independent_rows):  # as the other checks assume
        return codes + found
    unusual = unusual_rows(solution, block, index, examined)
    binary = is_binary(solution, block)
    may_mask = not binary and not method.resists_leverage
    if may_mask and (masked := masked_outliers(solution, block.take(examined))):
        names = index if len(examined) == block.size else None
        unusual = with_masked(solution, unusual, masked, examined, names)
    usual = block.take(examined[~np.isin(examined, unusual.set_aside)])
    patterns = pattern_findings(solution, usual)
    # A missed curve or a growing scatter makes rows look unusual that are not.
    explained = any(finding.kind in ("shape", "variance") for finding in patterns)
    rows = unusual.gross if explained else unusual.findings
    if binary and (impossible := impossible_probabilities(solution, block)):
        # It is the cause of odd residuals, and no transform of such a response could cure them.
        patterns = [finding for finding in patterns if finding.kind != "normality"]
        rows = [finding for finding in rows if finding.kind != "outliers"]
        found = impossible + found
    if index is not None and len(examined) == block.size:  # on more rows it is not worth a pass
        found = overfitting(solution, block) + found
    ranked = sorted(patterns + rows, key=lambda f: 1.0 if f.p_value is None else f.p_value)
    return codes + ranked + found


def no_scatter(solution: Solution) -> Finding | None:
    """Return the one finding of a fit that leaves no scatter to examine."""
    if solution.df_tests == np.inf:  # its errors do not come from the scatter
        return None
    low, high = solution.survey.response_range
    if low == high and solution.spec.offset is None:
        # With no intercept, a constant response still leaves residuals.
        varies = solution.squares and solution.squares.tss
        response = named_columns([solution.spec.response_label])
        undefined = "" if varies else ", and R², tests and AIC are undefined"
        return Finding(
            "constant",
            f"The response is constant, so there is nothing to explain{undefined}.",
            advice("Check {}, and any filter on the rows.", response),
        )
    if solution.inference is not None and solution.df_resid <= 0:
        return Finding(
            "saturated",
            "The fit is saturated: with a coefficient for each row, it would fit any data, and "
            "the residual SD, standard errors, tests, adjusted R² and AIC are undefined.",
            "Lower the degree, or add rows.",
        )
    if solution.is_perfect:
        most = "Any rows off the curve were ignored: most residuals are"
        which = "The fit is perfect: every residual is" if solution.squares else most
        return Finding(
            "perfect",
            f"{which} zero to within rounding, so standard errors, "
            "tests, intervals and AIC are undefined.",
            "If these are measurements, check that the response was not computed from the "
            "predictors.",
        )
    return None


def _of_design(solution: Solution) -> list[Finding]:
    if solution.inference is None:  # a penalty is the cure for all of these
        return []
    found, size, nobs = [], solution.basis.size, solution.survey.nobs
    if size > 2 * solution.df_resid and not (solution.family or solution.has_stated_scale):
        spent = f"The model spends {size:,} coefficients on {nobs:,} rows"
        cure = advice("Lower the degree, add rows, or use {}.", _RIDGE)
        found.append(Finding("few_rows", f"{spent}, so it may be following noise.", cure))
    if solution.survey.clusters and (clusters := solution.inference.df + 1) < _FEW_CLUSTERS:
        message = f"With only {clusters} clusters, clustered standard errors tend to be too small."
        caution = "Treat borderline p-values with caution, or collect more clusters."
        found.append(Finding("few_clusters", message, caution))
    if len(solution.spec.regressors) > 1 and (
        collinear := describe_collinear(variable_inflation(solution))
    ):
        found.append(Finding("collinearity", *collinear))
    return found


def _out_of_order(solution: Solution, block: Block, whole: bool) -> list[Finding]:
    """HAC takes the rows' order for time, which dates or years that are not sorted belie."""
    if solution.cov.folds != "blocks":
        return []
    times = [c.name for c in solution.spec.predictors if is_time(c, block.inputs[c.name])]
    steps = [np.diff(block.inputs[name]) for name in times]
    allowed = 0 if whole else 2 * len(block.atoms)  # a sample also holds the extremes
    if not times or any(min((s < 0).sum(), (s > 0).sum()) <= allowed for s in steps):
        return []
    hac, cluster = hint("hac", None, "ps.HAC"), hint("cluster", None, "ps.Cluster")
    message = (
        advice("The rows are not in order of {}, but {} takes ", named_columns(times[:1]), hac)
        + "neighbouring rows to be neighbours in time, so the standard errors may be wrong."
    )
    cure = advice("Sort the rows by time, or use {} for several series.", cluster)
    return [Finding("time_order", message, cure)]


def _examined(rows: int, columns: int) -> np.ndarray:
    """Return the positions in which to seek patterns: all, or runs spread over many rows."""
    most = int(np.clip(2e7 / columns**2, 2000, 10_000))
    if rows <= most:
        return np.arange(rows)
    edges = np.linspace(0, rows, most // _RUN + 1).astype(np.intp)
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - _RUN + 1)
    return np.add.outer(starts, np.arange(_RUN)).ravel()
