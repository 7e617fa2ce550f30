"""The ways to arrange one polynomial on the page."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise, product
from typing import Any

from sympy import Add, Expr, Float, Integer, Mul, S, Tuple

from polysym.algebra.factors import real_factors
from polysym.algebra.sparse import (
    CONSTANT,
    Key,
    Terms,
    ascending_order,
    atoms_of,
    recentre,
    standard_order,
    within,
)
from polysym.errors import LimitError, ModelError
from polysym.formula.spec import Spec
from polysym.present.equation import expression
from polysym.present.equation.centres import Centres, WrittenCentres, is_typed
from polysym.present.equation.columns import column_factors
from polysym.present.equation.expression import (
    Cases,
    Knot,
    Line,
    as_written,
    at_level,
    power,
    term,
    total,
)
from polysym.present.equation.notation import Names
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.stretches import stretches, without
from polysym.present.numbers import FULL_DIGITS, round_significant

BY_GROUP = ("groups", "vertex", "factored")  # forms that give each group its own equation
MOST_GROUPS = 1000
_SHORT_BREAK = 7  # digits
_JUMP = 10**9  # a gap smaller than the heights by this much is rounding


@dataclass(frozen=True)
class GroupCentres:
    """Centres for each level of a factor."""

    factor: int
    each: tuple[Centres, ...]


Centring = Centres | GroupCentres | WrittenCentres


def arrange(
    spec: Spec, terms: Terms, form: str, centres: Centring, units: Centres | None = None
) -> tuple[Line, ...]:
    """Lay out a polynomial, in powers of `(atom - centre) / unit` where an atom has those.

    The centre of a `Stretch` is that of its variable there.
    """
    layout = partial(_scaled, _LAYOUTS[form], units) if units else _LAYOUTS[form]
    apart = centres if isinstance(centres, GroupCentres) else None
    shared: Any = {} if apart else centres
    cut = stretches(spec)
    if isinstance(shared, WrittenCentres) and (cut or form == "horner"):  # which share a centre
        shared = shared.usual
    if cut:
        layout = partial(_in_cases, layout, {atom: c for atom, c in shared.items() if atom in cut})
        shared = {atom: c for atom, c in shared.items() if atom not in cut}
    if isinstance(shared, WrittenCentres):
        terms = shared.rewrite(terms)
    elif shared:
        terms = recentre(terms, shared)
    if form not in BY_GROUP:
        if apart:
            return (Line(_group_by_group(spec, layout, terms, apart)),)
        return (Line(layout(spec, terms, shared)),)
    involved = {factor for _, indicators in terms for factor, _ in indicators}
    involved |= {factor for cell in spec.empty_cells for factor, _ in cell}
    factors = sorted(involved | {apart.factor} if apart else involved)
    sizes = [len(spec.factors[factor].levels) for factor in factors]
    if math.prod(sizes) > MOST_GROUPS:
        raise LimitError(
            f"form={form!r} would print {math.prod(sizes):,} equations, one for each group; "
            f'the limit is {MOST_GROUPS:,}. Use form="auto".'
        )
    lines = []
    for levels in product(*map(range, sizes)):
        group = dict(zip(factors, levels, strict=True))
        if any(group.items() >= set(cell) for cell in spec.empty_cells):
            continue
        part, own = within(terms, tuple(group.items())), shared
        if apart:
            own = apart.each[group[apart.factor]]
            part = recentre(part, own)
        lines.append(Line(layout(spec, part, own), tuple(group.items())))
    return tuple(lines)


def _in_cases(layout: Callable, own: Centres, spec: Spec, terms: Terms, centres: Centres) -> Expr:
    """Gather the stretches into cases, one for each thing that they multiply, and add the rest."""
    cut, places = stretches(spec), {a: i for i, a in enumerate(spec.atoms) if i != spec.offset}
    parts: dict[tuple[tuple[int, ...], Key], Terms] = defaultdict(dict)
    for (monomial, indicators), value in terms.items():
        along = tuple(places[cut[atom].arguments[0]] for atom, _ in monomial if atom in cut)
        rest = without(monomial, {*cut, *along})
        if along:
            parts[along, (rest, indicators)][without(monomial, dict(rest)), ()] = value
        else:
            parts[(), CONSTANT][monomial, indicators] = value

    def cases(along: tuple[int, ...], part: Terms, about: Centres) -> Expr:
        if not along:
            return layout(spec, part, about)
        x, variable = along[0], as_written(spec.atoms[along[0]])
        each: dict[int, Terms] = {a: {} for a in cut if cut[a].arguments[0] == spec.atoms[x]}
        for (monomial, _), value in part.items():
            atom = next(atom for atom, _ in monomial if atom in each)
            each[atom][without(monomial, each), ()] = value
        ends, shift = cut[min(each)].knots, Fraction(centres.get(x, 0))
        knots = {
            end: _knot(ends, k, [recentre(side, {x: Fraction(end) - shift}) for side in sides], x)
            for k, (end, sides) in enumerate(
                zip(ends[1:], pairwise(each.values()), strict=False), 1
            )
        }
        pieces = []
        for atom, piece in each.items():
            centre = own.get(atom, centres.get(x, 0.0))
            piece = recentre(piece, {x: Fraction(centre) - shift})
            if centre and centre in knots:
                size, digits = knots[centre].args
                offset = expression.product(
                    *[S.NegativeOne] * (centre > 0), Knot(abs(size), digits)
                )
                centre = total([variable, offset])
            pieces.append(cases(along[1:], piece, {**about, x: centre}))
        return Cases(variable, Tuple(*knots.values()), *pieces)

    plain = parts.pop(((), CONSTANT), None)
    written = [places[own.arguments[0]] for own in cut.values()].index  # the formula's order
    blocks = [
        term(1, cases(along, parts[along, rest], centres), *_factors(spec, rest, centres))
        for along, rest in sorted(
            parts, key=lambda p: (ascending_order(p[1]), [*map(written, p[0])])
        )
    ]
    return total([*blocks, *(Add.make_args(layout(spec, plain, centres)) if plain else ())])


def _knot(knots: tuple[float, ...], k: int, sides: list[Terms], x: int) -> Knot:
    """A break is printed in full if it is short or the curve jumps there, or else rounded."""
    left, right = ({key: v for key, v in side.items() if x not in dict(key[0])} for side in sides)
    values = ((left.get(key, Fraction()), right.get(key, Fraction())) for key in left | right)
    jumps = any(abs(a - b) * _JUMP > abs(a) + abs(b) for a, b in values)
    if jumps or float(round_significant(knots[k], _SHORT_BREAK)) == knots[k]:
        return Knot(Float(knots[k]), Integer(FULL_DIGITS))
    gap = min(knots[k] - knots[k - 1], knots[k + 1] - knots[k])
    return Knot(Float(knots[k]), Integer(math.log10(max(abs(knots[k]) / gap, 1))))


def _scaled(layout: Callable, units: Centres, spec: Spec, terms: Terms, centres: Centres) -> Expr:
    sizes = {atom: Fraction(units[atom]) for atom in atoms_of(terms)}
    terms = {key: v * math.prod(sizes[a] ** p for a, p in key[0]) for key, v in terms.items()}
    bases = {a: term(1 / size, _centred(spec, a, centres.get(a, 0.0))) for a, size in sizes.items()}
    return layout(spec, terms, {a: expression.operand(base, "Pow") for a, base in bases.items()})


def _group_by_group(spec: Spec, layout: Callable, terms: Terms, centres: GroupCentres) -> Expr:
    """Bracket each level's own terms times its indicator, and add the terms that all share."""
    parts = [
        recentre(within(terms, ((centres.factor, level),)), own)
        for level, own in enumerate(centres.each)
    ]
    first = centres.each[0]
    shared = {
        key: value
        for key, value in parts[0].items()
        if all(part.get(key) == value for part in parts)
        and all(own.get(atom) == first.get(atom) for own in centres.each for atom, _ in key[0])
    }
    blocks = [
        term(1, layout(spec, rest, own), at_level(spec.factors[centres.factor], level))
        for level, (part, own) in enumerate(zip(parts, centres.each, strict=True))
        if (rest := {key: value for key, value in part.items() if key not in shared})
    ]
    return total([*blocks, *(Add.make_args(layout(spec, shared, first)) if shared else ())])


def with_errors(polynomial: FittedPolynomial) -> tuple[Line, ...]:
    """Keep the table's own terms: a standard error belongs to one of them, not to a sum of them."""
    if polynomial.std_errors is None:
        raise ModelError('This fit has no standard errors to print. Use form="auto".')
    errors = [None if math.isnan(error) else error for error in polynomial.std_errors]
    columns = polynomial.spec.columns[: polynomial.spec.reported.stop]
    rows = zip(columns, polynomial.estimates, errors, strict=False)
    ordered = sorted(
        rows, key=lambda row: (-row[0].degree, not (row[0].degree or row[0].contrasts))
    )
    terms = (
        term(value, *column_factors(polynomial.spec, column), std_error=error)
        for column, value, error in ordered
    )
    return (Line(total([*terms, *_offset(polynomial.spec)])),)


def with_betas(polynomial: FittedPolynomial, names: Names) -> tuple[Line, ...]:
    """Number the coefficients in the table's order, from 0 if the first is the intercept.

    A term that a penalty set to zero is left out, and the others keep their numbers.
    """
    spec = polynomial.spec
    shown = " ".join(str(names.get(column.name, column.name)) for column in spec.inputs)
    taken = r"\b({}|{})[_{{]*[0-9₀-₉]"  # a letter that numbers a column
    word, _ = min(
        expression.LETTERS.items(), key=lambda pair: bool(re.search(taken.format(*pair), shown))
    )
    products = [column_factors(spec, column) for column in spec.columns[: spec.reported.stop]]
    first = 0 if products and not products[0] else 1
    terms = (
        expression.product(expression.Coefficient(expression.Parameter(f"{word}_{i}")), *factors)
        for i, factors in enumerate(products, first)
        if polynomial.estimates[i - first] or polynomial.std_errors is not None or not factors
    )
    return (Line(total([*terms, *_offset(spec)])),)


def _offset(spec: Spec) -> list[Expr]:
    return [] if spec.offset is None else [term(1, as_written(spec.atoms[spec.offset]))]


def _factors(spec: Spec, key: Key, centres: Centres | WrittenCentres) -> list[Expr]:
    monomial, indicators = key
    own = centres.of(monomial) if isinstance(centres, WrittenCentres) else centres
    powers = [power(_centred(spec, atom, own.get(atom, 0.0)), p) for atom, p in monomial]
    return powers + [at_level(spec.factors[factor], level) for factor, level in indicators]


def _centred(spec: Spec, atom: int, centre: float | Fraction | Expr) -> Expr:
    """A centre is printed in full, but a mean from `center(x)` is rounded as a coefficient is."""
    if isinstance(centre, Expr):  # already taken off
        return centre
    if isinstance(centre, Fraction) and not is_typed(centre):
        return _less(spec, atom, centre)
    return expression.centred(spec.atoms[atom], float(centre))


def standard(spec: Spec, terms: Terms, centres: Centres, order: Callable = standard_order) -> Expr:
    return total(
        term(terms[key], *_factors(spec, key, centres)) for key in sorted(terms, key=order)
    )


def _horner(spec: Spec, terms: Terms, centres: Centres) -> Expr:
    """Nest the terms that start with each atom by its powers, whose multipliers nest in turn."""
    starting: dict[int, dict[int, Terms]] = defaultdict(lambda: defaultdict(dict))
    constants = {key: value for key, value in terms.items() if not key[0]}
    for (monomial, indicators), value in terms.items():
        if monomial:
            atom, exponent = monomial[0]
            starting[atom][exponent][monomial[1:], indicators] = value
    nested = []
    for atom, multipliers in sorted(starting.items()):
        inside: list[Expr] = []
        for high, low in pairwise([*sorted(multipliers, reverse=True), 0]):
            inside += Add.make_args(_horner(spec, multipliers[high], centres))
            head = Mul.make_args(term(1, total(inside)) if len(inside) > 1 else inside[0])
            inside = [
                expression.product(*head, *_factors(spec, (((atom, high - low),), ()), centres))
            ]
        nested += inside
    return total(
        [*nested, *(Add.make_args(standard(spec, constants, centres)) if constants else ())]
    )


def _coefficients(terms: Terms, form: str) -> tuple[int, list[Fraction]]:
    """Return the one atom and its coefficients, highest power first."""
    atom, *others = atoms_of(terms) or [0]
    if others:
        raise ModelError(
            f"form={form!r} needs a polynomial in one variable, but this one has "
            f"{len(others) + 1}. Hold the others fixed with fit.curve(name), or use another form."
        )
    by_power = {monomial[0][1] if monomial else 0: value for (monomial, _), value in terms.items()}
    top = max(by_power, default=0)
    return atom, [by_power.get(power, Fraction(0)) for power in range(top, -1, -1)]


def _less(spec: Spec, atom: int, value: Fraction) -> Expr:
    variable = as_written(spec.atoms[atom])
    return total([term(1, variable), term(-value)]) if value else variable


def _vertex(spec: Spec, terms: Terms, centres: Centres) -> Expr:
    atom, coefficients = _coefficients(terms, "vertex")
    if len(coefficients) != 3:
        raise ModelError(
            f'form="vertex" needs a quadratic, but this has degree {len(coefficients) - 1}. '
            'Use form="centred" or form="factored".'
        )
    a, b, c = coefficients
    square, height = term(a, power(_less(spec, atom, -b / (2 * a)), 2)), c - b * b / (4 * a)
    return total([square, term(height)]) if height else square


def _factored(spec: Spec, terms: Terms, centres: Centres) -> Expr:
    if terms.keys() <= {CONSTANT}:
        return standard(spec, terms, centres)
    atom, coefficients = _coefficients(terms, "factored")
    factors = []
    for root, gap, times in sorted(real_factors(coefficients), key=lambda f: any(f[:2])):
        linear = _less(spec, atom, root)
        factors.append(
            power(total([term(1, power(linear, 2)), term(gap)]) if gap else linear, times)
        )
    return term(coefficients[0], *factors)


_LAYOUTS: dict[str, Callable[[Spec, Terms, Centres], Expr]] = {
    "standard": standard,
    "centred": standard,
    "groups": standard,
    "ascending": partial(standard, order=ascending_order),
    "horner": _horner,
    "vertex": _vertex,
    "factored": _factored,
}
