"""What the summary and the notebook display say."""

import re

import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.present.summary import brief, render


def said(fit):
    return " ".join(fit.summary().split())


def test_summary_of_the_quadratic(small):
    """The figures are those of R's summary(lm(y ~ x + I(x^2))) and confint."""
    summary = ps.fit("y ~ x + x**2", small).summary()
    assert isinstance(summary, str)
    assert repr(summary) == str(summary)
    assert "\ny = 0.5893*x**2 - 1.982*x + 5.268\n" in summary
    flat = " ".join(summary.split())
    assert "x² 0.5893 0.0988 5.97 0.002 0.3354 0.8432" in flat
    assert "8 0.985 0.978 1.28 159.12 <0.001" in flat
    assert "Classical standard errors, with t tests on 5 degrees of freedom" in flat


def test_alpha_sets_the_intervals(small):
    fit = ps.fit("y ~ x", small)
    assert "Lower 99.9%" in fit.summary(0.001)
    with pytest.raises(ps.OptionError, match="alpha"):
        fit.summary(5)


def test_dropped_rows_weights_and_covariance(mtcars):
    data = mtcars.assign(wt=mtcars.wt.mask(mtcars.index < 2), w=1.0 * (mtcars.index != 5))
    text = said(ps.fit("mpg ~ wt", data, weights="w", cov=ps.Cluster("carb")))
    assert (
        "Used 29 rows; dropped 2 rows with a missing value and 1 row with a weight of zero" in text
    )
    assert "Weighted by w" in text
    assert "clustered by carb (6 clusters), with t tests on 5 degrees" in text
    assert "F(1, 5)" in text
    assert "no overall F-test" in said(ps.fit("mpg ~ wt + hp", mtcars, cov=ps.Cluster("am")))


@pytest.mark.parametrize(
    ("formula", "phrase"),
    [
        ("log(mpg) ~ wt", "The response is a logarithm"),
        ("mpg ~ 0 + wt", "R² (uncentred)"),
        ("mpg ~ (wt + hp)**2", "holds no squares"),
        ("mpg ~ wt + C(am)", "such as am = 1, is 1 where"),
    ],
)
def test_remarks_appear_only_where_they_apply(mtcars, formula, phrase):
    assert phrase in said(ps.fit(formula, mtcars))
    assert phrase not in said(ps.fit("mpg ~ wt", mtcars))


def test_centring_is_explained_and_dates_are_stated_once(nile, small):
    assert "The equation is centred" in said(ps.fit("volume ~ year", nile, degree=6))
    dated = small.assign(x=pd.date_range("2020-01-01", periods=8))
    assert said(ps.fit("y ~ x", dated)).count("days since 2020-01-01") == 1


@pytest.mark.parametrize(
    ("y", "word"),
    [([3, 5, 4], "saturated"), (np.arange(8) ** 2 / 3, "perfect"), ([2.5] * 8, "constant")],
)
def test_degenerate_fits_print_no_undefined_number(y, word):
    fit = ps.fit("y ~ x + x**2", {"x": range(len(y)), "y": y})
    assert re.search(f"is {word}.* undefined", said(fit))
    for text in (said(fit), " ".join(str(ps.table(fit)).split())):
        assert text.count(f"is {word}") == text.count("undefined") == 1
    for text in (fit.summary(), fit._repr_html_(), str(ps.table([fit]))):
        assert not re.search(r"\b(nan|NaN|inf)\b|∞|Std\. error", text)


@pytest.mark.parametrize("method", [ps.Ridge(1.0), ps.Lasso(0.1)])
def test_penalised_fit_names_its_method_and_has_no_tests(mtcars, method):
    fit = ps.fit("mpg ~ wt + hp", mtcars, degree=2, method=method)
    assert fit.method.describe() in said(fit)
    assert not re.search("Std. error|AIC|Adjusted", said(fit))


def test_findings_come_last():
    x = np.linspace(0, 10, 200)
    fit = ps.fit("y ~ x", {"x": x, "y": x**2 + np.random.default_rng(0).normal(size=200)})
    last = fit.summary().split("\n\n")[-1]
    assert last.startswith("Findings\n- ")
    assert "degree" in last


def test_loaded_fit_shows_the_same_estimates(nile, tmp_path):
    fit = ps.fit("volume ~ year", nile, degree=3, cov="HC3")
    fit.save(tmp_path / "fit.json")
    loaded = ps.load(tmp_path / "fit.json")
    assert fit.summary().startswith(loaded.summary().partition("Findings")[0])
    assert ps.table(loaded).latex() == ps.table(fit).latex()


def test_large_fit_does_not_flood_the_notebook(sized):
    fit = sized(100)
    assert fit._repr_html_().count("<tr") < 45
    assert "summary() lists all" in fit._repr_html_()
    assert brief(fit._fitted).count("\n") < 80 < 100 < fit.summary().count("\n")


def test_other_formats(hostile, sized, pdflatex):
    text = pdflatex("\n\n".join(render(f._fitted, "latex") for f in (hostile, sized(100))))
    assert "<script>alert(1)</script>" in text.replace(" ", "")
    assert "\n$$\n" in render(hostile._fitted, "markdown")
    with pytest.raises(ps.OptionError, match="markdown"):
        render(hostile._fitted, "pdf")


def test_a_variable_that_is_0_or_1_has_no_range(mtcars):
    text = " ".join(ps.fit("mpg ~ wt + am", mtcars).summary().split())
    assert "range of the data: wt from 1.513 to 5.424. " in text
