"""Taking fitted values of a transform, such as log(y) or 1/T, back to the response's own scale."""

import math
from dataclasses import replace
from functools import lru_cache

from polysym.algebra.expression import Call, Expression, Variable, substituted, variables
from polysym.analysis.scale import VALUE, Range, Scale
from polysym.errors import ModelError, hint
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution

_RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


def log_rate(spec: Spec) -> float | None:
    """Return the natural logarithm of the base, if the response is a logarithm."""
    plain = isinstance(spec.response, Call) and not spec.link
    return _RATES.get(getattr(spec.response, "function", "")) if plain else None


def response_scale(solution: Solution, option: str = "back_transform") -> Scale:
    """Invert the formula's left side, or say why that cannot be done."""
    spec = solution.spec
    names = variables(spec.response)
    data = solution.survey.ranges.get(names[0]) if len(names) == 1 else None
    undone = "has a family, so answers are means on its own scale already"
    found = undone if spec.link else _inverted(spec.response, data)
    if isinstance(found, str):
        raise ModelError(
            f"The response {spec.response_label!r} {found}. Leave out " + hint(option) + "."
        )
    return found


@lru_cache(maxsize=64)
def _inverted(response: Expression, data: Range | None) -> Scale | str:
    names = variables(response)
    response = _constants_last(response) if len(names) > 1 else response
    quantity = Variable(names[0]) if len(names) == 1 else _quantity(response)
    if quantity == response:
        return "has no transform around its columns" if names[1:] else "is on its own scale already"
    from polysym.analysis.inversion import (
        NoInverse,
        invert,
    )  # SymPy, which a plain fit goes without

    try:
        scale = invert(response, quantity, data)
    except NoInverse as reason:
        return f"{reason}, and so cannot be taken back to its own scale"
    return replace(scale, transform=substituted(response, {quantity: VALUE}.get))


def _quantity(node: Expression) -> Expression:
    """Return the innermost part that holds all the columns. A rate keeps its multiplier."""
    varying = [part for part in getattr(node, "arguments", ()) if variables(part)]
    if len(varying) != 1 or not isinstance(node, Call):
        return node
    inner = _quantity(varying[0])
    scaled = node.function == "multiply" or (node.function, node.arguments[0]) == ("divide", inner)
    return node if scaled and inner == varying[0] else inner


def _constants_last(node: Expression) -> Expression:
    """Write 1 + a + b as a + b + 1, so that a + b is a part of it."""
    if not isinstance(node, Call):
        return node
    node = replace(node, arguments=tuple(map(_constants_last, node.arguments)))
    match node:
        case Call("add" | "subtract" as name, (Call("add", pair), last)) if variables(last):
            constant, varying = sorted(pair, key=lambda part: bool(variables(part)))
            if not variables(constant):
                return Call("add", (Call(name, (varying, last)), constant))
    return node
