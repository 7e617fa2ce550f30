"""The words on a fit's plots: axis names, held values, and an equation that stays inside."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from polysym.algebra.expression import Spline, Variable
from polysym.analysis.fitted import Fitted
from polysym.analysis.reference_grid import Settings, constants, shown_values
from polysym.design.encoding import describe_clock
from polysym.errors import OptionError
from polysym.formula.spec import Input, Spec
from polysym.inference.solution import Solution
from polysym.inference.statistics import statistics
from polysym.present import remarks
from polysym.present.curve_text import making_up
from polysym.present.equation.choice import Chooser
from polysym.present.equation.notation import Names
from polysym.present.equation.polynomial import fitted_polynomial
from polysym.present.equation.printed import Printed, compose
from polysym.present.equation.printers import printer
from polysym.present.numbers import format_number
from polysym.present.plots.canvas import label
from polysym.present.tables.cells import amount

_MOST_ROWS = 4
_MOST_TERMS = 24
_MARGIN = 0.02  # of the axes
_LEADING = 1.45  # font sizes from one row to the next


def name_label(spec: Spec, name: str, names: Names | None, width: int = 40) -> str:
    """Return a column's display name: as mathematics if `names` gives a symbol, else as text."""
    shown = (names or {}).get(name, name)
    if printer(spec, "unicode", names).name(name) == shown or shown is name:
        return label(shown, width)
    latex = printer(spec, "latex", names, "mathtext").name(name)
    _width(f"${latex}$", 10)
    return f"${latex}$"


def response_label(spec: Spec, names: Names | None = None, width: int = 40) -> str:
    if isinstance(spec.response, Variable):
        return name_label(spec, spec.response.name, names, width)
    return label(printer(spec, "unicode", names).response(), width)


def response_input(spec: Spec) -> Input:
    """Return the response as an input, so that its axis shows dates if it holds them."""
    plain = Input(spec.response_label)
    return next((c for c in spec.inputs if Variable(c.name) == spec.response), plain)


def value_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, pd.Timedelta):
        return str(value.round("s")).removeprefix("0 days ")
    if isinstance(value, float):
        return format_number(value, 15 if value.is_integer() else 4, "unicode")
    return str(value)


def held_label(solution: Solution, held: Settings, names: Names | None, otherwise: str) -> str:
    """Say where the other variables are held, or `otherwise` if that is too long for a title."""
    writer = printer(solution.spec, "unicode", names)
    values = shown_values(solution, constants(held)).items()
    text = "at " + ", ".join(f"{writer.name(name)} = {value_text(v)}" for name, v in values)
    if rest := making_up([writer.name(name) for name in held if name not in constants(held)]):
        text = f"{text}, {rest}" if values else rest
        otherwise = "the other components making up the rest"
    return label(text if len(text) <= 48 else otherwise, 48)


def percent(alpha: float) -> str:
    return label(remarks.level(alpha))


def score_text(value: float) -> str:
    """Write an R² to three decimals, or as many more as keep it from rounding to 1."""
    places = next((n for n in range(3, 9) if round(value, n) < 1), 3)
    return f"{value:.{places}f}".replace("-", "−") if value > -10 else value_text(float(value))


def error_text(value: float) -> str:
    """Write an RMSE or the like to three digits, and never round its whole part."""
    return amount(value, 3).pretty or "NaN"


def write_above(ax: Axes, text: str) -> None:
    """Caption axes at their top right, as large as their other labels if there is room."""
    size = min(mpl.rcParams["font.size"], 10 * room(ax)[0] / _width(text, 10))
    ax.set_title(text, loc="right", fontsize=max(size, 6), fontweight="normal")


def equation_rows(fitted: Fitted, names: Names | None, points: float) -> list[str]:
    """Return the equation in rows of about `points`, then R².

    An equation that is too long is left out whole, since part of one would not be the model.
    """
    spec, rows = fitted.solution.spec, list[str]()
    if (printed := _printable(fitted, names)) is not None:
        for line in _terms(printed):
            rows += _wrapped(line, points)
    notes = []
    if 0 < len(rows) <= _MOST_ROWS:
        notes = [
            describe_clock(name_label(spec, column.name, names), column.clock).rstrip(".")
            for column in spec.inputs
            if column.clock
        ]
    else:
        rows = []
    if np.isfinite(rsquared := statistics(fitted.solution).get("rsquared", np.nan)):
        kind = "" if fitted.solution.has_constant else " (uncentred)"
        notes.insert(0, f"$R^2$ = {score_text(rsquared)}{kind}")
    return rows + _wrapped([f"{note}, " for note in notes[:-1]] + notes[-1:], points)


def _printable(fitted: Fitted, names: Names | None) -> Printed | None:
    spec = fitted.solution.spec
    splines = any(isinstance(atom, Spline) for atom in spec.atoms)
    if splines or not spec.atoms or sum(map(bool, fitted.solution.estimates)) > _MOST_TERMS:
        return None
    few = len(spec.factors) == 1 and len(spec.factors[0].levels) <= _MOST_ROWS
    polynomial, form = fitted_polynomial(fitted), "groups" if few else "auto"
    if not Chooser(polynomial).choose(form).reproduces:
        return None
    return compose(polynomial, None, form, names, quiet=True)


def _terms(printed: Printed) -> list[list[str]]:
    """Return each line of an equation as the parts between which it may break."""
    shown = [str(printed.names.get(column.name, column.name)) for column in printed.spec.inputs]
    shown += [str(level) for factor in printed.spec.factors for level in factor.levels]
    # The mathematics fonts stop at Cyrillic; other scripts need the user's own font.
    plain = any(char.isalpha() and char >= "\u0500" for text in shown for char in text)
    writer, lines = printed.printer("unicode" if plain else "latex", "mathtext"), []
    gap = "   " if plain else r"\quad "
    for line in printed.lines:
        first, *rest = writer.terms(line.right)
        parts = [f"{writer.response()} = {first}", *rest]
        parts += [f"{gap}({writer.condition(*level)})" for level in line.group]
        lines.append([f" {label(part, 999)}" if plain else f"${{}}{part}$" for part in parts])
    return lines


def _wrapped(parts: Sequence[str], points: float) -> list[str]:
    rows, used = list[str](), np.inf
    for part in parts:
        width = _width(part, font_size())
        if width > 1.6 * points:  # it would have to shrink past reading
            return [""] * (_MOST_ROWS + 1) if part.startswith(("${}", " ")) else rows
        if used + width > points:
            rows.append("    " if rows and part.startswith(("${}", " ")) else "")
            used = 1.3 * font_size() * bool(rows[-1])
        joined = rows[-1].endswith("$") and part.startswith("${}")
        rows[-1] = rows[-1][:-1] + part[3:] if joined else rows[-1] + part
        used += width
    return rows


def _width(text: str, size: float) -> float:
    if "$" not in text.replace(r"\$", "") or mpl.rcParams["text.usetex"]:
        return 0.55 * size * len(text)
    try:
        return MathTextParser("path").parse(text, 72, FontProperties(size=size)).width
    except ValueError as error:
        raise OptionError(f"matplotlib cannot draw {text}. Simplify it in names=.") from error


def font_size() -> float:
    return 0.9 * mpl.rcParams["font.size"]


def room(place: Any) -> tuple[float, float]:
    """Return the width of axes or a figure that text may take, and the height, in points."""
    scale = 72 / place.figure.dpi
    return place.bbox.width * scale * (1 - 2 * _MARGIN), place.bbox.height * scale


class _Inside(Text):
    """Text that shrinks to fit its axes when drawn, as the figure may have changed size."""

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        extent, limit = self.get_window_extent(renderer), self.axes.bbox
        while (excess := max(extent.width / limit.width, extent.height / limit.height)) > 0.97:
            size = float(self.get_fontsize()) * 0.95 / excess
            self.set_fontsize(max(size, 1))
            if size <= 1:
                break
            extent = self.get_window_extent(renderer)
        super().draw(renderer)


def write_inside(ax: Axes, rows: Sequence[str]) -> Mapping[str, Any]:
    """Write rows at the top of the axes, and raise the limit so that they cover no data.

    Returns the options that keep a legend below them.
    """
    if not rows:
        return {}
    text = _Inside(_MARGIN, 1 - _MARGIN, "\n".join(rows), va="top", fontsize=font_size())
    text.set(transform=ax.transAxes, in_layout=False, linespacing=1.3, zorder=6)
    ax.add_artist(text)
    share = min(len(rows) * _LEADING * font_size() / room(ax)[1] + _MARGIN, 0.5)
    bottom = ax.get_ylim()[0]
    top = (ax.transAxes + ax.transData.inverted()).transform((0, 1 / (1 - share)))[1]
    ax.set_ylim(bottom, top)
    return {"bbox_to_anchor": (0, 0, 1, 1 - share)}
