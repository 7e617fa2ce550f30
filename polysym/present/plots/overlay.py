"""Several fits on one pair of axes, with their training and test scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from polysym.algebra.expression import Variable
from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Cloud, block_points
from polysym.analysis.prediction import Errors, block_errors
from polysym.analysis.reference_grid import (
    balanced,
    fitted_range,
    grid_block,
    held_values,
    level_values,
    predictor,
    stand_ins,
)
from polysym.design.replay import from_numbers, to_numbers
from polysym.errors import OptionError, check_choice, listing
from polysym.formula.spec import Input
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels, ticks
from polysym.present.plots.legend import Entries
from polysym.present.plots.observed import scored_rows
from polysym.present.plots.response import ResponseAxis
from polysym.present.plots.rows import Layer, ShownRows
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label
from polysym.present.plots.trace import (
    Trace,
    broken,
    dotted_key,
    draw_trace,
    drawn_span,
    mark_beyond,
    set_up,
    steps,
    trace,
)

Score = Literal["r2", "rmse", "mse", "mae", "max_error"]
_SCORES: dict[Score, str] = {
    "r2": "$R^2$",
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "max_error": "Largest error",
}


def plot_overlay(
    fits: Sequence[Fitted],
    ax: Any,
    test: Any,
    x: str | None,
    at: Mapping[str, Any] | None,
    titles: Sequence[str] | None,
    score: Score,
    xlim: tuple[Any, Any] | None,
    names: Names | None,
    points: bool | str = True,
    bins: int | None = None,
    back_transform: str | None = None,
) -> Axes:
    check_choice("score", score, tuple(_SCORES))
    first = fits[0].solution
    check_names(first.spec, names)
    if any(fit.solution.spec.response != first.spec.response for fit in fits):
        modelled = list(dict.fromkeys(fit.solution.spec.response_label for fit in fits))
        raise OptionError(f"These fits model {listing(modelled)}. Overlay fits of one response.")
    if titles is not None and (isinstance(titles, str) or len(titles) != len(fits)):
        raise OptionError(f"labels= needs a list with one label for each of the {len(fits)} fits.")
    columns = _shared_columns(fits, x)
    lead, column = next((f, c) for f, c in zip(fits, columns, strict=True) if c)
    used = {c.name for fit in fits for c in fit.solution.spec.predictors}
    for name in dict(at or {}).keys() - used:
        predictor(first.spec, name)
    ranges = [
        _moved(c, column, fit.solution.survey.ranges[c.name]) if c else None
        for fit, c in zip(fits, columns, strict=True)
    ]
    data = (min(r[0] for r in ranges if r is not None), max(r[1] for r in ranges if r is not None))
    tests = [None if test is None else scored_rows(fit.solution, test, "test") for fit in fits]
    x, responses = column.name, [ResponseAxis(fit, names, back_transform) for fit in fits]
    training = {i: ShownRows(fits[i], points, bins) for i in _with_own_rows(fits, columns)}
    block, leader = tests[fits.index(lead)], responses[fits.index(lead)]
    tested = block_points(lead.solution, block) if block is not None and points else None
    reach = np.concatenate([data, tested.inputs[x] if tested else []])
    span = (reach.min(), reach.max()) if xlim is None else drawn_span(column, xlim)
    # Fits compare only at the same levels.
    levels = {name: v for fit in fits for name, v in stand_ins(fit.solution).items()}
    curves = [
        _trace(fit, response, own, column, levels | dict(at or {}), span)
        for fit, response, own in zip(fits, responses, columns, strict=True)
    ]

    ax, entries, groups, heights = (sheet := Sheet(ax)).ax, Entries(), Entries(), []
    set_up(
        ax.xaxis,
        [f.solution.spec for f, c in zip(fits, columns, strict=True) if c],
        column,
        span,
        names,
    )
    leader.label(ax.yaxis, beside_log=ax.get_xscale() == "log" and sheet.whole)
    for i, rows in training.items():
        cloud, place = (
            Cloud(fits[i].solution, x, {}, {}, False),
            partial(ticks.positions, columns[i] or column),
        )
        jumps = _moved(column, columns[i] or column, np.concatenate([c.jumps for c in curves]))
        heights.append(rows.draw([Layer(cloud, ax, place, "0.6", jumps=jumps)], responses[i]))
        entries = entries or rows.keys("0.6", leader, "Data" if test is None else "Training", False)
    if tested:
        heights.append(y := leader.rows(tested.response))
        canvas.scatter(ax, ticks.positions(column, tested.inputs[x]), y, canvas.ink(), marker="^")
        entries.append((canvas.key(canvas.ink(), "^", markersize=5), "Test"))
    # R² measures a fit to the mean, and would make any other look like a failure.
    methods = [fit.solution.method for fit in fits]
    scored = [score != "r2" or (m.is_central and not m.resists_leverage) for m in methods]
    measure = _SCORES[score] + leader.fitted_scale + ("" if test is None else ", training / test")
    if any(fit.solution.spec.weights_label for fit in fits):  # whose own R² is weighted
        measure = f"unweighted {measure}"
    for index, title in enumerate(titles or _titles(fits)):
        fit, style, block = fits[index], canvas.line_style(index), tests[index]
        draw_trace(ax, column, curves[index], style)
        errors = [fit.errors] + ([] if block is None else [block_errors(fit.solution, block)])
        text = " / ".join(_score(each, score) for each in errors)
        text = f": {text}" if all(scored) else f": {measure} = {text}" * scored[index]
        groups.append((canvas.key(marker="", **style), label(title, 36) + text))
    shown = np.concatenate([[], *heights])
    sheet.frame(shown if len(shown) else np.concatenate([curve.inside() for curve in curves]))
    entries += ([] if xlim is None else mark_beyond(ax, column, span, data)) or dotted_key(curves)
    if len(used) > 1:
        where = "as given" if at else "at their means or reference levels"
        sheet.caption(ax, f"other variables {where}")
    return sheet.finish(entries, groups, measure * all(scored))


def _trace(
    fit: Fitted,
    response: ResponseAxis,
    own: Input | None,
    column: Input,
    at: Mapping[str, Any],
    span: tuple[float, float],
) -> Trace:
    """Trace a fit along `column`, of which `own` is its own record."""
    solution, name = fit.solution, column.name
    known = {c.name for c in solution.spec.predictors}
    given = {other: value for other, value in at.items() if other in known}
    settings = balanced(fit.support, held_values(solution, [name], given), [name], given)
    low, high = _moved(own, column, fitted_range(fit.support, settings, name)) if own else span
    moved = partial(_moved, column, own or column)
    return broken(
        solution.spec,
        name,
        steps(span, (low, high)),
        lambda x: solution.fitted(grid_block(solution, settings, {name: moved(x)})),
        lambda x: replace(trace(fit.support, response, settings, name, moved(x)), x=x),
    )


def _shared_columns(fits: Sequence[Fitted], x: str | None) -> list[Input | None]:
    """Return each fit's own record of the x variable; None for a fit that does not use it."""
    numeric = [
        {c.name: c for c in spec.regressors if not level_values(spec, c)}
        for spec in (fit.solution.spec for fit in fits)
    ]
    known = list(dict.fromkeys(name for own in numeric for name in own))
    pairs = {name for fit in fits for name in fit.solution.survey.indicators}
    if x is None and len(graded := [name for name in known if name not in pairs] or known) == 1:
        x = graded[0]
    if x not in known:
        cure = f"Pass x= with {listing(known, 'or', 12)}." if known else "These fits have none."
        raise OptionError(f"An overlay is drawn along one numeric variable. {cure}")
    return [own.get(x) for own in numeric]


def _moved(source: Input, target: Input, numbers: Any) -> np.ndarray:
    """Fits to different rows count dates from different origins."""
    if source.clock == target.clock:
        return np.asarray(numbers)
    return to_numbers(target, from_numbers(source, np.asarray(numbers)))


def _with_own_rows(fits: Sequence[Fitted], columns: Sequence[Input | None]) -> list[int]:
    """Return the places of the fits whose rows are drawn: one of any that share them."""
    first: dict[Any, int] = {}
    for place, (fit, column) in enumerate(zip(fits, columns, strict=True)):
        if column is not None and fit.design is not None:
            survey = fit.solution.survey
            key = survey.nobs, survey.response_range, survey.means[column.name]
            trust = fit.solution.method.robustness_weights(fit.solution, fit.design.sample)
            first[key] = first.get(key, place) if trust is None else place  # to mark outliers
    return list(first.values())


def _titles(fits: Sequence[Fitted]) -> list[str]:
    """Name the fits by the first thing that tells them apart."""
    solutions = [fit.solution for fit in fits]
    methods = [f", {s.method.title}" if s.method.title else "" for s in solutions]
    degrees = [
        f"Degree {max(s.basis.layout.degrees)}"
        if all(isinstance(atom, Variable) for atom in s.spec.atoms)
        else s.spec.formula.partition("~")[2].strip()
        for s in solutions
    ]
    formulas = [s.spec.formula.partition("~")[2].strip() for s in solutions]
    if len(set(formulas)) == len(set(degrees)) == 1 and len(set(methods) - {""}) == len(fits):
        return [method[2].upper() + method[3:] for method in methods]
    for heads in (degrees, formulas):
        titles = [head + method for head, method in zip(heads, methods, strict=True)]
        if len(set(titles)) == len(fits):
            return titles
    return [f"Fit {number}" for number in range(1, len(fits) + 1)]


def _score(errors: Errors, score: Score) -> str:
    value = errors.scores()[score]
    return labels.score_text(value) if score == "r2" else labels.error_text(value)
