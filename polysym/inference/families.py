"""A response's distribution and link as plain data, which statsmodels' objects stand behind."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from polysym.design.rows import Block
from polysym.errors import OptionError, listing
from polysym.formula.spec import Link

_EPS = float(np.finfo(float).eps)
_LEAST_MEAN = 1e-100


class Distribution(NamedTuple):
    title: str
    theirs: str  # the class in statsmodels
    link: str  # the default
    lowest: float = 0.0
    highest: float = math.inf
    reaches_lowest: bool = True
    known_dispersion: bool = False
    has_likelihood: bool = True
    parameter: str | None = None  # statsmodels' keyword for it

    @property
    def adjective(self) -> str:
        """The title as it stands inside a sentence."""
        named = self.title in ("Poisson", "Gaussian", "Tweedie")
        return self.title if named else self.title[0].lower() + self.title[1:]


_BINOMIAL = Distribution("Binomial", "Binomial", "logit", highest=1.0, known_dispersion=True)
_POISSON = Distribution("Poisson", "Poisson", "log", known_dispersion=True)
_QUASI: dict[str, Any] = {"known_dispersion": False, "has_likelihood": False}
DISTRIBUTIONS = {
    "binomial": _BINOMIAL,
    "quasibinomial": _BINOMIAL._replace(title="Quasi-binomial", **_QUASI),
    "poisson": _POISSON,
    "quasipoisson": _POISSON._replace(title="Quasi-Poisson", **_QUASI),
    "gamma": Distribution("Gamma", "Gamma", "log", reaches_lowest=False),
    "gaussian": Distribution("Gaussian", "Gaussian", "identity", -math.inf),
    "inverse gaussian": Distribution("Inverse Gaussian", "InverseGaussian", "", 0, math.inf, False),
    "negative binomial": _POISSON._replace(
        title="Negative binomial", theirs="NegativeBinomial", link="", parameter="alpha"
    ),
    "tweedie": Distribution("Tweedie", "Tweedie", "", parameter="var_power", **_QUASI),
}
FamilyName = Literal["binomial", "quasibinomial", "poisson", "quasipoisson", "gamma", "gaussian"]
NAMED: list[str] = list(get_args(FamilyName))
_LINKS = {
    **{"logit": "Logit", "probit": "Probit", "cauchit": "Cauchy", "cloglog": "CLogLog"},
    **{"loglog": "LogLog", "log": "Log", "logc": "LogC", "identity": "Identity", "power": "Power"},
}


@dataclass(frozen=True)
class Family:
    name: str  # in `DISTRIBUTIONS`
    link: Link
    parameter: float | None = None

    def __post_init__(self) -> None:
        if self.name not in DISTRIBUTIONS or self.link.name not in _LINKS:
            raise ValueError("it names an unknown family or link")

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.name]

    @property
    def theirs(self) -> Any:
        """The statsmodels family. It is shared, so copy it before any change."""
        return _in_statsmodels(self)

    @property
    def is_binomial(self) -> bool:
        return self.distribution.highest == 1

    @property
    def ends(self) -> tuple[float, float]:
        """The mean at the low and the high end of `domain`."""
        low = self.distribution.lowest if self.link.name == "identity" else 0.0
        high = 1.0 if self.link.name not in ("log", "identity", "power") else math.inf
        high = min(high, self.distribution.highest)
        return (low, high) if self.link.rises else (high, low)

    @property
    def domain(self) -> tuple[float, float]:
        """The values of the polynomial that give a possible mean."""
        ends = np.array(self.ends)
        with np.errstate(divide="ignore"):
            limits = {
                "identity": lambda: ends,
                "power": lambda: ends ** (self.link.power or 1),
                "log": lambda: np.log(ends),
                "logc": lambda: np.log1p(-ends),
            }.get(self.link.name, lambda: np.array([-np.inf, np.inf]))()
        return float(limits[0]), float(limits[1])

    def mean(self, linear: np.ndarray) -> np.ndarray:
        """Invert the link. The result is NaN where it would be no possible mean."""
        low, high = self.domain
        with np.errstate(all="ignore"):
            mean = self.theirs.fitted(linear)
        if math.isfinite(low) or math.isfinite(high):
            return np.where((low <= linear) & (linear <= high), mean, np.nan)
        return mean

    def linear(self, mean: np.ndarray) -> np.ndarray:
        """Apply the link. statsmodels' logarithm would take any mean below 2e-16 for that."""
        return np.log(mean) if self.link.name == "log" else self.theirs.predict(mean)

    def inner_mean(self, linear: np.ndarray) -> np.ndarray:
        """Return the mean, kept off the ends of its range, where the variance vanishes."""
        if self.is_binomial:
            return np.clip(self.mean(linear), _EPS, 1 - _EPS)
        return np.maximum(self.mean(linear), _LEAST_MEAN if 0 in self.ends else -np.inf)

    def weighed(self, linear: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return self.weighed_at(self.inner_mean(linear), block)

    def weighed_at(self, mean: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Return the roots of the working weights, and Pearson's residuals on the link's scale."""
        with np.errstate(all="ignore"):
            spread = np.sqrt(self.theirs.variance(mean))
            if block.weights is not None:
                spread /= np.sqrt(block.weights)
            if self.link.name == "logit" and block.weights is None:
                roots = spread
            elif self.link.name == "log":  # statsmodels' derivative takes a mean of 1e-17 for 2e-16
                roots = mean / spread
            else:
                roots = 1 / np.abs(self.theirs.link.deriv(mean) * spread)
            residuals = (block.response - mean) / spread
        if self.is_binomial and (
            mean.min(initial=0.5) == _EPS or mean.max(initial=0.5) == 1 - _EPS
        ):
            # Far out on a steep curve, even a weight of eps would be too much for a row that fits.
            damping = np.where(
                (np.abs(block.response - mean) <= _EPS) & (mean * (1 - mean) <= _EPS), _EPS, 1.0
            )
            roots, residuals = roots * damping, residuals * damping
        return roots, residuals if self.link.rises else -residuals

    def observed_ratio(self, mean: np.ndarray, response: np.ndarray) -> np.ndarray:
        """Return each row's observed information as a multiple of its expected information."""
        link, variance = self.theirs.link, self.theirs.variance
        bend = -1 / mean if self.link.name == "log" else link.deriv2(mean) / link.deriv(mean)
        return 1 + (response - mean) * (variance.deriv(mean) / variance(mean) + bend)

    def deviance_residuals(self, linear: np.ndarray, block: Block) -> np.ndarray:
        weights = 1.0 if block.weights is None else block.weights
        with np.errstate(all="ignore"):
            return self.theirs.resid_dev(block.response, self.inner_mean(linear), weights)


@cache
def _in_statsmodels(family: Family) -> Any:
    from statsmodels.genmod import families

    own, link = family.distribution, getattr(families.links, _LINKS[family.link.name])
    options = {own.parameter: family.parameter} if own.parameter else {}
    link = link() if family.link.power is None else link(family.link.power)
    return getattr(families, own.theirs)(link=link, check_link=False, **options)


def checked_family(family: object) -> Family | None:
    """Return the family that the user's `family=` names; None for least squares."""
    if family is None:
        return None
    name = family.lower().replace("-", "") if isinstance(family, str) else None
    found = Family(name, Link(DISTRIBUTIONS[name].link)) if name in NAMED else _read(family)
    return None if found == Family("gaussian", Link("identity")) else found


def _read(given: Any) -> Family:
    from statsmodels.genmod import families

    kinds = {getattr(families, own.theirs): name for name, own in reversed(DISTRIBUTIONS.items())}
    if type(given) not in kinds:
        raise OptionError(
            f"family={given!r} is not known. Use {listing(NAMED, 'or', 6)}, or one of "
            "statsmodels' own families with its brackets, such as "
            "sm.families.Binomial(sm.families.links.Probit())."
        )
    # Older versions also have each link in lower case.
    kind = next(c for c in type(given.link).__mro__ if not c.__name__.islower())
    name = {getattr(families.links, theirs): own for own, theirs in _LINKS.items()}.get(kind)
    if issubclass(kind, families.links.Power) and kind.__module__ == families.links.__name__:
        power = float(given.link.power)
        link = Link("identity") if power == 1 else Link("power", power)
    elif name:
        link = Link(name)
    else:
        raise OptionError(
            f"The link {kind.__name__} has no formula for the equation. Use one of statsmodels' "
            f"{listing(list(_LINKS.values()), 'or', 12)}."
        )
    key = DISTRIBUTIONS[kinds[type(given)]].parameter
    return Family(kinds[type(given)], link, float(getattr(given, key)) if key else None)
