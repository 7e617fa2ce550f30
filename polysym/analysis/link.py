"""From the scale of a link to that of the response."""

from functools import lru_cache

import numpy as np

from polysym.algebra.expression import Expression, call
from polysym.analysis.scale import VALUE, Scale
from polysym.formula.spec import Link
from polysym.inference.families import Family
from polysym.inference.solution import Solution

_LIMITS = (("lower", "upper"), ("ci_lower", "ci_upper"))


def link_scale(solution: Solution) -> Scale | None:
    """Return the map from the polynomial to the mean; None if they are the same."""
    return _scale(solution.family, solution.spec.response) if solution.family else None


def direction(solution: Solution) -> int:
    """Return -1 if the mean falls as the polynomial rises, as under an inverse link."""
    return -1 if solution.spec.link and not solution.spec.link.rises else 1


def as_means(solution: Solution, values: np.ndarray) -> np.ndarray:
    return solution.family.mean(values) if solution.family else values


def on_response(solution: Solution, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Map a table's first column and its limits, and scale its `std_error` by the slope."""
    if (scale := link_scale(solution)) is None:
        return columns
    name, values = next(iter(columns.items()))
    errors = columns["std_error"] * np.abs(scale.slope(values))
    mapped = {name: scale.undo(values), "std_error": errors}
    for pair in _LIMITS:
        if pair[0] in columns:
            limits = scale.limits(*(columns[side] for side in pair))
            mapped |= dict(zip(pair, np.where(scale.outside(values), np.nan, limits), strict=True))
    return columns | mapped


@lru_cache(maxsize=64)
def _scale(family: Family, response: Expression) -> Scale:
    return Scale(response, _inverse(family.link), family.domain, family.ends)


def _inverse(link: Link) -> Expression:
    """statsmodels' inverse as a formula, for SymPy to differentiate and for exported code."""
    rising, falling = call("exp", VALUE), call("exp", call("negative", VALUE))
    if link.power is not None:
        return (
            call("divide", 1, VALUE) if link.power == -1 else call("power", VALUE, 1 / link.power)
        )
    inverses: dict[str, Expression] = {
        "identity": VALUE,
        "log": rising,
        "logc": call("subtract", 1, rising),
        "logit": call("divide", 1, call("add", 1, falling)),
        "probit": call("ndtr", VALUE),
        "cauchit": call("add", 0.5, call("divide", call("arctan", VALUE), np.pi)),
        "cloglog": call("subtract", 1, call("exp", call("negative", rising))),
        "loglog": call("exp", call("negative", falling)),
    }
    return inverses[link.name]
