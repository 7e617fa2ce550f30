"""The result of `Fit.surface`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from polysym.analysis.fitted import Fitted
from polysym.analysis.reference_grid import shown_values
from polysym.analysis.surface import stationary, tables
from polysym.analysis.surface.anova import surface_anova
from polysym.analysis.surface.congruence import congruence_table, crossing
from polysym.analysis.surface.fitted import fitted_surface
from polysym.analysis.surface.search import SearchRegion
from polysym.errors import check_alpha
from polysym.model.frames import with_spec


class Surface:
    """A fit as a function of several variables, from `Fit.surface`.

    Settings go in and come out in natural units, and dates as dates. Uncertainty follows the fit's
    weights and covariance; for a penalised fit it is NaN. Every answer for a mixture keeps its
    total.

    Examples
    --------
    >>> import polysym as ps
    >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
    >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
    >>> surface.stationary_point()["estimate"].round(2).to_dict()
    {'a': 1.25, 'b': 1.22}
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
        """The variables that the surface runs over.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.variables
        ['a', 'b']
        """
        return self._surface.names

    @property
    def at(self) -> dict[str, Any]:
        """Where the other variables are held.

        Examples
        --------
        >>> import polysym as ps
        >>> runs = {"a": [0, 1, 2, 4], "b": [1, 5, 2, 4], "y": [2, 5, 5, 8]}
        >>> ps.fit("y ~ a + b", runs).surface("a").at
        {'b': 3.0}
        """
        return shown_values(self._fitted.solution, self._surface.held)

    @property
    def coding(self) -> dict[str, tuple[Any, float]]:
        """Each variable's `(centre, step)`; by default its data run from -1 to 1.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.coding
        {'a': (1.0, 1.0), 'b': (1.0, 1.0)}
        """
        surface = self._surface
        parts = zip(surface.columns, surface.centre.tolist(), surface.step.tolist(), strict=True)
        return {column.name: (tables.shown(column, centre), step) for column, centre, step in parts}

    @property
    def kind(self) -> str:
        """What the stationary point is: "maximum", "minimum", "saddle" or "ridge".

        With each variable scaled to its range, the eigenvalues are all negative, all positive or of
        both signs. At a ridge, one is under a tenth of the largest in size and is not significant
        at 1%.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.kind
        'maximum'
        """
        return stationary.kind(self._surface, self._point(None))

    def stationary_point(self, alpha: float = 0.05, *, near: Any = None) -> pd.DataFrame:
        """Return the settings at which the surface is level.

        A plane and an exact rising ridge have none, which is an error. An exact level ridge gives
        its point nearest the middle of the data.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.
        near : dict, optional
            Settings that pick one of several `stationary_points` within the data.

        Returns
        -------
        DataFrame
            By variable: `estimate, std_error, lower, upper`, whether it is `in_range`, and its
            `coded` value. Then the point's `kind` and `fit`, and whether it is `extrapolated`.

        Notes
        -----
        `std_error` is by the delta method. The limits invert the test that the gradient is zero,
        one variable at a time with the others free, and are infinite where the data cannot bound
        the point. With fewer clusters than that test needs, they are delta-method limits.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.stationary_point()["coded"].round(2).to_dict()
        {'a': 0.25, 'b': 0.22}
        """
        check_alpha(alpha)
        return tables.point_table(self._surface, self._point(near), alpha)

    def stationary_points(self) -> pd.DataFrame:
        """List the stationary points of a surface that may have several.

        They are found by a search in and near the data, which may miss some on a very wavy surface.

        Returns
        -------
        DataFrame
            By point: its settings, `fit, std_error, ci_lower, ci_upper, extrapolated, kind` and
            `in_range`.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.stationary_points()["kind"].tolist()
        ['maximum']
        """
        return tables.points_table(self._surface, self._level)

    def canonical(self, alpha: float = 0.05, *, near: Any = None) -> pd.DataFrame:
        """Return the eigenvalues in coded units, largest first, and their axes.

        For a surface that is not second-order, they are those at the stationary point. A mixture
        has one fewer than it has components.

        Parameters
        ----------
        alpha, near : optional
            As in `stationary_point`.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper` by eigenvalue, then its axis, a column per variable.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.canonical()["estimate"].round(2).tolist()
        [-2.0, -3.0]
        """
        surface = self._surface
        point = surface.origin if surface.quadratic else self._point(near)
        return tables.canonical_table(surface, point, alpha)

    def optimum(
        self,
        goal: tables.Extreme = "maximum",
        *,
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        region: SearchRegion | None = None,
        alpha: float = 0.05,
    ) -> pd.Series:
        """Return the best settings, at any degree, and the fitted mean there.

        Parameters
        ----------
        goal : {"maximum", "minimum"}, default "maximum"
            Which is best.
        bounds : dict, optional
            `(lowest, highest)` in place of a variable's range. None keeps that end, and equal ends
            fix the variable.
        region : {"data", "box"}, optional
            "data" keeps to settings that `predict` would not call extrapolation, which leaves out
            the empty corners of a design. "box" searches all of the ranges, and is the default only
            if `bounds` go beyond them.
        alpha : float, default 0.05
            The interval has level `1 - alpha`. It treats the settings as given.

        Returns
        -------
        Series
            The settings, `fit, std_error, ci_lower, ci_upper`, `extrapolated`, which warns when
            true, and `on_boundary`.

        Notes
        -----
        The search climbs from the best of the fitted rows and of about 8,000 scattered points, so
        no fitted setting in the region beats it. A loaded fit has no rows, and can miss a small
        island of the region around an outlying one.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> print(round(surface.optimum(bounds={"a": (None, 1)})["fit"], 2))
        8.48
        """
        return tables.optimum(self._fitted, self._surface, goal, bounds, region, alpha)

    def steepest_path(
        self, distances: Any = None, *, goal: tables.Extreme = "maximum", alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return the best settings at each coded distance from the centre.

        That is a straight line for a plane, and ridge analysis otherwise. A mixture starts from the
        blend nearest the centre.

        Parameters
        ----------
        distances : float or array-like, optional
            In coded units. By default, 0 to 5 in steps of 0.5.
        goal, alpha : optional
            As in `optimum`.

        Returns
        -------
        DataFrame
            By distance: the settings, and `fit, std_error, ci_lower, ci_upper, extrapolated`.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.steepest_path([0, 0.25])["fit"].round(2).tolist()
        [8.33, 8.59]
        """
        return tables.path_table(self._surface, distances, goal, alpha)

    def anova(self) -> pd.DataFrame:
        """Test blocks, first-order terms, interactions and squares in turn, then lack of fit.

        Each is tested after those above it, by a Wald F under `cov`. Higher degrees and products
        with held variables get rows of their own. Lack of fit and pure error need replicates, and
        the rows in memory.

        Returns
        -------
        DataFrame
            `df, sum_sq, mean_sq, F, p_value` by source.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> print(round(surface.anova().loc["Pure quadratic", "F"], 2))
        29.25
        """
        return surface_anova(self._fitted, self._surface)

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the coefficients in coded units, with their tests.

        The model must be of first or second order, or factorial, such as `a * b * c`. A mixture has
        none, since no component can change alone.

        Parameters
        ----------
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            `estimate, std_error, t, p_value, lower, upper` by term.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.coefficients().loc[["a", "b"], "estimate"].round(2).tolist()
        [1.0, 1.33]
        """
        return with_spec(
            tables.coded_coefficients(self._surface, alpha), self._fitted.solution.spec
        )

    def congruence(self, centre: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """Return the slopes and curvatures where two variables agree and where they disagree.

        The surface must be of second order: b₁X + b₂Y + b₃X² + b₄XY + b₅Y². X and Y are the
        variables less `centre`, in natural units whatever the coding.

        Parameters
        ----------
        centre : float, optional
            The midpoint of their common scale. It may be left out if 0 is inside both ranges.
        alpha : float, default 0.05
            Intervals have level `1 - alpha`.

        Returns
        -------
        DataFrame
            `estimate, std_error, lower, upper, p_value, meaning`, on the scale of any link, for:

            - `a1` = b₁ + b₂ and `a2` = b₃ + b₄ + b₅, along X = Y;
            - `a3` = b₁ − b₂ and `a4` = b₃ − b₄ + b₅, along X = −Y, so that a positive `a3` favours
              the first variable being the higher;
            - `a5` = b₃ − b₅, which is 0 if the surface's axes are parallel to those lines.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.congruence(centre=1)["estimate"].round(2).tolist()
        [2.33, -5.0, -0.33, -5.0, 1.0]
        """
        return congruence_table(self._surface, centre, alpha)

    def to_coded(self, settings: Any) -> pd.DataFrame:
        """Turn natural settings into coded ones.

        Parameters
        ----------
        settings : dict, Series or DataFrame
            One or more values of each variable.

        Returns
        -------
        DataFrame
            A column for each variable.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.to_coded({"a": [0, 2], "b": 1})["a"].tolist()
        [-1.0, 1.0]
        """
        return tables.recode(self._surface, settings, to_coded=True)

    def to_natural(self, settings: Any) -> pd.DataFrame:
        """Turn coded settings into natural ones.

        Parameters
        ----------
        settings : dict, Series or DataFrame
            One or more values of each variable.

        Returns
        -------
        DataFrame
            A column for each variable.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.to_natural({"a": [-1, 1], "b": 0})["a"].tolist()
        [0.0, 2.0]
        """
        return tables.recode(self._surface, settings, to_coded=False)

    def plot(
        self,
        ax: Any = None,
        *,
        kind: Literal["contour", "3d"] = "contour",
        coded: bool = False,
        names: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | None = None,
        points: bool = True,
        back_transform: Literal["median", "mean"] | None = None,
        congruence: bool = False,
        centre: Any = None,
    ) -> Any:
        """Draw the surface, with colours that fade outside the data.

        With three to six variables there is a panel for each pair. It is sliced through the
        stationary point if just one lies within the data, and otherwise through the centre. A
        mixture gets triangles, whose corners leave the other components at their lowest; in 3D or
        coded units it gets pairs, and the other components make up the rest.

        Parameters
        ----------
        ax : Axes, array of Axes or Figure, optional
            As in `Fit.plot`.
        kind : {"contour", "3d"}, default "contour"
            A 3D view looks up the slope. It draws each run at its residual's distance from the
            surface, so block effects are taken out.
        coded : bool, default False
            Give the axes in coded units.
        names, units : dict, optional
            As in `Fit.equation`.
        points : bool, default True
            Whether to draw the runs.
        back_transform : {"median", "mean"}, optional
            As in `Fit.plot`.
        congruence : bool, default False
            Add the lines of agreement and disagreement.
        centre : float, optional
            Where they cross, as in `congruence`.

        Returns
        -------
        Axes or ndarray
            An array of axes for more than two variables.

        Examples
        --------
        >>> import polysym as ps
        >>> d = {"a": [0, 1, 2] * 3, "b": sorted([0, 1, 2] * 3), "y": [1, 4, 3, 5, 9, 7, 4, 6, 6]}
        >>> surface = ps.fit("y ~ a + b", d, degree=2).surface()
        >>> surface.plot().figure.savefig("contours.png")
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
