"""The display names and units that users give to columns.

A name is text, unless it is a SymPy symbol, LaTeX between dollar signs, or one LaTeX letter with an
accent or subscript.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from polysym.algebra.expression import variables
from polysym.errors import OptionError, listing
from polysym.formula.spec import Spec
from polysym.present.names import GREEK, one_line
from polysym.present.numbers import superscript

Names = Mapping[str, Any]  # text or SymPy symbols

_LETTER = "(?:[A-Za-z]|{})".format("|".join(map(re.escape, GREEK.values())))
LATEX_SYMBOL = re.compile(
    rf"(?:\\(?:hat|bar|tilde)\{{{_LETTER}\}}|{_LETTER})(?:_\w|_\{{\w+\}})?", re.A
)


class _WithUnits(dict[str, Any]):
    """Display names that carry units, so that whatever is handed the one has the other."""

    units: Mapping[str, str]

    def __bool__(self) -> bool:
        return bool(len(self) or self.units)


def with_units(names: Names | None, units: Mapping[str, str] | None) -> Names | None:
    """Join a call's `names=` and `units=` into the one `Names` that is passed on."""
    if not isinstance(names, Mapping | None):
        return names  # for `check_names` to refuse
    if units is None:
        units = given_units(names)
    if not isinstance(units, Mapping) or not all(isinstance(u, str) for u in units.values()):
        raise OptionError('units must map columns to text, as in units={"x": "m/s"}.')
    joined = _WithUnits(names or {})
    joined.units = dict(units)
    return joined


def given_units(names: Names | None) -> Mapping[str, str]:
    return names.units if isinstance(names, _WithUnits) else {}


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


def known_units(spec: Spec, names: Names | None) -> tuple[tuple[str, str], ...]:
    """Return each column of an equation that has a unit, with that unit, from left to right."""
    columns = (*variables(spec.response), spec.response_label, *(c.name for c in spec.predictors))
    return tuple((n, text) for n in dict.fromkeys(columns) if (text := unit(spec, n, names)))


def check_names(spec: Spec, names: Names | None) -> None:
    """Refuse display names for columns that the model does not have, or that hide a difference."""
    if names is None:
        return
    if not isinstance(names, Mapping) or not all(
        isinstance(shown, str | sympy.Symbol) and str(shown).strip("$ ") for shown in names.values()
    ):
        raise OptionError('names must map columns to text or symbols, as in names={"x": "Speed"}.')
    columns = [column.name for column in (*spec.inputs, *spec.absorbed)]
    known = list(dict.fromkeys([*columns, spec.response_label]))
    for option, given in (("names", names), ("units", given_units(names))):
        if unknown := [name for name in given if name not in known]:
            raise OptionError(
                f"{option} has {listing(unknown)}, which the model does not use. "
                f"Its columns are {listing(known, most=12)}."
            )
    owners: dict[str, str] = {}
    for name in known:
        if (first := owners.setdefault(str(names.get(name, name)), name)) != name:
            raise OptionError(f"names shows {first!r} and {name!r} alike. Give each its own name.")


def quoted(text: str) -> str:
    """Write a Python string literal on one line."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def given_latex(given: Any) -> str | None:
    text = str(given)
    if not isinstance(given, str):
        if re.fullmatch(r"[A-Za-z]+(_?[A-Za-z0-9]+)?", text):
            return sympy.latex(given)
    elif re.fullmatch(r"\$[^$]+\$", text):
        return text[1:-1]
    return text if len(text) > 1 and LATEX_SYMBOL.fullmatch(text) else None


def own_names(spec: Spec, specs: Sequence[Spec], names: Names | None) -> Names | None:
    """Leave out the names and units of columns that only other fits have, and check the rest."""

    def columns(of: Spec) -> set[str]:
        return {of.response_label, *(column.name for column in of.inputs)}

    if isinstance(names, Mapping):
        others = set().union(*map(columns, specs)) - columns(spec)
        own = ({k: v for k, v in m.items() if k not in others} for m in (names, given_units(names)))
        names = with_units(*own)
    check_names(spec, names)
    return names
