"""A surface's answers as tables in the user's units."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.prediction import critical_value, estimate_columns, row_norms
from polysym.analysis.surface import search, stationary
from polysym.analysis.surface.landscape import Landscape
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

_GOALS = {"maximum": 1.0, "minimum": -1.0}


def in_range(land: Landscape, points: np.ndarray) -> np.ndarray:
    """Say, for each variable of each point, whether it is within its group's range."""
    low, high = land.scaled(land.box)
    return (low - 1e-9 <= points) & (points <= high + 1e-9)


def outside(land: Landscape, natural: np.ndarray) -> np.ndarray:
    """Flag the points outside the data, allowing for the rounding of a search."""
    natural = np.where(in_range(land, land.scaled(natural)), natural.clip(*land.box), natural)
    return land.support.outside(land.block(natural))


def choose(land: Landscape, found: Sequence[np.ndarray], near: Any) -> np.ndarray:
    """Pick the stationary point that the user means."""
    if not found:
        raise stationary.why_none(land)
    if near is not None:
        target = land.scaled(read_points(land, near, "near=")[:1])
        return min(found, key=lambda point: float(np.linalg.norm(point - target)))
    inside = [point for point in found if in_range(land, point).all()]
    if len(inside) > 1:
        raise ModelError(
            f"This surface has {len(inside)} stationary points within the data. List them with "
            "stationary_points() and pick one with near=, or ask for the best with optimum()."
        )
    return (inside or found)[0]


def point_table(land: Landscape, point: np.ndarray, alpha: float) -> pd.DataFrame:
    errors, lower, upper = stationary.limits(land, point, alpha)

    def natural(values: np.ndarray) -> list[Any]:
        return list(map(shown, land.columns, land.natural(values)))

    table = {
        "estimate": natural(point),
        "std_error": errors * land.half,
        "lower": natural(lower),
        "upper": natural(upper),
        "in_range": in_range(land, point),
        "coded": (land.middle - land.centre + land.half * point) / land.step,
        "kind": stationary.kind(land, point),
        "fit": land.heights(point)[0],
        "extrapolated": outside(land, land.natural(point))[0],
    }
    return pd.DataFrame(table, index=pd.Index(land.names, name="variable"))


def shown(column: Input, number: float) -> Any:
    """Return a date for a date, unless the number is infinite or past the calendar."""
    value = from_numbers(column, number)
    return number if pd.isna(value) else value


def points_table(land: Landscape, found: Sequence[np.ndarray]) -> pd.DataFrame:
    points = np.reshape(found, (len(found), len(land.columns)))
    extra = {
        "kind": [stationary.kind(land, point) for point in points],
        "in_range": in_range(land, points).all(axis=1),
    }
    return settings_table(land, land.natural(points), 0.05, extra)


def canonical_table(land: Landscape, point: np.ndarray, alpha: float) -> pd.DataFrame:
    axes = stationary.principal_axes(land, point, land.step / land.half)
    errors = land.std_errors(axes.rows)
    table = estimate_columns(land.solution, axes.values, errors, alpha, test=False)
    table |= dict(zip(_headings(land, table), axes.vectors, strict=True))
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(errors) + 1, name="eigenvalue"))


def coded_coefficients(land: Landscape, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    if not land.quadratic:
        raise ModelError(
            "Coded coefficients describe a first- or second-order surface, and this one is "
            "neither. Use fit.coefficients()."
        )
    if land.sums:
        raise ModelError(
            "A coded coefficient is the effect of one variable with the others fixed, and a "
            "mixture's components cannot change one at a time. Use fit.coefficients(), or "
            "fit.curve() for a component's effect."
        )
    local, unit, names = land.local(land.scaled(land.centre)), land.step / land.half, land.names
    bend = local.hessian * np.outer(unit, unit)[..., None]
    terms = [("Intercept", local.value), *zip(names, local.gradient * unit[:, None], strict=True)]
    terms += [(f"{names[i]}:{names[j]}", bend[i, j]) for i, j in combinations(range(len(names)), 2)]
    terms += [(f"I({name} ** 2)", bend[i, i] / 2) for i, name in enumerate(names)]
    labels, rows = zip(*(term for term in terms if term[1].any()), strict=True)
    matrix = np.array(rows)
    errors, df = land.std_errors(matrix), land.solution.df_tests
    tests = linear.t_tests(matrix @ land.coefficients, errors, df)
    return linear.coefficient_table(tests, pd.Index(labels), alpha)


def optimum(
    fitted: Fitted, land: Landscape, goal: str, bounds: Any, region: str | None, alpha: float
) -> pd.Series:
    check_choice("goal", goal, tuple(_GOALS))
    check_alpha(alpha)
    if region is None:
        wider = not in_range(land, land.scaled(search.read_bounds(land, bounds, False))).all()
        region = "box" if wider else "data"
    check_choice("region", region, ("data", "box"))
    box = search.read_bounds(land, bounds, region == "data")
    rows = fitted.design.rows if fitted.design else None
    point, binding = search.best_in_box(land, _GOALS[goal], box, region == "data", rows)
    table = settings_table(land, point[None], alpha, {"on_boundary": [binding]})
    if table["extrapolated"].item():
        warn(
            f"The {goal} lies outside the fitted data, where a polynomial can be far off. Confirm "
            'it with a new run, or search only the data with region="data".',
            ExtrapolationWarning,
        )
    return table.astype(object).iloc[0].rename(goal)


def path_table(land: Landscape, distances: Any, goal: str, alpha: float) -> pd.DataFrame:
    check_choice("goal", goal, tuple(_GOALS))
    check_alpha(alpha)
    lengths = np.atleast_1d(np.arange(11) / 2 if distances is None else distances)
    numbers = lengths.dtype.kind in "iuf" and lengths.ndim == 1 and len(lengths)
    if not (numbers and np.isfinite(lengths).all() and (lengths >= 0).all()):
        raise OptionError("distances= takes lengths of 0 or more in coded units, such as [1, 2].")
    path = search.steepest_path(land, _GOALS[goal], lengths.astype(float))
    return settings_table(land, path, alpha, {}).set_axis(pd.Index(lengths, name="distance"))


def settings_table(
    land: Landscape, natural: np.ndarray, alpha: float, extra: Mapping[str, Any]
) -> pd.DataFrame:
    """Return settings, a row each, with the fitted mean there and its confidence interval."""
    solution, block = land.solution, land.block(natural)
    fit, errors = solution.fitted(block), row_norms(solution.basis, solution.covariance_root, block)
    margin = critical_value(alpha, solution.df_tests) * errors
    answers = {"fit": fit, "std_error": errors, "ci_lower": fit - margin, "ci_upper": fit + margin}
    answers["extrapolated"] = outside(land, natural)
    answers |= extra
    settings = map(from_numbers, land.columns, natural.T)
    return pd.DataFrame(dict(zip(_headings(land, answers), settings, strict=True)) | answers)


def _headings(land: Landscape, taken: Mapping[str, Any]) -> list[str]:
    return [f"{name} (variable)" if name in taken else name for name in land.names]


def read_points(land: Landscape, given: Any, argument: str, coded: bool = False) -> np.ndarray:
    """Read a dict, a row or a table of settings, as a row of numbers for each."""
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame) or any(
        name not in given for name in land.names
    ):
        raise OptionError(f"{argument} needs a dict or table with {listing(land.names, most=20)}.")
    values = [to_numbers(Input(c.name) if coded else c, given[c.name]) for c in land.columns]
    if len({len(each) for each in values} - {1}) > 1:
        raise OptionError(f"{argument} needs as many values of each variable as of the others.")
    return np.column_stack(np.broadcast_arrays(*values))


def recode(land: Landscape, given: Any, to_coded: bool) -> pd.DataFrame:
    points = read_points(land, given, "to_coded()" if to_coded else "to_natural()", not to_coded)
    if to_coded:
        columns = list(((points - land.centre) / land.step).T)
    else:
        columns = list(map(from_numbers, land.columns, (land.centre + land.step * points).T))
    index = given.index if isinstance(given, pd.DataFrame) else None
    return pd.DataFrame(dict(zip(land.names, columns, strict=True)), index=index)
