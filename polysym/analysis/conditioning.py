"""Condition numbers and variance inflation, from statsmodels' fit to the factor and the exact maps.

statsmodels gives the working basis's condition number, and the pseudoinverse that the rest are
built on. On plain powers its `condition_number` and `variance_inflation_factor` stop near 1e16,
since a singular value that far below the largest cannot be computed. The largest always can, so a
design and its inverse are each built in orthonormal coordinates, and their norms multiplied.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polysym.algebra.elimination import dense, scaled_rows, transposed
from polysym.analysis.collinearity import (
    HIGH_VIF,
    describe_collinear,
    in_unmixed,
    unmixed_triangle,
    variable_inflation,
)
from polysym.analysis.fitted import Fitted
from polysym.errors import DataError, ModelError, or_in_words
from polysym.estimators.least_squares import least_squares
from polysym.inference.solution import Solution

_FEW_COLUMNS = 100  # up to here, all the singular values come sooner than Lanczos finds one


@dataclass(frozen=True, eq=False)
class Conditions:
    """All are of the weighted design."""

    raw: float  # of the user's columns as they stand
    unit_column: float  # of the same, each scaled to length 1
    working: float  # of the basis that was solved in, with unit columns
    rank: int
    terms: pd.DataFrame  # `df` and `vif` by term, as car's generalised VIF
    variables: pd.Series  # see `variable_inflation`
    verdict: str


def conditioning(fitted: Fitted) -> Conditions:
    solution = _least_squares(fitted)
    basis, reduced = solution.basis, solution.require_inference("condition numbers").reduced
    by_row = transposed(in_unmixed(basis), basis.size)
    scaled, powers = scaled_rows(by_row, basis.size)
    unmixed = unmixed_triangle(solution)
    design = unmixed @ dense(scaled, basis.size).T
    rows, inverse_powers = basis.rounded_map
    inverse = (rows @ reduced.pseudoinverse).T
    lengths = np.linalg.norm(design, axis=0)
    both = powers + inverse_powers
    terms = _term_inflation(solution, design, inverse, both)
    by_variable = variable_inflation(solution, unmixed)
    return Conditions(
        raw=_exp2(_log_norm(design, powers) + _log_norm(inverse, inverse_powers)),
        unit_column=_exp2(_log_norm(design / lengths) + _log_norm(inverse * lengths, both)),
        working=float(reduced.ols.condition_number),
        rank=basis.size,
        terms=terms,
        variables=by_variable,
        verdict=_verdict(terms["vif"], by_variable),
    )


def _verdict(by_term: pd.Series, by_variable: pd.Series) -> str:
    if real := describe_collinear(by_variable):
        return "The collinearity is real: " + real[0] + " " + real[1]
    if (by_term > HIGH_VIF).any():
        return (
            "The collinearity is harmless: it lies among powers and products of the same "
            "variables, not between variables. The fit avoids it in its working basis, so nothing "
            "needs centring. Judge the powers "
            + or_in_words("with anova()", "together")
            + ", not one by one."
        )
    return f"There is no collinearity to speak of: every VIF is below {HIGH_VIF:.0f}."


def _least_squares(fitted: Fitted) -> Solution:
    """Conditioning belongs to the design, so a penalised fit reports that of least squares."""
    if fitted.solution.inference is not None:
        return fitted.solution
    fitted.rows("conditioning() of a fit with method=")
    assert fitted.design is not None
    try:
        return least_squares(fitted.design)
    except DataError as error:
        raise ModelError(
            "The design is singular, so its condition numbers are infinite and only the penalty "
            f"settles the coefficients. Without it: {error}"
        ) from error


def _term_inflation(
    solution: Solution, design: np.ndarray, inverse: np.ndarray, powers: np.ndarray
) -> pd.DataFrame:
    """Fox and Monette's GVIF is the product of a term's volumes in the design and its inverse."""
    members: dict[str, list[int]] = {}
    for j, column in enumerate(solution.spec.columns[: solution.spec.reported.stop]):
        members.setdefault(column.term, []).append(j)
    first = int(solution.basis.layout.has_constant)
    table = {}
    for term, own in members.items():
        # The term that holds the constant has nothing to be centred on.
        if first and solution.basis.layout.inverse[0].keys() <= set(own):
            continue
        volume = _log_volume(design[first:, own]) + _log_volume(inverse[first:, own])
        table[term] = (len(own), _exp2(2 * (volume + powers[own].sum())))
    index = pd.Index(list(table), name="term")
    return pd.DataFrame(list(table.values()), index, ["df", "vif"])


def _log_volume(columns: np.ndarray) -> float:
    return float(np.log2(np.abs(np.diagonal(np.linalg.qr(columns, mode="r")))).sum())


def _log_norm(columns: np.ndarray, powers: np.ndarray | int = 0) -> float:
    """Return log2 of the spectral norm of `columns * 2**powers`, which may pass the doubles."""
    top = int(np.max(np.frexp(np.abs(columns).max(axis=0))[1] + powers))
    scaled = np.ldexp(columns, powers - top)
    if len(scaled) <= _FEW_COLUMNS:
        return math.log2(np.linalg.norm(scaled, 2)) + top
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=len(scaled))
    return math.log2(svds(scaled, k=1, v0=start, return_singular_vectors=False)[0]) + top


def _exp2(exponent: float) -> float:
    return float(2.0**exponent) if exponent < 1024 else math.inf
