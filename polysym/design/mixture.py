"""Predictors that add up to a constant, as the components of a mixture do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from polysym.formula.scheffe import Blend
from polysym.formula.spec import Mixture
from polysym.io.columns import TypedColumn

Values = Mapping[str, np.ndarray]
Least = Callable[[tuple[str, ...]], np.ndarray]  # `least_sums` over all the rows

# Shares of the narrowest component's range.
_SPREAD = 0.03  # how far the fitted sums may spread
ROUNDED = 0.2  # and how far about 1 or 100, where thirds written as 0.33 add up to 0.99
_TYPED = 0.002  # how far a new sum may miss them


def find_mixtures(sample: Values, ranges: Mapping[str, Any], over: Least) -> tuple[Mixture, ...]:
    """Look for constant sums in the sample, and go over the rows only to confirm one."""
    names = [name for name in sample if ranges[name][0] < ranges[name][1]]
    if len(names) < 2 or len(names) > len(sample[names[0]]):
        return ()
    spans = np.array([ranges[name][1] - ranges[name][0] for name in names])
    values = np.array([sample[name] for name in names])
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
        least = over(components)
        if _is_constant(least[0], -least[1], narrowest, many):
            ends = (least - _TYPED * narrowest) * [1, -1]
            found.append(Mixture(components, _roundest(least[0], -least[1]), *ends.tolist()))
    return tuple(found)


def _is_constant(low: float, high: float, narrowest: float, many: bool) -> bool:
    """Judge sums from `low` to `high`. Unless there are `many`, they can be close by chance."""
    shares = any(0.97 * whole <= low <= whole <= high <= 1.03 * whole for whole in (1, 100))
    return high - low <= narrowest * (ROUNDED if shares else _SPREAD if many else 1e-6)


def least_sums(components: Sequence[str], values: Values) -> np.ndarray:
    """Return the least sum of the components, and the least of its negative."""
    sums = np.sum([values[name] for name in components], axis=0)
    return np.array([sums.min(initial=np.inf), -sums.max(initial=-np.inf)])


def as_blend(mixture: Mixture, sample: Values, degree: int | None) -> Blend | None:
    """Accept shares that miss their total by no more than their typed digits explain.

    Two parties' votes come near 100 and two counts near some total, but the rest of those is real.
    """
    values = np.array([sample[name] for name in mixture.components])
    if values.min() < -1e-9 * mixture.total or np.isin(values, (0, 1)).all():
        return None
    if degree and mixture.total not in (1, 100, 1000) and not _shares_out(mixture.total, values):
        return None
    unit = np.zeros(values.shape[1])  # of each row's last digit
    for digits in range(8, -1 if mixture.total in (100, 1000) else 0, -1):
        typed = np.isclose(values, values.round(digits), rtol=2e-7, atol=0).all(axis=0)
        unit[typed] = 10.0**-digits
    if len(values) == 2:  # a pair still adds up, unless eighths went up or thirds were cut short
        step = mixture.total / 24
        unit *= np.abs(values[0] - step * (values[0] / step).round()) < unit
    missed = np.abs(values.sum(axis=0) - mixture.total) - 1e-6 * mixture.total
    if (missed > (len(values) - 1) * unit).any():
        return None
    return Blend(mixture, (degree or 0) < 3 or _supports_cubic(values), bool(missed.max() > 0))


def _shares_out(total: float, values: np.ndarray) -> bool:
    """Whether an unusual total is divided up, as a day's hours are, and is no mere identity.

    A pair may be one variable given twice. Age, tenure and a year add up to a date, nearly all of
    which never moves. Columns that take turns to rise are the codes of a category.
    """
    above = values - values.min(axis=1, keepdims=True)
    blended = (above > 0).sum(axis=0).max() > 1
    return bool(len(values) > 2 and blended and above.sum(axis=0).max() >= total / 10)


def _supports_cubic(values: np.ndarray) -> bool:
    """Whether the blends can tell the full cubic's terms apart, as a centroid design's cannot."""
    values = np.unique(values, axis=1)
    values -= values.min(axis=1, keepdims=True)
    values /= values.sum(axis=0)
    pairs = list(combinations(values, 2))
    terms = [*values, *(a * b for a, b in pairs), *(a * b * (a - b) for a, b in pairs)]
    terms += [a * b * c for a, b, c in combinations(values, 3)]
    columns = np.array(terms) / np.linalg.norm(terms, axis=1, keepdims=True).clip(1e-300)
    return bool(np.linalg.matrix_rank(columns, tol=1e-7) == len(terms))


def closed(mixtures: Sequence[Mixture], columns: Mapping[Any, TypedColumn]) -> dict[Any, Any]:
    """Scale rounded blends, such as three times 0.333, to their total. Others stay as they are.

    Scheffé's terms have no intercept, so a sum that is 1% short would take 1% off the response.
    """
    columns = dict(columns)
    for mixture in mixtures:
        values = {name: columns[name].values for name in mixture.components}
        sums = np.sum(list(values.values()), axis=0)
        rounded = ~mixture.misses(values) & (np.abs(sums - mixture.total) > 1e-13 * mixture.total)
        factors = mixture.total / np.where(rounded, sums, mixture.total)
        for name in values if rounded.any() else ():
            columns[name] = replace(columns[name], values=values[name] * factors, extent=None)
    return columns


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
