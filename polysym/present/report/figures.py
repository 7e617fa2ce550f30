"""A report's plots, drawn apart from pyplot so that none opens or stays open."""

import warnings
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.fitted import Fitted
from polysym.present import remarks
from polysym.present.document.elements import Picture
from polysym.present.equation.notation import Names
from polysym.present.plots.canvas import figure_size
from polysym.present.plots.diagnostics import plot_diagnostics
from polysym.present.plots.fit import panel_count, plot_fit
from polysym.present.plots.observed import plot_observed

_PIXELS_WIDE = 1500
_EMBEDDED_FONTS: Any = {"pdf.fonttype": 42}  # journals refuse matplotlib's default, Type 3


def figures_of(
    fitted: Fitted, names: Names | None, alpha: float, kind: str, cite: Callable[[str, bytes], str]
) -> dict[str, Picture]:
    """Draw the plots that this fit has the rows for. `cite` keeps a file, and gives its address."""
    pictures = {}

    def add(name: str, caption: str, count: int, draw: Callable[[Figure], Any]) -> None:
        size, data = figure_size(count), BytesIO()
        canvas = Figure(figsize=size, layout="constrained")
        undated = {"CreationDate": None} if kind == "pdf" else {}
        with warnings.catch_warnings(), mpl.rc_context(_EMBEDDED_FONTS):
            warnings.filterwarnings("ignore", "Glyph ")  # the first plot's one warning covers all
            if name != "fit":
                warnings.filterwarnings("ignore", "No installed font")
            draw(canvas)
            canvas.savefig(data, format=kind, dpi=_PIXELS_WIDE / size[0], metadata=undated)
        pictures[name] = Picture(cite(name, data.getvalue()), caption, 0.7 if count == 1 else 0.9)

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
    draw = partial(plot_fit, fitted, band=band, alpha=alpha, equation=False, names=names)
    add("fit", f"{caption}.", count, draw)
    if fitted.design and (count > 1 or not solution.is_least_squares):
        caption = "Observed against predicted values."
        add("observed", caption, 1, partial(plot_observed, fitted, names=names))
    if tested and solution.is_least_squares and (rows := fitted.rows_in_memory()):
        measures = influence(solution, rows[0])
        draw = partial(plot_diagnostics, solution, measures, rows[1], names=names)
        caption = "The residuals: their pattern, distribution, spread and influence."
        add("residuals", caption, 4, draw)
    return pictures
