"""The profile likelihood of a power of the response."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.diagnostics.boxcox import PowerProfile
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.sheet import Sheet


def plot_boxcox(found: PowerProfile, ax: Any = None, names: Names | None = None) -> Axes:
    check_names(found.spec, names)
    ax, tried = (sheet := Sheet(ax)).ax, found.curve.x
    low, high = np.clip([found.lower, found.upper], tried[0], tried[-1])
    ends = np.array([min(low, found.power, 1), max(high, found.power, 1)])
    first, last = np.clip(ends + np.ptp(ends) * np.array([-0.3, 0.3]), tried[0], tried[-1])
    powers = np.linspace(first, last, 301)
    ax.plot(powers, np.minimum(found.curve(powers), 0), **canvas.line_style())
    guide = {"color": canvas.ink(), "linewidth": 1, "zorder": 1}
    ax.axhline(found.cut, linestyle=":", **guide)
    span = ax.axvspan(low, high, color=canvas.colour(), alpha=0.15, linewidth=0)
    (peak,) = ax.plot(found.estimate, 0, "o", color=canvas.colour())
    entries = [
        (peak, f"Estimate: {found.estimate:.2f}"),
        (span, f"{labels.percent(found.alpha)} interval"),
        (ax.axvline(found.power, linestyle="--", **guide), f"Plain power: {found.power:.2g}"),
    ]
    response = labels.response_label(found.spec, names, units=False)
    ax.set(xlabel=f"Power of {response} (0 is the logarithm)", ylabel="Relative log-likelihood")
    return sheet.finish([(handle, text.replace("-", "−")) for handle, text in entries])
