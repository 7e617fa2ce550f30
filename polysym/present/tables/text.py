"""A grid in characters of one width: plain text and Markdown."""

import re
import textwrap
import unicodedata
from collections.abc import Callable

from polysym.present.names import one_line
from polysym.present.tables.grid import Cell, Grid, at_point

LINE = 88  # characters, for sentences

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|$&~^{}#@!]
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is no emphasis
    | :(?=\S) | (?<=www)\.          # addresses and emoji
    | -(?=-) | ^[-+=:%(](?![0-9]) | ^\((?=\w+\)\s)   # dashes, and the start of a list""",
    re.VERBOSE | re.IGNORECASE,
)


def as_text(grid: Grid) -> str:
    """Write the caption, the table between rules, and the notes."""
    header, *rows = ["  ".join(row).rstrip() for row in _aligned(grid, lambda cell: cell.text)]
    rule = "-" * max(map(columns_taken, [header, *rows]))
    body, footer = rows[: len(grid.body)], rows[len(grid.body) :]
    lines = [wrapped(grid.caption)] if grid.caption else []
    lines += [header, rule] if header else []
    lines += body + ([rule, *footer] if footer else [])
    lines += [rule, wrapped(" ".join(grid.notes))] if grid.notes else []
    return "\n".join(lines)


def as_markdown(grid: Grid) -> str:
    """Write a pipe table, with its caption above and its notes beneath."""
    header, *rows = _aligned(grid, lambda cell: markdown_text(cell.pretty), least=3)
    rule = [
        "-" * (columns_taken(title) - 1) + ":"
        if grid.is_numeric(j)
        else ":" + "-" * (columns_taken(title) - 1)
        for j, title in enumerate(header)
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    caption = f"**{markdown_text(grid.caption)}**" if grid.caption.strip() else ""
    return "\n\n".join(filter(None, [caption, table, markdown_text(" ".join(grid.notes))]))


def markdown_text(text: str) -> str:
    r"""Escape all that CommonMark, GitHub or pandoc would read as markup.

    >>> print(markdown_text("<b> 50% of body_mass | $x$"))
    \<b\> 50% of body_mass \| \$x\$
    """
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    return re.sub(r"^([0-9]+|[a-z]|[ivxlcdm]+)([.)] )", r"\1\\\2", escaped, flags=re.IGNORECASE)


def wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        LINE,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def columns_taken(text: str) -> int:
    """Return the width in a terminal, where 温 takes two columns and an accent none."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(bool(unicodedata.combining(char)) for char in text)


def _aligned(grid: Grid, write: Callable[[Cell], str], least: int = 0) -> list[tuple[str, ...]]:
    """Return the header and the rows, with each column's cells padded to one width."""
    columns = []
    for j, title in enumerate(grid.header):
        cells = [title, *grid.column(j)]
        texts = [write(cell) for cell in cells]
        tails = {
            i: len(at_point(texts[i].lstrip("\\"))[1]) for i, c in enumerate(cells) if c.is_number
        }
        longest = max(tails.values(), default=0)
        for i, tail in tails.items():
            texts[i] += " " * (longest - tail)
        width = max(least, *map(columns_taken, texts))
        spaces = [" " * (width - columns_taken(text)) for text in texts]
        columns.append([s + t if tails else t + s for s, t in zip(spaces, texts, strict=True)])
    return list(zip(*columns, strict=True)) or [()]
