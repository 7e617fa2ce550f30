"""An equation, settled and ready to be written in any style."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from sympy import Add

from polysym.algebra.expression import Spline, Variable, variables
from polysym.algebra.sparse import Terms, atoms_of
from polysym.design.encoding import describe_clock
from polysym.design.replay import from_numbers
from polysym.errors import PrecisionWarning, check_choice, in_python, listing, warn
from polysym.estimators.estimator import Bend
from polysym.formula.spec import Spec
from polysym.present.equation.absorbed import effects_note, with_effects
from polysym.present.equation.centres import WrittenCentres, given_centres
from polysym.present.equation.choice import MOST_READABLE, Choice, Chooser, LineMaker
from polysym.present.equation.expression import Cases, Effect, Line, cases_in, total
from polysym.present.equation.forms import BY_GROUP, with_betas
from polysym.present.equation.notation import Names, check_names, known_units, with_units
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.printers import EquationPrinter, printer
from polysym.present.equation.shaped import shaped
from polysym.present.equation.stretches import stretches
from polysym.present.names import Dialect, in_words, math_text
from polysym.present.numbers import Style, checked_digits

Form = Literal[
    "auto",
    "standard",
    "ascending",
    "centred",
    "horner",
    "vertex",
    "factored",
    "symbolic",
    "groups",
    "errors",
]
FORMS = get_args(Form)


@dataclass(frozen=True)
class Printed:
    spec: Spec
    names: Names
    terms: Terms  # the standard form, whatever form is printed
    lines: tuple[Line, ...]
    layout: LineMaker  # makes the lines again, since SymPy evaluates what it unpickles
    form: str
    digits: int | None  # None for exact numbers
    notes: tuple[str, ...] = ()
    units: tuple[tuple[str, str], ...] = ()  # of the columns that have one
    defines: bool = True  # whether the cases are set out, or only named
    bends: tuple[Bend, ...] = ()  # the shapes towards which `lines` are rounded, unlike `layout`'s

    def printer(self, style: Style, dialect: Dialect = "portable") -> EquationPrinter:
        writer = printer(self.spec, style, self.names, dialect, self.digits)
        if self.cases and not (style == "text" and self.defines):
            writer.symbols = self._symbols(writer)
        return writer

    @property
    def cases(self) -> list[Cases]:
        return (
            [c for line in self.lines for c in cases_in(line.right)] if stretches(self.spec) else []
        )

    def _symbols(self, writer: EquationPrinter) -> dict[Cases, tuple[str, int]]:
        """Name the cases with a free letter. Those that groups share have one name."""
        taken = {writer.shown(column.name) for column in self.spec.inputs}
        taken |= {effect.word for effect in self.lines[0].right.atoms(Effect)}
        letter, plain = min("fshpq", key=taken.__contains__), printer(self.spec, "text")
        texts = {cases: plain.write(cases) for cases in self.cases}
        distinct = list(dict.fromkeys(texts.values()))
        return {c: (letter, distinct.index(text) + bool(distinct[1:])) for c, text in texts.items()}

    def where(self, style: Style = "unicode", dialect: Dialect = "portable") -> list[str]:
        """Give the units in phrases, between which a line may break."""
        writer, phrases = self.printer(style, dialect), list[str]()
        words = partial(math_text, dialect=dialect) if style == "latex" else str
        for place, (name, unit) in enumerate(self.units, 1):
            lead = "where " if place == 1 else "and " * (place == len(self.units))
            tail = f" {'is ' * (place == 1)}in {unit}{',' * (place < len(self.units) - 1)}"
            shown = writer.response() if self._is_whole_response(name) else writer.name(name)
            phrases.append((lead and words(lead)) + shown + words(tail))
        return phrases

    def _is_whole_response(self, name: str) -> bool:
        return name == self.spec.response_label and name not in variables(self.spec.response)

    def units_as_note(self) -> "Printed":
        """Move the "where" line out of the mathematics, for a document to set as text."""
        line = [f"{' '.join(self.where())}."] * bool(self.units)
        return replace(self, notes=(*line, *self.notes), units=())

    def abridged(self, most: int | None) -> tuple["Printed", int]:
        """Past `most` terms keep the first few and the last, and count those left out."""
        terms = Add.make_args(self.lines[0].right)
        rows = sum(len(list(cases.rows())) for cases in self.cases)
        if most is not None and rows and self.defines and (2 * rows > most or len(terms) > most):
            note = f"The {rows:,} polynomial pieces are not shown; equation() has them all."
            return replace(self, defines=False, notes=(*self.notes, note)).abridged(most)
        if most is None or len(terms) <= most:
            return self, 0
        kept = (*terms[: most // 4], terms[-1])
        return replace(self, lines=(Line(total(kept)),)), len(terms) - len(kept)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"lines": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lines=shaped(state["layout"](), state["digits"], state["bends"]))


def compose(
    polynomial: FittedPolynomial,
    digits: int | None = None,
    form: str = "auto",
    names: Names | None = None,
    *,
    centre: Any = None,
    quiet: bool = False,
) -> Printed:
    """Settle an equation. If it is not the fit, a note says so and, unless `quiet`, a warning."""
    printed, spec = _composed(polynomial, digits, form, names, centre, quiet), polynomial.spec
    if not spec.absorbed:
        return printed
    lines, layout = with_effects(spec, printed.lines), partial(_with_effects, spec, printed.layout)
    notes = (*printed.notes, *effects_note(spec, printed.names))
    return replace(printed, lines=lines, layout=layout, notes=notes)


def _with_effects(spec: Spec, layout: LineMaker) -> tuple[Line, ...]:
    return with_effects(spec, layout())


def _composed(
    polynomial: FittedPolynomial,
    digits: int | None,
    form: str,
    names: Names | None,
    centre: Any,
    quiet: bool,
) -> Printed:
    digits, form = checked_options(polynomial.spec, digits, form, names, FORMS)
    chooser, names = Chooser(polynomial), with_units(names, None) or {}
    polynomial = chooser.polynomial
    spec, units = polynomial.spec, known_units(polynomial.spec, names)
    chosen = None if centre is None else chooser.about(form, given_centres(spec, centre))
    notes = _legend(polynomial.spec, chooser.terms, names, form)
    if form == "symbolic":
        layout: LineMaker = partial(with_betas, polynomial, names)
        return Printed(spec, names, chooser.terms, layout(), layout, form, None, notes, units)
    choice = chosen or chooser.choose(form)
    shape = choice.form, choice.centres
    lines, layout = chooser.lines(*shape), chooser.layout(*shape)
    if fault := _fault(chooser, "chosen" if chosen else form, choice, digits):
        notes = (fault, *notes)
        if not quiet:
            warn(fault, PrecisionWarning)
    asked = chosen or form == "centred" or isinstance(choice.centres, WrittenCentres)
    if not asked and (choice.centres or (form, choice.form) == ("auto", "factored")):
        notes = (_why_not_standard(chooser, choice), *notes)
    shown = digits or int(choice.digits)
    bends = chooser.accuracy.bends(lines, shown)
    printed = Printed(spec, names, chooser.terms, lines, layout, choice.form, shown, notes, units)
    return replace(printed, lines=shaped(lines, shown, bends), bends=bends)


def checked_options(
    spec: Spec, digits: int | None, form: str, names: Names | None, forms: tuple[str, ...]
) -> tuple[int | None, str]:
    """Refuse bad options, and return plain digits and the form in its usual spelling."""
    form = "centred" if form == "centered" else form
    check_choice("form", form, forms)
    digits = checked_digits(digits)
    check_names(spec, names)
    return digits, form


def _fault(chooser: Chooser, form: str, choice: Choice, digits: int | None) -> str | None:
    """Say how far from the fit the equation is, if that is too far."""
    lines, error = chooser.lines(choice.form, choice.centres), choice.error
    lines = chooser.accuracy.as_printed(lines, digits or choice.digits)
    if digits is not None and digits != choice.digits:
        # A loaded model has only a grid, which may reach where no row was.
        trusted = chooser.polynomial.sample is None and digits > choice.digits and choice.reproduces
        error = error if trusted else chooser.accuracy.error(lines, digits)
    if error > choice.tolerance:
        if choice.reproduces:
            cure = f"Use digits={choice.digits}, or leave digits out."
        elif form != "auto" and chooser.choose("auto").reproduces:
            change = "leave centre= out" if form == "chosen" else 'use form="auto"'
            cure = f"No number of digits is enough in this form: {change}."
        else:
            cure = (
                "No printed form can carry this fit"
                + in_python(": use predict(), or lower the degree")
                + "."
            )
        shown = digits or choice.digits
        return f"At {shown} digits the equation is {chooser.distance(error)}. " + cure
    if broken := chooser.accuracy.broken(lines, digits or choice.digits):
        cure = "Leave digits out." if digits else 'Try form="centred".'
        return f"At {digits or choice.digits} digits it is no longer true that {broken}. {cure}"
    fragile = form == "standard" and digits is None and choice.digits > MOST_READABLE
    if fragile and chooser.choose("auto").form != "standard":
        distance = chooser.distance(chooser.accuracy.error(lines, MOST_READABLE))
        return (
            f"The standard form needs all its {choice.digits} digits: at {MOST_READABLE} it is "
            f'{distance}. form="auto" needs {chooser.choose("auto").digits}.'
        )
    return None


def _why_not_standard(chooser: Chooser, choice: Choice) -> str:
    standard = chooser.choose("standard")
    need = (
        f"need {standard.digits} digits"
        if standard.reproduces
        else "need more digits than a double has"
    )
    how = "centred on round values" if choice.centres else "factored over its roots"
    how = "centred on its breaks" if chooser.stretches else how
    return f"The equation is {how}, because plain powers would {need} to give the fit."


def _legend(spec: Spec, terms: Terms, names: Names, form: str) -> tuple[str, ...]:
    """Explain what the equation cannot show: indicators, splines and the units of dates."""
    pretty, indicators = printer(spec, "unicode", names), form not in BY_GROUP
    notes = indicator_note(pretty, (level for _, levels in terms for level in levels)) * indicators
    if indicators and spec.empty_cells:
        cells = [" with ".join(pretty.condition(*pair) for pair in c) for c in spec.empty_cells]
        more = f"; and {len(cells) - 3:,} more" if len(cells) > 3 else ""
        notes.append(
            f"The equation does not hold where no row was fitted: {'; '.join(cells[:3])}{more}."
        )
    by_column = form in ("symbolic", "errors")
    atoms = spec.atoms if by_column else [spec.atoms[index] for index in atoms_of(terms)]
    if splines := sorted({atom.function for atom in atoms if type(atom) is Spline} - {"piecewise"}):
        notes.append(f"The functions named {listing(splines)} are the columns of a spline basis.")
    dates = {Variable(c.name): c for c in spec.inputs if c.clock and c.clock.kind == "date"}
    for own in () if by_column else stretches(spec).values():
        if not own.column and (column := dates.get(own.arguments[0])):  # type: ignore[arg-type]
            moments = pd.DatetimeIndex(from_numbers(column, np.array(own.knots[1:-1]))).round("s")
            shown = [str(moment).removesuffix(" 00:00:00") for moment in moments]
            notes.append(f"The stretches of {pretty.name(column.name)} meet at {in_words(shown)}.")
    return (*notes, *clock_notes(spec, terms, names))


def indicator_note(pretty: EquationPrinter, levels: Iterable[tuple[int, int]]) -> list[str]:
    """Explain indicators by the first of them, if there is one."""
    first = [pretty.condition(*level) for level in sorted(levels)[:1]]
    return [
        f"A condition in brackets, such as {c}, is 1 where it holds and 0 elsewhere." for c in first
    ]


def clock_notes(spec: Spec, terms: Terms, names: Names) -> list[str]:
    """Give the origin and unit of each date or duration in an equation."""
    parts = (*(spec.atoms[index] for index in atoms_of(terms)), spec.response)
    return [
        describe_clock(printer(spec, "unicode", names).name(column.name), column.clock)
        for column in spec.inputs
        if column.clock and any(column.name in variables(part) for part in parts)
    ]
