"""A solved model: what every kind of fit hands to the tests, curves, tables and plots."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from polysym.algebra.elimination import Echelon, Vector, transposed
from polysym.algebra.wide import Wide
from polysym.basis.working import Basis
from polysym.design.rows import Block, Rows, Survey
from polysym.errors import ModelError
from polysym.formula.spec import Spec
from polysym.inference.covariances import ASYMPTOTIC, CLASSICAL, STATED, Covariance
from polysym.inference.families import Family
from polysym.solve.absorption import Absorbed
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import by_row, fitted_values, residual_values


def functions_for(value: Any) -> Any:
    """Return `math`, or NumPy where one `Solution` holds arrays of many fits' numbers."""
    return np if isinstance(value, np.ndarray) else math


def nonzero(value: Any) -> bool:
    return bool(value.all() if isinstance(value, np.ndarray) else value)


class Method(Protocol):
    """What an estimator says of itself."""

    @property
    def title(self) -> str: ...

    @property
    def refusal(self) -> str: ...

    @property
    def untested(self) -> str: ...

    @property
    def is_central(self) -> bool: ...

    @property
    def resists_leverage(self) -> bool: ...

    def describe(self) -> str: ...

    def describe_weights(self, solution: "Solution", write: Callable[..., str]) -> str: ...

    def robustness_weights(self, solution: "Solution", block: Block) -> np.ndarray | None: ...

    def working_weights(self, solution: "Solution", block: Block) -> np.ndarray | None: ...

    def refitted(self, solution: "Solution", rows: Rows, span: np.ndarray) -> "Solution": ...


@dataclass(frozen=True)
class SumsOfSquares:
    """Weighted. They are centred if the model spans a constant."""

    ssr: float  # of the residuals
    ess: float  # explained

    @property
    def tss(self) -> float:
        return self.ssr + self.ess


@dataclass(frozen=True, eq=False)
class Inference:
    """The sampling distribution of the working coefficients."""

    reduced: ReducedRows
    variance: float  # of a coefficient of the orthonormal basis, by the model's own assumptions
    df: float | int  # of t, and of F's denominator; infinite for the normal and chi-square
    llf: float | None = None  # the log-likelihood, if the fit maximises one
    cov: Covariance = CLASSICAL
    sandwich: np.ndarray | None = None  # a robust or constrained one, in the orthonormal basis
    # Unit vectors in the orthonormal basis, as columns, that each lie within one cluster or row.
    # The fit leaves no residual along them, so a robust covariance cannot measure their variance.
    nested: np.ndarray | None = None

    @property
    def triangle(self) -> np.ndarray:
        return self.reduced.triangle

    @property
    def inverse(self) -> np.ndarray:
        return self.reduced.inverse

    @cached_property
    def covariance(self) -> np.ndarray:
        """That of the coefficients which statsmodels fitted: those of columns of length 1."""
        ols = self.reduced.ols
        if self.sandwich is None:
            return ols.cov_params(scale=self.variance)
        bread = ols.model.pinv_wexog[:, :-1]
        return bread @ self.sandwich @ bread.T

    @cached_property
    def root(self) -> np.ndarray:
        """A square root of the covariance: a row's standard error is the norm of `row @ root`."""
        if self.sandwich is None or not np.isfinite(self.sandwich).all():
            return self.reduced.pseudoinverse * np.sqrt(self.variance)
        variances, axes = np.linalg.eigh(self.sandwich)
        return self.reduced.pseudoinverse @ (axes * np.sqrt(np.maximum(variances, 0.0)))


@dataclass(frozen=True, eq=False)
class Equalities:
    """Equations that the coefficients were made to meet."""

    rows: tuple[Vector, ...]  # over the working coefficients before mixing, then their sum's value
    free: np.ndarray  # the axes that they leave free, as columns in the orthonormal basis
    hold_constant: bool  # whether they keep the curve from moving up or down as a whole

    def __post_init__(self) -> None:
        object.__setattr__(self, "free", np.asfortranarray(self.free))  # rounds alike when loaded


@dataclass(frozen=True, eq=False)
class Solution:
    """It holds no rows. Compute from `coefficients`; `estimates` are for reading.

    What a kind of fit lacks is None, and asking for it with `require_...` says why.
    """

    spec: Spec
    survey: Survey
    basis: Basis
    coefficients: Wide  # of the working columns
    estimates: tuple[Fraction, ...]  # of the user's columns
    precise: bool  # whether fitted values need extended precision
    weight_sum: float
    df_resid: int
    scale: float  # the variance of an observation of weight 1
    squares: SumsOfSquares | None
    inference: Inference | None
    method: Method  # with what it learned
    # The working coefficients that give 1 on every fitted row, where the formula does not show it.
    implicit_constant: np.ndarray | None = None
    absorbed: Absorbed | None = None
    family: Family | None = None  # with its link; None if the polynomial is the mean itself
    deviance: float | None = None  # which then tests nested models, in place of sums of squares
    equalities: Equalities | None = None

    @property
    def rank(self) -> int:
        """The number of coefficients that the data were free to choose."""
        return self.basis.size - (len(self.equalities.rows) if self.equalities else 0)

    @property
    def has_free_constant(self) -> bool:
        return self.has_constant and not (self.equalities and self.equalities.hold_constant)

    @property
    def directions(self) -> np.ndarray:
        """The working coefficients of orthonormal columns that span those choices."""
        inverse = self.require_inference("leverage").inverse
        return inverse @ self.equalities.free if self.equalities else inverse

    @cached_property
    def varying_map(self) -> tuple[np.ndarray, np.ndarray]:
        """`Basis.rounded_map`, less what does not vary. A fixed coefficient's row is zero."""
        if not self.equalities:
            return self.basis.rounded_map
        return self.varying(transposed(self.basis.exact_map, len(self.estimates)))

    def varying(self, rows: list[Vector]) -> tuple[np.ndarray, np.ndarray]:
        """Round exact functions of the working coefficients, once any equalities are taken off."""
        size = self.basis.size
        rows = list(map(self.echelon().reduce, rows)) if self.equalities else rows
        found, powers = self.basis.rounded_rows(transposed(rows, size + 1)[:size], len(rows))
        if self.equalities and self.inference:  # or in a variance the rest would cancel twice over
            found = found @ self.directions @ (self.equalities.free.T @ self.inference.triangle)
        return found, powers

    def echelon(self) -> Echelon:
        """Start an elimination among such functions, with the equalities already in it."""
        inverse, mixing = self.require_inference("F-tests").inverse, self.basis.mixing
        reach = inverse if mixing is None else mixing.high @ inverse
        echelon = Echelon.by_size([*np.log2(np.abs(reach).max(axis=1)).tolist(), -np.inf])
        for row in self.equalities.rows if self.equalities else ():
            echelon.add(row)
        return echelon

    @property
    def has_constant(self) -> bool:
        """Whether the columns span a constant on the fitted rows."""
        return self.basis.layout.has_constant or self.implicit_constant is not None

    @property
    def has_stated_scale(self) -> bool:
        """Whether the errors' sizes were given, so that a weighted sum of squares is a χ²."""
        return self.spec.sigma is not None

    @property
    def uncertain_predictor(self) -> str | None:
        return self.spec.sigma.predictor if self.spec.sigma else None

    @property
    def cov(self) -> Covariance:
        if self.has_stated_scale:
            return STATED
        cov = self.inference.cov if self.inference else CLASSICAL
        return ASYMPTOTIC if cov == CLASSICAL and not self.squares else cov

    @property
    def df_tests(self) -> float:
        """The degrees of freedom of t; NaN for a fit that has no tests."""
        return self.inference.df if self.inference else np.nan

    @property
    def covariance_root(self) -> np.ndarray:
        """A row's standard error is the norm of `row @` this; NaN for a fit that has none."""
        if self.inference and self.equalities:  # a root would magnify the rounding along those
            free = self.equalities.free.T @ self.inference.triangle
            return self.directions @ (free @ self.inference.root)
        return self.inference.root if self.inference else np.full((self.basis.size, 1), np.nan)

    @property
    def is_least_squares(self) -> bool:
        """Whether it projects on its columns and no others, as the classical checks assume."""
        return self.squares is not None and self.inference is not None and not self.absorbed

    @property
    def has_row_intervals(self) -> bool:
        """Whether all that a new row's prediction is made of has a covariance."""
        return self.inference is not None and not self.absorbed

    @property
    def has_normal_scatter(self) -> bool:
        """Whether a row is the fit plus a normal error, and not a count, or off to one side."""
        return not self.family and self.method.is_central

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are no more than rounding."""
        if self.df_tests == np.inf:  # the errors do not come from the residuals
            return False
        return self.is_rounding(self.squares.ssr if self.squares else self.scale * self.df_resid)

    @property
    def effects(self) -> np.ndarray:
        """The coefficients of the orthonormal basis."""
        return self.require_inference("tests").triangle @ self.coefficients.high

    @property
    def negligible_change(self) -> float:
        """A change in the polynomial's value that is too small to tell from rounding."""
        if self.family:
            return 1e-10 * float(np.linalg.norm(self.effects) / self.weight_sum**0.5)
        low, high = self.survey.response_range
        return 1e-10 * (high - low) + 1e-14 * max(abs(low), abs(high))

    def is_rounding(self, sum_sq: Any) -> Any:
        """Whether a sum of squares is no more than the rounding of the response."""
        if self.family:
            return sum_sq <= 1e-26 * (self.effects @ self.effects + self.weight_sum)
        last_digit = 2.0**-50 * max(map(abs, self.survey.response_range))
        total = self.squares.tss if self.squares else 0.0
        return sum_sq <= max(last_digit**2 * self.weight_sum, 1e-27 * total)

    def require_inference(self, wanted: str) -> Inference:
        if self.inference is None:
            raise self.lacking(wanted)
        return self.inference

    def require_least_squares(self, wanted: str) -> SumsOfSquares:
        if self.squares is None or not self.is_least_squares:
            raise self.lacking(wanted)
        return self.squares

    def require_absorbed(self, wanted: str) -> Absorbed:
        if self.absorbed is None:
            raise ModelError(
                f"This fit has no {wanted}: its formula absorbs nothing. Name the categories to "
                "absorb after a bar, as in y ~ x | firm + year."
            )
        return self.absorbed

    def lacking(self, wanted: str) -> ModelError:
        return ModelError(f"This fit has no {wanted}: {self.method.refusal}")

    def fitted(self, block: Block) -> np.ndarray:
        """Return the polynomial with its offset: the mean, on the scale of any link."""
        values = self._by_row(fitted_values, block)
        if self.spec.offset is not None:
            values = values + block.offset(self.spec)
        return values + self.absorbed.at(block) if self.absorbed else values

    def mean(self, block: Block) -> np.ndarray:
        return self.family.mean(self.fitted(block)) if self.family else self.fitted(block)

    def residuals(self, block: Block) -> np.ndarray:
        if self.family:
            return block.response - self.mean(block)
        values = self._by_row(residual_values, block)
        if not self.precise:  # what rounding takes off a large constant would stay in every row
            values -= self.product_coefficients.low[0]
        return values - self.absorbed.at(block) if self.absorbed else values

    def with_working_weights(self, block: Block) -> Block:
        """Return the rows with the weights under which the fit is one of least squares."""
        if self.family is None:
            return replace(block, weights=self.method.working_weights(self, block))
        return replace(block, weights=self.family.weighed(self.fitted(block), block)[0] ** 2)

    def weighted_residuals(self, block: Block) -> np.ndarray:
        """Each has the variance `scale`. They are Pearson's, and signed as on the link's scale."""
        if self.family:
            return self.family.weighed(self.fitted(block), block)[1]
        return block.root_weighted(self.residuals(block))

    def orthonormal_rows(
        self, piece: Block, axes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the orthonormal columns, or `axes` among them, and the residuals, weighted."""
        if self.absorbed and self.absorbed.swept:
            swept = self.absorbed.swept(piece)
            return self._whitening(axes) @ swept[:-1], swept[-1]
        columns = self.orthonormal_columns(self.with_working_weights(piece), axes)
        return columns, self.weighted_residuals(piece)

    def orthonormal_columns(self, piece: Block, axes: np.ndarray | None = None) -> np.ndarray:
        """They are orthonormal if the piece has the working weights."""
        if self.absorbed and self.absorbed.swept:
            return self._whitening(axes) @ self.absorbed.swept(piece)[:-1]
        columns = self._whitening(axes) @ self.basis.evaluate(piece)
        if piece.weights is not None:
            columns *= np.sqrt(piece.weights)
        return columns

    @cached_property
    def product_coefficients(self) -> Wide:
        return self.basis.on_products(self.coefficients)

    def _whitening(self, axes: np.ndarray | None) -> np.ndarray:
        if axes is None:
            return self.directions.T
        return axes @ self.require_inference("leverage").inverse.T

    def _by_row(self, compute: Any, block: Block) -> np.ndarray:
        if not block.size:
            return np.empty(0)
        amounts = self.product_coefficients
        compute = partial(compute, self.basis, amounts if self.precise else amounts.high)
        with np.errstate(over="ignore", invalid="ignore"):  # far enough out, a power is infinite
            return by_row(block, len(amounts.high), compute)
