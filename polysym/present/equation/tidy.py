"""Taking the rounding noise out of a perfect fit, so that y = 2x is not printed as a cubic."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from polysym.algebra.sparse import Terms, recentre, without_zeros
from polysym.errors import LimitError
from polysym.present.equation.forms import Centres, arrange, powers_of
from polysym.present.equation.gauge import Gauge, candidate_centres
from polysym.present.equation.source import FittedPolynomial
from polysym.present.equation.tree import Line, Sum, Term, evaluate
from polysym.present.numbers import FULL_DIGITS, round_significant

_SMALL = (1e-6, 1e-9, 1e-12, 1e-14)  # shares of the largest term, below which a term is suspect
_ROUND_DIGITS = 12


def tidy(source: FittedPolynomial, terms: Terms, gauge: Gauge) -> Terms:
    """Return the simplest polynomial that differs from the fit by rounding alone."""
    centres = candidate_centres(source, terms)[0]
    # Far from zero, noise in a high power is huge in the standard form and tiny in the centred.
    with suppress(LimitError):
        centred = recentre(terms, centres)
        if centres and centred.keys() <= terms.keys():
            pruned = _prune(centred, centres, gauge)
            terms = recentre(pruned, {atom: -centre for atom, centre in centres.items()})
    terms = _prune(terms, {}, gauge)
    lines = arrange(source.spec, terms, "standard", {})
    for digits in range(1, _ROUND_DIGITS + 1):
        if gauge.error(lines, digits) <= gauge.noise:
            return {key: Fraction(round_significant(value, digits)) for key, value in terms.items()}
    return terms


def _prune(terms: Terms, centres: Centres, gauge: Gauge) -> Terms:
    """Drop small terms whose work the others can take over."""
    if not terms:
        return terms
    singles = [Line(Sum((Term(value, powers_of(key, centres)),))) for key, value in terms.items()]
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
