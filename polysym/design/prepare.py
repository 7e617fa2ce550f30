"""Binding a formula to its data.

    text and header -> Plan -> census of the rows -> inputs -> learnt constants -> Layout
    -> profile of the rows -> columns -> Spec

The steps that need patsy or SymPy are cached, so a repeated fit only looks at its rows.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from polysym.algebra.expression import Number, Variable
from polysym.design import limits, support
from polysym.design.census import (
    CLUSTERS,
    WEIGHTS,
    Census,
    Partition,
    combine_censuses,
    decide_inputs,
    levels_of,
    take_census,
)
from polysym.design.coding import Levels, code_columns, crossed_factors
from polysym.design.columns import Extent, measure
from polysym.design.convert import describe_clock, recode
from polysym.design.evaluate import Scope, evaluate
from polysym.design.layout import Layout, lay_out
from polysym.design.learn import (
    Encoded,
    learn_constants,
    learn_levels,
    learn_splines,
    require_finite,
)
from polysym.design.partitions import (
    kept_positions,
    no_rows,
    open_formula,
    read_partition,
    weigh_partitions,
)
from polysym.design.plan import Plan
from polysym.design.replay import encode_inputs, factor_codes
from polysym.design.rows import Block, Design, Survey
from polysym.design.spec import Level, Spec
from polysym.design.survey import MemoryRows, Questions, combine_profiles, profile
from polysym.errors import DataError, FormulaError, OptionError, listing


def prepare(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    cluster: Any = None,
    env: Mapping[str, Any] | None = None,
    check_support: bool = True,
) -> Design:
    """Read a formula and its rows. `check_support` refuses too few rows or distinct values.

    >>> prepare("y ~ x + x^2", {"x": [1, 2, 3, None], "y": [2, 3, 7, 9]}).spec.labels
    ['Intercept', 'x', 'I(x ** 2)']
    """
    plan, table = open_formula(formula, data, weights, cluster, env)
    if plan.formula.response is None:
        raise FormulaError(
            f"The formula needs a response and a ~, as in 'y ~ {formula.strip('~ ') or 'x'}'."
        )
    partitions = [read_partition(plan, table, weights, cluster)]
    return bind(plan, partitions, degree, env, check_support)


def bind(
    plan: Plan,
    partitions: Sequence[Partition],
    degree: int | None,
    env: Mapping[str, Any] | None,
    check_support: bool,
) -> Design:
    """Survey the partitions of a table, and fix the model's columns."""
    if degree is not None:
        if isinstance(degree, bool) or not isinstance(degree, Integral) or degree < 0:
            raise OptionError(f"degree={degree!r} must be a whole number, 0 or more.")
        limits.check_degree(degree := int(degree), "The model")
    every = [partition.complete() for partition in partitions]
    total, complete = sum([p.total for p in every]), sum([len(p.index) for p in every])
    if not complete:
        raise no_rows(partitions)
    parts, census = _census(every)
    functions = {name: env[name] for name in plan.functions} if env else {}
    scope = Scope(decide_inputs(census, list(plan.roles), plan.together), functions)
    weights, weight = None, plan.weights
    if weight or WEIGHTS in census:
        every, weights, weight = weigh_partitions(plan, every, scope)
        if sum([len(p.index) for p in every]) < complete:
            parts, census = _census(every)
            inputs = [
                replace(c, levels=c.levels and levels_of(census[c.name])) for c in scope.inputs
            ]
            scope = Scope(tuple(inputs), functions)
    encoded = [encode_inputs(scope.inputs, part) for part in parts]
    extents = list(map(_extents, parts, encoded))
    constants = learn_constants(plan.lessons, encoded, scope)
    categorical = frozenset([n for n in plan.roles if census[n].kind in ("category", "bool")])
    splines = learn_splines(plan, constants, encoded, scope)
    layout = lay_out(plan, degree, categorical, tuple(constants.items()), splines)
    levels = tuple(
        learn_levels(factor, label, encoded, scope, census)
        for factor, label in zip(layout.factors, layout.factor_labels, strict=True)
    )
    clusters = _clusters(census)
    blocks, nobs = [], 0
    for i, part in enumerate(parts):
        own = weights[i] if weights else None
        blocks.append(_block(plan, layout, levels, scope, part, encoded[i], own, clusters, nobs))
        nobs += len(part.index)
    questions = Questions(nobs, layout.enough, crossed_factors(layout))
    found = reduce(
        combine_profiles, [profile(b, questions, e) for b, e in zip(blocks, extents, strict=True)]
    )
    two_valued = frozenset([atom for atom, seen in enumerate(found.distinct) if len(seen) == 2])
    full = not found.cells or len(found.cells) == math.prod(
        len(levels[f]) for f in questions.crossed
    )
    coded = code_columns(layout, levels, two_valued, None if full else found.cells, repr(levels))
    if check_support:
        bare = [c for c in scope.inputs if c.levels and plan.roles[c.name] == "bare"]
        support.check_identifiers(bare, nobs)
        support.check_values(coded.demands, found.distinct, layout.atom_labels, nobs)
        support.check_rows(coded.columns, nobs, total - nobs)
    clocks = [describe_clock(c.name, c.clock) for c in scope.inputs if c.clock]
    response = plan.formula.response
    spec = Spec(
        plan.text,
        layout.response or Number(0.0),
        response.label if response else "",
        scope.inputs,
        layout.atoms,
        coded.factors,
        coded.columns,
        weight,
        None if weights is None else plan.weights_text or "weights",
        (*plan.formula.notes, *coded.notes, *clocks),
        functions,
    )
    survey = Survey(
        nobs,
        total - complete,
        complete - nobs,
        found.ranges,
        found.means,
        found.atom_ranges,
        found.response_range,
        found.log_weight_sum,
        len(clusters) or None,
    )
    index = parts[0].index.append([p.index for p in parts[1:]]) if parts[1:] else parts[0].index
    kept = None if nobs == total else kept_positions(every)
    return Design(spec, survey, MemoryRows(blocks, index), found.sample, kept)


def _census(every: Sequence[Partition]) -> tuple[list[Partition], Census]:
    parts = [part for part in every if len(part.index)]
    if not parts:
        raise DataError("The weights are zero in every complete row. Make some positive.")
    return parts, reduce(combine_censuses, map(take_census, parts))


def _extents(part: Partition, rows: Encoded) -> dict[str, Extent]:
    extents = {}
    for name, values in rows.inputs.items():
        raw = part.columns[name]
        if raw.kind != "category":
            extents[name] = extent = raw.extent or measure(values)
            if not extent.finite:
                require_finite(values, name, Variable(name), rows)
    return extents


def _clusters(census: Census) -> tuple[Level, ...]:
    if CLUSTERS not in census:
        return ()
    labels = levels_of(census[CLUSTERS]._replace(ordered=True))
    if len(labels) < 2:
        raise DataError(
            f"Clustered errors need at least 2 clusters, but every fitted row is in "
            f"{listing(labels)}. Cluster by another column, or use cov='HC3'."
        )
    return labels


def _block(
    plan: Plan,
    layout: Layout,
    levels: Levels,
    scope: Scope,
    part: Partition,
    rows: Encoded,
    weights: np.ndarray | None,
    clusters: Sequence[Level],
    start: int,
) -> Block:
    size = len(part.index)

    def checked(expression: Any, label: str) -> np.ndarray:
        values = evaluate(expression, rows.inputs, scope, size)
        bare = type(expression) is Variable
        return values if bare else require_finite(values, label, expression, rows)

    response, groups = plan.formula.response, None
    if clusters:
        raw = part.columns[CLUSTERS]
        groups = recode("cluster", raw.values, raw.labels, clusters, part.index)
    return Block(
        size,
        rows.inputs,
        tuple(map(checked, layout.atoms, layout.atom_labels)),
        tuple([factor_codes(f, levels[i], rows, scope) for i, f in enumerate(layout.factors)]),
        checked(layout.response, response.label) if response else None,
        weights,
        groups,
        start,
    )
