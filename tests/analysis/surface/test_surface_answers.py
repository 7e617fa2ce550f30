import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from exact import ExactFit, digits, inverse, rationals
from numpy.testing import assert_allclose
from scipy import stats

import polysym as ps

QUADRATIC = "y ~ poly(a, b, degree=2)"
PLAIN = "y ~ a + b + I(a*b) + I(a**2) + I(b**2)"


def hill(a, b):
    return 5 - (a - 0.3) ** 2 - 2 * (b + 0.2) ** 2 + 0.5 * (a - 0.3) * (b + 0.2)


def runs(truth=hill, noise=0.1, seed=0, side=5):
    a, b = np.array(list(product(np.linspace(-1, 1, side), repeat=2))).T
    y = truth(a, b) + noise * np.random.default_rng(seed).normal(size=len(a))
    return pd.DataFrame({"a": a, "b": b, "y": y})


def vertex(beta):
    """The stationary point of the coefficients of PLAIN, which lie along the last axis."""
    _, a, b, ab, aa, bb = np.moveaxis(beta, -1, 0)
    return np.array([ab * b - 2 * bb * a, ab * a - 2 * aa * b]) / (4 * aa * bb - ab**2)


@pytest.mark.parametrize(
    ("centres", "steps"),
    [((2005, 1.7e9), (10, 3600)), ((3e-9, 5e14), (1e-9, 1e14)), ((47.6, -122.3), (1e-3, 1e-3))],
)
def test_awkward_units_against_exact_arithmetic(centres, steps):
    data = runs()
    data[["a", "b"]] = data[["a", "b"]] * np.array(steps) + np.array(centres)
    a, b = rationals(data["a"]), rationals(data["b"])
    exact = ExactFit([a**0, a, b, a * b, a * a, b * b], data["y"])
    x, (ab, aa, bb) = vertex(exact.beta), exact.beta[3:]
    rows = np.array([[0, 1, 0, x[1], 2 * x[0], 0], [0, 0, 1, x[0], 0, 2 * x[1]]], dtype=object)
    shifts = inverse(np.array([[2 * aa, ab], [ab, 2 * bb]])) @ rows
    errors = (shifts @ exact.cov @ shifts.T).diagonal().astype(float) ** 0.5
    surface = ps.fit(QUADRATIC, data).surface()
    point = surface.stationary_point()
    assert digits(point["estimate"], x) > 13
    assert digits(point["std_error"], errors) > 11
    assert digits(surface.optimum()[["a", "b"]], x) > 13
    assert surface.kind == "maximum"


def test_degree_six_in_years_matches_the_same_fit_on_the_unit_square():
    data = runs(side=9, noise=0.01)
    years = data.assign(a=2000 + 8 * data["a"], b=1900 + 16 * data["b"])
    unit, far = (ps.fit("y ~ a + b", d, degree=6).surface() for d in (data, years))
    assert_allclose(far.to_coded(far.optimum()), unit.to_coded(unit.optimum()), atol=1e-11)


@pytest.mark.parametrize("cov", [None, "HC3"])
def test_limits_are_the_extremes_over_the_confidence_ellipsoid(cov):
    data = runs(noise=0.4)
    ols = smf.ols(PLAIN, data).fit(cov_type=cov or "nonrobust")
    root = np.linalg.cholesky(ols.cov_params()) * stats.t.isf(0.025, ols.df_resid)
    point = ps.fit(QUADRATIC, data, cov=cov).surface().stationary_point()
    for (i, name), (sign, limit) in product(enumerate("ab"), [(-1, "lower"), (1, "upper")]):
        z = np.zeros(6)
        for _ in range(60):  # move to where the ellipsoid is tangent to this coordinate's contour
            nudged = ols.params.to_numpy() + (z + 1e-20j * np.eye(6)) @ root.T
            z = sign * vertex(nudged)[i].imag
            z /= np.linalg.norm(z)
        assert point.loc[name, limit] == pytest.approx(vertex(nudged)[i, 0].real, abs=1e-7)


def test_one_variable_gives_fiellers_interval(small):
    fit = ps.fit("y ~ x + x**2", small)
    (_, b, c), v = fit.params, fit.cov_params().to_numpy() * stats.t.isf(0.025, 5) ** 2
    ends = np.roots([4 * (c * c - v[2, 2]), 4 * (b * c - v[1, 2]), b * b - v[1, 1]])
    row = fit.surface().stationary_point().loc["x"]
    assert row["estimate"] == pytest.approx(37 / 22)
    assert [row["lower"], row["upper"]] == pytest.approx(sorted(ends))


def test_intervals_cover():
    tables = [ps.fit(QUADRATIC, runs(noise=0.3, seed=s)).surface() for s in range(40)]
    points = pd.concat([surface.stationary_point(0.2) for surface in tables])
    truth = np.tile([0.3, -0.2], 40)
    # 80 intervals at 80%: three standard errors are 0.134.
    assert np.mean(points["lower"].lt(truth) & points["upper"].gt(truth)) == pytest.approx(
        0.8, abs=0.134
    )


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        ("maximum", lambda a, b: -(a**2) - 0.08 * b**2),
        ("minimum", lambda a, b: a**2 + b**2),
        ("saddle", lambda a, b: a * b),
        ("ridge", lambda a, b: -((a - b - 0.5) ** 2)),
    ],
)
def test_kinds(kind, truth, noise):
    surface = ps.fit(QUADRATIC, runs(truth, noise)).surface()
    assert surface.kind == kind
    assert set(surface.stationary_point()["kind"]) == {kind}


def test_an_exact_ridge_gives_its_nearest_point_and_no_limits():
    point = (
        ps.fit(QUADRATIC, runs(lambda a, b: -((a - b - 0.5) ** 2), 0)).surface().stationary_point()
    )
    assert point["estimate"].tolist() == pytest.approx([0.25, -0.25])
    assert np.isinf(point[["std_error", "lower", "upper"]].to_numpy()).all()


def test_weak_curvature_leaves_a_limit_infinite():
    surface = ps.fit(QUADRATIC, runs(lambda a, b: b - a**2, 0.2)).surface()
    point = surface.stationary_point()
    assert np.isinf(point.loc["b", ["lower", "upper"]].astype(float)).any()
    assert not point.loc["b", "in_range"]


@pytest.mark.parametrize(
    ("formula", "words"), [("y ~ a + b", "plane"), ("y ~ a + a**2 + b", "rising")]
)
def test_surfaces_with_no_stationary_point_say_so(formula, words):
    surface = ps.fit(formula, runs()).surface()
    with pytest.raises(ps.ModelError, match=words):
        surface.stationary_point()
    assert words in repr(surface)
    assert surface.stationary_points().empty


def test_a_cubic_has_several_points():
    data = runs(lambda a, b: 0.75 * a - a**3 - (b - 0.1) ** 2, 0)
    surface = ps.fit("y ~ a + b", data, degree=3).surface()
    found = surface.stationary_points().sort_values("a")
    assert_allclose(found[["a", "b"]], [[-0.5, 0.1], [0.5, 0.1]], atol=1e-10)
    assert found["kind"].tolist() == ["saddle", "maximum"]
    with pytest.raises(ps.ModelError, match="near="):
        surface.stationary_point()
    near = {"a": 1, "b": 0}
    assert surface.stationary_point(near=near)["estimate"].tolist() == pytest.approx([0.5, 0.1])
    assert surface.canonical(near=near)["estimate"].tolist() == pytest.approx([-1, -1.5])


@pytest.mark.parametrize("function", ["np.log", "f"])
def test_a_logarithm_is_undone_by_the_chain_rule(function):
    data = runs()
    plain = ps.fit(QUADRATIC, data).surface().stationary_point().loc["a"]
    formula = f"y ~ poly({function}(a), b, degree=2)"
    fit = ps.fit(formula, data.assign(a=np.exp(4 * data["a"])), env={"f": lambda x: np.log(x)})
    row, ends = fit.surface().stationary_point().loc["a"], ["estimate", "lower", "upper"]
    assert row[ends].tolist() == pytest.approx(np.exp(4 * plain[ends].astype(float)), rel=1e-6)
    assert row["std_error"] == pytest.approx(4 * row["estimate"] * plain["std_error"], rel=1e-6)


def test_a_function_of_both_variables_has_its_mixed_derivative():
    data = runs(lambda a, b: np.cos(a + 2 * b) - a**2, 0)
    surface = ps.fit("y ~ np.cos(a + 2*b) + I(a**2)", data).surface()
    eigenvalues = np.linalg.eigvalsh([[-1.5, -1], [-1, -2]])[::-1]
    assert_allclose(surface.canonical(near={"a": 0, "b": 0})["estimate"], eigenvalues, rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "formula", [QUADRATIC, "y ~ poly(a, b, degree=5)", "y ~ bs(a, df=5) + b + b**2 + a:b"]
)
def test_optimum_beats_a_fine_grid(formula, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (50, 3)), columns=["a", "b", "y"])
    fit = ps.fit(formula, data)
    axes = [np.linspace(data[name].min(), data[name].max(), 120) for name in "ab"]
    grid = fit.intervals(pd.DataFrame(product(*axes), columns=["a", "b"]))
    goal, sign = ("minimum", -1) if seed % 2 else ("maximum", 1)
    best = fit.surface().optimum(goal)
    there = fit.predict({name: [best[name]] for name in "ab"}, extrapolate="raise").item()
    assert best["fit"] == pytest.approx(there)
    assert sign * there >= (sign * grid["fit"][~grid["extrapolated"]]).max() - 1e-9


def test_bounds():
    surface = ps.fit(QUADRATIC, runs(noise=0)).surface()
    best = surface.optimum(bounds={"a": (None, -0.1)})
    assert (best["a"], best["on_boundary"]) == (-0.1, True)
    assert best["b"] == pytest.approx(-0.25, abs=1e-7)  # where the slope in b vanishes
    assert surface.optimum(bounds={"a": (0.7, 0.7)})["b"] == pytest.approx(-0.15, abs=1e-7)
    with pytest.warns(ps.ExtrapolationWarning):
        assert surface.optimum(bounds={"a": (2, 3)})["a"] == 2
    assert surface.optimum("minimum")[["a", "b"]].tolist() == [-1, 1]


def test_a_plane_is_climbed_in_a_straight_line():
    fit = ps.fit("y ~ a + b", runs(lambda a, b: 3 * a + 2 * b, 0))
    surface = fit.surface(coding={"a": (0, 1), "b": (0.5, 2)})
    path = surface.steepest_path([0, 5], goal="minimum")
    assert_allclose(path[["a", "b", "fit"]], [[0, 0.5, 1], [-3, -7.5, -24]], atol=1e-9)
    assert path["extrapolated"].tolist() == [False, True]
    assert_allclose(surface.to_natural(surface.to_coded(path)), path[["a", "b"]], atol=1e-12)


def test_order_groups_and_held_values():
    data = pd.concat([runs(noise=0).assign(g="u"), runs(lambda a, b: hill(-a, b), 0).assign(g="v")])
    fit = ps.fit("y ~ g * poly(a, b, degree=2)", data)
    point = fit.surface("b", "a", at={"g": "v"}).stationary_point()["estimate"]
    assert point.to_dict() == pytest.approx({"b": -0.2, "a": -0.3})
    assert list(point.index) == ["b", "a"]
    assert fit.surface(at={"a": 0.7}).optimum()["b"] == pytest.approx(-0.15)
    assert fit.surface().anova().index[4] == "With other variables"


def test_dates_come_back_as_dates():
    data, noon = runs(noise=0), pd.Timestamp("2024-03-10 12:00")
    data["a"] = noon + pd.to_timedelta(10 * data["a"], unit="D")
    surface = ps.fit(QUADRATIC, data).surface(coding={"a": (noon, "2 days")})
    point = surface.stationary_point().loc["a"]
    assert (
        point["estimate"].round("s")
        == surface.optimum()["a"].round("s")
        == noon + pd.Timedelta("3D")
    )
    assert point["coded"] == pytest.approx(1.5)
    assert surface.optimum(bounds={"a": (None, noon)})["a"] == noon
    assert "2024-03-13" in repr(surface)


def test_weighted_anova_matches_nested_fits():
    data = pd.concat([runs(seed=1), runs(seed=2).head(7)], ignore_index=True)
    data = data.assign(w=np.linspace(1, 4, len(data)), g=np.arange(len(data)) % 3)
    steps = ["1", "C(g)", "a + b", "I(a*b)", "I(a**2) + I(b**2)"]
    sums = [
        smf.wls("y ~ " + " + ".join(steps[: k + 1]), data, weights=data["w"]).fit().ssr
        for k in range(5)
    ]
    for start in ("", "0 +"):
        fit = ps.fit(f"y ~ {start} C(g) + poly(a, b, degree=2)", data, weights="w")
        assert_allclose(fit.surface().anova()["sum_sq"][:5], [*-np.diff(sums), sums[-1]])


def test_saved_and_pickled_surfaces_give_the_same_answers(tmp_path):
    fit = ps.fit(QUADRATIC, runs())
    fit.save(tmp_path / "fit.json")
    for other in (
        ps.load(tmp_path / "fit.json").surface(),
        pickle.loads(pickle.dumps(fit.surface())),
    ):
        pd.testing.assert_frame_equal(other.stationary_point(), fit.surface().stationary_point())
        pd.testing.assert_frame_equal(other.anova(), fit.surface().anova())
        pd.testing.assert_series_equal(other.optimum("minimum"), fit.surface().optimum("minimum"))


def test_a_penalised_fit_has_a_point_but_no_uncertainty():
    fit = ps.fit(PLAIN, runs(), method=ps.Ridge(1.0))
    point = fit.surface().stationary_point()
    assert_allclose(point["estimate"], vertex(fit.params.to_numpy()))
    assert point["std_error"].isna().all()
    assert_allclose(fit.surface().optimum()[["a", "b"]].tolist(), point["estimate"])
    with pytest.raises(ps.ModelError, match="ANOVA"):
        fit.surface().anova()


def test_a_variable_may_share_a_name_with_an_answer():
    data = runs(noise=0).rename(columns={"a": "fit"})
    best = ps.fit("y ~ fit + b", data, degree=2).surface().optimum()
    assert [best["fit (variable)"], best["fit"]] == pytest.approx([0.3, 5])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.surface("a", "c"), "not a predictor"),
        (lambda fit: fit.surface("a", "a"), "twice"),
        (lambda fit: fit.surface("a", "g"), "category"),
        (lambda fit: fit.surface("a", "b", at={"a": 0}), "varies"),
        (lambda fit: fit.surface(at={"a": 0, "b": 0}), "none is left"),
        (lambda fit: fit.surface(coding={"a": (0, 0)}), "positive step"),
        (lambda fit: fit.surface(coding={"a": (0, "x")}), "positive step"),
        (lambda fit: fit.surface(coding={"a": 1}), "centre, step"),
        (lambda fit: fit.surface(coding={"c": (0, 1)}), "runs over"),
        (lambda fit: fit.surface().optimum("best"), "maximum"),
        (lambda fit: fit.surface().optimum(bounds={"a": (1, 0)}), "lower first"),
        (lambda fit: fit.surface().steepest_path([-1]), "0 or more"),
        (lambda fit: fit.surface().stationary_point(95), "alpha"),
        (lambda fit: fit.surface().to_coded({"a": 1}), "'a' and 'b'"),
    ],
)
def test_bad_arguments(call, words):
    fit = ps.fit(QUADRATIC + " + C(g)", runs().assign(g=np.arange(25) % 2))
    with pytest.raises(ps.PolysymError, match=words):
        call(fit)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I(1/(1 + np.exp(-5*a))) + b + I(b**2)", []),
        ("exp(-4*a) + exp(-4*b)", []),
        ("I(np.exp(-30*(a - 0.4)**2 - 30*(b + 0.5)**2))", [[0.4, -0.5]]),
    ],
)
def test_an_asymptote_is_no_stationary_point(terms, expected):
    found = ps.fit(f"y ~ {terms}", runs(side=9)).surface().stationary_points()
    assert_allclose(found[["a", "b"]].to_numpy(float), np.reshape(expected, (-1, 2)), atol=1e-8)


def test_a_level_ridge_is_no_asymptote():
    found = ps.fit("y ~ I(np.exp(-(a - b)**2))", runs()).surface().stationary_points()
    assert set(found.kind) == {"ridge"}
    assert_allclose(found.a, found.b, atol=1e-8)


@pytest.mark.parametrize(("first", "second"), [(4, 2), (4, 4), (6, 2)])
def test_a_flat_point_is_listed_once(first, second):
    runs = pd.DataFrame(list(product(range(9), range(5))), columns=["a", "b"])
    runs["y"] = (runs.a - 3) ** first + (runs.b - 2) ** second + np.cos(runs.index) / 3
    fit = ps.fit(f"y ~ I((a - 3)**{first}) + I((b - 2)**{second})", runs)
    assert_allclose(fit.surface().stationary_points()[["a", "b"]], [[3, 2]], atol=1e-3)
