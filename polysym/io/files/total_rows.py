"""Tell observations from closing notes and from totals rows, labelled or not."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError, advice
from polysym.io.files.layout import FileLayout, is_note
from polysym.io.files.source import Row
from polysym.io.options import FileOptions, option

_TOTAL = re.compile(
    r"((grand )?total[se]?|sub-? ?total.*|totaal|sum|(gesamt|zwischen)?summe|suma|somme|gesamt"
    r"|итого|合计|合計) ?(\(.*\))? ?:?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)
_SUM_LABEL = re.compile(r"\b(totals?|sum|all|overall|combined)\b", re.IGNORECASE)
_MEAN_LABEL = re.compile(r"\b(mean|average|avg|overall|all)\b", re.IGNORECASE)


def end_of_data(rows: Sequence[Row], width: int, name: str, options: FileOptions) -> int:
    """Count how many of a file's last rows come before its footnotes and totals."""
    end = len(rows)
    while end and (not any(rows[end - 1].cells) or (width > 1 and is_note(rows[end - 1].cells))):
        end -= 1
    labels: dict[str, int] = {}
    for index in range(end - 1, -1, -1):
        cells = rows[index].cells
        found = [cell for cell in cells if _TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell)]
        if found:
            labels[found[0]] = index
        elif any(cells):
            break
    # "Average" or "max" is often a level. It is a summary if it stands out, in company.
    levels = {cell for row in rows[: min(labels.values(), default=0)] for cell in row.cells}
    labels = {
        label: index
        for label, index in labels.items()
        if _TOTAL.fullmatch(label) or (label not in levels and index > 0)
    }
    if options.totals == "keep" or not (len(labels) > 1 or any(map(_TOTAL.fullmatch, labels))):
        return end
    label = min(labels, key=labels.__getitem__)
    if options.totals == "drop":
        return labels[label]
    raise totals_error(f"line {rows[labels[label]].line} of {name}", f"it is labelled {label!r}")


def may_have_totals(chunk: bytes | bytearray, delimiter: str) -> bool:
    """Look quickly for a label that `observations` would notice."""
    if not any(byte in chunk for byte in b"lLmM\xd0\xe5"):  # every label has one of these
        return False
    text = pa.array([chunk], pa.binary()).view(pa.string())
    pattern = rf'(?i){_TOTAL.pattern}[\s"]*[\x{ord(delimiter):02x}\n]'
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def observations(
    rows: Iterable[Row], table: FileLayout, name: str, options: FileOptions
) -> Iterator[Row]:
    """Leave out empty rows and labelled totals. In a lone column, an empty row is a gap."""
    lone, above = sum(map(bool, table.names)) == 1, table.sample[0] if table.sample else []

    def is_label(cell: str) -> bool:
        if _TOTAL.fullmatch(cell):
            return cell not in ("Somme", "Suma")  # also proper names
        # Excel closes a group with "East Total", but "Cholesterol Total" is a level.
        return cell.endswith(" Total") and (table.grouped or cell.removesuffix(" Total") in above)

    for row in rows:
        label = options.totals != "keep" and next(filter(is_label, row.cells), None)
        if label and options.totals is None:
            raise totals_error(f"line {row.line} of {name}", f"it is labelled {label!r}")
        if not label and (lone or any(row.cells)):
            above = row.cells
            yield row


def totals_error(place: str, reason: str) -> DataError:
    drop, keep = option("totals", "drop"), option("totals", "keep")
    return DataError(
        f"There seems to be a totals row at {place}: {reason}. "
        + advice("Delete it or use {}. If it is an observation, use {}.", drop, keep)
    )


class RunningTotals:
    """Each numeric column's sum, count and first values, to notice a last row that sums them."""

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
