"""Scheffé's terms: a complete polynomial in components that add up to a constant.

Where a + b + c = 1, the intercept is a + b + c and a² is a - ab - ac. What is left is a, b and c;
then their products ab; then abc and ab(a - b). Each degree adds to the terms of the one before,
with or without other variables, so degrees can be tested and chosen as usual.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from polysym.algebra.expression import Variable, call, variables
from polysym.errors import listing
from polysym.formula.factors import Term, TermPart, raised
from polysym.formula.spec import Mixture


class Blend(NamedTuple):
    mixture: Mixture
    full: bool  # whether the rows support the full cubic
    rounded: bool  # whether some miss the total


Blends = tuple[Blend, ...]

OWN_COEFFICIENT = (
    "A component's coefficient stands for a blend of it alone, so its p-value does not say "
    "whether it has an effect."
)


def components(parts: Sequence[TermPart], mixture: Mixture) -> list[TermPart]:
    """Return the mixture's components among bare variables; none unless they are all there."""
    own = [part for part in parts if variables(part.expression)[0] in mixture.components]
    return own if len(own) == len(mixture.components) else []


def in_scheffe_form(term: Term, own: Sequence[TermPart], full: bool) -> Term | None:
    """Return what stands for a monomial of an expansion, or None if the others span it."""
    bases = {variables(base.expression): base for base in own}
    found = [
        (part, bases[key]) for part in term.parts if (key := variables(part.expression)) in bases
    ]
    if not found or all(part is base for part, base in found):
        return term
    if not full or not isinstance(found[-1][0].expression, Variable):
        return None
    parts = term.parts
    if len(found) == 2:
        (power, first), (_, second) = found
        label = f"I({first.base} - {second.base})"
        gap = TermPart(
            label, call("subtract", first.expression, second.expression), "number", label[1:]
        )
        order = int(power.expression.arguments[1].value) - 1  # type: ignore[union-attr]
        parts = (*(first if part is power else part for part in parts), raised(gap, order))
    return replace(term, parts=parts, squared=tuple(b for b in term.squared if b not in own))


def spanned(
    terms: dict[Any, Term], own: Sequence[TermPart], key: Callable[[Term], Any]
) -> Iterator[Any]:
    """Yield the keys to drop where a term z and all of a:z, b:z and c:z are in the model.

    z goes if the products are there whenever it is. Otherwise c:z goes, and z is the effect
    in pure c.
    """
    for name, term in list(terms.items()):
        if term.parts and not set(own) & set(term.parts):
            products = [key(Term((*term.parts, part))) for part in own]
            if all(product in terms for product in products):
                yield name if terms[products[-1]].generated <= term.generated else products[-1]


def describe_blends(blends: Blends) -> Iterator[str]:
    for mixture, full, rounded in blends:
        yield (
            f"{listing(mixture.components, most=12)} are a mixture that adds up to "
            f"{mixture.total:g}, so the terms are Scheffé's. {OWN_COEFFICIENT}"
        )
        if rounded:
            yield "Shares that miss that total by their rounding were scaled to it."
        if not full:
            yield "Left out, as the blends cannot support the full cubic: terms such as ab(a - b)."
