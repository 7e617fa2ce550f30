"""What every plot is drawn with. Colours and sizes come from the user's matplotlib style."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import dates, patheffects
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import FigureBase
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator

from polysym.design.replay import from_numbers
from polysym.errors import OptionError
from polysym.formula.spec import Input
from polysym.present.names import latex_text, one_line, plot_text

MOST_POINTS = 4000  # above this, a scatter is drawn by density
_CELLS = (200, 140)  # about as fine as the markers that stand for them
_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}


def single(ax: Any) -> Axes:
    """Return the axes to draw on: `ax` itself, new ones on a `Figure`, or a new pyplot figure's."""
    return panels(ax, 1)[0]


def panels(
    ax: Any, count: int, columns: int | None = None, projection: str | None = None
) -> list[Axes]:
    """Return `count` axes from `ax`: None, a `Figure` or one axes to divide, or that many axes."""
    if ax is None or isinstance(ax, FigureBase):
        rows, columns = grid_shape(count, columns)
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.figure(figsize=figure_size(count, columns), layout="constrained")
        return [ax.add_subplot(rows, columns, i + 1, projection=projection) for i in range(count)]
    given = list(np.ravel(np.asarray(ax, dtype=object)))
    if not all(isinstance(item, Axes) for item in given):
        raise OptionError(
            f"ax= takes matplotlib axes or a figure, not {type(ax).__name__}. "
            "Give the plot's other options by name, as in x= or kind=."
        )
    if len(given) == 1 < count and (place := given[0].get_subplotspec()) is not None:
        given[0].set_axis_off()
        grid = place.subgridspec(*grid_shape(count, columns))
        return [given[0].figure.add_subplot(grid[i], projection=projection) for i in range(count)]
    if len(given) < count:
        raise OptionError(
            f"This plot has {count} panels, and ax= holds {len(given)}. "
            f"Pass {count} axes or a figure, or leave ax= out."
        )
    return given[:count]


def grid_shape(count: int, columns: int | None = None) -> tuple[int, int]:
    """Return the rows and columns of a grid of panels."""
    columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
    return math.ceil(count / columns), columns


def figure_size(count: int = 1, columns: int | None = None) -> tuple[float, float]:
    """Return the inches that a figure of `count` panels needs, starting from the user's size."""
    rows, columns = grid_shape(count, columns)
    width, height = mpl.rcParams["figure.figsize"]
    return width * max(1, 0.6 * columns), height * (1 if count == 1 else 0.28 + 0.58 * rows)


def colour(index: int = 0) -> Any:
    """Return a colour of the user's cycle."""
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color") or [ink()]
    return cycle[index % len(cycle)]


def line_style(index: int = 0) -> dict[str, Any]:
    """Return a line's colour, with dashes to tell lines apart once the colours run out."""
    lap = index // max(len(mpl.rcParams["axes.prop_cycle"].by_key().get("color", ())), 1)
    return {"color": colour(index), "linestyle": ("-", "--", "-.", ":")[lap % 4]}


def ink() -> Any:
    """Return the colour of text, for guide lines that must show on light and dark styles."""
    return mpl.rcParams["text.color"]


def scatter(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    color: Any = None,
    *,
    weights: np.ndarray | None = None,
    marker: str = "o",
    **style: Any,
) -> PathCollection:
    """Draw points, larger for larger `weights`. Pairs that are not finite are left out.

    Past `MOST_POINTS`, one real point stands for all those in its cell of a fine grid, more opaque
    the more there are. Unlike a sample, this loses no outlier; lone points are drawn larger.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y, weights = x[finite], y[finite], None if weights is None else weights[finite]
    full = mpl.rcParams["lines.markersize"] ** 2
    size: Any
    opacity: Any
    if len(x) > MOST_POINTS:
        kept, counts, lone = _thin(x, y)
        x, y = x[kept], y[kept]
        density = np.sqrt(counts / np.quantile(counts, 0.99)).clip(max=1)
        size = full * np.where(lone, 0.25, 0.11)
        opacity = np.where(lone, 0.8, 0.15 + 0.5 * density)
        style.setdefault("rasterized", True)
    else:
        crowding = (max(len(x), 60) / 60) ** -0.3
        size, opacity = 0.7 * full * crowding, 0.25 + 0.55 * crowding
        if weights is not None and len(x):
            size = size * np.sqrt(weights / np.median(weights)).clip(0.3, 3)
    colours = np.tile(to_rgba(colour() if color is None else color), (np.size(opacity), 1))
    colours[:, 3] *= opacity
    return ax.scatter(x, y, **{"s": size, "c": colours, "marker": marker, "linewidths": 0, **style})


def _thin(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a row of each occupied cell, its count, and whether it has almost no neighbours."""
    across, up = _CELLS
    cells = _bins(x, across) * up + _bins(y, up)
    counts = np.bincount(cells, minlength=across * up)
    rows = np.zeros(across * up, dtype=np.intp)
    rows[cells] = np.arange(len(x))
    padded = np.pad(counts.reshape(_CELLS), 2)
    near = np.lib.stride_tricks.sliding_window_view(padded, (5, 5)).sum(axis=(2, 3)).ravel()
    occupied = counts > 0
    return rows[occupied], counts[occupied], near[occupied] <= 2


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    low = values.min()
    return ((values - low) * ((count - 1e-6) / (values.max() - low or 1.0))).astype(np.intp)


def band(
    ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, color: Any = None, **style: Any
) -> Artist:
    """Shade between two limits."""
    color = colour() if color is None else color
    style = {"facecolor": color, "alpha": 0.25, "linewidth": 0, **style}
    return ax.fill_between(x, lower, upper, **style)


def outline() -> list[Any]:
    """Return the `path_effects` that keep a line visible over dense points of its own colour."""
    width = mpl.rcParams["lines.linewidth"] + 2
    return [patheffects.withStroke(linewidth=width, foreground=mpl.rcParams["axes.facecolor"])]


def guide(ax: Axes) -> Line2D:
    """Draw a quiet line at zero."""
    return ax.axhline(0, color=ink(), alpha=0.5, linewidth=0.8, zorder=1)


def positions(column: Input, numbers: Any) -> np.ndarray:
    """Return where an input's numbers lie on an axis that `label_axis` has set up."""
    numbers = np.asarray(numbers, dtype=float)
    if column.clock is None or column.clock.kind != "date":
        return numbers
    origin = dates.date2num(from_numbers(column, 0.0).to_pydatetime())
    return origin + numbers / _PER_DAY[column.clock.unit]


def label_axis(axis: Axis, column: Input, text: str | None = None) -> None:
    """Name an axis after an input, or as the ready-made `text`, with ticks for dates or levels."""
    text = label(column.name) if text is None else text
    if column.levels is not None:
        level_ticks(axis, [str(level) for level in column.levels])
    elif column.clock and column.clock.kind == "date":
        zone = column.clock.zone and pd.Timestamp(0, tz=column.clock.zone).tzinfo
        axis.axis_date(zone)
        locator = dates.AutoDateLocator(tz=zone, minticks=3, maxticks=8)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
    elif column.clock and column.clock.kind == "time":
        per_day = _PER_DAY[column.clock.unit]
        axis.set_major_formatter(lambda value, _: _time_of_day(value / per_day))
    elif column.clock:
        text += f" ({column.clock.unit})"
    elif type(ticks := axis.get_major_locator()) is AutoLocator:
        ticks.set_params(steps=[1, 2, 5, 10])  # steps of 2.5 would give years such as 1937.5
    axis.set_label_text(text)


def _time_of_day(days: float) -> str:
    minutes, seconds = divmod(round(days * 86400) % 86400, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


def level_ticks(axis: Axis, levels: Sequence[str]) -> None:
    """Name the places 0, 1, 2... on an axis, or as many of them as can be read."""
    places = range(0, len(levels), math.ceil(len(levels) / 25))
    texts = [label(levels[place], 20, 1) for place in places]
    slanted = isinstance(axis, XAxis) and len(texts) * max(map(len, texts)) > 36
    style: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(list(places), texts, **style)


def label(text: object, width: int = 40, lines: int = 2) -> str:
    """Return a user's text as a label that is never read as markup, cut to fit `lines` lines."""
    plain = one_line(str(text))
    if len(plain) > width * lines:  # the end is often what tells two long names apart
        keep = width * lines - 1
        plain = plain[: keep - keep // 3] + "…" + plain[-(keep // 3) :]
    escape = latex_text if mpl.rcParams["text.usetex"] else plot_text
    return "\n".join(map(escape, textwrap.wrap(plain, width)))


def key(color: Any = None, marker: str = "o", **style: Any) -> Line2D:
    """Return a legend handle for points: a faint or tiny point of the scatter would not read."""
    color = colour() if color is None else color
    return Line2D([], [], **{"color": color, "marker": marker, "linestyle": "", **style})


def legend(
    ax: Axes | FigureBase, entries: Sequence[tuple[Any, str]], **style: Any
) -> Legend | None:
    """Add a legend of `(handle, label)` pairs. Pass users' text through `label` first."""
    if not entries:
        return None
    # Older matplotlib drops an entry whose label starts with an underscore.
    texts = [" " + text if text.startswith("_") else text for _, text in entries]
    style = {"fontsize": "small", "title_fontsize": "small", **style}
    return ax.legend([handle for handle, _ in entries], texts, **style)
