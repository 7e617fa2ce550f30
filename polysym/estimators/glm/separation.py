"""Proving that no estimate exists, and naming the terms to blame.

A direction of the coefficients separates the rows if it moves some means towards outcomes at an end
of the range, and no mean anywhere else. The likelihood then rises along it for ever (Albert and
Anderson 1984). A fit that is merely steep has no such direction.
"""

from functools import partial
from typing import Any

import numpy as np

from polysym.algebra.expression import variables
from polysym.basis.working import Basis
from polysym.design.rows import Block, Rows
from polysym.errors import listing
from polysym.estimators.estimator import NoEstimate
from polysym.formula.spec import Spec
from polysym.inference.families import Family
from polysym.solve.reduction import sweep

_STILL = 1e-12  # on the link's scale, where a runaway step moves the nearest rows by about 1


def refuse_separation(
    family: Family, spec: Spec, rows: Rows, basis: Basis, direction: np.ndarray, first: np.ndarray
) -> None:
    """Raise if `direction` separates the rows. `first` is a factor in which all rows count."""
    width, moves = len(basis.layout.products), partial(_moves, family, basis, direction)
    greater: Any = np.maximum
    forward, backward = sweep(rows, width, partial(_farthest, moves), greater)
    if forward < 1e-3 or backward > _STILL * min(forward, 1):
        return
    sizes = [len(factor.levels) for factor in spec.factors]
    counts = sweep(rows, width, partial(_counts, moves, sizes))
    (total, moved), *by_level = np.split(counts, np.cumsum([1, *sizes])[:-1], axis=1)
    outcome = f"{spec.response_label!r}"
    for factor, (held, lost) in zip(spec.factors, by_level, strict=True):
        if lost.sum() < total[0] and ((lost == 0) | (lost == held)).all():
            levels = [factor.levels[k] for k in np.flatnonzero(lost)]
            end = "always the same" if family.is_binomial else "always 0"
            cause = f"{outcome} is {end} where {listing(variables(factor.expression))} is "
            cause += listing(levels, "or")
            cure = "Merge such levels with others, or leave their rows out."
            break
    else:
        amounts, _ = basis.rounded_map
        shares = np.abs(amounts @ direction) / np.linalg.norm(
            amounts @ np.linalg.inv(first), axis=1
        )
        used = [spec.columns[j] for j in np.flatnonzero(shares > 1e-6 * shares.max())]
        terms = list(dict.fromkeys(c.term for c in used if c.degree or c.contrasts))
        cause = f"{outcome} is predicted perfectly by {listing(terms)} in {moved[0]:,} of the "
        cause += f"{total[0]:,} rows"
        cure = "Lower the degree, remove such a term, or add rows where the outcomes overlap."
    raise NoEstimate(
        f"The data are separated: {cause}, so some coefficients would be infinite. {cure}",
        "the terms separate the outcomes",
    )


def _moves(family: Family, basis: Basis, direction: np.ndarray, piece: Block) -> np.ndarray:
    """Return how far each row moves towards an outcome that only infinity reaches, or else away."""
    moves = direction @ basis.evaluate(piece)
    towards = np.zeros(piece.size)
    for sign, end, limit in zip((-1, 1), family.ends, family.domain, strict=True):
        towards[(piece.response == end) & np.isinf(limit)] = sign
    return np.where(towards, towards * moves, -np.abs(moves))


def _farthest(moves: partial[np.ndarray], piece: Block) -> np.ndarray:
    found = moves(piece)
    return np.array([found.max(), -found.min()])


def _counts(moves: partial[np.ndarray], sizes: list[int], piece: Block) -> np.ndarray:
    """Count the rows, and beneath them those that move: in all, then at each factor's levels."""
    moved = moves(piece) > 1e-7
    groups = zip((np.zeros(piece.size, int), *piece.codes), (1, *sizes), strict=True)
    return np.hstack(
        [[np.bincount(c, minlength=n), np.bincount(c[moved], minlength=n)] for c, n in groups]
    )
