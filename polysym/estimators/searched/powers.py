"""Fractional polynomials (Royston and Altman, 1994), and their closed test."""

from itertools import combinations_with_replacement

import numpy as np

from polysym.algebra.expression import Expression, Number, call
from polysym.errors import DataError, FormulaError
from polysym.estimators.searched.trials import TrialAtoms, Trials, charged, uses
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Candidate, Powers
from polysym.formula.splines import Unknown
from polysym.inference.linear import variance_ratio

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)


def search(trials: Trials, form: TrialAtoms, unknown: Unknown) -> tuple[TrialAtoms, list[Powers]]:
    """Try every set of powers, and test the best of each size against the best of all."""
    atoms = [own[0] for own in trials.design.unknowns[unknown]]
    x = evaluate(trials.argument(unknown), trials.block.inputs, trials.design.spec)
    if (distinct := len(np.unique(x))) <= unknown.count + 1:
        raise DataError(
            f"{unknown.variable} has only {distinct} distinct values, so all the powers of "
            f"{unknown.label} would fit alike. Ask for fewer, or use {unknown.variable} as it is."
        )
    spec = trials.design.spec
    for column in spec.columns:
        read = [spec.atoms[atom] for monomial, _ in column.polynomial for atom, _ in monomial]
        if read == [trials.argument(unknown)] and column.degree == 1 and not column.contrasts:
            raise FormulaError(
                f"{unknown.label} tries a line in {unknown.variable} itself, so the term "
                f"{column.term!r} cannot stand beside it. Remove it or, if a product brings it in, "
                f"end the formula with - {column.term}."
            )
    names = ["omitted", "linear", *(f"FP{size + 1}" for size in range(unknown.count))]
    sets: list[tuple[float, ...]] = [(), (1.0,)]
    for size in range(1, unknown.count + 1):
        tried = combinations_with_replacement(POWERS, size)
        sets.append(min(tried, key=lambda own: trials.attempt(at(trials, form, unknown, own)).loss))
    fits = [trials.fit(at(trials, form, unknown, own)) for own in sets]
    spent, largest = [0, 0, *range(1, unknown.count + 1)], fits[-1].solution
    largest = charged(largest, unknown.count, np.isfinite(largest.df_tests))
    table = []
    for name, own, fit, cost in zip(names, sets, fits, spent, strict=True):
        (loss, solution, _), (effect, most) = fit, trials.design_effect(fit, fits[-1])
        df, drop = solution.df_resid - cost - largest.df_resid, max(loss - fits[-1].loss, 0.0)
        test = variance_ratio(drop / effect, df, largest.scale, min(most, largest.df_tests))
        p_value = 1.0 if df and largest.is_rounding(drop) else test.p_value
        table.append(Candidate(name, own, loss, df, p_value))
    # The closed test stops at the first form that is not rejected.
    kept = (k for k in range(unknown.keep, len(table)) if table[k].p_value > (unknown.alpha or 1))
    chosen = next(kept, len(table) - 1)
    form = at(trials, form, unknown, sets[chosen])
    labels = [c.label for c in trials.spec(form).columns if spent[chosen] and uses(c, atoms)]
    return form, [Powers(unknown.variable, tuple(labels), tuple(table), chosen, unknown.alpha)]


def at(trials: Trials, form: TrialAtoms, unknown: Unknown, powers: tuple[float, ...]) -> TrialAtoms:
    atoms = [own[0] for own in trials.design.unknowns[unknown]]
    own = [atom for atom, _ in columns(trials.argument(unknown), "", powers)]
    return form | dict.fromkeys(atoms) | dict(zip(atoms, own, strict=False))


def columns(x: Expression, name: str, powers: tuple[float, ...]) -> list[tuple[Expression, str]]:
    """Return each term and its label. Power 0 is the logarithm, and so is each repeat's factor."""
    found = []
    for k, power in enumerate(powers):
        logs = powers[:k].count(power) + (not power)
        logarithm = f"log{name}" if name.startswith("(") else f"log({name})"
        bases = (x, name, power), (call("log", x), logarithm, logs)
        parts = [
            (base, text) if n == 1 else (call("power", base, Number(float(n))), f"{text} ** {n:g}")
            for base, text, n in bases
            if n
        ]
        atom = call("multiply", parts[0][0], parts[1][0]) if parts[1:] else parts[0][0]
        label = " * ".join(text for _, text in parts)
        found.append((atom, f"I({label})" if "*" in label or label.startswith("(") else label))
    return found
