"""A large table is summed only for the products that differ, and must lose nothing by it."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.solve import repeats

SHAPES = {
    "years": lambda random, size: random.integers(1950, 2025, size),
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.lognormal(0, 0.7, size),
    "tiny": lambda random, size: 1e-25 * random.uniform(1, 2, size),
    "outlier": lambda random, size: np.vstack(
        [random.random((size[0] - 1, size[1])), [1e4] * size[1]]
    ),
    "correlated": lambda random, size: (
        random.normal(size=(size[0], 1)) + 0.05 * random.random(size)
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("count", "degree", "copies"), [(1, 5, 2000), (3, 3, 200), (6, 3, 60)])
def test_copies_of_a_small_table_give_its_fit(shape, count, degree, copies, monkeypatch):
    random, names = np.random.default_rng(count), [*"abcdef"][:count]
    small = pd.DataFrame(SHAPES[shape](random, (300, count)), columns=names)
    small["y"] = 50 * np.sin(small.a.rank() / 100) + random.normal(size=300)
    small["w"] = random.uniform(0.1, 10, 300)
    terms = [p for k in range(1, degree + 1) for p in combinations_with_replacement(names, k)]
    formula = "y ~ " + " + ".join(random.permutation([f"I({'*'.join(p)})" for p in terms]))
    # So few rows are summed in full, which the other tests here hold to exact arithmetic.
    right = ps.fit(formula, small, weights="w")

    used, gram = [], repeats.Repeats.gram
    monkeypatch.setattr(repeats.Repeats, "gram", lambda *given: used.append(1) or gram(*given))
    large = ps.fit(formula, pd.concat([small] * copies), weights="w")
    assert used or shape in ("outlier", "skewed")
    assert (
        abs(large.params - right.params) <= 1e-10 * np.maximum(abs(right.params), 0.01 * large.bse)
    ).all()
    shrunk = np.sqrt(right.df_resid / large.df_resid)
    np.testing.assert_allclose(large.bse, right.bse * shrunk, rtol=1e-11)
    assert large.ssr == pytest.approx(copies * right.ssr, rel=1e-11)
