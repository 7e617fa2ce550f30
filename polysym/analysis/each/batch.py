"""The least-squares fits that can share their passes over the rows, and their numbers.

They are those whose formula learns nothing from the rows, so that one encoding serves every group.
"""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, UserCall, Variable, variables, walk
from polysym.algebra.monomial import degree
from polysym.analysis.each.clocks import GroupClocks
from polysym.analysis.each.numbers import Numbers, conventions_of, of_clock, statistics_of
from polysym.analysis.prediction import limit_columns, spread_over
from polysym.basis.layout import lay_out
from polysym.design.each import Models
from polysym.design.groups import GROUP, GroupTable, between
from polysym.design.mixture import ROUNDED
from polysym.design.passes.checks import check_units
from polysym.design.passes.partitions import WEIGHTS, Y_SIGMA, open_formula
from polysym.design.prepare import bind, checked_degree
from polysym.design.replay import NewRows, encode
from polysym.design.rows import Design, Rows
from polysym.design.sigma import Sigma
from polysym.errors import DataError, PolysymError
from polysym.estimators.least_squares.batch import solution_of
from polysym.formula.evaluate import evaluate
from polysym.formula.plan import Plan
from polysym.formula.spec import Spec
from polysym.inference.covariances import checked_covariance
from polysym.io.columns import read_column
from polysym.io.parts import Chunk, Parts
from polysym.io.progress import progress
from polysym.io.tables import InputTable
from polysym.solve.batch import OBSERVED, Solved, can_batch, solve_batch
from polysym.solve.reduction import by_row
from polysym.solve.runs import GROUPS, Runs

_OPTIONS = frozenset(["degree", "cov", "env"])
_BESIDE = "(weights)"  # the name of an array of them, as a column
_NAMED = dict.fromkeys([WEIGHTS, Y_SIGMA], _BESIDE)
_LOT = 2**20  # responses in memory that are fitted at a time, so that the work stays in the cache
_FEWEST = 32  # groups that are worth a batch of their own

Answers = tuple[dict[str, Any], np.ndarray]  # columns by row and response, and where they hold


class FitBatch(NamedTuple):
    """The fits of consecutive groups."""

    numbers: Numbers  # by the models' numbers
    spec: Spec
    first: int  # group
    solved: Solved
    clocks: GroupClocks | None
    robust: bool

    def predict(self, table: InputTable, groups: np.ndarray, anywhere: bool) -> Answers:
        """Unless it may be `anywhere`, a row is known only if it is plainly inside the data."""
        _, values, outside = self._at(table, groups, False)
        return {"fit": values}, self.solved.settled[groups] & (anywhere | (outside == 0))

    def intervals(self, table: InputTable, groups: np.ndarray, alpha: float) -> Answers:
        (rows, values, outside), found = self._at(table, groups, True), self.solved
        known = found.settled[groups] & rows.complete[:, None] & ~np.isnan(outside)
        if self.robust or not known.any():
            return {}, np.zeros_like(known)
        df, runs = (found.nobs - len(found.inverse))[groups], Runs(rows.block)
        with np.errstate(all="ignore"):
            df, scale = (np.inf, 1.0) if self.spec.sigma else (df, found.ssr[groups] / df)
            leverage = found.leverage(runs, found.basis.products(runs))
            errors = np.sqrt(spread_over(leverage, rows.complete) * scale)
            if rows.block.weights is not None:
                scale = scale / spread_over(rows.block.weights, rows.complete)[:, None]
            limits = limit_columns(values, errors, scale, df, alpha)
        return limits | {"extrapolated": outside}, known

    def _at(self, table: InputTable, groups: np.ndarray, weights: bool) -> tuple[NewRows, Any, Any]:
        """Return the rows, given by group; their values; and 1 if outside, or NaN if unsure."""
        if (clocks := self.clocks) and clocks.column.name in table.header:
            name, fetch = clocks.column.name, table.fetch
            given, index = table.columns([name])
            counted = {table.header.index(name): clocks.numbers(given[name], groups, index)}
            table = replace(table, fetch=lambda k: counted[k] if k in counted else fetch(k))
        rows, found = encode(self.spec, table, weights=weights), self.solved
        block = replace(rows.block, extras={GROUPS: (own := groups[rows.complete])})
        values, outside = np.full((2, block.size, found.settled.shape[1]), np.nan)
        if not self.spec.factors and [type(atom) for atom in self.spec.atoms] == [Variable]:
            (low, high), x = found.basis.ranges[0][:, own], block.atoms[0][:, None]
            whole = (found.nobs == found.basis.sizes)[own]
            outside[:] = np.where(whole, (x < low) | (x > high), np.nan)
        if block.size:
            with np.errstate(all="ignore"):
                values = by_row(block, len(found.inverse), found.fitted).T
        spread = spread_over(values, rows.complete), spread_over(outside, rows.complete, 0)
        return replace(rows, block=block), *spread


def batches(models: Models, options: Mapping[str, Any]) -> Iterator[FitBatch]:
    """Yield all the fits that can be settled together."""
    cov, weights = checked_covariance(options.get("cov")), models.responses[0].weights
    if options.keys() - _OPTIONS or isinstance(options.get("degree"), str) or not cov.independent:
        return
    stated, groups = isinstance(weights, Sigma), models.groups
    alike = all(_learns_nothing(p) and p.weights == models.plans[0].weights for p in models.plans)
    responses = [name for own in models.responses for name in variables(own.expression)]
    if not (alike and groups.numeric.issuperset(responses)):
        return
    if stated and (cov.robust or weights.x is not None):
        return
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

    def bound(own: Parts) -> Design:
        degree = checked_degree(options.get("degree"))
        return bind(plan, table, own, degree, options.get("env"), False)[0]

    def among(first: int, stop: int) -> Iterator[FitBatch]:
        lots = math.ceil(groups.sizes[first:stop].sum() * models.per_group / _LOT)
        middle = first + int((stop - first) * (lots // 2 / lots or 0.5))  # so that lots are full
        own = chunks.map(partial(between, first, stop))
        halves, clocks = chain(among(first, middle), among(middle, stop)), None
        divisible = groups.in_memory and stop - first > _FEWEST
        if divisible and lots > 1:
            yield from halves
            return
        try:
            design = bound(own)
            if len(timed := [column for column in design.spec.inputs if column.clock]) == 1:
                clocks = GroupClocks(timed[0], plan, responses, own, range(first, stop))
                design = bound(own := own.map(clocks.counted))
        except PolysymError as error:
            # A value that cannot be used is narrowed down to a few groups, to be fitted alone.
            yield from halves if divisible and isinstance(error, DataError) else ()
            return
        if _is_shared(design.spec, groups.numeric | {clocks and clocks.column.name}):
            yield from _batch(models, design, own, range(first, stop), cov, clocks)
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


def _is_shared(spec: Spec, numeric: Set[Any]) -> bool:
    """Each group would read numbers that are text in its own way."""
    known = {_NAMED.get(key, key) for key in numeric}
    plain = all(column.levels or column.name in known for column in spec.inputs)
    return plain and not (spec.empty_cells or spec.mixtures) and can_batch(lay_out(spec.columns))


def _batch(
    models: Models, design: Design, chunks: Parts, lot: range, cov: Any, clocks: GroupClocks | None
) -> Iterator[FitBatch]:
    spec, expressions = design.spec, [own.expression for own in models.responses]
    rows = Rows(chunks.map(partial(_block, spec, expressions, lot.start)))
    with np.errstate(all="ignore"):
        found = solve_batch(lay_out(spec.columns), rows, len(lot), cov.robust)
        sure = ~models.groups.keyless[lot.start : lot.stop] & (clocks.sure if clocks else True)
        found.settled[:] &= sure[:, None] & np.logical_not(_may_blend(spec, found))
    solution, estimates, errors = solution_of(replace(design, rows=rows), found, cov)
    if not len(places := np.flatnonzero(found.settled)):
        return
    frame = partial(pd.DataFrame, index=lot.start * models.per_group + places, copy=False)
    by_term = (frame(own.T, columns=spec.labels) for own in (estimates, errors, estimates / errors))
    conventions = conventions_of(spec)
    if clocks and any(column.name == clocks.column.name for column in spec.predictors):
        each = pd.DataFrame(of_clock(clocks.column.name, clock) for clock in clocks.clocks)
        conventions |= each.take(clocks.codes[places // models.per_group]).to_dict("list")
    by_name = map(frame, [statistics_of(solution), {"df": solution.df_tests}, conventions])
    yield FitBatch(Numbers(*by_term, *by_name), spec, lot.start, found, clocks, cov.robust)


def _may_blend(spec: Spec, found: Solved) -> Any:
    """Flag the fits whose variables may be a mixture's, which would change its shares or terms."""
    layout = found.basis.layout
    if "Intercept" in spec.labels and not spec.expansion:
        return False
    linear = sum(degree(monomial) < 2 for _, monomial in layout.products)
    close, inverse = 0, found.of_products
    for atom, (low, high) in found.basis.ranges.items():
        if (place := layout.positions.get(((), ((atom, 1),)))) is not None:
            # Its scatter about the other variables is at most that of their sum.
            scatter = inverse[0, 0] / np.linalg.norm(inverse[place, :linear], axis=0)
            close += scatter <= ROUNDED / 2 * (high - low)
    return close > 1


def _with_named_weights(chunk: Chunk) -> Chunk:
    return chunk._replace(columns={_NAMED.get(k, k): own for k, own in chunk.columns.items()})


def _block(spec: Spec, responses: Sequence[Expression], first: int, chunk: Chunk) -> Any:
    """Encode the rows whose predictors are complete, with a column for each response."""
    (_, given, index), names = chunk, tuple(column.name for column in spec.inputs)
    rows = encode(spec, InputTable(names, lambda k: given[names[k]], index), weights=True)
    values, gaps = [], []
    for response in responses:
        inputs = {name: _matrix(name, given[name], index) for name in variables(response)}
        values.append(evaluate(response, inputs, spec))
        gaps.append(reduce(np.logical_or, map(np.isnan, inputs.values())))
    kept = slice(None) if rows.block.size == len(index) else rows.complete
    matrix, gap = (np.vstack([m.T for m in own]).T if own[1:] else own[0] for own in (values, gaps))
    extras = {GROUPS: given[GROUP][kept] - first if first else given[GROUP][kept]}
    block = replace(rows.block, response=matrix[kept], extras=extras)
    if gap.any():  # rows that have no response at all are no part of any fit's range
        block = block.take(np.flatnonzero(used := (observed := ~gap[kept]).any(axis=1)))
        if not (observed := observed[used]).all():
            block = replace(block, extras={**block.extras, OBSERVED: observed})
    return block, index


def _matrix(name: str, given: Any, index: pd.Index) -> np.ndarray:
    plain = isinstance(given, np.ndarray) and given.dtype == float
    values = given if plain else read_column(name, given, "number", index).values
    return values if values.ndim == 2 else values[:, None]
