"""A model whose columns add up to a constant is judged as one with an intercept is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import polysym as ps

STATISTICS = ["rsquared", "rsquared_adj", "df_model", "fvalue", "f_pvalue", "aic"]
# Each formula, and the same model with an intercept.
TWINS = [
    ("y ~ cr(x, df=4) - 1", "y ~ cr(x, df=3, constraints='center')"),
    ("y ~ bs(x, df=5, include_intercept=True) - 1 + year", "y ~ bs(x, df=4) + year"),
    ("y ~ 0 + (a + b + c)**2", "y ~ poly(a, b, degree=2)"),
    ("y ~ 0 + on + off + poly(year, 2)", "y ~ on + poly(year, 2)"),
    ("y ~ 0 + five + x", "y ~ x"),
    ("y ~ 0 + x + I(x - 3)", "y ~ x"),
]


def table(rows=60):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.arange(rows), "y": 100 + random.normal(size=rows), "five": 5})
    data[["a", "b", "c"]] = random.dirichlet([1, 1, 1], rows)
    data["year"], data["on"] = random.integers(1990, 2020, rows), random.integers(0, 2, rows)
    return data.assign(off=1 - data.on, w=random.uniform(1, 9, rows), id=data.x % 15)


def statistics(fit):
    return [getattr(fit, name) for name in STATISTICS]


@pytest.fixture
def yarn():
    """Cornell, Experiments with Mixtures."""
    blends = [(1, 0, 0), (0.5, 0.5, 0), (0, 1, 0), (0, 0, 1), (0, 0.5, 0.5), (0.5, 0, 0.5)]
    y = [11, 12.4, 15, 14.8, 16.1, 8.8, 10, 16.8, 16, 10, 9.7, 11.8, 17.7, 16.4, 16.6]
    return pd.DataFrame(np.repeat(blends, [2, 3, 2, 2, 3, 3], 0), columns=[*"abc"]).assign(y=y)


def test_a_spline_of_noise_explains_little():
    fit = ps.fit("y ~ cr(x, df=4) - 1", table())
    assert_allclose([fit.rsquared, fit.f_pvalue], [0.135, 0.043], atol=5e-4)
    for by in ("degree", "term", "variable"):
        assert_allclose(fit.anova(by)[["df", "p_value"]], [[3, fit.f_pvalue]], rtol=1e-9)


def test_cornell_s_yarn(yarn):
    fit = ps.fit("y ~ 0 + (a + b + c)**2", yarn)
    assert_allclose([fit.rsquared, fit.fvalue, fit.df_model], [0.951356, 35.2032, 5], rtol=2e-6)
    assert fit.anova()["df"].tolist() == [2, 3]
    assert fit.anova()["sum_sq"].sum() + fit.ssr == pytest.approx(yarn.y.var() * 14)
    assert "uncentred" not in str(fit.summary())
    assert not fit.diagnostics().findings


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov": ps.Cluster("id")}])
@pytest.mark.parametrize(("formula", "twin"), TWINS)
def test_the_answers_are_those_with_an_intercept(formula, twin, options, tmp_path):
    data = table()
    fit, expected = (ps.fit(each, data, **options) for each in (formula, twin))
    fit.save(tmp_path / "fit.json")
    for own in (fit, ps.load(tmp_path / "fit.json")):
        assert_allclose(statistics(own), statistics(expected), rtol=1e-8)
    assert_allclose(fit.anova(), expected.anova(), rtol=1e-7)
    assert_allclose(fit.diagnostics().tests, expected.diagnostics().tests, rtol=1e-6)
    assert fit.conditioning().variable_vif.max() < 10
    theirs = fit.to_statsmodels()
    assert_allclose([theirs.rsquared, theirs.df_model], [expected.rsquared, expected.df_model])
    against_mean = ps.anova(ps.fit("y ~ 1", data, **options), fit)
    assert against_mean["F"].iloc[1] == pytest.approx(expected.fvalue, rel=1e-8)


def test_shares_in_single_precision_and_on_many_rows():
    data = table(30_000)
    single = data.astype(dict.fromkeys("abc", "float32"))
    fit, expected = ps.fit("y ~ 0 + a + b + c", single), ps.fit("y ~ a + b", data)
    assert_allclose(statistics(fit), statistics(expected), rtol=1e-4)
    data.loc[12_345, "a"] += 0.5  # one row, which no sample holds, breaks the sum
    assert ps.fit("y ~ 0 + a + b + c", data).df_model == 3


@pytest.mark.parametrize("formula", ["y ~ 0 + year", "y ~ 0 + poly(year, 2)", "y ~ 0 + a + b"])
def test_nearly_a_constant_is_none(formula):
    data = table()
    fit = ps.fit(formula, data)
    assert fit.rsquared == pytest.approx(1 - fit.ssr / (data.y**2).sum())


def test_each_degree_is_centred_only_if_it_spans_the_constant():
    data = table().assign(x=lambda rows: 1 + rows.x % 3)
    found = ps.select_degree("y ~ 0 + x", data, [1, 2, 3]).table
    fits = [ps.fit("y ~ 0 + x", data, degree=degree) for degree in (1, 2, 3)]
    assert [fit.df_model for fit in fits] == [1, 2, 2]
    assert_allclose(found["rsquared_adj"], [fit.rsquared_adj for fit in fits], rtol=1e-8)


@pytest.mark.parametrize("method", [ps.Ridge(0.01), ps.Lasso(0.001), ps.GradientDescent()])
def test_other_methods_are_centred_too(yarn, method):
    fit = ps.fit("y ~ 0 + (a + b + c)**2", yarn, method=method)
    assert fit.rsquared == pytest.approx(1 - (fit.resid**2).sum() / (yarn.y.var() * 14))


def test_a_constant_response_leaves_nothing_to_explain(yarn):
    assert np.isnan(ps.fit("y ~ 0 + a + b + c", yarn.assign(y=0.3)).rsquared)
