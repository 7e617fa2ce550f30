"""The report of many fits: their plots, equations, coefficients and cautions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

import polysym
from polysym.analysis.each import FittedEach
from polysym.analysis.findings import findings
from polysym.errors import listing
from polysym.io.progress import counted
from polysym.io.tables import without_rows
from polysym.present.document.elements import Bullets, Code, Element, Highlights, Paragraph
from polysym.present.document.overview import unlabelled
from polysym.present.equation.displayed import displayed
from polysym.present.equation.notation import Names, given_units
from polysym.present.equation.output import as_text
from polysym.present.names import in_words
from polysym.present.plots.each import plot_each
from polysym.present.plots.sheet import blank
from polysym.present.report.content import Part, cautions_silenced, under_headings
from polysym.present.report.figures import Plot
from polysym.present.report.wording import for_a_reader
from polysym.present.tables.each import (
    every_fit,
    names_of_fit,
    row_for_each,
    title,
    titles,
)
from polysym.present.tables.fits import TableOptions
from polysym.present.tables.grid import Grid

_ACROSS, _ON_A_PAGE, _MOST_PAGES = 4, 20, 5
_STATISTICS = ("nobs", "rsquared", "sigma", "deviance")


def content_of_each(
    each: FittedEach, names: Names | None, alpha: float, row_labels: bool, lead: Sequence[Element]
) -> list[Part]:
    """`lead` is a calibration's sentence and tables, if the fits were checked as one."""
    fits, keys = every_fit(each), titles(each.index)
    with cautions_silenced():
        found = [findings(fitted if row_labels else unlabelled(fitted)) for fitted in counted(fits)]
    cautions, advised = [], set[str]()
    for key, own in zip(keys, found, strict=True):
        for finding in own:  # what follows its first sentence is advice, and is given once
            first, *rest = re.split(r"(?<=\.) (?=[A-Z])", for_a_reader(str(finding)))
            cautions.append(" ".join([f"{key}: {first}", *(s for s in rest if s not in advised)]))
            advised.update(rest)
    causes = each.failures if row_labels else each.failures.map(without_rows)
    ways, plural = in_words(list(map(str, each.index.names))), "s" * (len(fits) > 1)
    said = [f"The model was fitted separately for each {ways}, giving {len(fits):,} fit{plural}."]
    said += [f"Another {len(causes):,} could not be made."] * bool(len(causes))
    said.append(f"The checks raise cautions for {sum(map(bool, found)) or 'none'} of the fits.")
    if fits[0].design is None:
        said[-1] = "The residuals could not be checked, because a saved model holds none."
    printed = [displayed(fitted, names_of_fit(each, fitted, names)) for fitted in counted(fits)]
    shared = [note for note in printed[0].notes if all(note in own.notes for own in printed)]
    equations = tuple(
        f"{key}: "
        + as_text(own, "unicode").replace("\n", "; ")
        + "".join(_aside(note) for note in own.notes if note not in shared)
        for key, own in zip(keys, printed, strict=True)
    )
    table = row_for_each(each, fits, TableOptions(alpha=alpha, statistics=_STATISTICS, names=names))
    units = tuple(f"{(names or {}).get(n, n)} is in {u}." for n, u in given_units(names).items())
    by_position = not row_labels and any(": Row" in caution for caution in cautions)
    within = "within their own group" if each.by else "by their position in the data"
    numbered = [Paragraph(f"Rows are numbered from 0 {within}.")] * by_position
    degrees = sorted({fitted.solution.spec.expansion for fitted in fits})
    expanded = f", expanded to degree {listing(degrees, 'or', 20)}" * bool(degrees[-1])
    sections: dict[str, list[Part]] = {
        "Summary": [
            Highlights((" ".join(said), *(p.text for p in lead if isinstance(p, Paragraph)))),
            *_plots(each, names, alpha),
        ],
        "Not fitted": [Bullets(tuple(f"{title(k)}: {c}" for k, c in causes.items()))]
        * bool(len(causes)),
        "Calibration": [replace(g, notes=(*units, *g.notes)) for g in lead if isinstance(g, Grid)],
        "Equations": [
            Bullets(equations),
            *[Paragraph(" ".join(map(for_a_reader, shared)))] * bool(shared),
        ],
        "Coefficients": [replace(table, caption="Coefficients and statistics.")],
        "Cautions": [Bullets(tuple(cautions)), *numbered] * bool(cautions),
        "Methods": [
            Code(f"Formula{expanded}:", each.formula.strip()),
            Paragraph(
                "No coefficient or scatter is shared between the fits. "
                f"They were computed with polysym {polysym.__version__}."
            ),
        ],
    }
    return under_headings(sections)


def _aside(note: str) -> str:
    """Join a note to its equation, without the words that every fit's would repeat."""
    brief = note.replace("The equation holds over the range of the data: ", "For ")
    return f". {for_a_reader(brief).rstrip('.')}"


def _plots(each: FittedEach, names: Names | None, alpha: float) -> list[Plot]:
    count = len(each.index)

    def page(places: range) -> Figure:
        across = _ACROSS if count > 6 else None
        plot_each(each, places, figure := blank(), across, False, "", names, alpha=alpha)
        return figure

    pages = [range(count)[k : k + _ON_A_PAGE] for k in range(0, count, _ON_A_PAGE)][:_MOST_PAGES]
    said = "Fits {} to {} of {:,}" if pages[1:] else "The fits"
    said += ", each on its own scales."
    return [Plot("fits", said.format(p[0] + 1, p[-1] + 1, count), partial(page, p)) for p in pages]
