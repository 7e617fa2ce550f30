"""From a partition's columns to its weights, atoms and factors, and then to a `Block`.

What is worked out joins the partition as more columns. Categories keep the partition's own codes
until all the levels are known, so the rows can be surveyed as they are first read.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable
from polysym.design.census import CLUSTERS, WEIGHTS, Partition
from polysym.design.checks import Encoded, check_weights, require_finite, weigh
from polysym.design.columns import TEMPORAL, Raw, measure
from polysym.design.convert import encode_column
from polysym.design.evaluate import Scope, evaluate
from polysym.design.layout import Layout
from polysym.design.learn import Known
from polysym.design.rows import Block
from polysym.design.spec import Input, Level
from polysym.errors import DataError

WEIGHED: Any = ("weighed",)  # the key of the weights once they are checked and none is zero


class Keys(NamedTuple):
    """Where a layout's values stand among a partition's columns."""

    atoms: list[Any]
    factors: list[Any]
    response: Any


def keys_of(layout: Layout, kinds: Mapping[Any, Any]) -> Keys:
    """Find a layout's columns, given a partition's columns or a census."""
    factors = [
        factor.name
        if type(factor) is Variable and kinds[factor.name].kind == "category"
        else (label, factor)
        for factor, label in zip(layout.factors, layout.factor_labels, strict=True)
    ]
    return Keys(list(map(_key, layout.atoms)), factors, _key(layout.response))


def _key(expression: Expression | None) -> Any:
    return expression.name if type(expression) is Variable else expression


def layout_for(known: Known, kinds: Mapping[Any, Any]) -> Layout:
    names = [name for name in known.plan.roles if kinds[name].kind in ("category", "bool")]
    return known.layout(frozenset(names))


def awaits_clocks(part: Partition) -> bool:
    return any(raw.kind in TEMPORAL for raw in part.columns.values())


def local_view(known: Known, part: Partition) -> tuple[Encoded, Scope]:
    """Return what evaluates expressions on a partition, in its own codes."""
    plan, columns = known.plan, part.columns
    rows = Encoded({name: columns[name].values for name in plan.roles}, part.index)
    compared = [name for name, role in plan.roles.items() if role != "category"]
    if not (plan.lessons or plan.weight_lessons):
        compared = []
    inputs = tuple([Input(name, tuple(columns[name].labels)) for name in compared])
    return rows, Scope(inputs, known.functions)


def derive(known: Known, part: Partition) -> Partition:
    """Work out whatever more the things known allow."""
    if not len(part.index):
        return part
    if awaits_clocks(part):
        if not known.clocks:
            return part
        counted = {
            name: Raw("number", encode_column(Input(name, None, clock), raw, part.index))
            for name, raw in part.columns.items()
            if (clock := known.clocks.get(name))
        }
        part = part.having(part.columns | counted)
    if known.weighable and WEIGHED not in part.columns:
        part = _weighed(known, part)
    if known.asks or not len(part.index):
        return part
    return _laid_out(known, part)


def _weighed(known: Known, part: Partition) -> Partition:
    columns = dict(part.columns)
    if expression := known.weights:
        weights = weigh(expression, known.plan.weights_text or "", *local_view(known, part))
    elif WEIGHTS in columns:
        weights = check_weights(columns.pop(WEIGHTS).values, part.index)
    else:
        return part
    part = part.having(columns | {WEIGHED: Raw("number", weights)})
    return part if weights.all() else part.keep(weights > 0)


def _laid_out(known: Known, part: Partition) -> Partition:
    rows, scope = local_view(known, part)
    columns, size = dict(part.columns), len(part.index)

    def measured(raw: Raw, label: str, expression: Expression) -> Raw:
        raw.extent = raw.extent or measure(raw.values)
        if not raw.extent.finite:
            require_finite(raw.values, label, expression, rows)
        return raw

    for name in known.plan.roles:
        raw = columns[name]
        if raw.kind != "category" and not (raw.extent and raw.extent.finite):
            measured(raw, name, Variable(name))
    layout, response = layout_for(known, columns), known.plan.formula.response
    keys = keys_of(layout, columns)
    for key in keys.factors:
        if key not in columns:
            label, factor = key
            values = require_finite(evaluate(factor, rows.inputs, scope, size), label, factor, rows)
            codes, labels = pd.factorize(values)
            columns[key] = Raw("category", codes, labels=labels.tolist())
    numeric = list(zip(keys.atoms, layout.atom_labels, strict=True))
    for key, label in [*numeric, (keys.response, response.label)] if response else numeric:
        if key not in columns:
            values = evaluate(key, rows.inputs, scope, size)
            columns[key] = measured(Raw("number", values), label, key)
    return part.having(columns)


class Encoder(NamedTuple):
    """Makes blocks, with the codes and row numbers of the whole fit."""

    names: Sequence[str]
    keys: Keys
    codes: Mapping[Any, Mapping[Level, int]]  # of each category's levels
    starts: Sequence[int]  # of each partition, and then the count of rows

    def __call__(self, part: Partition) -> tuple[Block, pd.Index] | None:
        start, size = self.starts[part.number], len(part.index)
        if size != self.starts[part.number + 1] - start:
            raise DataError(
                "The rows have changed since they were first read. Fit again, on data that "
                "stay the same: .persist() holds a Dask frame still."
            )
        return (self.block(part.columns, size, start), part.index) if size else None

    def block(self, columns: Mapping[Any, Raw], size: int, start: int = 0) -> Block:
        values = {key: raw.values for key, raw in columns.items()}
        for key, codes in self.codes.items():
            lookup = [codes.get(label, -1) for label in columns[key].labels]
            if lookup != list(range(len(lookup))):
                values[key] = np.array(lookup, dtype=np.intp)[values[key]]
        return Block(
            size,
            {name: values[name] for name in self.names},
            tuple([values[key] for key in self.keys.atoms]),
            tuple([values[key] for key in self.keys.factors]),
            values.get(self.keys.response),
            values.get(WEIGHED),
            values.get(CLUSTERS),
            start,
        )
