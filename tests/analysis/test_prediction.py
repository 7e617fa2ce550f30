import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import polysym as ps


def test_one_row_out_for_each_row_in(small):
    fit = ps.fit("y ~ x", small, degree=2)
    new = pd.DataFrame({"x": [8, np.nan, 1]}, index=[0, 0, 1])
    expected = pd.Series([27.125, np.nan, 217 / 56], index=new.index)
    pd.testing.assert_series_equal(fit.predict(new), expected)
    pd.testing.assert_series_equal(fit.intervals(new)["fit"], expected, check_names=False)
    assert fit.predict(new.iloc[:0]).empty
    assert fit.intervals(new.iloc[[1]])["extrapolated"].tolist() == [False]


def test_extrapolation_policies(small):
    fit, new = ps.fit("y ~ x", small, degree=2), pd.DataFrame({"x": [8, 10]}, index=["in", "out"])
    message = r"'x' is outside its fitted range, 1 to 8, in row 'out'"
    with pytest.warns(ps.ExtrapolationWarning, match=message) as caught:
        assert fit.predict(new)["out"] == pytest.approx((3300 - 1110 + 295) / 56)
    assert caught[0].filename == __file__
    with pytest.raises(ps.DataError, match=message):
        fit.predict(new, extrapolate="raise")
    assert fit.predict(new, extrapolate="clip").tolist() == pytest.approx([27.125] * 2)
    assert fit.predict(new, extrapolate="allow")["out"] == pytest.approx(44.375)
    assert fit.intervals(new)["extrapolated"].tolist() == [False, True]
    with pytest.raises(ps.OptionError, match="'clip'"):
        fit.predict(new, extrapolate="ignore")


def test_a_point_inside_every_range_can_be_far_from_the_data():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 10, 80)
    data = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.3, 80), "y": rng.normal(size=80)})
    fit = ps.fit("y ~ a + b", data, degree=2)
    assert not fit.intervals(data)["extrapolated"].any()
    with pytest.warns(ps.ExtrapolationWarning, match="In row 1 each variable is inside"):
        fit.predict({"a": [5, 2], "b": [5, 8]})


def test_simultaneous_limits(small):
    fit = ps.fit("y ~ x", small, degree=2)
    one, joint = fit.intervals([2, 5]), fit.intervals([2, 5], simultaneous=True)
    band = (joint.ci_upper - joint.fit) / one.std_error
    np.testing.assert_allclose(band, np.sqrt(3 * stats.f.ppf(0.95, 3, 5)))
    np.testing.assert_allclose(joint.pi_upper, fit.intervals([2, 5], alpha=0.025).pi_upper)


def test_new_rows_weights(small):
    by_rule = ps.fit("y ~ x", small, weights="1/x")
    by_array = ps.fit("y ~ x", small, weights=100 / small.x.to_numpy())
    new = pd.DataFrame({"x": [2.0, 5.0]})
    with pytest.raises(ps.OptionError, match="weights="):
        by_array.intervals(new)
    with pytest.raises(ps.OptionError, match="weights="):
        ps.fit("y ~ x", small, weights="1/y").intervals(new)
    for weights in ([50, 20], "100/x", pd.Series([20, 50], index=[1, 0])):
        pd.testing.assert_frame_equal(
            by_array.intervals(new, weights=weights), by_rule.intervals(new)
        )
    pd.testing.assert_frame_equal(by_array.intervals(5, weights=20), by_rule.intervals(5))
    for weights in ([1, 2, 3], -1, 0, "heavy"):
        with pytest.raises(ps.PolysymError):
            by_array.intervals(new, weights=weights)


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("np.log(y)", np.exp),
        ("np.log10(y)", lambda v: 10**v),
        ("np.log1p(y)", np.expm1),
        ("np.log2(y + 3)", lambda v: 2**v - 3),
    ],
)
def test_log_response_on_the_original_scale(small, response, undo):
    fit, theirs = ps.fit(f"{response} ~ x", small), smf.ols(f"{response} ~ x", small).fit()
    np.testing.assert_allclose(
        fit.predict(small, back_transform="median"), undo(theirs.fittedvalues)
    )
    smeared = undo(np.add.outer(theirs.fittedvalues.to_numpy(), theirs.resid.to_numpy())).mean(
        axis=1
    )
    np.testing.assert_allclose(fit.predict(small, back_transform="mean"), smeared)
    limits = fit.intervals(small, back_transform="mean")
    np.testing.assert_allclose(
        limits.pi_upper, undo(theirs.get_prediction().conf_int(obs=True)[:, 1])
    )


def test_back_transform_needs_a_transform(small):
    with pytest.raises(ps.ModelError, match="own scale already"):
        ps.fit("y ~ x", small).predict(small, back_transform="median")


def test_scores(small):
    fit = ps.fit("y ~ x", small.iloc[:6], degree=2)
    for rows, scores in ((small.iloc[:6], fit.score()), (small, fit.score(small, "allow"))):
        errors = rows.y - np.polyval(np.polyfit(small.x[:6], small.y[:6], 2), rows.x)
        mse = (errors**2).mean()
        expected = [mse**0.5, mse, errors.abs().mean(), 1 - mse / rows.y.var(ddof=0)]
        np.testing.assert_allclose(scores[["rmse", "mse", "mae", "r2"]], expected)


def test_attributes_equal_statsmodels(small):
    small.loc[2, "y"] = np.nan
    ours, theirs = ps.fit("y ~ x + I(x**2)", small), smf.ols("y ~ x + I(x**2)", small).fit()
    for name in ("params", "bse", "tvalues", "pvalues", "resid", "fittedvalues"):
        pd.testing.assert_series_equal(getattr(ours, name), getattr(theirs, name), rtol=1e-10)
    pd.testing.assert_frame_equal(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-10)
    pd.testing.assert_frame_equal(ours.cov_params(), theirs.cov_params(), rtol=1e-10)
    numbers = "nobs df_resid df_model ssr scale llf rsquared rsquared_adj fvalue f_pvalue aic bic"
    for name in numbers.split():
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-10), name


def test_a_fit_cannot_be_changed(small):
    fit = ps.fit("y ~ x", small)
    before = fit.coefficients()
    with pytest.raises(AttributeError):
        fit.params = 0
    for table in (fit.params, fit.bse, fit.coefficients()):
        table.iloc[0] = 99
        table.index.name = "changed"
    pd.testing.assert_frame_equal(fit.coefficients(), before)


def test_a_fit_pickles_without_unused_columns(small):
    fit = ps.fit("y ~ x", small.assign(secret="hunter2"), degree=2, cov="HC1")
    fit.coefficients()
    stored = pickle.dumps(fit)
    assert b"hunter2" not in stored
    again = pickle.loads(stored)
    pd.testing.assert_frame_equal(again.anova(), fit.anova())
    pd.testing.assert_series_equal(again.resid, fit.resid)


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a:b", "y ~ 0 + a:b"])
def test_an_empty_cell_is_not_invented(formula):
    data = {"a": list("uuuuvv"), "b": list("ppqqpp"), "y": [1, 2, 5, 6, 11, 12]}
    fit, empty = ps.fit(formula, data), {"a": ["u", "v"], "b": ["q", "q"]}
    assert fit.predict(data).tolist() == pytest.approx([1.5, 1.5, 5.5, 5.5, 11.5, 11.5])
    with pytest.raises(ps.DataError, match=r"a = 'v' with b = 'q'.* row 1"):
        fit.predict(empty)
    assert ps.fit("y ~ a + b", data).predict(empty).tolist() == pytest.approx([5.5, 15.5])
