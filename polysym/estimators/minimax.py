"""The fit whose largest error is least, by SciPy's simplex on the few rows that bind."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import null_space

from polysym.design.rows import Design
from polysym.estimators.estimator import Estimator
from polysym.estimators.held import GatheredRows, moved, settled, simplex
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Solution
from polysym.io.progress import count_step

_JOINING = 100  # rows at a time
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, repr=False)
class Minimax(Estimator):
    """Make the largest error as small as it can be.

    Where the worst rows leave other coefficients free, as with a curve for each group, the largest
    remaining error is minimised in turn. There are no standard errors, and `sigma` is the root mean
    square error.

    Parameters
    ----------
    max_error : float
        Set by the fit, in `fit.method`: the largest weighted error.

    Examples
    --------
    >>> import polysym as ps
    >>> fit = ps.fit("y ~ x", {"x": range(5), "y": [0, 1, 4, 9, 16]}, method=ps.Minimax())
    >>> fit.resid.round(9).tolist()
    [2.0, -1.0, -2.0, -1.0, 2.0]
    """

    max_error: float | None = field(default=None, compare=False, kw_only=True)
    is_central = False
    title = "minimax"
    refusal = (
        "it is a minimax fit, which bounds the error and has no model of the scatter. See "
        "max_error in score(), or fit without method=."
    )

    def describe(self) -> str:
        found = "" if self.max_error is None else f", {self.max_error:.4g},"
        return f"Minimax fit: its largest error{found} is the least that these terms allow."

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        held = GatheredRows.of(design, "A minimax fit")
        solution = held.start
        if solution.is_perfect:
            return replace(solution, scale=0.0, squares=None, inference=None, method=Minimax())
        residuals = solution.weighted_residuals(held.block)
        unit, root = np.abs(residuals).max(), held.block.size**0.5
        step = _strict(held.columns() * root, residuals / unit) * unit * root
        solution = moved(solution, held.inverse @ step, np.inf)
        residuals = solution.weighted_residuals(held.block)
        method = Minimax(max_error=float(np.abs(residuals).max()))
        return settled(replace(solution, method=method), float(np.mean(residuals**2)), None)


def _strict(columns: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Minimise the largest error, then the largest among the rows that can still move, and so on.

    Otherwise only the worst group's curve would be settled. This is Rice's strict approximation.
    """
    step, free = np.zeros(len(columns)), np.eye(len(columns))
    least = _NEGLIGIBLE * np.linalg.norm(columns, axis=0)
    while len(free):
        own = free @ columns
        movable = np.linalg.norm(own, axis=0) > least
        if not movable.all():
            own, columns, y, least = (each[..., movable] for each in (own, columns, y, least))
        found, binding = _least_largest(own, y)
        step, y = step + found @ free, y - found @ own
        if not len(binding):
            break
        free = null_space(own[:, binding].T, _NEGLIGIBLE).T @ free
    return step


def _least_largest(columns: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the optimum, and the rows that have the largest error at every optimum."""
    rows, bound, step = np.empty(0, np.intp), 0.0, np.zeros(len(columns))
    shares = np.empty(0)
    while True:
        count_step()
        excess = np.abs(y - step @ columns) - bound
        excess[rows] = 0.0
        beyond = np.flatnonzero(excess > 1e-11)
        if not len(beyond):
            return step, rows[shares > _NEGLIGIBLE]
        # On a fine grid the worst rows are all neighbours, so others join from all over.
        worst = np.argpartition(-excess[beyond], min(_JOINING, len(beyond)) - 1)[:_JOINING]
        rows = np.unique(np.r_[rows, beyond[worst], beyond[:: len(beyond) // _JOINING + 1]])
        # The dual: shares of the rows' errors, upward and downward, that no step can change.
        own = columns[:, rows]
        balance = np.block([[own, -own], [np.ones(2 * len(rows))]])
        found = simplex(np.r_[-y[rows], y[rows]], balance, np.eye(len(balance))[-1], (0, None))
        step, bound = -found.eqlin.marginals[:-1], -found.fun
        shares = found.x.reshape(2, -1).sum(axis=0)
