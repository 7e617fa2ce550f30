"""The equation and R² above a fit's plot."""

import numpy as np

from polysym.analysis.fitted import Fitted
from polysym.design.encoding import describe_clock
from polysym.inference.statistics import statistics
from polysym.present.equation.choice import Chooser
from polysym.present.equation.folding import folded
from polysym.present.equation.notation import Names
from polysym.present.equation.output import in_terms, statements
from polysym.present.equation.polynomial import fitted_polynomial
from polysym.present.equation.printed import Printed, compose
from polysym.present.plots.labels import error_text, name_label, score_text
from polysym.present.plots.text import GAP, MATH, Line, MeasuredText, label, points, words

_MOST_ROWS = 4
_MOST_TERMS = 24
_SHRINK = 0.8  # of its size, at which an equation is still worth showing


def equation_lines(fitted: Fitted, names: Names | None, room: float) -> list[Line]:
    """Return the equation, if it fits in a few rows of `room` points, and R².

    An equation that is too long is left out whole, since part of one would not be the model.
    """
    spec, printed = fitted.solution.spec, _printable(fitted, names)
    lines: list[Line] = [*_terms(printed)] if printed else []
    lines = lines if len(lines) <= _MOST_ROWS else []  # measuring is slow
    rows = MeasuredText(lines).rows(room / (_SHRINK * points("medium")))
    lines, notes = lines if rows and len(rows) <= _MOST_ROWS else [], []
    found = statistics(fitted.solution)
    if "chi_square" in found:
        notes.append(
            rf"$\chi^2$/df = {error_text(found['chi_square'])}/{fitted.solution.df_resid:,}"
        )
    elif np.isfinite(within := found.get("rsquared_within", np.nan)):  # no effect is in the picture
        notes.append(f"within $R^2$ = {score_text(within)}")
    elif np.isfinite(rsquared := found.get("rsquared", np.nan)):
        kind = "" if fitted.solution.has_constant else " (uncentred)"
        notes.append(f"$R^2$ = {score_text(rsquared)}{kind}")
    clocks = [column for column in spec.inputs if column.clock and lines]
    if len(lines) == 1 and not clocks:
        return [[*lines[0], *(GAP + note for note in notes)]]
    for column in clocks:
        assert column.clock is not None
        notes.append(describe_clock(name_label(spec, column.name, names), column.clock).rstrip("."))
    return lines + [words(", ".join(notes))] * bool(notes)


def _printable(fitted: Fitted, names: Names | None) -> Printed | None:
    spec = fitted.solution.spec
    if not spec.atoms or sum(map(bool, fitted.solution.estimates)) > _MOST_TERMS:
        return None
    few = len(spec.factors) == 1 and len(spec.factors[0].levels) <= _MOST_ROWS
    polynomial, form = fitted_polynomial(fitted), "groups" if few else "auto"
    if not Chooser(polynomial).choose(form).reproduces:
        return None
    return folded(compose(polynomial, None, form, names, quiet=True), _MOST_ROWS)


def _terms(printed: Printed) -> list[list[str]]:
    """Return each line of an equation as the parts between which it may break."""
    shown = [str(printed.names.get(column.name, column.name)) for column in printed.spec.inputs]
    shown += [str(level) for factor in printed.spec.factors for level in factor.levels]
    # The mathematics fonts stop at Cyrillic; other scripts need the user's own font.
    plain = any(char.isalpha() and char >= "\u0500" for text in shown for char in text)
    writer, lines = printed.printer("unicode" if plain else "latex", "mathtext"), []
    gap = "   " if plain else r"\quad "
    for left, rows in statements(printed, writer):
        for pieces, conditions in rows:
            first, *rest = in_terms(pieces)
            parts = [f"{left} = {first}", *rest, *(f"{gap}({text})" for text in conditions)]
            lines.append([f" {label(part, 999)}" if plain else f"{MATH}{part}$" for part in parts])
    return lines
