"""New rows, each matched to the fits of its own group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis import new_data
from polysym.analysis.each import FittedEach
from polysym.analysis.each.batch import FitBatch
from polysym.analysis.fitted import Fitted
from polysym.design.encoding import level_codes
from polysym.design.replay import columns_read, new_table
from polysym.errors import ExtrapolationWarning, PolysymError, listing, warn
from polysym.formula.spec import Input
from polysym.io.columns import read_column
from polysym.io.opening import opened
from polysym.io.tables import InputTable, alongside, rows_named

NO_ROWS = np.empty(0, np.intp)


class Matched:
    """`rows` holds the positions of each fit's rows, by its place."""

    def __init__(
        self, each: FittedEach, new: Any, inputs: Sequence[Input] = (), labels: Sequence[str] = ()
    ) -> None:
        inputs = inputs or columns_read(each.first_spec)
        named = (*inputs, *(Input(name, ()) for name in labels), *key_columns(each))
        self.table = table = new_table(opened(new), named)
        for name in labels:
            table.keep_labels(name, False)
        names = [*each.by, *labels, *(c.name for c in inputs if c.name in table.header)]
        self._given, self.index = table.columns(dict.fromkeys(names))
        self.rows = _rows_by_fit(each, self._given, self.index)

    def column(self, name: str) -> Any:
        if name not in self._given:
            self._given |= self.table.columns([*self._given, name])[0]
        return self._given[name]

    def part(self, rows: np.ndarray) -> InputTable:
        names = self.table.header
        return InputTable(names, lambda k: self.column(names[k]).take(rows), self.index.take(rows))

    def aligned(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Put any option that is an array in the order of the rows."""
        return {
            key: np.asarray(alongside(key, own, self.table, self.index)) if np.ndim(own) else own
            for key, own in options.items()
        }

    def shares(self, place: int, aligned: Mapping[str, Any]) -> dict[str, Any]:
        rows = self.rows.get(place, NO_ROWS)
        return {key: own[rows] if np.ndim(own) else own for key, own in aligned.items()}


def predict(each: FittedEach, new: Any, extrapolate: str, back_transform: str | None) -> Any:
    def of_fit(fitted: Fitted, table: InputTable) -> Any:
        return {"fit": new_data.predict(fitted, table, extrapolate, back_transform)}

    of_batch = partial(FitBatch.predict, anywhere=extrapolate == "allow")
    found = _by_row(each, new, of_fit, None if back_transform else of_batch)["fit"]
    return found if each.has_responses else found.iloc[:, 0].rename(None)


def intervals(each: FittedEach, new: Any, alpha: float, **options: Any) -> pd.DataFrame:
    plain = all(own is None or own is False for own in options.values())
    of_batch = partial(FitBatch.intervals, alpha=alpha) if plain else None
    return answers_by_row(each, new, new_data.intervals, of_batch, alpha=alpha, **options)


def answers_by_row(each: FittedEach, new: Any, of_fit: Any, of_batch: Any, **beside: Any) -> Any:
    """Return the columns that `of_fit` gives, under each response if there are several."""
    found = _by_row(each, new, of_fit, of_batch, **beside)
    found["extrapolated"] = found["extrapolated"] == 1
    table, width = pd.concat(found, axis=1), found["fit"].shape[1]
    table = table.take(np.arange(table.shape[1]).reshape(-1, width).T.ravel(), axis=1)
    return table.swaplevel(axis=1) if each.has_responses else table.droplevel(1, axis=1)


def _by_row(
    each: FittedEach, new: Any, of_fit: Any, of_batch: Any, **beside: Any
) -> dict[str, pd.DataFrame]:
    """Answer a batch at a time, and then ask the fits that may have something to say.

    An array `beside` the table is shared out as its rows are. Each frame has a column by response.
    """
    matched, keys = Matched(each, new), each.index
    # With no row in any group, a fit's answer for no rows still gives the columns.
    rows, beside = matched.rows or {0: NO_ROWS}, matched.aligned(beside)
    labels: Any
    labels, columns = pd.Index([None]), np.zeros(len(keys), np.intp)
    if each.has_responses:
        labels = each.models.labels if each.models else keys.unique(len(each.by))
        labels, columns = (
            labels.rename(keys.names[-1]),
            labels.get_indexer(keys.get_level_values(-1)),
        )
    known = np.zeros((len(matched.index), len(labels)), bool)
    found: dict[str, Any] = defaultdict(lambda: np.full(known.shape, np.nan))
    groups, numbers = np.full(len(known), -1), each.numbers.params.index.to_numpy()
    for place, own in rows.items():
        groups[own] = numbers[place] // len(labels)
    order = groups.argsort()
    for batch in each.batches:
        ends = batch.first, batch.first + len(batch.solved.settled)
        own = order[slice(*groups.searchsorted(ends, sorter=order))]
        if of_batch and len(own):
            with suppress(PolysymError):  # a fit will say so in its own words
                answers, known[own] = of_batch(batch, matched.part(own), groups[own] - ends[0])
                for name, values in answers.items():
                    found[name][own] = np.where(known[own], values, np.nan)

    def ask(place: int, fitted: Fitted) -> None:
        answers = of_fit(fitted, matched.part(rows[place]), **matched.shares(place, beside))
        for name, values in answers.items():
            found[name][rows[place], columns[place]] = values.to_numpy()

    waiting = [k for k in rows if not (found and known[rows[k], columns[k]].all())]
    each.answers("Predicting", ask, waiting)
    return {
        name: pd.DataFrame(own, matched.index, labels, copy=False) for name, own in found.items()
    }


def key_columns(each: FittedEach) -> list[Input]:
    return [Input(name, tuple(each.index.unique(k).tolist())) for k, name in enumerate(each.by)]


def _rows_by_fit(
    each: FittedEach, given: Mapping[str, Any], index: pd.Index
) -> dict[int, np.ndarray]:
    """Warn of the rows that have no fit. A missing key is as any missing value."""
    if not each.by:
        return dict.fromkeys(range(len(each.index)), np.arange(len(index)))
    raws = [read_column(name, given[name], "category", index) for name in each.by]
    new, fitted = np.zeros(len(index), np.int64), np.zeros(len(each.index), np.int64)
    for k, (name, raw) in enumerate(zip(each.by, raws, strict=True)):
        codes, levels = each.index.get_level_values(k).factorize()
        own = np.array([*level_codes(name, raw.labels, levels.tolist()), -1])[raw.values]
        new, fitted = new * (len(levels) + 1) + own.clip(-1), fitted * (len(levels) + 1) + codes
    by_key = pd.Series(new).groupby(new).indices
    lost = ~np.isin(new, fitted) & np.all([raw.values >= 0 for raw in raws], axis=0)
    if lost.any():
        labels = [[raw.labels[code] for code in raw.values[lost]] for raw in raws]
        strangers = list(dict.fromkeys(zip(*labels, strict=True) if labels[1:] else labels[0]))
        warn(
            f"There is no fit for {listing(strangers)} in {listing(each.by)}, so there is no "
            f"answer for {rows_named(index, lost)}. Such a group is new, or could not be fitted.",
            ExtrapolationWarning,
        )
    return {place: by_key[key] for place, key in enumerate(fitted.tolist()) if key in by_key}
