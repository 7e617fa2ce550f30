"""An equation's tree as an expression in one language."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from polysym.algebra.expression import COMPARISONS, Call, Expression, Number, Text, Variable
from polysym.formula.evaluate import level_code
from polysym.formula.spec import Level, Spec
from polysym.present.code.language import Language
from polysym.present.equation.tree import Atom, Base, Flag, Sum, Term, bracketed

_SIGNS = {"add": " + ", "subtract": " - ", "multiply": "*", "divide": "/"}
_LONGEST_SUM = 50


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
        for term in bracketed(tree, _LONGEST_SUM).terms:
            sign = "-" if term.coefficient < 0 else "+"
            text += (f" {sign} " if text else sign.strip("+")) + self._product(term)
        return text or "0.0"

    def _product(self, term: Term) -> str:
        # The 1 of -1 stays: a spreadsheet reads -x^2 as (-x)^2.
        bare = term.coefficient == 1 and term.powers
        factors = [] if bare else [repr(float(abs(term.coefficient)))]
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
        return f"({text} {sign} {abs(atom.centre)!r})" if atom.centre else text

    def apply(self, function: str, *operands: str) -> str:
        template = self.language.template(function)
        if re.fullmatch(r"[\w.]+\(\{0\}\)", template):
            return template.format(unbracketed(operands[0]))
        return template.format(*operands)

    def operand(self, expression: Expression) -> str:
        match expression:
            case Variable(name):
                return self.inputs[name]
            case Number(value):
                return f"({float(value)!r})" if value < 0 else repr(abs(float(value)))
            case Call("equal" | "not_equal" as function, (Variable(name), Text(text))):
                column = next(column for column in self.spec.inputs if column.name == name)
                code = level_code(column, text)
                level = text if code < 0 else comparable(column.levels or ())[code]
                flag = self.apply("flag", *self.language.each_level(self.inputs[name], [level]))
                return flag if function == "equal" else f"(1.0 - {flag})"
            case Call(function, arguments):
                return self.keep(self._call(function, *map(self.operand, arguments)), False)
        raise TypeError(expression)

    def _call(self, function: str, *operands: str) -> str:
        relations = self.language.relations
        if function in _SIGNS:
            return f"({_SIGNS[function].join(operands)})"
        if function in COMPARISONS:
            return self.apply("flag", f" {relations[function]} ".join(operands))
        if function == "negative":
            return f"(-{operands[0]})"
        if function == "power":
            return f"({self.apply(function, *operands)})"
        tests = [f"{operand} {relations['not_equal']} 0.0" for operand in operands]
        if function == "where":
            return self.apply("if", tests[0], *operands[1:])
        if function.startswith("logical_"):
            flags = [self.apply("flag", test) for test in tests]
            if function == "logical_not":
                return f"(1.0 - {flags[0]})"
            return self.apply("minimum" if function == "logical_and" else "maximum", *flags)
        return self.apply(function, *operands)


def comparable(levels: tuple[Level, ...]) -> list:
    """Return levels as all text or all numbers, which is how the code takes the category."""
    kind = str if any(isinstance(level, str) for level in levels) else float
    return [kind(level) for level in levels]


def unbracketed(operand: str) -> str:
    """An operand that starts with a bracket is one bracketed whole."""
    return operand[1:-1] if operand.startswith("(") and operand.endswith(")") else operand
