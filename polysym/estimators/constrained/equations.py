"""Points to pass through, and equations in the coefficients, as exact rows."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import sympy

from polysym.algebra.elimination import Vector, add_multiple, transposed
from polysym.algebra.expression import Expression, Spline, Variable, variables
from polysym.algebra.symbolic import to_sympy
from polysym.algebra.wide import rounded
from polysym.basis.layout import BasisLayout
from polysym.design.encoding import level_codes
from polysym.design.replay import assemble, to_numbers
from polysym.errors import OptionError, advice, hint, listing
from polysym.estimators.estimator import Promise, is_within
from polysym.formula.evaluate import evaluate
from polysym.formula.hypothesis import read_hypothesis
from polysym.formula.spec import Input, Spec
from polysym.formula.splines import spline_values
from polysym.inference.solution import Solution
from polysym.io.columns import as_level

_DERIVATIVES = {0: "{}", 1: "the slope of {}", 2: "the second derivative of {}"}


@dataclass(frozen=True)
class Through:
    """A constraint: the curve passes through a point, or has a given derivative there.

    Parameters
    ----------
    x : number, date or dict
        Where. With several predictors, a dict of their values. A category that is left out meets
        the constraint at every level. A number that is left out must not affect it.
    y : float
        The value there of the formula's left side as it is written, so of `log(y)` for `log(y) ~`.
    order : int, default 0
        0 for the value itself, 1 for the slope, 2 for the second derivative, and so on.
    variable : str, optional
        The predictor that a lone `x` is of, and that a derivative is by, if there are several.

    Notes
    -----
    The printed equation meets the point to 1% of the residual SD, however far it is from the data.
    Under this or any equation in `constraints`, a fixed coefficient has a standard error of 0 and
    no test, and is printed in full. `anova` and the overall F test what is left free of each term;
    a test that the constraints rule out is NaN or left out. A finding says if the data contradict
    them, by the classical F-test at 1%. `select_degree` skips degrees that are too low for them,
    and has no `by="loo"`.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": [1, 2, 3, 4, 5], "y": [2.3, 4.1, 5.8, 7.2, 8.3]}
    >>> print(ps.fit("y ~ x", data, degree=2, constraints=ps.Through(0, 0)).equation())
    y = -0.13882*x**2 + 2.3534*x
    """

    x: Any
    y: float
    order: int = 0
    variable: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.x, Mapping):  # a later change to it must not reach a fit
            object.__setattr__(self, "x", dict(self.x))
        places = self.x.values() if isinstance(self.x, Mapping) else [self.x]
        if any(map(pd.api.types.is_list_like, places)) or not is_within(self.y, Real, -1e300):
            raise OptionError(
                f"ps.Through takes one point, with a finite y, and got {self.x!r} and {self.y!r}. "
                "For several, give a list: [ps.Through(0, 0), ps.Through(10, 1)]."
            )
        if not is_within(self.order, Integral, 0, 100):
            raise OptionError(
                f"order={self.order!r} must be 0 for a value, 1 for a slope, or more."
            )


def numeric_predictor(spec: Spec, name: str | None) -> Input:
    """Return the predictor that a constraint names, or else the only one that it could mean."""
    categories = {factor.expression for factor in spec.factors}
    known = {c.name: c for c in spec.regressors if Variable(c.name) not in categories}
    if name is None and len(known) == 1:
        (name,) = known
    if name not in known:
        choices = advice(
            "Give {} one of {}", hint("along", None, "variable="), listing([*known], "or")
        )
        given = "" if name is None else f", and {name!r} is not one"
        cure = choices if known else "This model has none"
        raise OptionError(advice("A constraint needs one numeric predictor{}. {}.", given, cure))
    return known[name]


def encoded(column: Input, value: Any) -> float:
    if column.levels is not None:
        (code,) = level_codes(column.name, [as_level(value)], column.levels)
        number, choices = code if code >= 0 else math.nan, listing(column.levels, "or", 20)
    else:
        number, choices = float(to_numbers(column, [value])[0]), "a finite one"
    if not math.isfinite(number):
        raise OptionError(f"A constraint has {value!r} for {column.name!r}. Use {choices}.")
    return number


def shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def as_typed(value: Any) -> Fraction:
    """The shortest decimal is what the user wrote, so 0.1 + 0.2 agrees with 0.3."""
    return Fraction(repr(float(value)))


def written_rows(spec: Spec, text: str) -> tuple[str, list[Vector]]:
    """Return equations in words, and their rows over the user's coefficients and their value."""
    rows = read_hypothesis(spec, text, "impose")
    said = f"the coefficients satisfy {text.strip()}" + " = 0" * ("=" not in text)
    return said, [{j: as_typed(amount) for j, amount in enumerate(row) if amount} for row in rows]


def point_rows(spec: Spec, layout: BasisLayout, point: Through) -> tuple[str, list[Vector]]:
    """Return what `written_rows` does, for a point.

    What is left of a term, once the given values are put in, is a function of the other predictors.
    The amount of each such function must vanish, for the constraint to hold at all their levels.
    """
    order, (said, name, inputs) = point.order, _located(spec, point)

    def is_given(expression: Expression) -> bool:
        return inputs.keys() >= set(variables(expression))

    series = {
        i: _series(spec, atom, inputs, name, order, said)
        for i, atom in enumerate(spec.atoms)
        if is_given(atom)
    }
    rows: dict[tuple, Vector] = defaultdict(dict)
    rows[(), ()] = {len(spec.columns): as_typed(point.y)} if point.y else {}
    amounts = transposed(layout.columns, len(layout.products))
    for (flags, monomial), amount in zip(layout.products, amounts, strict=True):
        product: Any = np.array([Fraction(math.factorial(order))] + [Fraction(0)] * order)
        for atom in (atom for atom, power in monomial if atom in series for _ in range(power)):
            product = np.convolve(product, series[atom])[: order + 1]
        held = [(f, level) for f, level in flags if is_given(spec.factors[f].expression)]
        others = tuple(pair for pair in monomial if pair[0] not in series)
        moves = any(name in variables(spec.atoms[atom]) for atom, _ in others)
        if amount and (product[order] or moves) and all(_is_at(spec, *h, inputs) for h in held):
            if missing := {n for atom, _ in others for n in variables(spec.atoms[atom])}:
                raise OptionError(
                    f"Whether {said} depends on {listing(sorted(missing - set(inputs)))} too. Give "
                    "ps.Through a dict of values in place of x."
                )
            add_multiple(rows[tuple(f for f in flags if f not in held), ()], product[order], amount)
    groups = " in every group" * (len(rows) > 1)
    return said + groups, list(rows.values())


def _located(spec: Spec, point: Through) -> tuple[str, str | None, dict[str, np.ndarray]]:
    """Return a point in words, the variable of its derivative, and its encoded inputs."""
    given, name, order = point.x, point.variable, point.order
    if order or not isinstance(given, Mapping):
        name = numeric_predictor(spec, name).name
        given = given if isinstance(given, Mapping) else {name: given}
    columns = {column.name: column for column in spec.predictors}
    if unknown := [key for key in given if key not in columns]:
        raise OptionError(f"ps.Through has {listing(unknown)}. Use {listing(list(columns), 'or')}.")
    inputs = {key: np.array([encoded(columns[key], value)]) for key, value in given.items()}
    what = _DERIVATIVES.get(order, f"derivative {order} of {{}}").format(spec.response_label)
    by = f" in {name}" * bool(order and len(columns) > 1)
    where = " and ".join(f"{key} = {shown(value)}" for key, value in given.items())
    return f"{what}{by} is {shown(point.y)}{where and ' at '}{where}", name, inputs


def point_promise(solution: Solution, point: Through) -> Promise:
    """A point may lie far from the rows on which an equation's digits are judged."""
    said, _, given = _located(solution.spec, point)
    block = assemble(solution.spec, anywhere(solution, 1) | given)
    return Promise(said, block, lambda values, error: abs(rounded(values)[0] - point.y) <= error)


def anywhere(solution: Solution, size: int) -> dict[str, np.ndarray]:
    """Return inputs with each number at its lowest, and each category at its first level."""
    ranges = solution.survey.ranges
    return {c.name: np.full(size, ranges.get(c.name, [0])[0]) for c in solution.spec.predictors}


def fixed_digits(solution: Solution) -> int:
    """Return the digits of the longest fixed coefficient that is a short decimal."""
    fixed = np.flatnonzero(~solution.varying_map[0].any(axis=1))
    typed = (Decimal(repr(float(solution.estimates[j]))).normalize() for j in fixed)
    return max((n for value in typed if (n := len(value.as_tuple().digits)) <= 12), default=0)


def _is_at(spec: Spec, factor: int, level: int, inputs: Mapping[str, np.ndarray]) -> bool:
    alone = replace(spec, atoms=(), factors=(spec.factors[factor],))
    return bool(assemble(alone, inputs).codes[0][0] == level)


def _series(
    spec: Spec, atom: Expression, inputs: Mapping[str, Any], name: Any, order: int, said: str
) -> Any:
    """Return an atom's exact Taylor coefficients in one variable."""
    values, place = [evaluate(atom, inputs, spec)[0]], {k: float(v[0]) for k, v in inputs.items()}
    for k in range(1, order + 1):
        if name not in variables(atom):
            values.append(0.0)
        elif isinstance(atom, Spline) and atom.arguments == (Variable(name),):
            values.append(spline_values(atom, inputs[name], k)[0])
        else:
            slope = to_sympy(atom).diff(sympy.Symbol(name), k)
            slope = slope.xreplace({sympy.Symbol(key): sympy.Float(v) for key, v in place.items()})
            values.append(float(slope) if slope.is_real and slope.is_number else math.nan)
    if not np.isfinite(values).all():
        raise OptionError(
            f"Cannot impose that {said}: a term is undefined there, or has no known derivative. "
            "Choose another point, or fit on a column that holds that term's values."
        )
    return [as_typed(value) / math.factorial(k) for k, value in enumerate(values)]
