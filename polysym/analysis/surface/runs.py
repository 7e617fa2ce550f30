"""Where the runs are in the variables of several fits, if none of the fits has them all."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from polysym.analysis.extrapolation.ellipsoid import Ellipsoid, enclosing, joined
from polysym.analysis.extrapolation.support import graded
from polysym.analysis.fitted import Fitted
from polysym.design.rows import Block


def joint_ellipsoid(fits: Sequence[Fitted]) -> Ellipsoid | None:
    """Return None if one fit's own region says it all, or the fits are of separate experiments."""
    mixtures = [mixture for fitted in fits for mixture in fitted.support.mixtures]
    each = [graded(fitted.solution.spec, fitted.solution.survey, mixtures) for fitted in fits]
    names = {name for own in each for name in own}
    if any(len(own) == len(names) for own in each):
        return None
    for fitted in fits:
        if (wider := fitted.support.candidates) and names <= set(wider.names):
            return wider.shadow(names)
    views = [(fitted, own) for fitted, own in zip(fits, each, strict=True) if own]
    if not _of_one_table([fitted for fitted, _ in views]):
        return None
    runs = _runs(views)
    if runs is not None and len(runs) > len(names) and (runs.min() < runs.max()).all():
        block = Block(len(runs), {name: runs[name].to_numpy() for name in runs}, (), ())
        return enclosing(list(runs), runs.mean(), runs.agg(["min", "max"]).to_dict("list"), block)
    known = [own.shadow(names) for fitted, _ in views if (own := fitted.support.ellipsoid)]
    return reduce(joined, known) if known else None


def _of_one_table(fits: Sequence[Fitted]) -> bool:
    """Whether the tables were of one length, or each has a variable that another has too."""
    surveys = [fitted.solution.survey for fitted in fits]
    lengths = {s.nobs + s.missing + s.zero_weight + s.singletons for s in surveys}
    ranges = [{(name, *ends) for name, ends in s.ranges.items()} for s in surveys]
    return len(lengths) == 1 or all(sum(bool(a & b) for b in ranges) > 1 for a in ranges)


def _runs(views: Sequence[tuple[Fitted, list[str]]]) -> pd.DataFrame | None:
    """Match the fits' rows by their labels, if they are at hand and agree."""
    frames = []
    for fitted, names in views:
        if not (rows := fitted.rows_in_memory()):
            return None
        block, index = rows
        frame = pd.DataFrame({name: block.inputs[name] for name in names})
        labels = pd.factorize(index)[0]  # a table of stacked blocks repeats its labels
        frames.append(frame.set_index([index.to_flat_index(), frame.groupby(labels).cumcount()]))
    runs = reduce(pd.DataFrame.combine_first, frames)
    agree = all(np.allclose(runs.loc[own.index, own.columns], own, atol=0) for own in frames)
    return runs.dropna() if agree else None
