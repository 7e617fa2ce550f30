"""Taking the rounding noise out of a fit, so that y = 2x is not printed as a cubic."""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import numpy as np

from polysym.algebra.sparse import Terms, recentre, without_zeros
from polysym.errors import LimitError
from polysym.present.equation.forms import Centres, standard
from polysym.present.equation.gauge import EPSILON, Gauge, candidate_centres
from polysym.present.equation.source import FittedPolynomial
from polysym.present.equation.tree import Line, evaluate
from polysym.present.numbers import FULL_DIGITS, round_significant

_SMALL = (1e-6, 1e-9, 1e-12, 1e-14)  # shares of the largest term, below which a term is suspect
_ROUND_DIGITS = (2, 4, 6, 8, 10, 12)
_DENOMINATOR = 1000


def tidy(source: FittedPolynomial, terms: Terms, gauge: Gauge) -> Terms:
    """Return the simplest polynomial that differs from the fit by rounding alone."""
    if not gauge.perfect:
        return _without_dust(source, terms, gauge)
    centres = candidate_centres(source, terms)[0]
    # Far from zero, noise in a high power is huge in the standard form and tiny in the centred.
    with suppress(LimitError):
        centred = recentre(terms, centres)
        if centres and centred.keys() <= terms.keys():
            simple = _snap(_prune(centred, centres, gauge), centres, gauge)
            terms = recentre(simple, {atom: -centre for atom, centre in centres.items()})
    return _snap(_prune(terms, {}, gauge), {}, gauge)


def _without_dust(source: FittedPolynomial, terms: Terms, gauge: Gauge) -> Terms:
    """Drop terms too small to move a fitted value: the exact zeros of a symmetric design."""
    reach = [math.log(max(-low, high) or 1) for low, high in source.survey.atom_ranges]
    floor = math.log(EPSILON * gauge.size or math.ulp(0.0))  # every fitted value may be zero
    return {
        key: value
        for key, value in terms.items()
        if math.log(abs(value.numerator)) + sum(power * reach[atom] for atom, power in key[0])
        > floor + math.log(value.denominator)
    }


def _snap(terms: Terms, centres: Centres, gauge: Gauge) -> Terms:
    """Put short decimals or small fractions in place of the coefficients, if they fit as well."""
    decimals = (
        {key: Fraction(round_significant(value, digits)) for key, value in terms.items()}
        for digits in _ROUND_DIGITS
    )
    fractions = {key: value.limit_denominator(_DENOMINATOR) for key, value in terms.items()}
    for simple in chain(decimals, [without_zeros(fractions)]):
        if gauge.error((Line(standard(simple, centres)),), FULL_DIGITS) <= gauge.noise:
            return simple
    return terms


def _prune(terms: Terms, centres: Centres, gauge: Gauge) -> Terms:
    """Drop small terms whose work the others can take over."""
    if not terms:
        return terms
    singles = [Line(standard({key: value}, centres)) for key, value in terms.items()]
    values = np.column_stack([evaluate((line,), gauge.block, FULL_DIGITS) for line in singles])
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
        if np.abs(lost).max() > gauge.noise / 4:
            gains = np.linalg.lstsq(kept, lost, rcond=None)[0]
            lost, steps[~small] = lost - kept @ gains, gains / sizes[~small]
        if np.abs(lost).max() <= gauge.noise:
            steps[small] = -1
            changed = zip(terms.items(), steps.tolist(), strict=True)
            return without_zeros({key: v * (1 + Fraction(step)) for (key, v), step in changed})
    return terms
