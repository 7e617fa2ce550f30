"""Derivatives of a user's own function, which SymPy cannot see into, by Chebyshev interpolation.

A curve needs one interpolant over its whole range, so that its roots can be bracketed. A surface
needs only the neighbourhood of a point, and so copes with a corner elsewhere.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

from polysym.algebra.expression import UserCall, variables
from polysym.errors import FormulaError, ModelError
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec

Inputs = Mapping[str, np.ndarray]
Numerical = Callable[[UserCall, int, Inputs], np.ndarray]  # a derivative of that order, by row

_RADII = 4.0 ** -np.arange(1, 18)


def chebyshev_nodes(degree: int) -> np.ndarray:
    return chebyshev.chebpts1(degree + 1)[::-1]


def chebyshev_series(values: np.ndarray) -> tuple[Any, Any]:
    """Return the coefficients, and the size of the last ones, from values at `chebyshev_nodes`.

    Those that are only rounding are zero, since a derivative would magnify them.
    """
    degree = values.shape[-1] - 1
    series = fft.dct(values) / (degree + 1)
    series[..., 0] /= 2
    sizes = np.abs(series)
    noise = 2e-15 * degree * sizes.max(axis=-1, keepdims=True)
    beyond = np.maximum.accumulate(sizes[..., ::-1], axis=-1)[..., ::-1]
    return np.where(beyond <= noise, 0.0, series), np.maximum(beyond, noise)[..., -degree // 4]


def near_points(
    spec: Spec, direction: Inputs, call: UserCall, order: int, inputs: Inputs
) -> np.ndarray:
    """Differentiate along each row's `direction`, over the radius that leaves the least error."""

    def values(nodes: np.ndarray) -> np.ndarray:
        steps = np.outer(_RADII, nodes)
        lines = {
            name: np.ravel(at[:, None, None] + np.multiply.outer(direction.get(name, 0), steps))
            for name, at in inputs.items()
        }
        return evaluate(call, lines, spec).reshape(-1, *steps.shape)

    series, errors = chebyshev_series(values(chebyshev_nodes(16)))
    best = np.nan_to_num(errors / _RADII**order, nan=np.inf).argmin(axis=1)
    derivatives = chebyshev.chebder(series[range(len(best)), best].T, order)
    return chebyshev.chebval(0.0, derivatives) / _RADII[best] ** order


@dataclass(frozen=True)
class OverRange:
    """Differentiates by one variable from `low` to `high`, with the other inputs `held`."""

    spec: Spec
    variable: str
    held: Mapping[str, float]
    low: float
    high: float
    _found: dict[UserCall, chebyshev.Chebyshev] = field(default_factory=dict)

    def __call__(self, call: UserCall, order: int, inputs: Inputs) -> np.ndarray:
        if call not in self._found:
            self._found[call] = self._interpolant(call)
        series, x = self._found[call], inputs[self.variable]
        low, high = series.domain
        return np.where((low <= x) & (x <= high), series.deriv(order)(x), np.nan)

    def _interpolant(self, call: UserCall) -> Any:
        if not {self.variable, *self.held} >= set(variables(call)):
            raise ModelError(
                f"{call.function}() from env can be differentiated only with its other arguments "
                "held. Give them in at=."
            )

        def values(domain: np.ndarray, nodes: np.ndarray) -> np.ndarray:
            inputs = {name: np.full(len(nodes), value) for name, value in self.held.items()}
            inputs[self.variable] = domain.mean() + np.ptp(domain) / 2 * nodes
            return evaluate(call, inputs, self.spec)

        ends = np.array([self.low, self.high])
        wider = ends + np.ptp(ends) * np.array([-0.5, 0.5])
        for domain, degree in product((wider, ends), (32, 128, 512, 2048)):
            with suppress(FormulaError):  # it may refuse to go beyond the data
                series, _ = chebyshev_series(values(domain, chebyshev_nodes(degree)))
                # A margin in which the function explodes would swamp the data's own range.
                limit = 1e3 * np.abs(values(ends, np.linspace(-1, 1, 33))).max()
                if np.abs(series).max() <= limit and not series[-degree // 4 :].any():
                    return chebyshev.Chebyshev(series, domain).trim()
        raise ModelError(
            f"{call.function}() from env is not smooth over the range of {self.variable!r}, so its "
            "slope cannot be found. Write it in the formula with NumPy's functions, such as "
            "np.maximum and np.where."
        )
