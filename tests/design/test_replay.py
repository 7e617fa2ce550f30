"""New rows are encoded as the fitted ones were."""

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polysym as ps
from polysym.design.prepare import prepare
from polysym.design.replay import assemble, encode, from_numbers, raw_matrix, to_numbers
from polysym.errors import DataError


@pytest.mark.parametrize(
    "square",
    ["I((x - x.mean())**2)", "I((x/x.max())**2)", "patsy.center(x)**2", "standardize(x)**2"],
)
def test_aggregates_are_frozen(small, square):
    assert_allclose(ps.fit(f"y ~ x + {square}", small).predict({"x": [8]}), 27.125)


@pytest.mark.parametrize(
    "new",
    [8, 8.0, [8], np.array([[8]]), pd.Series([8]), pl.Series([8]), {"x": 8}, ["8"], [{"x": 8}]],
)
def test_a_one_variable_model_takes_bare_values(small, new):
    assert_allclose(ps.fit("y ~ poly(x, 2)", small).predict(new), [27.125])


def test_one_row_out_for_each_row_in(small):
    found = ps.fit("y ~ poly(x, 2)", small).predict(pd.DataFrame({"x": [8, None, 8]}, [0, 0, 1]))
    assert_allclose(found, [27.125, np.nan, 27.125])
    assert list(found.index) == [0, 0, 1]


def test_levels_are_matched_by_value(mixed):
    spec = prepare("y ~ g + C(k)", mixed).spec
    g = pd.Categorical(["r", "p", None], categories=["r", "other", "p"])
    for k in ([4, 1, 2], [4.0, 1.0, 2.0], ["4", "1", "2"]):
        rows = encode(spec, {"g": g, "k": k})
        assert_array_equal(rows.block.codes, [[2, 0], [3, 0]])
        assert list(rows.complete) == [True, True, False]


def test_scalars_repeat_and_a_row_of_a_table_is_a_row(mixed):
    spec = prepare("y ~ g + x", mixed).spec
    assert_array_equal(encode(spec, {"g": "q", "x": [1, 2]}).block.codes, [[1, 1]])
    assert encode(spec, mixed.iloc[3]).block.atoms[0].tolist() == [mixed.x[3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": ["p", "new"]}, "unseen level 'new' in row 1"),
        ({"k": [9]}, "unseen level 9"),
        ({"x": ["fast"]}, "'fast' in row 0"),
        ({"x": pd.Timestamp("2020-01-01")}, "held numbers"),
        ({"x": [1, -1]}, r"log\(x\) is not a finite number in row 1"),
        ({"x": np.inf}, "infinite"),
    ],
)
def test_unusable_new_rows_are_named(mixed, change, message):
    spec = prepare("y ~ g + log(x) + C(k + 0)", mixed).spec
    with pytest.raises(DataError, match=message):
        encode(spec, {"g": "p", "x": 1, "k": 1} | change)


def test_missing_columns_are_named(mixed):
    spec = prepare("y ~ g + x", mixed).spec
    with pytest.raises(DataError, match="no column 'x'"):
        encode(spec, {"g": "p"})
    with pytest.raises(DataError, match="reads 'g' and 'x'"):
        encode(spec, 3)


def test_response_and_weights_are_read_on_request(mixed):
    spec = prepare("log(y) ~ a", mixed, weights="x / x.mean()").spec
    assert [column.name for column in spec.predictors] == ["a"]
    block = encode(spec, mixed[:3], response=True, weights=True).block
    assert_allclose(block.response, np.log(mixed.y[:3]))
    assert_allclose(block.weights, mixed.x[:3] / mixed.x.mean())


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_convert_both_ways(small, zone):
    days = pd.date_range("2021-03-25 06:00", periods=8, tz=zone)  # across a clock change
    spec = prepare("y ~ x", small.assign(x=days)).spec
    (column,) = spec.predictors
    numbers = to_numbers(column, days)
    assert_allclose(numbers, (days - days[0].normalize()).total_seconds() / 86400)
    assert list(from_numbers(column, numbers)) == list(days)
    assert encode(spec, "2021-03-26").block.atoms[0].tolist() == [1]
    with pytest.raises(DataError, match="held dates"):
        encode(spec, 3)


def test_assemble_evaluates_atoms_and_factors(mixed):
    spec = prepare("y ~ g + log(x) + I(x > 2)", mixed).spec
    g = spec.predictors[0]
    block = assemble(spec, {"g": to_numbers(g, ["r", "p"]), "x": np.array([1.0, 3.0])})
    assert_allclose(raw_matrix(spec, block), [[1, 0, 1, 0, 0], [1, 0, 0, 1, np.log(3)]])
    assert from_numbers(g, 2) == "r"


def test_splines_replay_and_extend(mixed):
    formula = "cr(x, df=4, constraints='center')"
    spec, new = prepare(f"y ~ {formula}", mixed).spec, {"x": np.array([-1, 2.5, 9])}
    (theirs,) = patsy.build_design_matrices([patsy.dmatrix(formula, mixed).design_info], new)
    assert_allclose(raw_matrix(spec, encode(spec, new).block), theirs, atol=1e-12)
    # Without inner knots a B-spline is the cubic, beyond the data too.
    spline, cubic = (ps.fit(f"y ~ {term}", mixed) for term in ("bs(x, df=3)", "poly(x, 3)"))
    assert_allclose(*(fit.predict(new, extrapolate="allow") for fit in (spline, cubic)))
