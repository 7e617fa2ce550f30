"""The models that `ps.fit_each` is asked for: one for each group of rows and each response."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.design.groups import Groups, GroupTable, group_rows
from polysym.design.passes.partitions import open_formula, split_table
from polysym.errors import DataError, FormulaError, OptionError, listing
from polysym.formula.plan import Plan
from polysym.formula.responses import split_responses
from polysym.formula.source import mentions
from polysym.io.opening import open_table
from polysym.io.parts import Chunk, Parts


@dataclass(frozen=True, eq=False)
class Models:
    """They are numbered by group, and within a group by response."""

    formulas: Sequence[str]  # one for each response, or one for all the columns of a matrix
    responses: pd.Index | None  # None if there is one
    groups: Groups
    names: Sequence[str]  # of the columns that are kept
    reserved: frozenset[str]  # the keys and responses, which `.` does not stand for
    units: Mapping[str, str | None]

    @property
    def per_group(self) -> int:
        return 1 if self.responses is None else len(self.responses)

    def index(self) -> pd.Index:
        groups, count = self.groups, self.per_group
        keys = [
            pd.Index(list(levels), name=name).take(codes.repeat(count))
            if codes.min() >= 0
            else pd.Index([*levels, np.nan], object, name=name).take(codes.repeat(count))
            for name, levels, codes in zip(groups.by, groups.levels, groups.codes, strict=True)
        ]
        if self.responses is not None:
            keys.append(self.responses.take(np.tile(np.arange(count), len(groups.sizes))))
        return pd.MultiIndex.from_arrays(keys) if keys[1:] else keys[0]

    def each(self, numbers: Sequence[int]) -> Iterator[tuple[str, GroupTable]]:
        """Yield the formula and the table of some models, given in order."""
        wanted = [divmod(number, self.per_group) for number in numbers]
        parts, last = self.groups.each(list(dict.fromkeys(group for group, _ in wanted))), None
        for group, response in wanted:
            if group != last:
                last, chunks = group, next(parts)
            yield self.alone(chunks, response)

    def alone(self, chunks: Parts, response: int) -> tuple[str, GroupTable]:
        formula = self.formulas[response % len(self.formulas)]
        hidden = self.reserved.difference(mentions(formula)[0])
        header = [name for name in self.names if name not in hidden]
        return formula, GroupTable(header, chunks.map(partial(_column, response)), self.units)


def models_of(
    formula: str, data: Any, by: Any, weights: Any, clusters: Sequence[Any], env: Any
) -> Models:
    """Read the formula, and sort the columns that any of its models reads into groups."""
    by = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(by, list | tuple) or not all(isinstance(name, str) for name in by):
        raise OptionError('by= names a column or a list of them, as in by="analyte".')
    by = list(dict.fromkeys(by))
    if not isinstance(formula, str):
        raise FormulaError("The formula comes first, and is text such as 'y ~ x'.")
    texts = [text for text in (weights, *clusters) if isinstance(text, str)]
    beside = {*texts, *(word for text in texts for word in mentions(text)[0])}
    words = {*mentions(formula)[0], *beside}
    table = open_table(data, [*by, *sorted(words.difference(env or ()))])
    formulas = split_responses(formula, table.header)
    opened = partial(open_formula, data=table, weights=weights, clusters=clusters, env=env)
    plan, header = opened(next(iter(formulas.values())))[0], set(table.header)
    responses = [
        name
        for label, own in formulas.items()
        for name in ([label] if label in header else _response_columns(opened(own)[0]))
    ]
    for name in by:
        table.keep_labels(name, False)
    found = {n: m for n in plan.roles if (m := table.matrix(n)) is not None}
    matrices = {n: m for n, m in found.items() if n in responses or m.shape[1] != 1}
    labels = pd.Index(list(formulas)) if len(formulas) > 1 else None
    if labels is None and (own := [matrices[n] for n in responses if n in matrices]):
        labels = own[0].columns.to_flat_index()
    else:
        matrices = {}  # and any is refused as it is read
    if labels is None and not by:
        raise OptionError(
            'There is only one fit to make. Name the groups, as in by="analyte", or several '
            "responses, as in a + b ~ x, or use ps.fit."
        )
    if labels is not None and not (labels.is_unique and len(labels)):
        raise DataError(f"The columns of {listing(list(matrices))} need a name each of their own.")
    used = list(dict.fromkeys([*plan.roles, *responses]))
    read = replace(plan, roles={n: "bare" for n in (*used, *by) if n not in matrices})
    chunks = split_table(read, table, weights, clusters)
    chunks = chunks.map(partial(_with_matrices, matrices, labels)) if matrices else chunks
    names = [name for name in table.header if name in words or name in plan.roles]
    return Models(
        list(formulas.values()),
        None if labels is None else labels.rename("response"),
        group_rows(chunks, by, words),
        names,
        frozenset([*by, *responses]) - beside,
        {name: table.unit(name) for name in used},
    )


def _response_columns(plan: Plan) -> tuple[str, ...]:
    if plan.formula.response is None:
        raise FormulaError("The formula needs a response and a ~, as in 'y ~ x'.")
    return variables(plan.formula.response.expression)


def _with_matrices(matrices: Mapping[str, pd.DataFrame], labels: pd.Index, chunk: Chunk) -> Chunk:
    size = len(chunk.index)
    for name, matrix in matrices.items():
        if matrix.shape != (size, len(labels)):
            raise DataError(
                f"{name!r} has shape {matrix.shape}, and needs {(size, len(labels))}: a row for "
                "each row of the table, and a column for each response."
                + " Transpose it with .T."
                * (matrix.shape[1] == size)
            )
    return chunk._replace(columns=chunk.columns | {n: m.to_numpy() for n, m in matrices.items()})


def _column(response: int, chunk: Chunk) -> Chunk:
    """Put one of its columns in the place of each matrix."""
    own = {key: values[:, response] for key, values in chunk.columns.items() if values.ndim == 2}
    return chunk._replace(columns=chunk.columns | own)
