"""A panel as a table in Word's own XML, which pandoc passes through.

pandoc's tables have no rules between sections, no indents and no way to stay on one page.
Lengths are in points until they are written, in twentieths of one.
"""

from xml.sax.saxutils import escape

from polysym.present.tables.grid import Cell, Row, at_point, runs, stay_together
from polysym.present.tables.panels import Panel

_MARGIN = 2.0  # on each side of a cell's text
_GUTTER = 22.0  # the most that is added to a column, where there is room
_OVERHANG = 20.0
_PAGE_ROWS = 48
_RAISED = '<w:vertAlign w:val="superscript"/>'
_UNDERLINE = '<w:pBdr><w:bottom w:val="single" w:sz="4" w:space="2"/></w:pBdr>'
# A long name runs on beside the error beneath it.
_MERGED, _CONTINUED = '<w:vMerge w:val="restart"/>', "<w:vMerge/>"
# Times' advances, in ems.
_ADVANCES = {**dict.fromkeys("()[]*", 0.333), "−": 0.564, "<": 0.564, ",": 0.25, ".": 0.25}


def table_xml(panel: Panel, width: float) -> str:
    grid, size = panel.grid, panel.size.points
    needed = [each * panel.size.scale for each in panel.widths]
    spare = (width - sum(needed)) / len(needed)
    # A table that is nearly as wide as the text looks best at just that width.
    widths = [each + (spare if spare < 2 * _GUTTER else _GUTTER) for each in needed]
    columns = range(len(widths))
    numeric = [grid.is_numeric(j) for j in columns]
    points = [_point(grid.column(j), widths[j] - 2 * _MARGIN, size) for j in columns]

    def cell_xml(
        cell: Cell, span: range, rules: dict[str, int], keep: bool, merge: str = "", line: str = ""
    ) -> str:
        j, left, right = span.start, size * (cell.role == "level"), 0.0
        side = "center" if line or (numeric[j] and j >= grid.stubs) else "left"
        if cell.is_figure:  # it may overhang in a wider font, but never wraps
            left = right = -_OVERHANG
            side = "center"
        if cell.is_number:
            side, left = "left", points[j] - size * _ems(at_point(cell.pretty)[0])
        borders = "".join(f'<w:{edge} w:val="single" w:sz="{n}"/>' for edge, n in rules.items())
        italic = "<w:i/>" * (len(cell.math) == 1 and cell.math.isalpha())
        font = f'{italic}<w:sz w:val="{2 * size:.0f}"/>'
        plain = cell.pretty.rstrip("*") if cell.is_figure else cell.pretty
        texts = {font: plain, font + _RAISED: cell.pretty[len(plain) :]}
        written = "".join(
            f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'
            for style, text in texts.items()
            if text
        )
        above, below = 40 * (merge != _CONTINUED), 40 * ("bottom" in rules)
        return (
            f'<w:tc><w:tcPr><w:tcW w:w="{20 * sum(widths[k] for k in span):.0f}" w:type="dxa"/>'
            f'<w:gridSpan w:val="{len(span)}"/>{merge * (j == 0)}'
            f"<w:tcBorders>{borders}</w:tcBorders></w:tcPr>"
            f'<w:p><w:pPr><w:pStyle w:val="Compact"/>{"<w:keepNext/>" * keep}{line}'
            f'<w:spacing w:before="{above}" w:after="{below}"/>'
            f'<w:ind w:left="{20 * left:.0f}" w:right="{20 * right:.0f}"/><w:jc w:val="{side}"/>'
            f"<w:rPr>{font}</w:rPr></w:pPr>{written}</w:p></w:tc>"
        )

    def cell_spans(row: Row) -> list[tuple[Cell, range]]:
        if row[0].role == "heading":
            return [(row[0], columns)]
        return [(cell, range(j, j + 1)) for j, cell in enumerate(row)]

    lines: list[str] = []
    for tier in (*grid.spans, grid.header):
        top, is_last = {} if lines else {"top": 8}, tier is grid.header
        rules = top | ({"bottom": 4} if is_last else {})
        cells = (
            cell_xml(cell, span, rules, True, line=_UNDERLINE * (bool(cell.text) and not is_last))
            for cell, span in (cell_spans(tier) if is_last else runs(tier))
        )
        lines.append(f"<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>{''.join(cells)}</w:tr>")
    is_short, sections = len(grid.rows) <= _PAGE_ROWS * 10 / size, grid.sections
    for place, rows in enumerate(sections):
        for row, following in zip(rows, (*rows[1:], None), strict=True):
            rule = {} if following else {"bottom": 8 if rows is sections[-1] else 4}
            keep = is_short or place > 0 or not following or stay_together(row, following)
            merge = _MERGED if following and following[0].role == "beneath" else ""
            merge = _CONTINUED if row[0].role == "beneath" else merge
            cells = (cell_xml(cell, span, rule, keep, merge) for cell, span in cell_spans(row))
            lines.append(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(cells)}</w:tr>")
    margins = "".join(f'<w:{e} w:w="{20 * _MARGIN:.0f}" w:type="dxa"/>' for e in ("left", "right"))
    ruler = "".join(f'<w:gridCol w:w="{20 * each:.0f}"/>' for each in widths)
    return (
        '<w:tbl><w:tblPr><w:tblStyle w:val="Table"/>'
        f'<w:tblW w:w="{20 * sum(widths):.0f}" w:type="dxa"/><w:tblLayout w:type="fixed"/>'
        f'<w:tblCellMar>{margins}</w:tblCellMar><w:tblLook w:val="0000"/></w:tblPr>'
        f"<w:tblGrid>{ruler}</w:tblGrid>{''.join(lines)}</w:tbl>"
    )


def _point(cells: list[Cell], width: float, size: float) -> float:
    """Return how far into a column its points lie, to centre its numbers."""
    halves = [at_point(cell.pretty) for cell in cells if cell.is_number] or [("", "")]
    before, after = (size * max(map(_ems, side)) for side in zip(*halves, strict=True))
    return before + max(width - before - after, 0) / 2


def _ems(text: str) -> float:
    return sum(_ADVANCES.get(char, 0.5) for char in text)
