"""What `method=` takes. A fit's `method` is the same record, with what it learned filled in."""

import math
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from polysym.errors import LimitError, OptionError

MAX_ITERATIONS = 10_000_000


@dataclass(frozen=True, eq=False)
class Search:
    """A penalty tried at many strengths, strongest first. Its arrays are read-only."""

    alphas: np.ndarray
    path: np.ndarray  # a row for each alpha: the coefficients of the standardised terms
    cv_mse: np.ndarray  # the weighted mean squared error on held-out rows
    cv_se: np.ndarray  # its standard error

    def __post_init__(self) -> None:
        _freeze(self.alphas, self.path, self.cv_mse, self.cv_se)


@dataclass(frozen=True, eq=False)
class History:
    """How a descent went."""

    loss: np.ndarray  # the weighted mean squared error at the start and after each iteration
    least_loss: float  # that of least squares
    learning_rate: float
    distance: float  # of the fitted values from least squares', in SDs of the response
    converged: bool

    def __post_init__(self) -> None:
        _freeze(self.loss)

    @property
    def iterations(self) -> int:
        return len(self.loss) - 1


@dataclass(frozen=True, repr=False)
class Penalty:
    """A penalty on the standardised terms that spares the intercept."""

    alpha: float | None = None
    _: KW_ONLY
    alphas: tuple[float, ...] | None = None
    folds: int = 10
    seed: int = 0
    search: Search | None = field(default=None, compare=False)  # if it chose `alpha`

    @property
    def title(self) -> str:
        return type(self).__name__

    def __post_init__(self) -> None:
        if self.alpha is not None:
            cure = "Leave it out to choose it by cross-validation, among alphas= if you give them."
            _check(self, "alpha", Real, 0, cure=cure)
        if self.alphas is not None:
            values = np.ravel(np.array(self.alphas, dtype=object)).tolist()
            if not values or not all(_within(value, Real, 0) and value for value in values):
                raise OptionError(
                    "alphas= takes the positive numbers to try, such as alphas=[0.01, 0.1, 1]."
                )
            object.__setattr__(self, "alphas", tuple(sorted(set(map(float, values)), reverse=True)))
        _check(self, "folds", Integral, 2)
        _check(self, "seed", Integral, 0)

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        """Return `(l1, l2)` at alpha = 1, in `ssr + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)`."""
        raise NotImplementedError

    def describe(self) -> str:
        """Say in one sentence how the fit was made."""
        if self.alpha == 0:
            return f"{self.title} with alpha = 0, which is least squares."
        size = "alpha" if self.alpha is None else f"alpha = {self.alpha:.4g}"
        chosen = ""
        if self.alpha is None or self.search:
            chosen = f", chosen by {self.folds}-fold cross-validation"
        if self.search and self.alphas and self.alpha in (self.alphas[0], self.alphas[-1]):
            chosen += " at one end of the alphas given"
        return f"{self.title} on the standardised terms, with {size}{chosen}."

    def __repr__(self) -> str:
        return _options(self)


@dataclass(frozen=True, repr=False)
class Ridge(Penalty):
    """Minimise `ssr + alpha * sum(b**2)` over the coefficients b of the standardised terms.

    Without `alpha`, cross-validation chooses it, in `folds` folds drawn with `seed`, among
    `alphas` or else on a grid that suits the data.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.fit("y ~ x", data, degree=2, method=ps.Ridge(1.0)).equation())
    y = 0.2404*x**2 + 1.029*x + 0.6131
    """

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True, repr=False)
class Lasso(Penalty):
    """Minimise `mse / 2 + alpha * sum(abs(b))`, which drops terms. Options are as for `Ridge`.

    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.fit("y ~ x", data, degree=2, method=ps.Lasso(0.5)).equation())
    y = 0.3557*x**2 + 2.304
    """

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return weight_sum, 0.0


@dataclass(frozen=True, repr=False)
class ElasticNet(Penalty):
    """Minimise `mse / 2 + alpha * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) * sum(b**2) / 2)`.

    The other options are as for `Ridge`.

    >>> ElasticNet(0.1, 0.9).describe()
    'Elastic net (l1_ratio = 0.9) on the standardised terms, with alpha = 0.1.'
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        _check(self, "l1_ratio", Real, 0, 1, "1 is the lasso, and 0 a ridge.")

    @property
    def title(self) -> str:
        return f"Elastic net (l1_ratio = {self.l1_ratio:.4g})"

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return weight_sum * self.l1_ratio, weight_sum * (1 - self.l1_ratio)


@dataclass(frozen=True, repr=False)
class GradientDescent:
    """Reach least squares by gradient steps.

    Parameters
    ----------
    learning_rate
        The step along `X'r / n`. By default, one that is safe for these data.
    iterations
        The most passes over the rows.
    batch_size
        Rows to a step: all by default, and 1 for stochastic descent.
    tolerance
        Stop once the fitted values are this near to least squares', in SDs of the response.
    seed
        Shuffles the rows of the batches.
    textbook
        Take plain steps from zero on the standardised terms. By default the terms are
        orthonormal and the batches' noise is cancelled, so that the descent converges.

    >>> import polysym as ps
    >>> data = {"year": range(2001, 2009), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> fit = ps.fit("y ~ year", data, degree=2, method=ps.GradientDescent())
    >>> fit.params["I(year ** 2)"].round(6).item(), fit.method.history.iterations
    (0.589286, 34)
    """

    learning_rate: float | None = None
    iterations: int = 1000
    _: KW_ONLY
    batch_size: int | None = None
    tolerance: float = 1e-10
    seed: int = 0
    textbook: bool = False
    history: History | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.learning_rate is not None:
            _check(self, "learning_rate", Real, 0, cure="Leave it out for a safe rate.")
            if not self.learning_rate:
                raise OptionError("learning_rate=0 takes no step. Leave it out for a safe rate.")
        if self.batch_size is not None:
            _check(self, "batch_size", Integral, 1, cure="Leave it out to use all the rows.")
        _check(self, "iterations", Integral, 1)
        _check(self, "tolerance", Real, 0)
        _check(self, "seed", Integral, 0)
        if not isinstance(self.textbook, bool):
            raise OptionError(f"textbook={self.textbook!r} must be True or False.")
        if self.iterations > MAX_ITERATIONS:
            raise LimitError(
                f"iterations={self.iterations:,} is past the limit of {MAX_ITERATIONS:,}. "
                "Without textbook=True, a few hundred are enough."
            )

    def describe(self) -> str:
        """Say in one sentence how the fit was made."""
        kinds = {None: "Batch", 1: "Stochastic"}
        kind = kinds.get(self.batch_size, f"Mini-batch ({self.batch_size} rows)")
        start = f"{kind} gradient descent on {'standardised' if self.textbook else 'orthonormal'}"
        if not (history := self.history):
            return f"{start} terms."
        count = f"{history.iterations:,} iteration{'s' * (history.iterations != 1)}"
        end = f"converged in {count}" if history.converged else f"had not converged after {count}"
        return f"{start} terms, at learning rate {history.learning_rate:.3g}, {end}."

    def __repr__(self) -> str:
        return _options(self)


Method = Ridge | Lasso | ElasticNet | GradientDescent


def _within(value: Any, kind: type, low: float, high: float = math.inf) -> bool:
    number: Any = isinstance(value, kind) and not isinstance(value, bool)
    return number and low <= np.array(value).item() <= min(high, 1e300)


def _check(
    record: Any, name: str, kind: type, low: float, high: float = math.inf, cure: str = ""
) -> None:
    """Refuse a field that is out of range, and store it as a plain int or float."""
    value = getattr(record, name)
    if not _within(value, kind, low, high):
        what = "a whole number" if kind is Integral else "a finite number"
        span = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
        raise OptionError(f"{name}={value!r} must be {what} {span}. {cure}".strip())
    object.__setattr__(record, name, int(value) if kind is Integral else float(value))


def _freeze(*arrays: np.ndarray) -> None:
    for array in arrays:
        array.flags.writeable = False


def _options(record: Any) -> str:
    """Write a record as the call that makes it, without defaults or what was learned."""
    given = [
        f"{name}={getattr(record, name)!r}"
        for name, option in record.__dataclass_fields__.items()
        if option.compare and getattr(record, name) != option.default
    ]
    return f"{type(record).__name__}({', '.join(given)})"
