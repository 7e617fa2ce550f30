"""A transformed response on its own scale, against inverses worked by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps

X, Y = np.arange(1.0, 5), np.array([0.0, 1, 2, 5])


@pytest.mark.parametrize(
    ("response", "scale", "shift"),
    [
        ("log(y + 0.5)", 1, 0.5),
        ("log(y + 1/2)", 1, 0.5),
        ("log10(2**-1 + y)", 1, 0.5),
        ("log(y - -0.5)", 1, 0.5),
        ("log(1 + y - 0.5)", 1, 0.5),
        ("log1p(y - sqrt(0.25))", 1, 0.5),
        ("log(I(y + k / 4))", 1, 0.5),
        ("log(y + y.mean() / 4)", 1, 0.5),
        ("log(2 * y + 1)", 2, 1),
        ("log2((y + 1) / 1000)", 0.001, 0.001),
        ("log(10 - y)", -1, 10),
    ],
)
def test_predictions_are_of_y(response, scale, shift):
    fit = ps.fit(f"{response} ~ x", {"x": X, "y": Y}, env={"k": 2})
    line = np.polyval(np.polyfit(X, np.log(scale * Y + shift), 1), X)
    expected = (np.exp(line) - shift) / scale
    assert_allclose(fit.predict(X, back_transform="median"), expected, rtol=1e-10)
    limits = fit.intervals(X, back_transform="median")
    ordered = limits[["pi_lower", "ci_lower", "fit", "ci_upper", "pi_upper"]]
    assert (np.diff(ordered) > 0).all()
    logged = ps.fit("z ~ x", {"x": X, "z": np.log(scale * Y + shift)}).intervals(X)["std_error"]
    assert_allclose(limits["std_error"], logged * np.exp(line) / abs(scale), rtol=1e-9)


@pytest.mark.parametrize("rate", ["100 * y / x", "y / x * 100"])
def test_a_rate_keeps_its_multiplier(rate):
    fit = ps.fit(f"log({rate} + 1/2) ~ x", {"x": X, "y": Y})
    assert_allclose(fit.predict(back_transform="median"), np.exp(fit.fittedvalues) - 0.5)


@pytest.fixture(scope="module")
def shares():
    rng = np.random.default_rng(3)
    x = np.linspace(0, 1, 200)
    y = 0.3 + 0.3 * x + rng.gamma(4, 0.01, 200)
    return pd.DataFrame({"x": x, "y": y, "n": -y, "c": y - 0.5, "k": 2 + x})


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("sqrt(y)", np.square),
        ("sqrt(y + 3/8)", lambda t: t * t - 0.375),
        ("I(1 / y)", lambda t: 1 / t),
        ("I(1000 / (y + 273.15))", lambda t: 1000 / t - 273.15),
        ("I(1 / n)", lambda t: 1 / t),
        ("I(y - 100)", lambda t: t + 100),
        ("I(y**2)", np.sqrt),
        ("I(n**2)", lambda t: -np.sqrt(t)),
        ("I((n - 1)**-3)", lambda t: 1 / np.cbrt(t) + 1),
        ("I(c**3)", np.cbrt),
        ("np.cbrt(c)", lambda t: t**3),
        ("I(y**(1/3))", lambda t: t**3),
        ("I((y**0.3 - 1) / 0.3)", lambda t: (0.3 * t + 1) ** (1 / 0.3)),
        ("I(1 / sqrt(y))", lambda t: t**-2),
        ("exp(y)", np.log),
        ("I(10**y)", np.log10),
        ("I(-log10(y))", lambda t: 10**-t),
        ("log(abs(n))", lambda t: -np.exp(t)),
        ("log(y / (1 - y))", lambda t: 1 / (1 + np.exp(-t))),
        ("I(log(y) - log(1 - y))", lambda t: 1 / (1 + np.exp(-t))),
        ("log(-log(1 - y))", lambda t: 1 - np.exp(-np.exp(t))),
        ("np.arcsin(sqrt(y))", lambda t: np.sin(t) ** 2),
        ("np.arcsinh(c)", np.sinh),
        ("np.arctanh(c)", np.tanh),
        ("sin(y)", np.arcsin),
        ("I(sqrt(y) + sqrt(y + 1))", lambda t: ((t * t - 1) / (2 * t)) ** 2),
        ("sqrt(y / k)", np.square),
        ("log(1 + y + k)", np.expm1),
    ],
)
def test_any_response_that_can_be_inverted(shares, response, undo, tmp_path):
    fit, x = ps.fit(f"{response} ~ x", shares), np.array([0.05, 0.9])
    plain, own = fit.intervals(x), fit.intervals(x, back_transform="median")
    t = plain["fit"].to_numpy()
    assert_allclose(own["fit"], undo(t), rtol=1e-10)
    for pair in (["ci_lower", "ci_upper"], ["pi_lower", "pi_upper"]):
        assert_allclose(own[pair], np.sort(undo(plain[pair].to_numpy())), rtol=1e-10)
    step = 1e-3 * plain["std_error"].to_numpy()
    assert_allclose(own["std_error"], np.abs(undo(t + step) - undo(t - step)) / 2e-3, rtol=1e-5)
    found = fit.curve().solve(own["fit"], original_scale=True)
    assert_allclose(found["estimate"], x, rtol=1e-7)
    fit.save(tmp_path / "fit.json")
    smeared = undo(np.add.outer(t, fit.resid.to_numpy())).mean(axis=1)
    for each in (fit, ps.load(tmp_path / "fit.json")):
        # The cube root of c**3 has a vertical tangent among the residuals.
        rtol = 1e-2 if response == "I(c**3)" else 1e-9
        assert_allclose(each.predict(x, back_transform="mean"), smeared, rtol=rtol)


def test_smearing_adds_up_over_blocks():
    rng = np.random.default_rng(0)
    x = rng.random(200_000)
    fit = ps.fit("I(1 / y) ~ x", {"x": x, "y": 1 / (5 + x + rng.exponential(0.3, len(x)))})
    expected = np.mean(1 / (fit.predict(0.5).item() + fit.resid))
    assert fit.predict(0.5, back_transform="mean").item() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("response", "end"), [("sqrt(y)", 0.0), ("I(1 / y)", np.inf)])
def test_past_the_range_of_the_transform(shares, response, end):
    fit = ps.fit(f"{response} ~ x", shares)
    crossing = -fit.params.iloc[0] / fit.params.iloc[1]
    x = crossing * np.array([0.999, 1.5])
    with pytest.warns(ps.PolysymWarning, match="below 0 in row 1, where it has no median"):
        values = fit.predict(x, "allow", back_transform="median")
    assert values.isna().tolist() == [False, True]
    with pytest.warns(ps.PolysymWarning, match="NaN"):
        limits = fit.intervals(x, back_transform="median").drop(columns="extrapolated")
    assert limits.loc[1].isna().all()
    assert end in limits.loc[0, ["pi_lower", "pi_upper"]].tolist()
    assert limits.loc[0, "ci_lower"] < values[0] < limits.loc[0, "ci_upper"]


def test_a_reciprocal_has_no_mean_near_its_pole(shares):
    fit = ps.fit("I(1 / y) ~ x", shares)
    x = (0.01 - fit.params.iloc[0]) / fit.params.iloc[1]
    with pytest.warns(ps.PolysymWarning, match="no mean"):
        assert fit.predict(x, "allow", back_transform="mean").isna().all()


@pytest.mark.parametrize(
    "response", ["I(c ** 2)", "abs(c)", "I(1 / c)", "cos(c)", "np.floor(9 * y)", "I(y * (1 - y))"]
)
def test_a_response_that_is_not_one_to_one_is_refused(shares, response):
    fit = ps.fit(f"{response} ~ x", shares)
    for ask in (
        lambda: fit.predict(back_transform="median"),
        lambda: fit.equation().code("r", back_transform="median"),
        lambda: fit.curve().solve(0.1, original_scale=True),
    ):
        with pytest.raises(ps.ModelError, match="not one-to-one") as caught:
            ask()
        assert response in str(caught.value)


def test_readings_stay_on_the_branch_of_the_data(shares):
    with pytest.raises(ps.DataError, match=r"before it reaches the reading -0\.5"):
        ps.fit("I(y**2) ~ x", shares).curve().solve(-0.5, original_scale=True)


@pytest.mark.parametrize("response", ["y * exp(y)", "y**0.12345 + y"])
def test_readings_need_no_inverse(shares, response):
    fit = ps.fit(f"I({response}) ~ x", shares)
    with pytest.raises(ps.ModelError, match="no inverse"):
        fit.predict(back_transform="median")
    found = fit.curve().solve(0.5, original_scale=True)["estimate"]
    assert_allclose(fit.predict(found.to_numpy()), eval(response, {"y": 0.5, "exp": np.exp}))


def test_a_shift_has_a_mean_under_weights(shares):
    fit = ps.fit("I(y - 100) ~ x", shares, weights="k")
    assert_allclose(fit.predict(back_transform="mean"), fit.fittedvalues + 100)
    with pytest.raises(ps.ModelError, match="same scatter"):
        ps.fit("sqrt(y) ~ x", shares, weights="k").predict(back_transform="mean")
