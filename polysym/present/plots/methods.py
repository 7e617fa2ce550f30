"""How a penalty or a descent arrived at its fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.fitted import Fitted
from polysym.present.equation.notation import Names, check_names
from polysym.present.numbers import format_number
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label
from polysym.present.tables.terms import NameCells

_MOST_NAMED = 8
_MOST_GROWTH = 5
_HEADROOM = 1.5
_WIDE_SPAN = 20  # values that differ by more than this factor get a logarithmic axis


def plot_path(fitted: Fitted, ax: Any = None, names: Names | None = None) -> Axes:
    """Draw each standardised coefficient against alpha, naming the largest at the fit's alpha."""
    check_names(fitted.solution.spec, names)
    search, alpha = fitted.estimator.penalty_path(fitted.design, "plot_path()")
    ax, spec = (sheet := Sheet(ax)).ax, fitted.solution.spec
    sizes = np.abs(search.path)
    here = sizes[np.abs(search.alphas - alpha).argmin()]
    # Where the penalty is weak, collinear terms grow huge and would flatten all the rest.
    spread = np.sqrt(fitted.errors.spread / fitted.errors.count)
    limit = _MOST_GROWTH * max(here.max(), spread)
    shown = np.logical_and.accumulate((sizes.max(axis=1) <= limit) | (search.alphas >= alpha))
    alphas, path = search.alphas[shown], search.path[shown]
    drawn = [j for j in np.argsort(-here, kind="stable") if path[:, j].any()]
    if others := drawn[_MOST_NAMED:]:
        ax.plot(alphas, path[:, others], color=canvas.ink(), alpha=0.2, linewidth=0.6)
    cells, entries = NameCells(spec, names), []
    for place, j in enumerate(sorted(drawn[:_MOST_NAMED])):
        (line,) = ax.plot(alphas, path[:, j], **canvas.line_style(place))
        entries.append((line, label(cells.column(spec.columns[j]).pretty, 32)))
    canvas.guide(ax)
    ax.set_ylabel("Coefficient of the standardised term")
    rest = (canvas.key(canvas.ink(), "", linestyle="-", alpha=0.3, lw=0.6), "Other terms")
    return sheet.finish([rest] * bool(others) + [_mark_alpha(ax, alpha)], entries)


def plot_validation(fitted: Fitted, ax: Any = None, names: Names | None = None) -> Axes:
    """Draw the held-out root mean squared error against alpha, within one standard error."""
    check_names(fitted.solution.spec, names)
    search, alpha = fitted.estimator.penalty_path(fitted.design, "plot_validation()")
    ax, (rmse, lower, upper) = (sheet := Sheet(ax)).ax, search.rmse_with_limits()
    band = canvas.band(ax, search.alphas, lower, upper)
    (line,) = ax.plot(search.alphas, rmse, color=canvas.colour())
    # A weak penalty's error can be vast, and would flatten the rest. The strongest one's is about
    # that of no model at all, so anything far above it is of no interest.
    marks = search.alphas.argmax(), np.abs(search.alphas - alpha).argmin()
    top = _HEADROOM * rmse[list(marks)].max()
    _scale_errors(ax, rmse.clip(max=top))
    if rmse.max() > top > 0:
        ax.set_ylim(0.8 * lower.min(), top)
    response = labels.response_label(fitted.solution.spec, names)
    ax.set_ylabel(f"Cross-validated RMSE of {response}")
    return sheet.finish([((band, line), "RMSE ± 1 standard error"), _mark_alpha(ax, alpha)])


def plot_loss(fitted: Fitted, ax: Any = None) -> Axes:
    """Draw the mean squared error after each iteration, above that of least squares."""
    history, ax = fitted.estimator.progress(), (sheet := Sheet(ax)).ax
    (line,) = ax.plot(history.loss, color=canvas.colour())
    floor = ax.axhline(history.least_loss, color=canvas.ink(), linestyle="--", linewidth=1)
    _scale_errors(ax, np.append(history.loss, history.least_loss or history.loss[-1]))
    ticks.whole_numbers(ax.xaxis)
    ax.set_xlabel("Iteration")
    ax.set_ylabel("Mean squared error")
    rate = format_number(history.learning_rate, 3, "unicode")
    return sheet.finish([(line, f"Learning rate {rate}"), (floor, "Least squares")])


def _mark_alpha(ax: Axes, alpha: float) -> tuple[Any, str]:
    ax.set_xscale("log")
    ax.set_xlabel("Penalty (alpha)")
    line = ax.axvline(alpha or np.nan, color=canvas.ink(), linestyle="--", linewidth=1)
    return line, f"alpha = {format_number(alpha, 3, 'unicode')}"


def _scale_errors(ax: Axes, errors: np.ndarray) -> None:
    if errors.max() > _WIDE_SPAN * errors.min() > 0:
        ax.set_yscale("log")
