"""The result of `Fit.boxcox`."""

from collections.abc import Mapping
from typing import Any

from polysym.analysis.diagnostics.boxcox import PowerProfile
from polysym.model.shown import Shown
from polysym.present.document.elements import Code, Element, Paragraph
from polysym.present.equation.printers import printer
from polysym.present.numbers import format_number
from polysym.present.remarks import level


class BoxCox(Shown):
    """The power of the response under which a model's errors are most nearly even and normal.

    Attributes
    ----------
    estimate, lower, upper : float
        The power, where 0 is the logarithm, and its profile-likelihood limits, as in R's
        `MASS::boxcox`. With weights they follow `car::powerTransform`, since MASS leaves the
        response unweighted. A limit that the rows do not set is infinite.
    power : float
        1 if the limits allow it. Otherwise the nearest of -2, -1, -0.5, 0, 0.5 and 2 within them
        or, if there is none, the nearest of those, 1/3, 1 and 3.
    formula : str
        The model with that `power`, and with any terms of `degree=` written out.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.fit("y ~ x", data).boxcox().formula
    'log(y) ~ x'
    """

    def __init__(self, found: PowerProfile) -> None:
        self._found, self.power, self.formula = found, found.power, found.formula
        self.estimate, self.lower, self.upper = found.estimate, found.lower, found.upper

    def plot(self, ax: Any = None, *, names: Mapping[str, Any] | None = None) -> Any:
        """Draw the log-likelihood against the power, with the limits and the plain power.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        names : dict, optional
            Display names, as in `Fit.equation`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.fit("y ~ x", data).boxcox().plot()
        """
        from polysym.present.plots.boxcox import plot_boxcox

        return plot_boxcox(self._found, ax, names)

    def _elements(self) -> list[Element]:
        digits = 3 + sum(self.upper - self.lower < 10.0**-k for k in range(1, 4))
        values = (self.estimate, self.lower, self.upper)
        best, low, high = (format_number(value, digits, "unicode") for value in values)
        power = format_number(self.power, 2, "unicode")
        said = (
            f"The Box-Cox power of {printer(self._found.spec, 'unicode').response()} is {best} "
            f"({level(self._found.alpha)} interval {low} to {high})."
        )
        if not self.lower <= self.power <= self.upper:
            lead = f"No plain power lies within that. The nearest is {power}:"
        elif self.power == 1:
            lead = "That allows 1, so the response needs no transform:"
        else:
            lead = f"The nearest plain power is {power}:"
        return [Paragraph(said), Code(lead, self.formula)]
