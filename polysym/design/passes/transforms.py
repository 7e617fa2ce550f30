"""Stateful transforms: the clocks, aggregates and knots that a formula takes from the fitted rows.

`TransformState` holds what has been learnt, and what to request from the next pass.
So all aggregates share one pass, and only one that is nested in another needs a second.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polysym.algebra.expression import (
    Call,
    Expression,
    Number,
    Spline,
    Text,
    UserCall,
    Variable,
    walk,
)
from polysym.design.encoding import from_numbers, to_numbers
from polysym.design.passes.checks import EncodedRows
from polysym.errors import DataError, LimitError
from polysym.formula import limits
from polysym.formula.interpret import AGGREGATES
from polysym.formula.layout import TermLayout, freeze, lay_out
from polysym.formula.plan import Plan
from polysym.formula.scheffe import Blends
from polysym.formula.spec import Clock, Input
from polysym.formula.splines import BreakRequest, Unknown, centre, place_knots

Transforms = Sequence[Call | UserCall]
Constants = Mapping[Expression, Expression]


class MomentRequest(NamedTuple):
    """A request for an expression's moments. With `refusal`, its values are wanted too."""

    expression: Expression
    label: str
    refusal: str | None = None  # for rows too many to hold


class Moments(NamedTuple):
    """What a pass found of a requested expression."""

    rows: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float
    values: list[np.ndarray]


MomentsByRequest = Mapping[MomentRequest, Moments]


class TransformState(NamedTuple):
    """A model, and what has been learnt of its rows so far."""

    plan: Plan
    degree: int | None
    functions: Mapping[str, Callable[..., Any]]
    clocks: Mapping[str, Clock]
    weight_constants: Constants  # learnt before rows of weight zero are dropped
    constants: Constants
    splines: Mapping[int, tuple[Spline, ...]]  # by place in `plan.parts`
    requests: tuple[MomentRequest, ...] = ()
    weights_known: bool = True  # if not, the requests are those of the weights
    blends: Blends = ()

    @property
    def weights(self) -> Expression | None:
        return self.plan.weights and freeze(self.plan.weights, self.weight_constants)

    @property
    def x_sigma(self) -> Expression | None:
        return self.plan.x_sigma and freeze(self.plan.x_sigma, self.weight_constants)

    def unknowns(self, atoms: Sequence[Expression]) -> dict[Unknown, list[tuple[int, ...]]]:
        """Return the placeholders among the atoms: by term, then by its breaks or powers."""
        found: dict[Unknown, list[tuple[int, ...]]] = {}
        for n, (atom, *_) in self.splines.items():
            match self.plan.parts[n].spline:
                case BreakRequest(Unknown() as unknown, _, k):
                    each = found.setdefault(unknown, [()] * unknown.count)
                    each[k] = tuple(dict.fromkeys([*each[k], atoms.index(atom)]))
        return found

    def layout(self, categorical: frozenset[str]) -> TermLayout:
        splines = tuple([(self.plan.parts[n], own) for n, own in self.splines.items()])
        constants = tuple(self.constants.items())
        return lay_out(self.plan, self.degree, categorical, constants, splines, self.blends)


def with_requests(state: TransformState) -> TransformState:
    """Request all that can be learnt next."""
    plan = state.plan
    if requests := [
        request
        for _, request in _aggregate_requests(plan.weight_transforms, state.weight_constants)
    ]:
        return state._replace(requests=tuple(requests), weights_known=False)
    requests = [request for _, request in _aggregate_requests(plan.transforms, state.constants)]
    requests += [request for _, some in _spline_requests(state) for request in some]
    return state._replace(requests=tuple(dict.fromkeys(requests)), weights_known=True)


def with_clocks(state: TransformState, clocks: Mapping[str, Clock]) -> TransformState:
    """Fix the clocks, and with them the dates that the formula compares with."""
    dates: dict[Expression, Expression] = {}
    for node in state.plan.transforms + state.plan.weight_transforms:
        match node:
            case Call(function, (Variable(name), Text(text))) if name in clocks:
                moment = to_numbers(Input(name, clock=clocks[name]), text)[0]
                dates[node] = Call(function, (Variable(name), Number(float(moment))))
    return with_requests(state._replace(clocks=clocks, constants=dates, weight_constants=dates))


def with_moments(state: TransformState, moments: MomentsByRequest) -> TransformState:
    plan = state.plan
    if not state.weights_known:
        constants = _aggregates(plan.weight_transforms, state.weight_constants, moments)
        return with_requests(state._replace(weight_constants=constants))
    splines = dict(state.splines)
    for n, requests in _spline_requests(state):
        if n in splines:
            splines[n] = centre(splines[n], [moments[request].mean for request in requests])
            continue
        part, found = plan.parts[n], moments[requests[0]]
        assert part.spline is not None
        if isinstance(part.spline, BreakRequest):
            own = part.spline
            if isinstance(own.place, Unknown):
                place, column = _stand_in(own.place, own.power, found), _mark(plan, own)
            else:
                place, column = _break(own, requests[0], found, state.clocks), 0
            knots, argument = (found.low, place, found.high), requests[0].expression
            splines[n] = (Spline("piecewise", (argument,), knots, column, min(own.power, 1)),)
            continue
        values = np.concatenate(found.values) if found.values else np.array([found.low, found.high])
        try:
            splines[n] = place_knots(part.spline, requests[0].expression, values)
        except ValueError as error:
            raise DataError(
                f"{part.label} cannot be built: {error}. Lower df, or move the knots or bounds."
            ) from None
    constants = _aggregates(plan.transforms, state.constants, moments)
    return with_requests(state._replace(constants=constants, splines=splines))


def _mark(plan: Plan, request: BreakRequest) -> int:
    """Return a number that the placeholders of one break share, and no others."""
    marks = [replace(p.spline, power=0) for p in plan.parts if isinstance(p.spline, BreakRequest)]
    return 1 + marks.index(replace(request, power=0))


def _stand_in(unknown: Unknown, power: int, found: Moments) -> float:
    """Place a placeholder where it has as many distinct values as any break would give it."""
    if not unknown.powers and found.low <= 0:
        raise DataError(
            f"{unknown.label} takes logarithms and negative powers, so it needs values above zero, "
            f"but {unknown.variable} goes down to {found.low:g}. Shift it, as in "
            f"fp({unknown.variable} + {math.floor(1 - found.low)}, {unknown.count}), which changes "
            "the powers that fit best, or use poly() or piecewise()."
        )
    return found.low if power else found.high


def _break(
    request: BreakRequest, asked: MomentRequest, found: Moments, clocks: Mapping[str, Clock]
) -> float:
    name = asked.expression.name if isinstance(asked.expression, Variable) else ""
    column, place = Input(name, clock=clocks.get(name)), request.place
    if isinstance(place, str) != bool(column.clock):
        raise DataError(
            f"The break in {asked.label} does not suit its variable. A column of dates or times "
            "takes text, as in breaks=['2020-03-01'], and any other takes numbers."
        )
    at = float(to_numbers(column, place)[0])
    if not found.low < at <= found.high or (at == found.high and request.power):
        low, high = (from_numbers(column, float(f"{v:.8g}")) for v in (found.low, found.high))
        raise DataError(
            f"The break in {asked.label} is not inside the fitted rows, which run from {low} to "
            f"{high}. Move it, or leave it out."
        )
    return at


def moments_of(requests: Sequence[MomentRequest], rows: EncodedRows) -> MomentsByRequest:
    computed = rows.evaluate(*(request.expression for request in requests))
    return {r: _moments(r, rows, values) for r, values in zip(requests, computed, strict=True)}


def _moments(request: MomentRequest, rows: EncodedRows, values: np.ndarray) -> Moments:
    rows.finite(request.expression, request.label, values)
    low, high = float(values.min()), float(values.max())
    with np.errstate(all="ignore"):
        mean = min(max(float(values.mean()), low), high)  # exact for a constant
        squares = float(np.square(values - mean).sum())
    return Moments(len(values), mean, squares, low, high, [values] if request.refusal else [])


def combine_moments(request: MomentRequest, a: Moments, b: Moments) -> Moments:
    rows, gap = a.rows + b.rows, b.mean - a.mean
    if request.refusal and rows > limits.GATHERED:
        raise LimitError(request.refusal)
    squares = a.squares + b.squares + gap * gap * a.rows * b.rows / rows
    low, high = min(a.low, b.low), max(a.high, b.high)
    return Moments(rows, a.mean + gap * b.rows / rows, squares, low, high, a.values + b.values)


def _is_aggregate(node: Expression) -> bool:
    return isinstance(node, Call) and node.function in AGGREGATES


def _ready(expression: Expression, constants: Constants) -> Expression | None:
    """Return an expression frozen, or None if an aggregate inside it is still to be learnt."""
    frozen = freeze(expression, constants)
    return None if any(map(_is_aggregate, walk(frozen))) else frozen


def _refusal(subject: str, cure: str) -> str:
    return (
        f"{subject} needs every row at once, and the limit for a file or a Dask frame is "
        f"{limits.GATHERED:,} rows. {cure}, or {limits.LOAD_CURE}."
    )


def _aggregate_requests(
    transforms: Transforms, constants: Constants
) -> Iterator[tuple[Any, MomentRequest]]:
    for node in transforms:
        if _is_aggregate(node) and node not in constants:
            argument, *options = (_ready(each, constants) for each in node.arguments)
            if argument is not None and None not in options:
                refusal = None
                if node.function == "quantile":
                    refusal = _refusal("A median or quantile", "Write its value in the formula")
                yield node, MomentRequest(argument, f"The argument of {node.function}()", refusal)


def _spline_requests(state: TransformState) -> Iterator[tuple[int, list[MomentRequest]]]:
    for n, part in enumerate(state.plan.parts):
        if not part.spline:
            continue
        if n in state.splines:
            if part.spline.centred and state.splines[n][0].constraint is None:
                yield n, [MomentRequest(column, part.label) for column in state.splines[n]]
        elif argument := _ready(part.expression, state.constants):
            refusal = None
            if part.spline.needs_quantiles:
                refusal = _refusal(f"Placing the knots of {part.label}", "Give knots=[...] for df")
            yield n, [MomentRequest(argument, part.label, refusal)]


def _aggregates(
    transforms: Transforms, constants: Constants, moments: MomentsByRequest
) -> Constants:
    learnt = dict(constants)
    for node, request in _aggregate_requests(transforms, constants):
        options = [freeze(option, constants) for option in node.arguments[1:]]
        option = options[0].value if options and isinstance(options[0], Number) else 0.0
        learnt[node] = Number(_aggregate(node.function, moments[request], option))
    return learnt


def _aggregate(function: str, found: Moments, option: float) -> float:
    rows, mean, squares, low, high, values = found
    if function == "quantile":
        return float(np.quantile(np.concatenate(values), option, overwrite_input=True))
    variance = squares / (rows - option) if rows > option else math.nan
    value = {"mean": mean, "sum": mean * rows, "min": low, "max": high, "var": variance}[function]
    if not math.isfinite(value):
        raise DataError(f"{function}() of {rows:,} rows comes to {value}. Add rows, or rescale.")
    return value
