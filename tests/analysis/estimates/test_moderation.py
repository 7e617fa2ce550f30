"""Turning points that differ or move, and a surface's lines of agreement."""

import numpy as np
import pandas as pd
import pytest
import real_data
from exact import ExactFit, digits, powers, rationals, root
from matplotlib.figure import Figure

import polysym as ps


def test_a_peak_that_moves_with_a_number(slid, as_in_r):
    fit = ps.fit("log(wages) ~ poly(age, 2) * education + sex", slid, cov="HC1")
    for observed in (False, True):
        two = fit.curve("age", by={"education": [10, 16]}, observed=observed)
        found = two.turning_point_contrast()
        as_in_r(found, "peak_gap")
        assert found.index.tolist() == [(16, "maximum")]
        assert two.turning_point_test().p_value == pytest.approx(found.p_value.item(), rel=1e-9)
        one = fit.curve("age", {"education": 12}, observed=observed)
        as_in_r(one.turning_point_slope("education"), "peak_slope")
    cubic = ps.fit("log(wages) ~ poly(age, 3) * education", slid).curve("age", {"education": 12})
    as_in_r(cubic.turning_point_slope("education"), "cubic_slope")


def test_peaks_that_differ_between_groups(slid, as_in_r, tmp_path):
    fit = ps.fit("log(wages) ~ poly(age, 2) * language + education", slid, weights="1/age")
    fit.save(tmp_path / "model.json")
    for model in (fit, ps.load(tmp_path / "model.json")):
        curves = model.curve("age", by="language")
        as_in_r(curves.turning_point_contrast(), "french", "other")
        as_in_r(curves.turning_point_test(), "joint", columns=["F", "p_value"])
    back = curves.turning_point_contrast("French").estimate["English"]
    assert back.item() == pytest.approx(-curves.turning_point_contrast().estimate.iloc[0])


def test_groups_that_only_shift_the_curve_add_no_degrees_of_freedom(slid):
    fit = ps.fit("log(wages) ~ poly(age, 2) * language + sex", slid)
    both = fit.curve("age", by=["language", "sex"])
    np.testing.assert_allclose(
        both.turning_point_test(), fit.curve("age", by="language").turning_point_test()
    )
    assert both.turning_point_contrast().loc["English", "Male"].estimate.item() == 0


def test_too_few_clusters_give_no_joint_test(slid):
    fit = ps.fit("log(wages) ~ poly(age, 2) * language", slid, cov=ps.Cluster("sex"))
    with pytest.warns(ps.AssumptionWarning, match="do not bound"):
        test = fit.curve(by="language").turning_point_test()
    assert np.isnan(test.F)
    assert test.df == 2


def test_logarithms_of_both_variables(slid):
    fit = ps.fit("wages ~ poly(log(age), 2) * log(education + 1)", slid)
    z = "log(education + 1)"
    first, second = (f"(b[{x}] + log(13) * b[{x}:{z}])" for x in ("log(age)", "log(age)**2"))
    rate = f"({first} * b[log(age)**2:{z}] - {second} * b[log(age):{z}]) / (2 * {second}**2) / 13"
    expected = fit.estimate(f"exp(-{first} / (2 * {second})) * {rate}")
    found = fit.curve("age", {"education": 12}).turning_point_slope("education")
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-8)


@pytest.fixture(scope="module")
def years():
    random = np.random.default_rng(2)
    data = pd.DataFrame(random.integers(1990, 2021, (80, 2)), columns=["x", "z"])
    noise = random.normal(0, 5, 80)
    return data.assign(y=noise - (data.x - 2005 - (data.z - 2005) / 4) ** 2)


def test_calendar_years(years):
    x, z = rationals(years.x), rationals(years.z)
    exact = ExactFit([*powers(years.x, [0, 1, 2]), z, x * z, z * z], years.y)
    fit, b = ps.fit("y ~ x + z", years, degree=2), exact.beta

    def check(found, value, gradient):
        truth = [value, root(np.array(gradient) @ exact.cov @ gradient)]
        assert digits(found.iloc[0, :2], truth) > 11

    rate = -b[4] / (2 * b[2])
    gradient = np.array([0, 0, -rate / b[2], 0, rate / b[4], 0])
    check(fit.curve("x").turning_point_slope("z"), rate, gradient)
    two = fit.curve("x", by={"z": [2000, 2010]})
    check(two.turning_point_contrast(), 10 * rate, 10 * gradient)
    lines = fit.surface().congruence(2005)
    for name, row in {"a1": [0, 1, 4010, 1, 4010, 4010], "a3": [0, 1, 4010, -1, 0, -4010]}.items():
        check(lines.loc[[name]], b @ row, row)


def test_a_gap_between_dates_is_a_duration(years):
    data = years.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(years.x, "D"))
    dated, plain = (
        ps.fit(f"y ~ poly({x}, 2) * z", data).curve(x, by={"z": [2000, 2010]}) for x in ("day", "x")
    )
    gap = dated.turning_point_contrast().upper / pd.Timedelta(days=1)
    np.testing.assert_allclose(gap, plain.turning_point_contrast().upper, rtol=1e-8)


def test_choosing_among_turning_points():
    random = np.random.default_rng(3)
    data = pd.DataFrame({"x": random.uniform(-2, 2, 200), "g": [*"ab"] * 100})
    shifted = data.x - 0.25 * (data.g == "b")
    data["y"] = shifted**3 - 3 * shifted + random.normal(0, 0.1, 200)
    curves = ps.fit("y ~ poly(x, 3) * g", data).curve(by="g")
    with pytest.raises(ps.ModelError, match="2 turning points"):
        curves.turning_point_contrast()
    found = curves.turning_point_contrast(within=(0, None)).loc["b", "minimum"]
    assert found.lower < 0.25 < found.upper
    data["y"] = np.where(data.g == "a", 1, -1) * data.x**2 + random.normal(0, 0.1, 200)
    with pytest.raises(ps.ModelError, match="turns the other way"):
        ps.fit("y ~ poly(x, 2) * g", data).curve(by="g").turning_point_test()
    data["y"] = data.x + 0.01 * data.x**2 + np.tile([0.3, 0.3, -0.3, -0.3], 50)
    with pytest.warns(ps.AssumptionWarning, match="do not bound"):
        ps.fit("y ~ poly(x, 2) + x:g", data).curve(by="g").turning_point_contrast()


def test_questions_that_the_model_cannot_answer(slid):
    fit = ps.fit("wages ~ poly(age, 2) * (education + language) + sex", slid)
    age = fit.curve("age")
    three = fit.curve("age", by={"education": [8, 12, 16]})
    averaged = fit.curve("age", {"education": 12}, observed=True)
    for ask, error, words in [
        (fit.curve("age", by="sex").turning_point_contrast, ps.ModelError, "Cross them"),
        (age.turning_point_contrast, ps.OptionError, "two groups"),
        (three.turning_point_test, ps.OptionError, "turning_point_slope"),
        (lambda: age.turning_point_slope("language"), ps.OptionError, "by='language'"),
        (lambda: age.turning_point_slope("age"), ps.OptionError, "another predictor"),
        (lambda: averaged.turning_point_slope("education"), ps.ModelError, "'language'"),
        (lambda: fit.curve("education").turning_point_slope("age"), ps.ModelError, "no turning"),
    ]:
        with pytest.raises(error, match=words):
            ask()


@pytest.fixture(scope="module")
def davis():
    """Measured and reported weights. The twelfth row has its height and weight swapped."""
    return real_data.table("Davis").drop(index=11).dropna()


def test_a1_to_a5(davis, as_in_r):
    centred = davis.assign(weight=davis.weight - 65, repwt=davis.repwt - 65)
    for data, centre in ((davis, 65), (centred, None)):
        surface = ps.fit("height ~ weight + repwt", data, degree=2).surface()
        as_in_r(surface.congruence(centre), "a1", "a2", "a3", "a4", "a5")


@pytest.mark.parametrize("kind", ["contour", "3d"])
def test_the_lines_on_the_plot(davis, kind):
    fit = ps.fit("height ~ weight + repwt", davis, degree=2)
    ax = fit.surface().plot(Figure(), kind=kind, congruence=True, centre=65)
    for line, sign in zip(ax.lines[-2:], (1, -1), strict=True):
        x, y, *height = line.get_data_3d() if kind == "3d" else line.get_data()
        np.testing.assert_allclose(y - 65, sign * (x - 65), atol=1e-12)
        assert davis.repwt.min() - 1e-9 < y.min() < 65 < y.max() < davis.repwt.max() + 1e-9
        for z in height:
            np.testing.assert_allclose(z, fit.predict({"weight": x, "repwt": y}, "allow"))


def test_surfaces_without_lines_of_agreement(davis):
    fit = ps.fit("height ~ poly(weight, repwt, degree=2) + repht", davis)
    with pytest.raises(ps.OptionError, match=r"centre=81\.5"):
        fit.surface("weight", "repwt").congruence()
    with pytest.raises(ps.ModelError, match="two variables"):
        fit.surface().congruence(65)
    with pytest.raises(ps.ModelError, match="one scale"):
        fit.surface("weight", "repht").congruence(65)
    with pytest.raises(ps.ModelError, match="second-order"):
        ps.fit("height ~ weight + repwt", davis, degree=3).surface().congruence(65)
