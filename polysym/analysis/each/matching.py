"""New rows, each matched to the fits of its own group."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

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

Answer = Callable[..., pd.Series | pd.DataFrame]  # of a fit, its table and arrays given beside


class _Matched:
    def __init__(self, each: FittedEach, new: Any) -> None:
        inputs = (*columns_read(next(each.fitted([0])).solution.spec), *key_columns(each))
        self.table = table = new_table(opened(new), inputs)
        names = [*each.by, *(column.name for column in inputs if column.name in table.header)]
        self._given, self.index = table.columns(dict.fromkeys(names))
        self.rows = rows_by_fit(each, self._given, self.index)

    def part(self, rows: np.ndarray) -> InputTable:
        def column(place: int) -> Any:
            if (name := self.table.header[place]) not in self._given:
                self._given |= self.table.columns([*self._given, name])[0]
            return self._given[name].take(rows)

        return InputTable(self.table.header, column, self.index.take(rows))


def predict(each: FittedEach, new: Any, extrapolate: str, back_transform: str | None) -> Any:
    """Predict a batch at a time, and then ask the fits that may have something to say."""
    matched, keys = _Matched(each, new), each.index
    rows, numbers = matched.rows, each.numbers.params.index.to_numpy()
    labels, columns, shown = pd.Index([None]), np.zeros(len(keys), np.intp), slice(None)
    if isinstance(keys, pd.MultiIndex) and each.has_responses:
        labels, columns = keys.levels[-1], keys.codes[-1]
    elif each.has_responses:
        labels, columns, shown = keys, numbers, cast(Any, numbers)
    width = each.batches[0].solved.settled.shape[1] if each.batches else 0
    width = max(width, len(labels), int(columns.max()) + 1)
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
    frame = pd.DataFrame(values[:, shown], matched.index, labels, copy=False)
    return frame if each.has_responses else frame.iloc[:, 0].rename(None)


def by_row(each: FittedEach, new: Any, answer: Answer, task: str, **beside: Any) -> Any:
    """Put together each fit's `answer` for its group's rows, which has a row for each of them.

    An array `beside` the table is shared out as its rows are. Each response gets its own columns.
    """
    matched = _Matched(each, new)
    rows, index = matched.rows, matched.index
    arrays = {k: alongside(k, v, matched.table, index) for k, v in beside.items() if np.ndim(v)}

    def of_fit(place: int, fitted: Fitted) -> Any:
        own = rows[place]
        shared = {key: np.asarray(values)[own] for key, values in arrays.items()}
        return answer(fitted, matched.part(own), **(beside | shared)).set_axis(own)

    # With no row in any group, a fit's answer for no rows still gives the columns.
    rows = rows or {0: np.empty(0, np.intp)}
    found: dict[Any, list[Any]] = {}
    responses = each.index.get_level_values(-1)
    for place, part in zip(rows, each.answers(task, of_fit, list(rows)), strict=True):
        found.setdefault(responses[place] if each.has_responses else None, []).append(part)
    whole = {key: _in_place(pd.concat(parts), index) for key, parts in found.items()}
    return pd.concat(whole, axis=1, names=["response"]) if each.has_responses else whole[None]


def _in_place(found: Any, index: pd.Index) -> Any:
    every = found.reindex(range(len(index)))
    for name in found.select_dtypes(bool) if found.ndim == 2 else ():
        every[name] = found[name].reindex(every.index, fill_value=False)
    return every.set_axis(index)


def key_columns(each: FittedEach) -> list[Input]:
    return [Input(name, tuple(each.index.unique(k).tolist())) for k, name in enumerate(each.by)]


def rows_by_fit(
    each: FittedEach, given: Mapping[str, Any], index: pd.Index
) -> dict[int, np.ndarray]:
    """Return the positions of each fit's rows, by its place. Warn of the rows that have no fit."""
    if not each.by:
        return dict.fromkeys(range(len(each.index)), np.arange(len(index)))
    raws = [read_column(name, given[name], "category", index) for name in each.by]
    new, fitted = pd.DataFrame(), pd.DataFrame()
    for k, (name, raw) in enumerate(zip(each.by, raws, strict=True)):
        fitted[k], levels = each.index.get_level_values(k).factorize()
        new[k] = np.array([*level_codes(name, raw.labels, levels.tolist()), -1])[raw.values]
    by_key = new.groupby(list(new) if len(raws) > 1 else 0).indices
    keys = fitted.itertuples(index=False, name=None) if len(raws) > 1 else fitted[0]
    rows = {place: by_key[key] for place, key in enumerate(keys) if key in by_key}
    lost = (new != -1).all(axis=1).to_numpy(copy=True)  # a missing key is as any missing value
    for own in rows.values():
        lost[own] = False
    if lost.any():
        labels = [[raw.labels[code] for code in raw.values[lost]] for raw in raws]
        strangers = list(dict.fromkeys(zip(*labels, strict=True) if labels[1:] else labels[0]))
        warn(
            f"There is no fit for {listing(strangers)} in {listing(each.by)}, so there is no "
            f"answer for {rows_named(index, lost)}. Such a group is new, or could not be fitted.",
            ExtrapolationWarning,
        )
    return rows
