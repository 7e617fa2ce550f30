"""The least-squares fits that can share their passes over the rows, and their numbers.

They are those whose formula learns nothing from the rows, so that one encoding serves every group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, UserCall, variables, walk
from polysym.analysis.each.numbers import Numbers, statistics_of
from polysym.basis.layout import lay_out
from polysym.design.each import Models
from polysym.design.groups import GROUP, GroupTable, between
from polysym.design.passes.checks import check_units
from polysym.design.passes.partitions import WEIGHTS, Y_SIGMA, open_formula
from polysym.design.prepare import bind, checked_degree
from polysym.design.replay import encode
from polysym.design.rows import Block, Design, Rows
from polysym.design.sigma import Sigma
from polysym.errors import DataError, PolysymError
from polysym.estimators.least_squares.batch import solve_each
from polysym.formula.evaluate import evaluate
from polysym.formula.plan import Plan
from polysym.formula.spec import Spec
from polysym.inference.covariances import checked_covariance
from polysym.io.columns import read_column
from polysym.io.parts import Chunk, Parts
from polysym.io.progress import progress
from polysym.io.tables import InputTable
from polysym.solve.batch import OBSERVED, can_batch
from polysym.solve.runs import GROUPS

_OPTIONS = frozenset(["degree", "cov", "env"])
_BESIDE = "(weights)"  # the name of an array of them, as a column
_LOT = 2**20  # responses in memory that are fitted at a time, so that the work stays in the cache
_FEWEST = 32  # groups that are worth a batch of their own


def batches(models: Models, options: Mapping[str, Any]) -> Iterator[Numbers]:
    """Yield the numbers of all the models that can be settled together, by the models' numbers."""
    cov, weights = checked_covariance(options.get("cov")), models.responses[0].weights
    if options.keys() - _OPTIONS or isinstance(options.get("degree"), str) or not cov.independent:
        return
    stated = isinstance(weights, Sigma)
    if not all(
        _learns_nothing(own) and own.weights == models.plans[0].weights for own in models.plans
    ):
        return
    if stated and (cov.robust or weights.x is not None):
        return
    groups = models.groups
    header, chunks = models.header(models.right, weights), groups.chunks
    if not isinstance(weights.y if stated else weights, str | None):
        header, chunks = [*header, _BESIDE], chunks.map(_with_named_weights)
        weights = Sigma(_BESIDE) if stated else _BESIDE
    try:
        check_units(models.plans[0], {name: u for name, u in models.units.items() if u is not None})
        table = GroupTable(header, chunks, {})
        plan = open_formula(models.right, table, weights, (), options.get("env"))[0]
    except PolysymError:
        return
    if not models.matrices.isdisjoint(plan.roles):
        return

    def among(first: int, stop: int) -> Iterator[Numbers]:
        own, middle = chunks.map(partial(between, first, stop)), (first + stop) // 2
        halves = chain(among(first, middle), among(middle, stop))
        divisible = groups.in_memory and stop - first > _FEWEST
        if divisible and groups.sizes[first:stop].sum() * models.per_group > _LOT:
            yield from halves
            return
        try:
            degree = checked_degree(options.get("degree"))
            design = bind(plan, table, own, degree, options.get("env"), False)[0]
        except PolysymError as error:
            # A value that cannot be used is narrowed down to a few groups, to be fitted alone.
            yield from halves if divisible and isinstance(error, DataError) else ()
            return
        if _is_shared(models, design.spec):
            yield from _numbers(models, design, own, first, stop, cov)
        advance(stop / len(groups.sizes))

    with progress("Fitting together") as advance:
        yield from among(0, len(groups.sizes))


def _learns_nothing(plan: Plan) -> bool:
    formula = plan.formula
    assert formula.response is not None
    return (
        not (formula.absorbed or formula.offset or formula.trials)
        and all(isinstance(node, UserCall) for node in plan.transforms + plan.weight_transforms)
        and not any(isinstance(node, UserCall) for node in walk(formula.response.expression))
        and all(part.kind in ("bare", "number", "category") for part in plan.parts)
        and plan.stepped.isdisjoint(variables(formula.response.expression))
    )


def _is_shared(models: Models, spec: Spec) -> bool:
    """Each group would count dates, and read numbers that are text, in its own way."""
    numbers = [column.name for column in spec.inputs if column.levels is None]
    numbers += [name for own in models.responses for name in variables(own.expression)]
    numeric = {_BESIDE if key in (WEIGHTS, Y_SIGMA) else key for key in models.groups.numeric}
    return numeric.issuperset(numbers) and not spec.empty_cells and can_batch(lay_out(spec.columns))


def _numbers(
    models: Models, design: Design, chunks: Parts, first: int, stop: int, cov: Any
) -> Iterator[Numbers]:
    expressions = [own.expression for own in models.responses]
    rows = Rows(chunks.map(partial(_block, design.spec, expressions, first)))
    wanted = ~models.groups.keyless[first:stop]
    settled, solution, estimates, errors = solve_each(replace(design, rows=rows), wanted, cov)
    index = first * models.per_group + np.flatnonzero(settled)
    frame = partial(pd.DataFrame, index=index, columns=design.spec.labels, copy=False)
    if len(index):
        yield Numbers(
            *(frame(own.T) for own in (estimates, errors, estimates / errors)),
            pd.DataFrame(statistics_of(solution), index),
            pd.DataFrame({"df": solution.df_tests}, index),
        )


def _with_named_weights(chunk: Chunk) -> Chunk:
    named = {
        _BESIDE if key in (WEIGHTS, Y_SIGMA) else key: own for key, own in chunk.columns.items()
    }
    return chunk._replace(columns=named)


def _block(spec: Spec, responses: Sequence[Expression], first: int, chunk: Chunk) -> Any:
    """Encode the rows whose predictors are complete, with a column for each response."""
    _, given, index = chunk
    names = [column.name for column in spec.inputs]
    table = InputTable(tuple(names), lambda k: given[names[k]], index)
    rows = encode(spec, table, weights=True)
    values, gaps = [], []
    for response in responses:
        inputs = {name: _matrix(name, given[name], index) for name in variables(response)}
        values.append(evaluate(response, inputs, spec))
        gaps.append(reduce(np.logical_or, map(np.isnan, inputs.values())))
    kept = slice(None) if rows.block.size == len(index) else rows.complete
    matrix, gap = (np.vstack([m.T for m in own]).T if own[1:] else own[0] for own in (values, gaps))
    extras = {GROUPS: given[GROUP][kept] - first if first else given[GROUP][kept]}
    if gap.any():
        extras[OBSERVED] = ~gap[kept]
    block: Block = replace(rows.block, response=matrix[kept], extras=extras)
    return block, index


def _matrix(name: str, given: Any, index: pd.Index) -> np.ndarray:
    plain = isinstance(given, np.ndarray) and given.dtype == float
    values = given if plain else read_column(name, given, "number", index).values
    return values if values.ndim == 2 else values[:, None]
