"""Observed against predicted values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import block_points, fitted_points
from polysym.analysis.prediction import Errors, block_errors
from polysym.design.replay import encode
from polysym.design.rows import Block
from polysym.errors import DataError
from polysym.inference.solution import Solution
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.fonts import with_fallback_fonts


@with_fallback_fonts
def plot_observed(
    fitted: Fitted, ax: Any = None, new: Any = None, names: Names | None = None
) -> Axes:
    """Draw the fitted rows, or `new` ones with those outside the fitted data marked."""
    solution = fitted.solution
    check_names(solution.spec, names)
    if new is None:
        fitted.rows("plot_observed() without new=")
        points, errors = fitted_points(fitted), fitted.errors
        assert points is not None
        outside = np.zeros(len(points.response), dtype=bool)
    else:
        block = scored_rows(solution, new, "new")
        points, errors = block_points(solution, block), block_errors(solution, block)
        outside = fitted.support.outside(block)
    response, ax = labels.response_input(solution.spec), canvas.single(ax)
    for axis, word in ((ax.xaxis, "Predicted"), (ax.yaxis, "Observed")):
        canvas.label_axis(axis, response, f"{word} {labels.response_label(solution.spec, names)}")
    x = canvas.positions(response, points.response - points.residuals)
    y = canvas.positions(response, points.response)
    canvas.scatter(ax, x[~outside], y[~outside])
    entries = [(canvas.key(), points.caption)] if points.sampled else []
    if outside.any():
        canvas.scatter(ax, x[outside], y[outside], canvas.colour(1), marker="^")
        entries.append((canvas.key(canvas.colour(1), "^"), "Extrapolated"))
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    ax.plot(ends, ends, color=canvas.ink(), alpha=0.6, linewidth=1, zorder=3)
    weighted = solution.spec.weights_label is not None
    labels.write_inside(ax, [scores_text(errors) + " (unweighted)" * weighted])
    canvas.legend(ax, entries, loc="lower right")
    return ax


def scored_rows(solution: Solution, data: Any, argument: str) -> Block:
    block = encode(solution.spec, data, response=True).block
    if not block.size:
        raise DataError(f"{argument}= has no complete row. Pass rows with no missing values.")
    return block


def scores_text(errors: Errors) -> str:
    scores = errors.scores()
    rmse = f"RMSE = {labels.error_text(scores['rmse'])}"
    known = np.isfinite(scores["r2"])
    return f"$R^2$ = {labels.score_text(scores['r2'])}, {rmse}" if known else rmse
