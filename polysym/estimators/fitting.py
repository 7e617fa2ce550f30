"""From a design and the user's choices to a solution."""

from dataclasses import replace
from typing import Any

from polysym.design.rows import Design
from polysym.errors import OptionError
from polysym.estimators.descent import descend
from polysym.estimators.methods import GradientDescent, Method, Penalty
from polysym.estimators.penalties import penalised
from polysym.inference.covariances import Sandwich
from polysym.inference.sandwich import with_sandwich
from polysym.solve.least_squares import least_squares
from polysym.solve.solution import Solution


def needs_full_rank(method: Any) -> bool:
    """Whether the data must determine every coefficient. Refuses a `method=` that is not one."""
    if not isinstance(method, Method | None):
        raise OptionError(
            f"method={method!r} is not known. Use ps.Ridge(), ps.Lasso(), ps.ElasticNet() or "
            "ps.GradientDescent(), with the brackets, or leave it out for least squares."
        )
    return not isinstance(method, Penalty) or method.alpha == 0


def solve(design: Design, cov: Sandwich | None = None, method: Any = None) -> Solution:
    if not needs_full_rank(method):
        if cov is not None:
            raise OptionError(
                f"A penalised fit has no standard errors for cov= to make robust. "
                f"Leave out cov=, or method={method!r}."
            )
        return penalised(design, method)
    if isinstance(method, GradientDescent):
        solution = descend(design, method)
    else:
        solution = least_squares(design)
        if method is not None:
            solution = replace(solution, method=replace(method, search=None))
    return with_sandwich(solution, design.rows, cov)
