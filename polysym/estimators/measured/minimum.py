"""Newton's way to the least χ², from the fit that weighs each row by its own uncertainty.

χ² is these fits' deviance, so nested models are tested by refitting them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polysym.algebra.wide import Wide
from polysym.design.rows import Design, Rows
from polysym.estimators.estimator import Estimator, NoEstimate
from polysym.estimators.held import moved, settled
from polysym.estimators.least_squares import known_inference, least_squares
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Solution
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import triangle_of

_TOLERANCE = 1e-8  # on a step, in standard errors
_NOISE = 1e-2  # the step that may be left when χ² can fall no more
_MAX_STEPS = 200


class Linearised(NamedTuple):
    """χ² near some coefficients, along given directions of them."""

    chi_square: float
    factor: np.ndarray  # of the whitened [columns | residuals]
    hessian: np.ndarray  # half of it

    def joined(self, later: "Linearised") -> "Linearised":
        factor = triangle_of(self.factor, later.factor)
        return Linearised(self.chi_square + later.chi_square, factor, self.hessian + later.hessian)


Minimum = tuple[Solution, Linearised]


@dataclass(frozen=True, repr=False)
class LeastChiSquare(Estimator):
    from_method = False
    criteria = "aic", "bic", "F"
    takes_sigma = True
    selection_note = "Each error is in the response's units, with the rows counted as in χ²."

    @property
    def refusal(self) -> str:
        cure = "Judge it by chi_square, or with anova()."
        return f"with {self!r}, its residuals are not those of least squares. {cure}"

    def linearised(self, solution: Solution, rows: Rows, directions: np.ndarray) -> Linearised:
        raise NotImplementedError

    def log_determinant(self, rows: Rows) -> float:
        """Return that of the errors' correlation matrix."""
        return 0.0

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        start = with_covariance(least_squares(design), design.rows, cov)
        reduced = start.require_inference("errors").reduced
        solution, found = self.minimum(start, design.rows, reduced.inverse)
        size = start.basis.size
        reduced = ReducedRows(found.factor[:size, :size] @ reduced.triangle)
        deviance = found.chi_square + self.log_determinant(design.rows)
        return settled(solution, 1.0, known_inference(reduced, design.survey, deviance))

    def refitted(self, solution: Solution, rows: Rows, span: np.ndarray) -> Solution:
        inference = solution.require_inference("tests")
        axes = np.linalg.qr(inference.triangle @ span)[0]
        directions = inference.inverse @ axes
        start = replace(
            solution,
            coefficients=Wide(directions @ (solution.effects @ axes)),
            df_resid=solution.survey.nobs - span.shape[1],
        )
        return self.minimum(start, rows, directions)[0]

    def minimum(self, solution: Solution, rows: Rows, directions: np.ndarray) -> Minimum:
        found, size = self.linearised(solution, rows, directions), directions.shape[1]
        for _ in range(_MAX_STEPS):
            triangle, effects = found.factor[:size, :size], found.factor[:size, size]
            # Where the model is far off, a standard error is too fine a measure.
            distance = np.linalg.norm(effects) / math.sqrt(1 + 1e-8 * found.chi_square)
            if distance <= _TOLERANCE:
                break
            try:
                step = linalg.cho_solve(linalg.cho_factor(found.hessian), effects @ triangle)
            except linalg.LinAlgError:  # χ² bends down here, so Gauss and Newton's step is surer
                step = np.linalg.lstsq(triangle, effects, rcond=None)[0]
            for length in 0.5 ** np.arange(3 if distance <= _NOISE else 30):
                trial = moved(solution, directions @ (length * step), 1.0)
                there = self.linearised(trial, rows, directions)
                # The last steps gain less than the rounding of χ², but still shorten the next.
                closes = np.linalg.norm(there.factor[:size, size]) < np.linalg.norm(effects) / 2
                if there.chi_square < found.chi_square or (closes and distance <= _NOISE):
                    solution, found = trial, there
                    break
            else:
                break
        if not distance <= _NOISE:
            raise NoEstimate(
                "χ² has no clear minimum: the stated uncertainties leave this curve undetermined. "
                "Lower the degree, or check them and their units.",
                "the uncertainties leave the curve undetermined",
            )
        return replace(solution, method=self, deviance=found.chi_square), found
