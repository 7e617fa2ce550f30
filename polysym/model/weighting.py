"""The result of `ps.select_weights`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from polysym.errors import DataError, OptionError, PolysymWarning
from polysym.formula.source import quote
from polysym.model.fit import Fit
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Weighting(Shown):
    """The weightings compared, and the one that reads the standards back best.

    Attributes
    ----------
    table : DataFrame
        `standards, passed, unsolved, mean_error_percent, max_error_percent` by weighting.
        Errors are taken without their signs, over the standards that have a solution.
    weights : str or None
        The chosen expression.
    fit : Fit
        The fit with those weights.
    fits : dict
        Every fit, by its row of the table.
    reason : str
        The choice, as a sentence.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": [1, 2, 5, 20, 50, 100], "y": [2.1, 3.9, 10.3, 39.0, 104.0, 192.0]}
    >>> print(ps.select_weights("y ~ x", data).reason)
    With weights 1/x, the standards are read back best: to 2.91% on average.
    """

    def __init__(self, fits: dict[str, Fit], table: pd.DataFrame) -> None:
        errors = table["mean_error_percent"]
        best = str(errors[table["unsolved"] == table["unsolved"].min()].round(9).idxmin())
        self.table, self.fits, self.fit = table, fits, fits[best]
        self.weights = self.fit._solution.spec.weights_label
        how = f"weights {best}" if self.weights else "no weights"
        self.reason = (
            f"With {how}, the standards are read back best: to {errors[best]:.3g}% on average."
        )

    def _elements(self) -> list[Element]:
        from polysym.model.table import table
        from polysym.present.document.elements import Paragraph

        return [table(self.table)._grid, Paragraph(self.reason)]


def compared(
    fit: Callable[..., Fit], weights: Any, variable: str | None, tolerance: float, lowest: float
) -> Weighting:
    plain = fit()
    name = plain.curve(variable).variable
    x = quote(name) if name == quote(name) or "`" in name else f"`{name}`"
    tried = [None, f"1/{x}", f"1/{x}**2"] if weights is None else weights
    if not isinstance(tried, list | tuple) or {*map(type, tried)} - {str, type(None)} or not tried:
        raise OptionError(f'weights= takes a list of expressions, such as [None, "1/{x}"].')

    def weighted(rule: str) -> Fit:
        try:
            return fit(weights=rule)
        except DataError:
            if plain._solution.survey.ranges[name][0]:
                raise
        # A weight of zero drops the blanks from data of any kind. New readings get the plain rule.
        found = fit(weights=f"np.where({x} == 0, 0, {rule})")._fitted
        spec: Any = found.solution.spec
        notes = (*spec.notes, f"The blanks are left out, as {rule} gives them no weight.")
        spec = replace(spec, weights=spec.weights.arguments[2], weights_label=rule, notes=notes)
        design = found.design and replace(found.design, spec=spec)
        return Fit(replace(found, solution=replace(found.solution, spec=spec), design=design))

    fits, rows = {rule or "none": weighted(rule) if rule else plain for rule in tried}, []
    for each in fits.values():
        with warnings.catch_warnings(action="ignore", category=PolysymWarning):
            found = each.curve(name).standards(tolerance, lowest).dropna(subset="passed")
        errors = found["error_percent"].abs()
        counts = len(found), found["passed"].sum(), errors.isna().sum()
        rows.append((*counts, errors.mean(), errors.max()))
    columns = ["standards", "passed", "unsolved", "mean_error_percent", "max_error_percent"]
    chosen = Weighting(fits, pd.DataFrame(rows, pd.Index(list(fits), name="weights"), columns))
    chosen.fit.curve(name).standards()  # only its own warnings matter
    return chosen
