"""What the equation printer needs to know of a fit."""

import math

from polysym.analysis.fitted import Digest, Fitted
from polysym.basis.working import Basis
from polysym.present.equation.choice import Chooser
from polysym.present.equation.polynomial import FittedPolynomial


def fitted_polynomial(fitted: Fitted) -> FittedPolynomial:
    solution = fitted.solution
    typical_weight = solution.weight_sum / solution.survey.nobs
    return FittedPolynomial(
        spec=solution.spec,
        survey=solution.survey,
        estimates=solution.estimates,
        std_errors=tuple(fitted.tests.sd.tolist()) if solution.inference else None,
        sigma=math.sqrt(solution.scale / typical_weight),
        sample=fitted.design.sample if fitted.design else None,
        predict=solution.fitted,
        saved=fitted.digest.equation if fitted.digest else {},
        group_ranges=_group_ranges(solution.basis),
    )


def _group_ranges(basis: Basis) -> tuple[int, list] | None:
    if (split := basis.layout.split) is None:
        return None
    levels = range(split.levels)
    ladders = ({atom: basis.ladders[atom].of_level(k) for atom in split.atoms} for k in levels)
    each = ({atom: (own.nodes[0], 1 / own.scale) for atom, own in at.items()} for at in ladders)
    return split.factor, list(each)


def digest(fitted: Fitted) -> Digest:
    """Answer, while the rows are at hand, what a saved model could not answer without them."""
    return fitted.digest or Digest(
        fitted.support.region,
        fitted.smearing,
        fitted.errors,
        Chooser(fitted_polynomial(fitted)).to_save(),
    )
