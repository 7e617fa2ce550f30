"""The finding that a number such as -999 was fitted, though it may stand for a missing value."""

import numpy as np

from polysym.analysis.findings.finding import Finding
from polysym.design.rows import Block
from polysym.errors import advice
from polysym.inference.solution import Solution
from polysym.io.missing_codes import ColumnEnds, could_be_code
from polysym.io.options import option


def missing_codes(solution: Solution, block: Block, whole: bool) -> list[Finding]:
    """Look at each numeric column that ends in such a number. `block` may be only a sample."""
    found = []
    for column in solution.spec.inputs:
        extremes = solution.survey.ranges.get(column.name, ())
        if column.levels is not None or column.clock or not any(map(could_be_code, extremes)):
            continue
        ends, values = ColumnEnds(), block.inputs[column.name]
        ends.add(values)
        if not whole:
            ends.add(np.setdiff1d(extremes, values))
        for suspect in ends.suspects():
            found.append(
                Finding(
                    "missing_code",
                    f"{'Column' if whole else 'A sample of column'} {column.name!r} has {suspect}, "
                    f"so {suspect.code} may be a code for a missing value. "
                    "It was fitted as a number.",
                    "If it is a code, replace it with NaN in a table, or read a file "
                    + advice("with {}.", option("missing", {column.name: [suspect.number]})),
                )
            )
    return found
