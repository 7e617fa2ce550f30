"""SymPy builds the terms and patsy the design matrix: disturb either, and the result changes."""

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
