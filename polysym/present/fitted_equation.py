"""What the equation printer needs to know of a fit."""

import math

from polysym.analysis.fitted import Digest, Fitted
from polysym.basis.working import Basis
from polysym.present.equation.source import FittedPolynomial, Homes, choices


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
        homes=_homes(solution.basis),
    )


def _homes(basis: Basis) -> Homes | None:
    if (split := basis.layout.split) is None:
        return None
    levels = range(split.levels)
    ladders = ({atom: basis.ladders[atom].of_level(k) for atom in split.atoms} for k in levels)
    each = ({atom: (own.nodes[0], 1 / own.scale) for atom, own in at.items()} for at in ladders)
    return Homes(split.factor, tuple(each))


def digest(fitted: Fitted) -> Digest:
    """Answer, while the rows are at hand, what a saved model could not answer without them."""
    return fitted.digest or Digest(
        fitted.support.region, fitted.smearing, fitted.errors, choices(equation_source(fitted))
    )
