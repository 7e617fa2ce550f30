"""Agreement with R's lm, car, sandwich and lmtest on real data. reference.R made the values."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from real_data import table

import polysym as ps

HERE = Path(__file__).parent
R = json.loads((HERE / "reference.json").read_text())
CASES = R["cases"]
close = partial(np.testing.assert_allclose, rtol=1e-8)


def fits(case, kind="classical"):
    named = {"classical": None, "HAC": ps.HAC(lags=3), "cluster": ps.Cluster(case["cluster"] or "")}
    options = {"weights": case["weights"], "cov": named.get(kind, kind)}
    return [ps.fit(case[size], table(case["data"]), **options) for size in ("small", "large")]


def in_our_order(values, fit):
    def key(label):
        return label.replace(" ", "").replace("**", "^").replace("(Intercept)", "Intercept")

    keyed = {key(label): value for label, value in values.items()}
    return [keyed[key(label)] for label in fit.params.index]


@pytest.mark.parametrize("name", CASES)
def test_lm_anova_and_predict(name):
    case = CASES[name]
    small, fit = fits(case)
    close(fit.params, in_our_order(case["params"], fit))
    for statistic in ("sigma", "rsquared", "rsquared_adj", "fvalue", "llf"):
        close(getattr(fit, statistic), case[statistic], err_msg=statistic)
    # R counts the variance as a parameter.
    close([fit.aic + 2, fit.bic + np.log(fit.nobs)], [case["aic"], case["bic"]])
    last = ps.anova(fit, small).iloc[-1]
    close(last[["rss", "sum_sq", "F", "p_value"]], list(case["anova"].values()))
    limits = fit.intervals(table(case["data"]).iloc[[1, 8, 16]], alpha=0.1)
    close(limits[["fit", "ci_lower", "ci_upper"]], case["confidence"])
    close(limits[["fit", "pi_lower", "pi_upper"]], case["prediction"])


@pytest.mark.parametrize(("name", "kind"), [(n, k) for n in CASES for k in CASES[n]["covs"]])
def test_sandwich_waldtest_and_linear_hypothesis(name, kind):
    case, expected = CASES[name], CASES[name]["covs"][kind]
    small, fit = fits(case, kind)
    close(fit.bse, in_our_order(expected["bse"], fit))
    close(fit.pvalues, in_our_order(expected["pvalues"], fit), atol=1e-300)
    close(ps.anova(small, fit)["F"].iloc[-1], expected["wald"])
    test = fit.test(case["hypothesis"])
    close(test[["F", "df_denom"]], [expected["hypothesis"], expected["df"]])
    new = table(case["data"]).iloc[[1, 8, 16]]
    if kind == "classical":
        limits = fit.intervals(new)
    else:
        with pytest.warns(ps.AssumptionWarning, match="weights="):
            limits = fit.intervals(new)
    close(limits["std_error"], expected["fit_errors"])


@pytest.mark.parametrize(("name", "kind"), [(n, k) for n in CASES for k in CASES[n]["covs"]])
def test_statsmodels_results_are_the_same_model(name, kind):
    _, fit = fits(CASES[name], kind)
    results = fit.to_statsmodels()
    close(results.fittedvalues, fit.fittedvalues)
    close([results.ssr, results.rsquared, results.aic], [fit.ssr, fit.rsquared, fit.aic])
    if fit.df_model < len(fit.params):
        close([float(results.fvalue), results.f_pvalue], [fit.fvalue, fit.f_pvalue], atol=1e-300)


@pytest.mark.parametrize(("cov", "key"), [(None, "type2"), ("HC3", "type2_hc3")])
def test_terms_agree_with_car(cov, key):
    ours = ps.fit("mpg ~ C(cyl) * wt + hp", table("mtcars"), cov=cov).anova(by="term")["F"]
    assert ours.rename(lambda term: term.replace("C(cyl)", "cyl")).to_dict() == pytest.approx(
        R[key], rel=1e-8
    )


def test_degrees_agree_with_anova_and_waldtest():
    cars = table("cars")
    ladder = [ps.fit("dist ~ speed", cars, degree=degree) for degree in range(4)]
    for ours in (ladder[-1].anova(), ps.anova(*ladder).iloc[1:]):
        close(ours.to_numpy().T, list(R["degrees"].values()))
    close(ps.fit("dist ~ speed", cars, degree=3, cov="HC3").anova()["F"], R["degrees_hc3"])


@pytest.mark.parametrize(
    ("weights", "key"), [(None, "lack_of_fit"), ("1/speed", "lack_of_fit_weighted")]
)
def test_lack_of_fit(weights, key):
    ours = ps.fit("dist ~ speed", table("cars"), weights=weights).lack_of_fit()
    close(ours[["df_denom", "pure_error", "df", "sum_sq", "F", "p_value"]], list(R[key].values()))
