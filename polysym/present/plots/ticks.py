"""Axes of numbers, dates and levels, with tick labels that read plainly and never touch."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axis import Axis, XAxis

from polysym.design.replay import from_numbers
from polysym.formula.spec import Input
from polysym.present.numbers import superscript
from polysym.present.plots.text import MeasuredText, extent, label, points, words

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}
_STEPS = [1, 2, 5, 10]  # steps of 2.5 would give years such as 1937.5
_SLANT = 40


def positions(column: Input, numbers: Any) -> np.ndarray:
    """Return where an input's numbers lie on an axis that `label_axis` has set up."""
    numbers = np.asarray(numbers, dtype=float)
    if column.clock is None or column.clock.kind != "date":
        return numbers
    origin = dates.date2num(from_numbers(column, 0.0).to_pydatetime())
    return origin + numbers / _PER_DAY[column.clock.unit]


def label_axis(axis: Axis, column: Input, text: str) -> None:
    """Name an axis, with ticks for dates or times if the input holds them."""
    if column.clock and column.clock.kind == "date":
        zone = column.clock.zone and pd.Timestamp(0, tz=column.clock.zone).tzinfo
        axis.axis_date(zone)
        locator = _Dates(tz=zone, minticks=3, maxticks=8)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))
    elif column.clock and column.clock.kind == "time":
        axis.set_major_formatter(ticker.FuncFormatter(partial(_clock, _PER_DAY[column.clock.unit])))
    elif column.clock:
        text += f" ({column.clock.unit})"
    axis.set_label_text(text)


def whole_numbers(axis: Axis) -> None:
    """Put no tick between two counts or years."""
    if type(axis.get_major_locator()) is ticker.AutoLocator:
        axis.set_major_locator(_Numbers(integer=True))


def length(axis: Axis) -> float:
    return extent(axis.axes)[not isinstance(axis, XAxis)]


def _clock(per_day: float, value: float, _: Any) -> str:
    minutes, seconds = divmod(round(value / per_day * 86400) % 86400, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


def _size(axis: Axis) -> float:
    return points(axis.get_major_ticks(1)[0].label1.get_fontsize())


def _crowded(axis: Any, ticks: Any) -> bool:
    scaled = axis.get_transform().transform
    low, high = sorted(scaled(np.array(axis.get_view_interval())))
    shares = (scaled(np.asarray(ticks, dtype=float)) - low) / (high - low)
    texts = axis.get_major_formatter().format_ticks(ticks) if len(ticks) else []
    across = isinstance(axis, XAxis)
    sizes = np.array([0.64 * len(re.sub(r"\\\w+|[${}^]", "", t)) if across else 1 for t in texts])
    seen = (shares > -1e-9) & (shares < 1 + 1e-9)
    needed = ((sizes[seen][1:] + sizes[seen][:-1]) / 2 + 0.7) * _size(axis)
    return bool((np.diff(shares[seen]) * length(axis) < needed).any())


def _spaced(axis: Any, *choices: Any) -> Any:
    """Return the first ticks whose labels keep apart, or else every so many of the last."""
    last = np.asarray(choices[-1])
    strides = (last[1::step] for step in range(2, len(last)))
    return next((t for t in (*choices, *strides) if not _crowded(axis, t)), last[1:2])


class _Numbers(ticker.MaxNLocator):
    def __init__(self, integer: bool = False) -> None:
        super().__init__("auto", steps=_STEPS, integer=integer)
        self.integer = integer

    def __call__(self) -> Any:
        assert self.axis is not None
        if not _crowded(self.axis, ticks := super().__call__()):
            return ticks
        fewer = (ticker.MaxNLocator(n, steps=_STEPS, integer=self.integer) for n in (7, 5, 3, 2))
        view = self.axis.get_view_interval()
        return _spaced(self.axis, *(locator.tick_values(*view) for locator in fewer))


class _Dates(dates.AutoDateLocator):
    def __call__(self) -> Any:
        return _spaced(self.axis, super().__call__())


class _Decades(ticker.LogLocator):
    """Ticks at 1, 2 and 5 where there is room, and evenly spaced ones within a decade."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if not 0 < 1e4 * low > high:
            return _spaced(self.axis, super().__call__())
        if high < 6 * low:
            even = (ticker.MaxNLocator(n, steps=_STEPS).tick_values(low, high) for n in (7, 4, 2))
            return _spaced(self.axis, *([t for t in ticks if t > 0] for ticks in even))
        powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.log10(high) + 1)
        return _spaced(self.axis, *(np.outer(powers, s).ravel() for s in ([1, 2, 5], [1, 3], [1])))


class _DecadeLabels(ticker.Formatter):
    def __call__(self, x: float, pos: Any = None) -> str:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if (low > 1e-5 and high < 1e7) or 0.01 <= x <= 100:
            return np.format_float_positional(x, 10, fractional=False, trim="-")
        digits, power = np.format_float_scientific(x, 8, trim="-").split("e")
        return f"{digits}×".removeprefix("1×") + "10" + superscript(int(power))


class NumberLabels(ticker.ScalarFormatter):
    """Writes a common factor as ×10⁸, where matplotlib has 1e8, and a shift only if it must."""

    finest = 1e-7  # range of the ticks, against their size, that is written in full

    def set_locs(self, locs: Any) -> None:
        self.set_useOffset(bool(len(locs) and np.ptp(locs) < self.finest * np.abs(locs).max()))
        super().set_locs(locs)

    def get_offset(self) -> str:
        def power(found: re.Match[str]) -> str:
            return "×10" + superscript(int(found[1].replace("−", "-")))

        return re.sub(r"(?:^1)?e([-−]?\d+)", power, super().get_offset())


class NumberTicks:
    """Replaces matplotlib's default ticks, also after the user has changed the scale."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis

    def refit(self) -> bool:
        axis = self.axis
        locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
        if axis.isDefault_majloc and type(locator) is ticker.AutoLocator:
            axis.set_major_locator(_Numbers())
        if axis.isDefault_majfmt and type(formatter) is ticker.ScalarFormatter:
            axis.set_major_formatter(NumberLabels())
        decimal = axis.get_scale() == "log" and axis.get_transform().base == 10  # type: ignore[attr-defined]
        if decimal and axis.isDefault_majloc and axis.isDefault_majfmt:
            axis.set_major_locator(_Decades())
            axis.set_major_formatter(_DecadeLabels())
            axis.set_minor_formatter(ticker.NullFormatter())
        return (locator, formatter) != (axis.get_major_locator(), axis.get_major_formatter())


class LevelTicks:
    """Names the places 0, 1, 2... along x: upright if they fit, else slanted, else only some."""

    def __init__(self, axis: Axis, levels: Sequence[str], rows: int) -> None:
        self.axis, self.levels, self.rows = axis, levels, rows  # of panels, which share the height
        self.few = [MeasuredText([words(label(text, 40))]) for text in levels if len(levels) <= 30]
        self.size, self.depth = _size(axis), 0.0
        self.shown: Any = None
        self.locator: Any = None

    def refit(self) -> bool:
        if self.shown and self.axis.get_major_locator() is not self.locator:  # the user's own
            return False
        size, count = self.size, len(self.levels)
        room = length(self.axis) / np.ptp(self.axis.get_view_interval())
        rows = [paragraph.rows(room / size - 0.5) for paragraph in self.few]
        if rows and all(own is not None and len(own) <= 3 for own in rows):
            step, texts, slant = 1, ["\n".join(own or ()) for own in rows], 0
        else:
            size, longest = 0.85 * size, max(map(len, self.levels))
            # Slanted names reach to the left of the first place; vertical ones need no margin.
            slant = 0 if longest <= 4 else _SLANT if count <= 12 and longest <= 18 else 90
            sine = math.sin(math.radians(slant))
            step = math.ceil(size * (1.25 / sine if slant else 0.65 * longest + 0.8) / room)
            deepest = 0.22 * extent(self.axis.figure)[1] / self.rows / (sine or 1)
            texts = [label(text, max(int(deepest / size / 0.6), 8)) for text in self.levels[::step]]
            self.depth = 0.6 * size * sine * max(map(len, texts))
        if changed := (texts, slant, size) != self.shown:
            self.shown = texts, slant, size
            style: Any = {"rotation": slant, "rotation_mode": "anchor", "fontsize": size}
            style |= {"ha": "right" if slant else "center", "va": "center" if slant else "top"}
            self.axis.set_ticks(range(0, count, step), texts, **style)
            self.locator = self.axis.get_major_locator()
        return changed


def shorten(axis: Any) -> None:
    """Fit a 3D axis, whose labels matplotlib places without measuring them.

    It gets a few ticks away from the corners, and their common factor joins its name.
    """
    NumberTicks(axis).refit()
    low, high = sorted(axis.get_view_interval())
    dated = isinstance(axis.get_major_locator(), _Dates)
    found = (
        dates.AutoDateLocator.__call__(axis.get_major_locator())
        if dated
        else ticker.MaxNLocator(6, steps=_STEPS).tick_values(low, high)
    )
    places = np.array([place for place in found if 0.07 < (place - low) / (high - low) < 0.93])
    if isinstance(formatter := axis.get_major_formatter(), NumberLabels):
        formatter.finest = 1e-3
        formatter.set_powerlimits((-3, 5))
    texts = formatter.format_ticks(places) if len(places) else []
    longest, name = max(map(len, texts), default=0), axis.get_label_text()
    step = math.ceil(len(places) / (5 if axis.axis_name == "z" or longest < 4 else 3)) or 1
    name = (
        name
        if "$" in name.replace(r"\$", "")
        else label(name.replace(r"\$", "$"), 30 - len(formatter.get_offset()))
    )
    name += f" ({common})" if (common := formatter.get_offset()) else ""
    axis.set_ticks(places[::step], texts[::step], fontsize="small")
    reach = 0.6 * longest * points("small") * (1 if axis.axis_name == "z" else 0.7)
    axis.set_tick_params(pad=reach / 2.5 - 3)
    axis.set_label_text(name, fontsize="small")
    axis.labelpad = reach * (0.7 if axis.axis_name == "z" else 1) - 3
