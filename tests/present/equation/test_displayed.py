"""What stands around an equation: folded levels, units, and the range over which it holds."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from astropy import units

import polysym as ps

LINE = {"t": [0, 10, 20, 30], "R": [100, 104, 108, 112]}


@pytest.fixture(scope="module")
def panel():
    rng, n = np.random.default_rng(0), 360
    frame = pd.DataFrame(
        {
            "x": np.resize(np.arange(-3.0, 8), n),
            "country": np.repeat([f"c{i:02}" for i in range(12)], 30),
            "g": rng.choice(["a", "b"], n),
        }
    )
    return frame.assign(y=frame.x**2 + np.repeat(np.arange(12), 30) + rng.normal(size=n))


def said(fit):
    return " ".join(str(fit.summary()).split())


def test_many_levels_fold_in_the_display_and_say_so(panel):
    fit = ps.fit("y ~ poly(x, 2) + country + g", panel)
    assert "+ alpha_country" in said(fit)
    assert "one value for each of its 12 levels and 0 where country = c00" in said(fit)
    assert "such as g = b, is 1" in said(fit)
    assert "country == " not in said(fit)
    assert "α_country" in fit._repr_html_()
    assert str(fit.equation()).count("country == ") == 11
    assert b"are written alpha, with" in said(fit).encode("cp1252")
    assert "alpha" not in said(ps.fit("y ~ x + country", panel[:300]))


@pytest.mark.parametrize("terms", ["x + country + g", "0 + country + x", "poly(x, 2) * country"])
def test_a_folded_equation_is_the_fit_once_its_symbols_have_values(panel, terms):
    fit = ps.fit(f"y ~ {terms}", panel)
    folded = pickle.loads(pickle.dumps(fit.equation(fold=True)))
    of_level = {
        "alpha": "country[T.c03]" if "Intercept" in fit.params else "country[c03]",
        "beta": "I(x ** 2):country[T.c03]",
        "gamma": "x:country[T.c03]",
    }
    values = {f"{word}_country": fit.params.get(label, 0) for word, label in of_level.items()}
    found = sympy.sympify(folded).rhs.subs({**values, "x": 2}).subs("g", "b")
    expected = fit.predict({"x": [2], "country": ["c03"], "g": ["b"]}, "allow").item()
    assert float(found) == pytest.approx(expected)
    assert r"\alpha_{\mathrm{country}}" in folded.latex()
    assert folded.code("r") == fit.equation().code("r")


def test_groups_far_apart_fold_into_a_function(panel):
    apart = panel.assign(x=panel.x + 1000 * panel.country.str[1:].astype(int))
    equation = ps.fit("y ~ poly(x, 4) * country", apart).equation(fold=True)
    assert equation.pretty() == "y = f_country"
    assert "one polynomial for each of its 12 levels" in equation.notes[0]


def test_units_go_to_a_where_line_and_never_into_the_algebra():
    fit, given = ps.fit("R ~ t", LINE), {"t": "°C", "R": "Ω"}
    equation = fit.equation(units=given, names={"t": "θ"})
    assert equation.pretty() == "R = 0.4 θ + 100\nwhere R is in Ω and θ in °C"
    assert eval(str(equation).split(" = ")[1], {"θ": 10}) == 104
    assert equation.expr == fit.expr
    assert "where" in equation.latex().split("\\\\\n")[1]
    slope = fit.curve().derivative(units=given)
    assert slope.pretty() == "dR/dt = 0.4\nwhere R is in Ω and t in °C"
    assert ps.Polynomial([2, 1], "t", units={"t": "s"}).pretty() == "2 t + 1\nwhere t is in s"
    hostile = fit.equation(units={"t": "\n1/0 # \\input{x} $"})
    assert eval(str(hostile).split(" = ")[1], {"t": 0}) == 100
    assert r"\input" not in hostile.latex()


def test_quantities_bring_their_units(tmp_path):
    data = {"t": LINE["t"] * units.m / units.s**2, "R": LINE["R"] * units.kg}
    ps.fit("R ~ t", data).save(tmp_path / "fit.json")
    fit = ps.load(tmp_path / "fit.json")
    assert "where R is in kg and t in m/s²." in said(fit)
    assert "t from 0 to 30 m/s²." in said(fit)
    assert fit.equation(units={"t": ""}).pretty().endswith("\nwhere R is in kg")


@pytest.mark.parametrize(("given", "said"), [({"T": "K"}, "units has 'T'"), ("K", "must map")])
def test_bad_units(given, said):
    fit = ps.fit("R ~ t", LINE)
    for call in (fit.equation, fit.curve().derivative):
        with pytest.raises(ps.OptionError, match=said):
            call(units=given)


def test_the_display_states_where_the_equation_holds(panel, tmp_path):
    assert "range of the data: x from -3 to 7." in said(ps.fit("y ~ poly(x, 2) + g", panel))
    assert "holds" not in said(ps.fit("y ~ C(x)", panel))
    ps.fit("y ~ x * g", panel[(panel.g == "a") | (panel.x > 1)]).save(tmp_path / "fit.json")
    own = "x runs from -3 to 7 where g = a and 2 to 7 where g = b."
    assert own in said(ps.load(tmp_path / "fit.json"))
    blends = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    mixture = pd.DataFrame(blends, columns=list("abc")).assign(y=panel.y)
    assert "It needs a, b and c to add up to 1." in said(ps.fit("y ~ 0 + a + b + c", mixture))
