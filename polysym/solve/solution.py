"""A solved model, as the record that every later question starts from."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from polysym.algebra.wide import Wide
from polysym.basis.working import Basis
from polysym.design.rows import Block, Survey
from polysym.errors import ModelError
from polysym.estimators.methods import GradientDescent, Method
from polysym.formula.spec import Spec
from polysym.inference.covariances import Sandwich
from polysym.solve.reduction import by_row, fitted_values, residual_values


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The sampling distribution of the working coefficients."""

    triangle: np.ndarray  # R, where R'R is the weighted Gram matrix of the working basis
    covariance: np.ndarray
    df: int  # of t, and of F's denominator
    cov: Sandwich | None = None
    # Unit vectors in the orthonormal basis, as columns, that each lie within one cluster or row.
    # The fit leaves no residual along them, so a robust covariance cannot measure their variance.
    nested: np.ndarray | None = None

    @cached_property
    def inverse(self) -> np.ndarray:
        """R's inverse: `inverse.T @ basis.evaluate(rows)` is orthonormal under the weights."""
        return lapack.dtrtri(self.triangle)[0]

    @cached_property
    def root(self) -> np.ndarray:
        """A square root of the covariance: a row's standard error is the norm of `row @ root`."""
        whitened = self.triangle @ self.covariance @ self.triangle.T
        if self.cov is None or not np.isfinite(whitened).all():
            return self.inverse * np.sqrt(whitened[-1, -1])
        variances, axes = np.linalg.eigh(whitened)
        return self.inverse @ (axes * np.sqrt(np.maximum(variances, 0.0)))


@dataclass(frozen=True, eq=False)
class Solution:
    """It holds no rows. Compute from `coefficients`; `estimates` are for reading."""

    spec: Spec
    survey: Survey
    basis: Basis
    coefficients: Wide  # of the working columns
    estimates: tuple[Fraction, ...]  # of the user's columns
    ssr: float  # weighted, as are the two below
    ess: float  # what the model explains of the sum of squares, centred if it spans a constant
    weight_sum: float
    precise: bool  # whether fitted values need extended precision
    uncertainty: Uncertainty | None  # None for a fit that has no sampling theory
    method: Method | None = None  # with what it learned
    # The working coefficients that give 1 on every fitted row, where the formula does not show it.
    implicit_constant: np.ndarray | None = None

    @property
    def has_constant(self) -> bool:
        """Whether the columns span a constant on the fitted rows."""
        return self.basis.layout.has_constant or self.implicit_constant is not None

    @property
    def df_resid(self) -> int:
        return self.survey.nobs - len(self.estimates)

    @property
    def scale(self) -> float:
        """The residual variance at weight 1. A penalised fit has no df, so it uses n."""
        if self.uncertainty is None:
            return self.ssr / self.survey.nobs
        return self.ssr / self.df_resid if self.df_resid > 0 else np.nan

    @property
    def effects(self) -> np.ndarray:
        """The coefficients of the orthonormal basis. Each square is what its column explains."""
        return self.inference("sums of squares").triangle @ self.coefficients.high

    def is_rounding(self, sum_sq: Any) -> Any:
        """Whether a sum of squares is no more than the rounding of the response."""
        last_digit = 2.0**-50 * max(map(abs, self.survey.response_range))
        return sum_sq <= max(last_digit**2 * self.weight_sum, 1e-27 * (self.ssr + self.ess))

    def inference(self, wanted: str) -> Uncertainty:
        """Return the uncertainty, or explain why there is none to give `wanted`."""
        if self.uncertainty is None:
            cause = "its coefficients are not those of least squares"
            cure = "Judge it on held-out rows with score()"
            if isinstance(self.method, GradientDescent):
                cause = "its descent stopped short of the least-squares coefficients"
                cure = "Lower tolerance= or raise iterations="
            raise ModelError(f"This fit has no {wanted}: {cause}. {cure}, or fit without method=.")
        return self.uncertainty

    def fitted(self, block: Block) -> np.ndarray:
        return self._by_row(fitted_values, block)

    def residuals(self, block: Block) -> np.ndarray:
        return self._by_row(residual_values, block)

    @cached_property
    def product_coefficients(self) -> Wide:
        return self.basis.on_products(self.coefficients)

    def _by_row(self, compute: Any, block: Block) -> np.ndarray:
        if not block.size:
            return np.empty(0)
        amounts = self.product_coefficients
        compute = partial(compute, self.basis, amounts if self.precise else amounts.high)
        with np.errstate(over="ignore", invalid="ignore"):  # far enough out, a power is infinite
            return by_row(block, len(amounts.high), compute)
