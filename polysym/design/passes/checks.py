"""Checks of what a formula's expressions give on the rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import (
    COMPARISONS,
    Call,
    Expression,
    Text,
    UserCall,
    Variable,
    variables,
    walk,
)
from polysym.errors import DataError, FormulaError, listing
from polysym.formula.evaluate import Scope, evaluate, evaluate_all, level_code
from polysym.formula.plan import Plan
from polysym.formula.spec import Input, Spec
from polysym.io.tables import rows_named

_IN_ONE_UNIT = frozenset([*COMPARISONS, "add", "subtract", "minimum", "maximum"])


class EncodedRows(NamedTuple):
    """The inputs of one partition's complete rows, as numbers and codes."""

    inputs: dict[str, np.ndarray]
    index: pd.Index
    scope: Spec | Scope

    def evaluate(self, *expressions: Expression) -> tuple[np.ndarray, ...]:
        return evaluate_all(expressions, self.inputs, self.scope, len(self.index))

    def finite(self, expression: Expression, label: str, values: Any = None) -> np.ndarray:
        """Return an expression's values, or name the rows where they are not finite."""
        values = self.evaluate(expression)[0] if values is None else values
        bad = ~np.isfinite(values)
        if not bad.any():
            return values
        where = rows_named(self.index, bad)
        if isinstance(expression, Variable):
            raise DataError(
                f"{expression.name!r} is infinite in {where}. Only finite values can be used: "
                "correct them, or make them missing."
            )
        causes = [f"{n!r} is {self.inputs[n][bad][0]:g}" for n in variables(expression)]
        raise DataError(
            f"{label} is not a finite number in {where}"
            + (f" (in the first, {' and '.join(causes[:3])})" if causes else "")
            + ". Remove those rows, or use a function that is defined there."
        )

    def weights(self, expression: Expression, label: str | None) -> np.ndarray:
        return check_weights(self.finite(expression, f"The weight {label}"), self.index)


def check_weights(values: np.ndarray, index: pd.Index) -> np.ndarray:
    for fault, bad in (("negative", values < 0), ("infinite", np.isinf(values))):
        if bad.any():
            raise DataError(
                f"The weights are {fault} in {rows_named(index, bad)}. Weights are inverse "
                "variances: make them positive and finite, or zero to leave a row out."
            )
    return values


def check_comparisons(transforms: Sequence[Call | UserCall], inputs: Sequence[Input]) -> None:
    """Refuse a comparison with text that is neither a level nor a date."""
    for node in transforms:
        match node:
            case Call(function, (Variable(name), Text(text))):
                column = next(column for column in inputs if column.name == name)
                if column.clock:
                    continue
                if column.levels is None or function not in ("equal", "not_equal"):
                    raise FormulaError(
                        f"{name!r} cannot be compared with the text {text!r} in this way. "
                        "Categories take == and !=, and numbers are compared with numbers, "
                        "without quotes."
                    )
                if level_code(column, text) < 0:
                    raise DataError(
                        f"{name!r} is never {text!r} in the fitted rows. "
                        f"Compare it with {listing(column.levels, 'or', 12)}."
                    )


def check_units(plan: Plan, units: Mapping[str, str]) -> None:
    """Refuse to add or compare columns of quantities in different units, or a sine of degrees."""
    parts = [*plan.parts, *filter(None, [plan.formula.response])]
    for node in (node for part in parts for node in walk(part.expression)):
        match node:
            case Call("sin" | "cos" | "tan", (Variable(a),)) if units.get(a) in ("deg", "degree"):
                raise DataError(f"{a!r} is in degrees. Write {node.function}(radians({a})).")
            case Call(function, (Variable(a), Variable(b))) if function in _IN_ONE_UNIT:
                if a in units and b in units and units[a] != units[b]:
                    raise DataError(
                        f"{a!r} is in {units[a]!r} and {b!r} in {units[b]!r}, so their numbers "
                        "cannot be added or compared. Convert one to the other's unit."
                    )


def check_row_wise(node: UserCall, part: EncodedRows) -> None:
    """Refuse a function whose answer for a row changes with the rows around it."""
    size, (whole,) = len(part.index), part.evaluate(node)
    scale = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    for rows in ([0], [size // 2], [size - 1], np.arange(size - 1, -1, -(size // 50 + 2))):
        inputs = {name: values[rows] for name, values in part.inputs.items()}
        try:
            alone = evaluate(node, inputs, part.scope, len(rows))
        except FormulaError:
            alone = np.full(len(rows), np.inf)
        if not np.allclose(alone, whole[rows], rtol=1e-9, atol=1e-12 * scale, equal_nan=True):
            raise FormulaError(
                f"{node.function}() from env is not row-wise: its value for a row depends on the "
                "other rows, so predictions would too. Use center(x) or x.mean() in the formula, "
                "which are frozen at the fit, or compute it as a column of the table."
            )
