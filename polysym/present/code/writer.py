"""An equation's tree as an expression in one language."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from polysym.algebra.expression import COMPARISONS, Call, Expression, Number, Text, Variable, walk
from polysym.formula.evaluate import LOGICAL, level_code
from polysym.formula.spec import Level, Spec
from polysym.present.code.language import Language
from polysym.present.equation.tree import Atom, Base, Flag, Sum, Term, bracketed

_SIGNS = {"add": " + ", "subtract": " - ", "multiply": "*", "divide": "/"}
LONGEST_RUN = 50  # terms of a sum, or conditions: parsers recurse once for each
_HIDES_MISSING = (*LOGICAL, "where", "minimum", "maximum", "sign")
_PARTIAL = (
    *("divide", "mod", "power", "sqrt", "log", "log2", "log10", "log1p"),
    *("arcsin", "arccos", "arccosh", "arctanh"),
)


class Writer:
    """Writes operands: text that can stand on either side of any operator.

    `inputs` has the text for each column. `keep(text, reused)` may put a variable in place of
    the text, which keeps lines short and brackets shallow.
    """

    def __init__(
        self,
        spec: Spec,
        language: Language,
        inputs: Mapping[str, str],
        keep: Callable[[str, bool], str],
    ) -> None:
        self.spec, self.language, self.inputs, self.keep = spec, language, inputs, keep
        self.base = cache(self._base)

    def sum(self, tree: Sum) -> str:
        text = ""
        for term in bracketed(tree, LONGEST_RUN).terms:
            sign = "-" if term.coefficient < 0 else "+"
            text += (f" {sign} " if text else sign.strip("+")) + self._product(term)
        return text or self.language.number(0)

    def _product(self, term: Term) -> str:
        # The 1 of -1 stays: a spreadsheet reads -x^2 as (-x)^2.
        bare = term.coefficient == 1 and term.powers
        factors = [] if bare else [self.language.number(float(abs(term.coefficient)))]
        for base, exponent in term.powers:
            text = self.base(base) if not isinstance(base, Sum) else self._base(base)
            factors.append(text if exponent == 1 else self.apply("power", text, str(exponent)))
        return "*".join(factors)

    def _base(self, base: Base) -> str:
        if isinstance(base, Sum):
            return self.keep(f"({self.sum(base)})", False)
        if isinstance(base, Flag):
            factor = self.spec.factors[base.factor]
            (test,) = self.language.each_level(
                self.operand(factor.expression), [comparable(factor.levels)[base.level]]
            )
            return self.keep(self.apply("flag", test), True)
        return self.keep(self._centred(base), True)

    def _centred(self, atom: Atom) -> str:
        text = self.operand(self.spec.atoms[atom.index])
        sign = "-" if atom.centre > 0 else "+"
        return f"({text} {sign} {self.language.number(abs(atom.centre))})" if atom.centre else text

    def apply(self, function: str, *operands: str) -> str:
        template = self.language.template(function)
        if re.fullmatch(r"[\w.]+\(\{0\}\)", template):
            return template.format(unbracketed(operands[0]))
        return template.format(*operands)

    def only_if(self, conditions: list[str], value: str) -> str:
        """Give a missing value unless all the conditions hold."""
        all_of = self.language.all_of
        while len(conditions) > LONGEST_RUN:
            starts = range(0, len(conditions), LONGEST_RUN)
            conditions = [f"({all_of(conditions[i : i + LONGEST_RUN])})" for i in starts]
        return self.apply("if", all_of(conditions), value, self.language.template("missing"))

    def operand(self, expression: Expression) -> str:
        match expression:
            case Variable(name):
                return self.inputs[name]
            case Number(value):
                text = self.language.number(abs(value))
                return f"(-{text})" if value < 0 else text
            case Call("equal" | "not_equal" as function, (Variable(name), Text(text))):
                column = next(column for column in self.spec.inputs if column.name == name)
                code = level_code(column, text)
                level = text if code < 0 else comparable(column.levels or ())[code]
                flag = self.apply("flag", *self.language.each_level(self.inputs[name], [level]))
                return flag if function == "equal" else f"(1.0 - {flag})"
            case Call(function, arguments):
                operands = [self.operand(argument) for argument in arguments]
                text = self._call(function, *operands)
                tested = arguments[: 1 if function == "where" else 2]
                if function in _HIDES_MISSING and (partial := [*filter(is_partial, tested)]):
                    text = self.only_if(
                        [self.apply("present", self.operand(p)) for p in partial], text
                    )
                return self.keep(text, False)
        raise TypeError(expression)

    def _call(self, function: str, *operands: str) -> str:
        relations = self.language.relations
        if function in _SIGNS and function not in self.language.templates:
            return f"({_SIGNS[function].join(operands)})"
        if function in COMPARISONS:
            return self.apply("flag", f" {relations[function]} ".join(operands))
        if function == "negative":
            return f"(-{operands[0]})"
        if function == "power":
            return self.apply("real_power", *operands)
        tests = [f"{operand} {relations['not_equal']} 0.0" for operand in operands]
        if function == "where":
            return self.apply("if", tests[0], *operands[1:])
        if function.startswith("logical_"):
            flags = [self.apply("flag", test) for test in tests]
            if function == "logical_not":
                return f"(1.0 - {flags[0]})"
            return self.apply("minimum" if function == "logical_and" else "maximum", *flags)
        return self.apply(function, *operands)


def is_partial(expression: Expression) -> bool:
    """Whether an expression may be undefined where its columns have values."""
    return any(isinstance(p, Call) and p.function in _PARTIAL for p in walk(expression))


def comparable(levels: tuple[Level, ...]) -> list:
    """Return levels as all text or all numbers, which is how the code takes the category."""
    kind = str if any(isinstance(level, str) for level in levels) else float
    return [kind(level) for level in levels]


def unbracketed(operand: str) -> str:
    """An operand that starts with a bracket is one bracketed whole."""
    return operand[1:-1] if operand.startswith("(") and operand.endswith(")") else operand
