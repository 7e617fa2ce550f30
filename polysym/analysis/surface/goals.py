"""What is wanted of a response, as a desirability from 0 to 1 (Derringer and Suich, 1980)."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, NamedTuple

from polysym.errors import OptionError


class Ramp(NamedTuple):
    """Desirability is 0 up to `worst` and 1 from `best` on, in whichever direction that is."""

    worst: float
    best: float
    shape: float


@dataclass(frozen=True)
class Goal:
    low: float
    high: float
    _: KW_ONLY
    shape: float = 1.0
    importance: float = 1.0

    @property
    def ramps(self) -> list[Ramp]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        _check(self, [self.low, self.high], [self.shape])


class Maximum(Goal):
    """The goal of a high response, for `ps.optimum`.

    Parameters
    ----------
    low, high : float
        At `low` or below the response is unacceptable, and from `high` on it is fully satisfying.
    shape : float, default 1
        The power of the share of the way between them. Above 1 it insists on values near `high`,
        and with 0 any acceptable value will do.
    importance : float, default 1
        Its weight in the geometric mean of the responses' desirabilities.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.Maximum(120, 170, importance=2)
    Maximum(low=120, high=170, shape=1.0, importance=2)
    """

    @property
    def ramps(self) -> list[Ramp]:
        return [Ramp(self.low, self.high, self.shape)]


class Minimum(Goal):
    """The goal of a low response, for `ps.optimum`.

    Parameters
    ----------
    low, high : float
        At `low` or below the response is fully satisfying, and from `high` on it is unacceptable.
    shape, importance : float, default 1
        As for `Maximum`.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.Minimum(0.5, 2, shape=0)
    Minimum(low=0.5, high=2, shape=0, importance=1.0)
    """

    @property
    def ramps(self) -> list[Ramp]:
        return [Ramp(self.high, self.low, self.shape)]


@dataclass(frozen=True)
class Target:
    """The goal of a response at a target, for `ps.optimum`.

    Parameters
    ----------
    low, target, high : float
        The response is acceptable between `low` and `high`, and fully satisfying at `target`.
    shape : float or (float, float), default 1
        As for `Maximum`; a pair is for below and above the target.
    importance : float, default 1
        As for `Maximum`.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.Target(400, 500, 600, shape=(1, 2))
    Target(low=400, target=500, high=600, shape=(1, 2), importance=1.0)
    """

    low: float
    target: float
    high: float
    _: KW_ONLY
    shape: float | tuple[float, float] = 1.0
    importance: float = 1.0

    @property
    def _shapes(self) -> Any:
        paired = isinstance(self.shape, tuple | list) and len(self.shape) == 2
        return self.shape if paired else (self.shape, self.shape)

    @property
    def ramps(self) -> list[Ramp]:
        below, above = self._shapes
        return [Ramp(self.low, self.target, below), Ramp(self.high, self.target, above)]

    def __post_init__(self) -> None:
        _check(self, [self.low, self.target, self.high], self._shapes)


def _check(goal: Goal | Target, limits: list[Any], shapes: list[Any]) -> None:
    if not all(
        isinstance(v, Real) and math.isfinite(v) for v in (*limits, *shapes, goal.importance)
    ):
        raise OptionError(f"{goal!r} needs finite numbers.")
    if limits != sorted(set(limits)):
        raise OptionError(f"{goal!r} needs limits that differ. Give them from lowest to highest.")
    if min(shapes) < 0 or goal.importance <= 0:
        raise OptionError(f"{goal!r} needs a shape of 0 or more, and a positive importance.")
