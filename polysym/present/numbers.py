"""Numbers by significant digits, so that none is ever shown as 0.000."""

import math
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Literal

from polysym.errors import OptionError, is_whole

# "text" is ASCII that Python reads back; "latex" is math-mode content.
Style = Literal["text", "unicode", "latex"]

FULL_DIGITS = 17  # enough to name any double

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_NOT_FINITE = {
    "text": ("nan", "inf", "-inf"),
    "unicode": ("NaN", "∞", "−∞"),
    "latex": (r"\mathrm{NaN}", r"\infty", r"-\infty"),
}


def round_significant(value: float | Fraction, digits: int) -> Decimal:
    """Round once, from the exact value. `FULL_DIGITS` gives the nearest double's shortest name."""
    exact = value if isinstance(value, Fraction) else Fraction(float(value))
    rounded = _context(digits).divide(Decimal(exact.numerator), Decimal(exact.denominator))
    if digits >= FULL_DIGITS and abs(rounded.adjusted()) < 308:
        return Decimal(repr(float(exact)))
    return rounded


def format_number(
    value: float | Fraction,
    digits: int = 4,
    style: Style = "text",
    keep_zeros: bool = False,
) -> str:
    r"""Write a number to `digits` significant digits, with a power of ten if small or large.

    >>> format_number(0.589285), format_number(-6.31313e-8), format_number(2.5, keep_zeros=True)
    ('0.5893', '-6.313e-8', '2.500')
    >>> print(format_number(-6.31313e-8, 3, "unicode"), format_number(1.2e9, style="latex"))
    −6.31×10⁻⁸ 1.2 \times 10^{9}
    """
    if not isinstance(value, Fraction) and not math.isfinite(value):
        return _NOT_FINITE[style][0 if math.isnan(value) else 1 if value > 0 else 2]
    mantissa, exponent = split_number(value, digits, keep_zeros)
    if style == "unicode":
        mantissa = mantissa.replace("-", "−")
    return mantissa if exponent is None else mantissa + power_of_ten(exponent, style)


@lru_cache(maxsize=16)  # a table writes each number in every style
def split_number(
    value: float | Fraction, digits: int = 4, keep_zeros: bool = False
) -> tuple[str, int | None]:
    """Return a finite number's digits and its power of ten, or None if it reads well without.

    >>> split_number(-1.25e-7), split_number(1234.56)
    (('-1.25', -7), ('1235', None))
    """
    if not value:
        return "0", None
    context = _context(max(digits, FULL_DIGITS))
    number = round_significant(value, digits).normalize(context)
    exponent = number.adjusted()
    if keep_zeros:
        number = number.quantize(Decimal(f"1e{exponent - digits + 1}"), context=context)
    padding = exponent + 1 - len(number.as_tuple().digits)
    plain = -4 <= exponent < 6 or (6 <= exponent < min(digits, 15) and padding < 6)
    if plain:
        return f"{number:f}", None
    return f"{number.scaleb(-exponent, context):f}", exponent


def power_of_ten(exponent: int, style: Style) -> str:
    """Return what follows the digits of a number in scientific notation."""
    if style == "text":
        return f"e{exponent}"
    return f"×10{superscript(exponent)}" if style == "unicode" else rf" \times 10^{{{exponent}}}"


def format_p(p: float, digits: int = 3, style: Style = "text", smallest: float = 1e-300) -> str:
    """Write a p-value. One below `smallest`, or too small for a double, is given as a bound.

    >>> format_p(0.003193), format_p(0.0), format_p(2e-5, smallest=0.001)
    ('0.00319', '<1e-300', '<0.001')
    """
    if p < smallest:
        return ("{<}" if style == "latex" else "<") + format_number(smallest, digits, style)
    return format_number(p, digits, style, keep_zeros=True)


def superscript(number: int) -> str:
    return str(number).translate(_SUPERSCRIPTS)


def subscript(number: int) -> str:
    return str(number).translate(_SUBSCRIPTS)


@cache
def _context(digits: int) -> Context:
    return Context(prec=digits)


def checked_digits(digits: int | None) -> int | None:
    if digits is not None and not (is_whole(digits, 1) and digits <= FULL_DIGITS):
        raise OptionError(
            f"digits={digits!r} must be a whole number of significant digits from 1 to "
            f"{FULL_DIGITS}. Leave it out to get as many as are needed."
        )
    return None if digits is None else int(digits)
