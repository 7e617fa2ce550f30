"""A fit arranged for single precision, with a bound on its error.

Replaying the code in floats would give one compiler's error: another fuses a multiply and an add,
or has other last digits in its logarithm. So each step is done in doubles, on the arguments and
constants as floats hold them, and carries a bound on what rounding can have done to it so far
(Wilkinson's running error analysis). The error is the distance from the fit plus that bound.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from polysym.algebra.expression import Call, Expression, Number, Spline, Text, Variable, past_break
from polysym.analysis.calculus.symbolic import STEPS
from polysym.analysis.scale import VALUE, Scale
from polysym.design.replay import assemble, empty_cells
from polysym.design.rows import Block
from polysym.errors import LimitError, ModelError, PrecisionWarning, warn
from polysym.formula.evaluate import Scope, evaluate
from polysym.formula.spec import Spec
from polysym.present.code.language import Language
from polysym.present.equation.absorbed import spelled_out
from polysym.present.equation.choice import Chooser
from polysym.present.equation.expression import (
    Cases,
    Coefficient,
    Knot,
    Operand,
    as_written,
    at_level,
    in_runs,
)
from polysym.present.equation.forms import Centring, GroupCentres, arrange
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.numbers import format_number

_UNIT = 2.0**-24  # the relative error of one rounding
_TINY = float(np.finfo(np.float32).tiny)  # some processors flush anything smaller to zero
_LIBRARY = 8  # roundings: the functions of math.h are taken to be right to 4 in the last place
_ROUNDINGS = dict.fromkeys(["add", "subtract", "multiply", "divide", "sqrt"], 1)
_ROUNDINGS |= dict.fromkeys(["negative", "absolute", "minimum", "maximum", "where"], 0)
_GRID_ROWS = 8192
_BETWEEN = 1.1  # for what lies between the points of the grid
_SHARE_OF_SIGMA, _SHARE_OF_SPREAD = 0.1, 1e-4  # that may be lost; the second, of a perfect fit


class Bounded(NamedTuple):
    value: Any
    error: Any = 0.0


def as_single(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=np.float32).astype(float)


def in_single_precision(chooser: Chooser, scale: Scale | None) -> tuple[Expr, list[str]]:
    """Return the most accurate right side, and the comments that state its error."""
    polynomial = chooser.polynomial
    spec, absorbed, sample = polynomial.spec, polynomial.absorbed, polynomial.sample
    _check_levels(spec)
    grid = _Rows(polynomial, None)
    rows = _Rows(polynomial, sample) if sample and not (polynomial.source or absorbed) else grid
    right = min(_arrangements(chooser), key=rows.error, default=None)
    if right is None or not math.isfinite(on_rows := rows.error(right, scale)):
        raise ModelError(
            "This model has values that a float cannot hold, which ends at 3.4e38. Fit in other "
            "units, or export it in double precision."
        )
    anywhere = _BETWEEN * grid.error(right, scale)
    places = [f"{_rounded_up(max(anywhere, on_rows))} within the ranges of the data"]
    if rows is not grid and rows.block.size >= polynomial.survey.nobs:
        places = [f"{_rounded_up(on_rows)} on the fitted rows", *places * math.isfinite(anywhere)]
    comments = [
        f"Worst error: {', and '.join(places)}.",
        "It includes rounding the arguments to floats, and allows fused multiply-add.",
    ]
    accuracy, lost = chooser.accuracy, rows.error(right)
    perfect = _SHARE_OF_SPREAD * (np.ptp(accuracy.fitted) or accuracy.size)
    if lost > (perfect if accuracy.perfect else _SHARE_OF_SIGMA * polynomial.sigma) + 1e3 * _TINY:
        fault = "Single precision cannot carry this fit"
        warn(f"{fault}: it is {chooser.distance(lost)}. {rows.cure()}", PrecisionWarning)
        comments.append(f"{fault}.")
    return right, comments


def _arrangements(chooser: Chooser) -> Iterator[Expr]:
    """Nest the powers about each choice of centres, in units that keep them near 1.

    A unit is a power of two, so it adds no rounding, and no coefficient overflows or underflows.
    """
    polynomial = chooser.polynomial
    ranges = enumerate(polynomial.survey.atom_ranges)
    units = {atom: 2.0 ** math.frexp(high / 2 - low / 2 or high)[1] for atom, (low, high) in ranges}
    middles = {a: np.mean(s.knots[s.column : s.column + 2]) for a, s in chooser.stretches.items()}
    for centres in [*chooser.centrings, {}]:
        centres = centres | middles if isinstance(centres, dict) else centres
        with suppress(LimitError, OverflowError):
            yield arrange(polynomial.spec, chooser.terms, "horner", _held(centres), units)[0].right


def _held(centres: Any) -> Centring:
    """Move the centres to where floats hold them exactly."""
    if isinstance(centres, GroupCentres):
        return replace(centres, each=tuple(map(_held, centres.each)))  # type: ignore[arg-type]
    return {atom: float(as_single(centre)) for atom, centre in centres.items()}


def _check_levels(spec: Spec) -> None:
    columns = (column.levels or () for column in (*spec.predictors, *spec.absorbed))
    for levels in (*columns, *(factor.levels for factor in spec.factors)):
        numbers = [level for level in levels if not isinstance(level, str)]
        if len(np.unique(as_single(numbers))) < len(numbers):
            raise ModelError(
                f"A float cannot tell the levels from {min(numbers)} to {max(numbers)} apart. "
                "Fit with them as text, or export in double precision."
            )


def _rounded_up(error: float) -> str:
    return f"{float(Context(2, ROUND_CEILING).create_decimal(error)):g}"


class _Rows:
    """Some rows, or else a grid over the ranges, with the fit's own values there."""

    def __init__(self, polynomial: FittedPolynomial, block: Block | None) -> None:
        spec, absorbed = polynomial.spec, polynomial.absorbed
        self._polynomial = polynomial
        self.spec = spelled_out(spec, as_written(VALUE), absorbed)[0] if absorbed else spec
        block = block or _grid(polynomial, self.spec)
        with np.errstate(all="ignore"):
            fitted = polynomial.predict(block)
        effects = absorbed.values if absorbed else ()
        for values, codes in zip(effects, block.codes[len(spec.factors) :], strict=True):
            fitted = fitted + values[codes]
        self.block, self.fitted = block, fitted
        self.inputs = {name: Bounded(as_single(values)) for name, values in block.inputs.items()}
        self._atoms = {as_written(atom): atom for atom in spec.atoms}
        self._levels = {
            at_level(factor, level): (f, level)
            for f, factor in enumerate(self.spec.factors)
            for level in range(len(factor.levels))
        }

    def error(self, right: Expr, scale: Scale | None = None) -> float:
        if absorbed := self._polynomial.absorbed:
            right = spelled_out(self._polynomial.spec, right, absorbed)[1]
        with np.errstate(all="ignore"):
            found, fitted = self._printed(right), self.fitted
            if scale:
                self.inputs[VALUE.name] = found
                found, fitted = self._formula(scale.inverse), scale.undo(fitted)
            errors = np.abs(found.value - fitted) + found.error
        return float(np.nan_to_num(errors[np.isfinite(fitted)], nan=np.inf, posinf=np.inf).max())

    def cure(self) -> str:
        """Name the column that a float holds most coarsely for its spread."""
        numeric = [c.name for c in self.spec.predictors if c.levels is None]
        found = [(self.fitted, self.spec.response_label)]
        found += [(self.block.inputs[name], name) for name in numeric]
        spans = [(np.nanmax(np.abs(v)), np.nanmax(v) - np.nanmin(v), name) for v, name in found]
        size, spread, name = max(spans, key=lambda span: span[0] / (span[1] or np.inf))
        if size < 10 * spread:
            return "Export it in double precision."
        step = format_number(float(np.spacing(np.float32(size))), 3)
        return (
            f"A float holds {name!r} only in steps of {step}: subtract a round value from it "
            "before fitting, or export in double precision."
        )

    def _printed(self, expr: Expr) -> Bounded:
        """Take the steps of the code, in its order."""
        if expr in self._atoms:
            return self._formula(self._atoms[expr])
        if isinstance(expr, Operand | Knot):
            return self._printed(expr.args[0])
        if isinstance(expr, Coefficient) or expr.is_Number:
            return Bounded(as_single(float(expr if expr.is_Number else expr.value)))
        if isinstance(expr, Cases):
            return self._cases(*expr.args)
        if expr in self._levels:
            place, level = self._levels[expr]
            factor = self.spec.factors[place]
            if isinstance(factor.expression, Variable) or isinstance(factor.levels[level], str):
                return Bounded(1.0 * (self.block.codes[place] == level))
            found = as_single(self._formula(factor.expression).value)
            return Bounded(1.0 * (found == as_single(factor.levels[level])))
        if expr.is_Pow:
            parts = [self._printed(expr.base)] * int(expr.exp)
        else:
            parts = list(map(self._printed, in_runs(expr, Language.longest_sum).args))
        return reduce(lambda a, b: _step("add" if expr.is_Add else "multiply", a, b), parts)

    def _cases(self, variable: Expr, knots: Expr, *pieces: Expr) -> Bounded:
        ends, x = [self._printed(knot).value for knot in knots.args], self._printed(variable).value
        stretch = np.searchsorted(ends, as_single(x), side="right")
        inside, found = [stretch == k for k in range(len(pieces))], map(self._printed, pieces)
        return Bounded(*(np.select(inside, parts) for parts in zip(*found, strict=True)))

    def _formula(self, node: Expression) -> Bounded:
        match node:
            case Variable(name):
                return self.inputs[name]
            case Number(value):
                return Bounded(as_single(value))
            case Call(_, (_, Text())):
                return Bounded(evaluate(node, self.block.inputs, self.spec))
            case Spline():
                return self._formula(past_break(node))
        assert isinstance(node, Call)
        return _step(node.function, *map(self._formula, node.arguments))


def _step(function: str, *operands: Bounded) -> Bounded:
    """Apply a function, and bound what its operands' errors and its own rounding do to it."""

    def apply(*values: Any) -> Any:
        call = Call(function, tuple(Variable(str(i)) for i in range(len(values))))
        return evaluate(call, {str(i): v for i, v in enumerate(values)}, Scope())

    values = np.broadcast_arrays(*(operand.value for operand in operands))
    if function in STEPS:
        return Bounded(apply(*map(as_single, values)))
    value, carried = apply(*values), np.zeros(())
    for place, (own, error) in enumerate(operands):
        error = error + 2 * _UNIT * np.abs(own) if function == "ndtr" else error  # it is scaled
        if np.any(error):
            moved = (apply(*values[:place], own + e, *values[place + 1 :]) for e in (error, -error))
            carried = carried + np.fmax(*(np.abs(other - value) for other in moved))
    size = 2 * np.abs(values[1]) if function == "mod" else np.abs(value) + carried
    rounding = _ROUNDINGS.get(function, _LIBRARY) * _UNIT * size + _TINY * (value != 0)
    if function in ("add", "subtract", "multiply"):
        exact = (carried == 0) & (as_single(value) == value)
        for own, error in operands:  # adding 0 is exact, and so is multiplying by a power of two
            neutral = np.abs(np.frexp(own)[0]) == 0.5 if function == "multiply" else own == 0
            exact |= neutral & (error == 0) & ((np.abs(value) > _TINY) | (value == 0))
        rounding = np.where(exact, 0.0, rounding)
    over = np.isinf(held := as_single(value))  # and what follows may be finite, as 1/inf is
    return Bounded(np.where(over, held, value), np.where(over, 0.0, carried + rounding))


def _grid(polynomial: FittedPolynomial, spec: Spec) -> Block:
    """Spread rows over each group's ranges, crowding their ends, and halfway between floats."""
    generator, inputs = np.random.default_rng(0), {}
    levels = {factor.expression: factor.levels for factor in spec.factors}
    shares = {}
    for column in spec.predictors:
        if column.levels is not None:
            inputs[column.name] = generator.integers(len(column.levels), size=_GRID_ROWS)
        elif Variable(column.name) in levels:
            own = np.array(levels[Variable(column.name)], dtype=float)
            inputs[column.name] = generator.choice(own, _GRID_ROWS)
        else:
            spread = np.cos(generator.uniform(0, np.pi, _GRID_ROWS))
            shares[column.name] = np.clip(0.5 + 0.51 * spread, 0, 1)
            inputs[column.name] = np.full(_GRID_ROWS, polynomial.survey.ranges[column.name][0])
    first = assemble(spec, inputs, _GRID_ROWS)
    for name, share in shares.items():
        if polynomial.support:
            low, high = polynomial.support().ranges(name, first)
        else:  # a curve's own stretch
            assert polynomial.sample is not None
            low, high = np.percentile(polynomial.sample.inputs[name], [0, 100])
        with np.errstate(all="ignore"):
            values = as_single(low + share * (high - low))
            values += np.spacing(np.float32(values)) * generator.choice([-0.499, 0.499], _GRID_ROWS)
        inputs[name] = np.where(low <= high, np.nan_to_num(values).clip(low, high), inputs[name])
    block = assemble(spec, inputs, _GRID_ROWS)
    empty = [np.zeros(_GRID_ROWS, bool), *(inside for _, inside in empty_cells(spec, block.codes))]
    return block.take(np.flatnonzero(~np.any(empty, axis=0)))
