"""The words on a fit's plots: names, held values and scores."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from polysym.algebra.expression import Variable
from polysym.analysis.plotted_rows import Cloud
from polysym.analysis.reference_grid import Settings, constants, shown_values
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution
from polysym.present import remarks
from polysym.present.curve_text import making_up
from polysym.present.equation.absorbed import not_comparable
from polysym.present.equation.notation import Names, unit
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.present.numbers import format_number
from polysym.present.plots.text import label, width
from polysym.present.tables.cells import amount
from polysym.present.units import unit_suffix


def name_label(
    spec: Spec, name: str, names: Names | None, longest: int = 80, units: bool = True
) -> str:
    """Return a column's display name: as mathematics if `names` gives a symbol, else as text."""
    shown, suffix = (names or {}).get(name, name), label(unit_suffix(spec, name, names) * units)
    if printer(spec, "unicode", names).name(name) == shown or shown is name:
        return label(shown, longest) + suffix
    symbol = f"${printer(spec, 'latex', names, 'mathtext').name(name)}$"
    width(symbol)  # refuses what matplotlib cannot draw
    return symbol + suffix


def response_label(spec: Spec, names: Names | None = None, units: bool = True) -> str:
    if isinstance(spec.response, Variable):
        return name_label(spec, spec.response.name, names, units=units)
    suffix = unit_suffix(spec, spec.response_label, names) * units
    return label(printer(spec, "unicode", names).response(), 80 if units else 30) + label(suffix)


def rows_label(cloud: Cloud, names: Names | None) -> str:
    """Say what a curve's points are."""
    by = ", ".join(name_label(cloud.solution.spec, n, names, 16, False) for n in cloud.nearest)
    return "Partial residuals" + (by and f", by nearest {by}") if cloud.adjusted else "Data"


def group_label(values: Iterable[Any]) -> str:
    return label(", ".join(map(value_text, values)), 32)


def value_text(value: Any, digits: int = 4) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, pd.Timedelta):
        return str(value.round("s")).removeprefix("0 days ")
    if isinstance(value, float):
        return format_number(value, 15 if value.is_integer() else digits, "unicode")
    return str(value)


def held_label(
    solution: Solution,
    held: Settings,
    names: Names | None,
    otherwise: str,
    longest: int = 100,
    weighted: bool = True,
) -> str:
    """Say where the other variables are held, or `otherwise` if that is too long; "" if none."""
    spec, parts = solution.spec, []
    writer = printer(spec, "unicode", names)
    for name, value in shown_values(solution, constants(held)).items():
        low, high = solution.survey.ranges.get(name, (0, 0))
        # A mean year of 2005.8 is not 2006.
        digits = 3 + math.ceil(math.log10(1 + max(-low, high) / (high - low or math.inf)))
        shown = value_text(value, max(digits, 4))
        parts.append(f"{writer.name(name)} = {shown} {unit(spec, name, names) or ''}".rstrip())
    if effects := [writer.name(column.name) for column in spec.absorbed]:
        average = f"the {'weighted ' * bool(weighted and spec.weights_label)}average effect"
        otherwise = f"{otherwise}, at {average}" if parts else f"at {average}"
        parts.append(f"{average} of {in_words(effects)}")
    text = "at " * bool(parts) + ", ".join(parts)
    if rest := making_up([writer.name(name) for name in held if name not in constants(held)]):
        text = f"{text}, {rest}" if parts else rest
        otherwise = "the other components making up the rest"
    text = text if len(text) <= longest else otherwise
    if caveat := not_comparable(spec, names):
        return label(f"{text} ({caveat})", 2 * longest)
    return label(text, longest)


def percent(alpha: float) -> str:
    return label(remarks.level(alpha))


def score_text(value: float) -> str:
    """Write an R² to three decimals, or as many more as keep it from rounding to 1."""
    places = next((n for n in range(3, 9) if round(value, n) < 1), 3)
    return f"{value:.{places}f}".replace("-", "−") if value > -10 else value_text(float(value))


def error_text(value: float) -> str:
    """Write an RMSE or the like to three digits, and never round its whole part."""
    return amount(value, 3).pretty or "NaN"
