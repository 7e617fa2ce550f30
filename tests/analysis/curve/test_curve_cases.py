"""Degenerate curves, every kind of term, groups, dates, other kinds of fit, and bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import integrate

import polysym as ps
from polysym.algebra.expression import UNARY

STEPS = np.linspace(-1, 2, 31)


def perfect(y, degree, x=STEPS, **options):
    return ps.fit("y ~ x", {"x": x, "y": y}, degree=degree, **options).curve()


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(1, 9, 90), "z": rng.uniform(1, 2, 90)})
    data["g"] = rng.choice(["a", "b", "c"], 90)
    data["y"] = np.sin(data.x / 2) * data.z + (data.g == "b") * data.x / 9 + rng.normal(0, 0.1, 90)
    return data


@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize("spare", [0, 2])
def test_multiple_roots_are_found_once(shift, spare):
    x = STEPS + shift
    centre = shift + 0.37
    square, cube, fourth = (perfect(5 + (x - centre) ** k, k + spare, x) for k in (2, 3, 4))
    touching = square.solve(5)
    assert_allclose(touching["estimate"], [centre], rtol=1e-12)
    assert touching["std_error"].item() == np.inf
    assert_allclose(square.solve(5 + 1e-10)["estimate"] - centre, [-1e-5, 1e-5], rtol=1e-4)
    assert cube.turning_points()["kind"].tolist() == ["stationary inflection"]
    assert cube.inflection_points()["kind"].tolist() == ["concave to convex"]
    assert fourth.turning_points()["kind"].tolist() == ["minimum"]
    assert fourth.inflection_points().empty
    for table in (cube.turning_points(), cube.solve(5), fourth.turning_points(), fourth.solve(5)):
        assert_allclose(table["estimate"], [centre], rtol=1e-12)


@pytest.mark.parametrize("degree", [2, 3, 6])
def test_vanishing_leading_coefficients_add_no_roots(degree):
    curve = perfect(0.1 * STEPS + 0.7, degree)
    assert curve.turning_points().empty
    assert curve.inflection_points().empty
    readings = 0.1 * STEPS + 0.7
    solved = curve.solve(readings)
    assert_allclose(solved[["estimate", "lower", "upper"]], np.tile(STEPS, (3, 1)).T, atol=1e-13)
    assert solved["in_range"].all()
    assert curve.shape_test().shape == "increasing"


def test_symmetric_noise_gives_no_far_turning_point():
    x = np.arange(-4, 5) / 10
    for method in (None, ps.Ridge(0.1)):
        assert perfect(np.sin(5 * x), 2, x, method=method).turning_points().empty


def test_a_small_leading_coefficient_is_not_taken_for_zero():
    point = perfect(STEPS - 1e-9 * STEPS**2, 2).turning_points()
    assert_allclose(point["estimate"], [5e8], rtol=1e-6)


def test_flat_curves():
    curve = perfect(np.full(31, 0.1), 3)
    assert curve.turning_points().empty
    assert curve.shape_test().shape == "flat"
    with pytest.raises(ps.ModelError, match=r"flat at 0\.1"):
        curve.solve(0.1)
    plateau = ps.fit("y ~ np.minimum(x, 1)", {"x": STEPS, "y": np.minimum(STEPS, 1)}).curve()
    assert plateau.solve(0.5)["estimate"].item() == pytest.approx(0.5)
    with pytest.raises(ps.ModelError, match="flat at 1 over a stretch"):
        plateau.solve(1)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_do_not_matter(small, scale):
    plain = ps.fit("y ~ x", small, degree=3).curve()
    scaled = ps.fit("y ~ x", small * [scale, 1 / scale], degree=3).curve()
    columns = ["estimate", "std_error", "lower", "upper"]
    assert_allclose(scaled.solve(10 / scale)[columns], plain.solve(10)[columns] * scale, rtol=1e-9)


SMOOTH = sorted(set(UNARY) - {"sign", "floor", "ceil", "logical_not", "negative", "arccosh"})
TERMS = [f"np.{name}(x / 10)" for name in SMOOTH] + [
    *("np.arccosh(x + 1)", "I(x**1.5)", "I(2**x)", "I(x**(x / 9))", "I(x / (z + x))", "I(-x % 4)"),
    *("np.minimum(x, 4)", "np.where(x > 5, x**2, 1)", "x:C(x > 5)", "poly(np.log(x * z), 3)"),
    *("bs(x, df=6)", "bs(np.log(x), df=4)", "cr(x, df=4, constraints='center')", "f(x, z)"),
    "x:np.log(x):z",
]


@pytest.mark.parametrize("term", TERMS)
def test_derivatives_and_integrals_of_every_term(mixed, term):
    fit = ps.fit(f"y ~ {term}", mixed, env={"f": lambda x, z: np.sqrt(x + z)})
    curve = fit.curve("x")

    def predict(x):
        return fit.predict(
            {"x": x, **{n: np.full(len(x), v) for n, v in curve.at.items()}}, "allow"
        )

    x, h = np.array([2.3, 6.1]), 1e-3
    below, at, above = (predict(x + step) for step in (-h, 0, h))
    # Central differences err by about h squared.
    assert_allclose(curve.value(x)["estimate"], at, rtol=1e-11)
    assert_allclose(curve.slope(x)["estimate"], (above - below) / (2 * h), rtol=1e-5, atol=1e-8)
    bend = (above - 2 * at + below) / h**2
    assert_allclose(curve.slope(x, order=2)["estimate"], bend, rtol=1e-4, atol=1e-7)
    middles = np.linspace(2, 7, 20_001)[:-1] + 1.25e-4
    assert curve.integral(7, 2)["estimate"].item() == pytest.approx(-5 * predict(middles).mean())


def test_corners_waves_poles_and_jumps(mixed):
    corner = ps.fit("y ~ x + np.maximum(x - 3.3, 0)", mixed).curve().turning_points()
    assert_allclose(corner[["estimate", "lower", "upper"]], [[3.3] * 3], rtol=1e-10)
    assert corner["kind"].item() == "maximum"
    assert np.isnan(corner["std_error"].item())

    wave = ps.fit("y ~ np.sin(200 * x)", mixed).curve().turning_points().query("in_range")
    peaks = (np.arange(600) + 0.5) * np.pi / 200
    assert_allclose(wave["estimate"], peaks[(peaks > mixed.x.min()) & (peaks < mixed.x.max())])

    pole = ps.fit("y ~ I(1 / (x + 1.234))", mixed).curve()
    assert len(pole.solve(0.5)) == 1
    assert pole.inflection_points().empty
    with pytest.raises(ps.ModelError, match="no finite integral"):
        ps.fit("y ~ I(1 / x)", mixed).curve().integral(-1, 1)

    step = ps.fit("y ~ x + C(x > 5)", mixed.assign(y=mixed.x + 10 * (mixed.x > 5))).curve()
    with pytest.warns(ps.PolysymWarning, match="no solution"):
        assert step.solve(10)["estimate"].isna().all()
    with pytest.raises(ps.ModelError, match="jumps at x = 5"):
        step.shape_test()
    assert step.shape_test(within=(2, 4)).shape == "increasing"


@pytest.mark.parametrize(
    ("term", "a", "b", "area"),
    [
        ("np.log(x)", 0, 2, 2 * np.log(2) - 2),
        ("I(x**-0.5)", 0, 1, 2),
        ("np.floor(x)", 0, 7.3, 23.1),
        ("np.sin(x)", 0, 1000, 1 - np.cos(1000)),
        ("np.exp(-x)", 0, 1e6, 1),
    ],
)
def test_awkward_integrals(small, term, a, b, area):
    fit = ps.fit(f"y ~ 0 + {term}", small)
    found = fit.curve().integral(a, b)[["estimate", "std_error"]]
    assert_allclose(found, [[area * fit.params.item(), abs(area) * fit.bse.item()]], rtol=1e-10)


def test_natural_spline_does_not_bend_at_its_ends(mixed):
    for df in range(3, 8):
        curve = ps.fit(f"y ~ cr(x, df={df}) - 1", mixed).curve()
        bend = curve.slope(np.linspace(mixed.x.min() + 1e-3, mixed.x.max() - 1e-3, 999), order=2)
        assert len(curve.inflection_points()) == np.diff(bend["estimate"] > 0).sum()


def test_domain_bounds_the_answers(small):
    curve = ps.fit("y ~ poly(np.sqrt(x), 2)", small.assign(x=small.x - 1)).curve()
    assert curve.turning_points()["lower"].item() == 0
    with pytest.raises(ps.DataError, match="undefined at 'x' = -1"):
        curve.slope(-1)
    with pytest.raises(ps.ModelError, match="slope is infinite"):
        curve.average_slope()
    exact = ps.fit("y ~ np.sqrt(x)", {"x": [0, 1, 4, 9], "y": [1, 2, 3, 4]}).curve()
    assert_allclose(exact.solve([1, 2.5])["estimate"], [0, 2.25])


def test_a_rough_user_function_is_refused(mixed):
    curve = ps.fit("y ~ f(x)", mixed, env={"f": lambda x: abs(x - 4)}).curve()
    with pytest.raises(ps.ModelError, match=r"f\(\) from env is not smooth"):
        curve.slope(2)


def test_held_values_and_groups(mixed):
    fit = ps.fit("y ~ C(g, Treatment('b')) * poly(x, 3) + x:z", mixed)
    assert fit.curve("x").at == {"g": "b", "z": pytest.approx(mixed.z.mean())}
    assert "at g = b, z = 1.5" in repr(fit.curve("x", {"z": 1.5}))
    curves = fit.curve("x", {"z": 1.5}, by="g")
    for group in curves.groups:
        bands = fit.intervals({"x": [2, 5], "z": [1.5] * 2, "g": [group] * 2})
        found = curves.value([2, 5]).loc[group, ["estimate", "std_error", "lower", "upper"]]
        assert_allclose(found, bands[["fit", "std_error", "ci_lower", "ci_upper"]], rtol=1e-11)
        alone = fit.curve("x", {"z": 1.5, "g": group})
        pd.testing.assert_frame_equal(curves.turning_points().loc[group], alone.turning_points())
        own = alone.slope(mixed.x[mixed.g == group])["estimate"].mean()
        assert curves.average_slope().loc[group, "estimate"].item() == pytest.approx(own)
    assert curves.contrast(3).index.tolist() == [("a", 3), ("c", 3)]
    simple = fit.curve("x", by={"z": [1.2, 1.7], "g": None})
    gap = simple.contrast(3, reference=(1.2, "a"), order=1).loc[(1.7, "a", 3)]
    assert gap["estimate"] == pytest.approx(0.5 * fit.params["x:z"])
    assert gap["p_value"] == pytest.approx(fit.pvalues["x:z"])
    with pytest.warns(ps.ExtrapolationWarning, match="'z' is held at 5"):
        fit.curve("x", {"z": 5})


def test_average_marginal_effect(mixed):
    fit = ps.fit("y ~ g * poly(x, 2) + np.log(x):z", mixed)
    up, down = (fit.predict(mixed.assign(x=mixed.x + h), "allow") for h in (1e-5, -1e-5))
    found = fit.curve("x").average_slope(observed=True)["estimate"].item()
    assert found == pytest.approx((up - down).mean() / 2e-5, rel=1e-7)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_come_back_as_dates(small, zone):
    days = pd.date_range("2001-03-01", periods=8, tz=zone)
    curve = ps.fit("y ~ x + x**2", small.assign(x=days)).curve()
    point = curve.turning_points().iloc[0]
    plain = ps.fit("y ~ x + x**2", small).curve().turning_points().iloc[0]
    day = pd.Timedelta(days=1)
    for name in ("estimate", "lower", "upper"):
        assert (point[name] - days[0]) / day + 1 == pytest.approx(plain[name])
    assert point["std_error"] / day == pytest.approx(plain["std_error"])
    assert curve.slope("2001-03-08")["estimate"][days[-1]] == pytest.approx(417 / 56)
    assert curve.solve(10)["estimate"].dt.day.tolist() == [26, 4]
    assert curve.shape_test().stretches["start"][0] == days[0]
    assert pd.isna(curve.turning_points(alpha=1e-6)["upper"].item())


def test_loaded_and_pickled_curves_answer_alike(mixed, tmp_path):
    fit = ps.fit("y ~ g * poly(x, 3) + z:np.log(x)", mixed, weights="1/x", cov="HC1")
    fit.save(tmp_path / "model.json")
    live, loaded = (f.curve("x", by="g") for f in (fit, ps.load(tmp_path / "model.json")))

    def answers(c):
        tables = c.turning_points(), c.solve(0.5, mean=True), c.integral(2, 3), c.contrast(4)
        return [*(t.to_csv() for t in tables), str(c), str(c.derivative()), str(c.shape_test())]

    assert answers(live) == answers(loaded) == answers(pickle.loads(pickle.dumps(live)))
    with pytest.raises(ps.ModelError, match="average slope needs the fitted rows"):
        loaded.average_slope()


def test_penalised_and_saturated_fits_have_no_intervals(small):
    fits = (
        ps.fit("y ~ x", small, degree=2, method=ps.Ridge(0.1)),
        ps.fit("y ~ x", small[:3], degree=2),
    )
    for fit in fits:
        curve, (a, b, c) = fit.curve(), fit.params
        wanted = [-b / (2 * c), b + 4 * c, a + b / 2 + c / 3, 3]
        solved = curve.solve(a + 3 * b + 9 * c).tail(1)
        tables = pd.concat([curve.turning_points(), curve.slope(2), curve.integral(0, 1), solved])
        assert_allclose(tables["estimate"], wanted)
        assert tables[["std_error", "lower", "upper"]].isna().all(axis=None)
        with pytest.raises(ps.ModelError, match="shape test"):
            curve.shape_test()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ g * poly(x, 3) + x:z",
        "y ~ poly(np.log10(x), 2) + z",
        "y ~ x + np.sqrt(x):z + np.sin(x)",
    ],
)
def test_equation_derivative_and_antiderivative(mixed, formula):
    curve, x = ps.fit(formula, mixed).curve("x"), sympy.Symbol("x")
    area = curve.antiderivative(2)
    pairs = [
        (curve.expr, curve.value(7)),
        (curve.derivative().expr, curve.slope(7)),
        (curve.derivative(2).expr, curve.slope(7, order=2)),
        (area.expr, curve.integral(2, 7)),
    ]
    for expression, table in pairs:
        assert float(expression.subs(x, 7)) == pytest.approx(table["estimate"].item(), rel=1e-10)
    typed = eval(str(curve.equation()).split("=")[1], {**vars(np), "x": 7})
    assert typed == pytest.approx(curve.value(7)["estimate"].item(), abs=0.01)
    code = {}
    exec(area.code("python"), code)
    wanted = integrate.quad(sympy.lambdify(x, curve.expr), 2, 7)[0]
    assert code["predict"](7) == pytest.approx(wanted, rel=1e-10)


def test_printed_derivative_carries_degree_8_in_years():
    x = np.arange(1990, 2021)
    curve = perfect(np.sin(x / 3) + 0.05 * (-1) ** x, 8, x)
    typed = eval(str(curve.derivative()).split("=")[1], {"x": x.astype(float)})
    assert_allclose(typed, curve.slope(x)["estimate"], atol=1e-4)


def test_derivative_past_the_degree_is_zero(small):
    curve = ps.fit("y ~ x", small).curve()
    assert curve.slope(3, order=2)["estimate"].item() == 0
    assert str(curve.derivative(2)) == "d2y_dx2 = 0"


def test_derivative_is_typeset(small):
    curve = ps.fit("y ~ x + x**2", small).curve()
    assert str(curve.derivative(digits=6)) == "dy_dx = 1.17857*x - 1.98214"
    assert (
        curve.derivative(2, names={"x": "t", "y": "v"})
        .latex()
        .startswith(r"\frac{d^{2}v}{dt^{2}} =")
    )
    assert curve.derivative().pretty().startswith("dy/dx =")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.curve(), "Name the curve's variable: 'x' or 'z'"),
        (lambda f: f.curve("w"), "not a predictor"),
        (lambda f: f.curve("g"), "by='g'"),
        (lambda f: f.curve("x", {"x": 1}), "cannot be held"),
        (lambda f: f.curve("x", {"g": "d"}), "not a level"),
        (lambda f: f.curve("x", {"z": [1, 2]}), "single value"),
        (lambda f: f.curve("x", [1]), "takes a dict"),
        (lambda f: f.curve("x", {"g": "a"}, by="g"), "both at= and by="),
        (lambda f: f.curve("x", by="z"), "list of values"),
        (lambda f: f.curve("x", by={"z": np.linspace(1.2, 1.8, 2000)}), "limit is 1,000"),
        (lambda f: f.curve("x", by="g")["d"], "not a group"),
        (lambda f: f.curve("x").contrast(1), "needs two groups"),
        (lambda f: f.curve("x").slope(1, order=0), "whole number"),
        (lambda f: f.curve("x").slope(1, 95), "alpha"),
        (lambda f: f.curve("x").slope(np.inf), "infinite"),
        (lambda f: f.curve("x").slope("soon"), "soon"),
        (lambda f: f.curve("x").integral([1, 2], [1, 2, 3]), "2 starts and 3 ends"),
        (lambda f: f.curve("x").solve(0.5, replicates=0), "positive"),
        (lambda f: f.curve("x").solve(0.5, replicates=1.5), "whole numbers"),
        (lambda f: f.curve("x").solve(0.5, weights=[1, 2]), "one for each"),
        (lambda f: f.curve("x").solve(0.5, mean=True, replicates=2), "exact"),
        (lambda f: f.curve("x").shape_test(within=(5, 2)), "low below high"),
        (lambda f: f.curve("x").equation(form="errors"), "fit.equation"),
    ],
)
def test_bad_requests_name_their_cure(mixed, ask, message):
    with pytest.raises(ps.PolysymError, match=message):
        ask(ps.fit("y ~ g + poly(x, 2) + z", mixed))


@pytest.mark.parametrize("missing", [("u", "p"), ("v", "q")])
def test_an_empty_cell_has_no_curve_or_surface(missing):
    cells = [cell for cell in [("u", "p"), ("u", "q"), ("v", "p"), ("v", "q")] if cell != missing]
    rows = [
        (*cell, x, k * x + (x == 1) / 2) for k, cell in enumerate(cells) for x in (0.0, 1.0, 2.0)
    ]
    fit = ps.fit("y ~ a * b * x", pd.DataFrame(rows, columns=["a", "b", "x", "y"]))
    for ask in (fit.curve, fit.surface):
        with pytest.raises(ps.OptionError, match=f"a = {missing[0]!r} with b = {missing[1]!r}"):
            ask("x", at=dict(zip("ab", missing, strict=True)))
    slopes = fit.curve("x", by=["a", "b"]).slope([1.0])["estimate"].droplevel(-1)
    assert slopes.to_dict() == pytest.approx({cell: k for k, cell in enumerate(cells)})


def test_an_empty_reference_cell_loses_no_group():
    slopes = {("u", "q"): 1, ("v", "p"): 2, ("v", "q"): 4, ("w", "p"): 8, ("w", "q"): 16}
    rows = [(*cell, x, k * x + (x == 1) / 2) for cell, k in slopes.items() for x in (0.0, 1.0, 2.0)]
    fit = ps.fit("y ~ a * b * x", pd.DataFrame(rows, columns=["a", "b", "x", "y"]))
    assert fit.curve("x").at == {"a": "u", "b": "q"}
    assert fit.curve("x").average_slope(observed=True).estimate.item() == pytest.approx(31 / 5)
    groups = fit.curve("x", by="a")
    assert groups.average_slope(observed=True).estimate.tolist() == pytest.approx([1, 3, 12])
    assert groups.contrast(1, order=1).estimate.tolist() == pytest.approx([3, 15])
    without_u = fit.curve("x", {"b": "p"}, by="a")
    with pytest.raises(ps.OptionError, match="reference="):
        without_u.contrast(1, order=1)
    assert without_u.contrast(1, "v", order=1).estimate.item() == pytest.approx(6)


def test_a_group_labelled_by_a_number_is_found_by_that_number(mixed):
    mixed["g"] = mixed.g.map({"a": "0.50", "b": "1.00", "c": "2.00"})
    curves = ps.fit("y ~ C(g) * x", mixed).curve("x", by="g")
    assert curves[0.5].at == {"g": "0.50"}
    assert curves.contrast(3, reference=1).equals(curves.contrast(3, reference="1.00"))
    for stranger in (3, None, np.nan, "x", [1]):
        with pytest.raises(ps.OptionError, match="is not a group"):
            curves[stranger]
