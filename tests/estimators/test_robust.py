"""Huber's M-estimator. rlm.R made the values from R."""

import re
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from real_data import table

import polysym as ps
from polysym.io.files import stored, text

FROM_R = pd.read_csv(Path(__file__).parent / "rlm.csv", keep_default_na=False)
HUBER = ps.Robust("huber")


def plain(label):
    """Spell a term alike for R and for patsy."""
    return re.sub(r"\[T\.|\W", "", label)


@pytest.mark.parametrize("formula", FROM_R.formula.unique())
def test_equals_rlm(formula):
    rows = FROM_R[FROM_R.formula == formula].set_index("term").rename(plain)
    case = rows.iloc[0]
    data = table(case.data).rename(columns=plain)
    fit = ps.fit(formula.replace(".", ""), data, weights=case.weights or None, method=HUBER)
    found, columns = fit.coefficients().rename(plain), ["estimate", "std_error"]
    assert_allclose(found[columns], rows.loc[found.index, columns], rtol=1e-7)
    assert fit.sigma == pytest.approx(case.scale, rel=1e-7)


def test_calendar_years_keep_their_digits():
    nile = table("nile")
    fit = ps.fit("volume ~ year", nile, degree=6, method=HUBER)
    centred = ps.fit("volume ~ year", nile.assign(year=nile.year - 1920), degree=6, method=HUBER)
    assert_allclose(fit.predict(), centred.predict(), rtol=1e-11)
    assert fit.bse.iloc[-1] == pytest.approx(centred.bse.iloc[-1], rel=1e-10, abs=0)
    shifted = np.polynomial.Polynomial(centred.params)(np.polynomial.Polynomial([-1920, 1]))
    assert_allclose(fit.params, shifted.coef, rtol=1e-10)


@pytest.mark.parametrize("source", ["file", "dask"])
def test_rows_may_come_in_parts(source, tmp_path, monkeypatch):
    data, options = table("salaries"), {"degree": 2, "weights": "1 / years", "method": HUBER}
    whole = ps.fit("salary ~ years + discipline", data, **options)
    monkeypatch.setattr(text, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(stored, "HELD_BYTES", 500)
    monkeypatch.setattr(stored, "BLOCK_BYTES", 1500)
    data.to_csv(tmp_path / "pay.csv", index=False)
    parts = tmp_path / "pay.csv" if source == "file" else dd.from_pandas(data, npartitions=3)
    fit = ps.fit(whole.formula, parts, **options)
    assert_allclose(fit.coefficients(), whole.coefficients(), rtol=1e-8)


def test_most_rows_exactly_on_a_line():
    x = np.arange(12.0)
    fit = ps.fit("y ~ x", {"x": x, "y": 1 + 2 * x + 20 * (x == 3) - 9 * (x == 8)}, method=HUBER)
    assert_allclose(fit.params, [1, 2], rtol=1e-11)
    assert fit.sigma == 0
    assert "off the curve were ignored" in str(fit.summary())
    with pytest.raises(ps.ModelError, match="scatter"):
        fit.coefficients()


@pytest.mark.parametrize(("rows", "degree"), [(2, 1), (3, 1), (4, 1), (6, 2), (7, 3)])
def test_too_few_rows_to_measure_the_scatter(small, rows, degree):
    with pytest.raises(ps.DataError, match=f"at least {2 * degree + 3} rows"):
        ps.fit("y ~ x", small[:rows], degree=degree, method=HUBER)


def test_advice_to_use_cov_says_that_it_needs_least_squares():
    for method in (HUBER, None):
        summary = ps.fit("volume ~ year", table("nile"), degree=2, method=method).summary()
        words = " ".join(str(summary).split())
        assert "ps.HAC" in words
        assert ("Compare least squares with" in words) == bool(method)


def test_degrees_with_too_few_rows_are_skipped():
    chosen = ps.select_degree("calls ~ year", table("phones")[:9], [1, 2, 4], "F", method=HUBER)
    assert chosen.table.index.tolist() == [1, 2]


@pytest.mark.parametrize("seed", [287, 4279, 4299])
def test_a_fit_that_creeps_still_solves_hubers_equations(seed):
    """Plain reweighting takes over 2,000 steps on these."""
    random = np.random.default_rng(seed)
    x = np.sort(random.uniform(0, 10, 14))
    data = {"x": x, "y": np.sin(x) + 0.3 * random.standard_t(2, 14)}
    fit = ps.fit("y ~ bs(x, df=5)", data, method=HUBER)
    scale = np.median(np.abs(fit.resid)) / 0.6745
    columns = np.c_[
        np.vander(x / 10, 4), (x[:, None] - np.quantile(x, [1 / 3, 2 / 3])).clip(0) ** 3 / 1e3
    ]
    assert_allclose(np.clip(fit.resid / scale, -1.345, 1.345) @ columns, 0, atol=1e-7)
