"""Curves averaged over the fitted rows, against the mean of `predict` and against R."""

import numpy as np
import pandas as pd
import pytest
from exact import ExactFit, digits, rationals, root
from matplotlib.figure import Figure
from scipy import integrate

import polysym as ps
from polysym.io.files import stored, text


def study(rows=150):
    random = np.random.default_rng(8)
    data = pd.DataFrame({"x": random.uniform(1, 9, rows), "z": random.lognormal(0, 0.5, rows)})
    data = data.assign(g=random.choice([*"abc"], rows), w=random.uniform(0.2, 5, rows))
    mean = 30 - (data.x - 4 - data.z / 2 - (data.g == "b")) ** 2
    return data.assign(y=mean + random.normal(0, 1, rows))


DATA, XS = study(), np.array([2.0, 5.0, 8.5])


def mean_prediction(fit, data, weights=None, **fixed):
    return np.average(fit.predict(data.assign(**fixed), "allow"), weights=weights)


def test_values_are_those_of_r(slid, as_in_r):
    fit = ps.fit("log(wages) ~ poly(age, 2) * education + sex", slid, cov="HC1")
    as_in_r(fit.curve("age", observed=True).value(30), "margin")
    fit = ps.fit("log(wages) ~ poly(age, 2) * language + education", slid, weights="1/age")
    as_in_r(fit.curve("age", observed=True, weighted=True).value(30), "margin_weighted")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, z, degree=2) + g * x",
        "poly(log(x), 2) * g + bs(z, df=4)",
        "bs(x, df=5) * z + g",
        "x**2 + x**2:z**3 + x + g",
        "poly(x, 2) + I(x / z) + log(x + z) + g",
        "poly(x, 2) + sqrt(x * z) + C(x > 5) + maximum(x - 3, 0) + g",
    ],
)
def test_every_answer_is_that_of_the_mean_prediction(terms, weighted):
    fit = ps.fit(f"y ~ {terms}", DATA, weights="w")
    curve = fit.curve("x", observed=True, weighted=weighted)
    weights = DATA.w if weighted else None
    f = np.vectorize(lambda x, **fixed: mean_prediction(fit, DATA, weights, x=x, **fixed))

    def slope(x):
        return (f(x + 1e-5) - f(x - 1e-5)) / 2e-5

    values = curve.value([*XS, 0.5, 10])
    np.testing.assert_allclose(values.estimate, f([*XS, 0.5, 10]), rtol=1e-11)
    assert values.extrapolated.tolist() == [False] * 3 + [True] * 2
    assert (values.weighted == weighted).all()
    np.testing.assert_allclose(curve.slope([2, 7]).estimate, slope(np.array([2, 7])), rtol=1e-7)
    area = integrate.fixed_quad(f, 6, 6.5, n=6)[0]
    assert curve.integral(6, 6.5).estimate.item() == pytest.approx(area, rel=1e-7)
    peaks = curve.turning_points().query("in_range and std_error > 0")
    np.testing.assert_allclose(slope(peaks.estimate), 0, atol=1e-6)
    assert curve.solve(f(2.0), mean=True).estimate.sub(2).abs().min() < 1e-9
    groups = fit.curve("x", by="g", observed=True, weighted=weighted)
    np.testing.assert_allclose(groups.contrast(2).estimate, f(2, g=["b", "c"]) - f(2, g="a"))
    assert repr(curve).endswith(
        "averaged over the fitted rows, " + "un" * (not weighted) + "weighted"
    )
    assert curve.at == {}


def test_errors_and_intervals_where_no_means_will_do():
    fit = ps.fit("y ~ poly(x, 2) + log(x + z)", DATA, cov="HC3")
    curve = fit.curve("x", observed=True)
    rows = np.array([[1, x, x * x, np.log(x + DATA.z).mean()] for x in XS])
    errors = np.sqrt(np.diag(rows @ fit.cov_params().to_numpy() @ rows.T))
    np.testing.assert_allclose(curve.value(XS).std_error, errors, rtol=1e-9)
    peak = curve.turning_points().query("in_range").iloc[0]
    np.testing.assert_allclose(curve.slope([peak.lower, peak.upper]).p_value, 0.05, rtol=1e-7)
    assert curve.shape_test().shape == "inverted-U"
    with pytest.raises(ps.ModelError, match="no formula"):
        curve.equation()


def test_the_order_of_levels_does_not_matter():
    renamed = DATA.assign(g=DATA.g.map({"a": "z", "b": "y", "c": "x"}))
    first, second = (
        ps.fit("y ~ poly(x, 2) * (g + z)", data).curve("x", observed=True)
        for data in (DATA, renamed)
    )
    pd.testing.assert_frame_equal(first.value(XS), second.value(XS), rtol=1e-10)
    pd.testing.assert_frame_equal(first.turning_points(), second.turning_points(), rtol=1e-9)
    assert str(first.equation()) == str(second.equation())
    assert "averaged over the fitted rows), y is an inverted U" in first.shape_test().sentence


def test_the_plot_shows_the_average_among_all_the_rows():
    fit = ps.fit("log(y + 50) ~ poly(x, 2) * g + z", DATA, weights="w")
    curve = fit.curve("x", observed=True, weighted=True)
    ax = curve.plot(Figure().subplots())
    x, y = max((line.get_xydata() for line in ax.lines), key=len)[40]
    assert y == pytest.approx(mean_prediction(fit, DATA, DATA.w, x=x))
    points = ax.collections[0].get_offsets()
    expected = curve.value(DATA.x).estimate.to_numpy() + fit.resid
    np.testing.assert_allclose(np.sort(points[:, 1]), np.sort(expected))
    with pytest.raises(ps.OptionError, match="no mean of the response"):
        curve.plot(Figure().subplots(), back_transform="mean")


def test_equation_and_value_in_calendar_years():
    random = np.random.default_rng(5)
    data = pd.DataFrame(random.integers(1990, 2021, (60, 2)), columns=["x", "z"])
    data["y"] = random.normal(size=60)
    x, z = rationals(data.x), rationals(data.z)
    pairs = [(i, j) for i in range(5) for j in range(5 - i)]
    exact = ExactFit([x**i * z**j for i, j in pairs], data.y)
    row = np.array([2000**i * (z**j).sum() / 60 for i, j in pairs])
    curve = ps.fit("y ~ x + z", data, degree=4).curve("x", observed=True)
    truth = [row @ exact.beta, root(row @ exact.cov @ row)]
    assert digits(curve.value(2000).iloc[0, :2], truth) > 11
    for power in range(5):
        amounts = np.array([(z**j).sum() / 60 * (i == power) for i, j in pairs])
        assert digits([curve.expr.expand().coeff("x", power)], [amounts @ exact.beta]) > 11


def test_groups_on_distant_ranges():
    data = DATA.assign(x=DATA.x + 1000 * (DATA.g == "b"))
    fit = ps.fit("y ~ poly(x, 4) * g + z", data)
    found = fit.curve("x", observed=True).value(5)
    assert found.extrapolated.item()
    assert found.estimate.item() == pytest.approx(mean_prediction(fit, data, x=5), rel=1e-10)
    own = fit.curve("x", by="g", observed=True)["b"].value([1005, 5])
    assert own.extrapolated.tolist() == [False, True]
    assert own.estimate.iloc[0] == pytest.approx(mean_prediction(fit, data, x=1005, g="b"))


@pytest.mark.parametrize("terms", ["poly(x, 2) * (g + z)", "poly(x, 2) + log(x + z) + g"])
def test_a_streamed_file(terms, tmp_path, monkeypatch):
    data = DATA.assign(z=DATA.z.mask(DATA.index % 11 == 0))
    data.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.setattr(text, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(stored, "HELD_BYTES", 500)
    monkeypatch.setattr(stored, "BLOCK_BYTES", 4000)
    monkeypatch.setattr("polysym.formula.limits.GATHERED", 10)
    fit = ps.fit(f"y ~ {terms}", ps.scan(tmp_path / "data.csv"), weights="w")
    found = fit.curve("x", observed=True, weighted=True).value(3).estimate.item()
    assert found == pytest.approx(mean_prediction(fit, data.dropna(), data.dropna().w, x=3))


def test_averages_of_a_weighted_fit_do_either_and_say_which():
    fit = ps.fit("y ~ poly(x, 2) * z", DATA, weights="w")
    slopes = (fit.predict(DATA.assign(x=DATA.x + 0.5), "allow")).sub(
        fit.predict(DATA.assign(x=DATA.x - 0.5), "allow")
    )
    for weighted, weights in ((False, None), (True, DATA.w)):
        for found in (
            fit.curve("x").average_slope(observed=True, weighted=weighted),
            fit.curve("x", observed=True, weighted=weighted).average_slope(),
        ):
            assert found.estimate.item() == pytest.approx(np.average(slopes, weights=weights))
            assert found.weighted.item() is weighted
        curve = fit.curve("x", weighted=weighted)
        assert curve.at["z"] == pytest.approx(np.average(DATA.z, weights=weights))
        assert repr(curve).endswith("with " + "un" * (not weighted) + "weighted means")
    plain = ps.fit("y ~ x + z", DATA)
    assert "weighted" not in plain.curve("x", observed=True).average_slope()
    with pytest.raises(ps.OptionError, match="has none"):
        plain.curve("x", weighted=True)


def test_refusals(tmp_path):
    fit = ps.fit("y ~ poly(x, 2) + z", DATA)
    fit.save(tmp_path / "model.json")
    shares = DATA.assign(a=DATA.x / 20, b=DATA.z / 20, c=1 - DATA.x / 20 - DATA.z / 20)
    cells = DATA.assign(h=np.where((DATA.g == "c") | (DATA.z < 1), "p", "q"))
    gaps = ps.fit("y ~ x + g * h", cells)
    for ask, words in [
        (lambda: ps.load(tmp_path / "model.json").curve("x", observed=True), "fitted rows"),
        (lambda: fit.curve("x", observed=True).solve(25), "mean=True"),
        (lambda: ps.fit("y ~ 0 + a + b + c", shares).curve("a", observed=True), "fixed total"),
        (lambda: ps.fit("y ~ x + I(x > 3 * z)", DATA).curve("x", observed=True).value(3), "jumps"),
        (lambda: gaps.curve("x", {"g": "c"}, observed=True), "interaction is unknown"),
        (lambda: fit.curve("x", observed="no"), "True or False"),
    ]:
        with pytest.raises((ps.ModelError, ps.OptionError), match=words):
            ask()
    assert gaps.curve("x", by="g", observed=True).groups == ["a", "b"]


def test_weights_are_inverse_variances_only_under_classical_errors():
    for cov in (None, "HC1", ps.Cluster("g"), ps.HAC(2)):
        fit = ps.fit("y ~ x", DATA, weights="w", cov=cov)
        for page in (fit.summary(), ps.table(fit)):
            words = " ".join(str(page).split())
            assert "Weighted by w" in words
            assert ("as inverse variances" in words) == (cov is None)
