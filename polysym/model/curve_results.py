"""The answers of a `Curve` that are not tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from polysym.analysis.curve.fitted import FittedCurve
from polysym.analysis.curve.shape import Shape
from polysym.analysis.fitted import Fitted
from polysym.design.replay import from_numbers
from polysym.errors import ModelError
from polysym.model.equation import Equation
from polysym.present import curve_equation
from polysym.present.curve_text import TRENDS, shape_sentence
from polysym.present.equation.absorbed import at_average
from polysym.present.equation.notation import check_names, known_units, with_units
from polysym.present.equation.polynomial import fitted_polynomial
from polysym.present.equation.printed import Printed, compose
from polysym.present.names import one_line


class ByGroup(dict[Any, Any]):
    """An answer for each group, printed a line each."""

    def __repr__(self) -> str:
        return "\n".join(f"{one_line(str(group))}: {answer}" for group, answer in self.items())


@dataclass(frozen=True, eq=False)
class ShapeTest:
    """What `Curve.shape_test` returns. It prints as its `sentence`."""

    shape: str
    p_value: float
    stretches: pd.DataFrame
    sentence: str

    @classmethod
    def of(cls, curve: FittedCurve, found: Shape, alpha: float, averages: str) -> "ShapeTest":
        cuts = from_numbers(curve.column, found.cuts)
        trends = [TRENDS[sign] for sign in found.signs]
        stretches = pd.DataFrame({"start": cuts[:-1], "end": cuts[1:], "trend": trends})
        sentence = shape_sentence(curve, found, alpha, averages)
        return cls(found.name, found.p_value, stretches, sentence)

    def __repr__(self) -> str:
        return self.sentence


class CurveEquation(Equation):
    """The equation of a curve (`order` 0), of a derivative, or of the antiderivative (-1)."""

    def __init__(
        self,
        fitted: Fitted,
        curve: FittedCurve,
        order: int = 0,
        digits: int | None = None,
        form: str = "auto",
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        centre: Any = None,
        start: float = 0.0,
        quiet: bool = False,
    ) -> None:
        if form == "errors" and (order or curve.held or curve.following or curve.shift):
            raise ModelError(
                'form="errors" prints the fit\'s own coefficients: use it with fit.equation(). '
                "For a curve's standard errors, use value() or slope()."
            )
        polynomial = base = curve_equation.curve_polynomial(fitted_polynomial(fitted), curve)
        if order > 0:
            polynomial = curve_equation.derivative_polynomial(base, curve, order)
        elif order < 0:
            polynomial = curve_equation.antiderivative_polynomial(base, curve, start)
        self._polynomial, self._order, self._curve = polynomial, order, base.spec
        self._variable, self._names = curve.variable, names
        if isinstance(names, Mapping):  # names that suit the fit suit its curves
            whole = fitted.solution.spec
            gone = {whole.response_label, *(c.name for c in (*whole.inputs, *whole.absorbed))}
            gone -= {
                polynomial.spec.response_label,
                *(column.name for column in polynomial.spec.inputs),
            }
            names = {name: shown for name, shown in names.items() if name not in gone}
        printed = compose(polynomial, digits, form, names, centre=centre, quiet=quiet)
        check_names(fitted.solution.spec, with_units(None, units))
        names = with_units(self._names, units) or {}
        if order <= 0 and (average := at_average(fitted.solution.spec, names, curve.shift is None)):
            printed = replace(printed, notes=(*printed.notes, f"The curve stands {average}."))
        self._printed = replace(printed, names=names, units=known_units(base.spec, names))

    def _typeset(self, latex: bool) -> Printed:
        printed = self._printed
        if not self._order:
            return printed
        left = curve_equation.left_side(
            self._curve, self._variable, self._order, self._names, latex
        )
        return replace(printed, names={printed.spec.response_label: left, **printed.names})
