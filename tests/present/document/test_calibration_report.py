"""What a laboratory reads: names with units in them, large signals and small amounts."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main

AMOUNTS = np.array([1, 2, 5, 10, 20, 50, 100]) / 1000
AREAS = np.array([1201023, 2439363, 5867438, 11941352, 23652874, 61077923, 120143000.0])
LEAD = pd.DataFrame({"Pb (µg/L)": AMOUNTS, "Peak area": AREAS})
FORMULA = "`Peak area` ~ `Pb (µg/L)`"


def test_the_formula_that_an_error_offers_works():
    with pytest.raises(ps.FormulaError) as caught:
        ps.fit("Peak area ~ Pb (µg/L)", LEAD)
    assert str(caught.value).endswith(f"Write: {FORMULA}")
    with pytest.raises(ps.FormulaError, match=r"write poly\(sqrt\(x\), 3\)"):
        ps.fit("y ~ sqrt(x)", {"x": AMOUNTS, "y": AREAS}, degree=3)


def test_weightings_and_terms_are_named_as_the_user_would_write_them():
    chosen = ps.select_weights(FORMULA, LEAD)
    assert list(chosen.table.index) == ["none", "1/`Pb (µg/L)`", "1/`Pb (µg/L)`**2"]
    fits = ps.fit_each(FORMULA, LEAD.assign(run="a"), by="run", degree=2)
    assert "Q(" not in str(chosen) + str(fits)


def test_numbers_have_the_digits_that_mean_something(tmp_path):
    fit = ps.fit(FORMULA, LEAD, weights=AMOUNTS**-2)
    slope, intercept = np.polyfit(AMOUNTS, AREAS, 1, w=1 / AMOUNTS)
    fit.curve().calibration().report(tmp_path / "lead.md")
    text = (tmp_path / "lead.md").read_text("utf-8")
    assert f"rises by {round(0.099 * slope, -5):,.0f} " in text  # give or take 2.4 million
    assert f"{(AREAS[0] - intercept) / slope:.4g}" in text


def test_a_legend_says_that_its_score_is_not_the_weighted_fits_own():
    fits = [ps.fit(FORMULA, LEAD, weights=weights) for weights in (None, AMOUNTS**-2)]
    assert ps.plot(fits).get_legend().get_title().get_text() == "unweighted $R^2$"


# The top standard reads low.
SATURATED = pd.DataFrame({"x": [1, 2, 5, 10, 20, 50, 100], "y": [1.0, 2, 5, 10, 20, 50, 74]})


@pytest.mark.parametrize("by", [[], ["--by", "g"]])
@pytest.mark.parametrize(("marks", "remark"), [([], "above range"), (["--accept", "30", "30"], "")])
def test_a_saved_model_remembers_which_standards_failed(by, marks, remark, tmp_path, monkeypatch):
    slope, intercept = np.polyfit(SATURATED.x, SATURATED.y, 1, w=1 / SATURATED.x)
    errors = abs((SATURATED.y - intercept) / slope / SATURATED.x - 1)
    assert errors[:-1].max() < 0.15 < errors.iloc[-1] < 0.3
    monkeypatch.chdir(tmp_path)
    SATURATED.assign(g="a").to_csv("standards.csv", index=False)
    fit = ["fit", "standards.csv", "y ~ x", "--weights", "1/x**2", "--save", "m.json"]
    assert CliRunner().invoke(main, [*fit, *by, *marks]).exit_code == 0
    solved = CliRunner().invoke(main, ["solve", "m.json", "-"], input="g,y\na,65\n")
    assert solved.stdout.endswith(f',"{remark}"\n')


def test_a_saved_model_cannot_judge_by_other_marks(tmp_path):
    ps.fit("y ~ x", SATURATED, weights="1/x**2").save(tmp_path / "m.json")
    curve = ps.load(tmp_path / "m.json").curve()
    assert curve.calibration().valid_range[1] == 50
    with pytest.raises(ps.ModelError, match="Judging the standards needs the fitted rows"):
        curve.calibration(tolerance=5)


@pytest.mark.parametrize("formula", ["y ~ x", "log(y) ~ log(x)", "y + z ~ x"])
def test_many_curves_show_what_failed_and_name_no_rows(formula, tmp_path):
    standards = pd.concat([SATURATED.assign(g="a"), SATURATED.assign(g="b", y=SATURATED.y * 3)])
    fits = ps.fit_each(formula, standards.assign(z=standards.y), by="g", weights="1/x**2")
    new = pd.DataFrame({"g": ["b", "a"], "y": [30.0, 9], "z": [30.0, 9]}, ["Private", "Secret"])
    fits.calibration(new, alpha=0.1).report(tmp_path / "many.md")
    text = (tmp_path / "many.md").read_text("utf-8")
    assert text.startswith("# Calibrations by g")
    assert "Upper 90%" in text
    assert "| Row" in text
    assert "levels of standards that fail" in text
    assert "Secret" not in text
    assert ("has no limits" in text) == ("log" in formula)


def test_code_names_the_response_as_the_table_does():
    assert '// Gives "Peak area".' in ps.fit(FORMULA, LEAD).equation().code("c")
