"""Columns of a file that the model uses as labels.

They keep their text, so that 3.10 is not 3.1 and 007 is not 7. Only if every label is just what a
program would print for its number are they given as numbers, since then nothing is lost.
"""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError
from polysym.io.options import FileOptions
from polysym.io.text.convert import Misfit, label_numbers
from polysym.io.text.evidence import Convention, Evidence

_PRINTED = [
    Convention("label", whole=True),
    *(Convention("label", mark, ending=end) for mark in ".," for end in ("", ".0")),
]


class LabelEvidence(Evidence):
    """A column under `C()`, or of clusters. If it is `compared` with text, it may hold dates."""

    def __init__(self, name: str, compared: bool) -> None:
        super().__init__(name)
        self._compared = compared
        self._printed = [] if compared else _PRINTED

    def add(self, cells: pa.Array, place: Callable[[int], str]) -> None:
        super().add(cells, place)
        distinct = pc.unique(cells)
        self._printed = [how for how in self._printed if _fits(distinct, how)]

    def decide(
        self, options: FileOptions, delimiter: str | None, other_marks: Callable[[], set[str]]
    ) -> Convention:
        for how in self._printed:
            if how.mark != "," or self._has_decimal_comma(options, delimiter, other_marks):
                return how
        if self.sort() in (("date", "duration") if self._compared else ("bool",)):
            return super().decide(options, delimiter, other_marks)
        return self.as_text()

    def _has_decimal_comma(self, *context: Any) -> bool:
        try:
            return super().decide(*context).mark == ","
        except DataError:  # 1,234 is a good label, whatever its value
            return False


def _fits(cells: pa.Array, how: Convention) -> bool:
    try:
        label_numbers(cells, how)
    except Misfit:
        return False
    return True
