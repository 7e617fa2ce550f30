"""A curve read backwards, where a reading of the response pins down its one predictor."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from polysym.algebra.expression import variables
from polysym.analysis.curve import readings
from polysym.analysis.curve.bands import no_scatter
from polysym.analysis.curve.calibration import Calibrated, default_calibration
from polysym.analysis.curve.groups import curve_set
from polysym.analysis.curve.points import inverse
from polysym.analysis.curve.shape import shape
from polysym.analysis.curve.standards import as_read
from polysym.analysis.planned import is_time
from polysym.errors import OptionError, PolysymError
from polysym.formula.spec import Input
from polysym.present.report.standards import verdict
from polysym.present.report.wording import Wording, figures, numeral
from polysym.present.tables.grid import Grid, words

_WIDEST = 0.15  # of the predictor's range: the margin past which a reading says little of it


@dataclass(frozen=True)
class CalibrationSection:
    sentence: str
    tables: list[Grid]


def calibration(say: Wording, checked: Calibrated | None) -> CalibrationSection | None:
    """Describe the calibration that the user `checked`, or else one that the fit looks like."""
    chart, stated = None, say.solution.has_stated_scale
    if len(say.spec.predictors) == 1 and say.tested and (stated or say.solution.is_least_squares):
        with suppress(PolysymError):  # a category, or a curve with a jump or a plateau
            chart = _chart(say)
    # Standards with stated uncertainties are judged by χ², unless percent errors were asked for.
    if not checked and chart and not stated:
        checked = default_calibration(say.fitted, say.alpha)
    if not checked:
        return chart
    sentence, tables = verdict(say, checked)
    if chart and checked.unknowns is None:
        return CalibrationSection(f"{chart.sentence} {sentence}", tables + chart.tables)
    return CalibrationSection(sentence, tables)


def _chart(say: Wording) -> CalibrationSection | None:
    """Tabulate round readings, if one pins down the predictor."""
    curve = curve_set(say.fitted.support, None, None, None).first
    column, ends = curve.column, np.array(curve.data_range)
    if column.clock or is_time(column, ends) or not say.solution.cov.independent:
        return None
    if shape(curve, *curve.data_range, say.alpha).name not in ("increasing", "decreasing"):
        return None
    y, y_unit, heights, undone = _as_read(say, curve.values(ends))
    low, high = np.sort(heights)
    # Standards that span decades are weighted or transformed, and need readings in each decade.
    spans = bool(undone or say.spec.weights_label) and 0 < 20 * ends[0] < ends[1]
    geometric = (say.in_percent or spans) and 0 < 20 * low < high
    read = readings.read(say.solution, _round_values(low, high, geometric), undone)
    try:
        scatter, single = readings.scatter(curve, read, 1, None), not say.solution.cov.robust
    except OptionError:  # the weight of a new reading is unknown
        scatter, single = no_scatter, False
    which, found = inverse(curve, read.levels, say.alpha, scatter if single else no_scatter, True)
    margins = (found["upper"] - found["lower"]) / 2
    share = say.solution.squares and say.solution.squares.ssr / say.solution.squares.tss
    if not len(margins) or not np.median(margins) < _WIDEST * np.ptp(ends) or (share or 0) > 0.05:
        return None

    x, unit = say.name(column.name), say.unit(column)
    first, last = (
        figures([end], min(high - low, end if say.in_percent or geometric else np.inf) / 10)[0]
        for end in (low, high)
    )
    said = (
        f"Read backwards as a calibration, the curve covers {x} {say.span(column, *ends)}, for "
        f"readings of {y} from {first} to {last}{y_unit}."
    )
    if single and np.isfinite(margins).all():
        least, most = (figures([m], m)[0] for m in (margins.min(), margins.max()))
        within = f"±{most}{unit}" + f", and at best ±{least}" * (least != most)
        said += f" Over the table below, one reading gives {x} to within {within}"
        said += f" ({say.level} limits)."
    rows = []
    for i, reading in enumerate(read.given[which]):
        values = [found[key][i] for key in ("estimate", "lower", "upper")]
        step = margins[i] if margins.max() > 10 * margins.min() else margins.min()
        shown = figures([reading], 10 * (1.001 * reading if geometric else _spacing(read.given)))[0]
        rows.append(tuple(map(numeral, [shown, *say.places(column, values, step)])))
    titles = [f"Reading of {y}", f"Estimated {x}", f"Lower {say.level}", f"Upper {say.level}"]
    for place, suffix in enumerate([y_unit, unit]):
        titles[place] += f" ({suffix.strip()})" * bool(suffix)
    also = "and the scatter of one new reading" if single else "alone, and take a reading as exact"
    note = f"The limits allow for the uncertainty of the curve {also}."
    caption = f"From a reading to {x}."
    grid = Grid(tuple(map(words, titles)), tuple(rows), stubs=0, notes=(note,), caption=caption)
    return CalibrationSection(said, [grid])


def _as_read(say: Wording, values: np.ndarray) -> tuple[str, str, np.ndarray, bool]:
    """Return the name, unit and values of what the instrument gives, not of its square root,
    and whether a transform was undone for that."""
    heights, undone = as_read(say.solution, np.linspace(values[0], values[1], 9))
    if undone and not say.in_percent and abs(np.sign(np.diff(heights)).sum()) == 8:  # so no pole
        name = variables(say.spec.response)[0]
        return say.name(name), say.unit(Input(name)), heights[[0, -1]], True
    return say.response, say.response_unit, say.heights(values), say.in_percent


def _round_values(low: float, high: float, geometric: bool) -> np.ndarray:
    locator = MaxNLocator(12, steps=[1, 2, 5, 10])
    if geometric:
        locator = LogLocator(subs=(1, 3) if high < 1e4 * low else (1,), numticks=12)  # type: ignore[assignment]
    values = np.asarray(locator.tick_values(low, high))
    return values[(low <= values) & (values <= high)]


def _spacing(values: np.ndarray) -> float:
    return 1.001 * float(np.diff(values).min()) if len(values) > 1 else np.nan
