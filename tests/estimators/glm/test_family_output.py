"""What a family's fit says of itself: findings, summaries and reports."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special
from statsmodels.genmod import families
from statsmodels.genmod.families import links

import polysym as ps
from polysym.analysis.findings import findings

RANDOM = np.random.default_rng(11)
DATA = pd.DataFrame({"x": RANDOM.uniform(-2, 2, 500), "n": RANDOM.integers(5, 20, 500)})
DATA["y"] = RANDOM.binomial(1, special.expit(1.5 * DATA.x**2 + DATA.x - 2))
DATA["count"] = RANDOM.poisson(DATA.n * np.exp(DATA.x / 2 - 2))
DATA["lumpy"] = RANDOM.poisson(RANDOM.gamma(2, np.exp(1 + DATA.x / 2) / 2))
DATA["litter"] = RANDOM.binomial(DATA.n, RANDOM.beta(3, 3, 500))
RATE = "count ~ x + offset(log(n))"


def kinds(formula, data=DATA, **options):
    return [finding.kind for finding in findings(ps.fit(formula, data, **options)._fitted)]


def test_least_squares_on_events_points_to_the_family():
    assert 'family="binomial"' in str(ps.fit("y ~ poly(x, 2)", DATA).summary())
    assert kinds("y ~ poly(x, 2)", family="binomial") == []


@pytest.mark.parametrize("family", ["gamma", "poisson", "quasipoisson"])
def test_a_slipped_decimal_point_is_a_finding(family):
    slipped = DATA.assign(n=DATA.n * np.where(DATA.index == 5, 100, 1))
    assert "Row 5 lies far from the fit" in str(ps.fit("n ~ x", slipped, family=family).summary())
    assert "outliers" not in kinds("n ~ x", family=family)


def test_odds_are_plural_and_tested_by_deviance(tmp_path):
    data = DATA.assign(g=np.where(DATA.index % 2, "a", "b"))
    ps.fit("y ~ poly(x, 2) + n + g", data, family="binomial").report(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    for words in ("odds of y fall by", "they rise by", "odds of y show no", "odds of y are "):
        assert words in text
    assert "## Analysis of deviance" in text


def test_a_missed_curve_is_a_finding():
    assert kinds("y ~ x", family="binomial") == ["shape"]


@pytest.mark.parametrize(
    ("formula", "family"), [("lumpy ~ x", "poisson"), ("cbind(litter, n - litter) ~ x", "binomial")]
)
def test_overdispersion_is_a_finding_until_it_is_allowed_for(formula, family):
    ratio = ps.fit(formula, DATA, family=f"quasi{family}").scale
    said = " ".join(str(ps.fit(formula, DATA, family=family).summary()).split())
    assert re.search(f'variance is {ratio:.1f} times.*family="quasi{family}"', said)
    assert kinds(formula, family=f"quasi{family}") == kinds(formula, family=family, cov="HC1") == []


def test_rare_counts_are_seldom_called_overdispersed():
    """Pearson's statistic alone is far from chi-square where most counts are 0."""
    random = np.random.default_rng(0)
    tables = (DATA.assign(y=random.poisson(np.exp(DATA.x - 3))) for _ in range(60))
    assert sum("overdispersion" in kinds("y ~ x", t, family="poisson") for t in tables) <= 2


@pytest.mark.parametrize(
    ("formula", "family", "left"),
    [
        ("y ~ x", "binomial", "logit(P(y = 1))"),
        ("cbind(litter, n - litter) ~ x", families.Binomial(links.Probit()), "probit(E(litter/n))"),
        (RATE, "quasipoisson", "log(E(count))"),
        ("n ~ x", families.Gamma(), "1/E(n)"),
    ],
)
def test_pages_show_the_link_and_no_gaussian_figure(formula, family, left, tmp_path):
    fit = ps.fit(formula, DATA, family=family)
    assert fit.equation().pretty().startswith(f"{left} = ")
    fit.report(tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    for page in (report, str(fit.summary()), str(ps.table(fit))):
        assert "Deviance" in page
        assert ("Dispersion" in page) == (fit.scale != 1)
        assert ("The offset is log(n)" in " ".join(page.split())) == (formula == RATE)
        gaussian = r"R²|[Rr]esidual (SD|standard)|squares|inverse variances|of variance|\binf\b"
        assert not re.search(gaussian + r"|\bt tests" * (fit.scale == 1), page)


def test_a_constant_rate_is_drawn_along_its_exposure(tmp_path):
    fit = ps.fit("count ~ offset(log(n))", DATA, family="poisson")
    x, y = max((line.get_xydata() for line in fit.plot(Figure()).lines), key=len).T
    np.testing.assert_allclose(y / x, DATA["count"].sum() / DATA.n.sum())
    fit.report(tmp_path / "report.md")


def test_statsmodels_gets_the_offset_and_the_trials():
    for formula, family in ((RATE, "poisson"), ("cbind(litter, n - litter) ~ x", "binomial")):
        fit = ps.fit(formula, DATA, family=family)
        theirs = fit.to_statsmodels()
        np.testing.assert_allclose([theirs.deviance, theirs.aic], [fit.deviance, fit.aic])
