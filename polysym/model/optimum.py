"""`ps.optimum` and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from polysym.analysis.surface.desirability import JointOptimum, find_optimum
from polysym.analysis.surface.goals import Maximum, Minimum, Target
from polysym.analysis.surface.search import SearchRegion
from polysym.analysis.surface.tables import Extreme, shown
from polysym.errors import ExtrapolationWarning, OptionError, check_alpha, warn
from polysym.model.results import Results
from polysym.model.shown import Shown
from polysym.present.report.optimum import OptimumText

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Optimum(Shown):
    """The settings that best meet several goals. It prints, plots and goes into `ps.report`.

    Attributes
    ----------
    desirability : float
        The weighted geometric mean of the responses' desirabilities. If it is 0, no setting meets
        every goal, and the settings are those that come nearest.
    on_boundary : bool
        Whether the edge of the region holds the settings back.

    Examples
    --------
    >>> import polysym as ps
    >>> fit = ps.fit("y ~ t + t**2", {"t": [1, 2, 3, 4, 5], "y": [4, 7, 8.5, 9, 8]})
    >>> best = ps.optimum({fit: ps.Maximum(5, 10)})
    >>> round(best.desirability, 2), best.on_boundary
    (0.79, False)
    """

    def __init__(self, found: JointOptimum, alpha: float) -> None:
        self._found, self._alpha = found, alpha
        self.desirability, self.on_boundary = min(max(found.merit, 0.0), 1.0), found.on_boundary

    @property
    def settings(self) -> dict[str, Any]:
        """Each variable's value, held ones included, as `predict` takes them.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ t + t**2", {"t": [1, 2, 3, 4, 5], "y": [4, 7, 8.5, 9, 8]})
        >>> best = ps.optimum({fit: ps.Maximum(5, 10)})
        >>> round(best.settings["t"], 2)
        3.78
        """
        found = self._found
        free = zip(found.joint.surfaces[0].columns, found.point.tolist(), strict=True)
        values = {c.name: shown(c, x) if c.clock else x for c, x in free}
        values |= {**found.joint.levels, **found.held}
        return {name: values[name] for name in found.owners}

    @property
    def responses(self) -> pd.DataFrame:
        """By response: `fit, ci_lower, ci_upper, pi_lower, pi_upper, desirability, extrapolated`.

        The limits treat the settings as given. A fit with a family, weights or robust errors has
        no prediction limits here.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ t + t**2", {"t": [1, 2, 3, 4, 5], "y": [4, 7, 8.5, 9, 8]})
        >>> best = ps.optimum({fit: ps.Maximum(5, 10)})
        >>> best.responses["fit"].round(2).to_dict()
        {'y': 8.97}
        """
        rows = OptimumText(self._found, None, self._alpha).rows
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="response"))

    def plot(
        self,
        ax: Any = None,
        *,
        variables: Sequence[str] | None = None,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> Any:
        """Overlay the contours of the goals' limits, and shade where all the goals are met.

        Parameters
        ----------
        ax : Axes, array of Axes or Figure, optional
            As in `Fit.plot`.
        variables : list of str, optional
            Up to six to draw, a panel for each pair; three components of a mixture share a
            triangle. The rest stay at the optimum. By default, the first four.
        names, units : dict, optional
            As in `Fit.equation`.

        Returns
        -------
        Axes or array of Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> fit = ps.fit("y ~ t + t**2", {"t": [1, 2, 3, 4, 5], "y": [4, 7, 8.5, 9, 8]})
        >>> best = ps.optimum({fit: ps.Maximum(5, 10)})
        >>> best.plot().figure.savefig("optimum.png")
        """
        from polysym.present.equation.notation import with_units

        text = OptimumText(self._found, with_units(names, units), self._alpha)
        return text.plot(ax, variables)

    def _elements(self) -> list[Element]:
        return OptimumText(self._found, None, self._alpha).elements()


def optimum(
    goals: Mapping[Any, Maximum | Minimum | Target | Extreme],
    *,
    at: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    region: SearchRegion | None = None,
    back_transform: Literal["median", "mean"] | None = "median",
    alpha: float = 0.05,
) -> Optimum:
    """Find the settings of greatest joint desirability for several fits.

    Parameters
    ----------
    goals : dict
        For each fit, a `Maximum`, `Minimum` or `Target`. `"maximum"` and `"minimum"` take their
        limits from the range of the observed response. The fits may use different variables,
        and a mixture keeps its total if one of them has all its components.
    at : dict, optional
        Values to hold, such as a block's. Every other numeric variable is searched, and so is every
        level of a category or 0/1 variable, up to 200 combinations. A variable that an offset or a
        step such as `C(x > 3)` reads is held at its mean.
    bounds, region : optional
        As in `Surface.optimum`. By default the settings are inside the data of every fit.
    back_transform : {"median", "mean", None}, default "median"
        Goals and predictions for a response such as `log(y)` are of y itself: its median or mean.
        With None they are of the formula's left side. With a family they are always of the mean.
    alpha : float, default 0.05
        One less the level of the intervals.

    Returns
    -------
    Optimum
        With a warning if no setting meets every goal.

    Notes
    -----
    The search has up to 16 starts among about 8,000 points, and is no proof that nothing is better.
    Where desirability is 0, it lessens the worst miss, as a share of the distance from that goal's
    score of 0 to its 1. So it finds a tiny acceptable region too, or else the nearest settings.

    Examples
    --------
    >>> import polysym as ps
    >>> runs = {"t": [1, 2, 3, 4, 5], "gain": [4, 7, 8.5, 9, 8], "cost": [2, 3, 5, 8, 12]}
    >>> gain, cost = (ps.fit(f"{y} ~ t", runs, degree=2) for y in ("gain", "cost"))
    >>> best = ps.optimum({gain: ps.Maximum(5, 9), cost: ps.Minimum(2, 10)})
    >>> round(best.settings["t"], 2), round(best.desirability, 3)
    (2.75, 0.759)
    """
    if (
        not isinstance(goals, Mapping)
        or not goals
        or not all(isinstance(f, Results) for f in goals)
    ):
        raise OptionError(
            "ps.optimum takes a dict with a goal for each result of ps.fit, such as "
            '{strength: ps.Maximum(120, 170), cost: "minimum"}.'
        )
    check_alpha(alpha)
    pairs = [(fit._fitted, goal) for fit, goal in goals.items()]
    found = find_optimum(pairs, at, bounds, region, back_transform)
    text = OptimumText(found, None, alpha)
    if found.merit <= 0:
        warn(f"{text.verdict()} Relax a limit, or try settings beyond these.")
    if text.outside:
        warn(f"{text.OUTSIDE} Confirm them with a new run.", ExtrapolationWarning)
    return Optimum(found, alpha)
