"""Tell observations from closing notes and from rows labelled as totals."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from polysym.errors import DataError, advice
from polysym.io.files.layout import FileLayout, is_note
from polysym.io.files.options import Options, option
from polysym.io.files.source import Row

_TOTAL = re.compile(
    r"((grand )?total[se]?|sub-? ?total.*|totaal|sum|(gesamt|zwischen)?summe|suma|somme|gesamt"
    r"|итого|合计|合計) ?(\(.*\))? ?:?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)


def end_of_data(rows: Sequence[Row], width: int, name: str, options: Options) -> int:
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
    rows: Iterable[Row], table: FileLayout, name: str, options: Options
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
