"""How far each level of a category lies from a reference level, with all else held."""

import numpy as np

from polysym.analysis.prediction import estimate_columns
from polysym.analysis.reference_grid import Held, grid_block, where_known
from polysym.inference.solution import Solution


def level_effects(
    solution: Solution, name: str, codes: np.ndarray, reference: int, held: Held, alpha: float
) -> dict[str, np.ndarray]:
    """Return `estimate, std_error, lower, upper` for each code. `reference` is a place in them."""
    block = grid_block(solution, held, {name: codes})
    values = where_known(solution.spec, block, solution.fitted(block))
    rows = solution.basis.evaluate(block).T
    errors = np.linalg.norm((rows - rows[reference]) @ solution.covariance_root, axis=1)
    if solution.inference and solution.inference.nested is not None:
        errors[:] = np.nan  # a robust covariance cannot measure an effect within one cluster
    return estimate_columns(solution, values - values[reference], errors, alpha, test=False)
