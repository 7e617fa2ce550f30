"""Scoring and testing models: from the factor alone where that is exact, and else by fitting."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from polysym.analysis.selection.terms.space import Submodel, TermSpace
from polysym.errors import DataError, ModelError
from polysym.estimators.estimator import Estimator
from polysym.estimators.least_squares import with_squares
from polysym.inference.covariances import Covariance
from polysym.inference.hypotheses import Tester
from polysym.inference.linear import variance_ratio
from polysym.inference.press import predicted
from polysym.inference.solution import Solution
from polysym.inference.statistics import statistics

_MOST_DELETIONS = 5_000_000  # rows times models, in an exact search by PRESS


class Judge:
    """For least squares. A score is on the scale of a deviance, and the lowest is best."""

    most_backward = 150  # terms from which to start dropping
    passed_over = False  # whether some model had no fit, score or test

    def __init__(self, space: TermSpace, by: str) -> None:
        self.space, self.by, self.nobs = space, by, space.design.survey.nobs
        self.most_scored = np.clip(_MOST_DELETIONS // self.nobs, 128, 5000)

    def fits(self, model: Submodel) -> bool:
        return model.size < self.nobs

    def penalty(self, size: Any) -> Any:
        each = {"a": 2.0, "b": math.log(self.nobs)}.get(self.by[0], 0.0)
        if self.by not in ("aicc", "bicc"):
            return each * size
        spare = self.nobs - size - 1  # the corrections of Hurvich and Tsai, and of McQuarrie
        return np.where(spare > 0, each * size * self.nobs / np.maximum(spare, 1), np.inf)

    def bound(self, ssr: Any, size: Any) -> Any:
        """Return a score that no model beats with as many coefficients and as large an `ssr`."""
        return self.nobs * np.log(np.maximum(ssr, self.space.rounding)) + self.penalty(size)

    def shortlists(self, moves: list[Submodel]) -> list[list[Submodel]]:
        """On many rows PRESS is dear, and close to GCV. So the best few by that are tried first."""
        if self.by != "press" or self.nobs < 20 * self.space.rank:
            return [moves]
        return [sorted(moves, key=lambda m: m.ssr / (self.nobs - m.size) ** 2)[:6], moves]

    def scores(self, models: Sequence[Submodel]) -> np.ndarray:
        squares = self.space.press(models) if self.by == "press" else [m.ssr for m in models]
        scores = self.bound(squares, np.array([model.size for model in models]))
        self.passed_over |= bool(np.isnan(scores).any())
        return np.where(np.isnan(scores), np.inf, scores)

    def p_value(self, smaller: Submodel, larger: Submodel) -> float:
        before, after = (max(model.ssr, self.space.rounding) for model in (smaller, larger))
        df = self.nobs - larger.size
        return variance_ratio(before - after, larger.size - smaller.size, after / df, df).p_value

    def statistics(self, models: Sequence[Submodel], chosen: Solution) -> list[dict[str, float]]:
        tss, rows = chosen.require_least_squares("R²").tss, []
        for model, press in zip(models, self.space.press(models), strict=True):
            ssr = min(model.ssr, tss) * (model.ssr > self.space.rounding)
            own = with_squares(replace(chosen, df_resid=self.nobs - model.size), ssr, tss - ssr)
            rows.append(statistics(own) | predicted(chosen, press))
        return rows


class Refitter(Judge):
    """For any other likelihood, and for tests with robust errors."""

    def __init__(self, space: TermSpace, by: str, method: Estimator, cov: Covariance) -> None:
        super().__init__(space, by)
        self.method, self.cov, self.most_scored = method, cov, 128
        self.most_backward = Judge.most_backward if by == "p" else 20
        self._fit, self._tester = cache(self._solved), cache(self._tested)

    def _solved(self, terms: frozenset[int]) -> Solution | None:
        design = self.space.design
        columns = tuple(design.spec.columns[j] for j in self.space.columns_of(terms))
        with suppress(DataError):
            own = replace(design, spec=replace(design.spec, columns=columns))
            return self.method.solve(own, self.cov) if columns else None
        self.passed_over = True
        return None

    def _tested(self, terms: frozenset[int]) -> Tester | None:
        solution = self._fit(terms)
        return Tester(solution, lambda: self.space.design.rows) if solution else None

    def bound(self, ssr: Any, size: Any) -> Any:
        return np.full(len(size), -np.inf)

    def scores(self, models: Sequence[Submodel]) -> np.ndarray:
        found = [
            (row.get("llf", -np.inf), row.get("df_resid", 0)) for row in self.statistics(models)
        ]
        llf, df = np.transpose(found)
        return np.where(df > 0, self.penalty(self.nobs - df) - 2 * llf, np.inf)

    def p_value(self, smaller: Submodel, larger: Submodel) -> float:
        held, kept = self.space.columns_of(larger.terms), self.space.columns_of(smaller.terms)
        with suppress(ModelError):
            if tester := self._tester(larger.terms):
                dropped = [{k: Fraction(1)} for k, j in enumerate(held) if j not in kept]
                p_value = tester.test(dropped)[0].p_value
                if tester.solution.is_perfect or not math.isnan(p_value):
                    return np.nan_to_num(p_value, nan=1.0)
        self.passed_over = True
        return math.nan

    def statistics(self, models: Sequence[Submodel], chosen: Any = None) -> list[dict[str, float]]:
        return [statistics(fit) if (fit := self._fit(m.terms)) else {} for m in models]

    def fits(self, model: Submodel) -> bool:
        return bool((fit := self._fit(model.terms)) and fit.df_resid)
