"""Values, slopes, differences and integrals: the answers that are linear in the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide, rounded
from polysym.analysis.curve.derivatives import Derivatives
from polysym.analysis.curve.scan import over
from polysym.analysis.curve.section import Section, products
from polysym.analysis.inference import t_tests
from polysym.analysis.prediction import critical_value
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, check_alpha
from polysym.solve.reduction import sweep
from polysym.solve.solution import Solution

Columns = dict[str, Any]


@dataclass(frozen=True)
class Estimates:
    """Estimates, each with a row of `spread` whose norm is its standard error."""

    values: np.ndarray
    spread: np.ndarray

    def __sub__(self, other: "Estimates") -> "Estimates":
        return Estimates(self.values - other.values, self.spread - other.spread)

    @property
    def std_errors(self) -> np.ndarray:
        return np.linalg.norm(self.spread, axis=1)


def critical(solution: Solution, alpha: float, dimensions: int = 1) -> float:
    """Return an interval's half-width in standard errors, or NaN if the fit has no intervals."""
    check_alpha(alpha)
    known = solution.uncertainty
    return critical_value(alpha, known.df, dimensions) if known and known.df > 0 else np.nan


def columns(
    solution: Solution,
    values: np.ndarray,
    std_errors: np.ndarray,
    alpha: float,
    test: bool = True,
    dimensions: int = 1,
) -> Columns:
    half = critical(solution, alpha, dimensions) * std_errors
    table = {"estimate": values, "std_error": std_errors}
    table |= {"lower": values - half, "upper": values + half}
    if test:
        df = solution.uncertainty.df if solution.uncertainty else np.nan
        table["p_value"] = np.atleast_1d(t_tests(values, std_errors, df).pvalue)
    return table


def combined(section: Section, terms: Any) -> Estimates:
    """Estimate each row of `terms`, a combination of the section's terms."""
    with np.errstate(all="ignore"):
        return Estimates(rounded(terms @ section.coefficients), rounded(terms @ section.spread))


def difference(section: Section, a: np.ndarray, b: np.ndarray, order: int) -> Estimates:
    with np.errstate(all="ignore"):
        return combined(section, section.terms(b, order) + section.terms(a, order) * -1.0)


def integral(section: Section, a: np.ndarray, b: np.ndarray) -> Estimates:
    """Integrate by Gauss's rule, which is exact for a polynomial, or else adaptively."""
    if section.degree is not None:
        nodes, weights = np.polynomial.legendre.leggauss(section.degree // 2 + 1)
        half = (b - a) / 2
        parts = [
            section.terms(a + half * (1 + node)) * (weight * half)[:, None]
            for node, weight in zip(nodes, weights, strict=True)
        ]
        return combined(section, sum(parts[1:], parts[0]))
    rows = np.array([_quadrature(section, *ends) for ends in zip(a, b, strict=True)])
    return Estimates(rows[:, 0], rows[:, 1:])


def _quadrature(section: Section, a: float, b: float) -> np.ndarray:
    from scipy.integrate import quad_vec

    def integrand(x: float) -> np.ndarray:
        found = combined(section, section.terms(np.array([x])))
        # A fit with no standard errors still has an integral.
        return np.append(found.values, np.nan_to_num(found.spread))

    unknown = integrand(section.low) * 0
    unknown[1:][np.isnan(rounded(section.spread)).any(axis=0)] = np.nan
    if np.isnan(a + b) or a == b:
        return unknown * (b - a)
    low, high = sorted((a, b))
    cuts = over(section, low, high)[16:-1:32]
    with np.errstate(all="ignore"):
        total, error = quad_vec(
            integrand, low, high, epsrel=1e-11, points=cuts, limit=len(cuts) + 600
        )
        size = np.nanmax(np.abs(section.values(np.linspace(low, high, 9)[1:-1])), initial=0)
    if not (np.isfinite(total).all() and error <= 1e-7 * max(size * (high - low), *np.abs(total))):
        raise ModelError(
            f"The curve has no finite integral from {a:g} to {b:g}: somewhere between them it is "
            "undefined or infinite. Choose limits nearer the data."
        )
    return np.sign(b - a) * total + unknown


def average_slope(
    section: Section, rows: Rows, group: Mapping[str, float], fixed: Mapping[str, float]
) -> Estimates:
    """Average the slope over the rows that match `group`, with the `fixed` inputs replaced."""
    solution = section.solution
    derivatives = Derivatives(solution.spec, section.variable, fixed, (section.low, section.high))
    summarise = partial(_slope_sums, solution, derivatives, group, fixed)
    sums = sweep(rows, len(solution.basis.layout.products), summarise)
    count = rounded(sums)[0]
    with np.errstate(all="ignore"):
        mean = sums[None, 1:] * (1 / count)
        mix, known = solution.basis.mix, solution.uncertainty
        working = rounded(mean if mix is None else mean @ mix)
        spread = np.full((1, 1), np.nan) if known is None else working @ known.root
        return Estimates(rounded(mean @ solution.product_coefficients), spread)


def _slope_sums(
    solution: Solution,
    derivatives: Derivatives,
    group: Mapping[str, float],
    fixed: Mapping[str, float],
    block: Block,
) -> Wide:
    """Return the number of rows, then the sum of each product's slope."""
    keys = solution.basis.layout.products
    sums = Wide(np.zeros(1 + len(keys)))
    for name, value in group.items():
        block = block.take(np.flatnonzero(block.inputs[name] == value))
    if block.size:
        inputs = {**block.inputs, **{name: np.full(block.size, v) for name, v in fixed.items()}}
        with np.errstate(all="ignore"):
            sums[1:] = products(solution, derivatives, keys, inputs, 1) @ np.ones(block.size)
        sums[0] = float(block.size)
    return sums
