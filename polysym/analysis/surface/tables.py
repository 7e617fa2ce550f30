"""A surface's answers as tables in the user's units."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import as_means, direction, on_response
from polysym.analysis.prediction import critical_value, estimate_columns, row_norms
from polysym.analysis.surface import search, stationary
from polysym.analysis.surface.fitted import FittedSurface
from polysym.design.replay import from_numbers, to_numbers
from polysym.errors import (
    ExtrapolationWarning,
    ModelError,
    OptionError,
    check_alpha,
    check_choice,
    listing,
    warn,
)
from polysym.formula.spec import Input
from polysym.inference import linear

Extreme = Literal["maximum", "minimum"]
_GOALS: dict[Extreme, float] = {"maximum": 1.0, "minimum": -1.0}


def _sign(surface: FittedSurface, goal: Extreme) -> float:
    return _GOALS[goal] * direction(surface.solution)


def in_range(surface: FittedSurface, points: np.ndarray) -> np.ndarray:
    """Say, for each variable of each point, whether it is within its group's range."""
    low, high = surface.scaled(surface.box)
    return (low - 1e-9 <= points) & (points <= high + 1e-9)


def outside(surface: FittedSurface, natural: np.ndarray) -> np.ndarray:
    """Flag the points outside the data, allowing for the rounding of a search."""
    within = in_range(surface, surface.scaled(natural))
    natural = np.where(within, natural.clip(*surface.box), natural)
    return surface.support.outside(surface.block(natural))


def choose(surface: FittedSurface, found: Sequence[np.ndarray], near: Any) -> np.ndarray:
    """Pick the stationary point that the user means."""
    if not found:
        raise stationary.why_none(surface)
    if near is not None:
        target = surface.scaled(read_points(surface, near, "near=")[:1])
        return min(found, key=lambda point: float(np.linalg.norm(point - target)))
    inside = [point for point in found if in_range(surface, point).all()]
    if len(inside) > 1:
        raise ModelError(
            f"This surface has {len(inside)} stationary points within the data. List them with "
            "stationary_points() and pick one with near=, or ask for the best with optimum()."
        )
    return (inside or found)[0]


def point_table(surface: FittedSurface, point: np.ndarray, alpha: float) -> pd.DataFrame:
    errors, lower, upper = stationary.limits(surface, point, alpha)

    def natural(values: np.ndarray) -> list[Any]:
        return list(map(shown, surface.columns, surface.natural(values)))

    table = {
        "estimate": natural(point),
        "std_error": errors * surface.half,
        "lower": natural(lower),
        "upper": natural(upper),
        "in_range": in_range(surface, point),
        "coded": (surface.middle - surface.centre + surface.half * point) / surface.step,
        "kind": stationary.kind(surface, point),
        "fit": as_means(surface.solution, surface.heights(point))[0],
        "extrapolated": outside(surface, surface.natural(point))[0],
    }
    return pd.DataFrame(table, index=pd.Index(surface.names, name="variable"))


def shown(column: Input, number: float) -> Any:
    """Return a date for a date, unless the number is infinite or past the calendar."""
    value = from_numbers(column, number)
    return number if pd.isna(value) else value


def points_table(surface: FittedSurface, found: Sequence[np.ndarray]) -> pd.DataFrame:
    points = np.reshape(found, (len(found), len(surface.columns)))
    extra = {
        "kind": [stationary.kind(surface, point) for point in points],
        "in_range": in_range(surface, points).all(axis=1),
    }
    return settings_table(surface, surface.natural(points), 0.05, extra)


def canonical_table(surface: FittedSurface, point: np.ndarray, alpha: float) -> pd.DataFrame:
    axes = stationary.principal_axes(surface, point, surface.step / surface.half)
    errors = surface.std_errors(axes.rows)
    table = estimate_columns(surface.solution, axes.values, errors, alpha, test=False)
    table |= dict(zip(_headings(surface, table), axes.vectors, strict=True))
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(errors) + 1, name="eigenvalue"))


def coded_coefficients(surface: FittedSurface, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    if (higher := _higher_interactions(surface)) is None:
        raise ModelError(
            "Coded coefficients describe a first- or second-order surface, or a factorial "
            "model such as a * b * c, and this one is neither. Use fit.coefficients()."
        )
    if surface.sums:
        raise ModelError(
            "A coded coefficient is the effect of one variable with the others fixed, and a "
            "mixture's components cannot change one at a time. Use fit.coefficients(), or "
            "fit.curve() for a component's effect."
        )
    local = surface.local(surface.scaled(surface.centre))
    unit, names = surface.step / surface.half, surface.names
    bend = local.hessian * np.outer(unit, unit)[..., None]
    terms = [("Intercept", local.value), *zip(names, local.gradient * unit[:, None], strict=True)]
    terms += [(f"{names[i]}:{names[j]}", bend[i, j]) for i, j in combinations(range(len(names)), 2)]
    terms += [(f"I({name} ** 2)", bend[i, i] / 2) for i, name in enumerate(names)]
    for members in higher:  # the contrast of a two-level factorial about the centre
        signs = np.array([*product(*((-1, 1) if name in members else (0,) for name in names))])
        corners = surface.block(surface.centre + signs * surface.step)
        contrast = signs.prod(axis=1, where=signs != 0) / len(signs)
        terms.append((":".join(members), surface.solution.basis.evaluate(corners) @ contrast))
    labels, rows = zip(*(term for term in terms if term[1].any()), strict=True)
    matrix = np.array(rows)
    errors, df = surface.std_errors(matrix), surface.solution.df_tests
    tests = linear.t_tests(matrix @ surface.coefficients, errors, df)
    return linear.coefficient_table(tests, pd.Index(labels), alpha)


def _higher_interactions(surface: FittedSurface) -> list[list[str]] | None:
    """Name the products of three or more variables; None unless all else is second-order."""
    if surface.degree is None:
        return None
    atoms, found = surface.solution.spec.atoms, set[tuple[int, ...]]()
    for _, monomial in surface.solution.basis.layout.products:
        own = [a for a, power in monomial if a in surface.moving for _ in range(power)]
        found.add(tuple(sorted(surface.names.index(variables(atoms[a])[0]) for a in own)))
    higher = sorted((each for each in found if len(each) > 2), key=lambda each: (len(each), each))
    if any(len(set(each)) < len(each) for each in higher):
        return None
    return [[surface.names[i] for i in each] for each in higher]


def optimum(
    fitted: Fitted,
    surface: FittedSurface,
    goal: Extreme,
    bounds: Any,
    region: str | None,
    alpha: float,
) -> pd.Series:
    check_choice("goal", goal, tuple(_GOALS))
    check_alpha(alpha)
    box, inside = search.read_region([surface], bounds, region)
    rows = fitted.design.rows if fitted.design else None
    point, binding = search.best_in_box(surface, _sign(surface, goal), box, inside, rows)
    table = settings_table(surface, point[None], alpha, {"on_boundary": [binding]})
    if table["extrapolated"].item():
        warn(
            f"The {goal} lies outside the fitted data, where a polynomial can be far off. Confirm "
            'it with a new run, or search only the data with region="data".',
            ExtrapolationWarning,
        )
    return table.astype(object).iloc[0].rename(goal)


def path_table(surface: FittedSurface, distances: Any, goal: Extreme, alpha: float) -> pd.DataFrame:
    check_choice("goal", goal, tuple(_GOALS))
    check_alpha(alpha)
    lengths = np.atleast_1d(np.arange(11) / 2 if distances is None else distances)
    numbers = lengths.dtype.kind in "iuf" and lengths.ndim == 1 and len(lengths)
    if not (numbers and np.isfinite(lengths).all() and (lengths >= 0).all()):
        raise OptionError("distances= takes lengths of 0 or more in coded units, such as [1, 2].")
    path = search.steepest_path(surface, _sign(surface, goal), lengths.astype(float))
    return settings_table(surface, path, alpha, {}).set_axis(pd.Index(lengths, name="distance"))


def settings_table(
    surface: FittedSurface, natural: np.ndarray, alpha: float, extra: Mapping[str, Any]
) -> pd.DataFrame:
    """Return settings, a row each, with the fitted mean there and its confidence interval."""
    solution, block = surface.solution, surface.block(natural)
    fit, errors = solution.fitted(block), row_norms(solution.basis, solution.covariance_root, block)
    margin = critical_value(alpha, solution.df_tests) * errors
    answers = {"fit": fit, "std_error": errors, "ci_lower": fit - margin, "ci_upper": fit + margin}
    answers = on_response(solution, answers) | {"extrapolated": outside(surface, natural)}
    answers |= extra
    settings = map(from_numbers, surface.columns, natural.T)
    return pd.DataFrame(dict(zip(_headings(surface, answers), settings, strict=True)) | answers)


def _headings(surface: FittedSurface, taken: Mapping[str, Any]) -> list[str]:
    return [f"{name} (variable)" if name in taken else name for name in surface.names]


def read_points(
    surface: FittedSurface, given: Any, argument: str, coded: bool = False
) -> np.ndarray:
    """Read a dict, a row or a table of settings, as a row of numbers for each."""
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame) or any(
        name not in given for name in surface.names
    ):
        raise OptionError(
            f"{argument} needs a dict or table with {listing(surface.names, most=20)}."
        )
    values = [to_numbers(Input(c.name) if coded else c, given[c.name]) for c in surface.columns]
    if len({len(each) for each in values} - {1}) > 1:
        raise OptionError(f"{argument} needs as many values of each variable as of the others.")
    return np.column_stack(np.broadcast_arrays(*values))


def recode(surface: FittedSurface, given: Any, to_coded: bool) -> pd.DataFrame:
    points = read_points(surface, given, "to_coded()" if to_coded else "to_natural()", not to_coded)
    centre, step = surface.centre, surface.step
    if to_coded:
        columns = list(((points - centre) / step).T)
    else:
        columns = list(map(from_numbers, surface.columns, (centre + step * points).T))
    index = given.index if isinstance(given, pd.DataFrame) else None
    return pd.DataFrame(dict(zip(surface.names, columns, strict=True)), index=index)
