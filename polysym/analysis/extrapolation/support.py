"""Where the data are: the one definition of extrapolation.

A point is outside the data if
- a variable is beyond its fitted range, or beyond the range of a group that has a shape of its own
  in that variable. A group that only shifts the curve shares the pooled range;
- the components of a mixture miss their total;
- its levels make an empty cell of an interaction; or
- with several predictors, no fitted row is as far from their middle, or has as much leverage.

All but the pooled ranges cost a pass over the rows, so each is found when it is first asked for.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, cast

import numpy as np
from scipy import linalg

from polysym.algebra.expression import variables
from polysym.analysis.extrapolation.ellipsoid import Ellipsoid, enclosing
from polysym.analysis.prediction import row_norms
from polysym.basis.working import restricted
from polysym.design.mixture import find_mixtures, least_sums, nearest_blends
from polysym.design.replay import assemble, empty_cells
from polysym.design.rows import Block, Design, Survey
from polysym.formula.spec import Input, Mixture, Spec
from polysym.inference.solution import Solution
from polysym.solve.factor import gram_matrix, response_centre
from polysym.solve.reduction import sweep

FARTHEST = 1 + 1e-8  # the remoteness of a fitted row, with its rounding


@dataclass(frozen=True, eq=False)
class GroupRanges:
    """A variable's range in each cell of the factors that its terms are crossed with."""

    variable: str
    factors: tuple[int, ...]
    ends: np.ndarray  # the lowest values, then the highest; a column for each cell


@dataclass(frozen=True, eq=False)
class Region:
    """All that `Support` learns from the rows. A saved model keeps it in their place."""

    groups: tuple[GroupRanges, ...] = ()
    mixtures: tuple[Mixture, ...] = ()
    reach: float | None = None
    whitener: np.ndarray | None = None  # None also where the solution holds it
    ellipsoid: Ellipsoid | None = None
    candidates: Ellipsoid | None = None  # of all the variables that its terms were chosen from


# Why a row is outside: a variable's range, its group's range, a sum, "cell" or "remoteness".
Cause = Input | GroupRanges | Mixture | str


class Support:
    """Ask it of a fit's `Design`, or of the `Region` that was saved from one."""

    def __init__(
        self, solution: Solution, source: Design | Region, candidates: Ellipsoid | None = None
    ) -> None:
        self.solution, self.candidates = solution, candidates
        self._numeric = [c for c in solution.spec.regressors if c.levels is None]
        if isinstance(source, Design):
            self._design = source
        else:  # what was saved stands in for each pass
            self.groups, self.mixtures, self.reach = source.groups, source.mixtures, source.reach
            self.ellipsoid, self.candidates = source.ellipsoid, source.candidates
            if not solution.has_row_intervals:
                self.whitener = source.whitener

    @cached_property
    def groups(self) -> tuple[GroupRanges, ...]:
        spec = self.solution.spec
        if not (crossed := _crossings(spec)):
            return ()
        least = sweep(self._design.rows, len(crossed), partial(_least, spec, crossed), _lesser)
        parts = zip(crossed, least, strict=True)
        return tuple(GroupRanges(*pair, ends * [[1], [-1]]) for pair, ends in parts)

    @cached_property
    def mixtures(self) -> tuple[Mixture, ...]:
        stepped = self.solution.spec.in_factors
        names = [c.name for c in self._numeric if not c.clock and c.name not in stepped]
        if len(names) < 2:
            return ()
        design, lesser = self._design, cast(Any, np.minimum)
        return find_mixtures(
            {name: design.sample.inputs[name] for name in names},
            design.survey.ranges,
            lambda own: sweep(design.rows, 1, partial(_least_sums, own), lesser),
        )

    @cached_property
    def whitener(self) -> np.ndarray | None:
        """Rows of the working basis times this have the root of their leverage as their norm."""
        if self.solution.has_row_intervals:
            return self.solution.require_inference("leverage").inverse
        return _whitener(self.solution, self._design)

    @cached_property
    def reach(self) -> float | None:
        """The root of the largest fitted leverage, or None if the ranges say it all."""
        spec, basis = self.solution.spec, self.solution.basis
        if len(spec.regressors) < 2 or not spec.atoms or self.whitener is None:
            return None
        farthest = partial(_farthest, partial(row_norms, basis, self.whitener))
        return sweep(self._design.rows, len(basis.layout.products), farthest, max)

    @cached_property
    def ellipsoid(self) -> Ellipsoid | None:
        survey = self.solution.survey
        names = graded(self.solution.spec, survey, self.mixtures)
        if not 0 < len(names) < survey.nobs:
            return None
        if len(names) == 1:  # the range says it all, but a joint search may need the rest
            return enclosing(names, survey.means, survey.ranges, self._design.sample)
        rows = partial(sweep, self._design.rows, len(names))
        return enclosing(names, survey.means, survey.ranges, rows)

    @property
    def ellipsoids(self) -> list[Ellipsoid]:
        """The ellipsoid, if it rules out more than the ranges do."""
        several = len(self._numeric) > 1 and self.ellipsoid and self.ellipsoid.names[1:]
        return [self.ellipsoid] if several and self.ellipsoid else []

    @property
    def region(self) -> Region:
        own = self.reach is not None and not self.solution.has_row_intervals
        leverage = (self.reach, self.whitener if own else None)
        return Region(self.groups, self.mixtures, *leverage, self.ellipsoid, self.candidates)

    def ranges(self, name: str, block: Block) -> np.ndarray:
        """Return a variable's lowest and highest fitted values, with a column for each row."""
        ends = np.tile(np.array(self.solution.survey.ranges[name])[:, None], block.size)
        for group in self.groups:
            if group.variable == name:
                low, high = self._by_row(group, block)
                ends = np.array([np.maximum(ends[0], low), np.minimum(ends[1], high)])
        return ends

    def remoteness(self, block: Block) -> np.ndarray:
        """Return how far out each row is, by distance or by leverage. The data end at 1."""
        distances = (ellipsoid.remoteness(block.inputs) for ellipsoid in self.ellipsoids)
        return reduce(np.maximum, distances, self.leverage(block))

    def leverage(self, block: Block) -> np.ndarray:
        """Return each row's root leverage as a share of the largest fitted one."""
        if self.reach is None:
            return np.zeros(block.size)
        assert self.whitener is not None
        with np.errstate(all="ignore"):
            return row_norms(self.solution.basis, self.whitener, block) / self.reach

    def outside(self, block: Block) -> np.ndarray:
        """Flag the rows that are outside the data."""
        masks = [np.zeros(block.size, dtype=bool), *self.causes(block).values()]
        return cast(np.ndarray, np.logical_or.reduce(masks))

    def causes(self, block: Block) -> dict[Cause, np.ndarray]:
        """Return the rows outside the data by cause. Past the ranges, a row has only its first."""
        found: dict[Cause, np.ndarray] = {}
        for column in self._numeric if block.size else ():
            low, high = self._widened(column.name, *self.solution.survey.ranges[column.name])
            values = block.inputs[column.name]
            if values.min() < low or values.max() > high:
                found[column] = (values < low) | (values > high)
        for cause, mask in self._subtler_causes(block) if block.size else ():
            if mask.any() and (mask := mask & ~np.any(list(found.values()), axis=0)).any():
                found[cause] = mask
        return found

    def clipped(self, block: Block) -> Block:
        """Move each row to the nearest one within its ranges and on each mixture's total."""
        spec, inputs = self.solution.spec, dict(block.inputs)
        for column in self._numeric:
            ends = self.solution.survey.ranges[column.name]
            inputs[column.name] = np.clip(inputs[column.name], *ends)
        moved = assemble(spec, inputs, block.size)
        for group in self.groups:
            inputs[group.variable] = np.clip(inputs[group.variable], *self._by_row(group, moved))
        for mixture in self.mixtures:
            names, rows = mixture.components, np.flatnonzero(mixture.misses(inputs))
            some = moved.take(rows)
            points = np.transpose([block.inputs[name][rows] for name in names])
            low, high = np.stack([self.ranges(name, some) for name in names], axis=-1)
            blends = nearest_blends(points, mixture.total, low, high)
            for name, values in zip(names, blends.T, strict=True):
                inputs[name][rows] = values
        again = self.groups or self.mixtures
        return replace(assemble(spec, inputs) if again else moved, size=block.size)

    def _subtler_causes(self, block: Block) -> Iterator[tuple[Cause, np.ndarray]]:
        if cells := [mask for _, mask in empty_cells(self.solution.spec, block.codes)]:
            yield "cell", np.any(cells, axis=0)
        for group in self.groups:
            low, high = self._widened(group.variable, *self._by_row(group, block))
            values = block.inputs[group.variable]
            yield group, (values < low) | (values > high)
        for mixture in self.mixtures:
            yield mixture, mixture.misses(block.inputs)
        if self.reach is not None or self.ellipsoids:
            yield "remoteness", self.remoteness(block) > FARTHEST

    def _widened(self, name: str, low: Any, high: Any) -> tuple[Any, Any]:
        """A component is often worked out from the others, and so carries their rounding."""
        slack = sum(1e-9 * (m.high - m.low) for m in self.mixtures if name in m.components)
        return low - slack, high + slack

    def _by_row(self, group: GroupRanges, block: Block) -> np.ndarray:
        return group.ends[:, _cells(self.solution.spec, group.factors, block)]


def graded(spec: Spec, survey: Survey, mixtures: Sequence[Mixture]) -> list[str]:
    """Name the variables that vary by degrees, less one of each mixture: the rest decide it."""
    others = {*spec.in_factors, *survey.indicators, *(max(m.components) for m in mixtures)}
    names = [c.name for c in spec.regressors if c.levels is None and c.name not in others]
    return [name for name in names if survey.ranges[name][0] < survey.ranges[name][1]]


def _crossings(spec: Spec) -> list[tuple[str, tuple[int, ...]]]:
    """Return each variable with each largest set of factors that multiplies one of its terms."""
    reads = [variables(atom) for atom in spec.atoms]
    # A factor made from x, such as x > 0, cuts x's range into pieces and leaves no part out.
    cuts = [variables(factor.expression) for factor in spec.factors]
    numeric = {column.name for column in spec.predictors if column.levels is None}
    pairs = {
        (name, frozenset(c.factor for c in column.contrasts if name not in cuts[c.factor]))
        for column in spec.columns
        for monomial, _ in (column.polynomial if column.contrasts else ())
        for atom, _ in monomial
        for name in numeric.intersection(reads[atom])
    }
    return sorted(
        (name, tuple(sorted(factors)))
        for name, factors in pairs
        if factors and not any(name == other and factors < more for other, more in pairs)
    )


def _cells(spec: Spec, factors: tuple[int, ...], block: Block) -> np.ndarray:
    shape = [len(spec.factors[factor].levels) for factor in factors]
    return cast(np.ndarray, np.ravel_multi_index([block.codes[f] for f in factors], shape))


def _least(spec: Spec, crossed: list[tuple[str, tuple[int, ...]]], piece: Block) -> list[Any]:
    """Return, by cell, the least of each variable and of its negative."""
    found = []
    for name, factors in crossed:
        least = np.full((2, math.prod(len(spec.factors[f].levels) for f in factors)), np.inf)
        cells = _cells(spec, factors, piece)
        np.minimum.at(least[0], cells, piece.inputs[name])
        np.minimum.at(least[1], cells, -piece.inputs[name])
        found.append(least)
    return found


def _least_sums(components: tuple[str, ...], piece: Block) -> np.ndarray:
    return least_sums(components, piece.inputs)


def _lesser(left: list[Any], right: list[Any]) -> list[Any]:
    return list(map(np.minimum, left, right))


def _farthest(norms: Any, piece: Block) -> float:
    return float(norms(piece).max())


def _whitener(solution: Solution, design: Design) -> np.ndarray | None:
    """Invert the design's factor, for a fit that kept none.

    A penalised fit's columns may be dependent. A trace of ridge leaves the fitted rows' leverage as
    it is, and makes it vast in a direction that no row explored. With more columns than rows nearly
    every direction is such a one, and leverage tells nothing.
    """
    basis, count = solution.basis, len(solution.spec.columns)
    if count > design.survey.nobs:
        return None
    sums = gram_matrix(design, basis, response_centre(design))[:-1, :-1]
    onto = np.eye(basis.size)
    if count < basis.size:  # the basis holds lower terms that the model lacks
        mix = restricted(basis, np.sqrt(sums.diagonal())).mix
        assert mix is not None
        onto = mix.high
        sums = onto.T @ sums @ onto
    squares = np.where(sums.diagonal() > 0, sums.diagonal(), 1.0)
    triangle = linalg.cholesky(sums + np.diag(1e-13 * len(sums) * squares))
    return linalg.solve_triangular(triangle, onto.T, trans="T").T
