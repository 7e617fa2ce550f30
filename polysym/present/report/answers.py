"""What a fit shows, in sentences: each variable's shape and effect, and how well the model fits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from polysym.algebra.expression import Call, Variable
from polysym.analysis.curve import linear
from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.groups import curve_set
from polysym.analysis.curve.points import is_flat, turning_points
from polysym.analysis.curve.roots import jumps
from polysym.analysis.curve.shape import shape
from polysym.analysis.level_effects import level_effects
from polysym.analysis.link import direction
from polysym.analysis.prediction import estimate_columns
from polysym.analysis.reference_grid import grid_block, group_values, held_values
from polysym.analysis.searches import search_p_value, searches_in
from polysym.errors import ModelError, PolysymError
from polysym.formula.spec import Break, Input, Spec
from polysym.inference.statistics import statistics
from polysym.present.levels import MOST_LEVELS
from polysym.present.names import in_words
from polysym.present.report.wording import Wording, figures, p_phrase, record

_MOST_ANSWERS = 6
_MOST_GROUPS = 4  # that each get a sentence for a curve that differs among them
_MOST_COMPARED = 5  # levels, past which only the highest and lowest are named
_MOST_JUMPS = 3
_MOST_HELD = 3
_YEAR = 365.25  # days

Estimate = tuple[float, float, float]  # an estimate and its limits


def answers(say: Wording, columns: Sequence[Input]) -> list[str]:
    """Describe the curves, those that bend first, and then the categories."""
    spec, said, untold = say.spec, list[str](), 0

    def rank(column: Input) -> tuple[int, int]:
        terms = sum(column.name in spec.variables_in(each) for each in spec.columns)
        return (count, 0) if (count := len(_levels(say, column))) else (0, -terms)

    for column in sorted((c for c in columns if c.name not in spec.unsettled), key=rank):
        found: list[str] = []
        with suppress(PolysymError):  # such as a curve that is undefined where the rest are held
            describe = _groups if _levels(say, column) else _curves
            found = describe(say, column) if len(said) < _MOST_ANSWERS else []
        said += found
        untold += not found
    if not spec.predictors:
        level = say.estimate(*say.fitted_at(grid_block(say.solution, {}, {})), say.response_unit)
        said.append(f"The fitted level of {say.outcome} is {level}.")
    if spec.unsettled:
        said.append(
            f"The data do not settle how {say.response} differs with "
            f"{in_words(list(map(say.name, spec.unsettled)))}, since the absorbed effects take up "
            "part of that. The tables give the terms that they leave."
        )
    if untold and said:
        said.append(f"The model has {untold:,} other variable{'s' * (untold > 1)}: see the tables.")
    return said


def quality(say: Wording) -> str:
    found, name = statistics(say.solution), say.name(say.spec.response_label)
    count = f"{say.solution.survey.nobs:,} observations"
    said = f"The model was fitted to {count}."
    if 0 <= (share := found.get("rsquared", math.nan)) < 1 - 1e-12 and say.spec.regressors:
        decimals = max(1, math.ceil(-math.log10(100 * (1 - share))) + 1)
        about = "" if say.solution.has_constant else " about zero"
        said = (
            f"The model accounts for {100 * share:.{decimals}f}% of the "
            f"{'weighted ' * bool(say.spec.weights_label)}variation in {name}{about} among {count}."
        )
    if (within := found.get("rsquared_within", math.nan)) >= 0:
        said += f" Its terms account for {100 * within:.1f}% of what the absorbed effects leave."
    if (p := found.get("chi_square_pvalue", math.nan)) >= 0:
        said += (
            " Against the stated uncertainties, its residuals give "
            f"χ²({found['df_resid']:,}) = {figures([found['chi_square']], 0.1)[0]}, {p_phrase(p)}."
        )
    if say.tested and not say.spec.weights_label and (sigma := found.get("sigma")):
        unit = _scale(say) or say.change_unit
        said += f" The residual standard deviation is {figures([sigma], sigma / 10)[0]}{unit}."
    return said


def _levels(say: Wording, column: Input) -> dict[object, float]:
    """Return a category's levels, or those of a variable that is only ever 0 or 1."""
    return group_values(say.solution, column) or {}


def _partners(spec: Spec, name: str) -> list[Input]:
    """Return the variables on which this one's effect depends."""
    read = map(spec.variables_in, spec.columns)
    shared = {other for names in read if name in names for other in names} - {name}
    return [column for column in spec.predictors if column.name in shared]


def _scoped(say: Wording, held: dict[str, float], partners: list[Input], sentence: str) -> str:
    """Start a sentence with the held values that matter to it."""
    own = {column.name: held[column.name] for column in partners if column.name in held}
    if len(own) > _MOST_HELD:
        return _after("With the other variables at their means or reference levels", sentence)
    return _after(f"Where {say.settings(own, 'is')}", sentence) if own else sentence


def _after(clause: str, sentence: str) -> str:
    return f"{clause}, {sentence[0].lower()}{sentence[1:]}"


def _curves(say: Wording, column: Input) -> list[str]:
    # The largest jump in pure noise looks clear more often than not, so its size is not told.
    for search in searches_in(say.spec, column.name):
        if (p := search_p_value(search)) >= say.alpha:
            lead, x = "Allowing for the search, the data do not establish", say.name(column.name)
            if isinstance(search, Break):
                return [f"{lead} a break in {x}. To measure its effect, fit it without one."]
            return [f"{lead} that the fractional polynomial in {x} matters ({p_phrase(p)})."]
    partners = _partners(say.spec, column.name)
    few = (c for c in partners if 1 < len(_levels(say, c)) <= _MOST_GROUPS)
    by = {group.name: list(_levels(say, group)) for group in few}
    curves = curve_set(say.fitted.support, column.name, None, dict(list(by.items())[:1]) or None)
    said = []
    for curve in curves.by_group.values():
        if curve.following:
            said.append(_after("With the other components making up the rest", _curve(say, curve)))
        else:
            said.append(_scoped(say, curve.held, partners, _curve(say, curve)))
    return said


def _curve(say: Wording, curve: FittedCurve) -> str:
    column, (low, high) = curve.column, curve.covered or curve.data_range
    x, y, span = say.name(column.name), say.response, say.span(column, low, high)
    if is_flat(curve) or not low < high:
        return f"The model gives no change in {y} with {x}."
    whole = _difference(say, curve, low, high)
    change = "change" if curve.degree == 1 else "net change"
    overall = f"As {x} goes {span}, {y} {_moves(say, whole, change)}"
    if curve.degree == 1:
        line = "" if _is_unclear(say, whole) else _slope(say, curve, low, high)
        return f"{overall}{line}."
    if _is_line_in_log(curve) and not _is_unclear(say, whole):
        return f"{overall}: {say.change(*_difference(say, curve, low, 2 * low))} for each doubling."
    steps = [(a, b) for a, b in zip(*jumps(curve), strict=True) if low < b and a < high]
    if steps:
        told = [
            f"as {x} passes {say.place(column, b)}, {y} "
            + _moves(say, _difference(say, curve, a, b))
            for a, b in steps[:_MOST_JUMPS]
        ]
        return f"The model lets the curve jump: {'; '.join(told)}. {overall}."
    try:
        name = shape(curve, low, high, say.alpha).name if say.tested else "untested"
    except ModelError:  # it has a pole, so its slope does not settle its shape
        return f"{overall}."
    points = turning_points(curve, say.alpha)
    # A curve that levels off at an end may turn there by its last digits.
    inside = np.minimum(points["estimate"] - low, high - points["estimate"]) > 1e-6 * (high - low)
    turns = np.flatnonzero(inside & np.isin(points["kind"], ("maximum", "minimum")))
    if not len(turns):
        if _is_unclear(say, whole):
            return f"{overall}."
        if bend := _bend(curve, low, high):
            return f"{overall}, along a fitted curve that {bend}{_scale(say)}."
        return f"{overall}, and the fitted curve does not turn."
    heights = curve.values(points["estimate"][turns])
    # The kinds are those of the mean, which an inverse link turns over.
    peaks = (points["kind"] == "maximum") == (direction(say.solution) > 0)
    kinds = np.where(peaks, "maximum", "minimum")
    named = turns if len(turns) <= 2 else np.sort(turns[[heights.argmax(), heights.argmin()]])
    # The place of a corner, or of the turn of (x - 4)², comes from the formula and has no limits.
    is_free = np.isfinite(errors := points["std_error"]) & (errors > 1e-9 * curve.span)
    told = [
        f"a {kinds[i]} where {x} is {say.place(column, *record(points, i)[: 1 + 2 * is_free[i]])}"
        for i in named
    ]
    if name == "inconclusive" or len(turns) > 1:
        shown = {"U-shaped": 1, "inverted-U": 1, "wavy": 2, "untested": len(turns)}.get(name, 0)
        doubt = f" The data do not establish that {'every turn is real' if shown else 'it turns'}."
        has = "has" if len(turns) <= 2 else f"turns {len(turns)} times, the extremes being"
        doubt *= shown < len(named)
        if shown:
            return f"The fitted curve of {y} against {x} {has} {in_words(told)}.{doubt} {overall}."
        return f"{overall}. The fitted curve {has} {in_words(told)}.{doubt}"
    turn = float(points["estimate"][turns[0]])
    peak = peaks[turns[0]]
    first, last = (end + say.unit(column) for end in say.ends(column, low, high))
    height = ""
    if len(say.spec.predictors) == 1:
        there = say.fitted_at(grid_block(say.solution, {}, {column.name: np.array([turn])}))
        height = f" There {say.outcome} is fitted as {say.estimate(*there, say.response_unit)}."
    return (
        f"The {'' if say.tested else 'fitted '}curve of {y} against {x} is "
        f"{'an inverted U' if peak else 'U-shaped'}, with {told[0]}.{height} From {first} to that "
        f"point, {y} {_goes(say, _difference(say, curve, low, turn))}; from there to {last}, "
        f"{say.agreeing('it', 'they')} {_goes(say, _difference(say, curve, turn, high))}."
    )


def _is_line_in_log(curve: FittedCurve) -> bool:
    logs = {Call(name, (Variable(curve.variable),)) for name in ("log", "log2", "log10")}
    return len(curve.products) == 2 and logs.issuperset(curve.expressions)


def _difference(say: Wording, curve: FittedCurve, a: float, b: float) -> Estimate:
    found = linear.difference(curve, np.array([a]), np.array([b]), 0)
    return record(estimate_columns(say.solution, found.values, found.std_errors, say.alpha, False))


def _is_unclear(say: Wording, effect: Estimate) -> bool:
    return say.tested and effect[1] <= 0 <= effect[2]


def _moves(say: Wording, effect: Estimate, change: str = "change") -> str:
    if _is_unclear(say, effect):
        verb = say.agreeing("shows", "show")
        return f"{verb} no clear {change}, with an estimate of {say.change(*effect, signed=True)}"
    return _goes(say, effect)


def _goes(say: Wording, effect: Estimate) -> str:
    return f"{'rise' if effect[0] > 0 else 'fall'}{say.agreeing('s', '')} by {say.change(*effect)}"


def _scale(say: Wording) -> str:
    return " on the log scale" * say.in_percent


def _slope(say: Wording, curve: FittedCurve, low: float, high: float) -> str:
    """Give the change over one unit of x, or over a power of ten that suits its range."""
    column, length = curve.column, high - low
    step = 1.0 if 1 <= length < 1000 else 10.0 ** (math.floor(math.log10(length)) - (length > 1))
    effect = _difference(say, curve, low, low + step)
    line = f", along a straight line{_scale(say)}"
    if column.clock and column.clock.unit == "days" and length > 2 * _YEAR:
        return f"{line}: {say.change(*_difference(say, curve, low, low + _YEAR))} a year"
    unit = f" {column.clock.unit}" if column.clock else say.unit(column) or " units"
    plain = column.clock or unit == " units"
    each = unit.removesuffix("s") if step == 1 and plain else f" {_round(step)}{unit}"
    return f"{line}: {say.change(*effect)} for each{each}"


def _round(step: float) -> str:
    return figures([step], 10 * step)[0]


def _bend(curve: FittedCurve, low: float, high: float) -> str:
    """Say how the steepness of a curve that does not turn changes, if it changes one way."""
    with np.errstate(all="ignore"):
        slopes = np.abs(curve.values(np.linspace(low, high, 34)[1:-1], 1))
    if (np.diff(slopes) < 0).all():
        return "flattens" if slopes[-1] < 0.8 * slopes[0] else "flattens slightly"
    if (np.diff(slopes) > 0).all():
        return "steepens" if slopes[0] < 0.8 * slopes[-1] else "steepens slightly"
    return ""


def _groups(say: Wording, column: Input) -> list[str]:
    levels, name, y = _levels(say, column), say.name(column.name), say.response
    if len(levels) > MOST_LEVELS:
        return [f"The model allows for differences among the {len(levels):,} levels of {name}."]
    codes = np.array(list(levels.values()))
    labels = [text if text[:1].isalpha() else f"level {text}" for text in map(str, levels)]
    held = held_values(say.solution, [], None)
    base = int(np.argmax(codes == held[column.name]))
    found = level_effects(say.solution, column.name, codes, base, held, say.alpha)
    others = [i for i in np.flatnonzero(np.isfinite(found["estimate"])) if i != base]
    if not others or not np.isfinite(found["estimate"][base]):
        return []
    verb = say.agreeing("is", "are")
    scoped = partial(_scoped, say, held, _partners(say.spec, column.name))
    if len(levels) > _MOST_COMPARED:
        least, most = np.nanargmin(found["estimate"]), np.nanargmax(found["estimate"])
        gap = say.change(found["estimate"][most] - found["estimate"][least], math.nan, math.nan)
        return [
            scoped(
                f"Among the {len(levels)} levels of {name}, {y} {verb} estimated to be lowest for "
                f"{labels[least]} and highest for {labels[most]}, by {gap}."
            )
        ]
    told = []
    for i in others:
        effect = record(found, int(i))
        side = "higher" if effect[0] > 0 else "lower"
        told.append(
            f"not clearly different for {labels[i]}, at {say.change(*effect, signed=True)}"
            if _is_unclear(say, effect)
            else f"{side} for {labels[i]} by {say.change(*effect)}"
            + " (an estimate that cannot be tested)" * (say.tested and math.isnan(effect[1]))
        )
    reference = f"level {list(levels)[base]} of {name}"
    return [scoped(f"Compared with {reference}, {y} {verb} {'; '.join(told)}.")]
