"""Freezing what a formula takes from the fitted rows: aggregates, knots and computed levels."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import Call, Expression, Number, Text, UserCall, Variable, variables
from polysym.design import limits
from polysym.design.census import Census
from polysym.design.convert import to_numbers
from polysym.design.evaluate import Scope, evaluate, is_logical, level_code
from polysym.design.layout import Splines, freeze
from polysym.design.plan import Plan
from polysym.design.spec import Input, Level
from polysym.design.splines import place_knots
from polysym.design.tables import rows_named
from polysym.errors import DataError, FormulaError, listing


class Encoded(NamedTuple):
    """The inputs of one partition's complete rows, as numbers and codes."""

    inputs: dict[str, np.ndarray]
    index: pd.Index


class Moments(NamedTuple):
    rows: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float


def moments(values: np.ndarray) -> Moments:
    low, high = float(values.min()), float(values.max())
    with np.errstate(all="ignore"):
        mean = min(max(float(values.mean()), low), high)  # exact for a constant
        return Moments(len(values), mean, float(np.square(values - mean).sum()), low, high)


def combine_moments(a: Moments, b: Moments) -> Moments:
    rows, gap = a.rows + b.rows, b.mean - a.mean
    squares = a.squares + b.squares + gap * gap * a.rows * b.rows / rows
    return Moments(
        rows, a.mean + gap * b.rows / rows, squares, min(a.low, b.low), max(a.high, b.high)
    )


def require_finite(
    values: np.ndarray, label: str, expression: Expression, rows: Encoded
) -> np.ndarray:
    """Return the values, or name the rows where they are not finite."""
    bad = ~np.isfinite(values)
    if not bad.any():
        return values
    where = rows_named(rows.index, bad)
    if isinstance(expression, Variable):
        raise DataError(
            f"{expression.name!r} is infinite in {where}. Only finite values can be used: "
            "correct them, or make them missing."
        )
    causes = [f"{n!r} is {rows.inputs[n][bad][0]:g}" for n in variables(expression)]
    raise DataError(
        f"{label} is not a finite number in {where}"
        + (f" (in the first, {' and '.join(causes[:3])})" if causes else "")
        + ". Remove those rows, or use a function that is defined there."
    )


def learn_constants(
    lessons: Sequence[Call | UserCall], parts: Sequence[Encoded], scope: Scope
) -> dict[Expression, Expression]:
    """Work out each aggregate, and check each text comparison and function of the user's."""
    constants: dict[Expression, Expression] = {}
    for node in lessons:
        arguments = tuple(freeze(argument, constants) for argument in node.arguments)
        match node, arguments:
            case UserCall(function), _:
                _check_row_wise(UserCall(function, arguments), parts[0], scope)
            case Call(function), (Variable(name), Text(text)):
                column = next(column for column in scope.inputs if column.name == name)
                if column.clock:
                    moment = Number(float(to_numbers(column, text)[0]))
                    constants[node] = Call(function, (Variable(name), moment))
                else:
                    _check_level(column, function, text)
            case Call(function), (argument, *options):
                values = _values(argument, f"The argument of {function}()", parts, scope)
                option = options[0].value if options and isinstance(options[0], Number) else 0.0
                constants[node] = Number(_aggregate(function, values, option))
    return constants


def learn_splines(
    plan: Plan, constants: dict[Expression, Expression], parts: Sequence[Encoded], scope: Scope
) -> Splines:
    splines = []
    for part in plan.parts:
        if part.spline:
            argument = freeze(part.expression, constants)
            values = np.concatenate(list(_values(argument, part.label, parts, scope)))
            try:
                splines.append((part, place_knots(part.spline, argument, values)))
            except ValueError as error:
                raise DataError(
                    f"{part.label} cannot be built: {error}. Lower df, or move the knots or bounds."
                ) from None
    return tuple(splines)


def learn_levels(
    factor: Expression, label: str, parts: Sequence[Encoded], scope: Scope, census: Census
) -> tuple[Level, ...]:
    """Return a factor's levels: its column's, or the values that it takes."""
    for column in scope.inputs:
        if factor == Variable(column.name) and column.levels is not None:
            return column.levels
    found = reduce(np.union1d, map(np.unique, _values(factor, label, parts, scope)))
    limits.check_levels(len(found), label)
    kinds = {census[name].kind for name in variables(factor)}
    if is_logical(factor) or (kinds == {"bool"} and isinstance(factor, Variable)):
        return tuple(found.astype(bool).tolist())
    whole = kinds == {"integer"} and not (found % 1).any()
    return tuple(map(int if whole else float, found))


def _values(
    expression: Expression, label: str, parts: Sequence[Encoded], scope: Scope
) -> Iterator[np.ndarray]:
    for part in parts:
        values = evaluate(expression, part.inputs, scope, len(part.index))
        yield require_finite(values, label, expression, part)


def _aggregate(function: str, parts: Iterator[np.ndarray], option: float) -> float:
    if function == "quantile":
        return float(np.quantile(np.concatenate(list(parts)), option))
    rows, mean, squares, low, high = reduce(combine_moments, map(moments, parts))
    variance = squares / (rows - option) if rows > option else math.nan
    value = {"mean": mean, "sum": mean * rows, "min": low, "max": high, "var": variance}[function]
    if not math.isfinite(value):
        raise DataError(f"{function}() of {rows:,} rows comes to {value}. Add rows, or rescale.")
    return value


def _check_level(column: Input, function: str, text: str) -> None:
    if column.levels is None or function not in ("equal", "not_equal"):
        raise FormulaError(
            f"{column.name!r} cannot be compared with the text {text!r} in this way. Categories "
            "take == and !=, and numbers are compared with numbers, without quotes."
        )
    if level_code(column, text) < 0:
        raise DataError(
            f"{column.name!r} is never {text!r} in the fitted rows. "
            f"Compare it with {listing(column.levels, 'or', 12)}."
        )


def _check_row_wise(node: UserCall, part: Encoded, scope: Scope) -> None:
    """Refuse a function whose answer for a row changes with the rows around it."""
    size = len(part.index)
    whole = evaluate(node, part.inputs, scope, size)
    scale = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    for rows in ([0], [size // 2], [size - 1], np.arange(size - 1, -1, -(size // 50 + 2))):
        inputs = {name: values[rows] for name, values in part.inputs.items()}
        try:
            alone = evaluate(node, inputs, scope, len(rows))
        except FormulaError:
            alone = np.full(len(rows), np.inf)
        if not np.allclose(alone, whole[rows], rtol=1e-9, atol=1e-12 * scale, equal_nan=True):
            raise FormulaError(
                f"{node.function}() from env is not row-wise: its value for a row depends on the "
                "other rows, so predictions would too. Use center(x) or x.mean() in the formula, "
                "which are frozen at the fit, or compute it as a column of the table."
            )
