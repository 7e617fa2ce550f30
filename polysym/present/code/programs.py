"""Languages in which the fit becomes a function: Python, R, C and JavaScript."""

import json
import keyword
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from sympy.printing.c import C99CodePrinter
from sympy.printing.jscode import JavascriptCodePrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.rcode import RCodePrinter

from polysym.present.code.language import Language

_PRECISE = ("expm1", "log1p", "log2", "log10")  # SymPy's rewrites of these lose digits
_LABELS = """\
# Intervals, dates and periods are compared by their labels, as in the fit.
def _labels(v):
    v = getattr(v, "array", v)
    if hasattr(v, "categories"):
        return numpy.append(_labels(v.categories), None)[v.codes]
    if numpy.ndim(v):
        return numpy.array([_labels(item) for item in v], dtype=object)
    if isinstance(v, numpy.datetime64):
        v = v.astype("datetime64[us]").item()
    return str(v).removesuffix(" 00:00:00") if hasattr(v, "tzinfo") else str(v)


"""


class Argument(NamedTuple):
    name: str
    is_text: bool
    is_labelled: bool  # whether its levels may be the labels of intervals, dates or periods
    is_count: bool  # of a clock's units, for which a date must not be taken


class Program(Language):
    comment: ClassVar[str] = "//"
    head: ClassVar[str] = ""
    opening: ClassVar[str]
    closing: ClassVar[str] = "}"
    as_number: ClassVar[str | None] = None
    as_text: ClassVar[str | None] = None
    as_count: ClassVar[str | None] = None
    assignment: ClassVar[str]
    result: ClassVar[str] = "return {};"

    @cached_property
    def _reserved(self) -> set[str]:
        return {*self.printer().reserved_words, *self.reserved.split()}

    def is_free(self, name: str) -> bool:
        """Whether `name` can name an argument without hiding anything that the code needs."""
        return name not in self._reserved and bool(
            re.fullmatch(r"(?!u\d+$)[A-Za-z]\w*", name, re.ASCII)
        )

    def identifier(self, name: str, position: int, taken: set[str]) -> str:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = "_".join(re.findall("[A-Za-z0-9]+", letters))
        word = word if word[:1].isalpha() else f"x_{word}" if word else f"x{position + 1}"
        while word in taken or not self.is_free(word):
            word += "_"
        return word

    def parameters(self, arguments: Sequence[Argument]) -> str:
        return ", ".join(argument.name for argument in arguments)

    def cast(self, argument: Argument) -> str | None:
        if argument.is_count and self.as_count:
            return self.as_count
        return self.as_text if argument.is_text else self.as_number

    def preamble(self, arguments: Sequence[Argument]) -> str:
        return self.head

    def function(
        self,
        name: str,
        comments: Sequence[str],
        arguments: Sequence[Argument],
        steps: Sequence[tuple[str, str]],
        result: str,
    ) -> str:
        casts = [(self.cast(argument), argument.name) for argument in arguments]
        body = [
            *(cast.format(x) for cast, x in casts if cast),
            *(self.assignment.format(*step) for step in steps),
            self.result.format(result),
        ]
        lines = [
            *(f"{self.comment} {comment}" for comment in comments),
            self.opening.format(name, self.parameters(arguments)),
            *(f"    {line}" for line in body),
            self.closing,
        ]
        return self.preamble(arguments) + "\n".join(lines).rstrip() + "\n"


class Python(Program):
    printer = NumPyPrinter
    reserved = " ".join([*keyword.kwlist, "numpy abs float object str getattr hasattr isinstance"])
    templates: ClassVar = {
        **{name: f"numpy.{name}({{0}})" for name in (*_PRECISE, "cbrt", "sign")},
        **{name: f"numpy.{name}({{0}}, {{1}})" for name in ("minimum", "maximum", "mod")},
        "power": "{0}**{1}",
        "if": "numpy.where({0}, {1}, {2})[()]",
        "flag": "(1.0*({0}))",
        "member": "numpy.isin({0}, numpy.array([{1}], dtype=object))",
        "present": "~numpy.isnan({0})",
        "finite": "numpy.isfinite({0})",
        "missing": "numpy.nan",
    }
    comment, head = "#", "import numpy\n\n\n"
    opening, closing = "def {}({}):", ""
    as_number = "{0} = numpy.asarray({0}, dtype=float)"
    as_count = '{0} = numpy.asarray({0}).astype(float, casting="same_kind")'
    as_text = '{0} = numpy.vectorize(lambda v: v if isinstance(v, str) else None, "O")({0})'
    assignment, result = "{} = {}", "return {}"

    def cast(self, argument: Argument) -> str | None:
        return "{0} = _labels({0})" if argument.is_labelled else super().cast(argument)

    def preamble(self, arguments: Sequence[Argument]) -> str:
        return self.head + _LABELS * any(argument.is_labelled for argument in arguments)

    def string(self, text: str) -> str:
        return ascii(text) if not text.isascii() else json.dumps(text)

    def all_of(self, conditions: Sequence[str]) -> str:
        return " & ".join(f"({test})" if " == " in test else test for test in conditions)


class R(Program):
    printer = RCodePrinter
    reserved = "in"
    templates: ClassVar = {
        **{name: f"{name}({{0}})" for name in (*_PRECISE, "sign")},
        **{"minimum": "pmin({0}, {1})", "maximum": "pmax({0}, {1})", "mod": "({0} %% {1})"},
        "cbrt": "(sign({0})*abs({0})^(1/3))",
        "power": "{0}^{1}",
        "if": "ifelse(({0}) | logical(length({1} + {2})), {1}, {2})",  # as long as any operand
        "flag": "as.numeric({0})",
        "member": "{0} %in% c({1})",
        "present": "!is.na({0})",
        "finite": "is.finite({0})",
        "missing": "NA_real_",
    }
    comment, opening = "#", "{} <- function({}) {{"
    as_number = "{0} <- as.numeric(as.vector({0}))"  # a factor's labels, not its codes
    as_text = "{0} <- as.character({0})"
    as_count = "stopifnot(is.numeric({0}) || is.logical({0}))"
    assignment, result = "{} <- {}", "{}"

    def string(self, text: str) -> str:
        return '"{}"'.format(re.sub(r'[^ -~]|["\\]', lambda m: f"\\U{{{ord(m[0]):x}}}", text))

    def all_of(self, conditions: Sequence[str]) -> str:
        return " & ".join(f"({condition})" for condition in conditions)


class C(Program):
    printer = C99CodePrinter
    reserved = (
        "asm bool true false typeof linux unix isnan isfinite math_errhandling NAN NULL INFINITY "
        "strcmp pow fmod fmin fmax fabs floor ceil sqrt cbrt exp expm1 log log2 log10 log1p "
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
    )
    templates: ClassVar = {
        **{name: f"{name}({{0}})" for name in (*_PRECISE, "cbrt")},
        **{"minimum": "fmin({0}, {1})", "maximum": "fmax({0}, {1})"},
        "mod": "fmod(fmod({0}, {1}) + {1}, {1})",
        "sign": "(1.0*({0} > 0) - ({0} < 0))",
        "power": "pow({0}, {1})",
        "if": "({0} ? {1} : {2})",
        "flag": "(1.0*({0}))",
        "present": "!isnan({0})",
        "finite": "isfinite({0})",
        "missing": "NAN",
    }
    head = "#include <math.h>\n#include <string.h>\n\n"
    opening, assignment = "double {}({}) {{", "const double {} = {};"

    def is_free(self, name: str) -> bool:
        is_macro = re.fullmatch(r"(M|FP|HUGE|MATH)_[A-Z0-9_]*[A-Z0-9]", name)
        return super().is_free(name) and not is_macro

    def string(self, text: str) -> str:
        # Octal, since a hexadecimal escape runs on; "?" could begin a trigraph.
        escaped = re.sub(rb'[^ -~]|["\\?]', lambda m: b"\\%03o" % m[0][0], text.encode())
        return f'"{escaped.decode()}"'

    def is_text(self, value: str, level: str) -> str:
        return f"({value} && strcmp({value}, {self.string(level)}) == 0)"

    def is_among(self, value: str, levels: Sequence[str] | Sequence[float]) -> str:
        return f"({' || '.join(self.each_level(value, levels))})"

    def parameters(self, arguments: Sequence[Argument]) -> str:
        declared = [("const char *" if text else "double ") + name for name, text, *_ in arguments]
        return ", ".join(declared) or "void"


class JavaScript(Program):
    printer = JavascriptCodePrinter
    reserved = (
        "Math NaN Number String Infinity undefined arguments await break case catch class const "
        "continue debugger default delete do else enum eval export extends false finally for "
        "function if implements import in instanceof interface let new null package private "
        "protected public return static super switch this throw true try typeof var void while "
        "with yield"
    )
    templates: ClassVar = {
        **{name: f"Math.{name}({{0}})" for name in (*_PRECISE, "cbrt", "sign")},
        **{"minimum": "Math.min({0}, {1})", "maximum": "Math.max({0}, {1})"},
        "mod": "(({0} % {1} + {1}) % {1})",
        "power": "Math.pow({0}, {1})",
        "if": "({0} ? {1} : {2})",
        "flag": "Number({0})",
        "member": "[{1}].includes({0})",
        "present": "!Number.isNaN({0})",
        "finite": "Number.isFinite({0})",
        "missing": "NaN",
    }
    opening, assignment = "function {}({}) {{", "const {} = {};"
    # Number() alone makes 0 of a blank or null, and milliseconds of a date.
    as_number = '{0} = Number(typeof {0} === "boolean" ? {0} : String({0}).trim() || NaN);'

    def string(self, text: str) -> str:
        return json.dumps(text).replace("<", r"\u003c")  # safe inside a script element

    def is_text(self, value: str, level: str) -> str:
        return f"{value} === {self.string(level)}"
