"""Column types, tables, missing values, weights and clusters."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polysym as ps
from polysym.design.matrix import design_matrix
from polysym.design.prepare import prepare
from polysym.errors import DataError, FormulaError
from polysym.formula.spec import Clock

QUADRATIC = [295 / 56, -111 / 56, 33 / 56]
NUMPY = ["int8", "uint8", "int16", "int32", "int64", "uint64", "float16", "float32", "longdouble"]
NULLABLE = ["Int8", "UInt16", "Int64", "Float32", "int32[pyarrow]", "double[pyarrow]", "object"]
AS_OBJECTS = {
    "float": float,
    "Decimal": Decimal,
    "Fraction": Fraction,
    "text": lambda v: f" {v}.0 ",
}


def in_form(values, form):
    if form in AS_OBJECTS:
        return pd.Series([None if v is None else AS_OBJECTS[form](v) for v in values], dtype=object)
    if form.startswith("string"):
        return pd.Series([None if v is None else str(v) for v in values], dtype=form)
    if form == "decimal[pyarrow]":
        return pd.Series(in_form(values, "Decimal"), dtype=pd.ArrowDtype(pa.decimal128(9, 2)))
    return pd.Series(values, dtype=form)


WITH_GAPS = [*NULLABLE, *AS_OBJECTS, "string", "string[pyarrow]", "decimal[pyarrow]"]


@pytest.mark.parametrize("form", NUMPY + WITH_GAPS)
def test_any_type_of_the_same_numbers_gives_the_same_fit(form):
    rng = np.random.default_rng(2)
    x, y, k = (rng.integers(1, top, 40).tolist() for top in (120, 120, 4))
    formula = "y ~ poly(x, 6) + I(k - x * x * k)"
    expected = ps.fit(formula, {"x": np.array(x, float), "y": y, "k": k})
    gap = [None] * (form in WITH_GAPS)
    data = pd.DataFrame({n: in_form(v + gap, form) for n, v in [("x", x), ("y", y), ("k", k)]})
    fit = ps.fit(formula, data)
    assert_array_equal(fit.params, expected.params)
    assert_allclose(fit.predict(data), [*expected.fittedvalues, *[np.nan] * len(gap)])
    assert design_matrix("C(k)", data).shape == (40, 3)


CONTAINERS = {
    "dict": dict,
    "pandas": lambda d: pd.DataFrame(d, index=list("aabbccddeeff")),
    "nullable": lambda d: pd.DataFrame(d).convert_dtypes(),
    "pandas on Arrow": lambda d: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "polars categories": lambda d: pl.DataFrame(d).cast({"g": pl.Categorical}),
    "polars enum": lambda d: pl.DataFrame(d).cast({"g": pl.Enum(["a", "unused", "b"])}),
    "arrow": pa.table,
    "columns": lambda d: {k: np.array(v, dtype=object)[:, None] for k, v in d.items()},
    "series": lambda d: {k: pd.Series(v) for k, v in d.items()},
    "polars series": lambda d: {k: pl.Series(v) for k, v in d.items()},
    "records": lambda d: [dict(zip(d, row, strict=True)) for row in zip(*d.values(), strict=True)],
    "structured": lambda d: pd.DataFrame(d).to_records(index=False),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_table_gives_the_same_design(container):
    days = [3, 9, 4, 1, 7, 20, 11, 15, 2, 28, 17, 13]
    columns = {
        "x": [1, 2, 3, None, 5, 6, 7, 8, 9, 10, 11, 12],
        "g": ["b", "a", "b", "a", None, "b", "a", "b", "a", "a", "b", "a"],
        "on": [True, False, False, True, True, None, True, False, True, True, False, False],
        "day": [dt.date(2020, 1, day) for day in days[:-1]] + [None],
    }
    found = design_matrix("g + on + x**2 + day", CONTAINERS[container](columns))
    assert list(found.columns) == ["Intercept", "g[T.b]", "on[T.True]", "I(x ** 2)", "day"]
    rows = [row for row in zip(*columns.values(), strict=True) if None not in row]
    assert_array_equal(found, [[1, g == "b", on, x * x, day.day - 2] for x, g, on, day in rows])


def test_a_file_matches_its_header_loosely_and_only_used_columns_matter(tmp_path, small):
    path = tmp_path / "data.csv"
    small.rename(columns={"x": " Speed "}).assign(when="03/04/2020").to_csv(path, index=False)
    fit = ps.fit("Y ~ speed", path, degree=2)
    assert_allclose(fit.params, QUADRATIC)
    assert_allclose(fit.predict(str(path)).iloc[-1], 27.125)
    path.write_text("t,T,y\n1,5,2\n2,3,4\n4,4,1\n")
    assert_array_equal(design_matrix("0 + T + t", path), [[5, 1], [3, 2], [4, 4]])


def test_integer_powers_do_not_overflow(small):
    fit = ps.fit("y ~ x + I(x**2)", small.assign(x=(small.x * 10_000).astype("int32")))
    assert_allclose(fit.params.iloc[2], 33 / 56 * 1e-8)


def test_the_data_are_copied_and_never_changed(mixed):
    before, weights = mixed.copy(), np.ones(len(mixed))
    arrays = {name: mixed[name].to_numpy(copy=True) for name in ("x", "y")}
    design = prepare("y ~ x", arrays, weights=weights)
    prepare("y ~ center(x) + g + flag", mixed)
    pd.testing.assert_frame_equal(mixed, before)
    arrays["x"][:] = arrays["y"][:] = weights[:] = 9
    block, _ = design.rows.gather("a test")
    assert_array_equal([block.atoms[0], block.response], [before.x, before.y])
    assert (block.weights == 1).all()


def test_booleans_are_zero_and_one():
    data = {"a": [True, False, True], "b": [True, True, False]}
    found = design_matrix("a + I(a + b) + center(b)", data)
    assert list(found.columns) == ["Intercept", "a[T.True]", "I(a + b)", "center(b)"]
    assert_allclose(found.iloc[:, 1:], [[1, 2, 1 / 3], [0, 1, 1 / 3], [1, 1, -2 / 3]])
    assert_allclose(ps.fit("a ~ 1", data).params, 2 / 3)


def test_levels_come_from_the_fitted_rows():
    g = pd.Categorical(list("mzmzq"), categories=["unused", "z", "q", "m"], ordered=True)
    data = pd.DataFrame({"g": g, "one": "same", "y": [1, 2, 3, 4, None]})
    spec = prepare("y ~ g + one", data).spec
    assert spec.labels == ["Intercept", "g[T.m]"]
    assert "'one' has the single level 'same'" in spec.notes[0]


def test_levels_that_are_equal_as_numbers_keep_their_own_labels():
    for values, label in [([0, 1], "1"), ([0.0, 1.0], "1.0"), ([False, True], "True")]:
        assert design_matrix("C(k)", {"k": values}).columns[1] == f"C(k)[T.{label}]"


DAYS = pd.date_range("2020-02-26", periods=8)


@pytest.mark.parametrize(
    "x",
    [
        *(DAYS.as_unit(unit) for unit in ("s", "us", "ns")),
        DAYS.to_numpy().astype("datetime64[D]"),
        DAYS.date,
        DAYS.strftime("%Y-%m-%d"),
        DAYS.to_period("D"),
        DAYS.tz_localize("Asia/Tokyo"),
        pd.Series(DAYS).astype("timestamp[ms][pyarrow]"),
        pl.Series(DAYS.to_numpy()).dt.replace_time_zone("America/Lima"),
        pd.date_range("1500-02-26", periods=8, unit="s"),
        pd.date_range("2020-01-01 05:00", periods=8, freq="h"),
        DAYS - DAYS[0],
        [dt.time(hour) for hour in range(8)],
        [f"{hour}:00" for hour in range(8)],
    ],
)
def test_dates_times_and_durations_are_numbers(small, x):
    data = {"x": x, "y": small.y.to_numpy()}
    fit = ps.fit("y ~ x", data, degree=2)
    assert_allclose(fit.params, np.polyfit(range(8), small.y, 2)[::-1])
    assert_allclose(fit.predict(data).iloc[-1], 27.125)


def test_the_origin_and_unit_are_stated():
    data = {"day": [pd.NaT, *(DAYS + pd.Timedelta(hours=12))], "y": range(9)}
    design = prepare("y ~ day + I(day >= '2020-03-01')", data)
    assert design.spec.inputs[0].clock == Clock("date", "days", "2020-02-26")
    assert design.spec.notes == ("day is in days since 2020-02-26.",)
    assert_array_equal(design.sample.atoms[0], np.arange(8) + 0.5)
    assert_array_equal(design.sample.codes[0], [0] * 4 + [1] * 4)


def test_dates_in_one_expression_share_a_clock():
    start = pd.date_range("2020-01-01", periods=3, freq="h")
    data = {"start": start, "end": start + pd.to_timedelta([10, 20, 40], "D")}
    assert_allclose(design_matrix("0 + I(end - start)", data).iloc[:, 0], [10, 20, 40])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["1", "2", "oops", "4", "<5", "6", "7", "8"], "'oops' and '<5' in rows 12 and 14"),
        ([1, 2, 3, "x", 5, 6, 7, 8], "'x' in row 13"),
        ([f"{v + 1},500" for v in range(8)], "plain numbers"),
        ([f"{'$€'[v % 2]}{v}" for v in range(8)], "plain numbers"),
        ([f"0{v + 1}/04/2020" for v in range(8)], "pd.to_datetime"),
        (["2020-01-01"] * 7 + ["soon"], "'soon' in row 17"),
        (["2020-01-01"] * 7 + ["2020-13-45"], "should hold dates, but has '2020-13-45' in row 17"),
        ([1, 2, np.inf, 4, 5, 6, 7, -np.inf], "infinite in rows 12 and 17"),
        (np.arange(8) * 1j, "not real numbers"),
        ([[v] for v in range(8)], "not real numbers"),
        ([object() for _ in range(8)], "not real numbers"),
        ([f"{v} kg" for v in range(8)], "different text in each"),
        ([f"Jan-2{v}" for v in range(8)], "pd.to_datetime"),
        ([1.234, "2,5", *range(6)], "decimal point in .* decimal comma in '2,5' at row 11"),
        ([*"1234567", "8 # odd"], 'comment="#"'),
        ([*"1234567", "M"], 'missing="M"'),
        ([None] * 8, "No rows are complete.*'x' in 8"),
    ],
)
def test_unreadable_columns_are_refused(small, x, message):
    with pytest.raises(DataError, match=message):
        prepare("y ~ x", small.set_axis(range(10, 18)).assign(x=x))


@pytest.mark.parametrize(
    "formula",
    ["y ~ log(x - 2)", "log(x - 2) ~ y", "y ~ I(log(x - 2) > -1/0)", "y ~ center(log(x-2))"],
)
def test_undefined_values_name_their_rows(small, formula):
    with pytest.raises(DataError, match=r"finite number in rows? 0"):
        prepare(formula, small)


def test_incomplete_rows_go_before_anything_is_learnt(small):
    data = small.assign(x=small.x.where(small.x != 2), y=small.y.where(small.x != 8))
    design = prepare("y ~ center(x) + I(x > 4)", data.set_axis([0] * 8))
    assert (design.survey.nobs, design.survey.missing) == (6, 2)
    kept = np.array([1, 3, 4, 5, 6, 7])
    assert_allclose(design_matrix("y ~ center(x)", data)["center(x)"], kept - kept.mean())
    assert prepare("y ~ . - z", small.assign(z=np.nan)).survey.nobs == 8
    with pytest.raises(FormulaError, match="constant"):
        prepare("y ~ standardize(x)", small.assign(x=0.1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "2 columns named 'x'"),
        (pa.Table.from_arrays([pa.array([1, 2])] * 3, ["x", "x", "y"]), "share a name"),
        ({"x": [1, 2, 3], "y": [1, 2]}, "one length"),
        ({"x": np.ones((3, 2)), "y": [1, 2, 3]}, "shape"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ({"x": [], "y": []}, "no rows"),
        (np.ones((3, 2)), "named columns"),
        (pd.DataFrame({"x": [1, 2], "y": [1, 2]}).set_index("x"), "reset_index"),
    ],
)
def test_unusable_tables_are_refused(data, message):
    with pytest.raises((DataError, FormulaError), match=message):
        prepare("y ~ x", data)


def test_measurements_outnumbered_by_one_word_are_no_category():
    with pytest.raises(DataError, match="'<LOD'"):
        prepare("y ~ x", {"x": ["<LOD"] * 12 + [f"1.{v}" for v in range(8)], "y": range(20)})


def test_weights_in_every_form(mixed):
    w = 1 / mixed.x**2
    data = mixed.assign(**{"the weight": w})
    for weights in ("the weight", "1/x^2", "x**-k", w, w.to_numpy(), list(w), w.sort_values()):
        design = prepare("y ~ a", data.drop(columns="k"), weights=weights, env={"k": 2})
        assert_allclose(design.sample.weights, w)
        assert_allclose(design.survey.log_weight_sum, np.log(w).sum())
    assert_allclose(prepare("y ~ a", dict(data), weights=w.sort_values()).sample.weights, w)


def test_rows_of_zero_or_missing_weight_are_dropped_and_counted(small):
    data = small.assign(x=small.x - 1, g=list("zaabbaba"))
    design = prepare("y ~ log(x) + g", data, weights=[0, 1, 1, np.nan, 2, 2, 0, 3])
    assert (design.survey.nobs, design.survey.missing, design.survey.zero_weight) == (5, 1, 2)
    assert design.spec.labels == ["Intercept", "g[T.b]", "log(x)"]
    assert_array_equal(design.sample.weights, [1, 1, 2, 2, 3])
    assert list(design.rows.gather("a test")[1]) == [1, 2, 4, 5, 7]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("x - 2", "negative in row 0"),
        ("1/(x - 2)**2", "finite number in row 1"),
        ([np.inf] + [1] * 7, "infinite in row 0"),
        ([1, 2], "2 weights for 8 rows"),
        (np.zeros(8), "zero in every"),
        (pd.Series(1.0, index=range(1, 9)), "lacks row 0"),
        ("ww", "no column 'ww'"),
    ],
)
def test_bad_weights_are_refused(small, weights, message):
    with pytest.raises((DataError, FormulaError), match=message):
        prepare("y ~ x", small, weights=weights)


def test_cluster_labels(small):
    ids = pd.Series(["gone", "a", None, "b", "a", "c", "b", "c"])
    data = small.assign(id=ids, y=small.y.where(small.x > 1))
    for cluster in ("id", ids.to_numpy(), ids[::-1]):
        design = prepare("y ~ x", data, clusters=[cluster])
        assert (design.survey.clusters, design.survey.missing) == (3, 2)
        assert_array_equal(design.sample.clusters, [0, 1, 0, 2, 1, 2])
    assert prepare("y ~ .", data, clusters=["id"]).spec.labels == ["Intercept", "x"]
    with pytest.raises(DataError, match="at least 2 clusters"):
        prepare("y ~ x", data, clusters=[[1] + [2] * 7])
    with pytest.raises(DataError, match="Did you mean 'id'"):
        prepare("y ~ x", data, clusters=["ID"])
