"""F-tests between separate fits, once they are shown to be comparable."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from polysym.design.rows import Block
from polysym.errors import ModelError, listing
from polysym.inference.anova import NESTED_COLUMNS
from polysym.inference.linear import f_test, variance_ratio
from polysym.inference.sandwich import orthonormal_rows
from polysym.solve.constant import CONSTANT_WITHIN, constant_axis
from polysym.solve.reduction import pieces
from polysym.solve.solution import Solution

Fitted = tuple[Solution, Block, pd.Index]

_NESTED_WITHIN = 1e-9  # of a unit column: above the basis's rounding, below any real difference


def compare(fits: Sequence[Fitted]) -> pd.DataFrame:
    """Test each model against the next smaller, as R's `anova` and `waldtest` do."""
    ordered = sorted(fits, key=lambda fit: fit[0].basis.size)
    smallest, largest = ordered[0][0], ordered[-1][0]
    table = [(smallest.df_resid, smallest.ssr, np.nan, np.nan, np.nan, np.nan)]
    for before, after in pairwise(ordered):
        _check_same_problem(before, after)
        small, large = before[0], after[0]
        added = _added_directions(before, after)
        df, sum_sq = len(added), max(small.ssr - large.ssr, 0.0)
        uncertainty = large.inference("ANOVA")
        if uncertainty.cov is None and not large.is_rounding(large.ssr):
            test = variance_ratio(sum_sq, df, largest.scale, largest.df_resid)
        else:
            test = f_test(large, added @ uncertainty.triangle)
        table.append((large.df_resid, large.ssr, df, sum_sq, test.F, test.p_value))
    index = pd.Index([solution.spec.title for solution, _, _ in ordered], name="model")
    return pd.DataFrame(table, index=index, columns=NESTED_COLUMNS)


def _check_same_problem(first: Fitted, second: Fitted) -> None:
    (a, block_a, index_a), (b, block_b, index_b) = first, second
    both = f"{a.spec.title!r} and {b.spec.title!r}"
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
    for name in ("weights", "clusters"):
        if not np.array_equal(getattr(block_a, name), getattr(block_b, name)):
            option = "weights" if name == "weights" else "cov"
            raise ModelError(f"{both} have different {name}. Refit both with the same {option}=.")
    cov_a, cov_b = (s.inference("ANOVA").cov for s in (a, b))
    if cov_a != cov_b and block_a.clusters is None:
        raise ModelError(f"{both} have cov={cov_a!r} and {cov_b!r}. Refit both with the same cov=.")


def _added_directions(before: Fitted, after: Fitted) -> np.ndarray:
    """Return, in the larger model's orthonormal basis, what it spans and the smaller does not."""
    small, large = before[0], after[0]
    width = len(small.basis.layout.products) + len(large.basis.layout.products)

    def columns() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for inner, outer in zip(pieces(before[1], width), pieces(after[1], width), strict=True):
            yield (
                orthonormal_rows(small, small.basis.size, inner)[0],
                orthonormal_rows(large, large.basis.size, outer)[0],
            )

    shadow = sum(inner @ outer.T for inner, outer in columns())
    left_out = sum(((inner - shadow @ outer) ** 2).sum(axis=1) for inner, outer in columns())
    within = _NESTED_WITHIN if large.implicit_constant is None else CONSTANT_WITHIN
    if np.sqrt(np.max(left_out)) > within:
        extra = [label for label in small.spec.labels if label not in large.spec.labels]
        cure = f"Add {listing(extra)} to the second" if extra else "Fit both to the same table"
        raise ModelError(
            f"{small.spec.title!r} is not nested in {large.spec.title!r}: the second cannot "
            f"reproduce every curve of the first. {cure}, or compare them by aic or on "
            "held-out rows."
        )
    added = np.linalg.svd(shadow)[2][small.basis.size :]
    if small.has_constant and (axis := constant_axis(large, large.basis.size)) is not None:
        added -= np.outer(added @ axis, axis)  # rounding would let a large mean leak into the test
    return added
