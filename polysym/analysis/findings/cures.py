"""What to try next. No cure names a step that the fit has taken, or one that it cannot take."""

from typing import cast

from polysym.algebra.expression import Variable, variables
from polysym.analysis.response_scale import log_rate
from polysym.errors import advice, hint, or_in_words
from polysym.estimators.estimator import Estimator
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution

_CLUSTER = hint("cluster", None, "ps.Cluster")


def for_curvature(spec: Spec, subject: tuple[str, ...]) -> str:
    """`subject` holds the variables along which the fit misses; all of them, if it is empty."""
    along = [a for a in spec.atoms if not subject or set(subject) & set(variables(a))]
    transformed = any(not isinstance(atom, Variable) for atom in along)
    others = "another transformation" if transformed else "a logarithm or a spline"
    auto = hint("degree", "auto", "ps.select_degree")
    return advice("Raise the degree ({} can choose it), or try {}.", auto, others)


def for_interaction(spec: Spec) -> str:
    crossed = any(
        len(monomial) + len(column.contrasts) > 1
        for column in spec.columns
        for monomial, _ in column.polynomial
    )
    example = or_in_words(", as in a * b or degree=2", "")
    start = "Add terms of higher order" if crossed else "Add interactions" + example
    return start + (", or transform the response." if _is_plain(spec) else ".")


def for_neighbours(solution: Solution, lags: int, planned: bool) -> str:
    if planned:  # its rows are seldom listed as they were run, so their order is not time
        missed = "In a planned study, neighbouring rows share settings or a batch. "
        grouped = advice(", or use {} for batches", _CLUSTER) if _takes_cov(solution) else ""
        return missed + "Look for a term that the model lacks" + grouped + "."
    sorted_only = "If the rows are merely sorted, the model misses part of the shape."
    if solution.has_stated_scale:
        matrix = advice("Give {} the covariance matrix of errors that rows share. ", hint("sigma"))
        return matrix + sorted_only
    hac = hint("hac", lags, f"cov=ps.HAC(lags={lags})")
    use = "Use " if _takes_cov(solution) else "Compare least squares with "
    cure = advice("{} for rows in time order, or {} for rows in groups. ", hac, _CLUSTER)
    return use + cure + sorted_only


def for_scatter(solution: Solution) -> str:
    if solution.has_stated_scale:
        return "Revise the uncertainties."
    robust = hint("cov", cast(Estimator, solution.method).sandwich)
    weighted = solution.spec.weights_label
    or_log = " or a logarithm of the response" if _can_take_log(solution) else ""
    if not _takes_cov(solution):
        modelled = advice("Model the scatter with {}{}.", hint("weights"), or_log)
        return "Revise the weights." if weighted else modelled
    if weighted:
        return advice("Revise the weights, or add {}.", robust)
    return advice("Use {}, or model the scatter with {}{}.", robust, hint("weights"), or_log)


def for_tails(solution: Solution, to_the_right: bool) -> str:
    if not _is_plain(solution.spec):
        return "Look for a missing variable, or for rows of another kind."
    log = or_in_words(", as with np.log", ", as with a logarithm")
    how = log if to_the_right and _can_take_log(solution) else ""
    return "Transform the response" + how + ", or look for a missing variable."


def _is_plain(spec: Spec) -> bool:
    return isinstance(spec.response, Variable) and not spec.link


def _can_take_log(solution: Solution) -> bool:
    return solution.survey.response_range[0] > 0 and log_rate(solution.spec) is None


def _takes_cov(solution: Solution) -> bool:
    return not (cast(Estimator, solution.method).covariance_refusal or solution.has_stated_scale)
