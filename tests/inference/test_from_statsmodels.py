import numpy as np
import pytest
import statsmodels.formula.api as smf

import polysym as ps

GROUPS = np.array([0, 0, 1, 1, 2, 2, 3, 3])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov_type": "HC3"},
        {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS}},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}},
    ],
)
def test_weights_and_covariance_carry_over(small, options):
    theirs = smf.wls("y ~ x + I(x**2)", small, weights=1 / small.x).fit(**options)
    ours = ps.from_statsmodels(theirs)
    np.testing.assert_allclose([ours.params, ours.bse], [theirs.params, theirs.bse], rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "fixed scale"},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2, "use_correction": True}},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2, "kernel": "uniform"}},
        {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS, "use_correction": False}},
        {
            "cov_type": "cluster",
            "cov_kwds": {"groups": np.column_stack([GROUPS, np.arange(8) % 2])},
        },
    ],
)
def test_another_covariance_is_refused(small, options):
    with pytest.raises(ps.ModelError, match="no covariance equal"):
        ps.from_statsmodels(smf.ols("y ~ x", small).fit(**options))


@pytest.mark.parametrize("options", [{}, {"df_correction": False}])
def test_clusters_that_were_added_after_the_fit(small, options):
    theirs = smf.ols("y ~ x", small).fit()
    theirs = theirs.get_robustcov_results("cluster", groups=GROUPS, **options)
    np.testing.assert_allclose(ps.from_statsmodels(theirs).bse, theirs.bse, rtol=1e-10)


@pytest.mark.parametrize("refit", [True, False])
def test_a_regularized_fit_is_refused(small, refit):
    small = small.assign(z=[0.1, -0.1, 0, 0.1, 0, 0, -0.1, 0.1])
    theirs = smf.ols("y ~ x + z", small).fit_regularized(alpha=0.3, refit=refit)
    with pytest.raises(ps.ModelError, match=r"fitted values differ|not the result of an OLS"):
        ps.from_statsmodels(theirs)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize("method", ["pinv", "qr"])
def test_a_fit_that_statsmodels_rounds_badly_is_taken(small, method):
    small = small.assign(x=small.x + 2000.0)
    theirs = smf.ols("y ~ x + I(x**2) + I(x**3)", small).fit(method=method)
    assert ps.from_statsmodels(theirs).params.iloc[-1] == pytest.approx(0.0631313)


@pytest.mark.parametrize("cov", [ps.Cluster(GROUPS), "HC1", ps.HAC(lags=1)])
def test_a_saturated_robust_fit_cannot_be_handed_over(small, cov):
    with pytest.raises(ps.ModelError, match="a coefficient for each row"):
        ps.fit("y ~ x", small, degree=7, cov=cov).to_statsmodels()
