"""Rows in consecutive parts: a table's one, a stored file's blocks or a Dask frame's partitions.

All of them offer `map` and `reduce`, so one routine binds a formula to any of them. A table
keeps what `map` made. The others keep only the steps, and take each part through them in a pass.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import pandas as pd

from polysym.io.progress import count_step

T = TypeVar("T")


class Chunk(NamedTuple):
    """One part's columns, as the user's data hold them."""

    number: int
    columns: dict[Any, Any]
    index: pd.Index


class Chunks(Protocol):
    def reduce(self, summarise: Callable[[Chunk], T], combine: Callable[[T, T], T]) -> T:
        """Summarise every chunk and combine neighbours, earlier rows on the left."""


@dataclass(slots=True)
class InMemory:
    """Rows in memory, as one part."""

    part: Any

    def map(self, step: Callable[[Any], Any]) -> "InMemory":
        return InMemory(step(self.part))

    def reduce(self, summarise: Callable[[Any], T], combine: Callable[[T, T], T]) -> T:
        count_step()  # a pass over streamed rows has a bar of its own
        return summarise(self.part)


@dataclass(frozen=True)
class Streamed:
    """Rows that are fetched a chunk at a time. Steps must pickle, since they may travel."""

    chunks: Chunks
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, step: Callable[[Any], Any]) -> "Streamed":
        return Streamed(self.chunks, (*self.steps, step))

    def reduce(self, summarise: Callable[[Any], T], combine: Callable[[T, T], T]) -> T:
        return self.chunks.reduce(partial(through, (*self.steps, summarise)), combine)


Parts = InMemory | Streamed


def through(steps: Iterable[Callable[[Any], Any]], part: Any) -> Any:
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


def by_key(
    combine: Callable[[Any, T, T], T], left: Mapping[Any, T], right: Mapping[Any, T]
) -> dict[Any, T]:
    """Join two mappings of summaries, with `combine(key, left, right)` where both have the key."""
    return {**left, **right, **{k: combine(k, left[k], right[k]) for k in left if k in right}}
