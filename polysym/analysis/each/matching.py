"""New rows, each matched to the fits of its own group."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from polysym.analysis import new_data
from polysym.analysis.each import FittedEach
from polysym.analysis.fitted import Fitted
from polysym.design.encoding import level_codes
from polysym.design.replay import columns_read, new_table
from polysym.errors import DataError, ExtrapolationWarning, listing, warn
from polysym.formula.spec import Input
from polysym.io.columns import read_column
from polysym.io.opening import opened
from polysym.io.tables import InputTable, alongside, rows_named

Answer = Callable[..., pd.DataFrame]  # of a fit, its table and arrays given beside
NO_ROWS = np.empty(0, np.intp)


class Matched:
    """`rows` holds the positions of each fit's rows, by its place."""

    def __init__(
        self, each: FittedEach, new: Any, inputs: Sequence[Input] = (), labels: Sequence[str] = ()
    ) -> None:
        inputs = inputs or columns_read(each.first_spec)
        self.table = table = new_table(opened(new), (*inputs, *key_columns(each)))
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
    """Predict a batch at a time, and then ask the fits that may have something to say."""
    matched, keys = Matched(each, new), each.index
    rows, numbers = matched.rows, each.numbers.params.index.to_numpy()
    labels: Any
    labels, columns = pd.Index([None]), np.zeros(len(keys), np.intp)
    if each.has_responses:
        labels = each.models.labels if each.models else keys.unique(len(each.by))
        columns = labels.get_indexer(keys.get_level_values(-1))
    width = len(labels)
    values, groups = np.full((len(matched.index), width), np.nan), np.full(len(matched.index), -1)
    known = np.zeros(values.shape, bool)
    for place, own in rows.items():
        groups[own] = numbers[place] // width
    order = groups.argsort()
    for batch in each.batches if back_transform is None else ():
        ends = batch.first, batch.first + len(batch.solved.settled)
        own = order[slice(*groups.searchsorted(ends, sorter=order))]
        with suppress(DataError):  # a fit will say so in its own words
            found = batch.predict(matched.part(own), groups[own] - ends[0], extrapolate == "allow")
            values[own], known[own] = found

    def of_fit(place: int, fitted: Fitted) -> None:
        found = new_data.predict(fitted, matched.part(rows[place]), extrapolate, back_transform)
        values[rows[place], columns[place]] = found

    values[~known] = np.nan
    each.answers("Predicting", of_fit, [k for k in rows if not known[rows[k], columns[k]].all()])
    frame = pd.DataFrame(values, matched.index, labels.rename(keys.names[-1]), copy=False)
    return frame if each.has_responses else frame.iloc[:, 0].rename(None)


def answers_by_row(each: FittedEach, new: Any, answer: Answer, task: str, **beside: Any) -> Any:
    """Put together each fit's `answer` for its group's rows, which has a row for each of them.

    An array `beside` the table is shared out as its rows are. Each response gets its own columns.
    """
    matched = Matched(each, new)
    # With no row in any group, a fit's answer for no rows still gives the columns.
    rows, beside = matched.rows or {0: NO_ROWS}, matched.aligned(beside)

    def of_fit(place: int, fitted: Fitted) -> Any:
        own = rows[place]
        return answer(fitted, matched.part(own), **matched.shares(place, beside)).set_axis(own)

    found, responses = dict[Any, list[Any]](), each.index.get_level_values(-1)
    for place, part in each.answers(task, of_fit, list(rows)).items():
        found.setdefault(responses[place] if each.has_responses else None, []).append(part)
    whole = {key: _in_place(pd.concat(parts), matched.index) for key, parts in found.items()}
    return pd.concat(whole, axis=1, names=["response"]) if each.has_responses else whole[None]


def _in_place(found: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    every, flags = found.reindex(range(len(index))), found.select_dtypes(bool).columns
    return every.assign(**{name: every[name].eq(True) for name in flags}).set_axis(index)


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
