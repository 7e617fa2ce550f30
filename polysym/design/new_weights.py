"""Weights that the user gives for new rows."""

from numbers import Real
from typing import Any

import numpy as np

from polysym.algebra.expression import variables
from polysym.design.replay import NewRows, new_table
from polysym.errors import DataError, OptionError
from polysym.formula.evaluate import Scope, evaluate
from polysym.formula.plan import make_plan
from polysym.formula.spec import Input, Spec
from polysym.io.columns import read_column
from polysym.io.tables import alongside, rows_named


def new_weights(spec: Spec, new: Any, weights: Any, rows: NewRows) -> np.ndarray:
    """Return the complete rows' weights, from a number, a column, an expression or an array."""
    table, index = new_table(new, spec.predictors), rows.index
    if isinstance(weights, Real):
        values = np.full(len(index), float(weights))
    elif isinstance(weights, str):
        plan = make_plan("1", table.header, weights, (), None)
        assert plan.weights is not None
        if plan.weight_transforms:
            raise OptionError(
                f"weights={weights!r} would change with the rows that it is given. "
                "Compute the weights, and pass them as an array."
            )
        given, _ = table.columns(variables(plan.weights))
        inputs = {n: read_column(n, column, "number", index).values for n, column in given.items()}
        values = evaluate(plan.weights, inputs, Scope(tuple(map(Input, inputs)), {}), len(index))
    else:
        column = alongside("weights", weights, table, index)
        values = read_column("weights", column, "number", index).values
    if (bad := rows.complete & ((values <= 0) | np.isinf(values))).any():
        raise DataError(
            f"The weights are not positive and finite in {rows_named(index, bad)}. "
            "A new row's weight is its inverse variance, on the same scale as the fit's."
        )
    return values[rows.complete]
