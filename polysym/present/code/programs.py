"""Languages in which the fit becomes a function: Python, R, C and JavaScript."""

import json
import keyword
import re
import unicodedata
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from sympy import Expr
from sympy.codegen import ast
from sympy.printing.c import C99CodePrinter
from sympy.printing.jscode import JavascriptCodePrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.rcode import RCodePrinter

from polysym.algebra.expression import Expression, Variable
from polysym.analysis.scale import Scale
from polysym.design.encoding import describe_clock
from polysym.errors import OptionError
from polysym.formula.spec import Input, Spec
from polysym.present.code.language import Language, is_labelled, is_text, unbracketed
from polysym.present.equation.expression import as_written
from polysym.present.equation.printers import printer
from polysym.present.names import one_line

_LONGEST_OPERAND = 60  # characters, past which a program names it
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


class Program(Language):
    reserved: ClassVar[str]  # words that an argument must avoid, besides those that SymPy knows
    comment: ClassVar[str] = "//"
    head: ClassVar[str] = ""
    label_reader: ClassVar[str] = ""  # defined where a column needs it
    opening: ClassVar[str]
    nothing: ClassVar[str] = ""  # in place of parameters
    closing: ClassVar[str] = "}"
    as_number: ClassVar[str | None] = None
    as_text: ClassVar[str | None] = None
    as_count: ClassVar[str | None] = None  # of a clock's units, for which a date must not pass
    assignment: ClassVar[str]
    result: ClassVar[str] = "return {};"

    def __init__(self, spec: Spec, scale: Scale | None = None) -> None:
        super().__init__(spec, scale)
        self._reserved = {*self.reserved_words, *self.reserved.split()}
        self._steps: dict[str, str] = {}  # the variable that holds each

    def keep(self, text: str, reused: bool = False) -> str:
        if unbracketed(text).isidentifier():
            return unbracketed(text)
        if not (reused or len(text) > _LONGEST_OPERAND):
            return text
        return self._steps.setdefault(unbracketed(text), f"u{len(self._steps) + 1}")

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

    def parameter(self, column: Input) -> str:
        return self.inputs[column.name]

    def cast(self, column: Input) -> str | None:
        return (
            self.as_text if is_text(column) else (column.clock and self.as_count) or self.as_number
        )

    def program(
        self, right: Expr, name: str, atoms: Sequence[Expression], remarks: Sequence[str] = ()
    ) -> str:
        """Write a function of the predictors. `atoms` are the variables that `right` holds."""
        if not isinstance(name, str) or not self.is_free(name):
            raise OptionError(
                f"name={name!r} cannot name the function. Use a plain, unreserved word."
            )
        columns = self.spec.predictors
        gives = self.string(getattr(self.spec.response, "name", self.spec.response_label))
        if self.spec.link:
            gives = f"the {'probability' if self.spec.link.of_event else 'mean'} of "
            gives += self.string(printer(self.spec, "text").response())
        elif self.scale:
            quantity = printer(self.spec, "text").write(as_written(self.scale.quantity))
            gives = f"{self.string(quantity)}, from the fit of {gives}"
        comments = [f"Gives {gives}."] if self.spec.formula else []
        taken, casts, conditions = {name}, [], []
        for position, column in enumerate(columns):
            unit = f" {column.clock.unit}" if column.clock else ""
            self.inputs[column.name] = word = self.identifier(column.name + unit, position, taken)
            taken.add(word)
            if word != column.name:
                comments.append(f"{word} is {self.string(column.name)}.")
            if is_labelled(column):
                labels = ", ".join(self.string(str(level)) for level in column.levels or ())
                comments.append(f"{word} is compared as text with these labels: {labels}.")
            if column.clock:
                comments.append(one_line(describe_clock(word, column.clock)))
            elif column.unit:
                comments.append(f"{word} is a bare number, in {self.string(column.unit)}.")
            if cast := self.cast(column):
                casts.append(cast.format(word))
            # A missing value reaches the result by itself only as a variable of a term.
            if column.levels is None and Variable(column.name) not in atoms:
                conditions.append(self.apply("finite", word))
        result = self.result.format(self.guarded(right, conditions))
        steps = [self.assignment.format(variable, text) for text, variable in self._steps.items()]
        lines = [
            *(f"{self.comment} {comment}" for comment in (*comments, *remarks)),
            self.opening.format(name, ", ".join(map(self.parameter, columns)) or self.nothing),
            *(f"    {line}" for line in (*casts, *steps, result)),
            self.closing,
        ]
        head = self.head + self.label_reader * any(map(is_labelled, columns))
        if "scipy.special.ndtr(" in result + "".join(self._steps):
            head = head.replace("import numpy\n", "import numpy\nimport scipy.special\n")
        if "strcmp(" in result + "".join(steps):
            head = head.replace("<math.h>\n", "<math.h>\n#include <string.h>\n")
        return head + "\n".join(lines).rstrip() + "\n"


class Python(Program, NumPyPrinter):
    reserved = " ".join(
        [*keyword.kwlist, "numpy scipy abs float object str getattr hasattr isinstance"]
    )
    templates: ClassVar = {
        **{name: f"numpy.{name}({{0}})" for name in (*_PRECISE, "cbrt", "sign")},
        **{name: f"numpy.{name}({{0}}, {{1}})" for name in ("minimum", "maximum", "mod")},
        "ndtr": "scipy.special.ndtr({0})",
        "if": "numpy.where({0}, {1}, {2})[()]",
        "indicator": "(1.0*({0}))",
        "member": "numpy.isin({0}, numpy.array([{1}], dtype=object))",
        "present": "~numpy.isnan({0})",
        "finite": "numpy.isfinite({0})",
        "missing": "numpy.nan",
    }
    comment, head, label_reader = "#", "import numpy\n\n\n", _LABELS
    opening, closing = "def {}({}):", ""
    as_number = "{0} = numpy.asarray({0}, dtype=float)"
    as_count = '{0} = numpy.asarray({0}).astype(float, casting="same_kind")'
    as_text = '{0} = numpy.vectorize(lambda v: v if isinstance(v, str) else None, "O")({0})'
    assignment, result = "{} = {}", "return {}"

    def cast(self, column: Input) -> str | None:
        return "{0} = _labels({0})" if is_labelled(column) else super().cast(column)

    def string(self, text: str) -> str:
        return ascii(text) if not text.isascii() else json.dumps(text)

    def all_of(self, conditions: Sequence[str]) -> str:
        return " & ".join(f"({test})" if " == " in test else test for test in conditions)


class R(Program, RCodePrinter):
    reserved = "in"
    templates: ClassVar = {
        **{name: f"{name}({{0}})" for name in (*_PRECISE, "sign")},
        **{"minimum": "pmin({0}, {1})", "maximum": "pmax({0}, {1})", "mod": "({0} %% {1})"},
        "ndtr": "pnorm({0})",
        "cbrt": "(sign({0})*abs({0})^(1/3))",
        "if": "ifelse(({0}) | logical(length({1} + {2})), {1}, {2})",  # as long as any operand
        "indicator": "as.numeric({0})",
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


class C(Program, C99CodePrinter):
    reserved = (
        "asm bool true false typeof linux unix isnan isfinite math_errhandling NAN NULL INFINITY "
        "strcmp pow fmod fmin fmax fabs floor ceil sqrt cbrt erfc exp expm1 log log2 log10 log1p "
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
    )
    templates: ClassVar = {
        **{name: f"{name}({{0}})" for name in (*_PRECISE, "cbrt")},
        **{"minimum": "fmin({0}, {1})", "maximum": "fmax({0}, {1})"},
        "ndtr": "(erfc(-{0}/sqrt(2.0))/2.0)",
        "mod": "fmod(fmod({0}, {1}) + {1}, {1})",
        "sign": "(1.0*({0} > 0) - ({0} < 0))",
        "if": "({0} ? {1} : {2})",
        "indicator": "(1.0*({0}))",
        "present": "!isnan({0})",
        "finite": "isfinite({0})",
        "missing": "NAN",
    }
    head = "#include <math.h>\n\n"
    real, nothing = "double", "void"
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

    def parameter(self, column: Input) -> str:
        return ("const char *" if is_text(column) else f"{self.real} ") + self.inputs[column.name]


class SingleC(C):
    """C in which nothing is promoted to a double."""

    reserved = " ".join(f"{word} {word}f" for word in C.reserved.split())
    templates: ClassVar = {
        name: re.sub(r"(?<!isnan)(?<!isfinite)(?<=\w)(?=\()|(?<=\.0)", "f", template)
        for name, template in C.templates.items()
    }
    real, opening, assignment = "float", "float {}({}) {{", "const float {} = {};"
    type_aliases: ClassVar = C.type_aliases | {ast.real: ast.float32}

    def number(self, value: float) -> str:
        with np.errstate(over="ignore"):
            single = np.float32(value)
        return f"{single!s}f".replace("inff", "INFINITY")

    def _print_Pow(self, expr: Expr) -> str:
        """Multiply, since `powf` is slow on a small processor and may be missing."""
        if expr.exp.is_Integer and expr.exp > 0:
            return f"({'*'.join([self.operand(expr.base)] * int(expr.exp))})"
        return super()._print_Pow(expr)


class JavaScript(Program, JavascriptCodePrinter):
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
        "if": "({0} ? {1} : {2})",
        "indicator": "Number({0})",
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
