"""Reading the columns that a formula needs, a partition at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.design.rows import CLUSTER_WAYS, PLACE, X_SIGMA
from polysym.design.sigma import Sigma
from polysym.errors import DataError, FormulaError, OptionError
from polysym.formula import limits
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
from polysym.io.tables import InputTable, gathered
from polysym.io.text.evidence import Convention


class Labels(NamedTuple):
    """The key of a column that only sorts the rows into groups, of which there may be very many."""

    name: str


# Keys for arrays that came beside the table. No header holds them, since headers are text.
WEIGHTS: Any = ("weights",)
Y_SIGMA: Any = ("uncertainties",)
EXTRAS: list[Any] = [(X_SIGMA,), (PLACE,)]  # which go on into the blocks
CLUSTERS = tuple(map(Labels, CLUSTER_WAYS))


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
    singletons: int = 0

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
    formula: str, data: Any, weights: Any, clusters: Sequence[Any], env: Mapping[str, Any] | None
) -> tuple[Plan, InputTable]:
    """Read a formula against a table's header."""
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula comes first and is text such as 'y ~ x', not a {type(formula).__name__}."
        )
    if not isinstance(env, Mapping | None):
        raise OptionError("env= takes a dict, such as env={'x0': 3, 'f': f}.")
    stated = isinstance(weights, Sigma)
    given = (weights.y, weights.x) if stated else (weights, None)
    weights, x_sigma = (own if isinstance(own, str) else None for own in given)
    named = tuple([by if isinstance(by, str) else None for by in clusters])
    names = [*mentions(formula)[0], *filter(None, (weights, x_sigma, *named))]
    names += [name for text in (weights, x_sigma) if text for name in mentions(text)[0]]
    table = open_table(data, (name for name in names if not env or name not in env))
    try:
        plan = make_plan(formula, table.header, weights, named, env, stated, x_sigma)
    except FormulaError as error:
        if hint := table.missing_hint(names):
            raise FormulaError(str(error) + hint) from None
        raise
    labels = dict.fromkeys(label_columns(plan).values(), "category")
    for name, role in (labels | dict(plan.roles)).items():
        if name in table.header and role in ("category", "compared"):
            table.keep_labels(name, role == "compared")
    return plan, table


def absorbed_columns(plan: Plan) -> dict[Labels, str]:
    return {Labels(f"labels of {name!r}"): name for name in plan.formula.absorbed}


def cluster_keys(plan: Plan) -> list[Labels]:
    """Return the key of each way of clustering. A column that is also absorbed is coded once."""
    absorbed = {name: key for key, name in absorbed_columns(plan).items()}
    return [
        absorbed.get(name or "", key) for key, name in zip(CLUSTERS, plan.clusters, strict=False)
    ]


def label_columns(plan: Plan) -> dict[Labels, str]:
    ways = zip(cluster_keys(plan), plan.clusters, strict=True)
    clusters = {key: name for key, name in ways if name}
    return clusters | absorbed_columns(plan)


def split_table(plan: Plan, table: InputTable, weights: Any, clusters: Sequence[Any]) -> Parts:
    """Return the chunks of the columns that the model reads."""
    ways = zip(CLUSTERS, clusters, strict=False)
    beside = {key: by for key, by in ways if not isinstance(by, str)}
    if isinstance(weights, Sigma):
        arrays = {Y_SIGMA: weights.y, EXTRAS[weights.predictor is None]: weights.x}
        beside |= {key: own for key, own in arrays.items() if not isinstance(own, str | None)}
    elif weights is not None and plan.weights is None:
        beside[WEIGHTS] = weights
    chunks = table.split(list(dict.fromkeys([*plan.roles, *label_columns(plan).values()])), beside)
    return gathered(chunks, limits.check_absorbed) if plan.formula.absorbed else chunks


def read_partition(plan: Plan, settled: Mapping[str, Convention], chunk: Chunk) -> Partition:
    """Copy a chunk's complete rows. Text is read as was `settled`, or as its own values show."""
    number, given, index = chunk
    given = given | {name: as_written(given[name]) for name in plan.stepped}
    columns: dict[Any, TypedColumn] = {
        name: read_column(name, given[name], role, index, settled.get(name))
        for name, role in plan.roles.items()
    }
    for key in filter(given.__contains__, (WEIGHTS, Y_SIGMA, *EXTRAS)):
        columns[key] = read_column(key[0], given[key], "number", index)
        if columns[key].kind in TEMPORAL:
            raise DataError(f"The {key[0]} are dates or durations. Give numbers.")
    sources: dict[Labels, Any] = {key: key for key in CLUSTERS if key in given}
    for key, source in (sources | label_columns(plan)).items():
        columns[key] = read_column(key.name, given[source], "category", index)
    return Partition(columns, index, len(index), number=number).complete()
