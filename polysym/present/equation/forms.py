"""The ways to arrange one polynomial on the page."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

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
from polysym.present.equation.columns import column_powers
from polysym.present.equation.source import FittedPolynomial
from polysym.present.equation.tree import ONE, Atom, Base, Flag, Line, Sum, Term

Centres = Mapping[int, float]

BY_GROUP = ("groups", "vertex", "factored")  # forms that give each group its own equation
MOST_GROUPS = 1000


@dataclass(frozen=True)
class GroupCentres:
    """Centres for each level of a factor."""

    factor: int
    each: tuple[Centres, ...]


def arrange(
    spec: Spec, terms: Terms, form: str, centres: Centres | GroupCentres
) -> tuple[Line, ...]:
    """Lay out a polynomial, in powers of `atom - centre` for the atoms that have a centre."""
    layout = _LAYOUTS[form]
    apart = centres if isinstance(centres, GroupCentres) else None
    shared = {} if isinstance(centres, GroupCentres) else centres
    if shared:
        terms = recentre(terms, shared)
    if form not in BY_GROUP:
        return (Line(_group_by_group(layout, terms, apart) if apart else layout(terms, shared)),)
    flagged = {factor for _, flags in terms for factor, _ in flags}
    flagged |= {factor for cell in spec.empty_cells for factor, _ in cell}
    factors = sorted(flagged | {apart.factor} if apart else flagged)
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
        lines.append(Line(layout(part, own), tuple(Flag(*flag) for flag in group.items())))
    return tuple(lines)


def _group_by_group(layout: Callable, terms: Terms, centres: GroupCentres) -> Sum:
    """Bracket each level's own terms times its indicator, and add the terms that all share."""
    flags = [(centres.factor, level) for level in range(len(centres.each))]
    parts = [recentre(within(terms, (flag,)), centres.each[flag[1]]) for flag in flags]
    first = centres.each[0]
    shared = {
        key: value
        for key, value in parts[0].items()
        if all(part.get(key) == value for part in parts)
        and all(own.get(atom) == first.get(atom) for own in centres.each for atom, _ in key[0])
    }
    blocks = [
        Term(ONE, ((layout(rest, own), 1), (Flag(*flag), 1)))
        for flag, part, own in zip(flags, parts, centres.each, strict=True)
        if (rest := {key: value for key, value in part.items() if key not in shared})
    ]
    return Sum((*blocks, *layout(shared, first).terms))


def with_errors(source: FittedPolynomial) -> tuple[Line, ...]:
    """Keep the table's own terms: a standard error belongs to one of them, not to a sum of them."""
    if source.std_errors is None:
        raise ModelError('This fit has no standard errors to print. Use form="auto".')
    errors = [None if math.isnan(error) else error for error in source.std_errors]
    rows = zip(source.spec.columns, source.estimates, errors, strict=True)
    ordered = sorted(
        rows, key=lambda row: (-row[0].degree, not (row[0].degree or row[0].contrasts))
    )
    terms = [Term(value, column_powers(column), error) for column, value, error in ordered]
    return (Line(Sum(tuple(terms))),)


def with_betas(source: FittedPolynomial) -> tuple[Line, ...]:
    """Number the coefficients in the table's order, from 0 if the first is the intercept.

    A term that a penalty set to zero is left out, and the others keep their numbers.
    """
    products = [column_powers(column) for column in source.spec.columns]
    first = 0 if products and not products[0] else 1
    terms = (
        Term(ONE, powers, beta=i)
        for i, powers in enumerate(products, first)
        if source.estimates[i - first] or source.std_errors is not None or not powers
    )
    return (Line(Sum(tuple(terms))),)


def _powers(key: Key, centres: Centres) -> tuple[tuple[Base, int], ...]:
    monomial, flags = key
    return (
        *((Atom(atom, centres.get(atom, 0.0)), power) for atom, power in monomial),
        *((Flag(*flag), 1) for flag in flags),
    )


def standard(terms: Terms, centres: Centres, order: Callable = standard_order) -> Sum:
    return Sum(tuple(Term(terms[key], _powers(key, centres)) for key in sorted(terms, key=order)))


def _ascending(terms: Terms, centres: Centres) -> Sum:
    return standard(terms, centres, ascending_order)


def _horner(terms: Terms, centres: Centres) -> Sum:
    """Take each term's first atom out of all the terms that start with it, and repeat inside."""
    starting: dict[int, Terms] = defaultdict(dict)
    for (monomial, flags), value in terms.items():
        starting[monomial[0][0] if monomial else -1][monomial, flags] = value
    constants, nested = starting.pop(-1, {}), []
    for atom, part in sorted(starting.items()):
        common = min(monomial[0][1] for monomial, _ in part)
        quotient = {
            (((atom, m[0][1] - common), *m[1:]) if m[0][1] > common else m[1:], flags): value
            for (m, flags), value in part.items()
        }
        outside = _powers((((atom, common),), ()), centres)
        inside = _horner(quotient, centres)
        if len(inside.terms) == 1:
            nested.append(Term(inside.terms[0].coefficient, inside.terms[0].powers + outside))
        else:
            nested.append(Term(ONE, ((inside, 1), *outside)))
    return Sum((*nested, *standard(constants, centres).terms))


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


def _less(atom: int, value: Fraction) -> Base:
    return Sum((Term(ONE, ((Atom(atom), 1),)), Term(-value))) if value else Atom(atom)


def _vertex(terms: Terms, centres: Centres) -> Sum:
    atom, coefficients = _coefficients(terms, "vertex")
    if len(coefficients) != 3:
        raise ModelError(
            f'form="vertex" needs a quadratic, but this has degree {len(coefficients) - 1}. '
            'Use form="centred" or form="factored".'
        )
    a, b, c = coefficients
    square, height = Term(a, ((_less(atom, -b / (2 * a)), 2),)), c - b * b / (4 * a)
    return Sum((square, Term(height)) if height else (square,))


def _factored(terms: Terms, centres: Centres) -> Sum:
    if terms.keys() <= {CONSTANT}:
        return standard(terms, centres)
    atom, coefficients = _coefficients(terms, "factored")
    from polysym.algebra.factors import real_factors  # SymPy, once it is sure to be needed

    powers = []
    for root, gap, times in sorted(real_factors(coefficients), key=lambda f: any(f[:2])):
        linear = _less(atom, root)
        powers.append((Sum((Term(ONE, ((linear, 2),)), Term(gap))) if gap else linear, times))
    return Sum((Term(coefficients[0], tuple(powers)),))


_LAYOUTS: dict[str, Callable[[Terms, Centres], Sum]] = {
    "standard": standard,
    "centred": standard,
    "groups": standard,
    "ascending": _ascending,
    "horner": _horner,
    "vertex": _vertex,
    "factored": _factored,
}
