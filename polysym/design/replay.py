"""Applying a fitted model's structure to new rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from polysym.algebra.expression import Variable, variables
from polysym.algebra.sparse import recentre
from polysym.design.encoding import encode_column, level_codes, read_input, recode
from polysym.design.encoding import from_numbers as from_numbers
from polysym.design.encoding import to_numbers as to_numbers
from polysym.design.mixture import closed
from polysym.design.passes.checks import EncodedRows
from polysym.design.passes.partitions import Labels, Partition
from polysym.design.rows import Block
from polysym.errors import DataError, ExtrapolationWarning, in_python, listing
from polysym.formula.polynomial import Polynomial
from polysym.formula.spec import Factor, Input, Spec
from polysym.io.columns import TypedColumn, as_written
from polysym.io.opening import is_file, open_table
from polysym.io.progress import warn_user
from polysym.io.tables import InputTable, Values, is_dask, rows_named


@dataclass(frozen=True)
class NewRows:
    block: Block  # the complete rows
    complete: np.ndarray  # whether each input row is among them
    index: pd.Index  # of all the input rows


def needed(spec: Spec, response: bool = False, weights: bool = False) -> tuple[Input, ...]:
    """Return the inputs that `encode` reads."""
    others = [e for e in (response and spec.response, weights and spec.weights) if e]
    if not others:
        return spec.predictors
    names = {column.name for column in spec.predictors}.union(*map(variables, others))
    return tuple(column for column in spec.inputs if column.name in names)


def columns_read(spec: Spec, response: bool = False, weights: bool = False) -> tuple[Input, ...]:
    """Return those inputs, and then the other columns that name levels of absorbed effects."""
    inputs = needed(spec, response, weights)
    return inputs + tuple(c for c in spec.absorbed if all(c.name != i.name for i in inputs))


def encode(spec: Spec, data: Any, *, response: bool = False, weights: bool = False) -> NewRows:
    """Encode new rows as the fitted ones were. A one-variable model also takes bare values.

    With `weights`, the fit's weight expression is evaluated if it has one, and a row of
    weight zero counts as incomplete.
    """
    inputs, weight = needed(spec, response, weights), spec.weights if weights else None
    table = new_table(data, read := columns_read(spec, response, weights))
    if lacking := [column.name for column in spec.absorbed if column.name not in table.header]:
        raise DataError(
            f"Each row is predicted with its own absorbed effects, and the table has no column "
            f"{listing(lacking, 'or')}. Add it, or use curve() for the average effect."
            + table.missing_hint(lacking)
        )
    given, index = table.columns([column.name for column in read])
    effects = {Labels(c.name): _known_levels(c, given[c.name], index) for c in spec.absorbed}
    given |= {name: as_written(given[name]) for name in spec.stepped & given.keys()}
    columns = {
        c.name: read_input(c, given[c.name], index, table.conventions.get(c.name)) for c in inputs
    }
    part = Partition(columns | effects, index, len(index)).complete()
    if spec.mixtures:
        part = replace(part, columns=closed(spec.mixtures, part.columns))
    rows, values = _encoded(spec, inputs, part), None
    if weight:
        values = rows.weights(weight, spec.weights_label)
        if not values.all():
            part, values = part.keep(values > 0), values[values > 0]
            rows = _encoded(spec, inputs, part)
    for name, raw in part.columns.items():
        if raw.kind == "number" and not (raw.extent and raw.extent.finite):
            rows.finite(Variable(name), name)
    size, atoms = len(part.index), rows.evaluate(*spec.atoms)
    for number, atom in enumerate(spec.atoms):
        if type(atom) is not Variable and not np.isfinite(atoms[number]).all():
            rows.finite(atom, _atom_label(spec, number), atoms[number])
    observed = rows.finite(spec.response, spec.response_label) if response else None
    codes = tuple([_codes(factor, rows) for factor in spec.factors])
    for cause, inside in empty_cells(spec, codes):
        raise DataError(
            f"{cause} in {rows_named(rows.index, inside)}. "
            "Leave such rows out, or fit without the interaction."
        )
    complete = np.zeros(len(index), dtype=bool)
    complete[slice(None) if part.kept is None else part.kept] = True
    absorbed = tuple([part.columns[key].values for key in effects])
    block = Block(size, rows.inputs, atoms, codes, observed, values, absorbed=absorbed)
    return NewRows(block, complete, index)


def _known_levels(column: Input, values: Values, index: pd.Index) -> TypedColumn:
    """Read new labels of an absorbed effect. One that has no fitted effect counts as missing."""
    raw = read_input(column, values, index)
    codes = np.array([*level_codes(column.name, raw.labels, column.levels or ()), -1])[raw.values]
    if (unseen := codes == -2).any():
        strangers = [raw.labels[code] for code in pd.unique(raw.values[unseen])]
        warn_user(
            f"{column.name!r} has no fitted effect for {listing(strangers)}, so there is no "
            f"prediction for {rows_named(index, unseen)}. Such a level is new, or its rows were "
            "dropped. Refit with rows of it"
            + in_python(", or use curve() for the average effect")
            + ".",
            ExtrapolationWarning,
        )
    return TypedColumn("category", codes, codes < 0 if (codes < 0).any() else None)


def empty_cells(spec: Spec, codes: Sequence[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield, for each empty cell that some rows are in, a sentence's start and those rows."""
    for cell in spec.empty_cells:
        inside = np.logical_and.reduce([codes[factor] == level for factor, level in cell])
        if inside.any():
            factors = [(spec.factors[factor], level) for factor, level in cell]
            where = [f"{', '.join(variables(f.expression))} = {f.levels[k]!r}" for f, k in factors]
            cause = f"No fitted row has {' with '.join(where)}, so their interaction is unknown"
            yield cause, inside


def assemble(spec: Spec, inputs: Mapping[str, np.ndarray], size: int = 1) -> Block:
    """Make a block from encoded right-hand inputs. An atom is NaN where it is undefined.

    `size` counts the rows of a model that has no inputs.
    """
    size = next(map(len, inputs.values()), size)
    rows = EncodedRows(dict(inputs), pd.RangeIndex.from_range(range(size)), spec)
    atoms = rows.evaluate(*spec.atoms)
    return Block(size, rows.inputs, atoms, tuple([_codes(factor, rows) for factor in spec.factors]))


def raw_matrix(spec: Spec, block: Block) -> np.ndarray:
    """Return the user's design columns, each rounded to doubles. For reading, not for solving."""
    matrix = np.empty((block.size, len(spec.columns)), order="F")
    for column, values in zip(spec.columns, matrix.T, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            values[:] = _polynomial_values(column.polynomial, block)
        for contrast in column.contrasts:
            values *= np.array(contrast.values)[block.codes[contrast.factor]]
    return matrix


def _polynomial_values(polynomial: Polynomial, block: Block) -> Any:
    # Expanded, (x - 2000)**4 cancels: shift it exactly to the middle of the rows first.
    shifts: dict[int, float] = {}
    if len(polynomial) > 1 and block.size:
        atoms = {atom for monomial, _ in polynomial for atom, _ in monomial}
        shifts = {atom: float(np.sort(block.atoms[atom])[block.size // 2]) for atom in atoms}
        shifted = recentre({(monomial, ()): value for monomial, value in polynomial}, shifts)
        polynomial = tuple(sorted((monomial, value) for (monomial, _), value in shifted.items()))
    total = 0.0
    for monomial, coefficient in polynomial:
        term: Any = float(coefficient)
        for atom, power in monomial:
            term = term * (block.atoms[atom] - shifts.get(atom, 0.0)) ** power
        total = total + term
    return total


def _encoded(spec: Spec, inputs: Sequence[Input], part: Partition) -> EncodedRows:
    values = {c.name: encode_column(c, part.columns[c.name], part.index) for c in inputs}
    return EncodedRows(values, part.index, spec)


def _codes(factor: Factor, rows: EncodedRows) -> np.ndarray:
    """Return each row's place among a factor's levels."""
    expression, names = factor.expression, variables(factor.expression)
    if type(expression) is Variable and any(c.levels for c in rows.scope.inputs if c.name in names):
        return rows.inputs[expression.name].astype(np.intp, copy=False)
    label = f"the category made from {listing(names)}".capitalize()
    codes, found = pd.factorize(rows.finite(expression, label))
    return recode(", ".join(names), codes, found.tolist(), factor.levels, rows.index)


def _atom_label(spec: Spec, atom: int) -> str:
    using = (c for c in spec.columns if any(atom in dict(monomial) for monomial, _ in c.polynomial))
    return next((column.term for column in using), "A term")


def new_table(data: Any, inputs: Sequence[Input]) -> InputTable:
    """Wrap new rows as a table, taking bare values for those of the only input."""
    table = _as_table(data, inputs)
    table.keep_levels({column.name: column.levels for column in inputs})
    table.units = {column.name: column.unit for column in inputs} | table.units
    return table


def _as_table(data: Any, inputs: Sequence[Input]) -> InputTable:
    names = [column.name for column in inputs]
    if isinstance(data, InputTable):
        return data
    if isinstance(data, dict | pd.DataFrame):
        return open_table(data)
    if isinstance(data, pd.Series) and names and all(name in data.index for name in names):
        return open_table(data.to_frame().T)  # one row of a table
    if isinstance(data, str):  # a path, unless it can be a date or a level
        bare = len(inputs) == 1 and bool(inputs[0].clock or inputs[0].levels)
        bare = bare and not os.path.exists(data)
    else:
        records = isinstance(data, list | tuple) and data and isinstance(data[0], Mapping)
        named = getattr(getattr(data, "dtype", None), "names", None) or hasattr(data, "columns")
        if is_dask(data) and data.ndim == 1 and len(names) == 1:
            data, named = data.to_frame(names[0]), True
        bare = not (records or named or isinstance(data, Mapping) or is_file(data))
    if not bare:
        return open_table(data, names)
    if len(names) > 1:
        raise DataError(
            f"The model reads {listing(names, most=12)}, so bare values are not enough. "
            "Give a table or a dict with those columns."
        )
    return open_table({names[0] if names else "values": data})
