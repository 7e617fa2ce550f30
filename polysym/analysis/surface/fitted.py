"""The fit over a few variables, in *range units*: -1 and 1 at the ends of each one's data.

Every search runs in these units, so neither the user's units nor their coding can upset it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.stats import qmc

from polysym.algebra.expression import Variable, variables
from polysym.algebra.wide import rounded
from polysym.analysis.calculus.numerical import near_points
from polysym.analysis.calculus.taylor import product_series
from polysym.analysis.extrapolation.ellipsoid import Ellipsoid
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.prediction import critical_value
from polysym.analysis.reference_grid import (
    Held,
    balanced,
    constants,
    empty_cell_error,
    given_names,
    grid_block,
    held_values,
    predictor,
)
from polysym.design.mixture import nearest_blends
from polysym.design.replay import to_numbers
from polysym.design.rows import Block
from polysym.errors import LimitError, ModelError, OptionError, listing
from polysym.formula.spec import Input, Spec
from polysym.inference.solution import Solution

MOST_VARIABLES = 20


@dataclass(frozen=True)
class Derivatives:
    """The height, gradient and Hessian at a point, as rows over the working coefficients."""

    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray


@dataclass(frozen=True, eq=False)
class FittedSurface:
    support: Support
    columns: tuple[Input, ...]
    held: Held
    centre: np.ndarray  # of the coding, in natural units
    step: np.ndarray
    shared: tuple[Support, ...] = ()  # all the fits of a joint search, whose variables it runs over
    runs: Ellipsoid | None = None  # where their runs are, if none of them has every variable

    @property
    def solution(self) -> Solution:
        return self.support.solution

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def ranges(self) -> np.ndarray:
        """The lowest values, then the highest."""
        ends = [[own.survey.ranges[name] for own in self.readers(name)] for name in self.names]
        return np.array([[np.min(e) for e in ends], [np.max(e) for e in ends]])

    def readers(self, name: str) -> list[Solution]:
        """Return the fits that have this variable."""
        fits = [support.solution for support in self.shared or [self.support]]
        return [fit for fit in fits if any(c.name == name for c in fit.spec.predictors)]

    @property
    def own_names(self) -> list[str]:
        return [name for name in self.names if any(f is self.solution for f in self.readers(name))]

    @cached_property
    def box(self) -> np.ndarray:
        """The `ranges` of the group that is held."""
        block, box = self.block(self.middle), self.ranges.copy()
        for name in self.own_names:
            box[:, self.names.index(name)] = self.support.ranges(name, block)[:, 0]
        return box

    @cached_property
    def sums(self) -> list[tuple[np.ndarray, float]]:
        """For each mixture with components to trade: which variables they are, and their total."""
        found = []
        supports = self.shared or [self.support]
        for mixture in {frozenset(m.components): m for s in supports for m in s.mixtures}.values():
            members = np.isin(self.names, mixture.components)
            if members.sum() > (not self.shared):
                held = sum(self.held.get(name, 0.0) for name in mixture.components)
                found.append((members, mixture.total - held))
        return found

    @cached_property
    def normals(self) -> np.ndarray:
        """A unit row across each sum's plane."""
        rows = np.reshape([members * self.half for members, _ in self.sums], (-1, len(self.half)))
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    @cached_property
    def origin(self) -> np.ndarray:
        """The middle of the ranges, or the nearest blend to it."""
        return self.blended(np.zeros((1, len(self.half))))[0]

    @cached_property
    def along(self) -> np.ndarray:
        return self.tangent(1.0)

    def tangent(self, units: Any) -> np.ndarray:
        """Return orthonormal columns for the moves that keep every sum, in `units` range units."""
        return linalg.null_space(self.normals * units) if self.sums else np.eye(len(self.half))

    def blended(self, points: np.ndarray, low: Any = -1.0, high: Any = 1.0) -> np.ndarray:
        """Move each point to the nearest within a box that keeps every sum."""
        points = points.copy()
        for members, total in self.sums:
            natural, bottom, top = (self.natural(p)[..., members] for p in (points, low, high))
            blends = nearest_blends(natural, total, bottom, top)
            points[:, members] = (blends - self.middle[members]) / self.half[members]
        return points

    @cached_property
    def middle(self) -> np.ndarray:
        return self.ranges.mean(axis=0)

    @cached_property
    def half(self) -> np.ndarray:
        return np.ptp(self.ranges, axis=0) / 2

    @cached_property
    def degree(self) -> int | None:
        """The degree in the variables; None unless the surface is a plain polynomial in them."""
        atoms = [self.solution.spec.atoms[atom] for atom in self.moving]
        if not all(isinstance(atom, Variable) for atom in atoms):
            return None
        products = self.solution.basis.layout.products
        return max(sum(p for a, p in monomial if a in self.moving) for _, monomial in products)

    @property
    def quadratic(self) -> bool:
        return self.degree is not None and self.degree <= 2

    @cached_property
    def moving(self) -> set[int]:
        """The atoms that change with the variables."""
        atoms, names = self.solution.spec.atoms, set(self.names)
        return {a for a in self.solution.basis.ladders if names & set(variables(atoms[a]))}

    @cached_property
    def rounding(self) -> float:
        """A slope or curvature below this is nothing but rounding error."""
        return self.solution.negligible_change

    @property
    def coefficients(self) -> np.ndarray:
        return self.solution.coefficients.high

    def std_errors(self, rows: np.ndarray) -> np.ndarray:
        """Return the standard error of each row's estimate."""
        return np.linalg.norm(rows @ self.solution.covariance_root, axis=1)

    def margins(self, rows: np.ndarray, alpha: float) -> np.ndarray:
        """Return the half-width of each row's confidence interval."""
        return critical_value(alpha, self.solution.df_tests) * self.std_errors(rows)

    def natural(self, points: np.ndarray) -> np.ndarray:
        return self.middle + self.half * points

    def scaled(self, natural: np.ndarray) -> np.ndarray:
        return (natural - self.middle) / self.half

    def by_name(self, natural: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.names, np.atleast_2d(natural).T, strict=True))

    def block(self, natural: np.ndarray) -> Block:
        """Encode points in natural units, a row each."""
        return grid_block(self.solution, self.held, self.by_name(natural))

    def remoteness(self, ellipsoid: Ellipsoid, natural: np.ndarray) -> np.ndarray:
        found = ellipsoid.remoteness({**self.held, **self.by_name(natural)})
        return np.broadcast_to(found, len(np.atleast_2d(natural)))

    def heights(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.solution.fitted(self.block(self.natural(points)))

    def row(self, point: np.ndarray) -> np.ndarray:
        """Return `local(point).value` without the cost of the derivatives."""
        if self.quadratic:
            return self.local(point).value
        with np.errstate(all="ignore"):
            return self.solution.basis.evaluate(self.block(self.natural(point)))[:, 0]

    def gradient(self, point: np.ndarray) -> np.ndarray:
        """Return `local(point).gradient` without the cost of the Hessian."""
        if self.quadratic:
            return self.local(point).gradient
        with np.errstate(all="ignore"):
            return self._rows(self._series(point, np.diag(self.half), 1)[1])

    def local(self, point: np.ndarray) -> Derivatives:
        """Differentiate at a point. Rows are NaN where the model is undefined."""
        if not self.quadratic:
            return self._differentiated(point)
        at = self._at_middle  # a quadratic is its own Taylor series
        turn, slope = point @ at.hessian, at.gradient
        return Derivatives(at.value + point @ (slope + turn / 2), slope + turn, at.hessian)

    @cached_property
    def _at_middle(self) -> Derivatives:
        return self._differentiated(np.zeros(len(self.columns)))

    def _differentiated(self, point: np.ndarray) -> Derivatives:
        # The curvature along two axes at once, less that along each, leaves a mixed derivative.
        count, axes = len(point), np.diag(self.half)
        first, second = np.triu_indices(count)
        values, slopes, bends = self._series(point, [*axes, *axes[first] + axes[second]], 2)
        with np.errstate(all="ignore"):
            bends = bends[:, count:] + (bends[:, first] + bends[:, second]) * -1.0
            (value,), gradient, upper = map(self._rows, (values[:, :1], slopes[:, :count], bends))
            hessian = np.empty((count, count, len(value)))
            hessian[first, second] = hessian[second, first] = upper
            return Derivatives(*(rows + 0 * value.sum() for rows in (value, gradient, hessian)))

    def _series(self, point: np.ndarray, lines: Any, order: int) -> list[Any]:
        """Return the products' Taylor coefficients at a point, with a column for each line."""
        solution, at = self.solution, dict(zip(self.names, self.natural(point), strict=True))
        inputs = {name: np.full(len(lines), value) for name, value in (self.held | at).items()}
        direction = dict(zip(self.names, np.transpose(lines), strict=True))
        numerical, layout = partial(near_points, solution.spec, direction), solution.basis.layout
        return product_series(solution, layout.recipe, inputs, direction, order, numerical)

    def _rows(self, products: Any) -> np.ndarray:
        return rounded(self.solution.basis.mixed(products.T))

    def scattered(self, count: int, low: Any = -1.0, high: Any = 1.0) -> np.ndarray:
        """Return points that fill a box. Over several decades, half are even in the logarithm."""
        shares = qmc.Halton(len(self.columns), seed=0).random(count)
        points = low + (high - low) * shares
        for i, (first, last) in enumerate(zip(self.natural(low), self.natural(high), strict=True)):
            if 0 < 30 * first < last:
                values = first * (last / first) ** shares[count // 2 :, i]
                points[count // 2 :, i] = (values - self.middle[i]) / self.half[i]
        return self.blended(points, low, high)


def apart(points: np.ndarray, gap: Any, count: int) -> list[np.ndarray]:
    """Return up to `count` of the first points that differ by more than `gap` in some variable."""
    kept: list[np.ndarray] = []
    while len(points) and len(kept) < count:
        kept.append(points[0])
        points = points[(np.abs(points - points[0]) > gap).any(axis=1)]
    return kept


def smooth_columns(spec: Spec) -> list[Input]:
    return [c for c in spec.predictors if c.levels is None and c.name not in spec.in_factors]


def offset_names(spec: Spec) -> tuple[str, ...]:
    return () if spec.offset is None else variables(spec.atoms[spec.offset])


def check_count(columns: Sequence[Input]) -> None:
    if len(columns) > MOST_VARIABLES:
        raise LimitError(
            f"A surface takes up to {MOST_VARIABLES} variables, and this one has {len(columns)}. "
            "Name those that matter; the others are held."
        )


def fitted_surface(support: Support, names: Sequence[Any], at: Any, coding: Any) -> FittedSurface:
    """Check the arguments of `surface()`."""
    solution, spec = support.solution, support.solution.spec
    smooth = smooth_columns(spec)
    if len(names) == 1 and isinstance(names[0], list | tuple):
        names = names[0]
    columns = [predictor(spec, name) for name in names]
    for column in columns:
        if column not in smooth:
            raise OptionError(
                f"{column.name!r} is a category in this model, and a surface runs over numbers. "
                "Leave it out, and choose its level with at=."
            )
        if columns.count(column) > 1:
            raise OptionError(f"{column.name!r} is named twice. Name each variable once.")
    pinned = given_names(at)
    added = offset_names(spec)
    if moved := [column.name for column in columns if column.name in added]:
        raise OptionError(
            f"The offset reads {listing(moved)}, and a surface holds the offset still. Leave that "
            "out, or follow it with curve()."
        )
    unpinned = [column for column in smooth if column.name not in (*pinned, *added)]
    graded = [column for column in unpinned if column.name not in solution.survey.indicators]
    columns = columns or graded or unpinned
    for mixture in support.mixtures:  # one component cannot change unless others do
        if any(column.name in mixture.components for column in columns):
            others = [predictor(spec, name) for name in mixture.components if name not in pinned]
            columns += [column for column in others if column not in columns]
    if not columns:
        raise ModelError("A surface needs a numeric variable that is not held, and none is left.")
    check_count(columns)
    free = [column.name for column in columns]
    ranges = np.array([solution.survey.ranges[name] for name in free])
    if fixed := [name for name, (low, high) in zip(free, ranges, strict=True) if low == high]:
        raise ModelError(f"{listing(fixed)} never varied in the data. Name the other variables.")
    centre, step = ranges.mean(axis=1), np.ptp(ranges, axis=1) / 2
    for i, (given_centre, given_step) in pairs(columns, coding, "coding", "(centre, step)").items():
        centre[i], step[i] = to_numbers(columns[i], [given_centre])[0], np.nan
        if columns[i].clock and not isinstance(given_step, Real):
            step[i] = pd.Timedelta(given_step) / pd.Timedelta(1, columns[i].clock.unit)  # type: ignore[union-attr]
        elif isinstance(given_step, Real):
            step[i] = given_step
        if not (np.isfinite(centre[i]) and 0 < step[i] < np.inf):
            raise OptionError(f"coding= needs a finite centre and a positive step for {free[i]!r}.")
    held = constants(balanced(support, held_values(solution, free, at), free, pinned))
    if unknown := empty_cell_error(solution, held, free):
        raise unknown
    return FittedSurface(support, tuple(columns), held, centre, step)


def pairs(columns: Sequence[Input], given: Any, argument: str, shape: str) -> dict[int, Any]:
    """Read an option that gives a pair for some of the variables, by their positions."""
    names = [column.name for column in columns]
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(
        isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in given.values()
    ):
        raise OptionError(f"{argument}= takes a dict such as {{{names[0]!r}: {shape}}}.")
    if unknown := [name for name in given if name not in names]:
        raise OptionError(
            f"{argument}= names {listing(unknown)}, but the surface runs over {listing(names)}."
        )
    return {names.index(name): pair for name, pair in given.items()}
