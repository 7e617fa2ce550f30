"""The working basis: well-conditioned columns that span exactly the user's model.

It is built in three steps, of which most fits need only the first.

1. *Products*: each of the layout's products, with ladder rungs in place of powers. Groups on
   distant ranges have a ladder each.
2. *Restriction*: a model that lacks lower terms keeps only exact combinations of them.
3. *Mixing*: where columns are still nearly dependent (correlated variables), each has
   multiples of the earlier ones taken off.

Columns are ordered by degree, so leading columns span the lower-degree models, and the first is
the constant 1 if the model spans it. Their norms are arbitrary. Arrays of basis values have a
row for each basis column and a column for each row of data.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from polysym.algebra import wide
from polysym.algebra.elimination import (
    Echelon,
    Vector,
    add_multiple,
    combination,
    dense,
    scaled_rows,
    widened,
)
from polysym.algebra.wide import Wide
from polysym.basis.ladder import GroupLadders, Ladder, fit_ladder
from polysym.basis.layout import BasisLayout, Indicators, Recipe
from polysym.design.rows import Block

ExactMatrix = list[list[Fraction]]


@dataclass(frozen=True, eq=False)
class Basis:
    layout: BasisLayout
    ladders: dict[int, Ladder | GroupLadders]  # by atom
    restriction: tuple[Vector, ...] | None = None  # each column in products; None keeps them all
    mixing: Wide | None = None  # unit upper triangular
    precise: bool = False  # whether `mix` cancels too many digits for doubles

    @property
    def size(self) -> int:
        return len(self.layout.products if self.restriction is None else self.restriction)

    @cached_property
    def stages(self) -> list[Wide]:
        """The restriction and the mixing, where there are any, as matrices."""
        stages = [] if self.mixing is None else [self.mixing]
        if self.restriction is not None:
            stages.insert(0, widened(self.restriction, len(self.layout.products)))
        return stages

    @cached_property
    def mix(self) -> Wide | None:
        """The working columns as combinations of the products; None if they are the products."""
        return reduce(operator.matmul, self.stages) if self.stages else None

    def products(self, block: Block, precise: bool = False, out: Any = None) -> Any:
        """Evaluate the products, as doubles or as a `Wide`."""
        return self.series(block, self.layout.recipe, precise, {}, 0, out)[0]

    def series(
        self,
        block: Block,
        recipe: Recipe,
        precise: bool,
        rates: Mapping[int, list[np.ndarray]],
        order: int,
        out: Any = None,
    ) -> list[Any]:
        """Evaluate some products, then each of their Taylor coefficients up to `order`.

        `rates` holds each atom's own coefficients after its value; those left off are zero.
        Multiplying series applies the product and chain rules at any order.
        """
        arithmetic: Any = wide if precise else np
        shape = len(recipe.steps) + 1, block.size
        out = arithmetic.empty(shape) if out is None else out
        carried: Any = Wide if precise else np.asarray
        tables = [out, *(carried(np.zeros(shape)) for _ in range(order))]
        lengths = [1] * shape[0]  # of each product's series: a zero must not meet an infinite rate
        steps: dict[tuple[int, int], Any] = {}
        ladders = {i: self.ladders[i].for_rows(block.codes.__getitem__) for i in recipe.atoms}
        out[0] = 1.0
        for position, (parent, step, indicators) in enumerate(recipe.steps, 1):
            if step is None:
                out[position] = math.prod(block.codes[i] == level for i, level in indicators)
                continue
            nodes, scale = ladders[step[0]]
            if step not in steps or not parent:
                # A first rung is its own step, so it is written straight into place.
                into = None if parent else out[position]
                shifted = arithmetic.subtract(block.atoms[step[0]], nodes[step[1]], into)
                steps[step] = (
                    shifted if scale is None else arithmetic.multiply(shifted, scale, into)
                )
            if parent:
                arithmetic.multiply(out[parent], steps[step], out[position])
            if order:
                factor = [steps[step], *(r if scale is None else r * scale for r in rates[step[0]])]
                lengths[position] = min(lengths[parent] + len(factor) - 1, order + 1)
                for k in range(1, lengths[position]):
                    pairs = range(max(k + 1 - len(factor), 0), min(k + 1, lengths[parent]))
                    parts = (tables[i][parent] * factor[k - i] for i in pairs)
                    tables[k][position] = reduce(operator.add, parts)
        return tables

    def evaluate(self, block: Block, out: np.ndarray | None = None) -> np.ndarray:
        """Evaluate the working columns."""
        if self.mix is None:
            return self.products(block, out=out)
        if not self.precise:
            return combined(self.mix.high, self.products(block), out)
        return np.positive((self.mix.T @ self.products(block, True)).high, out=out)

    def mixed(self, rows: Any) -> Any:
        """Turn rows over the products into rows over the working columns, at their precision."""
        if self.mix is None:
            return rows
        return rows @ (self.mix if isinstance(rows, Wide) else self.mix.high)

    def on_products(self, coefficients: Wide) -> Wide:
        """Turn coefficients of the working columns into coefficients of the products."""
        # Stage by stage: a matrix times a vector keeps more digits than `mix` itself has.
        for stage in reversed(self.stages):
            coefficients = stage @ coefficients
        return coefficients

    def on_columns(self, coefficients: Wide) -> tuple[Fraction, ...]:
        """Turn coefficients of the working columns exactly into those of the user's columns."""
        unmixed = coefficients if self.mixing is None else self.mixing @ coefficients
        total = combination(self.exact_map, enumerate(unmixed.fractions()))
        return tuple(total.get(j, Fraction(0)) for j in range(len(self.layout.columns)))

    @cached_property
    def exact_map(self) -> list[Vector]:
        """Each working column, before mixing, in the user's columns."""
        in_powers = self.changed(Ladder.rungs_in_powers)
        if self.restriction is not None:
            in_powers = [combination(in_powers, column.items()) for column in self.restriction]
        return self.layout.in_columns(in_powers)

    @cached_property
    def rounded_map(self) -> tuple[np.ndarray, np.ndarray]:
        """`(rows, powers)`: user's coefficient j is `2**powers[j] * rows[j] @ working ones`."""
        return self.rounded_rows(self.exact_map, self.size)

    def rounded_rows(self, exact: list[Vector], height: int) -> tuple[np.ndarray, np.ndarray]:
        """Mix and round a map that has a vector for each working column, as `rounded_map` does."""
        columns, powers = scaled_rows(exact, height)
        if self.mixing is None:
            return dense(columns, height), powers
        return (widened(columns, height) @ self.mixing).high, powers

    @cached_property
    def columns_in_products(self) -> list[Vector]:
        """Each of the user's columns as an exact combination of the evaluated products."""
        in_rungs = self.changed(Ladder.powers_in_rungs)
        return [combination(in_rungs, column.items()) for column in self.layout.columns]

    def changed(self, table_of: Callable[[Ladder], ExactMatrix]) -> list[Vector]:
        """Apply to every product a change of basis that each ladder gives for its atom."""
        layout, split = self.layout, self.layout.split
        levels = range(split.levels if split else 1)
        tables = [{i: table_of(own.of_level(k)) for i, own in self.ladders.items()} for k in levels]
        if split is None:
            return _tensor_products(layout, lambda _: tables[0])
        vectors = _tensor_products(layout, lambda flags: tables[dict(flags).get(split.factor, 0)])
        # With no indicator, a product is level 0's everywhere, and each other level adds a step.
        place, items = layout.positions, layout.products
        for item, vector in zip(items, vectors, strict=True):
            first = dict(vector)
            for level, variant in enumerate(split.variants(item), 1):
                within = {place[split.within(level, items[k])]: v for k, v in first.items()}
                add_multiple(vector, Fraction(1), vectors[place[variant]])
                add_multiple(vector, Fraction(-1), within)
        return vectors


def combined(amounts: np.ndarray, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return `amounts.T @ values`, passing over the zeros of many groups' columns."""
    if wide.is_sparse(values):
        return np.positive((sparse.csr_array(values.T) @ amounts).T, out=out)
    return np.matmul(amounts.T, values, out=out)


def product_basis(layout: BasisLayout, sample: Block) -> Basis:
    """Start a basis from a sample of the rows."""
    top = max(layout.degrees)
    heights = layout.heights.items()
    return Basis(layout, {i: fit_ladder(sample.atoms[i], height, top) for i, height in heights})


def restricted(basis: Basis, norms: np.ndarray) -> Basis:
    """Cut a basis of products, with these norms on the data, down to the user's model."""
    layout = basis.layout
    sizes = [math.log2(norm) if norm else -1e9 for norm in norms]
    echelon = Echelon.by_size(sizes)
    # A product that the model spans is a better column than anything elimination would leave.
    offers = [(at, {position: Fraction(1)}) for position, at in layout.spanned_at.items()]
    offers += zip(layout.degrees, basis.columns_in_products, strict=True)
    for _, vector in sorted(offers, key=lambda offer: offer[0]):
        echelon.add(vector)
    return replace(basis, restriction=tuple(echelon.vectors))


def _tensor_products(
    layout: BasisLayout, tables: Callable[[Indicators], dict[int, ExactMatrix]]
) -> list[Vector]:
    """Multiply out each product, atom by atom, with the tables for its indicators."""
    vectors: list[Vector] = []
    for indicators, monomial in layout.products:
        if not monomial:
            vectors.append({len(vectors): Fraction(1)})
            continue
        atom, power = monomial[-1]
        vector, values = {}, tables(indicators)[atom][power]
        for position, amount in vectors[layout.positions[indicators, monomial[:-1]]].items():
            stem = layout.products[position][1]
            for k, value in enumerate(values):
                if value:
                    place = layout.positions[indicators, (*stem, (atom, k))] if k else position
                    vector[place] = value if amount == 1 else amount * value
        vectors.append(vector)
    return vectors
