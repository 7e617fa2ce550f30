"""Splines and `piecewise` terms, multiplied out into a polynomial for each stretch between breaks.

The result is still a polynomial in atoms. The splines' argument becomes one, and so does the
indicator of each stretch, so that whatever is done to terms can be done to these. A term that a
stretch can take in is shared out among them: in `bs(x) + z` the constant is, and z is not.
"""

import math
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
from sympy import Rational, Symbol

from polysym.algebra.expression import Call, Expression, Spline, Variable, variables
from polysym.algebra.monomial import Monomial
from polysym.algebra.sparse import Key, Terms, atoms_of, without_zeros
from polysym.algebra.symbolic import to_sympy
from polysym.formula.evaluate import Scope, evaluate, evaluate_all
from polysym.formula.spec import Spec
from polysym.formula.splines import spline_values
from polysym.present.equation.expression import Stretch
from polysym.present.equation.polynomial import FittedPolynomial

MOST_TERMS = 5000  # past which the splines' columns are left as they are
_NOISE = 1e-14  # of a column's size over a stretch

Pieces = dict[int, np.ndarray]  # by stretch, exact coefficients from the constant up; 0 elsewhere


def in_stretches(polynomial: FittedPolynomial) -> FittedPolynomial:
    """Return the same model, with `plain_terms` free of splines. Its columns stay as they were."""
    spec, survey, sample = polynomial.spec, polynomial.survey, polynomial.sample
    if polynomial.by_stretch is not None or not any(isinstance(a, Spline) for a in spec.atoms):
        return polynomial
    terms, atoms, ranges = polynomial.plain_terms(), list(spec.atoms), list(survey.atom_ranges)

    def place(atom: Expression, ends: tuple[float, float]) -> int:
        found = [i for i, other in enumerate(atoms) if other == atom and i != spec.offset]
        if not found:
            atoms.append(atom)
            ranges.append(ends)
        return found[0] if found else len(atoms) - 1

    splines: dict[Expression, dict[int, Spline]] = defaultdict(dict)
    slopes: dict[int, Fraction] = {}
    for index in atoms_of(terms):
        if isinstance(atom := atoms[index], Spline):
            atom, slopes[index] = _in_its_column(atom)
            splines[atom.arguments[0]][index] = atom
    cuts: dict[int, list[Monomial]] = {}  # by argument, the indicator of each stretch
    pieces: dict[int, tuple[int, Pieces]] = {}  # by spline, with its argument
    for argument, own in splines.items():
        knots = _knots(list(own.values()))
        ends = survey.ranges[argument.name] if isinstance(argument, Variable) else None
        along = place(argument, ends or (knots[0], knots[-1]))
        each = [Stretch("bs", (argument,), knots, k, 0, True) for k in range(len(knots) - 1)]
        cuts[along] = [((place(s, (0.0, 1.0)), 1),) for s in each] if each[1:] else [()]
        pieces |= {i: (along, _pieces(spline, slopes[i], knots)) for i, spline in own.items()}
    if (expanded := _multiplied_out(terms, cuts, pieces)) is None:
        return polynomial
    if sample:
        added = evaluate_all(atoms[len(spec.atoms) :], sample.inputs, spec)
        sample = replace(sample, atoms=(*sample.atoms, *added))
    return replace(
        polynomial,
        spec=replace(spec, atoms=tuple(atoms)),
        survey=replace(survey, atom_ranges=tuple(ranges)),
        sample=sample,
        saved=polynomial.saved.get("stretches", {}),
        by_stretch=expanded,
    )


def stretches(spec: Spec) -> dict[int, Stretch]:
    return {place: atom for place, atom in enumerate(spec.atoms) if isinstance(atom, Stretch)}


def without(monomial: Monomial, atoms: Container[int]) -> Monomial:
    return tuple(pair for pair in monomial if pair[0] not in atoms)


def _in_its_column(spline: Spline) -> tuple[Spline, Fraction]:
    """Make a spline of `(x - 2000) / 10` one of x, as a formula's powers are. Give the slope."""
    (argument,), names = spline.arguments, variables(spline)
    line = to_sympy(argument).as_poly() if isinstance(argument, Call) and not names[1:] else None
    if line is None or line.gens != (Symbol(names[0]),) or line.degree() != 1 or line.LC() < 0:
        return spline, Fraction(1)
    slope, shift = (Fraction(str(Rational(c))) for c in line.all_coeffs())

    def moved(knot: float) -> float:
        """Keep a round value round, and on the right of the break."""
        x = float((Fraction(knot) - shift) / slope)
        step = math.ulp(max(abs(x), abs(float(shift / slope))))
        tried = np.array([float(f"{x:.13g}"), x, x + step, x + 4 * step])
        past = evaluate(argument, {names[0]: tried}, Scope()) >= knot
        return float(tried[np.argmax(past & (abs(tried - x) <= 5 * step))])

    knots = tuple(map(moved, spline.knots))
    return replace(spline, arguments=(Variable(names[0]),), knots=knots), slope


def _knots(splines: list[Spline]) -> tuple[float, ...]:
    """Return every break, between two ends. A natural spline breaks at its own ends too."""
    breaks = sorted(
        {k for s in splines for k in (s.knots if s.function == "cr" else s.knots[1:-1])}
    )
    low, high = min(s.knots[0] for s in splines), max(s.knots[-1] for s in splines)
    margin = (high - low) / (len(breaks) + 1)
    return (low - margin * (low in breaks), *breaks, high + margin * (high in breaks))


def _pieces(spline: Spline, size: Fraction, knots: tuple[float, ...]) -> Pieces:
    """Take a column's Taylor series at the start of each stretch, and expand it exactly."""
    unit, orders = 2.0 ** math.frexp(knots[-1] - knots[0])[1], range(spline.degree + 1)
    # In this unit no power can overflow. Only the distance past a break has a unit of its own.
    scaled, starts = (
        replace(spline, knots=tuple(np.divide(spline.knots, unit))),
        np.divide(knots, unit),
    )
    size = (
        size * Fraction(unit) if spline.function == "piecewise" and spline.degree else Fraction(1)
    )
    series = np.array([spline_values(scaled, starts[:-1], p) / math.factorial(p) for p in orders]).T
    sizes = np.abs(series) * np.diff(starts)[:, None] ** np.array(orders)
    series[sizes < _NOISE * sizes.max(axis=1, keepdims=True)] = 0.0
    found = {}
    for k in np.flatnonzero(series.any(axis=1)).tolist():
        piece = np.array([Fraction(0)])
        for value in series[k, ::-1].tolist():
            piece = np.convolve(piece, [-Fraction(starts[k]), 1 / Fraction(unit)])
            piece[0] += size * Fraction(value)
        found[k] = np.trim_zeros(piece, "b")
    return found


def _multiplied_out(
    terms: Terms, cuts: dict[int, list[Monomial]], pieces: dict[int, tuple[int, Pieces]]
) -> Terms | None:
    """Return None if there would be too many terms."""

    def argument(atom: int) -> int:
        return pieces[atom][0] if atom in pieces else atom

    def host(key: Key, along: tuple[int, ...]) -> tuple[tuple[int, ...], Key]:
        return along, (tuple(pair for pair in key[0] if argument(pair[0]) not in along), key[1])

    hosts = {host(k, tuple(sorted({argument(a) for a, _ in k[0] if a in pieces}))) for k in terms}
    if sum(math.prod(4 * len(cuts[a]) for a in along) for along, _ in hosts if along) > MOST_TERMS:
        return None
    ways = sorted(
        {along for along, _ in hosts}, key=lambda way: (-len(way), [*map([*cuts].index, way)])
    )
    result: Terms = defaultdict(Fraction)
    for key, value in terms.items():
        along, (rest, indicators) = next(h for way in ways if (h := host(key, way)) in hosts)
        factors = []
        for x in along:
            own = dict.fromkeys(range(len(cuts[x])), np.array([0] * dict(key[0]).get(x, 0) + [1]))
            for atom, power in key[0]:
                for _ in range(power * (atom in pieces and argument(atom) == x)):
                    other = pieces[atom][1]
                    own = {
                        k: np.convolve(own[k].astype(object), other[k]) for k in other if k in own
                    }
            factors.append(
                [
                    (cuts[x][k] + ((x, p),) * bool(p), c)
                    for k, piece in own.items()
                    for p, c in enumerate(piece.tolist())
                    if c
                ]
            )
        for parts in product(*factors):
            monomial = tuple(sorted(sum((part for part, _ in parts), rest)))
            result[monomial, indicators] += value * math.prod(c for _, c in parts)
    return without_zeros(result)
