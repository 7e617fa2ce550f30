"""`degree=` on components that add up to a constant."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import polysym as ps

# Cornell, Experiments with Mixtures.
YARN = pd.DataFrame(
    {
        "a": [1, 1, 0.5, 0.5, 0.5, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.5, 0.5],
        "b": [0, 0, 0.5, 0.5, 0.5, 1, 1, 0, 0, 0.5, 0.5, 0.5, 0, 0, 0],
        "c": [0, 0, 0, 0, 0, 0, 0, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5],
        "y": [11, 12.4, 15, 14.8, 16.1, 8.8, 10, 16.8, 16, 10, 9.7, 11.8, 17.7, 16.4, 16.6],
    }
)
ABC = ["a", "b", "c"]


def blends(count=60, seed=0, lows=(0, 0, 0), total=1):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet([1, 1, 1], count)
    runs = pd.DataFrame(total * (lows + (1 - sum(lows)) * shares), columns=ABC)
    runs["z"], runs["g"] = rng.uniform(150, 190, count), rng.choice(list("uvw"), count)
    a, b, c = shares.T
    runs["y"] = rng.normal(900 + 3 * a + 9 * a * b - 6 * b * c + runs.z * a / 40, 0.2)
    return runs


def centroid_design():
    points = {
        p for base in ((6, 0, 0), (3, 3, 0), (2, 2, 2), (4, 1, 1)) for p in permutations(base)
    }
    runs = pd.DataFrame(np.array(sorted(points) * 2) / 6, columns=ABC)
    return runs.assign(y=np.random.default_rng(1).normal(1400 + 9 * runs.a * runs.b, 0.1))


def test_cornells_yarn():
    fit = ps.fit("y ~ a + b + c", YARN, degree=2)
    published = {"a": 11.7, "b": 9.4, "c": 16.4, "a:b": 19.0, "a:c": 11.4, "b:c": -9.6}
    assert fit.params.to_dict() == pytest.approx(published)
    assert (fit.rsquared, fit.fvalue) == pytest.approx((0.951356, 35.2032), rel=2e-6)
    best = fit.surface().optimum()[[*ABC, "fit"]].astype(float)
    assert_allclose(best, [0.294, 0, 0.706, 17.3844], atol=5e-4)
    assert list(ps.design_matrix("a + b + c", YARN, degree=2)) == list(published)


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("rest", "lows", "total"),
    [
        ("", (0, 0, 0), 100),
        (" + z", (0.5, 0.1, 0.02), 1),
        (" + z + g", (0, 0.1, 0), 0.85),
        (" | g", (0, 0, 0), 1),
    ],
)
def test_the_model_is_the_full_polynomial_without_one_component(degree, rest, lows, total):
    runs = blends(80, degree, lows, total)
    fit, slack = (ps.fit(f"y ~ {own}{rest}", runs, degree=degree) for own in ("a + b + c", "a + b"))
    assert_allclose(fit.fittedvalues, slack.fittedvalues, rtol=1e-9)
    assert_allclose([fit.rsquared, fit.fvalue], [slack.rsquared, slack.fvalue], rtol=1e-6)
    assert_allclose(fit.anova()[["df", "F"]], slack.anova()[["df", "F"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "slack"),
    [
        ("0 + a + b + c + g", "a + b + g"),
        ("g * (a + b + c)", "g * (a + b)"),
        ("(a + b + c) * z", "a + b + z"),
        ("a + b + c + p + q", "a + b + p"),
    ],
)
def test_categories_process_variables_and_a_second_mixture(formula, slack):
    runs = blends().assign(p=lambda d: d.z / 200, q=lambda d: 1 - d.z / 200)
    fit, other = (ps.fit(f"y ~ {each}", runs, degree=2) for each in (formula, slack))
    assert_allclose(fit.fittedvalues, other.fittedvalues, rtol=1e-9)
    assert fit.fvalue == pytest.approx(other.fvalue)


def test_the_cubics():
    full = ps.fit("y ~ a + b + c", runs := blends(), degree=3).params
    written = "y ~ 0 + (a + b + c)**3 + a:b:I(a - b) + a:c:I(a - c) + b:c:I(b - c)"
    assert full.to_dict() == pytest.approx(smf.ols(written, runs).fit().params.to_dict(), rel=1e-6)
    special = ps.fit("y ~ a + b + c", centroid_design().round(3), degree=3)
    assert list(special.params.index) == [*ABC, "a:b", "a:c", "b:c", "a:b:c"]
    assert "cannot support the full cubic" in str(special.summary())


def test_blending_is_tested_against_the_mean_and_the_blocks():
    runs = blends()
    chain = ["1", "g", "g + a + b", "g + a + b + z", "g + z + (a + b + c)**2 - c"]
    sums = -np.diff([smf.ols(f"y ~ {terms}", runs).fit().ssr for terms in chain])
    fit = ps.fit("y ~ a + b + c + z + g", runs, degree=2)
    table = fit.surface().anova()
    assert list(table.index[:5]) == [
        "g",
        "Linear blending",
        "First order",
        "Quadratic blending",
        "Blend × process",
    ]
    assert_allclose(table["sum_sq"][:4], sums, rtol=1e-6)
    chain = [smf.ols(f"y ~ g + z + I(z**2){more}", runs).fit().ssr for more in ("", "+ a + b")]
    assert fit.anova("term").loc["a + b + c", "sum_sq"] == pytest.approx(chain[0] - chain[1])
    plane = ps.fit("y ~ a + b + c + z", runs, degree=1)
    test = smf.ols("y ~ a + b + z", runs).fit().f_test("a = 0, b = 0")
    for by in ("term", "variable"):
        assert_allclose(plane.anova(by).loc["a + b + c", ["df", "F"]], [2, test.fvalue], rtol=1e-6)


@pytest.mark.parametrize(("total", "digits"), [(1, 3), (1, 2), (100, 1), (100, 0), (0.9, 3)])
def test_rounded_shares_do_not_leak_the_response_into_the_error(total, digits, tmp_path):
    exact = centroid_design()
    exact[ABC] *= total
    typed = exact.round(dict.fromkeys(ABC, digits))
    fit, right = (ps.fit("y ~ a + b + c", runs, degree=2) for runs in (typed, exact))
    # As typed, 1% of a response near 1400 would be an error of 14, against a scatter of 0.1.
    assert_allclose(fit.fittedvalues, right.fittedvalues, atol=0.02)
    assert fit.rsquared == pytest.approx(right.rsquared, abs=1e-3)
    fit.save(tmp_path / "fit.json")
    assert_allclose(ps.load(tmp_path / "fit.json").predict(typed), fit.fittedvalues, rtol=1e-12)
    typed.to_csv(tmp_path / "runs.csv", index=False)
    assert_allclose(
        ps.fit("y ~ a + b + c", ps.scan(tmp_path / "runs.csv"), degree=2).params, fit.params
    )


@pytest.mark.parametrize(
    ("typed", "oracle"),
    [
        ("0 + (a + b + c)**2", "(a + b + c)**2 - c"),
        ("g + a + b + c + a:b - 1", "g + a * b"),
        ("0 + g:a + g:b + g:c", "g * (a + b)"),
    ],
)
def test_written_terms_without_an_intercept_are_a_mixture_too(typed, oracle):
    runs = blends().round(dict.fromkeys(ABC, 2))
    scaled = runs.assign(**runs[ABC].div(runs[ABC].sum(axis=1), axis=0))
    fit, right = ps.fit(f"y ~ {typed}", runs), smf.ols(f"y ~ {oracle}", scaled).fit()
    assert_allclose([fit.rsquared, fit.fvalue], [right.rsquared, right.fvalue], rtol=1e-7)
    assert_allclose(fit.predict(runs), right.fittedvalues, rtol=1e-10)
    for data in (runs, scaled):
        said = " ".join(str(ps.fit(f"y ~ {typed}", data).summary()).split())
        assert ("were scaled to it" in said) == (data is runs)


def test_the_report_says_that_shares_were_scaled(tmp_path):
    ps.fit("y ~ a + b + c", blends(12).round(2), degree=1).report(tmp_path / "fit.md")
    assert "were scaled to it" in " ".join((tmp_path / "fit.md").read_text("utf-8").split())


def test_an_imported_result_is_never_rescaled():
    formula, runs = "y ~ 0 + a + b + c", blends()
    assert ps.from_statsmodels(smf.ols(formula, runs).fit()).nobs == len(runs)
    with pytest.raises(ps.ModelError, match="rounded shares"):
        ps.from_statsmodels(smf.ols(formula, runs.round(2)).fit())


def test_a_rounded_pair():
    a, y = np.array([0, 13, 25, 33, 50, 66, 88, 100]), [1, 3, 4, 6, 7, 7, 5, 4]
    runs = {"a": a, "b": [100, 88, 75, 66, 50, 33, 13, 0], "y": y}
    assert list(ps.fit("y ~ a + b", runs, degree=2).params.index) == ["a", "b", "a:b"]


def test_products_of_the_other_components_are_no_collinearity():
    fit = ps.fit("y ~ a + b + c", blends(lows=(0.5, 0.2, 0.1)), degree=2)
    assert "nearly determined" not in " ".join(str(fit.summary()).split())
    runs = blends()
    runs["d"] = runs.a * runs.z / 400  # nearly as much as is left of a
    runs["a"] -= runs.d
    fit = ps.fit("y ~ a + b + c + d", runs, degree=1)
    assert "nearly determined" in " ".join(str(fit.summary()).split())


def test_sums_that_are_only_nearly_constant_keep_their_intercept():
    rng = np.random.default_rng(0)
    left, age = rng.uniform(20, 75, 50).round(1), rng.integers(18, 90, 50)
    pairs = [(left, (100.1 - left - rng.uniform(0, 2, 50)).round(1)), (age, 2020 - age - age % 2)]
    pairs.append((left.round(), 100 - left.round() - age % 2))  # no rounding makes that 99
    for a, b in pairs:
        assert (
            "Intercept"
            in ps.fit("y ~ a + b", {"a": a, "b": b, "y": rng.random(50)}, degree=1).params
        )
    assert "Intercept" in ps.fit("y ~ a + b + c", YARN, degree=2, method=ps.Ridge(1.0)).params


@pytest.mark.parametrize(("rest", "lowest"), list(product(["", " + z + g"], [0, 1])))
def test_select_degree(rest, lowest):
    runs = blends()
    chosen, slack = (
        ps.select_degree(f"y ~ {own}{rest}", runs, range(lowest, 4))
        for own in ("a + b + c", "a + b")
    )
    assert chosen.degree == slack.degree == 2
    assert_allclose(chosen.table, slack.table, rtol=1e-5)
    assert chosen.fit.params.equals(ps.fit(f"y ~ a + b + c{rest}", runs, degree=2).params)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gamma"},
        {"method": ps.Robust("huber")},
        {"method": ps.Quantile(0.5)},
        {"cov": "HC3"},
        {"weights": "z"},
    ],
)
def test_other_kinds_of_fit(options):
    runs = blends(61)
    fit, slack = (ps.fit(f"y ~ {own}", runs, degree=2, **options) for own in ("a + b + c", "a + b"))
    assert_allclose(fit.fittedvalues, slack.fittedvalues, rtol=1e-7)
    assert_allclose(fit.anova().iloc[:, -2:], slack.anova().iloc[:, -2:], rtol=1e-4)
    assert fit.df_model == slack.df_model


def test_groups_responses_and_chosen_terms():
    runs = blends().round(3).assign(w=lambda d: d.y - d.z * d.a / 40)
    fits = ps.fit_each("y + w ~ a + b + c", runs, by="g", degree=2)
    for (level, response), params in fits.params.iterrows():
        alone = ps.fit(f"{response} ~ a + b + c", runs[runs.g == level], degree=2)
        assert params.to_dict() == pytest.approx(alone.params.to_dict(), rel=1e-8)
        assert fits.statistics.loc[(level, response), "rsquared"] == pytest.approx(alone.rsquared)
    chosen = ps.select_terms("w ~ a + b + c", runs, degree=3).fit
    assert list(chosen.params.index) == [*ABC, "a:b", "b:c"]
    assert_allclose(ps.fit(chosen.formula, runs).params, chosen.params)
    assert_allclose(chosen.predict(runs), chosen.fittedvalues, rtol=1e-12)


def test_one_variable_given_twice_is_no_mixture():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 50)
    people = {"age": age, "born": 2020 - age, "y": rng.normal(size=50) + (age - 40) ** 2 / 100}
    with pytest.raises(ps.DataError, match="Remove 'born'"):
        ps.fit("y ~ age + born", people, degree=1)
    with pytest.raises(ps.DataError, match="aliased"):
        ps.fit("y ~ age + born", people, degree=2)
    assert ps.select_terms("y ~ age + born", people).terms == ("age", "I(age ** 2)")
    written = ps.fit("y ~ 0 + age * born", people)
    assert_allclose(written.predict(people), np.polyval(np.polyfit(age, people["y"], 2), age))


def test_an_identity_or_a_category_s_codes_are_no_mixture():
    rng = np.random.default_rng(0)
    before, tenure, y = rng.integers(18, 50, 60), rng.integers(0, 30, 60), rng.normal(size=60)
    years = {"a": before, "b": tenure, "c": 2020 - before - tenure, "y": y}
    with pytest.raises(ps.DataError, match=r"aliased.*give them as percentages"):
        ps.fit("y ~ a + b + c", years, degree=2)
    for low in (0, 1):
        codes = {name: low + (tenure % 3 == k) for k, name in enumerate(ABC)} | {"y": y}
        with pytest.raises(ps.DataError, match="aliased") as refusal:
            ps.fit("y ~ a + b + c", codes, degree=1)
        assert "degree=1" not in str(refusal.value)
    day = {"a": 6 + before / 16, "b": 4 + tenure / 4, "y": y}
    day["c"] = 24 - day["a"] - day["b"]
    whole, short = (ps.fit(f"y ~ {own}", day, degree=2) for own in ("a + b + c", "a + b"))
    assert_allclose(whole.fittedvalues, short.fittedvalues, atol=1e-9)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("columns", [ABC, [*ABC, "z"], [*ABC, "z", "g"]])
@pytest.mark.parametrize("only", [False, True])
def test_the_scikit_learn_estimator_fits_a_mixture(degree, columns, only):
    features = pytest.importorskip("sklearn.preprocessing").PolynomialFeatures
    from polysym.sklearn import PolynomialRegressor

    runs = blends()
    numeric = runs[[name for name in columns if name != "g"]]
    plain = features(degree, interaction_only=only, include_bias=False).fit_transform(numeric)
    if "g" in columns:
        plain = np.hstack([plain, pd.get_dummies(runs.g, drop_first=True)])
    scaled = plain / np.linalg.norm(plain, axis=0)
    expected = scaled @ np.linalg.lstsq(scaled, runs.y, rcond=1e-11)[0]
    model = PolynomialRegressor(degree, interaction_only=only)
    assert_allclose(model.fit(runs[columns], runs.y).predict(runs[columns]), expected, rtol=1e-6)
    assert_allclose(plain @ model.coef_, expected, rtol=1e-6)
    assert model.intercept_ == 0
    assert (model.fit_.bse > 0).all()
    model.fit(runs[columns], np.transpose([runs.y, 2 * runs.y]))
    assert_allclose(plain @ model.coef_[1], 2 * expected, rtol=1e-6)


def test_the_scikit_learn_estimator_scales_rounded_shares():
    pytest.importorskip("sklearn")
    from polysym.sklearn import PolynomialRegressor

    runs = blends().round(3)
    model = PolynomialRegressor().fit(runs[ABC], runs.y)
    assert model.fit_.params.equals(ps.fit("y ~ a + b + c", runs, degree=2).params)
