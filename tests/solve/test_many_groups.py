"""Hundreds of groups, whose columns are nearly all zeros."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from exact import ExactFit, digits, powers

import polysym as ps
from polysym.algebra import wide


@pytest.mark.parametrize("formula", ["g * poly(x, 2)", "0 + g + g:poly(x, 2)"])
def test_each_group_keeps_its_digits_with_no_dense_wide_product(formula, monkeypatch):
    def vectors_only(left, right, depth):
        assert right.high.shape[1] == 1
        return usual(left, right, depth)

    usual, rng = wide.matrix_product, np.random.default_rng(0)
    monkeypatch.setattr(wide, "matrix_product", vectors_only)
    group = np.repeat(np.arange(150), 8)
    u = rng.random(len(group))
    data = pd.DataFrame({"g": group, "x": 2 * group + u, "y": u * u + rng.normal(0, 0.1, len(u))})
    # A light reference group makes the columns dependent enough to be mixed, as 600 groups do.
    data = data.assign(g=data.g.map("g{:03}".format), w=np.where(group, 1, 2.0**-10))
    params = ps.fit(f"y ~ {formula}", data, weights="w").params

    def exact(level):
        rows = data[data.g == level]
        return ExactFit(powers(rows.x, range(3)), rows.y).params

    for level in ("g001", "g077", "g149"):
        expected = exact(level) - ("0 +" not in formula) * exact("g000")
        assert digits(params.filter(like=level), expected) > 10


def test_a_sparse_product_has_31_digits():
    rng = np.random.default_rng(1)
    left = wide.Wide(rng.normal(size=(210, 220)) * (rng.random((210, 220)) < 0.005)) * (1 / 3)
    left[0] = wide.Wide(rng.normal(size=220)) * (1 / 7)
    right = wide.Wide(rng.normal(size=(220, 3))) * (1 / 9)
    for product in (left @ right, (right.T @ left.T).T):
        for row in range(12):
            terms = list(map(Fraction.__mul__, left[row].fractions(), right[:, 1].fractions()))
            assert abs(product[row].fractions()[1] - sum(terms)) <= 1e-30 * sum(map(abs, terms))
