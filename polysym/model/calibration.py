"""The result of `curve.calibration`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from polysym.analysis.curve.calibration import Calibrated
from polysym.analysis.fitted import Fitted
from polysym.model.shown import Shown

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Calibration(Shown):
    """A standard curve with its checks and its unknowns. `Curve.calibration` makes it.

    Attributes
    ----------
    standards : DataFrame or None
        As from `Curve.standards`. A loaded model has none.
    limits : DataFrame or None
        As from `Curve.limits`. There are none if the curve has no value at the blank, as that of
        `log(x)` has none at 0, or if standards lie below the blank.
    valid_range : tuple of float
        The longest run of levels that pass, cut off at the quantification limit; NaN if nothing
        is left. A loaded model takes all its standards to have passed.
    unknowns : DataFrame or None
        `replicates, reading, estimate, std_error, lower, upper, remark` by sample. The remark is
        empty within the valid range. Otherwise it is "below range", "above range", "not detected"
        (below the decision limit), "ambiguous" (with a row for each solution), "no reading" or
        "no valid range".
    """

    def __init__(self, fitted: Fitted, found: Calibrated) -> None:
        self._fitted, self._calibrated = fitted, found
        self.standards, self.limits, self.unknowns = found.standards, found.limits, found.unknowns
        self.valid_range = found.valid

    def report(self, path: str | PathLike[str], **options: Any) -> None:
        """Write the fit's report, led by these results.

        Parameters
        ----------
        path : str or path
            Ends in `.pdf`, `.html`, `.docx`, `.tex` or `.md`.
        **options
            Those of `Fit.report`.
        """
        from polysym.model.document import report

        report(path, self, **options)

    def _elements(self) -> list[Element]:
        from polysym.present.document.elements import Paragraph
        from polysym.present.report.standards import verdict
        from polysym.present.report.wording import Wording

        sentence, tables = verdict(Wording(self._fitted, None, 0.05), self._calibrated)
        return [Paragraph(sentence), *tables]
