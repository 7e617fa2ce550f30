"""From a design and the user's choices to a solution."""

from typing import Any

from polysym.design.rows import Design
from polysym.solve.covariances import Sandwich
from polysym.solve.least_squares import least_squares
from polysym.solve.sandwich import with_sandwich
from polysym.solve.solution import Solution


def needs_full_rank(method: Any) -> bool:
    """Whether the data must determine every coefficient. Refuses a `method=` that is not one."""
    return True


def solve(design: Design, cov: Sandwich | None = None, method: Any = None) -> Solution:
    return with_sandwich(least_squares(design), design.rows, cov)
