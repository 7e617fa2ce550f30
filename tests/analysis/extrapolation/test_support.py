"""Every call has the same idea of where the data are."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from saved_cases import table

import polysym as ps
from polysym.cli import main

APART = pd.DataFrame(
    {
        "g": list("aaaaaabbbbbb"),
        "x": [*range(1, 7), *range(11, 17)],
        "y": [17.1, 31.9, 45.2, 55.8, 65.1, 72, 5, 6.1, 6.9, 8.2, 8.8, 10.1],
    }
)


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return ps.load(folder / "model.json")


def warns(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return any(each.category is ps.ExtrapolationWarning for each in caught)


def stretches(ax, dotted):
    lines = [line for line in ax.lines if line.get_zorder() == 3]
    return [line.get_xdata() for line in lines if (line.get_linestyle() == ":") == dotted]


@pytest.fixture(params=["live", "loaded"])
def apart(request, tmp_path):
    fit = ps.fit("y ~ g * x", APART, degree=2)
    return fit if request.param == "live" else reloaded(fit, tmp_path)


def test_a_group_s_curve_is_judged_on_its_own_range(apart):
    curve = apart.curve(at={"g": "a"})
    assert curve.shape_test().shape == "increasing"
    assert "from 1 to 6" in curve.shape_test().sentence
    assert "from 11 to 16" in apart.curve(by="g").shape_test()["b"].sentence
    assert curve.turning_points()["in_range"].tolist() == [False]
    assert curve.solve(60, nearest=True)["estimate"].tolist() == pytest.approx([4.418], abs=5e-4)
    assert curve.value([6, 6.01, 15])["extrapolated"].tolist() == [False, True, True]
    assert curve.integral(1, [6, 12])["extrapolated"].tolist() == [False, True]
    assert apart.curve(by="g").contrast([3, 13])["extrapolated"].all()
    assert apart.surface(at={"g": "a"}).optimum()["x"] == 6
    assert not apart.surface(at={"g": "a"}).stationary_point()["in_range"].item()
    with pytest.warns(ps.ExtrapolationWarning, match="run from 1 to 6"):
        curve.shape_test(within=(1, 16))


def test_a_group_s_average_slope_is_over_its_own_range():
    own = np.polyder(np.polyfit(APART.x[:6], APART.y[:6], 2))
    found = ps.fit("y ~ g * x", APART, degree=2).curve().average_slope()["estimate"].item()
    assert found == pytest.approx(np.polyval(own, 3.5))


def test_plots_are_dotted_past_a_group_s_range(apart):
    for ax in (
        apart.curve(at={"g": "a"}).plot(Figure()),
        apart.plot(Figure(), at={"g": "a"}),
        ps.plot(apart, ax=Figure()),
    ):
        assert [(x[0], x[-1]) for x in stretches(ax, False)] == [(1, 6)]
        assert [(x[0], x[-1]) for x in stretches(ax, True)] == [(6, 16)]
        assert "Extrapolated" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert [(x[0], x[-1]) for x in stretches(apart.plot(Figure()), False)] == [(1, 6), (11, 16)]


def test_a_group_coded_as_a_number_has_its_own_range_too():
    fit = ps.fit("y ~ d * poly(x, 2)", APART.assign(d=(APART.g == "b") * 1.0))
    assert fit.curve("x", at={"d": 0}).shape_test().shape == "increasing"


def test_a_variable_that_only_shifts_a_curve_does_not_narrow_its_shape_test():
    data = sample(np.random.default_rng(0), 60)
    fit, own = ps.fit("y ~ g * poly(x, 2) + z", data), data.x[data.g == "a"]
    for z in (data.z.min(), data.z.max()):
        found = fit.curve("x", at={"z": z}).shape_test().stretches
        assert (found["start"].min(), found["end"].max()) == (own.min(), own.max())


def test_a_shared_shape_has_the_pooled_range():
    data = APART.assign(y=(APART.g == "b") * 9 - (APART.x - 9) ** 2 + np.sin(APART.x) / 10)
    curve = ps.fit("y ~ poly(x, 2) + g", data).curve()
    assert curve.shape_test().shape == "inverted-U"
    assert curve.turning_points()["in_range"].item()


@pytest.mark.parametrize("method", [None, ps.Ridge(), ps.Lasso(0.01)])
def test_predict_and_score_know_a_group_s_range(method):
    fit = ps.fit("y ~ g * x", APART, degree=2, method=method)
    new = pd.DataFrame({"g": ["a", "b", "b"], "x": [15, 2, 12], "y": 0})
    with pytest.raises(ps.DataError, match=r"rows 0 and 1, 'x' is outside .* level of 'g'"):
        fit.predict(new, "raise")
    assert fit.predict(new, "clip").equals(fit.predict(new.assign(x=[6, 11, 12])))
    with pytest.warns(ps.ExtrapolationWarning, match="2 of 3"):
        fit.score(new)
    assert fit.score(new, "clip").equals(fit.score(new.assign(x=[6, 11, 12])))
    assert fit.score(APART)["rmse"] == pytest.approx(fit.score()["rmse"])


def test_a_factor_made_from_x_leaves_no_gap():
    x = np.array([-4.0, -3, -2, -1, 1, 2, 3, 4])
    fit = ps.fit("y ~ (x > 0) * x", {"x": x, "y": np.sin(x)})
    assert not fit.intervals([-0.5, 0.5])["extrapolated"].any()


def test_a_format_1_file_judges_by_what_it_holds():
    folder = Path(__file__).parents[2] / "storage" / "version1"
    twins = ps.load(folder / "collinear.json")
    assert twins.curve("x", at={"twin": 3}).value([2, 9])["extrapolated"].all()
    lasso = ps.load(folder / "lasso.json")
    assert not warns(lasso.predict, table())
    assert warns(lasso.predict, table().assign(x=9))


def sample(rng, size, widen=1.0):
    """Groups on overlapping ranges, with z following x."""
    g = rng.integers(0, 3, size)
    x = 2 * g + 2 + widen * rng.uniform(-2, 2, size)
    z = x / 2 + widen * rng.normal(0, 0.5, size)
    y = np.sin(x) + z + rng.normal(0, 0.2, size)
    return pd.DataFrame({"g": np.array(list("abc"))[g], "x": x, "z": z, "y": y})


MODELS = {  # each with its columns in plain NumPy, and whether x has a range in each group
    "y ~ x + z": (lambda x, z, g: [x**0, x, z], False),
    "y ~ poly(x, 2) + z + g": (lambda x, z, g: [x, x * x, z, *g], False),
    "y ~ g * poly(x, 2) + z": (lambda x, z, g: [z, *g, *g * x, *g * x * x], True),
    "y ~ I(x**2) + x:z": (lambda x, z, g: [x**0, x * x, x * z], False),
}


def by_definition(formula, data, new, weights):
    columns, own = MODELS[formula]
    fitted, asked = (
        np.transpose(columns(d.x.values, d.z.values, np.array([d.g == k for k in "abc"]) * 1.0))
        for d in (data, new)
    )
    inverse = np.linalg.inv(fitted.T * weights @ fitted)
    largest, leverage = (((m @ inverse) * m).sum(axis=1) for m in (fitted, asked))
    ends = [new.g.map(data.groupby("g").x.agg(f)) if own else data.x.agg(f) for f in ("min", "max")]
    inside = new.x.between(*ends) & new.z.between(data.z.min(), data.z.max())
    middle, precision = data[["x", "z"]].mean(), np.linalg.inv(data[["x", "z"]].cov())
    moves = ((d[["x", "z"]] - middle).to_numpy() for d in (data, new))
    farthest, distance = (((m @ precision) * m).sum(axis=1) for m in moves)
    return (~inside | (leverage > largest.max()) | (distance > farthest.max())).tolist()


@pytest.mark.parametrize("kind", ["live", "loaded", "penalised", "penalised and loaded"])
@pytest.mark.parametrize(("seed", "formula"), list(enumerate(MODELS)))
def test_every_call_flags_the_same_points(seed, formula, kind, tmp_path):
    rng = np.random.default_rng(seed)
    data, new, weights = sample(rng, 45), sample(rng, 14, 1.6), rng.uniform(1, 1 + seed, 45)
    method = ps.Ridge(0.5) if "penalised" in kind else None
    fit = ps.fit(formula, data, weights=weights, method=method)
    loaded = reloaded(fit, tmp_path)
    fit = loaded if "loaded" in kind else fit
    expected = by_definition(formula, data, new, weights)
    assert 0 < sum(expected) < len(new)

    rows = [new[k : k + 1] for k in range(len(new))]
    assert [warns(fit.predict, row) for row in rows] == expected
    assert [warns(fit.score, row) for row in rows] == expected
    if method is None:
        assert fit.intervals(new, weights=1)["extrapolated"].tolist() == expected
    new.to_csv(tmp_path / "new.csv", index=False)
    files = [str(tmp_path / name) for name in ("model.json", "new.csv")]
    printed = CliRunner().invoke(main, ["predict", *files, "--weights", "x**0"]).output
    assert [flag == "true" for flag in re.findall("true|false", printed)] == expected
    marked = fit.plot_observed(Figure(), new=new).collections[-1].get_offsets()[:, 1]
    assert sorted(marked) == pytest.approx(sorted(new.y[expected]))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.ExtrapolationWarning)
        for row, flag in zip(new.itertuples(), expected, strict=True):
            group = {"g": row.g} if "g" in formula else {}
            curve = fit.curve("x", at={"z": row.z, **group})
            tables = [curve.value(row.x), curve.slope(row.x), curve.difference(row.x, row.x)]
            surface = fit.surface(at=group, coding={"x": (row.x, 1), "z": (row.z, 1)})
            tables.append(surface.steepest_path(0))
            assert [each["extrapolated"].item() for each in tables] == [flag] * 4
            roots = curve.solve(tables[0]["estimate"].item(), mean=True)
            assert roots["in_range"][np.isclose(roots["estimate"], row.x)].item() != flag
        at = {"z": data.z.median(), **group}
        for ax in (fit.curve("x", at=at).plot(Figure()), fit.plot(Figure(), x="x", at=at)):
            for dotted in (False, True):
                drawn = pd.DataFrame({"g": "a", **at, "x": stretches(ax, dotted)[0][1:-1]})
                assert set(by_definition(formula, data, drawn, weights)) == {dotted}
    assert not warns(fit.predict, data)


@pytest.mark.parametrize("method", [None, ps.Ridge(0.1)])
def test_files_and_dask_find_the_same_region(method, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    rng, formula = np.random.default_rng(5), "y ~ g * poly(x, 2) + z"
    data, new = sample(rng, 90), sample(rng, 12, 1.6)
    data.to_parquet(tmp_path / "rows.parquet")
    expected = by_definition(formula, data, new, 1.0)
    best = ps.fit(formula, data, method=method).surface().optimum()["fit"]
    for source in (ps.scan(tmp_path / "rows.parquet"), dd.from_pandas(data, npartitions=3)):
        fit = ps.fit(formula, source, method=method)
        assert [warns(fit.predict, new[k : k + 1]) for k in range(len(new))] == expected
        assert fit.surface().optimum()["fit"] == pytest.approx(best)
    with pytest.warns(ps.ExtrapolationWarning, match=f"{sum(expected)} of 12"):
        fit.score(dd.from_pandas(new, npartitions=2))
    with pytest.raises(ps.DataError, match="far off"):
        fit.predict(dd.from_pandas(new, npartitions=2), "raise").compute()


def test_a_penalised_fit_knows_that_two_columns_move_together():
    x = np.linspace(1, 9, 20)
    fit = ps.fit("y ~ x + twin", {"x": x, "twin": 2.54 * x, "y": np.sin(x)}, method=ps.Ridge(1))
    assert not warns(fit.predict, {"x": [4.2], "twin": [4.2 * 2.54]})
    assert warns(fit.predict, {"x": [4.2], "twin": [4.3 * 2.54]})


@pytest.mark.parametrize("seed", [139, 1, 2, 3])
def test_the_optimum_is_never_beaten_by_a_fitted_row(seed, tmp_path):
    data = pd.DataFrame(np.random.default_rng(seed).lognormal(size=(60, 3)), columns=list("aby"))
    live = ps.fit("y ~ a + b", data, degree=3)
    for fit in (live, reloaded(live, tmp_path)):
        highest, lowest = fit.surface().optimum(), fit.surface().optimum("minimum")
        assert highest["fit"] >= live.fittedvalues.max() - 1e-9
        assert lowest["fit"] <= live.fittedvalues.min() + 1e-9
        assert not highest["extrapolated"]
    within = live.surface().optimum(bounds={"a": (None, data.a.median())})
    assert within["fit"] >= live.fittedvalues[data.a <= data.a.median()].max() - 1e-9
    assert not within["extrapolated"]


def test_an_area_across_a_hole_in_the_data_is_extrapolated():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(0, 1, 30), random.uniform(9, 10, 30)])
    fit = ps.fit("y ~ poly(x, 3) + z", {"x": x, "z": random.random(60), "y": random.random(60)})
    curve = fit.curve("x")
    assert curve.value([0.4, 5, 9.5]).extrapolated.tolist() == [False, True, False]
    assert curve.integral(0.4, [0.6, 9.5]).extrapolated.tolist() == [False, True]
    assert not curve.difference(0.4, 9.5).extrapolated.item()
