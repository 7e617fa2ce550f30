"""A table of readings, shared out among the fits of their groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.each import FittedEach
from polysym.analysis.each.matching import key_columns, rows_by_fit
from polysym.analysis.fitted import Fitted
from polysym.design.replay import new_table
from polysym.errors import DataError, ModelError
from polysym.io.opening import opened
from polysym.io.tables import alongside


class NewReadings:
    """Rows go by their positions. A sample's replicates all take that of the first of them."""

    def __init__(self, each: FittedEach, new: Any, sample: str | None = None) -> None:
        self.each, named = each, [*each.by, *([] if sample is None else [sample])]
        first = next(each.fitted([0])).solution.spec
        response = [column for column in first.inputs if column.name in variables(first.response)]
        self.matrix, name = None, response[0].name
        if each.has_responses and isinstance(new, Mapping) and np.ndim(new.get(name, 0)) == 2:
            self.matrix = pd.DataFrame(new[name])
            new = {**new, name: self.matrix.iloc[:, 0]}
        self.table = new_table(opened(new), (*response, *key_columns(each)))
        if sample is not None:
            self.table.keep_labels(sample, False)
        self.columns, self.index = self.table.columns([*named, name])
        self.rows = rows_by_fit(each, self.columns, self.index)
        self.labels = pd.DataFrame({name: pd.Series(self.columns[name]).array for name in named})
        self.places = np.arange(len(self.index))
        if sample is not None:  # a row without a name is a sample by itself
            firsts = pd.Series(self.places).groupby([*map(self.labels.get, named)], observed=True)
            self.places = firsts.transform("first").fillna(pd.Series(self.places)).to_numpy(int)

    def of(self, place: int, fitted: Fitted) -> pd.Series:
        """Return a fit's readings."""
        name, *others = variables(fitted.solution.spec.response)
        if others:
            raise ModelError("A reading is one column's value. Make the response a single column.")
        if self.matrix is None:
            return self._own(place, name)
        if (label := self.each.index.get_level_values(-1)[place]) not in self.matrix:
            raise DataError(f"{name!r} has no column {label!r}. Give it those that were fitted.")
        return self._own(place, self.matrix[label].to_numpy(), name)

    def options(self, place: int, options: Mapping[str, Any]) -> dict[str, Any]:
        """Give a fit its share of any option that is an array, or a column's name."""
        return {
            key: self._own(place, value, key) if isinstance(value, str) or np.ndim(value) else value
            for key, value in options.items()
        }

    def _own(self, place: int, given: Any, option: str = "") -> pd.Series:
        if not isinstance(given, str):
            column = alongside(option, given, self.table, self.index)
        elif (column := self.columns.get(given)) is None:
            column = self.columns[given] = self.table.columns([given])[0][given]
        rows = self.rows.get(place, np.empty(0, int))
        return pd.Series(getattr(column, "iloc", column)[rows]).set_axis(self.places[rows])

    def in_order(self, answers: Mapping[int, Any]) -> pd.DataFrame:
        """Join the fits' answers, by position, with the rows' labels. No row is lost."""
        found = pd.concat(parts := list(answers.values()))
        if self.each.has_responses:
            responses = self.each.index.get_level_values(-1)[list(answers)]
            found.insert(0, "response", responses.repeat(list(map(len, parts))))
        lost = found[:0].reindex(np.setdiff1d(self.places, found.index))
        found = (pd.concat([found, lost]) if len(lost) else found).sort_index(kind="stable")
        return pd.concat([self.labels.reindex(found.index), found], axis=1)
