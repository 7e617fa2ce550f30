"""statsmodels' least squares on the few rows that the reduction leaves.

The triangular factor of `[basis | response]` has the same inner products as all the data, so it
has the same coefficients and covariance, once statsmodels is told the true degrees of freedom. Its
residuals are fictitious: never hand these results out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from polysym.threads import blas_for


@dataclass(frozen=True, eq=False)
class ReducedRows:
    triangle: np.ndarray  # R, where R'R is the weighted Gram matrix of the working basis
    response: np.ndarray | None = None  # the factor's last column; None where only R is known

    def __post_init__(self) -> None:
        # Sums round by the order in memory, and a loaded fit must answer to the same last digit.
        object.__setattr__(self, "triangle", np.asfortranarray(self.triangle))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return ReducedRows, (self.triangle, self.response)  # workers have no use for `ols`

    @cached_property
    def inverse(self) -> np.ndarray:
        """R's inverse: `inverse.T @ basis.evaluate(rows)` is orthonormal under the weights."""
        with blas_for(len(self.triangle)):
            return lapack.dtrtri(self.triangle)[0]

    @cached_property
    def norms(self) -> np.ndarray:
        return np.linalg.norm(self.triangle, axis=0)

    @cached_property
    def ols(self) -> Any:
        """The fit to columns of length 1, since statsmodels takes a short column for a null one."""
        from statsmodels.regression.linear_model import OLS

        exog = np.vstack([self.triangle / self.norms, np.zeros(len(self.norms))])
        endog = np.zeros(len(exog)) if self.response is None else self.response
        return OLS(endog, exog, hasconst=False).fit()

    @property
    def pseudoinverse(self) -> np.ndarray:
        """`inverse` as statsmodels found it: equal to rounding, but not exactly triangular."""
        return self.ols.model.pinv_wexog[:, :-1] / self.norms[:, None]
