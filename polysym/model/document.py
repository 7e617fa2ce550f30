"""Documents made of the user's own text, fits, equations, tables and plots."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist

from polysym.analysis.each import FittedEach
from polysym.errors import OptionError, check_alpha
from polysym.io.progress import counting
from polysym.model.equation import Printable
from polysym.model.optimum import Optimum
from polysym.model.results import Results
from polysym.model.shown import Shown
from polysym.model.table import Table, table
from polysym.present.document.elements import Bullets, Display, Heading, Paragraph
from polysym.present.equation.notation import own_names, with_units
from polysym.present.names import in_words
from polysym.present.report import program_for, write_report
from polysym.present.report.content import Part, content_of, default_title
from polysym.present.report.each import content_of_each
from polysym.present.report.figures import Plot
from polysym.present.report.optimum import OptimumText
from polysym.present.report.wording import for_a_reader
from polysym.present.tables.grid import Grid
from polysym.present.tables.labels import HEADINGS

_HEADING = re.compile(r"(#{1,2}) +(\S.*)")
_TITLES = {
    "BoxCox": "Transforming the response",
    "Conditioning": "Conditioning",
    "Diagnostics": "Diagnostics",
    "Selection": "Choice of degree",
    "TermSelection": "Choice of terms",
    "Weighting": "Choice of weights",
}


def report(
    path: str | PathLike[str],
    *parts: Any,
    title: str | None = None,
    names: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
    alpha: float = 0.05,
    row_labels: bool = False,
    whole_equation: bool = False,
) -> None:
    """Write a document of your own text, fits, equations, tables and plots.

    Parameters
    ----------
    path : str or path-like
        Its suffix gives the format: `.pdf`, `.html`, `.docx`, `.tex` or `.md`.
    *parts : object
        In order, any of:

        - text. A blank line ends a paragraph, and a line that starts with "# ", "## " or "- " is a
          heading or a bullet. Nothing else is markup;
        - a `Fit`, `Fits`, `Calibration` or `Optimum`, for its whole report. Of several fits, each
          goes under the heading just before it, or else gets one;
        - a choice of degree, terms, weights or Box-Cox power, or a fit's diagnostics or
          conditioning. Each gets a heading, unless one stands just before it;
        - an `Equation` or `Polynomial`, with its notes;
        - a `Table`, DataFrame or Series;
        - a matplotlib figure or its axes: the whole figure, at 80% of its size or else the width of
          the page;
        - `(part, "caption")`, for a table, frame or plot with a numbered caption.
    title : str, optional
        Plain text. By default, a document of one fit alone names its variables.
    names, units, alpha, row_labels, whole_equation : optional
        As in `Fit.report`, for the fits among the parts.

    Examples
    --------
    >>> import polysym as ps
    >>> fit = ps.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 5, 5, 8]})
    >>> ps.report("line.html", "# Result", fit.equation(), ps.table(fit), title="A line")
    """
    program_for(path)
    check_alpha(alpha)
    if not isinstance(title, str | None):
        raise OptionError(f"title={title!r} must be text.")
    fits = [part._fitted for part in parts if _is_a_fit(part)]
    optima = [part._found for part in parts if isinstance(part, Optimum)]
    specs = [
        f.solution.spec for f in (*fits, *(r.fitted for o in optima for r in o.joint.responses))
    ]
    shown = with_units(names, units)
    if not (specs or any(map(_is_many, parts))) and (names or units):
        raise OptionError("names= and units= apply to fits, and no part is one. Leave them out.")
    with counting("Writing the report"):
        content: list[Part] = []
        for part in parts:
            headed = bool(content) and isinstance(content[-1], Heading)
            if isinstance(part, Optimum):
                content += OptimumText(part._found, shown, part._alpha, specs).section()[headed:]
                continue
            if _is_many(part):
                lead = part._elements() if hasattr(part, "valid_ranges") else []
                kind = "Calibrations" if lead else "Regressions"
                content += content_of_each(part._each, shown, alpha, row_labels, lead)
                if len(parts) == 1:
                    title = title or f"{kind} by {in_words(list(part._each.index.names))}"
                continue
            if not _is_a_fit(part):
                own_heading = _TITLES.get(type(part).__name__) if isinstance(part, Shown) else None
                content += [Heading(own_heading)] if own_heading and not headed else []
                content += _converted(part)
                continue
            spec = part._fitted.solution.spec
            own = own_names(spec, specs, shown)
            checked = getattr(part, "_calibrated", None)
            sections = content_of(part._fitted, own, alpha, row_labels, whole_equation, checked)
            if len(parts) == 1:
                title = title or default_title(spec, own, calibration=bool(checked))
            elif len(specs) > 1:  # each goes under a heading: the user's, or else its own
                content += [] if headed else [Heading(default_title(spec, own))]
                sections = [replace(s, level=2) if isinstance(s, Heading) else s for s in sections]
            content += sections
        if not content:
            raise OptionError(
                "The report would be empty. Give its parts, as in ps.report(path, fit)."
            )
        write_report(path, title or "", content)


def _is_many(part: Any) -> bool:
    return isinstance(getattr(part, "_each", None), FittedEach)


def _is_a_fit(part: Any) -> bool:
    return isinstance(part, Results) or hasattr(part, "_calibrated")


def _converted(part: Any) -> Sequence[Part]:
    caption = ""
    if isinstance(part, tuple) and len(part) == 2 and isinstance(part[1], str):
        part, caption = part
    if isinstance(part, pd.DataFrame | pd.Series):
        part = table(part)
    if isinstance(part, Table):
        return [replace(part._grid, caption=caption or part._grid.caption)]
    drawn = part.flat[0] if isinstance(part, np.ndarray) and part.size else part
    if isinstance(drawn, Artist) and drawn.figure:
        figure: Any = drawn.figure.figure  # that of axes may be a subfigure
        return [Plot("plot", caption, lambda: figure)]
    if caption:
        raise OptionError("Only a table, a frame or a plot takes a caption. Give text as a part.")
    if isinstance(part, str):
        return list(_text(part))
    if isinstance(part, Shown):
        return [_in_words(each) if isinstance(each, Grid) else each for each in part._elements()]
    if isinstance(part, Printable):
        printed = part._typeset(latex=True).units_as_note()
        notes = " ".join(map(for_a_reader, printed.notes))
        return [Display(printed), *[Paragraph(notes)] * bool(notes)]
    raise OptionError(
        f"A report cannot hold a {type(part).__name__}. Its parts are text, fits, equations, "
        "tables, DataFrames and plots, each given as its own argument."
    )


def _in_words(grid: Grid) -> Grid:
    """At a prompt, a result's columns have the names that its frame gives them."""
    return replace(grid, header=tuple(HEADINGS.get(cell.text, cell) for cell in grid.header))


def _text(text: str) -> Iterator[Part]:
    """Read headings, bullets and paragraphs. Nothing within a line is markup."""
    first, _, rest = text.partition("\n")
    lines = [first.strip(), *textwrap.dedent(rest).splitlines(), ""]
    run: list[str] = []
    for line in lines:
        heading, listed = _HEADING.fullmatch(line), bool(run) and run[0].startswith("- ")
        if run and (heading or not line.strip() or (line.startswith("- ") and not listed)):
            items = re.split("^- ", "\n".join(run), flags=re.M)[1:]
            yield (
                Bullets(tuple(map(_joined, items))) if listed else Paragraph(_joined(" ".join(run)))
            )
            run = []
        if heading:
            yield Heading(heading[2].strip(), len(heading[1]))
        elif line.strip():
            run.append(line)


def _joined(text: str) -> str:
    return " ".join(text.split())
