"""Frames by term or by variable, typeset from their model."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

from polysym.algebra.expression import Expression, Variable, variables
from polysym.formula.spec import Column, Spec
from polysym.present.equation.columns import LABEL_DIGITS, typeset_column
from polysym.present.equation.expression import as_written
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import Cell, Grid, words
from polysym.present.tables.labels import HEADINGS, published


class NameCells:
    """Typesets a model's names. Its printers remember each power that they have written."""

    def __init__(self, spec: Spec, names: Names | None) -> None:
        self.pretty = printer(spec, "unicode", names, digits=LABEL_DIGITS)
        self.latex = printer(spec, "latex", names, "unicode", LABEL_DIGITS)

    def response(self) -> Cell:
        return words(self.pretty.response(), self.latex.response())

    def part(self, expression: Expression) -> Cell:
        return words(*(each.write(as_written(expression)) for each in (self.pretty, self.latex)))

    def column(self, column: Column) -> Cell:
        latex = "" if is_intercept(column) else typeset_column(self.latex, column)
        return words(typeset_column(self.pretty, column), latex)

    def term(self, columns: list[Column]) -> Cell:
        """Write a whole term: its numeric part times its factors, whatever their levels."""
        factors = sorted({contrast.factor for c in columns for contrast in c.contrasts})
        if len({column.polynomial for column in columns}) > 1:  # a spline
            atoms = (self.pretty.spec.atoms[a] for m, _ in columns[0].polynomial for a, _ in m)
            used = dict.fromkeys(name for atom in atoms for name in variables(atom))
            written = [
                *map(Variable, used),
                *(self.pretty.spec.factors[f].expression for f in factors),
            ]
            return words("·".join(self.part(part).pretty for part in written) + " (spline)")
        numeric = columns[0].degree or not factors
        parts = [self.column(replace(columns[0], contrasts=()))] if numeric else []
        parts += [self.part(self.pretty.spec.factors[factor].expression) for factor in factors]
        return words("·".join(p.pretty for p in parts), r" \cdot ".join(p.math for p in parts))


def is_intercept(column: Column) -> bool:
    return not column.degree and not column.contrasts


def model_grid(frame: pd.DataFrame, caption: str, spec: Spec, names: Names | None) -> Grid:
    """Typeset a frame, with its terms and variables under their display names."""
    grid = frame_grid(frame, by_term=is_by_coefficient(frame.index, spec))
    grid = with_terms(published(grid), frame.index, spec, names)
    return replace(grid, caption=caption)


def is_by_coefficient(index: pd.Index, spec: Spec) -> bool:
    return bool(len(index)) and set(spec.labels) >= set(index)


def with_terms(grid: Grid, index: pd.Index, spec: Spec, names: Names | None = None) -> Grid:
    """Typeset the first column of a frame's grid, if its index holds terms or variables."""
    header, columns = grid.header, {column.label: column for column in spec.columns}
    cells, terms = NameCells(spec, names), defaultdict(list)
    for column in spec.columns:
        terms[column.term].append(column)
    if index.name == "variable":
        stubs = [cells.part(Variable(name)) for name in index]
    elif index.name == "term" and terms.keys() >= set(index):
        stubs = [cells.term(terms[name]) for name in index]
    elif is_by_coefficient(index, spec):
        stubs = [cells.column(columns[label]) for label in index]
        header = (header[0] if header[0].text else HEADINGS["term"], *header[1:])
    else:
        return grid
    return replace(grid.with_stubs(stubs), header=header)
