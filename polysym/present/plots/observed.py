"""Observed against predicted values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Dots, bin_edges, bin_means, block_points, fitted_points
from polysym.analysis.prediction import Errors, block_errors
from polysym.design.replay import encode
from polysym.design.rows import Block
from polysym.errors import DataError
from polysym.inference.solution import Solution
from polysym.inference.statistics import statistics
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.rows import is_unreadable, mean_key, mean_style
from polysym.present.plots.sheet import Sheet


def plot_observed(
    fitted: Fitted,
    ax: Any = None,
    new: Any = None,
    names: Names | None = None,
    back_transform: str | None = None,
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
    response, ax = ResponseAxis(fitted, names, back_transform), (sheet := Sheet(ax)).ax
    response.label(ax.xaxis, "Predicted ")
    response.label(ax.yaxis, "Observed ")
    x, y = response.means(points.response - points.residuals), response.rows(points.response)
    canvas.scatter(ax, x[~outside], y[~outside])
    entries = [(canvas.key(), points.caption)] if points.sampled else []
    if outside.any():
        canvas.scatter(ax, x[outside], y[outside], canvas.colour(1), marker="^")
        entries.append((canvas.key(canvas.colour(1), "^"), "Extrapolated"))
    if is_unreadable(points) and not points.sampled:
        predicted = points.response - points.residuals
        dots = Dots(predicted, points.response, points.residuals)
        means = bin_means(fitted, [], [bin_edges(predicted, None)], [dots])[0]
        ax.scatter(
            response.means(means.x), response.means(means.heights), **mean_style(canvas.colour())
        )
        entries.append((mean_key(canvas.colour()), "Binned means" + response.fitted_scale))
    ends = [np.nanmin([x, y]), np.nanmax([x, y])]
    ax.plot(ends, ends, color=canvas.ink(), alpha=0.6, linewidth=1, zorder=3)
    weighted = solution.spec.weights_label is not None
    scores = scores_text(errors, "rsquared" in statistics(solution)) + " (unweighted)" * weighted
    sheet.caption(ax, scores + (response.fitted_scale and f", on the scale{response.fitted_scale}"))
    return sheet.finish(entries)


def scored_rows(solution: Solution, data: Any, argument: str) -> Block:
    block = encode(solution.spec, data, response=True).block
    if not block.size:
        raise DataError(f"{argument}= has no complete row. Pass rows with no missing values.")
    return block


def scores_text(errors: Errors, with_r2: bool) -> str:
    scores = errors.scores()
    rmse = f"RMSE = {labels.error_text(scores['rmse'])}"
    known = with_r2 and np.isfinite(scores["r2"])
    return f"$R^2$ = {labels.score_text(scores['r2'])}, {rmse}" if known else rmse
