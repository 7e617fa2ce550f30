"""Notice a last row that sums or averages the others without being called "Total"."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_SUM_LABEL = re.compile(r"\b(totals?|sum|all|overall|combined)\b", re.IGNORECASE)
_MEAN_LABEL = re.compile(r"\b(mean|average|avg|overall|all)\b", re.IGNORECASE)


class RunningTotals:
    """The sum and count of each numeric column so far."""

    def __init__(self) -> None:
        self._totals: dict[int, tuple[float, int]] = {}

    def add(self, columns: Sequence[pa.ChunkedArray]) -> None:
        for index, column in enumerate(columns):
            if column.type in (pa.float64(), pa.int64()):
                total, count = self._totals.get(index, (0.0, 0))
                total += pc.sum(column.cast(pa.float64(), safe=False), min_count=0).as_py()
                self._totals[index] = total, count + len(column) - column.null_count

    def suspicion(
        self, columns: Sequence[pa.ChunkedArray], last: list[str], sample: list[list[str]]
    ) -> str | None:
        """Say why the last row of `columns`, whose cells are `last`, looks like a summary.

        Arithmetic alone is not enough, since 0, 1, 2, 3 ends in its own sum. The row must also
        have a telling label, or a gap where the other rows have none.
        """
        others = [cells for cells in sample if cells != last]
        new = [
            cell
            for cell, column in zip(last, zip(*others, strict=False), strict=False)
            if cell not in column
        ]
        sums, means = [], []
        for index, (total, count) in self._totals.items():
            if columns[index].type in (pa.float64(), pa.int64()) and count > 3:
                value = columns[index][-1].as_py()
                if value:
                    rest = total - value
                    sums.append(abs(rest - value) <= 1e-3 * abs(value))  # totals are often rounded
                    means.append(abs(rest / (count - 1) - value) <= 5e-3 * abs(value))
        unlabelled = "" in new and all(sums) and len(sums) * len(others) > 3
        if any(sums) and (unlabelled or any(map(_SUM_LABEL.search, new))):
            return "it holds the sum of the rows above"
        if any(means) and any(map(_MEAN_LABEL.search, new)):
            return "it holds the mean of the rows above"
        return None
