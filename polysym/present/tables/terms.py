"""Frames by term or by variable, typeset from their model."""

from dataclasses import replace

import pandas as pd

from polysym.formula.spec import Column, Spec
from polysym.present.equation.notation import Names, Notation
from polysym.present.tables.fits import term_cell
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import Cell, Grid, words
from polysym.present.tables.labels import published


def model_grid(frame: pd.DataFrame, caption: str, spec: Spec, names: Names | None) -> Grid:
    """Typeset a frame, with its terms and variables under their display names."""
    grid = published(frame_grid(frame))
    if frame.index.name == "variable":
        stubs = [_variable(spec, name, names) for name in frame.index]
    elif frame.index.name == "term":
        stubs = [_term(spec, [c for c in spec.columns if c.term == t], names) for t in frame.index]
    else:
        stubs = grid.column(0)
    body = tuple((stub, *row[1:]) for stub, row in zip(stubs, grid.body, strict=True))
    return replace(grid, body=body, caption=caption)


def _variable(spec: Spec, name: str, names: Names | None) -> Cell:
    latex = Notation(spec, "latex", names, "unicode").name(name)[0]
    return words(Notation(spec, "unicode", names).name(name)[0], latex)


def _term(spec: Spec, columns: list[Column], names: Names | None) -> Cell:
    """Write a whole term: its numeric part times its factors, whatever their levels."""
    if len({column.polynomial for column in columns}) > 1:  # a spline
        return words(columns[0].term)
    parts = [term_cell(spec, replace(columns[0], contrasts=()), names)] if columns[0].degree else []
    pretty, latex = Notation(spec, "unicode", names), Notation(spec, "latex", names, "unicode")
    for factor in sorted({contrast.factor for c in columns for contrast in c.contrasts}):
        expression = spec.factors[factor].expression
        parts.append(words(pretty.write(expression)[0], latex.write(expression)[0]))
    return words("·".join(p.pretty for p in parts), r" \cdot ".join(p.math for p in parts))
