"""A curve on the response's scale, where the polynomial gives only a link of the mean.

The mean is not linear in the coefficients, so each answer's standard error is by the delta method.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polysym.algebra.wide import rounded
from polysym.analysis.curve.fitted import TINY, FittedCurve, remembered
from polysym.analysis.curve.grid import search_grid
from polysym.analysis.link import link_scale
from polysym.analysis.scale import Scale


@remembered
def of_mean(curve: FittedCurve) -> FittedCurve:
    """Return the curve of the mean, which is the curve itself if there is no link."""
    scale = link_scale(curve.solution)
    return _MeanCurve(curve, scale) if scale else curve


class _MeanCurve(FittedCurve):
    """Its terms are the mean and then its loadings, so that they combine as a polynomial's do."""

    def __init__(self, linked: FittedCurve, scale: Scale) -> None:
        vars(self).update(vars(linked))
        self.linked, self.scale = linked, scale
        self.found = {(search_grid.__name__, ()): search_grid(linked)}
        unit = np.eye(1 + rounded(linked.loadings).shape[1])
        self.degree, self.coefficients = None, unit[0]
        self.loadings = self._fewest = unit[:, 1:]
        self.products = linked.products * 2  # so that no search takes it for a line

    def terms(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        linked = self.linked
        each = [linked.terms(x, k) * (1 / math.factorial(k)) for k in range(order + 1)]
        series = [rounded(terms @ linked.coefficients) for terms in each]
        slopes = self._derivatives(series[0], order + 1)
        pairs = zip(reversed(_composed(slopes[1:], series)), each, strict=True)
        loadings = sum(rate[:, None] * rounded(terms @ linked.loadings) for rate, terms in pairs)
        return np.column_stack([_composed(slopes, series)[-1], loadings]) * math.factorial(order)

    def noise(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        linked, size = self.linked, max(map(abs, self.solution.survey.response_range))
        with np.errstate(all="ignore"):
            series = [linked.values(x, k) / math.factorial(k) for k in range(order + 1)]
            slopes = [np.abs(slope) for slope in self._derivatives(series[0], order)]
            sizes = [np.abs(values) for values in series]
            shaken = [s + linked.noise(x, k) + 1e-13 * s for k, s in enumerate(sizes)]
            whole = _composed(slopes, sizes)[-1]
            noise = _composed(slopes, shaken)[-1] - whole + 1e-13 * whole
        return noise * math.factorial(order) + 1e-25 * size / self.span**order + TINY

    def _derivatives(self, values: np.ndarray, order: int) -> list[np.ndarray]:
        return [self.scale.undo(values), *(self.scale.slope(values, k + 1) for k in range(order))]


def _composed(outer: Sequence[np.ndarray], inner: list[np.ndarray]) -> list[np.ndarray]:
    """Return the Taylor series of f(g), given f's derivatives at g, and the series of g."""
    total = [outer[0], *(np.zeros_like(outer[0]) for _ in inner[1:])]
    rise: list[Any] = [np.zeros_like(outer[0]), *inner[1:]]
    power = rise
    for k in range(1, len(inner)):
        total = [t + outer[k] / math.factorial(k) * p for t, p in zip(total, power, strict=True)]
        power = [sum(power[i] * rise[n - i] for i in range(n + 1)) for n in range(len(inner))]
    return total
