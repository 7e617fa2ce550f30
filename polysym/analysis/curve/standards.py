"""A calibration's standards, read back off their own curve as if they were unknowns."""

from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import MOST_CURVES, CurveSet
from polysym.analysis.curve.roots import readable_crossings
from polysym.analysis.reference_grid import group_values
from polysym.analysis.response_scale import response_scale
from polysym.design.rows import Block
from polysym.errors import LimitError, ModelError, OptionError, listing, warn
from polysym.inference.solution import Solution


def check_amount(curve: FittedCurve) -> None:
    if curve.column.clock and curve.column.clock.kind != "duration":
        raise ModelError(
            f"{curve.variable!r} is a date or time, which has no zero to measure an error or a "
            "limit from. Use solve() to read it from the response."
        )


def check_positive(**options: object) -> None:
    for name, value in options.items():
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
            raise OptionError(f"{name}={value!r} must be a positive number.")


def as_read(solution: Solution, levels: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return values of the formula's left side as an instrument gives them, and if they differ."""
    if len(variables(solution.spec.response)) == 1:
        with suppress(ModelError):
            return response_scale(solution).undo(levels), True
    return levels, False


def own_rows(curves: CurveSet, curve: FittedCurve, block: Block) -> np.ndarray:
    """Return the positions of the rows in the groups that `at` and `by` gave this curve."""
    own = np.ones(block.size, dtype=bool)
    for column in curve.solution.spec.predictors:
        name = column.name
        if name in curves.by or (name in curves.given and group_values(curve.solution, column)):
            own &= block.inputs[name] == curve.held[name]
    return np.flatnonzero(own)


def standards(
    curves: CurveSet,
    rows: tuple[Block, pd.Index],
    tolerance: float,
    lowest: float,
    by_level: bool = False,
) -> pd.DataFrame:
    check_amount(curves.first)
    check_positive(tolerance=tolerance, lowest=lowest)
    solution, parts = curves.first.support.solution, {}
    groups = {
        column.name: {code: level for level, code in levels.items()}
        for column in solution.spec.predictors
        if column.name not in curves.given and (levels := group_values(solution, column))
    }
    for group, curve in curves.by_group.items():
        own = own_rows(curves, curve, rows[0])
        block = rows[0].take(own)
        x, (estimate, ambiguous) = block.inputs[curve.variable], _read_back(curve, block)
        if ambiguous.any():
            warn(
                f"The curve turns among the standards, so the readings at {curve.variable!r} = "
                f"{listing(np.unique(x[ambiguous]).tolist())} have a second solution, and fail. "
                "Leave out the standards past the turn, or lower the degree."
            )
        keys = [pd.Series(block.inputs[n], name=n).map(levels) for n, levels in groups.items()]
        size = pd.Series(np.abs(x)).where(x != 0)
        least = size.groupby(keys).transform("min") if keys else size.min()
        error = 100 * (estimate - x) / size
        # A standard that is out by just the tolerance must not fail by rounding.
        within = error.abs() <= np.where(size == least, lowest, tolerance) * (1 + 1e-9)
        table = pd.DataFrame(
            {
                "nominal": x,
                "reading": as_read(solution, np.asarray(block.response))[0],
                "estimate": estimate,
                "error_percent": error,
                "passed": (within & ~ambiguous).astype("boolean").mask(x == 0),
            }
        )
        if by_level:
            parts[group] = level_means(table, keys)
        else:
            parts[group] = pd.concat([*keys, table], axis=1).set_axis(rows[1][own])
    return curves.stacked(parts).drop(columns="weighted", errors="ignore")


def _read_back(curve: FittedCurve, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's solution nearest its own x, and whether another lies among the data."""
    support, solution, x = curve.support, curve.support.solution, block.inputs[curve.variable]
    if solution.family:
        with np.errstate(all="ignore"):
            gaps = solution.family.linear(np.asarray(block.response)) - solution.fitted(block)
    else:
        gaps = solution.residuals(block)
    # Rows share a curve unless another predictor alters its shape: the rest only shift it.
    others = [column.name for column in solution.spec.predictors if column != curve.column]
    shaping = np.c_[0 * x, *(block.inputs[name] for name in others if name in curve.moderators)]
    _, firsts, shapes = np.unique(shaping, axis=0, return_index=True, return_inverse=True)
    if len(firsts) > MOST_CURVES:
        raise LimitError(
            f"The standards lie on {len(firsts):,} curves, one for each value of "
            f"{listing(sorted(curve.moderators))}, and the limit is {MOST_CURVES:,}."
        )
    estimate, ambiguous = np.full(block.size, np.nan), np.zeros(block.size, dtype=bool)
    for shape, first in enumerate(firsts):
        held = {name: float(block.inputs[name][first]) for name in others}
        own = FittedCurve(support, curve.variable, held) if held else curve
        rows = np.flatnonzero((shapes.ravel() == shape) & np.isfinite(gaps))
        roots = readable_crossings(own, own.values(x[rows]) + gaps[rows])
        row, found, (low, high) = rows[roots.level], own.snapped(roots.x), own.data_range
        order = np.lexsort((np.abs(found - x[row]), row))
        row, found = row[order], found[order]
        nearest = np.diff(row, prepend=-1) > 0
        estimate[row[nearest]] = found[nearest]
        ambiguous[row[~nearest & (low <= found) & (found <= high)]] = True
    return estimate, ambiguous & (x != 0)


def level_means(table: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    """A level passes if at least half its replicates do."""
    levels = table.groupby([*keys, table["nominal"]])
    found = levels[["reading", "estimate", "error_percent"]].mean()
    found.insert(0, "replicates", levels.size())
    share = levels["passed"].mean()
    found["cv_percent"] = (100 * levels["estimate"].std() / found["estimate"].abs()).where(
        share.notna()
    )
    return found.assign(passed=share >= 0.5)


def passing_run(levels: pd.DataFrame) -> tuple[float, float]:
    """Return the ends of the longest run of levels that pass; NaN if none does."""
    passed = levels["passed"].dropna().astype(bool)
    runs = (~passed).cumsum()[passed]
    if runs.empty:
        return np.nan, np.nan
    run = runs.index[runs == runs.mode().iloc[-1]]
    return float(run[0]), float(run[-1])
