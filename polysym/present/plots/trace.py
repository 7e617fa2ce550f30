"""One fitted curve with its bands, and the stretch of x that it is drawn over."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch

from polysym.algebra.expression import Call, Expression, Variable, variables, walk
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.jumps import jumps
from polysym.analysis.prediction import interval_columns
from polysym.analysis.reference_grid import Settings, grid_block, where_known
from polysym.design.replay import to_numbers
from polysym.errors import OptionError
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Input, Spec
from polysym.present.equation.notation import Names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.legend import Entries
from polysym.present.plots.response import ResponseAxis

Span = tuple[float, float]

BANDS = {"confidence": ("ci",), "prediction": ("pi",), "both": ("pi", "ci")}
_OPACITY = {"ci": 0.21, "pi": 0.1}
_STEPS = 300


@dataclass(frozen=True)
class Trace:
    """Values along x, as places on the response's axis. NaN breaks the line."""

    x: np.ndarray
    fit: np.ndarray
    outside: np.ndarray  # of the data
    limits: dict[str, list[np.ndarray]] = field(default_factory=dict)
    jumps: np.ndarray = field(default_factory=lambda: np.empty(0))  # the x on each side of each

    def inside(self) -> np.ndarray:
        """Return the heights that the axes must show: the curve in the data, the bands' waists."""
        ends = [limit for pair in self.limits.values() for limit in pair]
        waists = [np.nanmedian(limit) for limit in ends if np.isfinite(limit).any()]
        own = self.fit[~self.outside & np.isfinite(self.fit)]
        return np.append(np.quantile(own, [0.02, 0.98]) if len(own) else [], waists)


def trace(
    support: Support,
    response: ResponseAxis,
    held: Settings,
    name: str,
    x: np.ndarray,
    bands: tuple[str, ...] = (),
    alpha: float = 0.05,
) -> Trace:
    """Evaluate the fit at values of one variable. They are NaN where the model is undefined."""
    solution = support.solution
    block = grid_block(solution, held, {name: x})
    with np.errstate(all="ignore"):
        if bands:
            weights: Any = solution.weight_sum / solution.survey.nobs
            if solution.spec.weights and weights_follow(solution.spec):
                weights = evaluate(solution.spec.weights, block.inputs, solution.spec, block.size)
            columns = interval_columns(solution, block, weights, alpha)
        else:
            columns = {"fit": solution.fitted(block)}
        at = {key: where_known(solution.spec, block, values) for key, values in columns.items()}
        limits = {k: response.limits(k, at[f"{k}_lower"], at[f"{k}_upper"]) for k in bands}
        return Trace(x, response.curve(at["fit"]), support.outside(block), limits)


def broken(
    spec: Spec,
    name: str,
    x: np.ndarray,
    values: Callable[[np.ndarray], np.ndarray],
    traced: Callable[[np.ndarray], Trace],
) -> Trace:
    """Trace a curve along `x`, right up to each jump or pole of its `values` but not across."""
    if all(e == Variable(name) for e in spec.expressions if name in variables(e)):
        return traced(x)
    sides = jumps(values, x)
    curve = traced(x := np.union1d(x, sides))
    after = np.searchsorted(x, sides[1])

    def gapped(heights: np.ndarray) -> np.ndarray:
        return np.insert(heights, after, np.nan)

    limits = {kind: list(map(gapped, pair)) for kind, pair in curve.limits.items()}
    outside = np.insert(curve.outside, after, False)
    return Trace(np.insert(x, after, sides[1]), gapped(curve.fit), outside, limits, sides.ravel())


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
    """Return places to evaluate a curve, close enough on a linear and on a logarithmic axis.

    They crowd at the data's ends, where polynomials swing.
    """
    low, high = data
    inside = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, _STEPS))) / 2
    parts = [np.linspace(*span, _STEPS), inside[1:-1], np.array(data)]
    if 0 < 10 * (start := span[0] if span[0] > 0 else low) < span[1]:
        parts.append(np.geomspace(start, span[1], _STEPS))
    x = np.unique(np.concatenate(parts))
    return x[(span[0] <= x) & (x <= span[1])]


def is_logged(spec: Spec, name: str) -> bool:
    """Say whether a variable enters the model through its logarithm alone."""

    def logged(node: Expression) -> bool:
        if isinstance(node, Call) and node.function in ("log", "log2", "log10"):
            calls = {part.function for part in walk(node.arguments[0]) if isinstance(part, Call)}
            if calls <= {"multiply", "divide", "power"}:
                return True
        return node != Variable(name) and all(map(logged, getattr(node, "arguments", ())))

    return any(name in variables(atom) for atom in spec.atoms) and all(map(logged, spec.atoms))


def set_up(
    axis: Axis, specs: Iterable[Spec], column: Input, span: Span, names: Names | None
) -> None:
    """Scale and name a variable's axis. Axes that already show something keep their scale."""
    specs, ax = list(specs), axis.axes
    fresh = not ax.has_data() and axis.get_scale() == "linear" and ax.name != "3d"
    if fresh and span[0] > 0 and all(is_logged(spec, column.name) for spec in specs):
        ax.set(**{"xscale" if axis is ax.xaxis else "yscale": "log"})
    ticks.label_axis(axis, column, labels.name_label(specs[0], column.name, names))
    if not column.clock and span[1] - span[0] >= 3 and not np.mod(span, 1).any():
        ticks.whole_numbers(axis)


def draw_trace(ax: Axes, column: Input, curve: Trace, style: dict[str, Any]) -> None:
    """Draw a curve and its bands, dotted outside the data."""
    x = ticks.positions(column, curve.x)
    for kind, (lower, upper) in curve.limits.items():
        canvas.band(ax, x, lower, upper, style["color"], alpha=_OPACITY[kind], zorder=1.5)
    between = curve.outside[:-1] | curve.outside[1:]
    cuts = [0, *(np.flatnonzero(np.diff(between)) + 1), len(between)] if len(between) else []
    for first, last in sorted(pairwise(cuts), key=lambda pair: between[pair[0]]):
        line = {**style, "linestyle": ":"} if between[first] else style
        ax.plot(x[first : last + 1], curve.fit[first : last + 1], zorder=3, **line)


def band_key(kind: str, colour: Any) -> Patch:
    return Patch(facecolor=colour, alpha=_OPACITY[kind], linewidth=0)


def dotted_key(curves: Iterable[Trace]) -> Entries:
    """Return the legend's entry for dotted stretches, if any is long enough to be seen."""
    lengths = ((np.diff(c.x), c.outside & ~np.isnan(c.fit)) for c in curves)
    dotted = any(own @ (out[1:] | out[:-1]) > 0.005 * own.sum() for own, out in lengths)
    return [(canvas.key(canvas.ink(), "", linestyle=":"), "Extrapolated")] * dotted


def mark_beyond(ax: Axes, column: Input, span: Span, data: Span) -> Entries:
    """Shade where `span` passes the data, and return the legend's entry for that."""
    shade: Any = {"facecolor": canvas.ink(), "alpha": 0.07, "linewidth": 0}
    stretches = ((span[0], min(data[0], span[1])), (max(data[1], span[0]), span[1]))
    beyond = [ends for ends in stretches if ends[0] < ends[1]]
    for ends in beyond:
        ax.axvspan(*ticks.positions(column, ends), zorder=0, **shade)
    ax.set_xlim(*ticks.positions(column, span))
    return [(Patch(**shade), "Extrapolated")] * bool(beyond)
