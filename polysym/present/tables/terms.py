"""Frames by term or by variable, typeset from their model."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

from polysym.algebra.expression import Expression, Variable
from polysym.formula.spec import Column, Spec
from polysym.present.equation.expression import as_written
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.tables.fits import term_cell
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import Cell, Grid, words
from polysym.present.tables.labels import HEADINGS, published


def model_grid(frame: pd.DataFrame, caption: str, spec: Spec, names: Names | None) -> Grid:
    """Typeset a frame, with its terms and variables under their display names."""
    return replace(
        with_terms(published(frame_grid(frame)), frame.index, spec, names), caption=caption
    )


def with_terms(grid: Grid, index: pd.Index, spec: Spec, names: Names | None = None) -> Grid:
    """Typeset the first column of a frame's grid, if its index holds terms or variables."""
    header, columns = grid.header, {column.label: column for column in spec.columns}
    terms = defaultdict(list)
    for column in spec.columns:
        terms[column.term].append(column)
    if index.name == "variable":
        stubs = [_written(spec, Variable(name), names) for name in index]
    elif index.name == "term" and terms.keys() >= set(index):
        stubs = [_term(spec, terms[name], names) for name in index]
    elif len(index) and columns.keys() >= set(index):
        stubs = [term_cell(spec, columns[label], names) for label in index]
        header = (header[0] if header[0].text else HEADINGS["term"], *header[1:])
    else:
        return grid
    body = tuple((stub, *row[1:]) for stub, row in zip(stubs, grid.body, strict=True))
    return replace(grid, header=header, body=body)


def _written(spec: Spec, expression: Expression, names: Names | None) -> Cell:
    pretty, latex = printer(spec, "unicode", names), printer(spec, "latex", names, "unicode")
    return words(pretty.write(as_written(expression)), latex.write(as_written(expression)))


def _term(spec: Spec, columns: list[Column], names: Names | None) -> Cell:
    """Write a whole term: its numeric part times its factors, whatever their levels."""
    factors = sorted({contrast.factor for c in columns for contrast in c.contrasts})
    if len({column.polynomial for column in columns}) > 1:  # a spline
        return words(columns[0].term)
    numeric = columns[0].degree or not factors
    parts = [term_cell(spec, replace(columns[0], contrasts=()), names)] if numeric else []
    parts += [_written(spec, spec.factors[factor].expression, names) for factor in factors]
    return words("·".join(p.pretty for p in parts), r" \cdot ".join(p.math for p in parts))
