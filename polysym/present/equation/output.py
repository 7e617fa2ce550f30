"""A settled equation as text, Unicode or LaTeX."""

import math
from numbers import Real
from typing import NamedTuple

from polysym.errors import OptionError, check_choice
from polysym.present.equation.expression import Cases
from polysym.present.equation.printed import Printed
from polysym.present.equation.printers import EquationPrinter, Piece
from polysym.present.equation.width import width as measure
from polysym.present.names import DIALECTS, Dialect
from polysym.present.numbers import Style

ARTICLE_WIDTH = 345.0  # points
_PAGE_WIDTH = 380  # of a web page, in the same points
_BRACE = 12
_INDENT = r"\quad"
_FEW_ROWS = 12
_PAGE_ROWS = 35
_SAFETY = 0.99  # for kerning, which the widths leave out


class Row(NamedTuple):
    pieces: list[Piece]
    conditions: list[str]  # the stretch and the group for which it holds


Statement = tuple[str, list[Row]]  # a left side and its right side, which is cases if several rows


def statements(printed: Printed, printer: EquationPrinter) -> list[Statement]:
    """Return each line of an equation, and then the cases that those only name."""

    def rows(cases: Cases, levels: list[str]) -> list[Row]:
        return [
            Row(printer.pieces(right), [*(printer.bounds(*own) for own in bounds), *levels])
            for right, bounds in cases.rows()
        ]

    left, found = printer.left() if printed.spec.response_label else "", []
    named = dict(printer.symbols) if printed.defines else {}
    for right, group in printed.lines:
        levels = [printer.condition(*level) for level in group]
        if right.is_Mul and len(right.args) == 2 and right.args[1] in named:
            found.append((left, rows(right.args[1], levels)))
            del named[right.args[1]]
        else:
            found.append((left, [Row(printer.pieces(right), levels)]))
    return found + list({printer.write(cases): rows(cases, []) for cases in named}.items())


def as_text(printed: Printed, style: Style = "text") -> str:
    """Write a line for each group or case, and one of standard errors if the form has them."""
    printer, lines = printed.printer(style), []
    comment, before, between = ("#", "  # ", " and ") if style == "text" else ("", "   for ", ", ")
    for left, rows in statements(printed, printer):
        start, written, beneath = f"{left} = " * bool(left), list[str](), ""
        for brace, (pieces, _) in zip(_brace(len(rows)), rows, strict=True):
            row = (" " * len(start) if written else start) + brace
            for piece in pieces:
                row += piece.join
                if piece.beneath:
                    beneath += " " if beneath else comment
                    row = row.ljust(len(beneath))
                    beneath = beneath.ljust(len(row)) + piece.beneath
                row += piece.text
            written.append(row)
        for row, (_, conditions) in zip(written, rows, strict=True):
            label = before + between.join(conditions)
            lines.append(row.ljust(max(map(len, written))) + label if conditions else row)
        lines += [beneath] * bool(beneath)
    if printed.units:
        lines.append(f"{comment} {' '.join(printed.where(style))}".lstrip())
    return "\n".join(lines)


def _brace(rows: int) -> list[str]:
    sides = ["⎨ " if row == rows // 2 else "⎪ " for row in range(1, rows - 1)]
    return ["⎧ ", *sides, "⎩ "] if rows > 1 else [""]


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
    said = statements(printed, printer)
    where = [Piece(r"\ ", phrase, True) for phrase in printed.where("latex", dialect)]
    whole = [_equals(left) + _joined(_labelled(row)) for left, rows in said for row in rows]
    if dialect == "mathtext":  # which has no cases
        return r";\quad ".join(whole) + "," * bool(where) + _joined(where)
    room, (left, cases) = _SAFETY * width if width else float("inf"), said[0]
    alone = len(said) == 1 and not environment
    if alone and cases[1:]:
        whole[0] = _equals(left) + _cases(cases, room - measure(_equals(left)))
    if alone and (cases[1:] or measure(_equals(left)) + _width(_labelled(cases[0])) <= room):
        if not where:
            return whole[0]
        table = [f"&{whole[0]}"]
    else:
        table = _table(said, room, _PAGE_ROWS - 5 if environment else math.inf)
    if where:  # it starts where the rows line up
        margin = 0 if table[0].startswith("&") else max(measure(left) for left, _ in said)
        table += _rows("&", [where[0]._replace(join=""), *where[1:]], room - margin, 0)
    rows = "\\\\\n".join(table)
    if environment:
        return f"{{\\allowdisplaybreaks\n\\begin{{align*}}\n{rows}\n\\end{{align*}}}}"
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


def latex_terms(printed: Printed) -> list[list[str]]:
    """Return each line in the pieces between which it may break, for a page that wraps them."""
    printer, lines = printed.printer("latex", "unicode"), []
    for left, rows in statements(printed, printer):
        if rows[1:]:
            lines.append([_equals(left) + _cases(rows, _PAGE_WIDTH - measure(_equals(left)))])
        else:
            first, *rest = in_terms(_labelled(rows[0]))
            lines.append([_equals(left) + first, *rest])
    return lines


def in_terms(pieces: list[Piece]) -> list[str]:
    """Write each term of a right side with its sign."""
    return list(map(_joined, _terms(pieces)))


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


def _equals(left: str) -> str:
    return f"{left} = " * bool(left)


def _labelled(row: Row) -> list[Piece]:
    return row.pieces + [
        Piece(r",\ ", text) if place else Piece(r" \quad ", r"\mathrm{for}\ " + text, True)
        for place, text in enumerate(row.conditions)
    ]


def _cases(rows: list[Row], room: float) -> str:
    """Give the conditions a column, unless it takes fewer rows to run them on from the terms."""

    def broken(pieces: list[Piece], room: float) -> list[str]:
        return [row.removeprefix("&") for row in _rows("", pieces, room, -measure(" = "))]

    labels, room = [r",\ ".join(row.conditions) for row in rows], room - _BRACE
    narrow = room - measure(_INDENT) - max(map(measure, labels))
    beside = []
    for row, label in zip(rows, labels, strict=True):
        *first, last = broken(row.pieces, narrow)
        beside += [*first, f"{last} & {label} "]
    after = [f"{text.rstrip()} " for row in rows for text in broken(_labelled(row), room)]
    widest = max(_width(term) for row in rows for term in _terms(row.pieces))
    fits = measure(_INDENT) + widest <= narrow and len(beside) <= len(after)
    return "\\begin{cases}\n" + "\\\\\n".join(beside if fits else after).rstrip() + "\n\\end{cases}"


def _joined(pieces: list[Piece]) -> str:
    return "".join(
        p.join + (rf"\underset{{{p.beneath}}}{{{p.text}}}" if p.beneath else p.text) for p in pieces
    )


def _width(pieces: list[Piece]) -> float:
    return sum(measure(p.join) + max(measure(p.text), 0.9 * measure(p.beneath)) for p in pieces)


def _table(said: list[Statement], room: float, tallest: float) -> list[str]:
    """Line the rows up after the equals sign, unless the left side costs them too much width.

    Cases are one box, so those of more than `tallest` rows become an equation each.
    """

    def laid(start: str, rows: list[Row], room: float, used: float) -> list[str]:
        if rows[1:] and (box := _cases(rows, room - used - measure(" = "))).count("\n") <= tallest:
            return [start + box]
        return [text for row in rows for text in _rows(start, _labelled(row), room, used)]

    margin = max(measure(left) for left, _ in said)
    flush = [row for left, rows in said for row in laid(f"&{left} = ", rows, room, measure(left))]
    if margin > room / 4:
        return flush
    starts = ((f"{left} &= " if left else "&", rows) for left, rows in said)
    hanging = [row for start, rows in starts for row in laid(start, rows, room - margin, 0)]
    return flush if margin and len(hanging) > max(len(flush), _FEW_ROWS) else hanging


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
