"""The readings of an inverse prediction: their values on the model's scale, and their scatter."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Variable, variables
from polysym.analysis.curve.bands import Scatter
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.response_scale import response_scale
from polysym.analysis.scale import Scale, at
from polysym.design.replay import to_numbers
from polysym.design.sigma import with_sigma
from polysym.errors import DataError, ModelError, OptionError, listing
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Input, Spec
from polysym.inference.families import Family
from polysym.inference.solution import Solution
from polysym.io.quantities import magnitudes


@dataclass(frozen=True)
class Readings:
    labels: pd.Index | None  # if they came with any
    column: Input  # what they are values of
    given: np.ndarray
    levels: np.ndarray  # on the scale of the formula's left side
    inputs: Mapping[str, np.ndarray]  # the response's own column, if the readings give it
    transformed: bool  # whether they are values of an expression, such as log(y)
    stretch: Any = 1.0  # the slope of the levels against the given values

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self.given)) if self.labels is None else self.labels


def read(solution: Solution, y: Any, original_scale: bool) -> Readings:
    """With `original_scale`, `y` holds values of what is inside a response such as `log(y)`."""
    y = y.squeeze(axis=1) if isinstance(y, pd.DataFrame) else y
    labels = y.index if isinstance(y, pd.Series) else None
    if solution.family:
        if original_scale and not isinstance(solution.spec.response, Variable):
            response_scale(solution, "original_scale")  # refuses: a mean cannot be undone
        return _means(solution.family, solution.spec, y, labels)
    spec, names = solution.spec, variables(solution.spec.response)
    plain = isinstance(spec.response, Variable)
    direct, single = original_scale or plain, len(names) == 1
    source = next(column for column in spec.inputs if column.name == names[0])
    column = source if direct and single else Input(spec.response_label)
    given = levels = numbers(column, y)
    inputs = {source.name: given} if direct and single else {}
    stretch: Any = 1.0
    if original_scale and not plain:
        scale = _scale(solution)

        def transformed(values: np.ndarray) -> np.ndarray:
            if scale:
                return at(scale.transform, values)
            return evaluate(spec.response, {source.name: values}, spec)

        levels, step = transformed(given), 1e-6 * np.abs(given) + 1e-12 * (given == 0)
        with np.errstate(invalid="ignore"):
            stretch = (transformed(given + step) - transformed(given - step)) / (2 * step)
        bad = ~np.isfinite(levels) & ~np.isnan(given)
        low, high = sorted(scale.ends) if scale else (-np.inf, np.inf)
        if (shown := given[bad if bad.any() else (given < low) | (given > high)]).size:
            fault = "is undefined for" if bad.any() else "turns back or breaks before it reaches"
            raise DataError(
                f"{spec.response_label} {fault} the reading {listing(shown.tolist())}. "
                "Leave it out."
            )
    elif single and not plain and spec.weights:
        with suppress(ModelError):
            inputs = {source.name: response_scale(solution).undo(given)}
    return Readings(labels, column, given, levels, inputs, not direct, stretch)


def _means(family: Family, spec: Spec, y: Any, labels: pd.Index | None) -> Readings:
    given = numbers(column := Input(spec.response_label), y)
    low, high = sorted(family.ends)
    if (bad := given[(given <= low) | (given >= high)]).size:
        span = f"between {low:g} and {high:g}" if high < np.inf else f"above {low:g}"
        raise DataError(
            f"The fitted mean of {spec.response_label!r} lies {span}, so it never reaches "
            f"{listing(bad.tolist(), 'or')}. Give a value {span}."
        )
    return Readings(labels, column, given, family.linear(given), {}, False)


def _scale(solution: Solution) -> Scale | None:
    """Readings are only put through the transform, so a monotone one needs no inverse."""
    try:
        return response_scale(solution, "original_scale")
    except ModelError:
        name, *others = variables(solution.spec.response)
        if not others and name in solution.survey.ranges:
            grid = {name: np.linspace(*solution.survey.ranges[name], 257)}
            steps = np.diff(evaluate(solution.spec.response, grid, solution.spec))
            if (steps > 0).all() or (steps < 0).all():
                return None
        raise


def numbers(column: Input, values: Any) -> np.ndarray:
    """Encode one value or many. A missing one is NaN."""
    encoded = to_numbers(column, values)
    if np.isinf(encoded).any():
        raise DataError(f"A value of {column.name!r} is infinite. Give finite values.")
    return encoded


def scatter(
    curve: FittedCurve, readings: Readings, replicates: Any, weights: Any, sigma: Any = None
) -> Scatter:
    """Return the variance of each reading, which may depend on the unknown x through its weight."""
    solution, spec = curve.solution, curve.solution.spec
    if curve.averaged:
        raise ModelError(
            f"One reading has its own {listing(curve.averaged)}, which this curve averages over. "
            "Give them in at=, or pass mean=True to ask where the average takes that value."
        )
    counts = _for_each("replicates", replicates, readings)
    if (counts % 1).any():
        raise OptionError(
            "replicates= counts the measurements behind a reading: give whole numbers."
        )
    with_sigma(weights, sigma)  # refuses both
    if sigma is not None:
        given = _for_each("sigma", magnitudes("sigma", sigma, readings.column.unit), readings)
        own = (given * readings.stretch) ** 2 / counts
        return lambda x, which: own[which]
    variances = solution.scale / counts
    if weights is not None:
        variances /= _for_each("weights", weights, readings)
    if weights is not None or spec.weights_label is None or np.isnan(solution.df_tests):
        return lambda x, which: variances[which]
    known = {curve.variable, *curve.held, *readings.inputs}
    if spec.weights is None or not known >= set(variables(spec.weights)):
        wanted = f"weight, on the scale of the fit's ({spec.weights_label}). Pass weights="
        wanted = "own standard uncertainty. Pass sigma=" if solution.has_stated_scale else wanted
        raise OptionError(
            f"An interval needs each reading's {wanted} with a number or one for each reading, or "
            "mean=True if the values are known exactly."
        )
    return partial(_weighted, curve, spec.weights, readings.inputs, variances)


def _weighted(
    curve: FittedCurve,
    weight: Expression,
    responses: Mapping[str, np.ndarray],
    variances: np.ndarray,
    x: np.ndarray,
    which: np.ndarray,
) -> np.ndarray:
    inputs = curve.inputs(x.ravel())
    for name in responses.keys() & set(variables(weight)):
        inputs[name] = np.broadcast_to(responses[name][which], x.shape).ravel()
    weights = evaluate(weight, inputs, curve.solution.spec).reshape(x.shape)
    # Past zero, a weight such as 1/x goes on by its size.
    return variances[which] / np.abs(weights)


def _for_each(name: str, values: Any, readings: Readings) -> np.ndarray:
    """Return a positive number for each reading. Two Series are matched by their labels."""
    index, labelled = readings.index, readings.labels is not None
    if labelled and isinstance(values, pd.Series) and not values.index.equals(index):
        if not (values.index.is_unique and index.isin(values.index).all()):
            raise OptionError(f"{name}= has other labels than the readings. Give it their index.")
        values = values.reindex(index)
    try:
        given = np.broadcast_to(np.asarray(values, dtype=float), len(index))
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"{name}= takes a number, or one for each of the {len(index):,} readings."
        ) from error
    if not (np.isfinite(given) & (given > 0)).all():
        raise OptionError(f"{name}= must be positive and finite for every reading.")
    return given
