"""How far a printed equation is from the fit, and how far it may be."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np
from sympy import Expr

from polysym.algebra.expression import Spline, Variable
from polysym.algebra.sparse import Terms, atoms_of
from polysym.algebra.wide import Wide, rounded
from polysym.design.replay import empty_cells
from polysym.design.rows import Block
from polysym.estimators.estimator import Bend
from polysym.formula.evaluate import evaluate as atom_values
from polysym.formula.evaluate import evaluate_all
from polysym.present.equation.expression import (
    Cases,
    Coefficient,
    Knot,
    Line,
    as_written,
    at_level,
    cases_in,
    in_runs,
)
from polysym.present.equation.forms import GroupCentres
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.shaped import shaped
from polysym.present.numbers import FULL_DIGITS, round_significant

FEWEST_DIGITS = 4
EPSILON = float(np.finfo(float).eps)
_SHARE_OF_SIGMA = 0.01
_PERFECT = 1e-12  # of the spread of the fitted values
_GRID_ROWS = 512


class Accuracy:
    """The fitted values on the fitted rows or, without those, on a grid over their ranges."""

    def __init__(self, polynomial: FittedPolynomial) -> None:
        self.block = _grid(polynomial) if polynomial.sample is None else polynomial.sample
        if empty := [inside for _, inside in empty_cells(polynomial.spec, self.block.codes)]:
            self.block = self.block.take(np.flatnonzero(~np.any(empty, axis=0)))
        self.spec = spec = polynomial.spec
        self._atoms, self._promises = [*map(as_written, spec.atoms)], polynomial.promises()
        self._fewest = max(FEWEST_DIGITS, polynomial.fewest_digits)
        self._levels = {
            at_level(factor, level): (f, level)
            for f, factor in enumerate(spec.factors)
            for level in range(len(factor.levels))
        }
        self.fitted = polynomial.predict(self.block)
        low, high = float(self.fitted.min()), float(self.fitted.max())
        self.size = max(-low, high)
        sigma = polynomial.sigma if math.isfinite(polynomial.sigma) else 0.0
        rounding = 4 * EPSILON * self.size
        self.perfect = sigma <= max(rounding, _PERFECT * (high - low))
        self.noise = 4 * max(sigma, rounding)  # what rounding alone does to a perfect fit
        if self.perfect:
            self.tolerance = max(2 * self.noise, _PERFECT * (high - low))
        else:
            # Rows outside a sample can be worse, the more so in several dimensions.
            whole = (
                polynomial.sample is not None and polynomial.sample.size >= polynomial.survey.nobs
            )
            margin = 1.0 if whole else 0.9 if len(polynomial.spec.atoms) == 1 else 0.5
            self.tolerance = max(margin * _SHARE_OF_SIGMA * sigma, rounding)

    def values(self, lines: tuple[Line, ...], digits: int, block: Block | None = None) -> Any:
        """Do the arithmetic of the printed text: rounded numbers, in doubles, left to right.

        `lambdify` would keep 15 digits, and could not take a variable's values ready made.
        On another `block` it is done in extended precision, for what the text itself says.
        """
        rows, wide = block or self.block, block is not None
        carried: Any = Wide if wide else np.asarray
        known, codes = dict(zip(self._atoms, map(carried, rows.atoms), strict=True)), rows.codes

        def number(written: Any) -> Any:
            return Wide.of([Fraction(str(written))]) if wide else float(written)

        def chosen(inside: np.ndarray, own: Any, other: Any) -> Any:
            return (
                own * (1.0 * inside) + other * (1.0 - inside)
                if wide
                else np.where(inside, own, other)
            )

        def value(expr: Expr) -> Any:
            if expr in known:
                return known[expr]
            if isinstance(expr, Coefficient):
                return number(round_significant(expr.value, digits))
            if isinstance(expr, Knot):
                return number(expr.rounded(digits))
            if isinstance(expr, Cases):
                variable, knots, first, *pieces = expr.args
                found, along = value(first), rounded(value(variable))
                for knot, piece in zip(knots, pieces, strict=True):
                    found = chosen(along >= knot.rounded(digits), value(piece), found)
                return found
            if expr.is_Number:
                return number(float(expr))
            if expr.is_Mul or expr.is_Add:
                return reduce(mul if expr.is_Mul else add, map(value, in_runs(expr).args))
            if expr.is_Pow:
                return known.setdefault(expr, value(expr.base) ** int(expr.exp))
            factor, level = self._levels[expr]
            return carried(1.0 * (codes[factor] == level))

        values = carried(np.zeros(rows.size))
        with np.errstate(all="ignore"):
            for right, group in lines:
                inside = np.all([codes[factor] == level for factor, level in group], axis=0)
                values = chosen(inside, value(right), values)
        return values

    def error(self, lines: tuple[Line, ...], digits: int) -> float:
        error = float(np.abs(self.values(lines, digits) - self.fitted).max())
        return math.inf if math.isnan(error) else error

    def broken(self, lines: tuple[Line, ...], digits: int) -> str | None:
        """Return, in words, a constraint of the fit that the rounded equation does not meet."""
        for said, block, holds, _ in self._promises:
            added = evaluate_all(self.spec.atoms[len(block.atoms) :], block.inputs, self.spec)
            values = self.values(lines, digits, replace(block, atoms=(*block.atoms, *added)))
            if not holds(values, self.tolerance):
                return said
        return None

    def bends(self, lines: tuple[Line, ...], digits: int) -> tuple[Bend, ...]:
        """Return the shapes to round towards, if rounding to the nearest loses one."""
        bends = tuple(promise.bend for promise in self._promises if promise.bend)
        return bends if bends and cases_in(lines[0].right) and self.broken(lines, digits) else ()

    def as_printed(self, lines: tuple[Line, ...], digits: int) -> tuple[Line, ...]:
        return shaped(lines, digits, self.bends(lines, digits))

    def fewest_digits(self, lines: tuple[Line, ...]) -> tuple[int, float]:
        """Return the fewest digits that give the fit, or else all of them, and the error left."""
        for digits in range(self._fewest, FULL_DIGITS + 1):
            error = self.error(own := self.as_printed(lines, digits), digits)
            if error <= self.tolerance and not self.broken(own, digits):
                break
        return digits, error


def candidate_centres(polynomial: FittedPolynomial, terms: Terms) -> list[dict[int, float]]:
    """Return round centres near the middle of each range and, for skewed data, near each mean."""
    middles, means = {}, {}
    for index in atoms_of(terms):
        atom, (low, high) = polynomial.spec.atoms[index], polynomial.survey.atom_ranges[index]
        if isinstance(atom, Spline) or (low, high) == (0, 1) or index == polynomial.spec.offset:
            continue
        middle = low / 2 + high / 2
        mean = (
            polynomial.survey.means.get(atom.name, middle) if isinstance(atom, Variable) else middle
        )
        middles[index] = _roundest(middle, (high - low) / 8)
        means[index] = _roundest(mean, min(mean - low, high - mean) / 4)
    first, second = ({a: c for a, c in centres.items() if c} for centres in (middles, means))
    return [first] if first == second else [first, second]


def group_centres(polynomial: FittedPolynomial, terms: Terms) -> GroupCentres | None:
    """Return round centres within each group, if the groups lie far apart."""
    if polynomial.group_ranges is None:
        return None
    (factor, levels), shared = polynomial.group_ranges, candidate_centres(polynomial, terms)[0]
    each = (
        shared | {atom: _roundest(middle, width / 4) for atom, (middle, width) in ranges.items()}
        for ranges in levels
    )
    return GroupCentres(factor, tuple(each))


def _roundest(value: float, slack: float) -> float:
    """Return the number with the fewest digits within `slack` of `value`."""
    for candidate in (0.0, *(float(f"{value:.{digits}e}") for digits in range(FULL_DIGITS))):
        if abs(candidate - value) <= slack:
            return candidate
    return float(value)


def _grid(polynomial: FittedPolynomial) -> Block:
    """Spread rows over every range and level, with each atom held within its own range."""
    spec, generator, inputs = polynomial.spec, np.random.default_rng(0), {}
    for column in spec.inputs:
        if column.levels is not None:
            inputs[column.name] = generator.integers(len(column.levels), size=_GRID_ROWS)
        elif column.name in polynomial.survey.ranges:
            steps = np.linspace(*polynomial.survey.ranges[column.name], _GRID_ROWS)
            inputs[column.name] = generator.permutation(steps)
    atoms = []
    for atom, (low, high) in zip(spec.atoms, polynomial.survey.atom_ranges, strict=True):
        values = atom_values(atom, inputs, spec, _GRID_ROWS)
        atoms.append(np.clip(np.nan_to_num(values, nan=low), low, high))
    codes = {f.expression: generator.integers(len(f.levels), size=_GRID_ROWS) for f in spec.factors}
    return Block(_GRID_ROWS, inputs, tuple(atoms), tuple(codes[f.expression] for f in spec.factors))
