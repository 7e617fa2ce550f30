"""The width of this package's own LaTeX in 10 pt Computer Modern, erring on the wide side."""

import re
from functools import lru_cache
from string import ascii_letters


def _letters(widths: str) -> dict[str, int]:
    return dict(zip(ascii_letters, map(int, widths.split()), strict=True))


# Advance widths of a-z and A-Z in tenths of a point, from TeX's metrics, rounded up.
_UPRIGHT = _letters(
    "50 56 45 56 45 39 52 56 28 31 53 28 84 56 50 56 53 40 40 39 56 55 74 53 55 45 "
    "75 71 73 77 69 66 79 75 37 52 78 63 92 75 78 69 78 74 56 73 75 77 105 75 78 62"
)
_ITALIC = _letters(
    "53 43 44 53 47 60 52 58 35 47 56 32 88 61 49 51 49 48 47 37 58 53 75 58 53 51 "
    "75 81 79 86 80 79 79 92 52 66 93 69 108 92 80 79 80 77 68 73 80 81 109 91 81 76"
)
_FIXED = {
    **dict.fromkeys("0123456789/*", 50),
    **dict.fromkeys([*".[]:;!|", r"\vert", r"\cdot"], 28),
    **dict.fromkeys([*"()", r"\langle", r"\rangle"], 39),
    **dict.fromkeys([*"+-=<>", r"\times", r"\leq", r"\geq", r"\neq"], 78),
    **dict.fromkeys([r"\mathrm", r"\text", r"\underset", r"\frac", r"\hat", r"\bar", " "], 0),
    **{",": 45, r"\,": 17, "\\ ": 34, r"\_": 36, r"\mathbf": 8, r"\quad": 100, r"\qquad": 200},
    **dict.fromkeys([r"\log", r"\exp", r"\sin", r"\cos", r"\tan", r"\min", r"\max"], 205),
}
_SPACING = {
    **dict.fromkeys(["+", "-", r"\times", r"\cdot"], 45),
    **dict.fromkeys(["=", "<", ">", r"\leq", r"\geq", r"\neq"], 56),
}
_UNKNOWN, _SCRIPT = 100, 0.82
_TOKEN = re.compile(r" (?:[-+=<>]|\\times|\\cdot|\\[lgn]eq) |\\[A-Za-z]+|\\.|.")


@lru_cache(maxsize=4096)  # each piece is measured for every layout that is tried
def width(latex: str) -> float:
    """Return a width in points."""
    total, previous = 0.0, ""
    states = [(_ITALIC, 1.0)]  # the font and scale inside each open brace
    for token in _TOKEN.findall(latex):
        font, scale = states[-1]
        if token == "{":
            font = _UPRIGHT if previous in (r"\mathrm", r"\text") else font
            states.append((font, _SCRIPT if previous in ("^", "_") else scale))
        elif token == "}":
            states = states[:-1] or states
        elif token in ("^", "_"):
            total += 5
        elif (spaced := token[1:-1]) in _SPACING:
            total += _FIXED[spaced] + _SPACING[spaced]
        else:
            total += scale * font.get(token, _FIXED.get(token, _UNKNOWN))
        previous = token
    return total / 10
