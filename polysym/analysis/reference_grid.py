"""Holding the other predictors still while one or two of them vary."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Call, Expression, Number, Variable
from polysym.analysis.extrapolation.messages import FAR_OFF, range_text
from polysym.analysis.extrapolation.support import Support
from polysym.design.encoding import level_codes
from polysym.design.replay import assemble, empty_cells, from_numbers, to_numbers
from polysym.design.rows import Block
from polysym.errors import ExtrapolationWarning, OptionError, listing, warn
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Factor, Input, Spec
from polysym.inference.solution import Solution
from polysym.io.columns import as_level
from polysym.io.quantities import magnitudes

Held = dict[str, float]  # encoded as in a block: a number, or the code of a level
Settings = Mapping[str, float | Expression]  # an expression follows the variables that are free


def predictor(spec: Spec, name: object) -> Input:
    """Return the predictor of this name, or list those that there are."""
    known = {column.name: column for column in spec.predictors}
    if not isinstance(name, str) or name not in known:
        choices = f"Use {listing(list(known), 'or', 20)}." if known else "It has none."
        if name in [column.name for column in spec.absorbed]:
            choices += " Its effects are absorbed: predict() and effects() give each level's."
        raise OptionError(f"{name!r} is not a predictor of this model. {choices}")
    return known[name]


def held_values(solution: Solution, free: Sequence[str], at: Mapping[str, Any] | None) -> Held:
    """Encode each predictor that is not `free`: as in `at`, or at its mean or reference level.

    The reference level of a 0/1 variable is 0.
    """
    spec = solution.spec
    if at is not None and not isinstance(at, Mapping | pd.Series):
        raise OptionError(
            f"at= takes a dict of values by variable, such as {{'z': 2}}: got {at!r}."
        )
    given = {} if at is None else dict(at)
    for name in given:
        if predictor(spec, name).name in free:
            raise OptionError(f"{name!r} varies here, so it cannot be held. Take it out of at=.")
    given = stand_ins(solution) | given
    return {
        column.name: _given(solution, column, given[column.name])
        if column.name in given
        else _default(solution, column)
        for column in spec.predictors
        if column.name not in free
    }


def balanced(
    support: Support, held: Held, free: Collection[str], pinned: Collection[str]
) -> Settings:
    """Keep each mixture's total: components neither `free` nor `pinned` make up the rest.

    What they have above their lowest values stays in the proportions of `held` (Piepel's
    direction, which is Cox's where the lowest values are 0).
    """
    settings: dict[str, float | Expression] = dict(held)
    survey = support.solution.survey
    for mixture in support.mixtures:
        moving = [name for name in mixture.components if name in free]
        others = [name for name in mixture.components if name not in (*free, *pinned)]
        dummies = set(mixture.components) <= set(survey.indicators)  # one for each group
        if not others or (len(others) == len(mixture.components) and not dummies):
            continue
        lows = np.array([survey.ranges[name][0] for name in others])
        shares = (np.array([held[name] for name in others]) - lows).clip(0)
        if not shares.any():
            usual = np.array([survey.means[name] for name in others]) - lows
            shares = np.eye(len(others))[0] if dummies else usual
        fixed = sum(held[name] for name in mixture.components if name not in moving + others)
        spare = float(mixture.total - fixed - lows.sum())
        start: Expression = Number(spare)
        rest = reduce(lambda left, name: Call("subtract", (left, Variable(name))), moving, start)
        for name, low, share in zip(others, lows, shares / shares.sum(), strict=True):
            line = Call("multiply", (Number(float(share)), rest))
            line = Call("add", (Number(float(low)), line)) if low else line
            settings[name] = line if moving else float(low + share * spare)
    return settings


def constants(settings: Settings) -> Held:
    """Return the settings that do not follow a free variable."""
    return {name: value for name, value in settings.items() if not isinstance(value, Expression)}


def fitted_range(support: Support, settings: Settings, name: str) -> tuple[float, float]:
    """Return a variable's range in the held group, as far as a mixture's others can follow it."""
    whole = support.solution.survey.ranges[name]
    block = grid_block(support.solution, settings, {name: np.array(whole)})
    low, high = support.ranges(name, block)[:, 0]
    for other in settings.keys() - constants(settings):
        first, last = block.inputs[other]
        if first != last:
            shares = (support.ranges(other, block)[:, 0] - first) / (last - first)
            start, stop = sorted(whole[0] + shares * (whole[1] - whole[0]))
            low, high = max(low, start), min(high, stop)
    return (float(low), float(high)) if low <= high else whole


def given_names(at: Any) -> frozenset[str]:
    return frozenset(at.keys() if isinstance(at, Mapping | pd.Series) else ())


def shown_values(solution: Solution, held: Held) -> dict[str, Any]:
    """Return held values in the user's terms: numbers, dates and levels."""
    return {name: _decoded(predictor(solution.spec, name), value) for name, value in held.items()}


def grid_block(solution: Solution, held: Settings, free: Mapping[str, np.ndarray]) -> Block:
    """Return a row for each entry of the `free` arrays, which are encoded and of one length."""
    spec = solution.spec
    size = max((len(values) for values in free.values()), default=1)
    inputs = {}
    for column in spec.predictors:
        kind = np.float64 if column.levels is None else np.intp
        values: Any = free[column.name] if column.name in free else held[column.name]
        if isinstance(values, Expression):
            values = evaluate(values, free, spec, size)
        elif column.name not in free:
            values = np.full(size, values)
        inputs[column.name] = np.asarray(values, dtype=kind)
    return replace(assemble(spec, inputs), size=size)


def where_known(spec: Spec, block: Block, values: np.ndarray) -> np.ndarray:
    """Put NaN where values are not finite, or stand in an empty cell of an interaction."""
    known = np.isfinite(values)
    for _, inside in empty_cells(spec, block.codes):
        known &= ~inside
    return np.where(known, values, np.nan)


def empty_cell_error(solution: Solution, held: Settings, free: Sequence[str]) -> OptionError | None:
    """Explain why the model is unknown where these values are held, if it is."""
    if solution.spec.empty_cells:
        ranges = {name: np.linspace(*solution.survey.ranges[name], 257) for name in free}
        for cause, _ in empty_cells(solution.spec, grid_block(solution, held, ranges).codes):
            return OptionError(f"{cause}. Give other levels in at=, or fit without it.")
    return None


def level_values(spec: Spec, column: Input) -> dict[Any, float] | None:
    """Return each level's encoding, if the predictor is a category or is used as one."""
    if column.levels is not None:
        return {level: code for code, level in enumerate(column.levels)}
    factor = _factor(spec, column)
    return None if factor is None else {level: float(level) for level in factor.levels}


def group_values(solution: Solution, column: Input) -> dict[Any, float] | None:
    """Return `level_values`, and take a 0/1 variable for a pair of groups."""
    pair = {0: 0.0, 1: 1.0} if column.name in solution.survey.indicators else None
    return level_values(solution.spec, column) or pair


def by_values(solution: Solution, by: Any) -> dict[str, list[Any]]:
    """Read `by=`: a name, several, or a dict of the values to take. Return the values by name."""
    spec = solution.spec
    if by is None:
        return {}
    if not isinstance(by, Mapping):
        names = by if isinstance(by, list | tuple) else [by]
        by = {predictor(spec, name).name: None for name in names}
    choices = {}
    for name, values in by.items():
        levels = group_values(solution, predictor(spec, name))
        if values is None and levels is not None:
            values = levels
        if not pd.api.types.is_list_like(values) or not (values := list(values)):
            raise OptionError(
                f"by= needs a category, or a list of values for {name!r}, "
                f"as in by={{{name!r}: [1, 2, 3]}}."
            )
        choices[name] = values
    return choices


def _factor(spec: Spec, column: Input) -> Factor | None:
    return next((f for f in spec.factors if f.expression == Variable(column.name)), None)


def stand_ins(solution: Solution) -> dict[str, Any]:
    """Return the levels to hold in place of reference levels that make an empty cell."""
    spec = solution.spec
    crossed = {spec.factors[factor].expression for cell in spec.empty_cells for factor, _ in cell}
    if not crossed:
        return {}
    usual = {column.name: _default(solution, column) for column in spec.predictors}
    choices = {
        column.name: dict.fromkeys([usual[column.name], *levels.values()])
        for column in spec.predictors
        if Variable(column.name) in crossed and (levels := level_values(spec, column))
    }
    for values in product(*choices.values()):
        moved = {name: v for name, v in zip(choices, values, strict=True) if v != usual[name]}
        if not any(empty_cells(spec, grid_block(solution, usual | moved, {}).codes)):
            return shown_values(solution, moved)
    return {}


def _default(solution: Solution, column: Input) -> float:
    levels, factor = group_values(solution, column), _factor(solution.spec, column)
    if levels is None:
        return solution.survey.means[column.name]
    return 0 if factor is None else levels[factor.levels[factor.reference]]


def _given(solution: Solution, column: Input, value: Any) -> float:
    name = column.name
    value = magnitudes(name, value, column.unit)
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        raise OptionError(f"at= needs a single value for {name!r}, and got {value!r}.")
    if (levels := level_values(solution.spec, column)) is not None:
        (code,) = level_codes(name, [as_level(value)], list(levels))
        if code < 0:
            raise OptionError(
                f"{value!r} is not a level of {name!r}. Use {listing(list(levels), 'or', 20)}."
            )
        return list(levels.values())[code]
    number = float(to_numbers(column, [value])[0])
    if not np.isfinite(number):
        raise OptionError(f"at= needs a finite value for {name!r}, and got {value!r}.")
    low, high = solution.survey.ranges[name]
    if column in solution.spec.regressors and not low <= number <= high:
        warn(
            f"{name!r} is held at {value}, outside its fitted range, "
            f"{range_text(column, (low, high))}. {FAR_OFF}",
            ExtrapolationWarning,
        )
    return number


def _decoded(column: Input, value: float) -> Any:
    if column.levels is not None:
        return column.levels[int(value)]
    return pd.Index(from_numbers(column, np.array([value])))[0] if column.clock else float(value)
