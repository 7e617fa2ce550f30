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


def as_html(grid: Grid, label: str | None = None) -> str:
    columns = range(len(grid.header))
    margins = [_margin(grid.header[j], grid.column(j)) for j in columns]
    sides = [
        "left" if not grid.is_numeric(j) else "center" if margins[j] else "right" for j in columns
    ]

    def row_html(row: Row, scope: str = "row", rule: str = "") -> str:
        cells = []
        for j, cell in enumerate(row):
            heads = scope == "col" or j < grid.stubs
            tag, attribute = ("th", f' scope="{scope}"') if heads else ("td", "")
            pointed = cell.is_number and margins[j]
            style = f"padding:0.2em 0.6em;text-align:{'left' if pointed else sides[j]}{rule}"
            style += ";font-weight:normal" if heads and scope == "row" else ""
            style += ";white-space:nowrap" if cell.is_number or len(cell.pretty) < 30 else ""
            content = _indented(cell, margins[j]) if pointed else escape(cell.pretty)
            cells.append(f'<{tag}{attribute} style="{style}">{content}</{tag}>')
        return f'<tr style="background:none">{"".join(cells)}</tr>'

    anchor = f' id="{escape(label)}"' if label else ""
    lines = [
        f'<div class="{NOT_MATH}" style="overflow-x:auto">',
        f'<table{anchor} style="{_TABLE}">',
    ]
    if grid.caption:
        style = "caption-side:top;text-align:left;padding:0.3em 0;color:inherit"
        style += ";white-space:nowrap" if len(grid.caption) < 60 else ""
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


def _margin(title: Cell, cells: list[Cell]) -> float:
    """Return how many digits' widths into a column its points lie, or 0 if it has none."""
    halves = [at_point(cell.pretty) for cell in cells if cell.is_number]
    if not any(tail for _, tail in halves):
        return 0.0
    before = max(_digits(head) + 1.4 * len(_sign(head)) for head, _ in halves)
    after = max(len(tail) - 0.5 for _, tail in halves)
    widest = max(0.9 * len(cell.pretty) for cell in [title, *cells] if not cell.is_number)
    return before + max(widest - before - after, 0) / 2


def _indented(cell: Cell, margin: float) -> str:
    """Put the sign in a box that brings the point to the margin: all digits are 1ch wide."""
    sign = _sign(cell.pretty)
    room = margin - _digits(at_point(cell.pretty)[0])
    style = f"display:inline-block;text-align:right;min-width:{room:.3g}ch"
    return f'<span style="{style}">{escape(sign)}</span>{escape(cell.pretty[len(sign) :])}'


def _sign(text: str) -> str:
    return text[: len(text) - len(text.lstrip("(<−"))]


def _digits(head: str) -> float:
    return sum(map(str.isdigit, head)) + 0.45 * head.count(",")
