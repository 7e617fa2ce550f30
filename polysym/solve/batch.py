"""Least squares for many groups and responses at once.

The steps are a single fit's: Newton products on each group's own nodes, their Gram matrix, its
factor, and refinement until the same error bound is met. LAPACK and statsmodels take one matrix a
call, which costs more than a small fit's arithmetic, so here every array ends in the axes of group
and response. A fit that would need more, such as a mixed basis, is left unsettled.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import cycle, islice, starmap
from typing import Any, NamedTuple

import numpy as np

from polysym.algebra.wide import Wide, power_of_two_above, sliced_pairs
from polysym.basis.ladder import Ladder
from polysym.basis.layout import BasisLayout
from polysym.basis.working import Basis
from polysym.design.rows import Block, Rows
from polysym.solve.factor import MAX_GRAM_LOSS, column_norms
from polysym.solve.refinement import is_settled, is_tolerable
from polysym.solve.runs import GROUPS, Runs, by_group

OBSERVED = "observed"  # among a block's extras, by row and response, if any response is missing
MOST_PRODUCTS = 40  # with more, the arithmetic of a fit outweighs its call
_PLACES = 0, 1, -1, 0.5, -0.5, 0.75, -0.75, 0.25  # of nodes: 1 is the end farther from the mean
_GAINS = 1.0, 2.0**-18, 0.0  # the rounding of residuals at each depth, as a share of doubles'
_PERFECT = 1e-26  # of the squares: with less left, a fit alone tells zeros from noise
_DISTINCT = 1e5  # products that lose less are surely independent


@dataclass(frozen=True)
class BatchBasis:
    """Each group's working columns, and what is first taken off its responses."""

    layout: BasisLayout
    used: Any  # the products that the model spans
    ladders: dict[int, Any]  # of each atom, with nodes that are arrays by group
    offsets: np.ndarray
    ranges: dict[int, np.ndarray]  # of each atom: its least and greatest values
    sizes: np.ndarray  # the rows, whichever responses they hold
    depth: int = 0  # how many slices of the fitted values are exact
    scales: Any = None  # for those, a power of two near each column's norm

    def products(self, runs: Runs, precise: bool = False) -> Any:
        own: Any = {}
        for atom, ladder in self.ladders.items():
            nodes: Any = (runs.by_row(node[runs.groups]) for node in ladder.nodes)
            own[atom] = Ladder(tuple(nodes))
        return Basis(self.layout, own).products(runs.piece, precise)

    def residuals(
        self, runs: Runs, products: np.ndarray, coefficients: Wide | None
    ) -> Iterator[tuple[Runs, np.ndarray]]:
        """Yield each stretch with its residuals, or its responses less the offsets. Gaps are 0."""
        offsets, terms = self.offsets[runs.groups], []
        if coefficients and self.depth:
            scales = self.scales[:, runs.groups]
            columns = self.products(runs, True)[self.used].over(runs.by_row(scales[..., 0].T).T)
            parts = sliced_pairs(columns, coefficients[:, runs.groups].over(1 / scales), self.depth)
            terms = [tuple(map(np.concatenate, zip(*pairs, strict=True))) for pairs in parts]
        elif coefficients:
            shifted = coefficients[:, runs.groups]
            shifted[0] += -offsets
            terms = [(products[self.used], shifted.high)]
        for own in runs.stretches():
            given: Any = own.piece.response
            left = given if self.depth else given - own.by_row(offsets[own.places])
            for level, (columns, amounts) in enumerate(terms):
                part = own.combined(columns[:, own.rows], amounts[:, own.places])
                if level == 0 and self.depth > 1:  # a response near 0 has bits below the result's
                    left = given - part
                    lost = given - (left + part)
                else:
                    left = np.subtract(left, part, out=part)
            left = left + lost if self.depth > 1 else left
            observed = own.piece.extras.get(OBSERVED)
            yield own, left if observed is None else np.where(observed, left, 0.0)

    def in_columns(self) -> Wide:
        """Return each group's map from its working coefficients to the user's."""
        layout = self.layout
        mapped = Wide(np.zeros((len(layout.columns), len(layout.products), len(self.offsets))))
        for k, powers in enumerate(Basis(layout, self.ladders).changed(Ladder.rungs_in_powers)):
            for place, value in powers.items():
                for j, amount in layout.inverse[place].items():
                    mapped[j, k] += Wide.of([amount]) * (1.0 if value == 1 else value)
        return mapped[:, self.used]


class Solved(NamedTuple):
    basis: BatchBasis
    settled: np.ndarray  # where this is false, nothing else is to be trusted
    coefficients: Wide  # of the working columns
    inverse: np.ndarray  # of the triangular factor
    of_products: np.ndarray  # the same, for a model that had all its lower terms
    rows: np.ndarray  # the user's coefficients, from those of the orthonormal basis
    estimates: np.ndarray
    nobs: np.ndarray
    log_weight_sum: np.ndarray
    ssr: np.ndarray
    ess: np.ndarray

    def fitted(self, piece: Block) -> np.ndarray:
        """Return the fitted values of rows that are sorted by group, by response."""
        runs = Runs(replace(piece, response=np.zeros((piece.size, self.settled.shape[1]))))
        found = self.basis.residuals(runs, self.basis.products(runs), self.coefficients)
        return -np.vstack([left for _, left in found]).T

    def leverage(self, runs: Runs, products: np.ndarray) -> np.ndarray:
        """Return what a row of weight 1 would have, by row and response."""
        axes = self.inverse[:, :, runs.groups].swapaxes(0, 1)
        return reduce(np.add, (runs.combined(products[self.basis.used], own) ** 2 for own in axes))


def can_batch(layout: BasisLayout) -> bool:
    """Whether the model is unchanged by shifts, or else is a plain choice among the products."""
    plain = layout.has_constant if layout.complete else all(len(c) == 1 for c in layout.columns)
    return plain and not layout.aliased and len(layout.products) <= MOST_PRODUCTS


def solve_batch(layout: BasisLayout, rows: Rows, count: int, for_residuals: bool) -> Solved:
    """Fit `count` groups. `for_residuals`, even a large coefficient is held to a small error."""
    basis, size = _basis(layout, rows, count), len(layout.products)
    width = size * size // 2 + 1
    sums, pairs = by_group(rows, count, width, partial(_sums, basis, None), np.add, np.add)
    gram, (nobs, log_weight_sum) = np.empty((size, size, *pairs.shape[1:])), pairs[-2:]
    gram[np.tril_indices(size)] = gram[np.tril_indices(size)[::-1]] = pairs[:-2]
    inverse, norms, loss = _inverse_factor(gram[basis.used][:, basis.used])
    # Dependent products may mean an implicit constant, or powers of a two-valued column.
    of_products, _, whole_loss = (inverse, 0, 0) if layout.complete else _inverse_factor(gram)
    distinct = whole_loss < _DISTINCT
    waiting = (loss <= MAX_GRAM_LOSS) & distinct & (nobs > len(norms)) & _is_moderate(sums[-1])
    exact = basis.in_columns()
    mapped = exact.high[..., None]
    orthonormal = np.einsum("ij...,jk...->ik...", mapped, inverse)
    units, settled, signal = (
        column_norms(orthonormal.swapaxes(0, 1)),
        np.zeros_like(waiting),
        sums[-1].copy(),
    )
    waiting &= _is_moderate(units**2).all(axis=0)
    offsets, scales = np.eye(len(norms), 1)[..., None] * basis.offsets, power_of_two_above(norms, 2)
    coefficients, explained, ssr = Wide(offsets), np.zeros(1), np.zeros(1)
    depths = [0, 1, 2]  # of the passes that may follow the first
    for number in range(4):
        effects = np.einsum("i...,ij...->j...", np.where(waiting, sums[:-1], 0.0), inverse)
        step = times(inverse, effects)
        coefficients, explained = coefficients + step, explained + effects
        ssr = np.where(waiting, sums[-1] - column_norms(effects) ** 2, ssr)
        sigma, whole = np.sqrt(ssr / (nobs - len(norms))), coefficients.high
        estimates, gross = times(mapped, whole), times(abs(mapped), abs(whole))
        sizes = scales * whole if basis.depth else norms * (whole - offsets + coefficients.low)
        least = 0.0 if for_residuals else ((abs(estimates) - 1e-14 * gross) / units).min(axis=0)
        varying, moved = _GAINS[basis.depth] * column_norms(sizes), column_norms(norms * step)
        met, can_settle = is_settled(least, varying, moved, [loss] * 2, sums[-1], ssr, sigma)
        settled |= waiting & met
        if not (depths and (waiting := waiting & ~settled).any()):
            break
        if not number and can_settle[waiting].mean() < 0.8:
            depths.remove(0)
        basis = replace(basis, depth=depths.pop(0), scales=scales)
        groups, responses = waiting.any(axis=1), waiting.any(axis=0)
        some = np.flatnonzero(responses | (responses.mean() > 0.5))  # a copy costs half a pass
        own = replace(basis, offsets=basis.offsets[:, some]), coefficients[..., some]
        unsettled = rows.map(partial(_narrowed, groups, some))
        sums[..., some] = by_group(unsettled, count, width, partial(_sums, *own), np.add)[0]
    cancel = settled & ~is_tolerable(gross, abs(estimates), sigma * units).all(axis=0)
    fits = np.nonzero(cancel)
    terms = (exact[:, k, fits[0]] * coefficients[k][fits] for k in range(len(norms)))
    estimates[:, cancel] = reduce(operator.add, terms).high
    settled &= ssr > _PERFECT * (signal + (norms[0] * basis.offsets) ** 2)
    ess = column_norms(explained[int(layout.has_constant) :]) ** 2
    found = inverse, of_products, orthonormal, estimates, nobs, log_weight_sum, ssr, ess
    return Solved(basis, settled, coefficients, *found)


def _basis(layout: BasisLayout, rows: Rows, count: int) -> BatchBasis:
    """Place nodes by each group's mean and ends. Sorting a sample of each would cost too much."""
    atoms = list(layout.heights)
    sums, ends, first = by_group(rows, count, 8, partial(_extent, atoms), np.add, np.fmax, np.fmax)
    ends[::2] *= -1
    ladders, ranges = {}, {}
    for k, atom in enumerate(atoms):
        mean, ranges[atom] = sums[k + 1, :, 0] / sums[0, :, 0], ends[2 * k : 2 * k + 2]
        down, up = ranges[atom][..., 0] - mean
        far, near = np.where(up > -down, [up, down], [down, up])
        places = islice(cycle(_PLACES), layout.heights[atom])
        nodes = ((mean + abs(t) * (far if t > 0 else near)) * layout.complete for t in places)
        ladders[atom] = Ladder(tuple(nodes))
    used = slice(None) if layout.complete else sorted(min(column) for column in layout.columns)
    offsets = np.nan_to_num(first[0]) * layout.has_constant
    return BatchBasis(layout, used, ladders, offsets, ranges, sums[-1])


def _extent(atoms: list[int], runs: Runs) -> list[np.ndarray]:
    """Return the weight, the atoms' sums and the count; their ends; the first row's responses."""
    piece, values = runs.piece, [runs.piece.atoms[atom] for atom in atoms]
    assert piece.response is not None
    ends = [np.maximum.reduceat(own, runs.starts) for x in values for own in (-x, x)]
    sums = runs.products(weighted(piece, np.array([np.ones(piece.size), *values])))
    sums, first = np.vstack([sums, runs.sizes[None, :, None]]), piece.response[runs.starts][None]
    return [sums, np.reshape(ends, (-1, len(runs.starts), 1)), first]


def _sums(basis: BatchBasis, coefficients: Any, runs: Runs) -> list[np.ndarray]:
    """Return the residuals' inner products with the columns and themselves, as `gradient` does.

    The first pass adds the Gram matrix's lower half, the count and the sum of the log weights.
    """
    piece, products = runs.piece, basis.products(runs)
    heavy = weighted(piece, products)

    def of_stretch(own: Runs, left: np.ndarray) -> tuple[Runs, Any]:
        slopes = own.products(heavy[basis.used, own.rows], left)
        return own, [*slopes, *own.products(heavy[:1, own.rows], np.square(left, left))]

    sums = runs.summed(starmap(of_stretch, basis.residuals(runs, products, coefficients)))
    if coefficients:
        return [sums]
    logs = np.zeros(piece.size) if piece.weights is None else np.log(piece.weights)
    pairs = (heavy[: k + 1] * products[k] if k else heavy[:1] for k in range(len(products)))
    observed = piece.extras[OBSERVED].astype(float) if OBSERVED in piece.extras else None
    totals = [runs.products(own, observed) for own in (*pairs, products[:1], logs[None])]
    return [sums, np.concatenate(totals)]


def weighted(piece: Block, columns: np.ndarray) -> np.ndarray:
    return columns if piece.weights is None else columns * piece.weights


def _narrowed(groups: np.ndarray, responses: np.ndarray, block: Block) -> Block:
    if not groups.all():
        block = block.take(np.flatnonzero(groups[block.extras[GROUPS]]))
    assert block.response is not None
    if len(responses) == block.response.shape[1]:
        return block
    extras = {key: v.take(responses, 1) if v.ndim == 2 else v for key, v in block.extras.items()}
    return replace(block, response=block.response.take(responses, 1), extras=extras)


def _inverse_factor(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the inverse of the Cholesky factor, the columns' norms, and the loss. NaN if none."""
    inverse, norms = np.zeros_like(gram), np.sqrt(np.einsum("ii...->i...", gram))
    for k in range(len(gram)):
        above = np.einsum("i...,ij...->j...", gram[:k, k], inverse[:k, :k])
        inverse[k, k] = 1 / np.sqrt(gram[k, k] - np.einsum("i...,i...->...", above, above))
        inverse[:k, k] = -times(inverse[:k, :k], above) * inverse[k, k]
    loss = column_norms(norms[:, None] * inverse).max(axis=0)
    return inverse, norms, np.where(_is_moderate(norms**2).all(axis=0), loss, np.nan)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij...,j...->i...", matrices, vectors)


def _is_moderate(squares: np.ndarray) -> np.ndarray:
    return (squares > 1e-180) & (squares < 1e180)
