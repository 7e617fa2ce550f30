"""The working basis's products along a line through each row, as Taylor series."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from polysym.algebra.expression import Expression, Spline, UserCall, Variable
from polysym.algebra.wide import Wide
from polysym.analysis.calculus.numerical import Inputs, Numerical
from polysym.analysis.calculus.symbolic import atom_derivative, rate
from polysym.analysis.reference_grid import predictor
from polysym.basis.ladder import Ladder
from polysym.basis.layout import Product, Recipe
from polysym.design.rows import Block
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.formula.splines import spline_values
from polysym.inference.solution import Solution


def with_offset(solution: Solution) -> tuple[Solution, tuple[Product, ...], Wide]:
    """Return a solution whose last product is its offset, if any; the products; their amounts."""
    atom, basis, amounts = solution.spec.offset, solution.basis, solution.product_coefficients
    if atom is None:
        return solution, basis.layout.products, amounts
    widened = replace(basis, ladders=basis.ladders | {atom: Ladder((0.0,))})
    amounts = Wide(np.append(amounts.high, 1.0), np.append(amounts.low, 0.0))
    return replace(solution, basis=widened), (*basis.layout.products, ((), ((atom, 1),))), amounts


def product_series(
    solution: Solution,
    recipe: Recipe,
    inputs: Inputs,
    direction: Mapping[str, Any],
    order: int,
    numerical: Numerical,
) -> list[Any]:
    """Return the coefficients up to `order`, each with a row for each of the recipe's products.

    `direction` says how fast some variables move: a number, or one for each row of `inputs`.
    """
    spec, basis, size = solution.spec, solution.basis, next(map(len, inputs.values()), 1)
    split = basis.layout.split
    factors = recipe.factors | {split.factor} if split else recipe.factors
    codes: Any = {i: codes_or_nan(spec, i, inputs, size) for i in factors}
    atoms: Any = {i: evaluate(spec.atoms[i], inputs, spec, size) for i in recipe.atoms}

    def above_value(atom: Expression, value: np.ndarray) -> list[np.ndarray]:
        series = []
        for k in range(1, order + 1):
            if (derivative := atom_derivative(atom, tuple(direction), k)) is None:
                break
            known = {**inputs, **{rate(name): speed for name, speed in direction.items()}}
            for name, (part, times) in derivative.opaque.items():
                if isinstance(part, Spline):
                    known[name] = spline_values(
                        part, evaluate(*part.arguments, inputs, spec), times
                    )
                elif isinstance(part, UserCall):
                    known[name] = numerical(part, times, inputs)
            undefined = value * 0  # 1/x exists where log(x) does not
            series.append(evaluate(derivative.formula, known, spec) / math.factorial(k) + undefined)
        return series

    with np.errstate(all="ignore"):
        rates = {i: above_value(spec.atoms[i], value) for i, value in atoms.items()}
        tables = basis.series(
            Block(size, inputs, atoms, codes), recipe, basis.precise, rates, order
        )
    for unfitted in map(np.isnan, codes.values()):
        for table in tables if unfitted.any() else ():
            table[:, unfitted] = np.nan
    return tables


def codes_or_nan(spec: Spec, factor: int, inputs: Inputs, size: int) -> np.ndarray:
    """Return a factor's codes, with NaN where it has a level that was never fitted."""
    made = spec.factors[factor]
    values = evaluate(made.expression, inputs, spec, size)
    if isinstance(made.expression, Variable) and predictor(spec, made.expression.name).levels:
        return values
    matches = values[:, None] == np.array(made.levels, dtype=float)
    return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
