"""Tables for a paper, a page or a terminal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.errors import OptionError, check_alpha, check_choice, listing
from polysym.model.arguments import several_fits
from polysym.model.frames import spec_of
from polysym.model.results import Results
from polysym.present import remarks
from polysym.present.equation.notation import Names, check_names
from polysym.present.equation.output import ARTICLE_WIDTH
from polysym.present.names import Dialect
from polysym.present.numbers import checked_digits
from polysym.present.tables import fits
from polysym.present.tables.frames import frame_grid, series_frame
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import as_html
from polysym.present.tables.labels import published
from polysym.present.tables.latex import as_latex
from polysym.present.tables.terms import with_terms
from polysym.present.tables.text import as_markdown, as_text

_NARROWEST = 200  # points


class Table:
    """What `ps.table` returns. `str()` gives it as text."""

    def __init__(self, grid: Grid, label: str | None = None) -> None:
        self._grid, self._label = grid, label

    def latex(self, width: float = ARTICLE_WIDTH, *, dialect: Dialect = "portable") -> str:
        """Return `table` floats no wider than `width` points, which need booktabs and amsmath.

        A table too wide or too long for a page continues in further floats.
        `dialect="unicode"` keeps the scripts that pdflatex lacks, for XeLaTeX or LuaLaTeX.
        """
        check_choice("dialect", dialect, ("portable", "unicode"))
        if not isinstance(width, Real) or not width >= _NARROWEST:
            raise OptionError(f"width={width!r} must be at least {_NARROWEST} points.")
        return as_latex(self._grid, float(width), dialect, self._label)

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
    stars: bool = False,
    statistics: Sequence[str] = fits.USUAL_STATISTICS,
    digits: int | None = None,
    names: Names | None = None,
    caption: str | None = None,
    label: str | None = None,
    note: str | None = None,
) -> Table:
    """Make a table of one fit, of several side by side, or of any frame of results.

    Parameters
    ----------
    fits_or_frame
        A fit; several as `a, b`, in a list or in a dict by title; a DataFrame or Series.
    uncertainty
        `"se"` for standard errors, `"ci"` for intervals at level `1 - alpha`, `"both"` or None.
    stars
        Marks the estimates whose p-values are below 0.05, 0.01 and 0.001.
    statistics
        Attributes of the fits to list beneath the coefficients.
    digits
        Significant digits. By default at least 4, and enough for the estimates to give the fit.
    names
        Display names for columns of the data, as in `Fit.equation`; for a frame, its headings.
    caption, label, note
        Plain text above the table, a key for `\\ref` or a link, and plain text beneath.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.table(ps.fit("y ~ x + x**2", data), statistics=["rsquared"]))
    Term       Estimate  Std. error       t        p
    ------------------------------------------------
    Intercept    5.268      1.786     2.949  0.0319
    x           -1.982      0.9107   -2.176  0.0815
    x²           0.5893     0.09878   5.966  0.00189
    ------------------------------------------------
    R²           0.9845
    ------------------------------------------------
    Classical standard errors, with t tests on 5 degrees of freedom.
    """
    _check_words(caption=caption, label=label, note=note)
    digits = checked_digits(digits)
    options = fits.TableOptions(uncertainty, alpha, stars, _checked(statistics), digits, names)
    if len(fits_or_frame) == 1 and isinstance(fits_or_frame[0], pd.DataFrame | pd.Series):
        grid = _of_frame(fits_or_frame[0], options)
    else:
        grid = _of_fits(fits_or_frame, options)
    notes = (*grid.notes, note) if note else grid.notes
    return Table(replace(grid, caption=caption or "", notes=notes), label)


def _of_frame(data: pd.DataFrame | pd.Series, options: fits.TableOptions) -> Grid:
    for name in ("uncertainty", "alpha", "stars", "statistics"):
        if getattr(options, name) != getattr(fits.TableOptions, name):
            raise OptionError(f"{name}= applies to fits, and this is a frame. Leave it out.")
    frame = series_frame(data) if isinstance(data, pd.Series) else data
    if frame.columns.empty:
        raise OptionError("This frame has no columns to make a table of.")
    grid = frame_grid(frame.rename(columns=frame.attrs.get("polysym_headings", {})), options.digits)
    known, names = [cell.text for cell in grid.header], options.names or {}
    if not isinstance(names, Mapping) or not all(name in known for name in names):
        raise OptionError(f"names must map some of {listing(known, most=12)} to new headings.")
    grid = published(grid, {name: str(shown) for name, shown in names.items()})
    spec = spec_of(data)
    return with_terms(grid, frame.index, spec) if spec else grid


def _of_fits(given: Sequence[Any], options: fits.TableOptions) -> Grid:
    check_alpha(options.alpha)
    if options.uncertainty is not None:
        check_choice("uncertainty", options.uncertainty, ("se", "ci", "both"))
    if not isinstance(options.stars, bool | np.bool_):
        raise OptionError(f"stars={options.stars!r} must be True or False.")
    usage = "ps.table takes results of ps.fit, or one pandas DataFrame such as fit.anova()."
    models, titles = several_fits(given, usage)
    _check_shared_names(models, options.names)
    if len(given) == 1 and isinstance(given[0], Results):
        grid = fits.one_fit(models[0], options)
        notes = remarks.table_notes(models[0].solution, options.names)
        return replace(grid, notes=(*notes, *grid.notes))
    titles = titles or [f"({place})" for place in range(1, len(models) + 1)]
    return fits.side_by_side(dict(zip(titles, models, strict=True)), options)


def _check_shared_names(models: Sequence[Fitted], names: Names | None) -> None:
    """Check display names against the columns of all the models together."""
    specs = [model.solution.spec for model in models]
    inputs = [column for spec in specs for column in spec.inputs]
    inputs += [replace(inputs[0], name=spec.response_label) for spec in specs]
    check_names(replace(specs[0], inputs=tuple(inputs)), names)


def _checked(statistics: Any) -> tuple[str, ...]:
    if not isinstance(statistics, list | tuple):
        raise OptionError('statistics takes a list, such as ["nobs", "rsquared"], or [] for none.')
    for name in statistics:
        check_choice("statistics", name, tuple(fits.STATISTICS))
    return tuple(statistics)


def _check_words(**given: object) -> None:
    for name, value in given.items():
        if value is not None and not isinstance(value, str):
            raise OptionError(f"{name}={value!r} must be text.")
    if (label := given["label"]) is not None and not re.fullmatch(r"[\w:./-]+", str(label), re.A):
        raise OptionError(
            f"label={label!r} may hold only letters, digits and : . / _ -, as in 'tab:growth'."
        )
