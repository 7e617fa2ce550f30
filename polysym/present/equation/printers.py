"""SymPy's printers, taught to keep an equation's order, round its coefficients and escape names.

Control characters, which no escaped name holds, mark in their output where a line may break.
"""

import keyword
import re
import unicodedata
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sympy
from sympy import Expr, S
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from polysym.algebra.expression import Expression, Variable, variables
from polysym.formula.evaluate import LOGICAL
from polysym.formula.spec import Spec
from polysym.present.equation import expression
from polysym.present.equation.expression import (
    Cases,
    Coefficient,
    Effect,
    Iverson,
    Knot,
    Operand,
    as_written,
)
from polysym.present.equation.notation import LATEX_SYMBOL, Names, given_latex, quoted
from polysym.present.names import Dialect, math_name, math_text, one_line
from polysym.present.numbers import (
    FULL_DIGITS,
    Style,
    format_number,
    round_significant,
    subscript,
    superscript,
)

ADD, MUL, POW, ATOM = (PRECEDENCE[name] for name in ("Add", "Mul", "Pow", "Atom"))
_ERROR, _HYPHEN, _TERM, _JOINT = "\x1c\x1d\x1e\x1f"
_BREAK = re.compile(f"( [-+] (?={_TERM})|{_JOINT}[^{_JOINT}]*{_JOINT})")
_UNMARKED = {ord(_TERM): "", ord(_JOINT): ""}
_LARGEST_DENOMINATOR = 10**9
_DEEPEST = 60  # levels of an expression that are printed by recursion
_SHORT = {"minimum": "min", "maximum": "max", "where": "if"}
_SHORT |= {f"logical_{word}": word for word in ("and", "or", "not")}


class Piece(NamedTuple):
    """A number or a factor, with the sign that joins it to the piece before."""

    join: str
    text: str
    starts_term: bool = False
    beneath: str = ""  # a standard error


class OrderedPrinter(Printer):
    """What text, LaTeX and code share. It goes before one of SymPy's printers among the bases."""

    times: ClassVar[str] = "*"
    longest_sum: ClassVar[int] = 10**9
    digits: int | None = None

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__({"order": "none", **settings})
        self.spec = spec
        self._texts: dict[Expr, str] = {}

    def doprint(self, expr: Expr) -> str:
        # Horner's form of a high degree nests past Python's limit, so start from its inside.
        levels = [[expr]]
        while levels[-1]:
            levels.append([part for node in levels[-1] for part in node.args])
        for level in reversed(levels[_DEEPEST::_DEEPEST]):
            for node in filter(expression.is_polynomial, level):
                self._print(node)
        return Printer.doprint(self, expr)

    def _print(self, expr: Expr) -> str:
        if expr not in self._texts:
            self._texts[expr] = super()._print(expression.in_runs(expr, self.longest_sum))
        return self._texts[expr]

    def precedence(self, expr: Expr) -> int:
        if expr.is_Add or isinstance(expr, Coefficient):
            return ADD
        if expr.is_Mul:
            return ADD if expr.args[0] is S.NegativeOne else MUL
        return POW if expr.is_Pow else ADD if expr.is_Float and expr.is_negative else ATOM

    def parenthesize(self, item: Expr, level: int, *_: Any, **__: Any) -> str:
        text = self._print(item)
        return text if self.precedence(item) > level else f"({text})"

    def _print_Operand(self, expr: Operand) -> str:
        return self.parenthesize(expr.args[0], int(expr.args[1]))

    def _print_Mul(self, expr: Expr) -> str:
        """SymPy's own would multiply out a bracket as it took off the sign."""
        negative = expr.args[0] is S.NegativeOne
        first, *rest = expr.args[negative:]
        if isinstance(first, Coefficient):
            return "-" * negative + self.term(first, rest, negative)
        if rest and rest[0].is_Pow:
            return self.quotient(self._print(first), self._print(rest[0].base))
        return "-" * negative + self.times.join(map(self._print, [first, *rest]))

    def _print_Knot(self, expr: Knot) -> str:
        return self._print(sympy.Float(expr.rounded(self.digits)))

    def _print_Coefficient(self, expr: Coefficient) -> str:
        return self.term(expr, [], False)

    def term(self, coefficient: Coefficient, factors: list[Expr], negative: bool) -> str:
        """Write a term without its sign."""
        raise NotImplementedError

    def quotient(self, top: str, bottom: str) -> str:
        return f"{top}/{bottom}"


class EquationPrinter(OrderedPrinter):
    """Writes one model for a reader, with coefficients to `digits` digits or else exact."""

    style: ClassVar[Style]
    indicator: ClassVar[str]
    fraction: ClassVar[str]
    modulo: ClassVar[str]
    functions: ClassVar[dict[str, str]]
    finished: ClassVar[dict[int, str]] = _UNMARKED
    between: ClassVar[str]  # two bounds and the variable

    def __init__(self, spec: Spec, names: Names, dialect: Dialect, digits: int | None) -> None:
        super().__init__(spec)
        self.names, self.dialect, self.digits = names, dialect, digits
        self.symbols: dict[Cases, tuple[str, int]] = {}  # a letter, and a number unless it is 0

    def write(self, expr: Expr) -> str:
        return self.doprint(expr).translate(self.finished)

    def pieces(self, expr: Expr) -> list[Piece]:
        """Write a right side in the parts between which a line may break."""
        parts, pieces = ["", *_BREAK.split(self.doprint(expr))], []
        for join, marked in zip(parts[::2], parts[1::2], strict=True):
            text, _, beneath = marked.translate(self.finished).partition(_ERROR)
            pieces.append(Piece(join.translate(self.finished), text, _JOINT not in join, beneath))
        return pieces

    def name(self, name: str) -> str:
        return self.write(sympy.Symbol(name))

    def response(self) -> str:
        return self.write(as_written(self._response))

    def left(self) -> str:
        """Write the left side of the equation, which shows any link."""
        return self.write(as_written(expression.linked(self.spec.link, self._response)))

    @property
    def _response(self) -> Expression:
        label, response = self.spec.response_label, self.spec.response
        renamed = label in self.names and label not in variables(response)
        return Variable(label) if renamed else response

    def condition(self, factor: int, level: int) -> str:
        """Write `g = b`, without brackets."""
        return self.write(*expression.at_level(self.spec.factors[factor], level).args)

    def bounds(self, variable: Expr, low: Knot | None, high: Knot | None) -> str:
        """Write `3 ≤ x < 7`."""
        if low is not None and high is not None:
            return self.between.format(*map(self.write, (low, variable, high)))
        end, sign = (high, "<") if low is None else (low, ">=")
        return self.write(sympy.Rel(variable, end, sign, evaluate=False))

    def _print_Cases(self, expr: Cases) -> str:
        """Write the symbol under which the cases are set out."""
        letter, number = self.symbols[expr]
        below = {"text": f"_{number}", "unicode": subscript(number), "latex": f"_{{{number}}}"}
        variables = ", ".join(self._print(own[0]) for own in next(expr.rows())[1])
        return f"{letter}{below[self.style] * bool(number)}({variables})"

    def shown(self, name: str) -> str:
        """Return a column's display name as plain text."""
        if latex := given_latex(self.names.get(name, "")):
            from pylatexenc.latex2text import LatexNodes2Text

            return LatexNodes2Text().latex_to_text(latex).strip() or name
        return str(self.names.get(name, name))

    def precedence(self, expr: Expr) -> int:
        if expr.is_Symbol and self.style != "text":
            if not (shown := self.shown(expr.name)).replace(".", "_").isidentifier():
                return ADD if re.search(r"[-+−=<>]|^[\W\d]", shown) else POW
        elif expr.is_Float and expr >= 0 and re.search("[× ]", self._print(expr)):
            return MUL
        return MUL if _builtin(expr) == "mod" else super().precedence(expr)

    def parenthesize(self, item: Expr, level: int, *_: Any, **__: Any) -> str:
        text = super().parenthesize(item, level)
        short = item.is_Add and len(item.args) == 2 and len(_BREAK.findall(text)) <= 2
        return text.translate(_UNMARKED) if short else text  # (x - 3) stays on one line

    def term(self, coefficient: Coefficient, factors: list[Expr], negative: bool) -> str:
        text, before = self.size(coefficient), None
        if len(coefficient.args) > 1:
            text += f"{_ERROR}({format_number(float(coefficient.args[1]), 3, self.style, True)})"
        elif text == "1" and factors and self.stands_alone(factors[0]):
            text = ""
        for factor in factors:
            after = self.parenthesize(factor, MUL)
            text += (_JOINT + self.joint(before, after) + _JOINT if text else "") + after
            before = _BREAK.split(after)[-1].translate(_UNMARKED)
        return _TERM + text

    def size(self, coefficient: Coefficient) -> str:
        if not coefficient.args[0].is_Rational:
            return self._print(coefficient.args[0])
        value = coefficient.value
        if self.digits is None and value != round_significant(value, FULL_DIGITS):
            top, bottom = value.as_integer_ratio()
            if bottom < _LARGEST_DENOMINATOR:
                return str(top) if bottom == 1 else self.fraction % (top, bottom)
        return format_number(value, self.digits or FULL_DIGITS, self.style)

    def stands_alone(self, factor: Expr) -> bool:
        """Whether a factor can start a term with no coefficient."""
        return True

    def joint(self, before: str | None, after: str) -> str:
        """Join a factor to the one before it, or to the coefficient if there is none."""
        return self.times

    def head(self, call: Expr) -> str:
        """Name a function that `functions` leaves out."""
        return call.name

    def _print_AppliedUndef(self, expr: Expr) -> str:
        if (name := _builtin(expr)) == "mod":
            return self.modulo.join(map(self.parenthesize, expr.args, (ADD, MUL)))
        layout = self.functions.get(name) or self.head(expr) + "(%s)"
        return layout % ", ".join(map(self._print, expr.args))

    def _print_Float(self, expr: Expr) -> str:
        value = float(expr)
        return "-" * (value < 0) + format_number(abs(value), FULL_DIGITS, self.style)

    def _print_Iverson(self, expr: Iverson) -> str:
        return self.indicator % self._print(expr.args[0])


class TextPrinter(EquationPrinter, StrPrinter):
    """Python syntax, with NumPy's functions."""

    style, indicator, fraction, modulo = "text", "(%s)", "%d/%d", " % "
    functions: ClassVar = {"absolute": "abs(%s)"}
    longest_sum, between = expression.LONGEST_SUM, "{0} <= {1})*({1} < {2}"

    def _print_Cases(self, expr: Cases) -> str:
        """Write a bracket with a row for each stretch, which Python can evaluate."""
        if expr in self.symbols:
            return super()._print_Cases(expr)
        rows = (
            "".join(f"({self.bounds(*own)})*" for own in bounds) + f"({self._print(right)})"
            for right, bounds in expr.rows()
        )
        return "(\n    {}\n)".format("\n    + ".join(rows))

    def stands_alone(self, factor: Expr) -> bool:
        # NumPy's booleans cannot be negated, and add as "or", until they are multiplied.
        base = factor.base if factor.is_Pow else factor
        return not isinstance(base, Iverson) and _builtin(base) not in LOGICAL

    @cached_property
    def _functions(self) -> set[str]:
        """The functions that the text calls, which a column of the same name would hide."""
        parts = map(as_written, (*self.spec.atoms, self.spec.response))
        calls = (call for part in parts for call in part.atoms(AppliedUndef))
        return {"abs" if call.name == "absolute" else call.name for call in calls} - {"mod"}

    def _print_Symbol(self, expr: Expr) -> str:
        return self._identifier(self.shown(expr.name))

    def _print_Effect(self, expr: Effect) -> str:
        columns = (self.shown(column.name) for column in expr.args[2:])
        return self._identifier(f"{expr.word}_{expr.subscript(columns, '_')}")

    def _identifier(self, shown: str) -> str:
        plain = shown.isidentifier() and unicodedata.is_normalized("NFKC", shown)
        taken = keyword.iskeyword(shown) or shown in self._functions
        return shown if plain and not taken else f"Q({quoted(shown)})"

    def _print_Str(self, expr: Expr) -> str:
        return expr.name if isinstance(expr, expression.BareLevel) else quoted(expr.name)

    def _print_Relational(self, expr: Expr) -> str:
        sign = self._relationals.get(expr.rel_op, expr.rel_op)
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"


class UnicodePrinter(EquationPrinter, StrPrinter):
    style, indicator, fraction, modulo, times = "unicode", "[%s]", "(%d/%d)", " mod ", "·"
    functions: ClassVar = {name: f"{word}(%s)" for name, word in _SHORT.items()}
    functions |= {"absolute": "|%s|", "log2": "log₂(%s)", "log10": "log₁₀(%s)"}
    finished: ClassVar = _UNMARKED | {ord("-"): "−", ord(_HYPHEN): "-"}
    _relationals: ClassVar = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
    between = "{} ≤ {} < {}"
    _print_Relational = TextPrinter._print_Relational

    def joint(self, before: str | None, after: str) -> str:
        if before is None:
            return "·" if after[0].isdigit() else " "
        return "" if before.endswith(")") and after.startswith("(") else "·"

    def head(self, call: Expr) -> str:
        return call.spline[0] + subscript(call.spline[1]) if hasattr(call, "spline") else call.name

    def _print_Pow(self, expr: Expr) -> str:
        base, exponent = (self.parenthesize(part, POW) for part in expr.args)
        whole = re.fullmatch("-?[0-9]+", exponent)
        return base + (superscript(int(exponent)) if whole else f"^{exponent}")

    def _print_Symbol(self, expr: Expr) -> str:
        return one_line(self.shown(expr.name)).replace("-", _HYPHEN)

    def _print_Str(self, expr: Expr) -> str:
        return one_line(expr.name).replace("-", _HYPHEN)

    def _print_Parameter(self, expr: Expr) -> str:
        word, index = expr.name.split("_")
        return expression.LETTERS[word] + subscript(int(index))

    def _print_Effect(self, expr: Effect) -> str:
        below = expr.subscript(map(self._print, expr.args[2:]), ",")
        letter = expression.LETTERS.get(expr.word, expr.word)
        return f"{letter}_{below}" if below.isidentifier() else f"{letter}_({below})"


class MathPrinter(EquationPrinter, LatexPrinter):
    r"""LaTeX without `\left(` and `\right)`, which cannot span a line break."""

    style, indicator, fraction = "latex", r"\mathbf{1}[%s]", r"\frac{%d}{%d}"
    modulo, times, between = r"\ \mathrm{mod}\ ", r" \cdot ", r"{} \leq {} < {}"
    functions: ClassVar = {
        **{name: rf"\{name}(%s)" for name in ("log", "exp", "sin", "cos", "tan")},
        **{"minimum": r"\min(%s)", "maximum": r"\max(%s)", "absolute": r"\vert %s\vert "},
        **{"sqrt": r"\sqrt{%s}", "log2": r"\log_{2}(%s)", "log10": r"\log_{10}(%s)"},
    }

    def precedence(self, expr: Expr) -> int:
        if expr.is_Symbol and (latex := given_latex(self.names.get(expr.name, ""))):
            return ATOM if LATEX_SYMBOL.fullmatch(latex) else POW
        return POW if _builtin(expr) == "sqrt" else super().precedence(expr)

    def joint(self, before: str | None, after: str) -> str:
        if before is None:  # a digit would run on from the number
            return self.times if after[0].isdigit() or after.startswith(r"\mathbf{1}") else r"\,"
        if before.endswith(")") and after.startswith("("):
            return r"\,"
        # Words side by side would read as one name.
        words = before.startswith(r"\mathrm") or after.startswith(r"\mathrm")
        return self.times if words or after[0].isdigit() else r"\,"

    def head(self, call: Expr) -> str:
        if hasattr(call, "spline"):
            return r"\mathrm{{{}}}_{{{}}}".format(*call.spline)
        return math_name(_SHORT.get(_builtin(call), call.name), self.dialect)

    def _needs_add_brackets(self, expr: Expr) -> bool:
        return False

    def _print_Pow(self, expr: Expr) -> str:
        """Write log(x)², not log²(x)."""
        base = expression.operand(expr.base, "Pow")
        return super()._print_Pow(expression.power(base, expr.exp))

    def _print_Symbol(self, expr: Expr) -> str:
        return given_latex(self.names.get(expr.name, "")) or math_name(
            self.shown(expr.name), self.dialect
        )

    def _print_Str(self, expr: Expr) -> str:
        return math_text(expr.name, self.dialect)

    def _print_Parameter(self, expr: Expr) -> str:
        return LatexPrinter._print_Symbol(self, expr)

    def _print_Effect(self, expr: Effect) -> str:
        letter = "\\" * (expr.word in expression.LETTERS) + expr.word
        return f"{letter}_{{{expr.subscript(map(self._print, expr.args[2:]), ',')}}}"


def _builtin(expr: Expr) -> str:
    """Return the name of the NumPy function that an expression applies, if it is one."""
    return expr.name if isinstance(expr, AppliedUndef) and not expression.is_opaque(expr) else ""


def printer(
    spec: Spec,
    style: Style,
    names: Names | None = None,
    dialect: Dialect = "portable",
    digits: int | None = None,
) -> EquationPrinter:
    kind = {"text": TextPrinter, "unicode": UnicodePrinter, "latex": MathPrinter}[style]
    return kind(spec, names or {}, dialect, digits)
