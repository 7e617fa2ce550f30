"""Notice a last row that sums or averages the others without being called "Total"."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_SUM_LABEL = re.compile(r"\b(totals?|sum|all|overall|combined)\b", re.IGNORECASE)
_MEAN_LABEL = re.compile(r"\b(mean|average|avg|overall|all)\b", re.IGNORECASE)


class RunningTotals:
    """The sum, the count and the first values of each numeric column so far."""

    def __init__(self) -> None:
        self._totals: dict[int, tuple[float, int, list[float]]] = {}

    def add(self, columns: Sequence[pa.ChunkedArray]) -> None:
        for index, column in enumerate(columns):
            if column.type in (pa.float64(), pa.int64()):
                total, count, first = self._totals.get(index, (0.0, 0, []))
                total += pc.sum(column.cast(pa.float64(), safe=False), min_count=0).as_py()
                first += column[: 100 - len(first)].to_pylist()
                self._totals[index] = total, count + len(column) - column.null_count, first

    def suspicion(
        self, columns: Sequence[pa.ChunkedArray], last: list[str], sample: list[list[str]]
    ) -> str | None:
        """Say why the last row of `columns`, whose cells are `last`, looks like a summary.

        0, 1, 2, 3 ends in its own sum, and so may small numbers of both signs. So the row must
        have a telling label, a gap where the other rows have none, or exact sums of many values.
        """
        others = [cells for cells in sample if cells != last]
        new = [
            cell
            for cell, column in zip(last, zip(*others, strict=False), strict=False)
            if cell not in column
        ]
        sums, means, exact, weight = [], [], [], 0
        for index, (total, count, first) in self._totals.items():
            if columns[index].type in (pa.float64(), pa.int64()) and count > 3:
                value = columns[index][-1].as_py()
                if value:
                    rest = total - value
                    sums.append(abs(rest - value) <= 1e-3 * abs(value))  # totals are often rounded
                    means.append(abs(rest / (count - 1) - value) <= 5e-3 * abs(value))
                    exact.append(abs(rest - value) <= 1e-12 * abs(value))
                    signs = [each > 0 for each in first if each]
                    weight += max(len(signs) - 3, 0) * (len(set(signs)) == 1)
        unlabelled = "" in new and all(sums) and len(sums) * len(others) > 3
        unlabelled |= all(exact) and weight > 3  # four rows in two columns, or six in one
        if any(sums) and (unlabelled or any(map(_SUM_LABEL.search, new))):
            return "it holds the sum of the rows above"
        if any(means) and any(map(_MEAN_LABEL.search, new)):
            return "it holds the mean of the rows above"
        return None
