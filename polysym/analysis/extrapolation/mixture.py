"""Predictors that add up to a constant, as the components of a mixture do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from polysym.design.rows import Block, Design
from polysym.solve.reduction import sweep

# Shares of the narrowest component's range.
_SPREAD = 0.03  # how far the fitted sums may spread
_ROUNDED = 0.2  # and how far about 1 or 100, where thirds written as 0.33 add up to 0.99
_TYPED = 0.002  # how far a new sum may miss them


@dataclass(frozen=True)
class Mixture:
    components: tuple[str, ...]
    total: float
    low: float  # a sum from `low` to `high` counts as the total
    high: float

    def misses(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        sums = sum(inputs[name] for name in self.components)
        return np.asarray((sums < self.low) | (sums > self.high))


def find_mixtures(design: Design, names: Sequence[str]) -> tuple[Mixture, ...]:
    """Look for constant sums in the sample, and go over the rows only to confirm one."""
    spans = np.array([np.ptp(design.survey.ranges[name]) for name in names])
    names, spans = [name for name, span in zip(names, spans, strict=True) if span], spans[spans > 0]
    if not 2 <= len(names) <= design.sample.size:
        return ()
    values = np.array([design.sample.inputs[name] for name in names])
    scaled = (values - values.mean(axis=1, keepdims=True)) / spans[:, None]
    # Row j of the inverse, over its diagonal, is the combination with j that varies least.
    inverse = np.linalg.inv(scaled @ scaled.T / values.shape[1] + 1e-12 * np.eye(len(names)))
    units = np.abs(inverse / inverse.diagonal()[:, None] * spans[:, None] / spans - 1) < 0.25
    found: list[Mixture] = []
    taken = np.zeros(len(names), dtype=bool)
    for members in sorted(units[units.sum(axis=1) > 1], key=lambda row: -row.sum()):
        sums, narrowest = values[members].sum(axis=0), spans[members].min()
        many = len(sums) > max(2 * members.sum(), 6)
        if taken[members].any() or not _is_constant(sums.min(), sums.max(), narrowest, many):
            continue
        taken |= members
        components = tuple(name for name, member in zip(names, members, strict=True) if member)
        least = sweep(design.rows, 1, partial(_least, components), cast(Any, np.minimum))
        if _is_constant(least[0], -least[1], narrowest, many):
            ends = (least - _TYPED * narrowest) * [1, -1]
            found.append(Mixture(components, _roundest(least[0], -least[1]), *ends.tolist()))
    return tuple(found)


def _is_constant(low: float, high: float, narrowest: float, many: bool) -> bool:
    """Judge sums from `low` to `high`. Unless there are `many`, they can be close by chance."""
    shares = any(0.97 * whole <= low <= whole <= high <= 1.03 * whole for whole in (1, 100))
    return high - low <= narrowest * (_ROUNDED if shares else _SPREAD if many else 1e-6)


def _least(components: tuple[str, ...], piece: Block) -> np.ndarray:
    sums = np.sum([piece.inputs[name] for name in components], axis=0)
    return np.array([sums.min(), -sums.max()])


def _roundest(low: float, high: float) -> float:
    """Return the number of fewest digits from `low` to `high`, give or take their rounding."""
    choices = [0.0, *(float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))]
    slack = 1e-12 * max(abs(low), abs(high), 1e-3)
    return next(value for value in choices if low - slack <= value <= high + slack)


def nearest_blends(points: np.ndarray, total: float, low: Any, high: Any) -> np.ndarray:
    """Return, for each row, the nearest one that adds up to `total` and keeps within limits.

    It is the row plus one shift, clipped. The sum rises with the shift, so bisection finds it.
    """
    below, above = (low - points).min(axis=1), (high - points).max(axis=1)
    for _ in range(60):
        shift = below / 2 + above / 2
        blends = (points + shift[:, None]).clip(low, high)
        short = blends.sum(axis=1) < total
        below, above = np.where(short, shift, below), np.where(short, above, shift)
    return blends
