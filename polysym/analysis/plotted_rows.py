"""The rows that a plot shows: which belong to each curve, and their means by bin."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polysym.algebra.expression import variables
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import link_scale
from polysym.analysis.reference_grid import (
    Settings,
    constants,
    grid_block,
    group_values,
    predictor,
    where_known,
)
from polysym.design.rows import X_SIGMA, Block
from polysym.estimators.measured.orthogonal import carried_over
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

Bounds = dict[str, tuple[float, float]]  # of some inputs, ends included

SET_ASIDE = 0.25  # a robust fit's weight, below which a row is marked
_OUTLIERS = 200
_BINS = 25
_MOST_BARS = 500  # more would hide each other


@dataclass(frozen=True)
class Points:
    inputs: dict[str, np.ndarray]
    response: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray | None
    sampled: bool = False
    linear: np.ndarray | None = None  # the fitted values on the scale of a link, if there is one
    aside: np.ndarray | None = None  # flags the rows that a robust fit set aside
    bars: np.ndarray | None = None  # by row: the uncertainty of y, of x, and of y from both

    @property
    def caption(self) -> str:
        return "Sample and outliers" if self.sampled else "Data"

    def within(self, bounds: Bounds) -> np.ndarray | slice:
        tests = [(a <= self.inputs[n]) & (self.inputs[n] <= b) for n, (a, b) in bounds.items()]
        return np.flatnonzero(np.logical_and.reduce(tests)) if tests else slice(None)

    def take(self, rows: np.ndarray | slice) -> "Points":
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        optional = self.weights, self.linear, self.aside, self.bars
        weights, *rest = (None if own is None else own[rows] for own in optional)
        return Points(
            inputs, self.response[rows], self.residuals[rows], weights, self.sampled, *rest
        )

    def notable(self, count: int) -> np.ndarray:
        """Return about `count` rows, evenly spread, and those with the largest residuals."""
        size = len(self.response)
        return np.union1d(np.arange(0, size, size // count + 1), _largest(self.residuals))


def fitted_points(fitted: Fitted) -> Points | None:
    """Return the fitted rows; of streamed data, a sample and the largest residuals; else None."""
    if fitted.design is None:
        return None
    solution = fitted.solution
    if rows := fitted.rows_in_memory():
        return block_points(solution, rows[0])
    worst = sweep(
        fitted.design.rows,
        len(solution.basis.layout.products),
        lambda block: _worst(block_points(solution, block)),
        lambda left, right: _worst(_joined(left, right)),
    )
    return _joined(block_points(solution, fitted.design.sample), worst)


def block_points(solution: Solution, block: Block) -> Points:
    assert block.response is not None
    inputs = {column.name: block.inputs[column.name] for column in solution.spec.predictors}
    linear = solution.fitted(block) if link_scale(solution) else None
    trust = solution.method.robustness_weights(solution, block)
    aside = None if trust is None else trust < SET_ASIDE
    residuals, bars = solution.residuals(block), _bars(solution, block)
    return Points(inputs, block.response, residuals, block.weights, False, linear, aside, bars)


def _bars(solution: Solution, block: Block) -> np.ndarray | None:
    if not solution.has_stated_scale or solution.survey.nobs > _MOST_BARS or block.weights is None:
        return None
    y, x = block.weights**-0.5, block.extras.get(X_SIGMA, np.zeros(block.size))
    return np.column_stack([y, x, np.hypot(y, carried_over(solution, block, x) if x.any() else 0)])


def _largest(residuals: np.ndarray) -> np.ndarray:
    count = min(_OUTLIERS, len(residuals))
    return np.argpartition(-np.abs(residuals), count - 1)[:count]


def _worst(points: Points) -> Points:
    return points.take(_largest(points.residuals))


def _joined(left: Points, right: Points) -> Points:
    inputs = {name: np.append(values, right.inputs[name]) for name, values in left.inputs.items()}
    response = np.append(left.response, right.response)
    pairs: Any = (left.linear, right.linear), (left.aside, right.aside)
    linear, aside = (None if first is None else np.append(first, then) for first, then in pairs)
    residuals = np.append(left.residuals, right.residuals)
    return Points(inputs, response, residuals, None, True, linear, aside)


class Dots(NamedTuple):
    """Rows, or the means of bins, beside one curve. Heights are of the formula's left side."""

    x: np.ndarray
    heights: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray | None = None
    shares: np.ndarray | float = 1.0  # how much each height counts, beside its weight


@dataclass(frozen=True)
class Cloud:
    """The rows that belong to one curve. If `adjusted`, each is the curve plus its residual.

    Under a link, a residual is first rescaled from the row's own mean to the curve's, and counts
    for less the more it is stretched. A bin of counts then shows observed over expected.
    """

    solution: Solution
    variable: str | None  # None stands for the order of the rows
    settings: Settings
    within: Bounds
    adjusted: bool
    nearest: tuple[str, ...] = ()  # numbers by whose nearest value the curves share the rows
    curve: Callable[[np.ndarray], np.ndarray] | None = None  # if it is not the fit at `settings`

    def of(self, points: Points) -> Dots:
        own, solution = points.take(points.within(self.within)), self.solution
        x = own.inputs[self.variable] if self.variable else np.arange(len(own.response))
        if not (self.adjusted and self.variable and len(x)):
            return Dots(x, own.response, own.residuals, own.weights)
        block = grid_block(solution, self.settings, {self.variable: x})
        values = self.curve(x) if self.curve else solution.fitted(block)
        values, link = where_known(solution.spec, block, values), link_scale(solution)
        if link is None or own.linear is None:
            return Dots(x, values + own.residuals, own.residuals, own.weights)
        shares = (link.slope(own.linear) / link.slope(values)).clip(1e-100)
        heights = link.undo(values) + own.residuals / shares
        return Dots(x, heights, own.residuals, own.weights, shares)


def is_grouping(solution: Solution, name: str, values: Iterable[Any]) -> bool:
    """Say whether these encoded values of a predictor are groups of rows, and not mere numbers."""
    levels = group_values(solution, predictor(solution.spec, name))
    return levels is not None and set(values) <= set(levels.values())


def own_group(solution: Solution, held: Settings, free: Collection[str]) -> Bounds:
    """Return the held levels that give the `free` variables a shape of their own.

    Other groups' rows say nothing of that shape. A group that only shifts it shares its rows.
    """
    spec, crossed = solution.spec, set[str]()
    for column in spec.columns:
        factors = [spec.factors[contrast.factor].expression for contrast in column.contrasts]
        for monomial, _ in column.polynomial:
            parts = (*factors, *(spec.atoms[atom] for atom, _ in monomial))
            if (names := {name for part in parts for name in variables(part)}) & set(free):
                crossed |= names
    return {
        name: (value, value)
        for name, value in constants(held).items()
        if name in crossed and name not in free and is_grouping(solution, name, [value])
    }


def clouds(
    solution: Solution,
    variable: str,
    settings: Sequence[Settings],
    by: Sequence[str],
    span: tuple[float, float] | None = None,
    averaged: Collection[str] = (),
) -> list[Cloud]:
    """Share the rows among curves that differ in `by`: by level, or else by the nearest value."""
    values = {name: np.unique([constants(held)[name] for held in settings]) for name in by}
    nearest = tuple(name for name in by if not is_grouping(solution, name, values[name]))
    numeric, found = not group_values(solution, predictor(solution.spec, variable)), []
    for held in settings:
        within = own_group(solution, held, [variable] if numeric else [])
        within = {name: ends for name, ends in within.items() if name not in averaged}
        for name in by:
            within[name] = (value := constants(held)[name], value)
            if name in nearest:
                halfway = np.r_[-np.inf, (values[name][1:] + values[name][:-1]) / 2, np.inf]
                place = int(np.searchsorted(values[name], value))
                within[name] = np.nextafter(halfway[place], np.inf), halfway[place + 1]
        adjusted = bool(
            solution.spec.absorbed or nearest or held.keys() - within.keys() - {variable}
        )
        within |= {variable: span} if span else {}
        found.append(Cloud(solution, variable, held, within, adjusted, nearest))
    return found


def bin_edges(x: np.ndarray, count: int | None, cuts: Any = ()) -> np.ndarray:
    """Return the upper ends of about `count` bins with equal shares of the rows.

    Equal values stay together, and no bin straddles a cut.
    """
    count, x = count or int(np.clip(round(len(x) ** 0.4), 1, _BINS)), np.sort(x)
    if len(distinct := np.unique(x)) <= count:
        return np.union1d(distinct, cuts)
    edges = [np.asarray(cuts, dtype=float)]
    for part in np.split(x, np.searchsorted(x, np.sort(edges[0]), "right")):
        own = max(round(count * len(part) / len(x)), 1)
        # The last bin runs on to the cut, since `x` may be a sample.
        edges.append(part[np.arange(1, own) * len(part) // own - 1] if len(part) > 1 else part[:0])
    return np.unique(np.concatenate(edges))


def bin_means(
    fitted: Fitted,
    clouds: Sequence[Cloud],
    edges: Sequence[np.ndarray],
    dots: Sequence[Dots] | None,
) -> list[Dots]:
    """Return each cloud's weighted means by bin: of its `dots`, or else in a pass over the rows."""
    solution = fitted.solution

    def piece(block: Block) -> list[np.ndarray]:
        points = block_points(solution, block)
        return list(map(_bin_sums, (cloud.of(points) for cloud in clouds), edges))

    if dots is None:
        rows, width = fitted.rows("plot()"), len(solution.basis.layout.products)
        sums = sweep(rows, width, piece, lambda left, right: list(map(np.add, left, right)))
    else:
        sums = list(map(_bin_sums, dots, edges))
    filled = (own[:, own[0] > 0] for own in sums)
    return [Dots(x / n, y / shares, residual / n) for n, x, residual, shares, y in filled]


def _bin_sums(dots: Dots, edges: np.ndarray) -> np.ndarray:
    bins = np.searchsorted(edges, dots.x)
    weights = np.ones(len(bins)) if dots.weights is None else dots.weights
    parts = (1, dots.x, dots.residuals, dots.shares, dots.shares * dots.heights)
    return np.array([np.bincount(bins, weights * part, len(edges) + 1) for part in parts])
