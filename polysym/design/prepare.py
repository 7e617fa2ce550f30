"""Binding a formula to its data, be they a table, a file or a Dask frame.

    text and header -> Plan -> passes over the rows -> levels and Layout -> columns -> Spec

One pass is enough unless the model must first learn a clock, an aggregate or knots. The steps
that need patsy or SymPy are cached, so a repeated fit only looks at its rows.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate, count
from numbers import Integral
from typing import Any

from polysym.algebra.expression import Expression, Number, Variable, variables
from polysym.design.passes.census import CLUSTERS, Census, decide_clocks, describe_inputs, levels_of
from polysym.design.passes.checks import check_comparisons, check_units
from polysym.design.passes.derive import WEIGHED, Encoder, derive, keys_of, layout_for
from polysym.design.passes.learn import Known, at_first, with_answers, with_clocks
from polysym.design.passes.partitions import open_formula, read_partition, settle_text, split_table
from polysym.design.passes.survey import Look, combine_looks, look
from polysym.design.positions import positions_of
from polysym.design.rows import Design, MemoryRows, Rows, Survey
from polysym.errors import DataError, FormulaError, OptionError, PolysymError, advice, hint, listing
from polysym.formula import limits, requirements
from polysym.formula.coding import code_columns, crossed_factors
from polysym.formula.evaluate import is_logical
from polysym.formula.plan import Plan
from polysym.formula.spec import Input, Level, Spec
from polysym.io.convert import describe_clock
from polysym.io.parts import Parts, Streamed, StreamedRows, Whole
from polysym.io.tables import Table, is_file


def prepare(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    cluster: Any = None,
    env: Mapping[str, Any] | None = None,
    check_support: bool = True,
    full_rank: bool = True,
) -> Design:
    """Read a formula and its rows. `check_support` refuses too few rows or distinct values.

    Without `full_rank` a model is spared that, and keeps the powers of two-valued columns.

    >>> prepare("y ~ x + x^2", {"x": [1, 2, 3, None], "y": [2, 3, 7, 9]}).spec.labels
    ['Intercept', 'x', 'I(x ** 2)']
    """
    plan, table = open_model(formula, data, weights, cluster, env)
    degree = checked_degree(degree)
    pieces = split_table(plan, table, weights, cluster)
    units = {name: unit for name in plan.roles if (unit := table.unit(name)) is not None}
    check_units(plan, units)
    design = bind(plan, pieces, degree, env, check_support, full_rank)
    return _with_units(design, units) if units else design


def _with_units(design: Design, units: Mapping[str, str]) -> Design:
    spec = design.spec
    inputs = tuple(replace(column, unit=units.get(column.name)) for column in spec.inputs)
    notes = [f"{name} is in {unit}." for name, unit in units.items() if unit]
    return replace(design, spec=replace(spec, inputs=inputs, notes=(*spec.notes, *notes)))


def open_model(
    formula: str, data: Any, weights: Any, cluster: Any, env: Mapping[str, Any] | None
) -> tuple[Plan, Table]:
    """Read a formula that is to be fitted against a table's header."""
    plan, table = open_formula(formula, data, weights, cluster, env)
    if plan.formula.response is None:
        raise FormulaError(
            f"The formula needs a response and a ~, as in 'y ~ {formula.strip('~ ') or 'x'}'."
        )
    return plan, table


def opened(data: Any) -> Any:
    """Return the data in a form that can be prepared many times, with a file parsed once."""
    if not is_file(data):
        return data
    from polysym.io import files

    return data if isinstance(data, files.FileTable) else files.open_table(data)


def checked_degree(degree: Any) -> int | None:
    if degree is None:
        return None
    if isinstance(degree, bool) or not isinstance(degree, Integral) or degree < 0:
        raise OptionError(f"degree={degree!r} must be a whole number, 0 or more.")
    limits.check_degree(int(degree), "The model")
    return int(degree)


def bind(
    plan: Plan,
    pieces: Parts,
    degree: int | None,
    env: Mapping[str, Any] | None,
    check_support: bool,
    full_rank: bool = True,
) -> Design:
    """Survey the pieces of a table, and fix the model's columns."""
    if degree is None and plan.formula.stray_minus:
        raise FormulaError(plan.formula.stray_minus)
    functions = {name: env[name] for name in plan.functions} if env else {}
    known = at_first(plan, degree, functions)
    try:
        surveyed = _survey(known, pieces, {})
    except PolysymError:
        # Each piece judged its text alone, and a run of codes such as "12" may have misled it.
        if isinstance(pieces, Whole) or not (settled := settle_text(plan, pieces)):
            raise
    else:
        return _design(*surveyed, check_support, full_rank)
    return _design(*_survey(known, pieces, settled), check_support, full_rank)


def _survey(known: Known, pieces: Parts, settled: Mapping[str, Any]) -> tuple[Known, Parts, Look]:
    """Go over the rows until there is nothing more to learn, and they have been profiled."""
    plan = known.plan
    parts = pieces.map(partial(read_partition, plan, settled))
    while True:
        parts = parts.map(partial(derive, known))
        found = parts.reduce(partial(look, known), combine_looks)
        if not any(found.sizes):
            raise _no_rows(found)
        if found.profile:
            return known, parts, found
        if found.answers:
            known = with_answers(known, found.answers)
        else:
            known = with_clocks(known, decide_clocks(found.census, plan.roles, plan.together))


def _design(
    known: Known, parts: Parts, found: Look, check_support: bool, full_rank: bool
) -> Design:
    plan, census, profile = known.plan, found.census, found.profile
    assert profile is not None
    inputs, nobs = describe_inputs(census, plan.roles, known.clocks), profile.rows
    check_comparisons(plan.lessons, inputs)
    if plan.weight_lessons:  # the weights may name a level in order to drop it
        every = [
            Input(c.name, c.levels and tuple(census[c.name].levels or ()), c.clock) for c in inputs
        ]
        check_comparisons(plan.weight_lessons, every)
    layout = layout_for(known, census)
    keys = keys_of(layout, census)
    categories: dict[Any, tuple[Level, ...]] = {c.name: c.levels for c in inputs if c.levels}
    for key, factor in zip(keys.factors, layout.factors, strict=True):
        if key not in categories:
            categories[key] = _computed_levels(factor, levels_of(census[key]), census)
    if CLUSTERS in census:
        categories[CLUSTERS] = _clusters(census)
    codes = {key: dict(zip(own, count())) for key, own in categories.items()}

    levels = tuple([categories[key] for key in keys.factors])
    distinct = [profile.distinct[key] for key in keys.atoms]
    two_valued = frozenset(
        [atom for atom, seen in enumerate(distinct) if len(seen) == 2 and full_rank]
    )
    crossed, cells = [codes[keys.factors[f]] for f in crossed_factors(layout)], None
    if profile.cells and len(profile.cells) < math.prod(map(len, crossed)):
        cells = frozenset(tuple(map(dict.__getitem__, crossed, cell)) for cell in profile.cells)
    coded = code_columns(layout, levels, two_valued, cells, repr(levels))
    if check_support and full_rank:
        requirements.check_identifiers([c for c in inputs if plan.roles[c.name] == "bare"], nobs)
        requirements.check_values(coded.demands, distinct, layout.atom_labels, nobs)
        requirements.check_rows(coded.columns, nobs, found.total - nobs)

    clocks = [describe_clock(c.name, c.clock) for c in inputs if c.clock]
    response = plan.formula.response
    spec = Spec(
        plan.text,
        layout.response or Number(0.0),
        response.label if response else "",
        inputs,
        layout.atoms,
        coded.factors,
        coded.columns,
        known.weights,
        plan.weights_text or "weights" if WEIGHED in census else None,
        (*plan.formula.notes, *coded.notes, *clocks),
        known.functions,
        coded.empty_cells,
    )
    numbers = profile.numbers
    survey = Survey(
        nobs,
        found.incomplete,
        found.total - found.incomplete - nobs,
        {name: numbers[name][:2] for name in plan.roles if name in numbers},
        {name: numbers[name][2] for name in plan.roles if name in numbers},
        tuple([numbers[key][:2] for key in keys.atoms]),
        numbers[keys.response][:2] if response else (0.0, 0.0),
        profile.log_weight_sum,
        len(codes[CLUSTERS]) if CLUSTERS in codes else None,
    )
    encoder = Encoder(list(plan.roles), keys, codes, [0, *accumulate(found.sizes)])
    blocks, positions = parts.map(encoder.encode), positions_of(parts)
    if isinstance(blocks, Streamed):
        rows: Rows = StreamedRows(blocks, nobs, len(profile.sample))
    else:
        block, index = blocks.part
        rows = MemoryRows([block], index)
        if len(profile.positions) == nobs:
            return Design(spec, survey, rows, block, positions)
    sample = encoder.block(profile.sample, len(profile.positions))
    return Design(spec, survey, rows, sample, positions)


def _computed_levels(
    factor: Expression, values: tuple[Any, ...], census: Census
) -> tuple[Level, ...]:
    """Give a factor's values, which were worked out as floats, the type of their source."""
    kinds = {census[name].kind for name in variables(factor)}
    if is_logical(factor) or (kinds == {"bool"} and isinstance(factor, Variable)):
        return tuple(map(bool, values))
    whole = kinds == {"integer"} and not any(value % 1 for value in values)
    return tuple(map(int, values)) if whole else values


def _clusters(census: Census) -> tuple[Level, ...]:
    labels = levels_of(census[CLUSTERS]._replace(ordered=True))
    if len(labels) < 2:
        raise DataError(
            "Clustered errors need at least 2 clusters, but every fitted row is in "
            + advice(
                "{}. Cluster by another column, or use {}.", listing(labels), hint("cov", "HC3")
            )
        )
    return labels


def _no_rows(found: Look) -> DataError:
    if not found.total:
        return DataError("The table has no rows. Check the filter or the file that made it.")
    if found.incomplete < found.total or not found.gaps:
        return DataError("The weights are zero in every complete row. Make some positive.")
    worst = [
        f"{repr(name) if isinstance(name, str) else f'the {name[0]}'} in {gaps:,}"
        for name, gaps in found.gaps.most_common(5)
    ]
    return DataError(
        f"No rows are complete: of {found.total:,}, values are missing from {', '.join(worst)}. "
        "Fill them in, or leave those columns out."
    )
