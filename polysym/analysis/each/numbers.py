"""The coefficients and statistics of many fits, as tables with a row for each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.fitted import Fitted
from polysym.errors import listing
from polysym.formula.spec import Clock, Spec
from polysym.inference.solution import Solution
from polysym.inference.statistics import statistics

_COUNT = "To compare them, count the time yourself, in a column of numbers."
_CURES = {"reference level": 'Name one that every group has, as in C(g, Treatment("b")).'}


class Numbers(NamedTuple):
    """Of one fit they are dicts, and of many, frames. A term that a fit lacks is NaN."""

    params: Any
    bse: Any  # no terms at all, for a kind of fit that has no inference
    tvalues: Any
    statistics: Any
    df: Any  # of the t-tests
    conventions: Any  # what its coefficients are measured in and from


def numbers_of(fitted: Fitted) -> Numbers:
    solution, spec = fitted.solution, fitted.solution.spec

    def by_term(values: Any) -> dict[str, float]:
        return dict(list(zip(spec.labels, np.ravel(values).tolist(), strict=True))[spec.reported])

    tests = fitted.tests if solution.inference else None
    return Numbers(
        by_term(fitted.estimates),
        by_term(tests.sd) if tests else {},
        by_term(tests.tvalue) if tests else {},
        statistics_of(solution),
        {"df": solution.df_tests},
        conventions_of(spec),
    )


def statistics_of(solution: Solution) -> dict[str, Any]:
    return {"degree": max(column.degree for column in solution.spec.columns)} | statistics(solution)


def conventions_of(spec: Spec) -> dict[tuple[str, str], Any]:
    found: dict[tuple[str, str], Any] = {}
    for column in spec.predictors:
        found |= of_clock(column.name, column.clock) if column.clock else {}
    for factor in spec.factors if any("[T." in label for label in spec.labels) else ():
        found["reference level", variables(factor.expression)[0]] = factor.levels[factor.reference]
    return found


def of_clock(name: str, clock: Clock) -> dict[tuple[str, str], Any]:
    return {("unit", name): clock.unit, ("origin", name): clock.origin}


def differences(numbers: Numbers) -> dict[str, str]:
    """Say, by kind, where one column of `params` holds coefficients that mean different things."""
    notes = {}
    for (kind, name), values in numbers.conventions.items():
        if len(seen := values.dropna().unique().tolist()) > 1:
            notes[kind] = (
                f"The fits differ in the {kind} of {name!r} ({listing(seen, most=3)}), so not all "
                f"of their coefficients can be compared. {_CURES.get(kind, _COUNT)}"
            )
    return notes


def joined(rows: Mapping[int, Numbers], batches: Sequence[Numbers] = ()) -> Numbers:
    """Put single fits' numbers and any batches' together, in the order of the fits."""
    frames = []
    for k in range(len(Numbers._fields)):
        own, parts = [row[k] for row in rows.values()], [batch[k] for batch in batches]
        if own:
            columns = dict.fromkeys(key for row in (max(own, key=len), *own) for key in row)
            parts.append(pd.DataFrame(own, list(rows), list(columns)))
        frames.append(pd.concat(parts).sort_index() if parts[1:] else parts[0])
    params, *tests = frames[:3]  # of which some fits may have none
    tests = [own if own.empty else own.reindex(columns=params.columns) for own in tests]
    return Numbers(params, *tests, *frames[3:])
