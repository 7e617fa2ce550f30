"""From a partition's columns to its weights, atoms and factors, and then to a `Block`.

What is worked out joins the partition as more columns. Categories keep the partition's own codes
until all the levels are known, so the rows can be surveyed as they are first read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable
from polysym.design.encoding import encode_column
from polysym.design.mixture import closed
from polysym.design.passes.checks import EncodedRows, check_weights
from polysym.design.passes.partitions import EXTRAS, WEIGHTS, Y_SIGMA, Partition, absorbed_columns
from polysym.design.passes.singletons import singletons
from polysym.design.passes.transforms import TransformState
from polysym.design.rows import CLUSTER_WAYS, X_SIGMA, Block
from polysym.design.sigma import check_sigma
from polysym.errors import DataError
from polysym.formula.evaluate import Scope
from polysym.formula.layout import TermLayout
from polysym.formula.spec import Input, Level
from polysym.io.columns import TEMPORAL, TypedColumn, measure

CHECKED_WEIGHTS: Any = ("checked",)  # the key of the weights once they are checked and none is zero


class ColumnKeys(NamedTuple):
    """Where a layout's values stand among a partition's columns."""

    atoms: list[Any]
    factors: list[Any]
    response: Any


def keys_of(layout: TermLayout, kinds: Mapping[Any, Any]) -> ColumnKeys:
    """Find a layout's columns, given a partition's columns or their summaries."""
    factors: list[Any] = []
    for n, factor in enumerate(layout.factors):
        own = type(factor) is Variable and kinds[factor.name].kind == "category"
        factors.append(_key(factor) if own else (layout.factor_labels[n], factor))
    return ColumnKeys(list(map(_key, layout.atoms)), factors, _key(layout.response))


def _key(expression: Expression | None) -> Any:
    return expression.name if type(expression) is Variable else expression


def layout_for(state: TransformState, kinds: Mapping[Any, Any]) -> TermLayout:
    names = [name for name in state.plan.roles if kinds[name].kind in ("category", "bool")]
    return state.layout(frozenset(names))


def awaits_clocks(part: Partition) -> bool:
    return not {raw.kind for raw in part.columns.values()}.isdisjoint(TEMPORAL)


def local_view(state: TransformState, part: Partition) -> EncodedRows:
    """Return what evaluates expressions on a partition, in its own codes."""
    plan, columns = state.plan, part.columns
    values = {name: columns[name].values for name in plan.roles}
    inputs: tuple[Input, ...] = ()
    if plan.transforms or plan.weight_transforms:  # only a comparison with text looks at the levels
        inputs = tuple(Input(name, tuple(columns[name].labels)) for name in plan.roles)
    return EncodedRows(values, part.index, Scope(inputs, state.functions))


def derive(state: TransformState, part: Partition) -> Partition:
    """Work out whatever more the transforms learnt so far allow."""
    if not len(part.index):
        return part
    if awaits_clocks(part):
        if not state.clocks:
            return part
        counted = {
            name: TypedColumn("number", encode_column(Input(name, None, clock), raw, part.index))
            for name, raw in part.columns.items()
            if (clock := state.clocks.get(name))
        }
        part = replace(part, columns=part.columns | counted)
    if state.blends:
        part = replace(
            part, columns=closed([blend.mixture for blend in state.blends], part.columns)
        )
    if state.weights_known and CHECKED_WEIGHTS not in part.columns:
        part = _with_weights(state, part)
    if state.weights_known and state.plan.formula.absorbed:
        part = _without_singletons(state, part)
    if state.requests or not len(part.index):
        return part
    return _with_atoms(state, part)


def _with_weights(state: TransformState, part: Partition) -> Partition:
    columns = dict(part.columns)
    if state.plan.stated:
        rows = local_view(state, part)
        for key, own in ((Y_SIGMA, state.weights), ((X_SIGMA,), state.x_sigma)):
            if own:
                columns[key] = TypedColumn("number", rows.finite(own, "sigma="))
            if key in columns:
                check_sigma(columns[key].values, part.index, may_be_zero=key != Y_SIGMA)
        weights = columns.pop(Y_SIGMA).values ** -2.0
    elif expression := state.weights:
        weights = local_view(state, part).weights(expression, state.plan.weights_text)
    elif WEIGHTS in columns:
        weights = check_weights(columns.pop(WEIGHTS).values, part.index)
    else:
        return part
    part = replace(part, columns=columns | {CHECKED_WEIGHTS: TypedColumn("number", weights)})
    return part if weights.all() else part.keep(weights > 0)


def _without_singletons(state: TransformState, part: Partition) -> Partition:
    """With absorbed effects there is one partition, so it can tell which rows are alone."""
    alone = singletons([part.columns[key].values for key in absorbed_columns(state.plan)])
    return part if alone is None else replace(part.keep(~alone), singletons=int(alone.sum()))


def _with_atoms(state: TransformState, part: Partition) -> Partition:
    columns, rows = dict(part.columns), local_view(state, part)
    for name in state.plan.roles:
        raw = columns[name]
        if raw.kind != "category":
            raw.extent = raw.extent or measure(raw.values)
            if not raw.extent.finite:
                rows.finite(Variable(name), name)
    layout, response = layout_for(state, columns), state.plan.formula.response
    keys = keys_of(layout, columns)
    for key in keys.factors:
        if key not in columns:
            codes, labels = pd.factorize(rows.finite(key[1], key[0]))
            columns[key] = TypedColumn("category", codes, labels=labels.tolist())
    numbers = dict(zip(keys.atoms, layout.atom_labels, strict=True))
    if response:
        numbers.setdefault(keys.response, response.label)
    wanted = [key for key in numbers if key not in columns]
    for key, values in zip(wanted, rows.evaluate(*wanted), strict=True):
        if not (extent := measure(values)).finite:
            rows.finite(key, numbers[key], values)
        columns[key] = TypedColumn("number", values, None, extent)
    return replace(part, columns=columns)


class Encoder(NamedTuple):
    """Makes blocks, with the codes and row numbers of the whole fit."""

    names: Sequence[str]
    keys: ColumnKeys
    codes: Mapping[Any, Mapping[Level, int]]  # of each category's levels
    starts: Sequence[int]  # of each partition, and then the count of rows
    clusters: Sequence[Any]
    absorbed: Sequence[Any]

    def encode(self, part: Partition) -> tuple[Block, pd.Index] | None:
        start, size = self.starts[part.number], len(part.index)
        if size != self.starts[part.number + 1] - start:
            raise DataError(
                "The rows have changed since they were first read. Fit again, on data that "
                "stay the same: .persist() holds a Dask frame still."
            )
        return (self.block(part.columns, size, start), part.index) if size else None

    def block(self, columns: Mapping[Any, TypedColumn], size: int, start: int = 0) -> Block:
        values = {key: raw.values for key, raw in columns.items()}
        for key, codes in self.codes.items():
            labels = columns[key].labels
            lookup = np.fromiter(map(codes.get, labels, repeat(-1)), np.intp, len(labels))
            if (lookup != np.arange(len(labels))).any():
                values[key] = lookup[values[key]]
        return Block(
            size,
            {name: values[name] for name in self.names},
            tuple([values[key] for key in self.keys.atoms]),
            tuple([values[key] for key in self.keys.factors]),
            values.get(self.keys.response),
            values.get(CHECKED_WEIGHTS),
            {way: values[key] for way, key in zip(CLUSTER_WAYS, self.clusters, strict=False)}
            | {key[0]: values[key] for key in EXTRAS if key in values},
            start,
            tuple([values[key] for key in self.absorbed]),
        )
