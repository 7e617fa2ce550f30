"""Reading the columns that a formula needs, and dropping the rows that cannot be fitted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polysym.algebra.expression import variables
from polysym.design.census import (
    CLUSTERS,
    WEIGHTS,
    Partition,
)
from polysym.design.columns import TEMPORAL, read_column
from polysym.design.evaluate import Scope
from polysym.design.layout import freeze
from polysym.design.learn import (
    learn_constants,
)
from polysym.design.plan import Plan, make_plan
from polysym.design.replay import check_weights, encode_inputs, weigh
from polysym.design.source import mentions
from polysym.design.tables import Table, alongside, open_table
from polysym.errors import DataError, FormulaError, OptionError


def open_formula(
    formula: str, data: Any, weights: Any, cluster: Any, env: Mapping[str, Any] | None
) -> tuple[Plan, Table]:
    """Read a formula against a table's header."""
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula comes first and is text such as 'y ~ x', not a {type(formula).__name__}."
        )
    if not isinstance(env, Mapping | None):
        raise OptionError("env= takes a dict, such as env={'x0': 3, 'f': f}.")
    weights = weights if isinstance(weights, str) else None
    cluster = cluster if isinstance(cluster, str) else None
    names = [*mentions(formula)[0], *filter(None, (weights, cluster))]
    names += mentions(weights)[0] if weights else ()
    table = open_table(data, (name for name in names if not env or name not in env))
    try:
        return make_plan(formula, table.header, weights, cluster, env), table
    except FormulaError as error:
        if hint := table.index_hint(names):
            raise FormulaError(f"{error}{hint}") from None
        raise


def read_partition(plan: Plan, table: Table, weights: Any = None, cluster: Any = None) -> Partition:
    """Copy the columns that the model reads."""
    given, index = table.columns([*plan.roles, cluster] if isinstance(cluster, str) else plan.roles)
    columns = {n: read_column(n, given[n], role, index) for n, role in plan.roles.items()}
    if weights is not None and plan.weights is None:
        values = alongside("weights", weights, table, index)
        columns[WEIGHTS] = read_column("weights", values, "number", index)
        if columns[WEIGHTS].kind in TEMPORAL:
            raise DataError("The weights are dates or durations. Give numbers.")
    if cluster is not None:
        named = isinstance(cluster, str)
        labels = given[cluster] if named else alongside("cluster labels", cluster, table, index)
        columns[CLUSTERS] = read_column("cluster labels", labels, "category", index)
    return Partition(columns, index, len(index))


def no_rows(partitions: Sequence[Partition]) -> DataError:
    """Make the error for a table without a complete row."""
    total = sum(part.total for part in partitions)
    if not total:
        return DataError("The table has no rows. Check the filter or the file that made it.")
    gaps: dict[str, int] = {}
    for part in partitions:
        for name, raw in part.columns.items():
            if raw.missing is not None:
                label = repr(name) if isinstance(name, str) else f"the {name[0]}"
                gaps[label] = gaps.get(label, 0) + int(raw.missing.sum())
    worst = sorted(gaps, key=gaps.__getitem__, reverse=True)[:5]
    return DataError(
        f"No rows are complete: of {total:,}, values are missing from "
        f"{', '.join(f'{label} in {gaps[label]:,}' for label in worst)}. "
        "Fill them in, or leave those columns out."
    )


def weigh_partitions(
    plan: Plan, every: Sequence[Partition], scope: Scope
) -> tuple[list[Partition], list[np.ndarray], Any]:
    """Return the partitions less rows of weight zero, their weights, and the frozen expression."""
    parts = {i: part for i, part in enumerate(every) if len(part.index)}
    expression = plan.weights
    if expression is None:
        found = [check_weights(p.columns[WEIGHTS].values, p.index) for p in parts.values()]
    else:
        inputs = [column for column in scope.inputs if column.name in variables(expression)]
        encoded = [encode_inputs(inputs, part) for part in parts.values()]
        expression = freeze(expression, learn_constants(plan.weight_lessons, encoded, scope))
        found = [weigh(expression, plan.weights_text or "", rows, scope) for rows in encoded]
    every, weights = list(every), []
    for i, values in zip(parts, found, strict=True):
        if not values.all():
            every[i], values = every[i].keep(values > 0), values[values > 0]
        weights += [values] if len(values) else []
    return every, weights, expression


def kept_positions(every: Sequence[Partition]) -> np.ndarray:
    """Return where the remaining rows stood in the table."""
    starts = np.cumsum([0] + [part.total for part in every])
    return np.concatenate(
        [
            start + (np.arange(part.total) if part.kept is None else part.kept)
            for start, part in zip(starts, every, strict=False)
        ]
    )
