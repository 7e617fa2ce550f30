"""What the code printers share. The defaults are those of the C family."""

import json
import math
import re
from ast import literal_eval
from collections.abc import Sequence
from typing import ClassVar

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str

from polysym.algebra.expression import Expression, Variable
from polysym.algebra.symbolic import FUNCTIONS
from polysym.analysis.scale import VALUE, Scale
from polysym.formula.evaluate import level_code
from polysym.formula.spec import Input, Level, Spec
from polysym.present.equation import expression
from polysym.present.equation.expression import AtLevel, Cases, Coefficient, as_written
from polysym.present.equation.printers import MUL, POW, OrderedPrinter

_HIDE_MISSING = ("minimum", "maximum", "sign", "where", "logical_and", "logical_or", "logical_not")
_PARTIAL = (
    *("mod", "sqrt", "log", "log2", "log10", "log1p"),
    *("arcsin", "arccos", "arccosh", "arctanh"),
)


class Verbatim(sympy.Symbol):
    """Text that is already in the language, and can stand beside any operator."""


class Language(OrderedPrinter):
    """Every value is a double or text. SymPy spells the functions that `templates` leaves out."""

    templates: ClassVar[dict[str, str]]  # their operands come bracketed
    relations: ClassVar[dict[str, str]] = {}
    longest_sum = 50  # terms, or conditions: parsers recurse once for each

    def __init__(self, spec: Spec, scale: Scale | None = None) -> None:
        super().__init__(spec)
        self.scale = scale  # to give the response on its own scale
        self.columns = {column.name: column for column in spec.predictors}
        self.inputs: dict[str, str] = {}  # the code for each column

    def keep(self, text: str, reused: bool = False) -> str:
        """Return an operand, or a variable that holds it."""
        raise NotImplementedError

    def guarded(self, right: Expr, conditions: list[str]) -> str:
        """Write a right side, with a missing value wherever `predict` gives no number."""
        spec = self.spec
        categories: dict[Expression, Sequence[Level]]
        categories = {Variable(c.name): c.levels for c in spec.predictors if c.levels is not None}
        for part, levels in (categories | {f.expression: f.levels for f in spec.factors}).items():
            conditions.append(self.is_among(self.operand(as_written(part)), _comparable(levels)))
        for atom in map(as_written, spec.atoms):
            if _is_partial(atom) and not any(map(expression.is_opaque, atom.atoms(AppliedUndef))):
                conditions.append(self.apply("finite", self.keep(self.operand(atom), True)))
        if cells := [
            expression.term(1, *(expression.at_level(spec.factors[f], k) for f, k in cell))
            for cell in spec.empty_cells
        ]:
            conditions += self.each_level(self.operand(expression.total(cells)), [0.0])
        value = self.doprint(right)
        if self.scale:
            self.inputs[VALUE.name] = fitted = self.keep(f"({value})", True)
            bounds = zip((">=", "<="), self.scale.domain, strict=True)
            inside = [
                f"({fitted} {sign} {self.number(end)})"
                for sign, end in bounds
                if math.isfinite(end)
            ]
            value = self.doprint(as_written(self.scale.inverse))
            # Nested, since SQL may test conditions in any order.
            value = self.only_if(inside, self.keep(f"({value})", True)) if inside else value
        return self.only_if(conditions, self.keep(f"({value})", True)) if conditions else value

    def only_if(self, conditions: list[str], value: str) -> str:
        while len(conditions) > (most := self.longest_sum):
            starts = range(0, len(conditions), most)
            conditions = [f"({self.all_of(conditions[i : i + most])})" for i in starts]
        return self.apply("if", self.all_of(conditions), value, self.templates["missing"])

    def unless_undefined(self, tested: Sequence[Expr], value: str) -> str:
        """Pass on an undefined operand, which a comparison would hide."""
        present = [self.apply("present", self.operand(p)) for p in tested if _is_partial(p)]
        return self.only_if(present, value) if present else value

    def apply(self, function: str, *operands: str) -> str:
        template = self.templates.get(function)
        if template is None or re.fullmatch(r"[\w.]+\(\{0\}\)", template):
            operands = (unbracketed(operands[0]),)
        if template is None:
            return self._print(FUNCTIONS[function](Verbatim(*operands)))
        return template.format(*operands)

    def operand(self, expr: Expr) -> str:
        return self.keep(self.parenthesize(expr, POW))

    def term(self, coefficient: Coefficient, factors: list[Expr], negative: bool) -> str:
        # The 1 of -1 stays: a spreadsheet reads -x^2 as (-x)^2.
        bare = coefficient.value == 1 and factors and not negative
        texts = [] if bare else [self.number(float(coefficient.value))]
        for factor in factors:
            base, exponent = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
            text = self.keep(self.parenthesize(base, POW), not expression.is_polynomial(base))
            texts.append(self.parenthesize(expression.power(Verbatim(text), exponent), MUL))
        return "*".join(texts)

    def _print_AppliedUndef(self, expr: Expr) -> str:
        name, operands = expr.name, [self.operand(argument) for argument in expr.args]
        tests = [f"{text} {self.relations.get('!=', '!=')} {self.number(0)}" for text in operands]
        if name == "where":
            text = self.apply("if", tests[0], *operands[1:])
        elif name == "logical_not":
            text = f"({self.number(1)} - {self.apply('indicator', tests[0])})"
        elif name.startswith("logical_"):
            truths = [self.apply("indicator", test) for test in tests]
            text = self.apply("minimum" if name == "logical_and" else "maximum", *truths)
        else:
            text = self.apply(name, *operands)
        tested = expr.args[: 1 if name == "where" else 2] if name in _HIDE_MISSING else ()
        return self.keep(self.unless_undefined(tested, text))

    def _print_Iverson(self, expr: Expr) -> str:
        left, right = (relation := expr.args[0]).args
        column = self.columns[left.name] if left.is_Symbol else Input("")
        if column.levels is None and not isinstance(right, Str):
            sign = self.relations.get(relation.rel_op, relation.rel_op)
            text = self.apply("indicator", f"{self.operand(left)} {sign} {self.operand(right)}")
            # A factor's own levels are checked at the start.
            return text if isinstance(expr, AtLevel) else self.unless_undefined((left, right), text)
        level = right.name if isinstance(right, Str) else repr(float(right))
        if column.levels is None:
            level = float(literal_eval(level))
        elif (code := level_code(column, level)) >= 0:
            level = _comparable(column.levels)[code]
        text = self.apply("indicator", *self.each_level(self.operand(left), [level]))
        return text if relation.rel_op == "==" else f"({self.number(1)} - {text})"

    def _print_Cases(self, expr: Cases) -> str:
        """Halve the stretches at each test, since spreadsheets limit the depth of nesting."""
        variable = self.keep(self.operand(expr.args[0]), True)

        def chosen(knots: Sequence[Expr], pieces: Sequence[Expr]) -> str:
            if not knots:
                return self.keep(self.operand(pieces[0]), True)
            k = len(pieces) // 2
            sides = chosen(knots[: k - 1], pieces[:k]), chosen(knots[k:], pieces[k:])
            test = f"{variable} < {self._print(knots[k - 1])}"
            return self.keep(self.apply("if", test, *sides), True)

        return chosen(expr.args[1].args, expr.args[2:])

    def _print_Symbol(self, expr: Expr) -> str:
        return expr.name if isinstance(expr, Verbatim) else self.inputs[expr.name]

    def _print_Float(self, expr: Expr) -> str:
        return self.number(float(expr))

    def number(self, value: float) -> str:
        return repr(float(value))

    def string(self, text: str) -> str:
        return json.dumps(text)

    def is_text(self, value: str, level: str) -> str:
        return f"{value} == {self.string(level)}"

    def is_among(self, value: str, levels: Sequence[str] | Sequence[float]) -> str:
        literals = (self.string(v) if isinstance(v, str) else self.number(v) for v in levels)
        return self.apply("member", value, ", ".join(literals))

    def each_level(self, value: str, levels: Sequence[str] | Sequence[float]) -> list[str]:
        return [
            self.is_text(value, level)
            if isinstance(level, str)
            else f"{value} {self.relations.get('==', '==')} {self.number(level)}"
            for level in levels
        ]

    def all_of(self, conditions: Sequence[str]) -> str:
        return " && ".join(conditions)


def is_text(column: Input) -> bool:
    return any(isinstance(level, str) for level in _comparable(column.levels or ()))


def is_labelled(column: Input) -> bool:
    """Whether the levels read like intervals, dates or periods, of which a fit keeps the labels."""
    label = r"[(\[].+, .+[)\]]$|\d{4}(-\d\d|Q\d|$)|\d\d:\d\d:|-?\d+ days "
    return is_text(column) and all(re.match(label, str(level)) for level in column.levels or ())


def unbracketed(operand: str) -> str:
    """An operand that starts with a bracket is one bracketed whole."""
    return operand[1:-1] if operand.startswith("(") and operand.endswith(")") else operand


def _is_partial(expr: Expr) -> bool:
    """Whether an expression may be undefined where its columns have values."""
    return expr.has(sympy.Pow) or any(call.name in _PARTIAL for call in expr.atoms(AppliedUndef))


def _comparable(levels: Sequence[Level]) -> list:
    """Return levels as all text or all numbers, which is how the code takes the category."""
    texts = [level for level in levels if isinstance(level, str)]
    # Doses written 0.50, 1.00 and 2.00 keep those labels, but reach a sheet or database as numbers.
    found = [re.fullmatch(r"-?(?:0|[1-9]\d{0,6})\.(\d{1,8})", text) for text in texts]
    padded = all(found) and len({len(m[1]) for m in found if m}) == 1
    padded = padded and any(text.endswith("0") for text in texts)
    kind = float if not texts or (padded and len(set(map(float, levels))) == len(levels)) else str
    return [kind(level) for level in levels]
