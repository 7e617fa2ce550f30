"""Each way to write a response or an offset, and each fit that does not exist."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog
from statsmodels.genmod import families
from statsmodels.genmod.families import links

import polysym as ps

close = partial(np.testing.assert_allclose, rtol=1e-8)
logit = partial(ps.fit, family="binomial")


def study(size=300, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.integers(0, 12, size) / 2, "g": random.choice([*"abc"], size)})
    data["n"] = random.integers(1, 30, size)
    risk = 1 / (1 + np.exp(1 - 0.3 * (data.x - 3) ** 2))
    data["y"] = random.binomial(1, risk)
    return data.assign(count=random.poisson(data.n * risk), cost=random.gamma(4, risk))


DATA = study()


@pytest.mark.parametrize(
    "written",
    [
        lambda y: y == 1,
        lambda y: y.astype("boolean"),
        lambda y: y.map({0: "alive", 1: "dead"}),
        lambda y: y.map({0: "no", 1: "Yes"}),
        lambda y: pd.Categorical.from_codes(y, ["Well", "ill"]),
        lambda y: y.map({0: "FALSE", 1: "TRUE"}),
        lambda y: y.map({0: "a`~^", 1: "b\"'|"}),
        lambda y: pd.Categorical.from_codes(y, ["well", "ill", "unused"]),
    ],
)
def test_every_spelling_of_an_event(written, tmp_path):
    data = DATA.assign(**{"the outcome": written(DATA.y)})
    data.loc[3, "the outcome" if data["the outcome"].dtype != bool else "x"] = None
    expected = logit("y ~ poly(x, 2)", DATA.drop(3))
    data.to_parquet(tmp_path / "rows.parquet")
    for source in (data, tmp_path / "rows.parquet"):
        fit = logit("`the outcome` ~ poly(x, 2)", source)
        close(fit.params, expected.params)
        close(fit.score(data), expected.score())
        assert fit.formula == "`the outcome` ~ poly(x, 2)"


def test_the_equation_says_which_label_is_the_event():
    data = DATA.assign(y=DATA.y.map({1: "case", 0: "control"}))
    assert logit("y ~ x", data).equation().pretty().startswith("logit(P(y = control)) = ")
    other = logit('I(y == "case") ~ x', data)
    assert other.equation(names={"y": "Status"}).pretty().startswith("logit(P(Status = case)) = ")
    close(other.params, -logit("y ~ x", data).params)


def test_grouped_rows_give_the_fit_of_single_trials():
    cells = DATA.groupby("x").y.agg(yes="sum", n="size", share="mean").reset_index()
    cells.loc[len(cells)] = [7, 0, 0, 0]  # no trials, so no row
    single = logit("y ~ poly(x, 2)", DATA)
    for formula, weights in (("cbind(yes, n - yes)", None), ("share", "n"), ("share", cells.n)):
        fit = logit(f"{formula} ~ poly(x, 2)", cells, weights=weights)
        close(fit.coefficients(), single.coefficients())
        close(fit.anova().chi2, single.anova().chi2)
        assert fit.nobs == 12


def test_a_saturated_fit_of_counts_keeps_its_errors():
    fit = logit("cbind(yes, no) ~ g", {"g": [*"ab"], "yes": [10, 25], "no": [30, 15]})
    woolf = np.sqrt(1 / 10 + 1 / 25 + 1 / 30 + 1 / 15)
    close(
        [fit.params.iloc[1], fit.bse.iloc[1], fit.fvalue],
        [np.log(5), woolf, (np.log(5) / woolf) ** 2],
    )
    assert "Findings" not in str(fit.summary())
    assert f"{woolf:.2f}" in str(fit.summary())


@pytest.mark.parametrize(
    ("family", "response"),
    [
        (families.Binomial(links.LogLog()), "y"),
        (families.NegativeBinomial(alpha=0.3), "count"),
        (families.Tweedie(var_power=1.5), "count"),
        (families.Gamma(links.Identity()), "cost"),
        (families.Gamma(links.Power(0.25), check_link=False), "cost"),
        (families.InverseGaussian(), "I(cost + 5)"),
    ],
)
@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
def test_other_families_match_statsmodels(family, response):
    fit = ps.fit(f"{response} ~ x + I(x**2)", DATA, family=family)
    theirs = sm.GLM.from_formula(f"{response} ~ x + I(x**2)", DATA, family=family)
    theirs = theirs.fit(tol=1e-14, tol_criterion="params", maxiter=200)
    close([fit.params, fit.bse], [theirs.params, theirs.bse])
    close([fit.deviance, *fit.predict()], [theirs.deviance, *theirs.fittedvalues])


@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize("family", ["gamma", "quasipoisson"])
def test_units_of_the_response_change_only_the_intercept(family, unit):
    plain = ps.fit("cost ~ poly(x, 2)", DATA, family=family)
    scaled = ps.fit("cost ~ poly(x, 2)", DATA.assign(cost=DATA.cost * unit), family=family)
    close(scaled.params - [np.log(unit), 0, 0], plain.params)
    close(scaled.bse, plain.bse)
    close(scaled.anova().F, plain.anova().F)


@pytest.mark.parametrize("rare", [False, True])
def test_large_data_start_from_a_sample_and_lose_nothing(rare):
    data = study(9000)
    if rare:  # a level that the sample misses
        data.loc[[4001, 4002, 4003], ["g", "y"]] = [["d", 0], ["d", 1], ["d", 1]]
    theirs = sm.Logit.from_formula("y ~ g + x + I(x**2)", data).fit(tol=1e-13, disp=False)
    fit = logit("y ~ g + x + I(x**2)", data)
    close([fit.params, fit.bse], [theirs.params, theirs.bse])
    close(fit.llf, theirs.llf)


def test_the_gaussian_family_is_least_squares():
    for family in ("gaussian", families.Gaussian()):
        assert ps.fit("cost ~ x", DATA, family=family).rsquared == ps.fit("cost ~ x", DATA).rsquared


def test_an_offset_is_a_term_with_a_known_coefficient():
    poisson = partial(ps.fit, data=DATA, family="poisson")
    free, fixed = poisson("count ~ x + log(n)"), poisson("count ~ x + log(n) + offset(log(n))")
    close(fixed.params, free.params - [0, 0, 1])
    close(fixed.predict(), free.predict())
    halves = poisson("count ~ offset(log(n) / 2) + x + offset(log(sqrt(n)))")
    close(halves.params, ps.fit("I(count / n) ~ x", DATA, family="poisson", weights="n").params)
    close(np.exp(poisson("count ~ offset(log(n))").params), DATA["count"].sum() / DATA.n.sum())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("count ~ x", {}, "lies from 0 to 1.*cbind"),
        ("I(y + 1) ~ x", {}, r"I\(y == 2\)"),
        ("g ~ x", {}, "two labels, but 'g' has 'a', 'b' and 'c'"),
        ("I(y / 2) ~ x", {}, "not whole.*numbers of trials"),
        ("I(0 * y) ~ x", {}, "is 0 in every fitted row"),
        ("cbind(count, y - count) ~ x", {}, "neither of them negative"),
        ("cbind(y, n) ~ x", {"weights": "n"}, "leave out weights="),
        ("cbind(y, n) ~ x", {"family": "poisson"}, 'needs family="binomial"'),
        ("cbind(y, n, x) ~ x", {}, "successes and failures"),
        ("I(count - 1) ~ x", {"family": "poisson"}, "cannot be negative, but .* reaches -1"),
        ("cost ~ x", {"family": "poisson"}, "not whole.*quasipoisson"),
        ("count ~ x", {"family": "gamma"}, "must be above 0.*quasipoisson"),
        ("y ~ x", {"family": "logit"}, "not known. Use 'binomial'"),
        ("y ~ x", {"family": families.Binomial}, "with its brackets"),
        ("y ~ x", {"family": families.Binomial(links.CDFLink(), False)}, "CDFLink has no formula"),
        ("y ~ x", {"method": ps.Ridge()}, "family= cannot be combined with method="),
        ("y ~ x", {"method": ps.Robust("huber")}, "family= cannot be combined with method="),
        ("y ~ x | g", {}, "Absorbed effects.*family='binomial'"),
        ("y ~ x * offset(n)", {}, "cannot be crossed"),
        ("y ~ x - offset(n)", {}, "or removed"),
        ("y ~ I(x + offset(n))", {}, "a term by itself"),
        ("y ~ x + offset(log(x))", {}, r"not a finite number"),
        ("y ~ x + I(2 * x)", {}, "aliased"),
        ("y ~ poly(x, 2)", {"family": families.Binomial(links.Log())}, "not converge.*logit link"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    data = DATA.assign(y=DATA.y.mask(DATA.x == 0, 1))
    with pytest.raises(ps.PolysymError, match=f"(?s){message}"):
        logit(formula, data, **options)


def test_fractions_are_fitted_under_robust_errors():
    fit = ps.fit("cost ~ x", DATA, family="poisson", cov="HC1")
    close(fit.bse, ps.fit("cost ~ x", DATA, family="quasipoisson", cov="HC1").bse)
    with pytest.raises(ps.ModelError, match="likelihood"):
        _ = fit.llf
    assert ps.select_degree("cost ~ x", DATA, [1, 2], family="poisson", cov="HC1").degree == 2


@pytest.mark.parametrize("size", [300, 5000])
@pytest.mark.parametrize("link", [links.Logit(), links.Probit(), links.CLogLog()])
def test_separation_names_its_cause(link, size):
    data = study(size)
    for response, terms, cause in (
        (data.x > 2, "x", f"predicted perfectly by 'x' in {size:,} of the {size:,} rows"),
        (
            data.y.where(data.x == 2, 1 * (data.x > 2)),
            "x + g",
            f"by 'x' in {(data.x != 2).sum():,} of",
        ),
        (abs(data.x - 3) > 1.2, "poly(x, 2)", r"perfectly by 'x' and 'I\(x \*\* 2\)'"),
        (data.y * (data.g != "a"), "poly(x, 2) + g", "always the same where 'g' is 'a'"),
        (data.y * (data.g != "c"), "poly(x, 2) * g", "always the same where 'g' is 'c'"),
    ):
        with pytest.raises(ps.DataError, match=f"separated: .*{cause}"):
            ps.fit(f"y ~ {terms}", data.assign(y=response), family=families.Binomial(link))


def test_a_group_with_no_counts():
    with pytest.raises(ps.DataError, match="always 0 where 'g' is 'b'"):
        ps.fit("I(count * (g != 'b')) ~ x + g + offset(log(n))", DATA, family="poisson")


def test_a_fit_exists_unless_a_linear_programme_separates_the_rows():
    random, verdicts = np.random.default_rng(5), []
    for _ in range(60):
        x, degree = random.integers(0, 15, 14), int(random.integers(1, 5))
        y = random.random(14) < 1 / (1 + np.exp((7 - x) / 2))
        signed = np.vander((x - 7) / 7, degree + 1) * np.where(y, 1, -1)[:, None]
        verdicts.append(linprog(-signed.sum(0), -signed, np.zeros(14), bounds=(-1, 1)).fun < -1e-7)
        fit = partial(logit, "y ~ year", {"year": 2000 + x, "y": y}, degree=degree)
        if verdicts[-1]:
            with pytest.raises(ps.DataError, match="separated"):
                fit()
        else:
            np.testing.assert_allclose(fit().resid @ np.vander(x - 7, degree + 1), 0, atol=1e-7)
    assert 10 < sum(verdicts) < 50


def test_selection_passes_over_degrees_that_separate():
    data = {"x": range(12), "y": [0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1, 1]}
    chosen = ps.select_degree("y ~ x", data, [1, 2, 3, 4], by="aic", family="binomial")
    assert "3 and 4 were skipped because the terms separate the outcomes" in " ".join(chosen.notes)


def test_only_like_fits_are_compared():
    line = ps.fit("count ~ x", DATA, family="poisson")
    for formula, family, message in (
        ("count ~ poly(x, 2)", None, "different families"),
        ("count ~ poly(x, 2)", "quasipoisson", "different families"),
        ("count ~ poly(x, 2) + offset(log(n))", "poisson", "different offsets"),
        ("count ~ g + n", "poisson", "not nested"),
    ):
        with pytest.raises(ps.ModelError, match=message):
            ps.anova(line, ps.fit(formula, DATA, family=family))
