"""The few choices that settle what a file leaves open."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

from polysym.errors import OptionError, advice, check_choice, hint

DecimalMark = Literal[".", ","]
Totals = Literal["drop", "keep"]
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class FileOptions:
    """See `read`. None always means: find it in the file."""

    decimal: DecimalMark | None = None
    dayfirst: bool | None = None
    header_row: int | None = None
    totals: Totals | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    missing: Mapping[str | None, list[str]] | None = None  # by column; under None, for every one
    comment: str | None = None
    skip: int | None = None
    names: list[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, get_args(DecimalMark))
        if self.totals is not None:
            check_choice("totals", self.totals, get_args(Totals))
        if not isinstance(self.dayfirst, bool | None):
            raise OptionError(f"dayfirst={self.dayfirst!r} must be True or False.")
        row = self.header_row
        if row is not None and (type(row) is not int or row < 0):
            raise OptionError(f"header_row={row!r} must be a line number from 1, or 0 for none.")
        if not isinstance(self.sheet, str | None):
            raise OptionError(f"sheet={self.sheet!r} must be the name of a sheet.")
        if self.delimiter is not None:
            mark = _NAMED_DELIMITERS.get(str(self.delimiter), str(self.delimiter))
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
                raise OptionError(
                    f"delimiter={self.delimiter!r} must be one punctuation mark, 'tab' or 'space'."
                )
            self.delimiter = mark
        if self.encoding is not None:
            try:
                "x".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise OptionError(
                    f"encoding={self.encoding!r} is not known. Try 'utf-8' or 'cp1252'."
                ) from None
        if self.missing is not None:
            given = self.missing if isinstance(self.missing, Mapping) else {None: self.missing}
            if not all(isinstance(name, str | None) for name in given):
                raise OptionError(f"The keys of missing={given!r} must be column names.")
            self.missing = {name: _codes(codes) for name, codes in given.items()}
        if self.comment is not None and not (
            isinstance(self.comment, str)
            and re.fullmatch(r'[^\s"\d]+', self.comment)
            and self.comment != self.delimiter
        ):
            raise OptionError(
                f"comment={self.comment!r} must be a mark such as '%' or '//', not the delimiter."
            )
        if self.skip is not None and (type(self.skip) is not int or self.skip < 0):
            raise OptionError(f"skip={self.skip!r} must be a number of lines, 0 or more.")
        if row and row <= (self.skip or 0):
            raise OptionError(
                f"The header's line {row} is among the {self.skip} that are skipped. "
                "Count lines from the top of the file."
            )
        if self.names is not None:
            self.names = _names(self.names)


def _codes(given: Any) -> list[str]:
    """Spell missing-value codes as a file would."""
    codes = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, bytes) or any(
        isinstance(code, bool) or not isinstance(code, str | Real) for code in codes
    ):
        raise OptionError(
            f"missing={given!r} must be a number, a word, a list of them, or a dict of them by "
            "column. An empty list says that there are no codes."
        )
    spelt = [c.strip() if isinstance(c, str) else repr(float(c)).removesuffix(".0") for c in codes]
    return list(filter(None, spelt))


def _names(given: Any) -> list[str]:
    ordered = isinstance(given, Iterable) and not isinstance(given, str | set)
    names = list(given) if ordered else []
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise OptionError(f"names={given!r} must be a list with a name for each column.")
    names = [name.strip() for name in names]
    for name, count in Counter(names).items():
        if count > 1:
            raise OptionError(f"The names hold {name!r} more than once. Give each column its own.")
    return names


def option(name: str, value: object) -> str:
    """Spell an option with the call that takes it, since `ps.fit` reads files but takes none.

    "N" stands for a number of the user's, and `...` for a list.

    >>> print(option("decimal", ","), option("names", ...))
    ps.read(path, decimal=",") ps.read(path, names=[...])
    """
    shown = "[...]" if value is ... else value
    if isinstance(value, str | list | dict) and value != "N":
        shown = json.dumps(value, ensure_ascii=False)
    return hint(name, value, f"ps.read(path, {name}={shown})")


NAMES = option("names", ...)


def assumed_encoding(name: str) -> str:
    other, same = option("encoding", "cp1250"), option("encoding", "cp1252")
    return (
        f"The text of {name} was read as cp1252. If its letters look wrong, name its encoding, "
        + advice("as in {}. If not, {} confirms it.", other, same)
    )
