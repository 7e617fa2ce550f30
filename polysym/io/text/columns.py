"""Text in a table, read by the rules of a file's cells. Only its distinct values are looked at."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from polysym.errors import DataError, advice
from polysym.io.arrow_frames import as_frame
from polysym.io.options import FileOptions, option
from polysym.io.text.convert import Misfit, convert
from polysym.io.text.evidence import PLAIN, Convention, Evidence, Unclear, matching

WORDS = Convention("text")
_FEW = 2000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_CURES = {
    "number": "Write plain numbers, without commas, units or other marks.",
    "date": "Convert it with pd.to_datetime(..., format=...), or write dates as 2020-12-31.",
}


def evident_convention(texts: Sequence[str]) -> Convention | None:
    """Settle the commonest cases quickly: counting evidence would be most of a small fit."""
    if len(texts) > _FEW:
        return None
    if all(map(_ISO_DATE.fullmatch, texts)):
        return Convention("date")
    return WORDS if _are_words(frozenset(texts)) else None


@lru_cache(maxsize=64)
def _are_words(texts: frozenset[str]) -> bool:
    """Say whether no text spells a value, however often each occurs."""
    evidence = Evidence("")
    evidence.add(_cells(list(texts)), str)
    return evidence.counts["word"] == evidence.total()


def evidence_of(name: str, codes: np.ndarray, texts: Sequence[str], index: pd.Index) -> Evidence:
    """Count the sorts of a column's values, which are `codes` into `texts`."""
    evidence, cells = Evidence(name), _cells([*texts, ""])
    evidence.add_coded(cells, np.where(codes < 0, len(texts), codes), partial(_row, index))
    return evidence


def convention_of(evidence: Evidence, compared: bool, advice: str) -> Convention:
    """Decide how a column is written, as for a comma-separated file with no other column."""
    if compared and evidence.sort() not in ("date", "duration"):
        return WORDS
    try:
        how = evidence.decide(FileOptions(), ",", set)
    except Unclear as doubt:
        raise DataError(f"{doubt.fault} {_CURES[evidence.sort()]}{advice}") from None
    if how.doubt:
        raise DataError(how.doubt + advice)
    # Many readings of "<LOD" do not make a category of the measurements among them.
    measured = evidence.distinct["number"] > max(3, evidence.distinct["word"])
    return Convention("mixed") if how.kind == "text" and measured else how


def values_of(texts: Sequence[str], how: Convention) -> tuple[Any, np.ndarray]:
    """Return the value of each text and then a missing one, or else which texts spell none."""
    cells = pa.chunked_array([_cells([*texts, ""])])
    try:
        if how.kind in ("mixed", "text"):  # numbers are wanted, so what is not one is stray
            cells = pa.chunked_array([convert(cells, replace(how, kind="mixed"))])
            stray = np.asarray(cells.is_valid()) & ~matching(cells, PLAIN)
            if stray.any():
                return None, stray
            cells, how = cells.fill_null(""), Convention("number", ".", plain=True)
        values = convert(cells, how)
    except Misfit as misfit:
        return None, misfit.rows
    return as_frame(pa.table([values], ["values"]), 0)["values"], np.zeros(len(cells), bool)


def cure_for(how: Convention, stray: str) -> str:
    """Say how to mend a value that is not written as the others are."""
    stray = stray.strip()[:60]
    if how.kind == "date" and stray[:1].isdigit():
        return _CURES["date"]
    if re.fullmatch(r"[-+(]?[$€£¥]?[-+\d.,' ]*\d ?[%$€£)]?", stray):
        return _CURES["number"]
    if remark := re.fullmatch(r"[-+\d.,eE]+\s*([#%!;*]|//).*\w.*", stray):
        return advice("Remove the remarks or, in a file, use {}.", option("comment", remark[1]))
    return advice(
        "Correct those values, or make them missing: in a file, with {}.", option("missing", stray)
    )


def _cells(texts: Sequence[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeError:  # bytes that were never decoded, and spell no value
        return pa.array([text.encode(errors="replace").decode() for text in texts], pa.string())


def _row(index: pd.Index, row: int) -> str:
    return f"row {index[row : row + 1].tolist()[0]!r}"
