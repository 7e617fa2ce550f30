"""The files that `polysym fit` reads beside FILE. They share its spellings, but not its layout."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.cli.wording import with_flags
from polysym.errors import DataError, PolysymError
from polysym.io.files import FileTable, match_header, open_table

_SPELLINGS = ("decimal", "delimiter", "encoding", "comment")
_LAYOUT = ("--header-row", "--skip", "--names")


def unknowns(file: str, sheet: str | None, reading: dict[str, Any]) -> FileTable:
    shared = {name: reading[name] for name in (*_SPELLINGS, "dayfirst", "totals")}
    opened = partial(open_table, file, sheet=sheet, **shared)
    try:
        header, codes = opened().header, (reading["missing"] or {}).items()
        own = {name: code for name, code in codes if name is None or match_header(name, header)}
        return opened(missing=own or None)
    except PolysymError as error:
        said = with_flags(error).replace("--sheet", "--unknowns-sheet")
        if any(flag in said for flag in _LAYOUT):
            said += " For the unknowns, --save the fit, and give such flags to `polysym solve`."
        raise type(error)(said) from None


def matrix(file: str, reading: dict[str, Any]) -> np.ndarray:
    """Read a covariance matrix. Labels are refused, as nothing ties them to FILE's rows."""
    shared = {name: reading[name] for name in _SPELLINGS}
    opened = partial(open_table, file, missing=[], totals="keep", **shared)
    found = opened(header_row=0).read()
    if _fault(found):
        with suppress(PolysymError):  # given names, the reader passes over a title or a heading
            below = opened(names=list(found)).read()
            found = found if _fault(below) else below
    if not (fault := _fault(found)):
        return found.to_numpy(float)
    raise DataError(
        f"--sigma-matrix takes a square of numbers, and {file!r} has {fault}. Give it a row and a "
        "column for each row of the data, in their order, with no header or row labels."
    )


def _fault(found: pd.DataFrame) -> str | None:
    if len(text := found.select_dtypes(exclude="number").columns):
        cells = found[text[0]].dropna().astype(str)
        return repr(cells.iloc[cells.str.contains(r"[^-+.,0-9eE]").argmax()])
    if len(found) != found.shape[1]:
        return f"{len(found):,} rows of {found.shape[1]:,}"
    corner, *top = found.iloc[0]
    return "numbered columns" if np.isnan(corner) and set(np.diff(top)) == {1} else None
