"""Terms whose form is searched for before the fit: `piecewise(x, breaks=2)` and `fp(x, 2)`.

The formula is bound with placeholders for their atoms. A search puts one form after another in
their place, and fits it by the user's own estimator. The best is then an ordinary design.
"""

from dataclasses import replace

import numpy as np

from polysym.design.rows import Design
from polysym.errors import ModelError
from polysym.estimators.estimator import Estimator
from polysym.estimators.searched import breaks, powers
from polysym.estimators.searched.trials import TrialAtoms, Trials, charged
from polysym.formula.spec import Break, Powers, Spec
from polysym.formula.splines import Unknown
from polysym.inference.covariances import Covariance
from polysym.inference.solution import Solution

_CYCLES = 10


def solve(method: Estimator, design: Design, cov: Covariance) -> tuple[Solution, Design]:
    """Search each term with the others held, in turn, until none changes."""
    if not method.can_search:
        raise ModelError(
            "Breaks and powers are searched for by least squares or a family's deviance, and not "
            f"by {method!r}. Give them, as in piecewise(x, 1, breaks=[3, 7]) or log(x)."
        )
    trials, unknowns = Trials(design, method, cov), design.unknowns
    form: TrialAtoms = {k: None for each in unknowns.values() for own in each for k in own}
    for unknown in unknowns:
        form = form if unknown.powers else powers.at(trials, form, unknown, (1.0,))
    found: dict[Unknown, list] = {}
    loss = np.inf
    for _ in range(_CYCLES if len(unknowns) > 1 else 1):
        for unknown in unknowns:
            search = breaks.search if unknown.powers else powers.search
            form, found[unknown] = search(trials, form, unknown)
        before, (loss, plain, _) = loss, trials.fit(form)
        if abs(before - loss) <= 1e-10 * loss:
            break
    spec = replace(trials.spec(form), searched=tuple(r for own in found.values() for r in own))
    for unknown, (record, *_) in found.items():
        spec = _labelled(spec, unknown, record) if isinstance(record, Powers) else spec
    solution = method.solve(trials.bound(replace(spec, searched=())), cov)
    if joins := [each for each in spec.searched if isinstance(each, Break) and each.is_join]:
        solution = breaks.with_rates(trials, solution, joins)
    spent = sum(each.df for each in spec.searched) - len(joins)
    solution = charged(solution, spent, np.isfinite(plain.df_tests))
    solution = replace(solution, spec=replace(solution.spec, searched=spec.searched))
    return solution, trials.bound(solution.spec, held=False)


def _labelled(spec: Spec, unknown: Unknown, record: Powers) -> Spec:
    """Put the chosen powers in place of the placeholders."""

    chosen = powers.columns(spec.response, unknown.variable, record.powers)

    def renamed(label: str) -> str:
        for (_, own), held in reversed([*zip(chosen, unknown.placeholders, strict=False)]):
            label = label.replace(held, own)
        return label

    columns = (replace(c, label=renamed(c.label), term=renamed(c.term)) for c in spec.columns)
    searched = (replace(s, labels=tuple(map(renamed, s.labels))) for s in spec.searched)
    return replace(spec, columns=tuple(columns), searched=tuple(searched))
