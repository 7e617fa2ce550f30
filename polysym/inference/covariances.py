"""What `cov=` takes. Each covariance is one class, and nothing else asks which it holds."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from polysym.design.rows import Block, Rows, Survey
from polysym.errors import OptionError
from polysym.inference import scores
from polysym.inference.scores import HC_POWERS, Scorer
from polysym.solve.folds import FoldKind
from polysym.solve.reduction import sweep

# A robust variance this far below the classical one is zero by construction: the model fits each
# cluster's own mean, or there are fewer clusters than coefficients. It measures nothing.
VANISHING = 1e-12

Sums = tuple[np.ndarray, int]


@dataclass(frozen=True)
class Covariance:
    """The classical covariance: errors are independent, with variances as the weights say."""

    robust: ClassVar[bool] = False
    folds: ClassVar[FoldKind] = "random"  # which rows are independent, and so can be held out

    @property
    def independent(self) -> bool:
        return self.folds == "random"

    @property
    def cluster(self) -> Any:
        """The column or array of labels that it reads."""
        return None

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        """Return the covariance of the coefficients of `size` orthonormal columns, and its df."""
        raise NotImplementedError

    def stored(self) -> "Covariance":
        """Return it without the data that it was given, which a solution must not hold."""
        return self

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {}

    def phrase(self, df: float) -> str:
        return "classical standard errors"

    def describe(self, df: float) -> str:
        return f"{self.phrase(df)}, with t tests on {df:,.0f} degree{'s' * (df != 1)} of freedom"

    def __repr__(self) -> str:
        return "None"


CLASSICAL = Covariance()


@dataclass(frozen=True)
class HC(Covariance):
    """White's errors and their corrections for leverage, as R's `vcovHC`."""

    kind: str
    robust = True

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        meat, df = (
            sweep(rows, width, partial(scores.by_own_row, scorer, self.kind)),
            survey.nobs - size,
        )
        return meat * (survey.nobs / df if self.kind == "HC1" else 1.0), df

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": self.kind}

    def phrase(self, df: float) -> str:
        return f"heteroskedasticity-robust ({self.kind}) standard errors"

    def __repr__(self) -> str:
        return repr(self.kind)


@dataclass(frozen=True, eq=False)
class Cluster(Covariance):
    """Errors that may be correlated within groups, as R's `vcovCL`, with G - 1 degrees of freedom.

    `by` is a column name, or an array with a label for each row.
    """

    by: Any
    robust = True
    folds = "clusters"

    def __post_init__(self) -> None:
        if self.by is None:
            raise OptionError('Say what to cluster by, as in ps.Cluster("id").')

    @property
    def cluster(self) -> Any:
        return self.by

    @property
    def name(self) -> str:
        name = self.by if isinstance(self.by, str) else getattr(self.by, "name", None)
        return str(name or "the given labels")

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        count, nobs = survey.clusters, survey.nobs
        assert count is not None
        _, sums = rows.reduce(
            partial(scores.by_cluster, scorer, size, width), scores.added_clusters
        )
        return sums @ sums.T * (count / (count - 1) * (nobs - 1) / (nobs - size)), count - 1

    def stored(self) -> Covariance:
        return Cluster(self.name)

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": "cluster", "cov_kwds": {"groups": block.clusters}}

    def phrase(self, df: float) -> str:
        return f"standard errors clustered by {self.name} ({df + 1:,.0f} clusters)"


@dataclass(frozen=True)
class HAC(Covariance):
    """Newey-West errors for rows in time order: Bartlett weights, no prewhitening or adjustment."""

    lags: int
    robust = True
    folds = "blocks"

    def __post_init__(self) -> None:
        if isinstance(self.lags, bool) or not isinstance(self.lags, Integral) or self.lags < 0:
            raise OptionError(f"lags={self.lags!r} must be a whole number of rows, such as lags=4.")

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        nobs = survey.nobs
        if self.lags >= nobs:
            raise OptionError(
                f"lags={self.lags} reaches past the {nobs:,} rows. Use far fewer lags than rows, "
                f"such as lags={int(4 * (nobs / 100) ** (2 / 9))}."
            )
        summarise = partial(scores.by_stretch, scorer, self.lags)
        return sweep(rows, width, summarise, scores.joined_stretches).total, nobs - size

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": "HAC", "cov_kwds": {"maxlags": self.lags}}

    def phrase(self, df: float) -> str:
        return f"Newey-West (HAC) standard errors, to lag {self.lags} in row order"


def checked_covariance(cov: object) -> Covariance:
    """Return the covariance that the user's `cov=` names."""
    if cov is None or isinstance(cov, Covariance):
        return cov or CLASSICAL
    if isinstance(cov, str) and cov.upper() in HC_POWERS:
        return HC(cov.upper())
    raise OptionError(
        f'cov={cov!r} is not known. Use "HC0", "HC1", "HC2", "HC3", ps.Cluster("id") or '
        "ps.HAC(lags=4), or leave it out for classical standard errors."
    )
