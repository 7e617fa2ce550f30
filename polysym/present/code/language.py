"""What the exporter needs to know of a language. The defaults are those of the C family."""

import json
from collections.abc import Sequence
from typing import ClassVar

import sympy
from sympy.printing.codeprinter import CodePrinter

from polysym.algebra.symbolic import FUNCTIONS
from polysym.formula.spec import Input


class Language:
    """Templates take operands that are already bracketed. Every value is a double or text."""

    printer: ClassVar[type[CodePrinter]]  # spells the functions that `templates` leaves out
    templates: ClassVar[dict[str, str]]
    reserved: ClassVar[str] = ""  # words that an argument must avoid, besides the printer's
    relations: ClassVar[dict[str, str]] = {
        **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
        **{"equal": "==", "not_equal": "!="},
    }

    def template(self, function: str) -> str:
        if function in self.templates:
            return self.templates[function]
        if function == "real_power":
            return f"({self.templates['power']})"
        return self.printer().doprint(FUNCTIONS[function](sympy.Symbol("_"))).replace("_", "{0}")

    def string(self, text: str) -> str:
        return json.dumps(text)

    def is_text(self, value: str, level: str) -> str:
        return f"{value} == {self.string(level)}"

    def is_among(self, value: str, levels: Sequence[str] | Sequence[float]) -> str:
        return self.template("member").format(value, ", ".join(map(self.literal, levels)))

    def literal(self, value: str | float) -> str:
        return self.string(value) if isinstance(value, str) else self.number(value)

    def number(self, value: float) -> str:
        return repr(float(value))

    def each_level(self, value: str, levels: Sequence[str] | Sequence[float]) -> list[str]:
        return [
            self.is_text(value, level)
            if isinstance(level, str)
            else f"{value} {self.relations['equal']} {self.literal(level)}"
            for level in levels
        ]

    def all_of(self, conditions: Sequence[str]) -> str:
        return " && ".join(conditions)


def is_text(column: Input) -> bool:
    return any(isinstance(level, str) for level in column.levels or ())
