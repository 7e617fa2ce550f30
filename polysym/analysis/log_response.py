"""Taking a model of log(y) back to the scale of y."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from polysym.algebra.expression import Call, Expression, Variable, variables
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, advice, check_choice, hint
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution
from polysym.solve.reduction import sweep

_RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Logarithm:
    """The response is `log(scale * y + shift) / rate`."""

    rate: float
    scale: float
    shift: float

    def undo(self, values: np.ndarray, factor: float = 1.0) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (np.exp(self.rate * values) * factor - self.shift) / self.scale

    def undo_intervals(
        self, columns: dict[str, np.ndarray], factor: float
    ) -> dict[str, np.ndarray]:
        """A new observation's limits are quantiles, so they take no smearing."""
        undone = {
            name: self.undo(values, 1.0 if name.startswith("pi_") else factor)
            for name, values in columns.items()
        }
        slope = self.rate * np.abs(undone["fit"] + self.shift / self.scale)
        undone["std_error"] = columns["std_error"] * slope
        for kind in ("ci", "pi") if self.scale < 0 else ():
            lower, upper = f"{kind}_lower", f"{kind}_upper"
            undone[lower], undone[upper] = undone[upper], undone[lower]
        return undone


def logarithm(spec: Spec) -> Logarithm | None:
    """Return the logarithm that the response is, if it is one."""
    match spec.response:
        case Call(name, (inner,)) if name in _RATES:
            parts, shift = _linear(inner, spec)
            # In a rate such as 1000 * deaths / people, the multiplier is part of the quantity.
            bare = len(parts) == 1 and isinstance(next(iter(parts)), Variable)
            scale = next(iter(parts.values())) if bare else 1.0
            return Logarithm(_RATES[name], scale, shift + (name == "log1p"))
    return None


def _linear(expression: Expression, spec: Spec) -> tuple[dict[Expression, float], float]:
    """Write an expression as multiples of its parts that vary, and a constant."""

    def constant(part: Expression) -> float:
        return float(evaluate(part, {}, spec)[0])

    if not variables(expression):
        return {}, constant(expression)
    match expression:
        case Call("add" | "subtract" as name, (left, right)):
            terms = [(left, 1.0), (right, 1.0 if name == "add" else -1.0)]
        case Call("negative", (inner,)):
            terms = [(inner, -1.0)]
        case Call("multiply", (by, inner)) if not variables(by):
            terms = [(inner, constant(by))]
        case Call("multiply" | "divide" as name, (inner, by)) if not variables(by):
            terms = [(inner, constant(by) if name == "multiply" else 1 / constant(by))]
        case _:
            return {expression: 1.0}, 0.0
    parts: dict[Expression, float] = {}
    shift = 0.0
    for term, amount in terms:
        own, own_shift = _linear(term, spec)
        parts |= {part: parts.get(part, 0.0) + amount * value for part, value in own.items()}
        shift += amount * own_shift
    return parts, shift


def requested_logarithm(spec: Spec, back_transform: str) -> Logarithm:
    check_choice("back_transform", back_transform, ("median", "mean"))
    found = logarithm(spec)
    if found is None:
        raise ModelError(
            hint("back_transform")
            + f" undoes a logarithm, and the response {spec.response_label!r} is not one. "
            "Leave it out."
        )
    if back_transform == "mean" and spec.weights_label:
        raise ModelError(
            "The mean on the original scale assumes that every row has the same scatter, and "
            + advice("weights say otherwise. Use {}.", hint("back_transform", "median"))
        )
    return found


def smearing_factor(solution: Solution, rows: Rows) -> float | None:
    """Return Duan's ratio of the mean to the median: the mean of the exponentiated residuals."""
    found = logarithm(solution.spec)
    if found is None:
        return None
    width = len(solution.basis.layout.products)
    return sweep(rows, width, partial(_ratios, solution, found.rate)) / solution.survey.nobs


def _ratios(solution: Solution, rate: float, block: Block) -> float:
    return float(np.exp(rate * solution.residuals(block)).sum())
