"""The constant that a model may span with no intercept in its formula.

A full spline basis adds up to 1, as do the shares of a mixture and a full set of indicator columns.
Only the data can show this. Such a model is judged against the mean, like one with an intercept.
"""

import math
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import linalg

from polysym.algebra.elimination import Vector
from polysym.algebra.wide import Wide
from polysym.basis.working import Basis
from polysym.design.rows import Block, Design
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

CONSTANT_WITHIN = 1e-6  # of 1, in root mean square: shares kept in single precision still count


def implicit_constant(solution: Solution, design: Design) -> np.ndarray | None:
    """Return the working coefficients that give 1, where only the data show that some do."""
    basis = solution.basis
    if basis.layout.has_constant or _sample_denies(solution, design.sample):
        return None
    constant, inverse = np.zeros(basis.size), solution.require_inference("R²").inverse
    for _ in range(2):  # the second pass measures what the first leaves, without cancellation
        sums = sweep(design.rows, len(basis.layout.products), partial(_shortfall, basis, constant))
        constant = constant + inverse @ (sums[:-1] @ inverse)
    return constant if sums[-1] <= CONSTANT_WITHIN**2 * solution.weight_sum else None


def _sample_denies(solution: Solution, sample: Block) -> bool:
    """Spare a large fit two passes where a few of its rows already show that there is none."""
    basis = solution.basis
    if not 20 * basis.size <= sample.size < solution.survey.nobs:
        return False
    root = np.sqrt(sample.weights_or_ones)
    columns = (basis.evaluate(sample) * root).T @ solution.require_inference("R²").inverse
    return not spans(columns, root)


def spans(columns: np.ndarray, constant: np.ndarray) -> bool:
    """Whether some combination of columns of like size gives the constant."""
    left = constant - columns @ np.linalg.lstsq(columns, constant, rcond=None)[0]
    return bool(np.linalg.norm(left) <= CONSTANT_WITHIN * np.linalg.norm(constant))


def _shortfall(basis: Basis, constant: np.ndarray, piece: Block) -> np.ndarray:
    """Return the inner products of what is missing from 1 with the columns, and with itself."""
    columns = basis.evaluate(piece)
    left = 1 - constant @ columns
    weighted = piece.weighted(left)
    return np.append(columns @ weighted, left @ weighted)


def constant_axis(solution: Solution, size: int) -> np.ndarray | None:
    """Return the constant as a unit vector in the first orthonormal columns, if they span it."""
    if solution.implicit_constant is None:
        return np.eye(1, size)[0] if solution.has_constant else None
    axis = solution.require_inference("R²").triangle @ solution.implicit_constant
    axis /= np.linalg.norm(axis)
    return axis[:size] if np.linalg.norm(axis[size:]) <= CONSTANT_WITHIN else None


def constant_first(
    solution: Solution, axes: np.ndarray, sizes: list[int]
) -> tuple[np.ndarray, list[int]]:
    """Put the constant in every model of a nested chain: a mixture's comes after its blocks."""
    if (constant := constant_axis(solution, len(axes))) is None:
        return axes, sizes
    along = axes @ constant
    k = next(k for k, size in enumerate(sizes) if np.linalg.norm(along[size:]) <= CONSTANT_WITHIN)
    size, before = sizes[k], sizes[k - 1] if k else 0
    turn = np.linalg.qr(np.c_[along[:size], np.eye(size, before)], "complete")[0].T
    return np.vstack([turn @ axes[:size], axes[size:]]), [s + (i < k) for i, s in enumerate(sizes)]


def centred(solution: Solution, values: np.ndarray) -> np.ndarray:
    """Given a row for each leading orthonormal column, drop the constant's if they span it."""
    if solution.implicit_constant is None:
        return values[int(solution.has_constant) :]
    axis = constant_axis(solution, len(values))
    return values if axis is None else linalg.null_space(axis[None]).T @ values


def constant_in_columns(solution: Solution) -> Vector:
    """Return the amounts of the user's columns that add up to 1; none if there are no such."""
    basis, constant = solution.basis, solution.implicit_constant
    if constant is None:
        return basis.layout.inverse[0] if solution.has_constant else {}
    rows, _ = basis.rounded_map
    # How much of the constant would be lost without each column.
    lost = np.abs(rows @ constant) / np.linalg.norm(
        rows @ solution.require_inference("R²").inverse, axis=1
    )
    needed = np.flatnonzero(lost > CONSTANT_WITHIN * math.sqrt(solution.weight_sum))
    amounts: tuple[Fraction, ...] = basis.on_columns(Wide(constant))
    return {j: amounts[j] for j in needed.tolist()}
