"""Binding a formula to its data, be they a table, a file or a Dask frame.

    text and header -> Plan -> passes over the rows -> levels and terms -> columns -> Spec

One pass is enough unless the model must first learn a clock, an aggregate or knots. The steps
that need patsy or SymPy are cached, so a repeated fit only looks at its rows.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, count
from typing import Any

import numpy as np

from polysym.algebra.expression import Call, Expression, Number, Variable, variables
from polysym.design.encoding import describe_clock
from polysym.design.mixture import as_blend, find_mixtures, least_sums
from polysym.design.passes.checks import check_comparisons, check_units
from polysym.design.passes.derive import CHECKED_WEIGHTS, Encoder, derive, keys_of, layout_for
from polysym.design.passes.partitions import (
    Partition,
    absorbed_columns,
    cluster_keys,
    open_formula,
    read_partition,
    split_table,
)
from polysym.design.passes.summaries import ColumnSummaries, ColumnSummary, decide_clocks, levels_of
from polysym.design.passes.survey import PassSummary, combine_passes, summarise_pass
from polysym.design.passes.transforms import (
    TransformState,
    with_clocks,
    with_moments,
    with_requests,
)
from polysym.design.positions import positions_of
from polysym.design.rows import Design, Rows, Survey
from polysym.design.sigma import Sigma
from polysym.errors import (
    DataError,
    FormulaError,
    OptionError,
    PolysymError,
    advice,
    checked_whole,
    hint,
    listing,
)
from polysym.formula import limits, requirements
from polysym.formula.coding import CodedColumns, code_columns, crossed_factors
from polysym.formula.evaluate import is_logical
from polysym.formula.plan import Plan
from polysym.formula.scheffe import Blends, describe_blends
from polysym.formula.source import quote
from polysym.formula.spec import Input, Level, Spec, Uncertainty
from polysym.formula.splines import Unknown
from polysym.io.columns import settle_text
from polysym.io.opening import opened
from polysym.io.parts import InMemory, Parts
from polysym.io.tables import InputTable

_EVENT = "polysym_event"


def prepare(
    formula: str,
    data: Any,
    *,
    degree: int | None = None,
    weights: Any = None,
    clusters: Sequence[Any] = (),
    env: Mapping[str, Any] | None = None,
    check_estimable: bool = True,
    full_rank: bool = True,
    reads: Collection[str] = (),
) -> Design:
    """Read a formula and its rows. `check_estimable` refuses too few rows or distinct values.

    Without `full_rank` a model is spared that, and keeps the powers of two-valued columns. `reads`
    may allow an `"offset"`, and a response of `"successes"`, as two labels or by `cbind`, and
    terms that need a `"search"`; or say that `"equations"` constrain the coefficients.

    >>> prepare("y ~ x + x^2", {"x": [1, 2, 3, None], "y": [2, 3, 7, 9]}).spec.labels
    ['Intercept', 'x', 'I(x ** 2)']
    """
    stated = isinstance(weights, Sigma)
    data = opened(data) if stated or "successes" in reads else data  # which may be read again
    plan, table = open_formula(formula, data, None if stated else weights, clusters, env)
    if plan.formula.response is None:
        raise FormulaError(
            f"The formula needs a response and a ~, as in 'y ~ {formula.strip('~ ') or 'x'}'."
        )
    _check_reads(plan, weights, reads)
    if "equations" in reads:  # which may settle what the rows cannot, even at two values of one x
        check_estimable = False
        full_rank = len({name for part in plan.parts for name in variables(part.expression)}) > 1
    degree, response = checked_degree(degree), plan.formula.response
    if stated:
        weights = weights.resolved(plan, table)
        plan, table = open_formula(formula, data, weights, clusters, env)

    def bound(plan: Plan, table: InputTable) -> Design:
        chunks = split_table(plan, table, weights, clusters)
        design = bind(plan, table, chunks, degree, env, check_estimable, full_rank)[0]
        return weights.attached(design) if stated else design

    try:
        return bound(plan, table)
    except DataError:
        if "successes" not in reads or (event := _event(response.expression, data)) is None:
            raise
    # The response is text, so the model is of whether it is the second label.
    tested = re.sub(r"(`[^`]*`|[^~])*", rf"I(\g<0> == {_EVENT})", formula, count=1)
    design = bound(*open_formula(tested, data, weights, clusters, {**(env or {}), _EVENT: event}))
    return replace(
        design, spec=replace(design.spec, formula=formula, response_label=response.label)
    )


def refuse_search(plan: Plan) -> None:
    for part in plan.parts:
        if isinstance(unknown := getattr(part.spline, "place", None), Unknown):
            raise FormulaError(
                f"The form of {unknown.label} is searched for only by ps.fit and ps.fit_each, "
                "with no degree to choose. Fit it there, then write out the breaks or powers."
            )


def _check_reads(plan: Plan, weights: Any, reads: Collection[str]) -> None:
    if "search" not in reads:
        refuse_search(plan)
    if plan.formula.offset and "offset" not in reads:
        raise FormulaError(
            advice("offset() is for a fit with a family, such as {}. ", hint("family", "poisson"))
            + "Otherwise subtract it from the response, as in I(y - z) ~ x."
        )
    if plan.formula.trials and "successes" not in reads:
        raise FormulaError(
            advice("cbind(successes, failures) needs {}. ", hint("family", "binomial"))
            + "For several responses, use ps.fit_each."
        )
    if plan.formula.trials and weights is not None:
        raise OptionError(
            advice("cbind() weighs each row by its trials, so leave out {}. ", hint("weights"))
            + "Or fit the share of successes, with the trials times your weights as its weights."
        )


def _event(response: Expression, data: Any) -> str | None:
    """Return the second of a column's two labels, as R's `glm` takes it; None if it has none."""
    levels = None
    if isinstance(response, Variable):
        with suppress(PolysymError):
            plan, table = open_formula(quote(response.name), data, None, (), None)
            state, chunks = (
                TransformState(plan, None, {}, {}, {}, {}, {}),
                split_table(plan, table, None, ()),
            )
            summary = _survey(state, chunks, {})[2].summaries[response.name]
            levels = list(levels_of(summary))
            if not summary.ordered:  # as R sorts them, so that "Dead" follows "alive"
                levels.sort(key=lambda level: str(level).casefold())
        if levels and len(levels) != 2:
            raise DataError(
                f"A binomial response has two labels, but {response.name!r} has {listing(levels)}. "
                f"Say which is the event, as in I({quote(response.name)} == {levels[-1]!r}), and "
                "check the rest for slips and for codes of missing values."
            ) from None
    return str(levels[1]) if levels else None


def checked_degree(degree: Any) -> int | None:
    if degree is not None:
        limits.check_degree(degree := checked_whole("degree", degree), "The model")
    return degree


def bind(
    plan: Plan,
    table: InputTable,
    chunks: Parts,
    degree: int | None,
    env: Mapping[str, Any] | None,
    check_estimable: bool,
    full_rank: bool = True,
) -> tuple[Design, CodedColumns]:
    """Survey the chunks of a table, and fix the model's columns."""
    units = {name: unit for name in plan.roles if (unit := table.unit(name)) is not None}
    if units and plan.formula.response:
        check_units(plan, units)
    if degree is None and plan.formula.stray_minus:
        raise FormulaError(plan.formula.stray_minus)
    functions = {name: env[name] for name in plan.functions} if env else {}
    state = with_requests(TransformState(plan, degree, functions, {}, {}, {}, {}))
    settled: Mapping[str, Any] = {}
    try:
        surveyed = _survey(state, chunks, settled)
    except PolysymError:
        # Each chunk judged its text alone, and a run of codes such as "12" may have misled it.
        if isinstance(chunks, InMemory) or not (settled := settle_text(plan.roles, chunks)):
            raise
        surveyed = _survey(state, chunks, settled)
    # A penalty keeps the plain powers, as it would shrink Scheffé's terms towards a response of 0.
    blendable = degree or (degree is None and not plan.formula.intercept)
    if blendable and full_rank and (blends := _blends(*surveyed)):
        surveyed = _survey(state._replace(blends=blends), chunks, settled)
    return _design(*surveyed, units, check_estimable, full_rank)


def _blends(state: TransformState, parts: Parts, found: PassSummary) -> Blends:
    """Find the mixtures among the variables that `degree=` raises, or that have no intercept."""
    assert found.profile is not None
    layout, profile = layout_for(state, found.summaries), found.profile
    terms = [term for term in layout.terms if term.generated == 1 or not state.degree]
    own = ([part for part in term.parts if part in layout.polynomials] for term in terms)
    names = [variables(p[0].expression)[0] for p in own if len(p) == 1 and p[0].kind == "bare"]
    sample = {name: profile.sample[name].values for name in names if name not in state.clocks}
    mixtures = find_mixtures(
        sample, profile.numbers, lambda own: parts.reduce(partial(_least_sums, own), np.minimum)
    )
    return tuple(filter(None, [as_blend(mixture, sample, state.degree) for mixture in mixtures]))


def _least_sums(components: tuple[str, ...], part: Partition) -> np.ndarray:
    return least_sums(components, {name: part.columns[name].values for name in components})


def _survey(
    state: TransformState, chunks: Parts, settled: Mapping[str, Any]
) -> tuple[TransformState, Parts, PassSummary]:
    """Go over the rows until there is nothing more to learn, and they have been profiled."""
    plan = state.plan
    parts = chunks.map(partial(read_partition, plan, settled))
    while True:
        parts = parts.map(partial(derive, state))
        found = parts.reduce(partial(summarise_pass, state), combine_passes)
        if not any(found.sizes):
            raise _no_rows(found)
        if found.profile:
            return state, parts, found
        if found.moments:
            state = with_moments(state, found.moments)
        else:
            state = with_clocks(state, decide_clocks(found.summaries, plan.roles, plan.together))


def _design(
    state: TransformState,
    parts: Parts,
    found: PassSummary,
    units: Mapping[str, str],
    check_estimable: bool,
    full_rank: bool,
) -> tuple[Design, CodedColumns]:
    plan, summaries, profile = state.plan, found.summaries, found.profile
    assert profile is not None
    nobs, clocks = profile.rows, state.clocks
    inputs = tuple(
        [Input(n, levels_of(summaries[n]) or None, clocks.get(n), units.get(n)) for n in plan.roles]
    )
    check_comparisons(plan.transforms, inputs)
    if plan.weight_transforms:  # the weights may name a level in order to drop it
        every = [
            Input(c.name, c.levels and tuple(summaries[c.name].levels or ()), c.clock)
            for c in inputs
        ]
        check_comparisons(plan.weight_transforms, every)
    layout = layout_for(state, summaries)
    keys = keys_of(layout, summaries)
    categories: dict[Any, tuple[Level, ...]] = {c.name: c.levels for c in inputs if c.levels}
    for key, factor in zip(keys.factors, layout.factors, strict=True):
        if key not in categories:
            categories[key] = _computed_levels(factor, levels_of(summaries[key]), summaries)
    absorbed, clusters = absorbed_columns(plan), cluster_keys(plan)
    categories |= {key: _clusters(summaries[key]) for key in clusters}
    categories |= {key: levels_of(summaries[key]) for key in absorbed}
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
    if check_estimable and full_rank:
        requirements.check_identifiers([c for c in inputs if plan.roles[c.name] == "bare"], nobs)
        requirements.check_values(coded.requirements, distinct, layout.atom_labels, nobs)
        requirements.check_rows(coded.columns, nobs, found.total - nobs)

    notes = [describe_clock(c.name, c.clock) for c in inputs if c.clock]
    notes += [f"{name} is in {unit}." for name, unit in units.items() if unit]
    notes += describe_blends(state.blends)
    response = plan.formula.response
    spec = Spec(
        plan.text,
        layout.response or Number(0.0),
        response.label if response else "",
        inputs,
        layout.atoms,
        coded.factors,
        coded.columns,
        state.weights,
        plan.weights_text or "weights" if CHECKED_WEIGHTS in summaries else None,
        (*plan.formula.notes, *coded.notes, *notes),
        state.functions,
        coded.empty_cells,
        tuple([Input(name, categories[key]) for key, name in absorbed.items()]),
        offset=len(layout.atoms) - 1 if plan.formula.offset else None,
        mixtures=tuple([blend.mixture for blend in state.blends]),
    )
    if plan.stated:
        inverse = state.weights and Call("power", (state.weights, Number(-2.0)))
        spec = replace(spec, weights=inverse, sigma=Uncertainty(state.weights, x=state.x_sigma))
    numbers = profile.numbers
    pairs = [c for c in inputs if c.name in profile.binary and not (c.clock or c.levels)]
    survey = Survey(
        nobs,
        found.incomplete,
        found.total - found.incomplete - found.singletons - nobs,
        {name: numbers[name][:2] for name in plan.roles if name in numbers},
        {name: numbers[name][2] for name in plan.roles if name in numbers},
        tuple([numbers[key][:2] for key in keys.atoms]),
        numbers[keys.response][:2] if response else (0.0, 0.0),
        profile.log_weight_sum,
        len(codes[clusters[0]]) if clusters else None,
        tuple([c.name for c in pairs if numbers[c.name][0] < numbers[c.name][1]]),
        found.singletons,
    )
    starts = [0, *accumulate(found.sizes)]
    encoder = Encoder(list(plan.roles), keys, codes, starts, clusters, list(absorbed))
    blocks, positions = parts.map(encoder.encode), positions_of(parts)
    rows = Rows(blocks, None if isinstance(blocks, InMemory) else (nobs, len(profile.sample)))
    if isinstance(blocks, InMemory) and len(profile.positions) == nobs:
        sample = blocks.part[0]
    else:
        sample = encoder.block(profile.sample, len(profile.positions))
    return Design(spec, survey, rows, sample, positions, state.unknowns(layout.atoms)), coded


def _computed_levels(
    factor: Expression, values: tuple[Any, ...], summaries: ColumnSummaries
) -> tuple[Level, ...]:
    """Give a factor's values, which were worked out as floats, the type of their source."""
    kinds = {summaries[name].kind for name in variables(factor)}
    if is_logical(factor) or (kinds == {"bool"} and isinstance(factor, Variable)):
        return tuple(map(bool, values))
    whole = kinds == {"integer"} and not any(value % 1 for value in values)
    return tuple(map(int, values)) if whole else values


def _clusters(summary: ColumnSummary) -> tuple[Level, ...]:
    labels = levels_of(summary._replace(ordered=True))
    if len(labels) < 2:
        raise DataError(
            "Clustered errors need at least 2 clusters, but every fitted row is in "
            + advice(
                "{}. Cluster by another column, or use {}.", listing(labels), hint("cov", "HC3")
            )
        )
    return labels


def _no_rows(found: PassSummary) -> DataError:
    if not found.total:
        return DataError("The table has no rows. Check the filter or the file that made it.")
    if found.singletons:
        return DataError(
            "No rows are left: each is alone in a level of an absorbed effect, which would fit it "
            "exactly. Absorb only columns whose levels have several rows."
        )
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
