"""Rows in consecutive parts: a table's one, a stored file's blocks or a Dask frame's partitions.

All of them offer `map` and `reduce`, so one routine binds a formula to any of them. A table
keeps what `map` made. The others keep only the steps, and take each part through them in a pass.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import pandas as pd

from polysym.design.rows import Block, Rows, join
from polysym.formula import limits

T = TypeVar("T")


class Piece(NamedTuple):
    """One part's columns, as the user's data hold them."""

    number: int
    columns: dict[Any, Any]
    index: pd.Index


class Pieces(Protocol):
    def reduce(self, summarise: Callable[[Piece], T], combine: Callable[[T, T], T]) -> T:
        """Summarise every piece and combine neighbours, earlier rows on the left."""


@dataclass(slots=True)
class Whole:
    """Rows in memory, as one part."""

    part: Any

    def map(self, step: Callable[[Any], Any]) -> "Whole":
        return Whole(step(self.part))

    def reduce(self, summarise: Callable[[Any], T], combine: Callable[[T, T], T]) -> T:
        return summarise(self.part)


@dataclass(frozen=True)
class Streamed:
    """Rows that are fetched a piece at a time. Steps must pickle, since they may travel."""

    pieces: Pieces
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, step: Callable[[Any], Any]) -> "Streamed":
        return Streamed(self.pieces, (*self.steps, step))

    def reduce(self, summarise: Callable[[Any], T], combine: Callable[[T, T], T]) -> T:
        return self.pieces.reduce(partial(_through, (*self.steps, summarise)), combine)


Parts = Whole | Streamed


def _through(steps: Iterable[Callable[[Any], Any]], part: Any) -> Any:
    for step in steps:
        part = step(part)
    return part


def in_pairs(summaries: Iterable[T], combine: Callable[[T, T], T]) -> T:
    """Combine summaries as a balanced tree, so that one that grows is not copied at every step.

    >>> in_pairs("abcde", lambda left, right: f"({left}{right})")
    '(((ab)(cd))e)'
    """
    waiting: list[T] = []
    for count, summary in enumerate(summaries, 1):
        while count % 2 == 0:
            summary, count = combine(waiting.pop(), summary), count // 2
        waiting.append(summary)
    while len(waiting) > 1:
        waiting[-2:] = [combine(*waiting[-2:])]
    return waiting[0]


def either(combine: Callable[[T, T], T], left: T | None, right: T | None) -> T | None:
    """Combine two summaries, of which those of no rows are None."""
    return right if left is None else left if right is None else combine(left, right)


@dataclass(frozen=True)
class StreamedRows(Rows):
    """The `Rows` of a stored file or a Dask frame."""

    parts: Streamed  # each a block with its index, or None if it has no fitted row
    nobs: int
    columns: int

    def reduce(self, summarise: Callable[[Block], T], combine: Callable[[T, T], T]) -> T:
        return cast(T, self.parts.reduce(partial(_summary, summarise), partial(either, combine)))

    def gather(self, purpose: str) -> tuple[Block, pd.Index]:
        limits.check_gathered(self.nobs, self.columns, purpose)
        blocks, indexes = zip(*self.parts.reduce(_listed, operator.add), strict=True)
        return join(blocks), indexes[0].append(list(indexes[1:]))


def _listed(part: T | None) -> list[T]:
    return [] if part is None else [part]


def _summary(summarise: Callable[[Block], T], part: tuple[Block, pd.Index] | None) -> T | None:
    return None if part is None else summarise(part[0])
