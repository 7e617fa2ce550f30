"""The robust covariances that `cov=` takes."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from polysym.errors import OptionError

HC_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 - leverage, dividing a squared residual
# A robust variance this far below the classical one is zero by construction: the model fits each
# cluster's own mean, or there are fewer clusters than coefficients. It measures nothing.
VANISHING = 1e-12


@dataclass(frozen=True, eq=False)
class Cluster:
    """Errors that may be correlated within groups, as R's `vcovCL`, with G - 1 degrees of freedom.

    `by` is a column name, or an array with a label for each row.
    """

    by: Any

    def __post_init__(self) -> None:
        if self.by is None:
            raise OptionError('Say what to cluster by, as in ps.Cluster("id").')

    @property
    def name(self) -> str:
        name = self.by if isinstance(self.by, str) else getattr(self.by, "name", None)
        return str(name or "the given labels")


@dataclass(frozen=True)
class HAC:
    """Newey-West errors for rows in time order: Bartlett weights, no prewhitening or adjustment."""

    lags: int

    def __post_init__(self) -> None:
        if isinstance(self.lags, bool) or not isinstance(self.lags, Integral) or self.lags < 0:
            raise OptionError(f"lags={self.lags!r} must be a whole number of rows, such as lags=4.")


Sandwich = str | Cluster | HAC


def checked(cov: object) -> Sandwich | None:
    """Return the user's `cov=` in its standard spelling."""
    if cov is None or isinstance(cov, Cluster | HAC):
        return cov
    if isinstance(cov, str) and cov.upper() in HC_POWERS:
        return cov.upper()
    raise OptionError(
        f'cov={cov!r} is not known. Use "HC0", "HC1", "HC2", "HC3", ps.Cluster("id") or '
        "ps.HAC(lags=4), or leave it out for classical standard errors."
    )


def describe(cov: Sandwich | None, df: float) -> str:
    """Say which standard errors were used, as a phrase with its degrees of freedom."""
    if isinstance(cov, Cluster):
        kind = f"standard errors clustered by {cov.name} ({df + 1:,.0f} clusters)"
    elif isinstance(cov, HAC):
        kind = f"Newey-West (HAC) standard errors, to lag {cov.lags} in row order"
    else:
        kind = (
            f"heteroskedasticity-robust ({cov}) standard errors"
            if cov
            else "classical standard errors"
        )
    return f"{kind}, with t tests on {df:,.0f} degree{'s' * (df != 1)} of freedom"
