"""Tables in files: delimited text, workbooks and Parquet."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from polysym.errors import OptionError
from polysym.io.files.location import Location, Origin
from polysym.io.files.source import FileSource
from polysym.io.files.table import FileTable, match_header
from polysym.io.files.text import TextSource
from polysym.io.files.workbook import WorkbookSource
from polysym.io.options import DecimalMark, FileOptions, Totals

__all__ = ["FileTable", "match_header", "open_table", "read", "scan"]

Codes = float | str | Sequence[float | str]


def read(
    path: Origin,
    *,
    columns: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    decimal: DecimalMark | None = None,
    dayfirst: bool | None = None,
    header_row: int | None = None,
    totals: Totals | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    missing: Codes | Mapping[str, Codes] | None = None,
    comment: str | None = None,
    skip: int | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a table from a CSV or other text file, a workbook or Parquet data.

    The layout and spellings are found from the file. Where it could be read in two ways, the
    error names the line, the value and the option that settles it.

    Parameters
    ----------
    path : str, path or binary file
        A local file, which may be compressed, or a folder of Parquet files. Not a web address.
    columns : list of str, optional
        The columns to read, by default all. Doubt in the others does not matter. A name matches
        the header exactly first, and otherwise regardless of case and outer spaces.
    labels : list of str, optional
        Columns that keep their text, as under `C()` in a formula: 3.10 is not 3.1, nor 007 7.
    decimal : {".", ","}, optional
        The decimal mark. By default the column's own values show it, or else the first rows of the
        others. Those show a mark of thousands only by using it so, or by having decimal points in
        a comma-separated file. With no evidence, 1.234 has a decimal point unless semicolons
        separate the fields, and 1,234 is an error.
    dayfirst : bool, optional
        Whether 03/04/2020 is in April. True also makes the 20 of Jan-20 a year, as it is anyway if
        the column has more months than years, or a number that cannot be a day.
    header_row : int, optional
        The line of the column names, from 1. With 0 they are column1, column2 and so on.
    totals : {"drop", "keep"}, optional
        What to do with rows that look like totals: any labelled Total, Subtotal or the like; a last
        row that sums or averages the rest under a telling or empty label; and a last row with the
        exact sum of every numeric column read, over at least four rows (six for one column).
    sheet : str, optional
        The name of a workbook's sheet, if several visible ones hold a table.
    delimiter : str, optional
        A punctuation mark, "tab" or "space".
    encoding : str, optional
        Such as "cp1250". UTF-8 and UTF-16 are recognised. Other text is read as Windows-1252, with
        a warning if any letter of the result depends on that.
    missing : number, str, list or dict, optional
        Codes for a missing value. A code or a list, such as `[-999, "M"]`, applies to every
        column, and the search for other codes goes on. A dict gives all the codes of the columns
        that it names, so `{"region": []}` makes NA a level. `[]` says that no column has any.
    comment : str, optional
        What starts a comment, such as "%". In quotes, or within a value as in `lot#3`, it starts
        none. In a sheet it marks whole rows.
    skip : int, optional
        How many lines at the top to pass over. Lines keep their numbers, also for `header_row`.
    names : list of str, optional
        A name for every column, in place of a header of any number of lines, or of none.

    Returns
    -------
    pandas.DataFrame
        Numbers are correctly rounded doubles, or integers if all are written whole and none is
        missing. Times keep their offset from UTC, or the earliest one's if those differ. Parquet
        columns keep their stored types.

    Notes
    -----
    A file is refused if a value beyond the rest of its column repeats, and is one of these likely
    codes. Distances are in ranges of the rest. A model's categories and clusters are exempt.

    - -99, -99.99, -9999 or -98, if it lies 0.5 away or the rest are not negative;
    - 99, 999.9, 9999 or 998, if it lies 2 away;
    - -200 or -1000 among 4 or more levels, if it lies 1 away or the rest are not negative;
    - 200 or 1000 among 10 or more levels, if it lies 5 away;
    - -9, if it lies 1 away and the rest are not negative.

    Weaker signs give the fit a finding: the first two kinds at half the distance, or alone (the
    second with three digits or more); -9 repeated below values that are not negative; and -1
    repeated below 5 or more such levels that reach 5, unless it is as frequent as a level 0 or 1.

    Examples
    --------
    >>> import io, polysym as ps
    >>> ps.read(io.BytesIO(b"Trial 4\\n\\ndose;yield\\n0,5;1.200,25\\n1,5;n/a\\n"))
       dose    yield
    0   0.5  1200.25
    1   1.5      NaN
    """
    table = open_table(path, **_given(locals()))
    for name in [labels] if isinstance(labels, str) else labels:
        table.keep_labels(name, compared=False)
    return table.read(columns)


@dataclass(frozen=True)
class FileScan:
    """A path that carries its reading options."""

    path: str
    options: FileOptions

    def __fspath__(self) -> str:
        return self.path


def scan(
    path: str | os.PathLike[str],
    *,
    decimal: DecimalMark | None = None,
    dayfirst: bool | None = None,
    header_row: int | None = None,
    totals: Totals | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    missing: Codes | Mapping[str, Codes] | None = None,
    comment: str | None = None,
    skip: int | None = None,
    names: Sequence[str] | None = None,
) -> FileScan:
    """Name a file with its reading options, so that a fit can read it in blocks.

    Parameters
    ----------
    path : str or path
        A local file, or a folder of Parquet files. It is not opened yet.
    decimal, dayfirst, header_row, totals, sheet, delimiter, encoding : optional
        As in `read`.
    missing, comment, skip, names : optional
        As in `read`.

    Returns
    -------
    os.PathLike
        It goes wherever a path does, so a file that needs options can be larger than memory.

    Examples
    --------
    >>> import pathlib, polysym as ps
    >>> _ = pathlib.Path("mass.csv").write_text("n;mass\\n1;1,234\\n2;2,468\\n3;3,702\\n")
    >>> round(float(ps.fit("mass ~ n", ps.scan("mass.csv", decimal=",")).params["n"]), 3)
    1.234
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"ps.scan takes a path, not a {type(path).__name__}. Use ps.read.")
    return FileScan(os.fspath(path), _options(path, _given(locals())))


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in FileOptions.__annotations__}


def _options(path: Origin, given: dict[str, Any]) -> FileOptions:
    """Check the options, and add those that a `FileScan` carries."""
    carried = path.options if isinstance(path, FileScan) else FileOptions()
    return replace(carried, **{name: value for name, value in given.items() if value is not None})


def open_table(path: Origin, **given: object) -> FileTable:
    """Open a file to be read in blocks. The options are those of `scan`."""
    options, location = _options(path, given), Location(path)
    source: FileSource
    with location.reading():
        kind = location.format()
        if options.sheet is not None and kind != "workbook":
            raise OptionError(f"Leave out the sheet option: {location.name} is not a workbook.")
        if kind == "parquet":
            for name in ("comment", "skip", "names"):
                if getattr(options, name):
                    raise OptionError(f"Leave out the {name} option: {location.name} is Parquet.")
            from polysym.io.files.parquet import ParquetSource

            source = ParquetSource(location)
        elif kind == "workbook":
            source = WorkbookSource(location, options)
        else:
            source = TextSource(location, options)
    return FileTable(location, source, options)
