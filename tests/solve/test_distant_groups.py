"""Groups on ranges so far apart that no shared basis has the digits for their curves."""

import numpy as np
import pandas as pd
import pytest
from exact import ExactFit, digits, powers, rationals
from numpy.testing import assert_allclose

import polysym as ps

RANGES = {
    "scales": lambda u, group: (1 + u) * np.array([1, 1e3, 1e6])[group],
    "reference farthest": lambda u, group: (1 + u) * np.array([1e9, 1e-3, 1])[group],
    "hours, months apart": lambda u, group: 1.7e9 + 3600 * u + np.array([0, 3e6, 9e6])[group],
}
LEVELS = np.array(list("abc"))


@pytest.fixture(params=RANGES)
def data(request):
    rng = np.random.default_rng(8)
    group, u, z = np.arange(60) % 3, rng.random(60), rng.random(60)
    y = group + (1 + group) * (u - 0.4) ** 2 + (z - 0.5) ** 2 + rng.normal(0, 0.02, 60)
    return pd.DataFrame({"x": RANGES[request.param](u, group), "z": z, "g": LEVELS[group], "y": y})


def columns(data, own, shared=(), intercepts=True):
    a, b, c = (rationals((data.g == level) * 1) for level in LEVELS)
    flags = (a + b + c, b, c) if intercepts else (a, b, c)
    found = [power * flag for power in powers(data.x, own) for flag in flags]
    return found + powers(data.x, shared)


@pytest.mark.parametrize(
    ("formula", "model"),
    [
        ("g * poly(x, 6)", (range(7),)),
        ("g * poly(x, 4) + I(x**6)", (range(5), [6])),
        ("0 + g:poly(x, 4)", (range(1, 5), [], False)),
    ],
)
@pytest.mark.parametrize("copies", [1, 400])
def test_coefficients_match_exact_arithmetic(data, formula, model, copies):
    fit = ps.fit(f"y ~ {formula}", pd.concat([data] * copies))
    exact = ExactFit(columns(data, *model), data.y)
    order, exact_order = np.argsort(fit.params.to_numpy()), np.argsort(exact.params)
    errors = exact.bse * np.sqrt(exact.df / fit.df_resid)
    assert digits(fit.params.iloc[order], exact.params[exact_order]) > 10
    assert digits(fit.bse.iloc[order], errors[exact_order]) > 10
    assert_allclose(fit.predict(data), exact.fitted, rtol=0, atol=1e-11)


def readings(curve, x):
    low, high = x.quantile([0.1, 0.9])
    turns = curve.turning_points()
    turns = turns[turns.estimate.between(low, high)]
    assert len(turns)
    tables = [curve.slope(x.to_numpy()), curve.integral(low, high), turns]
    return pd.concat([table[["estimate", "std_error"]] for table in tables]).to_numpy()


def test_each_group_is_as_if_fitted_alone(data, tmp_path):
    ps.fit("y ~ g * poly(x, 5)", data, cov="HC3").save(tmp_path / "model.json")
    joint = ps.load(tmp_path / "model.json")
    for level, rows in data.groupby("g"):
        alone = ps.fit("y ~ poly(x, 5)", rows, cov="HC3").curve("x")
        found = readings(joint.curve("x", at={"g": level}), rows.x)
        assert_allclose(found, readings(alone, rows.x), rtol=1e-8)


# A surface counts from the middle of the whole range, so it cannot resolve 1e-12 of that range.
@pytest.mark.parametrize("data", ["scales", "hours, months apart"], indirect=True)
def test_surfaces_and_average_slopes(data):
    joint = ps.fit("y ~ g * poly(x, z, degree=2)", data)
    for level, rows in data.groupby("g"):
        alone = ps.fit("y ~ x + z", rows, degree=2)
        found = joint.surface("x", "z", at={"g": level}).stationary_point()
        assert_allclose(found.estimate, alone.surface().stationary_point().estimate, rtol=1e-8)
        slopes = joint.curve("x", by="g").average_slope(observed=True)
        assert_allclose(slopes.estimate[level], alone.curve("x").average_slope().estimate, 1e-9)


@pytest.mark.parametrize("terms", ["g * poly(x, 6) + z", "g * poly(x, 4) + x:z + C(z > 0.5)"])
def test_what_is_printed_or_exported_gives_the_fit(data, terms, tmp_path):
    fit = ps.fit(f"y ~ {terms}", data)
    fit.save(tmp_path / "model.json")
    given, allowed = {name: data[name].to_numpy() for name in "gxz"}, fit.sigma / 100

    def typed_in(equation):
        return eval(str(equation).partition(" = ")[2], {}, given)

    for model in (fit, ps.load(tmp_path / "model.json")):
        for form in ("auto", "horner", "ascending"):
            assert_allclose(typed_in(model.equation(form=form)), fit.fittedvalues, 0, allowed)
        assert str(model.equation(form="groups")) == str(fit.equation(form="groups"))
        exec(model.equation().code("python"), code := {})
        assert_allclose(code["predict"](**given), fit.fittedvalues, 0, 1e-10)
    for level in LEVELS:
        own, curve = data.g == level, fit.curve("x", at={"g": level, "z": 0.25})
        expected = fit.predict(data[own].assign(z=0.25), "allow")
        assert_allclose(typed_in(curve.equation())[own], expected, 0, allowed)


def test_degrees_are_nested(data):
    sums = [float(ExactFit(columns(data, range(top + 1)), data.y).ssr) for top in range(5)]
    table = ps.fit("y ~ g * poly(x, 4)", data).anova()
    assert_allclose(table["rss"].loc[1:], sums[1:], rtol=1e-10)


@pytest.mark.parametrize("terms", ["g * poly(x, 4)", "g / poly(x, 4)", "g * poly(x, 4) + I(x**6)"])
def test_variance_inflation_is_of_the_variables_as_given(data, terms):
    found = ps.fit(f"y ~ {terms} + z", data).conditioning().variable_vif
    one, b, c = columns(data, [0])
    z = rationals(data.z)
    others = {"x": [one, b, c, z], "z": columns(data, range(5), [6] * ("6" in terms))}
    for name, rest in others.items():
        inflation = ExactFit([one], data[name]).ssr / ExactFit(rest, data[name]).ssr
        assert_allclose(found[name], float(inflation), rtol=1e-8)


def test_a_rare_group_that_the_sample_misses():
    rng = np.random.default_rng(2)
    x, g = rng.random(40_000), np.full(40_000, "a")
    y = rng.normal(size=40_000)
    x[101:107], g[101:107] = x[101:107] + 1e8, "b"
    x[:2] = -1, 2e8  # so that the rare rows are not the extremes
    fit = ps.fit("y ~ 0 + g + g:poly(x, 4)", {"x": x, "g": g, "y": y})
    exact = ExactFit(powers(x[101:107], range(5)), y[101:107])
    assert digits(fit.params.filter(like="[b]"), exact.params) > 10


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("rounding", [0, 1])
def test_a_group_with_too_few_values_is_still_refused(data, level, rounding):
    own = data.g == level
    three = np.resize(data.x[own].to_numpy()[:3], 20)
    data.loc[own, "x"] = three + rounding * np.spacing(three) * (np.arange(20) % 2)
    with pytest.raises(ps.DataError, match="aliased"):
        ps.fit("y ~ g * poly(x, 3)", data)
