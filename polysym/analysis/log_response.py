"""Taking a model of log(y) back to the scale of y."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from polysym.algebra.expression import Call, Number
from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, check_choice
from polysym.formula.spec import Spec
from polysym.solve.reduction import sweep
from polysym.solve.solution import Solution

_RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Logarithm:
    """The response is `log(y + shift) / rate`."""

    rate: float
    shift: float

    def undo(self, values: np.ndarray, factor: float = 1.0) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(self.rate * values) * factor - self.shift


def logarithm(spec: Spec) -> Logarithm | None:
    """Return the logarithm that the response is, if it is one."""
    match spec.response:
        case Call(name, (inner,)) if name in _RATES:
            shift = float(name == "log1p")
            match inner:
                case Call("add", (_, Number(value)) | (Number(value), _)):
                    shift += value
                case Call("subtract", (_, Number(value))):
                    shift -= value
            return Logarithm(_RATES[name], shift)
    return None


def requested_logarithm(spec: Spec, back_transform: str) -> Logarithm:
    check_choice("back_transform", back_transform, ("median", "mean"))
    found = logarithm(spec)
    if found is None:
        raise ModelError(
            f"back_transform= undoes a logarithm, and the response {spec.response_label!r} is "
            "not one. Leave it out."
        )
    if back_transform == "mean" and spec.weights_label:
        raise ModelError(
            "The mean on the original scale assumes that every row has the same scatter, and "
            'weights say otherwise. Use back_transform="median".'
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
