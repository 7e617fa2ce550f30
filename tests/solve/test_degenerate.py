"""Perfect, saturated and constant fits, and designs that determine nothing."""

import numpy as np
import pytest

import polysym as ps


@pytest.mark.parametrize("rows", [9, 30_000])
def test_perfect_fit_is_exact(rows):
    x = np.arange(rows) - 4.0
    fit = ps.fit("y ~ x", {"x": x, "y": 3 * x**2 - 7}, degree=3)
    assert fit.params.tolist() == [-7, 0, 3, 0]
    assert (fit.ssr, fit.rsquared, fit.fvalue, fit.f_pvalue) == (0, 1, np.inf, 0)
    assert (fit.llf, fit.aic) == (np.inf, -np.inf)
    assert fit.bse.tolist() == [0] * 4
    np.testing.assert_array_equal(fit.pvalues, [0, np.nan, 0, np.nan])
    np.testing.assert_array_equal(fit.anova()["p_value"].loc[2:], [0, np.nan])


def test_saturated_fit_interpolates_and_claims_no_precision():
    fit = ps.fit("y ~ x", {"x": [1, 2, 4], "y": [1.0, 3, 2]}, degree=2)
    np.testing.assert_allclose(fit.params, [-8 / 3, 9 / 2, -5 / 6], rtol=1e-15)
    assert (fit.df_resid, fit.ssr, fit.rsquared) == (0, 0, 1)
    assert fit.coefficients().drop(columns="estimate").isna().all(axis=None)
    assert np.isnan([fit.sigma, fit.fvalue, fit.rsquared_adj]).all()
    assert fit.intervals(3)[["std_error", "pi_lower"]].isna().all(axis=None)
    assert fit.anova()["F"].isna().all()


@pytest.mark.parametrize("value", [0.0, 0.1, -3e12])
def test_constant_response(value):
    fit = ps.fit("y ~ x", {"x": np.arange(2001, 2009), "y": [value] * 8}, degree=3)
    assert fit.params.tolist() == [value, 0, 0, 0]
    assert fit.ssr == 0
    assert np.isnan([fit.rsquared, fit.fvalue, fit.score()["r2"]]).all()


def test_degree_zero_is_the_mean(small):
    fit = ps.fit("y ~ x", small, degree=0)
    assert fit.params.to_dict() == {"Intercept": 91 / 8}
    assert fit.bse.item() == pytest.approx(small.y.sem())
    assert (fit.rsquared, fit.df_model) == (0, 0)
    assert fit.predict(small).tolist() == [91 / 8] * 8
    assert fit.anova().empty


@pytest.mark.parametrize("rows", [30, 20_000])
@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize(
    "twin", [lambda x: x, lambda x: x * 2.54, lambda x: x / 3 - 32, lambda x: x * x + 1]
)
def test_aliased_variable_is_named(twin, shift, rows):
    rng = np.random.default_rng(0)
    x, w, y = rng.normal(size=(3, rows))
    data = {"x": x + shift, "z": twin(x + shift), "w": w, "y": y}
    with pytest.raises(ps.DataError, match="aliased") as error:
        ps.fit("y ~ x + I(x**2) + w + z", data)
    assert "'z'" in str(error.value)
    assert "'w'" not in str(error.value)


def test_terms_that_are_aliased_by_algebra_are_named(small):
    with pytest.raises(ps.DataError, match=r"I\(\(x - 3\) \*\* 2\)' is aliased with 'I\(x \*\* 2"):
        ps.fit("y ~ x + I(x**2) + I((x - 3)**2)", small)


def test_nested_categories_are_named():
    data = {"town": list("aabbccdd"), "land": list("uuuuvvvv"), "y": range(8)}
    with pytest.raises(ps.DataError, match=r"land\[T.v\]' is aliased with 'town"):
        ps.fit("y ~ town + land", data)


def test_group_with_too_few_values_is_refused():
    data = {"g": list("aaaabbbb"), "x": [1, 2, 3, 4, 1, 1, 2, 2], "y": [1, 5, 2, 4, 3, 7, 6, 9]}
    with pytest.raises(ps.DataError, match="distinct"):
        ps.fit("y ~ g * (x + I(x**2))", data)


def test_values_beyond_the_doubles_are_refused(small):
    with pytest.raises(ps.DataError, match="other units"):
        ps.fit("y ~ x", small.assign(y=small.y * 1e180))
    with pytest.raises(ps.DataError, match="other units"):
        ps.fit("y ~ x", small.assign(x=small.x * 1e80), degree=5).coefficients()


@pytest.mark.parametrize("cov", [None, "HC1"])
def test_rounding_is_not_tested_as_if_it_were_noise(cov):
    data = {"x": range(1, 9), "y": [0.1 * x + 0.7 for x in range(1, 9)]}
    line, cubic = (ps.fit("y ~ x", data, degree=degree, cov=cov) for degree in (1, 3))
    np.testing.assert_allclose(cubic.pvalues, [0, 0, np.nan, np.nan], atol=1e-40)
    for by in ("degree", "term"):
        np.testing.assert_array_equal(cubic.anova(by)["p_value"], [0, np.nan, np.nan])
    assert np.isnan(ps.anova(line, cubic)["F"].iloc[-1])


def test_only_plain_variables_are_taken_for_the_shares_of_a_mixture():
    rng = np.random.default_rng(0)
    data = dict(zip("abc", rng.dirichlet([2, 2, 2], 30).T, strict=True), y=rng.normal(size=30))
    for terms, hinted in (("a + b + c", True), ("a + bs(a, df=4)", False)):
        with pytest.raises(ps.DataError, match="aliased") as caught:
            ps.fit(f"y ~ {terms}", data)
        assert ("mixture" in str(caught.value)) == hinted
