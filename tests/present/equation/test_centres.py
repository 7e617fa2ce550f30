"""An equation keeps the user's centres, and so agrees with the table."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy

import polysym as ps

T = np.arange(0.0, 45, 5)
EXACT = pd.DataFrame({"t": T, "R": 100 + 0.4 * (T - 20) - 0.002 * (T - 20) ** 2})


def typed_in(equation, frame):
    return eval(str(equation).split(" = ", 1)[1], {"log": np.log, **frame})


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I(t - 20) + I((t - 20)**2)", "R = -0.002*(t - 20)**2 + 0.4*(t - 20) + 100"),
        ("poly(I(t - 20), 2)", "R = -0.002*(t - 20)**2 + 0.4*(t - 20) + 100"),
        ("poly(I((t - 20) / 10), 2)", "R = -0.002*(t - 20)**2 + 0.4*(t - 20) + 100"),
        ("t + I((t - 20)**2)", "R = -0.002*(t - 20)**2 + 0.4*t + 92"),
        ("poly(I(t + 5), 2)", "R = -0.002*(t + 5)**2 + 0.5*(t + 5) + 88.75"),
        ("poly(t, 2)", "R = -0.002*t**2 + 0.48*t + 91.2"),
    ],
)
def test_a_written_centre_is_kept(terms, expected, tmp_path):
    fit = ps.fit(f"R ~ {terms}", EXACT)
    fit.save(tmp_path / "fit.json")
    for each in (fit, ps.load(tmp_path / "fit.json")):
        equation = pickle.loads(pickle.dumps(each.equation()))
        assert (str(equation), equation.notes) == (expected, ())
        assert str(each.equation(form="standard")) == "R = -0.002*t**2 + 0.48*t + 91.2"


def test_generated_formulas_print_the_coefficients_of_the_table(mixed):
    rng = np.random.default_rng(1)
    for _ in range(12):
        x = rng.choice(["(x - 5)", "(x - 4.1)", "(log(x) - 1)", "center(x)"])
        year = rng.choice(["(year - 2000)", "(year - 1989.5)"])
        terms = [f"I({x})", f"I({year})", f"I({x}**2)", f"I({year}**3)", f"I({x} * {year})", "z"]
        terms = [*rng.permutation(terms)[:4], rng.choice(["g", f"g:I({x}**3)"])]
        fit = ps.fit("y ~ " + " + ".join(terms), mixed)
        equation = fit.equation()
        assert np.abs(typed_in(equation, mixed) - fit.fittedvalues).max() <= 0.01 * fit.sigma
        numbers = [
            abs(float(n))
            for n in sympy.sympify(
                str(equation).split(" = ", 1)[1].replace("==", "+").replace('"', ""), evaluate=False
            ).atoms(sympy.Number)
        ]
        for value in fit.params.abs():
            assert float(f"{value:.{equation.digits}g}") in numbers, fit.formula


def test_other_forms_and_curves_keep_the_centre(mixed):
    fit = ps.fit("y ~ poly(I(x - 5), 2) * g + z", mixed)
    for form in ("centred", "ascending", "horner"):
        assert "(x - 5)" in str(equation := fit.equation(form=form))
        assert np.abs(typed_in(equation, mixed) - fit.fittedvalues).max() <= 0.01 * fit.sigma
    assert str(fit.equation(form="groups")).count("(x - 5)**2") == 3
    curve = ps.fit("R ~ poly(I(t - 20), 2)", EXACT).curve()
    assert str(curve.derivative()) == "dR_dt = -0.004*(t - 20) + 0.4"
    assert "(x - 5)**2" in str(fit.curve("x").equation())


def test_a_written_centre_that_cannot_carry_the_fit_gives_way(mixed):
    fit = ps.fit("y ~ poly(I(year - 1), 7)", mixed)
    assert "centred on round values" in fit.equation().notes[0]
    assert np.abs(typed_in(fit.equation(), mixed) - fit.fittedvalues).max() <= 0.01 * fit.sigma


def test_centre_chooses_one(mixed):
    fit = ps.fit("R ~ poly(t, 2)", EXACT)
    assert str(fit.equation(centre=20)) == "R = -0.002*(t - 20)**2 + 0.4*(t - 20) + 100"
    assert str(fit.curve().derivative(centre=20)) == "dR_dt = -0.004*(t - 20) + 0.4"
    fit = ps.fit("y ~ poly(I(z - 1), 2) + poly(log(x), 2)", mixed)
    equation = fit.equation(centre={"log(x)": 1.5})
    assert "(z - 1)**2" in str(equation)
    assert "(log(x) - 1.5)**2" in str(equation)
    assert np.abs(typed_in(equation, mixed) - fit.fittedvalues).max() <= 0.01 * fit.sigma
    assert "z**2" in str(fit.equation(centre={"z": 0}))
    days = EXACT.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(T, "D"))
    assert "0.4*(t - 20) + 100" in str(ps.fit("R ~ poly(t, 2)", days).equation(centre="2020-01-21"))


def test_a_centre_far_from_the_data_is_warned_of(mixed):
    with pytest.warns(ps.PrecisionWarning, match="leave centre= out"):
        ps.fit("y ~ poly(year, 9)", mixed).equation(centre=1)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"centre": 3}, "which of 'x' and 'z'"),
        ({"centre": {"g": 3}}, "polynomial in 'x' and 'z'"),
        ({"centre": {"x": "mean"}}, "one finite number"),
        ({"centre": {"x": [1, 2]}}, "one finite number"),
        ({"centre": {"x": np.nan}}, "one finite number"),
        ({"centre": {"x": 3}, "form": "standard"}, "no centre to choose"),
    ],
)
def test_bad_centres(mixed, options, said):
    with pytest.raises(ps.OptionError, match=said):
        ps.fit("y ~ x + z + g", mixed).equation(**options)
