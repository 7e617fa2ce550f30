"""Influence, residual tests and VIFs against the values that reference.R made."""

import json
from pathlib import Path

import pytest
import real_data
from numpy.testing import assert_allclose

import polysym as ps

HERE = Path(__file__).parent
CASES = json.loads((HERE / "reference.json").read_text())


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case['data']}-{case['weights']}")
def pair(request):
    case = request.param
    data = real_data.table(case["data"])
    return ps.fit(case["formula"].replace("factor(", "C("), data, weights=case["weights"]), case


def test_influence(pair):
    fit, case = pair
    checks = fit.diagnostics()
    for name, values in checks.influence.iloc[case["rows"]].items():
        assert_allclose(values, case[name], rtol=1e-8, err_msg=name)
    assert_allclose(checks.dfbetas.iloc[case["rows"], -1], case["last_dfbetas"], rtol=1e-8)


@pytest.mark.parametrize("name", ["breusch_pagan", "durbin_watson", "reset"])
def test_residual_tests(pair, name):
    fit, case = pair
    found = fit.diagnostics().tests.loc[name, ["statistic", "p_value"]]
    assert_allclose(found, case[name], rtol=1e-8)


def test_normality(pair):
    fit, case = pair
    tests = fit.diagnostics().tests
    assert_allclose(tests.statistic["jarque_bera"], case["jarque_bera"], rtol=1e-8)
    # SciPy 1.11 computes Shapiro-Wilk in single precision.
    assert_allclose(tests.statistic["shapiro_wilk"], case["shapiro_wilk"][0], rtol=1e-5)
    assert_allclose(tests.p_value["shapiro_wilk"], case["shapiro_wilk"][1], rtol=1e-2)


def test_vif(pair):
    fit, case = pair
    assert_allclose(fit.conditioning().vif, case["vif"], rtol=1e-8)
