"""What a formula means, and how it is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps
from polysym.design.matrix import design_matrix
from polysym.design.prepare import prepare
from polysym.errors import DataError, FormulaError, LimitError, OptionError

QUADRATIC = [295 / 56, -111 / 56, 33 / 56]
SQUARES = [
    *("x**2", "x^2", "x ^ 2", "x²", "I(x**2)", "I(x^2)", "I(x²)", "I(x*x)", "I(x**2.0)"),
    *("np.power(x, 2)", "np.square(x)", "pow(x, 2)", "`x`**2", "Q('x')^2", "x**(4/2)", "I(x)**2"),
    *("poly(x, 2)", "poly(x, 2, raw=TRUE)", "poly(x, degree=2, raw=T)", "I((x+1)*(x-1) + 1)"),
]


def labels(formula, data, **options):
    return prepare(formula, data, **options).spec.labels


@pytest.mark.parametrize("square", SQUARES)
def test_every_spelling_of_a_square_gives_the_quadratic(small, square):
    assert_allclose(ps.fit(f"y ~ x + {square}", small).params, QUADRATIC, rtol=1e-12)


def test_any_pile_of_spellings_is_one_term(small):
    rng = np.random.default_rng(1)
    for _ in range(30):
        formula = "y ~ x + " + " + ".join(rng.choice(SQUARES, 4))
        assert_allclose(ps.fit(formula, small).params, QUADRATIC, rtol=1e-12, err_msg=formula)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a:b + I(a*b) + b:a", "a:b"),
        ("g + C(g) + factor(g)", "g[T.q] | g[T.r]"),
        ("Q('a') + Q(\"a\") + a + `a`", "Q('a')"),
        ("np.log(x)**2 + I(log(x) * log(x))", "I(np.log(x) ** 2)"),
        ("sqrt(x) + x**0.5 + x^(1/2)", "sqrt(x)"),
        ("I(1/x**2) + x**-2 + x⁻²", "I(1 / x ** 2)"),
        ("I(x*x) + h:I(x**2)", "I(x * x) | h[T.v]:I(x ** 2)"),
        ("poly(x, 3) - I(x*x)", "x | I(x ** 3)"),
        ("poly(a, b, degree=2)", "a | b | I(a ** 2) | a:b | I(b ** 2)"),
        ("poly(a, b, x, 2, interaction_only=True)", "a | b | x | a:b | a:x | b:x"),
        ("poly(x - 3, 2)", "I(x - 3) | I((x - 3) ** 2)"),
        ("poly(x, 0) + a", "a"),
        ("x + -1 + 1", "x"),
        ("I(x - 3)**2", "I((x - 3) ** 2)"),
        ("(x**2)**3", "I((x ** 2) ** 3)"),
        (". - k - g - flag", "h[T.v] | x | a | b"),
    ],
)
def test_labels(mixed, formula, expected):
    assert labels(f"y ~ {formula}", mixed) == ["Intercept", *expected.split(" | ")]


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ("I(x^2 + 1)", lambda d: d.x**2 + 1),  # ^ binds as ** does, not as exclusive or
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(k**-1)", lambda d: 1 / d.k),
        ("I((x - 3)**2 / 4)", lambda d: (d.x - 3) ** 2 / 4),
        ("I(3 / x**2 - a / b)", lambda d: 3 / d.x**2 - d.a / d.b),
        ("sin(2 * np.pi * x)", lambda d: np.sin(2 * np.pi * d.x)),
        ("np.where(a > 0, log(abs(a)), 0)", lambda d: np.log(d.a.abs()) * (d.a > 0)),
        ("I(x * ((a > 0) & ~flag))", lambda d: d.x * ((d.a > 0) & ~d.flag)),
        ("I(x * (g == 'q'))", lambda d: d.x * (d.g == "q")),
        ("I(x * g.isin(['p', 'r']))", lambda d: d.x * (d.g != "q")),
        ("I(x * (0 < a < 1))", lambda d: d.x * d.a.between(0, 1)),
        ("I((a > 0).astype(int))", lambda d: d.a > 0),
        ("I(k // 2 + k % 3)", lambda d: d.k // 2 + d.k % 3),
        ("np.clip(x, 2, 3)", lambda d: d.x.clip(2, 3)),
        ("I(max(x - 2, 0)^3)", lambda d: (d.x - 2).clip(0) ** 3),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std(ddof=0)),
        ("I(x / x.std() + np.std(a))", lambda d: d.x / d.x.std() + d.a.std(ddof=0)),
        ("I(x - x.median() + a.min())", lambda d: d.x - d.x.median() + d.a.min()),
        ("I(x / x.sum() * a.quantile(0.9))", lambda d: d.x / d.x.sum() * d.a.quantile(0.9)),
        ("center(center(x)**2)", lambda d: (d.x - d.x.mean()) ** 2 - d.x.var(ddof=0)),
    ],
)
def test_factor_values(mixed, factor, expected):
    found = design_matrix(f"0 + {factor}", mixed).iloc[:, 0]
    assert_allclose(found, expected(mixed).astype(float), rtol=1e-12, atol=1e-13)


def test_shifted_powers_do_not_cancel_in_the_design_matrix():
    years = np.arange(1990.0, 2021)
    found = design_matrix("0 + I((x - 2000)**8)", {"x": years}).iloc[:, 0]
    assert_allclose(found, (years - 2000) ** 8, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "under", "corrected"),
    [
        ("y ~ a + x*x", "x*x", "y ~ a + x**2"),
        ("y ~ x:x:x", "x:x:x", "y ~ x**3"),
        ("y**2 ~ x", "y**2", "I(y**2) ~ x"),
        ("y - a ~ x", "y - a", "I(y - a) ~ x"),
        ("y/x ~ a", "y/x", "I(y/x) ~ a"),
        ("y ~ x² + (a - 3)^2", "(a - 3)^2", "y ~ x² + I((a - 3)^2)"),
        ("y ~ (x - 1)**2", "(x - 1)**2", "y ~ I((x - 1)**2)"),
        ("y ~ (a - b)**2", "(a - b)**2", "y ~ I((a - b)**2)"),
        ("y ~ 1/x", "1/x", "y ~ I(1/x)"),
        ("y ~ 2*x + a", "2*x", "y ~ I(2*x) + a"),
        ("y ~ 2x", "2x", "y ~ I(2 * x)"),
        ("y ~ I(x**1/2)", "1/2", "y ~ I(x**(1/2))"),
        ("y = x", "=", "y ~ x"),
        ("y ~ x + exp(flgg)", "flgg", "y ~ x + exp(flag)"),
        ("y ~ X", "X", "y ~ x"),
        ("y ~ flow rate", "flow rate", "y ~ `flow rate`"),
        ("y ~ x + yield%", "yield%", "y ~ x + `yield%`"),
        ("y ~ x + mass (kg)", "mass (kg)", "y ~ x + `mass (kg)`"),
    ],
)
def test_ambiguous_formulas_get_carets_and_a_correction_that_works(
    mixed, formula, under, corrected
):
    data = mixed.assign(**{"flow rate": mixed.a, "yield%": mixed.b, "mass (kg)": mixed.b})
    with pytest.raises(FormulaError) as caught:
        prepare(formula, data)
    *_, shown, carets, fix = str(caught.value).splitlines()
    assert shown[carets.index("^") : len(carets)] == under
    assert fix == f"Write: {corrected}"
    assert prepare(corrected, data).survey.nobs == len(data)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a b", "backticks"),
        ("y ~ x +", "missing"),
        ("y ~ log(x", "never closed"),
        ("y ~ x ~ a", "one ~"),
        ("x + a", "needs a response"),
        ("C(k) ~ x", "numeric"),
        ("g ~ x", "numeric"),
        ("y ~ g**2", "category"),
        ("y ~ C(k)**2", "numeric factor"),
        ("y ~ x**2**3", "brackets"),
        ("y ~ poly(x)", "degree"),
        ("y ~ poly(x, 2.5)", "whole degree"),
        ("y ~ poly(x, 2, raw=FALSE)", "plain powers"),
        ("y ~ poly(x, 2):x", "own variables"),
        ("y ~ I(poly(x, 2) + 1)", "whole factor"),
        ("y ~ I(a > 0 & b > 0)", "brackets"),
        ("y ~ I(x - x)", "zero in every row"),
        ("y ~ I(g == 'Q')", "never 'Q'"),
        ("y ~ I(x > '2')", "without quotes"),
        ("y ~ lgo(x)", "Did you mean log"),
        ("y ~ C(g, Treatment('zz'))", "not found"),
        ("y ~ C(g, levels=['p'])", "does not list"),
        ("y ~ cr(x, df=4)", "aliased with the intercept.*constraints='center'"),
        ("y ~ bs(x)", "df="),
        ("y ~ 0", "no terms"),
    ],
)
def test_refusals_name_the_cause(mixed, formula, message):
    with pytest.raises((FormulaError, DataError), match=message):
        prepare(formula, mixed)


def test_a_crossed_sum_keeps_patsys_meaning_and_says_so(mixed):
    spec = prepare("y ~ (a + b)**2", mixed).spec
    assert spec.labels == ["Intercept", "a", "b", "a:b"]
    assert "no squares" in spec.notes[0]


NAMES = [
    *("I", "C", "Q", "E", "np", "poly", "Intercept", "lambda", "log", "pi", "inf", "in", "None"),
    *("µ", "β", "温度", "ताप", "m²", "__0", "Sepal.Length", "center", "T"),
]


@pytest.mark.parametrize("name", NAMES)
def test_any_bare_name(small, name):
    data = small.rename(columns={"x": name})
    for formula in (f"y ~ {name} + I({name}**2)", f"y ~ poly({name}, 2)", f"y~{name}+{name}^2"):
        fit = ps.fit(formula, data)
        assert_allclose(fit.params, QUADRATIC, rtol=1e-12)
        assert fit.params.index.is_unique


@pytest.mark.parametrize("name", [*NAMES, "flow rate", "yield%", "a^2", "°C", "it's", 'a"b', "3"])
def test_any_quoted_name(small, name):
    data = small.rename(columns={"x": name})
    for formula, degree in [(f"y ~ `{name}`", 2), (f"y ~ poly(Q({name!r}), 2)", None), ("y~.", 2)]:
        fit = ps.fit(formula, data, degree=degree)
        assert_allclose(fit.params, QUADRATIC, rtol=1e-12)
        assert_allclose(fit.predict({name: 8}), 27.125)


@pytest.mark.parametrize(
    "factor",
    [
        *("__import__('math').pi", "x.__class__", "I((lambda: x)())", "I([v for v in x])"),
        *("eval('x')", "np.load('x')", "x[0]", "I(f'{x}')", "I((z := x))", "I(*x)", "I(**x)"),
        *("x.cumsum()", "np.sort(x)", "x.shift(1)", "x.rank()", "len(x)"),
    ],
)
def test_a_formula_is_not_code(small, factor):
    with pytest.raises(FormulaError):
        prepare(f"y ~ {factor}", small)


def test_nothing_comes_from_the_callers_scope(small):
    k = 2
    with pytest.raises(FormulaError, match="env="):
        prepare("y ~ x + I(x**k)", small)
    fit = ps.fit("y ~ x + I(x**k)", small, env={"k": k})
    assert_allclose(fit.predict({"x": [8], "k": [5]}), 27.125)
    with pytest.raises(FormulaError, match="both a column and a constant"):
        prepare("y ~ I(x**k)", small.assign(k=3), env={"k": k})


def test_env_values_do_not_go_stale(small):
    env = {"k": 2, "f": np.log, "unused": np.exp}
    for k, f in [(2, np.log), (3, np.log), (3, np.sqrt)]:
        env.update(k=k, f=f)
        found = design_matrix("0 + x**k + f(x)", small, env=env)
        assert_allclose(found, np.column_stack([small.x**k, f(small.x)]))
    assert prepare("y ~ f(x)", small, env=env).spec.functions == {"f": np.sqrt}


@pytest.mark.parametrize("f", [np.cumsum, np.sort, lambda x: x - x.mean(), np.mean, np.diff])
def test_functions_from_env_must_be_row_wise(mixed, f):
    with pytest.raises(FormulaError, match="row"):
        prepare("y ~ f(x)", mixed, env={"f": f})


def test_a_function_that_writes_to_its_argument_harms_nothing(small):
    found = design_matrix("0 + f(x) + x", small, env={"f": lambda x: np.log(x, out=x)})
    assert_allclose(found, np.column_stack([np.log(small.x), small.x]))


WIDE = pd.DataFrame(np.random.default_rng(0).random((9, 20))).add_prefix("v").assign(y=1.0)
V = list(WIDE.columns[:20])


@pytest.mark.parametrize(
    ("formula", "degree", "count"),
    [
        ("y ~ .", 5, "53,129"),
        (f"y ~ poly({', '.join(V)}, degree=5)", None, "53,129"),
        (f"y ~ {' * '.join(V)}", None, "1,048,575"),
        ("y ~ .**20", None, "1,048,575"),
        (f"y ~ I(({' + '.join(V)})**9)", None, "6,906,900"),
        ("y ~ " + "+".join(f"I(v0+{i})" for i in range(6000)), None, "6,000"),
        ("y ~ " + "+".join(f"I((v0+v1+{i})**60)" for i in range(1, 99)), None, "5,673"),
        ("y ~ v0", 61, "61"),
        ("y ~ v0**1000000000", None, "1,000,000,000"),
        ("y ~ poly(v0, 1000000)", None, "1,000,000"),
        ("y ~ v0**40:v0**30", None, "70"),
        ("y ~ bs(v0, df=1000000)", None, "1,000,000"),
        ("y ~ " + "(" * 500 + "v0" + ")" * 500, None, "brackets"),
        ("y ~ I(" + "-" * 5000 + "v0)", None, "operations"),
        ("y ~ " + "center(" * 25 + "v0" + ")" * 25, None, "operations"),
        ("y ~ v0" + " + v0" * 30000, None, "150,006"),
        ("y ~ " + ":".join(f"C({v})" for v in V[:5]), None, "59,048"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_limits_give_the_count(formula, degree, count):
    with pytest.raises(LimitError, match=count):
        prepare(formula, WIDE, degree=degree)


def test_too_many_levels():
    data = {"id": [f"case {i}" for i in range(1001)], "y": np.arange(1001)}
    with pytest.raises(LimitError, match="'id' has 1,001 levels"):
        prepare("y ~ id", data)


def test_a_written_formula_of_600_terms():
    terms = [f"I(v0**{i}):I(v1**{j})" for i in range(1, 26) for j in range(1, 25)]
    assert len(labels("y ~ " + " + ".join(terms), WIDE, check_estimable=False)) == 601


@pytest.mark.parametrize("degree", [-1, 2.5, "2", True])
def test_degree_must_be_whole(small, degree):
    with pytest.raises(OptionError, match="whole number"):
        prepare("y ~ x", small, degree=degree)
