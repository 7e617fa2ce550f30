"""Many fits as small multiples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PathCollection

from polysym.analysis.each import FittedEach
from polysym.analysis.fitted import Fitted
from polysym.errors import OptionError, checked_whole, listing
from polysym.present.equation.notation import Names
from polysym.present.plots.fit import plot_fit
from polysym.present.plots.legend import Entries
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label, words
from polysym.present.tables.each import names_of_fit, title

MOST_FITS = 64
_PANEL = 2.0, 1.6  # inches, of a small one
_CROWD = 60  # points, which at their usual size would hide the curve there
_OPTIONS = ("x", "at", "band", "alpha", "xlim", "points", "bins", "back_transform")


def plot_each(
    each: FittedEach,
    places: Sequence[int],
    ax: Any,
    columns: int | None,
    shared: bool,
    heading: str,
    names: Names | None,
    **options: Any,
) -> np.ndarray:
    if set(options) - set(_OPTIONS) or np.ndim(options.get("x", 0)):
        raise OptionError(f"Panels take {listing(_OPTIONS, most=8)}, with one variable in x=.")
    columns = columns if columns is None else checked_whole("columns", columns, 1)
    both = each.by and each.has_responses
    if both and not columns and 2 < (responses := len(each.index.unique(len(each.by)))) < 7:
        columns = responses  # so that each has a column
    sheet = Sheet(ax, len(places), columns and min(columns, len(places)))
    (rows, across), panels = sheet.shape, dict(zip(places, sheet.axes, strict=True))
    if sheet.layout and sheet.layout.elastic and len(places) > 1:
        size = np.multiply(_PANEL, (across, rows * (1.1 if both else 1))) * (
            1.4 if len(places) <= 6 else 1
        )
        sheet.figure.set_size_inches(size + 0.7)
    held = False

    def drawn(place: int, fitted: Fitted) -> Entries:
        nonlocal held
        held |= len(fitted.solution.spec.predictors) > 1
        key = each.index[place]
        parts = list(key) if isinstance(key, tuple) else [key]
        lines = [title(tuple(parts[: len(each.by)]))] * bool(each.by)
        if lines and lines[0].isdecimal():  # a bare number would pass for a tick's label
            lines = [f"{each.by[0]} {lines[0]}"]
        lines += [(names or {}).get(part, part) for part in parts[len(each.by) :]]
        text = "\n".join(label(line, 22) for line in lines)
        panels[place].set_title(text, loc="left", fontsize="medium")
        own = names_of_fit(each, fitted, names)
        return plot_fit(fitted, panels[place], by=False, names=own, bare=True, **options)

    found = each.answers("Drawing", drawn, sorted(places))
    for number, panel in enumerate(sheet.axes):
        first, lowest = not number % across, number + across >= len(places)
        if shared and number:
            panel.sharex(sheet.ax)
            panel.sharey(sheet.ax)
        if shared:
            panel.tick_params(which="both", labelleft=first, labelbottom=lowest)
        for dots in panel.collections if len(places) > 6 else ():
            if isinstance(dots, PathCollection) and len(np.asarray(dots.get_offsets())) > _CROWD:
                dots.set_sizes(dots.get_sizes() / 2.5)
        panel.yaxis.label.set_visible(first and not each.has_responses)
        panel.xaxis.label.set_visible(lowest)
    if shared:
        sheet.ax.autoscale()
    said = [heading, "Other variables are held fixed" * held]
    entries = {text: key for own in found.values() for key, text in own}
    sheet.finish(
        [(key, text) for text, key in entries.items()], heading=[words(s) for s in said if s]
    )
    return np.array(sheet.axes)
