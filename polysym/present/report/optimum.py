"""A joint optimum in words and tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polysym.analysis.surface.desirability import JointOptimum, RatedResponse
from polysym.formula.spec import Spec
from polysym.present.document.elements import Element, Heading, Paragraph
from polysym.present.equation.notation import Names, own_names
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.present.numbers import format_number
from polysym.present.plots.optimum import optimum_panels, plot_optimum
from polysym.present.report.figures import Plot, planned
from polysym.present.report.wording import Wording, figures, margin, numeral
from polysym.present.tables.grid import BLANK, Grid, words
from polysym.present.units import label_with_unit, unit_suffix


class OptimumText:
    OUTSIDE = "These settings lie outside the fitted data, where a polynomial can be far off."

    def __init__(
        self, found: JointOptimum, names: Names | None, alpha: float, beside: Sequence[Spec] = ()
    ) -> None:
        self.found, self.responses = found, found.joint.responses
        specs = [response.fitted.solution.spec for response in self.responses]
        self.say = {
            r.fitted: Wording(r.fitted, own_names(spec, [*specs, *beside], names), alpha)
            for r, spec in zip(self.responses, specs, strict=True)
        }
        self.rows: dict[str, dict[str, Any]] = {}  # by each response's title
        for response, row in zip(self.responses, found.predictions(alpha), strict=True):
            spec, own = _own_spec(response), self.say[response.fitted].names
            title = "probability of " * spec.is_yes_or_no + printer(spec, "unicode", own).response()
            self.rows[title + f" ({len(self.rows) + 1})" * (title in self.rows)] = row
        self.outside = any(row["extrapolated"] for row in self.rows.values())

    def verdict(self) -> str:
        if (merit := self.found.merit) <= 0:
            missed = in_words([t for t, row in self.rows.items() if not row["desirability"]])
            return f"No setting in the region meets every goal. The nearest misses on {missed}."
        if merit >= 1 - 1e-9:
            return "These settings meet every goal in full, so others may do as well."
        edge = ", at the edge of the region searched" * self.found.on_boundary
        return f"Every response is acceptable, with joint desirability {merit:.3f}{edge}."

    def elements(self) -> list[Element]:
        said = Paragraph(self.verdict() + f" {self.OUTSIDE}" * self.outside)
        return [said, *[self._settings()] * bool(self.found.owners), self._predictions()]

    def section(self) -> list[Element | Plot]:
        parts: list[Element | Plot] = [Heading("Joint optimum"), *self.elements()]
        if drawn := optimum_panels(self.found):
            shown = "desirability" if len(drawn[0]) == 1 else "contours at the limits of its goal"
            parts.append(planned("optimum", f"Each response’s {shown}.", len(drawn), self.plot))
        return parts

    def plot(self, ax: Any, variables: Sequence[str] | None = None) -> Any:
        goals = [f"{t}: {_goal(r)}" for t, r in zip(self.rows, self.responses, strict=True)]
        names = {name: self.say[fitted].names for name, (_, fitted) in self.found.owners.items()}
        return plot_optimum(self.found, ax, variables, goals, self.settings(), names)

    def settings(self) -> dict[str, str]:
        found, surface = self.found, self.found.joint.surfaces[0]
        texts = {name: _plain(v) for name, v in {**found.joint.levels, **found.held}.items()}
        for column, value, half in zip(surface.columns, found.point, surface.half, strict=True):
            say = self.say[found.owners[column.name][1]]
            texts[column.name] = say.places(column, [value], half / 25)[0]
        return {name: texts[name] for name in found.owners}

    def _settings(self) -> Grid:
        body = []
        for name, text in self.settings().items():
            column, fitted = self.found.owners[name]
            say, span = self.say[fitted], fitted.solution.survey.ranges.get(name)
            tested = map(numeral, say.ends(column, *span)) if span else (BLANK, BLANK)
            title = label_with_unit(say.spec, name, say.names)
            title += " (held)" * (name in self.found.held)
            body.append((words(title), *tested, (numeral if span else words)(text)))
        header = tuple(map(words, ["Factor", "Lowest tested", "Highest tested", "Setting"]))
        return Grid(header, tuple(body), caption="The settings that best meet the goals.")

    def _predictions(self) -> Grid:
        level, rows = next(iter(self.say.values())).level, self.rows.values()
        kinds = {"ci": f"{level} interval", "pi": "For a new run"}
        kinds = {k: v for k, v in kinds.items() if any(r[f"{k}_lower"] < math.inf for r in rows)}
        body, undone, weighed = [], [], []
        for own, (title, row) in zip(self.responses, self.rows.items(), strict=True):
            spec, names = _own_spec(own), self.say[own.fitted].names
            unit = unit_suffix(spec, getattr(spec.response, "name", spec.response_label), names)
            step = margin(row["fit"], row["ci_lower"], row["ci_upper"])
            step = min((own.goal.high - own.goal.low) / 10, step)
            limits = [[row[f"{kind}_{side}"] for side in ("lower", "upper")] for kind in kinds]
            spans = [
                words(" to ".join(figures(p, step))) if p[0] <= p[1] else BLANK for p in limits
            ]
            fit, score = map(numeral, [*figures([row["fit"]], step), f"{row['desirability']:.3f}"])
            body.append((words(title + unit), words(_goal(own)), fit, *spans, score))
            undone += [title] * own.is_undone
            if options := _options(own):
                weighed.append(f"The goal for {title} has {in_words(options)}.")
        header = map(words, ["Response", "Goal", "Predicted", *kinds.values(), "Desirability"])
        notes = weighed + ["The intervals treat the settings as given."] * bool(kinds)
        unlimited = [t for t, row in self.rows.items() if math.isnan(row["pi_lower"])]
        if "pi" in kinds and unlimited:
            notes.append(f"No one scatter is known for a new run of {in_words(unlimited)}.")
        if undone:
            notes.append(f"For {in_words(undone)}, the {self.found.back_transform} is predicted.")
        caption = "The responses predicted at those settings."
        return Grid(tuple(header), tuple(body), stubs=2, caption=caption, notes=tuple(notes))


def _goal(response: RatedResponse) -> str:
    goal, (first, *second) = response.goal, response.goal.ramps
    limits = (goal.low, goal.high, first.best)
    if response.is_observed:  # nobody typed these, so they need not be shown in full
        limits = np.round(limits, 3 - math.floor(math.log10(goal.high - goal.low))).tolist()
    low, high, best = map(_plain, limits)
    text = best if second else "high" if first.best > first.worst else "low"
    return f"{text} ({low} to {high})"


def _options(response: RatedResponse) -> list[str]:
    """Return what is unusual about a goal. It goes in a note, to keep the table narrow."""
    goal = response.goal
    shapes = list(dict.fromkeys(_plain(ramp.shape) for ramp in goal.ramps))
    shape = "shape {} below its target, {} above" if shapes[1:] else "shape {}"
    importance = [f"importance {goal.importance:g}"] * (goal.importance != 1)
    return [shape.format(*shapes)] * (shapes != ["1"]) + importance


def _own_spec(response: RatedResponse) -> Spec:
    """Return the fit's spec, with the quantity that the goal is about as its response."""
    spec = response.fitted.solution.spec
    return spec.with_quantity(response.scale.quantity) if response.is_undone else spec


def _plain(value: Any) -> str:
    numeric = isinstance(value, int | float) and not isinstance(value, bool)
    return format_number(float(value), 6, "unicode") if numeric else str(value)
