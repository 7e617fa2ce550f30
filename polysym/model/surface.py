"""The result of `Fit.surface`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.reference_grid import shown_values
from polysym.analysis.surface import stationary, tables
from polysym.analysis.surface.anova import surface_anova
from polysym.analysis.surface.congruence import congruence_table, crossing
from polysym.analysis.surface.fitted import fitted_surface
from polysym.errors import check_alpha
from polysym.model.frames import with_spec


class Surface:
    """A fit as a function of several variables. Settings go in and come out in natural units.

    >>> import polysym as ps
    >>> runs = {"time": [80, 85, 90] * 3, "temp": [170] * 3 + [175] * 3 + [180] * 3}
    >>> runs["y"] = [76.5, 78.6, 78.0, 77.9, 80.0, 79.9, 77.0, 79.4, 79.5]
    >>> surface = ps.fit("y ~ time + temp", runs, degree=2).surface()
    >>> surface.kind
    'maximum'
    >>> surface.stationary_point()["estimate"].round(1).to_dict()
    {'time': 87.2, 'temp': 176.3}
    """

    def __init__(
        self,
        fitted: Fitted,
        variables: Sequence[str] = (),
        at: Mapping[str, Any] | None = None,
        coding: Mapping[str, tuple[Any, Any]] | None = None,
    ) -> None:
        self._fitted = fitted
        self._surface = fitted_surface(fitted.support, variables, at, coding)

    @property
    def variables(self) -> list[str]:
        """The variables that the surface runs over."""
        return self._surface.names

    @property
    def at(self) -> dict[str, Any]:
        """Where the other variables are held."""
        return shown_values(self._fitted.solution, self._surface.held)

    @property
    def coding(self) -> dict[str, tuple[Any, float]]:
        """Each variable's `(centre, step)`; by default its data run from -1 to 1."""
        surface = self._surface
        parts = zip(surface.columns, surface.centre.tolist(), surface.step.tolist(), strict=True)
        return {column.name: (tables.shown(column, centre), step) for column, centre, step in parts}

    @property
    def kind(self) -> str:
        """What the stationary point is: `"maximum"`, `"minimum"`, `"saddle"` or `"ridge"`."""
        return stationary.kind(self._surface, self._point(None))

    def stationary_point(self, alpha: float = 0.05, *, near: Any = None) -> pd.DataFrame:
        """Return `estimate, std_error, lower, upper, in_range, coded, kind, fit, extrapolated`.

        There is a row for each variable. Limits are infinite where the data cannot bound the point.
        If the surface has several stationary points, `near` is a dict of settings that picks one.
        """
        check_alpha(alpha)
        return tables.point_table(self._surface, self._point(near), alpha)

    def stationary_points(self) -> pd.DataFrame:
        """Return a row for each stationary point found, with its `fit`, `kind` and `in_range`."""
        return tables.points_table(self._surface, self._level)

    def canonical(self, alpha: float = 0.05, *, near: Any = None) -> pd.DataFrame:
        """Return the eigenvalues in coded units, largest first, each with its interval and axis."""
        surface = self._surface
        point = surface.origin if surface.quadratic else self._point(near)
        return tables.canonical_table(surface, point, alpha)

    def optimum(
        self,
        goal: str = "maximum",
        *,
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        region: str | None = None,
        alpha: float = 0.05,
    ) -> pd.Series:
        """Return the settings of the `"maximum"` or `"minimum"`, and the fitted mean there.

        `bounds` replaces some variables' ranges. `region="data"` keeps to settings that `predict`
        would not call extrapolation. It is the default unless `bounds` go beyond the ranges, and
        `"box"` searches all of them.
        """
        return tables.optimum(self._fitted, self._surface, goal, bounds, region, alpha)

    def steepest_path(
        self, distances: Any = None, *, goal: str = "maximum", alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return the best settings at each coded distance from the centre, by default 0 to 5."""
        return tables.path_table(self._surface, distances, goal, alpha)

    def anova(self) -> pd.DataFrame:
        """Test blocks, first-order terms, interactions and squares in turn, then lack of fit."""
        return surface_anova(self._fitted, self._surface)

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a quadratic or factorial model's coefficients in coded units, with tests."""
        return with_spec(
            tables.coded_coefficients(self._surface, alpha), self._fitted.solution.spec
        )

    def congruence(self, centre: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """Return a1 to a5: slopes and curvatures where two variables agree and where they disagree.

        They are in natural units, at `centre`: the common scale's midpoint, or 0 for centred data.
        """
        return congruence_table(self._surface, centre, alpha)

    def to_coded(self, settings: Any) -> pd.DataFrame:
        """Turn a dict, row or table of natural settings into coded ones."""
        return tables.recode(self._surface, settings, to_coded=True)

    def to_natural(self, settings: Any) -> pd.DataFrame:
        """Turn a dict, row or table of coded settings into natural ones."""
        return tables.recode(self._surface, settings, to_coded=False)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "contour",
        coded: bool = False,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        points: bool = True,
        back_transform: str | None = None,
        congruence: bool = False,
        centre: Any = None,
    ) -> Any:
        """Draw each pair of variables as a `"contour"` map or in `"3d"`, faded away from the data.

        `congruence` adds the lines of agreement and disagreement, which cross at `centre`.
        Returns the axes, or an array of them for more than two variables.
        """
        from polysym.present.equation.notation import with_units
        from polysym.present.plots.surface import plot_surface

        options: dict[str, Any] = {"kind": kind, "coded": coded, "names": with_units(names, units)}
        options |= {"points": points, "back_transform": back_transform}
        if congruence or centre is not None:
            options["crossing"] = crossing(self._surface, centre)
        return plot_surface(self._fitted, self._surface, lambda: self._level, ax, **options)

    @cached_property
    def _level(self) -> list[np.ndarray]:
        return stationary.stationary_points(self._surface)

    def _point(self, near: Any) -> np.ndarray:
        return tables.choose(self._surface, self._level, near)

    def __repr__(self) -> str:
        from polysym.present.surface import describe

        return describe(self._surface, self._level)
