"""An averaged curve that no means can stand in for: under a link, or with a term like log(x + z).

Its value at one x costs a pass over the rows, and a search takes thousands. So it is computed at
Chebyshev points, in cells that are cut smaller until the interpolant is exact to rounding, and
every answer comes from that. Its terms are the value itself and the value's loadings. Under a link
the value is the link of the average mean, so that limits are mapped back as any curve's are.
"""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import stats

from polysym.algebra.expression import Call, Expression, Spline, Variable, variables
from polysym.analysis.calculus.numerical import chebyshev_nodes, chebyshev_series
from polysym.analysis.curve.fitted import EPS, TINY, FittedCurve
from polysym.analysis.curve.grid import over, search_grid
from polysym.analysis.curve.observed import Averaging, Inputs, ObservedCurve, replaced
from polysym.analysis.curve.roots import jumps, refine
from polysym.analysis.link import as_means, link_scale
from polysym.basis.layout import Product, Recipe
from polysym.design.replay import assemble
from polysym.errors import DataError, FormulaError, ModelError
from polysym.formula.evaluate import evaluate
from polysym.inference.solution import Solution

_CORNERS = ("absolute", "maximum", "minimum")
# Those whose quantiles a link is. statsmodels' links lose a probability within 2e-16 of 0 or 1.
_DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.cauchy}
_DISTRIBUTIONS |= {"cloglog": stats.gumbel_l, "loglog": stats.gumbel_r}
_LEAST = 1e-280  # of a probability
_DEGREE = 48
_MOST_UNSETTLED = 27  # cells at once
_CUTS_OUTSIDE = 4  # how often a cell beyond the data is cut in three
_SPECK = 1e-11  # a cell of this relative width has one value


class _Cell(NamedTuple):
    low: float
    high: float
    series: np.ndarray  # a column for each term
    error: float  # of the value


def averaged_curve(
    usual: FittedCurve, averaged: tuple[str, ...], averaging: Averaging
) -> ObservedCurve:
    spec, split = usual.solution.spec, usual.solution.basis.layout.split
    # Groups that lie far apart each have their own rungs in x, and so share no terms.
    apart = split and not split.atoms.isdisjoint(usual.atoms)
    read = [spec.factors[split.factor].expression] if split and apart else []
    own = link_scale(usual.solution) or _reads([*usual.expressions, *read], averaged)
    return (InterpolatedCurve if own else ObservedCurve)(usual, averaged, averaging)


def _reads(expressions: Sequence[Expression], names: Sequence[str]) -> bool:
    return any(name in names for expression in expressions for name in variables(expression))


class InterpolatedCurve(ObservedCurve):
    degree = None
    reach = 0.5

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._root, size = np.nan_to_num(self.root), self.root.shape[1]
        self.coefficients = np.eye(1, 1 + size)[0]
        self.loadings = np.eye(1 + size, size, -1) + 0 * self.root.sum()
        self._cells: dict[int, list[_Cell]] = {}

    def _held_parts(self, recipe: Recipe) -> Any:
        return FittedCurve._held_parts(self, recipe)  # nothing is folded, so spare the pass

    def held_values(self, parts: Sequence[Product]) -> list[Fraction]:
        if link_scale(self.solution) or _reads(self.expressions, self.averaged):
            raise ModelError(
                "Averaged over the rows, this curve has no formula, since each row bends it in "
                "its own way. Use value() and slope(), or leave out observed= for an equation."
            )
        return super().held_values(parts)

    def terms(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        found = np.full((len(x), len(self.loadings)), np.nan)
        for (low, high, series, _), rows in self._located(x):
            half = (high - low) / 2 + TINY
            series = chebyshev.chebder(series, order, 1 / half)
            found[rows] = chebyshev.chebvander((x[rows] - low) / half - 1, len(series) - 1) @ series
        return found

    def noise(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        found = np.full(len(x), np.nan)
        for (low, high, series, error), rows in self._located(x):
            # A derivative magnifies the error by the square of the degree, at most.
            growth = (
                2
                * max(int(np.count_nonzero(series[:, 0])), 2) ** 2
                / max(high - low, _SPECK * self.span)
            )
            found[rows] = error * growth**order + TINY
        return found

    def _located(self, x: np.ndarray) -> list[tuple[_Cell, np.ndarray]]:
        """Pair cells with the x's in them. Zone 0 is the data; those beyond it double in width."""
        known = np.flatnonzero(np.isfinite(x))
        beyond = x[known] - x[known].clip(self.low, self.high)
        widths = np.abs(beyond) / (self.reach * self.span * (1 + 1e-9))
        zones = np.sign(beyond) * np.ceil(np.log2(1 + widths)).clip(1)
        pairs = []
        for zone in np.unique(zones).astype(int).tolist():
            if zone not in self._cells:
                self._cells[zone] = self._settled(zone)
            cells, rows = self._cells[zone], known[zones == zone]
            places = np.searchsorted([cell.low for cell in cells[1:]], x[rows], "right")
            pairs += [(cells[k], rows[places == k]) for k in np.unique(places).tolist()]
        return pairs

    def _settled(self, zone: int) -> list[_Cell]:
        """Cover a zone with cells. Beyond the data, one that does not soon settle is NaN."""
        ends = np.array([self.low, np.nextafter(self.high, np.inf)])
        edges = search_grid(self.usual).edges
        if zone:
            steps = self.reach * self.span * (2.0 ** (abs(zone) - np.arange(2)) - 1)
            ends = np.sort(ends[int(zone > 0)] + np.sign(zone) * steps)
        cuts = np.union1d(ends, np.clip([*self._breaks, *edges], *ends))
        a, b, cells = cuts[:-1], cuts[1:], list[_Cell]()
        for depth in count(1):
            terms, floors = self._at_nodes(a, b)
            series, _ = chebyshev_series(terms)
            tails = np.abs(series[:, 0, -_DEGREE // 4 :]).max(axis=1)
            errors = 2e-13 * np.abs(series[:, 0]).max(axis=1) + tails + floors.max(axis=1)
            rough = ~(tails <= 100 * floors.min(axis=1))
            hopeless = (zone == 0) | (b <= edges[0]) | (edges[1] <= a)
            again = rough & ~(np.isnan(series[:, 0, 0]) & hopeless)
            if zone and (depth == _CUTS_OUTSIDE or again.sum() > _MOST_UNSETTLED // 3):
                series[rough], again[:] = np.nan, False
            cells += map(
                _Cell, a[~again], b[~again], series[~again].transpose(0, 2, 1), errors[~again]
            )
            if not again.any():
                break
            if again.sum() > _MOST_UNSETTLED:
                raise ModelError(
                    f"Averaged over the rows, the curve has too many corners or jumps along "
                    f"{self.variable!r} to follow. Give the other predictors of its terms in at=."
                )
            cuts = np.linspace(a[again], b[again], 4)
            a, b = cuts[:-1].ravel(), cuts[1:].ravel()
        if not zone and any(np.isnan(cell.series).any() for cell in cells):
            raise ModelError(
                f"For some rows the model is undefined at a fitted value of {self.variable!r}, so "
                "it has no average there. Give the other predictors of its terms in at=."
            )
        return sorted(cells, key=lambda cell: cell.low)

    def _at_nodes(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the terms by cell, term and node, and what a link adds to the value's rounding."""
        nodes = chebyshev_nodes(_DEGREE)
        specks = b - a <= _SPECK * np.maximum(np.abs(b), self.span)
        half = np.where(specks, 0, b - a)[:, None] / 2
        x = a[:, None] + half * (1 + nodes)
        sums = self._sums(partial(_mean_sums, self.solution, self.variable, x.ravel()))
        with np.errstate(all="ignore"):
            means = sums[:, 1:] / sums[:, :1]
            values, floors, slopes = _on_link(self.solution, means[:, 0], means[:, 1])
            values = values + (self.shift or 0.0)
            terms = np.column_stack([values, means[:, 2:] @ self._root / slopes[:, None]])
            terms = np.where(np.isfinite(terms), terms, np.nan).reshape(*x.shape, -1)
            # Far from zero, as in calendar years, rounding has moved each x off its node.
            slips = np.where(half, (x - a[:, None]) / half - 1, nodes)
            fitted = np.linalg.solve(chebyshev.chebvander(slips, _DEGREE), np.nan_to_num(terms))
        terms = chebyshev.chebvander(nodes, _DEGREE) @ fitted + 0 * terms
        return terms.transpose(0, 2, 1), floors.reshape(x.shape)

    @cached_property
    def _breaks(self) -> list[float]:
        """Where every row's curve is known to change its form: at knots, jumps and corners."""
        held, x = self.usual, Variable(self.variable)
        splines = [p for p in self.parts if isinstance(p, Spline) and p.arguments == (x,)]
        found = [knot for spline in splines for knot in spline.knots]
        for before, after in jumps(held).T.tolist():
            places = (round(before / 2 + after / 2, digits) for digits in range(-15, 30))
            place = next((each for each in places if before <= each <= after), after)
            left, at, right = held.values(np.array([before, place, after]))
            found.append(place if abs(at - right) < abs(at - left) else np.nextafter(place, np.inf))
        for part in self.parts:
            if isinstance(part, Call) and part.function in _CORNERS:
                found += [] if _reads([part], self.averaged) else _corners(held, part)
        return found


def _corners(curve: FittedCurve, call: Call) -> list[float]:
    """Find where the arguments of a maximum or minimum cross, or that of abs crosses zero."""
    gap = Call("subtract", call.arguments) if len(call.arguments) > 1 else call.arguments[0]

    def values(x: np.ndarray, _: Any = None) -> np.ndarray:
        return evaluate(gap, curve.inputs(x), curve.solution.spec)

    x = over(curve, curve.low, curve.high)
    y = values(x)
    left = np.flatnonzero(np.abs(np.diff(np.sign(y))) > 0)
    return refine(values, x[left], x[left + 1], y[left], y[left + 1]).tolist()


def _on_link(solution: Solution, means: np.ndarray, rests: np.ndarray) -> tuple[Any, Any, Any]:
    """Return the link of some means, its rounding, and the slope of its inverse there."""
    if not (solution.family and (scale := link_scale(solution))):
        return means, 0 * means, np.ones(len(means))
    values, sizes = solution.family.linear(means), np.abs(means)
    if tails := _DISTRIBUTIONS.get(solution.spec.link_name):
        sizes = np.minimum(means, rests).clip(_LEAST)
        values = np.where(means < rests, tails.ppf(sizes), tails.isf(sizes))
    slopes = scale.slope(values)
    return values, (EPS * sizes + _LEAST) / np.abs(slopes), slopes


def _mean_sums(
    solution: Solution, variable: str, x: np.ndarray, inputs: Inputs, weights: np.ndarray
) -> np.ndarray:
    """Sum, at each x, the weights, the means, 1 less the means, and their rates by coefficient."""
    sums = np.full((len(x), 3 + solution.basis.size), np.nan)
    sums[:, 0], scale = weights.sum(), link_scale(solution)
    tails = _DISTRIBUTIONS.get(solution.spec.link_name)
    for place, value in enumerate(x.tolist()):
        # Beyond the data, x may make a level that was never fitted, or a user's function refuse.
        with suppress(DataError, FormulaError):
            block = assemble(solution.spec, replaced(inputs, {variable: value}))
            values = solution.fitted(block)
            rates = weights * scale.slope(values) if scale else weights
            means = tails.cdf(values) if tails else as_means(solution, values)
            sums[place, 1:3] = means @ weights, tails.sf(values) @ weights if tails else 0.0
            sums[place, 3:] = solution.basis.evaluate(block) @ rates
    return sums
