"""Setting test rows aside. Like folds, they follow from a row's position or cluster alone."""

import operator
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from polysym.design.replay import encode
from polysym.design.rows import CLUSTER_WAYS, Block, Design, Rows
from polysym.errors import DataError, OptionError
from polysym.io.parts import InMemory
from polysym.solve.folds import Folds, scrambled


def split(design: Design, test: Any, folds: Folds) -> tuple[Design, Rows | None]:
    """Return the design of the training rows, and the test rows: a table or a fraction."""
    if test is None:
        return design, None
    if not isinstance(test, Real):
        if not design.spec.sigma_carries_over:
            raise OptionError(
                "This sigma= does not carry over to another table. Put those rows among the "
                "others, and give test= a fraction such as 0.25."
            )
        new = encode(design.spec, test, response=True, weights=True)
        if not new.block.size:
            raise DataError("test= has no complete row. Pass rows with no missing values.")
        return design, Rows(InMemory((new.block, new.index[new.complete])))
    if not 0 < float(test) < 1:
        raise OptionError(f"test={test!r} must be a table, or a fraction such as test=0.25.")
    count = max(round(float(test) * folds.units), 1)
    if folds.units - count < 2:
        units = "clusters" if folds.kind == "clusters" else "rows"
        raise DataError(
            f"test={test!r} leaves {folds.units - count} of the {folds.units:,} {units} to fit. "
            "Use a smaller fraction, or leave it out to rely on cross-validation."
        )
    training, tested = (design.rows.map(partial(_side, folds, count, h)) for h in (False, True))
    nobs, log_weight_sum = training.reduce(_totals, operator.add)
    survey = replace(
        design.survey,
        nobs=int(nobs),
        log_weight_sum=float(log_weight_sum),
        clusters=folds.units - count if folds.kind == "clusters" else None,
    )
    return replace(design, survey=survey, rows=training), tested


def _totals(block: Block) -> np.ndarray:
    return np.array([block.size, 0.0 if block.weights is None else np.log(block.weights).sum()])


def _side(folds: Folds, count: int, held_out: bool, block: Block) -> Block:
    """Return one side of `test=`. The training side's rows and clusters are numbered anew."""
    by_cluster = folds.kind == "clusters"
    units: Any = block.clusters if by_cluster else block.start + np.arange(block.size)
    held, before = _held(folds, count, units.astype(np.int64))
    positions = np.flatnonzero(held == held_out)
    part, numbers = block.take(positions), (units - before)[positions]
    if by_cluster:
        return replace(part, extras={**part.extras, CLUSTER_WAYS[0]: numbers})
    return replace(part, start=int(numbers[0]) if part.size else 0)


def _held(folds: Folds, count: int, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each unit is among the `count` held out, and how many of those precede it."""
    total = folds.units
    if folds.kind == "blocks":  # in time, the test is the future
        return units >= total - count, np.maximum(units - (total - count), 0)
    # One unit at random from each of `count` equal stretches.
    stretch = units * count // total
    first, stop = (-(-k * total // count) for k in (stretch, stretch + 1))
    chosen = first + scrambled(stretch, folds.seed + 1) % (stop - first)
    return units == chosen, stretch + (units > chosen)
