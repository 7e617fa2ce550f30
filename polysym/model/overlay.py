"""Comparing fits by eye."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from polysym.model.arguments import several_fits
from polysym.model.fit import Fit
from polysym.present.equation.notation import with_units
from polysym.present.plots.overlay import plot_overlay


def plot(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    test: Any = None,
    ax: Any = None,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    labels: Sequence[str] | None = None,
    score: str = "r2",
    xlim: tuple[Any, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
    points: bool | str = True,
    bins: int | None = None,
    back_transform: str | None = None,
) -> Axes:
    """Draw several fits over their training points and any `test` rows, with their scores.

    Pass the fits as `a, b`, in a list, or in a dict by title; `labels` also gives titles.
    `score` is `"r2"`, `"rmse"`, `"mse"`, `"mae"` or `"max_error"`.
    With several variables, `x` names the one to draw along; the others are held `at` given values,
    or at their means and reference levels.

    >>> import polysym as ps
    >>> from matplotlib.figure import Figure
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ax = ps.plot(*(ps.fit("y ~ x", data, degree=d) for d in (1, 2)), ax=Figure())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Degree 1: 0.874', 'Degree 2: 0.985', 'Data']
    """
    records, titles = several_fits(fits, "ps.plot draws results of ps.fit.")
    labels = titles if labels is None else labels
    shown = (with_units(names, units), points, bins, back_transform)
    return plot_overlay(records, ax, test, x, at, labels, score, xlim, *shown)
