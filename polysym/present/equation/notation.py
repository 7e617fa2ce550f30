"""How a model's variables, functions and indicators are written, in each style."""

import json
import keyword
import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from polysym.algebra.expression import (
    COMPARISONS,
    Call,
    Expression,
    Number,
    Spline,
    Text,
    UserCall,
    Variable,
    walk,
)
from polysym.errors import OptionError, listing
from polysym.formula.spec import Level, Spec
from polysym.present.names import GREEK, Dialect, math_name, math_text, one_line
from polysym.present.numbers import FULL_DIGITS, Style, format_number, subscript, superscript

Names = Mapping[str, Any]  # text or SymPy symbols

# How tightly a piece of text holds together. A looser one is bracketed inside a tighter one.
TEST, SUM, PRODUCT, POWER, WORD, TIGHT = range(6)
Written = tuple[str, int]

_STYLES = ("text", "unicode", "latex")
_OPERATORS = {
    "add": (SUM, " + ", " + ", " + "),
    "subtract": (SUM, " - ", " − ", " - "),
    "multiply": (PRODUCT, "*", "·", r" \cdot "),
    "divide": (PRODUCT, "/", "/", "/"),
    "mod": (PRODUCT, " % ", " mod ", r"\ \mathrm{mod}\ "),
    "less": (TEST, " < ", " < ", " < "),
    "less_equal": (TEST, " <= ", " ≤ ", r" \leq "),
    "greater": (TEST, " > ", " > ", " > "),
    "greater_equal": (TEST, " >= ", " ≥ ", r" \geq "),
    "equal": (TEST, " == ", " = ", " = "),
    "not_equal": (TEST, " != ", " ≠ ", r" \neq "),
}
_OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_SHORT = {"minimum": "min", "maximum": "max", "absolute": "abs", "where": "if"}
_SHORT |= {f"logical_{word}": word for word in ("and", "or", "not")}
_LETTER = "(?:[A-Za-z]|{})".format("|".join(map(re.escape, GREEK.values())))
_SYMBOL = re.compile(rf"(?:\\(?:hat|bar|tilde)\{{{_LETTER}\}}|{_LETTER})(?:_\w|_\{{\w+\}})?", re.A)


def check_names(spec: Spec, names: Names | None) -> None:
    """Refuse display names for columns that the model does not have, or that hide a difference."""
    if names is None:
        return
    import sympy

    if not isinstance(names, Mapping) or not all(
        isinstance(shown, str | sympy.Symbol) and str(shown).strip("$ ") for shown in names.values()
    ):
        raise OptionError('names must map columns to text or symbols, as in names={"x": "Speed"}.')
    known = list(dict.fromkeys([*(column.name for column in spec.inputs), spec.response_label]))
    if unknown := [name for name in names if name not in known]:
        raise OptionError(
            f"names has {listing(unknown)}, which the model does not use. "
            f"Its columns are {listing(known, most=12)}."
        )
    owners: dict[str, str] = {}
    for name in known:
        if (first := owners.setdefault(str(names.get(name, name)), name)) != name:
            raise OptionError(f"names shows {first!r} and {name!r} alike. Give each its own name.")


class Notation:
    """Writes the parts of one model in one style.

    A value of `names` is text, unless it is a SymPy symbol, LaTeX between dollar signs, or one
    LaTeX letter with an accent or subscript.
    """

    def __init__(
        self, spec: Spec, style: Style, names: Names | None = None, dialect: Dialect = "portable"
    ) -> None:
        self.spec, self.style, self.names, self.dialect = spec, style, names or {}, dialect

    def pick(self, *by_style: str) -> str:
        """Choose among a text, a Unicode and a LaTeX spelling."""
        return by_style[_STYLES.index(self.style)]

    def response(self) -> str:
        renamed = self.spec.response_label in self.names
        response = Variable(self.spec.response_label) if renamed else self.spec.response
        return self.write(response)[0]

    def name(self, name: str) -> Written:
        given = self.names.get(name, name)
        shown = str(given)
        if latex := (_as_latex(given) if name in self.names else None):
            if self.style == "latex":
                return latex, TIGHT if _SYMBOL.fullmatch(latex) else POWER
            from pylatexenc.latex2text import LatexNodes2Text

            shown = LatexNodes2Text().latex_to_text(latex).strip() or name
        if self.style == "text":
            plain = shown.isidentifier() and unicodedata.is_normalized("NFKC", shown)
            taken = keyword.iskeyword(shown) or shown in self._functions
            return shown if plain and not taken else f"Q({quoted(shown)})", TIGHT
        text = math_name(shown, self.dialect) if self.style == "latex" else one_line(shown)
        if shown.replace(".", "_").isidentifier():
            return text, WORD if "mathrm" in text else TIGHT
        return text, SUM if re.search(r"[-+−=<>]|^[\W\d]", shown) else POWER

    def level(self, level: Level) -> str:
        if isinstance(level, float):
            return format_number(level, FULL_DIGITS, self.style)
        if self.style == "text":
            return quoted(level) if isinstance(level, str) else str(level)
        return (
            math_text(str(level), self.dialect) if self.style == "latex" else one_line(str(level))
        )

    def condition(self, factor: int, level: int) -> str:
        """Write `g = b`, without brackets."""
        expression, value = (
            self.spec.factors[factor].expression,
            self.spec.factors[factor].levels[level],
        )
        if isinstance(expression, Call) and expression.function in COMPARISONS:
            holds = expression.function if value else _OPPOSITES[expression.function]
            return self._infix(holds, *expression.arguments)[0]
        left = (
            self.write(expression)[0]
            if isinstance(expression, Variable)
            else self.inside(expression, SUM)
        )
        return left + self.pick(*_OPERATORS["equal"][1:]) + self.level(value)

    def indicator(self, condition: str) -> Written:
        text = self.pick("({})", "[{}]", r"\mathbf{{1}}[{}]").format(condition)
        return text, WORD

    def raised(self, base: Written, exponent: int) -> str:
        """Write a factor of a product."""
        if exponent == 1:
            return bracket(base, POWER)
        return bracket(base, WORD) + self.pick(
            f"**{exponent}", superscript(exponent), f"^{{{exponent}}}"
        )

    def inside(self, expression: Expression, tightness: int) -> str:
        return bracket(self.write(expression), tightness)

    def write(self, expression: Expression) -> Written:
        match expression:
            case Variable(name):
                return self.name(name)
            case Text(text):
                return self.level(text), TIGHT
            case Number(value):
                text = format_number(value, FULL_DIGITS, self.style)
                return text, SUM if value < 0 else PRODUCT if "×" in text or " " in text else TIGHT
            case Spline(function, arguments, column=column):
                head = self.pick(
                    f"{function}_{column}",
                    function + subscript(column),
                    rf"\mathrm{{{function}}}_{{{column}}}",
                )
                return self._applied(head, arguments)
            case UserCall(function, arguments):
                head = self.pick(function, function, math_name(function, self.dialect))
                return self._applied(head, arguments)
            case Call(function, arguments) if function in COMPARISONS:
                return self.indicator(self._infix(function, *arguments)[0])
            case Call(function, arguments) if function in _OPERATORS:
                return self._infix(function, *arguments)
            case Call("negative", (argument,)):
                return self.pick("-", "−", "-") + self.inside(argument, PRODUCT), SUM
            case Call("power", (base, Number(value))) if value.is_integer() and value != 1:
                return self.raised(self.write(base), int(value)), POWER
            case Call("power", (base, exponent)):
                tight, loose = self.inside(exponent, WORD), self.write(exponent)[0]
                power = self.pick(f"**{tight}", f"^{tight}", f"^{{{loose}}}")
                return self.inside(base, WORD) + power, POWER
        return self._function(expression.function, expression.arguments)

    def _infix(self, function: str, left: Expression, right: Expression) -> Written:
        tightness, *signs = _OPERATORS[function]
        text = self.inside(left, tightness) + self.pick(*signs) + self.inside(right, tightness + 1)
        return text, tightness

    def _function(self, function: str, arguments: tuple[Expression, ...]) -> Written:
        if self.style == "text":  # NumPy's names
            return self._applied("abs" if function == "absolute" else function, arguments)
        if function == "absolute":
            return self.pick("", "|{}|", r"\vert {}\vert ").format(self.write(*arguments)[0]), WORD
        if function == "sqrt" and self.style == "latex":
            return rf"\sqrt{{{self.write(*arguments)[0]}}}", POWER
        if function in ("log2", "log10"):
            base = int(function[3:])
            return self._applied(
                self.pick("", "log" + subscript(base), rf"\log_{{{base}}}"), arguments
            )
        word = _SHORT.get(function, function)
        known = word in ("log", "exp", "sin", "cos", "tan", "min", "max")
        return self._applied(
            self.pick("", word, "\\" + word if known else math_text(word)), arguments
        )

    def _applied(self, head: str, arguments: tuple[Expression, ...]) -> Written:
        return f"{head}({', '.join(self.write(argument)[0] for argument in arguments)})", WORD

    @cached_property
    def free_letter(self) -> tuple[str, str]:
        """A Greek letter to number the coefficients by, which no column is numbered by."""
        shown = " ".join(str(self.names.get(c.name, c.name)) for c in self.spec.inputs)
        letters = [(GREEK[letter].strip("\\ "), letter) for letter in "βθγαδκλψω"]
        taken = r"\b({}|{})[_{{]*[0-9₀-₉]"
        return min(letters, key=lambda pair: bool(re.search(taken.format(*pair), shown)))

    @cached_property
    def _functions(self) -> set[str]:
        """The functions that the text calls, which a column of the same name would hide."""
        parts = [part for atom in (*self.spec.atoms, self.spec.response) for part in walk(atom)]
        called = {part.function for part in parts if isinstance(part, Call | UserCall)}
        return {"abs" if name == "absolute" else name for name in called - _OPERATORS.keys()}


def bracket(written: Written, tightness: int) -> str:
    text, own = written
    return text if own >= tightness else f"({text})"


def quoted(text: str) -> str:
    """Write a Python string literal on one line."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def _as_latex(given: Any) -> str | None:
    text = str(given)
    if not isinstance(given, str):
        import sympy

        if re.fullmatch(r"[A-Za-z]+(_?[A-Za-z0-9]+)?", text):
            return sympy.latex(given)
    elif re.fullmatch(r"\$[^$]+\$", text):
        return text[1:-1]
    return text if len(text) > 1 and _SYMBOL.fullmatch(text) else None
