"""The curve averaged over the fitted rows, each keeping its own values of the other predictors.

The model is linear in the held part of each product, so one pass for the means of those parts
gives the same kind of curve as holding them still does.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide
from polysym.analysis.calculus.taylor import codes_or_nan, product_series
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.extrapolation.support import Region, Support
from polysym.analysis.reference_grid import Held, Settings, constants
from polysym.analysis.scale import Range
from polysym.basis.layout import Product, Recipe
from polysym.design.replay import assemble, empty_cells
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, OptionError, listing
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution
from polysym.io.progress import count_step, counting
from polysym.solve.reduction import sweep

Inputs = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Averaging:
    rows: Rows
    weighted: bool
    effects: tuple[float, np.ndarray] | None = None  # from `plain_average`

    def sums(self, width: int, fixed: Held, add_up: Callable[[Inputs, np.ndarray], Any]) -> Any:
        """Total `add_up(inputs, weights)` over the pieces, with the `fixed` inputs replaced."""
        summarise = partial(_piece_sums, fixed, self.weighted, add_up)
        with counting("Averaging over the rows"):
            return sweep(self.rows, width, summarise, operator.add if self.rows.shape else _added)

    def means(self, names: Sequence[str]) -> dict[str, float]:
        total, *sums = self.sums(len(names) + 1, {}, partial(_input_sums, names)).fractions()
        return {name: float(each / total) for name, each in zip(names, sums, strict=True)}

    def empty_cell_error(
        self, solution: Solution, variable: str, held: Settings, averaged: Sequence[str]
    ) -> OptionError | None:
        """Explain why the model is unknown for some row at the values that are set, if it is."""
        spec, ends = solution.spec, solution.survey.ranges[variable]
        fixed = {name: value for name, value in constants(held).items() if name not in averaged}
        find = partial(_empty_cells, spec, variable, *ends)
        for cause in self.sums(len(spec.atoms), fixed, find) if spec.empty_cells else ():
            return OptionError(f"{cause}, and some rows have no curve. Give more levels in at=.")
        return None


def check_mixtures(support: Support, averaged: Sequence[str]) -> None:
    for mixture in support.mixtures:
        rest = [name for name in mixture.components if name in averaged]
        if 0 < len(rest) < len(mixture.components):
            raise ModelError(
                f"The components {listing(mixture.components)} have a fixed total, so "
                f"{listing(rest)} cannot keep each row's values while another is set. Leave out "
                "observed=, and they make up the rest."
            )


def row_weights(piece: Block, weighted: bool) -> np.ndarray:
    return piece.weights_or_ones if weighted else np.ones(piece.size)


def replaced(inputs: Inputs, fixed: Mapping[str, float]) -> dict[str, np.ndarray]:
    return {
        name: np.full(len(values), fixed[name], np.result_type(values, np.intp))
        if name in fixed
        else values
        for name, values in inputs.items()
    }


def _piece_sums(fixed: Held, weighted: bool, add_up: Any, piece: Block) -> Any:
    with np.errstate(all="ignore"):
        return add_up(replaced(piece.inputs, fixed), row_weights(piece, weighted))


def _added(left: Any, right: Any) -> Any:
    count_step()  # under a link, one pass over rows in memory can be long
    return left + right


def _input_sums(names: Sequence[str], inputs: Inputs, weights: np.ndarray) -> Wide:
    return Wide(np.array([np.ones(len(weights)), *(inputs[name] for name in names)])) @ weights


class ObservedCurve(FittedCurve):
    """`held` is that of the `usual` curve, which holds every predictor. It guides the searches."""

    def __init__(self, usual: FittedCurve, averaged: tuple[str, ...], averaging: Averaging) -> None:
        self.usual, self.averaged, self.averaging = usual, averaged, averaging
        super().__init__(usual.support, usual.variable, usual.held)
        self.data_range, self.covered = self._ranges()
        self.shift, self.root = averaging.effects or (None, self.solution.covariance_root)
        if self.shift:
            self.coefficients += self._folded(np.eye(len(self.root), 1) * self.shift)[:, 0]

    @cached_property
    def loadings(self) -> Any:
        return self._folded(self.root)

    def _held_parts(self, recipe: Recipe) -> Any:
        sums = self._sums(partial(_product_sums, self.solution, recipe))
        return sums * (1 / (sums.high if isinstance(sums, Wide) else sums)[0])

    def held_values(self, parts: Sequence[Product]) -> list[Fraction]:
        # Plain powers of calendar years cancel, so their means need more digits than a double's.
        add_up = partial(_power_sums, self.solution.spec, [((), ()), *parts])
        total, *sums = self._sums(add_up).fractions()
        return [each / total for each in sums]

    def _sums(self, add_up: Callable[[Inputs, np.ndarray], Any]) -> Any:
        return self.averaging.sums(len(self.solution.basis.layout.products), self.fixed, add_up)

    def _ranges(self) -> tuple[Range, Range | None]:
        """Return the range of x that some row's group has, and the stretch that they all have.

        An average rests on every group, so only that stretch is inside the data.
        """
        solution, fixed = self.solution, self.fixed
        numbers = {name: value for name, value in fixed.items() if name in solution.survey.ranges}
        names = [self.variable, *numbers]
        ends = np.tile([solution.survey.ranges[name] for name in names], 2)
        if groups := self.support.groups:
            support = Support(solution, Region(groups))  # which holds no rows
            least = partial(_least_ends, support, names, fixed)
            lesser: Any = np.minimum
            ends = sweep(self.averaging.rows, len(names), least, lesser) * np.array([1, -1, -1, 1])
        (first, last, low, high), *others = ends.tolist()
        pairs = zip(numbers.values(), others, strict=True)
        inside = low < high and all(a <= value <= b for value, (_, _, a, b) in pairs)
        return (first, last), (low, high) if inside else None

    def outside(self, x: np.ndarray) -> np.ndarray:
        low, high = self.covered or (np.inf, -np.inf)
        return (x < low) | (x > high)


def outline(curve: FittedCurve) -> FittedCurve:
    """Return the simplest curve that rises and falls where this one does.

    If no averaged predictor alters the shape, every row's curve turns in the same places.
    """
    if isinstance(curve, ObservedCurve) and curve.moderators.isdisjoint(curve.averaged):
        return curve.usual
    return curve


def _product_sums(solution: Solution, recipe: Recipe, inputs: Inputs, weights: np.ndarray) -> Any:
    return product_series(solution, recipe, inputs, {}, 0, None)[0] @ weights  # type: ignore[arg-type]


def _power_sums(spec: Spec, parts: Sequence[Product], inputs: Inputs, weights: np.ndarray) -> Wide:
    atoms = {a: evaluate(spec.atoms[a], inputs, spec) for _, own in parts for a, _ in own}
    factors = {factor for flags, _ in parts for factor, _ in flags}
    codes = {f: codes_or_nan(spec, f, inputs, len(weights)) for f in factors}
    sums = Wide(np.zeros(len(parts)))
    for place, (flags, monomial) in enumerate(parts):
        rows = np.all([weights > 0, *(codes[f] == level for f, level in flags)], axis=0)
        values = Wide(weights[rows])
        for atom in (atom for atom, power in monomial for _ in range(power)):
            values = values * atoms[atom][rows]
        if rows.any():
            sums[place : place + 1] = values[None] @ np.ones(rows.sum())
    return sums


def _least_ends(support: Support, names: Sequence[str], fixed: Held, piece: Block) -> np.ndarray:
    block = assemble(support.solution.spec, replaced(piece.inputs, fixed)) if fixed else piece
    ends = (support.ranges(name, block) for name in names)
    return np.array([[low.min(), -high.max(), -low.max(), high.min()] for low, high in ends])


def _empty_cells(
    spec: Spec, variable: str, low: float, high: float, inputs: Inputs, _: np.ndarray
) -> list[str]:
    blocks = (assemble(spec, replaced(inputs, {variable: x})) for x in (low, high))
    return [cause for block in blocks for cause, _ in empty_cells(spec, block.codes)][:1]
