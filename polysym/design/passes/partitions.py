"""Reading the columns that a formula needs, a partition at a time."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from polysym.design.passes.census import CLUSTERS, WEIGHTS, Partition
from polysym.errors import DataError, FormulaError, OptionError
from polysym.formula.plan import Plan, make_plan
from polysym.formula.source import mentions
from polysym.io.columns import TEMPORAL, as_written, category_advice, read_column, text_evidence
from polysym.io.parts import Parts, Piece
from polysym.io.tables import Table, open_table

if TYPE_CHECKING:
    from polysym.io.files.evidence import Convention, Evidence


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
        plan = make_plan(formula, table.header, weights, cluster, env)
    except FormulaError as error:
        if hint := table.missing_hint(names):
            raise FormulaError(str(error) + hint) from None
        raise
    for name, role in ({plan.cluster: "category"} | dict(plan.roles)).items():
        if name in table.header and role in ("category", "compared"):
            table.keep_labels(name, role == "compared")
    return plan, table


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


def read_partition(plan: Plan, settled: Mapping[str, "Convention"], piece: Piece) -> Partition:
    """Copy a piece's complete rows. Text is read as was `settled`, or as its own values show."""
    number, given, index = piece
    given = given | {name: as_written(given[name]) for name in plan.stepped}
    columns = {
        name: read_column(name, given[name], role, index, settled.get(name))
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


def settle_text(plan: Plan, pieces: Parts) -> dict[str, "Convention"]:
    """Return how each column of text is written as a whole."""
    from polysym.io.text_columns import convention_of

    names = [name for name, role in plan.roles.items() if role != "category"]
    return {
        name: convention_of(
            own, plan.roles[name] == "compared", category_advice(name, plan.roles[name])
        )
        for name, own in pieces.reduce(partial(_evidence, names), _add_evidence).items()
    }


def _evidence(names: list[str], piece: Piece) -> dict[str, "Evidence"]:
    return {n: own for n in names if (own := text_evidence(n, piece.columns[n], piece.index))}


def _add_evidence(
    left: dict[str, "Evidence"], right: dict[str, "Evidence"]
) -> dict[str, "Evidence"]:
    return left | right | {name: left[name] + right[name] for name in left.keys() & right.keys()}
