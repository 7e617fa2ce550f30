"""What the equation printer needs to know of a fit."""

import math

from polysym.analysis.fitted import Digest, Fitted
from polysym.present.equation.source import FittedPolynomial, choices


def equation_source(fitted: Fitted) -> FittedPolynomial:
    solution = fitted.solution
    typical_weight = solution.weight_sum / solution.survey.nobs
    return FittedPolynomial(
        spec=solution.spec,
        survey=solution.survey,
        estimates=solution.estimates,
        std_errors=tuple(fitted.tests.sd.tolist()) if solution.uncertainty else None,
        sigma=math.sqrt(solution.scale / typical_weight),
        probe=fitted.design.sample if fitted.design else None,
        predict=solution.fitted,
        chosen=fitted.digest.equation if fitted.digest else {},
    )


def digest(fitted: Fitted) -> Digest:
    """Answer, while the rows are at hand, what a saved model could not answer without them."""
    return fitted.digest or Digest(
        fitted.reach, fitted.smearing, fitted.errors, choices(equation_source(fitted))
    )
