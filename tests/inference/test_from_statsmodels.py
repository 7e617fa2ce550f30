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
