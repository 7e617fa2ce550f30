import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from exact import ExactFit, rationals

import polysym as ps


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    a, b = np.round(rng.normal(size=(2, 60)) * 64) / 64
    y = a + a * b + rng.normal(size=60)
    return pd.DataFrame({"a": a, "b": b, "y": y, "g": list("uvw") * 20, "id": np.arange(60) // 20})


def test_three_degrees_share_the_largest_model_s_error(small):
    fits = [ps.fit("y ~ x", small, degree=degree) for degree in (2, 3, 1)]
    for row in (ps.anova(*fits).iloc[1], fits[1].anova().loc[2]):
        assert (round(row["F"], 4), round(row["p_value"], 6)) == (40.0338, 0.003193)


def test_cubic_in_years(small):
    fit = ps.fit("y ~ x", small.assign(x=small.x + 2000), degree=3)
    row = fit.coefficients().iloc[-1]
    assert (round(row.estimate, 7), round(row.p_value, 6), fit.df_resid) == (0.0631313, 0.271463, 4)


def test_different_rows_are_refused(small):
    small["z"] = [1, 4, np.nan, 2, 8, 5, 7, 3]
    with pytest.raises(ps.ModelError, match=r"different rows.*the rows 2\).*dropna"):
        ps.anova(ps.fit("y ~ x", small), ps.fit("y ~ x + z", small))


@pytest.mark.parametrize("shift", [0, 2000])
def test_models_that_are_not_nested_are_refused(small, shift):
    small["x"] += shift
    with pytest.raises(ps.ModelError, match="not nested"):
        ps.anova(ps.fit("y ~ np.log(x)", small), ps.fit("y ~ x + I(x**2)", small))


def test_nesting_is_of_column_spaces_not_of_names(small):
    small["fahrenheit"] = small.x * 1.8 + 32
    table = ps.anova(ps.fit("y ~ fahrenheit", small), ps.fit("y ~ C(x // 3) + x", small))
    theirs = smf.ols("y ~ C(x // 3) + x", small).fit().compare_f_test(smf.ols("y ~ x", small).fit())
    np.testing.assert_allclose(table.iloc[1][["F", "p_value", "df"]], theirs, rtol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("np.log(y) ~ x + I(x**2)", {}, "different responses"),
        ("y ~ x + I(x**2)", {"weights": "1/x"}, "different weights"),
        ("y ~ x + I(x**2)", {"cov": "HC1"}, "same cov="),
    ],
)
def test_different_problems_are_refused(small, formula, options, cause):
    with pytest.raises(ps.ModelError, match=cause):
        ps.anova(ps.fit("y ~ x", small), ps.fit(formula, small, **options))


def test_anova_needs_two_fits(small):
    with pytest.raises(ps.OptionError, match=r"fit\.anova"):
        ps.anova(ps.fit("y ~ x", small))


@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize("by", ["degree", "term", "variable"])
@pytest.mark.parametrize("formula", ["y ~ poly(a, b, degree=3) + g", "y ~ g * (a + I(a**2)) + b"])
def test_tables_do_not_depend_on_where_zero_lies(mixed, formula, by, cov):
    moved = mixed.assign(a=mixed.a + 2000, b=mixed.b - 1e6)
    here, there = (ps.fit(formula, data, cov=cov).anova(by) for data in (mixed, moved))
    assert here["F"].notna().all()
    pd.testing.assert_frame_equal(here, there, rtol=1e-9)


def test_a_term_is_tested_without_the_terms_that_contain_it(mixed):
    fit = ps.fit("y ~ a + b", mixed, degree=2)
    rss = {f: smf.ols(f"y ~ {f}", mixed).fit().ssr for f in ("b + I(b**2)", "a + b + I(b**2)")}
    expected = rss["b + I(b**2)"] - rss["a + b + I(b**2)"]
    assert fit.anova("term").loc["a", "F"] == pytest.approx(expected / fit.scale, rel=1e-10)
    whole = (rss["b + I(b**2)"] - fit.ssr) / 3 / fit.scale
    assert fit.anova("variable").loc["a", "F"] == pytest.approx(whole, rel=1e-10)


def test_a_group_s_test_keeps_the_common_curve_however_it_is_coded(mixed):
    theirs = smf.ols("y ~ g * a", mixed).fit().compare_f_test(smf.ols("y ~ a", mixed).fit())
    for formula in ("y ~ g * a", "y ~ g / a", "y ~ 0 + g + g:a", "y ~ C(g, Sum) * a"):
        row = ps.fit(formula, mixed).anova("variable").loc["g"]
        np.testing.assert_allclose(row[["F", "p_value", "df"]], theirs, rtol=1e-10)


def test_too_few_clusters_give_no_joint_test(mixed):
    table = ps.fit("y ~ a + b", mixed, degree=2, cov=ps.Cluster("id")).anova()
    assert np.isnan(table.loc[2, "F"])


def test_a_term_s_name_tests_all_its_coefficients(mixed):
    test = ps.fit("y ~ g + a", mixed).test("g")
    theirs = smf.ols("y ~ g + a", mixed).fit().f_test("g[T.v] = g[T.w] = 0")
    np.testing.assert_allclose(test[["F", "p_value"]], [theirs.fvalue, theirs.pvalue], rtol=1e-10)


@pytest.mark.parametrize(
    ("hypothesis", "cause"),
    [
        ("c = 0", "'c' is not one of the terms"),
        ("a**3 = 0", "not one of the terms"),
        ("a * b = 1", "Cannot test"),
        ("a = 1, a = 2", "contradicts"),
        ("g + a", "stand alone"),
        ("1 = 2", "Cannot test"),
        ("", "Cannot test"),
        ([[0, 1]], "not text"),
    ],
)
def test_bad_hypotheses_are_explained(mixed, hypothesis, cause):
    with pytest.raises(ps.OptionError, match=cause):
        ps.fit("y ~ g + a + b", mixed).test(hypothesis)


def test_lack_of_fit_needs_replicates_and_spare_settings(small):
    with pytest.raises(ps.ModelError, match="replicates"):
        ps.fit("y ~ x", small).lack_of_fit()
    small["x"] = [1, 1, 1, 2, 2, 3, 3, 3]
    with pytest.raises(ps.ModelError, match="3 distinct settings"):
        ps.fit("y ~ x", small, degree=2).lack_of_fit()
    with pytest.warns(ps.AssumptionWarning, match="weights="):
        ps.fit("y ~ x", small, cov="HC1").lack_of_fit()


def test_leverage_one_is_named_under_hc3(small):
    small["g"] = list("aaaaaaab")
    with pytest.raises(ps.DataError, match="row 8 has leverage 1"):
        ps.fit("y ~ x + g", small, cov="HC3")


@pytest.mark.parametrize("cov", ["HC4", "robust", ps.Cluster, ps.HAC(lags=8)])
def test_bad_covariances_are_refused(small, cov):
    with pytest.raises(ps.OptionError):
        ps.fit("y ~ x", small, cov=cov)


def test_a_robust_variance_that_is_zero_by_construction_is_not_reported(mixed):
    with pytest.raises(ps.DataError, match="each cluster's own mean"):
        ps.fit("y ~ g", mixed, cov=ps.Cluster("g"))
    # Group u is one cluster, and the others have many.
    mixed["id"] = np.where(mixed.g == "u", -1, np.arange(60))
    fit = ps.fit("y ~ 0 + g", mixed, cov=ps.Cluster("id"))
    assert fit.pvalues.isna().tolist() == fit.bse.isna().tolist() == [True, False, False]
    assert np.isnan(fit.test("g[u] = 1")["F"])
    with pytest.raises(ps.OptionError, match="what to cluster by"):
        ps.Cluster(None)


def test_a_lower_term_s_test_keeps_its_size_with_few_clusters():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(200):
        data = dict(zip("aby", rng.normal(size=(3, 60)), strict=True), id=np.arange(60) % 6)
        table = ps.fit("y ~ a + b", data, degree=2, cov=ps.Cluster("id")).anova("term")
        rejected += table.loc["a", "p_value"] < 0.05
    # Six clusters reject about 10% at best; adjusting by their covariance rejects 27%.
    assert rejected < 32


@pytest.mark.parametrize("shared", [0, 30, 1e5])
def test_terms_of_correlated_variables_against_exact_refits(shared):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 40)) + shared * rng.normal(size=40)
    y, (A, B) = rng.normal(size=40), (rationals(a), rationals(b))
    found = ps.fit("y ~ a + b", {"a": a, "b": b, "y": y}, degree=3).anova("term")["sum_sq"]
    powers = [(i, j) for i in range(4) for j in range(4 - i)]
    for term, (p, q) in {"a": (1, 0), "a:b": (1, 1), "I(b ** 2)": (0, 2)}.items():
        rest = [A**i * B**j for i, j in powers if i < p or j < q]
        gain = ExactFit(rest, y).ssr - ExactFit([*rest, A**p * B**q], y).ssr
        assert found[term] == pytest.approx(float(gain), rel=1e-11)
