"""`polysym predict`."""

from collections.abc import Iterator
from typing import IO, Any, Literal

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

import polysym as ps
from polysym.analysis.each.matching import answers_by_row, key_columns
from polysym.analysis.fitted import Fitted
from polysym.analysis.new_data import point_predictions
from polysym.cli.options import uncertainties
from polysym.cli.streams import whole_output
from polysym.design.replay import columns_read
from polysym.formula.source import mentions
from polysym.formula.spec import Input, Spec
from polysym.io.files import match_header
from polysym.threads import ahead

_FORMULA_START = r"^([=+\-@\t\r])"  # a spreadsheet would run such a cell
_NUMBER = r"^[-+][\d.,: ]*([eE][-+]?\d+|%)?$"  # but not such a one


def run(table: Any, model: str, output: str | None, **options: Any) -> None:
    fit = ps.load(model)
    with whole_output(output) as sink:
        _write(fit, table, sink, **options)


def spec_and_keys(fit: ps.Fit | ps.Fits) -> tuple[Spec, list[Input]]:
    """Return a model's record, or the first of many, and the columns that tell those apart."""
    if isinstance(fit, ps.Fit):
        return fit._solution.spec, []
    return fit._each.first_spec, key_columns(fit._each)


def _write(
    fit: ps.Fit | ps.Fits,
    table: Any,
    sink: IO[bytes],
    alpha: float,
    weights: str | None,
    back_transform: Literal["median", "mean"] | None,
    keep: tuple[str, ...],
    sigma: tuple[str, ...] = (),
) -> None:
    spec, keys = spec_and_keys(fit)
    inputs = [*keys, *columns_read(spec)]
    predictors = [column.name for column in inputs]
    shown = list(dict.fromkeys([*keep, *predictors]))
    own = uncertainties(sigma)
    rules = [weights or spec.weights_label or ""]
    if own is not None:
        rules = list(own.values()) if isinstance(own, dict) else [own]
    read = [name for rule in rules for name in (rule, *mentions(rule)[0])]
    read += sorted(spec.in_weights) if own is None and not weights else ()
    weighing = [name for name in read if match_header(name, table.header)]
    used = {match_header(name, table.header) for name in predictors + weighing} - {None}
    table.keep_text([name for name in keep if match_header(name, table.header) not in used])
    table.keep_levels({column.name: column.levels for column in inputs})

    def answer(fitted: Fitted, rows: Any) -> pd.DataFrame:
        if not fitted.solution.has_row_intervals:
            return point_predictions(fitted, rows, back_transform)
        return ps.Fit(fitted).intervals(
            rows, alpha, weights, sigma=own, back_transform=back_transform
        )

    def predicted(rows: pd.DataFrame) -> pa.Table:
        if isinstance(fit, ps.Fit):
            results = answer(fit._fitted, rows)
        elif (results := answers_by_row(fit._each, rows, answer, None)).columns.nlevels > 1:
            results.columns = [f"{response}_{name}" for response, name in results.columns]
        cells = [as_cells(c) for frame in (rows[shown], results) for _, c in frame.items()]
        names = as_cells(pd.Series(_headers(shown, list(results.columns)))).to_pylist()
        return pa.table(cells, names=names)

    def write(blocks: Iterator[pd.DataFrame]) -> None:
        sink.truncate(sink.seek(0))
        # Spelling out the numbers is most of the work, and Arrow does it on one thread.
        sink.writelines(ahead(_as_csv, enumerate(map(predicted, blocks)), min(pa.cpu_count(), 4)))

    table.stream(list(dict.fromkeys(shown + weighing)) or None, write)


def _as_csv(block: tuple[int, pa.Table]) -> pa.Buffer:
    (number, table), text = block, pa.BufferOutputStream()
    csv.write_csv(table, text, csv.WriteOptions(include_header=not number, batch_size=8192))
    return text.getvalue()


def _headers(shown: list[str], results: list[str]) -> list[str]:
    """Name the output's columns. The results keep their names, which scripts rely on."""
    names = list(shown)
    for index, name in enumerate(shown):
        if name in results:
            while name in names:
                name += "_input"
            names[index] = name
    return names + results


def as_cells(column: pd.Series) -> pa.Array:
    is_number = pd.api.types.is_numeric_dtype(column)
    values = pa.array(column if is_number else column.astype("string"), from_pandas=True)
    if pd.api.types.is_string_dtype(column):
        guarded = compute.replace_substring_regex(values, _FORMULA_START, r"'\1")
        return compute.if_else(compute.match_substring_regex(values, _NUMBER), values, guarded)
    return values
