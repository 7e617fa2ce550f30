"""Rows by their place in the table, for what is handed over: their labels may be people's names."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from polysym.design.passes.partitions import Partition
from polysym.design.rows import Design
from polysym.io.parts import Parts


def positions_of(parts: Parts) -> Callable[[], pd.Index]:
    """Return what finds the fitted rows' positions. It holds none of their values."""
    return partial(_positions, parts.map(_kept))


def by_position(design: Design) -> Design:
    """Return the design with its rows' positions, from 0, in place of their labels."""
    survey = design.survey
    all_kept = not (survey.missing or survey.zero_weight or survey.singletons)
    labels = partial(pd.RangeIndex, survey.nobs) if all_kept else design.positions
    return replace(design, rows=replace(design.rows, labels=labels))


def _kept(part: Partition) -> list[tuple[int, np.ndarray | None]]:
    return [(part.total, part.kept)]


def _positions(kept: Parts) -> pd.Index:
    start, found = 0, []
    for total, rows in kept.reduce(list, operator.add):
        found.append(start + (np.arange(total) if rows is None else rows))
        start += total
    return pd.Index(np.concatenate(found))
