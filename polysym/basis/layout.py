"""Which products a model's columns are built from. This depends on the formula alone.

A *product* is a monomial times some indicators of non-reference levels. The layout lists the
products in the user's columns and all that divide them, because shifting x brings in the lower
powers. Writing every contrast in these indicators keeps the products independent, however the
user's terms were coded.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from polysym.algebra.elimination import Echelon, Vector, combination
from polysym.algebra.monomial import Monomial, degree, divisors
from polysym.algebra.sparse import Indicators
from polysym.errors import LimitError
from polysym.formula.spec import Column, Contrast

MAX_PRODUCTS = 10_000

Product = tuple[Indicators, Monomial]  # in a layout, level 0 never appears
CONSTANT: Product = ((), ())


class Split(NamedTuple):
    """Atoms that each level of a factor shifts in its own way."""

    factor: int
    levels: int
    atoms: frozenset[int]

    def within(self, level: int, item: Product) -> Product:
        """Multiply a product by a level's indicator."""
        return tuple(sorted((*item[0], (self.factor, level)))), item[1]

    def variants(self, item: Product) -> list[Product]:
        """Return a product within each level, if shifting its atoms brings those in."""
        if self.factor in dict(item[0]) or self.atoms.isdisjoint(dict(item[1])):
            return []
        return [self.within(level, item) for level in range(1, self.levels)]


class Recipe:
    """How to evaluate some products, each as an earlier one times a step along a ladder.

    The constant comes first, and every product comes after those that divide it.
    """

    def __init__(self, products: Sequence[Product]) -> None:
        positions = {item: position for position, item in enumerate(products)}
        # After the constant: the earlier product, the (atom, node) to multiply by, and indicators.
        self.steps: list[tuple[int, tuple[int, int] | None, Indicators]] = []
        for indicators, monomial in products[1:]:
            if monomial:
                atom, power = monomial[-1]
                parent = positions[indicators, _lowered(monomial, len(monomial) - 1)]
                self.steps.append((parent, (atom, power - 1), indicators))
            else:
                self.steps.append((0, None, indicators))
        self.atoms = {step[0] for _, step, _ in self.steps if step}
        self.factors = {factor for indicators, _ in products for factor, _ in indicators}


@dataclass(frozen=True, eq=False)
class BasisLayout:
    products: tuple[Product, ...]  # the constant first, then by degree
    positions: dict[Product, int]
    columns: tuple[Vector, ...]  # each of the user's columns, in products
    inverse: tuple[Vector, ...]  # by product: applied to a vector in the span, gives its columns
    # For a product that the model spans along with all its divisors: the degree at which it does.
    spanned_at: dict[int, int]
    degrees: tuple[int, ...]  # of the user's columns
    aliased: tuple[int, ...]  # columns that are dependent whatever the data, if there are any
    heights: dict[int, int]  # each atom's highest power
    split: Split | None

    @property
    def complete(self) -> bool:
        """Whether the model has all its lower terms, and so is unchanged by shifting an atom."""
        return len(self.spanned_at) == len(self.products)

    @property
    def has_constant(self) -> bool:
        return self.spanned_at.get(0) == 0

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.products)

    def in_columns(self, vectors: list[Vector]) -> list[Vector]:
        """Rewrite vectors in the span over the user's columns, which are often the products."""
        if all(list(own.values()) == [1] for own in self.inverse):
            place = [min(own) for own in self.inverse]
            if len(set(place)) == len(place):
                return [{place[k]: value for k, value in own.items()} for own in vectors]
        return [combination(self.inverse, own.items()) for own in vectors]


@lru_cache(maxsize=32)
def lay_out(columns: tuple[Column, ...], split: Split | None = None) -> BasisLayout:
    written = [in_products(column, lambda contrast: contrast.values[0]) for column in columns]
    used = [item for terms in written for item in terms]
    used += [variant for item in used for variant in split.variants(item)] if split else []
    products = sorted(_with_divisors(used), key=lambda item: degree(item[1]))
    positions = {item: position for position, item in enumerate(products)}
    vectors = [{positions[item]: value for item, value in terms.items()} for terms in written]
    degrees = tuple(column.degree for column in columns)
    inverse, spanned, aliased = _invert(vectors, len(products))

    spanned_at: dict[int, int] = {}
    heights: dict[int, int] = {}
    for position, (indicators, monomial) in enumerate(products):
        heights.update({atom: max(power, heights.get(atom, 0)) for atom, power in monomial})
        below = [positions[indicators, _lowered(monomial, k)] for k in range(len(monomial))]
        if position in spanned and all(other in spanned_at for other in below):
            needs = [degrees[j] for j in inverse[position]] + [spanned_at[other] for other in below]
            spanned_at[position] = max(needs)
    if split:
        spanned_at = _in_every_level(spanned_at, products, positions, split)
    return BasisLayout(
        tuple(products),
        positions,
        tuple(vectors),
        inverse,
        spanned_at,
        degrees,
        aliased,
        heights,
        split,
    )


def _in_every_level(
    spanned_at: dict[int, int], products: list[Product], positions: dict[Product, int], split: Split
) -> dict[int, int]:
    """A product that each level shifts in its own way is spanned only once every variant is."""
    found = {}
    for position in spanned_at:
        own = [position, *(positions[variant] for variant in split.variants(products[position]))]
        if all(other in spanned_at for other in own):
            found[position] = max(spanned_at[other] for other in own)
    return found


def _lowered(monomial: Monomial, place: int) -> Monomial:
    """Divide a monomial by the atom at one of its places."""
    atom, power = monomial[place]
    kept = ((atom, power - 1),) if power > 1 else ()
    return monomial[:place] + kept + monomial[place + 1 :]


def in_products(column: Column, baseline: Callable[[Contrast], float]) -> dict[Product, Fraction]:
    """Write each of a column's contrasts as its `baseline` plus a step for each other level."""
    terms = {}
    for parts in product(*(_in_indicators(c, baseline(c)) for c in column.contrasts)):
        indicators = tuple(pair for pairs, _ in parts for pair in pairs)
        amount = prod(value for _, value in parts)
        for monomial, value in column.polynomial:
            terms[indicators, monomial] = amount * value
    return terms


def _in_indicators(contrast: Contrast, base: float) -> list[tuple[Indicators, Fraction]]:
    steps: list[tuple[Indicators, Fraction]] = [
        (((contrast.factor, level),), Fraction(value) - Fraction(base))
        for level, value in enumerate(contrast.values)
        if value != base
    ]
    return [((), Fraction(base)), *steps] if base else steps


def _with_divisors(used: list[Product]) -> list[Product]:
    products = {CONSTANT: None}
    for indicators, monomial in dict.fromkeys(used):
        count = prod(power + 1 for _, power in monomial)
        if count <= MAX_PRODUCTS:
            products.update({(indicators, divisor): None for divisor in divisors(monomial)})
        if (count := max(count, len(products))) > MAX_PRODUCTS:
            raise LimitError(
                f"With the lower terms that they imply, this model's terms number {count:,} or "
                f"more, and the limit is {MAX_PRODUCTS:,}. Multiply fewer variables in one term, "
                "or make their product a column of the table."
            )
    return list(products)


def _invert(
    vectors: list[Vector], height: int
) -> tuple[tuple[Vector, ...], set[int], tuple[int, ...]]:
    """Return a left inverse, the products in the span, and the first dependent columns."""
    # Column j is tagged with an entry at -1 - j, which records how each result was made.
    echelon = Echelon(lambda index, _: index)
    aliased: tuple[int, ...] = ()
    for j, vector in enumerate(vectors):
        left = echelon.reduce({**vector, -1 - j: Fraction(1)})
        if max(left) >= 0:
            echelon.add(left)
        elif not aliased:
            aliased = tuple(sorted(-1 - tag for tag in left))
    rests = [echelon.reduce({position: Fraction(1)}) for position in range(height)]
    inverse = tuple({-1 - i: -value for i, value in rest.items() if i < 0} for rest in rests)
    return inverse, {position for position, rest in enumerate(rests) if max(rest) < 0}, aliased
