"""Some of a fit's rows as a source of their own, to fit without a fold or a test set.

A fold with one far x holds nearly all that the rows say of the highest powers. What the other
rows say is then below the rounding of the whole fit's sums, but plain in a basis of their own.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from polysym.design.rows import Block, Design, MemoryRows, Rows, join
from polysym.io.parts import either
from polysym.solve.folds import Folds

T = TypeVar("T")

_SAMPLE = 2000


@dataclass(frozen=True)
class Part(Rows):
    """The rows that are held out, or the rest."""

    rows: Rows
    folds: Folds  # says what the units are
    held_out: bool

    def reduce(self, summarise: Callable[[Block], T], combine: Callable[[T, T], T]) -> T:
        of_part = partial(_summary, self._alone(), summarise)
        return cast(T, self.rows.reduce(of_part, partial(either, combine)))

    def gather(self, purpose: str) -> tuple[Block, pd.Index]:
        block, index = self.rows.gather(purpose)
        part, positions = self.cut(block)
        return part, index[positions]

    def cut(self, block: Block) -> tuple[Block, np.ndarray]:
        """Return this side's rows of a block, and their positions in it."""
        raise NotImplementedError

    def _alone(self) -> "Part":
        """Return the rule without its rows, which must not travel to workers with it."""
        return replace(self, rows=MemoryRows([], pd.Index([])))


@dataclass(frozen=True)
class _Fold(Part):
    number: int

    def cut(self, block: Block) -> tuple[Block, np.ndarray]:
        positions = np.flatnonzero((self.folds.of(block) == self.number) == self.held_out)
        return block.take(positions), positions


def without_fold(design: Design, folds: Folds, fold: int) -> tuple[Design, Rows]:
    """Return the design of the other folds' rows, and the fold's own rows."""
    rest = _Fold(design.rows, folds, False, fold)
    parts = rest.reduce(partial(_thinned, design.survey.nobs // _SAMPLE + 1), operator.add)
    sample = join([block for _, block in parts])
    assert sample.response is not None
    ends = float(sample.response.min()), float(sample.response.max())
    survey = replace(design.survey, nobs=sum(size for size, _ in parts), response_range=ends)
    return Design(design.spec, survey, rest, sample), replace(rest, held_out=True)


def _thinned(step: int, block: Block) -> list[tuple[int, Block]]:
    assert block.response is not None
    ends = [end for v in (block.response, *block.atoms) for end in (v.argmin(), v.argmax())]
    return [(block.size, block.take(np.union1d(np.arange(0, block.size, step), ends)))]


def _summary(part: Part, summarise: Callable[[Block], T], block: Block) -> T | None:
    block, _ = part.cut(block)
    return summarise(block) if block.size else None
