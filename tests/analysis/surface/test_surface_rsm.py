"""Agreement with R's rsm 2.10.6, whose answers rsm.R wrote to rsm.json."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps

HERE = Path(__file__).parent
RSM = json.loads((HERE / "rsm.json").read_text())
CHEM = {"Time": (85, 5), "Temp": (175, 5)}
HELI = {"A": (12.4, 0.6), "R": (2.52, 0.26), "W": (1.25, 0.25), "L": (2, 0.5)}
MODELS = {
    "chem": ("ChemReact", "Yield ~ Block + poly(Time, Temp, degree=2)", CHEM),
    "heli": ("heli", "ave ~ C(block) + poly(A, R, W, L, degree=2)", HELI),
    "spread": ("heli", "logSD ~ C(block) + poly(A, R, W, L, degree=2)", HELI),
}


def surface_of(case):
    file, formula, coding = MODELS[case]
    return ps.fit(formula, pd.read_csv(HERE.parents[1] / "data" / f"{file}.csv")).surface(
        coding=coding
    )


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    return surface_of(request.param), RSM[request.param]


def test_chemical_yield():
    surface = surface_of("chem")
    assert surface.kind == "maximum"
    assert surface.stationary_point()["estimate"].round(5).tolist() == [86.86148, 176.6719]
    assert surface.canonical()["estimate"].round(7).tolist() == [-0.9233027, -1.3186949]
    assert surface.anova().loc["Lack of fit", ["F", "p_value"]].round(4).tolist() == [
        0.5307,
        0.6851,
    ]
    best = surface.optimum()
    assert [round(best[name], 5) for name in CHEM] == [86.86148, 176.6719]
    assert not best["on_boundary"]
    assert "a maximum" in repr(surface)
    assert "Block = B1" in repr(surface)


def test_stationary_point(case):
    surface, r = case
    point, steps = surface.stationary_point(), [step for _, step in surface.coding.values()]
    assert_allclose(point["estimate"], r["natural"], rtol=1e-10)
    assert_allclose(point["coded"], r["coded"], rtol=1e-10)
    assert_allclose(point["std_error"] / steps, r["coded_std_error"], rtol=1e-6)


def test_canonical(case):
    surface, r = case
    table = surface.canonical()
    assert_allclose(table["estimate"], r["eigenvalues"], rtol=1e-10)
    cosines = (table[surface.variables].to_numpy() * r["axes"]).sum(axis=1)
    assert_allclose(np.abs(cosines), 1, rtol=1e-12)


def test_coded_coefficients(case):
    surface, r = case
    assert_allclose(surface.coefficients().iloc[:, :4], r["coefficients"], rtol=1e-8, atol=1e-10)


def test_anova(case):
    surface, r = case
    table = surface.anova()
    assert list(table.index[1:4]) == ["First order", "Interaction", "Pure quadratic"]
    assert_allclose(table, np.array(r["anova"], dtype=float), rtol=1e-8)


def test_steepest_path(case):
    surface, r = case
    distances = np.array([0.5, 1, 2, 3])
    path = surface.to_coded(surface.steepest_path(distances)).to_numpy()
    # rsm rounds to three decimals, and its root search stops at about the same size.
    assert_allclose(path, r["path"], atol=2e-3)
    # So check to 1e-6 against its coefficients: the gradient must point along the radius.
    axes, count = np.array(r["axes"]), len(r["axes"])
    linear = np.array(r["coefficients"])[1 : count + 1, 0]
    gradient = linear + 2 * path @ axes.T @ np.diag(r["eigenvalues"]) @ axes
    direction = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
    direction *= np.sign((direction * path).sum(axis=1, keepdims=True))
    far = np.linalg.norm(gradient, axis=1) > 0.01  # at the summit it points nowhere
    assert_allclose((direction * distances[:, None])[far], path[far], atol=1e-6)
