"""A table of readings, shared out among the fits of their groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import variables
from polysym.analysis.each import FittedEach
from polysym.analysis.each.matching import NO_ROWS, Matched
from polysym.analysis.fitted import Fitted
from polysym.errors import DataError, ModelError


class NewReadings(Matched):
    """Rows go by their positions. A sample's replicates all take that of the first of them."""

    def __init__(self, each: FittedEach, new: Any, sample: str | None = None) -> None:
        self.each, spec, samples = each, each.first_spec, [] if sample is None else [sample]
        response = [column for column in spec.inputs if column.name in variables(spec.response)]
        self.matrix, name, named = None, response[0].name, [*each.by, *samples]
        if each.has_responses and isinstance(new, Mapping) and np.ndim(new.get(name, 0)) == 2:
            self.matrix = pd.DataFrame(new[name])
            new = {**new, name: self.matrix.iloc[:, 0]}
        super().__init__(each, new, response, samples)
        self.labels = pd.DataFrame({name: pd.Series(self.column(name)).array for name in named})
        self.places = np.arange(len(self.index))
        if sample is not None:  # a row without a name is a sample by itself
            firsts = pd.Series(self.places).groupby([*map(self.labels.get, named)], observed=True)
            self.places = firsts.transform("first").fillna(pd.Series(self.places)).to_numpy(int)

    def of(self, place: int, fitted: Fitted) -> pd.Series:
        """Return a fit's readings."""
        name, *others = variables(fitted.solution.spec.response)
        if others:
            raise ModelError("A reading is one column's value. Make the response a single column.")
        label, rows = self.each.index.get_level_values(-1)[place], self.rows.get(place, NO_ROWS)
        if self.matrix is not None and label not in self.matrix:
            raise DataError(f"{name!r} has no column {label!r}. Give it those that were fitted.")
        column = self.column(name) if self.matrix is None else self.matrix[label]
        return pd.Series(column.take(rows)).set_axis(self.places[rows])

    def in_order(self, answers: Mapping[int, Any]) -> pd.DataFrame:
        """Join the fits' answers, by position, with the rows' labels. No row is lost."""
        found = pd.concat(parts := list(answers.values()))
        if self.each.has_responses:
            responses = self.each.index.get_level_values(-1)[list(answers)]
            found.insert(0, "response", responses.repeat(list(map(len, parts))))
        lost = found[:0].reindex(np.setdiff1d(self.places, found.index))
        found = (pd.concat([found, lost]) if len(lost) else found).sort_index(kind="stable")
        return pd.concat([self.labels.reindex(found.index), found], axis=1)
