"""Reading the columns that a formula needs, a partition at a time."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

from polysym.design.passes.census import CLUSTERS, WEIGHTS, Partition
from polysym.errors import DataError, FormulaError, OptionError
from polysym.formula.plan import Plan, make_plan
from polysym.formula.source import mentions
from polysym.io.columns import TEMPORAL, Probe, probe_text, read_column, sort_of_probes
from polysym.io.parts import Parts, Piece
from polysym.io.tables import Table, open_table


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
        if hint := table.missing_hint(names):
            raise FormulaError(f"{error}{hint}") from None
        raise


def split_table(plan: Plan, table: Table, weights: Any, cluster: Any) -> Parts:
    """Return the pieces of the columns that the model reads."""
    names, beside = list(plan.roles), {}
    if weights is not None and plan.weights is None:
        beside[WEIGHTS] = weights
    if plan.cluster is None and cluster is not None:
        beside[CLUSTERS] = cluster
    elif plan.cluster is not None and plan.cluster not in plan.roles:
        names.append(plan.cluster)
    return table.split(names, beside)


def read_partition(plan: Plan, sorts: Mapping[str, str], piece: Piece) -> Partition:
    """Copy a piece's complete rows. Text is read as `sorts` says, or as most of its values are."""
    number, given, index = piece
    columns = {
        name: read_column(name, given[name], role, index, sorts.get(name))
        for name, role in plan.roles.items()
    }
    if WEIGHTS in given:
        columns[WEIGHTS] = read_column("weights", given[WEIGHTS], "number", index)
        if columns[WEIGHTS].kind in TEMPORAL:
            raise DataError("The weights are dates or durations. Give numbers.")
    labels = given.get(CLUSTERS if plan.cluster is None else plan.cluster)
    if labels is not None:
        columns[CLUSTERS] = read_column("cluster labels", labels, "category", index)
    return Partition(columns, index, len(index), number=number).complete()


def settle_text(plan: Plan, pieces: Parts) -> dict[str, str]:
    """Return what each text column spells as a whole, where some piece of it says otherwise."""
    names = [name for name, role in plan.roles.items() if role != "category"]
    probes, sorts = pieces.reduce(partial(_probes, names), operator.add), {}
    for name in dict(probes):
        own = [probe for other, probe in probes if other == name]
        if len({sort_of_probes([probe]) for probe in own if probe.rows}) > 1:
            sorts[name] = sort_of_probes(own)
    return sorts


def _probes(names: list[str], piece: Piece) -> list[tuple[str, Probe]]:
    return [(name, probe) for name in names if (probe := probe_text(name, piece.columns[name]))]
