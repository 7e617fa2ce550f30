"""How far each level of a category lies from a reference level, with all else held."""

import numpy as np

from polysym.analysis.prediction import estimate_columns
from polysym.analysis.reference_grid import Held, grid_block, where_known
from polysym.inference.linear import unmeasured
from polysym.inference.solution import Solution


def level_effects(
    solution: Solution, name: str, codes: np.ndarray, reference: int, held: Held, alpha: float
) -> dict[str, np.ndarray]:
    """Return `estimate, std_error, lower, upper` for each code. `reference` is a place in them."""
    block = grid_block(solution, held, {name: codes})
    values = where_known(solution.spec, block, solution.fitted(block))
    rows = solution.basis.evaluate(block).T
    contrasts = rows - rows[reference]
    errors = np.linalg.norm(contrasts @ solution.covariance_root, axis=1)
    if solution.inference:
        errors[unmeasured(solution.inference, contrasts)] = np.nan
    return estimate_columns(solution, values - values[reference], errors, alpha, test=False)
