"""What `ps.fit_each` takes, and what `Fits` answers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polysym as ps


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    g, x = np.tile(["lead", "zinc", "iron"], 20), rng.uniform(1, 9, 60)
    frame = pd.DataFrame({"g": g, "day": np.arange(60) % 2, "x": x, "u": rng.uniform(1, 2, 60)})
    frame = frame.assign(a=x + (g == "zinc") * x**2 + rng.normal(size=60), b=rng.normal(size=60))
    return frame.set_axis(rng.integers(30, size=60))  # labels that repeat


def test_it_is_a_mapping_of_full_fits(data):
    fits = ps.fit_each("a + b ~ x", data, ["g", "day"])
    assert list(fits)[:3] == [("iron", 0, "a"), ("iron", 0, "b"), ("iron", 1, "a")]
    assert fits.params.index.names == ["g", "day", "response"]
    assert (len(fits), fits.get("iron"), ("iron", 0) in fits) == (12, None, False)
    rows = data.query("g == 'zinc' and day == 1")
    pd.testing.assert_series_equal(
        dict(fits.items())["zinc", 1, "b"].resid, ps.fit("b ~ x", rows).resid
    )
    with pytest.raises(KeyError, match="no fit for 'tin'"):
        fits["tin"]
    assert repr(fits).startswith("12 fits, by 'g', 'day' and 'response', of a + b ~ x")


def test_later_changes_to_the_data_or_the_tables_do_not_reach_it(data):
    data = data.sort_values("g", kind="stable")
    columns = {name: data[name].to_numpy(copy=True) for name in data}
    fits = ps.fit_each("a ~ x", columns, "g", weights=columns["u"])
    expected = ps.fit("a ~ x", data[data.g == "zinc"], weights="u").params
    for name in "axu":
        columns[name][:] = 1
    table = fits.params
    table.iloc[:] = 0
    for own in (fits, pickle.loads(pickle.dumps(fits))):
        np.testing.assert_allclose([own["zinc"].params, own.params.loc["zinc"]], [expected] * 2)


def test_failures_are_listed_under_one_warning(data):
    data["g"] = ["tin", None, " ", *data.g[3:]]
    with pytest.warns(ps.PolysymWarning, match="2 of 5 fits could not be made") as caught:
        fits = ps.fit_each("a ~ x", data, "g")
    assert len(caught) == 1
    assert list(fits) == ["iron", "lead", "zinc"]
    assert "need 2 distinct values" in fits.failures["tin"]
    assert fits.failures[np.nan].startswith("2 rows have no 'g'")
    with pytest.raises(KeyError, match="'tin' could not be fitted"):
        fits["tin"]
    with pytest.raises(ps.DataError, match=r"Nothing could be fitted\. For 'iron': The terms"):
        ps.fit_each("a ~ x", data, "g", degree=30)


@pytest.mark.parametrize(
    "formula", ["a ~ poly(x, 2)", "a + b ~ x", "a ~ log(x) + u", "a ~ bs(x, df=3)"]
)
@pytest.mark.parametrize("extrapolate", ["allow", "clip"])
def test_new_rows_are_matched_to_their_groups(data, formula, extrapolate):
    fits = ps.fit_each(formula, data, "g")
    new = pd.DataFrame(
        {"g": ["zinc", "tin", "iron", None, "zinc", "lead"], "u": 1.5}, list("pqrstu")
    )
    new["x"] = [4, 4, 5, 5, np.nan, 6 if "bs" in formula else 30]
    with pytest.warns(ps.ExtrapolationWarning, match="no fit for 'tin' in 'g'.* row 'q'"):
        found, limits = fits.predict(new, extrapolate), fits.intervals(new)
    if formula.startswith("a + b"):
        assert found.columns.tolist() == ["a", "b"]
        found, limits, formula = found["b"], limits["b"], "b ~ x"
    assert found.isna().tolist() == [False, True, False, True, True, False]
    for label in "pru":
        alone = ps.fit(formula, data[data.g == new.g[label]])
        assert found[label] == pytest.approx(alone.predict(new.loc[[label]], extrapolate).item())
        pd.testing.assert_frame_equal(limits.loc[[label]], alone.intervals(new.loc[[label]]))


def test_each_row_is_judged_by_its_own_fits_range():
    data = {"g": list("aaaabbbb"), "x": [1, 2, 3, 4, 11, 12, 13, 14], "y": [1, 3, 2, 5] * 2}
    fits = ps.fit_each("y + z ~ x", data | {"z": [None, 3, 2, 5] * 2}, "g")
    assert fits.predict({"g": ["b", "a"], "x": [12, 3]})["y"].tolist() == pytest.approx([2.2, 3.3])
    with pytest.warns(ps.ExtrapolationWarning, match=r"For \('a', 'y'\).*Likewise") as caught:
        fits.predict({"g": ["b", "a"], "x": [3, 12]})
    assert len(caught) == 1
    with pytest.raises(ps.DataError, match=r"For \('a', 'z'\)"):
        fits.predict({"g": "a", "x": [1.5, 3]}, "raise")


def test_a_matrix_may_come_in_any_table(data):
    Y, x = data[["a", "b"]].to_numpy(), data.x.to_numpy()
    expected = np.polynomial.polynomial.polyfit(x, Y, 2).T
    tables = [{"x": x, "Y": own} for own in (Y, Y.tolist(), data[["a", "b"]], np.ma.array(Y))]
    for table in (*tables, pl.DataFrame(tables[0]), pd.DataFrame({"x": x, "Y": list(Y)})):
        np.testing.assert_allclose(ps.fit_each("Y ~ x", table, degree=2).params, expected)
    fits = ps.fit_each("Y ~ X", {"X": np.c_[x, 2 * x], "Y": Y, "U": Y**2 + 1}, sigma="U")
    alone = ps.fit("b ~ I(2 * x)", data, sigma="b**2 + 1")
    np.testing.assert_allclose(fits.bse.loc[1], alone.bse)
    with pytest.raises(ps.DataError, match="Transpose it"):
        ps.fit_each("Y ~ x", {"x": x, "Y": Y.T})
    with pytest.raises(ps.DataError, match="another index"):
        ps.fit_each("Y ~ x", {"x": data.x, "Y": data[["a", "b"]].sort_index()})


def test_arrays_beside_the_table_are_shared_out(data):
    rows, u = (data.g == "zinc").to_numpy(), data.u.to_numpy()
    matrix = np.diag(u) + 0.5
    for whole, own in [
        ({"sigma": u}, {"sigma": "u"}),
        ({"sigma": {"a": 2, "b": "u"}}, {"sigma": "u"}),
        ({"sigma": {"y": u, "x": u / 9}}, {"sigma": {"y": "u", "x": "u / 9"}}),
        ({"sigma": matrix}, {"sigma": matrix[rows][:, rows]}),
        ({"cov": ps.Cluster(u.round(1))}, {"cov": ps.Cluster(u.round(1)[rows])}),
    ]:
        fits, alone = (
            ps.fit_each("a + b ~ x", data, "g", **whole),
            ps.fit("b ~ x", data[rows], **own),
        )
        np.testing.assert_allclose(fits.bse.loc["zinc", "b"], alone.bse, rtol=1e-10)


def test_each_fit_chooses_its_own_degree(data):
    fits = ps.fit_each("a ~ x", data, "g", degree="auto", degrees=range(1, 4), criterion="bic")
    for g, rows in data.groupby("g"):
        chosen = ps.select_degree("a ~ x", rows, range(1, 4), "bic")
        assert fits.statistics["degree"][g] == chosen.degree
        assert fits.params.loc[g].dropna().tolist() == chosen.fit.params.tolist()
    assert fits.statistics["degree"].nunique() > 1


def test_a_dot_stands_for_neither_keys_nor_responses(data):
    fits = ps.fit_each("a + b ~ .", data, ["g", "day"], weights="u")
    assert fits.params.columns.tolist() == fits["iron", 0, "b"].params.index.tolist()
    assert fits.params.columns.tolist() == ["Intercept", "x"]


def test_a_file_keeps_its_labels(data, tmp_path):
    data["g"] = data.g.map({"lead": "007", "zinc": "07", "iron": "10"})
    data.to_csv(path := tmp_path / "runs.csv", index=False)
    fits, expected = ps.fit_each("a ~ x", path, "g"), ps.fit_each("a ~ x", data, "g")
    pd.testing.assert_frame_equal(fits.params, expected.params)
    np.testing.assert_allclose(fits.predict(path), expected.predict(data))


def test_coefficients_that_mean_different_things_are_pointed_out(data):
    hours = pd.to_timedelta(data.x * np.where(data.g == "zinc", 1, 24), "h")
    with pytest.warns(ps.PolysymWarning, match=r"unit of 't' \('days' and 'hours'\)"):
        ps.fit_each("a ~ t", data.assign(t=pd.Timestamp("2020-01-01") + hours), "g")
    level = np.where(data.day == 1, "r", np.where(data.g == "zinc", "q", "p"))
    with pytest.warns(ps.PolysymWarning, match="reference level of 'level'"):
        ps.fit_each("a ~ x + level", data.assign(level=level), "g")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a ~ x", {}, "only one fit"),
        ("a ~ x", {"by": "gg"}, "Did you mean 'g'"),
        ("a ~ x", {"by": np.arange(60)}, "names a column"),
        ("a + c ~ x", {}, "no column 'c'"),
        ("a + b * u ~ x", {}, "arithmetic needs I"),
        ("cbind(a, b, u) ~ x", {}, "use ps.fit_each"),
        ("x", {"by": "g"}, "needs a response"),
        ("a ~ x", {"by": "g", "degre": 2}, "takes no degre="),
        ("a ~ x", {"by": "g", "degree": -1}, "whole number"),
        ("a ~ x", {"by": "g", "sigma": "u", "cov": "HC1"}, "states the errors"),
        ("a + b ~ x", {"sigma": np.ones((60, 2))}, "in the table"),
        ("a ~ x + offset(u)", {"by": "g"}, "with a family"),
    ],
)
def test_mistakes_are_named(data, formula, options, message):
    with pytest.raises(ps.PolysymError, match=message):
        ps.fit_each(formula, data, **options)


DAYS = pd.Series(pd.to_datetime(["2020-01-03", "2020-01-11", "2020-07-01", None]))
TIMES = {
    "naive": DAYS,
    "hours": DAYS + pd.to_timedelta([0, 5, 0, 0], "h"),
    "zoned": DAYS.dt.tz_localize("Europe/Paris"),
    "date": DAYS.dt.date,
    "period": DAYS.dt.to_period("W"),
    "duration": DAYS - pd.Timestamp("2020-01-01"),
    "category": DAYS.astype("category"),
}


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("by", [["t"], ["day", "t"]])
def test_keys_that_are_dates_come_back_as_pandas_gives_them(data, kind, by, tmp_path):
    data["t"] = TIMES[kind].array[::-1].repeat(15)
    with pytest.warns(ps.PolysymWarning, match="no 't'"):
        fits = ps.fit_each("a ~ x", data, by)
    fits.save(path := tmp_path / "fits.json")
    sizes = data.groupby(by, observed=True).size()
    for own in (fits, ps.load(path)):
        assert list(own) == own.equations().index.tolist() == sizes.index.tolist()
        assert own.statistics["nobs"].sub(sizes).eq(0).all()
        assert [own[key].nobs for key in sizes.index] == sizes.tolist()
        assert own.failures.index.get_level_values("t").isna().all()


def test_a_mistake_in_the_call_is_not_tried_on_every_group():
    calls = []

    def noted(x):
        calls.append(len(x))
        return x

    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(2400) // 8, "x": rng.random(2400), "y": rng.random(2400)})
    with pytest.raises(ps.OptionError, match="'xx' is not one of the terms"):
        ps.fit_each("y ~ noted(x)", data, "g", constraints="xx = 1", env={"noted": noted})
    assert 0 < calls.count(8) < 300
    data["level"] = ["p", "q"] * 4 + ["p", "z"] * 4 + ["p", "q"] * 1192
    with pytest.warns(ps.PolysymWarning, match="299 of 300 fits could not be made"):
        assert list(ps.fit_each("y ~ C(level, Treatment('z'))", data, "g", cov=ps.HAC(1))) == [1]


@pytest.mark.parametrize("options", [{}, {"weights": "1 / u"}, {"sigma": "u"}, {"cov": "HC1"}])
@pytest.mark.parametrize("responses", ["a", "a + b"])
@pytest.mark.filterwarnings("ignore::polysym.AssumptionWarning")
def test_the_intervals_of_a_batch_are_those_of_its_fits(data, responses, options):
    data["a"] = data.a.mask(data.x > 8)
    fits = ps.fit_each(f"{responses} ~ x", data, "g", degree=2, **options)
    new = data[:12].assign(x=np.linspace(0, 10, 12)).reset_index()
    found = fits.intervals(new, 0.1)
    assert (len(fits._each.kept) > 1) == (responses != "a" or "cov" in options)
    for key, fit in fits.items():
        g, own = (key, found) if responses == "a" else (key[0], found[key[1]])
        expected = fit.intervals(new[new.g == g], 0.1)
        pd.testing.assert_frame_equal(own[new.g == g], expected, rtol=1e-10)


def test_saved_responses_keep_their_order(data, tmp_path):
    fits = ps.fit_each("b + a ~ x", data, "g")
    fits.save(path := tmp_path / "fits.json")
    assert fits.predict(data).columns.tolist() == ["b", "a"]
    pd.testing.assert_frame_equal(ps.load(path).predict(data), fits.predict(data))
