"""Freezing what a formula takes from the fitted rows: clocks, aggregates and knots.

`Known` holds what has been learnt, and asks the next pass for what can be learnt from there.
So all aggregates share one pass, and only one that is nested in another needs a second.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from polysym.design.passes.checks import Encoded, require_finite
from polysym.errors import DataError, LimitError
from polysym.formula import limits
from polysym.formula.evaluate import Scope, evaluate
from polysym.formula.interpret import AGGREGATES
from polysym.formula.layout import Layout, freeze, lay_out
from polysym.formula.plan import Plan
from polysym.formula.spec import Clock, Input
from polysym.formula.splines import centre, place_knots
from polysym.io.convert import to_numbers

Lessons = Sequence[Call | UserCall]
Constants = Mapping[Expression, Expression]


class Ask(NamedTuple):
    """A request for an expression's moments. With `refusal`, its values are wanted too."""

    expression: Expression
    label: str
    refusal: str | None = None  # for rows too many to hold


class Answer(NamedTuple):
    rows: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float
    values: list[np.ndarray]


Answers = Mapping[Ask, Answer]


class Known(NamedTuple):
    """A model, and what has been learnt of its rows so far."""

    plan: Plan
    degree: int | None
    functions: Mapping[str, Callable[..., Any]]
    clocks: Mapping[str, Clock]
    weight_constants: Constants  # learnt before rows of weight zero are dropped
    constants: Constants
    splines: Mapping[int, tuple[Spline, ...]]  # by place in `plan.parts`
    asks: tuple[Ask, ...] = ()
    weighable: bool = True  # if not, the asks are those of the weights

    @property
    def weights(self) -> Expression | None:
        return self.plan.weights and freeze(self.plan.weights, self.weight_constants)

    def layout(self, categorical: frozenset[str]) -> Layout:
        parts = self.plan.parts
        splines = (
            tuple([(parts[n], own) for n, own in self.splines.items()]) if self.splines else ()
        )
        return lay_out(self.plan, self.degree, categorical, tuple(self.constants.items()), splines)


def at_first(plan: Plan, degree: int | None, functions: Mapping[str, Callable[..., Any]]) -> Known:
    known = Known(plan, degree, functions, {}, {}, {}, {})
    simple = not (plan.lessons or plan.weight_lessons or any(p.spline for p in plan.parts))
    return known if simple else _with_asks(known)


def _with_asks(known: Known) -> Known:
    """Ask for all that can be learnt next."""
    plan = known.plan
    if asks := [ask for _, ask in _aggregate_asks(plan.weight_lessons, known.weight_constants)]:
        return known._replace(asks=tuple(asks), weighable=False)
    asks = [ask for _, ask in _aggregate_asks(plan.lessons, known.constants)]
    asks += [ask for _, some in _spline_asks(known) for ask in some]
    return known._replace(asks=tuple(dict.fromkeys(asks)), weighable=True)


def with_clocks(known: Known, clocks: Mapping[str, Clock]) -> Known:
    """Fix the clocks, and with them the dates that the formula compares with."""
    moments: dict[Expression, Expression] = {}
    for node in known.plan.lessons + known.plan.weight_lessons:
        match node:
            case Call(function, (Variable(name), Text(text))) if name in clocks:
                moment = to_numbers(Input(name, clock=clocks[name]), text)[0]
                moments[node] = Call(function, (Variable(name), Number(float(moment))))
    return _with_asks(known._replace(clocks=clocks, constants=moments, weight_constants=moments))


def with_answers(known: Known, answers: Answers) -> Known:
    plan = known.plan
    if not known.weighable:
        constants = _aggregates(plan.weight_lessons, known.weight_constants, answers)
        return _with_asks(known._replace(weight_constants=constants))
    splines = dict(known.splines)
    for n, asks in _spline_asks(known):
        if n in splines:
            splines[n] = centre(splines[n], [answers[ask].mean for ask in asks])
            continue
        part, found = plan.parts[n], answers[asks[0]]
        assert part.spline is not None
        values = np.concatenate(found.values) if found.values else np.array([found.low, found.high])
        try:
            splines[n] = place_knots(part.spline, asks[0].expression, values)
        except ValueError as error:
            raise DataError(
                f"{part.label} cannot be built: {error}. Lower df, or move the knots or bounds."
            ) from None
    constants = _aggregates(plan.lessons, known.constants, answers)
    return _with_asks(known._replace(constants=constants, splines=splines))


def answer(ask: Ask, rows: Encoded, scope: Scope) -> Answer:
    values = evaluate(ask.expression, rows.inputs, scope, len(rows.index))
    require_finite(values, ask.label, ask.expression, rows)
    low, high = float(values.min()), float(values.max())
    with np.errstate(all="ignore"):
        mean = min(max(float(values.mean()), low), high)  # exact for a constant
        squares = float(np.square(values - mean).sum())
    return Answer(len(values), mean, squares, low, high, [values] if ask.refusal else [])


def combine_answers(left: Answers, right: Answers) -> Answers:
    return {ask: _combine(ask, found, right[ask]) for ask, found in left.items()}


def _combine(ask: Ask, a: Answer, b: Answer) -> Answer:
    rows, gap = a.rows + b.rows, b.mean - a.mean
    if ask.refusal and rows > limits.GATHERED:
        raise LimitError(ask.refusal)
    squares = a.squares + b.squares + gap * gap * a.rows * b.rows / rows
    low, high = min(a.low, b.low), max(a.high, b.high)
    return Answer(rows, a.mean + gap * b.rows / rows, squares, low, high, a.values + b.values)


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


def _aggregate_asks(lessons: Lessons, constants: Constants) -> Iterator[tuple[Any, Ask]]:
    for node in lessons:
        if _is_aggregate(node) and node not in constants:
            argument, *options = (_ready(each, constants) for each in node.arguments)
            if argument is not None and None not in options:
                refusal = None
                if node.function == "quantile":
                    refusal = _refusal("A median or quantile", "Write its value in the formula")
                yield node, Ask(argument, f"The argument of {node.function}()", refusal)


def _spline_asks(known: Known) -> Iterator[tuple[int, list[Ask]]]:
    for n, part in enumerate(known.plan.parts):
        if not part.spline:
            continue
        if n in known.splines:
            if part.spline.centred and known.splines[n][0].constraint is None:
                yield n, [Ask(column, part.label) for column in known.splines[n]]
        elif argument := _ready(part.expression, known.constants):
            refusal = None
            if part.spline.needs_quantiles:
                refusal = _refusal(f"Placing the knots of {part.label}", "Give knots=[...] for df")
            yield n, [Ask(argument, part.label, refusal)]


def _aggregates(lessons: Lessons, constants: Constants, answers: Answers) -> Constants:
    learnt = dict(constants)
    for node, ask in _aggregate_asks(lessons, constants):
        options = [freeze(option, constants) for option in node.arguments[1:]]
        option = options[0].value if options and isinstance(options[0], Number) else 0.0
        learnt[node] = Number(_aggregate(node.function, answers[ask], option))
    return learnt


def _aggregate(function: str, found: Answer, option: float) -> float:
    rows, mean, squares, low, high, values = found
    if function == "quantile":
        return float(np.quantile(np.concatenate(values), option, overwrite_input=True))
    variance = squares / (rows - option) if rows > option else math.nan
    value = {"mean": mean, "sum": mean * rows, "min": low, "max": high, "var": variance}[function]
    if not math.isfinite(value):
        raise DataError(f"{function}() of {rows:,} rows comes to {value}. Add rows, or rescale.")
    return value
