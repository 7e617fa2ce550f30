"""Absorbed effects in an equation: a symbol for each, or in code a term for each level."""

from dataclasses import replace
from fractions import Fraction

from sympy import Add, Expr

from polysym.algebra.expression import Variable
from polysym.errors import ModelError
from polysym.formula import limits
from polysym.formula.spec import Factor, Spec
from polysym.present.equation.expression import (
    Coefficient,
    Line,
    at_level,
    effect,
    product,
    term,
    total,
)
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.solve.absorption import Absorbed


def effect_terms(spec: Spec) -> list[Expr]:
    return [product(Coefficient(effect("alpha", [column.name]))) for column in spec.absorbed]


def with_effects(spec: Spec, lines: tuple[Line, ...]) -> tuple[Line, ...]:
    if not spec.absorbed:
        return lines
    symbols = effect_terms(spec)
    return tuple(Line(total([*Add.make_args(right), *symbols]), group) for right, group in lines)


def effects_note(spec: Spec, names: Names | None) -> list[str]:
    if not spec.absorbed:
        return []
    return [
        f"The absorbed effects of {effect_names(spec, names)} are written α, with one value for "
        f"each level. Their {'weighted ' * bool(spec.weights_label)}mean over the fitted rows is "
        "0, so the constant holds the average effect."
    ]


def effect_names(spec: Spec, names: Names | None = None) -> str:
    writer = printer(spec, "unicode", names)
    return in_words([writer.shown(column.name) for column in spec.absorbed])


def at_average(spec: Spec, names: Names | None = None, weighted: bool = True) -> str:
    """Say where a curve or a surface stands among absorbed effects; nothing if there are none."""
    if not spec.absorbed:
        return ""
    average = "weighted average" if weighted and spec.weights_label else "average"
    said = f"at the {average} effect of {effect_names(spec, names)}"
    return f"{said} ({caveat})" if (caveat := not_comparable(spec, names)) else said


def not_comparable(spec: Spec, names: Names | None = None) -> str:
    """Say along which variables the effects have absorbed a term; nothing if along none."""
    if not spec.unsettled:
        return ""
    shown = printer(spec, "unicode", names).shown
    return f"heights are not comparable across {in_words(list(map(shown, spec.unsettled)))}"


def spelled_out(spec: Spec, right: Expr, absorbed: Absorbed) -> tuple[Spec, Expr]:
    """Return a model and its right side with the effects as ordinary categories."""
    if cause := _not_exportable(spec, absorbed):
        raise ModelError(
            f"The model {cause}. Predict with a saved model, or export curve().equation(), "
            "which stands at the average effect."
        )
    factors = [Factor(Variable(column.name), column.levels or ()) for column in spec.absorbed]
    terms = [
        term(Fraction(value), at_level(factor, position))
        for factor, values in zip(factors, absorbed.values, strict=True)
        for position, value in enumerate(values.tolist())
    ]
    used = {column.name: column for column in spec.inputs}
    inputs = (*spec.inputs, *(column for column in spec.absorbed if column.name not in used))
    spec = replace(spec, inputs=inputs, factors=(*spec.factors, *factors), absorbed=())
    return spec, total([*Add.make_args(right), *terms])


def _not_exportable(spec: Spec, absorbed: Absorbed) -> str:
    if (count := sum(map(len, absorbed.values))) > limits.LEVELS:
        return f"has {count:,} absorbed effects, and code can list {limits.LEVELS:,}"
    if absorbed.marks:
        return "determines its absorbed effects only for some combinations of levels"
    numeric = {column.name for column in spec.inputs if column.levels is None}
    for column in spec.absorbed:
        if column.name in numeric and str in map(type, column.levels or ()):
            return f"reads {column.name!r} both as a number and as a label, which code cannot"
    return ""
