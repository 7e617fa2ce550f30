"""A file as the data of a fit or a prediction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from polysym.io import files
from polysym.io.arrow_frames import as_frame
from polysym.io.files.stored import StoredColumns
from polysym.io.parts import Chunk, InMemory, Parts, Streamed, in_pairs
from polysym.io.progress import progress
from polysym.io.tables import InputTable, Values, alongside, as_values
from polysym.threads import in_threads

T = TypeVar("T")


class FileColumns(InputTable):
    """A file, of which only the columns asked for are parsed."""

    def __init__(self, file: files.FileTable, wanted: Iterable[str]) -> None:
        self._file = file
        header = list(self._file.header)
        for name in (wanted := list(wanted)):
            match = None if name in header else files.match_header(name, self._file.header)
            if match is not None and match not in wanted:
                header = [name if old == match else old for old in header]
        super().__init__(tuple(header), self._file.header.__getitem__, labelled=True)

    def columns(self, names: Iterable[str]) -> tuple[dict[str, Values], pd.Index]:
        names = list(names)
        frame = self._file.read(self._spelt(names))
        return _named(names, frame), frame.index

    def keep_labels(self, name: str, compared: bool) -> None:
        self._file.keep_labels(self._column(name), compared)

    def keep_levels(self, levels: Mapping[str, Sequence[object] | None]) -> None:
        self._file.keep_levels(levels)

    def split(self, names: Sequence[str], beside: Mapping[Any, Any]) -> Parts:
        stored = self._file.store(self._spelt(names))
        index = pd.RangeIndex(stored.rows)
        given = {key: alongside(key[0], v, self, index).copy() for key, v in beside.items()}
        if stored.whole is None:
            return Streamed(StoredChunks(stored, names, given))
        return InMemory(Chunk(0, _named(names, as_frame(stored.whole, 0, False)) | given, index))

    def stream(self, names: Sequence[str], consume: Callable[[Iterable[Any]], T]) -> T:
        def renamed(frames: Iterator[pd.DataFrame]) -> T:
            return consume(frame.set_axis(names, axis=1) if names else frame for frame in frames)

        return self._file.stream(self._spelt(names), renamed)

    def _column(self, name: str) -> Any:
        if self.header.count(name) > 1:
            files.match_header(name, self.header)  # refuses, with the cure for a file
        return super()._column(name)

    def missing_hint(self, names: Sequence[str]) -> str:
        return self._file.hint if set(names) - set(self.header) else ""

    def _spelt(self, names: Sequence[str]) -> list[str]:
        return [self._column(name) for name in names] or self._file.header[:1]


def _named(names: Sequence[str], frame: pd.DataFrame) -> dict[Any, Values]:
    return {n: as_values(n, column) for n, (_, column) in zip(names, frame.items(), strict=False)}


@dataclass(frozen=True, eq=False)
class StoredChunks:
    stored: StoredColumns
    names: Sequence[str]
    beside: Mapping[Any, Values]  # weights and cluster labels that came as arrays

    def reduce(self, summarise: Callable[[Chunk], T], combine: Callable[[T, T], T]) -> T:
        def watched() -> Iterator[T]:
            for done, summary in enumerate(summaries, 1):
                yield summary
                advance(done / len(numbers))

        numbers = range(self.stored.count)
        with (
            progress("Going over the rows") as advance,
            closing(in_threads(lambda n: summarise(self._chunk(n)), numbers)) as summaries,
        ):
            return in_pairs(watched(), combine)

    def _chunk(self, number: int) -> Chunk:
        frame = self.stored.block(number)
        columns, rows = _named(self.names, frame), slice(frame.index[0], frame.index[-1] + 1)
        for key, values in self.beside.items():
            columns[key] = values.iloc[rows] if isinstance(values, pd.Series) else values[rows]
        return Chunk(number, columns, frame.index)
