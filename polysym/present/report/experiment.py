"""What the report of a designed experiment adds: its optimum, coded coefficients and contours."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis.planned import planned_factors, usual_coding
from polysym.analysis.reference_grid import predictor
from polysym.analysis.surface import stationary, tables
from polysym.analysis.surface.anova import surface_anova
from polysym.analysis.surface.fitted import MOST_VARIABLES, FittedSurface, fitted_surface
from polysym.errors import ModelError, PolysymError
from polysym.present.names import in_words
from polysym.present.report.wording import Wording, figures, margin, numeral
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import BLANK, Grid, Row, words
from polysym.present.tables.labels import published
from polysym.present.tables.terms import NameCells
from polysym.present.units import label_with_unit

_MOST_DRAWN = 4  # factors, whose pairs make six panels
_MOST_TOLD = 5
_GOALS: dict[tables.Extreme, str] = {"maximum": "highest", "minimum": "lowest"}


@dataclass(frozen=True)
class _Best:
    settings: np.ndarray
    height: tuple[float, float, float]  # with its limits
    on_edge: bool


class Experiment:
    def __init__(self, say: Wording, surface: FittedSurface) -> None:
        self.say, self.surface = say, surface
        self.stationary_points = stationary.stationary_points(surface)
        self.point: pd.DataFrame | None = None
        with suppress(ModelError):  # a plane has no stationary point, and a cubic may have several
            self.point = tables.point_table(
                surface, tables.choose(surface, self.stationary_points, None), say.alpha
            )

        self.best = self._extremes()

    @classmethod
    def of(cls, say: Wording) -> "Experiment | None":
        rows = say.fitted.rows_in_memory()
        factors = planned_factors(say.spec, rows[0]) if rows else []
        if not rows or not 1 < len(factors) <= MOST_VARIABLES:
            return None
        mixed = bool(say.fitted.support.mixtures)
        coding = {
            name: (tables.shown(predictor(say.spec, name), centre), step)
            for name, (centre, step) in usual_coding(rows[0], factors).items()
        }
        with suppress(PolysymError):  # such as a factor that an offset reads
            surface = fitted_surface(say.fitted.support, factors, None, None if mixed else coding)
            if np.ptp(surface.heights(surface.scattered(32))) > surface.rounding:
                return cls(say, surface)
        return None

    @cached_property
    def kind(self) -> str | None:
        return None if self.point is None else str(self.point["kind"].iloc[0])

    def _extremes(self) -> dict[Any, _Best]:
        """Find the one that the surface bends towards, or else both."""
        found = {}
        for goal in [each for each in _GOALS if each == self.kind] or _GOALS:
            row = tables.optimum(self.say.fitted, self.surface, goal, None, "data", self.say.alpha)
            settings = tables.read_points(
                self.surface, row.iloc[: len(self.surface.names)].set_axis(self.surface.names), ""
            )[0]
            height = self.say.fitted_at(self.surface.block(settings[None]))
            found[goal] = _Best(settings, height, bool(row["on_boundary"]))
        return found

    @property
    def is_interior(self) -> bool:
        """Whether the optimum is the stationary point, and so has limits of its own."""
        return self.kind in _GOALS and not self.best[self.kind].on_edge

    def answers(self) -> list[str]:
        say, surface, said = self.say, self.surface, []
        for goal, best in self.best.items():
            where = say.settings(dict(zip(surface.names, best.settings, strict=True)))
            held = (
                f", where {say.settings(surface.held, 'is')}" if 0 < len(surface.held) <= 3 else ""
            )
            height = say.estimate(*best.height, say.response_unit)
            said.append(
                f"Within the region tested, {say.outcome} is {_GOALS[goal]} with {where}. The "
                f"model predicts {height} there{held}."
            )
        return [*said, self._shape(), *self._effects()]

    def _shape(self) -> str:
        if self.point is None or (self.kind == "saddle" and not self.surface.quadratic):
            edge = all(best.on_edge for best in self.best.values())
            return "The surface has no single peak or trough" + (
                ": its extremes lie at the edge of the region tested." if edge else "."
            )
        if self.kind not in _GOALS:
            return {
                "saddle": "The surface is a saddle, with no peak or trough, so its extremes lie at "
                "the edge of the region tested.",
                "ridge": "The surface is a ridge: it hardly curves in one direction, so other "
                "settings along that may do as well or better.",
            }[str(self.kind)]
        if not self.is_interior:
            return (
                f"That is at the edge of what the runs support. The surface’s own {self.kind} lies "
                "beyond, where only further runs could confirm it."
            )
        axes = stationary.principal_axes(
            self.surface, self.surface.scaled(self.best[str(self.kind)].settings)
        )
        if (np.abs(axes.values) < self.surface.margins(axes.rows, self.say.alpha)).any():
            return (
                f"The fitted surface has its {self.kind} there, but its curvature is not "
                "established in every direction, so other settings may do as well."
            )
        return f"That is the {self.kind} of the fitted surface, which bends away on every side."

    def _effects(self) -> list[str]:
        if self._coded is None or not self.say.tested:
            return []
        effects = self._coded.iloc[1:] if self._coded.index[0] == "Intercept" else self._coded
        clear = effects[effects["p_value"] < self.say.alpha]
        level = f"{100 * self.say.alpha:g}% level"
        if clear.empty:
            return [f"No effect is significant at the {level}, so these settings are uncertain."]
        order = clear["estimate"].abs().sort_values(ascending=False, kind="stable").index
        told = [self._term(label)[1] for label in order]
        return [f"Significant at the {level}, largest first: {in_words(told, _MOST_TOLD)}."]

    @cached_property
    def _coded(self) -> pd.DataFrame | None:
        with suppress(ModelError):  # a mixture, or a cubic
            return tables.coded_coefficients(self.surface, self.say.alpha)
        return None

    def _term(self, label: str) -> tuple[str, str]:
        """Return a coded coefficient's name in a table and in a sentence."""
        shown = {name: self.say.name(name) for name in self.surface.names}
        for name, text in shown.items():
            if label == name:
                return text, f"the linear effect of {text}"
            if label == f"I({name} ** 2)":
                return (
                    f"{text}²" if text.isidentifier() else f"({text})²",
                    f"the curvature in {text}",
                )
        # A name may itself hold a colon.
        members = [text for name, text in shown.items() if f":{name}:" in f":{label}:"] or [label]
        return " × ".join(members), f"the interaction of {members[0]} with {in_words(members[1:])}"

    def optimum(self) -> Grid:
        say, surface, body = self.say, self.surface, list[Row]()
        limited = self.is_interior and say.tested and self.point is not None
        for i, column in enumerate(surface.columns):
            values, step = [best.settings[i] for best in self.best.values()], surface.half[i] / 10
            if limited and self.point is not None and not column.clock:
                values += self.point.iloc[i][["lower", "upper"]].tolist()
                step = np.fmin(margin(*values), surface.half[i])
            texts = [*say.ends(column, *surface.ranges[:, i]), *say.places(column, values, step)]
            body.append(
                (words(label_with_unit(say.spec, column.name, say.names)), *map(numeral, texts))
            )
        titles = [f"For {_GOALS[goal]}" if len(self.best) > 1 else "Optimum" for goal in self.best]
        heights = [best.height for best in self.best.values()]
        shown = [
            list(map(numeral, figures(h, margin(*h) if say.tested else math.nan))) for h in heights
        ]
        unit = f" ({say.response_unit.strip()})" * bool(say.response_unit)
        outcome = say.outcome.removeprefix("the ")
        start = (words(f"Predicted {outcome}{unit}"), BLANK, BLANK)
        predicted = (*start, *(shown[0] if limited else [cells[0] for cells in shown]))
        titles += [f"Lower {say.level}", f"Upper {say.level}"] * limited
        header = tuple(map(words, ["Factor", "Lowest tested", "Highest tested", *titles]))
        body = [(*row, *[BLANK] * (len(header) - len(row))) for row in body]
        goals = " and ".join(_GOALS[goal] for goal in self.best)
        caption = f"The settings that give the {goals} {outcome}."
        return Grid(header, tuple(body), ((predicted,),), caption=caption)

    def coded_coefficients(self) -> Grid | None:
        if self._coded is None:
            return None
        say, surface = self.say, self.surface
        frame = self._coded if say.tested else self._coded[["estimate"]]
        frame = frame.set_axis(pd.Index([self._term(k)[0] for k in frame.index], name="term"))
        titles = {key: f"{key.capitalize()} {say.level}" for key in ("lower", "upper")}
        codings = [
            f"{say.name(column.name)} {say.place(column, centre - step)} and "
            f"{say.place(column, centre + step)}"
            for column, centre, step in zip(
                surface.columns, surface.centre, surface.step, strict=True
            )
        ]
        notes = [f"Coded −1 and +1 stand for: {'; '.join(codings)}."]
        notes += (
            [f"The intercept applies where {say.settings(surface.held, 'is')}."]
            if surface.held
            else []
        )
        response = say.writer.left()
        caption = f"Coefficients for {response} in coded units, in which effects can be compared."
        return replace(published(frame_grid(frame), titles), caption=caption, notes=tuple(notes))

    def anova(self) -> Grid:
        frame = surface_anova(self.say.fitted, self.surface)
        cells, terms = NameCells(self.say.spec, self.say.names), self.say.spec.columns
        own = {c.term: cells.term([o for o in terms if o.term == c.term]).pretty for c in terms}
        frame = frame.rename(index=own)
        caption = "Each group of terms, tested after those above it."
        return replace(published(frame_grid(frame)), caption=caption)

    def drawn(self) -> FittedSurface:
        """Return the surface over the factors that get contours: of many, the steepest."""
        surface = self.surface
        if len(surface.names) <= _MOST_DRAWN:
            return surface
        slopes = np.abs(surface.local(surface.origin).gradient @ surface.coefficients)
        kept = [surface.names[i] for i in sorted(np.argsort(-slopes)[:3])]
        rest = {
            n: m
            for n, m in zip(surface.names, surface.natural(surface.origin), strict=True)
            if n not in kept
        }
        return fitted_surface(surface.support, kept, rest, None)
