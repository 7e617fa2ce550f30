"""A report's plots, drawn apart from pyplot so that none opens or stays open."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure as Canvas

from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.fitted import Fitted
from polysym.present import remarks
from polysym.present.equation.notation import Names
from polysym.present.plots.canvas import figure_size
from polysym.present.plots.diagnostics import plot_diagnostics
from polysym.present.plots.fit import panel_count, plot_fit
from polysym.present.plots.observed import plot_observed
from polysym.present.report.content import rows_in_memory

_PIXELS_WIDE = 1500
_EMBEDDED_FONTS: Any = {"pdf.fonttype": 42}  # journals refuse matplotlib's default, Type 3


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    panels: int
    kind: str  # "png" or "pdf"
    data: bytes


def figures_of(fitted: Fitted, names: Names | None, alpha: float, kind: str) -> Iterator[Figure]:
    """Draw the plots that this fit has the rows for."""

    def drawn(name: str, caption: str, count: int, draw: Callable[[Canvas], Any]) -> Figure:
        size, data = figure_size(count), BytesIO()
        canvas = Canvas(figsize=size, layout="constrained")
        undated = {"CreationDate": None} if kind == "pdf" else {}
        with warnings.catch_warnings(), mpl.rc_context(_EMBEDDED_FONTS):
            warnings.filterwarnings("ignore", "Glyph ")  # the first plot's one warning covers all
            if name != "fit":
                warnings.filterwarnings("ignore", "No installed font")
            draw(canvas)
            canvas.savefig(data, format=kind, dpi=_PIXELS_WIDE / size[0], metadata=undated)
        return Figure(name, caption, count, kind, data.getvalue())

    solution, count = fitted.solution, panel_count(fitted)
    tested = remarks.is_testable(solution)
    caption = "The fitted model"
    if count > 1:
        caption += " along each variable with the others held fixed"
    if fitted.design:
        caption += ", over the partial residuals" if count > 1 else ", over the data"
    if tested:
        caption += f", with pointwise {remarks.level(alpha)} confidence limits"
    band = "confidence" if tested else None
    yield drawn(
        "fit",
        f"{caption}.",
        count,
        lambda canvas: plot_fit(
            fitted, canvas, band=band, alpha=alpha, equation=False, names=names
        ),
    )
    if fitted.design and (count > 1 or not solution.is_least_squares):
        caption = "Observed against predicted values."
        yield drawn("observed", caption, 1, partial(plot_observed, fitted, names=names))
    if tested and solution.is_least_squares and (rows := rows_in_memory(fitted)):
        draw = partial(
            plot_diagnostics, solution, influence(solution, rows[0]), rows[1], names=names
        )
        caption = "The residuals: their pattern, distribution, spread and influence."
        yield drawn("residuals", caption, 4, draw)
