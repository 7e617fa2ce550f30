"""`polysym solve`, and what `polysym fit --calibrate` adds."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

import polysym as ps
from polysym.algebra.expression import variables
from polysym.analysis.curve.calibration import Criteria
from polysym.cli.predicting import as_cells, spec_and_keys
from polysym.cli.streams import whole_output
from polysym.errors import OptionError


def calibration(
    fit: ps.Fit | ps.Fits, table: Any, sample: str | None, alpha: float, **marks: Any
) -> Any:
    """`table` holds the unknowns' readings, under the response's name."""
    spec, readings = spec_and_keys(fit)[0], None
    if len(spec.predictors) != 1 or len(response := variables(spec.response)) != 1:
        raise OptionError("A calibration has one column on each side of its formula.")
    if sample:
        table.keep_text([sample])
    if isinstance(fit, ps.Fits):
        return fit.calibration(table, sample=sample, alpha=alpha, beta=alpha, **marks)
    if table is not None:
        rows = table.read([*response, *filter(None, [sample])])
        readings = (rows.set_index(sample) if sample else rows.rename_axis("row"))[response[0]]
    return fit.curve().calibration(readings, alpha, alpha, **marks)


def save(fit: ps.Fit | ps.Fits, path: Path, **marks: float) -> None:
    """Keep the valid range that these pass marks give, for `polysym solve`."""
    from polysym import storage
    from polysym.present.equation.choice import digest

    judged = partial(digest, marks=Criteria(**marks))
    if isinstance(fit, ps.Fits):
        storage.save_each(fit._each, judged, path)
    else:
        storage.save(fit._solution, judged(fit._fitted), path)


def tables(found: Any) -> dict[str, pd.DataFrame]:
    """Return what a calibration has, for JSON."""
    names = ("valid_ranges", "standards", "limits", "unknowns")
    frames = {name: getattr(found, name, None) for name in names}
    return {name: frame for name, frame in frames.items() if frame is not None}


def run(table: Any, model: str, sample: str | None, alpha: float, output: str | None) -> None:
    found = calibration(ps.load(model), table, sample, alpha).unknowns
    if found.index.name or not sample:
        found = found.rename_axis(found.index.name or "row").reset_index(allow_duplicates=True)
    names = as_cells(found.columns.to_series()).to_pylist()
    cells = pa.table([as_cells(column) for _, column in found.items()], names=names)
    with whole_output(output) as sink:
        csv.write_csv(cells, sink)
