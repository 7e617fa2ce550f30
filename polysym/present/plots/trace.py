"""One fitted curve with its bands, and the stretch of x that it is drawn over."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from polysym.algebra.expression import variables
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.prediction import interval_columns
from polysym.analysis.reference_grid import Settings, grid_block, where_known
from polysym.design.replay import to_numbers
from polysym.errors import OptionError
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Input, Spec
from polysym.present.plots import canvas
from polysym.present.plots.labels import response_input

Span = tuple[float, float]

BANDS = {"confidence": ("ci",), "prediction": ("pi",), "both": ("pi", "ci")}
BAND_OPACITY = {"ci": 0.28, "pi": 0.12}
_STEPS = 300


@dataclass(frozen=True)
class Trace:
    """Values along x, as places on the response's axis."""

    x: np.ndarray
    fit: np.ndarray
    outside: np.ndarray  # of the data
    limits: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def trace(
    support: Support,
    held: Settings,
    name: str,
    x: np.ndarray,
    bands: tuple[str, ...] = (),
    alpha: float = 0.05,
) -> Trace:
    """Evaluate the fit along one variable. Values are NaN where the model is undefined."""
    solution = support.solution
    block, response = grid_block(solution, held, {name: x}), response_input(solution.spec)
    with np.errstate(all="ignore"):
        if bands:
            weights: Any = solution.weight_sum / solution.survey.nobs
            if solution.spec.weights and weights_follow(solution.spec):
                weights = evaluate(solution.spec.weights, block.inputs, solution.spec, block.size)
            columns = interval_columns(solution, block, weights, alpha)
        else:
            columns = {"fit": solution.fitted(block)}
        at = {
            key: canvas.positions(response, where_known(solution.spec, block, values))
            for key, values in columns.items()
        }
    limits = {kind: (at[f"{kind}_lower"], at[f"{kind}_upper"]) for kind in bands}
    return Trace(x, at["fit"], support.outside(block), limits)


def weights_follow(spec: Spec) -> bool:
    """Say whether the predictors alone settle a new row's weight."""
    if spec.weights is None:
        return spec.weights_label is None
    return set(variables(spec.weights)) <= {column.name for column in spec.predictors}


def drawn_span(column: Input, xlim: Any) -> Span:
    """Read the user's `xlim`, which holds dates for a date."""
    if np.ndim(xlim) == 1 and len(xlim) == 2:
        low, high = to_numbers(column, list(xlim)).tolist()
        if -np.inf < low < high < np.inf:
            return low, high
    raise OptionError(f"xlim={xlim!r} must be two values of {column.name!r}, the lower first.")


def steps(span: Span, data: Span) -> np.ndarray:
    """Return places to evaluate a curve: crowded at the data's ends, where polynomials swing."""
    low, high = data
    inside = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, _STEPS))) / 2
    parts = [np.linspace(*span, _STEPS), inside[1:-1], np.array(data)]
    if 0 < 100 * low < high:
        parts.append(np.geomspace(low, high, _STEPS))
    x = np.unique(np.concatenate(parts))
    return x[(span[0] <= x) & (x <= span[1])]


def draw_trace(ax: Axes, column: Input, curve: Trace, style: dict[str, Any]) -> None:
    """Draw a curve and its bands, dotted outside the data."""
    x = canvas.positions(column, curve.x)
    for kind, (lower, upper) in curve.limits.items():
        canvas.band(ax, x, lower, upper, style["color"], alpha=BAND_OPACITY[kind], zorder=1.5)
    between = curve.outside[:-1] | curve.outside[1:]
    cuts = [0, *(np.flatnonzero(np.diff(between)) + 1), len(between)]
    for first, last in sorted(pairwise(cuts), key=lambda pair: between[pair[0]]):
        line = {**style, "linestyle": ":"} if between[first] else style
        ax.plot(x[first : last + 1], curve.fit[first : last + 1], zorder=3, **line)


def dotted_key(curves: Iterable[Trace]) -> list[tuple[Any, str]]:
    """Return the legend's entry for dotted stretches, if there are any."""
    dotted = any((curve.outside & ~pd.isna(curve.fit)).any() for curve in curves)
    return [(canvas.key(canvas.ink(), "", linestyle=":"), "Extrapolated")] * dotted


def mark_beyond(ax: Axes, column: Input, span: Span, data: Span) -> list[tuple[Any, str]]:
    """Shade where `span` passes the data, and return the legend's entry for that."""
    shades = [
        ax.axvspan(
            *canvas.positions(column, ends), facecolor=canvas.ink(), alpha=0.09, lw=0, zorder=0
        )
        for ends in ((span[0], min(data[0], span[1])), (max(data[1], span[0]), span[1]))
        if ends[0] < ends[1]
    ]
    ax.set_xlim(*canvas.positions(column, span))
    return [(shade, "Extrapolated") for shade in shades[:1]]


def limit_height(ax: Axes, values: np.ndarray) -> None:
    """Keep a wild curve or band from squeezing `values` into less than a third of the height."""
    values = values[np.isfinite(values)]
    if len(values) and (reach := float(np.ptp(values))) and ax.get_yscale() == "linear":
        (bottom, top), low, high = ax.get_ylim(), values.min(), values.max()
        if top - bottom > 3 * reach:
            ax.set_ylim(max(bottom, low - reach / 2), min(top, high + reach / 2))
