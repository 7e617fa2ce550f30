"""Telling aliased terms from merely ill-conditioned ones, and naming them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polysym.algebra.elimination import dense, scaled_rows
from polysym.algebra.expression import Variable
from polysym.basis.working import Basis, combined
from polysym.design.rows import Block, Design
from polysym.errors import DataError, advice, hint, listing
from polysym.solve.reduction import sweep

_JITTER = 2.0**-46  # about the last of the 15 digits that a spreadsheet keeps


def noise_columns(design: Design, basis: Basis, inverse: np.ndarray) -> np.ndarray:
    """Flag the working columns that are nothing but the rounding errors of the data.

    A length in inches and in centimetres differ by such errors alone, and extended precision
    would fit them. Unlike a real column, one of noise changes when the data's last digits do.
    """
    width = len(basis.layout.products)
    if basis.mix is not None and not basis.precise:  # go straight from the products
        inverse = basis.mix.high @ inverse
        basis = Basis(basis.layout, basis.ladders)
    return sweep(design.rows, width, partial(_unstable_mass, basis, inverse)) > 1e-3


def _unstable_mass(basis: Basis, inverse: np.ndarray, piece: Block) -> np.ndarray:
    random = np.random.default_rng(piece.start)
    # Whole numbers were never rounded.
    shaken = [x + x * (x % 1 != 0) * random.uniform(-_JITTER, _JITTER, len(x)) for x in piece.atoms]
    before = combined(inverse, basis.evaluate(piece))
    change = combined(inverse, basis.evaluate(replace(piece, atoms=tuple(shaken)))) - before
    # The cap spares a column that is merely steep where it is zero, as at an outlier.
    mass = np.minimum(np.abs(change), np.abs(before)) ** 2
    return mass.sum(axis=1) if piece.weights is None else mass @ piece.weights


def dependent_error(design: Design, basis: Basis, norms: np.ndarray, column: int) -> DataError:
    """Name the user's terms that make up a working column which vanishes on the data."""
    amounts = np.eye(basis.size)[column] if basis.mixing is None else basis.mixing.high[:, column]
    return aliased_error(design, involved_columns(basis, norms, amounts))


def involved_columns(basis: Basis, norms: np.ndarray, amounts: np.ndarray) -> list[int]:
    """Return the user's columns that make up a combination of the unmixed working ones."""
    if basis.restriction is not None:
        norms = norms @ np.abs(dense(basis.restriction, len(norms)))
    shares = np.abs(amounts) * norms
    amounts = np.where(shares >= 1e-7 * shares.max(), amounts, 0.0)
    rows = dense(scaled_rows(basis.exact_map, basis.size)[0], basis.size)
    involved = np.abs(rows @ amounts) > 1e-9 * (np.abs(rows) @ np.abs(amounts))
    return np.flatnonzero(involved).tolist()


def aliased_error(design: Design, involved: Sequence[int]) -> DataError:
    columns = sorted((design.spec.columns[j] for j in involved), key=lambda column: column.degree)
    *others, last = columns
    rows = f"the {design.survey.nobs:,} fitted rows"
    if others:
        names = listing([column.label for column in reversed(others)], most=8)
        cause = f"{last.label!r} is aliased with {names}: on {rows} it is a combination of them"
    else:
        cause = f"{last.label!r} is aliased: it is zero on {rows}"
    remove = hint("term", last.term, f"Remove {last.term!r} from the formula")
    cure = remove + ", or add rows that tell the terms apart."
    if last.contrasts and last.degree:
        cure += " A group's own curve needs more distinct values in that group than its degree."
    atoms = (design.spec.atoms[i] for c in columns for m, _ in c.polynomial for i, _ in m)
    plain = all(isinstance(atom, Variable) for atom in atoms)
    linear = last.degree == 1 and not any(column.contrasts for column in columns)
    coded = all(column.label in design.survey.indicators for column in columns[1:])
    if plain and linear and len(others) > 2 and not others[0].degree and not coded:
        how = (
            "give them as percentages"
            if design.spec.expansion
            else advice("use {}", hint("degree", 1))
        )
        cure += advice(" If they are the shares of a mixture, {}.", how)
    return DataError(f"{cause}, so its coefficient cannot be estimated. " + cure)
