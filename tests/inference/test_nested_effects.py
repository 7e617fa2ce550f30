"""An effect that lies within one cluster leaves no residual from which to measure its variance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import polysym as ps

FIRMS = ps.Cluster("firm")


@pytest.fixture
def panel():
    random = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(96), 8)
    x, y = random.normal(size=(2, 96)) + firm / 3
    data = {"firm": firm, "year": year, "x": x, "y": y + x, "w": random.uniform(1, 3, 96)}
    return pd.DataFrame(data).drop(index=[3, 20, 21])


def clustered(formula, panel):
    groups = {"groups": panel.firm}
    return smf.wls(formula, panel, weights=panel.w).fit(cov_type="cluster", cov_kwds=groups)


@pytest.mark.parametrize("firm", ["C(firm)", "C(firm, Sum)", "0 + C(firm)"])
def test_no_table_or_test_gives_one_an_error(panel, firm, tmp_path):
    formula = f"y ~ {firm} + C(year) + x + I(x**2)"
    fit, theirs = ps.fit(formula, panel, weights="w", cov=FIRMS), clustered(formula, panel)
    fit.save(tmp_path / "fit.json")
    nested = fit.params.index.str.contains("firm|Intercept")
    for own in (fit, ps.load(tmp_path / "fit.json")):
        assert own.coefficients()[nested].drop(columns="estimate").isna().all(axis=None)
        assert_allclose(own.bse[~nested], theirs.bse[~nested], rtol=1e-9)
        assert own.cov_params().isna().equals(own.cov_params().isna() | nested | nested[:, None])
        assert np.isnan(own.test(f"{fit.params.index[2]} = 0")["F"])
        assert own.test("x**2")["F"] == pytest.approx(theirs.tvalues.iloc[-1] ** 2)
        assert "rests on a single cluster" in " ".join(str(ps.table(own, fold=False)).split())
        assert "nan" not in str(own.equation(form="errors"))
    assert fit.anova()["F"].isna().tolist() == [True, False, False]
    assert fit.anova("variable")["F"].isna().tolist() == [True, False, False]


def test_one_cluster_s_own_column(panel):
    panel["treated"] = (panel.firm == 4) & (panel.year > 3)
    small, fit = (ps.fit(f"y ~ x{more}", panel, cov=FIRMS) for more in ("", " + treated"))
    assert fit.bse.isna().tolist() == [False, True, False]
    assert ps.anova(small, fit)["F"].isna().all()
    assert fit.anova("term")["F"].isna().to_dict() == {"treated": True, "x": False}
    assert np.isnan(fit.anova().loc[0, "F"])


def test_few_clusters_and_effects_of_several_keep_their_errors(panel):
    panel = panel[panel.firm < 4].assign(pair=lambda rows: rows.firm // 2)
    formula = "y ~ C(pair) + C(year) + x"
    found = ps.fit(formula, panel, weights="w", cov=FIRMS).bse
    assert_allclose(found, clustered(formula, panel).bse, rtol=1e-9)


@pytest.mark.parametrize("cov", ["HC1", ps.HAC(lags=2)])
def test_a_level_with_one_row(panel, cov):
    panel["g"] = ["a", "b"] * 46 + ["c"]
    assert ps.fit("y ~ g + x", panel, cov=cov).bse.isna().tolist() == [False, False, True, False]


def test_a_band_does_not_narrow_to_nothing(panel):
    fit = ps.fit("y ~ C(firm) + x", panel, cov=FIRMS)
    with pytest.warns(ps.AssumptionWarning):
        found = fit.intervals({"firm": [5], "x": [panel.x[panel.firm == 5].mean()]})
    assert found["std_error"].item() == pytest.approx(fit.sigma / 8**0.5)
