"""Whether the rows are the runs of a planned study, judged by their layout alone."""

import re

import numpy as np

from polysym.analysis.reference_grid import level_values
from polysym.design.rows import Block
from polysym.formula.spec import Input, Spec

_MOST_SETTINGS = 7  # of a factor among others
_MOST_STANDARDS = 12  # of a lone factor
_MOST_RUNS = 2000
_UNBALANCED = 0.3  # more than a few lost runs would cause, in range units or as a correlation


def is_time(column: Input, values: np.ndarray) -> bool:
    """Whether a column holds dates, or what look like calendar years."""
    if column.clock or column.levels is not None:
        return column.clock is not None and column.clock.kind == "date"
    named = re.search("year|yr|date|time", column.name, re.IGNORECASE)
    return bool(values.min() >= 1600 and values.max() <= 2200 and (named or not (values % 1).any()))


def planned_factors(spec: Spec, block: Block) -> list[str]:
    """Return the numeric variables, if they were all set by design; otherwise none.

    One alone takes a few values, as a calibration's standards do. Several take a
    few values each, and are either a mixture, or centred on their ranges and uncorrelated.
    """
    numeric = {
        column: block.inputs[column.name]
        for column in spec.predictors
        if level_values(spec, column) is None and column.name not in spec.stepped
    }
    if block.size > _MOST_RUNS or any(is_time(*each) for each in numeric.items()):
        return []
    settings = {column.name: np.unique(values) for column, values in numeric.items()}
    names = [name for name, own in settings.items() if own.tolist() != [0, 1]]  # those are groups
    counts = [len(settings[name]) for name in names]
    if len(names) == 1:
        return names if counts[0] <= _MOST_STANDARDS else []
    if spec.mixtures:
        return names
    if not names or min(counts) < 2 or max(counts) > _MOST_SETTINGS:
        return []
    runs = np.array([block.inputs[name] for name in names])
    if np.ptp(runs.sum(axis=0)) < 0.02 * np.ptp(runs, axis=1).min():
        return names
    coded = (runs.T - runs.min(axis=1)) / np.ptp(runs, axis=1) * 2 - 1
    departures = [*coded.mean(axis=0), *np.corrcoef(runs)[np.triu_indices(len(names), 1)]]
    return names if np.abs(departures).max() < _UNBALANCED else []


def usual_coding(block: Block, names: list[str]) -> dict[str, tuple[float, float]]:
    """Return the centres and steps that put a composite design's cube at ±1; else the ranges."""
    runs = np.array([block.inputs[name] for name in names])
    centres, steps = (runs.min(axis=1) + runs.max(axis=1)) / 2, np.ptp(runs, axis=1) / 2
    distances = np.abs(runs.T - centres)
    corners = distances[(distances > 0.05 * steps).all(axis=1)]
    if len(corners) and (np.ptp(corners, axis=0) < 0.05 * steps).all():
        cube = runs.T[(distances > 0.05 * steps).all(axis=1)]
        if (np.ptp(cube, axis=0) > 0.1 * steps).all():
            centres, steps = (cube.min(axis=0) + cube.max(axis=0)) / 2, np.ptp(cube, axis=0) / 2
    return dict(zip(names, zip(centres.tolist(), steps.tolist(), strict=True), strict=True))
