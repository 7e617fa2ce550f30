"""A grid as an HTML table. Styles are inline and name no colour, so it suits any page or theme."""

from html import escape

from polysym.present.names import one_line
from polysym.present.tables.grid import Cell, Grid, Row, at_point, runs

# Notebooks run MathJax over their output, and would read a name with two dollar signs as LaTeX.
NOT_MATH = "tex2jax_ignore mathjax_ignore"

_TABLE = (
    "border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;margin:0.5em 0;"
    "width:auto;table-layout:auto;color:inherit;font-size:inherit;font-variant-numeric:tabular-nums"
)


def as_html(grid: Grid, label: str | None = None) -> str:
    columns = range(len(grid.header))
    numeric = [grid.is_numeric(j) for j in columns]
    halves = [_halves(grid.column(j)) for j in columns]

    def cell_html(cell: Cell, span: range, scope: str, style: str) -> str:
        j = span.start
        heads = scope != "row" or j < grid.stubs
        tag, attributes = ("th", f' scope="{scope}"') if heads else ("td", "")
        attributes += f' colspan="{len(span)}"' * (len(span) > 1)
        centred = scope == "colgroup" or (numeric[j] and cell.role != "heading")
        style = f"text-align:{'center' if centred else 'left'};font-weight:normal;{style}"
        style += ";padding-left:1.6em" * (cell.role == "level")
        style += ";font-style:italic" * (len(cell.math) == 1 and scope == "col")
        style += ";white-space:nowrap" if cell.is_number or len(cell.pretty) < 40 else ""
        content = _pointed(cell, *halves[j]) if cell.is_number else escape(cell.pretty)
        if scope == "colgroup" and content:  # a gap parts its rule from its neighbour's
            content = f'<div style="border-bottom:1px solid;padding-bottom:0.2em">{content}</div>'
        return f'<{tag}{attributes} style="{style}">{content}</{tag}>'

    def row_html(row: Row, scope: str = "row", rule: str = "") -> str:
        cells = [(cell, range(j, j + 1)) for j, cell in enumerate(row)]
        if scope == "colgroup":
            cells = runs(row)
        elif row and row[0].role == "heading":
            cells = [(row[0], columns)]
        above = "0" if row and row[0].role == "beneath" else "0.25em"
        style = f"padding:{above} 0.6em {'0' if scope == 'colgroup' else '0.1em'}{rule}"
        written = "".join(cell_html(cell, span, scope, style) for cell, span in cells)
        return f'<tr style="background:none">{written}</tr>'

    anchor = f' id="{escape(label)}"' if label else ""
    lines = [
        f'<div class="{NOT_MATH}" style="overflow-x:auto"><div style="display:table">',
        f'<table{anchor} style="{_TABLE}">',
    ]
    if grid.caption:
        style = "caption-side:top;text-align:left;padding:0.3em 0;color:inherit"
        style += ";white-space:nowrap" if len(grid.caption) < 60 else ""
        lines.append(f'<caption style="{style}">{html_text(grid.caption)}</caption>')
    if any(cell.pretty for cell in grid.header):
        head = [row_html(tier, "colgroup") for tier in grid.spans]
        head.append(row_html(grid.header, "col", ";border-bottom:1px solid"))
        lines.append(f"<thead>{''.join(head)}</thead>")
    lines.append("<tbody>")
    for place, (first, *rest) in enumerate(grid.sections):
        lines += [row_html(first, rule=";border-top:1px solid" * bool(place)), *map(row_html, rest)]
    lines += ["</tbody>", "</table>"]
    if grid.notes:  # as wide as the table, which they must not widen
        style = "font-size:0.88em;margin:0.3em 0 0.8em;width:26em;min-width:100%"
        lines.append(f'<p style="{style}">{html_text(" ".join(grid.notes))}</p>')
    return "\n".join([*lines, "</div></div>"])


def html_text(text: str) -> str:
    return escape(one_line(text))


def _halves(cells: list[Cell]) -> tuple[float, float]:
    """Return how many digits' widths a column's numbers need before their points, and after."""
    halves = [at_point(cell.pretty) for cell in cells if cell.is_number] or [("", "")]
    before = max(_digits(head) + 1.4 * len(_sign(head)) for head, _ in halves)
    return before, max(
        len(tail) - 0.4 * ("." in tail) - 0.1 * tail.count("*") for _, tail in halves
    )


def _pointed(cell: Cell, before: float, after: float) -> str:
    """Box a number as its whole column is, with its sign in a box that lines up the point."""
    sign = _sign(cell.pretty)
    room = before - _digits(at_point(cell.pretty)[0])  # all digits are 1ch wide
    inner = f'<span style="display:inline-block;text-align:right;width:{room:.3g}ch">'
    outer = f'<span style="display:inline-block;text-align:left;width:{before + after:.3g}ch">'
    return f"{outer}{inner}{escape(sign)}</span>{escape(cell.pretty[len(sign) :])}</span>"


def _sign(text: str) -> str:
    return text[: len(text) - len(text.lstrip("(<−"))]


def _digits(head: str) -> float:
    return sum(map(str.isdigit, head)) + 0.45 * head.count(",")
