"""How far each variable is determined by the others."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from polysym.algebra.elimination import Echelon, Vector, add_multiple, combination, dense
from polysym.algebra.expression import variables
from polysym.algebra.monomial import degree
from polysym.algebra.wide import Wide
from polysym.basis.layout import lay_out
from polysym.basis.working import Basis
from polysym.errors import named_columns
from polysym.inference.constant import centred, constant_in_columns
from polysym.inference.solution import Solution

HIGH_VIF = 10.0


def variable_inflation(solution: Solution, unmixed: np.ndarray | None = None) -> pd.Series:
    """Return 1 / (1 - R²) of each variable, regressed on the terms that do not involve it.

    Unlike a term's VIF it ignores the variable's own powers, and so where its zero lies.
    A category or a spline counts by its best explained combination of columns.
    """
    columns = unmixed_triangle(solution) if unmixed is None else unmixed
    # Centred within groups, a working column depends on the group too, and stands for no term.
    by_terms = solution.basis.layout.split or solution.implicit_constant is not None
    leftovers = _of_terms if by_terms else _of_working_columns
    found = {
        name: max(float(np.linalg.svd(left, compute_uv=False)[-1]), 1e-150) ** -2
        for name, left in leftovers(solution, columns)
    }
    return pd.Series(found, dtype=float, name="vif").rename_axis("variable")


def _of_working_columns(
    solution: Solution, columns: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each variable, and what the others leave of its own orthonormal columns."""
    basis, first = solution.basis, int(solution.basis.layout.has_constant)
    inverse = solution.require_inference("variance inflation").inverse
    duals = (inverse if basis.mixing is None else basis.mixing.high @ inverse).T
    contents = basis.restriction or [[k] for k in range(basis.size)]
    for name, alone, involved in _roles(solution, contents):
        own = np.linalg.qr(columns[first:, alone])[0]
        # What the other terms leave unexplained is spanned by the involved columns' duals.
        if involved.sum() < len(involved) / 2:
            yield name, _split(own, duals[first:, involved])[0]
        else:
            yield name, _split(own, columns[first:, first:][:, ~involved[first:]])[1]


def _of_terms(solution: Solution, columns: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the same from the user's own columns, parted exactly before they are rounded."""
    basis, first = solution.basis, int(solution.basis.layout.has_constant)
    own_columns, sizes = in_unmixed(basis), np.log2(np.linalg.norm(columns, axis=0))
    # However the terms are coded: the columns of g:x add up to x itself.
    shared, layout = lay_out(solution.spec.columns), basis.layout
    spanned = [layout.positions[shared.products[k]] for k in shared.spanned_at]
    exact = [combination(own_columns, layout.inverse[k].items()) for k in spanned]
    contents: list[Iterable[int]] = [[k] for k in spanned]
    adding_up: list[int] = []
    if solution.implicit_constant is not None:
        exact, contents = own_columns, list(layout.columns)
        adding_up = list(constant_in_columns(solution))
    elif not shared.complete:
        exact += own_columns
        contents += layout.columns
    centred_columns = centred(solution, columns)

    def centred_span(chosen: np.ndarray) -> np.ndarray:
        echelon = Echelon.by_size(sizes)
        for vector in [{0: Fraction(1)}] * first + [exact[j] for j in np.flatnonzero(chosen)]:
            echelon.add(vector)
        return centred_columns @ dense(echelon.vectors[first:], basis.size)

    for name, alone, involved in _roles(solution, contents):
        if any(name in mixture.components for mixture in solution.spec.mixtures):
            # The other components make up the rest, so their products hold this one too.
            involved |= [column.degree > 1 for column in solution.spec.columns]
        if adding_up:  # the constant stands for one of these columns: another's, if possible
            spare = min(adding_up, key=involved.__getitem__)
            alone[spare], involved[spare] = False, True
        if (own := centred_span(alone)).size:
            yield name, _split(np.linalg.qr(own)[0], centred_span(~involved))[1]


def _roles(
    solution: Solution, contents: Iterable[Iterable[int]]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Given columns by their products, flag each variable's lowest own and all that involve it."""
    spec = solution.spec
    atoms = [variables(atom) for atom in spec.atoms]
    factors = [variables(factor.expression) for factor in spec.factors]
    reads, heights = [], []
    for positions in contents:
        products = [solution.basis.layout.products[k] for k in positions]
        names = {name for levels, _ in products for i, _ in levels for name in factors[i]}
        reads.append(names | {name for _, m in products for i, _ in m for name in atoms[i]})
        heights.append(max(degree(monomial) for _, monomial in products))
    degrees = np.array(heights)
    for name in (column.name for column in spec.predictors):
        alone = np.array([names == {name} for names in reads])
        if alone.any():
            lowest = alone & (degrees == degrees[alone].min())
            yield name, lowest, np.array([name in names for names in reads])


def _split(columns: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the parts of columns inside and outside a span, each on orthonormal axes."""
    count = span.shape[1]
    parts = np.asarray(np.linalg.qr(np.hstack([span, columns]), mode="r"))[:, count:]
    return parts[:count], parts[count:]


def describe_collinear(by_variable: pd.Series) -> tuple[str, str] | None:
    """Return a sentence on the variables that the others nearly determine, and the cure."""
    high = by_variable[by_variable > HIGH_VIF].sort_values(ascending=False)
    if high.empty:
        return None
    verb, whose = ("is", "its effect") if len(high) == 1 else ("are", "their effects")
    size = f"{high.iloc[0]:,.0f}" if high.iloc[0] < 1e6 else "over a million"
    return (
        named_columns(list(high.index))
        + f" {verb} nearly determined by the other variables (variance "
        f"inflation {size}), so the data can hardly single out {whose}.",
        "Predictions within the data are sound. To read the effects, drop or combine variables, "
        "or add rows where they vary independently.",
    )


def in_unmixed(basis: Basis) -> list[Vector]:
    """Return each of the user's columns exactly, in the working columns before mixing."""
    if basis.restriction is None:
        return basis.columns_in_products
    # The restriction is in echelon form: each vector has an entry that no later one has.
    # The constant goes last, since a panel's other vectors are centred by multiples of it.
    vectors = sorted(enumerate(basis.restriction), key=lambda item: item[1].keys() == {0})
    pivots: list[int] = []
    later: set[int] = set()
    for _, vector in reversed(vectors):
        pivots.insert(0, min(vector.keys() - later))
        later.update(vector)
    columns = []
    for column in basis.columns_in_products:
        left, amounts = dict(column), dict[int, Fraction]()
        for pivot, (k, vector) in zip(pivots, vectors, strict=True):
            if pivot in left:
                amounts[k] = left[pivot] / vector[pivot]
                add_multiple(left, -amounts[k], vector)
        columns.append(amounts)
    return columns


def unmixed_triangle(solution: Solution) -> np.ndarray:
    """Return the working columns before mixing, in orthonormal coordinates."""
    triangle = solution.require_inference("variance inflation").triangle
    if (mixing := solution.basis.mixing) is None:
        return triangle
    divided = partial(solve_triangular, mixing.high, trans="T", unit_diagonal=True)
    unmixed = Wide(divided(triangle.T).T)
    for _ in range(2 if solution.basis.precise else 0):  # win back the digits that mixing cancels
        step = divided((triangle - unmixed @ mixing).high.T).T
        unmixed += step
        if (np.abs(step) <= 1e-8 * np.abs(unmixed.high).max(axis=0)).all():
            break  # the next would be its square
    return unmixed.high
