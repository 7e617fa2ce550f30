"""Reading an expression of the coefficients, such as `-b[x] / (2 * b[x**2])`. It is never run."""

import re
from dataclasses import dataclass
from fractions import Fraction

from polysym.algebra.expression import UNARY, Call, Expression, Text, walk
from polysym.errors import FormulaError, LimitError, OptionError
from polysym.formula import limits
from polysym.formula.coefficient_names import CoefficientNames
from polysym.formula.interpret import Interpreter
from polysym.formula.source import FormulaSource, Place

_STEPS = ("sign", "floor", "ceil", "logical_not")
_SMOOTH = {*UNARY, "add", "subtract", "multiply", "divide", "power", "minimum", "maximum"}
_SMOOTH -= {*_STEPS}
_OPENING = re.compile(r"b\s*\[")
_USAGE = "Use b[term], numbers, + - * / ** and smooth functions such as exp, log and sqrt."


@dataclass(frozen=True)
class Estimand:
    text: str
    expression: Expression
    # What each variable is: a coefficient's position, or a number with more digits than a double.
    leaves: dict[str, int | Fraction]


def read_estimand(names: CoefficientNames, text: str) -> Estimand:
    try:
        if len(text) > limits.FORMULA_LENGTH:
            raise LimitError
        source = _Source(text, names)
        tree = source.parse(source.code, source.whole)
        expression = Interpreter(source, {}, source.whole).number(tree)
    except FormulaError as error:
        raise OptionError(str(error)) from None
    except LimitError:
        raise LimitError(
            f"An expression to estimate has at most {limits.FORMULA_LENGTH:,} characters, and "
            f"nests at most {limits.BRACKETS} brackets and {limits.OPERATIONS} operations. "
            "Put the parts of a long sum in brackets."
        ) from None
    for node in walk(expression):
        if isinstance(node, Text) or (isinstance(node, Call) and node.function not in _SMOOTH):
            raise OptionError(
                f"Cannot estimate {text!r}: a comparison, a step or a summary of rows has no "
                f"slope to give it a standard error. {_USAGE}"
            )
    if not any(isinstance(leaf, int) for leaf in source.leaves.values()):
        raise OptionError(f"Cannot estimate {text!r}: it names no coefficient. {source.example}")
    return Estimand(text, expression, source.leaves)


class _Source(FormulaSource):
    """Each `b[...]` is one name, and there are no others."""

    def __init__(self, text: str, names: CoefficientNames) -> None:
        self.coefficients, self.leaves = names, dict[str, int | Fraction]()
        self.example = f"Write one as b[{names.spec.labels[-1]}]."
        super().__init__(text, self.leaves)

    def _rewrite(self, token: re.Match[str]) -> tuple[str, int]:
        word, start, end = token.group(), token.start(), token.end()
        if word == "b" and (opening := _OPENING.match(self.text, start)):
            end = self._closing(opening.end()) + 1
            word = self.text[start:end]
            self.leaves[word] = self.coefficients.find(self.text[opening.end() : end - 1])
        elif token.lastgroup == "number" and re.fullmatch(r"[0-9.]{16,300}", word):
            self.leaves[word] = Fraction(word)
        else:
            return super()._rewrite(token)
        return self._placeholder(word, word), end

    def _closing(self, start: int) -> int:
        """Find the bracket that ends a name. A level such as (0, 5] has an odd one of its own."""
        depth, first = 1, None
        for bracket in re.compile(r"[][]|\bb\[").finditer(self.text, start):
            if bracket[0] == "b[" and first:
                break
            depth += -1 if bracket[0] == "]" else 1
            name = self.text[start : bracket.start()].strip().strip("'\"")
            if bracket[0] == "]" and name in self.coefficients.exact and depth <= 0:
                return bracket.start()
            if bracket[0] == "]" and (depth <= 0 or name in self.coefficients.exact):
                first = bracket.start()
        if first is None:
            raise Place(self.text, start - 1, start).error("This bracket is never closed.")
        return first

    def unreadable(self, place: Place, message: str, fix: str | None = None) -> FormulaError:
        return place.error(f"This is not an expression of the coefficients. {_USAGE}")

    def unknown(self, name: str, place: Place) -> FormulaError:
        message = f"{name!r} is neither a number nor a coefficient. {self.example}"
        return place.narrow(name).error(message)
