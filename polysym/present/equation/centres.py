"""The user's centres: written in the formula, as in I(t - 20), or given as `centre=`."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from polysym.algebra.expression import Spline, Variable, walk
from polysym.algebra.monomial import Monomial, degree
from polysym.algebra.sparse import Terms, recentre, without_zeros
from polysym.design.replay import to_numbers
from polysym.errors import DataError, OptionError, listing
from polysym.formula.spec import Column, Input, Spec
from polysym.present.equation.expression import as_written
from polysym.present.equation.printers import printer
from polysym.present.numbers import round_significant

Centres = Mapping[int, Any]  # by atom: a float or a Fraction
_TYPED_DIGITS = 12  # a centre with more was computed, as a mean is


@dataclass(frozen=True)
class WrittenCentres:
    """Each term's own centres: in `x + I((x - 20)**2)` only the square has one, as in the table."""

    by_term: Mapping[Monomial, Centres]
    usual: Centres  # for any other term: those of each atom's highest power

    def of(self, monomial: Monomial) -> Centres:
        return self.by_term.get(monomial, self.usual)

    def rewrite(self, terms: Terms) -> Terms:
        """From the top down, take the lower powers that a centred term brings out of the rest."""
        result: Terms = defaultdict(Fraction, terms)
        for level in range(max((degree(key[0]) for key in terms), default=0), 0, -1):
            for key in [key for key in result if degree(key[0]) == level and result[key]]:
                shifts = {atom: -centre for atom, centre in self.of(key[0]).items()}
                for lower, value in recentre({key: result[key]}, shifts).items():
                    result[lower] -= value * (lower != key)
        return without_zeros(result)


def is_typed(centre: Fraction | float) -> bool:
    return float(round_significant(centre, _TYPED_DIGITS)) == float(centre)


def written_centres(source: Spec, spec: Spec) -> WrittenCentres | None:
    """Find the centres in a formula, for its own `spec` or for that of one of its curves."""
    if all(len(column.polynomial) < 2 for column in source.columns):
        return None
    places = {atom: place for place, atom in enumerate(spec.atoms[: spec.offset])}
    moved = {old: places[atom] for old, atom in enumerate(source.atoms) if atom in places}
    by_term: dict[Monomial, Centres] = {}
    usual: dict[int, Any] = {}
    for column in sorted(source.columns, key=lambda column: column.degree):
        top, centres = _column_centres(column)
        centres = {moved[atom]: centre for atom, centre in centres.items() if atom in moved}
        usual |= centres
        if all(atom in moved for atom, _ in top):
            monomial = tuple(sorted((moved[atom], power) for atom, power in top))
            by_term[monomial] = by_term.get(monomial) or centres
    return WrittenCentres(by_term, usual) if usual else None


def _column_centres(column: Column) -> tuple[Monomial, Centres]:
    """Return a column's leading monomial and, if it is a product of centred powers, the centres."""
    terms: Terms = {(monomial, ()): value for monomial, value in column.polynomial}
    top, lead = max(column.polynomial, key=lambda pair: degree(pair[0]), default=((), 1))
    centres = {}
    for atom, power in top:
        lower = tuple((a, p - (a == atom)) for a, p in top if (a, p) != (atom, 1))
        if (lower, ()) in terms:
            centres[atom] = -terms[lower, ()] / (power * lead)
    # The coefficient of standardize(x) is not that of x less its mean, so nothing would agree.
    useful = lead == 1 or all(map(is_typed, centres.values()))
    return top, centres if useful and len(recentre(terms, centres)) == 1 else {}


def given_centres(spec: Spec, centre: Any) -> dict[int, float]:
    """Read `centre=`: a value for the only variable, or such as {"t": 20, "log(p)": 0}."""
    writer = printer(spec, "text")
    places = {
        a.name if isinstance(a, Variable) else writer.write(as_written(a)): place
        for place, a in enumerate(spec.atoms)
        if place != spec.offset and not any(isinstance(part, Spline) for part in walk(a))
    }
    labels = list(places)
    if not labels:
        raise OptionError("The equation has no variable to centre. Leave centre= out.")
    if not isinstance(centre, Mapping):
        if len(labels) > 1:
            raise OptionError(
                f"centre= must say which of {listing(labels, most=12)} to centre, as in "
                f"centre={{{labels[0]!r}: 20}}."
            )
        centre = {labels[0]: centre}
    if unknown := [name for name in centre if name not in labels]:
        raise OptionError(
            f"centre has {listing(unknown)}, but the equation is a polynomial in "
            f"{listing(labels, most=12)}. Centre one of those."
        )
    columns = {column.name: column for column in spec.inputs if column.levels is None}
    found = {}
    for name, value in centre.items():
        column = columns.get(name, Input(name))
        try:
            (number,) = to_numbers(column, value).tolist()
        except (DataError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            kind = column.clock.kind if column.clock else "finite number"
            raise OptionError(f"The centre of {name!r} must be one {kind}, not {value!r}.")
        found[places[name]] = number
    return found
