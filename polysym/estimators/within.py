"""Least squares with absorbed effects, as `feols` in R's fixest.

The effects are taken off the response and off each working column, all but their means. What is
left has the slopes and the residuals of the model with a column for every level (Frisch, Waugh and
Lovell), and its constant is the average effect. statsmodels fits the factor of those columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from polysym.algebra.wide import Wide
from polysym.basis.working import Basis
from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError, ModelError, hint, listing
from polysym.estimators.estimator import Estimator, Validation
from polysym.estimators.least_squares import LeastSquares, with_squares
from polysym.formula import limits
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Inference, Solution
from polysym.inference.statistics import statistics
from polysym.solve.absorption import Absorbed, Absorber, is_nested, total_effect
from polysym.solve.factor import Factored, factorise, response_centre
from polysym.solve.folds import Folds, HeldOut, without_fold
from polysym.solve.ols import ReducedRows
from polysym.solve.rank import involved_columns
from polysym.solve.reduction import inner_products, pieces, sweep, weighted_columns

_VANISHED = 1e-7  # of a column's norm: less than this is left of one that the effects absorb
_MAX_GRAM_LOSS = 100.0  # squared, it leaves 12 digits


@dataclass(frozen=True, repr=False)
class Within(LeastSquares):
    """What least squares becomes for a formula such as `y ~ x | firm + year`."""

    refusal = (
        "its absorbed effects have no columns or standard errors of their own. Use predict(), "
        "or curve() for intervals at the average effect. An effect with at most "
        f"{limits.LEVELS:,} levels can instead be a term, as in C(year)."
    )
    criteria = ("aic", "bic", "F")

    def __repr__(self) -> str:
        return "absorbed effects"

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        if cov.needs_leverage:
            raise ModelError(
                f"cov={cov!r} needs each row's leverage, which absorbed effects do not give. "
                f'Use cov="HC1", or cluster by {design.spec.absorbed[0].name!r}.'
            )
        return with_covariance(_within(design), design.rows, cov)

    def validate(
        self, designs: Sequence[Design], folds: Folds, test: Rows | None, largest: Solution | None
    ) -> tuple[Solution, dict[int, Validation]]:
        design = designs[-1]
        solution, sums = _within(design), np.zeros((3, folds.count))
        try:
            for fold in range(folds.count):
                training, rows = without_fold(design, folds, fold)
                sums[:, fold] = _held_out_loss(_within(training), training, rows)
            held_out = HeldOut(sums[0], sums[1], _relative_error(sums[0], sums[2]))
        except DataError:
            held_out = HeldOut(np.full(1, np.nan), np.ones(1), np.nan, np.inf)
        loss, weight, _ = _held_out_loss(solution, design, test) if test else (0, 0, 0)
        found = statistics(solution)
        fitted, tested = found["ssr"] / solution.weight_sum, loss / weight if weight else np.nan
        validation = Validation(found, fitted**0.5, held_out, None, tested**0.5)
        return solution, {len(designs) - 1: validation}


def suited(method: Estimator, design: Design) -> Estimator:
    """Return the estimator that fits a design in the way that the user asked for."""
    if not design.spec.absorbed:
        return method
    if method != LeastSquares():
        name = design.spec.absorbed[0].name
        raise ModelError(
            f"Absorbed effects are for least squares, and cannot be combined with {method!r}. "
            f"Write them as terms, as in + C({name}), or fit by least squares."
        )
    return Within()


def _within(design: Design) -> Solution:
    block, raw = _whole(design.rows), factorise(design)
    basis, offset = raw.basis, response_centre(design)
    sizes = [len(column.levels or ()) for column in design.spec.absorbed]
    absorber = Absorber(block.absorbed, sizes, block.weights)
    sums, squares = _level_sums(basis, offset, block, sizes)
    counts = [np.count_nonzero(totals) - 1 for totals in absorber.totals]
    df_resid, weight_sum = block.size - basis.size - sum(counts), float(absorber.totals[0].sum())
    if df_resid < 1:
        raise DataError(
            f"With its absorbed effects the model has {block.size - df_resid:,} coefficients, but "
            f"there are only {block.size:,} rows. Use fewer terms or effects, or add rows."
        )
    effects, marks = absorber.solve(sums, np.sqrt(squares))
    for own, totals in zip(effects, absorber.totals, strict=True):
        own -= (own @ totals / weight_sum)[:, None]

    factor = _factor(design, basis, partial(_swept_columns, basis, offset, effects))
    _refuse_absorbed(design, raw, factor)
    reduced = ReducedRows(factor[:-1, :-1], factor[:, -1])
    fitted = reduced.ols.params / reduced.norms
    coefficients = Wide(fitted) + np.eye(1, basis.size)[0] * offset
    nested = [
        any(is_nested(codes, size, clusters) for clusters in block.clusterings)
        for codes, size in zip(block.absorbed, sizes, strict=True)
    ]
    absorbed = Absorbed(
        tuple(own[-1] - fitted[1:] @ own[:-1] for own in effects),
        float(factor[1:, -1] @ factor[1:, -1]),
        int(sum(counts)),
        int(np.dot(counts, nested)),
        marks,
        tuple(own[:-1] for own in effects),
    )
    solution = Solution(
        design.spec,
        design.survey,
        basis,
        coefficients,
        basis.on_columns(coefficients),
        basis.precise,
        weight_sum,
        df_resid=int(df_resid),
        scale=np.nan,
        squares=None,
        inference=Inference(reduced, np.nan, 0),
        method=Within(),
        absorbed=absorbed,
    )
    ssr, tss = float(factor[-1, -1] ** 2), float(squares[-1] - sums[0][-1].sum() ** 2 / weight_sum)
    return with_squares(solution, ssr, max(tss - ssr, 0.0))


def _whole(rows: Rows) -> Block:
    return rows.gather("A fit with absorbed effects")[0]


def _level_sums(
    basis: Basis, offset: float, block: Block, sizes: Sequence[int]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Sum the columns after the constant, then the response, by level. Also sum their squares."""
    sums, squares = [np.zeros((basis.size, size)) for size in sizes], np.zeros(basis.size)
    for piece in pieces(block, len(basis.layout.products)):
        columns = weighted_columns(basis, offset, replace(piece, weights=None))[1:]
        weighted = columns if piece.weights is None else columns * piece.weights
        for k, column in enumerate(weighted):
            squares[k] += np.dot(column, columns[k])
            for own, codes in zip(sums, piece.absorbed, strict=True):
                np.add.at(own[k], codes, column)
    return sums, squares


def _swept_columns(
    basis: Basis, offset: float, effects: Sequence[np.ndarray], piece: Block
) -> np.ndarray:
    columns = weighted_columns(basis, offset, replace(piece, weights=None))
    columns[1:] -= total_effect(effects, piece.absorbed)
    return columns if piece.weights is None else columns * np.sqrt(piece.weights)


def _factor(design: Design, basis: Basis, columns: Callable[[Block], np.ndarray]) -> np.ndarray:
    """Return the triangular factor: from the Gram matrix or, if that loses digits, by rotations."""
    width = len(basis.layout.products)
    sums = sweep(design.rows, width, lambda piece: inner_products(columns(piece)))
    factor, failed = lapack.dpotrf(sums)
    if not failed:
        losses = np.sqrt(sums.diagonal())[:, None] * lapack.dtrtri(factor)[0]
        if np.linalg.norm(losses, axis=0).max() <= _MAX_GRAM_LOSS:
            return factor
    return sweep(design.rows, width, lambda piece: _rotated(columns(piece).T), _rotated)


def _rotated(*rows: np.ndarray) -> np.ndarray:
    factor = np.linalg.qr(np.vstack(rows), mode="r")
    return factor * np.where(factor.diagonal() < 0, -1, 1)[:, None]


def _refuse_absorbed(design: Design, raw: Factored, factor: np.ndarray) -> None:
    norms = np.linalg.norm(raw.triangle, axis=0)
    vanished = factor.diagonal()[:-1] < _VANISHED * norms
    if not vanished.any():
        return
    first, amounts = int(vanished.argmax()), np.zeros(raw.basis.size)
    amounts[:first] = np.linalg.solve(factor[:first, :first], -factor[:first, first])
    amounts[first] = 1.0
    amounts[np.abs(amounts) * norms < _VANISHED * norms[first]] = 0.0
    amounts = amounts if raw.basis.mixing is None else raw.basis.mixing.high @ amounts
    involved = involved_columns(raw.basis, raw.product_norms, amounts)
    *others, last = sorted((design.spec.columns[j] for j in involved if j), key=lambda c: c.degree)
    effects = listing([column.name for column in design.spec.absorbed])
    given = f" and by {listing([column.label for column in others], most=8)}" if others else ""
    remove = hint("term", last.term, f"Remove {last.term!r} from the formula")
    raise DataError(
        f"{last.label!r} is absorbed: on the fitted rows it is determined by the effects of "
        f"{effects}{given}, so its coefficient cannot be estimated. "
        + remove
        + ", or absorb fewer effects."
    )


def _held_out_loss(solution: Solution, training: Design, rows: Rows) -> tuple[float, float, float]:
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
        return 0.0, 0.0, 0.0
    residuals = solution.residuals(replace(block, absorbed=()))
    residuals -= total_effect(solution.absorbed.values, block.absorbed)
    weights, count = np.ones(block.size) if block.weights is None else block.weights, block.size
    if new:
        codes, sizes = [block.absorbed[k] for k in new], [sizes[k] for k in new]
        absorber, weighted = Absorber(codes, sizes, weights), weights * residuals
        sums = [np.bincount(c, weighted, size)[None] for c, size in zip(codes, sizes, strict=True)]
        effects, _ = absorber.solve(sums, np.sqrt([weighted @ residuals]))
        residuals -= total_effect(effects, codes)[0]
        count -= max(map(np.count_nonzero, absorber.totals))
    return float(weights @ residuals**2), float(weights.mean() * count), count


def _relative_error(losses: np.ndarray, counts: np.ndarray) -> float:
    """Return the standard error of the folds' total loss, as a share of it."""
    if not (losses.sum() and counts.sum()):
        return 0.0
    gaps = losses / losses.sum() - counts / counts.sum()
    return float(np.sqrt(gaps @ gaps * len(gaps) / (len(gaps) - 1)))
