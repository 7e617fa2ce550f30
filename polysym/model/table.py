"""Tables for a paper, a page or a terminal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any, Literal, get_args

import pandas as pd

from polysym.analysis.each import FittedEach
from polysym.errors import OptionError, check_choice, listing
from polysym.model.arguments import several_fits
from polysym.model.frames import spec_of
from polysym.model.results import Results
from polysym.model.table_options import Uncertainty, checked_precision, spanning, table_options
from polysym.present.equation.notation import Names, with_units
from polysym.present.equation.output import ARTICLE_WIDTH
from polysym.present.tables import fits
from polysym.present.tables.each import every_fit, row_for_each
from polysym.present.tables.each import titles as key_titles
from polysym.present.tables.footers import USUAL_STATISTICS, Statistic
from polysym.present.tables.frames import Precision, frame_grid, series_frame
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import as_html
from polysym.present.tables.labels import published
from polysym.present.tables.latex import ARTICLE_HEIGHT, as_latex
from polysym.present.tables.outline import followed_by
from polysym.present.tables.terms import is_by_coefficient, with_terms
from polysym.present.tables.text import as_markdown, as_text

_Dialect = Literal["portable", "unicode"]
_SMALLEST = 200  # points


class Table:
    """A table from `ps.table`. It prints as text, and displays as HTML in a notebook.

    Names, levels, captions and notes are escaped in every format.

    Examples
    --------
    >>> import polysym as ps
    >>> import pandas as pd
    >>> table = ps.table(pd.DataFrame({"dose": [1, 2], "effect": [0.25, 0.75]}))
    >>> print(table)
    dose  effect
    ------------
     1    0.2500
     2    0.7500
    """

    def __init__(self, grid: Grid, label: str | None = None) -> None:
        self._grid, self._label = grid, label

    def latex(
        self,
        width: float = ARTICLE_WIDTH,
        *,
        height: float = ARTICLE_HEIGHT,
        dialect: _Dialect = "portable",
    ) -> str:
        r"""Return LaTeX `table` floats, which need booktabs and amsmath.

        Parameters
        ----------
        width : float, default 345
            The width of the text in points, at 10 pt type; at 11 or 12 pt, divide yours by 1.1 or
            1.2. A wider table takes smaller type and wrapped headings, then stacks its intervals,
            and at last goes down to 6 pt, which usually holds six models. Past that, it is split
            into panels of columns.
        height : float, default 540
            Likewise its height. A longer table takes smaller type if that saves a page, or else
            continues on full pages under the same number.
        dialect : {"portable", "unicode"}, default "portable"
            As in `Equation.latex`.

        Returns
        -------
        str
            One float, or several that continue each other.

        Examples
        --------
        >>> import polysym as ps
        >>> import pandas as pd
        >>> table = ps.table(pd.DataFrame({"dose": [1, 2], "effect": [0.25, 0.75]}))
        >>> r"\toprule" in table.latex(width=470)
        True
        """
        check_choice("dialect", dialect, get_args(_Dialect))
        for name, size in {"width": width, "height": height}.items():
            if not isinstance(size, Real) or not size >= _SMALLEST:
                raise OptionError(f"{name}={size!r} must be at least {_SMALLEST} points.")
        return as_latex(self._grid, float(width), dialect, self._label, height=float(height))

    def save(self, path: str | PathLike[str], **page: Any) -> None:
        r"""Write the table to a file, whole or not at all. For a PDF, pass it to `ps.report`.

        Parameters
        ----------
        path : str or path-like
            Its suffix gives the format:

            - `.tex`: the floats, for `\input`;
            - `.html`, `.md`: a whole page, and the pipe table;
            - `.docx`: a Word table, which needs pandoc;
            - `.xlsx`: unrounded numbers, whose formats show the decimals, brackets and stars.
              It needs the `excel` extra;
            - `.csv`: unrounded numbers in rows that are named in full, with no caption, notes or
              stars. Text that a spreadsheet would run as a formula gets an apostrophe.

            In the last two, a scaled row's numbers are in the units of its label.
        **page : optional
            For `.tex`, the options of `latex`.

        Examples
        --------
        >>> import polysym as ps
        >>> import pandas as pd
        >>> table = ps.table(pd.DataFrame({"dose": [1, 2], "effect": [0.25, 0.75]}))
        >>> table.save("table.tex", width=470)
        """
        from polysym.present.table_files import write_table

        write_table(self._grid, self._label, path, self.latex(**page) if page else None)

    def html(self) -> str:
        """Return HTML that needs no style sheet.

        Returns
        -------
        str
            The table, with inline styles.

        Examples
        --------
        >>> import polysym as ps
        >>> import pandas as pd
        >>> table = ps.table(pd.DataFrame({"dose": [1, 2], "effect": [0.25, 0.75]}))
        >>> "<table" in table.html()
        True
        """
        return as_html(self._grid, self._label)

    def markdown(self) -> str:
        """Return a pipe table, for GitHub, Jupyter or pandoc.

        Returns
        -------
        str
            Spanning headings join the titles beneath them.

        Examples
        --------
        >>> import polysym as ps
        >>> import pandas as pd
        >>> table = ps.table(pd.DataFrame({"dose": [1, 2], "effect": [0.25, 0.75]}))
        >>> print(table.markdown())
        | dose | effect |
        | ---: | -----: |
        |  1   | 0.2500 |
        |  2   | 0.7500 |
        """
        return as_markdown(self._grid)

    def __str__(self) -> str:
        return as_text(self._grid)

    __repr__ = __str__
    _repr_html_ = html


def table(
    *fits_or_frame: Any,
    uncertainty: Uncertainty | None = "se",
    alpha: float = 0.05,
    stars: bool | Sequence[float] = False,
    statistics: Sequence[Statistic] = USUAL_STATISTICS,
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
    r"""Make a table of one fit, of several side by side, or of any frame of results.

    The arguments from `uncertainty` to `scale` apply only to fits. A fit's table always has a note
    on its weights, covariance and dropped rows.

    Parameters
    ----------
    *fits_or_frame : Fit, Fits, DataFrame or Series
        Give several fits as `a, b`, in a list or in a dict by title; equal terms share a row,
        however they were spelt. The result of `fit_each` gets a row for each fit. A frame's terms
        are typeset if it comes from one fit, however sliced or rounded.
    uncertainty : {"se", "ci", "both", None}, default "se"
        Standard errors, intervals, both or neither.
    alpha : float, default 0.05
        Intervals have level `1 - alpha`.
    stars : bool or list of float, default False
        True marks p-values below 0.05, 0.01 and 0.001. Or list up to four levels.
    statistics : list of str, optional
        Rows beneath the coefficients; one that no fit has is left out. By default `nobs, clusters,
        rsquared, rsquared_adj, rsquared_within, sigma, chi_square, chi_square_pvalue, deviance,
        dispersion, aic, bic`. There are also `rsquared_pred, press, df_resid, fvalue, f_pvalue,
        llf` and, in place of F at a known dispersion, `chi2, chi2_pvalue`.
    keep, drop, order : str or list of str, optional
        Terms to show, to leave out and to put first; a note names those not shown. A variable's
        name stands for all its terms. Write a term or coefficient as for `Fit.test`, such as
        `"age**2"` or `"region[T.west]"`. By default the intercept comes first, then powers,
        products, categories and their interactions.
    fold : bool, str or list of str, default True
        Categories to show as one row of Yes and No, which effects absorbed by that name share.
        True folds those of more than 10 levels, unless they are named in `keep` or only the
        intercept would be left.
    turning_points : str or list of str, optional
        Variables whose maxima and minima within the data get rows, with their errors.
    rows : dict, optional
        Further rows. Each label maps to a list, a dict by title, or one value for all the fits.
        True and False are Yes and No.
    spans : dict, optional
        Maps a heading to the neighbouring fits beneath it, by title or by number from 1.
    scale : bool, default True
        Put a very small or large row's power of ten in its label: the coefficient of age⁴/10⁸ is
        10⁸ times that of age⁴. An intercept, a level or a large row says "(units of 10⁻⁸)".
    digits, decimals : int, optional
        Significant digits, or decimals. The default is in the notes. `decimals` also scales a row
        that would be all zeros.
    exact_p : bool, default False
        Write p to three digits, however small.
    labels : dict, optional
        Text for variables, terms, levels and statistics; for a frame, for its columns. A variable's
        text also reaches its powers.
    names, units : dict, optional
        As in `Fit.equation`; for a frame, of its columns.
    caption : str, optional
        Plain text above the table.
    label : str, optional
        The key for `\ref` in LaTeX, and the `id` in HTML.
    note : str, optional
        Plain text beneath the table.

    Returns
    -------
    Table
        It prints, and gives LaTeX, HTML, Markdown and files.

    Notes
    -----
    An estimate, its error and its limits share their decimals. These are enough for two digits of
    the error, and for the estimates to give the fit within 1% of its residual SD, anywhere in the
    variables' ranges. Fits of one response share them along a row, unless that pads one by more
    than two. A note says if 13 digits are too few, or if `digits` or `decimals` could move the fit
    by a whole residual SD.

    In a frame, they give three digits of the error. Other columns keep their decimals, with at
    least four digits for the largest number, or four for each if their sizes are very mixed. p has
    three decimals, t and F two, and AIC and BIC always one. R² has three, or enough for two digits
    of 1 − R². An undefined value leaves its cell empty.

    Examples
    --------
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
