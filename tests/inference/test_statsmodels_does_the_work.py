"""Disturb what statsmodels returns, and the user's result changes with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS, OLSResults

import polysym as ps

KINDS = [{}, {"weights": "1 + x**2"}, {"cov": "HC3"}, {"method": ps.Robust("huber")}]


def rows(size):
    random = np.random.default_rng(3)
    x = random.uniform(-1, 1, size)
    return {"x": x, "y": 1 + 2 * x + 3 * x**2 + random.normal(size=size)}


@pytest.fixture
def compared(monkeypatch):
    """Return an answer's ratio to itself once `change` is applied to what a method returns."""

    def compared(owner, name, change, answer, **options):
        before = answer(ps.fit("y ~ x", rows(60), degree=2, **options))

        def disturbed(*arguments, **keywords):
            change(result := original(*arguments, **keywords))
            return result

        original = getattr(owner, name)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, disturbed)
            after = answer(ps.fit("y ~ x", rows(60), degree=2, **options))
        return np.asarray(after) / np.asarray(before)

    return compared


def test_coefficients(monkeypatch):
    """Of a large fit: a small one is always refined, which would mend the disturbance."""
    data, original = rows(300_000), OLS.fit
    before = ps.fit("y ~ x", data, degree=2)

    def disturbed(model):
        results = original(model)
        results.params[-1] += 0.25
        return results

    monkeypatch.setattr(OLS, "fit", disturbed)
    after = ps.fit("y ~ x", data, degree=2)
    assert after.params.iloc[-1] > before.params.iloc[-1] + 1e-4
    # statsmodels is given columns of length 1, so that is how far the fitted values move.
    assert np.linalg.norm(after.predict() - before.predict()) == pytest.approx(0.25)


@pytest.mark.filterwarnings("ignore:With cov=, prediction intervals")
@pytest.mark.parametrize("options", KINDS, ids=str)
def test_errors_and_intervals_come_from_its_fit(compared, options):
    def change(results):
        results.model.pinv_wexog *= 2
        results._results.normalized_cov_params *= 4

    def widths(fit):
        band, slope = fit.intervals({"x": [0.5]}), fit.curve().slope(0.5)
        return [*fit.bse, *(band.ci_upper - band.ci_lower), *(slope.upper - slope.lower)]

    assert_allclose(compared(OLS, "fit", change, widths, **options), 2)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_errors_and_intervals_come_from_its_t_test(compared, options):
    def change(test):
        test.sd = test.sd * 2

    def widths(fit):
        return [*fit.bse, *fit.conf_int().diff(axis=1)[1], *(1 / fit.tvalues)]

    assert_allclose(compared(OLSResults, "t_test", change, widths, **options), 2)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_f_tests(compared, options):
    def change(test):
        test.fvalue, test.pvalue = test.fvalue * 2, test.pvalue * 2

    def tests(fit):
        line = ps.fit("y ~ x", rows(60), **options)
        chosen = ps.select_degree("y ~ x", rows(60), [1, 2], folds=2, **options)
        tables = [fit.anova(), fit.anova("term"), ps.anova(line, fit), chosen.table]
        last = [table[["F", "p_value"]].dropna().iloc[-1] for table in tables]
        return [fit.fvalue, fit.f_pvalue, fit.test("x = 1").F, *np.ravel(last)]

    assert_allclose(compared(OLSResults, "f_test", change, tests, **options), 2)


def test_condition_numbers(compared):
    def change(results):
        results.model.pinv_wexog *= 2
        results._results._cache["condition_number"] = 2 * results.condition_number

    def numbers(fit):
        found = fit.conditioning()
        return [found.raw, found.unit_column, found.working]

    assert_allclose(compared(OLS, "fit", change, numbers), 2)
