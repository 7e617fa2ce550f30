"""A fit's absorbed effects, for reading and averaging."""

from dataclasses import replace

import numpy as np
import pandas as pd

from polysym.design.rows import Block, Rows
from polysym.errors import AssumptionWarning, warn
from polysym.inference.solution import Solution
from polysym.solve.absorption import Absorber
from polysym.solve.reduction import sweep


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


def plain_average(solution: Solution, rows: Rows) -> tuple[float, np.ndarray]:
    """Return the effects' unweighted mean, and `covariance_root` with that added to the constant.

    The effects are the response's less the columns' times their coefficients. The first part is
    independent of those, and has its classical variance, since it leaves no residual.
    """
    absorbed, block = solution.require_absorbed("average effect"), rows.gather("observed=True")[0]
    swept, weights, basis = absorbed.swept, block.weights, solution.basis
    assert swept is not None
    assert weights is not None

    def column_effects(piece: Block) -> np.ndarray:
        return (basis.evaluate(piece) - swept(replace(piece, weights=None))[:-1]).sum(axis=1)

    root = np.pad(solution.covariance_root, ((0, 0), (0, 1)))
    root[0] -= sweep(rows, len(basis.layout.products), column_effects) @ root / block.size
    sizes, gaps = list(map(len, absorbed.values)), 1 / block.size - weights / weights.sum()
    sums = [np.bincount(c, gaps, n)[None] for c, n in zip(block.absorbed, sizes, strict=True)]
    norm = np.sqrt([(1 / weights).sum()]) / block.size
    solved = Absorber(block.absorbed, sizes, weights).solve(sums, norm).effects
    root[0, -1] = np.sqrt(solution.scale * abs(sum(map(np.vdot, sums, solved))))
    return float(absorbed.at(block).mean()), root
