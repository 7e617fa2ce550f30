"""What is printed, typed back in, is the model."""

import json
import pickle
import re
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy

import polysym as ps
from polysym.present.equation.choice import Chooser
from polysym.present.equation.polynomial import fitted_polynomial

FORMS = ["auto", "standard", "ascending", "centred", "horner", "groups", "errors"]


def typed_back(equation, data):
    """Evaluate the text with Python's own parser, each line on the rows of its group."""
    frame = pd.DataFrame(data)
    columns = {
        name: column.to_numpy(float if column.dtype.kind in "iuf" else None)
        for name, column in frame.items()
    }
    scope = {**vars(np), "Q": columns.get, **columns}
    values = np.full(len(frame), np.nan)
    for line in str(equation).split("\n"):
        if not line.startswith("#"):
            right, _, group = line.split(" = ", 1)[1].partition("  # ")
            tests = [eval(test, scope) for test in group.split(" and ") if test]
            values = np.where(np.all(tests, axis=0), eval(right, scope), values)
    return values


def error(fit, equation, data):
    return np.abs(typed_back(equation, data) - fit.fittedvalues.to_numpy()).max()


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("auto", "y = 0.5893*x**2 - 1.982*x + 5.268"),
        ("ascending", "y = 5.268 - 1.982*x + 0.5893*x**2"),
        ("horner", "y = (0.5893*x - 1.982)*x + 5.268"),
        ("centred", "y = 0.5893*(x - 4)**2 + 2.732*(x - 4) + 6.768"),  # 153/56 and 379/56
        ("vertex", "y = 0.5893*(x - 1.682)**2 + 3.601"),  # 37/22 and 8873/2464
        ("factored", "y = 0.5893*((x - 1.682)**2 + 6.111)"),
        ("symbolic", "y = beta_0 + beta_1*x + beta_2*x**2"),
    ],
)
def test_forms_of_the_reference_quadratic(small, form, text):
    assert str(ps.fit("y ~ x + x**2", small).equation(form=form)) == text


def test_vocabulary(small):
    equation, x = ps.fit("y ~ x + x**2", small).equation(form="vertex"), sympy.Symbol("x")
    assert (equation.degree, equation.digits, equation.form) == (2, 4, "vertex")
    assert (equation.leading_coefficient, equation.constant) == (33 / 56, 295 / 56)
    assert equation.terms == [33 / 56 * x**2, -111 / 56 * x, sympy.Float(295 / 56)]
    assert equation.leading_term == equation.terms[0]
    assert str(pickle.loads(pickle.dumps(equation))) == str(equation)


def test_standard_errors_stand_beneath_their_coefficients(small):
    fit = ps.fit("y ~ x + x**2", small)
    top, beneath = fit.equation(form="errors").pretty().split("\n")
    for label in fit.params.index:
        start = top.index(f"{abs(fit.params[label]):.4g}")
        assert beneath[start:].startswith(f"({fit.bse[label]:#.3g})")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, z, degree=3)",
        "y ~ g * poly(x, 2) + flag",
        "y ~ 0 + g + g:x",
        "y ~ C(g, Sum) * center(x) + I((z - 3)**2)",
        "y ~ C(g, Helmert) * C(k, Poly) + standardize(x):center(z)",
        "y ~ C(g, Treatment('b')) + I(x**3) + I(x**4)",
        "np.log(y) ~ np.log(x)**2 + sqrt(x + 1) + I(1/x) + I(z > 0) + I(x % 2) + I(2**-z)",
        "y ~ C(x > 3) + I(x * (g == 'a')) + np.where(z > 0, x, -z) + abs(z - 1) + I(x/(z*z + 1))",
        "y ~ 1",
    ],
)
def test_every_form_gives_the_fit(mixed, formula, form):
    fit = ps.fit(formula, mixed)
    assert error(fit, fit.equation(form=form), mixed) <= 0.01 * fit.sigma


@pytest.mark.parametrize("seed", range(30))
def test_digits_are_enough_and_no_more_wherever_the_data_lie(seed):
    rng = np.random.default_rng(seed)
    u = rng.lognormal(size=50) if seed % 3 == 0 else rng.uniform(-1, 1, 50)
    x = (u + rng.choice([0, 3, 130, 1e5])) * 10.0 ** rng.integers(-9, 12)
    data = {"x": x, "y": np.sin(2 * u) + rng.normal(size=50) * 10.0 ** rng.integers(-6, 0)}
    fit = ps.fit("y ~ x", data, degree=int(rng.integers(1, 9)))
    for form in ("auto", "ascending", "horner", "factored"):
        assert error(fit, fit.equation(form=form), data) <= 0.01 * fit.sigma
    equation = fit.equation()
    assert "\n" not in str(equation)
    assert bool(equation.notes) == (equation.form != "standard")
    if equation.digits > 4:
        with pytest.warns(ps.PrecisionWarning, match=f"digits={equation.digits}"):
            shorter = fit.equation(digits=equation.digits - 1)
        assert error(fit, shorter, data) > 0.01 * fit.sigma


def test_years_get_more_digits_and_then_a_centre(small, mixed):
    years = small.assign(x=small.x + 2000)
    fit = ps.fit("y ~ x + x**2", years)
    assert fit.equation().form == "standard"
    assert typed_back(fit.equation(), years)[-1] == pytest.approx(27.125, abs=0.01 * fit.sigma)
    with pytest.warns(ps.PrecisionWarning, match="up to 196"):  # it gives 223.3, not 27.125
        fit.equation(digits=4)
    fit = ps.fit("y ~ poly(year, 8)", mixed)
    assert "(year - 2005)**8" in str(fit.equation())
    assert "centred" in fit.equation().notes[0]
    with pytest.warns(ps.PrecisionWarning, match='error of up to.*form="auto"'):
        fit.equation(form="standard")


def test_a_degree_past_any_sum_of_powers_is_factored():
    rng = np.random.default_rng(1)
    data = {"x": np.cos(np.linspace(0, np.pi, 200)), "y": rng.normal(size=200)}
    fit = ps.fit("y ~ x", data, degree=48)
    equation = fit.equation()
    assert equation.form == "factored"
    assert error(fit, equation, data) <= 0.01 * fit.sigma


@pytest.mark.parametrize(
    ("start", "function", "form", "text"),
    [
        (0, lambda x: 2 * x + 1, "auto", "y = 2*x + 1"),
        (0, lambda x: np.pi * x**2, "auto", "y = 3.14159265359*x**2"),
        (0, lambda x: x - x**3, "auto", "y = -x**3 + x"),
        (2000, lambda x: 0.1 * x**2 + 0.3 * x + 2, "auto", "y = 0.1*x**2 + 0.3*x + 2"),
        (0, lambda x: 0 * x + 0.1, "auto", "y = 0.1"),
        (0, lambda x: 0 * x, "auto", "y = 0"),
        (0, lambda x: (x - 0.3) ** 2 * (x - 1), "factored", "y = (x - 0.3)**2*(x - 1)"),
        (0, lambda x: (x - 3) ** 2 / 6, "vertex", "y = 0.1666666666667*(x - 3)**2"),
    ],
)
def test_perfect_fits_lose_their_rounding_noise(start, function, form, text):
    x = start + np.arange(1, 21) / 7
    assert str(ps.fit("y ~ poly(x, 5)", {"x": x, "y": function(x)}).equation(form=form)) == text


def test_exact_zeros_of_a_symmetric_design_leave_the_equation():
    data = {"x": np.arange(-3, 4) / 10, "y": [9.3, 3.9, 1.2, 0.1, 1.2, 3.9, 9.3]}
    fit = ps.fit("y ~ poly(x, 3)", data)
    assert re.fullmatch(r"y = [\d.]+\*x\*\*2 [-+] [\d.]+", str(fit.equation()))
    assert error(fit, fit.equation(form="factored"), data) <= 0.01 * fit.sigma


def test_small_true_terms_of_a_perfect_fit_stay():
    x = np.arange(21.0)
    equation = ps.fit("y ~ poly(x, 8)", {"x": x, "y": np.polyval(np.ones(9), x)}).equation()
    assert str(equation) == "y = " + " + ".join(f"x**{p}" for p in range(8, 1, -1)) + " + x + 1"


def test_a_saturated_fit_passes_through_its_points(small):
    equation = ps.fit("y ~ poly(x, 7)", small).equation()
    np.testing.assert_allclose(typed_back(equation, small), small.y, atol=1e-10)


def test_order_is_by_degree_then_as_written():
    rng = np.random.default_rng(2)
    data = dict(zip(["x10", "b", "x2", "y"], rng.normal(size=(4, 30)), strict=True))
    text = str(ps.fit("y ~ x10 + b + x2 + b:x2 + x10:I(b**2) + I(x10**2)", data).equation())
    assert re.findall(r"\d\*([a-z]\S*)", text) == ["x10*b**2", "x10**2", "b*x2", "x10", "b", "x2"]


def test_odd_names_and_levels_read_back(small, hostile):
    for name in hostile:
        data = small.rename(columns={"x": name}).assign(g=["!", name] * 4)
        fit = ps.fit(f"y ~ poly(Q({name!r}), 2) + C(g)", data)
        assert "\n" not in str(fit.equation()) + fit.equation().pretty()
        assert error(fit, fit.equation(), data) <= 0.01 * fit.sigma
        assert fit.expr.free_symbols == {sympy.Symbol(name), sympy.Symbol("g")}


def test_a_column_may_share_a_name_with_a_function(small):
    data = small.rename(columns={"x": "log"})
    fit = ps.fit("y ~ np.log(log)", data)
    assert 'log(Q("log"))' in str(fit.equation())


def test_display_names(small):
    fit = ps.fit("y ~ x", small)
    equation = fit.equation(names={"y": "Fuel use", "x": r"\theta"})
    assert equation.latex() == r"\mathrm{Fuel\ use} = 3.321\,\theta - 3.571"
    assert equation.pretty() == "Fuel use = 3.321 θ − 3.571"
    symbols = {"y": r"$\hat{y}_{\max}$", "x": sympy.Symbol("beta_1")}
    assert fit.equation(names=symbols).latex() == r"\hat{y}_{\max} = 3.321\,\beta_{1} - 3.571"
    assert r"\input" not in fit.equation(names={"x": r"\input{f}"}).latex()


def test_dates_and_splines_are_explained(small, mixed):
    dates = small.assign(x=pd.date_range("2021-03-01", periods=8))
    assert ps.fit("y ~ x", dates).equation().notes == ("x is in days since 2021-03-01.",)
    equation = ps.fit("y ~ bs(x, df=4)", mixed).equation(form="symbolic")
    assert re.findall(r"bs_\d\(x\)", str(equation)) == [f"bs_{i}(x)" for i in range(4)]
    assert "spline" in equation.notes[0]


def test_expr_evaluates_on_substitution_and_through_lambdify(mixed):
    fit = ps.fit("y ~ C(g, Sum) * x + C(k) + flag + C(z > 0) + np.log(x) + I(z < 1)", mixed)
    names = ["g", "x", "k", "flag", "z"]
    for row, expected in zip(mixed[names][:6].to_dict("records"), fit.fittedvalues, strict=False):
        assert float(fit.expr.subs(row)) == pytest.approx(expected, rel=1e-13)
    function = sympy.lambdify(sympy.symbols(names), fit.expr, "numpy")
    values = function(*(mixed[name].to_numpy() for name in names))
    np.testing.assert_allclose(values, fit.fittedvalues, rtol=1e-13)
    assert pickle.loads(pickle.dumps(fit.expr)) == fit.expr


def test_expr_holds_the_doubles(small):
    fit, x = ps.fit("y ~ x + x**2", small), sympy.Symbol("x")
    assert [float(c) for c in sympy.Poly(fit.expr, x).all_coeffs()] == [
        33 / 56,
        -111 / 56,
        295 / 56,
    ]


def test_exact_zeros_leave_the_equation(small):
    polynomial = fitted_polynomial(ps.fit("y ~ x + x**2", small)._fitted)
    line = replace(
        polynomial,
        estimates=(Fraction(1), Fraction(0), Fraction(2)),
        predict=lambda block: 1 + 2 * block.atoms[0] ** 2,
    )
    assert str(ps.Equation(line)) == "y = 2*x**2 + 1"


@pytest.mark.parametrize(
    "formula",
    ["y ~ g * poly(year, 6)", "y ~ poly(x, 2)", "y ~ np.log(x - z + 3) * k", "I(x/3) ~ poly(x, 3)"],
)
def test_a_model_without_rows_prints_the_same(mixed, formula):
    live = fitted_polynomial(ps.fit(formula, mixed)._fitted)
    loaded = replace(
        live, sample=None, saved=json.loads(json.dumps(Chooser(live).to_save(), allow_nan=False))
    )
    for form in ("auto", "ascending", "centred", "horner", "groups", "symbolic"):
        assert str(ps.Equation(loaded, form=form)) == str(ps.Equation(live, form=form))
    assert ps.Equation(loaded).code("c") == ps.Equation(live).code("c")
    with pytest.warns(ps.PrecisionWarning):
        ps.Equation(loaded, digits=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": 0}, "from 1 to 17"),
        ({"digits": 4.5}, "whole number"),
        ({"form": "tidy"}, "'horner'"),
        ({"names": {"w": "W"}}, "does not use"),
        ({"names": {"x": "z"}}, "alike"),
        ({"names": ["x"]}, "must map"),
        ({"form": "vertex"}, "one variable"),
        ({"form": "factored"}, "one variable"),
    ],
)
def test_bad_options_name_the_cure(mixed, options, message):
    with pytest.raises(ps.PolysymError, match=message):
        ps.fit("y ~ x + z", mixed).equation(**options)


def test_numpy_integers_serve_as_digits():
    fit, seven = ps.fit("y ~ x + x**2", {"x": range(5), "y": [1, 3, 4, 9, 17]}), np.int64(7)
    for make in (fit.equation, fit.curve().derivative, partial(ps.table, fit)):
        assert str(make(digits=seven)) == str(make(digits=7))
    assert str(ps.Polynomial([1 / 3, 1], digits=seven)) == "0.3333333*x + 1"


def test_the_symbolic_form_has_no_zeroed_term_and_no_clash():
    x = np.linspace(-1, 1, 21)
    data = {"x": x, "beta_1": x, "y": 1 + 5 * x**2}
    lasso = ps.fit("y ~ x + x**2", data, method=ps.Lasso(0.1))
    assert str(lasso.equation(form="symbolic")) == "y = beta_0 + beta_2*x**2"
    clash = ps.fit("y ~ beta_1", data).equation(form="symbolic")
    assert str(clash) == "y = theta_0 + theta_1*beta_1"
    assert r"\theta_{1}" in clash.latex()


def test_a_notebook_shows_the_origin_and_unit_of_dates():
    data = {"day": pd.date_range("2020-01-01", periods=5), "y": [1, 3, 4, 9, 17]}
    shown = ps.fit("y ~ day", data).equation()._repr_latex_()
    assert "days since 20200101" in re.sub(r"\\(mathrm|text)|[\\{}-]", "", shown)
