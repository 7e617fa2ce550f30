"""The weights and uncertainties of new rows."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from polysym.algebra.expression import Expression, Variable, variables
from polysym.design.encoding import encode_column, read_input
from polysym.design.replay import NewRows, new_table
from polysym.design.sigma import check_sigma
from polysym.errors import DataError, OptionError, advice, hint, listing
from polysym.formula.evaluate import Scope, evaluate
from polysym.formula.plan import make_plan
from polysym.formula.spec import Input, Spec
from polysym.io.columns import read_column
from polysym.io.quantities import magnitudes
from polysym.io.tables import alongside, rows_named


def new_weights(spec: Spec, new: Any, weights: Any, rows: NewRows) -> np.ndarray:
    """Return the complete rows' weights, from a number, a column, an expression or an array."""
    values = _given(spec, new, "weights", weights, rows)
    if (bad := rows.complete & ((values <= 0) | np.isinf(values))).any():
        raise DataError(
            f"The weights are not positive and finite in {rows_named(rows.index, bad)}. "
            "A new row's weight is its inverse variance, on the same scale as the fit's."
        )
    return values[rows.complete]


def new_sigma(spec: Spec, new: Any, sigma: Any, rows: NewRows) -> list[np.ndarray]:
    """Return the complete rows' uncertainties: the response's, and any of the predictor."""
    stated, units = spec.sigma, {column.name: column.unit for column in spec.inputs}
    names = [spec.response.name if isinstance(spec.response, Variable) else spec.response_label]
    names += [stated.predictor] if stated and stated.predictor else []
    if sigma is None:
        assert stated is not None
        rules = (stated.y, stated.x)[: len(names)]
        found = [_by_rule(spec, new, rule, rows) for rule in rules]
    else:
        given = sigma if isinstance(sigma, Mapping) else {names[0]: sigma}
        usual = dict(zip("yx", names, strict=False))
        given = {key if key in names else usual.get(key, key): v for key, v in given.items()}
        if names[0] not in given or given.keys() - names:
            raise OptionError(
                advice("For new rows, {} takes the uncertainty of ", hint("sigma"))
                + f"{listing(names)}, as the fit's did."
            )
        bare = (magnitudes("sigma", given[n], units.get(n)) for n in names if n in given)
        found = [_given(spec, new, "sigma", own, rows) for own in bare]
    index = rows.index[rows.complete]
    return [check_sigma(values[rows.complete], index, may_be_zero=True) for values in found]


def _given(spec: Spec, new: Any, name: str, given: Any, rows: NewRows) -> np.ndarray:
    table, index = new_table(new, spec.predictors), rows.index
    if isinstance(given, Real):
        return np.full(len(index), float(given))
    if not isinstance(given, str):
        plural = "uncertainties" if name == "sigma" else name
        return read_column(plural, alongside(plural, given, table, index), "number", index).values
    plan = make_plan("1", table.header, given, (), None)
    assert plan.weights is not None
    if plan.weight_transforms:
        raise OptionError(
            f"{name}={given!r} would change with the rows that it is given. "
            "Compute the values, and pass them as an array."
        )
    columns, _ = table.columns(variables(plan.weights))
    inputs = {n: read_column(n, column, "number", index).values for n, column in columns.items()}
    return evaluate(plan.weights, inputs, Scope(tuple(map(Input, inputs)), {}), len(index))


def _by_rule(spec: Spec, new: Any, rule: Expression | None, rows: NewRows) -> np.ndarray:
    """Work out an uncertainty as the fit did."""
    table, index = new_table(new, spec.predictors), rows.index
    inputs = [column for column in spec.inputs if rule and column.name in variables(rule)]
    lacking = [column.name for column in inputs if column.name not in table.header]
    if rule is None or lacking:
        add = f"Add the column {listing(lacking)}, or pass " if lacking else "Pass "
        raise OptionError(
            "A prediction interval needs each new row's own standard uncertainty. "
            + advice("{}{}, which may be 0 for limits on the curve alone.", add, hint("sigma"))
        )
    table.units = {column.name: column.unit for column in inputs} | table.units
    given, _ = table.columns([column.name for column in inputs])
    read = (read_input(c, given[c.name], index, table.conventions.get(c.name)) for c in inputs)
    values = {c.name: encode_column(c, raw, index) for c, raw in zip(inputs, read, strict=True)}
    return evaluate(rule, values, spec, len(index))
