"""Each finding where it should fire, and where it should not."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polysym as ps
from polysym.analysis.findings import findings


def kinds(*arguments, **options):
    return [finding.kind for finding in findings(ps.fit(*arguments, **options)._fitted)]


@pytest.fixture
def d():
    random = np.random.default_rng(5)
    x, e = np.linspace(1, 10, 300), random.normal(size=300)
    columns = {"x": x, "z": random.uniform(1, 10, 300), "e": e, "y": 2 * x + e}
    return pd.DataFrame(columns).assign(g=list("abc") * 100, id=np.arange(300) // 10)


@pytest.fixture
def engel():
    return pd.read_csv(Path(__file__).parents[2] / "data" / "engel.csv")


def test_engel_names_its_dominant_row_and_leads_with_the_scatter(engel):
    found = ps.fit("foodexp ~ income", engel, degree=2).diagnostics().findings
    assert [finding.kind for finding in found] == ["variance", "autocorrelation", "influence"]
    assert found[2].message.startswith("Row 137 pulls")
    # The correlation belongs to the order of the rows, and not to the uneven scatter.
    for seed in range(5):
        shuffled = engel.sample(frac=1, random_state=seed)
        assert kinds("foodexp ~ income", shuffled, degree=2) == ["variance", "influence"]


def test_copied_rows_are_not_replicates(d, engel, tmp_path):
    assert kinds("y ~ x", pd.concat([d, d[:40], d[40:45].assign(y=d.y + 0.1)])) == []
    assert "replicates" not in " ".join(ps.select_degree("foodexp ~ income", engel).notes)
    assert ps.fit("foodexp ~ income", engel).lack_of_fit()["df_denom"] == 4
    with pytest.warns(ps.AssumptionWarning, match="copied rows"):
        ps.fit("y ~ x", pd.concat([d, d])).lack_of_fit()
    ratings = d.assign(x=d.id % 6, y=d.e.round())  # full of ties, and yet real
    assert "lack_of_fit_p" in ps.select_degree("y ~ x", ratings).table


def test_a_missed_curve_is_one_finding(d):
    curved = d.assign(y=d.y + 0.3 * d.x**2)
    assert kinds("y ~ x", curved) == ["shape"]
    assert kinds("y ~ x", curved, cov="HC3") == ["shape"]
    assert kinds("y ~ x", curved, cov=ps.Cluster("id")) == ["shape"]
    assert kinds("y ~ x", curved, method=ps.Ridge(1.0)) == ["shape"]
    assert kinds("y ~ x", curved, degree=2) == []
    assert kinds("y ~ x", curved, degree=2, method=ps.Ridge(100.0)) == []


def test_the_curving_variable_is_named(d):
    (finding,) = ps.fit("y ~ x + z", d.assign(y=d.y + 0.2 * d.z**2)).diagnostics().findings
    assert "curve with 'z'" in finding.message


def test_missed_interactions(d):
    for y, whole in [(d.y + 0.2 * d.x * d.z, "x * z + g"), (d.y + d.x * (d.g == "b"), "x * g + z")]:
        (finding,) = ps.fit("y ~ x + z + g", d.assign(y=y)).diagnostics().findings
        assert "interactions" in finding.cure
        assert kinds(f"y ~ {whole}", d.assign(y=y)) == []


def test_replicates_reveal_what_two_more_powers_do_not(d):
    level = np.arange(300) % 15
    bumps = np.polynomial.legendre.Legendre.basis(10)(np.linspace(-1, 1, 15))
    bumps -= np.polyval(np.polyfit(range(15), bumps, 3), range(15))
    data = d.assign(x=level, y=level + 3 * bumps[level] + d.e).sample(frac=1, random_state=0)
    (finding,) = ps.fit("y ~ x", data).diagnostics().findings
    assert "replicates" in finding.message
    assert kinds("y ~ x", data.assign(y=data.x + data.e)) == []


def test_uneven_scatter_until_it_is_allowed_for(d):
    fanned = d.assign(y=2 * d.x + d.e * d.x)
    assert kinds("y ~ x", fanned) == ["variance"]
    assert kinds("y ~ x", fanned, weights="1/x**2") == []
    assert "variance" not in kinds("y ~ x", fanned, cov="HC3")
    assert "Even after weighting" in str(ps.fit("y ~ x", d, weights="x**3").diagnostics().findings)
    by_group = d.assign(y=2 * d.x + d.e * np.where(d.g == "a", 3, 1))
    assert "with 'g'" in ps.fit("y ~ x + g", by_group).diagnostics().findings[0].message


def test_autocorrelation_until_it_is_allowed_for(d):
    series = d.assign(y=2 * d.x + d.e.rolling(4, min_periods=1).sum())
    assert kinds("y ~ x", series) == ["autocorrelation"]
    assert kinds("y ~ x", series, cov="HC3") == ["autocorrelation"]
    assert kinds("y ~ x", series, cov=ps.HAC(8)) == []
    assert kinds("y ~ x", series, cov=ps.Cluster("id")) == []


def test_skewed_residuals_until_the_response_is_logged(d):
    data = d.assign(y=np.exp(0.35 * d.e))
    assert {"normality", "outliers"} & set(kinds("y ~ x", data))
    assert kinds("np.log(y) ~ x", data) == []
    assert kinds("y ~ x", d.assign(y=d.x + (d.z / 10) ** 4)) == ["normality"]


@pytest.mark.parametrize("rows", [300, 3000])
def test_an_outlier_does_not_hide_the_skew_of_the_other_rows(rows):
    rng = np.random.default_rng(rows)
    data = {"x": rng.uniform(size=rows), "y": rng.gamma(2, size=rows)}  # skewness 1.41
    data["y"][7] = 14
    assert set(kinds("y ~ x", data)) == {"normality", "outliers"}


def test_an_outlier_is_one_finding_that_names_its_row(d):
    d.loc[150, "y"] += 9
    (finding,) = ps.fit("y ~ x", d.set_axis(d.index + 1000)).diagnostics().findings
    assert finding.message.startswith("Row 1150 lies far")
    assert kinds("y ~ x", d, method=ps.Ridge(1.0)) == ["outliers"]


def test_a_remote_row_matters_only_if_it_disagrees(d):
    d.loc[0, ["x", "y"]] = 60, 120
    assert kinds("y ~ x", d) == []
    d.loc[0, "y"] = 100
    assert kinds("y ~ x", d) == ["influence"]


def test_a_level_with_one_row(d):
    assert kinds("y ~ x + g", d) == []
    d.loc[7, "g"] = "typo"
    assert kinds("y ~ x + g", d) == ["leverage"]


def test_collinearity_among_variables_but_not_powers(d, tmp_path):
    data = d.assign(z=d.x + d.z / 30, year=d.x + 2000)
    assert kinds("y ~ x + z", data) == ["collinearity"]
    assert kinds("y ~ x + z", data, method=ps.Ridge(1.0)) == []
    assert kinds("y ~ year + g", data, degree=3) == []
    ps.fit("y ~ x + z", data).save(tmp_path / "fit.json")
    assert [f.kind for f in findings(ps.load(tmp_path / "fit.json")._fitted)] == ["collinearity"]


def test_few_clusters_and_few_rows(d):
    assert kinds("y ~ x", d, cov=ps.Cluster("g")) == ["few_clusters"]
    assert kinds("y ~ x", d, cov=ps.Cluster("id")) == []
    assert kinds("y ~ x", d[::40], degree=5) == ["few_rows"]
    assert kinds("y ~ x", d[::40], degree=2) == []


def test_fits_that_leave_no_scatter(d):
    assert kinds("y ~ x", d[:3], degree=2) == ["saturated"]
    assert kinds("y ~ x", d.assign(y=0.1 * d.x**2), degree=2) == ["perfect"]
    assert kinds("y ~ x", d.assign(y=7.0)) == ["constant"]
    assert kinds("y ~ x", d.assign(y=d.x + 1e-10 * d.e)) == []


def test_on_many_rows_trifles_pass_and_one_bad_row_is_found():
    random = np.random.default_rng(6)
    x = np.linspace(0, 1, 200_000)
    y = x + 0.5 * x**2 + random.normal(size=len(x)) * (1 + 0.1 * x)
    assert ps.fit("y ~ x", {"x": x, "y": y}).diagnostics().tests.p_value["reset"] < 1e-9
    assert kinds("y ~ x", {"x": x, "y": y}) == []
    y[123_457] += 12
    (finding,) = findings(ps.fit("y ~ x", {"x": x, "y": y})._fitted)
    assert finding.message.startswith("Row 123457 ")


def test_rows_that_cannot_be_gathered_are_judged_by_their_sample(d):
    class Streamed:
        def gather(self, purpose):
            raise ps.ModelError(purpose)

    d.loc[150, "y"] += 30
    fitted = ps.fit("y ~ x", d.assign(y=d.y + 0.3 * d.x**2))._fitted
    shape, outlier = findings(replace(fitted, design=replace(fitted.design, rows=Streamed())))
    assert shape.kind == "shape"
    assert outlier.message.startswith("At least 1 row lies")


@pytest.mark.parametrize("rows", [8, 15, 40, 200, 3000])
def test_nine_clean_fits_in_ten_show_nothing(rows):
    random, quiet = np.random.default_rng(rows), 0
    for draw in range(150):
        x = random.normal(size=rows) if draw % 2 else np.linspace(-2, 2, rows)
        data = {"x": x, "y": 1 + x + random.normal(size=rows)}
        quiet += not kinds("y ~ x", data, degree=1 + draw % 3)
    assert quiet >= 135


@pytest.mark.parametrize("rows", [15, 50, 235])
def test_nine_clean_fits_in_ten_show_nothing_on_skewed_x(rows):
    random, quiet = np.random.default_rng(rows), 0
    for draw in range(150):
        x = random.lognormal(size=rows)
        quiet += not kinds(
            "y ~ x", {"x": x, "y": x + random.normal(size=rows)}, degree=1 + draw % 3
        )
    assert quiet >= 135


def test_awkward_fits_all_print():
    random, printed = np.random.default_rng(7), 0
    sides = ["x", "1", "0 + x", "g", "0 + g", "x * g", "poly(x, z, degree=2)", "I(x**2)", "x:z"]
    for _ in range(150):
        rows = random.choice([2, 3, 4, 5, 7, 12, 40])
        x, z, y = (
            random.choice([1e-30, 1, 1e30])
            * (random.integers(0, 3, rows) if random.random() < 0.5 else random.normal(size=rows))
            for _ in range(3)
        )
        data = {"x": x, "z": z, "y": y, "g": random.choice(list("aab"), rows)}
        options = [{}, {"weights": np.exp(5 * random.normal(size=rows))}, {"cov": ps.HAC(1)}]
        try:
            fit = ps.fit(f"y ~ {random.choice(sides)}", data, **random.choice(options))
        except ps.DataError:
            continue
        assert "nan" not in f"{fit.diagnostics()} {fit.conditioning()}".lower()
        printed += 1
    assert printed > 80


@pytest.mark.parametrize("time", [1700 + np.arange(300), pd.date_range("2020", periods=300)])
def test_hac_on_rows_out_of_time_order(d, time):
    ordered, hac = d.assign(t=time), ps.HAC(3)
    shuffled = ordered.sample(frac=1, random_state=0)
    assert kinds("y ~ t + z", shuffled, cov=hac) == ["time_order"]
    assert kinds("y ~ t + z", ordered, cov=hac) == kinds("y ~ t", ordered[::-1], cov=hac) == []
    assert kinds("y ~ t", shuffled) == kinds("y ~ x", shuffled, cov=hac) == []


def test_a_loaded_summary_says_that_findings_need_the_rows(d, tmp_path):
    fit = ps.fit("y ~ x", d)
    fit.save(tmp_path / "fit.json")
    assert "need the rows" in ps.load(tmp_path / "fit.json").summary()
    assert "need the rows" not in fit.summary()
