"""Which rows a regression table has, and what they are called."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from programs import program
from table_cells import is_rounded, numbers, rows, said, scale_of, stubs

import polysym as ps


@pytest.fixture(scope="module")
def people():
    generator, size = np.random.default_rng(0), 900
    data = pd.DataFrame(
        {
            "age": generator.uniform(18, 70, size),
            "hours": generator.normal(size=size),
            "region": generator.choice(["east", "north", "west"], size),
            "union": generator.choice(["no", "yes"], size),
            "year": np.resize(np.arange(1980, 2020), size),
        }
    )
    return data.assign(pay=-((data.age - 45) ** 2) / 50 + generator.normal(size=size))


@pytest.fixture(scope="module")
def fits(people):
    sides = ["region + hours + poly(age, 2)", "C(year) + union + region + poly(age, 3)"]
    return [ps.fit(f"pay ~ {side}", people, cov=ps.Cluster("year")) for side in sides]


def names(*fits, **options):
    found = stubs(ps.table(*fits, statistics=[], **options))
    return [scale_of(name)[0] for name in found if name != "Response"]


def test_powers_stay_together_ahead_of_categories(fits):
    assert names(fits) == [
        *("Intercept", "hours", "age", "age²", "age³", "region (ref. east)", "north", "west"),
        *("union: yes (ref. no)", "Year effects"),
    ]
    found = rows(ps.table(fits))
    assert ["Year effects", "No", "Yes"] in found
    assert ["Clusters", "40", "40"] in found
    assert "Standard errors clustered by year are in parentheses" in said(ps.table(fits))


def test_keep_drop_order_and_fold(fits):
    assert names(fits, keep="age") == ["age", "age²", "age³", "Year effects"]
    assert "Not shown: the intercept, hours, region and union." in said(ps.table(fits, keep="age"))
    assert names(fits, keep=["age", "region"], drop=["age^3", "year", "region[T.north]"]) == [
        *("age", "age²", "region (ref. east)", "west")
    ]
    assert names(fits, order=["region[T.west]", "age"])[:5] == [
        *("region (ref. east)", "west", "north", "age", "age²")
    ]
    assert names(fits, keep="year") == ["year (ref. 1980)", *map(str, range(1981, 2020))]
    assert "2019" in names(fits, fold=False)
    assert names(fits, fold=["year", "region"])[-2:] == ["Region effects", "Year effects"]


def test_the_display_folds_and_the_summary_does_not(fits, people):
    assert "Year effects" in repr(fits[1])
    assert "Year effects" in fits[1]._repr_html_()
    assert re.search(r"\n  2019 ", fits[1].summary())
    assert "2019" in names(ps.fit("pay ~ C(year)", people))  # there is nothing else to show


def test_levels_against_different_references_do_not_share_a_row(people):
    sides = ["region", "C(region, Treatment('north'))", "0 + region"]
    found = rows(ps.table([ps.fit(f"pay ~ {side}", people) for side in sides], uncertainty=None))
    means = people.groupby("region").pay.mean()
    wests = [[cell for cell in row[1:] if cell] for row in found if row[0] == "west"]
    for (cell,), base in zip(wests, [means.east, means.north, 0], strict=True):
        assert is_rounded(numbers(cell)[0], means.west - base)
    assert {"region (ref. east)", "region (ref. north)", "region"} < {row[0] for row in found}


def test_interactions_name_their_levels(people):
    found = names(ps.fit("pay ~ hours * region + hours * union + region * union", people))
    assert found[6:] == [
        *("region × union (ref. region: east, union: no)", "north × yes", "west × yes"),
        *("hours × region (ref. east)", "north", "west", "hours × union: yes"),
    ]


def test_labels_and_units(fits):
    labels = {"age": "Age", "age**3": "Cubed", "union[T.yes]": "Member", "region[T.west]": "West"}
    labels |= {"region": "Home", "C(year)": "Years", "Intercept": "Constant", "nobs": "N"}
    table = ps.table(fits, labels=labels, units={"age": "years", "pay": "$"}, statistics=["nobs"])
    assert [scale_of(name)[0] for name in stubs(table)] == [
        *("Constant", "hours", "Age (years)", "Age²", "Cubed", "Home (ref. east)", "north"),
        *("West", "Member", "Years", "Response", "N"),
    ]
    assert str(table).split()[:2] == ["pay", "($)"]
    frame = ps.table(pd.DataFrame({"a": [1]}), labels={"a": "Mass"}, units={"a": "kg"})
    assert rows(frame)[0] == ["Mass (kg)"]


def test_own_rows_stars_and_spans(fits):
    own = {"Controls": [False, True], "Mean": {"B": 2.5}, "Sample": "All"}
    table = ps.table(dict(zip("AB", fits, strict=True)), rows=own, spans={"Pooled": ["A", 2]})
    found = rows(table)
    assert found[0] == ["Term", "Pooled: A", "Pooled: B"]
    at = found.index(["Controls", "No", "Yes"])
    assert found[at + 1 : at + 3] == [["Mean", "", "2.500"], ["Sample", "All", "All"]]
    assert re.search('colspan="2"[^>]*><div[^>]*>Pooled', table.html())
    assert r"\cmidrule(l){2-3}" in table.latex()
    p = fits[0].pvalues["hours"]
    table = ps.table(fits[0], stars=[p / 2, p * 1.01, p * 1.02], keep="hours")
    assert rows(table)[1][1].count("*") == 2
    assert f"***p<{p / 2:g}." in said(table)


def test_turning_points_have_delta_method_errors(fits, people):
    line, rising = (ps.fit(f, people[people.age < 35]) for f in ("pay ~ hours", "pay ~ age"))
    found = rows(ps.table([fits[0], line, rising], turning_points="age"))
    at = [row[0] for row in found].index("age at maximum")
    terms = ["age", "I(age ** 2)"]
    b, a = fits[0].params[terms]
    gradient = np.array([-1 / (2 * a), b / (2 * a**2)])
    error = np.sqrt(gradient @ fits[0].cov_params().loc[terms, terms] @ gradient)
    assert is_rounded(numbers(found[at][1])[0], -b / (2 * a))
    assert is_rounded(numbers(found[at + 1][1])[0], error)
    assert found[at][2:] == ["", "none"]
    assert "No fit turns" in said(ps.table(rising, turning_points="age"))


def test_turning_points_of_dates_and_of_saved_fits(people, tmp_path):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(people.age.round(), "D")
    fit = ps.fit("pay ~ poly(day, 2)", people.assign(day=days))
    fit.save(tmp_path / "fit.json")
    table = ps.table([fit, ps.load(tmp_path / "fit.json")], turning_points="day")
    (row,) = (row for row in rows(table) if row[0] == "day at maximum")
    assert row[1] == row[2]
    assert re.fullmatch(r"2020-02-1[45] \d\d:\d\d:00", row[1])  # 45 days on


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"keep": ["agee"]}, "Did you mean 'age'"),
        ({"drop": 3}, "must list names"),
        ({"fold": "age"}, "no category"),
        ({"labels": {"zzz": "Z"}}, "labels has 'zzz'"),
        ({"rows": {"A": [1]}}, "1 values for 2 fits"),
        ({"spans": {"A": [3]}}, "spans has 3"),
        ({"spans": {"A": [1, 2], "B": 2}}, "no other heading"),
        ({"stars": [5]}, "between 0 and 1"),
        ({"decimals": 2, "digits": 2}, "Give one"),
        ({"turning_points": "region"}, "no numeric predictor"),
    ],
)
def test_bad_options_say_what_to_do(fits, options, phrase):
    with pytest.raises(ps.OptionError, match=phrase):
        ps.table(fits, **options)


def test_six_models_with_long_names_stay_side_by_side(people, pdflatex):
    sides = ["age", "poly(age, 2)", "poly(age, 3) + hours", "poly(age, 4) + region"]
    sides += ["poly(age, 4) + region + union + C(year)", "poly(age, 2) * union + C(year)"]
    six = {f"Specification {k}": ps.fit(f"pay ~ {s}", people) for k, s in enumerate(sides)}
    labels = {"hours": "Hours worked in the last week, standardised"}
    for kind in ("se", "ci"):
        table = ps.table(six, stars=True, uncertainty=kind, labels=labels, caption="Pay.")
        pages = pdflatex(table.latex()).split("\f")[:-1]
        assert "".join(pages).count("Intercept") == 1
        assert len(pages) == 1 or kind == "ci"


def test_a_continued_table_has_full_pages_and_no_empty_rows(fits, people, pdflatex):
    pages = pdflatex(ps.table(fits, fold=False, caption="Pay.").latex()).split("\f")[:-1]
    assert len(pages) == 2
    assert len(re.findall(r"\S.*", pages[0])) >= 40  # of an article's 45 lines
    assert all("year (ref. 1980)" in page for page in pages)
    wide = ps.table([fits[0]] * 11 + [fits[1]], fold=False).latex().split(r"\begin{table}")
    assert "union" not in wide[1]
    assert "1981" not in wide[1]


def test_absorbed_effects_share_a_row_with_folded_dummies(people):
    fits = [ps.fit(f"pay ~ age {rest}", people) for rest in ("", "+ C(year)", "| year + region")]
    found = {row[0]: row[1:] for row in rows(ps.table(fits))}
    assert found["Year effects"] == ["No", "Yes", "Yes"]
    assert found["Region effects"] == ["No", "No", "Yes"]
    assert found["Intercept"][2] == found["Within R²"][0] == ""
    assert is_rounded(numbers(found["Within R²"][2])[0], fits[2].rsquared_within)
    assert names(fits[2]) == ["age", "Year effects", "Region effects"]


def test_a_continued_table_keeps_its_columns(fits, pdflatex, tmp_path):
    pdflatex(ps.table(fits, fold=False).latex())
    command = [program("pdftotext"), "-bbox", tmp_path / "out.pdf", "-"]
    places = re.findall(r'xMin="([\d.]+)"[^>]*>\(2\)<', subprocess.check_output(command).decode())
    assert len(places) > 1
    assert np.ptp(np.array(places, float)) < 1  # point


def test_a_long_note_leaves_a_narrow_table_as_it_is(pdflatex):
    frame = pd.DataFrame({"df": [1, 2], "p_value": [0.085, 0.48]}, index=["first name", "second"])
    table = ps.table(frame, note="A note that runs to several lines beneath the table.")
    share = float(re.search(r"parbox\[t\]\{([\d.]+)", source := table.latex(450))[1])
    assert share * 450 < 110  # points: the columns take about that
    assert "beneath" in pdflatex(source)
