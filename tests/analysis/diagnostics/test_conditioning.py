from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
from exact import ExactFit, powers, rationals
from numpy.testing import assert_allclose

import polysym as ps

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": np.arange(1991.0, 2021),
        "z": RANDOM.normal(50, 1, 30),
        "s": RANDOM.lognormal(0, 1.5, 30),
        "w": RANDOM.uniform(1, 9, 30),
        "g": list("abc") * 10,
        "y": RANDOM.normal(size=30),
    }
).assign(twin=lambda d: d.z + 1e-7 * RANDOM.normal(size=30), huge=lambda d: d.s * 1e30)
X, Z, TWIN, W = (rationals(DATA[name]) for name in ("x", "z", "twin", "w"))
ONE = X**0
CASES = {
    "y ~ poly(x, 3)": powers(DATA.x, range(4)),
    "y ~ poly(x, 7)": powers(DATA.x, range(8)),
    "y ~ poly(s, 8)": powers(DATA.s, range(9)),
    "y ~ poly(huge, 5)": powers(DATA.huge, range(6)),
    "y ~ I(x**3) + I(x**4) + z": [ONE, X**3, X**4, Z],
    "y ~ 0 + x + I(x**2)": [X, X**2],
    "y ~ I((x - 2000)**2) + x:z": [ONE, (X - 2000) ** 2, X * Z],
    "y ~ poly(z, twin, degree=2)": [ONE, Z, TWIN, Z**2, Z * TWIN, TWIN**2],
}


def exact_condition(gram):
    """Return the root of the ratio of a rational matrix's extreme eigenvalues."""
    with mpmath.workdps(500):
        matrix = [[mpmath.mpf(v.numerator) / v.denominator for v in row] for row in gram]
        values = mpmath.eigsy(mpmath.matrix(matrix), eigvals_only=True)
        return float(mpmath.sqrt(max(values) / min(values)))


@pytest.mark.parametrize("formula", CASES)
def test_against_exact_arithmetic(formula):
    found = ps.fit(formula, DATA, weights="w").conditioning()
    exact = ExactFit(CASES[formula], DATA.y, DATA.w)
    gram = exact.X.T * W @ exact.X
    with mpmath.workdps(30):
        roots = [mpmath.sqrt(mpmath.mpf(v.numerator) / v.denominator) for v in gram.diagonal()]
    lengths = np.array([Fraction(float(root)) for root in roots])
    assert_allclose(found.raw, exact_condition(gram), rtol=1e-9)
    assert_allclose(found.unit_column, exact_condition(gram / np.outer(lengths, lengths)), 1e-9)
    assert found.working < 1000
    assert found.rank == len(gram)
    centred = "0 +" not in formula
    spreads = gram.diagonal() - centred * gram[0] ** 2 / gram[0, 0]
    assert_allclose(found.vif, (spreads * exact.bread.diagonal())[centred:].astype(float), 1e-9)


def test_a_condition_number_past_the_doubles_is_infinite():
    data = {"x": np.linspace(1e40, 2e40, 40), "y": np.sin(np.arange(40))}
    found = ps.fit("y ~ x", data, degree=9).conditioning()
    assert found.raw == np.inf
    rescaled = ps.fit("y ~ x", data | {"x": data["x"] / 2.0**133}, degree=9).conditioning()
    assert_allclose(found.unit_column, rescaled.unit_column)
    assert_allclose(found.vif, rescaled.vif)


def test_a_variable_is_regressed_on_the_terms_without_it():
    data = DATA.assign(u=(DATA.x - 2005) ** 2 + 20 * DATA.y)
    found = ps.fit("y ~ poly(x, 3) + poly(u, 2) + g", data).conditioning().variable_vif
    for name, rest in [("u", "poly(x, 3) + g"), ("x", "poly(u, 2) + g")]:
        assert_allclose(found[name], 1 / (1 - ps.fit(f"{name} ~ {rest}", data).rsquared))


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [
        ("y ~ poly(x, 4)", "harmless"),
        ("y ~ x * z", "harmless"),
        ("y ~ g * poly(x, 2)", "harmless"),
        ("y ~ x + np.log(x)", "harmless"),
        ("y ~ poly(x, 2) + z + twin", "is real: '(z|twin)' and '(z|twin)' are"),
        ("y ~ x + z + g", "no collinearity"),
        ("y ~ 0 + g + x", "no collinearity"),
        ("y ~ 1", "no collinearity"),
    ],
)
def test_verdict(formula, verdict):
    found = ps.fit(formula, DATA).conditioning()
    assert pd.Series([found.verdict]).str.count(verdict).item() == 1
    assert "Working basis" in str(found)


def test_loaded_and_penalised_fits_describe_the_same_design(tmp_path):
    fit = ps.fit("y ~ I(x**2) + z + twin", DATA)
    fit.save(tmp_path / "fit.json")
    ridge = ps.fit(fit.formula, DATA, method=ps.Ridge(1.0))
    assert str(ps.load(tmp_path / "fit.json").conditioning()) == str(fit.conditioning())
    assert str(ridge.conditioning()) == str(fit.conditioning())
    with pytest.raises(ps.ModelError, match="singular"):
        ps.fit("y ~ x", DATA[:4], degree=6, method=ps.Ridge(1.0)).conditioning()


@pytest.mark.parametrize(
    "formula", ["y ~ poly(a, b, c, d, degree=5)", "y ~ 0 + C(g)", "y ~ C(g) + a"]
)
def test_many_terms_against_a_full_svd(formula):
    # Equal groups give equal singular values, on which an iteration could stall.
    values = np.random.default_rng(0).uniform(-1, 1, (600, 5))
    data = pd.DataFrame(values, columns=list("abcdy")).assign(g=np.arange(600) % 120)
    found, design = ps.fit(formula, data).conditioning(), ps.design_matrix(formula, data).to_numpy()
    assert_allclose(found.raw, np.linalg.cond(design), rtol=1e-12)
    unit = design / np.linalg.norm(design, axis=0)
    assert_allclose(found.unit_column, np.linalg.cond(unit), rtol=1e-12)
