"""The models that `ps.fit_each` is asked for: one for each group of rows and each response."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable, variables
from polysym.design.groups import Groups, GroupTable, group_rows
from polysym.design.passes.partitions import open_formula, split_table
from polysym.design.sigma import Sigma
from polysym.errors import DataError, FormulaError, OptionError
from polysym.formula.plan import Plan
from polysym.formula.responses import split_responses
from polysym.formula.source import mentions
from polysym.io.opening import open_table
from polysym.io.parts import Chunk, Parts
from polysym.io.tables import InputTable


class ResponseModel(NamedTuple):
    """One response's model, or that of all the columns of a matrix."""

    formula: str
    expression: Expression
    weights: Any  # as `prepare` takes them


@dataclass(frozen=True, eq=False)
class Models:
    """They are numbered by group, and within a group by response."""

    responses: Sequence[ResponseModel]
    labels: pd.Index | None  # of the responses, unless there is just one
    right: str  # the side that their formulas share
    plans: Sequence[Plan]  # of the first formula, and of any other that is not its like
    matrices: frozenset[str]
    groups: Groups
    names: Sequence[str]  # of the columns that are kept
    reserved: frozenset[str]  # the keys, responses and weights, which a model reads only by name
    units: Mapping[str, str | None]

    @property
    def per_group(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    def index(self) -> pd.Index:
        groups, count = self.groups, self.per_group
        names, levels = list(groups.by), [pd.Index(own) for own in groups.levels]
        codes = [own.repeat(count) for own in groups.codes]
        if self.labels is not None:
            names.append("response" + "_" * ("response" in names))
            levels.append(self.labels)
            codes.append(np.tile(np.arange(count), len(groups.sizes)))
        if levels[1:]:
            return pd.MultiIndex(levels, codes, names=names)
        every = levels[0] if codes[0].min() >= 0 else pd.Index([*levels[0], np.nan], object)
        return every.take(codes[0]).rename(names[0])

    def each(self, numbers: Sequence[int]) -> Iterator[tuple[str, GroupTable, Any]]:
        """Yield the formula, table and weights of some models, given in order."""
        wanted = [divmod(number, self.per_group) for number in numbers]
        parts, last = self.groups.each(list(dict.fromkeys(group for group, _ in wanted))), None
        for group, place in wanted:
            if group != last:
                last, chunks = group, next(parts)
            yield self._model(chunks, place)

    def pooled(self) -> Iterator[tuple[str, GroupTable, Any]]:
        """Yield each formula's model of all the rows."""
        return (self._model(self.groups.chunks, place) for place in range(len(self.responses)))

    def _model(self, chunks: Parts, place: int) -> tuple[str, GroupTable, Any]:
        formula, _, weights = self.responses[place % len(self.responses)]
        own = chunks.map(partial(_column, place))
        return formula, GroupTable(self.header(formula, weights), own, self.units), weights

    def header(self, formula: str, weights: Any) -> list[str]:
        hidden = self.reserved - _words(formula, weights)
        return [name for name in self.names if name not in hidden]


def models_of(
    formula: str, data: Any, by: Any, weights: Any, clusters: Sequence[Any], env: Any
) -> Models:
    """Read the formula, and sort the columns that any of its models reads into groups."""
    by = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(by, list | tuple) or not all(isinstance(name, str) for name in by):
        raise OptionError('by= names a column or a list of them, as in by="analyte".')
    if not isinstance(formula, str):
        raise FormulaError("The formula comes first, and is text such as 'y ~ x'.")
    shape: Any = getattr(weights.y if isinstance(weights, Sigma) else weights, "shape", ())
    if len(shape) == 2 and shape[1] not in (1, shape[0]):
        raise OptionError(
            "Put a matrix of weights or uncertainties in the table beside the matrix of responses, "
            'and name it, as in sigma="U".'
        )
    by, words = list(dict.fromkeys(by)), _words(formula, weights, *clusters)
    table = open_table(data, [*by, *sorted(words.difference(env or ()))])
    formulas, right = split_responses(formula, table.header)
    header, plans, responses = set(table.header), list[Plan](), []
    for label, text in formulas.items():
        own, expression = weights, Variable(label)
        if isinstance(weights, Sigma):
            alone = open_formula(text, table, None, (), env)[0]
            own = _own_sigma(weights, label, formulas).resolved(alone, table)
            own = _Resolved(**vars(own))
        if not (plans and label in header and "(" not in label and own is weights):
            plans.append(open_formula(text, table, own, clusters, env)[0])
            expression = cast(Any, plans[-1].formula.response).expression
        responses.append(ResponseModel(text, expression, own))
    for name in by:
        table.keep_labels(name, False)
    left = [name for response in responses for name in variables(response.expression)]
    used = list(dict.fromkeys([*(name for plan in plans for name in plan.roles), *left]))
    matrices = {} if responses[1:] else _matrices(table, used, left)
    labels = next((own.columns.to_flat_index() for own in matrices.values()), None)
    labels = pd.Index(list(formulas)) if responses[1:] else labels
    if labels is None and not by:
        raise OptionError(
            'There is only one fit to make. Name the groups, as in by="analyte", or several '
            "responses, as in a + b ~ x or by a 2-D matrix, or use ps.fit."
        )
    read = replace(plans[0], roles={n: "bare" for n in (*used, *by) if n not in matrices})
    source = table if read.roles else open_table({"rows": matrices[left[0]].index})
    chunks = split_table(read, source, responses[0].weights, clusters)
    chunks = chunks.map(partial(_with_matrices, table, matrices)) if matrices else chunks
    return Models(
        responses,
        labels,
        right,
        plans,
        frozenset(matrices),
        group_rows(chunks, by, words),
        [name for name in table.header if name in words or name in plans[0].roles],
        frozenset([*by, *left, *_words(weights)]) - _words(*clusters),
        {name: table.unit(name) for name in used},
    )


def _words(*given: Any) -> set[str]:
    """Return the names that a formula or some options may read."""
    words: set[str] = set()
    for own in given:
        if isinstance(own, str):
            words |= {own, *mentions(own)[0]}
        elif isinstance(own, Sigma):
            words |= _words(own.x, *own.y.values() if isinstance(own.y, Mapping) else [own.y])
    return words


class _Resolved(Sigma):
    """What was given for the whole table is checked and copied once, and not for every fit."""

    def resolved(self, plan: Plan, table: InputTable) -> Sigma:
        return self


def _own_sigma(sigma: Sigma, label: str, responses: Collection[str]) -> Sigma:
    """Leave out the uncertainties of the other responses."""
    if len(responses) < 2 or not isinstance(sigma.y, Mapping):
        return sigma
    if label in sigma.y and np.ndim(sigma.y[label]):
        raise OptionError(f"Make the uncertainties of {label!r} a column, and name it in sigma=.")
    return Sigma({k: own for k, own in sigma.y.items() if k == label or k not in responses})


def _matrices(table: InputTable, used: list[str], left: list[str]) -> dict[str, pd.DataFrame]:
    """Return the matrices, the response's first. Without that one, the rest are refused later."""
    if all(table.matrix(name) is None for name in left):
        return {}
    found = {n: m for n in dict.fromkeys([*left, *used]) if (m := table.matrix(n)) is not None}
    name, first = next(iter(found.items()))
    if not first.columns.is_unique or first.columns.empty:
        raise DataError(f"{name!r} needs columns, each with a name of its own.")
    return {n: m for n, m in found.items() if n in left or m.shape[1] != 1}


def _with_matrices(table: InputTable, matrices: Mapping[str, pd.DataFrame], chunk: Chunk) -> Chunk:
    size, widths = len(chunk.index), [matrix.shape[1] for matrix in matrices.values()]
    for name, matrix in matrices.items():
        if matrix.shape != (size, widths[0]):
            cure = " Transpose it with .T." * (matrix.shape[1] == size)
            raise DataError(
                f"{name!r} has shape {matrix.shape}, and needs a row for each of the table's "
                f"{size:,} rows and a column for each response.{cure}"
            )
        given = table.fetch(table.header.index(name))
        labelled = table.labelled and isinstance(given, pd.DataFrame)
        if labelled and not given.index.equals(chunk.index):
            raise DataError(f"{name!r} has another index than the Series. Give them the same one.")
    return chunk._replace(columns=chunk.columns | {n: m.to_numpy() for n, m in matrices.items()})


def _column(place: int, chunk: Chunk) -> Chunk:
    """Put one of its columns in the place of each matrix."""
    own = {key: values[:, place] for key, values in chunk.columns.items() if values.ndim == 2}
    return chunk._replace(columns=chunk.columns | own)
