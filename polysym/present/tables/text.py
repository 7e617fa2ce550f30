"""A grid in characters of one width: plain text and Markdown."""

import re
import textwrap
import unicodedata
from collections.abc import Callable

from polysym.present.equation.expression import LETTERS
from polysym.present.names import one_line
from polysym.present.tables.grid import Cell, Grid, at_point, runs

LINE = 88  # characters, for sentences

_EM_SPACE = "\u2003"  # which Markdown does not strip
_MARKUP = re.compile(
    r"""[\\`*\[\]<>|$&~^{}#@!]
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is no emphasis
    | :(?=\S) | (?<=www)\.          # addresses and emoji
    | -(?=-) | ^[-+=:%(](?![0-9]) | ^\((?=\w+\)\s)   # dashes, and the start of a list""",
    re.VERBOSE | re.IGNORECASE,
)
# Windows writes redirected text in cp1252, which has ² and ³, but no other power and none of these.
_SIGNS = str.maketrans(
    {
        "≤": "<=",
        "≥": ">=",
        "≠": "!=",
        "χ": "chi",
        **dict(zip("−₀₁₂₃₄₅₆₇₈₉", "-0123456789", strict=True)),
    }
    | {letter: word for word, letter in LETTERS.items()}
)
# Ours, unlike those of a level ≥65, of CO₂, or of a column named β.
_OUR_SIGNS = re.compile(r"−| [≤≥≠] |[₀-₉]+\(|χ(?=²)|(?<= are written )[α-ω, andf]+")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOWERED = str.maketrans(_RAISED, "0123456789-")


def printable(*texts: str) -> list[str]:
    """Spell our mathematics so that Windows can print it, with powers all in one style.

    >>> printable("x²", "[x ≥ 0]"), printable("x²", "x⁴")
    (['x²', '[x >= 0]'], ['x^2', 'x^4'])
    """
    spelt = [_OUR_SIGNS.sub(lambda sign: sign[0].translate(_SIGNS), text) for text in texts]
    if not re.search("[⁰⁴-⁹⁻]", "".join(spelt)):
        return spelt
    return [re.sub(f"[{_RAISED}]+", r"^\g<0>", text).translate(_LOWERED) for text in spelt]


def as_text(grid: Grid) -> str:
    """Write the caption, the table between rules, and the notes."""
    header, *rows = _aligned(grid, lambda cells: printable(*(cell.text for cell in cells)), "  ")
    widths = list(map(columns_taken, header))
    lines = []
    for tier in grid.spans:
        titles, rules = [], []
        for cell, span in runs(tier):
            room = sum(widths[j] + 2 for j in span) - 2
            titles.append(_centred(printable(cell.text)[0], room))
            rules.append(("-" if cell.text else " ") * room)
        lines += [titles, rules]
    rule = "-" * (sum(widths) + 2 * len(widths) - 2)
    lines += [list(header), [rule]] if any(cell.text for cell in grid.header) else []
    for section in grid.sections:
        lines += [*map(list, rows[: len(section)]), [rule]]
        rows = rows[len(section) :]
    if grid.sections and not grid.notes:
        lines.pop()
    table = ["  ".join(line).rstrip() for line in lines]
    caption, notes = (
        [wrapped(said)] if said else [] for said in (grid.caption, " ".join(grid.notes))
    )
    return "\n".join([*caption, *table, *notes])


def as_markdown(grid: Grid) -> str:
    """Write a pipe table, with its caption above and its notes beneath."""
    grid = grid.without_spans()
    header, *rows = _aligned(
        grid, lambda cells: [markdown_text(c.pretty) for c in cells], _EM_SPACE, least=3
    )
    dashes = ["-" * (columns_taken(title) - 1) for title in header]
    rule = [f"{line}:" if grid.is_numeric(j) else f":{line}" for j, line in enumerate(dashes)]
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
        printable(one_line(text))[0],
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


def _centred(text: str, width: int) -> str:
    spare = max(width - columns_taken(text), 0)
    return " " * (spare // 2) + text + " " * (spare - spare // 2)


def _aligned(
    grid: Grid, write: Callable[[list[Cell]], list[str]], indent: str, least: int = 0
) -> list[tuple[str, ...]]:
    """Return the header and the rows, with each column's cells padded to one width."""
    columns = []
    for j, title in enumerate(grid.header):
        cells = [title, *(row[j] for row in grid.rows)]
        texts = [indent * (c.role == "level") + t for c, t in zip(cells, write(cells), strict=True)]
        halves = {i: at_point(texts[i].lstrip("\\")) for i, c in enumerate(cells) if c.is_number}
        after = max((len(tail) for _, tail in halves.values()), default=0)
        for i, (_, tail) in halves.items():
            texts[i] += " " * (after - len(tail))
        block = max((len(texts[i]) for i in halves), default=0)
        # A category's heading may run on past its column, unless pipes have to line up.
        held = (t for c, t in zip(cells, texts, strict=True) if least or c.role != "heading")
        shares = (
            -(-columns_taken(printable(cell.text)[0]) // len(span))
            for tier in grid.spans
            for cell, span in runs(tier)
            if j in span
        )
        width = max(least, *map(columns_taken, held), *shares)
        if not grid.is_numeric(j):
            columns.append([text + " " * (width - columns_taken(text)) for text in texts])
        else:
            lined = (text.rjust(block) if i in halves else text for i, text in enumerate(texts))
            columns.append([_centred(text, width) for text in lined])
    return list(zip(*columns, strict=True)) or [()]
