"""A variable that is only ever 0 or 1 is a pair of groups."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import polysym as ps


@pytest.fixture(scope="module")
def trial():
    x, z, noise = np.random.default_rng(3).normal(size=(3, 60))
    d = (np.arange(60) >= 24).astype(int)
    return pd.DataFrame({"x": x, "z": z, "d": d, "y": x * d - x**2 - z**2 + 3 * d + noise})


@pytest.mark.parametrize("kind", ["table", "saved", "dask", "ridge"])
def test_it_is_held_at_zero(trial, kind, tmp_path):
    data = dd.from_pandas(trial, npartitions=5) if kind == "dask" else trial  # some are all 0
    fit = ps.fit("y ~ x * d + x**2", data, method=ps.Ridge(0.1) if kind == "ridge" else None)
    if kind == "saved":
        fit.save(tmp_path / "fit.json")
        fit = ps.load(tmp_path / "fit.json")
    assert (fit.curve().variable, fit.curve().at) == ("x", {"d": 0})


def test_by_gives_both_groups(trial):
    fit, ols = ps.fit("y ~ x * d + x**2", trial), smf.ols("y ~ x * d + I(x**2)", trial).fit()
    curve, b = fit.curve(by="d"), ols.params
    both = pd.DataFrame({"x": 0.5, "d": [0, 1]})
    assert_allclose(curve.value(0.5)["estimate"], ols.predict(both))
    slopes = b["x"] + b["x:d"] * trial.d + 2 * b["I(x ** 2)"] * trial.x
    assert_allclose(curve.average_slope()["estimate"], slopes.groupby(trial.d).mean())


def test_it_is_still_a_number_on_request(trial):
    fit = ps.fit("y ~ x + d", trial)
    assert fit.curve("x", at={"d": 0.6}).at == {"d": 0.6}
    assert_allclose(fit.curve("d").difference(0, 1)["estimate"], fit.params["d"])
    assert fit.curve("x", by={"d": [0.25, 1]}).groups == [0.25, 1]


def test_a_surface_does_not_run_over_it(trial):
    fit = ps.fit("y ~ poly(x, 2) + poly(z, 2) + d", trial)
    assert (fit.surface().variables, fit.surface().at) == (["x", "z"], {"d": 0})
    assert fit.surface("x", "d").variables == ["x", "d"]


def test_one_other_value_makes_it_a_number():
    d = np.arange(9000.0) % 2
    d[4321] = 0.5
    fit = ps.fit("y ~ x + d", {"x": np.arange(9000), "d": d, "y": np.sin(np.arange(9000))})
    assert fit.curve("x").at == pytest.approx({"d": d.mean()})


def test_a_full_set_of_dummies_is_held_in_one_group(trial):
    data = trial.join(pd.get_dummies(list("abc") * 20, dtype=int))
    fit = ps.fit("y ~ 0 + x + a + b + c", data)
    assert fit.curve().at == {"a": 1, "b": 0, "c": 0}
    assert fit.curve(at={"a": 0}).at == {"a": 0, "b": 1, "c": 0}
