"""The data behind the curves: each row as a point, or the means of bins, and their residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import (
    SET_ASIDE,
    Bounds,
    Cloud,
    Dots,
    Points,
    bin_edges,
    bin_means,
    fitted_points,
)
from polysym.errors import OptionError, is_whole
from polysym.present.plots import canvas
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis

MOST_BINS = 1000
_FEW = 40  # rows, below which bins would hold too few


@dataclass(frozen=True)
class Layer:
    """One curve's rows, and where and how to draw them."""

    cloud: Cloud
    ax: Axes
    place: Callable[[np.ndarray], np.ndarray]  # from encoded values to the axis
    colour: Any
    marker: str = "o"
    jumps: Sequence[float] | np.ndarray = ()  # that no bin may straddle
    strip: Axes | None = None
    jitter: float = 0.0


class ShownRows:
    """What `points=` and `bins=` ask for. Means are added where single rows cannot be read."""

    def __init__(self, fitted: Fitted, points: Any = True, bins: Any = None) -> None:
        if not isinstance(points, bool | np.bool_ | str) or points not in (True, False, "binned"):
            raise OptionError(f'points={points!r} must be True, False or "binned".')
        if bins is not None and not (is_whole(bins, 1) and bins <= MOST_BINS):
            raise OptionError(f"bins={bins!r} must be a whole number from 1 to {MOST_BINS:,}.")
        if asked := points == "binned" or bins is not None:
            fitted.rows("A plot of binned means")
        self.fitted, self.bins = fitted, bins
        self.points: Points | None = fitted_points(fitted) if points or asked else None
        self.single = self.points is not None and bool(points) and points != "binned"
        self.binned = asked or (self.points is not None and is_unreadable(self.points))

    def draw(self, layers: Sequence[Layer], response: ResponseAxis) -> np.ndarray:
        """Draw the layers, and return the heights that the axes must show."""
        if self.points is None:
            return np.empty(0)
        found, heights = [layer.cloud.of(self.points) for layer in layers], [np.empty(0)]
        if self.fitted.solution.spec.is_yes_or_no and any(layer.cloud.adjusted for layer in layers):
            self.single, self.binned = False, True  # a yes or a no cannot be moved; a share can
        if len(self.points.response) >= _FEW and any(map(_is_stretched, found)):
            self.single, self.binned = False, True  # one event in a short exposure dwarfs the curve
        for layer, dots in zip(layers, found, strict=True) if self.single else ():
            crowd = sum(len(d.x) for o, d in zip(layers, found, strict=True) if o.ax is layer.ax)
            x, y = layer.place(dots.x), response.rows(dots.heights)
            if layer.jitter:
                x = x + np.random.default_rng(0).uniform(-layer.jitter, layer.jitter, len(x))
            style: Any = {"weights": dots.weights, "marker": layer.marker, "crowd": crowd}
            if self.points.bars is not None:
                style["weights"] = None  # the bars show them
                bars = self.points.bars[self.points.within(layer.cloud.within)]
                heights += _draw_bars(layer, x, dots, bars, response)
            if (aside := self.points.aside) is not None:
                aside = aside[self.points.within(layer.cloud.within)]
            for ax, values in _targets(layer, y, dots):
                canvas.scatter(ax, x, values, layer.colour, faint=self.binned, **style)
                if aside is not None and aside.any():
                    cross: Any = {"marker": "x", "linewidths": 0.9, "zorder": 3}
                    cross |= {"s": canvas.marker_area()} if crowd <= canvas.CROWD else {}
                    canvas.scatter(ax, x[aside], values[aside], canvas.ink(), **cross)
            heights.append(y)
        if self.binned:
            parts = zip(layers, found, strict=True)
            edges = [bin_edges(dots.x, self.bins, layer.jumps) for layer, dots in parts]
            clouds = [layer.cloud for layer in layers]
            means = bin_means(self.fitted, clouds, edges, None if self.points.sampled else found)
            for layer, dots in zip(layers, means, strict=True):
                heights.append(y := response.means(dots.heights))
                for ax, values in _targets(layer, y, dots):
                    ax.scatter(
                        layer.place(dots.x), values, **mean_style(layer.colour, layer.marker)
                    )
        return np.concatenate(heights)

    def extent(self, name: str, group: Bounds) -> tuple[float, float] | None:
        """Return a variable's range among a group's rows, if they are all at hand."""
        if (points := self._every) is None or points.sampled:
            return None
        x = points.inputs[name][points.within(group)]
        return (float(x.min()), float(x.max())) if len(x) else None

    @cached_property
    def _every(self) -> Points | None:
        return self.points or fitted_points(self.fitted)

    def line_style(self, index: int) -> dict[str, Any]:
        """Return a curve's style, with an outline if it runs through a crowd of its own colour."""
        crowded = self.single and self.fitted.solution.survey.nobs > canvas.CROWD
        return canvas.line_style(index) | {"path_effects": canvas.outline() * crowded}

    def group_key(self, index: int) -> Any:
        shape = canvas.marker(index) * (self.points is not None)
        return canvas.key(marker=shape, markersize=4, **canvas.line_style(index))

    def keys(self, colour: Any, response: ResponseAxis, noun: str, grouped: bool) -> Entries:
        """Return the legend's entries. Plain data need none where each group's key shows them."""
        entries, points = Entries(), self.points
        if points is not None and self.single:
            sized = points.weights is not None and len(points.weights) <= canvas.MOST_POINTS
            text = points.caption if noun == "Data" else noun + " (sample)" * points.sampled
            handle = canvas.key(colour, alpha=0.5, markersize=4, markeredgewidth=0)
            barred = points.bars is not None
            text += " ± standard uncertainty" if barred else ", sized by weight" * sized
            entries += [(handle, text)] * (text != "Data" or not grouped)
            if points.aside is not None and points.aside.any():
                cross = canvas.key(canvas.ink(), "x", markersize=5)
                entries.append((cross, f"Set aside (weight < {SET_ASIDE})"))
        if self.binned:
            handle = mean_key(colour)
            text = "Binned partial residuals" if noun.startswith("Partial") else "Binned means"
            entries.append((handle, text + response.fitted_scale))
        return entries


def is_unreadable(points: Points) -> bool:
    """Say whether the rows are too many, or of two heights, to show a shape by themselves."""
    y = points.response
    if points.sampled or len(y) > canvas.MOST_POINTS:
        return True
    return len(y) >= _FEW and len(np.unique(y)) == 2


def _is_stretched(dots: Dots) -> bool:
    """Say whether some row was moved tenfold to the curve, and now stands far above the rest."""
    far = dots.heights[np.broadcast_to(dots.shares, dots.heights.shape) < 0.1]
    return bool(len(far) and far.max() > 10 * np.nanmean(dots.heights))


def _draw_bars(
    layer: Layer, x: np.ndarray, dots: Dots, bars: np.ndarray, response: ResponseAxis
) -> list[np.ndarray]:
    """Draw error bars, and return their ends. One in x moves to y where x is not on the axis."""
    style: Any = {"color": layer.colour, "alpha": 0.7 if len(x) < 60 else 0.35, "linewidth": 0.8}
    (own, of_x, both), uncertain = bars.T, layer.cloud.solution.uncertain_predictor
    if along := uncertain and uncertain == layer.cloud.variable:
        left, right = layer.place(dots.x - of_x), layer.place(dots.x + of_x)
        layer.ax.hlines(response.rows(dots.heights), left, right, **style)
    reach = own if along else both
    ends = response.limits("pi", dots.heights - reach, dots.heights + reach)
    layer.ax.vlines(x, ends[0], ends[1], **style)
    if layer.strip:
        layer.strip.vlines(x, dots.residuals - both, dots.residuals + both, **style)
    return ends


def _targets(layer: Layer, heights: np.ndarray, dots: Dots) -> list[tuple[Axes, np.ndarray]]:
    return [(layer.ax, heights), *([(layer.strip, dots.residuals)] if layer.strip else [])]


def mean_style(colour: Any, marker: str = "o") -> dict[str, Any]:
    edge = {"edgecolors": canvas.ink(), "linewidths": 0.6}
    return {"s": 0.7 * canvas.marker_area(), "color": colour, "marker": marker, "zorder": 4, **edge}


def mean_key(colour: Any) -> Any:
    return canvas.key(colour, markersize=5, markeredgecolor=canvas.ink(), markeredgewidth=0.6)
