"""A settled equation as text, Unicode or LaTeX."""

from numbers import Real

from polysym.errors import OptionError, check_choice
from polysym.present.equation.expression import Line
from polysym.present.equation.printed import Printed
from polysym.present.equation.printers import EquationPrinter, Piece
from polysym.present.equation.width import width as measure
from polysym.present.names import DIALECTS, Dialect
from polysym.present.numbers import Style

ARTICLE_WIDTH = 345.0  # points
_INDENT = r"\quad"
_FEW_ROWS = 12
_PAGE_ROWS = 35
_SAFETY = 0.99  # for kerning, which the widths leave out


def as_text(printed: Printed, style: Style = "text") -> str:
    """Write one line for each group, and a line of standard errors if the form has them."""
    printer, rows = printed.printer(style), []
    comment, before, between = ("#", "  # ", " and ") if style == "text" else ("", "   for ", ", ")
    for line in printed.lines:
        row = f"{printer.left()} = " if printed.spec.response_label else ""
        beneath = ""
        for piece in printer.pieces(line.right):
            row += piece.join
            if piece.beneath:
                beneath += " " if beneath else comment
                row = row.ljust(len(beneath))
                beneath = beneath.ljust(len(row)) + piece.beneath
            row += piece.text
        if line.group:
            row += before + between.join(printer.condition(*level) for level in line.group)
        rows += [row, beneath] if beneath else [row]
    if printed.units:
        rows.append(f"{comment} {' '.join(printed.where(style))}".lstrip())
    return "\n".join(rows)


def as_latex(
    printed: Printed,
    width: float | None = ARTICLE_WIDTH,
    dialect: Dialect = "portable",
    environment: str | None = None,
) -> str:
    """Write math-mode content no wider than `width` points, or a whole `align*` environment."""
    check_choice("dialect", dialect, DIALECTS)
    if environment is not None:
        check_choice("environment", environment, ("align*",) if dialect != "mathtext" else ("",))
    if width is not None and (not isinstance(width, Real) or not width >= 50):
        raise OptionError(f"width={width!r} must be at least 50 points, or None for no breaks.")
    printer = printed.printer("latex", dialect)
    left = printer.left() if printed.spec.response_label else ""
    equals = " = " if left else ""
    sides = [printer.pieces(line.right) + _label(printer, line) for line in printed.lines]
    whole = [left + equals + _joined(side) for side in sides]
    where = [Piece(r"\ ", phrase, True) for phrase in printed.where("latex", dialect)]
    if dialect == "mathtext":
        return r";\quad ".join(whole) + "," * bool(where) + _joined(where)
    room = _SAFETY * width if width else float("inf")
    if len(sides) == 1 and not environment and measure(left + equals) + _width(sides[0]) <= room:
        if not where:
            return whole[0]
        table = [f"&{whole[0]}"]
    else:
        table = _table(left, sides, room)
    if where:  # it starts where the rows line up
        margin = 0 if table[0].startswith("&") else measure(left)
        table += _rows("&", [where[0]._replace(join=""), *where[1:]], room - margin, 0)
    rows = "\\\\\n".join(table)
    if environment:
        return f"{{\\allowdisplaybreaks\n\\begin{{align*}}\n{rows}\n\\end{{align*}}}}"
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


def latex_terms(printed: Printed) -> list[list[str]]:
    """Return each line in the pieces between which it may break, for a page that wraps them."""
    printer, lines = printed.printer("latex", "unicode"), []
    left = f"{printer.left()} = " if printed.spec.response_label else ""
    for line in printed.lines:
        first, *rest = map(_joined, _terms(printer.pieces(line.right) + _label(printer, line)))
        lines.append([left + first, *rest])
    return lines


def length_notes(printed: Printed) -> tuple[str, ...]:
    """Say so if the default LaTeX, which is one box, is taller than an article's page."""
    latex = as_latex(printed)
    rows = latex.count("\\\\\n") + 1
    if rows * (1.5 if r"\underset" in latex else 1) <= _PAGE_ROWS:
        return ()
    return (
        f"In LaTeX the equation takes {rows:,} rows, more than a page holds. "
        'latex(environment="align*") breaks across pages.',
    )


def _label(printer: EquationPrinter, line: Line) -> list[Piece]:
    return [
        Piece(r",\ ", text) if place else Piece(r" \quad ", r"\mathrm{for}\ " + text, True)
        for place, text in enumerate(printer.condition(*level) for level in line.group)
    ]


def _joined(pieces: list[Piece]) -> str:
    return "".join(
        p.join + (rf"\underset{{{p.beneath}}}{{{p.text}}}" if p.beneath else p.text) for p in pieces
    )


def _width(pieces: list[Piece]) -> float:
    return sum(measure(p.join) + max(measure(p.text), 0.9 * measure(p.beneath)) for p in pieces)


def _table(left: str, sides: list[list[Piece]], room: float) -> list[str]:
    """Line the rows up after the equals sign, unless the left side costs them too much width."""
    margin = measure(left)
    flush = [row for side in sides for row in _rows(f"&{left} = ", side, room, margin)]
    if margin > room / 4:
        return flush
    start = f"{left} &= " if left else "&"
    hanging = [row for side in sides for row in _rows(start, side, room - margin, 0)]
    return flush if left and len(hanging) > max(len(flush), _FEW_ROWS) else hanging


def _terms(pieces: list[Piece]) -> list[list[Piece]]:
    terms: list[list[Piece]] = []
    for piece in pieces:
        if piece.starts_term:
            terms.append([])
        terms[-1].append(piece)
    return terms


def _rows(start: str, pieces: list[Piece], room: float, used: float) -> list[str]:
    """Fill rows with whole terms, and break a term between its factors only if it must."""
    rows, used, indent = [start], used + measure(" = "), measure(_INDENT)
    for term in _terms(pieces):
        for part in [term] if indent + _width(term) <= room else [[piece] for piece in term]:
            text, size = _joined(part), _width(part)
            if used + size > room:
                if part[0].join.startswith(r"\,"):
                    text, size = r" \cdot " + text[2:], size + measure(r" \cdot ")
                rows.append(f"&{_INDENT} ")
                text, used = text.lstrip(), indent
            rows[-1] += text
            used += size
    return [row + " " for row in rows[:-1]] + rows[-1:]
