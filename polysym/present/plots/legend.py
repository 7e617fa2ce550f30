"""A legend beneath the axes, where it can cover nothing, in as few rows as its room allows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from polysym.present.plots.fonts import add_fonts
from polysym.present.plots.text import SMALLEST, points, width

Entries = list[tuple[Any, str]]  # handles, with texts that have been through `label`

_SPACING = {"handlelength": 1.8, "handletextpad": 0.6, "columnspacing": 1.5, "borderpad": 0.2}
_AROUND = sum(_SPACING.values()) - _SPACING["borderpad"]  # font sizes, for each column
_LEADING = 1.5


class WrappedLegend:
    """The `groups` under their `title`, then the other `entries` in columns of their own.

    matplotlib cannot change a legend's columns, so a new one is made if the room changes.
    """

    def __init__(
        self,
        owner: Any,
        room: Callable[[], tuple[float, float]],
        entries: Entries,
        groups: Entries,
        title: str | None,
        **place: Any,
    ) -> None:
        self.owner, self.room, self.title, self.place = owner, room, title, place
        self.parts = [part for part in (groups, entries) if part]
        self.widths = {text: width(text) for _, text in groups + entries}
        self.title_width = width(title or "")
        own = mpl.rcParams["legend.fontsize"]
        self.size = points("small" if own == "medium" else own)
        self.style = {k: mpl.rcParams[k] for k in mpl.rcParams if k.startswith(("font.", "text."))}
        self.legend: Legend | None = None
        self.shape, self.height = (0, 0.0), 0.0

    def refit(self) -> bool:
        if self.legend and self.legend not in self.owner.get_children():  # the user removed it
            return False
        (across, up), size = self.room(), self.size
        while True:
            columns = self._columns(across / size)
            self.height = (len(columns[0]) + bool(self.title)) * _LEADING * size
            fits = max(self._width(columns), self.title_width) * size <= across
            if (fits and self.height <= up) or size <= SMALLEST:
                break
            size *= 0.93
        if changed := self.shape != (len(columns), size):
            self.shape = len(columns), size
            self._make(columns, size)
        return changed

    def _columns(self, room: float) -> list[Entries]:
        for rows in range(1, max(map(len, self.parts)) + 1):
            columns = [
                [part[i] for i in chosen]
                for part in self.parts
                for chosen in np.array_split(range(len(part)), math.ceil(len(part) / rows))
            ]
            if self._width(columns) <= room:
                if len(self.parts) == 1:
                    return columns
                blank = (Line2D([], [], linestyle=""), "")  # matplotlib evens out the columns
                return [column + [blank] * (rows - len(column)) for column in columns]
        return [[entry for part in self.parts for entry in part]]

    def _width(self, columns: Sequence[Entries]) -> float:
        widest = (max(self.widths.get(text, 0) for _, text in column) for column in columns)
        return sum(widest) + _AROUND * len(columns) - 1

    def _make(self, columns: Sequence[Entries], size: float) -> None:
        if self.legend:
            self.legend.remove()
        handles, texts = zip(*(entry for column in columns for entry in column), strict=True)
        with mpl.rc_context(self.style):
            self.legend = legend = self.owner.legend(
                handles,
                # Older matplotlib drops an entry whose label starts with an underscore.
                [" " + text if text.startswith("_") else text for text in texts],
                ncols=len(columns),
                title=self.title,
                fontsize=size,
                title_fontsize=size,
                alignment="left",
                frameon=False,
                labelspacing=0.4,
                **_SPACING,
                **self.place,
            )
            for text in (legend.get_title(), *legend.get_texts()):
                add_fonts(text)
