"""`fit.estimate` against R's car, and against exact arithmetic in calendar years."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import real_data
from exact import ExactFit, digits, powers, rationals, root

import polysym as ps

PEAK = "(-(b[age] + {0} * b[age:education]) / (2 * (b[age**2] + {0} * b[age**2:education])))"


@pytest.fixture(scope="module")
def wages(slid):
    return ps.fit("log(wages) ~ poly(age, 2) * education + sex", slid, cov="HC1")


def test_values_are_those_of_car(wages, as_in_r):
    asked = {
        "peak_gap": f"{PEAK.format(16)} - {PEAK.format(10)}",
        "percent": "100 * expm1(b[sex])",
        "waves": "atan(b[sex]/b[education]) + sqrt(b[Intercept]) * ln(b[sex]) - b[const]^b[sex]",
    }
    found = wages.estimate(asked)
    assert list(found.index) == list(asked)
    assert list(found) == ["estimate", "std_error", "lower", "upper", "p_value"]
    as_in_r(found, *asked)


def test_a_coefficient_alone_is_its_row_of_the_table(wages):
    found = wages.estimate([f"b[{label}]" for label in wages.params.index], alpha=0.1)
    np.testing.assert_allclose(found, wages.coefficients(0.1)[found.columns], rtol=1e-12)


@pytest.mark.parametrize("degree", [2, 4, 6, 9])
def test_calendar_years_keep_their_digits(degree, tmp_path):
    """The slope over the height in 1930: in doubles, its terms cancel entirely by degree 6."""
    nile = real_data.table("nile")
    exact = ExactFit(powers(nile.year, range(degree + 1)), nile.volume)
    height = np.array([Fraction(1930) ** k for k in range(degree + 1)])
    slope = np.array([k * Fraction(1930) ** (k - 1) for k in range(degree + 1)])
    top, bottom = slope @ exact.beta, height @ exact.beta
    gradient = slope / bottom - height * top / bottom**2
    text = "({}) / (b[Intercept] + {})".format(
        " + ".join(f"{k} * b[year**{k}] * 1930**{k - 1}" for k in range(1, degree + 1)),
        " + ".join(f"b[year^{k}] * {1930**k}" for k in range(1, degree + 1)),
    )
    fit = ps.fit("volume ~ year", nile, degree=degree)
    fit.save(tmp_path / "nile.json")
    for model in (fit, ps.load(tmp_path / "nile.json")):
        found = model.estimate(text).iloc[0, :2]
        assert digits(found, [top / bottom, root(gradient @ exact.cov @ gradient)]) > 11


def test_a_model_without_lower_terms_and_with_close_variables():
    random = np.random.default_rng(4)
    x = np.arange(1990.0, 2021)
    data = {"x": x, "z": x + random.normal(0, 1e-4, 31), "y": random.normal(size=31)}
    exact = ExactFit([*powers(x, [0, 1, 3]), rationals(data["z"])], data["y"])
    gradient = np.array([0, 1, 3 * 2005**2, 1])
    found = ps.fit("y ~ x + x**3 + z", data).estimate("b[x] + 3 * 2005**2 * b[x³] + b[z]")
    truth = [gradient @ exact.beta, root(gradient @ exact.cov @ gradient)]
    assert digits(found.iloc[0, :2], truth) > 10


@pytest.fixture(scope="module")
def awkward(slid):
    data = slid.assign(band=pd.cut(slid.education, [-1, 10, 21]).astype(str), b=slid.education)
    data["my age"] = data.age
    formula = "wages ~ band * np.log(age) + C(sex):I(center(`my age`)**2) + bs(b, df=4) + language"
    return ps.fit(f"{formula} + I(age**k) + age:b", data, env={"k": 3})


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("I(age ** k)", ["age**3", "age³", " age ^ 3", "I(age*age*age)", "np.power(age, 3)"]),
        ("age:b", ["b:age", "age*b", "I(b * age)", "'age:b'", '"b:age"']),
        ("np.log(age)", ["log(age)", "ln(`age`)"]),
        ("Intercept", ["(Intercept)", "const"]),
        ("band[T.(10, 21]]", ["band", "C(band)[T.(10, 21]]"]),
        ("band[T.(10, 21]]:np.log(age)", ["log(age):band[T.(10, 21]]", "log(age):band"]),
        ('C(sex)[Male]:I(center(Q("my age")) ** 2)', ["center(`my age`)^2:sex[Male]"]),
        ("bs(b, df=4)[1]", ["bs(b,df=4)[1]"]),
    ],
)
def test_any_spelling_of_a_term(awkward, label, spellings):
    found = awkward.estimate([f"2 * b[{each}] - b[{each}]" for each in [label, *spellings]])
    np.testing.assert_allclose(found.estimate, awkward.params[label], rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("b[language]", ps.OptionError, "has 2 coefficients"),
        ("b[language[Other]]", ps.OptionError, r"Did you mean 'language\[T.Other\]'"),
        ("b[age**2]", ps.OptionError, "no coefficient"),
        ("b[2 * age:b]", ps.OptionError, "no coefficient"),
        ("b[1]", ps.OptionError, "by its term"),
        ("b[band", ps.OptionError, "never closed"),
        ("band / 2", ps.OptionError, "neither a number nor a coefficient"),
        ("2 + 2", ps.OptionError, "names no coefficient"),
        ("b[band] = 0", ps.OptionError, "not an expression"),
        ("b[band] > 0", ps.OptionError, "no slope"),
        ("floor(b[band])", ps.OptionError, "no slope"),
        ("open('made', 'w') + b[band]", ps.OptionError, "not an expression"),
        ("b[open('made', 'w')]", ps.OptionError, "no coefficient"),
        ("b[band].__class__", ps.OptionError, "neither"),
        (["b[band]", 3], ps.OptionError, "takes text"),
        ({}, ps.OptionError, "takes text"),
        ("9**9**9 * b[band]", ps.LimitError, "limit of 1,000"),
        ("(b[band] + 1)**1e9", ps.LimitError, "limit of 1,000"),
        ("(10**1000)**1000 * b[band]", ps.LimitError, "a part of it is beyond"),
        ("exp(exp(20 + b[band]**2))", ps.LimitError, "exp"),
        ("10**400 * b[band]", ps.LimitError, "double precision"),
        pytest.param("+".join(["b[band]"] * 200), ps.LimitError, "in brackets", id="long"),
        ("b[band] / (b[const] - b[const])", ps.ModelError, "divides by zero"),
        ("log(-b[band]**2)", ps.ModelError, "no finite, real value"),
        ("0**-abs(b[band])", ps.ModelError, "no finite, real value"),
    ],
)
def test_refusals(awkward, text, error, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        awkward.estimate(text)
    assert not list(tmp_path.iterdir())


def test_gradients_match_differences(wages):
    """Each function, against a central difference in NumPy."""
    names = "sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh"
    at, error = wages.params["sex[T.Male]"], wages.bse["sex[T.Male]"]
    for name in [*names.split(), "tanh", "arcsinh", "arctanh", "absolute", "square", "reciprocal"]:
        f = getattr(np, name)
        expected = [f(at), abs(f(at + 1e-6) - f(at - 1e-6)) / 2e-6 * error]
        found = wages.estimate(f"np.{name}(b[sex])").iloc[0, :2]
        np.testing.assert_allclose(found, expected, rtol=1e-8)
    found = wages.estimate(["max(b[sex], 0)", "-min(-b[sex], 1)", "cbrt(-b[sex])**3 * -1"])
    np.testing.assert_allclose(found.iloc[:, :2], [[at, error]] * 3, rtol=1e-12)


def test_an_effect_within_one_cluster_has_no_error():
    fit = ps.fit("density ~ conc + C(Run)", real_data.table("DNase"), cov=ps.Cluster("Run"))
    found = fit.estimate(["1 / b[conc]", "b[Run[T.2]] / b[conc]"])
    assert found.std_error.isna().tolist() == [False, True]
