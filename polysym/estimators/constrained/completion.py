"""A start for a fit that the rows alone do not determine, but its equations do.

The equations join the data as further rows. A curve that meets them leaves no residual there, so
the constrained fit and its covariance are the same, whatever weight those rows have.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from polysym.algebra.elimination import Echelon, Vector, combination, dense, transposed
from polysym.algebra.wide import Wide
from polysym.basis.layout import BasisLayout
from polysym.basis.working import product_basis, restricted
from polysym.design.rows import Design
from polysym.estimators.least_squares import LeastSquares, with_squares
from polysym.inference.solution import Inference, Solution
from polysym.solve.ols import ReducedRows
from polysym.solve.reduction import sweep, triangle_of, weighted_columns


def completed(design: Design, layout: BasisLayout, equations: list[Vector]) -> Solution | None:
    plain, sample, survey = product_basis(layout, design.sample), design.sample, design.survey
    width = len(layout.products)
    data = sweep(design.rows, width, lambda own: weighted_columns(plain, 0.0, own).T, triangle_of)
    data = triangle_of(data)
    # Some columns vanish on the rows, so their sizes are taken a little to one side.
    aside = replace(sample, atoms=tuple(x + (np.ptp(x) or x[0] or 1) / 3 for x in sample.atoms))
    basis = restricted(plain, np.abs(plain.evaluate(aside)).max(axis=1))
    sizes, size = np.abs(basis.evaluate(aside)).max(axis=1).clip(1e-300) * data[0, 0], basis.size
    exact = [*transposed(basis.exact_map, size), {size: Fraction(1)}]
    echelon = Echelon.by_size([*-np.log2(sizes), -np.inf])
    for row in equations:
        echelon.add(combination(exact, row.items()))
    added = dense(echelon.vectors, size + 1).T * np.append(sizes, 1)[[*echelon.pivots], None]
    factor = triangle_of(np.c_[basis.mixed(data[:, :-1]), data[:, -1]], added, 0 * np.eye(size + 1))
    if (factor.diagonal()[:-1] <= 1e-9 * sizes).any():
        return None
    reduced = ReducedRows(factor[:-1, :-1], factor[:, -1])
    found, ssr = Wide(reduced.inverse @ factor[:-1, -1]), factor[-1, -1] ** 2
    start = Solution(
        *(design.spec, survey, basis, found, basis.on_columns(found), False, data[0, 0] ** 2),
        *(survey.nobs - size, np.nan, None, Inference(reduced, np.nan, 0), LeastSquares()),
    )
    return with_squares(start, ssr, np.square(data[int(layout.has_constant) :, -1]).sum() - ssr)
