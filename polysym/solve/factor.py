"""From the rows to a trustworthy triangular factor of the working basis.

A Gram matrix is the cheapest reduction, but it loses twice the digits that its columns' near
dependence costs. So the loss is measured, and while it is too large the basis is mixed with the
inverse of the factor found so far and the rows are summed again (Cholesky QR).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.algebra.wide import Wide
from polysym.basis.layout import lay_out
from polysym.basis.working import Basis, product_basis, restricted
from polysym.design.rows import Design
from polysym.errors import DataError
from polysym.solve.groups import group_basis
from polysym.solve.rank import aliased_error, dependent_error, noise_columns
from polysym.solve.reduction import gram, sweep, weighted_columns
from polysym.solve.repeats import Repeats, repeats
from polysym.threads import blas_for, borrowed_threads

# A loss is the factor by which rounding errors grow.
MAX_GRAM_LOSS = 100.0  # squared, it leaves 12 digits
_MAX_DOUBLE_LOSS = 1e4
_MAX_WIDE_LOSS = 1e24  # fitted values are still right to a millionth of their scatter
_MAX_PASSES = 8


@dataclass(frozen=True)
class Factored:
    basis: Basis
    triangle: np.ndarray  # R, where R'R is the Gram matrix of the basis
    inverse: np.ndarray
    start: Wide  # coefficients taken off the response, so that a large signal costs no digits
    last_column: np.ndarray  # of the Gram matrix of [basis | what they leave]
    product_norms: np.ndarray
    gram_loss: float
    loss: float  # from the products to an orthonormal basis
    growth: np.ndarray | float = 1.0  # of each column's rounding errors, if `Repeats` gave its sums


def factorise(design: Design) -> Factored:
    layout = lay_out(design.spec.columns)
    if layout.aliased:
        raise aliased_error(design, layout.aliased)
    return _factorised(design, product_basis(layout, design.sample))


def _factorised(design: Design, basis: Basis, every_sum: bool = False) -> Factored:
    layout = basis.layout
    offset = response_centre(design) if layout.has_constant else 0.0
    derived = list(layout.spanned_at.values()) != sorted(layout.degrees) or not layout.complete
    guess = None if derived else _guess(design, basis, offset)
    plan = None if derived or every_sum else repeats(design, basis)
    sums = gram_matrix(design, basis, offset, guess, plan)
    norms = np.sqrt(np.abs(sums.diagonal()[:-1]))
    growth = plan.growth(basis, norms) if plan else 1.0
    if not (mean_growth := np.mean(growth)) <= MAX_GRAM_LOSS**2:
        return _factorised(design, basis, every_sum=True)
    if derived:
        basis = restricted(basis, norms)
        assert basis.mix is not None
        onto = np.zeros((len(sums), basis.size + 1))
        onto[:-1, :-1], onto[-1, -1] = basis.mix.high, 1.0
        sums = onto.T @ sums @ onto

    for number in range(_MAX_PASSES):
        mix = None if basis.mix is None else norms[:, None] * basis.mix.high
        gross = norms if mix is None else column_norms(mix)
        net = np.sqrt(np.abs(sums.diagonal()[:-1]))
        if not derived:
            _refuse_dependent(design, basis, norms, gross >= _MAX_WIDE_LOSS * net)
        # Sums derived from the products' sums carry the rounding errors of those.
        with blas_for(basis.size):
            triangle, exact = cholesky(sums[:-1, :-1], np.maximum(gross, net) if derived else net)
            inverse = lapack.dtrtri(triangle)[0]
        direct = column_norms(net[:, None] * inverse)
        losses = direct if mix is None else column_norms(mix @ inverse)
        gram_loss, loss = float((losses if derived else direct).max()), float(losses.max())
        if plan and not (exact and gram_loss**2 * mean_growth <= MAX_GRAM_LOSS**2):
            return _factorised(design, basis, every_sum=True)
        needs_precise = loss > _MAX_DOUBLE_LOSS
        if exact and gram_loss <= MAX_GRAM_LOSS and basis.precise >= needs_precise:
            if needs_precise or layout.split:
                suspect = bool(layout.split) | (losses > _MAX_DOUBLE_LOSS)
                noise = noise_columns(design, basis, inverse) & suspect
                if noise.any():
                    _refuse_dependent(design, mixed(basis, inverse, True), norms, noise)
            start = Wide(np.eye(1, basis.size)[0] * offset) + (0.0 if guess is None else guess)
            return Factored(
                basis, triangle, inverse, start, sums[-1], norms, gram_loss, loss, growth
            )
        if (needs_precise or not exact) and not (number or layout.split):
            by_group = group_basis(design, basis)
            if by_group:
                return _factorised(design, by_group)
        basis, derived = mixed(basis, inverse, needs_precise or basis.precise or not exact), False
        sums, guess = gram_matrix(design, basis, offset), None
    raise dependent_error(design, basis, norms, int(losses.argmax()))


def response_centre(design: Design) -> float:
    """Return a value among the responses, so that taking it off leaves a constant one exactly 0."""
    response = design.sample.response
    assert response is not None
    return float(np.partition(response, len(response) // 2)[len(response) // 2])


def _guess(design: Design, basis: Basis, offset: float) -> np.ndarray | None:
    """Fit the sample of a large table, which leaves the pass over its rows little to round."""
    if design.sample.size == design.survey.nobs or design.sample.size < 20 * basis.size:
        return None
    # BLAS's threads, once woken, would spin on the cores that the pass is about to need.
    with np.errstate(all="ignore"), borrowed_threads():
        sums = gram(basis, offset, design.sample)
        triangle, guess, failed = lapack.dposv(sums[:-1, :-1], sums[-1, :-1])
    sound = not failed and (triangle.diagonal() ** 2 > 1e-4 * sums.diagonal()[:-1]).all()
    return guess if sound and np.isfinite(guess).all() else None


def gram_matrix(
    design: Design,
    basis: Basis,
    offset: float,
    guess: np.ndarray | None = None,
    plan: Repeats | None = None,
) -> np.ndarray:
    """Go over the rows for the weighted Gram matrix of `[basis | response - offset]`."""
    width = len(basis.layout.products)
    with np.errstate(all="ignore"):
        if plan:
            columns = partial(weighted_columns, basis, offset, guess=guess)
            sums = plan.gram(basis, sweep(design.rows, width, plan.summary(columns)))
        else:
            sums = sweep(design.rows, width, partial(gram, basis, offset, guess=guess))
        reach = max(abs(end - offset) for end in design.survey.response_range)
        size = reach * np.sqrt(sums[0, 0])
    if not np.isfinite(sums).all() or (reach and not 1e-100 < size < 1e100):
        raise DataError(
            "The values are too large or too small to square in double precision. "
            f"Express {design.spec.response_label!r}, the weights and any variable "
            "beyond 1e100 or below 1e-100 in other units."
        )
    return sums


def column_norms(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("i...,i...->...", matrix, matrix))


def cholesky(sums: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the factor, or else that of a nearby matrix which still serves to mix with."""
    triangle, failed = lapack.dpotrf(sums)
    if not failed and (triangle.diagonal() > 1e-6 * norms).all():
        return triangle, True
    ridge = np.where(norms > 0, norms**2, 1.0) * len(sums) * 1e-14
    while True:
        triangle, failed = lapack.dpotrf(sums + np.diag(ridge))
        if not failed:
            return triangle, False
        ridge *= 100


def mixed(basis: Basis, inverse: np.ndarray, precise: bool) -> Basis:
    """Make the columns orthogonal, given the inverse of their factor."""
    step = inverse / inverse.diagonal()
    mixing = Wide(step) if basis.mixing is None else basis.mixing @ step
    return replace(basis, mixing=mixing, precise=precise)


def _refuse_dependent(design: Design, basis: Basis, norms: np.ndarray, found: np.ndarray) -> None:
    if found.any():
        raise dependent_error(design, basis, norms, int(found.argmax()))
