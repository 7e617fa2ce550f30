"""`ps.table`: its numbers, its layout, and its text as Markdown and LaTeX programs read it."""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from table_cells import rows

import polysym as ps
from polysym.present.tables import footers


def test_any_number_reads_back_to_four_digits_and_lines_up():
    generator = np.random.default_rng(0)
    values = generator.normal(size=300) * 10.0 ** generator.integers(-30, 30, 300)
    lines = str(ps.table(pd.DataFrame({"value": values}))).splitlines()[2:]
    np.testing.assert_allclose([float(line) for line in lines], values, rtol=5e-4)
    assert len({re.match(r" *-?\d+", line).end() for line in lines}) == 1


def test_estimates_that_cannot_give_the_fit_say_so(nile):
    assert "reproduce" in str(ps.table(ps.fit("volume ~ year", nile, degree=7)))
    assert "reproduce" in str(ps.table(ps.fit("volume ~ year", nile, degree=3), digits=4))


def test_close_values_stay_apart():
    frame = pd.DataFrame({"estimate": [2005.371], "std_error": [0.021], "lower": [2005.33]})
    assert rows(ps.table(frame))[1] == ["2005.3710", "0.0210", "2005.3300"]
    frame = pd.DataFrame({"at": [51.50071, 51.50093], "rsquared": [0.9999993, 0.5]})
    assert rows(ps.table(frame))[1] == ["51.500710", "0.99999930"]


def test_side_by_side_matches_terms_however_they_are_spelt(mtcars):
    """Estimates and errors are R's."""
    first = ps.fit("mpg ~ wt + I(wt*wt)", mtcars)
    second = ps.fit("log(mpg) ~ 0 + hp + wt**2", mtcars, cov="HC1")
    table = ps.table({"Plain": first, "Log": second}, stars=True, statistics=["nobs"])
    found = rows(table)
    assert [row[0] for row in found if row[0]] == [
        *("Term", "Intercept", "wt", "wt²", "hp", "Response", "Observations")
    ]
    assert [row[1] for row in found[3:9]] == ["-13.380***", "(2.514)", "1.171**", "(0.359)", "", ""]
    assert found[-2] == ["Response", "mpg", "log(mpg)"]
    notes = " ".join(str(table).split())
    assert "The t tests have 29 and 30 degrees of freedom" in notes
    assert "Plain: Classical standard errors. Log: Heteroskedasticity-robust (HC1)" in notes
    assert "R² is uncentred" in notes


def test_intervals_and_display_names(small):
    fit = ps.fit("y ~ x + x**2", small)
    assert rows(ps.table([fit], uncertainty="ci"))[6] == ["", "[0.3354, 0.8432]"]
    table = ps.table(fit, uncertainty="ci", names={"x": r"$\theta$"})
    assert rows(table)[3] == ["θ²", "0.5893", "0.3354", "0.8432", "0.002"]
    assert r"$\theta^{2}$" in table.latex()


def test_result_frames_are_typeset(small, mtcars):
    anova = rows(ps.table(ps.fit("y ~ x", small, degree=3).anova(), names={"rss": "Left"}))
    assert anova[0] == ["Degree", "Residual df", "Left", "df", "Sum of squares", "F", "p"]
    assert anova[2][-2:] == ["40.03", "0.003"]
    fit = ps.fit("mpg ~ C(am) * wt**2 + np.log(hp)", mtcars)
    assert {row[0] for row in rows(ps.table(fit.coefficients()))} == {
        *("Term", "Intercept", "[am = 1]", "wt²", "wt²·[am = 1]", "log(hp)")
    }
    assert rows(ps.table(fit.test("wt**2")))[0] == ["F", "df", "Error df", "p"]


def test_a_frames_terms_are_typeset_as_the_fits_are(mtcars, tmp_path):
    fit = ps.fit("mpg ~ C(cyl, Sum) + I((wt - 3)**2) + I(1/hp) + np.log(disp + 1):C(am)", mtcars)
    terms = [row[0] for row in rows(ps.table(fit.coefficients()))]
    assert {"(wt - 3)²", "[cyl = 4] - [cyl = 8]"} < set(terms) & {
        row[0] for row in rows(ps.table(fit))
    }
    for frame in (fit.coefficients().round(3), fit.params, fit.conf_int(), fit.cov_params()):
        assert [row[0] for row in rows(ps.table(frame))] == terms
    for frame in (fit.anova(by="term"), fit.conditioning().vif):
        assert {"cyl", "(wt - 3)²"} < {row[0] for row in rows(ps.table(frame))}
    fit.coefficients().to_parquet(tmp_path / "terms.parquet")
    fit.coefficients().to_pickle(tmp_path / "terms.pickle")
    for frame in (
        pd.read_parquet(tmp_path / "terms.parquet"),
        pd.read_pickle(tmp_path / "terms.pickle"),
    ):
        assert "I((wt - 3) ** 2)" in str(ps.table(frame))


def test_frames_of_any_kind():
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(["2020-01-02", None]),
            "ok": [True, False],
            "n": pd.array([2**60 + 1, None], dtype="Int64"),
            "v": [np.inf, np.nan],
        },
        pd.MultiIndex.from_tuples([("a", 1.5), ("b", 2.0)], names=["g", "h"]),
    )
    assert rows(ps.table(frame))[1:] == [
        ["a", "1.5", "2020-01-02", "yes", str(2**60 + 1), "∞"],
        ["b", "2", "", "no", "", ""],
    ]
    assert rows(ps.table(frame[:0])) == [["g", "h", "when", "ok", "n", "v"]]


def test_a_frames_headings_stay_text():
    assert "<b>" not in ps.table(pd.DataFrame({"<b>": np.arange(10) / 7})).html()


def test_one_to_a_hundred_terms_fit_the_page(sized, pdflatex):
    fits = [sized(terms) for terms in (1, 2, 7, 30, 100)]
    tables = [
        ps.table(subject, uncertainty=kind, stars=True, caption="A caption. " * 12)
        for subject in (*fits, fits)
        for kind in ("se", "both")
    ]
    pdflatex("\n\\clearpage\n".join(table.latex() for table in tables))


def test_continued_table_keeps_every_cell_and_one_number(pdflatex):
    frame = pd.DataFrame(np.arange(10000, 13000).reshape(100, 30))
    text = pdflatex(ps.table(frame, caption="Wide", label="tab:wide").latex())
    assert sorted(map(int, re.findall(r"\d{5}", text))) == list(range(10000, 13000))
    assert set(re.findall(r"Table (\d+)", text)) == {"1"}


def test_awkward_frames_fit_the_page(hostile, hostile_texts, pdflatex):
    generator = np.random.default_rng(2)
    letters = [*"WMmi ._%&[*<-", "温", "é", "β", "²"]

    def text():
        return "".join(generator.choice(letters, generator.choice([1, 8, 30, 90])))

    tables = [ps.table(hostile, caption=" ".join(hostile_texts), note=" ".join(hostile_texts))]
    for _ in range(12):
        size = generator.integers(1, 25)
        columns = {
            text(): generator.normal(size=size) * 10.0 ** generator.integers(-200, 200, size)
            if generator.random() < 0.7
            else [text() for _ in range(size)]
            for _ in range(generator.integers(1, 7))
        }
        frame = pd.DataFrame(columns, [text() for _ in range(size)])
        tables.append(ps.table(frame, digits=int(generator.integers(2, 18)), note=text()))
    long = {"W" * 70: np.arange(9.0), "y": np.sin(np.arange(9))}
    tables.append(ps.table({text(): ps.fit("y ~ .", long, degree=3)}, uncertainty="both"))
    printed = pdflatex("\n\\clearpage\n".join(table.latex() for table in tables)).replace(" ", "")
    for name in ("<script>alert(1)</script>", r"\input{f}", "50%&$", "=1+1", "6E29"):
        assert name in printed
    assert "温度" in tables[0].latex(dialect="unicode")


@pytest.mark.parametrize("options", [{}, {"uncertainty": None}])
def test_the_note_starts_where_the_table_does(nile, pdflatex, options):
    page = pdflatex(ps.table(ps.fit("volume ~ year", nile, degree=3), **options).latex())
    term, note = (re.search(rf"^ *(?={word})", page, re.M)[0] for word in ("Term", "Classical"))
    assert term == note


def test_limits_readings_and_trends_have_headings():
    fit = ps.fit("y ~ x", {"x": range(6), "y": [1, 3, 4, 7, 9, 10]})
    assert str(ps.table(fit.conf_int())).split()[:3] == ["Term", "Lower", "Upper"]
    assert "Reading" in str(ps.table(fit.curve().solve(5)))
    assert "Trend" in str(ps.table(fit.curve().shape_test().stretches))


@pytest.mark.parametrize("digits", [None, 1, 3])
def test_criteria_keep_their_decimal(digits):
    x, y = np.random.default_rng(0).normal(size=(2, 40_000))
    chosen = ps.select_degree("y ~ x", {"x": x, "y": y}, [1, 2])
    for shown in ([chosen.fit, chosen.fit], chosen.table):
        text = str(ps.table(shown, digits=digits))
        assert f"{chosen.fit.aic:.1f}" in text
        assert f"{chosen.fit.bic:.1f}" in text


def test_coded_coefficients_are_typeset(mtcars):
    coded = ps.fit("mpg ~ wt + hp", mtcars, degree=2).surface().coefficients()
    assert {"wt²", "wt·hp"} < {row[0] for row in rows(ps.table(coded))}


def test_the_typed_statistics_are_those_that_have_a_heading():
    assert get_args(footers.Statistic) == tuple(footers.STATISTICS)
