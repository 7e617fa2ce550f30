"""Training and held-out error by degree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.selection import Selected
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.sheet import Sheet

_WIDE_SPAN = 10  # errors that differ by more than this factor get a logarithmic axis
_HEADROOM = 10  # a high degree's held-out error can be vast, and would flatten the rest


def plot_selection(selected: Selected, ax: Any = None, names: Names | None = None) -> Axes:
    spec = selected.fitted.solution.spec
    check_names(spec, names)
    ax, table = (sheet := Sheet(ax)).ax, selected.table
    degrees = table.index.to_numpy()
    curves = {"train_rmse": "Training", "cv_rmse": "Cross-validated ± 1 standard error"}
    if selected.by == "loo":
        curves["loo_rmse"] = "Leave-one-out"
    if "test_rmse" in table:
        curves["test_rmse"] = "Test"
    if "max_error" in table:  # which chose the degree
        curves = {"max_error": "Largest error", "train_rmse": "Training RMSE"}
    entries: list[tuple[Any, str]] = []
    for place, (column, name) in enumerate(curves.items()):
        handle = ax.errorbar(
            degrees,
            table[column].to_numpy(),
            table["cv_se"].to_numpy() if column == "cv_rmse" else None,
            marker="osD^"[place],
            markersize=4,
            capsize=3,
            **canvas.line_style(place),
        )
        entries.append((handle, name))
    line = ax.axvline(selected.degree, color=canvas.ink(), linestyle="--", linewidth=1, zorder=1)
    errors = table[list(curves)].to_numpy()
    low, high = np.nanmin(errors), min(np.nanmax(errors), _HEADROOM * np.nanmax(errors[0]))
    if high > _WIDE_SPAN * low > 0:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.3, 1.5 * high)
    ticks.whole_numbers(ax.xaxis)
    measure = "Weighted RMSE" if spec.weights_label else "RMSE"
    measure = "Root mean deviance" if spec.link else measure
    measure = "Error" if "max_error" in table else measure
    ax.set(xlabel="Degree", ylabel=f"{measure} of {labels.response_label(spec, names)}")
    return sheet.finish([*entries, (line, f"Chosen: degree {selected.degree}")])
