"""The few choices that settle what a file leaves open."""

from dataclasses import dataclass

from polysym.errors import OptionError, check_choice

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class Options:
    """See `open_table`. None always means: find it in the file."""

    decimal: str | None = None
    dayfirst: bool | None = None
    header_row: int | None = None
    totals: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, [".", ","])
        if self.totals is not None:
            check_choice("totals", self.totals, ["drop", "keep"])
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


def option(name: str, value: object) -> str:
    """Spell an option with the call that takes it, since `ps.fit` reads files but takes none.

    >>> print(option("decimal", ","))
    ps.read(path, decimal=",")
    """
    shown = f'"{value}"' if isinstance(value, str) and value != "N" else value
    return f"ps.read(path, {name}={shown})"
