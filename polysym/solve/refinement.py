"""statsmodels' fit to the reduced rows, refined on the real ones until the error bound is met."""

import math
import operator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide, rounded
from polysym.basis.working import Basis
from polysym.design.rows import Design
from polysym.formula.spec import Column
from polysym.solve.factor import Factored, factorise
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import gradient, sweep
from polysym.threads import MIDDLING, in_threads

_EPS = 2.0**-53
_WIDE_NOISE = 1e-26  # what extended precision cannot tell from zero, relative to the terms
_TOLERANCE = 5e-11  # on each of the user's coefficients, and on the residual sum of squares
_SMALLEST_T = 0.01  # a coefficient nearer zero than this many standard errors is held to that
_CHEAP_NUMBERS = 20_000  # a design this small is always refined in extended precision
_MAX_STEPS = 7


@dataclass(frozen=True)
class Refined:
    basis: Basis
    reduced: ReducedRows
    coefficients: Wide  # of the working columns
    estimates: tuple[Fraction, ...]  # of the user's columns
    ssr: float
    weight_sum: float
    precise: bool  # whether fitted values need extended precision


def refine(design: Design) -> Refined:
    factored = factorise(design)
    basis = factored.basis
    effects = factored.last_column[:-1] @ factored.inverse
    rest = math.sqrt(max(factored.last_column[-1] - effects @ effects, 0.0))
    reduced = ReducedRows(factored.triangle, np.append(effects, rest))
    # LAPACK lets other threads run, so a wide model's exact map is built meanwhile.
    tasks = [lambda: reduced.ols, lambda: basis.rounded_map]
    if basis.size in MIDDLING:
        list(in_threads(operator.call, tasks))
    coefficients, ssr, refined_wide = _refined(design, factored, reduced.ols.params / reduced.norms)
    size, varying = _term_sizes(factored, coefficients)
    estimates = basis.on_columns(coefficients)
    if refined_wide:
        estimates = _without_noise(design, factored, estimates, _WIDE_NOISE * size)
    precise = basis.precise or _EPS * varying > _TOLERANCE * math.sqrt(ssr)
    weight_sum = float(factored.product_norms[0] ** 2)
    return Refined(basis, reduced, coefficients, estimates, ssr, weight_sum, precise)


def _refined(design: Design, factored: Factored, fitted: np.ndarray) -> tuple[Wide, float, bool]:
    """Return the coefficients, the residual sum of squares, and whether the last pass was wide.

    Each step solves for the residuals of the one before. The first is what statsmodels `fitted`.
    If that is not enough, one in doubles is tried, and then some in extended precision.
    """
    basis, inverse, nobs = factored.basis, factored.inverse, design.survey.nobs
    width = len(basis.layout.products)
    coefficients = factored.start
    slopes, total = factored.last_column[:-1], float(factored.last_column[-1])
    precise = False
    for number in range(_MAX_STEPS):
        effects = slopes @ inverse
        step = inverse @ effects if number else fitted
        coefficients += step
        ssr = max(total - float(effects @ effects), 0.0)
        size, varying = _term_sizes(factored, coefficients)
        if precise:
            if math.sqrt(total) <= _WIDE_NOISE * size:
                return coefficients, 0.0, True
            # A factor that needed extended precision is itself less sure, so see the steps die out.
            if effects @ effects < (1e-18 if basis.precise else 0.999) * total:
                break
        elif basis.precise or nobs * width <= _CHEAP_NUMBERS or nobs == basis.size:
            precise = True
        else:
            sigma = math.sqrt(ssr / (nobs - basis.size))
            least, losses = _least_size(factored, coefficients), (factored.loss, factored.gram_loss)
            moved = np.linalg.norm(
                np.linalg.norm(factored.triangle, axis=0) * step * factored.growth
            )
            settled, can_settle = is_settled(least, varying, moved, losses, total, ssr, sigma)
            if settled:
                break
            precise = number > 0 or not can_settle
        amounts = basis.on_products(coefficients)
        if not precise and basis.mix is None:
            coefficients = Wide(coefficients.high)  # the next step starts from what was evaluated
        sums = sweep(
            design.rows, width, partial(gradient, basis, amounts if precise else amounts.high)
        )
        slopes = rounded(reduce(operator.matmul, basis.stages, sums[:-1]))
        total = float(rounded(sums)[-1])
    return coefficients, ssr if nobs > basis.size else 0.0, precise


def _term_sizes(factored: Factored, coefficients: Wide) -> tuple[float, float]:
    """Return the norm of the terms that add up to the fitted values, before they cancel.

    The second figure leaves out the model's constant, which is subtracted without harm.
    """
    mix = factored.basis.mix
    amounts = coefficients.high if mix is None else np.abs(mix.high) @ np.abs(coefficients.high)
    terms = factored.product_norms * amounts
    varying = terms[int(factored.basis.layout.has_constant) :]
    return math.sqrt(terms @ terms), math.sqrt(varying @ varying)


def _least_size(factored: Factored, coefficients: Wide) -> float:
    """Return the least change in the fitted values' norm that could make a coefficient zero."""
    rows, _ = factored.basis.rounded_map
    sizes = np.abs(rows @ coefficients.high) / np.linalg.norm(rows @ factored.inverse, axis=1)
    return float(sizes.min())


def is_settled(
    least: Any, varying: Any, moved: Any, losses: Any, total: Any, ssr: Any, sigma: Any
) -> tuple[Any, Any]:
    """Say whether a step in doubles has met the error bound, and whether one could.

    `moved` is the size of the step's terms, and `total` the sum of squares before it. `losses` are
    the basis's and its Gram matrix's. Each figure may be an array, of many fits.
    """
    # Equal rows round alike, so the errors of many rows cannot be trusted to average out.
    row_error = varying / 4 + losses[0] * sigma
    ssr_error = (total + moved**2) * 10 + row_error * ssr**0.5
    met = is_tolerable(losses[1] * moved + row_error, least, sigma)
    return met & is_tolerable(ssr_error, ssr, 0), is_tolerable(row_error, least, sigma)


def is_tolerable(rounded_terms: Any, value: Any, std_error: Any) -> Any:
    """Whether a value keeps its digits when terms of some size are rounded."""
    return _EPS * rounded_terms <= _TOLERANCE * np.maximum(value, _SMALLEST_T * std_error)


def _without_noise(
    design: Design, factored: Factored, estimates: tuple[Fraction, ...], noise: float
) -> tuple[Fraction, ...]:
    """Make exactly zero the coefficients that are zero to every digit that was computed."""
    rows, powers = factored.basis.rounded_map
    whitened = rows @ factored.inverse
    floors = (noise * np.abs(whitened).max(axis=1)).tolist()
    negligible = Fraction(100 * noise / factored.product_norms[0]) if noise else 0
    cleaned = list(estimates)
    for j, (estimate, column) in enumerate(zip(estimates, design.spec.columns, strict=True)):
        # In calendar years even a noise-sized coefficient may be cancelling its neighbours' noise.
        if (
            not powers[j]
            and abs(estimate) < floors[j]
            and abs(estimate) * _largest_value(design, column) < negligible
        ):
            cleaned[j] = Fraction(0)
    return tuple(cleaned)


def _largest_value(design: Design, column: Column) -> Fraction:
    reach = [Fraction(max(-low, high)) for low, high in design.survey.atom_ranges]
    terms = (abs(c) * math.prod(reach[i] ** k for i, k in m) for m, c in column.polynomial)
    return sum(terms, Fraction(0))
