"""A polynomial in one variable as a product of real linear and quadratic factors."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import mpmath
import numpy as np
import sympy

_DIGITS = 40


class RealFactor(NamedTuple):
    """`(x - root)**times`, or `((x - root)**2 + gap)**times` for a pair of complex roots."""

    root: Fraction
    gap: Fraction
    times: int


def real_factors(coefficients: Sequence[Fraction]) -> list[RealFactor]:
    """Factor exact coefficients, highest power first. Real roots come first, in order.

    >>> [(float(f.root), float(f.gap), f.times) for f in real_factors([1, -2, 5, -8, 4])]
    [(1.0, 0.0, 2), (0.0, 4.0, 1)]
    """
    x = sympy.Dummy()
    factors = []
    whole = sympy.Poly(coefficients, x, domain=sympy.QQ)
    # Repeated roots are split off exactly, since iteration converges slowly on them. So are
    # rational roots, where short coefficients make them likely and quick to find.
    short = all(abs(c.numerator) * c.denominator < 10**20 for c in coefficients)
    for part, times in (whole.factor_list() if short else whole.sqf_list())[1]:
        if not part.TC():
            factors.append(RealFactor(Fraction(0), Fraction(0), times))
            part = part.quo(sympy.Poly(x, x, domain=sympy.QQ))
        if part.degree():
            factors += [RealFactor(root, gap, times) for root, gap in _roots(part.monic())]
    return sorted(factors, key=lambda factor: (factor.gap > 0, factor.root))


def _roots(monic: sympy.Poly) -> list[tuple[Fraction, Fraction]]:
    """Return each real root or complex pair as its real part and its imaginary part squared."""
    # Iterate where the roots lie around the unit circle, whatever the units of x.
    degree = monic.degree()
    mean = -monic.nth(degree - 1) / degree
    if degree == 1:
        return [(Fraction(mean.p, mean.q), Fraction(0))]
    centred = list(enumerate(monic.shift(mean).all_coeffs()))
    sizes = [(c.p.bit_length() - c.q.bit_length()) // k for k, c in centred[1:] if c]
    scale = sympy.Integer(2) ** max(sizes, default=0)
    scaled = [c / scale**k for k, c in centred]
    # NumPy's roots are rough but save most of the steps. Nudged, they cannot coincide or be
    # trapped on the real line.
    guesses = np.roots(np.array(scaled, dtype=float)) + 1e-9 * (0.4 + 0.9j) ** np.arange(degree)
    with mpmath.workdps(_DIGITS + degree):
        precise = [mpmath.mpf(c.p) / c.q for c in scaled]
    with mpmath.workdps(_DIGITS):
        found = mpmath.polyroots(
            precise, 2000, extraprec=200 + 4 * degree, roots_init=list(guesses)
        )
    roots = []
    for root in found:
        real, imaginary = (
            sympy.Rational(sympy.Float(p, _DIGITS)) * scale for p in (root.real, root.imag)
        )
        position = real + mean if abs(real + mean) > scale / 10 ** (_DIGITS - 5) else sympy.S.Zero
        if imaginary >= 0:
            roots.append(
                (Fraction(position.p, position.q), Fraction(imaginary.p, imaginary.q) ** 2)
            )
    return roots
