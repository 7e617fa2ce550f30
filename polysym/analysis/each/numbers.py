"""The coefficients and statistics of many fits, as tables with a row for each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.inference.statistics import statistics


class Numbers(NamedTuple):
    """Of one fit they are dicts, and of many, frames. A term that a fit lacks is NaN."""

    params: Any
    bse: Any  # no terms at all, for a kind of fit that has no inference
    tvalues: Any
    statistics: Any
    df: Any  # of the t-tests


def numbers_of(fitted: Fitted) -> Numbers:
    solution, spec = fitted.solution, fitted.solution.spec

    def by_term(values: Any) -> dict[str, float]:
        return dict(list(zip(spec.labels, np.ravel(values).tolist(), strict=True))[spec.reported])

    tests = fitted.tests if solution.inference else None
    return Numbers(
        by_term(fitted.estimates),
        by_term(tests.sd) if tests else {},
        by_term(tests.tvalue) if tests else {},
        {"degree": max(column.degree for column in spec.columns)} | statistics(solution),
        {"df": solution.df_tests},
    )


def joined(rows: Mapping[int, Numbers]) -> Numbers:
    """Make frames of the numbers of single fits, in the order of their keys."""
    frames = []
    for own in zip(*rows.values(), strict=True):
        columns = dict.fromkeys(key for row in (max(own, key=len), *own) for key in row)
        frames.append(pd.DataFrame(list(own), list(rows), list(columns)).sort_index())
    return Numbers(*frames)
