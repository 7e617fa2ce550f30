"""Choosing a degree from the table, and saying why."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from polysym.analysis.diagnostics.influence import is_rounding
from polysym.analysis.findings.patterns import neighbour_correlation
from polysym.analysis.findings.unusual import weighted_residuals
from polysym.analysis.selection.candidates import Field
from polysym.design.rows import Block
from polysym.errors import DataError, listing
from polysym.solve.folds import Folds

# What `by=` takes, and the column that each reads.
CRITERIA = {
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


def criterion_name(by: str, folds: Folds) -> str:
    names = {"loo": "leave-one-out cross-validation", "F": "F-tests", "test": "a test set"}
    return folds.describe() if by.startswith("cv") else names.get(by, by.upper())


def choose(table: pd.DataFrame, field: Field, by: str, folds: Folds) -> tuple[int, str]:
    """Return the degree, and a sentence that says why."""
    degree, why = _by_rule(table, field, by, folds)
    return degree, f"Degree {degree} was chosen: {why}."


def _by_rule(table: pd.DataFrame, field: Field, by: str, folds: Folds) -> tuple[int, str]:
    degrees, values = table.index.tolist(), table[CRITERIA[by]].to_numpy()
    if len(degrees) == 1:
        return degrees[0], "it is the only one that was fitted"
    if (exact := _lowest_exact(field)) is not None:
        return exact, "it is the lowest that passes through every row"
    if by == "F":
        significant = np.flatnonzero(values < _F_LEVEL)
        if not len(significant):
            return degrees[0], f"no higher degree's terms are significant at {_F_LEVEL:.0%}"
        last = significant[-1]
        return degrees[last], (
            f"it is the highest whose terms are significant at {_F_LEVEL:.0%} "
            f"(p = {values[last]:.2g})".replace("= 0)", "< 1e-300)")
        )
    if np.isnan(values).all():
        raise DataError(
            f"The rows are too few for {criterion_name(by, folds)}: without those held out, no "
            'degree can be fitted. Use more folds, or by="aic".'
        )
    best = int(np.nanargmin(values))
    if by in ("aic", "bic"):
        return degrees[best], f"it has the lowest {by.upper()}"
    where = "on the test rows" if by == "test" else f"in {criterion_name(by, folds)}"
    if by == "cv":
        reach = values[best] + np.nan_to_num(table["cv_se"].iloc[best])
        lowest = int((values <= reach).argmax())
        if lowest < best:
            return degrees[lowest], (
                f"{where}, it is the lowest whose error ({values[lowest]:.4g}) is within one "
                f"standard error of the best ({values[best]:.4g}, at degree {degrees[best]})"
            )
    return degrees[best], f"it has the smallest error {where} ({values[best]:.4g})"


def _lowest_exact(field: Field) -> int | None:
    largest = field.largest
    assert largest is not None
    if largest.uncertainty is None:
        return None
    return next((c.degree for c in field.candidates if is_rounding(largest, c.goodness.ssr)), None)


def cautions(
    table: pd.DataFrame, field: Field, degree: int, by: str, folds: Folds, sample: Block
) -> Iterator[str]:
    """Yield what a reader must know before trusting the choice."""
    if _lowest_exact(field) is None:
        if inadequate := _inadequate(table, field, degree, folds, sample):
            yield inadequate
        elif (
            table.get("lack_of_fit_p", {degree: 1})[degree] < _INADEQUATE and folds.kind == "random"
        ):
            passing = table.index[table["lack_of_fit_p"] >= _INADEQUATE][0]
            yield f"Degree {degree} lacks fit against the replicates, and degree {passing} does not."
        if degree == table.index[-1] and len(table) > 1:
            more = "" if max(field.skipped, default=0) > degree else ": try more with degrees="
            yield f"The best degree is the last one tried, so a higher one might do better{more}."
    ordered = sorted(field.skipped.items())
    for cause, items in groupby(ordered, key=lambda item: item[1]):
        skipped = [skipped for skipped, _ in items]
        yield f"{_degrees(skipped)} {'were' if skipped[1:] else 'was'} skipped because {cause}."
    if by in ("cv", "cv_min", "loo"):
        yield from _of_validation(table, field, by)
    if by in ("loo", "aic", "bic") and folds.kind != "random":
        name = criterion_name(by, folds)
        yield (
            f"{name[0].upper()}{name[1:]} treats the rows as independent, although cov= says "
            'that they are not; by="cv" allows for it.'
        )


def _of_validation(table: pd.DataFrame, field: Field, by: str) -> Iterator[str]:
    unsupported = table.index[table[CRITERIA[by]].isna()].tolist()
    if unsupported:
        yield (
            f"{_degrees(unsupported)} could not be validated: without the rows held out, too few "
            "distinct values are left."
        )
    lowest = field.candidates[0]
    errors = lowest.singly if by == "loo" else lowest.crossed
    if errors and 0 < errors.undetermined < np.inf:
        yield (
            "Some coefficients, such as those of a level whose rows are all held out together, "
            "could only be fitted to the held-out rows."
        )


def _inadequate(
    table: pd.DataFrame, field: Field, degree: int, folds: Folds, sample: Block
) -> str | None:
    largest = field.largest
    assert largest is not None
    cure = "Try a logarithm, a spline or another variable."
    if folds.kind == "random":  # both tests need independent errors
        lack = table.get("lack_of_fit_p")
        if lack is not None and lack.notna().any() and not (lack >= _INADEQUATE).any():
            if lack.notna().all():
                return f"No degree is adequate: each lacks fit against the replicates. {cure}"
            return f"No degree is adequate short of one that passes through every mean. {cure}"
        for column in largest.spec.predictors if largest.uncertainty else ():
            if column.levels is not None or len(largest.spec.predictors) > 12:
                continue
            # Rows with equal values are shuffled, so that their order in the table plays no part.
            shuffle = np.random.default_rng(0).permutation(sample.size)
            order = shuffle[sample.inputs[column.name][shuffle].argsort(kind="stable")]
            if neighbour_correlation(weighted_residuals(largest, sample)[order], 1e-3):
                return (
                    f"No degree is adequate: even at degree {table.index[-1]} the residuals follow "
                    f"a pattern along {column.name!r}. Try a spline, or cov=ps.HAC for a series "
                    "in time."
                )
    spread = ((largest.ssr + largest.ess) / largest.weight_sum) ** 0.5
    if degree and largest.basis.layout.has_constant and table["cv_rmse"].min() >= spread:
        return f"No degree is adequate: none predicts held-out rows better than the mean. {cure}"
    return None


def _degrees(degrees: list[int]) -> str:
    if len(degrees) > 2 and degrees[-1] - degrees[0] == len(degrees) - 1:
        return f"Degrees {degrees[0]} to {degrees[-1]}"
    return f"Degree{'s' * (len(degrees) > 1)} {listing(degrees)}"
