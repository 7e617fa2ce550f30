"""Passes over the rows, in cache-sized pieces, that leave only small sums behind."""

import operator
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from polysym.algebra.wide import Wide, rounded
from polysym.basis.working import Basis
from polysym.design.rows import Block, Rows
from polysym.threads import borrowed_threads, in_threads

T = TypeVar("T")

_PIECE_NUMBERS = 2**19
_THREADED_NUMBERS = 2**22  # fewer are done before threads have paid for themselves
_WAKING_NUMBERS = 2**17  # more wake BLAS's own threads, which only slow a pass that is not wide
_FEW_COLUMNS, _WIDE = 24, 200

# glibc gives freed pages back, to fault them in again for the next piece, until it has seen a
# larger array freed: see M_MMAP_THRESHOLD in mallopt(3). This one is never touched.
np.empty(4 * _PIECE_NUMBERS)


def pieces(block: Block, width: int) -> Iterator[Block]:
    """Cut a block so that `width` columns of each piece stay in the cache."""
    length = min(max(_PIECE_NUMBERS // width, 2048), 65536)
    if block.size <= length:
        yield block
    else:
        for first in range(0, block.size, length):
            yield block.take(slice(first, first + length))


def sweep(
    rows: Rows,
    width: int,
    summarise: Callable[[Block], T],
    combine: Callable[[T, T], T] = operator.add,
) -> T:
    """Summarise every piece of the rows, and combine the results in order."""
    return rows.reduce(partial(sweep_block, width, summarise, combine), combine)


def sweep_block(
    width: int, summarise: Callable[[Block], T], combine: Callable[[T, T], T], block: Block
) -> T:
    def run_total(run: list[Block]) -> T:
        return reduce(combine, map(summarise, run))

    return reduce(combine, _in_runs(run_total, block, width))


def by_row(block: Block, width: int, compute: Callable[[Block], np.ndarray]) -> np.ndarray:
    """Compute something for every row, a piece at a time. Rows are the result's last axis."""
    found = _in_runs(lambda run: list(map(compute, run)), block, width)
    return np.concatenate(list(chain.from_iterable(found)), axis=-1)


def _in_runs(compute: Callable[[list[Block]], T], block: Block, width: int) -> Iterator[T]:
    """Group the pieces into tasks. The cores play no part, so they cannot change the sums."""
    every, numbers = list(pieces(block, width)), block.size * width
    if numbers > _THREADED_NUMBERS:
        length = min(len(every) // 16 + 1, 8)
        runs = [every[first : first + length] for first in range(0, len(every), length)]
        yield from in_threads(compute, runs)
    else:
        with borrowed_threads() if numbers > _WAKING_NUMBERS and width < _WIDE else nullcontext():
            yield compute(every)


def gram(basis: Basis, offset: float, piece: Block, guess: np.ndarray | None = None) -> np.ndarray:
    """Return the inner products among the `weighted_columns`."""
    return inner_products(weighted_columns(basis, offset, piece, guess))


def weighted_columns(
    basis: Basis, offset: float, piece: Block, guess: np.ndarray | None = None
) -> np.ndarray:
    """Return `[basis | response - offset]`, times the roots of the weights.

    A `guess` at the coefficients is taken off the response too.
    """
    assert piece.response is not None
    columns = np.empty((basis.size + 1, piece.size))
    basis.evaluate(piece, out=columns[:-1])
    np.subtract(piece.response, offset, out=columns[-1])
    if guess is not None:
        columns[-1] -= np.dot(guess, columns[:-1])
    if piece.weights is not None:
        columns *= np.sqrt(piece.weights)
    return columns


def triangle_of(*rows: np.ndarray) -> np.ndarray:
    """Return the triangular factor of some stacked rows, which may be factors, by rotations."""
    factor = np.asarray(np.linalg.qr(np.vstack(rows), mode="r"))
    return factor * np.where(factor.diagonal() < 0, -1, 1)[:, None]


def inner_products(columns: np.ndarray) -> np.ndarray:
    """Return `columns @ columns.T`."""
    count, length = columns.shape
    if count > _FEW_COLUMNS or length < 4096:
        return columns @ columns.T
    # On a few long columns, BLAS spends longer repacking them than multiplying. Unlike `@`,
    # `dot` lets other threads run however small its result is.
    products = np.empty((count, count))
    for k in range(count):
        products[k, : k + 1] = products[: k + 1, k] = np.dot(columns[: k + 1], columns[k])
    return products


def gradient(basis: Basis, coefficients: Any, piece: Block) -> Any:
    """Return the residuals' weighted inner product with each product, and last with themselves.

    `coefficients` are those of the products. If they are `Wide`, so is all the arithmetic.
    """
    precise = isinstance(coefficients, Wide)
    shape = (len(basis.layout.products) + 1, piece.size)
    columns: Any = Wide(np.empty(shape)) if precise else np.empty(shape)
    products = basis.products(piece, precise, out=columns[:-1])
    columns[-1] = residuals = _residuals(coefficients, products, piece)
    return columns @ (residuals if piece.weights is None else residuals * piece.weights)


def fitted_values(basis: Basis, coefficients: Any, piece: Block) -> np.ndarray:
    """Evaluate a combination of the products, at the precision of its coefficients."""
    return rounded(coefficients @ basis.products(piece, isinstance(coefficients, Wide)))


def residual_values(basis: Basis, coefficients: Any, piece: Block) -> np.ndarray:
    products = basis.products(piece, isinstance(coefficients, Wide))
    return rounded(_residuals(coefficients, products, piece))


def _residuals(coefficients: Any, products: Any, piece: Block) -> Any:
    if isinstance(coefficients, Wide):
        return piece.response - coefficients @ products
    # The constant comes off first, so that a large mean rounds nothing away.
    return (piece.response - coefficients[0]) - coefficients[1:] @ products[1:]
