"""Findings about the residuals as a whole: a missed curve, and scatter that breaks assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from polysym.algebra.expression import Spline, variables
from polysym.analysis.diagnostics.assumptions import (
    jarque_bera,
    shape_moments,
    shapiro_wilk,
    spanning_axes,
)
from polysym.analysis.findings import cures
from polysym.analysis.planned import planned_factors
from polysym.design.rows import Block
from polysym.errors import advice, named_columns
from polysym.formula.spec import Spec
from polysym.inference.covariances import Covariance
from polysym.inference.finding import LEVEL, Finding
from polysym.inference.lack_of_fit import DECISIVE_DF, lack_of_fit_if_any
from polysym.inference.solution import Solution

_MOST_COLUMNS = 300  # past this, seeking further terms would keep a display waiting
_MOST_VARIABLES = 12
_FEWEST_DF = 4
_ASYMPTOTIC_ROWS = 1000  # on fewer, Jarque-Bera's p-value is too rough
# The least that is worth a finding, however small its p-value.
_SHARE_MISSED = 0.02
_SCATTER_RATIO = 1.4
_CORRELATION = 0.2
_SKEW, _KURTOSIS = 0.7, 1.5


@dataclass(frozen=True)
class _AddedTerms:
    """Terms that the model lacks, as orthonormal columns at right angles to it."""

    subject: tuple[str, ...] | None  # what they are higher powers of; None for interactions
    axes: np.ndarray
    p_value: float


def pattern_findings(solution: Solution, block: Block) -> list[Finding]:
    residuals = solution.weighted_residuals(block) / solution.scale**0.5
    fitted, addition = solution.fitted(block), None
    df, slack = block.size - solution.basis.size * block.size // solution.survey.nobs, 1.0
    if solution.basis.size <= _MOST_COLUMNS:
        model = spanning_axes(weighted_units(block, solution.basis.evaluate(block)), 1e-10)
        residuals = residuals - model @ (residuals @ model)
        df, slack = block.size - model.shape[1], 1 - np.einsum("ij,ij->i", model, model)
        addition = _best_addition(solution, block, fitted, model, residuals)
    if df < _FEWEST_DF or residuals @ residuals < 1e-20:
        return []
    left = residuals
    if addition:
        left = residuals - addition.axes @ (residuals @ addition.axes)
        slack = slack - np.einsum("ij,ij->i", addition.axes, addition.axes)
    cov = solution.cov
    serial = variance = normality = None
    if left @ left > 1e-16 * (residuals @ residuals):
        free = np.broadcast_to(slack > 1e-6, block.size)
        even = left[free] / np.sqrt(np.broadcast_to(slack, block.size)[free])
        serial = _serial(solution, block, left)
        # Residuals that are few, or that run together, are far from independent.
        level = LEVEL**3 if serial else LEVEL if len(even) >= 30 else LEVEL / 4
        variance = _variance(solution, block.take(np.flatnonzero(free)), fitted[free], even, level)
        normality = None if variance or serial else _normality(solution, even)

    groups = _independent_groups(block, cov, bool(serial), bool(variance))
    shape = None
    if addition and (groups is None or _robustly_significant(addition, residuals, groups)):
        shape = _missed(solution.spec, addition)
    elif cov.independent and not serial and block.size == solution.survey.nobs:
        # Missed means also look like uneven scatter, which in turn shrinks this test's p-value.
        shape = _lack_of_fit(solution, block, LEVEL**3 if variance else LEVEL / 2)
        variance = None if shape else variance
    if solution.inference is None:  # the rest are about standard errors, and it has none
        return [shape] if shape else []
    found = [
        shape,
        serial if cov.independent else None,
        None if cov.robust else variance,
        None if shape else normality,
    ]
    return [finding for finding in found if finding]


def missed_curve(solution: Solution, block: Block) -> list[Finding]:
    """Seek further terms by a score test, which assumes nothing of a family's variance."""
    if solution.basis.size > _MOST_COLUMNS:
        return []
    residuals, weighed = solution.weighted_residuals(block), solution.with_working_weights(block)
    model = spanning_axes(weighted_units(weighed, solution.basis.evaluate(block)), 1e-10)
    residuals = residuals - model @ (residuals @ model)
    linear = solution.fitted(block) - block.offset(solution.spec)
    addition = _best_addition(solution, weighed, linear, model, residuals)
    groups = _independent_groups(block, solution.cov, serial=False, uneven=True)
    if addition and groups is not None and _robustly_significant(addition, residuals, groups):
        return [_missed(solution.spec, addition)]
    return []


def neighbour_correlation(
    residuals: np.ndarray, level: float = LEVEL
) -> tuple[float, float] | None:
    """Return each residual's correlation with the next and its p-value, if clearly positive."""
    correlation = float(residuals[1:] @ residuals[:-1] / (residuals @ residuals))
    # Uneven scatter widens what chance can do.
    uneven = np.linalg.norm(residuals[1:] * residuals[:-1]) / (residuals @ residuals)
    p_value = special.ndtr(-correlation / max(len(residuals) ** -0.5, float(uneven) / 1.2))
    return (correlation, p_value) if correlation > _CORRELATION and p_value < level else None


def weighted_units(block: Block, columns: np.ndarray) -> np.ndarray:
    """Weight some columns, given as rows, and scale each to length 1."""
    columns = block.root_weighted(columns)
    return columns.T / np.maximum(np.linalg.norm(columns, axis=1), 1e-300)


def _on_unit_range(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    return (values - low) / ((high - low) or 1.0) * 2 - 1


def further_terms(
    solution: Solution, block: Block, fitted: np.ndarray
) -> Iterator[tuple[tuple[str, ...] | None, np.ndarray]]:
    """Yield the next two powers of each atom, and what would reveal an interaction."""
    spec = solution.spec
    heights = solution.basis.layout.heights
    plain = [i for i in heights if not isinstance(spec.atoms[i], Spline)][:_MOST_VARIABLES]
    scaled = {i: _on_unit_range(block.atoms[i]) for i in plain}
    for i in plain:
        chebyshev = np.polynomial.chebyshev.chebvander(scaled[i], heights[i] + 2)
        yield variables(spec.atoms[i]), chebyshev.T[-2:]
    if len(spec.regressors) > 1:
        yield None, _on_unit_range(fitted)[None] ** 2
        pairs = [scaled[i] * scaled[j] for i in plain[:6] for j in plain[:6] if i < j]
        for codes, factor in zip(block.codes[:2], spec.factors, strict=False):
            levels = range(1, min(len(factor.levels), 6))
            pairs += [scaled[i] * (codes == level) for i in plain[:2] for level in levels]
        if pairs:
            yield None, np.array(pairs)


def _best_addition(
    solution: Solution, block: Block, fitted: np.ndarray, model: np.ndarray, residuals: np.ndarray
) -> _AddedTerms | None:
    total, tried = float(residuals @ residuals), []
    for subject, columns in further_terms(solution, block, fitted):
        added = weighted_units(block, columns)
        axes = spanning_axes(added - model @ (model.T @ added), 1e-7)
        df, df_left = axes.shape[1], block.size - model.shape[1] - axes.shape[1]
        if df and df_left > 0 and total:
            share = min(float(np.square(residuals @ axes).sum()) / total, 1.0)
            tried.append((special.betainc(df_left / 2, df / 2, 1 - share), -share, subject, axes))
    if not tried:
        return None
    p_value, minus_share, subject, axes = min(tried, key=lambda trial: trial[:2])
    if p_value * len(tried) > LEVEL or -minus_share < _SHARE_MISSED:
        return None
    return _AddedTerms(subject, axes, p_value * len(tried))


def _independent_groups(
    block: Block, cov: Covariance, serial: bool, uneven: bool
) -> np.ndarray | None:
    """Label groups of rows whose errors are independent; None if the F-test can be trusted."""
    if block.clusters is not None:
        return block.clusters
    if serial or not cov.independent:
        return np.arange(block.size) // max(int(block.size**0.5), 2)
    return np.arange(block.size) if uneven else None


def _robustly_significant(addition: _AddedTerms, residuals: np.ndarray, groups: np.ndarray) -> bool:
    """Test an addition again by the scatter of its scores among groups (Hotelling's T²)."""
    codes = np.unique(groups, return_inverse=True)[1]
    effects = residuals @ addition.axes
    left = residuals - addition.axes @ effects
    scores = np.array([np.bincount(codes, axis * left) for axis in addition.axes.T])
    df, count = scores.shape
    if count <= df:
        return False
    wald = effects @ np.linalg.pinv(scores @ scores.T) @ effects
    # Such tests reject too often in small samples, hence the stricter level.
    return bool(special.fdtrc(df, count - df, wald * (count - df) / (count * df)) < LEVEL / 5)


def _missed(spec: Spec, addition: _AddedTerms) -> Finding:
    if addition.subject is None:
        said = "The residuals still follow a pattern in the variables taken together."
        return Finding("shape", said, cures.for_interaction(spec), addition.p_value)
    said = advice(
        "The residuals still curve with {}, so the fit misses part of the shape.",
        named_columns(addition.subject),
    )
    return Finding("shape", said, cures.for_curvature(spec, addition.subject), addition.p_value)


def _lack_of_fit(solution: Solution, block: Block, level: float) -> Finding | None:
    test = lack_of_fit_if_any(solution, block)
    if test is None or test["df_denom"] < DECISIVE_DF or not test["p_value"] < level:
        return None
    scatter = (test["sum_sq"] + test["pure_error"]) / solution.df_resid
    if test["pure_error"] / test["df_denom"] > (1 - _SHARE_MISSED) * scatter:
        return None
    return Finding(
        "shape",
        "The fit misses the replicates' means by more than their own scatter explains.",
        cures.for_curvature(solution.spec, ()),
        test["p_value"],
    )


def _serial(solution: Solution, block: Block, residuals: np.ndarray) -> Finding | None:
    if not (found := neighbour_correlation(residuals)):
        return None
    correlation, p_value = found
    lags = max(int(1.3 * len(residuals) ** (1 / 3)), 1)
    return Finding(
        "autocorrelation",
        f"Neighbouring rows have similar residuals (correlation {correlation:.2f}), so the "
        "standard errors are probably too small.",
        cures.for_neighbours(solution, lags, bool(planned_factors(solution.spec, block))),
        p_value,
    )


def _variance(
    solution: Solution, block: Block, fitted: np.ndarray, residuals: np.ndarray, level: float
) -> Finding | None:
    """Compare the residuals' sizes across thirds of each variable, and across levels (Levene)."""
    spec, sizes = solution.spec, np.abs(residuals)
    numeric = [column.name for column in spec.predictors if column.levels is None]
    along: dict[str, np.ndarray]
    along = {named_columns([name]): block.inputs[name] for name in numeric[:_MOST_VARIABLES]}
    if len(spec.predictors) > 1:
        along["the fitted value"] = fitted
    tried = []
    for subject, values in along.items():
        ranks = _on_unit_range(pd.Series(values).rank().to_numpy())
        trend = np.polynomial.legendre.legvander(ranks, 2)
        axes = spanning_axes(trend, 1e-6)
        thirds = np.digitize(ranks, [-1 / 3, 1 / 3])
        tried.append((_levene_p(sizes, axes @ (sizes @ axes), axes.shape[1]), subject, thirds))
    for factor, codes in list(zip(spec.factors, block.codes, strict=True))[:_MOST_VARIABLES]:
        present, codes = np.unique(codes, return_inverse=True)
        if len(sizes) >= 5 * len(present):  # in tiny groups, residuals mirror each other
            means = np.bincount(codes, sizes) / np.bincount(codes)
            subject = named_columns(variables(factor.expression))
            tried.append((_levene_p(sizes, means[codes], len(present)), subject, codes))
    if not tried:
        return None
    p_value, subject, groups = min(tried, key=lambda trial: trial[0])
    p_value, counts = p_value * len(tried), np.bincount(groups)
    means = np.bincount(groups, sizes)[counts > 0] / counts[counts > 0]
    if p_value > level or means.max() < _SCATTER_RATIO * means.min():
        return None
    ratio = means.max() / max(means.min(), 1e-300)
    start = "Even after weighting, the" if spec.weights_label else "The"
    change = f"{start} scatter changes {f'{ratio:.1f}-fold' if ratio < 100 else 'greatly'} with "
    message = change + subject + ", so standard errors and prediction intervals are off."
    return Finding("variance", message, cures.for_scatter(solution), p_value)


def _levene_p(sizes: np.ndarray, explained: np.ndarray, rank: int) -> float:
    """Return the p-value of the F-test of a regression that has a constant."""
    if not 1 < rank < len(sizes) - 2 or np.ptp(sizes) < 1e-9:
        return 1.0
    share = min(float(explained.var() / sizes.var()), 1.0)
    return float(special.betainc((len(sizes) - rank) / 2, (rank - 1) / 2, 1 - share))


def _normality(solution: Solution, residuals: np.ndarray) -> Finding | None:
    if len(residuals) < 8 or np.ptp(residuals) < 1e-9:
        return None
    skew, kurtosis = shape_moments(residuals)
    if abs(skew) < _SKEW and kurtosis < _KURTOSIS:
        return None
    p_value = (jarque_bera if len(residuals) > _ASYMPTOTIC_ROWS else shapiro_wilk)(residuals)[2]
    if p_value > LEVEL:
        return None
    shape = "are skewed" if abs(skew) >= _SKEW else "have heavy tails"
    return Finding(
        "normality",
        f"The residuals {shape}, so prediction intervals will not cover as stated.",
        cures.for_tails(solution, skew >= _SKEW),
        p_value,
    )
