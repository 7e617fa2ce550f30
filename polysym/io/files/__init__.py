"""Tables in files: delimited text, workbooks and Parquet."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from polysym.errors import OptionError, listing
from polysym.io.files.location import Location, Origin
from polysym.io.files.source import FileSource
from polysym.io.files.table import FileTable, match_header
from polysym.io.files.text import TextSource
from polysym.io.files.workbook import WorkbookSource
from polysym.io.options import FileOptions

__all__ = ["FileTable", "match_header", "open_table", "read", "scan"]

Codes = float | str | Sequence[float | str]


def read(
    path: Origin,
    *,
    columns: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    header_row: int | None = None,
    totals: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    missing: Codes | Mapping[str, Codes] | None = None,
    comment: str | None = None,
    skip: int | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or text table (compressed or not), a workbook or Parquet data.

    The layout and spellings are found from the file. Where it could be read in two ways, the
    error names the option that settles it.

    Args:
        path: a local file, a folder of Parquet files, or a file open in binary mode.
        columns: the names to read, by default all.
        labels: the columns to read as under `C()`, so that 3.10 and 007 keep their text.
        decimal: "." or ",", for numbers such as 1,234.
        dayfirst: whether 03/04/2020 is the third of April.
        header_row: the line of the column names, from 1; 0 if there are none.
        totals: "drop" or "keep" rows that look like totals.
        sheet: the name of a workbook's sheet.
        delimiter: a punctuation mark, "tab" or "space".
        encoding: such as "cp1250".
        missing: codes for a missing value, such as -999 or [-999, "M"], or a dict of them by
            column. [] says that there are none.
        comment: the mark that starts a comment, such as "%".
        skip: how many lines at the top to pass over.
        names: a name for each column, in place of any that the file has.

    >>> import io
    >>> read(io.BytesIO(b"Trial 4\\n\\ndose;yield\\n0,5;1.200,25\\n1,5;n/a\\n"))
       dose    yield
    0   0.5  1200.25
    1   1.5      NaN
    """
    options = {
        name: value for name, value in locals().items() if name in FileOptions.__annotations__
    }
    table = open_table(path, **options)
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


def scan(path: str | os.PathLike[str], **options: object) -> FileScan:
    """Name a file with the options of `read`, but for `columns` and `labels`, to read later.

    The result goes wherever a path does, so a file that needs options can be larger than memory.
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"ps.scan takes a path, not a {type(path).__name__}. Use ps.read.")
    return FileScan(os.fspath(path), _options(path, options))


def _options(path: Origin, given: dict[str, Any]) -> FileOptions:
    """Check the options, and add those that a `FileScan` carries."""
    known = list(FileOptions.__annotations__)
    for name in given.keys() - known:
        raise OptionError(f"{name!r} is not an option. Use {listing(known, 'or', 10)}.")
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
