"""Condition numbers and variance inflation, from the triangular factor and the exact maps.

A singular value below 1e-16 of the largest cannot be computed, but the largest always can. So a
design and its inverse are each built in orthonormal coordinates, and their norms multiplied.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from polysym.algebra.elimination import Vector, add_multiple, dense, scaled_rows, transposed
from polysym.algebra.expression import variables
from polysym.algebra.monomial import degree
from polysym.algebra.wide import Wide
from polysym.analysis.fitted import Fitted
from polysym.errors import DataError, ModelError, listing
from polysym.solve.basis import Basis
from polysym.solve.least_squares import least_squares
from polysym.solve.solution import Solution

HIGH_VIF = 10.0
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
    basis, uncertainty = solution.basis, solution.inference("condition numbers")
    by_row = transposed(_in_unmixed(basis), basis.size)
    scaled, powers = scaled_rows(by_row, basis.size)
    unmixed = _unmixed_triangle(solution)
    design = unmixed @ dense(scaled, basis.size).T
    rows, inverse_powers = basis.rounded_map
    inverse = (rows @ uncertainty.inverse).T
    lengths = np.linalg.norm(design, axis=0)
    both = powers + inverse_powers
    terms = _term_inflation(solution, design, inverse, both)
    by_variable = variable_inflation(solution, unmixed)
    widths = np.linalg.norm(uncertainty.triangle, axis=0)
    return Conditions(
        raw=_exp2(_log_norm(design, powers) + _log_norm(inverse, inverse_powers)),
        unit_column=_exp2(_log_norm(design / lengths) + _log_norm(inverse * lengths, both)),
        working=_exp2(
            _log_norm(uncertainty.triangle / widths) + _log_norm(uncertainty.inverse.T * widths)
        ),
        rank=basis.size,
        terms=terms,
        variables=by_variable,
        verdict=_verdict(terms["vif"], by_variable),
    )


def variable_inflation(solution: Solution, unmixed: np.ndarray | None = None) -> pd.Series:
    """Return 1 / (1 - R²) of each variable, regressed on the terms that do not involve it.

    Unlike a term's VIF it ignores the variable's own powers, and so where its zero lies.
    A category or a spline counts by its best explained combination of columns.
    """
    basis, first = solution.basis, int(solution.basis.layout.has_constant)
    reads, degrees = _contents(solution)
    columns = _unmixed_triangle(solution) if unmixed is None else unmixed
    inverse = solution.inference("variance inflation").inverse
    duals = (inverse if basis.mixing is None else basis.mixing.high @ inverse).T
    found = {}
    for name in (column.name for column in solution.spec.predictors):
        alone = np.array([names == {name} for names in reads])
        if not alone.any():
            continue
        involved = np.array([name in names for names in reads])
        own = np.linalg.qr(columns[first:, alone & (degrees == degrees[alone].min())])[0]
        # What the other terms leave unexplained is spanned by the involved columns' duals.
        if involved.sum() < len(involved) / 2:
            left, _ = _split(own, duals[first:, involved])
        else:
            _, left = _split(own, columns[first:, first:][:, ~involved[first:]])
        found[name] = max(float(np.linalg.svd(left, compute_uv=False)[-1]), 1e-150) ** -2
    return pd.Series(found, dtype=float, name="vif").rename_axis("variable")


def describe_collinear(by_variable: pd.Series) -> tuple[str, str] | None:
    """Return a sentence on the variables that the others nearly determine, and the cure."""
    high = by_variable[by_variable > HIGH_VIF].sort_values(ascending=False)
    if high.empty:
        return None
    verb, whose = ("is", "its effect") if len(high) == 1 else ("are", "their effects")
    size = f"{high.iloc[0]:,.0f}" if high.iloc[0] < 1e6 else "over a million"
    return (
        f"{listing(list(high.index))} {verb} nearly determined by the other variables (variance "
        f"inflation {size}), so the data can hardly single out {whose}.",
        "Predictions within the data are sound. To read the effects, drop or combine variables, "
        "or add rows where they vary independently.",
    )


def _verdict(by_term: pd.Series, by_variable: pd.Series) -> str:
    if real := describe_collinear(by_variable):
        return "The collinearity is real: " + " ".join(real)
    if (by_term > HIGH_VIF).any():
        return (
            "The collinearity is harmless: it lies among powers and products of the same "
            "variables, not between variables. The fit avoids it in its working basis, so nothing "
            "needs centring. Judge the powers with anova(), not one by one."
        )
    return f"There is no collinearity to speak of: every VIF is below {HIGH_VIF:.0f}."


def _least_squares(fitted: Fitted) -> Solution:
    """Conditioning belongs to the design, so a penalised fit reports that of least squares."""
    if fitted.solution.uncertainty is not None:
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


def _in_unmixed(basis: Basis) -> list[Vector]:
    """Return each of the user's columns exactly, in the working columns before mixing."""
    if basis.restriction is None:
        return basis.columns_in_products
    # The restriction is in echelon form: each vector has an entry that no later one has.
    pivots: list[int] = []
    later: set[int] = set()
    for vector in reversed(basis.restriction):
        pivots.insert(0, min(vector.keys() - later))
        later.update(vector)
    columns = []
    for column in basis.columns_in_products:
        left, amounts = dict(column), dict[int, Fraction]()
        for k, (pivot, vector) in enumerate(zip(pivots, basis.restriction, strict=True)):
            if pivot in left:
                amounts[k] = left[pivot] / vector[pivot]
                add_multiple(left, -amounts[k], vector)
        columns.append(amounts)
    return columns


def _unmixed_triangle(solution: Solution) -> np.ndarray:
    """Return the working columns before mixing, in orthonormal coordinates."""
    triangle, mixing = solution.inference("variance inflation").triangle, solution.basis.mixing
    if mixing is None:
        return triangle
    divided = partial(solve_triangular, mixing.high, trans="T", unit_diagonal=True)
    unmixed = Wide(divided(triangle.T).T)
    for _ in range(2 if solution.basis.precise else 0):  # win back the digits that mixing cancels
        step = divided((triangle - unmixed @ mixing).high.T).T
        unmixed += step
        if (np.abs(step) <= 1e-8 * np.abs(unmixed.high).max(axis=0)).all():
            break  # the next would be its square
    return unmixed.high


def _contents(solution: Solution) -> tuple[list[set[str]], np.ndarray]:
    """Return the variables and the degree of each working column before mixing."""
    spec, basis = solution.spec, solution.basis
    atoms = [variables(atom) for atom in spec.atoms]
    factors = [variables(factor.expression) for factor in spec.factors]
    reads, degrees = [], []
    for positions in basis.restriction or [[k] for k in range(basis.size)]:
        products = [basis.layout.products[k] for k in positions]
        names = {name for levels, _ in products for i, _ in levels for name in factors[i]}
        reads.append(names | {name for _, m in products for i, _ in m for name in atoms[i]})
        degrees.append(max(degree(monomial) for _, monomial in products))
    return reads, np.array(degrees)


def _term_inflation(
    solution: Solution, design: np.ndarray, inverse: np.ndarray, powers: np.ndarray
) -> pd.DataFrame:
    """Fox and Monette's GVIF is the product of a term's volumes in the design and its inverse."""
    members: dict[str, list[int]] = {}
    for j, column in enumerate(solution.spec.columns):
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


def _split(columns: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the parts of columns inside and outside a span, each on orthonormal axes."""
    count = span.shape[1]
    parts = _triangle(np.hstack([span, columns]))[:, count:]
    return parts[:count], parts[count:]


def _triangle(columns: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_volume(columns: np.ndarray) -> float:
    return float(np.log2(np.abs(_triangle(columns).diagonal())).sum())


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
