"""A large file or a Dask frame gives what the same rows give in memory."""

import pickle
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import polysym as ps
from polysym.design.prepare import prepare
from polysym.errors import DataError, ExtrapolationWarning, LimitError, PolysymError

MODELS = [
    ("y ~ x + a + g", {"degree": 3, "cov": "HC3"}),
    ("y ~ g*h + x + C(k)", {"weights": "w", "cov": ps.Cluster("firm")}),
    ("log(y) ~ day + a + I(day > '2021-05-01')", {"degree": 2, "cov": ps.HAC(7)}),
    ("y ~ standardize(x) + I((a - a.mean())**2) + C(x > 3) + code", {"weights": "w / w.mean()"}),
    ("y ~ bs(x, df=5) + cr(a, knots=[0], constraints='center')", {}),
    ("y ~ center(abs(x - x.median())) + f(x)", {"weights": "g != 'east'", "env": {"f": np.tanh}}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_fit_is_the_one_in_memory(streamed, awkward, formula, options):
    found, expected = (ps.fit(formula, data, **options) for data in streamed(awkward))
    assert_frame_equal(found.coefficients(), expected.coefficients(), rtol=1e-10, atol=1e-12)
    assert found.llf == pytest.approx(expected.llf, rel=1e-12)
    assert_series_equal(found.resid, expected.resid, atol=1e-10)
    ours, theirs = found._solution, expected._solution
    assert (ours.spec.inputs, ours.spec.notes) == (theirs.spec.inputs, theirs.spec.notes)
    for field in ("nobs", "missing", "zero_weight", "clusters", "ranges", "response_range"):
        assert getattr(ours.survey, field) == getattr(theirs.survey, field)
    assert ours.survey.means == pytest.approx(theirs.survey.means)


def test_rows_and_clusters_are_numbered_across_blocks(streamed, awkward):
    found, whole = (prepare("y ~ a", d, weights="w", clusters=["firm"]) for d in streamed(awkward))
    blocks = found.rows.reduce(lambda block: [block], list.__add__)
    assert len(blocks) > 3
    assert [b.start for b in blocks] == np.cumsum([0] + [b.size for b in blocks[:-1]]).tolist()
    assert_array_equal(np.concatenate([b.clusters for b in blocks]), whole.sample.clusters)


def test_the_sample_is_even_and_holds_the_extremes(streamed):
    x = np.arange(9000.0)
    data = pd.DataFrame({"x": x, "y": x, "z": np.where(x == 4321, 99, np.sin(x)), "g": x // 3000})
    sample = prepare("y ~ x + z + C(g)", streamed(data)[0]).sample
    assert 1800 < sample.size < 2010
    assert (sample.inputs["x"][[0, -1]].tolist(), sample.inputs["z"].max()) == ([0, 8999], 99)
    assert np.diff(sample.inputs["x"]).max() < 25
    assert_array_equal(sample.codes[0], sample.inputs["x"] // 3000)


@pytest.mark.parametrize(
    ("formula", "column", "value"),
    [
        ("y ~ log(x)", "x", 0.0),
        ("y ~ x", "x", np.inf),
        ("y ~ x", "w", -1.0),
        ("y ~ x", "x", "oops"),
        ("y ~ I(g == 'west')", "g", "south"),
        ("y ~ poly(k, 3)", "k", 2),
    ],
)
def test_a_late_fault_gets_the_same_message(streamed, awkward, formula, column, value):
    data = awkward.astype({column: str} if isinstance(value, str) else {}).copy()
    data.loc[2990, column] = value
    messages = []
    for source in streamed(data):
        with pytest.raises(PolysymError) as caught:
            ps.fit(formula, source, weights="w")
        messages.append(re.sub(r"^In partition 10: ", "", str(caught.value)))
    assert messages[0] == messages[1]


def test_no_complete_row(streamed, awkward):
    data = awkward.assign(x=awkward.x.where(awkward.a.isna()))
    with pytest.raises(DataError, match="of 3,000, values are missing from 'x' in 2,399, 'a' in"):
        ps.fit("y ~ x + a", streamed(data)[0])


def test_what_needs_every_row_says_so(streamed, awkward, nothing_gathered):
    source, whole = streamed(awkward)
    for formula, cure in [("y ~ I(x - x.median())", "Write its value"), ("y ~ bs(x, 5)", "knots=")]:
        with pytest.raises(LimitError, match=f"needs every row at once.*{cure}"):
            ps.fit(formula, source)
    formula = "y ~ bs(x, knots=[5]) + cr(a, knots=[0], constraints='center')"
    fit = ps.fit(formula, source)
    assert_allclose(fit.params, ps.fit(formula, whole).params, rtol=1e-10)
    with pytest.raises(LimitError, match=r"resid needs every row at once.*ps\.read"):
        _ = fit.resid


def test_a_streamed_fit_does_all_that_needs_no_rows(streamed, awkward, nothing_gathered, tmp_path):
    source, whole = streamed(awkward)
    fit, expected = (ps.fit("y ~ x + g", data, degree=2) for data in (source, whole))
    copy = pickle.loads(pickle.dumps(fit))
    assert_series_equal(copy.score(), expected.score(), rtol=1e-12)
    assert str(expected.equation()) in repr(copy)
    fit.save(tmp_path / "fit.json")
    assert_allclose(ps.load(tmp_path / "fit.json").params, expected.params, rtol=1e-10)
    assert fit.plot().collections
    plt.close("all")


@pytest.mark.parametrize("options", [{"test": 0.2}, {"cov": ps.Cluster("firm"), "weights": "w"}])
def test_the_degree_is_chosen_alike(streamed, awkward, options):
    found, expected = (
        ps.select_degree("y ~ x + g", d, [1, 2, 3], **options) for d in streamed(awkward)
    )
    assert found.degree == expected.degree == 2
    assert_frame_equal(found.table, expected.table, rtol=1e-8)


def test_new_rows(streamed, awkward):
    fit = ps.fit("log(y) ~ x + a + h", awkward[:2000], degree=2)
    source, whole = streamed(awkward)
    assert_series_equal(fit.score(source, "allow"), fit.score(whole, "allow"), rtol=1e-12)
    found, messages = [], []
    for data in (source, whole):
        with pytest.warns(ExtrapolationWarning) as caught:  # noqa: PT031
            values = fit.predict(data, back_transform="mean")
            found.append(values if isinstance(values, pd.Series) else values.compute())
        messages.append([str(warning.message) for warning in caught])
    assert_series_equal(*found, rtol=1e-13)
    assert messages[0] == messages[1] or hasattr(source, "dask")  # Dask warns by partition


@pytest.mark.parametrize("dtype", [object, "category"])
def test_new_text_is_read_as_its_whole_column_is_written(streamed, dtype):
    days = pd.to_datetime(["2020-01-01", "2020-12-01", "2020-05-01", "2020-01-01"])
    x = np.array([0, 2000, 500, 1500])
    fit = ps.fit("y ~ x + day", {"x": x, "day": days, "y": 2 * x + days.day_of_year})
    # Only the last row shows that the point marks thousands, and that the day comes first.
    new = {"x": ["1.234"] * 999 + [None, "1.234,5"], "day": ["02/03/2020"] * 1000 + ["13/03/2020"]}
    wanted = np.array([2468 + 62] * 999 + [np.nan, 2469 + 73])
    source, _ = streamed(pd.DataFrame(new, dtype=dtype).assign(y=wanted + 1))
    np.testing.assert_allclose(np.asarray(fit.predict(source, "allow")), wanted)
    assert fit.score(source, "allow")["rmse"] == pytest.approx(1)
