"""Finding the rows that lie outside the fitted data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial

import numpy as np
import pandas as pd

from polysym.analysis.prediction import row_norms
from polysym.design.replay import assemble, from_numbers
from polysym.design.rows import Block, Rows
from polysym.formula.spec import Input
from polysym.io.tables import rows_named
from polysym.solve.reduction import sweep
from polysym.solve.solution import Solution

POLICIES = ("warn", "raise", "clip", "allow")


@dataclass(frozen=True)
class Outside:
    """Masks over a block's rows. Only those that flag some row are kept."""

    ranges: dict[Input, np.ndarray]  # beyond a variable's fitted range
    hidden: np.ndarray | None  # inside every range, but with more leverage than any fitted row

    def __bool__(self) -> bool:
        return bool(self.ranges) or self.hidden is not None

    def mask(self, size: int) -> np.ndarray:
        masks = [*self.ranges.values(), *([] if self.hidden is None else [self.hidden])]
        return np.logical_or.reduce(masks) if masks else np.zeros(size, dtype=bool)


def largest_reach(solution: Solution, rows: Rows) -> float | None:
    """Return the square root of the largest fitted leverage, or None if ranges say it all."""
    if not _can_hide(solution):
        return None
    return sweep(rows, len(solution.basis.layout.products), partial(_farthest, solution), max)


def find_outside(solution: Solution, block: Block, reach: Callable[[], float | None]) -> Outside:
    """`reach` gives `largest_reach`, which costs a pass over the rows and is seldom needed."""
    ranges = {}
    for column in _numeric(solution):
        low, high = solution.survey.ranges[column.name]
        values = block.inputs[column.name]
        if block.size and (values.min() < low or values.max() > high):
            ranges[column] = (values < low) | (values > high)
    outside = Outside(ranges, None)
    if block.size and _can_hide(solution) and (limit := reach()) is not None:
        hidden = (_reach(solution, block) > limit * (1 + 1e-9)) & ~outside.mask(block.size)
        if hidden.any():
            return Outside(ranges, hidden)
    return outside


def clipped(solution: Solution, block: Block) -> Block:
    """Move each variable to the nearest end of its fitted range."""
    inputs = dict(block.inputs)
    for column in _numeric(solution):
        inputs[column.name] = np.clip(inputs[column.name], *solution.survey.ranges[column.name])
    return replace(assemble(solution.spec, inputs), size=block.size)


def describe_outside(solution: Solution, outside: Outside, index: pd.Index) -> str:
    sentences = []
    for column, mask in outside.ranges.items():
        ends = solution.survey.ranges[column.name]
        low, high = (
            pd.Index(from_numbers(column, np.array(ends))) if column.clock else _inward(ends)
        )
        where = rows_named(index, mask)
        sentences.append(
            f"{column.name!r} is outside its fitted range, {low} to {high}, in {where}."
        )
    if outside.hidden is not None:
        where = rows_named(index, outside.hidden)
        sentences.append(
            f"In {where} each variable is inside its range, but together "
            "they are far from the data: the leverage is above that of every fitted row."
        )
    return " ".join(sentences) + " A polynomial can be far off there."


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


def _numeric(solution: Solution) -> list[Input]:
    return [column for column in solution.spec.predictors if column.levels is None]


def _can_hide(solution: Solution) -> bool:
    several = len(solution.spec.predictors) > 1 and bool(solution.spec.atoms)
    return several and solution.uncertainty is not None


def _reach(solution: Solution, block: Block) -> np.ndarray:
    return row_norms(solution.basis, solution.inference("leverage").inverse, block)


def _farthest(solution: Solution, block: Block) -> float:
    return float(_reach(solution, block).max())
