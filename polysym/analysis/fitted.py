"""A solution with what is left of its rows: the record behind every `Fit`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from polysym.analysis.extrapolation.ellipsoid import Ellipsoid
from polysym.analysis.extrapolation.support import Region, Support
from polysym.analysis.prediction import Errors, fitted_errors
from polysym.analysis.response_scale import Scale, response_scale
from polysym.analysis.smearing import Smearing, mean_scale, smearing
from polysym.design.rows import Block, Design, Rows
from polysym.errors import ModelError, PolysymError, check_choice
from polysym.estimators.estimator import Estimator
from polysym.inference import linear
from polysym.inference.press import press
from polysym.inference.solution import Solution


@dataclass(frozen=True)
class Digest:
    """The few answers that need the rows and that a saved model keeps in their place."""

    region: Region
    smearing: Smearing
    errors: Errors
    equation: Mapping[str, Any] = field(default_factory=dict)  # digits chosen on the rows
    press: float | None = None
    passing: tuple[float, float] | None = None  # the longest run of standards that pass


@dataclass(frozen=True, eq=False)
class Fitted:
    """A live fit has a `design`; one loaded from a file has a `digest` instead."""

    solution: Solution
    design: Design | None = None
    digest: Digest | None = None
    candidates: Ellipsoid | None = None  # as in `Region`

    def rows(self, purpose: str) -> Rows:
        if self.design is None:
            raise ModelError(
                f"{purpose} needs the fitted rows, and a saved model holds none. "
                "Fit the formula to the data again."
            )
        return self.design.rows

    def all_rows(self, purpose: str) -> tuple[Block, pd.Index]:
        return self.rows(purpose).gather(purpose)

    def rows_in_memory(self) -> tuple[Block, pd.Index] | None:
        """Return the rows, unless the fit was loaded, or streamed from data too large to hold."""
        with suppress(PolysymError):
            return self.all_rows("")
        return None

    @property
    def estimator(self) -> Estimator:
        return cast(Estimator, self.solution.method)

    @cached_property
    def support(self) -> Support:
        source = self.digest.region if self.digest else self.design
        assert source is not None
        return Support(self.solution, source, self.candidates)

    @cached_property
    def smearing(self) -> Smearing:
        if self.digest:
            return self.digest.smearing
        return smearing(self.solution, self.rows("smearing"))

    def scale(self, back_transform: str) -> Scale:
        """Return the map from fitted values to the response's own median or mean."""
        check_choice("back_transform", back_transform, ("median", "mean"))
        scale = response_scale(self.solution)
        return scale if back_transform == "median" else mean_scale(self.solution, self.smearing)

    @cached_property
    def errors(self) -> Errors:
        if self.digest:
            return self.digest.errors
        return fitted_errors(self.solution, self.rows("score()"))

    @cached_property
    def press(self) -> float | None:
        """None if the fit is not one of least squares, or was saved without it."""
        if self.design and self.solution.is_least_squares:
            return press(self.solution, self.design.rows)
        return self.digest.press if self.digest else None

    @cached_property
    def labels(self) -> pd.Index:
        return pd.Index(self.solution.spec.labels)

    @cached_property
    def estimates(self) -> np.ndarray:
        return linear.parameters(self.solution)

    @cached_property
    def tests(self) -> Any:
        """statsmodels' t-tests of the user's coefficients."""
        wanted = "standard errors, p-values or intervals"
        return linear.coefficient_tests(self.solution, self.estimates, wanted)

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        return linear.coefficient_table(self.tests, self.labels, alpha)
