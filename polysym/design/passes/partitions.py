"""Reading the columns that a formula needs, a partition at a time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from polysym.errors import DataError, FormulaError, OptionError
from polysym.formula.plan import Plan, make_plan
from polysym.formula.source import mentions
from polysym.io.columns import (
    TEMPORAL,
    TypedColumn,
    as_written,
    read_column,
)
from polysym.io.opening import open_table
from polysym.io.parts import Chunk, Parts
from polysym.io.tables import InputTable
from polysym.io.text.evidence import Convention

# Keys for arrays that came beside the table. No header holds them, since headers are text.
WEIGHTS: Any = ("weights",)
CLUSTERS: Any = ("cluster labels",)


@dataclass(slots=True)
class Partition:
    """Consecutive rows of the table, less those dropped."""

    columns: dict[Any, TypedColumn]  # by name; later also what was worked out from them
    index: pd.Index
    total: int  # rows before any was dropped
    kept: np.ndarray | None = None  # positions among those
    number: int = 0  # its place among the partitions
    gaps: Counter[Any] | None = None  # missing values in each column
    incomplete: int = 0  # rows dropped for them

    def keep(self, mask: np.ndarray) -> "Partition":
        rows = np.flatnonzero(mask)
        columns = {name: raw.take(rows) for name, raw in self.columns.items()}
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self, columns=columns, index=self.index[rows], kept=kept)

    def complete(self) -> "Partition":
        """Drop the rows that have a missing value."""
        gaps = {name: raw.missing for name, raw in self.columns.items() if raw.missing is not None}
        if not gaps:
            return self
        part = self.keep(~reduce(np.logical_or, gaps.values()))
        part.gaps = Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
        part.incomplete = self.total - len(part.index)
        return part


def open_formula(
    formula: str, data: Any, weights: Any, cluster: Any, env: Mapping[str, Any] | None
) -> tuple[Plan, InputTable]:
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


def split_table(plan: Plan, table: InputTable, weights: Any, cluster: Any) -> Parts:
    """Return the chunks of the columns that the model reads."""
    names, beside = list(plan.roles), {}
    if weights is not None and plan.weights is None:
        beside[WEIGHTS] = weights
    if plan.cluster is None and cluster is not None:
        beside[CLUSTERS] = cluster
    elif plan.cluster is not None and plan.cluster not in plan.roles:
        names.append(plan.cluster)
    return table.split(names, beside)


def read_partition(plan: Plan, settled: Mapping[str, Convention], chunk: Chunk) -> Partition:
    """Copy a chunk's complete rows. Text is read as was `settled`, or as its own values show."""
    number, given, index = chunk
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
