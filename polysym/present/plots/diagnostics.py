"""The four usual residual plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from polysym.analysis.diagnostics.assumptions import binned_means, normal_quantiles
from polysym.analysis.diagnostics.influence import Influence
from polysym.errors import ModelError
from polysym.inference.solution import Solution
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.fonts import with_fallback_fonts

_NAMED = 3  # rows in each panel
_COOKS_CONTOURS = (0.5, 1.0)


@with_fallback_fonts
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
    axes = canvas.panels(ax, 4, 2)
    shape, normal, spread, pull = axes
    fitted, farthest = measures.fitted, _largest(np.abs(z))
    along = f"Fitted {labels.response_label(solution.spec, names, 28)}"
    kind = "Weighted residual" if solution.spec.weights_label else "Residual"

    _points(shape, fitted, measures.residuals, index, farthest)
    _trend(shape, fitted, measures.residuals)
    canvas.guide(shape)
    _name(shape, "Residuals against the fit", along, kind)

    _points(normal, normal_quantiles(z), z, index, farthest)
    normal.axline((0, 0), slope=1, color=canvas.ink(), alpha=0.5, linewidth=0.8, zorder=1)
    _name(normal, "Normal Q-Q", "Normal quantile", "Standardised residual")

    sizes = np.sqrt(np.abs(z))
    _points(spread, fitted, sizes, index, farthest)
    _trend(spread, fitted, sizes)
    spread.set_ylim(bottom=0)
    _name(spread, "Scale-location", along, "√|standardised residual|")

    _points(pull, measures.leverage, z, index, _largest(measures.cooks_distance))
    canvas.guide(pull)
    _cooks_contours(pull, solution.basis.size)
    _name(pull, "Residuals against leverage", "Leverage", "Standardised residual")
    return np.array(axes).reshape(2, 2)


def _name(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set_title(title, fontsize="medium")
    ax.set(xlabel=x, ylabel=y)


def _largest(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).dropna().nlargest(_NAMED).index.to_numpy()


def _points(ax: Axes, x: np.ndarray, y: np.ndarray, index: pd.Index, named: np.ndarray) -> None:
    canvas.scatter(ax, x, y)
    ax.margins(0.07)
    middle = (np.nanmin(x) + np.nanmax(x)) / 2
    spans = (np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y))
    written: list[int] = []
    for row in named:
        if any(
            abs(x[row] - x[k]) < spans[0] / 8 and abs(y[row] - y[k]) < spans[1] / 20
            for k in written
        ):
            continue
        written.append(row)
        side = -1 if x[row] > middle else 1  # towards the middle, so as to stay inside the axes
        ax.annotate(
            canvas.label(index[row], 20, 1),
            (x[row], y[row]),
            (4 * side, 0),
            textcoords="offset points",
            ha="right" if side < 0 else "left",
            va="center",
            fontsize="x-small",
        )


def _trend(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    if means := binned_means(x, y):
        ax.plot(*np.transpose(means), color=canvas.colour(1), linewidth=1.2)


def _cooks_contours(ax: Axes, parameters: int) -> None:
    right, (low, high) = min(ax.get_xlim()[1], 1.02), ax.get_ylim()
    ax.set(xlim=(0, right), ylim=(low, high))
    leverage = np.linspace(right / 200, min(right, 1), 200)
    entries = []
    for distance, dashes in zip(_COOKS_CONTOURS, (":", "--"), strict=True):
        reach = np.sqrt(distance * parameters * (1 - leverage) / leverage)
        if reach.min() < max(-low, high):
            style: dict[str, Any] = {"color": canvas.ink(), "alpha": 0.6, "linewidth": 0.8}
            line, _ = ax.plot(leverage, np.c_[reach, -reach], linestyle=dashes, **style)
            entries.append((line, f"Cook's distance {distance:g}"))
    canvas.legend(ax, entries, fontsize="x-small", loc="best")
