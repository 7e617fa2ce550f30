"""The user's terms, standardised, as a small least-squares problem.

Standardising raw powers would subtract numbers that agree in most of their digits. Instead the
rows are reduced once, in the well-conditioned products, to a triangle whose first row holds the
means. Each term is an exact combination of the products, so dropping that row centres it without
cancellation, and the length of what is left gives its standard deviation.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse

from polysym.algebra.elimination import Vector, dense, scaled_rows, transposed
from polysym.basis.layout import lay_out
from polysym.basis.working import Basis, product_basis
from polysym.design.rows import Block, Design
from polysym.solve.factor import gram_matrix, response_centre
from polysym.solve.reduction import sweep, triangle_of, weighted_columns

# Each is what a column leaves, as a share of its length, once the earlier ones are taken off.
_SAFE_IN_GRAM = 1e-3  # squared, it leaves ten digits
_NOISE_IN_GRAM = 3e-7
_NOISE_IN_ROWS = 1e-13
_FRAIL = 1e-8  # a Gram matrix's smallest eigenvalue, when its diagonal is 1


@dataclass(frozen=True, eq=False)
class ScaledTerms:
    """The user's columns in the products: column j is `2**powers[j] * amounts[:, j]`."""

    basis: Basis
    offset: float  # taken off the response before it is summed
    amounts: np.ndarray
    powers: np.ndarray

    @cached_property
    def sparse_amounts(self) -> sparse.csc_array:
        return sparse.csc_array(self.amounts)


@dataclass(frozen=True, eq=False)
class Reduced:
    """A triangle that stands in for the weighted rows of `[products | response - offset]`."""

    root: np.ndarray  # a row for each product that the data can tell from the earlier ones
    effects: np.ndarray  # the response's column
    rest: float  # the sum of squares that no product explains
    noise: float  # the relative error of the root's columns


@dataclass(frozen=True, eq=False)
class Standardised:
    """The residual sum of squares of coefficients b is `rest + |target - matrix @ b|²`."""

    terms: ScaledTerms
    kept: np.ndarray  # which of the user's columns vary, and so have a coefficient in b
    multipliers: np.ndarray  # one over their standard deviations
    amounts: np.ndarray  # the standardised terms in the products
    level: float  # the intercept of the standardised model
    weight_sum: float
    product_means: np.ndarray
    root: np.ndarray  # takes the products' coefficients to the rows of `matrix`
    matrix: np.ndarray
    target: np.ndarray
    rest: float

    @property
    def tss(self) -> float:
        return self.rest + float(self.target @ self.target)

    def estimates(self, coefficients: list[Fraction]) -> Vector:
        """Turn coefficients of the standardised terms exactly into those of the user's."""
        powers = self.terms.powers.tolist()
        parts = zip(self.kept.tolist(), coefficients, self.multipliers.tolist(), strict=True)
        return {j: b * Fraction(by) / Fraction(2) ** powers[j] for j, b, by in parts if b}


def standardised(design: Design) -> Standardised:
    terms = terms_of(design)
    sums = gram_matrix(design, terms.basis, terms.offset)
    return standardise(terms, reduce_rows(design, terms, sums))


def terms_of(design: Design) -> ScaledTerms:
    basis = product_basis(lay_out(design.spec.columns), design.sample)
    columns = basis.columns_in_products
    rows, powers = scaled_rows(transposed(columns, basis.size), len(columns))
    return ScaledTerms(basis, response_centre(design), dense(rows, len(columns)).T, powers)


def reduce_sums(sums: np.ndarray) -> Reduced | None:
    """Factor a Gram matrix of `[products | response]`, unless it has lost what the rows say."""
    # A power of a two-valued variable adds a zero product.
    present = np.flatnonzero(sums.diagonal()[:-1])
    lengths = np.sqrt(sums.diagonal()[present])
    unit = sums[present][:, present] / np.outer(lengths, lengths)
    triangle, failed = linalg.lapack.dpotrf(unit)
    if failed or linalg.lapack.dpocon(triangle, 1.0)[0] < _FRAIL:
        return None
    root = np.zeros((len(present), len(sums) - 1))
    root[:, present] = triangle * lengths
    effects = linalg.blas.dtrsv(triangle, sums[present, -1] / lengths, trans=1)
    return Reduced(root, effects, max(float(sums[-1, -1] - effects @ effects), 0.0), _NOISE_IN_GRAM)


def reduce_rows(design: Design, terms: ScaledTerms, sums: np.ndarray) -> Reduced:
    """Factor the Gram matrix of all the rows, or go over them again if it lost too many digits."""
    reduced, squares = reduce_sums(sums), sums.diagonal()
    if reduced and reduced.rest >= _SAFE_IN_GRAM**2 * squares[-1]:
        present = np.flatnonzero(squares[:-1])
        inverse, _ = linalg.lapack.dtrtri(reduced.root[:, present] / np.sqrt(squares[present]))
        if np.linalg.norm(inverse, axis=0).max() * _SAFE_IN_GRAM <= 1:
            return reduced
    triangle = sweep(design.rows, len(sums), partial(_piece_triangle, terms), triangle_of)
    if len(triangle) == 1:
        return Reduced(triangle[:, :-1], triangle[:, -1], 0.0, _NOISE_IN_ROWS)
    unit = triangle[1:, :-1] / np.sqrt(np.where(squares[:-1] > 0, squares[:-1], 1.0))
    turn, pivoted, _ = linalg.qr(unit, pivoting=True)
    rank = int((np.abs(pivoted.diagonal()) > _NOISE_IN_ROWS).sum())
    others = turn.T @ triangle[1:]
    rest = float(others[rank:, -1] @ others[rank:, -1])
    # Back in order of degree, the small high-degree part of a term has rows of its own, where
    # the rounding errors of its large low-degree part cannot reach.
    rows = np.zeros((rank + 1, len(sums)))
    rows[0] = triangle[0]
    if rank:
        rows[1:, 1:] = triangle_of(others[:rank, 1:])
    return Reduced(rows[:, :-1], rows[:, -1], rest, _NOISE_IN_ROWS)


def standardise(terms: ScaledTerms, reduced: Reduced) -> Standardised:
    """Scale each term by its weighted population SD, and centre it if the model has a constant."""
    root, target = reduced.root, reduced.effects.copy()
    centred = terms.basis.layout.has_constant
    weight_sum = float(root[0, 0] ** 2)
    means = root[0] / root[0, 0]
    columns = root @ terms.sparse_amounts
    spreads = np.linalg.norm(columns[1:], axis=0)
    gross = np.linalg.norm(root[:, 1:], axis=0) @ np.abs(terms.amounts[1:])
    varies = spreads > reduced.noise * gross
    # With no intercept to stand for it, a constant term stays in, unscaled.
    kept = np.flatnonzero(varies if centred else varies | (columns[0] != 0))
    multipliers = np.ldexp(1.0, terms.powers * ~varies)
    multipliers[varies] = math.sqrt(weight_sum) / spreads[varies]
    amounts, level = terms.amounts[:, kept] * multipliers[kept], 0.0
    if centred:
        level = terms.offset + target[0] / root[0, 0]
        amounts[0] = -means[1:] @ amounts[1:]
        root, columns, target = root[1:], columns[1:], target[1:]
    else:
        target[0] += terms.offset * root[0, 0]
    matrix = columns[:, kept] * multipliers[kept]
    return Standardised(
        terms,
        kept,
        multipliers[kept],
        amounts,
        level,
        weight_sum,
        means,
        root,
        matrix,
        target,
        reduced.rest,
    )


def _piece_triangle(terms: ScaledTerms, piece: Block) -> np.ndarray:
    return triangle_of(weighted_columns(terms.basis, terms.offset, piece).T)
