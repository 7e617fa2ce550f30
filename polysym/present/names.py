r"""Users' names and levels in LaTeX, escaped character by character from a whitelist.

Math names use `\mathrm`: it is the one wrapper in which pdflatex, KaTeX, MathJax and matplotlib
all read the same escapes. pdflatex has no glyphs for scripts other than Latin and Greek, so the
portable dialect romanises Cyrillic and writes the rest as code points. The "unicode" dialect, for
browsers, pandoc and XeLaTeX, keeps every script.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import Literal, get_args

Dialect = Literal["portable", "unicode", "mathtext"]
DIALECTS = get_args(Dialect)

GREEK = dict(
    zip(
        "αβγδεϵζηθϑικλμµνξπρσςτυφϕχψωΓΔ∆ΘΛΞΠΣΥΦΨΩ",
        re.findall(
            r"\\\w+",
            r"""\alpha \beta \gamma \delta \varepsilon \epsilon \zeta \eta \theta \vartheta \iota
            \kappa \lambda \mu \mu \nu \xi \pi \rho \sigma \varsigma \tau \upsilon \varphi \phi
            \chi \psi \omega \Gamma \Delta \Delta \Theta \Lambda \Xi \Pi \Sigma \Upsilon \Phi \Psi
            \Omega""",
        ),
        strict=True,
    )
)
# LaTeX has no macro for a Greek letter that looks like a Latin one.
_LOOKALIKES = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo")
_DEGREES = {ord("℃"): "°C", ord("℉"): "°F"}
_CYRILLIC = dict(
    zip(
        "абвгґдеёєжзиіїйклмнопрстуфхцчшщъыьэюя",
        re.findall(
            r"\S+",
            "a b v g g d e ë ye zh z i i ï j k l m n o p r s t u f kh ts ch sh shch ” y ’ è yu ya",
        ),
        strict=True,
    )
)
_ROMANISED = str.maketrans(_CYRILLIC | {c.upper(): r.capitalize() for c, r in _CYRILLIC.items()})
_SYMBOLS = {
    **GREEK,
    **{"×": r"\times", "·": r"\cdot", "±": r"\pm", "÷": r"\div", "−": "-", "∞": r"\infty"},
    **{"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "→": r"\rightarrow"},
    **{"∂": r"\partial", "∫": r"\int", "°": r"{}^{\circ}", "′": r"{}^{\prime}"},
    **{"<": "<", ">": ">", "|": r"\vert", "~": r"\sim", "\\": r"\backslash"},
    **{
        char: f"{{}}^{{{plain}}}"
        for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+", strict=True)
    },
    **{char: f"{{}}_{{{digit}}}" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
_ESCAPED = {char: "\\" + char for char in "_%#${}& "}
_MATH = {
    **_ESCAPED,
    **{char: f"{{{symbol}}}" for char, symbol in _SYMBOLS.items()},
    **{char: f"{{{char}}}" for char in "+=*:;,!?[]"},  # braces take away an operator's spacing
    **{char: char for char in "./()@"},
    "^": r"{\wedge}",
}
_MATHTEXT = {"&": "&", "-": "{-}", "'": r"{{}^{\prime}}", '"': r"{{}^{\prime\prime}}", "`": "‘"}
_MATHTEXT["#"] = r"{\#}"  # which it cannot read before a letter
_TEXT = {
    **{char: rf"\ensuremath{{{symbol}}}" for char, symbol in _SYMBOLS.items()},
    **_ESCAPED,
    **{char: char for char in " ./()@+=:;,!?"},
    **{char: f"{{{char}}}" for char in "[]*`"},  # not options of a line break, nor ligatures
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"},
}
# What pdflatex sets as text with no package: these, and Latin letters under these accents.
_TEXT_MODE = "-'\"`ßæÆœŒøØłŁıŷ–—‘’“”…£€¥§©®™‰¿¡"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


@lru_cache(maxsize=4096)
def math_name(name: str, dialect: Dialect = "portable") -> str:
    r"""Write a variable's name for math mode: a letter in italics, a word upright.

    >>> print(*map(math_name, ["x", "x1", "β", "yield%", "body_mass"]))
    x x_{1} \beta \mathrm{yield\%} \mathrm{body\_mass}
    """
    letter, index = name[:1], name[1:]
    if (letter in GREEK or (letter.isascii() and letter.isalpha())) and re.fullmatch(
        "[0-9]*", index
    ):
        return GREEK.get(letter, letter) + (f"_{{{index}}}" if index else "")
    return math_text(name, dialect)


def math_text(text: str, dialect: Dialect = "portable") -> str:
    """Write a level, or any other text, upright in math mode."""
    table = _MATH | _MATHTEXT if dialect == "mathtext" else _MATH

    def in_math(char: str) -> str | None:
        if char in table or (char.isascii() and char.isalnum()):
            return table.get(char, char)
        if dialect == "mathtext":  # its fonts reach as far as Cyrillic
            return char if char < "\u0500" or char in _TEXT_MODE else _code_point(char)
        return None if _sets_as_text(char, dialect) else _code_point(char)

    parts = []
    for as_text, run in groupby(_clean(text, dialect), key=lambda char: in_math(char) is None):
        if as_text:
            parts.append(rf"\text{{{''.join(run)}}}")
        else:
            parts.extend(in_math(char) or "" for char in run)
    return rf"\mathrm{{{''.join(parts) or _ESCAPED[' ']}}}"


def latex_text(text: str, dialect: Dialect = "portable") -> str:
    r"""Write a name or a whole sentence as LaTeX running text, which needs no package.

    >>> print(latex_text("50% & $ of R²"))
    50\% \& \$ of R\ensuremath{{}^{2}}
    """

    def escape(char: str) -> str:
        if char in _TEXT:
            return _TEXT[char]
        kept = char.isascii() or dialect == "unicode" or _sets_as_text(char, dialect)
        return char if kept else rf"\ensuremath{{\mathrm{{{_code_point(char)}}}}}\allowbreak{{}}"

    return re.sub("-(?=-)", "-{}", "".join(map(escape, _clean(text, dialect))))


def plot_text(text: str) -> str:
    """Keep matplotlib from reading a plain label as mathematics."""
    return one_line(text).replace("$", r"\$")


def in_words(items: list[str], most: int | None = None) -> str:
    """Join items as in a sentence: a, b and c. Those past the first `most` are only counted."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def one_line(text: str) -> str:
    """Put a space in place of each line break or other control character."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _clean(text: str, dialect: Dialect) -> str:
    text = unicodedata.normalize("NFC", one_line(text)).translate(_LOOKALIKES | _DEGREES)
    return text.translate(_ROMANISED) if dialect == "portable" else text


def _sets_as_text(char: str, dialect: Dialect) -> bool:
    # KaTeX takes stray accents, and the blocks of operators and arrows, for commands.
    if dialect == "unicode" and not ("\u0300" <= char < "\u0370" or "\u2000" <= char < "\u2c00"):
        return True
    parts = unicodedata.normalize("NFD", char)
    accented = char < "\u0180" and len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS
    return accented or char in _TEXT_MODE


def _code_point(char: str) -> str:
    return rf"{{\langle}}{ord(char):04X}{{\rangle}}"
