"""Many fits at a glance, as elements of a document."""

from dataclasses import replace

import pandas as pd

from polysym.analysis.each import FittedEach
from polysym.analysis.each.numbers import differences
from polysym.errors import listing
from polysym.present.document.elements import Bullets, Code, Element, Paragraph
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.terms import NameCells

_MOST_FITS, _MOST_TERMS, _MOST_FAILURES = 10, 6, 3
_STATISTICS = ("degree", "nobs", "sigma", "chi_square", "rsquared", "deviance")


def overview(each: FittedEach) -> list[Element]:
    count, failures, params = len(each.index), each.failures, each.numbers.params
    statistics = each.numbers.statistics.filter(_STATISTICS)
    if statistics["degree"].nunique() == 1:
        statistics = statistics.drop(columns="degree")
    shown = pd.concat([params.iloc[:_MOST_FITS, :_MOST_TERMS], statistics[:_MOST_FITS]], axis=1)
    ways = [*each.by, *["response"] * each.has_responses]
    lead = f"{count:,} fit{'s' * (count > 1)}, by {listing(ways)}, of"
    grid = frame_grid(shown.set_axis(each.index[:_MOST_FITS]))
    cells = NameCells(spec := each.first_spec, None)
    terms = {column.label: cells.column(column) for column in spec.columns}
    grid = replace(grid, header=tuple(terms.get(cell.text, cell) for cell in grid.header))
    elements: list[Element] = [Code(lead, each.formula.strip()), grid]
    more = {"fits": count - _MOST_FITS, "terms": params.shape[1] - _MOST_TERMS}
    if left_out := [f"{number:,} more {what}" for what, number in more.items() if number > 0]:
        elements.append(Paragraph(f"See params and statistics for {' and '.join(left_out)}."))
    elements += map(Paragraph, differences(each.numbers).values())
    if len(failures):
        causes = (f"{key}: {cause}" for key, cause in failures.iloc[:_MOST_FAILURES].items())
        said = Paragraph(f"{len(failures):,} more could not be fitted: see failures.")
        elements += [said, Bullets(tuple(causes))]
    return elements
