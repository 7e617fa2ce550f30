"""A Dask frame's partitions, reduced as a tree by the user's scheduler or cluster."""

import operator
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import pandas as pd
from dask.base import get_scheduler
from dask.callbacks import Callback

from polysym.errors import DataError, advice
from polysym.io.columns import VALUE_KINDS, settle_text
from polysym.io.parts import Chunk, Parts, Streamed
from polysym.io.progress import is_watched, progress
from polysym.io.tables import InputTable, as_values, is_dask

T = TypeVar("T")

_BRANCHES = 8


class DaskTable(InputTable):
    """A Dask DataFrame, of which only the columns asked for are computed."""

    def __init__(self, frame: Any) -> None:
        if frame.ndim != 2:
            raise DataError("The data are a Dask Series. Make them a table with .to_frame().")
        labels, self._frame = list(frame.columns), frame
        self._numbers: list[str] = []  # the columns that a fitted model reads as numbers
        super().__init__(tuple(map(str, labels)), labels.__getitem__, labelled=True)

    def columns(self, names: Iterable[str]) -> tuple[dict[str, Any], pd.Index]:
        names = list(names)
        return _chunk(names, 0, self._select(names).compute())[1:]

    def keep_levels(self, levels: Mapping[str, Sequence[object] | None]) -> None:
        self._numbers = [name for name, own in levels.items() if own is None]

    def split(self, names: Sequence[str], beside: Mapping[Any, Any]) -> Parts:
        frame = self._select(names)
        for (label,), given in beside.items():
            if not is_dask(given) or given.ndim != 1:
                raise DataError(
                    f"With a Dask frame, the {label} must be in it. Give a column's name."
                )
            frame = frame.assign(**{f"({label})": given})
        return Streamed(DaskChunks(frame, (*names, *beside), frame.to_delayed()))

    def total(self, names: Sequence[str], summarise: Callable[[Any], T]) -> T:
        return self.split(names, {}).reduce(self._settled(summarise), operator.add)

    def map(self, names: Sequence[str], function: Callable[[InputTable], pd.Series]) -> Any:
        """Return a lazy Series of numbers, made from each partition's named columns."""
        frame = self._select(names)
        meta = pd.Series(index=frame._meta.index, dtype=float)
        return frame.map_partitions(_Named(self._settled(function), names), meta=meta)

    def _settled(self, function: Callable[[InputTable], T]) -> Callable[[Chunk], T]:
        """Make a function of a partition, whose text is read as the whole column's is."""
        types = self._frame.dtypes
        text = [name for name in self._numbers if types[self._column(name)].kind not in VALUE_KINDS]
        found = settle_text(dict.fromkeys(text, "number"), self.split(text, {})) if text else {}
        return partial(_as_table, function, found)

    def _select(self, names: Sequence[str]) -> Any:
        return self._frame[[self._column(name) for name in names or self.header[:1]]]


@dataclass(frozen=True, eq=False)
class DaskChunks:
    frame: Any  # keeps persisted partitions alive
    keys: Sequence[Any]  # of its last columns
    partitions: Sequence[Any]

    def reduce(self, summarise: Callable[[Chunk], T], combine: Callable[[T, T], T]) -> T:
        first = _item(partial(_summary, summarise, self.keys))
        second = _item(partial(reduce, combine))
        call = dask.delayed(operator.call)
        level = leaves = [call(first, *numbered) for numbered in enumerate(self.partitions)]
        while len(level) > 1:
            starts = range(0, len(level), _BRANCHES)
            level = [call(second, level[start : start + _BRANCHES]) for start in starts]
        return _watch(level[0], leaves) if is_watched() else level[0].compute()


def _item(function: Callable[..., Any]) -> Any:
    """Make a function one item of the graph, so that it travels to each worker once."""
    return dask.delayed(function, f"polysym-{uuid.uuid4().hex}", traverse=False)


class _Named:
    """A function with a name of its own, so that Dask need not hash the model inside it."""

    def __init__(self, function: Callable[[Chunk], pd.Series], keys: Sequence[str]) -> None:
        self._function, self._keys, self._name = function, keys, uuid.uuid4().hex

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        return self._function(_chunk(self._keys, 0, frame))

    def __dask_tokenize__(self) -> str:
        return self._name


def _chunk(keys: Sequence[Any], number: int, frame: pd.DataFrame) -> Chunk:
    columns = [column for _, column in frame.items()][frame.shape[1] - len(keys) :]
    values = {key: as_values(key, column) for key, column in zip(keys, columns, strict=True)}
    return Chunk(number, values, frame.index)


def _summary(
    summarise: Callable[[Chunk], T], keys: Sequence[Any], number: int, frame: pd.DataFrame
) -> T:
    try:
        return summarise(_chunk(keys, number, frame))
    except DataError as error:  # partitions often repeat their row labels
        raise DataError(advice("In partition {}: {}", number, error)) from None


def _as_table(function: Callable[[InputTable], T], conventions: Any, chunk: Chunk) -> T:
    fetch = list(chunk.columns.values()).__getitem__
    return function(InputTable(tuple(chunk.columns), fetch, chunk.index, conventions=conventions))


def _watch(root: Any, leaves: Sequence[Any]) -> Any:
    """Compute the root of a tree, showing the share of its leaves that are done."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    waiting = {leaf.key for leaf in leaves}
    with progress("Going over the partitions") as advance:

        def finished(key: Any, *_: Any) -> None:
            waiting.discard(key)
            advance(1 - len(waiting) / len(leaves))

        if not hasattr(client, "gather"):
            with Callback(posttask=finished):
                return dask.compute(root, optimize_graph=False)[0]
        from distributed import as_completed

        futures = client.compute([*leaves, root], optimize_graph=False)
        try:
            for future in as_completed(futures):
                if future.key == root.key:
                    break
                finished(future.key)
                future.release()
            return futures[-1].result()
        finally:
            for future in futures:  # the scheduler drops work that nobody wants
                future.release()
