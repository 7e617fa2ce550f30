"""Several fits on one pair of axes, with their training and test scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from polysym.algebra.expression import Variable
from polysym.analysis.fitted import Fitted
from polysym.analysis.plotted_rows import Points, block_points, fitted_points
from polysym.analysis.prediction import Errors, block_errors
from polysym.analysis.reference_grid import (
    balanced,
    fitted_range,
    held_values,
    level_values,
    predictor,
    stand_ins,
)
from polysym.design.replay import from_numbers, to_numbers
from polysym.errors import OptionError, check_choice, listing
from polysym.formula.spec import Input
from polysym.present.equation.notation import Names, check_names
from polysym.present.plots import canvas, labels
from polysym.present.plots.fonts import with_fallback_fonts
from polysym.present.plots.observed import scored_rows
from polysym.present.plots.trace import (
    dotted_key,
    draw_trace,
    drawn_span,
    limit_height,
    mark_beyond,
    steps,
    trace,
)

_SCORES = {"r2": "$R^2$", "rmse": "RMSE", "mse": "MSE", "mae": "MAE"}


@with_fallback_fonts
def plot_overlay(
    fits: Sequence[Fitted],
    ax: Any,
    test: Any,
    x: str | None,
    at: Mapping[str, Any] | None,
    titles: Sequence[str] | None,
    score: str,
    xlim: tuple[Any, Any] | None,
    names: Names | None,
) -> Axes:
    check_choice("score", score, tuple(_SCORES))
    first = fits[0].solution
    check_names(first.spec, names)
    if any(fit.solution.spec.response != first.spec.response for fit in fits):
        responses = list(dict.fromkeys(fit.solution.spec.response_label for fit in fits))
        raise OptionError(f"These fits model {listing(responses)}. Overlay fits of one response.")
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
    clouds = _training_points(fits, columns, "Data" if test is None else "Training")
    if (block := tests[fits.index(lead)]) is not None:
        clouds.append((lead, block_points(lead.solution, block), "Test"))
    x = column.name
    places = [_moved(predictor(f.solution.spec, x), column, p.inputs[x]) for f, p, _ in clouds]
    reach = np.concatenate([data, *([p.min(), p.max()] for p in places)])
    span = (reach.min(), reach.max()) if xlim is None else drawn_span(column, xlim)

    curves = []
    # Fits compare only at the same levels.
    levels = {name: v for fit in fits for name, v in stand_ins(fit.solution).items()}
    for fit, own in zip(fits, columns, strict=True):
        known = {c.name for c in fit.solution.spec.predictors}
        given = {name: value for name, value in (levels | dict(at or {})).items() if name in known}
        held = held_values(fit.solution, [column.name], given)
        settings = balanced(fit.support, held, [column.name], given)
        ends = _moved(own, column, fitted_range(fit.support, settings, own.name)) if own else data
        grid = steps(span, (ends[0], ends[1]))
        curve = trace(fit.support, settings, column.name, _moved(column, own or column, grid))
        curves.append(replace(curve, x=grid))

    ax, entries, shown = canvas.single(ax), list[tuple[Any, str]](), []
    canvas.label_axis(ax.xaxis, column, labels.name_label(first.spec, column.name, names))
    response = labels.response_label(first.spec, names)
    canvas.label_axis(ax.yaxis, labels.response_input(first.spec), response)
    for (fit, points, caption), place in zip(clouds, places, strict=True):
        y = canvas.positions(labels.response_input(fit.solution.spec), points.response)
        colour, marker = (canvas.ink(), "^") if caption == "Test" else ("0.6", "o")
        canvas.scatter(ax, canvas.positions(column, place), y, colour, marker=marker)
        shown += [y.min(), y.max()]
        if caption not in (text for _, text in entries):
            entries.append((canvas.key(colour, marker, markersize=5), caption))
    for index, title in enumerate(titles or _titles(fits)):
        fit, style, block = fits[index], canvas.line_style(index), tests[index]
        draw_trace(ax, column, curves[index], style)
        errors = [fit.errors] + ([] if block is None else [block_errors(fit.solution, block)])
        text = " / ".join(_score(each, score) for each in errors)
        entries.append((canvas.key(marker="", **style), f"{canvas.label(title, 36, 1)}: {text}"))
    limit_height(ax, np.array(shown))
    entries += ([] if xlim is None else mark_beyond(ax, column, span, data)) or dotted_key(curves)
    if len(used) > 1:
        where = "as given" if at else "at their means or reference levels"
        labels.write_above(ax, f"other variables {where}")
    title = _SCORES[score] + ("" if test is None else ", training / test")
    canvas.legend(ax, entries, title=title, alignment="left")
    return ax


def _shared_columns(fits: Sequence[Fitted], x: str | None) -> list[Input | None]:
    """Return each fit's own record of the x variable; None for a fit that does not use it."""
    numeric = [
        {c.name: c for c in spec.predictors if not level_values(spec, c)}
        for spec in (fit.solution.spec for fit in fits)
    ]
    known = list(dict.fromkeys(name for own in numeric for name in own))
    if x is None and len(known) == 1:
        x = known[0]
    if x not in known:
        cure = f"Pass x= with {listing(known, 'or', 12)}." if known else "These fits have none."
        raise OptionError(f"An overlay is drawn along one numeric variable. {cure}")
    return [own.get(x) for own in numeric]


def _moved(source: Input, target: Input, numbers: Any) -> np.ndarray:
    """Fits to different rows count dates from different origins."""
    if source.clock == target.clock:
        return np.asarray(numbers)
    return to_numbers(target, from_numbers(source, np.asarray(numbers)))


def _training_points(
    fits: Sequence[Fitted], columns: Sequence[Input | None], caption: str
) -> list[tuple[Fitted, Points, str]]:
    """Return the fitted rows, once for fits that share them."""
    clouds = {}
    for fit, column in zip(fits, columns, strict=True):
        if column is not None and fit.design is not None:
            survey = fit.solution.survey
            rows = (survey.nobs, survey.response_range, survey.means[column.name])
            if rows not in clouds and (points := fitted_points(fit)) is not None:
                clouds[rows] = (fit, points, caption + " (sample)" * points.sampled)
    return list(clouds.values())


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
    for heads in (degrees, formulas):
        titles = [head + method for head, method in zip(heads, methods, strict=True)]
        if len(set(titles)) == len(fits):
            return titles
    return [f"Fit {number}" for number in range(1, len(fits) + 1)]


def _score(errors: Errors, score: str) -> str:
    value = errors.scores()[score]
    return labels.score_text(value) if score == "r2" else labels.error_text(value)
