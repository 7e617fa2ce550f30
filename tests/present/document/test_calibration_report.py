"""What a laboratory reads: names with units in them, large signals and small amounts."""

import numpy as np
import pandas as pd
import pytest

import polysym as ps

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
