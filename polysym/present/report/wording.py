"""A fit's names, numbers and advice, for a reader who has never seen Python."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Call, Expression
from polysym.analysis.extrapolation.messages import range_text
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import link_scale
from polysym.analysis.prediction import estimate_columns, row_norms
from polysym.analysis.reference_grid import Held, shown_values
from polysym.analysis.response_scale import log_rate
from polysym.design.replay import from_numbers
from polysym.design.rows import Block
from polysym.errors import Hint, reworded
from polysym.formula.spec import Input
from polysym.inference.families import DISTRIBUTIONS
from polysym.present import remarks
from polysym.present.equation.expression import as_written
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.present.numbers import FULL_DIGITS, format_number
from polysym.present.tables.cells import p_value
from polysym.present.tables.grid import Cell, words
from polysym.present.units import unit

_METHODS = {
    "hac": "the Newey–West correction",
    "cluster": "clustered standard errors",
    "missing": "that code marked as missing",
    "degree": "cross-validation",
}
_MOST_NAMED = 5
_LARGEST_PERCENT = 200  # past which a rise is told as a factor


class Wording:
    """Effects on a logarithm, such as log(y) or log odds, are told as percentages."""

    def __init__(self, fitted: Fitted, names: Names | None, alpha: float) -> None:
        self.fitted, self.names, self.alpha = fitted, names, alpha
        self.solution, self.spec = fitted.solution, fitted.solution.spec
        self.tested, self.level = remarks.is_testable(self.solution), remarks.level(alpha)
        self.writer = printer(self.spec, "unicode", names)

    @cached_property
    def _logged(self) -> Expression | None:
        """What the response is the logarithm of, unless a shift would make a percentage untrue."""
        match self.spec.response:
            case Call("log1p") | Call(_, (Call("add" | "subtract"),)):
                return None
            case Call(_, (inner,)) if self.spec.response_label not in (self.names or {}):
                return inner if log_rate(self.spec) else None
        return None

    @cached_property
    def _rate(self) -> float | None:
        """What turns an effect into the natural logarithm of a ratio, if anything does."""
        if self.spec.link_name in ("log", "logit"):
            return 1.0
        return log_rate(self.spec) if self._logged else None

    @property
    def in_percent(self) -> bool:
        return self._rate is not None

    @property
    def outcome(self) -> str:
        """What fitted values are told of."""
        name, link = self.writer.response(), self.spec.link
        if link:
            return f"the {'probability of' if link.of_event else 'expected'} {name.strip('[]')}"
        return self.writer.write(as_written(self._logged)) if self._logged else name

    @property
    def response(self) -> str:
        """What effects are told of: the outcome, its odds or rate, or the equation's left side."""
        link, name = self.spec.link_name, self.writer.response().strip("[]")
        if link == "log" and self.spec.offset is not None:
            return f"the rate of {name}"
        if link in ("log", "identity"):
            return self.outcome
        return f"the odds of {name}" if link == "logit" else self.writer.left()

    def agreeing(self, singular: str, plural: str) -> str:
        """Choose the words that go with the `response`: odds are plural."""
        return plural if self.spec.link_name == "logit" else singular

    @property
    def response_unit(self) -> str:
        name = getattr(self._logged or self.spec.response, "name", self.spec.response_label)
        clock = next((column.clock for column in self.spec.inputs if column.name == name), None)
        return _spaced(clock.unit if clock else unit(self.spec, name, self.names))

    @property
    def change_unit(self) -> str:
        """A fall "by 3%" would be read as a share of the level."""
        return " percentage points" if self.response_unit == "%" else self.response_unit

    def name(self, column: str) -> str:
        if column == self.spec.response_label:
            return self.writer.response()
        return self.writer.shown(column)

    def unit(self, column: Input) -> str:
        """Return what follows a value of the column, with its space."""
        if column.clock:
            return _spaced(column.clock.unit if column.clock.kind == "duration" else None)
        return _spaced(unit(self.spec, column.name, self.names))

    def heights(self, values: Any) -> np.ndarray:
        """Put values of the polynomial on the scale of the `outcome`."""
        values = np.asarray(values, dtype=float)
        if scale := link_scale(self.solution):
            return scale.undo(values)
        return self._ratios(values) if self.in_percent else values

    def _ratios(self, effects: Any) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp((self._rate or 1.0) * np.asarray(effects))

    def fitted_at(self, block: Block) -> tuple[float, float, float]:
        """Return the `outcome` for one row, and its limits."""
        solution = self.solution
        errors = row_norms(solution.basis, solution.covariance_root, block)
        values, size = solution.fitted(block), np.ptp(solution.survey.response_range)
        values = np.where(solution.is_perfect & (np.abs(values) < 1e-12 * size), 0.0, values)
        found = estimate_columns(solution, values, errors, self.alpha, test=False)
        estimate, *limits = self.heights(record(found)).tolist()
        return estimate, min(limits), max(limits)

    def change(self, estimate: float, lower: float, upper: float, signed: bool = False) -> str:
        """Write a change in the response: unless `signed`, its size, for "falls by"."""
        values = np.array([estimate, lower, upper])
        suffix = self.change_unit if self.response == self.outcome else ""
        if self.in_percent and not signed and self._ratios(estimate) > _LARGEST_PERCENT / 100 + 1:
            return f"a factor of {self.estimate(*self._ratios(values))}"
        if self.in_percent:
            values, suffix = 100 * (self._ratios(values) - 1), "%"
        if estimate < 0 and not signed:
            values = -values[[0, 2, 1]]
        return self.estimate(values[0], values[1], values[2], suffix)

    def estimate(self, estimate: float, lower: float, upper: float, suffix: str = "") -> str:
        if not self.tested:
            lower = upper = math.nan
        texts = figures([estimate, lower, upper], margin(estimate, lower, upper))
        if suffix == "%":
            texts, suffix = [text + suffix for text in texts], ""
        return texts[0] + suffix + self._interval(lower, upper, *texts[1:])

    def place(
        self, column: Input, x: float, lower: float = math.nan, upper: float = math.nan
    ) -> str:
        """Write a value of a predictor, and any limits of it."""
        if not self.tested:
            lower = upper = math.nan
        texts = self.places(column, [x, lower, upper], margin(x, lower, upper))
        return texts[0] + self.unit(column) + self._interval(lower, upper, *texts[1:])

    def places(self, column: Input, xs: Sequence[float], step: float = math.nan) -> list[str]:
        """Write values of a predictor to resolve `step`, or else to place them among the data."""
        low, high = self.solution.survey.ranges[column.name]
        if column.clock and column.clock.kind != "duration":
            daily = column.clock.unit == "days" and high - low >= 30
            return [_moment(column, x, daily) for x in xs]
        if step > 0:
            return figures(xs, min(step, high - low))
        return [_trimmed(text) for text in figures(xs, (high - low) / 20)]

    def ends(self, column: Input, low: float, high: float) -> list[str]:
        """Write the ends of a range as the equation's note does: rounded inwards."""
        if column.clock and column.clock.kind != "duration":
            return self.places(column, [low, high])
        inward = range_text(Input(column.name), (low, high)).split(" to ")
        return [
            f"{end:,.15g}" if 1e4 <= end < 1e9 else format_number(end, FULL_DIGITS, "unicode")
            for end in map(float, inward)
        ]

    def span(self, column: Input, low: float, high: float) -> str:
        return "from {} to {}{}".format(*self.ends(column, low, high), self.unit(column))

    def settings(self, held: Held, link: str = "at") -> str:
        """Write held values, as in "dose at 5 mg and sex at F"."""
        shown, columns = shown_values(self.solution, held), {c.name: c for c in self.spec.inputs}
        return in_words(
            [
                f"{self.name(name)} {link} "
                + str(shown[name] if columns[name].levels else self.place(columns[name], value))
                for name, value in held.items()
            ]
        )

    def plain(self, message: object) -> str:
        return for_a_reader(message, self.name)

    def _interval(self, lower: float, upper: float, first: str, last: str) -> str:
        if not lower < upper:  # there are none, or the formula fixes the value, as at a corner
            return ""
        limits = {
            (True, True): f"{first} to {last}",
            (True, False): f"from {first}, with no upper limit",
            (False, True): f"up to {last}, with no lower limit",
            (False, False): "without limits",
        }
        return f" ({self.level} interval {limits[math.isfinite(lower), math.isfinite(upper)]})"


def for_a_reader(message: object, name: Callable[[str], str] = str) -> str:
    """Put the names of methods in place of Python's keywords. `name` writes a column's."""

    def word(hint: Hint) -> str:
        match hint.option, hint.value:
            case "python", plain:
                return str(plain)
            case "columns", columns:
                return in_words(list(map(name, columns)), _MOST_NAMED)
            case "cov", kind:
                return f"robust {f'({kind}) ' if kind else ''}standard errors"
            case "family", kind:
                return f"the {DISTRIBUTIONS[kind].adjective} family" if kind else "a family"
            case "method", "mm":
                return "robust regression"
            case "method", kind:
                return f"{kind} regression" if kind else "another method"
        return _METHODS.get(hint.option, hint.option.replace("_", " "))

    return reworded(message, word)


def margin(estimate: float, lower: float, upper: float) -> float:
    """Return the distance to the nearer limit; NaN if neither is finite."""
    return min(
        (d for d in (estimate - lower, upper - estimate) if 0 < d < math.inf), default=math.nan
    )


def figures(values: Sequence[float], step: float) -> list[str]:
    """Write numbers to the second digit of `step`; with none, to the third of the first number.

    >>> figures([33.2149, 29.87, 38.04], 3.3), figures([-12345.6, 2.5e-9], 250)
    (['33.2', '29.9', '38.0'], ['−12,346', '0'])
    """
    if not step > 0:
        step = abs(values[0]) / 10 if 0 < abs(values[0]) < math.inf else 1.0
    last = math.floor(math.log10(step)) - 1

    def written(value: float) -> str:
        if not math.isfinite(value):
            return format_number(value, style="unicode")
        if (last < -7 and abs(value) < 1e-4) or (last > 5 and abs(value) >= 1e9):
            digits = math.floor(math.log10(abs(value) or step)) - last + 1
            return format_number(value, min(max(digits, 1), 15), "unicode", keep_zeros=True)
        value = round(value, -last) if last >= 3 else value  # such digits would only be noise
        return f"{value:z{',' * (abs(value) >= 9999.5)}.{max(-last, 0)}f}".replace("-", "−")

    return [written(float(value)) for value in values]


def p_phrase(p: float) -> str:
    text = p_value(p).pretty
    return f"p < {text[1:]}" if text[0] == "<" else f"p = {text}"


def record(table: Mapping[str, np.ndarray], row: int = 0) -> tuple[float, float, float]:
    """Return one row's estimate and limits."""
    return float(table["estimate"][row]), float(table["lower"][row]), float(table["upper"][row])


def _spaced(text: str | None) -> str:
    return "" if not text else text if text in ("%", "°") else f" {text}"


def _trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text and "×" not in text else text


def _moment(column: Input, x: float, daily: bool) -> str:
    moment = from_numbers(column, x) if math.isfinite(x) else pd.NaT
    if pd.isna(moment):
        return "beyond the calendar"
    if isinstance(moment, pd.Timedelta):
        return str(moment.round("s")).removeprefix("0 days ")
    return f"{moment.day} {moment.month_name()} {moment.year}" + f", {moment:%H:%M:%S}" * (
        not daily
    )


def numeral(text: str) -> Cell:
    """Make a table's cell of a number that `figures` wrote, or of a date."""
    if not (found := re.fullmatch(r"(−?[\d,.]+)(?:×10(.+))?", text)):
        return words(text)
    digits, power = (
        unicodedata.normalize("NFKC", t or "").replace("−", "-") for t in found.groups()
    )
    latex = digits.replace(",", "{,}") + rf" \times 10^{{{power}}}" * bool(power)
    return Cell(text, text, latex, True, float(f"{digits.replace(',', '')}e{power or 0}"))
