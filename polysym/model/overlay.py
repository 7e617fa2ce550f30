"""Comparing fits by eye."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from matplotlib.axes import Axes

from polysym.model.arguments import several_fits
from polysym.model.fit import Fit
from polysym.present.equation.notation import with_units
from polysym.present.plots.overlay import Score, plot_overlay


def plot(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    test: Any = None,
    ax: Any = None,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    labels: Sequence[str] | None = None,
    score: Score = "r2",
    xlim: tuple[Any, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
    points: bool | Literal["binned"] = True,
    bins: int | None = None,
    back_transform: Literal["median", "mean"] | None = None,
) -> Axes:
    """Draw several fits over their training points and any `test` rows, with their scores.

    The points are the raw data. A curve that swings far from them is cut off.

    Parameters
    ----------
    *fits : Fit
        As `a, b`, in a list, or in a dict by title.
    test : table, optional
        Held-out rows to draw and score.
    ax : Axes or Figure, optional
        As in `Fit.plot`.
    x : str, optional
        With several variables, the one to draw along.
    at : dict, optional
        Where to hold the others. By default, at their means and reference levels.
    labels : list of str, optional
        A name for each fit. By default its title, degree or formula.
    score : {"r2", "rmse", "mse", "mae", "max_error"}, default "r2"
        What the legend gives, unweighted. MM, quantile and minimax fits show no R².
    xlim, names, units, points, bins, back_transform : optional
        As in `Fit.plot`.

    Returns
    -------
    Axes
        Those drawn on.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ax = ps.plot([ps.fit("y ~ x", data, degree=d) for d in (1, 2)])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Degree 1: 0.874', 'Degree 2: 0.985', 'Data']
    """
    records, titles = several_fits(fits, "ps.plot draws results of ps.fit.")
    labels = titles if labels is None else labels
    shown = (with_units(names, units), points, bins, back_transform)
    return plot_overlay(records, ax, test, x, at, labels, score, xlim, *shown)
