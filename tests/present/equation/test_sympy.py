"""SymPy holds the equation and prints it, and SymPy's own functions take it."""

import pickle

import numpy as np
import pytest
import sympy
from sympy.printing.c import C89CodePrinter
from sympy.printing.jscode import JavascriptCodePrinter
from sympy.printing.latex import LatexPrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.rcode import RCodePrinter
from sympy.printing.str import StrPrinter

import polysym as ps

x, y = sympy.symbols("x y")
CODES = ["python", "r", "c", "js", "sql", "excel"]


def written(equation, style):
    return equation.code(style) if style in CODES else getattr(equation, style)()


def disturb(monkeypatch, printer, method):
    original = getattr(printer, method)
    monkeypatch.setattr(printer, method, lambda *given: original(*given) + "@")


@pytest.mark.parametrize("style", ["__str__", "pretty", "latex", *CODES])
def test_sympy_writes_every_sum(small, monkeypatch, style):
    fit = ps.fit("y ~ x + x**2", small)
    equations = [fit.equation(), fit.curve().derivative(), ps.Polynomial([1, 2, 3])]
    assert not any("@" in written(equation, style) for equation in equations)
    disturb(monkeypatch, LatexPrinter if style == "latex" else StrPrinter, "_print_Add")
    assert all("@" in written(equation, style) for equation in equations)


@pytest.mark.parametrize(
    ("style", "printer"),
    [
        *(("__str__", StrPrinter), ("latex", LatexPrinter), ("python", NumPyPrinter)),
        *(("r", RCodePrinter), ("c", C89CodePrinter), ("js", JavascriptCodePrinter)),
    ],
)
def test_each_language_has_its_own_sympy_printer(monkeypatch, style, printer):
    assert "@" not in written(ps.Polynomial(2 * x**3), style)
    disturb(monkeypatch, printer, "_print_Pow")
    assert "@" in written(ps.Polynomial(2 * x**3), style)


def test_sympy_writes_the_terms_of_a_table(small, monkeypatch):
    fit = ps.fit("y ~ x + x**2", small)
    disturb(monkeypatch, LatexPrinter, "_print_Pow")
    assert "x^{2}@" in ps.table(fit).latex()
    assert "x^{2}@" in ps.table(fit.coefficients()).latex()


def test_sympy_solves_and_typesets_an_equation(small):
    fit = ps.fit("y ~ x + x**2", small)
    equation = sympy.sympify(fit.equation(digits=9, names={"x": "Speed"}))
    assert equation == sympy.Eq(y, fit.expr)
    roots = np.sort(np.roots([33, -111, 295 - 560]))
    np.testing.assert_allclose(np.array(sympy.solve(equation.subs(y, 10), x), float), roots)
    assert sympy.solve(fit.equation(), y) == [fit.expr]
    assert sympy.latex(fit.equation()) == fit.equation().latex()
    assert sympy.latex(equation).startswith("y = 0.589285714285714 x^{2}")


@pytest.mark.parametrize("form", ["auto", "ascending", "centred", "horner", "groups"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ g * poly(year, 7)",  # in plain powers nothing would be left of it
        "np.log(y) ~ C(g, Sum) * x + np.sqrt(x) + I(1/x) + C(z > 0) + I(x * (z < 1)) + flag",
    ],
)
def test_the_right_side_lambdifies_to_the_fit(mixed, formula, form):
    fit = ps.fit(formula, mixed)
    equation = sympy.sympify(fit.equation(form=form))
    assert equation.lhs == (sympy.log(y) if "log" in formula else y)
    symbols = list(equation.rhs.free_symbols)
    values = sympy.lambdify(symbols, equation.rhs)(*(mixed[s.name].to_numpy() for s in symbols))
    np.testing.assert_allclose(values, fit.fittedvalues, rtol=1e-10)
    assert r"\mathbf{1}[g = \text{b}]" in sympy.latex(equation)


def test_curves_derivatives_and_polynomials_are_equations_too(mixed):
    fit = ps.fit("y ~ poly(x, 2) * z", mixed)
    curve, held = fit.curve("x", at={"z": 0.5}), fit.expr.subs("z", 0.5)
    for equation, left, right in [
        (curve.equation(), "y", held),
        (curve.equation(form="vertex"), "y", held),
        (curve.equation(form="factored"), "y", held),
        (curve.derivative(), "dy_dx", held.diff(x)),
        (curve.antiderivative(start=1), "integral_y", held.integrate((x, 1, x))),
    ]:
        found = sympy.sympify(equation)
        assert isinstance(found, sympy.Eq)
        assert found.lhs == sympy.Symbol(left)
        assert float(found.rhs.subs(x, 3)) == pytest.approx(float(right.subs(x, 3)), rel=1e-12)
        assert pickle.loads(pickle.dumps(equation)).latex() == equation.latex()


def test_a_written_polynomial_is_its_expression():
    written = ps.Polynomial([2, -6, 4], form="factored")
    assert sympy.sympify(written) == 2 * x**2 - 6 * x + 4
    assert sympy.solve(written, x) == [1, 2]
    assert pickle.loads(pickle.dumps(written)).latex() == written.latex()


def test_the_symbolic_form_has_symbols_for_coefficients(small):
    first, second = sympy.symbols("beta_0 beta_1")
    assert sympy.sympify(ps.fit("y ~ x", small).equation(form="symbolic")).rhs == first + second * x


def test_a_formulas_functions_keep_the_order_in_which_they_were_written(mixed):
    parts = ["sin(z - (x + 1))", "maximum(z, 0.5)", "exp(-z)", "cos(z*x/(x*x) + z**-3)", "2**(-z)"]
    text = str(ps.fit("y ~ " + " + ".join(f"I({part})" for part in parts), mixed).equation())
    assert all(f"*{part} " in text for part in parts)


def test_horners_form_of_the_highest_degree_needs_no_deep_recursion():
    polynomial = ps.Polynomial([1] * 1001, form="horner")
    assert str(polynomial) == "(" * 999 + "x" + " + 1)*x" * 999 + " + 1"
    exec(polynomial.code("python"), scope := {})
    assert scope["predict"](0.5) == pytest.approx(2, rel=1e-15)
