"""All that an equation knows of a fit."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from polysym.algebra.sparse import Terms, without_zeros
from polysym.analysis.extrapolation.support import Support
from polysym.analysis.fitted import Fitted
from polysym.analysis.link import link_scale
from polysym.analysis.scale import Scale
from polysym.basis.layout import in_products
from polysym.basis.working import Basis
from polysym.design.rows import Block, Survey
from polysym.estimators.estimator import Promise
from polysym.formula.spec import Contrast, Spec
from polysym.solve.absorption import Absorbed

# One 0/1 row says little, but the printed equation should still give odds or rates to 0.1%.
_FINEST_LINK = 0.1


@dataclass(frozen=True)
class FittedPolynomial:
    spec: Spec
    survey: Survey
    estimates: tuple[Fraction, ...]  # exact, one for each of `spec.columns`
    std_errors: tuple[float, ...] | None
    sigma: float  # residual SD in the response's units; NaN for a saturated fit
    sample: Block | None  # the fitted rows, or some that include the extremes; None once loaded
    predict: Callable[[Block], np.ndarray]  # accurate fitted values
    saved: Mapping[str, Any] = field(default_factory=dict)  # the forms chosen before saving
    # If groups lie far apart: their factor and, by level and atom, a middle value and a width.
    group_ranges: tuple[int, list[dict[int, tuple[float, float]]]] | None = None
    scale: Callable[[str], Scale] | None = None  # `Fitted.scale`, if this gives the response
    source: Spec | None = None  # for a curve, the formula that it came from
    link: Scale | None = None  # to the mean, if this gives a link of it
    absorbed: Absorbed | None = None  # they are in neither `estimates` nor `predict`
    support: Callable[[], Support] | None = None  # where the data are, if this is the whole fit
    by_stretch: Terms | None = None  # the plain terms, once any splines are multiplied out too
    promises: Callable[[], list[Promise]] = list
    fewest_digits: int = 0

    def plain_terms(self) -> Terms:
        """Multiply the columns out into powers and 0/1 indicators, whatever the contrasts."""
        if self.by_stretch is not None:
            return self.by_stretch
        terms: Terms = defaultdict(Fraction)
        for column, estimate in zip(self.spec.columns, self.estimates, strict=True):
            for (indicators, monomial), value in in_products(column, self._baseline).items():
                terms[monomial, indicators] += estimate * value
        if self.spec.offset is not None:
            terms[((self.spec.offset, 1),), ()] = Fraction(1)
        return without_zeros(terms)

    def at_average_effect(self) -> "FittedPolynomial":
        return replace(self, spec=replace(self.spec, absorbed=()), absorbed=None)

    def _baseline(self, contrast: Contrast) -> float:
        """An indicator stays one, even that of the reference level."""
        values = contrast.values
        is_indicator = values.count(0) == len(values) - 1 and 1 in values
        return 0.0 if is_indicator else values[self.spec.factors[contrast.factor].reference]


def fitted_polynomial(fitted: Fitted) -> FittedPolynomial:
    solution = fitted.solution
    typical_weight = solution.weight_sum / solution.survey.nobs
    errors = None
    if solution.inference:
        shown, each = solution.spec.reported, [math.nan] * len(solution.estimates)
        each[shown] = fitted.tests.sd[shown].tolist()
        errors = tuple(each)
    sigma, link = math.sqrt(solution.scale / typical_weight), solution.spec.link
    if link and link.is_unitless:
        sigma = min(sigma, _FINEST_LINK)
    return FittedPolynomial(
        spec=solution.spec,
        survey=solution.survey,
        estimates=solution.estimates,
        std_errors=errors,
        sigma=sigma,
        sample=replace(fitted.design.sample, absorbed=()) if fitted.design else None,
        predict=solution.fitted,
        saved=fitted.digest.equation if fitted.digest else {},
        group_ranges=_group_ranges(solution.basis),
        scale=fitted.scale,
        link=link_scale(solution),
        absorbed=solution.absorbed,
        promises=partial(fitted.estimator.promises, solution),
        fewest_digits=fitted.estimator.digits,
        support=partial(getattr, fitted, "support"),
    )


def _group_ranges(basis: Basis) -> tuple[int, list] | None:
    if (split := basis.layout.split) is None:
        return None
    levels = range(split.levels)
    ladders = ({atom: basis.ladders[atom].of_level(k) for atom in split.atoms} for k in levels)
    each = ({atom: (own.nodes[0], 1 / own.scale) for atom, own in at.items()} for at in ladders)
    return split.factor, list(each)
