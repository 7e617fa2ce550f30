"""Tables for a paper, a page or a terminal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

import pandas as pd

from polysym.analysis.each import FittedEach
from polysym.errors import OptionError, check_choice, listing
from polysym.model.arguments import several_fits
from polysym.model.frames import spec_of
from polysym.model.results import Results
from polysym.model.table_options import checked_precision, spanning, table_options
from polysym.present.equation.notation import Names, with_units
from polysym.present.equation.output import ARTICLE_WIDTH
from polysym.present.names import Dialect
from polysym.present.several import every_fit, row_for_each
from polysym.present.several import titles as key_titles
from polysym.present.tables import fits
from polysym.present.tables.footers import USUAL_STATISTICS
from polysym.present.tables.frames import Precision, frame_grid, series_frame
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import as_html
from polysym.present.tables.labels import published
from polysym.present.tables.latex import ARTICLE_HEIGHT, as_latex
from polysym.present.tables.outline import followed_by
from polysym.present.tables.terms import is_by_coefficient, with_terms
from polysym.present.tables.text import as_markdown, as_text

_SMALLEST = 200  # points


class Table:
    """What `ps.table` returns. `str()` gives it as text."""

    def __init__(self, grid: Grid, label: str | None = None) -> None:
        self._grid, self._label = grid, label

    def latex(
        self,
        width: float = ARTICLE_WIDTH,
        *,
        height: float = ARTICLE_HEIGHT,
        dialect: Dialect = "portable",
    ) -> str:
        """Return `table` floats within `width` and `height` points. They need booktabs and amsmath.

        A table too wide or too long for a page continues in further floats.
        `dialect="unicode"` keeps the scripts that pdflatex lacks, for XeLaTeX or LuaLaTeX.
        """
        check_choice("dialect", dialect, ("portable", "unicode"))
        for name, size in {"width": width, "height": height}.items():
            if not isinstance(size, Real) or not size >= _SMALLEST:
                raise OptionError(f"{name}={size!r} must be at least {_SMALLEST} points.")
        return as_latex(self._grid, float(width), dialect, self._label, height=float(height))

    def save(self, path: str | PathLike[str], **page: Any) -> None:
        """Write `.tex`, `.html`, `.md`, `.csv`, `.docx` or `.xlsx`, whole or not at all.

        A `.tex` file is for `\\input`, and takes the options of `latex`.
        """
        from polysym.present.table_files import write_table

        write_table(self._grid, self._label, path, self.latex(**page) if page else None)

    def html(self) -> str:
        """Return HTML that needs no style sheet."""
        return as_html(self._grid, self._label)

    def markdown(self) -> str:
        """Return a pipe table, for GitHub, Jupyter or pandoc."""
        return as_markdown(self._grid)

    def __str__(self) -> str:
        return as_text(self._grid)

    __repr__ = __str__
    _repr_html_ = html


def table(
    *fits_or_frame: Any,
    uncertainty: str | None = "se",
    alpha: float = 0.05,
    stars: bool | Sequence[float] = False,
    statistics: Sequence[str] = USUAL_STATISTICS,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    order: str | Sequence[str] | None = None,
    fold: bool | str | Sequence[str] = True,
    turning_points: str | Sequence[str] | None = None,
    rows: Mapping[str, Any] | None = None,
    spans: Mapping[str, Any] | None = None,
    scale: bool = True,
    digits: int | None = None,
    decimals: int | None = None,
    exact_p: bool = False,
    labels: Mapping[str, str] | None = None,
    names: Names | None = None,
    units: Mapping[str, str] | None = None,
    caption: str | None = None,
    label: str | None = None,
    note: str | None = None,
) -> Table:
    """Make a table of one fit, of several side by side, or of any frame of results.

    Parameters
    ----------
    fits_or_frame
        A fit; several as `a, b`, in a list or in a dict by title; a DataFrame or Series.
        The result of `ps.fit_each` gets a row for each fit.
    uncertainty
        `"se"` for standard errors, `"ci"` for intervals at level `1 - alpha`, `"both"` or None.
    stars
        Marks the estimates whose p-values are below 0.05, 0.01 and 0.001, or the levels listed.
    statistics
        Attributes of the fits to list beneath the coefficients.
    keep, drop, order
        Terms to show, to leave out and to put first. A variable's name stands for all its terms.
    fold
        Whether a category of many levels is one row of Yes and No; or the categories to fold.
    turning_points
        Variables whose maxima and minima get rows, with their errors.
    rows
        Further rows: each label, with a value for each fit.
    spans
        Headings above the fits: each, with the titles or the numbers of the fits beneath it.
    scale
        Whether a very small or large row has its power of ten in its label, as in age⁴/10⁸.
    digits, decimals
        Significant digits, or decimals. By default, enough for the estimates to give the fit.
    exact_p
        Whether to write p-values below 0.001.
    labels
        Text for variables, terms, levels and statistics; for a frame, for its columns.
    names, units
        Display names and units of the data's columns, as in `Fit.equation`, or of a frame's.
    caption, label, note
        Plain text above the table, a key for `\\ref` or a link, and plain text beneath.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.table(ps.fit("y ~ x + x**2", data), statistics=["rsquared"]))
    Term       Estimate  Std. error    t      p
    ---------------------------------------------
    Intercept   5.27       1.79       2.95  0.032
    x          -1.982      0.911     -2.18  0.081
    x²          0.5893     0.0988     5.97  0.002
    ---------------------------------------------
    R²          0.985
    ---------------------------------------------
    Classical standard errors, with t tests on 5 degrees of freedom.
    """
    _check_words(caption=caption, label=label, note=note)
    precision = checked_precision(digits, decimals, exact_p)
    for_fits = {
        **{"uncertainty": uncertainty, "alpha": alpha, "stars": stars, "statistics": statistics},
        **{"keep": keep, "drop": drop, "order": order, "fold": fold, "scale": scale},
        **{"turning_points": turning_points, "rows": rows, "spans": spans},
    }
    if len(fits_or_frame) == 1 and isinstance(fits_or_frame[0], pd.DataFrame | pd.Series):
        for name, value in for_fits.items():
            if repr(value) != repr((table.__kwdefaults__ or {})[name]):
                raise OptionError(f"{name}= applies to fits, and this is a frame. Leave it out.")
        headings = {"names": names, "labels": labels, "units": units}
        grid = _of_frame(fits_or_frame[0], precision, headings)
    else:
        grid = _of_fits(fits_or_frame, precision, labels, with_units(names, units), **for_fits)
    notes = (*grid.notes, note) if note else grid.notes
    return Table(replace(grid, caption=caption or "", notes=notes), label)


def _of_frame(data: pd.DataFrame | pd.Series, precision: Precision, given: dict[str, Any]) -> Grid:
    frame, spec = series_frame(data) if isinstance(data, pd.Series) else data, spec_of(data)
    if frame.columns.empty:
        raise OptionError("This frame has no columns to make a table of.")
    frame = frame.rename(columns=frame.attrs.get("polysym_headings", {}))
    grid = frame_grid(frame, precision, bool(spec and is_by_coefficient(frame.index, spec)))
    known, texts = [cell.text for cell in grid.header], {}
    for option, mapping in given.items():
        mapping = {} if mapping is None else mapping
        if not isinstance(mapping, Mapping) or not all(name in known for name in mapping):
            raise OptionError(f"{option} must map some of {listing(known, most=12)} to text.")
        texts[option] = {name: str(shown) for name, shown in mapping.items()}
    grid = published(grid, texts["names"] | texts["labels"])
    suffixes = (f" ({texts['units'][name]})" if name in texts["units"] else "" for name in known)
    grid = replace(grid, header=tuple(map(followed_by, grid.header, suffixes)))
    return with_terms(grid, frame.index, spec) if spec else grid


def _of_fits(
    given: Sequence[Any], precision: Precision, labels: Any, names: Any, spans: Any, **asked: Any
) -> Grid:
    usage = "ps.table takes results of ps.fit, or one pandas DataFrame such as fit.anova()."
    if len(given) == 1 and isinstance(each := getattr(given[0], "_each", None), FittedEach):
        if spans is not None:
            raise OptionError("spans= heads columns of fits. For those, pass dict(fits).")
        models, keys = every_fit(each), key_titles(each.index)
        return row_for_each(
            each, models, table_options(models, keys, precision, labels, names, **asked)
        )
    models, titles = several_fits(given, usage)
    titles = titles or [f"({place})" for place in range(1, len(models) + 1)]
    options = table_options(models, titles, precision, labels, names, **asked)
    if len(given) == 1 and isinstance(given[0], Results) and spans is None:
        return fits.one_fit(models[0], options, stands_alone=True)
    by_title = dict(zip(titles, models, strict=True))
    return fits.side_by_side(by_title, options, spanning(spans, titles))


def _check_words(**given: object) -> None:
    for name, value in given.items():
        if value is not None and not isinstance(value, str):
            raise OptionError(f"{name}={value!r} must be text.")
    if (label := given["label"]) is not None and not re.fullmatch(r"[\w:./-]+", str(label), re.A):
        raise OptionError(
            f"label={label!r} may hold only letters, digits and : . / _ -, as in 'tab:growth'."
        )
