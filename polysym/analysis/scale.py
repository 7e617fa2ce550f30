"""The map from what a polynomial gives, such as log(y) or a link, to the response itself."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from polysym.algebra.expression import Call, Expression, Number, Variable, substituted
from polysym.formula.evaluate import Scope, evaluate

VALUE = Variable("\0value")  # what a transform's step, or its inverse, is a function of

Range = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """A monotone map from what the polynomial gives to the quantity that the user measured."""

    quantity: Expression  # a column, or what several make, as in deaths / people
    inverse: Expression  # of `VALUE`
    domain: Range = (-math.inf, math.inf)  # the values that the transform takes
    ends: Range = (-math.inf, math.inf)  # of the quantity, at those of the domain
    transform: Expression = VALUE  # the left side, with `VALUE` for the quantity

    def outside(self, values: np.ndarray) -> np.ndarray:
        return (values < self.domain[0]) | (values > self.domain[1])

    def undo(self, values: np.ndarray) -> np.ndarray:
        """NaN where no value of the quantity gives that of the transform."""
        return np.where(self.outside(values), np.nan, at(self.inverse, values))

    def limits(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map an interval. A limit past the domain becomes the end of the quantity's range."""
        low, high = self.domain
        first, second = (
            np.select([limit <= low, limit >= high], self.ends, at(self.inverse, limit))
            for limit in map(np.asarray, (lower, upper))
        )
        empty = (upper < low) | (lower > high)
        ordered = np.minimum(first, second), np.maximum(first, second)
        return np.where(empty, np.nan, ordered[0]), np.where(empty, np.nan, ordered[1])

    def slope(self, values: np.ndarray, order: int = 1) -> np.ndarray:
        """Return the change in the quantity for each unit of the polynomial, or its changes."""
        from polysym.analysis.calculus.symbolic import atom_derivative, rate

        derivative = atom_derivative(self.inverse, (VALUE.name,), order)
        inputs = {VALUE.name: values, rate(VALUE.name): np.ones_like(values)}
        slopes = evaluate(derivative.formula if derivative else Number(0.0), inputs, Scope())
        if np.isfinite(self.ends).all():  # far out on a logistic curve, the formula gives inf / inf
            slopes = np.where(np.isnan(slopes) & np.isfinite(values), 0.0, slopes)
        return np.where(self.outside(values), np.nan, slopes)

    def averaged(self, shifts: np.ndarray, weights: np.ndarray) -> "Scale":
        """Return the weighted mean of this map over shifts of its argument.

        A shift may carry past an end where the inverse goes on, as a square does, but not a pole.
        """
        moved = (Call("add", (VALUE, Number(shift))) for shift in shifts.tolist())
        parts = (substituted(self.inverse, {VALUE: value}.get) for value in moved)
        terms = (
            Call("multiply", (Number(w), p)) for w, p in zip(weights.tolist(), parts, strict=True)
        )
        mean = reduce(lambda left, right: Call("add", (left, right)), terms)
        domain, ends = list(self.domain), list(self.ends)
        for side, shift in enumerate([shifts.min(), shifts.max()]):
            if math.isfinite(domain[side]):
                if math.isinf(ends[side]) or np.isnan(at(mean, domain[side])):
                    domain[side] -= float(shift)
                if math.isfinite(ends[side]):
                    ends[side] = float(at(mean, domain[side]))
        return replace(self, inverse=mean, domain=(domain[0], domain[1]), ends=(ends[0], ends[1]))


def at(function: Expression, values: np.ndarray | float) -> np.ndarray:
    """Evaluate a function of `VALUE`."""
    return evaluate(function, {VALUE.name: np.asarray(values, dtype=float)}, Scope())
