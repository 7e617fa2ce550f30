"""Finding the coefficient that a user means, however its term is spelt."""

import ast
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from polysym.errors import FormulaError, LimitError, OptionError, listing, nearest
from polysym.formula.hypothesis import plain_powers, spellings, squeezed
from polysym.formula.interpret import FUNCTION, WHOLE_FACTORS, Interpreter
from polysym.formula.polynomial import Atoms, multiply
from polysym.formula.source import FormulaSource, mentions
from polysym.formula.spec import Spec

# One factor of a label, with its level in square brackets if it has one.
_FACTOR = re.compile(r"""((?:`[^`]*`|"[^"]*"|'[^']*'|[^:`"'])+?)(\[[^()]*?\]|\[T\..*?\])?(?::|$)""")
_INTERCEPTS = ("(Intercept)", "intercept", "const", "_cons")


class CoefficientNames:
    """`x**2`, `x²` and `I(x * x)` name one coefficient, and so do `g[T.b]:x` and `x:C(g)[T.b]`."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self._atoms, self._spellings = spec, Atoms(), spellings(spec)
        self._atoms.numbers.update({atom: i for i, atom in enumerate(spec.atoms)})
        self.exact = {label: j for j, label in list(enumerate(spec.labels))[spec.reported]}

    def find(self, name: str) -> int:
        """Return the coefficient's position."""
        first, *others = found = self.columns(name)
        if others:
            choices = listing([self.spec.labels[j] for j in found], "or", 12)
            raise OptionError(f"{name!r} has {len(found)} coefficients. Name one: {choices}.")
        return first

    def columns(self, name: str) -> list[int]:
        """Return the position of a coefficient, or of all those of a term."""
        known = self.exact
        if name in known or (name := name.strip()) in known:
            return [known[name]]
        if name[:1] in "'\"" and name[1:].endswith(name[:1]) and name[1:-1]:
            return self.columns(name[1:-1])
        if name in _INTERCEPTS and "Intercept" in known:
            return [known["Intercept"]]
        found = self._spellings.get(squeezed(plain_powers(name)))
        if found := found or self._by_meaning.get(self._meaning(name)):
            return found
        labels = list(self.exact)
        near = nearest(name, labels)
        raise OptionError(
            f"The model has no coefficient {name!r}. "
            + (f"Did you mean {near!r}? " if near else "")
            + f"Name one by its term: {listing(labels, 'or', 12)}."
        )

    @cached_property
    def _by_meaning(self) -> dict[Any, list[int]]:
        """A column answers to its label as written, and with the constants of the fit put in."""
        found: dict[Any, list[int]] = {}
        for j, column in list(enumerate(self.spec.columns))[self.spec.reported]:
            meanings = {self._meaning(column.label), self._meaning(column.term)} - {None}
            if column.degree and not column.contrasts:
                meanings.add((frozenset(column.polynomial), frozenset()))
            for meaning in meanings:
                found.setdefault(meaning, []).append(j)
        return found

    def _meaning(self, name: str) -> Any:
        """Return a term's polynomial and its levels, or None if it cannot be read."""
        with suppress(FormulaError, LimitError):
            numbers, levels = [], set[Any]()
            factors = list(_FACTOR.finditer(name))
            for code, level in (factor.groups() for factor in factors):
                source = FormulaSource(code, mentions(code)[0])
                reader = Interpreter(
                    source, dict.fromkeys(self.spec.functions, FUNCTION), source.whole
                )
                node = source.parse(source.code, source.whole)
                function = reader.function(node)
                if function in ("bs", "cr"):
                    levels.add((squeezed(code), level))
                    continue
                if function in WHOLE_FACTORS[:3] and isinstance(node, ast.Call) and node.args:
                    node = node.args[0]
                polynomial = self._atoms.expand(reader.number(node), name)
                if level:
                    levels.add((polynomial, level))
                else:
                    numbers.append(polynomial)
            if name and "".join(factor[0] for factor in factors) == name:
                return frozenset(multiply(numbers, name)), frozenset(levels)
        return None
