"""Everything that follows from a formula and a table's header alone, kept between fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, get_args

import numpy as np

from polysym.algebra.expression import (
    ARITY,
    Call,
    Expression,
    Role,
    Text,
    UserCall,
    Variable,
    variables,
    walk,
)
from polysym.formula.factors import TermPart
from polysym.formula.formula import Formula, read_formula
from polysym.formula.interpret import AGGREGATES, FUNCTION, Interpreter
from polysym.formula.source import FormulaSource, mentions
from polysym.formula.spec import stepped


@dataclass(frozen=True, eq=False)
class Plan:
    """A formula that has been read. Plans are cached, so they compare by identity."""

    text: str
    formula: Formula
    weights_text: str | None
    weights: Expression | None  # or the response's uncertainty, if `stated`
    stated: bool
    x_sigma: Expression | None
    parts: tuple[TermPart, ...]  # of the right-hand side, as written
    roles: Mapping[str, Role]  # of each column, in the order of `Spec.inputs`
    stepped: frozenset[str]  # the columns that are compared, rounded or made categories
    together: tuple[tuple[str, ...], ...]  # columns that meet in one expression
    transforms: tuple[Call | UserCall, ...]  # to learn or check on the rows, inner first
    weight_transforms: tuple[Call | UserCall, ...]
    functions: tuple[str, ...]
    clusters: tuple[str | None, ...]  # a column for each way, or None where labels were given
    origin: tuple[Any, ...]  # the arguments that made it

    def __reduce__(self) -> tuple[Any, ...]:
        return _plan, self.origin  # so that a worker finds it, and its layouts, in its own cache


def make_plan(
    formula: str,
    header: tuple[str, ...],
    weights: str | None,
    clusters: tuple[str | None, ...],
    env: Mapping[str, Any] | None,
    stated: bool = False,
    x_sigma: str | None = None,
) -> Plan:
    """Read a formula, or find it among those read before with the same constants."""
    constants: tuple[tuple[str, Any], ...] = ()
    if env is not None:
        texts = formula, weights or "", x_sigma or ""
        words = (word for text in texts for kind in mentions(text) for word in kind)
        constants = tuple(
            (word, _frozen(env[word]))
            for word in words
            # NumPy's own log, passed as log, is the built-in one.
            if word in env and not (word in ARITY and env[word] is getattr(np, word))
        )
    # 1, 1.0 and True are equal as keys, but not as levels or options.
    return _plan(formula, header, weights, clusters, constants, repr(constants), stated, x_sigma)


def _frozen(value: Any, depth: int = 0) -> Any:
    """Return an env value as plain, hashable data; None if a formula cannot use it."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "to_list"):
        value = np.asarray(value).tolist() if np.size(value) <= 10**6 else None
    if isinstance(value, list | tuple | range) and depth < 2:
        return tuple(_frozen(item, depth + 1) for item in value)
    if isinstance(value, str | int):
        return value
    if isinstance(value, Real | Decimal):
        return float(value)
    return FUNCTION if callable(value) and not depth else None


@lru_cache(maxsize=128)
def _plan(
    text: str,
    header: tuple[str, ...],
    weights: str | None,
    clusters: tuple[str | None, ...],
    constants: tuple[tuple[str, Any], ...],
    _types: str,
    stated: bool,
    x_text: str | None,
) -> Plan:
    origin = text, header, weights, clusters, constants, _types, stated, x_text
    env, names = dict(constants), dict.fromkeys(header)
    weight = None if weights is None else _read_weights(weights, names, env)
    x_sigma = None if x_text is None else _read_weights(x_text, names, env)
    taken = [*(own.name for own in (weight, x_sigma) if isinstance(own, Variable)), *clusters]
    formula = read_formula(FormulaSource(text, names), env, filter(None, taken))
    parts = dict.fromkeys([*(p for term in formula.terms for p in term.parts), *formula.idle])
    uses: dict[str, set[Role]] = {}
    for part in parts:
        alone: Any = "number" if part in formula.bases or part.kind == "spline" else part.kind
        _note_uses(part.expression, alone, uses)
    if formula.trials and not weight:
        weights, weight = formula.trials.label, formula.trials.expression
    others = [part.expression for part in (formula.offset, formula.response) if part]
    others += (weighing := [own for own in (weight, x_sigma) if own])
    for expression in others:
        _note_uses(expression, "number", uses)
    expressions = [part.expression for part in parts] + others
    transforms = _transforms(expressions[: len(expressions) - len(weighing)])
    weight_transforms = _transforms(weighing)
    jumps = [part for part in parts if getattr(part.spline, "power", None) == 0]
    return Plan(
        text,
        formula,
        weights,
        weight,
        stated,
        x_sigma,
        tuple(parts),
        {name: min(found, key=get_args(Role).index) for name, found in uses.items()},
        stepped(expressions, [p.expression for p in parts if p.kind == "category" or p in jumps]),
        tuple({found for e in expressions if len(found := variables(e)) > 1}),
        transforms,
        weight_transforms,
        tuple(
            sorted({n.function for n in transforms + weight_transforms if isinstance(n, UserCall)})
        ),
        clusters,
        origin,
    )


def _read_weights(text: str, header: Mapping[str, None], env: Mapping[str, Any]) -> Expression:
    if text in header:
        return Variable(text)
    source = FormulaSource(text, header)
    tree = source.parse(source.code.strip(), source.whole)
    return Interpreter(source, env, source.whole).number(tree)


def _transforms(expressions: list[Expression]) -> tuple[Call | UserCall, ...]:
    nodes = (node for expression in expressions for node in reversed(list(walk(expression))))
    return tuple(
        dict.fromkeys(
            node
            for node in nodes
            if isinstance(node, UserCall)
            or (
                isinstance(node, Call)
                and (node.function in AGGREGATES or isinstance(node.arguments[-1], Text))
            )
        )
    )


def _note_uses(node: Expression, use: Role, uses: dict[str, set[Role]]) -> None:
    if isinstance(node, Variable):
        uses.setdefault(node.name, set()).add(use)
    elif isinstance(node, Call | UserCall):
        compared = any(isinstance(argument, Text) for argument in node.arguments)
        for argument in node.arguments:
            _note_uses(argument, "compared" if compared else "number", uses)
