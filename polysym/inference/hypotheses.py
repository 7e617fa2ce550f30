"""Tests of linear hypotheses on the user's coefficients.

In calendar years the user's coefficients are almost the same function of the working ones, so
their rows of the map are parallel to many digits. They are separated exactly before rounding.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import linalg

from polysym.algebra.elimination import (
    Echelon,
    Vector,
    combination,
    dense,
    transposed,
    widened,
)
from polysym.algebra.wide import rounded
from polysym.design.rows import Rows
from polysym.errors import ModelError, OptionError
from polysym.formula.hypothesis import read_hypothesis
from polysym.inference.constant import constant_in_columns
from polysym.inference.linear import FTest, f_test, sparse_product
from polysym.inference.nested import AFTER_SEARCH, deviance_test, within
from polysym.inference.solution import Solution

# Multiples of the user's coefficients. An entry one past the last is the value of their sum.
LinearConstraint = Vector


class Tester:
    """Tests many hypotheses on one fit: Wald's tests or, given the `data`, by any deviance."""

    def __init__(self, solution: Solution, data: Callable[[], Rows] | None = None) -> None:
        self.solution = solution
        refits = solution.deviance is not None and not solution.cov.robust
        self.data = data() if data and refits else None
        self.inference = solution.require_inference("F-tests")
        size = solution.basis.size
        # The last row passes a constraint's value through.
        self.rows = [*transposed(solution.basis.exact_map, size), {size: Fraction(1)}]
        self.imposed = size - solution.rank  # how many of an elimination's vectors are equalities
        self.constant = constant_in_columns(solution)

    def sparing_constant(self, constraints: list[LinearConstraint]) -> list[LinearConstraint]:
        """If the constrained columns hold the model's constant, test only that they vary."""
        if not self.constant.keys() <= {j for row in constraints for j in row}:
            return constraints
        values = [
            sum((v * self.constant.get(j, 0) for j, v in row.items()), Fraction(0))
            for row in constraints
        ]
        if not any(values):
            return constraints
        pivot = max(range(len(values)), key=lambda k: abs(values[k]))
        return [
            combination(constraints, [(k, Fraction(1)), (pivot, -value / values[pivot])])
            for k, value in enumerate(values)
            if k != pivot
        ]

    def test(
        self,
        constraints: Iterable[LinearConstraint],
        given: Iterable[LinearConstraint] = (),
        car: bool = False,
    ) -> tuple[FTest, float]:
        """Test constraints in the model where `given` hold. Also return their sum of squares.

        With `car`, a robust test takes off what the given constraints' estimates predict of these,
        as R's car does. That needs a covariance resting on many independent units.
        """
        echelon, constraints, given = self.solution.echelon(), list(constraints), list(given)
        self._add(echelon, given)
        held = len(echelon.vectors) - self.imposed
        if not self._add(echelon, constraints) or held + self.imposed == len(echelon.vectors):
            return FTest(np.nan, 0, self.inference.df, np.nan), 0.0
        rows = self.orthonormal(echelon.vectors)[self.imposed :]
        if self.undoes_search([*constraints, *given]):
            return FTest(np.nan, len(rows) - held, self.inference.df, np.nan), np.nan
        if self.data:
            inverse = self.inference.inverse
            free = linalg.qr((rows[:, :-1] @ inverse).T)[0]
            spans = (inverse @ free[:, k:] for k in (len(rows), held))
            models = [within(self.solution, self.data, span) for span in spans]
            return deviance_test(self.solution, len(rows) - held, *models)
        gaps = rows[held:] @ np.append(self.solution.coefficients.high, -1.0)
        if held and car and self.inference.variance:
            spread = sparse_product(rows[:, :-1], self.inference.root)
            if np.linalg.matrix_rank(spread, tol=1e-6 * np.abs(spread).max()) < len(rows):
                return FTest(np.nan, len(gaps), self.inference.df, np.nan), float(gaps @ gaps)
            rows[held:] -= (
                np.linalg.lstsq(spread[:held].T, spread[held:].T, rcond=None)[0].T @ rows[:held]
            )
            rows[held:] = self._separating(rows[held:]) @ rows[held:]
        return f_test(self.solution, rows[held:, :-1], rows[held:, -1]), float(gaps @ gaps)

    def imposing(self, constraints: Iterable[LinearConstraint]) -> Echelon | None:
        """Return them in the working coefficients, with the fit's own; None if they conflict."""
        echelon = self.solution.echelon()
        for row in constraints:
            echelon.add(combination(self.rows, row.items()))
        return None if self.solution.basis.size in echelon.pivots else echelon

    def undoes_search(self, constraints: list[LinearConstraint]) -> bool:
        """Whether they remove an estimated break or power, which then has no true value."""
        spec, echelon = self.solution.spec, Echelon(lambda index, _: -index)
        for row in constraints if spec.searched else ():
            echelon.add(dict(row))
        return any(
            not any(echelon.reduce({spec.labels.index(label): Fraction(1)}) for label in own)
            for own in filter(None, (each.labels for each in spec.searched))
        )

    def axes(self, order: Sequence[int]) -> np.ndarray:
        """Return orthonormal axes whose leading ones span the user's columns in this order."""
        return self.chain([zeros(reversed(order))])[0]

    def chain(
        self, steps: Sequence[list[LinearConstraint]]
    ) -> tuple[np.ndarray, list[int], np.ndarray]:
        """Return the axes, sizes and effects of models that lift each step's constraints in turn.

        The chain begins after the last step that the fit's equalities rule out.
        """
        echelon, size = self.solution.echelon(), self.solution.basis.size
        sizes, possible = [self.solution.rank], True
        for step in reversed(steps):
            possible = possible and self._add(echelon, step)
            sizes.insert(0, size - len(echelon.vectors) if possible else sizes[0])
        if len(echelon.vectors) < size:
            self._add(echelon, zeros(range(size)))
        rows = self.orthonormal(echelon.vectors)[self.imposed :][::-1]
        effects = rows @ np.append(self.solution.coefficients.high, -1.0)
        return rows[:, :-1] @ self.inference.inverse, sizes, effects

    def _add(self, echelon: Echelon, constraints: Iterable[LinearConstraint]) -> bool:
        """Impose the constraints whose sums are still free. Return whether they all could be."""
        rows, value = (
            [combination(self.rows, row.items()) for row in constraints],
            len(self.rows) - 1,
        )
        if self.imposed:
            rows = [row for row in rows if echelon.reduce(row).keys() - {value}]
        possible = True
        for left in map(echelon.reduce, rows):
            if left.keys() == {value}:
                possible = False
            else:
                echelon.add(left)
        return possible

    def orthonormal(self, vectors: list[Vector]) -> np.ndarray:
        """Round exact rows, with their values last, making each orthogonal to the earlier ones."""
        mixing = self.solution.basis.mixing
        precise = mixing is not None and self.solution.basis.precise
        rows: Any = (widened if precise else dense)(vectors, len(self.rows)).T
        if mixing is not None:
            rows[:, :-1] = sparse_product(rows[:, :-1], mixing if precise else mixing.high)
        for _ in range(3):  # mixing can bring the rows together again, by up to 21 digits
            change = self._separating(rounded(rows))
            if not precise or np.linalg.cond(change) < 2:
                return change @ rounded(rows)
            rows = change @ rows
        return rows.high

    def _separating(self, rows: np.ndarray) -> np.ndarray:
        """Return the lower triangle that makes rows orthonormal in the metric of the data."""
        triangle = np.linalg.qr(sparse_product(rows[:, :-1], self.inference.inverse).T, mode="r")
        return np.linalg.inv(triangle).T


def written_test(solution: Solution, hypothesis: str | Sequence[str]) -> FTest:
    rows = read_hypothesis(solution.spec, hypothesis)
    constraints = [{j: amount for j, amount in enumerate(row) if amount} for row in rows]
    if (tester := Tester(solution)).imposing(constraints) is None:
        if solution.equalities:
            raise OptionError(
                "The hypothesis contradicts itself or the fit's constraints. To test one of those, "
                "fit without it."
            )
        raise OptionError("The hypothesis contradicts itself. Remove one of its equations.")
    if tester.undoes_search(constraints):
        raise ModelError(AFTER_SEARCH)
    return tester.test(constraints)[0]


def zeros(columns: Iterable[int]) -> list[LinearConstraint]:
    """Return the constraints that these columns have no part in the model."""
    return [{int(j): Fraction(1)} for j in columns]
