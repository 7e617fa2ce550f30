"""A basis for groups whose curves lie on distant ranges.

On a range that is narrow and far from the nodes, a rung is nearly constant, and a group's own
curve costs as many digits as the ratio of the ranges has, times the degree. No precision is enough
for that. Nodes within each group cost none.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from polysym.algebra.expression import variables
from polysym.basis.ladder import GroupLadders, Ladder, fit_ladder
from polysym.basis.layout import Split, lay_out
from polysym.basis.working import Basis
from polysym.design.rows import Block, Design
from polysym.errors import LimitError
from polysym.solve.reduction import sweep

_DIGITS_AT_STAKE = 3.0  # fewer are not worth another basis


def group_basis(design: Design, shared: Basis) -> Basis | None:
    """Give a ladder to each level of the factor that gains most by it, if any gains much."""
    crossed = _crossed_powers(design, shared)
    ranges = {factor: _ranges(design, factor, list(own)) for factor, own in crossed.items()}
    gains = {f: _digits_at_stake(ranges[f], list(own.values())) for f, own in crossed.items()}
    if max(gains.values(), default=0) < _DIGITS_AT_STAKE:
        return None
    factor = max(gains, key=gains.__getitem__)
    ladders, codes = dict(shared.ladders), design.sample.codes[factor]
    for atom, ends in zip(crossed[factor], ranges[factor], strict=True):
        # The ends stand in for a level so rare that the sample missed it.
        values = [np.r_[design.sample.atoms[atom][codes == k], own] for k, own in enumerate(ends)]
        each = (fit_ladder(own, shared.layout.heights[atom], None) for own in values)
        ladders[atom] = GroupLadders(factor, tuple(each))
    try:
        return Basis(lay_out(design.spec.columns, split_of(ladders)), ladders)
    except LimitError:
        return None


def split_of(ladders: Mapping[int, Ladder | GroupLadders]) -> Split | None:
    grouped = {atom: own for atom, own in ladders.items() if isinstance(own, GroupLadders)}
    return next((Split(g.factor, len(g.each), frozenset(grouped)) for g in grouped.values()), None)


def _crossed_powers(design: Design, basis: Basis) -> dict[int, dict[int, int]]:
    """Return, for each category, the highest power of each atom that multiplies it."""
    spec, crossed = design.spec, defaultdict[int, dict[int, int]](dict)
    categories = {column.name for column in spec.inputs if column.levels}
    for indicators, monomial in basis.layout.products:
        for factor, _ in indicators:
            # A curve along x needs its ladder to stay the same, so C(x > 3) cannot have one.
            if categories.issuperset(variables(spec.factors[factor].expression)):
                for atom, power in monomial:
                    crossed[factor][atom] = max(power, crossed[factor].get(atom, 0))
    return crossed


def _ranges(design: Design, factor: int, atoms: list[int]) -> np.ndarray:
    """Return the least and the greatest value, by atom and by level."""
    levels = len(design.spec.factors[factor].levels)
    summarise = partial(_least, factor, levels, atoms)
    least = sweep(design.rows, len(atoms), summarise, cast(Any, np.minimum))
    # A level with no rows, as in a fold, may have any nodes.
    return np.nan_to_num(least * [1, -1], posinf=0.0, neginf=0.0)


def _least(factor: int, levels: int, atoms: list[int], piece: Block) -> np.ndarray:
    least = np.full((len(atoms), 2, levels), np.inf)
    for atom, (of_values, of_negatives) in zip(atoms, least, strict=True):
        np.minimum.at(of_values, piece.codes[factor], piece.atoms[atom])
        np.minimum.at(of_negatives, piece.codes[factor], -piece.atoms[atom])
    return least.transpose(0, 2, 1)


def _digits_at_stake(ranges: np.ndarray, powers: list[int]) -> float:
    digits = 0.0
    for ends, power in zip(ranges, powers, strict=True):
        widths = np.ptp(ends, axis=1)
        if widths.any():
            digits += power * (math.log10(np.ptp(ends)) - math.log10(widths[widths > 0].min()))
    return digits
