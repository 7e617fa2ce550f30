"""The interpreter of row-wise expressions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from polysym.algebra.expression import (
    COMPARISONS,
    Call,
    Expression,
    Number,
    Spline,
    Text,
    UserCall,
    Variable,
)
from polysym.errors import FormulaError
from polysym.formula.spec import Input, Spec
from polysym.formula.splines import basis_values, spline_values
from polysym.threads import in_turn

LOGICAL = frozenset([*COMPARISONS, "logical_and", "logical_or", "logical_not"])


class Scope(NamedTuple):
    """What evaluation needs of a `Spec`, for use before there is one."""

    inputs: tuple[Input, ...] = ()
    functions: Mapping[str, Callable[..., Any]] = {}


def evaluate(
    expression: Expression, inputs: Mapping[str, np.ndarray], spec: Spec | Scope, size: int = 1
) -> np.ndarray:
    """Return an expression's value in each row of encoded `inputs`; NaN where it is undefined.

    A bare column comes back as the same array. `size` counts the rows when there are no inputs.

    >>> evaluate(Call("sqrt", (Variable("x"),)), {"x": np.array([4.0, -1.0])}, Scope())
    array([ 2., nan])
    """
    if type(expression) is Variable:
        return inputs[expression.name]
    shape = next((np.shape(values) for values in inputs.values()), (size,))
    with np.errstate(all="ignore"):
        values = _value(expression, inputs, spec, shape)
    return values if np.ndim(values) else np.full(shape, values)


def evaluate_all(
    expressions: Sequence[Expression],
    inputs: Mapping[str, np.ndarray],
    spec: Spec | Scope,
    size: int = 1,
) -> tuple[np.ndarray, ...]:
    """Evaluate several expressions, the columns of a spline basis in one call."""
    values: list[np.ndarray] = []
    for basis, run in groupby(expressions, lambda e: type(e) is Spline and replace(e, column=0)):
        if isinstance(basis, Spline):
            x = evaluate(basis.arguments[0], inputs, spec, size)
            values += list(basis_values(cast(tuple[Spline, ...], tuple(run)), x))
        else:
            values += [evaluate(expression, inputs, spec, size) for expression in run]
    return tuple(values)


def is_logical(expression: Expression) -> bool:
    """Say whether an expression is true or false in each row."""
    return isinstance(expression, Call) and expression.function in LOGICAL


def level_code(column: Input, text: str) -> int:
    """Return the code of the level written `text`, or -1."""
    return next((i for i, level in enumerate(column.levels or ()) if str(level) == text), -1)


def _value(
    node: Expression, inputs: Mapping[str, np.ndarray], spec: Spec | Scope, shape: tuple[int, ...]
) -> Any:
    match node:
        case Variable(name):
            return inputs[name]
        case Number(value):
            return np.float64(value)
        case Call(function, (Variable(name), Text(text))):
            column = next(column for column in spec.inputs if column.name == name)
            return getattr(np, function)(inputs[name], level_code(column, text)).astype(float)
    assert not isinstance(node, Variable | Number | Text)
    arguments = [_value(argument, inputs, spec, shape) for argument in node.arguments]
    if isinstance(node, Spline):
        return spline_values(node, arguments[0])
    if isinstance(node, UserCall):
        return _call_user(node.function, spec.functions, arguments, shape)
    # The normal distribution function undoes a probit, and no formula can call it.
    result = getattr(special if node.function == "ndtr" else np, node.function)(*arguments)
    if node.function in LOGICAL or node.function == "where":
        # NumPy would call a comparison with NaN false, and hide the undefined value.
        for tested in arguments[: 1 if node.function == "where" else 2]:
            result = np.where(np.isnan(tested), np.nan, result)
    return result


def _call_user(
    name: str, functions: Mapping[str, Callable[..., Any]], arguments: list, shape: tuple[int, ...]
) -> np.ndarray:
    if name not in functions:
        raise FormulaError(f"The model calls {name}(). Pass it as env={{{name!r}: {name}}}.")
    # Copies, since the function may write to its arguments. Whole constants may be counts.
    given = [
        np.array(value) if np.ndim(value) else int(value) if value % 1 == 0 else float(value)
        for value in arguments
    ]
    try:
        with in_turn():  # and copied there, since it may reuse its result
            result = np.array(functions[name](*given))
        if result.dtype.kind not in "biufO":
            raise TypeError(f"it returned {result.dtype} values")
        result = result.astype(float, copy=False)
    except Exception as error:
        raise FormulaError(
            f"{name}() from env failed: {error}. It must take NumPy arrays and return real numbers."
        ) from error
    if result.shape != (shape if any(map(np.ndim, arguments)) else ()):
        raise FormulaError(
            f"{name}() from env must return one number for each row, "
            f"but it returned shape {result.shape} for {shape[0]:,} rows."
        )
    return result
