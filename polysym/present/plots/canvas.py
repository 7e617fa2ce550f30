"""The marks that plots are made of. Their colours and sizes follow the user's matplotlib style."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import patheffects
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from polysym.errors import LimitError

MOST_CURVES = 40
MOST_POINTS = 4000  # above this, a scatter is drawn by density
CROWD = 500  # points, among which a line needs an outline
_CELLS = (200, 140)  # about as fine as the markers that stand for them
# Six of Okabe and Ito's colours, which colour-blind readers can tell apart, then four darker ones.
_COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#5B2A86",
    "#7F4F24",
    "#8A8A1E",
    "#555555",
]
_DASHES = ("-", "--", "-.", (0, (6, 1, 1, 1, 1, 1)))  # dots are for extrapolation


def check_curves(count: int) -> None:
    if count > MOST_CURVES:
        raise LimitError(
            f"A plot holds at most {MOST_CURVES} curves, and by= makes {count:,}. "
            "Choose some levels, as in by={'g': ['a', 'b']}."
        )


def is_default(prefix: str) -> bool:
    """Say whether the user's style leaves these settings as matplotlib has them."""
    keys = (key for key in mpl.rcParamsDefault if key.startswith(prefix))
    return all(mpl.rcParams[key] == mpl.rcParamsDefault[key] for key in keys)


def _cycle() -> list[Any]:
    own = mpl.rcParams["axes.prop_cycle"].by_key().get("color") or [ink()]
    return _COLOURS if is_default("axes.prop_cycle") else own


def colour(index: int = 0) -> Any:
    return _cycle()[index % len(_cycle())]


def marker(index: int = 0) -> str:
    """Return a shape, which tells groups apart in grey print."""
    return "os^vPX<>"[index % 8]


def marker_area() -> float:
    return float(mpl.rcParams["lines.markersize"]) ** 2


def line_style(index: int = 0) -> dict[str, Any]:
    """Return a line's colour, with dashes to tell lines apart once the colours run out."""
    return {"color": colour(index), "linestyle": _DASHES[index // len(_cycle()) % len(_DASHES)]}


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
    crowd: int = 0,
    faint: bool = False,
    **style: Any,
) -> PathCollection:
    """Draw points, larger for larger `weights`. Pairs that are not finite are left out.

    They are smaller and paler in a larger `crowd` on the same axes, and `faint` behind means.
    Past `MOST_POINTS`, one real point stands for all those in its cell of a fine grid, more opaque
    the more there are. Unlike a sample, this loses no outlier; lone points are drawn larger.
    """
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y, weights = x[finite], y[finite], None if weights is None else weights[finite]
    full = marker_area()
    size: Any
    opacity: Any
    if len(x) > MOST_POINTS:
        kept, counts, lone = _thin(x, y)
        x, y = x[kept], y[kept]
        density = np.sqrt(counts / np.quantile(counts, 0.99)).clip(max=1)
        size = full * np.where(lone, 0.25, 0.11)
        opacity = np.where(lone, 0.8, 0.08 + 0.4 * density)
        style.setdefault("rasterized", True)
    else:
        crowding = (max(len(x), crowd, 60) / 60) ** -0.33
        size, opacity = 0.65 * full * crowding, 0.18 + 0.62 * crowding
        if weights is not None and len(x):
            size = size * np.sqrt(weights / np.median(weights)).clip(0.6, 3)
    colours = np.tile(to_rgba(colour() if color is None else color), (np.size(opacity), 1))
    colours[:, 3] *= opacity * (0.6 if faint else 1)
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
    if 0 < 30 * values.min() < values.max():  # fine enough for a logarithmic axis too
        values = values / values.max() + np.log(values) / np.ptp(np.log(values))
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
    width = mpl.rcParams["lines.linewidth"] + 1.5
    return [patheffects.withStroke(linewidth=width, foreground=mpl.rcParams["axes.facecolor"])]


def guide(ax: Axes) -> Line2D:
    """Draw a quiet line at zero."""
    return ax.axhline(0, color=ink(), alpha=0.5, linewidth=0.8, zorder=1)


def key(color: Any = None, marker: str = "o", **style: Any) -> Line2D:
    """Return a legend handle for points: a faint or tiny point of the scatter would not read."""
    color = colour() if color is None else color
    return Line2D([], [], **{"color": color, "marker": marker, "linestyle": "", **style})
