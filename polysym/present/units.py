"""Units in headings, on axes and beneath an equation. They never enter the algebra."""

import re

from polysym.algebra.expression import Variable, variables
from polysym.formula.spec import Spec
from polysym.present.equation.notation import Names, given_units
from polysym.present.equation.printers import printer
from polysym.present.names import one_line
from polysym.present.numbers import superscript


def unit(spec: Spec, name: str, names: Names | None = None) -> str | None:
    """Return a column's unit as plain text: the user's, or else that of the fitted quantities."""
    if name in (given := given_units(names)):
        return one_line(given[name]).strip() or None
    saved = next((column.unit for column in spec.inputs if column.name == name), None)
    if saved in (None, "", "dimensionless"):
        return None
    # astropy writes "m / s2", and pint "meter / second ** 2".
    powers = r"(?: \*\* |(?<=[A-Za-z]))(-?\d+)(?![\w.])"
    return re.sub(powers, lambda m: superscript(int(m[1])), saved).replace(" / ", "/")


def unit_suffix(spec: Spec, name: str, names: Names | None = None) -> str:
    """Return what follows a label: " (mg/L)", or for a response such as log(y), ", y in mg/L"."""
    bare = name == spec.response_label and isinstance(spec.response, Variable)
    own = unit(spec, name, names) or (bare and unit(spec, variables(spec.response)[0], names))
    if own:
        return f" ({own})"
    inside = variables(spec.response) if name == spec.response_label else ()
    writer, units = printer(spec, "unicode", names), dict(known_units(spec, names))
    return "".join(f", {writer.name(name)} in {units[name]}" for name in inside if name in units)


def label_with_unit(spec: Spec, name: str, names: Names | None = None) -> str:
    """Write a column, or the response by its label, for a heading: "Temperature (°C)"."""
    writer = printer(spec, "unicode", names)
    shown = writer.response() if name == spec.response_label else writer.name(name)
    return shown + unit_suffix(spec, name, names)


def known_units(spec: Spec, names: Names | None) -> tuple[tuple[str, str], ...]:
    """Return each column of an equation that has a unit, with that unit, from left to right."""
    columns = (*variables(spec.response), spec.response_label, *(c.name for c in spec.predictors))
    return tuple((n, text) for n in dict.fromkeys(columns) if (text := unit(spec, n, names)))
