"""Several responses' contours laid over one another, about their joint optimum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb

from polysym.analysis.reference_grid import constants
from polysym.analysis.surface.desirability import JointOptimum
from polysym.errors import OptionError, listing
from polysym.present.curve_text import making_up
from polysym.present.equation.notation import Names
from polysym.present.plots import canvas, labels, slices
from polysym.present.plots import surface as maps
from polysym.present.plots.contour_labels import label_contours
from polysym.present.plots.legend import Entries
from polysym.present.plots.sheet import Sheet
from polysym.present.plots.text import label

_USUAL = 4  # variables, whose pairs make six panels


def optimum_panels(found: JointOptimum, variables: Sequence[str] | None = None) -> list[list[int]]:
    """Return each panel's variables. A lone one, or the first of a two-part blend, gets curves."""
    surface = found.joint.surfaces[0]
    names = surface.names[:_USUAL] if variables is None else np.atleast_1d(variables).tolist()
    if set(names) - set(surface.names) or len(names) > maps.MOST_VARIABLES:
        raise OptionError(
            f"variables= takes up to {maps.MOST_VARIABLES} of {listing(surface.names, most=20)}."
        )
    settled = [members.argmax() for members, _ in surface.sums if members.sum() == 1]
    chosen = [i for i in map(surface.names.index, dict.fromkeys(names)) if i not in settled]
    through = surface.scaled(found.point)
    return slices.panels(surface, chosen, through, True) or [[i] for i in chosen[:1]]


def plot_optimum(
    found: JointOptimum,
    ax: Any,
    variables: Sequence[str] | None,
    goals: Sequence[str],
    settings: Mapping[str, str],
    names: Mapping[str, Names | None],
) -> Any:
    """`goals` and `settings` are in words, and `names` are those of each variable's own fit."""
    if not (panels := optimum_panels(found, variables)):
        raise OptionError("There is no numeric variable to draw. Print the optimum instead.")
    joint = found.joint
    lead = max(joint.surfaces, key=lambda surface: len(surface.support.mixtures))
    through = lead.scaled(found.point)
    view = slices.View(lead, None, [(through, "maximum")], False, lambda heights: heights)
    specs = {name: fitted.solution.spec for name, (_, fitted) in found.owners.items()}
    shown = {name: labels.name_label(specs[name], name, names[name], 24, False) for name in specs}
    sheet, ink, shades, edged = Sheet(ax, len(panels)), canvas.ink(), None, False
    for panel, pair in zip(sheet.axes, panels, strict=True):
        plane = slices.plane(view, pair, through, 161)
        maps.set_axes(panel, view, plane, names)
        parts = [
            slices.sliced(replace(view, surface=surface, height=response.values), plane)
            for response, surface in zip(joint.responses, joint.surfaces, strict=True)
        ]
        values = [np.ma.filled(part.heights, np.nan) for part in parts]
        overall = np.ma.masked_invalid(joint.merit(values))
        place, star = view.mesh(plane), view.places(plane, [through[[i]] for i in pair])
        if len(pair) == 1:
            _draw_curves(panel, found, place[0], values, overall.clip(0, 1))
            height = np.clip(found.merit, 0, 1)
            panel.plot(*star, height, **maps.mark("maximum"))
        else:
            shades = _draw_limits(panel, found, place, values, overall, np.column_stack(star))
            support = np.min([part.support for part in parts], axis=0)
            if maps.veil(panel, place, support):
                panel.contour(*place, support, [0.5], colors=[ink], linestyles=":", linewidths=0.8)
                edged = True
            maps.draw_marks(panel, view, plane)
        held = constants(plane.settings)
        told = [f"{shown[n]} = {label(value)}" for n, value in settings.items() if n in held]
        told = ["at " + ", ".join(told) if len(told) < 5 else "others at the optimum"] * bool(told)
        rest = making_up([shown[name] for name in plane.settings if name not in held])
        sheet.caption(panel, ", ".join(filter(None, [*told, rest])))
    groups: Entries = [
        (canvas.key(canvas.colour(k), marker="", linestyle="-"), label(goal))
        for k, goal in enumerate(goals)
    ]
    entries = [(canvas.key(**maps.mark("maximum")), "Optimum" if found.merit > 0 else "Nearest")]
    lines = {"-": "Acceptable limit", "--": "Fully satisfying"} if shades else {"-": "Joint"}
    lines |= {":": "Edge of the data"} if edged else {}
    entries += [(canvas.key(ink, marker="", linestyle=k), v) for k, v in lines.items()]
    if shades and found.merit > 0:
        maps.colour_bar(sheet, shades).set_label("Joint desirability")
    return sheet.finish(entries, groups)


def _draw_limits(
    ax: Any, found: JointOptimum, place: Any, values: list[Any], overall: Any, star: np.ndarray
) -> Any:
    paper, ink = np.array(to_rgb(ax.get_facecolor())), np.array(to_rgb(canvas.ink()))
    greys = LinearSegmentedColormap.from_list("", [paper + a * (ink - paper) for a in (0.04, 0.5)])
    shades = ax.contourf(*place, overall.clip(None, 1), np.linspace(0, 1, 6), cmap=greys, zorder=1)
    sets = []
    for k, (response, heights) in enumerate(zip(found.joint.responses, values, strict=True)):
        ramps = response.goal.ramps  # at shape 0, all that is acceptable satisfies
        styles = {r.worst: "-" for r in ramps} | {r.best: "--" for r in ramps if r.shape}
        if levels := sorted(v for v in styles if np.nanmin(heights) < v < np.nanmax(heights)):
            style = {"colors": [canvas.colour(k)], "linestyles": [styles[v] for v in levels]}
            sets.append(ax.contour(*place, heights, levels, linewidths=1.3, zorder=1.5, **style))
    label_contours(ax, sets, star)
    ax.grid(False)
    return shades


def _draw_curves(
    ax: Any, found: JointOptimum, x: np.ndarray, values: list[Any], overall: Any
) -> None:
    for k, (response, heights) in enumerate(zip(found.joint.responses, values, strict=True)):
        ax.plot(x, response.desirability(heights), color=canvas.colour(k), linewidth=1.2)
    ax.plot(x, overall, color=canvas.ink(), linewidth=2.2)
    ax.set_ylabel("Desirability")
