"""The results of `curve.calibration` and `fits.calibration`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polysym.analysis.curve.calibration import Calibrated
from polysym.analysis.each import FittedEach
from polysym.analysis.each.readings import NewReadings
from polysym.analysis.fitted import Fitted
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Reported(Shown):
    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write these results, with their plots and models, as one report.

        Parameters
        ----------
        path : str or path
            Ends in `.pdf`, `.html`, `.docx`, `.tex` or `.md`.
        **options : optional
            Those of `Fit.report`.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": [0, 1, 2, 5, 10], "y": [0.2, 2.9, 4.1, 10.0, 20.4]}
        >>> ps.fit("y ~ x", data).curve().calibration().report("assay.html")
        """
        from polysym.model.document import report

        report(path, self, **options)


class Calibration(Reported):
    """A standard curve with its checks and its unknowns. `Curve.calibration` makes it.

    Attributes
    ----------
    standards : DataFrame or None
        As from `Curve.standards`. A loaded model has none.
    limits : DataFrame or None
        As from `Curve.limits`. There are none if the curve has no value at the blank, as that of
        `log(x)` has none at 0, or if standards lie below the blank.
    valid_range : tuple of float
        The longest run of levels that pass, cut off at the decision and quantification limits; NaN
        if nothing is left. A loaded model keeps the run that passed when it was saved.
    unknowns : DataFrame or None
        `replicates, reading, estimate, std_error, lower, upper, remark` by sample. The remark is
        empty within the valid range. Otherwise it is "below range", "above range", "not detected"
        (below the decision limit), "ambiguous" (with a row for each solution), "no solution"
        (within a jump of the curve), "no reading" or "no valid range".

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": [0, 1, 2, 5, 10], "y": [0.2, 2.9, 4.1, 10.0, 20.4]}
    >>> [round(end, 1) for end in ps.fit("y ~ x", data).curve().calibration().valid_range]
    [2.2, 10.0]
    """

    def __init__(self, fitted: Fitted, found: Calibrated) -> None:
        self._fitted, self._calibrated = fitted, found
        self.standards, self.limits, self.unknowns = found.standards, found.limits, found.unknowns
        self.valid_range = found.valid

    def _elements(self) -> list[Element]:
        from polysym.present.document.elements import Paragraph
        from polysym.present.report.standards import verdict
        from polysym.present.report.wording import Wording

        sentence, tables = verdict(Wording(self._fitted, None, 0.05), self._calibrated)
        return [Paragraph(sentence), *tables]


class Calibrations(Reported):
    """Many standard curves with their checks and their unknowns. `Fits.calibration` makes it.

    Attributes
    ----------
    valid_ranges : DataFrame
        By key: the `lowest` and `highest` valid x, the `detection` and `quantification` limits,
        and how many of the `standards` have `passed`, which loaded models cannot say.
    unknowns : DataFrame or None
        The fit's key, any sample's name and the columns of `Calibration.unknowns`, in the order of
        the readings and with their index. A group without a fit has the remark "no fit".

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": [1, 2, 3, 4], "a": [1.0, 2.1, 2.9, 4.0], "b": [2.0, 4.1, 5.9, 8.0]}
    >>> ps.fit_each("a + b ~ x", data).calibration().valid_ranges["passed"].tolist()
    [4, 4]
    """

    def __init__(
        self, each: FittedEach, found: dict[int, Calibrated], given: NewReadings | None
    ) -> None:
        self._each, self._found, self.unknowns = each, found, None
        ranges = pd.DataFrame(map(_in_brief, found.values()), list(found))
        self.valid_ranges = ranges.reindex(range(len(each.index))).set_axis(each.keys.copy())
        if given:
            table = given.in_order({place: own.unknowns for place, own in found.items()})
            self._by_position = table.fillna({"remark": "no fit"})  # an index may hold names
            self.unknowns = self._by_position.set_axis(given.index[table.index])

    def _elements(self) -> list[Element]:
        from polysym.present.report.standards import verdicts

        unknowns = None if self.unknowns is None else self._by_position
        return verdicts(self._found, self.valid_ranges, unknowns)


def _in_brief(found: Calibrated) -> dict[str, Any]:
    row: dict[str, Any] = dict(zip(("lowest", "highest"), found.valid, strict=True))
    for name in ("detection", "quantification"):
        row[name] = np.nan if found.limits is None else found.limits["estimate"][name]
    if found.standards is not None:
        marks = found.standards["passed"]
        row |= {"standards": marks.count(), "passed": marks.sum()}
    return row
