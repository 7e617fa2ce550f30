"""From the rows to a triangular factor of the working basis with absorbed effects taken off.

A model may lack a lower term only because the effects absorb it: `d:poly(year, 4) | firm` has no
`d`. Its columns then hold vast multiples of that term, and taking those off would cost as many
digits. So they are left out of what is evaluated, and go straight into the effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.basis.working import Basis, restricted
from polysym.design.rows import Block, Design
from polysym.errors import DataError, hint, listing
from polysym.solve.absorption import Absorber, total_effect
from polysym.solve.factor import Factored, factorise, response_centre
from polysym.solve.rank import involved_columns
from polysym.solve.reduction import inner_products, pieces, sweep, triangle_of, weighted_columns
from polysym.threads import borrowed_threads

_VANISHED = 1e-7  # of a column's norm: less than this is left of one that the effects absorb
_MAX_GRAM_LOSS = 100.0  # squared, it leaves 12 digits


@dataclass(frozen=True, eq=False)
class Swept:
    """Gives `weighted_columns` less their effects. The effects average zero, so means stay."""

    basis: Basis
    offset: float
    effects: Sequence[np.ndarray]  # of the columns after the constant, and then of the response
    guess: np.ndarray | None = None

    def __call__(self, piece: Block) -> np.ndarray:
        columns = weighted_columns(
            self.basis, self.offset, replace(piece, weights=None), self.guess
        )
        columns[1:] -= total_effect(self.effects, piece.absorbed)
        return columns if piece.weights is None else columns * np.sqrt(piece.weights)

    def less(self, fitted: np.ndarray) -> "Swept":
        """Put the residuals of these coefficients in the response's place."""
        effects = [
            np.vstack([own[:-1], own[-1] - np.einsum("i,ij", fitted[1:], own[:-1])])
            for own in self.effects
        ]
        return replace(self, effects=effects, guess=fitted)


@dataclass(frozen=True, eq=False)
class _ByEffects:
    """Some columns, fitted by the effects."""

    swept: Swept
    marks: tuple[np.ndarray, ...]
    means: np.ndarray  # these two are of the columns after the constant, and of the response
    norms: np.ndarray


@dataclass(frozen=True, eq=False)
class WithinFactor:
    basis: Basis
    factor: np.ndarray  # of the swept columns, with the response last
    swept: Swept
    marks: tuple[np.ndarray, ...]
    tss: float  # about the mean, before any effect is taken off
    skipped: dict[int, list[np.ndarray]]  # the effects of each product that is not evaluated


def within_factor(design: Design, block: Block, absorber: Absorber) -> WithinFactor:
    raw, offset = factorise(design), response_centre(design)
    basis, evaluated, skipped = _bases(design, block, absorber, raw)
    found = _fitted_by_effects(evaluated, offset, block, absorber)
    factor, weight = _factor(design, found.swept), absorber.totals[0].sum()
    norms = np.append(np.sqrt(weight), found.norms[:-1])
    vanished = factor.diagonal()[:-1] <= _VANISHED * norms
    if vanished.any():
        raise _absorbed_error(design, basis, raw, factor, norms, int(vanished.argmax()))
    tss = float(found.norms[-1] ** 2 - weight * found.means[-1] ** 2)
    return WithinFactor(basis, factor, found.swept, found.marks, tss, skipped)


def _bases(
    design: Design, block: Block, absorber: Absorber, raw: Factored
) -> tuple[Basis, Basis, dict[int, list[np.ndarray]]]:
    """Return the model's basis, the same without absorbed products, and those products' effects."""
    if raw.basis.restriction is None:
        return raw.basis, raw.basis, {}
    products = Basis(raw.basis.layout, raw.basis.ladders)
    found = _fitted_by_effects(products, 0.0, block, absorber)
    left = np.sqrt(sweep(design.rows, products.size, partial(_spread, found)))
    gone = (1 + np.flatnonzero((left <= _VANISHED * found.norms)[:-1])).tolist()
    if not gone:
        return raw.basis, raw.basis, {}
    norms = raw.product_norms.copy()
    norms[gone] = 0.0
    vectors = restricted(products, norms).restriction or ()
    kept = tuple({i: v for i, v in vector.items() if i not in gone} for vector in vectors)
    # With its absorbed products centred, a column differs from what is kept by effects alone.
    centred = tuple(
        vector | {0: vector.get(0, Fraction(0)) - shift} if shift else vector
        for vector in vectors
        for shift in [sum(vector.get(i, 0) * Fraction(found.means[i - 1]) for i in gone)]
    )
    skipped = {i: [own[i - 1] for own in found.swept.effects] for i in gone}
    return replace(products, restriction=centred), replace(products, restriction=kept), skipped


def _spread(found: _ByEffects, piece: Block) -> np.ndarray:
    columns = found.swept(piece)
    return np.square(columns[1:] - np.outer(found.means, columns[0])).sum(axis=1)


@borrowed_threads()  # its many short products would spend longer waking BLAS's threads
def _fitted_by_effects(basis: Basis, offset: float, block: Block, absorber: Absorber) -> _ByEffects:
    sums = [np.zeros((basis.size, len(totals))) for totals in absorber.totals]
    squares, weight = np.zeros(basis.size), absorber.totals[0].sum()
    for piece in pieces(block, len(basis.layout.products)):
        columns = weighted_columns(basis, offset, replace(piece, weights=None))[1:]
        weighted = columns if piece.weights is None else columns * piece.weights
        for k, column in enumerate(weighted):
            squares[k] += np.dot(column, columns[k])
            for own, codes in zip(sums, piece.absorbed, strict=True):
                np.add.at(own[k], codes, column)
    effects, marks = absorber.solve(sums, np.sqrt(squares))
    for own, totals in zip(effects, absorber.totals, strict=True):
        own -= (own @ totals / weight)[:, None]
    return _ByEffects(
        Swept(basis, offset, effects), marks, sums[0].sum(axis=1) / weight, squares**0.5
    )


def _factor(design: Design, swept: Swept) -> np.ndarray:
    """Return the triangular factor: from the Gram matrix or, if that loses digits, by rotations."""
    width = len(swept.basis.layout.products)
    sums = sweep(design.rows, width, lambda piece: inner_products(swept(piece)))
    factor, failed = lapack.dpotrf(sums)
    if not failed:
        losses = np.sqrt(sums.diagonal())[:, None] * lapack.dtrtri(factor)[0]
        if np.linalg.norm(losses, axis=0).max() <= _MAX_GRAM_LOSS:
            return factor
    return sweep(design.rows, width, lambda piece: triangle_of(swept(piece).T), triangle_of)


def _absorbed_error(
    design: Design, basis: Basis, raw: Factored, factor: np.ndarray, norms: np.ndarray, first: int
) -> DataError:
    """Name the user's terms that make up the first working column to vanish."""
    amounts = np.zeros(basis.size)
    amounts[:first] = np.linalg.solve(factor[:first, :first], -factor[:first, first])
    amounts[np.abs(amounts) * norms < _VANISHED * norms[first]] = 0.0
    amounts[first] = 1.0
    amounts = amounts if basis.mixing is None else basis.mixing.high @ amounts
    involved = involved_columns(basis, raw.product_norms, amounts)
    *others, last = sorted((design.spec.columns[j] for j in involved if j), key=lambda c: c.degree)
    effects = listing([column.name for column in design.spec.absorbed])
    given = f" and by {listing([column.label for column in others], most=8)}" if others else ""
    cure = hint("term", last.term, f"Remove {last.term!r} from the formula")
    cure += ", or absorb fewer effects."
    if last.contrasts and last.degree:
        cure += " For one group's own trend, multiply by a numeric column of 0 and 1."
    return DataError(
        f"{last.label!r} is absorbed: on the fitted rows it is determined by the effects of "
        f"{effects}{given}, so its coefficient cannot be estimated. " + cure
    )
