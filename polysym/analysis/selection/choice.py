"""Choosing a degree from the table, and saying why."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd

from polysym.analysis.findings.patterns import neighbour_correlation
from polysym.analysis.selection.candidates import Candidates
from polysym.design.rows import Block
from polysym.errors import DataError, listing
from polysym.inference.linear import variance_ratio
from polysym.inference.solution import Solution
from polysym.solve.folds import Folds

Criterion = Literal["cv", "cv_min", "loo", "aic", "bic", "F", "test"]
CRITERIA = {  # the column that each reads
    "cv": "cv_rmse",
    "cv_min": "cv_rmse",
    "loo": "loo_rmse",
    "aic": "aic",
    "bic": "bic",
    "F": "p_value",
    "test": "test_rmse",
}
_F_LEVEL = 0.05
_INADEQUATE = 0.01
_CLEAR = 1e-4
_CURE = "Try a logarithm, a spline or another variable."


def criterion_name(by: str, folds: Folds) -> str:
    names = {"loo": "leave-one-out cross-validation", "F": "F-tests", "test": "a test set"}
    return folds.describe() if by.startswith("cv") else names.get(by, by.upper())


def choose(table: pd.DataFrame, candidates: Candidates, by: str, folds: Folds) -> tuple[int, str]:
    """Return the degree, and a clause that says why."""
    degrees, values = table.index.tolist(), table[CRITERIA[by]].to_numpy()
    if len(degrees) == 1:
        return degrees[0], "it is the only one that was fitted"
    if (exact := _lowest_exact(candidates)) is not None:
        return exact, "it is the lowest that passes through every row"
    if by == "F":
        significant = np.flatnonzero(values < _F_LEVEL)
        if not len(significant):
            return degrees[0], f"no higher degree's terms are significant at {_F_LEVEL:.0%}"
        highest = degrees[significant[-1]]
        return highest, f"it is the highest whose terms are significant at {_F_LEVEL:.0%}"
    if np.isnan(values).all():
        raise DataError(
            f"The rows are too few for {criterion_name(by, folds)}: without those held out, no "
            'degree can be fitted. Use more folds, or by="aic".'
        )
    best = int(np.nanargmin(values))
    if by in ("aic", "bic"):
        return degrees[best], f"it has the lowest {by.upper()}"
    where = "on the test rows" if by == "test" else f"in {criterion_name(by, folds)}"
    place = best
    why = f"it has the smallest error {where} ({values[best]:.4g})"
    if by == "cv":
        reach = values[best] + np.nan_to_num(table["cv_se"].iloc[best])
        if (place := int((values <= reach).argmax())) < best:
            why = (
                f"{where}, it is the lowest whose error ({values[place]:.4g}) is within one "
                f"standard error of the best ({values[best]:.4g}, at degree {degrees[best]})"
            )
        return _checked_by_tests(table, candidates, place, best, where) or (degrees[place], why)
    return degrees[place], why


def _checked_by_tests(
    table: pd.DataFrame, candidates: Candidates, place: int, best: int, where: str
) -> tuple[int, str] | None:
    """Overrule the one-standard-error rule where the tests of the terms contradict it.

    On many rows it passes over terms that are beyond doubt. On few, or where a few rows have most
    of the weight, luck in the folds lets in terms that explain nothing.
    """
    degrees, errors, p_values = table.index.tolist(), table["cv_rmse"], table["p_value"].to_numpy()
    for k in range(best, place, -1):
        if p_values[k] < _CLEAR and errors.iloc[k] < errors.iloc[place]:
            return degrees[k], (
                f"its terms are clearly significant, and {where} its error "
                f"({errors.iloc[k]:.4g}) is below that of degree {degrees[place]} "
                f"({errors.iloc[place]:.4g})"
            )
    lower = place
    # The first p-value is NaN, which ends the loop.
    while p_values[lower] >= _F_LEVEL and _own_p_value(candidates, lower) >= _F_LEVEL:
        lower -= 1
    if lower == place:
        return None
    return degrees[lower], (
        f"degree {degrees[place]} has a smaller error {where} ({errors.iloc[place]:.4g} against "
        f"{errors.iloc[lower]:.4g}), but the terms that it adds are not significant at "
        f"{_F_LEVEL:.0%}"
    )


def _own_p_value(candidates: Candidates, place: int) -> float:
    """Test a degree on its own error. The table's tests are weak if the last has few df."""
    before, own = (m.statistics for m in list(candidates.by_degree.values())[place - 1 : place + 1])
    if not {"ssr", "sigma", "df_resid"} <= own.keys() & before.keys():
        return 1.0  # so the table's test decides
    df, gained = before["df_resid"] - own["df_resid"], before["ssr"] - own["ssr"]
    return variance_ratio(gained, int(df), own["sigma"] ** 2, own["df_resid"]).p_value


def _lowest_exact(candidates: Candidates) -> int | None:
    largest = candidates.largest
    assert largest is not None
    if not largest.is_least_squares:
        return None
    models = candidates.by_degree.items()
    return next((d for d, model in models if largest.is_rounding(model.statistics["ssr"])), None)


def doubts(
    table: pd.DataFrame, candidates: Candidates, degree: int, lack: pd.Series, sample: Block | None
) -> Iterator[str]:
    """Yield any cause to doubt the choice. `lack` and `sample` are of independent rows."""
    largest = candidates.largest
    assert largest is not None
    if _lowest_exact(candidates) is not None:
        return
    passing = lack.index[lack >= _INADEQUATE]
    spread = (largest.squares.tss / largest.weight_sum) ** 0.5 if largest.squares else np.inf
    if len(lack) == len(table) and passing.empty:
        yield f"No degree is adequate: each lacks fit against the replicates. {_CURE}"
    elif sample and largest.has_normal_scatter and (name := _pattern_along(largest, sample)):
        yield (
            f"No degree is adequate: even at degree {table.index[-1]} the residuals follow a "
            f"pattern along {name!r}. Try a spline, or cov=ps.HAC for a series in time."
        )
    elif degree and largest.has_constant and table["cv_rmse"].min() >= spread:
        yield f"No degree is adequate: none predicts held-out rows better than the mean. {_CURE}"
    elif degree in lack.index and degree not in passing:
        better = f", and degree {passing[0]} does not" if len(passing) else ""
        yield f"Degree {degree} lacks fit against the replicates{better}."
    elif (clear := max(table.index[table["p_value"].to_numpy() < _CLEAR], default=0)) > degree:
        yield (
            f"The terms of degree {clear} are clearly significant all the same. See whether they "
            'rest on a few extreme rows, and compare by="F" or by="bic".'
        )
    if degree == table.index[-1] and len(table) > 1:
        more = "" if max(candidates.skipped, default=0) > degree else ": try more with degrees="
        yield f"The best degree is the last one tried, so a higher one might do better{more}."


def limitations(
    table: pd.DataFrame, candidates: Candidates, by: str, folds: Folds
) -> Iterator[str]:
    """Yield what could not be tried or validated, and what the criterion ignores."""
    ordered = sorted(candidates.skipped.items())
    for cause, items in groupby(ordered, key=lambda item: item[1]):
        skipped = [skipped for skipped, _ in items]
        yield f"{_degrees(skipped)} {'were' if skipped[1:] else 'was'} skipped because {cause}."
    if by in ("cv", "cv_min", "loo"):
        yield from _of_validation(table, candidates, by)
    if by in ("loo", "aic", "bic") and folds.kind != "random":
        name = criterion_name(by, folds)
        yield (
            f"{name[0].upper()}{name[1:]} treats the rows as independent, although cov= says "
            'that they are not; by="cv" allows for it.'
        )


def _of_validation(table: pd.DataFrame, candidates: Candidates, by: str) -> Iterator[str]:
    unsupported = table.index[table[CRITERIA[by]].isna()].tolist()
    if unsupported:
        yield (
            f"{_degrees(unsupported)} could not be validated: without the rows held out, the "
            "rest do not determine every term."
        )
    lowest = next(iter(candidates.by_degree.values()))
    errors = lowest.leave_one_out if by == "loo" else lowest.cross_validated
    if errors and 0 < errors.undetermined < np.inf:
        yield (
            "Some coefficients, such as those of a level whose rows are all held out together, "
            "could only be fitted to the held-out rows."
        )


def _pattern_along(largest: Solution, sample: Block) -> str | None:
    """Return a variable in whose order the residuals run together, if there is one."""
    if largest.inference is None:
        return None
    # Shuffled, so that the table's order plays no part among equal values.
    sample = sample.take(np.random.default_rng(0).permutation(sample.size))
    residuals = largest.weighted_residuals(sample)
    residuals /= np.abs(residuals).max() or 1.0
    for name in (column.name for column in largest.spec.predictors if column.levels is None):
        if neighbour_correlation(residuals[sample.inputs[name].argsort()], _INADEQUATE / 10):
            return name
    return None


def _degrees(degrees: list[int]) -> str:
    if len(degrees) > 2 and degrees[-1] - degrees[0] == len(degrees) - 1:
        return f"Degrees {degrees[0]} to {degrees[-1]}"
    return f"Degree{'s' * (len(degrees) > 1)} {listing(degrees)}"
