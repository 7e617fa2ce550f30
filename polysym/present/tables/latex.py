"""A grid as LaTeX that fits the page, with booktabs and amsmath alone."""

import re
import unicodedata

from polysym.present.equation.width import width as math_width
from polysym.present.names import Dialect, latex_text
from polysym.present.tables import panels
from polysym.present.tables.grid import Cell, Grid, Row, runs
from polysym.present.tables.panels import INDENT, MARKS, Panel, cell_width

ARTICLE_HEIGHT = 540  # points, of the 550 on an article's page
_LONGEST_WORD = 140.0


def as_latex(
    grid: Grid,
    width: float,
    dialect: Dialect = "portable",
    label: str | None = None,
    *,
    height: float = ARTICLE_HEIGHT,
    floating: bool = True,
) -> str:
    """Write a `table` for each page of each panel. Unless `floating`, one alone stays in place."""
    said = " ".join(grid.notes)
    caption = prose(grid.caption)
    height -= 12 * panels.lines(grid.caption, width - 45) + 16

    def depth(share: float) -> float:
        return 9.5 * panels.lines(said, share * width / 0.85) + 4 if said else 0.0

    parts = []
    for panel in (split := panels.panels(grid, width, height - depth(0.7))):
        # Widths err on the wide side, and a note wider than its table would stretch it.
        share = max(0.2, 0.94 * min(1, panel.span() * panel.size.scale / width))
        # A box cannot break across pages, so very long notes follow the table instead.
        boxed = panel is split[-1] and depth(share) < height / 2
        parts += [(panel, page) for page in panels.pages(panel, height, depth(share) * boxed)]
    written, notes = [], prose(said, min(_LONGEST_WORD, share * width))
    for place, (panel, page) in enumerate(parts):
        lines = [r"\centering"]
        if place and (caption or label):
            lines.append(r"\tablename~\thetable\ (continued)\par\smallskip")
        elif caption or label:
            lines.append(rf"\caption{{{caption}}}" + (rf"\label{{{label}}}" if label else ""))
            lines.append(r"\smallskip")
        lines.append(
            rf"{panel.size.command}\setlength{{\tabcolsep}}{{{panel.size.gutter / 2:g}pt}}"
        )
        lines += _tabular(page, panel, notes * (boxed and place == len(parts) - 1), share)
        table = "\n".join(lines)
        # A full page that stayed in its place would leave the rest of the one before it empty.
        floats = floating or len(parts) > len(split)
        floated = f"\\begin{{table}}[!htbp]\n{table}\n\\end{{table}}"
        written.append(floated if floats else in_place("table", table))
        if floats and place % 12 == 11:
            written.append(r"\clearpage")  # LaTeX holds only so many floats
    if notes and not boxed:
        written.append(rf"{{\footnotesize\raggedright {notes}\par}}")
    return in_dialect("\n\n".join(written), dialect)


def prose(text: str, room: float = _LONGEST_WORD) -> str:
    """Escape running text for the Unicode dialect, and let words wider than `room` break."""
    return " ".join(
        r"\allowbreak{}".join(latex_text(piece, "unicode") for piece in panels.pieces(word, room))
        for word in unicodedata.normalize("NFC", text).split()
    )


def in_dialect(latex: str, dialect: Dialect) -> str:
    """Respell for pdflatex the characters that it lacks, all of which stand in text mode."""
    if dialect == "unicode":
        return latex
    return re.sub(r"[^\x00-\x7f]", lambda found: latex_text(found[0]), latex)


def _text(cell: Cell, width: float, side: str, anchor: str = "t") -> str:
    """Write a cell, wrapped if it is wider than its room."""
    text = f"${cell.math}$" if cell.math else latex_text(cell.pretty, "unicode")
    is_level = cell.role == "level"
    if not cell.is_figure and cell_width(cell) > width:
        width -= INDENT * is_level
        text = prose(cell.pretty, width - 1)
        text = rf"\parbox[{anchor}]{{{width / 10:.2f}em}}{{{side}\strut {text}\strut}}"
    return r"\quad " * is_level + text


def _tabular(grid: Grid, panel: Panel, notes: str, share: float) -> list[str]:
    widths, columns = panel.widths, range(len(panel.widths))
    numeric = [panel.grid.is_numeric(j) for j in columns]
    sides = [panels.sides(panel.grid.column(j)) for j in columns]
    for (covering, after), width in zip(sides, widths, strict=True):
        # Centre the numbers under a heading that is wider than they are.
        covering["0"] += int((width - after - math_width("".join(covering.elements()))) / 10)
    # Whole numbers go right, and numbers with points are pushed into line from the left.
    lined = [any(cell.is_number for cell in panel.grid.column(j)) for j in columns]
    kinds = ["l" if sides[j][1] or not numeric[j] else "r" if lined[j] else "c" for j in columns]

    def across(span: range, kind: str, text: str) -> str:
        edge, end = "@{}" * (span.start == 0), "@{}" * (span.stop == len(widths))
        return rf"\multicolumn{{{len(span)}}}{{{edge}{kind}{end}}}{{{text}}}"

    def write(cell: Cell, j: int, anchor: str) -> str:
        covering, pointed = sides[j]
        text = _text(cell, widths[j], r"\centering" if numeric[j] else r"\raggedright", anchor)
        if cell.is_number:
            lacking = covering - panels.marks(cell)
            missing = "".join(mark * lacking[mark] for mark in MARKS) if pointed else ""
            return rf"\phantom{{${missing}$}}{text}" if missing else text
        return across(range(j, j + 1), "c", text) if pointed and text else text

    def written(row: Row, following: Row | None = None, anchor: str = "t") -> str:
        if row[0].role == "heading":
            return across(columns, "l", _text(row[0], panel.span(), r"\raggedright")) + r" \\"
        first = write(row[0], 0, anchor)
        if following and following[0].role == "beneath" and r"\parbox" in first:
            # The name's second line may stand beside the error.
            first = (
                rf"\raisebox{{0pt}}[\height][\dimexpr\depth-\normalbaselineskip\relax]{{{first}}}"
            )
        cells = [first, *(write(row[j], j, anchor) for j in columns[1:])]
        ends = following and row[0].role == "beneath" and following[0].role != "beneath"
        return " & ".join(cells).strip() + (r" \\[2pt]" if ends else r" \\")

    lines = [rf"\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}", r"\toprule"]
    for tier in grid.spans:
        spans = runs(tier)
        texts = (across(js, "c", _text(c, panel.span(js), r"\centering", "b")) for c, js in spans)
        trims = {js: "l" + "r" * (js.stop < len(widths)) for cell, js in spans if cell.text}
        rules = (rf"\cmidrule({trim}){{{js.start + 1}-{js.stop}}}" for js, trim in trims.items())
        lines += [" & ".join(texts) + r" \\", "".join(rules)]
    lines.append(written(grid.header, anchor="b"))
    if grid != panel.grid:  # a row of no height gives every page the same columns
        struts = " & ".join(rf"\hspace*{{{width / 10:.2f}em}}" for width in widths)
        lines.append(rf"{struts} \\[-\normalbaselineskip]")
    for rows in grid.sections:
        lines += [r"\midrule", *map(written, rows, (*rows[1:], None))]
    lines.append(r"\bottomrule")
    if notes:  # as a row, so that they start where the rules do
        box = rf"\parbox[t]{{{share:.2f}\linewidth}}{{\footnotesize\raggedright\strut {notes}}}"
        lines.append(across(columns, "l", box))
    return [*lines, r"\end{tabular}"]


def in_place(kind: str, content: str) -> str:
    """Box a table or figure so that it keeps its numbered caption and does not float."""
    begin = rf"\begin{{minipage}}{{\linewidth}}\expandafter\def\csname @captype\endcsname{{{kind}}}"
    return f"\\begin{{center}}\n{begin}\n{content}\n\\end{{minipage}}\n\\end{{center}}"
