"""A variable's label with its unit, for headings and axes."""

from polysym.algebra.expression import Variable, variables
from polysym.formula.spec import Spec
from polysym.present.equation.notation import Names, known_units, unit
from polysym.present.equation.printers import printer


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
