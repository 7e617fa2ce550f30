"""F-tests between separate fits, once they are shown to be comparable."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from polysym.design.rows import Block, Rows
from polysym.errors import ModelError, listing
from polysym.inference.constant import CONSTANT_WITHIN
from polysym.inference.nested import in_own_terms, nested_tests
from polysym.inference.solution import Solution
from polysym.solve.reduction import pieces

Member = tuple[Solution, Block, pd.Index]

_NESTED_WITHIN = 1e-9  # of a unit column: above the basis's rounding, below any real difference


def compare(fits: Sequence[Member], rows: Rows) -> pd.DataFrame:
    """Test each model against the one before. The smallest comes first; `rows` are the last's."""
    axes, effects = np.eye(fits[0][0].rank), np.zeros(fits[0][0].rank)
    for before, after in pairwise(fits):
        _check_same_problem(before, after)
        shadow, gained = _projections(before, after)
        added = np.linalg.svd(shadow)[2][len(shadow) :]
        axes, effects = np.vstack([axes @ shadow, added]), np.append(effects, added @ gained)
    largest, sizes = fits[-1][0], [solution.rank for solution, _, _ in fits]
    axes = axes @ largest.equalities.free.T if largest.equalities else axes
    table = nested_tests(largest, axes, sizes, lambda: rows, largest.cov, effects)
    table = in_own_terms(largest, table)
    return table.set_axis(pd.Index([solution.spec.title for solution, _, _ in fits], name="model"))


def _check_same_problem(first: Member, second: Member) -> None:
    (a, block_a, index_a), (b, block_b, index_b) = first, second
    both = f"{a.spec.title!r} and {b.spec.title!r}"
    if {c.name for c in a.spec.absorbed} != {c.name for c in b.spec.absorbed}:
        raise ModelError(
            f"{both} absorb different effects, and ps.anova compares only their terms. Give both "
            "the same effects after |. To test an effect, write it as a term, as in C(year)."
        )
    same_values = np.array_equal(block_a.response, block_b.response)  # type: ignore[arg-type]
    if not same_values and a.spec.response != b.spec.response:
        raise ModelError(
            f"{both} have different responses, so an F-test cannot compare them. "
            "Give both the same left-hand side."
        )
    dropped_differently = a.survey.missing and b.survey.missing and not index_a.equals(index_b)
    if not same_values or dropped_differently:
        odd = index_a.symmetric_difference(index_b, sort=False)
        which = (
            f"only one of them has the rows {listing(odd)}" if len(odd) else "in values or order"
        )
        used = list(dict.fromkeys(column.name for s in (a, b) for column in s.spec.inputs))
        raise ModelError(
            f"{both} were fitted to different rows ({block_a.size:,} and {block_b.size:,}; "
            f"{which}). Refit both on their common rows, data.dropna(subset={used!r})."
        )
    stated = a.has_stated_scale
    if stated != b.has_stated_scale or (stated and _differ(block_a, block_b)):
        raise ModelError(f"{both} have different uncertainties. Refit both with the same sigma=.")
    for name in ("weights", "clusterings"):
        if not np.array_equal(getattr(block_a, name), getattr(block_b, name)):
            what, option = ("weights", "weights") if name == "weights" else ("clusters", "cov")
            raise ModelError(f"{both} have different {what}. Refit both with the same {option}=.")
    cov_a, cov_b = (s.require_inference("ANOVA").cov for s in (a, b))
    if block_a.clusters is None and cov_a != cov_b:
        raise ModelError(f"{both} have cov={cov_a!r} and {cov_b!r}. Refit both with the same cov=.")
    if a.family != b.family:
        raise ModelError(f"{both} have different families or links. Refit both with one family=.")
    if not np.all(block_a.offset(a.spec) == block_b.offset(b.spec)):
        raise ModelError(f"{both} have different offsets. Give both the same, or compare by aic.")
    if a.method != b.method and not (a.is_least_squares and b.is_least_squares):
        raise ModelError(f"{both} were fitted in different ways. Refit both with the same method=.")


def _differ(a: Block, b: Block) -> bool:
    pairs = [(a.extras.get(name), b.extras.get(name)) for name in {*a.extras, *b.extras}]
    return not all(np.array_equal(*pair) for pair in [(a.weights, b.weights), *pairs])  # type: ignore[arg-type]


def _projections(before: Member, after: Member) -> tuple[np.ndarray, np.ndarray]:
    """Return the smaller model's axes, and what the larger fits beyond it, on the larger's axes."""
    small, large = before[0], after[0]
    width = len(small.basis.layout.products) + len(large.basis.layout.products)

    def columns() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for inner, outer in zip(pieces(before[1], width), pieces(after[1], width), strict=True):
            # Spans are compared under one set of weights, and working ones differ from fit to fit.
            outer = large.with_working_weights(outer)
            own = small.orthonormal_columns(replace(inner, weights=outer.weights))
            # From the residuals, so that the rounding of a strong fit cannot leak into the test.
            gained = outer.root_weighted(small.residuals(inner) - large.residuals(outer))
            yield np.vstack([own, gained]), large.orthonormal_columns(outer)

    sums: Any = sum(np.vstack([inner, outer]) @ outer.T for inner, outer in columns())
    # The larger's axes are orthonormal only if weights alone describe its errors.
    shadow = np.linalg.solve(sums[-large.rank :], sums[: -large.rank].T).T
    left_out: Any = sum(((inner - shadow @ outer) ** 2).sum(axis=1) for inner, outer in columns())
    within = _NESTED_WITHIN if large.implicit_constant is None else CONSTANT_WITHIN
    shares = left_out / (left_out + (shadow**2).sum(axis=1) + 1e-300)
    # Equalities move a model off the origin, so the gap between the fits must be spanned too.
    apart = shares[-1] > within**2 and not large.is_rounding(left_out[-1] / 1e4)
    if (large.equalities and (apart or shares[:-1].max() > within**2)) or (
        small.equalities and apart
    ):
        raise ModelError(
            f"{small.spec.title!r} is not nested in {large.spec.title!r} under their constraints. "
            "Give the smaller model every constraint of the larger, or compare them by aic."
        )
    if shares[:-1].max() > within**2:
        extra = [label for label in small.spec.labels if label not in large.spec.labels]
        cure = f"Add {listing(extra)} to the second" if extra else "Fit both to the same table"
        raise ModelError(
            f"{small.spec.title!r} is not nested in {large.spec.title!r}: the second cannot "
            f"reproduce every curve of the first. {cure}, or compare them by aic or on "
            "held-out rows."
        )
    return shadow[:-1], shadow[-1]
