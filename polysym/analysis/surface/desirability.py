"""The settings that suit several fits at once.

Each goal is one or two *ramps*: lines in the response, 0 where it becomes acceptable and 1 where it
satisfies. Joint desirability is a product of powers of the ramps, each clipped to [0, 1]. That is
flat wherever a goal is missed, so there the search climbs the lowest ramp instead. The kinks of
the clipping and of that minimum become constraints, which leaves SLSQP smooth problems.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from polysym.analysis.extrapolation.ellipsoid import Ellipsoid
from polysym.analysis.extrapolation.support import FARTHEST
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import link_scale
from polysym.analysis.prediction import interval_columns
from polysym.analysis.reference_grid import (
    empty_cell_error,
    given_names,
    group_values,
    held_values,
)
from polysym.analysis.response_scale import response_scale
from polysym.analysis.scale import VALUE, Scale
from polysym.analysis.surface import search, tables
from polysym.analysis.surface.fitted import (
    FittedSurface,
    apart,
    check_count,
    offset_names,
    smooth_columns,
)
from polysym.analysis.surface.goals import Goal, Maximum, Minimum, Target
from polysym.analysis.surface.runs import joint_ellipsoid
from polysym.errors import LimitError, ModelError, OptionError, check_choice, listing
from polysym.formula.spec import Input

MOST_COMBINATIONS = 200  # of levels, each of which takes a search
_STARTS = 16


@dataclass(frozen=True, eq=False)
class RatedResponse:
    fitted: Fitted
    goal: Goal | Target
    scale: Scale  # from the polynomial to the units of the goal
    is_observed: bool = False  # whether the goal's limits are the response's range

    def values(self, heights: np.ndarray) -> np.ndarray:
        """Undo any transform. Past its domain, as for a negative root, take the nearest end."""
        past = [heights < self.scale.domain[0], heights > self.scale.domain[1]]
        values = np.select(past, self.scale.ends, self.scale.undo(heights))
        return np.where(np.isfinite(values), values, np.nan)

    def ramps(self, values: np.ndarray) -> np.ndarray:
        return np.array([(values - worst) / (best - worst) for worst, best, _ in self.goal.ramps])

    def desirability(self, values: np.ndarray) -> np.ndarray:
        return _merit(self.ramps(values), np.array([r.shape for r in self.goal.ramps])).clip(0, 1)

    @property
    def is_undone(self) -> bool:
        return self.scale.quantity != self.fitted.solution.spec.response


def _merit(ramps: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Return the desirability, carried on below 0 and above 1 by the lowest ramp."""
    lowest = np.nan_to_num(ramps.min(axis=0), nan=-np.inf, neginf=-np.inf)
    joint = np.exp(np.tensordot(powers, np.log(ramps.clip(1e-300, 1)), 1))
    return np.where(lowest > 0, np.where(joint < 1, joint, np.maximum(lowest, 1)), lowest)


@dataclass(frozen=True, eq=False)
class JointSurface:
    """The responses over the variables of all of them, at one choice of the categories' levels."""

    responses: Sequence[RatedResponse]
    surfaces: Sequence[FittedSurface]  # one for each response, all in the same range units
    levels: Mapping[str, Any]

    @cached_property
    def powers(self) -> np.ndarray:
        goals = [response.goal for response in self.responses]
        powers = [goal.importance * ramp.shape for goal in goals for ramp in goal.ramps]
        return np.array(powers) / sum(goal.importance for goal in goals)

    @cached_property
    def _offsets(self) -> list[Any]:
        return [s.block(s.middle).offset(s.solution.spec) for s in self.surfaces]

    def heights(self, points: np.ndarray) -> np.ndarray:
        parts = zip(self.responses, self.surfaces, strict=True)
        return self.merit([response.values(own.heights(points)) for response, own in parts])

    def merit(self, values: Sequence[np.ndarray]) -> np.ndarray:
        ramps = map(RatedResponse.ramps, self.responses, values)
        return _merit(np.concatenate(list(ramps)), self.powers)

    def _ramps(self, point: np.ndarray, slopes: bool = False) -> np.ndarray:
        """Return the ramps at one point, or their gradients."""
        found: list[Any] = []
        for own, surface, offset in zip(self.responses, self.surfaces, self._offsets, strict=True):
            height = np.atleast_1d(surface.row(point) @ surface.coefficients + offset)
            if slopes:
                rise = own.scale.slope(height) * (surface.gradient(point) @ surface.coefficients)
                found += [np.nan_to_num(rise / (best - worst)) for worst, best, _ in own.goal.ramps]
            else:
                found += [*np.nan_to_num(own.ramps(own.values(height))[:, 0], nan=-1e6)]
        return np.array(found)

    def climb(self, points: np.ndarray, allowed: Any, inset: Any, limits: Any) -> np.ndarray:
        """Climb from the best few `points` that lie apart, and return the best summit."""
        summits = []

        def lifted(start: np.ndarray, powers: Any = None) -> np.ndarray:
            ramps = (self._ramps, lambda point: self._ramps(inset(point), slopes=True))
            return allowed(search.lifted(*ramps, limits, start, powers), start)

        ranked = points[np.argsort(-self.heights(points), kind="stable")]
        for start in apart(ranked, 0.15 * np.ptp(points, axis=0), _STARTS):
            summits.append(start)
            if self._ramps(start).min() <= 0:
                summits.append(lifted(start))
            if self._ramps(summits[-1]).min() > 0:
                summits.append(lifted(summits[-1], self.powers))
            if self._ramps(summits[-1]).min() > 1 - 1e-9:
                break
        best = summits[int(self.heights(np.array(summits)).argmax())]
        # Where every goal is fully met, take the settings that meet them with most to spare.
        spare = lifted(best)
        return spare if np.diff(self.heights(np.array([best, spare])))[0] > -1e-9 else best


@dataclass(frozen=True, eq=False)
class JointOptimum:
    joint: JointSurface
    point: np.ndarray  # in natural units
    merit: float
    on_boundary: bool
    owners: Mapping[str, tuple[Input, Fitted]]  # each variable, with the first fit that reads it
    held: Mapping[str, Any]  # in the user's terms
    back_transform: str | None

    def predictions(self, alpha: float) -> Iterator[dict[str, Any]]:
        """Yield each response at the settings. New runs have limits if all rows weigh the same."""
        for response, surface in zip(self.joint.responses, self.joint.surfaces, strict=True):
            solution, block, fitted = surface.solution, surface.block(self.point), response.fitted
            row = {"fit": response.values(solution.fitted(block))[0]}
            known = solution.has_row_intervals
            columns = interval_columns(solution, block, 1.0, alpha) if known else {}
            if solution.spec.weights_label or solution.cov.robust:
                columns.pop("pi_lower", None)
            single = _scale(fitted, self.back_transform and "median")
            for kind, scale in (("ci", response.scale), ("pi", single)):
                names = [f"{kind}_lower", f"{kind}_upper"]
                ends = [columns[name][0] for name in names if name in columns]
                limits = scale.limits(*ends) if ends[1:] else (np.nan, np.nan)
                row |= dict(zip(names, map(float, limits), strict=True))
            row["desirability"] = response.desirability(np.array([row["fit"]]))[0]
            unrun = surface.runs and surface.remoteness(surface.runs, self.point)[0] > FARTHEST
            yield row | {"extrapolated": bool(unrun or tables.outside(surface, self.point)[0])}


def _scale(fitted: Fitted, back_transform: str | None) -> Scale:
    try:
        response_scale(fitted.solution)
    except ModelError:  # there is no transform, or none that can be undone
        back_transform = None
    if back_transform:
        return fitted.scale(back_transform)
    return link_scale(fitted.solution) or Scale(fitted.solution.spec.response, VALUE)


def _response(fitted: Fitted, goal: Any, back_transform: str | None) -> RatedResponse:
    response = RatedResponse(fitted, goal, _scale(fitted, back_transform))
    if isinstance(goal, Goal | Target):
        return response
    if not isinstance(goal, str) or goal not in ("maximum", "minimum"):
        raise OptionError(
            f"{goal!r} is not a goal. Use ps.Maximum(low, high), ps.Minimum(low, high) or "
            'ps.Target(low, target, high); or "maximum" or "minimum" over the observed range.'
        )
    ends = np.array(fitted.solution.survey.response_range)
    if response.is_undone:
        ends = fitted.scale("median").undo(ends)
    kind = Maximum if goal == "maximum" else Minimum
    return replace(response, goal=kind(*sorted(ends.tolist())), is_observed=True)


def find_optimum(
    goals: Sequence[tuple[Fitted, Any]], at: Any, bounds: Any, region: Any, back_transform: Any
) -> JointOptimum:
    """Check the arguments of `ps.optimum`, and search at each combination of levels."""
    if back_transform is not None:
        check_choice("back_transform", back_transform, ("median", "mean"))
    responses = [_response(fitted, goal, back_transform) for fitted, goal in goals]
    fits, pinned = [fitted for fitted, _ in goals], given_names(at)
    owners, levels, fixed = _variables(fits)
    if (at is not None and not hasattr(at, "keys")) or pinned - owners.keys():
        read = listing(list(owners), "or", 20)
        raise OptionError(
            f"at= takes a dict of values for {read}. The fits have no other variable."
        )
    columns = tuple(c for name, (c, _) in owners.items() if name not in (*levels, *fixed, *pinned))
    names = [column.name for column in columns]
    check_count(columns)
    levels = {name: own for name, own in levels.items() if name not in pinned}
    if (count := math.prod(map(len, levels.values()))) > MOST_COMBINATIONS:
        raise LimitError(
            f"The levels of {listing(list(levels))} make {count:,} combinations to search, and the "
            f"limit is {MOST_COMBINATIONS}. Hold some of them with at=."
        )
    given, runs = fixed | {name: at[name] for name in pinned}, joint_ellipsoid(fits)
    found: list[JointOptimum] = []
    refusal = ModelError("No level is common to all the fits. Fit them to the same runs.")
    for choice in product(*levels.values()):
        chosen = dict(zip(levels, choice, strict=True))
        joint = JointSurface(responses, _surfaces(fits, columns, given | chosen, runs), chosen)
        try:
            for surface in joint.surfaces:
                if unknown := empty_cell_error(surface.solution, surface.held, surface.own_names):
                    raise ModelError(str(unknown))
            point, binding = _best(joint, names, bounds, region)
        except ModelError as error:  # these levels have no data, but others may
            refusal = error
            continue
        height = float(joint.heights(joint.surfaces[0].scaled(point))[0])
        found.append(JointOptimum(joint, point, height, binding, owners, given, back_transform))
    if not found:
        raise refusal
    return max(found, key=lambda each: each.merit)


def _variables(fits: Sequence[Fitted]) -> tuple[dict[str, Any], dict[str, list], dict[str, Any]]:
    """Return each variable's first fit, the levels common to all, and what cannot be searched."""
    owners: dict[str, tuple[Input, Fitted]] = {}
    levels: dict[str, list[Any]] = {}
    fixed: dict[str, Any] = {}
    for fitted in fits:
        solution, added = fitted.solution, offset_names(fitted.solution.spec)
        smooth = [c for c in smooth_columns(solution.spec) if c.name not in added]
        for column in solution.spec.predictors:
            name, (first, _) = column.name, owners.setdefault(column.name, (column, fitted))
            if len({(c.clock, c.unit, not c.levels) for c in (first, column)}) > 1:
                raise ModelError(
                    f"The fits read {name!r} in different ways: its type, unit or first date "
                    "differs. Fit them to the same table."
                )
            if (own := group_values(solution, column)) is not None:
                levels[name] = [level for level in levels.get(name, own) if level in own]
            elif column not in smooth or not np.ptp(solution.survey.ranges[name]):
                fixed.setdefault(name, tables.shown(column, solution.survey.means[name]))
    return owners, levels, {name: value for name, value in fixed.items() if name not in levels}


def _surfaces(
    fits: Sequence[Fitted], columns: tuple[Input, ...], held: Any, runs: Ellipsoid | None
) -> list[FittedSurface]:
    names, each = [column.name for column in columns], []
    for fitted in fits:
        own = {c.name: held[c.name] for c in fitted.solution.spec.predictors if c.name in held}
        each.append(held_values(fitted.solution, names, own))
    shared = {name: value for own in each for name, value in own.items()}  # for a mixture's total
    supports, unit = tuple(fitted.support for fitted in fits), np.ones(len(columns))
    return [
        FittedSurface(support, columns, shared | own, 0 * unit, unit, supports, runs)
        for support, own in zip(supports, each, strict=True)
    ]


def _best(
    joint: JointSurface, names: list[str], bounds: Any, region: Any
) -> tuple[np.ndarray, bool]:
    surfaces = joint.surfaces
    box, inside = search.read_region(surfaces, bounds, region)
    point, binding = box[0], False
    if names:
        samples = [d.sample.inputs for r in joint.responses if (d := r.fitted.design)]
        runs = [np.column_stack([s[n] for n in names]) for s in samples if set(names) <= set(s)]
        known = surfaces[0].scaled(np.vstack([box[0], *runs[:1]]))
        point, binding = search.highest(surfaces, joint.heights, box, inside, joint.climb, known)
    if inside and any(
        m.misses(s.block(point).inputs)[0] for s in surfaces for m in s.support.mixtures
    ):
        raise ModelError("The held components miss the mixture's total. Change at=.")
    return point, binding
