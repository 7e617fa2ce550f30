"""The curves that one call of `fit.curve` asks for, and the user's terms for their x."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.interpolated import averaged_curve
from polysym.analysis.curve.linear import Columns
from polysym.analysis.curve.observed import Averaging, check_mixtures
from polysym.analysis.curve.readings import numbers
from polysym.analysis.effects import plain_average
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.reference_grid import (
    Held,
    Settings,
    balanced,
    by_values,
    empty_cell_error,
    given_names,
    grid_block,
    group_values,
    held_values,
    level_values,
    predictor,
)
from polysym.design.encoding import level_codes
from polysym.design.replay import from_numbers
from polysym.design.rows import Rows
from polysym.errors import LimitError, ModelError, OptionError, is_whole, listing
from polysym.formula.spec import Clock, Input
from polysym.inference.solution import Solution
from polysym.io.columns import as_level

MOST_CURVES = 1000
MOST_ORDER = 100


@dataclass(frozen=True)
class CurveSet:
    by_group: dict[Any, FittedCurve]  # without `by`, one under None
    by: tuple[str, ...]
    given: frozenset[str]  # the predictors that the user set
    subset: tuple[str, ...]  # the categories that say which rows belong to a curve
    weighted: bool = False  # whether its averages over the rows use the fit's weights
    observed: bool = False  # whether any predictor or absorbed effect is averaged over them

    @property
    def first(self) -> FittedCurve:
        return next(iter(self.by_group.values()))

    @property
    def column(self) -> Input:
        return self.first.column

    @property
    def held(self) -> Held:
        """The values that all the curves share."""
        shared = self.first.fixed.items()
        for curve in self.by_group.values():
            shared = shared & curve.held.items()  # type: ignore[assignment]
        return {n: v for n, v in self.first.held.items() if (n, v) in shared and n not in self.by}

    @property
    def reference(self) -> FittedCurve:
        """The curve at the fit's reference levels, or else the first."""
        solution, free = self.first.support.solution, [self.column.name]
        usual = held_values(solution, free, None)
        if empty_cell_error(solution, usual | self.held, free):
            raise OptionError(
                "The reference group is in an empty cell of an interaction here. Name another "
                f"in reference=: {listing(list(self.by_group), 'or')}."
            )
        at_usual = (
            s for s in self.by_group.values() if all(s.held[n] == usual[n] for n in self.by)
        )
        return next(at_usual, self.first)

    def baseline(self, reference: Any) -> FittedCurve:
        """Return the curve that the others are compared with."""
        if len(self.by_group) < 2:
            raise OptionError('A contrast needs two groups. Make them with fit.curve(..., by="g").')
        return self.reference if reference is None else self.of_group(reference)

    def of_group(self, group: Any) -> FittedCurve:
        if not self.by:
            raise OptionError('This curve has no groups. Make them with fit.curve(..., by="g").')
        groups = list(self.by_group)
        if len(self.by) == 1 and pd.api.types.is_scalar(group):  # 0.5 finds the label "0.50"
            (code,) = level_codes(self.by[0], [as_level(group)], list(map(as_level, groups)))
            group = group if code < 0 or group in self.by_group else groups[code]
        if not pd.api.types.is_hashable(group) or group not in self.by_group:
            raise OptionError(f"{group!r} is not a group. Use {listing(groups, 'or')}.")
        return self.by_group[group]

    def only(self, group: Any) -> "CurveSet":
        return replace(self, by_group={None: self.of_group(group)}, by=())

    def one(self, name: str, value: Any) -> float:
        x = numbers(self.column, value)
        if len(x) != 1 or np.isnan(x[0]):
            raise OptionError(
                f"{name}= needs a single value of {self.column.name!r}: got {value!r}."
            )
        return float(x[0])

    def interval(self, name: str, ends: Any, data: tuple[float, float]) -> tuple[float, float]:
        """Encode a pair of ends. None, for the pair or for an end, stands for the `data`'s."""
        if ends is None:
            return data
        if pd.api.types.is_list_like(ends) and len(ends) == 2:
            low, high = (
                d if e is None else self.one(name, e) for d, e in zip(data, ends, strict=True)
            )
            if low < high:
                return low, high
        raise OptionError(f"{name}= takes a pair (low, high) with low below high: got {ends!r}.")

    @property
    def length(self) -> Input:
        """What a difference between two x's is."""
        clock = self.column.clock
        return Input(self.column.name, clock=clock and Clock("duration", clock.unit))

    def decoded(self, found: Columns) -> Columns:
        """Give roots and their limits as dates, if x is one, and their errors as durations."""
        if self.column.clock is None:
            return found
        kinds = dict.fromkeys(("estimate", "lower", "upper"), self.column)
        kinds["std_error"] = self.length
        return {n: from_numbers(kinds[n], v) if n in kinds else v for n, v in found.items()}

    def stacked(self, parts: Mapping[Any, pd.DataFrame], average: bool = False) -> pd.DataFrame:
        """Join the groups' tables. An `average` of a weighted fit says if it used the weights."""
        table = next(iter(parts.values()))
        if self.by:
            table = pd.concat(list(parts.values()), keys=list(parts), names=list(self.by))
        if (average or self.observed) and self.first.solution.spec.weights_label:
            table["weighted"] = self.weighted
        return table


def curve_set(
    support: Support,
    variable: str | None,
    at: Any,
    by: Any,
    observed: bool = False,
    weighted: bool = False,
    rows: Callable[[str], Rows] | None = None,
) -> CurveSet:
    """`rows` gives the fitted rows, for a curve that is `observed` or `weighted`."""
    weighted = checked_weighting(support.solution, weighted)
    check_switch("observed", observed)
    solution, spec = support.solution, support.solution.spec
    choices = by_values(solution, by)
    given = given_names(at).union(choices)
    if not given_names(at).isdisjoint(choices):
        raise OptionError("A predictor is in both at= and by=. Keep it in one of them.")
    variable = _variable(solution, variable, given)
    if variable in choices:
        raise OptionError(f"{variable!r} varies along the curve, so it cannot be in by=.")
    if (count := math.prod(map(len, choices.values()))) > MOST_CURVES:
        raise LimitError(
            f"by= makes {count:,} curves, and the limit is {MOST_CURVES:,}. "
            "Choose some levels, as in by={'g': ['a', 'b']}."
        )
    others = [column.name for column in spec.predictors if column.name not in (variable, *given)]
    averaged = tuple(others) if observed else ()
    centres = solution
    # The constant holds the weighted average effect, which is not the mean over the rows.
    shifted = bool(observed and spec.absorbed and spec.weights_label and not weighted)
    if rows and (shifted or (others and (observed or weighted))):
        averaging = Averaging(rows(f"{'observed' if observed else 'weighted'}=True"), weighted)
        if shifted:
            averaging = replace(averaging, effects=plain_average(solution, averaging.rows))
        if not observed:
            means = dict(solution.survey.means)
            means |= averaging.means([name for name in others if name in means])
            centres = replace(solution, survey=replace(solution.survey, means=means))
    if averaged:
        check_mixtures(support, averaged)
    common, curves = held_values(centres, [variable], at), {}
    for values in product(*choices.values()):
        chosen = held_values(solution, [variable], dict(zip(choices, values, strict=True)))
        held = balanced(support, common | {n: chosen[n] for n in choices}, [variable], given)
        if averaged:
            unknown = averaging.empty_cell_error(solution, variable, held, averaged)
        else:
            unknown = empty_cell_error(solution, held, [variable])
        if unknown:
            continue
        _check_defined(solution, variable, held)
        group = None if not values else values[0] if len(values) == 1 else values
        curves[group] = curve = FittedCurve(support, variable, held)
        if averaged or shifted:
            curves[group] = averaged_curve(curve, averaged, averaging)
    if unknown and not curves:
        raise unknown
    subset = tuple(
        name
        for name in choices
        if (levels := group_values(solution, predictor(spec, name)))
        and {curve.held[name] for curve in curves.values()} <= set(levels.values())
    )
    observed = bool(observed and (others or spec.absorbed))
    return CurveSet(curves, tuple(choices), given, subset, weighted, observed)


def checked_weighting(solution: Solution, weighted: Any) -> bool:
    check_switch("weighted", weighted)
    if weighted and not solution.spec.weights_label:
        raise OptionError(
            "weighted=True averages with the fit's weights, and this fit has none. "
            "Give weights= to ps.fit, or leave it out."
        )
    return bool(weighted)


def check_switch(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"{name}= takes True or False: got {value!r}.")


def checked_order(order: Any, least: int) -> int:
    if not is_whole(order, least) or order > MOST_ORDER:
        raise OptionError(
            f"order={order!r} must be a whole number from {least} to {MOST_ORDER}: "
            "1 is the slope, and 2 the second derivative."
        )
    return int(order)


def _variable(solution: Solution, variable: str | None, given: frozenset[str]) -> str:
    spec = solution.spec
    numeric = [column.name for column in spec.predictors if level_values(spec, column) is None]
    if variable is None:
        free = [name for name in numeric if name not in given]
        free = [column.name for column in spec.regressors if column.name in free] or free
        free = [name for name in free if name not in solution.survey.indicators] or free
        if len(free) == 1:
            return free[0]
        if not numeric:
            raise ModelError("A curve needs a numeric predictor, and this model has none.")
        raise OptionError(f"Name the curve's variable: {listing(free or numeric, 'or', 20)}.")
    if predictor(spec, variable).name not in numeric:
        raise OptionError(
            f"{variable!r} is a category, and a curve runs along a number or a date. "
            f"For a curve at each of its levels, pass by={variable!r}."
        )
    return variable


def _check_defined(solution: Solution, variable: str, held: Settings) -> None:
    if not held:
        return
    block = grid_block(solution, held, {variable: np.array(solution.survey.ranges[variable])})
    if not np.isfinite(block.atoms).all():
        raise OptionError(
            f"A term of the model is undefined along {variable!r} where {listing(list(held))} "
            "are held. Give other values in at=."
        )
