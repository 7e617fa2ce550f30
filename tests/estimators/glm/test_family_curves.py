"""Curves and surfaces on the response's scale, against SymPy on the fit's own coefficients."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import integrate, optimize, stats
from statsmodels.genmod import families
from statsmodels.genmod.families import links

import polysym as ps

close = partial(np.testing.assert_allclose, rtol=1e-7, atol=1e-12)
x, z, n, t = sympy.symbols("x z n t")
B = sympy.symbols("b:5")
POLYNOMIAL = B[0] + B[1] * x + B[2] * x**2 + B[3] * z + B[4] * z**2
XS, AT = np.array([1.2, 2.5, 5.0]), {"z": 1.0}


def study():
    random = np.random.default_rng(7)
    data = pd.DataFrame(random.uniform([1, 0, 5], [6, 2, 50], (600, 3)), columns=[*"xzn"])
    risk = 1 / (1 + np.exp(2 - 0.5 * (data.x - 3) ** 2 - (data.z - 1) ** 2))
    data["y"], data["count"] = random.binomial(1, risk), random.poisson(data.n * risk)
    return data.assign(cost=random.gamma(20, 1 / (5 - 0.3 * (data.x - 3) ** 2 - (data.z - 1) ** 2)))


DATA = study()
MODELS = {
    "logit": ("y", "binomial", 1 / (1 + sympy.exp(-t)), 0),
    "probit": ("y", families.Binomial(links.Probit()), (1 + sympy.erf(t / sympy.sqrt(2))) / 2, 0),
    "cloglog": ("y", families.Binomial(links.CLogLog()), 1 - sympy.exp(-sympy.exp(t)), 0),
    "inverse": ("cost", families.Gamma(), 1 / t, 0),
    "held offset": ("count", "poisson", sympy.exp(t), sympy.log(n)),
    "moving offset": ("count", "quasipoisson", sympy.exp(t), sympy.log(n * x)),
}


class Model:
    def __init__(self, response, family, inverse, offset):
        formula = f"{response} ~ poly(x, 2) + poly(z, 2)" + f" + offset({offset})" * bool(offset)
        self.fit = ps.fit(formula, DATA, family=family)
        self.curve, self.offset = self.fit.curve("x", AT), offset
        self.whole = inverse.subs(t, POLYNOMIAL + offset)
        self.mean = self.whole.subs({z: 1, n: DATA.n.mean()})

    def at(self, expression):
        return partial(sympy.lambdify([B, x], expression), self.fit.params)

    def delta(self, function):
        """Return the estimates and errors of a function that is linear in its expression."""
        gradient = np.array([function(self.mean.diff(b)) for b in B]).reshape(len(B), -1)
        errors = np.sqrt(np.diag(gradient.T @ self.fit.cov_params().to_numpy() @ gradient))
        return np.c_[np.ravel(function(self.mean)), errors]


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return Model(*MODELS[request.param])


def both(table):
    return table[["estimate", "std_error"]]


def test_values_slopes_differences_and_areas(model):
    curve, at = model.curve, model.at
    close(both(curve.value(XS)), model.delta(lambda f: at(f)(XS)))
    for k in (1, 2, 3):
        close(both(curve.slope(XS, order=k)), model.delta(lambda f, k=k: at(f.diff(x, k))(XS)))
    close(both(curve.difference(2, 5)), model.delta(lambda f: at(f)(5.0) - at(f)(2.0)))
    close(both(curve.integral(2, 5)), model.delta(lambda f: integrate.quad(at(f), 2, 5)[0]))
    average = model.delta(lambda f: at(f.diff(x))(DATA.x.to_numpy()).mean())
    close(both(curve.average_slope()), average)


def test_average_marginal_effect(model):
    slope = sympy.lambdify([B, x, z, n], model.whole.diff(x))
    expected = slope(model.fit.params, *DATA[[*"xzn"]].to_numpy().T).mean()
    close(model.fit.curve("x").average_slope(observed=True).estimate, expected)


def test_the_lowest_point_and_the_bends(model):
    lowest = model.curve.turning_points().query("in_range").squeeze()
    place = optimize.brentq(model.at(model.mean.diff(x)), 2, 4, xtol=1e-13)
    close([lowest.estimate, lowest.fitted], [place, model.at(model.mean)(place)])
    assert (lowest.kind, model.curve.shape_test().shape) == ("minimum", "U-shaped")
    grid, bend = np.linspace(DATA.x.min(), DATA.x.max(), 2001), model.at(model.mean.diff(x, 2))
    expected = [
        optimize.brentq(bend, *grid[k : k + 2]) for k in np.flatnonzero(np.diff(bend(grid) > 0))
    ]
    found = model.curve.inflection_points()
    close(found.query("in_range").estimate, expected)
    assert len(found) <= 4


@pytest.mark.parametrize("rows", [12, 40, 200])
@pytest.mark.parametrize(("link", "bend"), [(links.Logit, 0.5), (links.CLogLog, 1 - np.exp(-1))])
def test_a_lines_inflection_has_fiellers_limits(link, bend, rows):
    curve = ps.fit("y ~ x", DATA[:rows], family=families.Binomial(link())).curve()
    columns = ["estimate", "std_error", "lower", "upper"]
    close(curve.inflection_points()[columns], curve.solve(bend)[columns])


@pytest.mark.parametrize("end", [2, 4])
def test_a_curves_inflection_has_limits_only_within_the_data(end):
    x = np.linspace(-2, end, 20)
    yes = np.round(1000 / (1 + np.exp(4 - 1.2 * x - 0.1 * x**2)))
    data = {"x": x, "yes": yes, "no": 1000 - yes}
    curve = ps.fit("cbind(yes, no) ~ poly(x, 2)", data, family="binomial").curve()
    found = curve.inflection_points().query("estimate > 0").iloc[0]
    assert found.estimate == pytest.approx(2.79, abs=0.05)
    assert found.lower < 2.79 < found.upper if end == 4 else found[["lower", "upper"]].isna().all()


def test_solving_inverts_the_band(model):
    level = model.at(model.mean)(4.5)
    found = model.curve.solve(level).query("estimate > 4").iloc[0]
    close(found.estimate, 4.5)
    band = model.curve.value([found.lower, found.upper])
    close([band.upper.iloc[0], band.lower.iloc[1]], level)


def test_equations_and_code(model):
    rows, names = DATA[["x", "z", *["n"] * bool(model.offset)]].head(), {}
    exec(model.fit.equation().code("python"), names)
    close(names["predict"](**rows), model.fit.predict(rows), rtol=1e-12)
    exec(model.curve.equation().code("python"), names)
    close(names["predict"](XS), model.at(model.mean)(XS))
    right = (POLYNOMIAL + model.offset).subs(zip(B, model.fit.params, strict=True))
    for form in ("auto", "centred", "horner", "errors"):
        typed = str(model.fit.equation(12, form)).split("\n")[0].split(" = ")[1]
        values = {"x": 2.0, "z": 0.5, "n": 7.0}
        close(eval(typed, values | {"log": np.log}), float(right.subs(values)))


def test_surface(model):
    if model.offset and model.offset.has(x):
        with pytest.raises(ps.OptionError, match="The offset reads 'x'"):
            model.fit.surface("x", "z")
        return
    surface = model.fit.surface()
    best = surface.optimum("minimum")
    assert (surface.variables, surface.kind) == (["x", "z"], "minimum")
    close(surface.stationary_point().estimate, best[["x", "z"]].astype(float), rtol=1e-5)
    there = model.fit.intervals(
        {name: [value] for name, value in (surface.at | best[["x", "z"]].to_dict()).items()}
    )
    close(best[there.columns[:4]].astype(float), there.iloc[0, :4].astype(float))
    close(surface.stationary_point().fit, best.fit)


def test_an_exposure_is_held_at_its_mean_and_is_never_outside_the_data():
    fit = ps.fit("count ~ poly(x, 2) + offset(log(n))", DATA, family="poisson")
    usual, per_million = fit.curve(), fit.curve(at={"n": 1e6})
    assert usual.at == {"n": pytest.approx(DATA.n.mean())}
    assert "at n = " in repr(usual)
    close(per_million.value(XS).estimate / 1e6, usual.value(XS).estimate / DATA.n.mean())
    close(fit.predict({"x": XS, "n": [1e6] * 3}, "raise"), per_million.value(XS).estimate)
    close(fit.predict({"x": XS, "n": [1e6] * 3}, "clip"), per_million.value(XS).estimate)
    close(fit.curve("n", {"x": 2}).slope(9).estimate, fit.predict({"x": [2], "n": [1]}))


def test_ratios_are_the_exponential_of_a_contrast():
    fit = ps.fit("y ~ poly(x, 2) + z", DATA, family="binomial", cov="HC1")
    rows = np.c_[0 * XS, XS - 3, XS**2 - 9, 0 * XS]
    logs, errors = rows @ fit.params, np.sqrt(np.diag(rows @ fit.cov_params().to_numpy() @ rows.T))
    found, half = fit.curve("x").ratio(XS, reference=3), stats.norm.ppf(0.975) * errors
    close(found[["estimate", "lower", "upper"]], np.exp(np.c_[logs, logs - half, logs + half]))
    close(found.p_value, 2 * stats.norm.sf(abs(logs) / errors))
    close(fit.curve("x").ratio(3, 3)[["estimate", "lower", "upper"]], 1)
    for other in (ps.fit("y ~ x", DATA), ps.fit("cost ~ x", DATA, family=families.Gamma())):
        with pytest.raises(ps.ModelError, match="Use difference"):
            other.curve().ratio(XS, 3)


def test_a_simultaneous_band_is_by_chi_square():
    fit = ps.fit("count ~ poly(x, 2)", DATA, family="poisson")
    band = fit.curve().value(XS, simultaneous=True)
    half = stats.chi2.ppf(0.95, 3) ** 0.5 * band.std_error / band.estimate
    close(np.log(band.upper / band.estimate), half)
    close(fit.intervals(XS, simultaneous=True).ci_upper, band.upper)


def test_what_a_mean_cannot_answer_is_refused():
    fit = ps.fit("y ~ poly(x, 2)", DATA, family="binomial")
    assert not {"pi_lower", "pi_upper"} & set(fit.intervals(XS))
    for call, message in (
        (partial(fit.curve().solve, 50), "between 0 and 1, so it never reaches 50"),
        (partial(fit.curve().solve, 0.5, replicates=3), "takes y as exact"),
        (partial(fit.intervals, XS, weights=2), "no prediction intervals"),
        (partial(fit.predict, XS, back_transform="mean"), "has a family"),
        (partial(fit.intervals, XS, back_transform="median"), "has a family"),
    ):
        with pytest.raises(ps.PolysymError, match=message):
            call()
    logged = ps.fit("log(y + 2) ~ x", DATA, family="gamma").curve()
    with pytest.raises(ps.ModelError, match="Leave out original_scale="):
        logged.solve(2.5, original_scale=True)
    with pytest.warns(ps.PolysymWarning, match=r"no solution for 0.01.* runs from 0\.\d+ to 0\.9"):
        fit.curve().solve(0.01)


def test_a_link_that_leaves_the_range_predicts_nothing_there():
    fit = ps.fit("cost ~ poly(x, 2)", DATA, family=families.Gamma())
    with pytest.warns(ps.PolysymWarning, match="below 0 in row 1"):
        assert fit.predict([3, 30], "allow").isna().tolist() == [False, True]
