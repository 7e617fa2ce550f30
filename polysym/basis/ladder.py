"""Newton polynomials of one atom, on nodes that follow the data.

The rungs are 1, (x - a), (x - a)(x - b), and so on. Being plain products, they are evaluated to
full relative precision wherever x lies, and their map to powers of x is exact. Each node is a
data value, placed where the rung below is heaviest, so a long tail or a far outlier is zeroed
out before it can swamp the higher rungs. A fixed basis such as Chebyshev's cannot do that, and
the recurrence of orthogonal polynomials is unstable at an outlier.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from polysym.algebra.wide import Wide

_SAFE_BITS = 100  # products are squared and summed, and must stay well inside the doubles


@dataclass(frozen=True)
class Ladder:
    """Rung k + 1 is rung k times `(x - nodes[k]) * scale`, where `scale` is a power of two."""

    nodes: tuple[float, ...]
    scale: float = 1.0

    def of_level(self, level: int) -> "Ladder":
        return self

    def for_rows(self, codes: Callable[[int], np.ndarray]) -> tuple[Any, Any]:
        """Return the nodes and the scale, None for 1. `codes` gives a factor's level by row."""
        return self.nodes, None if self.scale == 1 else self.scale

    def rungs_in_powers(self) -> list[list[Any]]:
        """Return each rung's coefficients, lowest power first. Exact, unless nodes are arrays."""
        number: Any = Wide if self.nodes and isinstance(self.nodes[0], np.ndarray) else Fraction
        rungs = [[number(1)]]
        for node in self.nodes:
            shift, below = number(-node), rungs[-1]
            middle = [low + shift * high for low, high in pairwise(below)]
            rungs.append([shift * below[0], *middle, below[-1]])
        if self.scale != 1:
            rungs = [[c * Fraction(self.scale) ** k for c in rung] for k, rung in enumerate(rungs)]
        return rungs

    def powers_in_rungs(self) -> list[list[Fraction]]:
        """Return each power of x as exact multiples of the rungs, lowest first."""
        powers = [[Fraction(1)]]
        for _ in self.nodes:
            above = [Fraction(0), *(c / Fraction(self.scale) for c in powers[-1])]
            for k, c in enumerate(powers[-1]):
                above[k] += c * Fraction(self.nodes[k])
            powers.append(above)
        return powers


@dataclass(frozen=True)
class GroupLadders:
    """A ladder for each level of a factor, so that every group is centred on its own range."""

    factor: int
    each: tuple[Ladder, ...]

    def of_level(self, level: int) -> Ladder:
        return self.each[level]

    def for_rows(self, codes: Callable[[int], np.ndarray]) -> tuple[Any, Any]:
        *nodes, scale = self._by_level.take(np.asarray(codes(self.factor), np.intp), axis=1)
        return nodes, scale

    @cached_property
    def _by_level(self) -> np.ndarray:
        return np.transpose([(*ladder.nodes, ladder.scale) for ladder in self.each])


def fit_ladder(values: np.ndarray, height: int, model_degree: int | None) -> Ladder:
    """Choose `height` nodes among a sample of an atom's values.

    The rungs are scaled only if a model of that degree could overflow, or always for None.
    """
    values = np.sort(values)
    places = [len(values) // 2]
    rung, bits = np.ones(len(values)), 0.0
    for step in range(height):
        rung *= values - values[places[-1]]
        peak = float(np.abs(rung).max())
        if not peak:  # every distinct value is a node already
            places += places[:1] * (height - len(places))
            break
        rung /= peak
        bits += (math.log2(peak) - bits) / (step + 1)
        if len(places) < height:
            places.append(_middle_of_heaviest_gap(rung * rung, sorted(places)))
    scaled = model_degree is None or abs(bits) * model_degree > _SAFE_BITS
    return Ladder(tuple(values[places].tolist()), 2.0 ** -round(bits) if scaled else 1.0)


def _middle_of_heaviest_gap(mass: np.ndarray, places: list[int]) -> int:
    total = mass.cumsum()
    edges = [0.0, *total[places].tolist(), float(total[-1])]
    low, high = max(pairwise(edges), key=lambda gap: gap[1] - gap[0])
    return int(total.searchsorted((low + high) / 2))
