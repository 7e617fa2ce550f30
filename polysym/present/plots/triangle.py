"""The triangle on which three components of a mixture are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from polysym.present.numbers import format_number
from polysym.present.plots import canvas
from polysym.present.plots.text import points

_CORNERS = np.array([[0.5, 0.75**0.5], [0, 0], [1, 0]])


@dataclass(frozen=True)
class Triangle:
    """At each corner one component has all that is `spare` above the lowest values."""

    lows: np.ndarray
    spare: float

    def grid(self, size: int) -> np.ndarray:
        """Return each component's values on a square mesh with one side shrunk to a point."""
        up, across = np.meshgrid(*[np.linspace(0, 1, size)] * 2)
        shares = np.array([up, (1 - up) * (1 - across), (1 - up) * across])
        return self.lows[:, None, None] + self.spare * shares

    def place(self, blends: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return x and y, or NaN for a blend that is not on this slice of a larger mixture."""
        shares = (np.stack(blends, axis=-1) - self.lows) / self.spare
        total = shares.sum(axis=-1, keepdims=True)
        return list(
            np.moveaxis(shares / np.where(abs(total - 1) < 0.03, total, np.nan) @ _CORNERS, -1, 0)
        )

    def frame(self, ax: Axes, titles: Sequence[str]) -> None:
        """Draw a scale along each side. Its ticks point along the lines of equal share."""
        ax.set(aspect="equal", xlim=(-0.16, 1.16), ylim=(-0.2, 0.92), xticks=[], yticks=[])
        ax.set_axis_off()
        ink = {"color": canvas.ink(), "zorder": 2.5}
        ax.plot(*_CORNERS[[0, 1, 2, 0]].T, linewidth=0.8, **ink)
        for k, (title, low) in enumerate(zip(titles, self.lows, strict=True)):
            own, start, other = np.roll(_CORNERS, -k, axis=0)
            out = start - other
            for value in MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(
                low, low + self.spare
            ):
                if -1e-9 < (share := (value - low) / self.spare) < 1 + 1e-9:
                    near, far = start + share * (own - start), other + share * (own - other)
                    ax.plot(*np.transpose([near, far]), linewidth=0.4, alpha=0.25, **ink)
                    ax.plot(*np.transpose([near, near + 0.02 * out]), linewidth=0.8, **ink)
                    ha, va = [("right", "center"), ("center", "top"), ("left", "bottom")][k]
                    text = format_number(round(value, 12), 6, "unicode")
                    ax.annotate(text, tuple(near + 0.03 * out), ha=ha, va=va, size=points("small"))
            middle = (own + start) / 2
            away = (middle - other) / np.linalg.norm(middle - other)
            gap = away * points("medium") * (2.2 if k == 1 else 3.4)  # clear of the numbers
            style: Any = {"ha": "center", "va": "center", "rotation": [60, 0, -60][k]}
            ax.annotate(title, tuple(middle), tuple(gap), textcoords="offset points", **style)
