"""What `cov=` takes. Each covariance is one class, and nothing else asks which it holds."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from polysym.design.rows import Block, Rows, Survey
from polysym.errors import ModelError, OptionError, is_whole
from polysym.inference import scores
from polysym.inference.scores import HC_POWERS, Scorer
from polysym.solve.folds import FoldKind
from polysym.solve.reduction import sweep

# A robust variance this far below the classical one is zero by construction: the model fits each
# cluster's own mean, or there are fewer clusters than coefficients. It measures nothing.
VANISHING = 1e-12


class Sums(NamedTuple):
    sandwich: np.ndarray  # the covariance of the coefficients of orthonormal columns
    df: int
    cov: "Covariance"  # as it is stored, with what the rows showed
    ways: tuple[np.ndarray, ...] = ()  # the sandwich of each clustering alone, if there are two


@dataclass(frozen=True)
class Covariance:
    """The classical covariance: errors are independent, with variances as the weights say."""

    robust: ClassVar[bool] = False
    folds: ClassVar[FoldKind] = "random"  # which rows are independent, and so can be held out

    @property
    def independent(self) -> bool:
        return self.folds == "random"

    @property
    def needs_leverage(self) -> bool:
        return False

    @property
    def clusters(self) -> tuple[Any, ...]:
        """The columns or arrays of labels that it reads."""
        return ()

    @property
    def cluster_counts(self) -> str:
        """Those of two ways of clustering, in words."""
        return ""

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        """Go over the rows. Small samples are corrected for `size` coefficients."""
        raise NotImplementedError

    def stored(self) -> "Covariance":
        """Return it without the data that it was given, which a solution must not hold."""
        return self

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {}

    def phrase(self, df: float) -> str:
        return "classical standard errors"

    def describe(self, df: float) -> str:
        if df == np.inf:
            return f"{self.phrase(df)}, with z tests"
        return f"{self.phrase(df)}, with t tests on {df:,.0f} degree{'s' * (df != 1)} of freedom"

    def __repr__(self) -> str:
        return "None"


class _Asymptotic(Covariance):
    """The same assumptions, where the coefficients are not those of least squares."""

    def phrase(self, df: float) -> str:
        return "asymptotic standard errors"


class _Stated(Covariance):
    """The errors have the sizes that `sigma=` gave."""

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": "fixed scale"}

    def phrase(self, df: float) -> str:
        return "standard errors from the stated uncertainties alone"


CLASSICAL, ASYMPTOTIC, STATED = Covariance(), _Asymptotic(), _Stated()


@dataclass(frozen=True)
class HC(Covariance):
    """White's errors and their corrections for leverage, as R's `vcovHC`."""

    kind: str
    robust = True

    @property
    def needs_leverage(self) -> bool:
        return HC_POWERS[self.kind] > 0

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        meat = sweep(rows, width, partial(scores.by_own_row, scorer, self.kind))
        meat *= scores.small_sample_factor(self.kind, survey.nobs, size)
        return Sums(meat, survey.nobs - size, self)

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": self.kind}

    def phrase(self, df: float) -> str:
        return f"heteroskedasticity-robust ({self.kind}) standard errors"

    def __repr__(self) -> str:
        return repr(self.kind)


Cov = Literal["HC0", "HC1", "HC2", "HC3"] | Covariance | None  # what `cov=` takes


@dataclass(frozen=True, eq=False)
class Cluster(Covariance):
    """Standard errors for rows that may be correlated within groups, to pass as `cov`.

    They equal those of `vcovCL(type="HC1")` in R's sandwich, and of fixest. Tests have G - 1
    degrees of freedom, for G clusters. A joint test of more coefficients than the clusters can
    support is NaN, and a model that only fits each cluster's mean is refused.

    Parameters
    ----------
    by : str or array
        A column name, or a label for each row.
    second : str or array, optional
        With it, rows that share either label may be correlated, and G is the smaller count.
    counts : tuple of int
        Set by the fit: the number of clusters in each of two ways.

    Notes
    -----
    The covariance is multiplied by G / (G - 1) × (n - 1) / (n - p). Absorbed effects count in p,
    except one whose levels each lie within one cluster.

    The two-way covariance is that by the first label, plus that by the second, less that by both
    together. With few clusters it can have a negative variance in some direction. That is raised to
    zero, and the summary and tables say so. It is done among orthonormal columns, so that units
    play no part; fixest does it among the coefficients, and its figures then differ.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ x", data, cov=ps.Cluster(list("aabbccdd"))).bse["x"].round(3).item()
    0.695
    """

    by: Any
    second: Any = None
    counts: tuple[int, ...] = field(default=(), kw_only=True, repr=False)  # of both, once fitted
    robust = True
    folds = "clusters"

    def __post_init__(self) -> None:
        if self.by is None:
            raise OptionError('Say what to cluster by, as in ps.Cluster("id").')
        match self.by, self.second:
            case [str(by), str(second)], None:  # two names: as labels, they could fit no model
                object.__setattr__(self, "by", by)
                object.__setattr__(self, "second", second)

    @property
    def clusters(self) -> tuple[Any, ...]:
        return (self.by,) if self.second is None else (self.by, self.second)

    @property
    def cluster_counts(self) -> str:
        return " and ".join(f"{count:,}" for count in self.counts)

    @property
    def names(self) -> list[str]:
        names = (by if isinstance(by, str) else getattr(by, "name", None) for by in self.clusters)
        return [str(name or "the given labels") for name in names]

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        found = rows.reduce(partial(scores.by_cluster, scorer, width), scores.added_clusters)
        ways = [] if self.second is None else scores.by_way(found)
        counts, meats = tuple(own.shape[1] for own in ways), tuple(own @ own.T for own in ways)
        count, nobs, meat = min(counts or [len(found[0])]), survey.nobs, found[1] @ found[1].T
        if ways:  # rows that share both labels were counted twice
            meat = sum(meats) - meat
        correction = count / (count - 1) * (nobs - 1) / (nobs - size)
        return Sums(meat * correction, count - 1, Cluster(*self.names, counts=counts), meats)

    def stored(self) -> Covariance:
        return Cluster(*self.names)

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        if self.second is not None:
            raise ModelError(
                "statsmodels corrects two-way clusters for small samples in another way, so its "
                "errors would not be this fit's. Use coefficients(), or cluster in one way."
            )
        return {"cov_type": "cluster", "cov_kwds": {"groups": block.clusters}}

    def phrase(self, df: float) -> str:
        counts = self.cluster_counts or f"{df + 1:,.0f}"
        return f"standard errors clustered by {' and '.join(self.names)} ({counts} clusters)"

    def __repr__(self) -> str:
        return f"Cluster({', '.join(map(repr, self.clusters))})"


@dataclass(frozen=True)
class HAC(Covariance):
    """Newey-West standard errors for rows in time order, to pass as `cov`.

    The rows count as equally spaced, so sort them first. The errors equal those of
    `NeweyWest(prewhite=FALSE)` in R's sandwich: Bartlett weights, and no adjustment.

    Parameters
    ----------
    lags : int, optional
        How many rows apart errors may be correlated. By default it is chosen from the data.
    chosen : int
        Set by the fit: the lag that it chose, which the summary states.

    Notes
    -----
    The automatic lag is the larger of Newey and West's `4 (n / 100)^(2/9)` and Andrews's
    `1.1447 (4 ρ² n / (1 - ρ²)²)^(1/3)`, rounded down and at most n / 4. ρ is the correlation of
    consecutive rows' scores, pooled over orthonormal columns, so the lag does not depend on the
    variables' units or origin. Tests of smaller models use the largest model's lag.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ x", data, cov=ps.HAC(lags=2)).bse["x"].round(3).item()
    0.504
    """

    lags: int | None = None
    chosen: int | None = field(default=None, kw_only=True, repr=False, compare=False)  # once fitted
    robust = True
    folds = "blocks"

    def __post_init__(self) -> None:
        if self.lags is not None and not is_whole(self.lags):
            raise OptionError(f"lags={self.lags!r} must be a whole number of rows, such as lags=4.")

    @property
    def reach(self) -> int | None:
        return self.chosen if self.lags is None else self.lags

    def sums(self, rows: Rows, scorer: Scorer, size: int, width: int, survey: Survey) -> Sums:
        nobs, lags, cov = survey.nobs, self.reach, self
        if lags is None:
            lags = _automatic_lag(sweep(rows, width, partial(scores.by_neighbours, scorer)), nobs)
            cov = replace(self, chosen=lags)
        if lags >= nobs:
            raise OptionError(
                f"lags={lags} reaches past the {nobs:,} rows. Use far fewer lags than rows, "
                f"such as lags={_usual_lag(nobs)}."
            )
        summarise = partial(scores.by_stretch, scorer, lags)
        return Sums(sweep(rows, width, summarise, scores.joined_stretches).total, nobs - size, cov)

    def statsmodels_options(self, block: Block) -> dict[str, Any]:
        return {"cov_type": "HAC", "cov_kwds": {"maxlags": self.reach}}

    def phrase(self, df: float) -> str:
        how = " (chosen from the data)" * (self.lags is None)
        return f"Newey-West (HAC) standard errors, to lag {self.reach}{how} in row order"


def _usual_lag(nobs: int) -> int:
    return int(4 * (nobs / 100) ** (2 / 9))


def _automatic_lag(neighbours: scores.Neighbours, nobs: int) -> int:
    """Return Andrews's (1991) lag for scores that follow an AR(1), if it passes the usual one.

    R's rules add up the scores of the user's columns, so that their lag changes with the units and
    the origin of x. One correlation, pooled over orthonormal columns, does not.
    """
    rho = neighbours.products / neighbours.squares if neighbours.squares else 0.0
    best = 1.1447 * (4 * rho**2 * nobs / (1 - rho**2) ** 2) ** (1 / 3)
    return min(max(int(best), _usual_lag(nobs)), nobs // 4)


def checked_covariance(cov: object) -> Covariance:
    """Return the covariance that the user's `cov=` names."""
    if cov is None or isinstance(cov, Covariance):
        return cov or CLASSICAL
    if isinstance(cov, str) and cov.upper() in HC_POWERS:
        return HC(cov.upper())
    raise OptionError(
        f'cov={cov!r} is not known. Use "HC0", "HC1", "HC2", "HC3", ps.Cluster("id") or '
        "ps.HAC(), or leave it out for classical standard errors."
    )
