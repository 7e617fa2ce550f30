"""The panels of one plot, with captions above them and the legend beneath.

Nothing is written over the data. matplotlib's constrained layout makes the room. It does not
break lines, so each caption, label and legend is a part that can `refit` itself to its room. On a
figure that is ours to fill, that happens at every draw, and so follows a change of size.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from polysym.errors import OptionError
from polysym.present.plots import fonts, ticks
from polysym.present.plots.canvas import is_default
from polysym.present.plots.legend import Entries, WrappedLegend
from polysym.present.plots.text import Line, Wrapped, extent, phrases, points, width, words

_GAP = 4  # points between the axes and what is above or beneath them
_BESIDE = 60  # points that the vertical axis and its label take
_LEGEND = 0.28  # of a figure's height, past which the legend's text shrinks
_STRIP = 0.3  # the height of a strip, against that of its panel


class Part(Protocol):
    def refit(self) -> bool:
        """Adapt to the room that there is now, and say whether anything changed."""


class Layout(ConstrainedLayoutEngine):
    """Constrained layout that refits a plot's parts. A plot may resize an `elastic` figure."""

    def __init__(self, elastic: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.elastic, self.parts = elastic, list[Part]()

    def execute(self, fig: Figure) -> Any:
        self._refit()
        for _ in range(3):  # a label that wraps takes room from the axes that it was fitted to
            grids = super().execute(fig)
            if not self._refit():
                return grids
        return super().execute(fig)

    def _refit(self) -> bool:
        return sum(part.refit() for part in self.parts) > 0


def blank() -> Figure:
    """Return a figure, apart from pyplot, that takes the size which its plot needs."""
    return Figure(layout=Layout(elastic=True))


def figure_size(count: int = 1, columns: int | None = None) -> tuple[float, float]:
    """Return the inches that a figure of `count` panels needs, starting from the user's size."""
    rows, columns = grid_shape(count, columns)
    across, up = mpl.rcParams["figure.figsize"]
    return across * max(1, 0.34 + 0.4 * columns), up * (1 if count == 1 else 0.3 + 0.53 * rows)


def grid_shape(count: int, columns: int | None = None) -> tuple[int, int]:
    columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
    return math.ceil(count / columns), columns


class Sheet:
    """`count` panels made from `ax`: None, a figure, one axes to divide, or that many axes.

    With `strips`, each panel has a low one beneath it. With `shared`, they have one vertical scale.
    """

    def __init__(
        self,
        ax: Any,
        count: int = 1,
        columns: int | None = None,
        *,
        projection: str | None = None,
        strips: bool = False,
        shared: bool = False,
    ) -> None:
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.figure(layout=Layout(elastic=True))
        self.parts, self.shape = list[Part](), grid_shape(count, columns)
        self._captions: dict[Axes, list[Line]] = {}
        given = [] if isinstance(ax, FigureBase) else _given(ax, count)
        self.figure: Any = given[0].figure if given else ax
        size = np.multiply(figure_size(count, columns), (1, 1.3 if strips else 1))
        size *= 1.25 if projection and count > 1 else 1
        self.layout = None if given else _take_over(ax, size)
        engine = self.figure.figure.get_layout_engine()
        self.whole = not given and isinstance(engine, ConstrainedLayoutEngine)
        self._manual = engine is None
        self.axes, self.strips = given[:count], list[Axes]()
        if len(given) < count:
            self._add_panels(given, count, projection, strips, shared)
        elif strips:
            for panel in self.axes:
                upper, lower = _place(panel).subgridspec(
                    2, 1, height_ratios=[1, _STRIP], hspace=0.05
                )
                panel.set_subplotspec(upper)
                self._add_strip(panel, lower)
        self.ax = self.axes[0]
        self.others = list[Axes]()  # such as a colour bar
        self._earlier = [panel.dataLim.intervaly.copy() for panel in self.axes]

    def _add_panels(
        self, given: list[Axes], count: int, projection: str | None, strips: bool, shared: bool
    ) -> None:
        (rows, columns), heights = self.shape, [1, _STRIP][: 1 + strips]
        options: dict[str, Any] = {"height_ratios": heights * rows}
        if self._manual:
            options |= {"wspace": 0.15 if shared else 0.45, "hspace": 0.7 if rows > 1 else 0.1}
        if given:
            given[0].set_axis_off()
        divide = _place(given[0]).subgridspec if given else self.figure.add_gridspec
        grid, self.axes = divide(rows * len(heights), columns, **options), []
        for row, column in (divmod(i, columns) for i in range(count)):
            first, top = self.axes[0] if shared and self.axes else None, row * len(heights)
            self.axes.append(self._add(grid[top, column], projection=projection, sharey=first))
            if strips:
                self._add_strip(self.axes[-1], grid[top + 1, column])
            for ax in (self.axes[-1], *self.strips[-1:]) if shared and column else ():
                _unlabel(ax.yaxis)

    def _add_strip(self, panel: Axes, place: Any) -> None:
        _unlabel(panel.xaxis)
        self.strips.append(self._add(place, sharex=panel, sharey=next(iter(self.strips), None)))
        self.figure.align_ylabels([panel, self.strips[-1]])

    def _add(self, place: Any, **options: Any) -> Axes:
        ax: Axes = self.figure.add_subplot(place, **options)
        if ax.name != "3d" and is_default("axes."):
            ax.spines[["top", "right"]].set_visible(False)
        return ax

    def caption(self, ax: Axes, *lines: Line | str) -> None:
        """Write above a panel. The place of a title stays free for the user's own."""
        own = self._captions.setdefault(ax, [])
        own += [phrases(line) if isinstance(line, str) else line for line in lines if line]

    def room(self) -> float:
        """Return the points across which a heading or the legend may run."""
        return _room(self.figure if self.whole else self.ax, self.whole, 1)[0]

    def frame(self, values: Any) -> None:
        """Give the panels one vertical range, in which `values` take at least a third.

        Only the limits of the data are changed. Autoscaling stays on, so another scale can be set.
        """
        values = np.concatenate([np.ravel(values), *self._earlier])
        values = values[np.isfinite(values)]
        drawn = np.ravel([panel.dataLim.intervaly for panel in self.axes])
        if not len(values) or not len(drawn := drawn[np.isfinite(drawn)]):
            return
        low, high, reach = drawn.min(), drawn.max(), np.ptp(values)
        if high - low > 3 * reach > 0:
            low, high = max(low, values.min() - reach / 2), min(high, values.max() + reach / 2)
        least = values[values > 0].min(initial=high)  # where a logarithmic axis will start
        for panel in self.axes:
            panel.dataLim.update_from_data_y(np.array([low, least, high]), ignore=True)
        for panel in self.axes:
            panel.autoscale_view(scalex=False)

    def finish(
        self,
        entries: Entries,
        groups: Entries | None = None,
        title: str | None = None,
        heading: Sequence[Line] = (),
    ) -> Any:
        """Add the legend and a heading for the whole plot. Return the axes, or an array of them."""
        every = self.axes + self.strips
        for ax in every + self.others:
            for axis in (ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])):  # type: ignore[attr-defined]
                self.parts += [
                    ticks.NumberTicks(axis),
                    Wrapped(axis.label, partial(_along, axis), most=1 if ax.name == "3d" else 3),
                ]
        above = list[Text]()
        if heading and self.whole and len(self.axes) > 1:
            own = [words(line) for line in self.figure.get_suptitle().splitlines()]
            above.append(self.figure.suptitle("", x=0.015, ha="left", **_small()))
            self.parts.append(Wrapped(above[0], partial(_across, self.figure), [*own, *heading], 7))
        elif heading:
            self._captions[self.ax] = [*heading, *self._captions.get(self.ax, [])]
        captions = {ax: self._write(ax, lines) for ax, lines in self._captions.items() if lines}
        key = self._key(entries, groups or [], title) if entries or groups else None
        for part in self.parts:
            part.refit()
        below = key.height if key else 0.0
        if self.layout:
            self.layout.parts += self.parts
            if self.layout.elastic:
                extra = below + sum(map(_height, above or list(captions.values())[:1]))
                depths = [part.depth for part in self.parts if isinstance(part, ticks.LevelTicks)]
                extra += max(depths, default=0) * self.shape[0]
                self.figure.set_figheight(self.figure.get_figheight() + max(extra / 72 - 0.7, 0))
                self.layout.elastic = False
                if key:  # if the figure is made smaller, the legend keeps to its share
                    share = max(key.height / extent(self.figure)[1] + 0.01, _LEGEND)
                    key.room = partial(_room, self.figure, True, share)
        elif self._manual:
            self._make_room(max(map(_height, captions.values()), default=0), below)
        fonts.complete(self.figure)
        if self.strips:
            return np.array([self.axes, self.strips]).squeeze()
        return self.ax if len(every) == 1 else np.array(every)

    def _write(self, ax: Axes, lines: list[Line]) -> Text:
        margin = _margin(ax)
        text = margin.text(0, 0, "", va="bottom", transform=margin.transAxes, **_small())
        margin.set_axes_locator(_Above(ax, text))
        most = len(lines) + 2
        self.parts.append(Wrapped(text, partial(_across, ax), lines, most))
        return text

    def _key(self, entries: Entries, groups: Entries, title: str | None) -> WrappedLegend:
        last, elastic = (self.strips or self.axes)[-1], bool(self.layout and self.layout.elastic)
        share = math.inf if elastic else _LEGEND if self.whole else 0.5
        room = partial(_room, self.figure if self.whole else last, self.whole, share)
        if self.whole and (last is not self.ax or last.name == "3d"):
            key = WrappedLegend(
                self.figure, room, entries, groups, title, loc="outside lower center"
            )
        else:
            margin = _margin(last)
            margin.set_axes_locator(_Beneath(last))
            place: Any = {"bbox_to_anchor": (0.5, 0), "bbox_transform": margin.transAxes}
            key = WrappedLegend(
                last, room, entries, groups, title, loc="upper center", borderaxespad=0, **place
            )
        self.parts.append(key)
        return key

    def _make_room(self, above: float, below: float) -> None:
        """Without a layout engine, take the room from the axes, as a colour bar does."""
        every = self.axes + self.strips + self.others
        boxes = [ax.get_position() for ax in every]
        whole, up = Bbox.union(boxes), extent(self.figure)[1]
        # The figure's own margins already hold one row of text above, and the axis beneath.
        labels = max(ax.xaxis.get_tightbbox().height for ax in (self.strips or self.axes))  # type: ignore[union-attr]
        beneath = labels * 72 / self.figure.dpi + 1.1 * below + 5 * _GAP - min(whole.y0, 0.11) * up
        bottom = whole.y0 + max(beneath, 0) / up
        top = max(whole.y1 - max(above - 14, 0) / up, bottom + whole.height / 4)
        left = whole.x0
        for _ in range(2):  # in lower axes, the vertical label may wrap and need more room
            name = self.ax.yaxis.get_tightbbox() or self.ax.bbox
            left += max(_GAP - name.x0, 0) / self.figure.bbox.width
            for ax, box in zip(every, boxes, strict=True):
                x0, x1 = np.interp(box.intervalx, whole.intervalx, (left, whole.x1))
                y0, y1 = np.interp(box.intervaly, whole.intervaly, (bottom, top))
                ax.set_position((x0, y0, x1 - x0, y1 - y0))
                ax.set_in_layout(True)  # so that a later tight_layout() still moves them
            for part in self.parts:
                if not isinstance(part, WrappedLegend):  # its room is what has just been made
                    part.refit()


def _given(ax: Any, count: int) -> list[Axes]:
    given = list(np.ravel(np.asarray(ax, dtype=object)))
    if not all(isinstance(item, Axes) for item in given):
        raise OptionError(
            f"ax= takes matplotlib axes or a figure, not {type(ax).__name__}. "
            "Give the plot's other options by name, as in x= or kind=."
        )
    if len(given) < count and len(given) != 1:
        raise OptionError(
            f"This plot has {count} panels, and ax= holds {len(given)}. "
            f"Pass {count} axes or a figure, or leave ax= out."
        )
    return given


def _place(ax: Axes) -> Any:
    if (place := ax.get_subplotspec()) is None:
        raise OptionError(
            "This plot has several panels, and these axes cannot be divided. "
            "Pass axes from subplots(), or a figure."
        )
    return place


def _take_over(figure: Any, size: Any) -> Layout | None:
    """Give an empty figure our layout, unless the user chose another kind."""
    engine = figure.get_layout_engine()
    if not isinstance(figure, Figure) or figure.axes or figure.subfigs:
        return None
    if engine is None or type(engine) is ConstrainedLayoutEngine:
        figure.set_layout_engine(engine := Layout(**(engine.get() if engine else {})))
    if not isinstance(engine, Layout):
        return None
    if engine.elastic:
        figure.set_size_inches(size)
    return engine


def _unlabel(axis: Axis) -> None:
    axis.set_tick_params(which="both", label1On=False)
    axis.label.set_visible(False)
    axis.offsetText.set_visible(False)


def _small() -> dict[str, Any]:
    return {"fontsize": 0.9 * points("medium"), "fontweight": "normal", "linespacing": 1.3}


def _height(text: Text) -> float:
    return (text.get_text().count("\n") + 1) * 1.5 * points(text.get_fontsize())


def _across(place: Any) -> float:
    return extent(place)[0] * (1 if isinstance(place, Axes) else 0.97)


def _along(axis: Any) -> float:
    """Return the room for an axis's label, which a common factor such as ×10⁸ may share."""
    if axis.axes.name == "3d":
        return 0.7 * min(extent(axis.axes))
    offset = axis.offsetText.get_text() * isinstance(axis, XAxis)
    taken = 2 * (width(offset) + 0.5) * points(axis.offsetText.get_fontsize()) if offset else 0
    return max(ticks.length(axis) - taken, 5 * points("medium"))


def _room(place: Any, whole: bool, share: float) -> tuple[float, float]:
    across, up = extent(place)
    return across - _BESIDE * whole, up * share


def _margin(ax: Axes) -> Axes:
    """Return blank axes that belong to `ax`, which matplotlib keeps clear of its title."""
    margin = ax.inset_axes((0, 1, 1, 0.01), label="margin")
    margin.set_axis_off()
    margin.set_navigate(False)
    return margin


class _Above:
    """Places a margin that just holds its text, above the axes and any earlier caption."""

    def __init__(self, ax: Axes, text: Text) -> None:
        self.ax, self.text = ax, text
        self.earlier = [c for c in ax.child_axes if isinstance(c.get_axes_locator(), _Above)]

    def __call__(self, margin: Any, renderer: Any) -> Any:
        ax, pixels = self.ax, self.ax.figure.dpi / 72
        base = max(other.bbox.y1 for other in (ax, *self.earlier)) + _GAP * pixels
        ax.yaxis.get_tightbbox(renderer)  # brings the common factor up to date
        if (factor := ax.yaxis.offsetText).get_text() and factor.get_visible() and ax.name != "3d":
            base = max(base, factor.get_window_extent(renderer).y1 + _GAP * pixels)
        height = self.text.get_window_extent(renderer).height + 1
        box = Bbox.from_bounds(ax.bbox.x0, base, ax.bbox.width, height)
        return box.transformed(ax.figure.transSubfigure.inverted())


class _Beneath:
    """Places a thin margin beneath the ticks and labels, whatever the user makes of them."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax

    def __call__(self, margin: Any, renderer: Any) -> Any:
        ax = self.ax
        boxes = [ax.bbox, ax.xaxis.get_tightbbox(renderer), ax.yaxis.get_tightbbox(renderer)]
        base = min(box.y0 for box in boxes if box) - _GAP * ax.figure.dpi / 72
        box = Bbox.from_bounds(ax.bbox.x0, base, ax.bbox.width, 1)
        return box.transformed(ax.figure.transSubfigure.inverted())
