"""Fitting a design under one trial form after another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from polysym.algebra.expression import Expression, Number, Spline
from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError
from polysym.estimators.estimator import Estimator
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Column, Spec
from polysym.formula.splines import Unknown
from polysym.inference.covariances import HC, Covariance
from polysym.inference.solution import Solution
from polysym.io.parts import InMemory

# What stands in the place of some atoms. None leaves out the columns that use one.
TrialAtoms = dict[int, Expression | None]


class Trial(NamedTuple):
    loss: float  # the deviance or the sum of squares; infinite if there is no such fit
    solution: Solution
    block: Block


@dataclass(frozen=True)
class Trials:
    design: Design
    method: Estimator
    cov: Covariance

    @cached_property
    def block(self) -> Block:
        return self.design.rows.gather("The search for breaks or powers")[0]

    def argument(self, unknown: Unknown) -> Expression:
        """Return a term's variable, with any constants that the rows have fixed."""
        atom = self.design.spec.atoms[self.design.unknowns[unknown][0][0]]
        return cast(Spline, atom).arguments[0]

    def spec(self, form: TrialAtoms) -> Spec:
        spec, gone = self.design.spec, [k for k, atom in form.items() if atom is None]
        atoms = dict(enumerate(spec.atoms))
        atoms |= {k: atom or Number(0.0) for k, atom in form.items()}  # the rest keep their places
        columns = tuple(column for column in spec.columns if not uses(column, gone))
        return replace(spec, atoms=tuple(atoms.values()), columns=columns)

    def bound(self, spec: Spec, held: bool = True) -> Design:
        """Give the rows another spec's atoms. They are those `held` in memory, or the source's."""
        design, change = self.design, partial(_with_atoms, self.design.spec.atoms, spec)
        block = change(self.block)
        ranges = tuple((float(values.min()), float(values.max())) for values in block.atoms)
        if not np.isfinite(ranges).all():
            raise DataError("A power of a variable is too large for double precision. Rescale it.")
        rows, survey = _held(block) if held else design.rows.map(change), design.survey
        survey, sample = replace(survey, atom_ranges=ranges), change(design.sample)
        return replace(design, spec=spec, survey=survey, rows=rows, sample=sample, unknowns={})

    def fit(self, form: TrialAtoms) -> Trial:
        design = self.bound(self.spec(form))
        solution = self.method.solve(design)
        loss = solution.squares.ssr if solution.squares else cast(float, solution.deviance)
        return Trial(loss, solution, design.rows.gather("")[0])

    def attempt(self, form: TrialAtoms) -> Trial | Any:
        """As `fit`, but a form that these rows cannot carry merely loses."""
        try:
            return self.fit(form)
        except DataError:
            return Trial(np.inf, None, None)  # type: ignore[arg-type]

    def design_effect(self, smaller: Trial, larger: Trial) -> tuple[float, float]:
        """Return how far `cov` inflates the variance of what the larger form gains, and on what df.

        Dividing by it keeps a test of deviances near its level (Rao and Scott, 1981). A search
        favours gains that rest on a few rows or clusters, so the df count only those that bear it.
        They count twice: with the effect kept above 1, once gave a level near 1% in simulations.
        """
        if not self.cov.robust:
            return 1.0, np.inf
        columns, before = smaller.solution.orthonormal_rows(smaller.block)
        after, survey = larger.solution.orthonormal_rows(larger.block)[1], self.design.survey
        gain = before - after - (columns @ (before - after)) @ columns
        gain /= np.linalg.norm(gain) or 1.0
        rows, size = _held(larger.block), larger.solution.rank
        # The search fits its few rows closely, which only HC3 makes up for.
        cov = HC("HC3") if self.cov.independent else self.cov
        spread = cov.sums(rows, partial(_scores, gain, after), size, 1, survey)
        shares = spread.cov.sums(rows, partial(_scores, gain, gain), size, 1, survey)
        variance, crowding = (np.max([own.sandwich, *own.ways]) for own in (spread, shares))
        df = np.clip(2 / (crowding or 1.0), 1, spread.df)
        return float(np.fmax(variance / (larger.solution.scale or 1.0), 1.0)), float(df)


def _scores(
    column: np.ndarray, residuals: np.ndarray, piece: Block
) -> tuple[np.ndarray, np.ndarray]:
    own = slice(piece.start, piece.start + piece.size)
    return column[None, own].copy(), residuals[own]


def _held(block: Block) -> Rows:
    return Rows(InMemory((block, pd.RangeIndex(block.size))))


def uses(column: Column, atoms: Iterable[int]) -> bool:
    return any(atom in atoms for monomial, _ in column.polynomial for atom, _ in monomial)


def charged(solution: Solution, spent: int, scaled: bool) -> Solution:
    """Take degrees of freedom off the residuals'. If `scaled`, the errors are estimated on them."""
    inference, df = solution.require_inference("errors"), solution.df_resid - spent
    if df < 1:
        raise DataError(
            f"The {solution.survey.nobs:,} rows leave no degrees of freedom to judge the search "
            "for breaks or powers. Ask for fewer, or add rows."
        )
    ratio, own = solution.df_resid / df if scaled else 1.0, min(inference.df, df)
    own = own if np.isfinite(inference.df) else inference.df
    inference = replace(inference, variance=inference.variance * ratio, df=own)
    return replace(solution, df_resid=df, scale=solution.scale * ratio, inference=inference)


def _with_atoms(before: tuple[Expression, ...], spec: Spec, block: Block) -> Block:
    known: Mapping[Expression, np.ndarray] = dict(zip(before, block.atoms, strict=True))
    values = (known[a] if a in known else evaluate(a, block.inputs, spec) for a in spec.atoms)
    return replace(block, atoms=tuple(values))
