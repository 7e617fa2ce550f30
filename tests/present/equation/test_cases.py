"""Splines and pieces print as a polynomial for each stretch."""

import pickle
import re
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from programs import program
from scipy.interpolate import make_lsq_spline

import polysym as ps

FORMULAS = [
    "y ~ bs(x, df=6)",
    "y ~ bs(year, df=6) + z + g",
    "y ~ 0 + cr(year, df=5)",
    "y ~ g * bs(x, df=4)",
    "y ~ z * cr(x, df=3, constraints='center') + bs(year, df=4, degree=2)",
    "y ~ bs(x, df=3, degree=2) * bs(z, df=2, degree=1)",
    "y ~ bs(log(x), df=4) + x",
    "y ~ bs(I(year - 2000), df=4) + poly(I(z - 1), 2)",
    "y ~ bs(x, knots=[4, 4, 6], degree=1) + I(x**2)",
    "y ~ piecewise(year, 3, breaks=[2000, 2010], smooth=None)",
    "y ~ piecewise(z, 0, breaks=[-0.5, 0], smooth=None) + x",
]


def typed_back(equation, data):
    scope = vars(np) | {name: data[name].to_numpy() for name in data}
    values = np.full(len(data), np.nan)
    for right, group in re.findall(
        r"^y = ((?:.|\n[ )])*?)(?:  # (.*))?$(?!\n[ )])", str(equation), re.M
    ):
        values = np.where(eval(group or "True", scope), eval(right, scope), values)
    return values


@pytest.mark.parametrize("formula", FORMULAS)
def test_what_is_printed_is_the_fit(formula, mixed, tmp_path):
    fit = ps.fit(formula, mixed)
    tolerance = 0.01 * np.sqrt((fit.resid**2).sum() / fit.df_resid)
    fit.save(tmp_path / "fit.json")
    loaded = ps.load(tmp_path / "fit.json")
    for form in ("auto", "centred", "horner", "ascending", "groups"):
        equation = fit.equation(form=form)
        assert_allclose(typed_back(equation, mixed), fit.fittedvalues, 0, tolerance)
        assert str(loaded.equation(form=form)) == str(equation)
    equation = fit.equation()
    assert equation.digits <= 6
    assert str(pickle.loads(pickle.dumps(equation))) == str(equation)
    if equation.digits > 4:
        with pytest.warns(ps.PrecisionWarning):
            fit.equation(equation.digits - 1)
    # At full precision it holds beyond the outer knots too.
    far = mixed.assign(x=mixed.x**2 / 4, year=2 * mixed.year - 2005, z=2 * mixed.z)
    for right, tolerance in ((sympy.sympify(equation).rhs, 1e-7), (fit.expr, 1e-4)):
        assert right.has(sympy.Piecewise)
        function = sympy.lambdify(sympy.symbols("x z g year"), right, "numpy")
        found = function(*(far[name].to_numpy() for name in ("x", "z", "g", "year")))
        assert_allclose(found, fit.predict(far, "allow"), 0, tolerance)


def test_the_pieces_are_those_of_scipy(mixed):
    rows, x = mixed.sort_values("x"), sympy.Symbol("x")
    knots = [*[rows.x.min()] * 4, 3, 6, *[rows.x.max()] * 4]
    spline = make_lsq_spline(rows.x, rows.y, knots)
    fit = ps.fit("y ~ bs(x, knots=[3, 6])", rows)
    assert [condition for _, condition in fit.expr.args] == [x < 3, x < 6, True]
    for (piece, _), inside in zip(fit.expr.args, (2, 4, 7), strict=True):
        found = [float(piece.diff(x, order).subs(x, inside)) for order in range(4)]
        assert_allclose(found, [spline(inside, order) for order in range(4)], 1e-9)
    assert (fit.equation().degree, fit.equation().terms) == (3, [fit.expr])
    with pytest.raises(ps.ModelError, match="Each stretch"):
        _ = fit.equation().constant


@pytest.fixture(scope="module")
def jump():
    x = np.arange(1, 13) / 10
    data = {"x": x, "y": np.where(x < 0.7, 2 * x + 1, 9 - x)}
    return ps.fit("y ~ piecewise(x, 1, breaks=[0.7], smooth=None)", data)


def test_each_style_has_its_cases(jump):
    equation = jump.equation()
    assert str(equation) == "y = (\n    (x < 0.7)*(2*x + 1)\n    + (x >= 0.7)*(-x + 9)\n)"
    assert equation.pretty() == "y = ⎧ 2 x + 1   for x < 0.7\n    ⎩ −x + 9    for x ≥ 0.7"
    assert equation.latex().split("\n") == [
        *(r"y = \begin{cases}", r"2\,x + 1 & x < 0.7 \\", r"-x + 9 & x \geq 0.7", r"\end{cases}")
    ]
    assert "cases" not in equation.latex(dialect="mathtext")
    assert "<mtable" in jump._repr_html_()
    assert jump.equation(form="factored").pretty().startswith("y = ⎧ 2 (x + 0.5)")
    assert "2*(x - 1) + 3" in str(jump.equation(centre=1))


def test_word_and_plots_have_the_cases(jump, tmp_path):
    program("pandoc")
    ps.report(tmp_path / "fit.docx", jump.equation())
    body = zipfile.ZipFile(tmp_path / "fit.docx").read("word/document.xml").decode()
    assert re.search(r'begChr m:val="{" />(<m:sepChr [^>]*>)?<m:endChr m:val="" /><m:grow', body)
    assert body.count("<m:mr>") == 2
    jump.plot(figure := Figure())
    drawn = " ".join(text.get_text() for text in figure.findobj(Text))
    assert re.search(r"2\\,x \+ 1.*x < 0.7.*-x \+ 9.*x \\geq 0.7", drawn, re.S)


def test_sql_jumps_at_the_moment_of_the_break(small):
    times = small.assign(x=pd.date_range("2021-03-01", periods=8, freq="11h"))
    fit = ps.fit("y ~ piecewise(x, 1, breaks=['2021-03-02 20:00'], smooth=None)", times)
    with closing(sqlite3.connect(":memory:")) as database:
        times.to_sql("t", database)
        found = database.execute(f"SELECT {fit.equation().code('sql')} FROM t").fetchall()
    assert_allclose(np.ravel(found), fit.fittedvalues, 1e-10)


def test_a_break_belongs_to_the_stretch_that_it_starts(jump):
    before = np.nextafter(0.7, 0)
    assert_allclose([float(jump.expr.subs("x", x)) for x in (before, 0.7)], [2.4, 8.3])
    assert_allclose(typed_back(jump.equation(), pd.DataFrame({"x": [before, 0.7]})), [2.4, 8.3])


def test_a_long_break_is_rounded_only_where_the_curve_is_continuous(mixed):
    term = "y ~ piecewise(x, 1, breaks=[4.123456789012345], smooth={})"
    assert "(x < 4.123)" in str(ps.fit(term.format(0), mixed).equation(4))
    assert "(x < 4.123456789012345)" in str(ps.fit(term.format(None), mixed).equation(4))


@pytest.mark.parametrize(
    ("argument", "place"),
    [("I(x / 10)", 0.07), ("I(x - 100)", -99.3), ("I(3 * x + 1)", 3 * 0.7 + 1)],
)
def test_a_rescaled_column_is_printed_as_itself(jump, argument, place):
    x = np.arange(1, 13) / 10
    term = f"piecewise({argument}, 1, breaks=[{place}], smooth=None)"
    data = pd.DataFrame({"x": x, "y": jump.fittedvalues + x * 37 % 0.13})
    fit = ps.fit(f"y ~ {term}", data)
    assert fit.equation().pretty().startswith("y = ⎧")
    assert_allclose(typed_back(fit.equation(17), data), fit.fittedvalues, 1e-11)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_any_unit_gives_the_same_digits(mixed, unit):
    fits = (ps.fit("y ~ bs(x, df=5)", mixed.assign(x=mixed.x * u)) for u in (1, unit))
    plain, scaled = (
        float(fit.expr.subs("x", 5 * u)) for fit, u in zip(fits, (1, unit), strict=True)
    )
    assert scaled == pytest.approx(plain, rel=1e-11)


def test_an_estimated_break_prints_saves_and_exports(mixed, tmp_path):
    fit = ps.fit("y ~ piecewise(x, 1, breaks=1) + z", mixed)
    assert re.search(r"x < \d\.\d{3,5}\)", str(fit.equation()))
    assert str(fit.equation(form="symbolic")).count("beta") == len(fit.params)
    assert_allclose(typed_back(fit.equation(17, "errors"), mixed), fit.fittedvalues, 1e-12)
    assert str(fit.curve("x").derivative(form="symbolic")).count("beta") == 2
    fit.save(tmp_path / "fit.json")
    scope = {}
    exec(ps.load(tmp_path / "fit.json").equation().code("python"), scope)
    assert_allclose(scope["predict"](mixed.x, mixed.z), fit.fittedvalues, 1e-12)


def test_a_natural_spline_is_straight_at_its_ends(mixed):
    rows = ps.fit("y ~ 0 + cr(year, df=4)", mixed).equation().pretty().splitlines()
    powers = ["".join(re.findall("[²³]", row)) for row in rows]
    assert powers == ["", "³", "³²", "³²", ""]


def test_other_terms_stand_outside_the_cases(mixed):
    fit = ps.fit("y ~ g * bs(x, df=4) + bs(year, df=4) + z", mixed.assign(g=mixed.g == "b"))
    first = fit.equation().pretty().splitlines()[0]
    assert re.fullmatch(r"y = f₁\(x\) \+ f₂\(year\) \+ f₃\(x\)·\[g = True\] \+ [\d.]+ z", first)
    assert fit.equation(names={"z": "f"}).pretty().startswith("y = s₁(x)")


def test_breaks_in_dates_are_given_as_dates(small):
    dates = small.assign(x=pd.date_range("2021-03-01", periods=8))
    equation = ps.fit("y ~ piecewise(x, 1, breaks=['2021-03-05'])", dates).equation()
    assert "(x < 4)" in str(equation)
    assert "The stretches of x meet at 2021-03-05." in equation.notes


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[2], FORMULAS[9]])
def test_a_curve_has_a_derivative_and_an_antiderivative(formula, mixed):
    curve, year = ps.fit(formula, mixed).curve("year"), np.arange(1991.0, 2020)
    values = curve.value(year).iloc[:, 0], curve.slope(year).iloc[:, 0]
    values += ([curve.integral(1990.5, end).iloc[0, 0] for end in year],)
    equations = curve.equation(), curve.derivative(), curve.antiderivative(1990.5)
    for equation, right in zip(equations, values, strict=True):
        scope = {}
        exec(equation.code("python"), scope)
        assert_allclose(scope["predict"](year), right, 1e-8, 1e-8)


def test_many_stretches_are_abridged_and_break_across_pages():
    x = np.linspace(0, 30, 300)
    fit = ps.fit("y ~ bs(x, df=60)", {"x": x, "y": np.sin(x) + x * 1e3 % 1})
    assert "y = f(x) " in (shown := " ".join(repr(fit).split()))
    assert "58 polynomial pieces" in shown
    assert "cases" not in fit.equation().latex(environment="align*")
    assert "align*" in fit.equation().notes[-1]


def test_splines_too_large_to_multiply_out_keep_their_columns():
    rng = np.random.default_rng(0)
    data = dict(zip("abcy", rng.random((4, 3000)), strict=True))
    equation = ps.fit("y ~ bs(a, df=7):bs(b, df=7):bs(c, df=7)", data).equation()
    assert "bs_0(a)" in str(equation)
    with pytest.raises(ps.LimitError, match="fewer knots"):
        equation.code("c")


@pytest.mark.filterwarnings("ignore:At 17 digits")
@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_code_refuses_pieces_that_doubles_cannot_hold(unit):
    x = np.linspace(1, 9, 20)
    with pytest.raises(ps.ModelError, match="beyond the range of double"):
        ps.fit("y ~ bs(x, df=5)", {"x": x * unit, "y": np.sin(x)}).equation().code("c")


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("more", ["", "+ g", "* g"])
def test_a_derivative_past_the_degree_of_the_pieces_is_zero(degree, more):
    data = {"x": range(12), "y": [1, 2, 2, 4, 3, 5, 9, 7, 8, 6, 7, 4], "g": [*"ab"] * 6}
    curve = ps.fit(f"y ~ piecewise(x, {degree}, breaks=[5.5]) {more}", data).curve()
    assert curve.derivative(degree + 1).expr == 0
