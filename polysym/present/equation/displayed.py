"""A fit's equation as the display and reports show it: folded, with the range where it holds."""

from contextlib import suppress
from dataclasses import replace

from polysym.algebra.expression import variables
from polysym.analysis.extrapolation.messages import range_text
from polysym.analysis.extrapolation.support import GroupRanges
from polysym.analysis.fitted import Fitted
from polysym.errors import PolysymError
from polysym.formula.spec import Input
from polysym.present.equation.folding import folded
from polysym.present.equation.notation import Names, unit
from polysym.present.equation.polynomial import fitted_polynomial
from polysym.present.equation.printed import Printed, compose
from polysym.present.names import in_words
from polysym.present.numbers import FULL_DIGITS, format_number

_MOST_RANGES = 8


def displayed(fitted: Fitted, names: Names | None = None, whole: bool = False) -> Printed:
    printed = compose(fitted_polynomial(fitted), names=names, quiet=True)
    printed = printed if whole else folded(printed)
    return replace(printed, notes=(*_range_notes(fitted, printed), *printed.notes)).units_as_note()


def _range_notes(fitted: Fitted, printed: Printed) -> list[str]:
    spec, ranges = printed.spec, fitted.solution.survey.ranges
    writer = printed.printer("unicode")
    in_atoms = {name for atom in spec.atoms for name in variables(atom)}
    groups_only = {
        *(spec.in_factors - in_atoms),
        *fitted.solution.survey.indicators,
    }  # nothing lies between
    columns = {c.name: c for c in spec.regressors if c.levels is None and c.name not in groups_only}
    if not columns:
        return []

    def stretch(column: Input, ends: tuple[float, float]) -> str:
        text = range_text(column, ends)
        if column.clock:
            return text.replace(" 00:00:00", "") if text.count(" 00:00:00") == 2 else text
        return " ".join(filter(None, [_typeset(text), unit(spec, column.name, printed.names)]))

    def own_ranges(group: GroupRanges) -> str:
        by = [n for f in group.factors for n in variables(spec.factors[f].expression)]
        column, said = columns[group.variable], writer.name(group.variable)
        if len(group.factors) > 1 or group.ends.shape[1] > _MOST_RANGES // 2:
            each = f"each level of {in_words(list(map(writer.name, by)))}"
            return f"For {each} it holds over that level's own range of {said}."
        cells = [
            f"{stretch(column, (low, high))} where {writer.condition(group.factors[0], level)}"
            for level, (low, high) in enumerate(group.ends.T.tolist())
            if low <= high
        ]
        return f"By group, {said} runs from {in_words(cells)}."

    spans = [f"{writer.name(n)} from {stretch(c, ranges[n])}" for n, c in columns.items()]
    if len(spans) > _MOST_RANGES:
        notes = [
            f"The equation holds within the ranges of its {len(spans):,} variables in the data"
        ]
    else:
        notes = [f"The equation holds over the range of the data: {in_words(spans)}"]
    notes[0] += ", in combinations like those fitted." if len(spans) > 1 else "."
    with suppress(PolysymError):  # a streamed file may have gone since the fit
        for mixture in fitted.support.mixtures:
            parts = in_words(list(map(writer.name, mixture.components)))
            notes.append(f"It needs {parts} to add up to {mixture.total:g}.")
        groups = [g for g in fitted.support.groups if (g.ends.T - ranges[g.variable]).any()]
        notes += [own_ranges(g) for g in groups[:2] if g.variable in columns]
        notes += ["So too for the other variables that depend on a group."] * (len(groups) > 2)
    return notes


def _typeset(text: str) -> str:
    """Give the two ends of a range true minus signs and powers of ten."""
    ends = (format_number(float(end), FULL_DIGITS, "unicode") for end in text.split(" to "))
    return " to ".join(ends)
