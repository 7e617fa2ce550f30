"""A polynomial in one variable as a product of real linear and quadratic factors."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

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
    # Repeated roots are split off exactly, since iteration converges slowly on them.
    for part, times in sympy.Poly(coefficients, x, domain=sympy.QQ).sqf_list()[1]:
        if not part.TC():
            factors.append(RealFactor(Fraction(0), Fraction(0), times))
            part = part.quo(sympy.Poly(x, x, domain=sympy.QQ))
        if part.degree():
            factors += [RealFactor(root, gap, times) for root, gap in _roots(part.monic())]
    return sorted(factors, key=lambda factor: (factor.gap > 0, factor.root))


def _roots(monic: sympy.Poly) -> list[tuple[Fraction, Fraction]]:
    """Iterate where the roots lie around the unit circle, whatever the units of x."""
    degree = monic.degree()
    mean = -monic.nth(degree - 1) / degree
    centred = monic.shift(mean)
    sizes = [
        (c.p.bit_length() - c.q.bit_length()) // k
        for k, c in enumerate(centred.all_coeffs())
        if k and c
    ]
    scale = sympy.Integer(2) ** max(sizes, default=0)
    scaled = sympy.Poly([c / scale**k for k, c in enumerate(centred.all_coeffs())], monic.gen)
    roots = []
    for root in scaled.nroots(n=_DIGITS, maxsteps=2000):
        real, imaginary = (sympy.Rational(part) * scale for part in root.as_real_imag())
        if imaginary >= 0:
            position = real + mean
            if imaginary and abs(position) < imaginary / 10 ** (_DIGITS - 5):
                position = sympy.S.Zero
            roots.append(
                (Fraction(position.p, position.q), Fraction(imaginary.p, imaginary.q) ** 2)
            )
    return roots
