"""The four usual residual plots."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from polysym.analysis.diagnostics.assumptions import binned_means, normal_quantiles
from polysym.analysis.diagnostics.influence import Influence, cooks_contour
from polysym.errors import ModelError
from polysym.inference.solution import Solution
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.legend import Entries
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label, points, width

_NAMED = 3  # rows in each panel
_COOKS_CONTOURS = (0.5, 1.0)


def plot_diagnostics(
    solution: Solution, measures: Influence, index: pd.Index, ax: Any, names: Names | None
) -> np.ndarray:
    """Draw residuals against the fit, their normal quantiles, their spread, and their leverage."""
    check_names(solution.spec, names)
    z = measures.standardized
    if not np.isfinite(z).any():
        raise ModelError(
            "The fit passes through every row, so it has no residuals to plot. Use fit.plot()."
        )
    sheet = Sheet(ax, 4, 2)
    shape, normal, spread, pull = sheet.axes
    fitted, farthest = measures.fitted, _largest(np.abs(z))
    along = f"Fitted {labels.response_label(solution.spec, names)}"
    kind = "Weighted residual" if solution.spec.weights_label else "Residual"

    _points(sheet, shape, fitted, measures.residuals, index, farthest)
    entries = _trend(shape, fitted, measures.residuals)
    canvas.guide(shape)
    _name(sheet, shape, "Residuals against the fit", along, kind)

    _points(sheet, normal, normal_quantiles(z), z, index, farthest)
    normal.axline((0, 0), slope=1, color=canvas.ink(), alpha=0.5, linewidth=0.8, zorder=1)
    _name(sheet, normal, "Normal Q-Q", "Normal quantile", "Standardised residual")

    sizes = np.sqrt(np.abs(z))
    _points(sheet, spread, fitted, sizes, index, farthest)
    _trend(spread, fitted, sizes)
    spread.set_ylim(bottom=0)
    _name(sheet, spread, "Scale-location", along, "√|standardised residual|")

    _points(sheet, pull, measures.leverage, z, index, _largest(measures.cooks_distance))
    canvas.guide(pull)
    entries += _cooks_contours(pull, solution.rank)
    _name(sheet, pull, "Residuals against leverage", "Leverage", "Standardised residual")
    return sheet.finish(entries).reshape(2, 2)


def _name(sheet: Sheet, ax: Axes, title: str, x: str, y: str) -> None:
    sheet.caption(ax, title)
    ax.set(xlabel=x, ylabel=y)


def _largest(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).dropna().nlargest(_NAMED).index.to_numpy()


def _points(
    sheet: Sheet, ax: Axes, x: np.ndarray, y: np.ndarray, index: pd.Index, named: np.ndarray
) -> None:
    drawn = np.asarray(canvas.scatter(ax, x, y).get_offsets())  # large data are thinned
    ax.margins(0.07)
    style: Any = {"textcoords": "offset points", "va": "center", "fontsize": "x-small"}
    notes = [ax.annotate(label(index[i], 20), (x[i], y[i]), (0, 0), **style) for i in named]
    sheet.parts.append(_RowNames(ax, notes, drawn))


class _RowNames:
    """Puts each name beside its point where it covers the fewest others. With no room that is
    inside the axes and clear of the other names, hides it."""

    def __init__(self, ax: Axes, notes: list[Any], marks: np.ndarray) -> None:
        self.ax, self.notes, self.marks = ax, notes, marks

    def refit(self) -> bool:
        ax, scale, taken = self.ax, 72 / self.ax.figure.dpi, list[Bbox]()
        ax.get_xlim(), ax.get_ylim()
        frame = Bbox(ax.bbox.get_points() * scale)
        marks = ax.transData.transform(self.marks) * scale
        for note in self.notes:
            size, (x, y) = points(note.get_fontsize()), ax.transData.transform(note.xy) * scale
            across, inwards = size * width(note.get_text()), -1 if x > frame.intervalx.mean() else 1
            note.set(visible=False, in_layout=False)
            spots = {}
            for rise, side in product((0, -1.1, 1.1), (inwards, -inwards)):
                left = x + 4 * side - across * (side < 0)
                box = Bbox.from_bounds(left, y + (rise - 0.6) * size, across, 1.2 * size)
                inside = frame.contains(*box.min) and frame.contains(*box.max)
                if inside and not box.count_overlaps(taken):
                    spots[side, rise] = box.padded(2)
            if spots:
                side, rise = min(spots, key=lambda spot: spots[spot].count_contains(marks))
                align = "right" if side < 0 else "left"
                note.set(visible=True, position=(4 * side, rise * size), ha=align)
                taken.append(spots[side, rise])
        return False  # they take no room from the axes


def _trend(ax: Axes, x: np.ndarray, y: np.ndarray) -> Entries:
    if means := binned_means(x, y):
        (line,) = ax.plot(*np.transpose(means), color=canvas.colour(1), linewidth=1.2)
        return [(line, "Binned means")]
    return []


def _cooks_contours(ax: Axes, parameters: int) -> Entries:
    right, (low, high) = min(ax.get_xlim()[1], 1.02), ax.get_ylim()
    ax.set(xlim=(0, right), ylim=(low, high))
    leverage = np.linspace(right / 200, min(right, 1), 200)
    entries = Entries()
    for distance, dashes in zip(_COOKS_CONTOURS, (":", "--"), strict=True):
        reach = cooks_contour(distance, parameters, leverage)
        if reach.min() < max(-low, high):
            style: dict[str, Any] = {"color": canvas.ink(), "alpha": 0.6, "linewidth": 0.8}
            line, _ = ax.plot(leverage, np.c_[reach, -reach], linestyle=dashes, **style)
            entries.append((line, f"Cook's distance {distance:g}"))
    return entries
