"""Taking the rounding noise out of a fit, so that y = 2x is not printed as a cubic."""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import numpy as np

from polysym.algebra.sparse import Terms, recentre, without_zeros
from polysym.errors import LimitError
from polysym.present.equation.accuracy import EPSILON, Accuracy, candidate_centres
from polysym.present.equation.expression import Line
from polysym.present.equation.forms import Centres, standard
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.stretches import stretches
from polysym.present.numbers import FULL_DIGITS, round_significant

_SMALL = (1e-6, 1e-9, 1e-12, 1e-14)  # shares of the largest term, below which a term is suspect
_ROUND_DIGITS = (2, 4, 6, 8, 10, 12)
_DENOMINATOR = 1000
_FLAT = 1e-10  # of the fitted values: what a shape leaves of the terms of a flat or straight piece


def without_noise(polynomial: FittedPolynomial, terms: Terms, accuracy: Accuracy) -> Terms:
    """Return the simplest polynomial that differs from the fit by rounding alone."""
    if polynomial.by_stretch and polynomial.promises():
        terms = _flattened(polynomial, terms, _FLAT * accuracy.size)
    if not accuracy.perfect:
        return _without_negligible(polynomial, terms, accuracy)
    centres = candidate_centres(polynomial, terms)[0]
    # Far from zero, noise in a high power is huge in the standard form and tiny in the centred.
    with suppress(LimitError):
        centred = recentre(terms, centres)
        if centres and centred.keys() <= terms.keys():
            simple = _snap(_prune(centred, centres, accuracy), centres, accuracy)
            terms = recentre(simple, {atom: -centre for atom, centre in centres.items()})
    return _snap(_prune(terms, {}, accuracy), {}, accuracy)


def _flattened(polynomial: FittedPolynomial, terms: Terms, floor: float) -> Terms:
    """Drop the powers that do not move a piece over its own stretch."""
    for place, stretch in stretches(polynomial.spec).items():
        x, own = polynomial.spec.atoms.index(stretch.arguments[0]), (place, 1)
        start, stop = stretch.knots[stretch.column : stretch.column + 2]
        local = recentre({key: v for key, v in terms.items() if own in key[0]}, {x: start})
        sizes = {key: abs(v) * (stop - start) ** dict(key[0]).get(x, 0) for key, v in local.items()}
        # The size of a term in another variable is not known here.
        alone = {key for key in local if {atom for atom, _ in key[0]} <= {x, place}}
        kept = {key: v for key, v in local.items() if key not in alone or sizes[key] > floor}
        terms = {key: v for key, v in terms.items() if own not in key[0]}
        terms |= recentre(kept, {x: -start})
    return without_zeros(terms)


def _without_negligible(polynomial: FittedPolynomial, terms: Terms, accuracy: Accuracy) -> Terms:
    """Drop terms too small to move a fitted value: the exact zeros of a symmetric design."""
    reach = [math.log(max(-low, high) or 1) for low, high in polynomial.survey.atom_ranges]
    floor = math.log(EPSILON * accuracy.size or math.ulp(0.0))  # every fitted value may be zero
    return {
        key: value
        for key, value in terms.items()
        if math.log(abs(value.numerator)) + sum(power * reach[atom] for atom, power in key[0])
        > floor + math.log(value.denominator)
    }


def _snap(terms: Terms, centres: Centres, accuracy: Accuracy) -> Terms:
    """Put short decimals or small fractions in place of the coefficients, if they fit as well."""
    decimals = (
        {key: Fraction(round_significant(value, digits)) for key, value in terms.items()}
        for digits in _ROUND_DIGITS
    )
    fractions = {key: value.limit_denominator(_DENOMINATOR) for key, value in terms.items()}
    for simple in chain(decimals, [without_zeros(fractions)]):
        if (
            accuracy.error((Line(standard(accuracy.spec, simple, centres)),), FULL_DIGITS)
            <= accuracy.noise
        ):
            return simple
    return terms


def _prune(terms: Terms, centres: Centres, accuracy: Accuracy) -> Terms:
    """Drop small terms whose work the others can take over."""
    if not terms:
        return terms
    singles = [Line(standard(accuracy.spec, {key: value}, centres)) for key, value in terms.items()]
    values = np.column_stack([accuracy.values((line,), FULL_DIGITS) for line in singles])
    sizes = np.abs(values).max(axis=0)
    if not np.isfinite(sizes).all():
        return terms
    tried = 0
    for share in _SMALL:
        small = sizes <= share * sizes.max()
        if small.sum() in (0, tried):
            continue
        tried = small.sum()
        lost, kept = values[:, small].sum(axis=1), values[:, ~small] / sizes[~small]
        steps = np.zeros(len(terms))
        if np.abs(lost).max() > accuracy.noise / 4:
            gains = np.linalg.lstsq(kept, lost, rcond=None)[0]
            lost, steps[~small] = lost - kept @ gains, gains / sizes[~small]
        if np.abs(lost).max() <= accuracy.noise:
            steps[small] = -1
            changed = zip(terms.items(), steps.tolist(), strict=True)
            return without_zeros({key: v * (1 + Fraction(step)) for (key, v), step in changed})
    return terms
