"""Training and held-out error by degree, and the steps of a search among terms."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.selection import Selected
from polysym.analysis.selection.terms import NAMES, SelectedTerms
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label
from polysym.present.steps import step_names

_MOST_STEPS = 20  # that have room for their names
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


def plot_steps(selected: SelectedTerms, ax: Any = None, names: Names | None = None) -> Axes:
    """Steps run down the page, as in the table, so that their names need no turning."""
    check_names(selected.candidates, names)
    ax, table = (sheet := Sheet(ax)).ax, selected.table.tail(_MOST_STEPS)
    values, steps = table[selected.column].to_numpy(), table.index.to_numpy()
    last, tested = int(table["chosen"].argmax()), selected.column == "p_value"
    style = canvas.line_style(0) | ({"linestyle": ""} if tested else {})
    values = np.maximum(values, 1e-16) if tested else values
    (taken,) = ax.plot(values[: last + 1], steps[: last + 1], marker="o", **style)
    entries: list[tuple[Any, str]] = [(taken, "Step taken")]
    if last + 1 < len(steps):
        ax.plot(values[last:], steps[last:], **{"color": style["color"], "ls": ":" * (not tested)})
        (refused,) = ax.plot(values[-1], steps[-1], "o", color=style["color"], mfc=ax.get_fc())
        entries.append((refused, "Best step refused"))
    guide = {"color": canvas.ink(), "linewidth": 1, "zorder": 1}
    entries.append((ax.axhline(steps[last], linestyle="--", **guide), "Chosen"))
    if tested:
        entries.append((ax.axvline(selected.alpha, ls=":", **guide), f"p = {selected.alpha:g}"))
        ax.set_xscale("log")
    ax.set_yticks(steps, [label(name, 40) for name in step_names(selected, names)[steps[0] :]])
    ax.set_ylim(steps[-1] + 0.5, steps[0] - 0.5)
    response = labels.response_label(selected.candidates, names, units=False)
    ax.set_xlabel("p-value of the step" if tested else f"{NAMES[selected.column]} for {response}")
    ax.set_ylabel(f"Last {len(steps)} steps" if steps[0] else "Step")
    return sheet.finish(entries)
