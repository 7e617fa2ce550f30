"""A fit's absorbed effects, for reading."""

import numpy as np
import pandas as pd

from polysym.errors import AssumptionWarning, warn
from polysym.inference.solution import Solution


def absorbed_effects(solution: Solution, intercept: float) -> pd.Series:
    absorbed, columns = solution.require_absorbed("table of effects"), solution.spec.absorbed
    if absorbed.marks:
        warn(
            "The rows do not settle these effects one by one: one is nested in another, or some "
            "levels share no rows with the rest. These values are one of many sets with the same "
            "sums, so compare levels through predict().",
            AssumptionWarning,
        )
    names = np.array([solution.spec.labels[0], *(column.name for column in columns)], dtype=object)
    levels = pd.Index(["", *(v for column in columns for v in column.levels or ())], dtype=object)
    counts = [1, *map(len, absorbed.values)]
    index = pd.MultiIndex.from_arrays([names.repeat(counts), levels], names=["effect", "level"])
    return pd.Series(np.concatenate([[intercept], *absorbed.values]), index)
