"""Least squares with absorbed effects, as `feols` in R's fixest.

The effects are taken off the response and off each working column, all but their means. What is
left has the slopes and the residuals of the model with a column for every level (Frisch, Waugh and
Lovell), and its constant is the average effect. statsmodels fits the factor of those columns.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from polysym.algebra.wide import Wide
from polysym.basis.working import Basis
from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError, ModelError, advice, hint
from polysym.estimators.estimator import Estimator
from polysym.estimators.least_squares import LeastSquares, with_squares
from polysym.formula import limits
from polysym.formula.spec import Spec
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Inference, Solution
from polysym.solve.absorption import Absorbed, Absorber, is_nested, total_effect
from polysym.solve.ols import ReducedRows
from polysym.solve.within import within_factor

_VAST = 1e9  # times the response's range: such effects leave predictions about 7 digits


@dataclass(frozen=True, repr=False)
class Within(LeastSquares):
    """What least squares becomes for a formula such as `y ~ x | firm + year`."""

    refusal = (
        "its absorbed effects have no columns or standard errors of their own. Use predict(), "
        "or curve() for intervals at the average effect. An effect with at most "
        f"{limits.LEVELS:,} levels can instead be a term, as in C(year)."
    )
    criteria = ("aic", "bic", "F")  # type: ignore[assignment]
    scores_each_row = False
    sandwich = "HC1"  # HC3 needs leverage
    validate = Estimator.validate  # each fold has its own effects, so no sums can be shared

    def __repr__(self) -> str:
        return "absorbed effects"

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        if cov.needs_leverage:
            name = design.spec.absorbed[0].name
            clustered = hint("cluster", name, f"cov=ps.Cluster({name!r})")
            raise ModelError(
                f"{cov!r} errors need each row's leverage, which absorbed effects do not give. "
                + advice("Use {}, or {}.", hint("cov", self.sandwich), clustered)
            )
        return with_covariance(_within(design), design.rows, cov)

    def held_out_loss(
        self, solution: Solution, largest: Solution, training: Design, rows: Rows
    ) -> np.ndarray:
        return _held_out_loss(solution, training, rows)


def _within(design: Design) -> Solution:
    block, sizes = _whole(design.rows), [len(c.levels or ()) for c in design.spec.absorbed]
    absorber = Absorber(block.absorbed, sizes, block.weights)
    counts = [np.count_nonzero(totals) - 1 for totals in absorber.totals]
    df_resid = block.size - len(design.spec.columns) - sum(counts)
    if df_resid < 1:
        raise DataError(
            f"With its absorbed effects the model has {block.size - df_resid:,} coefficients, but "
            f"there are only {block.size:,} rows. Use fewer terms or effects, or add rows."
        )
    found = within_factor(design, block, absorber)
    basis, factor = found.basis, found.factor
    reduced = ReducedRows(factor[:-1, :-1], factor[:, -1])
    fitted = reduced.ols.params / reduced.norms
    coefficients = Wide(fitted) + np.eye(1, basis.size)[0] * found.swept.offset
    swept, amounts = found.swept.less(fitted), basis.on_products(coefficients).high
    values = tuple(
        own[-1] - sum(amounts[i] * effects[k] for i, effects in found.skipped.items())
        for k, own in enumerate(swept.effects)
    )
    if found.skipped and max(map(np.ptp, values)) > _VAST * np.ptp(design.survey.response_range):
        raise DataError(
            "The effects absorb a lower term that the model lacks, and so far from zero they would "
            "have to cancel more digits than predictions can spare. Measure from a value among the "
            "data, as in d:poly(year - 2000, 4), which fits the same values."
        )
    nested = [
        any(is_nested(codes, size, clusters) for clusters in block.clusterings)
        for codes, size in zip(block.absorbed, sizes, strict=True)
    ]
    absorbed = Absorbed(
        values,
        float(factor[1:, -1] @ factor[1:, -1]),
        int(sum(counts)),
        int(np.dot(counts, nested)),
        found.marks,
        swept,
    )
    solution = Solution(
        replace(design.spec, unsettled=_unsettled(design.spec, basis, found.skipped)),
        design.survey,
        basis,
        coefficients,
        basis.on_columns(coefficients),
        basis.precise,
        float(absorber.totals[0].sum()),
        df_resid=int(df_resid),
        scale=np.nan,
        squares=None,
        inference=Inference(reduced, np.nan, 0),
        method=Within(),
        absorbed=absorbed,
    )
    ssr = float(factor[-1, -1] ** 2)
    return with_squares(solution, ssr, max(found.tss - ssr, 0.0))


def _unsettled(spec: Spec, basis: Basis, absorbed: Iterable[int]) -> tuple[str, ...]:
    """Name the variables of the products that the effects absorb."""
    read = (spec.variables_in_product(*basis.layout.products[k]) for k in absorbed)
    return tuple(dict.fromkeys(name for names in read for name in names))


def _whole(rows: Rows) -> Block:
    return rows.gather("A fit with absorbed effects")[0]


def _held_out_loss(solution: Solution, training: Design, rows: Rows) -> np.ndarray:
    """Return the loss on rows that were not fitted, their weight and their number.

    An effect that is new in most of them, as a firm's is when whole firms are held out, is fitted
    to them, and they count for as many fewer. Other rows with an unknown effect are left out.
    """
    assert solution.absorbed is not None
    block, sizes = _whole(rows), [len(values) for values in solution.absorbed.values]
    known = zip(_whole(training.rows).absorbed, sizes, block.absorbed, strict=True)
    seen = [np.bincount(fitted, minlength=size)[codes] > 0 for fitted, size, codes in known]
    new = [k for k, own in enumerate(seen) if own.mean() < 0.5]
    others = [own for k, own in enumerate(seen) if k not in new]
    usable = np.ones(block.size, bool) if new else solution.absorbed.determined(block)
    block = block.take(np.flatnonzero(np.all([usable, *others], axis=0)))
    if not block.size:
        return np.zeros(3)
    residuals = solution.residuals(replace(block, absorbed=()))
    residuals -= total_effect(solution.absorbed.values, block.absorbed)
    weights, count = block.weights_or_ones, block.size
    if new:
        codes, sizes = [block.absorbed[k] for k in new], [sizes[k] for k in new]
        absorber, weighted = Absorber(codes, sizes, weights), weights * residuals
        sums = [np.bincount(c, weighted, size)[None] for c, size in zip(codes, sizes, strict=True)]
        effects, _ = absorber.solve(sums, np.sqrt([weighted @ residuals]))
        residuals -= total_effect(effects, codes)[0]
        count -= int(max(map(np.count_nonzero, absorber.totals)))
    return np.array([weights @ residuals**2, weights.mean() * count, count])
