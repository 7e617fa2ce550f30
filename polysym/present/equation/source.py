"""All that an equation knows of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from polysym.design.rows import Block, Survey
from polysym.design.spec import Spec


@dataclass(frozen=True)
class FittedPolynomial:
    spec: Spec
    survey: Survey
    estimates: tuple[Fraction, ...]  # exact, one for each of `spec.columns`
    std_errors: tuple[float, ...] | None
    sigma: float  # residual SD in the response's units; NaN for a saturated fit
    probe: Block | None  # the fitted rows or a sample with the extremes; None once loaded
    predict: Callable[[Block], np.ndarray]  # accurate fitted values
    chosen: Mapping[str, Any] = field(default_factory=dict)  # what `choices` gave before saving
