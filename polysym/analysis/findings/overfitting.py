"""A model that fits its rows far better than it predicts them."""

import numpy as np

from polysym.design.rows import Block
from polysym.errors import in_python
from polysym.inference.finding import Finding
from polysym.inference.press import deleted_squares
from polysym.inference.solution import Solution

_FEWEST = 5  # coefficients. With fewer, the gap comes from a remote row and not from the terms.


def overfitting(solution: Solution, block: Block) -> list[Finding]:
    """A low R² misleads nobody, and `few_rows` speaks for a model that is nearly saturated."""
    squares, size = solution.squares, solution.basis.size
    if not (squares and solution.is_least_squares and squares.ess > squares.ssr):
        return []
    if solution.equalities or not _FEWEST <= size <= 2 * solution.df_resid:
        return []
    columns, residuals = solution.orthonormal_rows(block)
    sizes = np.unique(solution.basis.layout.degrees, return_counts=True)[1].cumsum()
    held = np.arange(size) < sizes[:, None]
    *lower, press = deleted_squares(
        residuals + ~held * solution.effects @ columns, held @ columns**2
    )
    # On few rows even the true model predicts poorly, so a lower degree must do clearly better.
    if not press > max(squares.ssr + 0.3 * squares.tss, 1.5 * min(lower, default=np.inf)):
        return []
    fits, predicts = (1 - own / squares.tss for own in (squares.ssr, press))
    shown = f"{predicts:.2f}" if predicts > -10 else "below -10"
    message = (
        f"The model predicts far worse than it fits: R² is {fits:.2f}, but with each row left out "
        f"in turn, predicted R² is {shown}."
    )
    drop = "Drop the terms that do not matter" + in_python(" (ps.select_terms can choose)")
    cure = drop if solution.spec.regressors[1:] else "Lower the degree"
    return [Finding("overfitting", message, cure + ", or add rows where they are sparse.")]
