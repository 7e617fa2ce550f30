"""Coefficients and standard errors against exact arithmetic, on data that break other tools."""

import json
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from exact import ExactFit, digits, powers, rationals

import polysym as ps

NIST = Path(__file__).parents[3] / "shared" / "reference" / "nist"
NIST_SETS = ["norris", "pontius", "noint1", "noint2", "filip", "longley"]
NIST_SETS += [f"wampler{k}" for k in range(1, 6)]


def check(fit, exact, least=10):
    assert digits(fit.params, exact.params) >= least
    assert digits(fit.bse, exact.bse) >= least
    assert digits(fit.ssr, exact.ssr) >= least


def wavy(x, rng):
    return np.sin(3 * np.argsort(np.argsort(x)) / len(x)) + rng.normal(0, 0.1, len(x))


@pytest.mark.skipif(not NIST.exists(), reason="NIST's reference data are not beside the project")
@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_certified_values(name):
    certified = json.loads((NIST / "certified.json").read_text())[name]
    data = np.genfromtxt(NIST / f"{name}.csv", delimiter=",", names=True)
    fit = ps.fit(certified["formula"], data)
    assert digits(fit.params, certified["estimates"]) >= 13
    assert digits(fit.bse, certified["standard_errors"]) >= 12
    assert digits(fit.sigma, certified["residual_sd"]) >= 12
    assert digits(fit.rsquared, certified["r_squared"]) >= 12


def test_nile_cubic():
    nile = sm.datasets.nile.load_pandas().data
    fit = ps.fit("volume ~ year + I(year**2) + I(year**3)", nile)
    check(fit, ExactFit(powers(nile.year, range(4)), nile.volume), 14)


AWKWARD = {
    "years": (lambda rng: np.arange(1990.0, 2021), 8),
    "timestamps": (lambda rng: 1.7e9 + 3600 * np.arange(50.0), 6),
    "milliseconds": (lambda rng: 1.7e12 + np.arange(40.0), 5),
    "tiny": (lambda rng: rng.uniform(1, 2, 40) * 1e-9, 8),
    "huge": (lambda rng: rng.uniform(2, 9, 40) * 1e14, 8),
    "huge and close": (lambda rng: 1e14 + np.arange(20.0), 4),
    "skewed": (lambda rng: rng.lognormal(0, 1, 80), 12),
    "very skewed": (lambda rng: rng.lognormal(0, 3, 60), 12),
    "outlier": (lambda rng: np.append(rng.uniform(0, 1, 40), 1e6), 8),
    "two outliers": (lambda rng: np.append(rng.uniform(0, 1, 40), [-1e9, 1e4]), 6),
    "two clusters": (lambda rng: rng.normal(0, 1e-3, 40) + np.arange(40) % 2, 7),
    "dilutions": (lambda rng: np.repeat(10.0 ** np.arange(-4, 4), 3), 6),
    "high degree": (lambda rng: np.arange(-32.0, 33) / 8, 25),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_one_awkward_variable(name):
    rng = np.random.default_rng(1)
    draw, degree = AWKWARD[name]
    x = draw(rng)
    y = wavy(x, rng)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree)
    exact = ExactFit(powers(x, range(degree + 1)), y)
    check(fit, exact, 12)
    np.testing.assert_allclose(fit.fittedvalues, exact.fitted, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", ["years", "timestamps", "very skewed", "outlier", "huge"])
@pytest.mark.parametrize(
    "exponents", [(0, 2), (0, 3, 4), (1, 2, 3), (0, 1, 4, 7), (5,), (1, 2, 3, 4, 5, 6)]
)
def test_models_that_lack_lower_terms(name, exponents):
    rng = np.random.default_rng(2)
    x = AWKWARD[name][0](rng)
    y = wavy(x, rng)
    terms = [str(int(0 in exponents))] + [f"I(x**{k})" for k in exponents if k]
    fit = ps.fit("y ~ " + " + ".join(terms), {"x": x, "y": y})
    exact = ExactFit(powers(x, exponents), y)
    check(fit, exact, 11)
    np.testing.assert_allclose(fit.fittedvalues, exact.fitted, rtol=0, atol=1e-10)


PAIRS = {
    "a town": lambda rng: (rng.uniform(51.50, 51.52, 50), rng.uniform(-122.42, -122.40, 50)),
    "a road": lambda rng: (t := rng.uniform(51.5, 51.6, 50), 0.7 * t + rng.normal(0, 1e-5, 50)),
    "both skewed": lambda rng: (a := rng.lognormal(0, 2, 50), a * rng.lognormal(0, 0.3, 50)),
    "one far row": lambda rng: (np.append(rng.random(49), 1e6), np.append(rng.random(49), 3e6)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_two_awkward_variables(name):
    rng = np.random.default_rng(3)
    a, b = PAIRS[name](rng)
    y = wavy(a, rng)
    fit = ps.fit("y ~ a + b", {"a": a, "b": b, "y": y}, degree=3)
    a, b = rationals(a), rationals(b)
    check(fit, ExactFit([a ** (d - k) * b**k for d in range(4) for k in range(d + 1)], y))


@pytest.mark.parametrize("starts", [(1990, 1990, 1990), (1900, 1950, 2000), (0, 1e3, 1e5)])
@pytest.mark.parametrize("operator", ["*", "/"])
def test_a_curve_for_each_group(starts, operator):
    rng = np.random.default_rng(4)
    group = np.repeat([0, 1, 2], 15)
    x = np.array(starts)[group] + np.tile(np.arange(15.0), 3)
    y = rng.normal(size=45)
    data = {"x": x, "y": y, "g": np.array(list("abc"))[group]}
    fit = ps.fit(f"y ~ g {operator} (x + I(x**2) + I(x**3) + I(x**4))", data)
    a, b, c = (rationals((group == level) * 1) for level in range(3))
    first = 1 if operator == "*" else a
    columns = [a + b + c, b, c, *(p * g for p in powers(x, range(1, 5)) for g in (first, b, c))]
    check(fit, ExactFit(columns, y))


@pytest.mark.parametrize("noise", [1.0, 1e-4, 1e-9])
@pytest.mark.parametrize("shape", ["uniform", "skewed", "sorted years"])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_rows(noise, shape, weighted):
    """Repeating 60 rows leaves the exact coefficients as they were, and scales the rest."""
    rng, copies = np.random.default_rng(5), 700
    x = rng.lognormal(0, 1, 60) if shape == "skewed" else rng.uniform(0, 30, 60)
    y = 1e3 + x - 0.1 * x**2 + rng.normal(0, noise, 60)
    x += 1990 * (shape == "sorted years")
    weights = rng.uniform(0.1, 10, 60) if weighted else None
    rows = np.repeat(np.argsort(x), copies)
    rows = rows if shape == "sorted years" else rng.permutation(rows)
    data = {"x": x[rows], "y": y[rows]}
    fit = ps.fit("y ~ x", data, degree=5, weights=weights[rows] if weighted else None)
    exact = ExactFit(powers(x, range(6)), y, weights)
    assert digits(fit.params, exact.params) >= 10
    assert digits(fit.bse, exact.bse * np.sqrt(exact.df / fit.df_resid)) >= 10


def test_a_response_that_is_huge_at_an_outlier():
    rng = np.random.default_rng(6)
    x = np.append(rng.uniform(0, 1, 30), 1e4)
    y = 1 + x - x**2 + x**4 + rng.normal(0, 0.01, 31)
    fit, exact = ps.fit("y ~ x", {"x": x, "y": y}, degree=4), ExactFit(powers(x, range(5)), y)
    check(fit, exact)
    np.testing.assert_allclose(fit.fittedvalues, exact.fitted, rtol=1e-12)


def test_weights_over_many_decades():
    rng = np.random.default_rng(7)
    x = np.repeat(10.0 ** np.arange(-4, 5), 3)
    y = x * rng.normal(1, 0.02, 27)
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=3, weights=1 / x**2)
    check(fit, ExactFit(powers(x, range(4)), y, 1 / x**2), 12)


@pytest.mark.parametrize("seed", range(12))
def test_shifting_scaling_and_reordering_change_nothing(seed):
    rng = np.random.default_rng(seed)
    degree, rows = int(rng.integers(1, 9)), int(rng.integers(15, 200))
    # Multiples of 1/64 survive the shift and the scale exactly.
    x, y = rng.choice(4096, rows, replace=False) / 64, rng.normal(size=rows)
    moved = (x + rng.choice([1990, 1.7e9, -3e5])) * rng.choice([2.0**-40, -3, 5 * 2.0**30])
    order = rng.permutation(rows)
    plain = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree)
    other = ps.fit("y ~ x", {"x": moved[order], "y": y[order]}, degree=degree)
    np.testing.assert_allclose(other.predict(moved), plain.predict(x), rtol=0, atol=1e-11)
    np.testing.assert_allclose(other.anova()["F"], plain.anova()["F"], rtol=1e-9)
