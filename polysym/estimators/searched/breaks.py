"""The breaks of `piecewise`, with their uncertainty and the test that there is none."""

from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any, cast

import numpy as np
from scipy import special, stats

from polysym.algebra.expression import Call, Expression, Number, Spline, Text, Variable, call
from polysym.design.replay import raw_matrix
from polysym.errors import DataError, FormulaError
from polysym.estimators.searched.scan import BreakProblem
from polysym.estimators.searched.trials import Trial, TrialAtoms, Trials, charged, uses
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Break, Column, Contrast, Spec
from polysym.formula.splines import Unknown
from polysym.inference.solution import Solution

_FARTHEST = 30  # the likelihood ratio up to which a jump's profile is kept: alpha = 6e-7
_OVERSHOOT = 0.583  # of a normal random walk over a level, in standard deviations of its step


def search(trials: Trials, form: TrialAtoms, unknown: Unknown) -> tuple[TrialAtoms, list[Break]]:
    """Place a term's breaks. A family's weights move with them, so it is linearised in turns."""
    if trials.design.spec.absorbed:
        raise FormulaError(
            f"The breaks of {unknown.label} cannot be estimated with absorbed effects. Write the "
            "effects as terms, as in + C(firm), or give the breaks, as in breaks=[3, 7]."
        )
    each = trials.design.unknowns[unknown]
    atoms: list[Spline] = trials.design.spec.atoms  # type: ignore[assignment]

    def at(places: np.ndarray) -> TrialAtoms:
        pairs = ((k, float(place)) for own, place in zip(each, places, strict=True) for k in own)
        return form | {
            k: replace(atoms[k], knots=(atoms[k].knots[0], place, atoms[k].knots[2]), column=0)
            for k, place in pairs
        }

    none = trials.fit(form | {k: None for own in each for k in own})
    linearised = partial(_linearised, trials, form, unknown, none)
    first, found = linearised(none), []
    exact = none.solution.squares is not None  # then the weights stay as they are
    reaches = [np.inf] if exact else [np.inf, np.ptp(first.x) / 50]  # far off, they may mislead
    for places in first.starts(unknown.count):
        trial = trials.attempt(at(places))
        for reach in reaches if trial.loss < np.inf else ():
            for _ in range(1 if exact else 20):
                moved = (first if exact else linearised(trial)).improved(places, reach)
                if not (after := trials.attempt(at(moved))).loss < trial.loss * (1 - 1e-13):
                    break
                trial, places = after, moved
        found.append((trial, places))
    if not found or (best := min(found, key=lambda pair: pair[0].loss))[0].loss == np.inf:
        raise DataError(
            f"{unknown.label} needs {unknown.powers.stop} distinct values of {unknown.variable} in "
            "each piece, and in each group that has its own curve. Ask for fewer breaks or a lower "
            "degree, or add rows."
        )
    trial, places = best
    if not unknown.powers.start:
        places = np.array([_short(first.values, place) for place in places])
    form, records = at(places), []
    grid = first.grid(*first.x[[0, -1]])
    gains, loss = first.gains(np.empty(0), grid)
    single = trial
    if unknown.count > 1 and trials.cov.robust:  # the test is of one break
        later = dict.fromkeys(k for own in each[1:] for k in own)
        single = trials.attempt(at(np.full(unknown.count, grid[gains.argmax()])) | later)
    effect, df = trials.design_effect(none, single if single.solution else trial)
    p_value = _davies(first, gains, loss, none.solution, effect, df)
    for number, (own, place) in enumerate(zip(each, places.tolist(), strict=True)):
        columns = _lowest(trial.solution.spec, own, unknown)
        record = Break(unknown.variable, tuple(c.label for c in columns), own[0], place, p_value)
        if not unknown.powers.start:
            variance = effect * trial.solution.scale
            profile = _profile(linearised(trial), np.delete(places, number), place, variance)
            record = replace(record, profile=profile)
        records.append(record)
    return form, records


def _short(values: np.ndarray, place: float) -> float:
    """Any place in its gap suits a jump. Keep the value after it, unless that has many digits."""
    before = values[values.searchsorted(place) - 1]
    inside = (float(f"{before / 2 + place / 2:.{digits}g}") for digits in range(1, 18))
    shortest = next((each for each in inside if before < each <= place), place)
    return place if place == float(f"{place:.10g}") else shortest


def _lowest(spec: Spec, own: tuple[int, ...], unknown: Unknown) -> list[Column]:
    """Return the columns of the lowest power past a break, without which it has no error."""
    factor = own[0], max(unknown.powers.start, 1)
    return [c for c in spec.columns if any(factor in monomial for monomial, _ in c.polynomial)]


def _linearised(
    trials: Trials, form: TrialAtoms, unknown: Unknown, none: Trial, trial: Trial
) -> BreakProblem:
    """Return the least-squares problem that matches the deviance near a trial."""
    (_, solution, block), own = trial, trials.design.unknowns[unknown][0]
    roots = np.sqrt(solution.with_working_weights(block).weights_or_ones)
    gained = solution.fitted(block) - none.solution.fitted(none.block)
    spec = trials.spec(form | {own[0]: Number(1.0)})
    ones = trials.bound(replace(spec, columns=tuple(_lowest(spec, own, unknown))))
    arrays = (
        evaluate(trials.argument(unknown), block.inputs, spec),
        none.solution.basis.evaluate(none.block) * roots,
        raw_matrix(ones.spec, ones.rows.gather("")[0]).T * roots,
        gained * roots + solution.weighted_residuals(block),
    )
    order = np.argsort(arrays[0])
    x, fixed, multipliers, response = (array.take(order, axis=-1) for array in arrays)
    return BreakProblem(x, fixed, multipliers, response, unknown.powers)


def _davies(
    problem: BreakProblem, gains: np.ndarray, loss: float, none: Solution, effect: float, df: float
) -> float:
    """Bound the chance, if there is no break, that one gains so much anywhere (Davies, 1987)."""
    gains, size = gains[gains > -np.inf].clip(0), len(problem.powers) * len(problem.multipliers)
    if np.isfinite(none.df_tests):
        left = (loss - gains).clip(1e-300) / (none.df_resid - size)
        each = stats.f.sf(gains / size / left / effect, size, min(df, none.df_resid - size))
    elif df < np.inf:
        each = stats.f.sf(gains / size / none.scale / effect, size, df)
    else:
        each = stats.chi2.sf(gains / none.scale / effect, size)
    roots = np.sqrt(stats.chi2.isf(each.clip(1e-300), size))
    top, travel = roots.max(), np.abs(np.diff(roots)).sum()
    density = special.xlogy(size - 1, top) - top**2 / 2 - size / 2 * np.log(2)
    bound = each.min() + travel * np.exp(density - special.gammaln(size / 2))
    return float(min(bound, len(each) * each.min(), 1.0))


def _profile(
    problem: BreakProblem, held: np.ndarray, place: float, variance: float
) -> tuple[tuple[float, float], ...]:
    """Return the farthest places of a jump, on each side, within each likelihood ratio."""
    values, at = problem.values, problem.values.searchsorted(place)
    places = np.union1d(problem.grid(*values[[0, -1]]), values[max(at - 500, 0) : at + 500])
    gains = problem.gains(held, places)[0]
    ratios = (gains.max() - gains) / (variance + 1e-300)
    # Hansen's limit is for a vanishing jump. A clear one moves the ratio in strides, which pass a
    # level less often than a smooth path would (Siegmund, 1988).
    ratios[ratios > 0] += 2 * _OVERSHOOT * problem.jump(held, place) / np.sqrt(variance + 1e-300)
    before = values[(values.searchsorted(places) - 1).clip(0)]  # it may lie anywhere in the gap
    kept = []
    for ends, own in ((before, ratios), (places[::-1], ratios[::-1])):
        record = (own == np.minimum.accumulate(own)) & (own < _FARTHEST)
        kept += list(zip(ends[record].tolist(), own[record].tolist(), strict=True))
    return tuple(kept)


def with_rates(trials: Trials, solution: Solution, joins: list[Break]) -> Solution:
    """Give a fit the covariance of nonlinear least squares, in which its joins can move.

    Each gets a last column, the curve's rate of change with it, whose coefficient is zero. So
    every band, test and sandwich allows for the breaks without knowing of them.
    """
    spec = solution.spec
    for number, join in enumerate(joins, 1):
        label, polynomial = f"break {number}", ((((len(spec.atoms), 1),), Fraction(1)),)
        atoms = (*spec.atoms, _rate(solution, join.atom))
        spec = replace(spec, atoms=atoms, columns=(*spec.columns, Column(label, label, polynomial)))
    design = trials.bound(spec)
    try:
        free = trials.method.solve(design, trials.cov)
    except DataError as error:
        raise DataError(
            f"The data do not fix a break in {joins[0].variable}: the pieces do not differ, or one "
            "rests on too few rows. Ask for fewer breaks, or give them, as in breaks=[3, 7]."
        ) from error
    # The fit of those columns is the same, unless a break sits on a value of x. Make it so.
    block, inference = design.rows.gather("")[0], free.require_inference("errors")
    weighed = free.with_working_weights(block)
    gaps = free.residuals(block) - solution.residuals(block)
    gaps = gaps if free.squares else solution.fitted(block) - free.fitted(block)
    step = inference.inverse @ (free.orthonormal_columns(weighed) @ weighed.root_weighted(gaps))
    same = charged(solution, len(joins), np.isfinite(free.df_tests))
    own = same.require_inference("errors")
    return replace(
        free,
        coefficients=free.coefficients + step,
        estimates=(*solution.estimates, *[Fraction(0)] * len(joins)),
        scale=same.scale,
        squares=same.squares,
        deviance=same.deviance,
        inference=replace(inference, variance=own.variance, llf=own.llf),
    )


def _rate(solution: Solution, hinge: int) -> Expression:
    """Differentiate the fitted polynomial by the place of a break."""
    spec, terms = solution.spec, []
    step = replace(cast(Spline, spec.atoms[hinge]), degree=0)
    for column, estimate in zip(spec.columns, solution.estimates, strict=True):
        for monomial, amount in column.polynomial if uses(column, [hinge]) else ():
            powers = dict(monomial)
            parts: list[Any] = [Number(float(-estimate * amount * powers[hinge])), step]
            parts += [spec.atoms[k] for k, n in monomial for _ in range(n - (k == hinge))]
            parts += [_coded(spec, contrast) for contrast in column.contrasts]
            terms.append(reduce(partial(call, "multiply"), parts))
    return _total(terms)


def _coded(spec: Spec, contrast: Contrast) -> Expression:
    factor = spec.factors[contrast.factor]
    coded = any(Variable(c.name) == factor.expression and c.levels for c in spec.inputs)
    levels = [Text(str(level)) if coded else Number(float(level)) for level in factor.levels]
    pairs = zip(contrast.values, levels, strict=True)
    return _total(
        [call("multiply", Number(v), call("equal", factor.expression, at)) for v, at in pairs if v]
    )


def _total(terms: list) -> Expression:
    """Add by halves, which keeps the tree shallow."""
    half = len(terms) // 2
    return Call("add", (_total(terms[:half]), _total(terms[half:]))) if half else terms[0]
