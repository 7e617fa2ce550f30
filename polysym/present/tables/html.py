"""A grid as an HTML table. Styles are inline and name no colour, so it suits any page or theme."""

from html import escape

from polysym.present.names import one_line
from polysym.present.tables.grid import Cell, Grid, Row, at_point

# Notebooks run MathJax over their output, and would read a name with two dollar signs as LaTeX.
NOT_MATH = "tex2jax_ignore mathjax_ignore"

_TABLE = (
    "border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;margin:0.5em 0;"
    "width:auto;table-layout:auto;color:inherit;font-size:inherit;font-variant-numeric:tabular-nums"
)
_NARROW = {
    ".": 0.34,
    ",": 0.34,
    ")": 0.42,
    "×": 0.86,
    "*": 0.52,
    **dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", 0.44),
}
_DIGIT = 0.64  # em. These widths are those of a wide typeface, so they serve for any.


def as_html(grid: Grid, label: str | None = None) -> str:
    columns = range(len(grid.header))
    sides = ["right" if grid.is_numeric(j) else "left" for j in columns]
    tails = [max(map(_tail_width, grid.column(j)), default=0.0) for j in columns]

    def row_html(row: Row, scope: str = "row", rule: str = "") -> str:
        cells = []
        for j, cell in enumerate(row):
            heads = scope == "col" or j < grid.stubs
            tag, attribute = ("th", f' scope="{scope}"') if heads else ("td", "")
            side = sides[j]
            if side == "right" and not cell.is_number and tails[j]:
                side = "center"
            style = f"padding:0.2em 0.6em;text-align:{side}{rule}"
            style += ";font-weight:normal" if heads and scope == "row" else ""
            style += ";white-space:nowrap" if cell.is_number or len(cell.pretty) < 30 else ""
            cells.append(f'<{tag}{attribute} style="{style}">{_content(cell, tails[j])}</{tag}>')
        return f'<tr style="background:none">{"".join(cells)}</tr>'

    anchor = f' id="{escape(label)}"' if label else ""
    lines = [
        f'<div class="{NOT_MATH}" style="overflow-x:auto">',
        f'<table{anchor} style="{_TABLE}">',
    ]
    if grid.caption:
        style = "caption-side:top;text-align:left;padding:0.3em 0;color:inherit"
        lines.append(f'<caption style="{style}">{html_text(grid.caption)}</caption>')
    if any(cell.pretty for cell in grid.header):
        lines.append(f"<thead>{row_html(grid.header, 'col', ';border-bottom:1px solid')}</thead>")
    lines += ["<tbody>", *map(row_html, grid.body)]
    lines += [row_html(row, rule=";border-top:1px solid") for row in grid.footer[:1]]
    lines += [*map(row_html, grid.footer[1:]), "</tbody>", "</table>"]
    if grid.notes:
        style = "font-size:0.88em;margin:0.3em 0 0.8em;max-width:52em"
        lines.append(f'<p style="{style}">{html_text(" ".join(grid.notes))}</p>')
    return "\n".join([*lines, "</div>"])


def html_text(text: str) -> str:
    return escape(one_line(text))


def _content(cell: Cell, tail_width: float) -> str:
    """Give every number's fraction the same width, so that the points line up in one cell."""
    if not cell.is_number or not tail_width:
        return escape(cell.pretty)
    head, tail = map(escape, at_point(cell.pretty))
    style = f"display:inline-block;text-align:left;min-width:{tail_width:.2f}em"
    return f'{head}<span style="{style}">{tail}</span>'


def _tail_width(cell: Cell) -> float:
    tail = at_point(cell.pretty)[1] if cell.is_number else ""
    return sum(_NARROW.get(char, _DIGIT) for char in tail)
