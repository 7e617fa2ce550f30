"""A curve's equation, derivative and antiderivative, as small models for the equation printer."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np
import sympy

from polysym.algebra.expression import Expression, Number, Variable, substituted, variables
from polysym.algebra.sparse import CONSTANT, Terms, without_zeros
from polysym.analysis.calculus.symbolic import no_formula, transformed
from polysym.analysis.calculus.taylor import codes_or_nan
from polysym.analysis.curve.fitted import FittedCurve
from polysym.design.replay import assemble
from polysym.design.rows import Block
from polysym.errors import ModelError
from polysym.estimators.estimator import Promise
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Column, Contrast, Spec
from polysym.present.equation.expression import operand
from polysym.present.equation.notation import Names
from polysym.present.equation.polynomial import FittedPolynomial
from polysym.present.equation.printers import printer
from polysym.present.equation.stretches import in_stretches, stretches, without
from polysym.present.numbers import superscript


def curve_polynomial(whole: FittedPolynomial, curve: FittedCurve) -> FittedPolynomial:
    """Put the held values into the fit's equation, exactly."""
    whole = whole.at_average_effect()
    if not (curve.held or curve.following or curve.shift):
        return whole
    spec = replace(whole.spec, atoms=curve.solution.spec.atoms)
    inputs = curve.inputs(np.array([curve.low]))
    codes = [codes_or_nan(spec, i, inputs, 1)[0] for i in range(len(spec.factors))]
    atoms, factors = sorted(curve.atoms), curve.factors
    plain = whole.plain_terms()
    moving, rests = zip(*(curve.split(key[::-1]) for key in plain or [CONSTANT]), strict=True)
    distinct = list(dict.fromkeys(rests))
    amounts = dict(zip(distinct, curve.held_values(distinct), strict=True))
    terms: Terms = defaultdict(Fraction, {CONSTANT: Fraction(curve.shift)} if curve.shift else {})
    for (indicators, monomial), rest, value in zip(moving, rests, plain.values(), strict=False):
        key = (
            tuple((atoms.index(a), power) for a, power in monomial),
            tuple((factors.index(f), level) for f, level in indicators),
        )
        terms[key] += value * amounts[rest]

    def held(part: Expression) -> Number | None:
        moves = curve.variable in variables(part)
        return None if moves else Number(float(evaluate(part, inputs, whole.spec)[0]))

    fixed = partial(substituted, swap=held)
    spec = replace(
        spec,
        atoms=tuple(fixed(spec.atoms[i]) for i in atoms),
        factors=tuple(
            replace(spec.factors[i], expression=fixed(spec.factors[i].expression)) for i in factors
        ),
        empty_cells=tuple(
            tuple((factors.index(f), level) for f, level in cell if f in factors)
            for cell in spec.empty_cells
            if all(codes[f] == level for f, level in cell if f not in factors)
        ),
    )
    predict = partial(_derivative, curve, 0)
    model = _sampled(whole, curve, spec, terms, whole.sigma, predict)
    model = replace(model, promises=partial(_promises, whole, curve))
    if curve.following:  # a mixture's other components are lines in x, so multiply them out
        with suppress(ModelError):
            parts, terms = transformed(spec.atoms, model.plain_terms(), curve.variable, 0)
            spec = replace(spec, atoms=parts)
            return _sampled(whole, curve, spec, terms, whole.sigma, predict)
    return model


def _promises(whole: FittedPolynomial, curve: FittedCurve) -> list[Promise]:
    """Return the fit's shapes along this curve, if the rest are held within their ranges."""
    ranges = whole.survey.ranges
    if any(not ranges[n][0] <= v <= ranges[n][1] for n, v in curve.held.items() if n in ranges):
        return []
    return [
        own._replace(block=replace(own.block, atoms=()))
        for own in whole.promises()
        if own.bend and own.bend.variable == curve.variable and not curve.following
    ]


def derivative_polynomial(
    model: FittedPolynomial, curve: FittedCurve, order: int
) -> FittedPolynomial:
    atoms, terms = _by_stretch(model, curve.variable, order)
    spec = _relabelled(model.spec, curve, order, atoms)
    sigma = model.sigma / curve.span**order
    return _sampled(model, curve, spec, terms, sigma, partial(_derivative, curve, order))


def antiderivative_polynomial(
    model: FittedPolynomial, curve: FittedCurve, start: float
) -> FittedPolynomial:
    """Return the integral from `start` to x."""
    if curve.factors:
        raise no_formula(-1)
    atoms, terms = _by_stretch(model, curve.variable, -1)
    spec = _relabelled(model.spec, curve, -1, atoms)

    def values(x: float) -> list[float]:
        return [evaluate(atom, {curve.variable: np.array([x])}, spec)[0] for atom in atoms]

    for (before, _), (after, own) in pairwise(stretches(spec).items()):  # join them up
        if own.arguments != (Variable(curve.variable),) or not own.column:
            raise no_formula(-1)
        left, right = (values(own.knots[own.column]) for _ in "lr")
        left[before], left[after] = 1.0, 0.0
        terms[((after, 1),), ()] += _exactly(terms, left) - _exactly(terms, right)
    if not np.isfinite(first := values(start)).all():
        raise ModelError(f"The antiderivative is undefined at {start:g}. Choose another start=.")
    terms[CONSTANT] -= _exactly(terms, first)
    predict = partial(_in_each_row, terms)
    return _sampled(model, curve, spec, terms, model.sigma * curve.span, predict)


def _by_stretch(
    model: FittedPolynomial, variable: str, order: int
) -> tuple[tuple[Expression, ...], Terms]:
    """Differentiate or integrate with each stretch held constant, as a category is."""
    model = in_stretches(model)
    cut = stretches(model.spec)
    held: Terms = {
        (without(monomial, cut), (*levels, *((-1, a) for a, _ in monomial if a in cut))): value
        for (monomial, levels), value in model.plain_terms().items()
    }
    atoms, terms = transformed(model.spec.atoms, held, variable, order)
    moved = {atom: place for place, atom in enumerate(cut, len(atoms))}
    result: Terms = defaultdict(Fraction)
    for (monomial, levels), value in terms.items():
        own = tuple((moved[atom], 1) for factor, atom in levels if factor < 0)
        result[monomial + own, tuple(level for level in levels if level[0] >= 0)] = value
    return ((*atoms, *cut.values()), result) if any(result.values()) else (atoms, {})


def left_side(spec: Spec, variable: str, order: int, names: Names | None, latex: bool) -> str:
    """Typeset dy/dx, or for order -1 the integral, as a display name."""
    writer = printer(spec, "latex" if latex else "unicode", names)
    y, x = writer.left(), writer.write(operand(sympy.Symbol(variable), "Pow"))
    if order < 0:
        return rf"$\int {y}\,d{x}$" if latex else f"∫ {y} d{x}"
    times = "" if order == 1 else f"^{{{order}}}" if latex else superscript(order)
    top, bottom = "d" + times, x + times
    return rf"$\frac{{{top}{y}}}{{d{bottom}}}$" if latex else f"{top}{y}/d{bottom}"


def _relabelled(spec: Spec, curve: FittedCurve, order: int, atoms: tuple[Expression, ...]) -> Spec:
    y = spec.response.name if isinstance(spec.response, Variable) else ""
    y, x = (n if n.isidentifier() else plain for n, plain in ((y, "f"), (curve.variable, "x")))
    y = f"{spec.link.name}_{y}" if spec.link else y
    power = order if order > 1 else ""
    label = f"integral_{y}" if order < 0 else f"d{power}{y}_d{x}{power}"
    label += "_" * (label == curve.variable)
    return replace(spec, atoms=atoms, response=Variable(label), response_label=label, link=None)


def _sampled(
    model: FittedPolynomial,
    curve: FittedCurve,
    spec: Spec,
    terms: Terms,
    sigma: float,
    predict: Callable[[Block], np.ndarray],
) -> FittedPolynomial:
    """Make a column of each term. Digits are judged on a grid, so a saved fit prints the same."""
    terms = without_zeros(terms) or {CONSTANT: Fraction(0)}
    columns = []
    for number, (monomial, indicators) in enumerate(terms):
        contrasts = tuple(
            Contrast(f, tuple(float(i == level) for i in range(len(spec.factors[f].levels))))
            for f, level in indicators
        )
        columns.append(Column(str(number), str(number), ((monomial, Fraction(1)),), contrasts))
    kept = {curve.variable, *variables(spec.response)}
    inputs = tuple(column for column in spec.inputs if column.name in kept)
    spec = replace(spec, columns=tuple(columns), inputs=inputs, weights=None, weights_label=None)
    spec = replace(spec, offset=None, searched=())  # which are among the terms now
    spacings = (np.linspace, np.geomspace) if curve.local_range[0] > 0 else (np.linspace,)
    x = np.concatenate([spaced(*curve.local_range, 129) for spaced in spacings])
    sample = assemble(spec, {curve.variable: x})
    finite = np.isfinite(np.reshape(sample.atoms, (-1, sample.size))).all(axis=0)
    sample = sample.take(np.flatnonzero(finite))
    sample = sample.take(np.flatnonzero(np.isfinite(predict(sample))))
    ranges = tuple((float(values.min()), float(values.max())) for values in sample.atoms)
    survey = replace(model.survey, atom_ranges=ranges)
    scale = model.scale if spec.response == model.spec.response else None
    estimates = tuple(terms.values())
    return FittedPolynomial(
        spec,
        survey,
        estimates,
        None,
        sigma,
        sample,
        predict,
        scale=scale,
        link=model.link if spec.link else None,
        source=model.source or model.spec,
    )


def _derivative(curve: FittedCurve, order: int, block: Block) -> np.ndarray:
    return curve.values(block.inputs[curve.variable], order)


def _in_each_row(terms: Terms, block: Block) -> np.ndarray:
    rows = np.reshape(block.atoms, (len(block.atoms), block.size)).T
    return np.array([float(_exactly(terms, row.tolist())) for row in rows])


def _exactly(terms: Terms, atoms: list[float]) -> Fraction:
    parts = (v * math.prod(Fraction(atoms[a]) ** p for a, p in m) for (m, _), v in terms.items())
    return sum(parts, Fraction(0))
