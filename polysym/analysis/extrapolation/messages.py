"""Saying why rows lie outside the fitted data."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.extrapolation.support import Cause, GroupRanges
from polysym.design.replay import from_numbers
from polysym.errors import listing
from polysym.formula.spec import Input, Mixture
from polysym.inference.solution import Solution
from polysym.io.tables import rows_named

FAR_OFF = "A polynomial can be far off there."


def describe_outside(
    solution: Solution, causes: Mapping[Cause, np.ndarray], index: pd.Index
) -> str:
    sentences = (_sentence(solution, c, rows_named(index, mask)) for c, mask in causes.items())
    return " ".join([*sentences, FAR_OFF])


def range_text(column: Input, ends: tuple[float, float]) -> str:
    low, high = pd.Index(from_numbers(column, np.array(ends))) if column.clock else _inward(ends)
    return f"{low} to {high}"


def _sentence(solution: Solution, cause: Cause, rows: str) -> str:
    match cause:
        case Input(name):
            ends = range_text(cause, solution.survey.ranges[name])
            return f"{name!r} is outside its fitted range, {ends}, in {rows}."
        case GroupRanges(name, factors):
            by = [n for f in factors for n in variables(solution.spec.factors[f].expression)]
            return (
                f"In {rows}, {name!r} is outside the range fitted for that level of {listing(by)}, "
                "which has a curve of its own."
            )
        case Mixture(components, total):
            return (
                f"{listing(components, most=12)} add up to {total:g} in the fitted data, "
                f"but not in {rows}."
            )
        case "cell":
            return f"No fitted row has the levels of {rows}."
    return (
        f"In {rows} each variable is inside its range, but together "
        "they are far from the data: no fitted row is as far out, or has as much leverage."
    )


def _inward(ends: tuple[float, float]) -> list[str]:
    """Round a range towards its middle, so that a value outside it never looks inside.

    Each end keeps its whole part, and four digits of both itself and the range.
    """
    low, high = (Decimal(repr(float(end))) for end in ends)
    written = []
    for end, rounding in ((low, ROUND_CEILING), (high, ROUND_FLOOR)):
        place = min(end.adjusted(), (high - low or end).adjusted()) - 3
        step = Decimal(1).scaleb(min(place, 0) if end.adjusted() < 16 else place)
        written.append(repr(float(end.quantize(step, rounding) if low < high else end) + 0.0))
    return [text.removesuffix(".0") for text in written]
