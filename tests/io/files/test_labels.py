"""Labels keep their text, and dates their zone."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from dateutil.tz import tzoffset
from numpy.testing import assert_allclose

import polysym as ps
from polysym.cli import main


@pytest.fixture
def file(tmp_path):
    def file(*lines, name="rows.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return file


def means(labels):
    """A fit whose prediction for each label is its position."""
    return ps.fit("y ~ C(v)", {"v": labels * 2, "y": [*range(len(labels))] * 2})


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["3.10", "3.9", "3.1"], ["3.1", "3.10", "3.9"]),
        (["10.00", "0.50", "2.00"], ["0.50", "2.00", "10.00"]),
        (["1", "1.0", "2"], ["1", "1.0", "2"]),
        (["10", " 9", ".", "NA"], [9.0, 10.0]),
        (["10", " 9"], [9, 10]),
        (["0.5", "2", "1"], [0.5, 1.0, 2.0]),
        (["0,5", "2", "1"], [0.5, 1.0, 2.0]),
        (["1,234", "2,345"], ["1,234", "2,345"]),
        (["0", "-0", "0x10"], ["-0", "0", "0x10"]),
        (["TRUE", "false"], [False, True]),
    ],
)
def test_labels_are_numbers_only_if_nothing_is_lost(file, cells, levels):
    path = file("v;y", *(f"{cell};{n % 5}" for n, cell in enumerate(cells * 2)))
    fit = ps.fit("y ~ 0 + C(v)", path)
    assert list(fit.params.index) == [f"C(v)[{level}]" for level in levels]
    assert_allclose(fit.predict({"v": levels}), fit.params)
    assert_allclose(fit.predict(path).dropna(), fit.fittedvalues)


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        (["01", "1", "A"], ["01", "01"], [0, 0]),
        (["02134", "10001"], ["02134"], [0]),
        (["EU", "NA", "Asia"], ["NA", "n/a"], [1, np.nan]),
        ([10**19, 10**19 + 1], [str(10**19 + 1)], [1]),
        ([0.5, 2.0], ["2", "0.50"], [1, 0]),
        (["true", "false"], ["false"], [1]),
        ([pd.Timestamp(2020, 1, 13), pd.Timestamp(2020, 1, 14)], ["14 Jan 2020"], [1]),
    ],
)
def test_the_models_levels_decide(file, tmp_path, levels, cells, expected):
    means(levels).save(tmp_path / "model.json")
    fit, path = ps.load(tmp_path / "model.json"), file("v,n", *(f"{cell},1" for cell in cells))
    assert_allclose(fit.predict(path), expected, atol=1e-12)
    result = CliRunner().invoke(main, ["predict", str(tmp_path / "model.json"), str(path)])
    assert_allclose(pd.read_csv(io.StringIO(result.stdout))["fit"], expected, atol=1e-12)


def test_read_keeps_the_labels_that_it_is_told_of(file):
    rows = ps.read(file("v,w", "3.10,3.10", "3.1,3.1"), labels=["V"])
    assert rows.to_dict("list") == {"v": ["3.10", "3.1"], "w": [3.1, 3.1]}


def test_a_number_stands_for_a_label_only_if_there_is_no_doubt():
    assert_allclose(means(["02134", "10001"]).predict([10001, 2134]), [1, 0], atol=1e-12)
    for levels, new in [(["3.1", "3.9"], "3.10"), (["3.1", "3.10"], 3.1), (["1", "A"], "01")]:
        with pytest.raises(ps.DataError, match="unseen level"):
            means(levels).predict([new])


def test_a_formula_names_a_label_with_or_without_quotes(file):
    path = file("v,k,y", *(f"0{n % 3 + 1},{n % 3 + 1},{n}" for n in range(9)))
    for term in ["C(v, Treatment(2))", "C(k, Treatment('2'))", "C(v, levels=[2, 1, 3])"]:
        assert_allclose(ps.fit(f"y ~ {term}", path).params, [4, -1, 1])
    for test in ["v == '03'", "k == '3'"]:
        assert_allclose(ps.fit(f"y ~ I({test})", path).params, [3.5, 1.5])


@pytest.mark.parametrize(
    "ages", [["50-", "55-", "60-", "65-"], ["0", "1-", "5-", "10-"], ["(1)", "(2)", "(3)", "(4)"]]
)
def test_classes_are_not_taken_for_negative_numbers(file, ages):
    path = file("age,y", *map("{},{}".format, ages, [1, 2.1, 2.9, 4]))
    assert ps.read(path).age.tolist() == ages
    for data in (path, ps.read(path)):
        with pytest.raises(ps.DataError, match=r"could be a negative number or.*C\(age\)"):
            ps.fit("y ~ age", data)
        assert ps.fit("y ~ C(age)", data).params.size == 4


def hourly(start, zone, hours):
    return pd.DataFrame(
        {"t": pd.date_range(start, periods=hours, freq="h", tz=zone), "y": range(hours)}
    )


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC-05:00", "+09:00", "America/St_Johns"])
def test_a_date_without_a_zone_is_in_the_files_own(tmp_path, zone):
    rows = hourly("2024-06-01", zone, 24)
    rows.to_csv(csv := tmp_path / "rows.csv", index=False)
    rows.to_parquet(stored := tmp_path / "rows.parquet")
    for data in (rows, csv, ps.read(csv), stored):
        ps.fit("y ~ t", data).save(tmp_path / "model.json")
        assert_allclose(ps.load(tmp_path / "model.json").predict("2024-06-01 12:00"), 12)


def test_a_zone_that_cannot_be_looked_up_is_not_assumed(tmp_path):
    rows = hourly("2024-06-01", tzoffset("JST", 9 * 3600), 24)
    assert_allclose(ps.fit("y ~ t", rows).predict("2024-06-01 12:00"), 12)
    rows.to_parquet(tmp_path / "rows")  # which keeps the name and loses the offset
    fit = ps.fit("y ~ t", tmp_path / "rows")
    assert_allclose(fit.predict("2024-06-01 12:00+09:00"), 12)
    with pytest.raises(ps.DataError, match="Give the offset"):
        fit.predict("2024-06-01 12:00")


def test_no_zone_is_assumed_across_a_change_of_offset(tmp_path):
    hourly("2024-03-31", "Europe/Paris", 24).to_csv(path := tmp_path / "rows.csv", index=False)
    for data in (path, ps.read(path), pd.read_csv(path)):
        ps.fit("y ~ t", data).save(tmp_path / "model.json")
        fit = ps.load(tmp_path / "model.json")
        assert_allclose(fit.predict("2024-03-31 12:00+02:00"), 11)
        with pytest.raises(ps.DataError, match="Give the offset"):
            fit.predict("2024-03-31 12:00")


def test_the_lot_after_3_9_is_not_3_1(file, tmp_path):
    fit = ps.fit("y ~ C(v)", file("v,y", "3.1,1", "3.9,2", "3.5,4", "3.5,4"))
    assert_allclose(fit.predict(file("v,n", "3.50,1", "3.1,1", ".,1")), [4, 1, np.nan])
    assert_allclose(fit.predict(file("v;n", "3,9;1", "3,1;1")), [2, 1])
    for new in (["3.10"], file("v,n", "3.9,1", "3.10,1")):
        with pytest.raises(ps.DataError, match=r"unseen level '3\.10'"):
            fit.predict(new)


@pytest.mark.parametrize("formula", ["y ~ 0 + v", "y ~ 0 + C(v)"])
def test_na_is_a_level_where_a_column_is_said_to_have_no_codes(file, formula):
    path = file("v,y", "EMEA,1", "NA,2", "APAC,3", "NA,4", ",5")
    assert ps.fit(formula, ps.scan(path, missing=[])).nobs == 2
    assert_allclose(ps.fit(formula, ps.scan(path, missing={"v": []})).params, [3, 1, 3])


def test_doses_with_fixed_decimals_are_still_found_by_number(file):
    doses, x = np.tile([0.5, 1, 2], 3), np.arange(9)
    path = file("dose,x,y", *map("{:.2f},{},{}".format, doses, x, 10 * doses + x))
    fit = ps.fit("y ~ C(dose) + x", path)
    assert_allclose(fit.curve("x", at={"dose": 1}).value(3).estimate, 13)
    assert_allclose(fit.curve("x", by={"dose": [0.5, 2]}).value(3).estimate, [8, 23])
    exec(fit.equation().code("python"), code := {})
    assert_allclose(code["predict"]([*doses, 3], [*x, 0]), [*(10 * doses + x), np.nan])
    assert_allclose(code["predict"](["0.50", "2.00"], 0), [5, 20])
    with closing(sqlite3.connect(":memory:")) as database:
        rows = "SELECT 0.5 AS dose, 1 AS x UNION ALL SELECT '2.00', 1"
        found = database.execute(f"SELECT {fit.equation().code('sql')} FROM ({rows})").fetchall()
    assert_allclose(found, [[6], [21]])


def test_seasons_are_not_months_and_a_dose_of_none_is_not_missing(file):
    def both(*cells):
        path = file("v,y", *(f"{cell},{n % 4}" for n, cell in enumerate(cells * 2)))
        return path, pd.read_csv(path)

    for data in both("2008-09", "2009-10", "2010-11"):
        assert list(ps.fit("y ~ v", data).params.index[1:]) == ["v[T.2009-10]", "v[T.2010-11]"]
    for data in both("2008-08", "2008-09", "2009-10"):
        fit = ps.fit("y ~ v", data)
        assert fit.predict("2008-09").item() == pytest.approx(fit.fittedvalues.iloc[1])
    for data in both("none", "10", "20"):
        with pytest.raises(ps.DataError, match=r"'none'.*C\(v\)"):
            ps.fit("y ~ v", data)
