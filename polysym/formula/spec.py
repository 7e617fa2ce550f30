"""What a model is, as plain data: it replays on new rows, pickles, and saves as JSON.

Each design column is a polynomial in *atoms* times a product of categorical contrasts. An atom
is a numeric column or an expression that is not a polynomial, such as `log(x)`. So
`g[T.b]:I((x - 3) ** 2)` is the polynomial x² - 6x + 9 in the atom x, times the contrast (0, 1).
Only atoms are ever evaluated: raw powers would lose the digits that the fit needs.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np

from polysym.algebra.expression import (
    COMPARISONS,
    Call,
    Expression,
    Level,
    Number,
    Spline,
    Variable,
    variables,
    walk,
)
from polysym.algebra.monomial import Monomial, degree

Cell = tuple[tuple[int, int], ...]  # (factor, level) pairs
_STEPS = frozenset([*COMPARISONS, "floor", "ceil", "sign", "mod"])


@dataclass(frozen=True)
class Clock:
    """How a date, time of day or duration became a number: `unit`s since `origin`."""

    kind: Literal["date", "time", "duration"]
    unit: Literal["days", "hours", "minutes", "seconds"]
    origin: str | None = None  # ISO 8601, for dates
    zone: str | None = None
    shifting: bool = False  # the offsets from UTC varied, and `zone` is only that of the first date


@dataclass(frozen=True)
class Input:
    """A column that the model reads.

    With `levels` it is a category, held as codes into them. Otherwise it is held as float64.
    """

    name: str
    levels: tuple[Level, ...] | None = None
    clock: Clock | None = None
    unit: str | None = None  # of the fitted quantities, as astropy or pint writes it


@dataclass(frozen=True)
class Factor:
    """A categorical factor: `g`, `C(cylinders)` or `C(x > 3)`."""

    expression: Expression
    levels: tuple[Level, ...]
    reference: int = 0


@dataclass(frozen=True)
class Contrast:
    """One column of a factor's coding: its value at each level."""

    factor: int
    values: tuple[float, ...]


@dataclass(frozen=True)
class Column:
    """One column of the user's design, and so one coefficient."""

    label: str  # patsy's: "C(g)[T.b]:I(x ** 2)"
    term: str  # patsy's name for the term that it belongs to: "C(g):I(x ** 2)"
    polynomial: tuple[tuple[Monomial, Fraction], ...]
    contrasts: tuple[Contrast, ...] = ()  # in increasing factor order
    generated: int = 0  # the `degree=` at which it first appears; 0 if it is there at any degree

    @cached_property
    def degree(self) -> int:
        return max((degree(monomial) for monomial, _ in self.polynomial), default=0)


@dataclass(frozen=True)
class Mixture:
    """Predictors that add up to a constant."""

    components: tuple[str, ...]
    total: float
    low: float  # a sum from `low` to `high` counts as the total
    high: float

    def misses(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        sums = sum(inputs[name] for name in self.components)
        return np.asarray((sums < self.low) | (sums > self.high))


@dataclass(frozen=True)
class Link:
    """The function of the response's mean that the polynomial gives."""

    name: str
    power: float | None = None  # of the "power" link
    of_event: bool = False  # whether the mean is the probability of a response of 1

    @property
    def is_unitless(self) -> bool:
        """Whether a change of 1 on its scale is large, whatever the response's units."""
        return self.name not in ("identity", "power")

    @property
    def rises(self) -> bool:
        return self.name != "logc" and (self.power or 1) > 0

    @property
    def title(self) -> str:
        if self.power is None:
            return {"cloglog": "complementary log-log", "loglog": "log-log"}.get(
                self.name, self.name
            )
        named = {0.5: "square root", -1: "inverse", -2: "inverse square"}
        return named.get(self.power, f"power {self.power:g}")


@dataclass(frozen=True)
class Uncertainty:
    """The standard uncertainties that `sigma=` stated. One that came as an array is None."""

    y: Expression | None
    predictor: str | None = None  # the one that is uncertain too
    x: Expression | None = None
    correlated: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the weights say all that there is to say."""
        return not (self.predictor or self.correlated)


@dataclass(frozen=True)
class Break:
    """An estimated break of `piecewise`."""

    variable: str
    labels: tuple[str, ...]  # of the columns without which there is none, so that F tests fail
    atom: int
    place: float
    p_value: float  # of the test that its term has no break at all
    profile: tuple[tuple[float, float], ...] = ()  # of a jump: places, with likelihood ratios

    df = 1

    @property
    def is_join(self) -> bool:
        return not self.profile


@dataclass(frozen=True)
class Candidate:
    """The best fractional polynomial of one size, tested against the best of the largest."""

    form: str
    powers: tuple[float, ...]
    deviance: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Powers:
    """The search of an `fp` term."""

    variable: str
    labels: tuple[str, ...]  # as of a `Break`
    candidates: tuple[Candidate, ...]  # omitted, linear, FP1 and so on
    chosen: int
    alpha: float | None  # of the closed test, if it chose

    @property
    def powers(self) -> tuple[float, ...]:
        return self.candidates[self.chosen].powers

    @property
    def df(self) -> int:
        return max(self.chosen - 1, 0)


@dataclass(frozen=True)
class Spec:
    """A model's structure. `inputs` and `atoms` are in the order that the user wrote them."""

    formula: str
    response: Expression
    response_label: str
    inputs: tuple[Input, ...]  # of the right-hand side, then of the response and the weights
    atoms: tuple[Expression, ...]
    factors: tuple[Factor, ...]
    columns: tuple[Column, ...]  # in patsy's order
    weights: Expression | None = None  # None also when the weights came as an array
    weights_label: str | None = None  # None only for an unweighted fit
    notes: tuple[str, ...] = ()  # sentences for the summary: terms left out, units of dates
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict, compare=False)
    empty_cells: tuple[Cell, ...] = ()  # that an interaction would need, and so cannot predict
    absorbed: tuple[Input, ...] = ()  # the categories after |
    unsettled: tuple[str, ...] = ()  # the predictors whose own lowest terms those effects absorb
    link: Link | None = None
    offset: int | None = None  # an atom that no column uses: it is added as it stands
    searched: tuple[Break | Powers, ...] = ()
    sigma: Uncertainty | None = None  # the weights are then 1 / sigma², and their scale is known
    mixtures: tuple[Mixture, ...] = ()  # those that `degree=` gave Scheffé's terms

    @property
    def labels(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def link_name(self) -> str:
        return self.link.name if self.link else "identity"

    @property
    def is_yes_or_no(self) -> bool:
        """Whether each row is one trial, so that the mean is the probability of a yes."""
        return bool(self.link and self.link.of_event)

    @property
    def reported(self) -> slice:
        """The columns whose coefficients are shown. Absorbed effects take over the intercept.

        The last columns, one for each estimated join, only carry its uncertainty.
        """
        joins = sum(isinstance(each, Break) and each.is_join for each in self.searched)
        return slice(int(bool(self.absorbed and self.columns[1:])), len(self.columns) - joins)

    @cached_property
    def named_atoms(self) -> tuple[Expression, ...]:
        """The atoms with `break1` and so on for estimated places, so that fits share their rows."""
        breaks, named = [each for each in self.searched if isinstance(each, Break)], {}
        for k, each in enumerate(breaks):
            name = Variable(f"break{sum(b.variable == each.variable for b in breaks[: k + 1])}")
            atom: Any = self.atoms[each.atom]
            past = Call("subtract", (*atom.arguments, name))
            named[replace(atom, degree=0)] = Call("greater_equal", past.arguments)
            named[replace(atom, degree=1)] = Call("maximum", (past, Number(0.0)))
        return tuple(named.get(atom, atom) for atom in self.atoms) if named else self.atoms

    @property
    def is_searched(self) -> bool:
        """Whether a search shaped any column, so that F tests do not hold."""
        return any(each.labels for each in self.searched)

    @property
    def expansion(self) -> int:
        """The `degree=` that expanded the formula; 0 if none did."""
        return max(column.generated for column in self.columns)

    @property
    def title(self) -> str:
        return self.formula.strip() + (f", degree={self.expansion}" if self.expansion else "")

    @property
    def expressions(self) -> tuple[Expression, ...]:
        """The atoms and factors of the right-hand side."""
        return *self.atoms, *(factor.expression for factor in self.factors)

    @property
    def in_factors(self) -> set[str]:
        """The variables that categories are made from."""
        return {name for factor in self.factors for name in variables(factor.expression)}

    @property
    def in_weights(self) -> set[str]:
        """The variables that the weights and any uncertainties are worked out from."""
        rules = self.weights, *((self.sigma.y, self.sigma.x) if self.sigma else ())
        return {name for rule in rules if rule for name in variables(rule)}

    @property
    def sigma_carries_over(self) -> bool:
        """Whether the rows of another table can be given any stated uncertainties, as weights."""
        return not self.sigma or (self.sigma.is_plain and self.sigma.y is not None)

    def variables_in_product(self, levels: Cell, monomial: Monomial) -> tuple[str, ...]:
        parts = [self.factors[factor].expression for factor, _ in levels]
        parts += [self.atoms[atom] for atom, _ in monomial]
        return tuple(dict.fromkeys(name for part in parts for name in variables(part)))

    def with_quantity(self, quantity: Expression) -> "Spec":
        """Put what is inside a transform in the response's place, with a label that no name has."""
        return replace(self, response=quantity, response_label="\0")

    def variables_in(self, column: Column) -> tuple[str, ...]:
        parts = [self.atoms[atom] for monomial, _ in column.polynomial for atom, _ in monomial]
        parts += [self.factors[contrast.factor].expression for contrast in column.contrasts]
        return tuple(dict.fromkeys(name for part in parts for name in variables(part)))

    @cached_property
    def predictors(self) -> tuple[Input, ...]:
        """The inputs of the right-hand side."""
        names = {name for expression in self.expressions for name in variables(expression)}
        return tuple(column for column in self.inputs if column.name in names)

    @cached_property
    def regressors(self) -> tuple[Input, ...]:
        """The predictors, less those that only the offset reads."""
        atoms = (atom for k, atom in enumerate(self.atoms) if k != self.offset)
        expressions = (*atoms, *(factor.expression for factor in self.factors))
        names = {name for expression in expressions for name in variables(expression)}
        return tuple(column for column in self.predictors if column.name in names)

    @cached_property
    def stepped(self) -> frozenset[str]:
        factors = [factor.expression for factor in self.factors]
        return stepped(filter(None, [*self.atoms, self.response, self.weights]), factors)


def label_number(level: Level) -> float | None:
    """Return the number that a text label such as "007" or "3.10" is written as, if it is one."""
    plain = isinstance(level, str) and re.fullmatch(r"[-+]?[0-9]+([.,][0-9]+)?", level)
    return float(plain[0].replace(",", ".")) if plain else None


def stepped(numbers: Iterable[Expression], factors: Iterable[Expression]) -> frozenset[str]:
    """Return the columns at which a model jumps, so that their last digit can matter."""
    parts = [node for number in numbers for node in walk(number)]
    steps: list[Expression] = [n for n in parts if isinstance(n, Call) and n.function in _STEPS]
    steps += [n for n in parts if isinstance(n, Spline) and not n.degree]
    return frozenset(name for step in (*steps, *factors) for name in variables(step))
