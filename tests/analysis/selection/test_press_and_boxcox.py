"""PRESS and Box-Cox against refitting, published values, and what reference.R made."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_data
from matplotlib.figure import Figure
from scipy import stats

import polysym as ps

CASES = json.loads((Path(__file__).parent / "reference.json").read_text())
# Derringer and Suich (1980), Journal of Quality Technology 12, 214-219.
TYRES = pd.DataFrame(
    {
        "a": [-1, 1, -1, 1, -1, 1, -1, 1, -1.633, 1.633] + [0] * 10,
        "b": [-1, -1, 1, 1, -1, -1, 1, 1, 0, 0, -1.633, 1.633] + [0] * 8,
        "c": [1, -1, -1, 1, -1, 1, 1, -1, 0, 0, 0, 0, -1.633, 1.633] + [0] * 6,
        "abrasion": np.r_[
            [102, 120, 117, 198, 103, 132, 132, 139, 102, 154],
            [96, 163, 116, 153, 133, 133, 140, 142, 145, 142],
        ],
        "modulus": np.r_[
            [900, 860, 800, 2294, 490, 1289, 1270, 1090, 770, 1690],
            [700, 1540, 2184, 1784, 1300, 1300, 1145, 1090, 1260, 1344],
        ],
    }
)


def kinds(fit):
    return [finding.kind for finding in fit.diagnostics().findings]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']}-{case['weights']}")
def test_against_r(case):
    data = real_data.table(case["data"])
    fit = ps.fit(case["formula"].replace("factor(", "C("), data, weights=case["weights"])
    assert fit.press == pytest.approx(case["press"], rel=1e-9)
    found = fit.boxcox()
    for name in ("estimate", "lower", "upper"):  # R's optimiser stops at about this
        assert getattr(found, name) == pytest.approx(case[name], abs=1e-5)
    assert found.estimate == pytest.approx(case["car"], abs=1e-3)
    if case["mass"] is not None:  # on its grid
        assert found.estimate == pytest.approx(case["mass"], abs=5e-4)


def test_the_tyres(tmp_path):
    good, poor = (ps.fit(f"{y} ~ a + b + c", TYRES, degree=2) for y in ("abrasion", "modulus"))
    assert (round(good.press, 4), round(good.rsquared_pred, 6)) == (1859.6455, 0.834901)
    assert (round(poor.rsquared, 6), round(poor.rsquared_pred, 6)) == (0.742170, -0.895801)
    assert "overfitting" in kinds(poor)
    assert "overfitting" not in kinds(good)
    poor.report(tmp_path / "report.md")
    assert "predicted R² is −0.90" in (tmp_path / "report.md").read_text("utf-8")
    assert "Predicted" not in str(ps.table(poor))
    poor.save(tmp_path / "model.json")
    both = ps.table(good, ps.load(tmp_path / "model.json"), statistics=["rsquared_pred", "press"])
    assert "Predicted R² 0.835 -0.896" in " ".join(str(both).split())
    good.report(tmp_path / "report.md")
    assert "0.835" in (tmp_path / "report.md").read_text("utf-8")


def test_press_equals_refitting_without_each_row():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"year": np.arange(2000, 2012), "y": random.normal(size=12)})
    data["w"] = random.uniform(0.2, 5, 12)
    errors = [
        row.y - np.polyfit((rest := data.drop(k)).year - row.year, rest.y, 3, w=rest.w**0.5)[-1]
        for k, row in data.iterrows()
    ]
    fit = ps.fit("y ~ year", data, degree=3, weights="w", cov="HC1")
    assert fit.press == pytest.approx(data.w @ np.square(errors), rel=1e-10)


def test_a_row_that_the_others_cannot_predict_leaves_press_undefined():
    data = TYRES.assign(g=["alone"] + ["rest"] * 19, abrasion=[900, *TYRES.abrasion[1:]])
    assert np.isnan(ps.fit("abrasion ~ a + g", data).rsquared_pred)
    assert "g" not in ps.select_terms("abrasion ~ a + g", data, by="press").terms
    with pytest.raises(ps.DataError, match="No model here has a PRESS"):
        ps.select_terms("abrasion ~ a + g", data, by="press", keep="g")


@pytest.mark.parametrize("rows", [12, 70_000])
def test_a_constant_alone_equals_scipy(rows):
    y = np.random.default_rng(1).gamma(3, size=rows)
    _, estimate, limits = stats.boxcox(y, alpha=0.1)
    found = ps.fit("y ~ 1", {"y": y}).boxcox(0.1)
    np.testing.assert_allclose(
        [found.estimate, found.lower, found.upper], [estimate, *limits], atol=1e-5
    )


@pytest.mark.parametrize("power", [-2, -1, -0.5, 0, 1 / 3, 0.5, 1, 2, 3])
@pytest.mark.parametrize("response", ["`dry mass`", "I(z - 7)"])
def test_the_formula_straightens_the_response(power, response):
    x = np.linspace(1, 3, 30)
    curve = 1 + x**2
    y = curve ** (1 / power) if power else np.exp(curve)
    data = {"year": x + 2000, "dry mass": y, "z": y + 7}
    found = ps.fit(f"{response} ~ year", data, degree=2).boxcox()
    assert found.power == power
    assert found.estimate == pytest.approx(power, abs=1e-6)
    assert ps.fit(found.formula, data).rsquared == pytest.approx(1, abs=1e-12)
    assert "No plain power" not in str(found)


def test_the_unit_of_the_response_changes_nothing():
    found = [ps.fit(f"I(modulus * {k}) ~ a + b", TYRES).boxcox() for k in (1, 1e-40, 1e40)]
    assert np.ptp([[each.lower, each.upper] for each in found], axis=0).max() < 1e-9


def test_a_narrow_response_needs_no_transform():
    found = ps.fit("I(abrasion + 1e5) ~ a + b + c", TYRES).boxcox()
    assert found.upper - found.lower > 100
    assert found.power == 1
    assert "needs no transform" in str(found)


def test_the_plot_crosses_its_cut_at_the_limits():
    found = ps.fit("dist ~ speed", real_data.table("cars")).boxcox()
    powers, heights = found.plot(Figure().subplots()).lines[0].get_data()
    crossings = np.interp([found.lower, found.upper], powers, heights)
    np.testing.assert_allclose(crossings, -stats.chi2.ppf(0.95, 1) / 2, atol=1e-3)
    assert found.formula == "sqrt(dist) ~ speed"


def test_what_has_no_power_is_told_why():
    with pytest.raises(ps.DataError, match=r"'a' reaches -1.633.*I\(a \+ 2.633\)"):
        ps.fit("a ~ modulus", TYRES).boxcox()
    with pytest.raises(ps.ModelError, match="needs an intercept"):
        ps.fit("modulus ~ 0 + abrasion", TYRES).boxcox()


def test_under_an_equality_press_equals_refitting():
    options = {"degree": 2, "constraints": "a = 20"}
    fit = ps.fit("abrasion ~ a + b", TYRES, **options)
    rests = (ps.fit(fit.formula, TYRES.drop(k), **options) for k in TYRES.index)
    guesses = [rest.predict(TYRES[k : k + 1], "allow").item() for k, rest in enumerate(rests)]
    assert fit.press == pytest.approx(np.sum((TYRES.abrasion - guesses) ** 2))
    assert "overfitting" not in kinds(fit)
    with pytest.raises(ps.ModelError, match="constraints="):
        fit.boxcox()


def test_choices_are_headed_and_keep_the_users_names(tmp_path):
    runs = TYRES.rename(columns={"a": "silica (phr)", "modulus": "200% modulus"})
    chosen = ps.select_terms("`200% modulus` ~ `silica (phr)` + b", runs, by="press")
    assert chosen.fit.formula == (
        "`200% modulus` ~ `silica (phr)` + b + I(`silica (phr)` ** 2) + I(b ** 2)"
    )
    assert ps.fit(chosen.fit.formula, runs).press == pytest.approx(chosen.fit.press)
    degrees = ps.select_degree("abrasion ~ b", runs, [1, 2])
    ps.report(tmp_path / "r.md", chosen, chosen.fit.boxcox(), "# Mine", degrees)
    text = (tmp_path / "r.md").read_text("utf-8")
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == ["## Choice of terms", "## Transforming the response", "## Mine"]
    assert "Q(" not in text
    assert "CV RMSE" in text
