"""From a partition's columns to its weights, atoms and factors, and then to a `Block`.

What is worked out joins the partition as more columns. Categories keep the partition's own codes
until all the levels are known, so the rows can be surveyed as they are first read.
"""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable
from polysym.design.passes.census import CLUSTERS, WEIGHTS, Partition
from polysym.design.passes.checks import Encoded, check_weights, require_finite, weigh
from polysym.design.passes.learn import Known
from polysym.design.rows import Block
from polysym.errors import DataError
from polysym.formula.evaluate import Scope, evaluate_all
from polysym.formula.layout import Layout
from polysym.formula.spec import Input, Level
from polysym.io.columns import TEMPORAL, Raw, measure
from polysym.io.convert import encode_column

WEIGHED: Any = ("weighed",)  # the key of the weights once they are checked and none is zero


class Keys(NamedTuple):
    """Where a layout's values stand among a partition's columns."""

    atoms: list[Any]
    factors: list[Any]
    response: Any


def keys_of(layout: Layout, kinds: Mapping[Any, Any]) -> Keys:
    """Find a layout's columns, given a partition's columns or a census."""
    factors: list[Any] = []
    for n, factor in enumerate(layout.factors):
        own = type(factor) is Variable and kinds[factor.name].kind == "category"
        factors.append(_key(factor) if own else (layout.factor_labels[n], factor))
    return Keys(list(map(_key, layout.atoms)), factors, _key(layout.response))


def _key(expression: Expression | None) -> Any:
    return expression.name if type(expression) is Variable else expression


def layout_for(known: Known, kinds: Mapping[Any, Any]) -> Layout:
    names = [name for name in known.plan.roles if kinds[name].kind in ("category", "bool")]
    return known.layout(frozenset(names))


def awaits_clocks(part: Partition) -> bool:
    return not {raw.kind for raw in part.columns.values()}.isdisjoint(TEMPORAL)


def local_view(known: Known, part: Partition) -> tuple[Encoded, Scope]:
    """Return what evaluates expressions on a partition, in its own codes."""
    plan, columns = known.plan, part.columns
    rows = Encoded({name: columns[name].values for name in plan.roles}, part.index)
    inputs: tuple[Input, ...] = ()
    if plan.lessons or plan.weight_lessons:  # only a comparison with text looks at the levels
        inputs = tuple(Input(name, tuple(columns[name].labels)) for name in plan.roles)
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
    columns = dict(part.columns)
    for name in known.plan.roles:
        raw = columns[name]
        if raw.kind != "category":
            raw.extent = raw.extent or measure(raw.values)
            if not raw.extent.finite:
                require_finite(raw.values, name, Variable(name), local_view(known, part)[0])
    layout, response = layout_for(known, columns), known.plan.formula.response
    keys = keys_of(layout, columns)
    factors = [key for key in keys.factors if key not in columns]
    numbers = dict(zip(keys.atoms, layout.atom_labels, strict=True))
    if response:
        numbers.setdefault(keys.response, response.label)
    wanted = factors + [(label, key) for key, label in numbers.items() if key not in columns]
    if wanted:
        rows, scope = local_view(known, part)
        computed = evaluate_all([each for _, each in wanted], rows.inputs, scope, len(part.index))
        for n, ((label, expression), values) in enumerate(zip(wanted, computed, strict=True)):
            if not (extent := measure(values)).finite:
                require_finite(values, label, expression, rows)
            if n < len(factors):
                codes, labels = pd.factorize(values)
                columns[label, expression] = Raw("category", codes, labels=labels.tolist())
            else:
                columns[expression] = Raw("number", values, None, extent)
    return part.having(columns)


class Encoder(NamedTuple):
    """Makes blocks, with the codes and row numbers of the whole fit."""

    names: Sequence[str]
    keys: Keys
    codes: Mapping[Any, Mapping[Level, int]]  # of each category's levels
    starts: Sequence[int]  # of each partition, and then the count of rows

    def encode(self, part: Partition) -> tuple[Block, pd.Index] | None:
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
            values.get(WEIGHED),
            {"clusters": values[CLUSTERS]} if CLUSTERS in values else {},
            start,
        )
