"""The response's axis: the one place where a fitted value becomes a height."""

import numpy as np
from matplotlib.axis import Axis

from polysym.algebra.expression import Variable
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import link_scale
from polysym.analysis.response_scale import Scale, log_rate
from polysym.formula.spec import Input
from polysym.present.equation.notation import Names
from polysym.present.plots import labels, ticks


class ResponseAxis:
    """Shows the formula's left side, or with `back_transform` the quantity inside it."""

    def __init__(self, fitted: Fitted, names: Names | None, back_transform: str | None) -> None:
        spec = fitted.solution.spec
        self._curve = link_scale(fitted.solution)
        self._rows: Scale | None = None
        self.line, self.fitted_scale = "Fit", ""  # for the legend
        self._positive = False
        if back_transform is not None:
            # A row and its prediction limits are not averages, so they take no smearing.
            self._curve, self._rows = fitted.scale(back_transform), fitted.scale("median")
            self._positive = log_rate(spec) is not None and self._rows.undo(np.array(-np.inf)) == 0
            self.line = f"Fitted {back_transform}"
            self.fitted_scale = f" of {labels.response_label(spec, names, units=False)}"
            spec = spec.with_quantity(self._rows.quantity)
        if not (method := fitted.solution.method).is_central:
            self.line = f"Fit ({method.title})"
        plain = Input(spec.response_label)
        self.column = next((c for c in spec.inputs if Variable(c.name) == spec.response), plain)
        self._event = spec.is_yes_or_no
        self.text = "probability of " * self._event + labels.response_label(spec, names)

    def for_slope(self, per: str | None) -> None:
        """Show slopes, which come on the response's scale and are never dates."""
        self._curve, self.column = None, Input("")
        self.text = f"Slope of {self.text}" + (f" per {per}" if per else "")

    def label(self, axis: Axis, before: str = "", beside_log: bool = False) -> None:
        """Name the axis. Beside a logarithmic x, that of a power law is logarithmic too."""
        if beside_log and self._positive:
            axis.axes.set_yscale("log")
        text = before + self.text
        ticks.label_axis(axis, self.column, text[0].upper() + text[1:] if self._event else text)

    def curve(self, values: np.ndarray) -> np.ndarray:
        """Place values of the polynomial."""
        return self._placed(self._curve.undo(values) if self._curve else values)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Place averages of the formula's left side, so that they compare with the curve."""
        return self._placed(self._curve.undo(values) if self._rows and self._curve else values)

    def falls(self, values: np.ndarray) -> bool:
        """Say whether the quantity falls as its transform rises, at these values of that."""
        return bool(self._rows and (self._rows.slope(values) < 0).all())

    def rows(self, values: np.ndarray) -> np.ndarray:
        return self._placed(self._rows.undo(values) if self._rows else values)

    def limits(self, kind: str, lower: np.ndarray, upper: np.ndarray) -> list[np.ndarray]:
        """Place the limits of the curve ("ci") or of a new row ("pi")."""
        scale = self._rows if kind == "pi" else self._curve
        return list(map(self._placed, scale.limits(lower, upper) if scale else (lower, upper)))

    def _placed(self, values: np.ndarray) -> np.ndarray:
        return ticks.positions(self.column, np.where(np.isfinite(values), values, np.nan))
