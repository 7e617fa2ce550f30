"""SymPy builds the terms and patsy the design matrix: disturb either, and the result changes."""

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from sympy.polys.rings import PolyElement

import polysym as ps


@pytest.mark.parametrize(
    ("operation", "right", "degree", "label"),
    [
        ("__pow__", "u + u**2", None, "I(u ** 2)"),
        ("__pow__", "poly(u, 2)", None, "I(u ** 2)"),
        ("__pow__", "u", 2, "I(u ** 2)"),
        ("__mul__", "u + v + u:v", None, "u:v"),
    ],
)
def test_sympy_multiplies_out_the_terms(monkeypatch, operation, right, degree, label):
    u, v = [1, 2, 3, 4, 5, 6], [3, 1, 4, 1, 5, 9]
    y = [8 * a * (b if "v" in right else a) for a, b in zip(u, v, strict=True)]
    real = getattr(PolyElement, operation)
    monkeypatch.setattr(PolyElement, operation, lambda a, b: real(a, b).mul_ground(2))
    # A formula is expanded once, so each response has a name that no other test uses.
    fit = ps.fit(f"disturbed ~ {right}", {"u": u, "v": v, "disturbed": y}, degree=degree)
    assert_allclose(fit.params[label], 2 if "v" in right else 4)  # doubled for each operation


def test_sympy_lists_the_terms(monkeypatch):
    real = PolyElement.monoms
    monkeypatch.setattr(PolyElement, "monoms", lambda polynomial: real(polynomial)[1:])
    data = {"first": [1, 2, 4], "second": [3, 5, 6]}
    matrix = ps.design_matrix("poly(first, second, degree=2)", data)
    assert list(matrix)[3:] == ["first:second", "I(second ** 2)"]


def test_patsy_builds_the_design_matrix(monkeypatch):
    real = patsy.build_design_matrices
    monkeypatch.setattr(patsy, "build_design_matrices", lambda *given: [3 * real(*given)[0]])
    assert_allclose(ps.design_matrix("x + x**2", {"x": [1, 2]}), [[3, 3, 3], [3, 6, 12]])


@pytest.mark.parametrize(
    "formula",
    [
        "1",
        "x + I(x**2) + g",
        "0 + g:x + C(k, Sum) * np.log(x)",
        "g:bs(x, df=4, lower_bound=-9, upper_bound=9) + center(a):C(k > 2)",
        "g:C(k)",
    ],
)
def test_design_info_is_patsys_own_and_builds_new_rows(mixed, formula):
    ours, theirs = ps.design_matrix(formula, mixed), patsy.dmatrix(formula, mixed)
    assert ours.design_info.term_name_slices == theirs.design_info.term_name_slices
    new = mixed[7:2:-1].assign(x=[1, np.nan, 2, 3, 2.5])
    found, wanted = (
        patsy.build_design_matrices([matrix.design_info], new, return_type="dataframe")[0]
        for matrix in (ours, theirs)
    )
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-12, atol=1e-14)


def test_design_info_replays_dates_powers_and_empty_cells():
    data = pd.DataFrame({"g": list("aabbcc"), "h": list("pqpqpp"), "Intercept": range(6)})
    data["day"] = pd.date_range("2024-03-01", periods=6)
    matrix = ps.design_matrix("g * h + day + day^2 + Intercept", data)
    assert "g[T.c]:h[T.q]" not in matrix
    (found,) = patsy.build_design_matrices([matrix.design_info], data[3:4])
    assert_allclose(found, [[1, 1, 0, 1, 1, 3, 9, 3]])
    with pytest.raises(ps.DataError, match="No fitted row has"):
        patsy.build_design_matrices([matrix.design_info], data[5:].assign(h="q"))
