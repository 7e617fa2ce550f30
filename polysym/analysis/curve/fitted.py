"""The fit as a function of one variable, with the others held.

Each product of the working basis is a *moving* part, which depends on x, times a part that is
held. Folding the held parts into the coefficients leaves a few *terms* in x, still made of ladder
rungs, so values and derivatives are as accurate as the fit's own. Every answer is a combination of
the terms, and its standard error is the norm of the same combination of `loadings`'s rows.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from polysym.algebra.expression import (
    Call,
    Expression,
    Spline,
    UserCall,
    Variable,
    substituted,
    variables,
    walk,
)
from polysym.algebra.wide import Wide, rounded
from polysym.analysis.calculus.numerical import OverRange
from polysym.analysis.calculus.taylor import codes_or_nan, product_series, with_offset
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.reference_grid import (
    Held,
    Settings,
    constants,
    fitted_range,
    grid_block,
    predictor,
)
from polysym.basis.ladder import Ladder
from polysym.basis.layout import Product, Recipe
from polysym.design.rows import Block
from polysym.errors import DataError
from polysym.formula.evaluate import evaluate

EPS = float(np.finfo(float).eps)
TINY = 1e-150  # the squares of smaller numbers underflow
_CHUNK = 8192

T = TypeVar("T")


class FittedCurve:
    """The curve. `x` is always an array of encoded values, and `order` that of a derivative."""

    averaged: tuple[str, ...] = ()  # the predictors that keep each fitted row's own value
    shift: float | None = None  # from the weighted average absorbed effect to the plain one
    reach = math.inf  # how far beyond the data to search, as a multiple of their range

    def __init__(self, support: Support, variable: str, settings: Settings) -> None:
        self.support, self._settings, held = support, settings, constants(settings)
        # The components of a mixture that make up the rest, each as an expression in x.
        self.following = {n: e for n, e in settings.items() if isinstance(e, Expression)}
        solution, products, amounts = with_offset(support.solution)
        if self.following:  # written into the model, their slopes follow by the chain rule
            swap: Any = {Variable(name): line for name, line in self.following.items()}.get
            atoms = tuple(substituted(atom, swap) for atom in solution.spec.atoms)
            weights = solution.spec.weights and substituted(solution.spec.weights, swap)
            solution = replace(solution, spec=replace(solution.spec, atoms=atoms, weights=weights))
        spec, basis = solution.spec, solution.basis
        self.solution, self.variable, self.held = solution, variable, held
        self.column = predictor(spec, variable)
        self.low, self.high = solution.survey.ranges[variable]  # over all groups
        self.span = self.high - self.low or abs(self.high) or 1.0
        self._numerical = OverRange(spec, variable, held, self.low, self.high)
        self.atoms = [i for i in basis.ladders if self._moves(spec.atoms[i])]
        self.factors = [i for i, f in enumerate(spec.factors) if self._moves(f.expression)]
        self.found: dict[Any, Any] = {}  # by the searches that are `remembered`

        factored = _factored(products, tuple(self.factors), tuple(self.atoms))
        self.products, self._recipe, term = factored.moving, factored.recipe, factored.term
        self._partners = factored.partners
        folding = np.zeros((len(self.products), len(term)))
        self._folding: Any = Wide(folding) if basis.precise else folding
        self._folding[term, range(len(term))] = self._held_parts(factored.held)[factored.rest]
        self.coefficients = self._folding @ (amounts if basis.precise else amounts.high)

    def _held_parts(self, recipe: Recipe) -> Any:
        """Evaluate the products of the working basis that do not move."""
        row = {name: np.array([value]) for name, value in self.held.items()}
        return self._series(recipe, row, 0)[0][:, 0]

    def held_values(self, parts: Sequence[Product]) -> list[Fraction]:
        """Evaluate products of plain powers that do not move, exactly."""
        spec, inputs = self.solution.spec, self.inputs(np.array([self.low]))
        values = [Fraction(evaluate(atom, inputs, spec)[0]) for atom in spec.atoms]
        codes = [codes_or_nan(spec, i, inputs, 1)[0] for i in range(len(spec.factors))]
        return [
            Fraction(all(codes[factor] == level for factor, level in flags))
            * math.prod(values[atom] ** power for atom, power in monomial)
            for flags, monomial in parts
        ]

    @property
    def fixed(self) -> Held:
        """The held values that are the same for every row."""
        return {name: value for name, value in self.held.items() if name not in self.averaged}

    @cached_property
    def moderators(self) -> set[str]:
        """The other predictors that share a term with x, and so alter the curve's shape."""
        names = {name for expression in self.expressions for name in variables(expression)}
        for rest in self._partners:
            names.update(self.solution.spec.variables_in_product(*rest))
        for mixture in self.support.mixtures if self.following else ():
            names.update(mixture.components)
        return names - {self.variable}

    @cached_property
    def expressions(self) -> list[Expression]:
        """The atoms and factors that move with x."""
        spec = self.solution.spec
        return [
            *(spec.atoms[i] for i in self.atoms),
            *(spec.factors[i].expression for i in self.factors),
        ]

    @cached_property
    def parts(self) -> list[Expression]:
        return [part for expression in self.expressions for part in walk(expression)]

    def calls(self, functions: Collection[str]) -> bool:
        return any(isinstance(part, Call) and part.function in functions for part in self.parts)

    @cached_property
    def degree(self) -> int | None:
        """The degree in x, or None if the curve is not a polynomial in x itself."""
        return len(self.products) - 1 if self.expressions == [Variable(self.variable)] else None

    @cached_property
    def loadings(self) -> Any:
        """For each term, how it varies with independent standard errors shared by all curves."""
        return self._folded(self.solution.covariance_root)

    def inputs(self, x: np.ndarray) -> dict[str, np.ndarray]:
        held = {name: np.broadcast_to(value, x.shape) for name, value in self.held.items()}
        return {**held, self.variable: x}

    def ladder(self, atom: int) -> Ladder:
        """Return an atom's ladder at the held levels. Its nodes lie where this curve's data do."""
        basis, level = self.solution.basis, 0
        if split := basis.layout.split:
            inputs = self.inputs(np.array([self.low]))
            level = int(codes_or_nan(self.solution.spec, split.factor, inputs, 1)[0])
        return basis.ladders[atom].of_level(level)

    @cached_property
    def local_range(self) -> tuple[float, float]:
        """The range of x, narrowed to the surroundings of the held group if groups lie apart."""
        spec, split = self.solution.spec, self.solution.basis.layout.split
        for atom in split.atoms if split else ():
            if spec.atoms[atom] == Variable(self.variable):
                ladder = self.ladder(atom)
                reach = 4 / ladder.scale  # rungs grow by about a quarter of the range at each step
                low, high = min(ladder.nodes) - reach, max(ladder.nodes) + reach
                return max(low, self.low), min(high, self.high)
        return self.low, self.high

    @cached_property
    def data_range(self) -> tuple[float, float]:
        """The range of x that is this curve's own."""
        return fitted_range(self.support, self._settings, self.variable)

    @cached_property
    def covered(self) -> tuple[float, float] | None:
        """The stretch of x over which the data show this curve's shape, if there is one.

        A shape that no other number alters is shown by all its group's rows, wherever those numbers
        are held. Any other is shown only where the curve is inside the data.
        """
        support, name = self.support, self.variable
        if any(name in mixture.components for mixture in support.mixtures) and not self.following:
            return None
        partners = self._partners
        by_numbers = bool(self.following) or any(monomial for _, monomial in partners)
        by_numbers |= any(variables(e) != (name,) for e in self.expressions)
        # A model saved without its groups' ranges has only leverage to tell them by.
        unknown = any(flags for flags, _ in partners) and not support.groups
        if not (by_numbers or unknown):
            return self.data_range
        x = np.linspace(*self.data_range, 257)
        for _ in range(4):  # each time, look closer at both ends
            inside = np.flatnonzero(~self.outside(x))
            if not len(inside):
                return None
            first, last = inside[[0, -1]]
            low, high = x[[first, last]].tolist()
            before, after = x.take([first - 1, last + 1], mode="clip")
            x = np.append(np.linspace(before, low, 257), np.linspace(high, after, 257))
        return (low, high) if low < high else None

    def outside(self, x: np.ndarray) -> np.ndarray:
        """Flag the x's at which the curve is outside the data. A missing one is not."""
        known = ~np.isnan(x)
        with np.errstate(all="ignore"):
            try:
                return self.support.outside(self._block(np.where(known, x, self.low))) & known
            except DataError:  # far out, a category made from x has a level that was never fitted
                near = (self.low <= x) & (x <= self.high)
                if near.all():
                    return near
                return np.where(near, self.outside(np.where(near, x, self.low)), known)

    def snapped(self, roots: np.ndarray) -> np.ndarray:
        """Put a root that only rounding keeps from an end of the data on that end."""
        for end in self.data_range:
            near = np.abs(roots - end) <= 1e-12 * self.span + 4 * EPS * abs(end)
            roots = np.where(near, end, roots)
        return roots

    def _block(self, x: np.ndarray) -> Block:
        return grid_block(self.support.solution, self._settings, {self.variable: x})

    def terms(self, x: np.ndarray, order: int = 0) -> Any:
        """Return the terms' derivatives, with a row for each x."""
        series = self._series(self._recipe, self.inputs(x), order)[order].T
        return series * float(math.factorial(order)) if order > 1 else series

    def _series(self, recipe: Recipe, inputs: Mapping[str, np.ndarray], order: int) -> list[Any]:
        along = {self.variable: 1.0}
        return product_series(self.solution, recipe, inputs, along, order, self._numerical)

    def values(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        return self._each(x, order, self._value)

    def moments(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """Return the values and their variances, as two rows."""

        def both(terms: Any) -> np.ndarray:
            variances = _squares(terms, self._fewest)
            if self.solution.equalities:
                variances[variances <= self.least_error(terms) ** 2] = 0.0
            return np.array([self._value(terms), variances])

        return self._each(x, order, both)

    def least_error(self, terms: Any) -> np.ndarray:
        """Return the standard errors below which combinations of the terms count as fixed."""
        return 10 * np.sqrt(_squares(terms, self._rounding))

    def noise(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """Return how far rounding the responses to doubles can move a value.

        Anything smaller has no sign. That is what tells a double root from two close ones, a
        vanishing leading coefficient from a small one, and a flat curve from a gentle one.
        """
        sizes = 8 * EPS * np.abs(rounded(self.coefficients))
        sizes *= EPS if self.solution.basis.precise else 1

        def bound(terms: Any) -> np.ndarray:
            return np.sqrt(_squares(terms, self._rounding)) + np.abs(rounded(terms)) @ sizes + TINY

        noise = self._each(x, order, bound)
        if order and any(isinstance(part, Spline | UserCall) for part in self.parts):
            # Such a derivative errs by a share of its largest value, even where it is near zero.
            everywhere = self._each(np.linspace(self.low, self.high, 33), order, bound)
            noise += 100 * np.nanmedian(everywhere)
        return noise

    @cached_property
    def _fewest(self) -> Any:
        """`loadings` with no more columns than it needs."""
        spread = self.loadings
        if isinstance(spread, Wide) or spread.shape[1] <= len(spread):
            return spread
        return np.transpose(np.linalg.qr(spread.T, mode="r"))

    @cached_property
    def _rounding(self) -> Any:
        solution = self.solution
        if solution.inference is None:
            with np.errstate(all="ignore"):
                terms = np.abs(rounded(self.terms(np.linspace(self.low, self.high, 65))))
            sizes = np.where(np.isfinite(terms), terms, 0).max(axis=0)
            largest = max(map(abs, solution.survey.response_range))
            return np.diag(1e-13 * largest / np.where(sizes, sizes, np.inf))
        size, left = (
            math.hypot(*solution.effects),
            math.sqrt(np.nan_to_num(solution.scale) * solution.df_resid),
        )
        # What a perfect fit leaves over is the rounding of however the responses were computed.
        error = 4 * (EPS * size + (left if left <= 1e-13 * size else 0.0))
        return self._folded(solution.inference.inverse * error)

    def _value(self, terms: Any) -> np.ndarray:
        return rounded(terms @ self.coefficients)

    def _each(self, x: np.ndarray, order: int, compute: Callable[[Any], np.ndarray]) -> np.ndarray:
        chunks = (x[first : first + _CHUNK] for first in range(0, len(x), _CHUNK))
        with np.errstate(all="ignore"):
            if not len(x):
                return compute(self.terms(np.array([self.low]), order))[..., :0]
            return np.concatenate([compute(self.terms(part, order)) for part in chunks], axis=-1)

    def _folded(self, working: np.ndarray) -> Any:
        basis = self.solution.basis  # an offset comes last, and has no error
        return basis.mixed(self._folding[:, : len(basis.layout.products)]) @ working

    def _moves(self, expression: Expression) -> bool:
        return self.variable in variables(expression)

    def split(self, item: Product) -> tuple[Product, Product]:
        """Return a product's moving part and the rest."""
        return _split(item, self.factors, self.atoms)


def _split(
    item: Product, factors: Collection[int], atoms: Collection[int]
) -> tuple[Product, Product]:
    flags, monomial = item
    moving, rest = (
        (
            tuple(pair for pair in flags if (pair[0] in factors) == wanted),
            tuple(pair for pair in monomial if (pair[0] in atoms) == wanted),
        )
        for wanted in (True, False)
    )
    return moving, rest


class _Factored(NamedTuple):
    moving: list[Product]  # the moving parts that differ
    recipe: Recipe  # of those
    held: Recipe  # of the held parts that differ
    term: list[int]  # the place of each product's moving part
    rest: list[int]  # and of its held part
    partners: set[Product]  # the held parts that multiply something that moves


@lru_cache(maxsize=4)  # the curves of many groups share one
def _factored(
    products: tuple[Product, ...], factors: tuple[int, ...], atoms: tuple[int, ...]
) -> _Factored:
    moving: dict[Product, int] = {}
    rests: dict[Product, int] = {}
    parts = [_split(item, factors, atoms) for item in products]
    term = [moving.setdefault(own, len(moving)) for own, _ in parts]
    rest = [rests.setdefault(other, len(rests)) for _, other in parts]
    partners = {other for own, other in parts if any(own)}
    return _Factored(list(moving), Recipe(list(moving)), Recipe(list(rests)), term, rest, partners)


def remembered(search: Callable[..., T]) -> Callable[..., T]:
    """Keep what a search along a curve finds, for as long as the curve lives."""

    @wraps(search)
    def recall(curve: FittedCurve, *options: Any) -> T:
        if (key := (search.__name__, options)) not in curve.found:
            curve.found[key] = search(curve, *options)
        return curve.found[key]

    return recall


def _squares(terms: Any, matrix: Any) -> np.ndarray:
    columns = rounded(terms @ matrix).T if isinstance(terms, Wide) else matrix.T @ terms.T
    return np.einsum("ij,ij->j", columns, columns)
