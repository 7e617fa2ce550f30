"""Values, slopes, differences and integrals: the answers that are linear in the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide, rounded
from polysym.analysis.calculus.numerical import OverRange
from polysym.analysis.calculus.taylor import product_series, with_offset
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.grid import MOST_POINTS, over
from polysym.analysis.curve.observed import Averaging, replaced, row_weights
from polysym.analysis.link import link_scale
from polysym.basis.layout import Recipe
from polysym.design.rows import Block
from polysym.errors import ModelError
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

Columns = dict[str, Any]

_MOST_HALVINGS = 120
_NODES = (1 - np.cos(np.linspace(0, np.pi, 9))) / 2
_WEIGHTS = np.linalg.inv(np.polynomial.legendre.legvander(2 * _NODES - 1, 8))[0]


@dataclass(frozen=True)
class Estimates:
    """Estimates, each with a row of `loadings` whose norm is its standard error."""

    values: np.ndarray
    loadings: np.ndarray

    def __sub__(self, other: "Estimates") -> "Estimates":
        gap = Estimates(self.values - other.values, self.loadings - other.loadings)
        return gap.fixed_below(1e-14 * self.std_errors)

    def fixed_below(self, rounding: np.ndarray) -> "Estimates":
        """Take away the errors that are only rounding, as where a constraint holds the curve."""
        return Estimates(self.values, self.loadings * ~(self.std_errors <= rounding)[:, None])

    @property
    def std_errors(self) -> np.ndarray:
        return np.linalg.norm(self.loadings, axis=1)


def combined(curve: FittedCurve, terms: Any) -> Estimates:
    """Estimate each row of `terms`, a combination of the curve's terms."""
    with np.errstate(all="ignore"):
        found = Estimates(rounded(terms @ curve.coefficients), rounded(terms @ curve.loadings))
        return found.fixed_below(curve.least_error(terms)) if curve.solution.equalities else found


def difference(curve: FittedCurve, a: np.ndarray, b: np.ndarray, order: int) -> Estimates:
    with np.errstate(all="ignore"):
        return combined(curve, curve.terms(b, order) + curve.terms(a, order) * -1.0)


def integral(curve: FittedCurve, a: np.ndarray, b: np.ndarray) -> Estimates:
    """Integrate by Gauss's rule, which is exact for a polynomial, or else adaptively."""
    if curve.degree is not None:
        nodes, weights = np.polynomial.legendre.leggauss(curve.degree // 2 + 1)
        half = (b - a) / 2
        parts = [
            curve.terms(a + half * (1 + node)) * (weight * half)[:, None]
            for node, weight in zip(nodes, weights, strict=True)
        ]
        return combined(curve, sum(parts[1:], parts[0]))
    rows = np.zeros((len(a), 1 + rounded(curve.loadings).shape[1]))
    with np.errstate(all="ignore"):
        for row in np.flatnonzero(np.abs(b - a) > 0):
            rows[row] = _quadrature(curve, *sorted((a[row], b[row]))) * np.sign(b[row] - a[row])
    return Estimates(rows[:, 0], rows[:, 1:] + 0 * rounded(curve.loadings)[0])


def _quadrature(curve: FittedCurve, low: float, high: float) -> np.ndarray:
    """Return the integral and its spread, halving all the unsettled cells at once.

    SciPy's rules go a point at a time, and skip a cell's ends, where a jump can hide.
    """
    cuts = np.append(over(curve, low, high)[:-1:8], high)
    a, b = cuts[:-1], cuts[1:]
    whole, total = _cell_areas(curve, a, b), np.zeros(())
    tolerance = 1e-13 * np.abs(whole[:, 0]).sum() + np.nanmedian(curve.noise(cuts)) * (b - a).max()
    for _ in range(_MOST_HALVINGS):
        middle = a / 2 + b / 2
        left, right = _cell_areas(curve, a, middle), _cell_areas(curve, middle, b)
        errors = np.abs(left + right - whole)[:, 0]
        narrow = b - a <= 1e-14 * np.abs(middle)
        if (
            np.isnan(errors).any()
            or (errors[narrow] > 1e6 * tolerance).any()
            or len(a) > MOST_POINTS
        ):
            break
        again = (errors > tolerance) & ~narrow
        total = total + (left + right)[~again].sum(axis=0)
        if not again.any():
            return total
        a, b = np.append(a[again], middle[again]), np.append(middle[again], b[again])
        whole = np.concatenate([left[again], right[again]])
    raise ModelError(
        f"The curve has no finite integral from {low:g} to {high:g}: somewhere between them "
        "it is undefined, infinite or too rough. Choose limits nearer each other and the data."
    )


def _cell_areas(curve: FittedCurve, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Apply Clenshaw and Curtis's rule. A cell may be undefined at one node, as log(x) is at 0."""
    found = combined(curve, curve.terms(np.ravel(a + np.outer(_NODES, b - a))))
    values = np.column_stack([found.values, found.loadings]).reshape(len(_NODES), len(a), -1)
    undefined = ~np.isfinite(values[..., 0])
    values[undefined & (undefined.sum(axis=0) == 1)] = 0.0
    return np.tensordot(_WEIGHTS, values, 1) * (b - a)[:, None]


def average_slope(
    curve: FittedCurve,
    averaging: Averaging,
    group: Mapping[str, float],
    fixed: Mapping[str, float],
    ends: tuple[float, float],
) -> Estimates:
    """Average the slope over the rows in `group` within `ends`, with `fixed` inputs replaced."""
    solution = curve.solution
    numerical = OverRange(solution.spec, curve.variable, fixed, curve.low, curve.high)
    summarise = partial(_slope_sums, solution, numerical, group, ends, averaging.weighted)
    sums = sweep(averaging.rows, len(solution.basis.layout.products), summarise)
    count, slopes = rounded(sums)[:2]
    if not np.isfinite(rounded(sums)).all():
        raise ModelError(
            f"The slope is infinite at some fitted value of {curve.variable!r}, so it has no "
            "average. Use difference() between two values instead."
        )
    with np.errstate(all="ignore"):
        mean = sums[None, 2:] * (1 / count)
        spread = rounded(solution.basis.mixed(mean)) @ solution.covariance_root
        return Estimates(np.array([slopes / count]), spread)


def _slope_sums(
    solution: Solution,
    numerical: OverRange,
    group: Mapping[str, float],
    ends: tuple[float, float],
    weighted: bool,
    block: Block,
) -> Wide:
    """Return the rows' weight, the sum of their slopes, and its rate for each product's amount."""
    layout, variable, fixed = solution.basis.layout, numerical.variable, numerical.held
    sums = Wide(np.zeros(2 + len(layout.products)))
    x = block.inputs[variable]
    if x.min() < ends[0] or x.max() > ends[1]:
        block = block.take(np.flatnonzero((ends[0] <= x) & (x <= ends[1])))
    for name, value in group.items():
        block = block.take(np.flatnonzero(block.inputs[name] == value))
    if block.size:
        inputs, weights = replaced(block.inputs, fixed), row_weights(block, weighted)
        whole, products, amounts = with_offset(solution)
        values, slopes = product_series(
            whole, Recipe(products), inputs, {variable: 1.0}, 1, numerical
        )
        with np.errstate(all="ignore"):
            if scale := link_scale(solution):
                own = amounts if solution.precise else amounts.high
                linear, steepness = rounded(own @ values), rounded(own @ slopes)
                total = slopes @ (weights * scale.slope(linear))
                rates = total + values @ (weights * scale.slope(linear, 2) * steepness)
            else:
                rates = total = slopes @ weights
            sums[1:2], sums[2:] = total[None] @ amounts, rates[: len(layout.products)]
        sums[0] = weights.sum()
    return sums
