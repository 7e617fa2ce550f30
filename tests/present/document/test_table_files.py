"""`Table.save`, as the programs that open its files read them."""

import csv
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from programs import program
from table_cells import rows

import polysym as ps

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =2", "#N/A"]


@pytest.fixture(scope="module")
def fits(mtcars):
    return [ps.fit(f"mpg ~ {side}", mtcars) for side in ("wt", "poly(hp, 3) + wt + C(cyl)")]


@pytest.fixture(scope="module")
def table(fits):
    return ps.table(fits, stars=True, uncertainty="both", spans={"Cars": [1, 2]}, caption="Use.")


def converted(path, to):
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", to, "--outdir", "out"]
    subprocess.run([*command, path.name], cwd=path.parent, capture_output=True, check=True)
    return next((path.parent / "out").iterdir())


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_text_formats(table, tmp_path):
    for suffix, text in {
        "tex": table.latex(),
        "md": table.markdown(),
        "HTML": table.html(),
    }.items():
        table.save(tmp_path / f"t.{suffix}")
        assert text in (tmp_path / f"t.{suffix}").read_text("utf-8")
    table.save(tmp_path / "t.tex", width=200)
    assert (tmp_path / "t.tex").read_text("utf-8") == table.latex(200) + "\n"


def test_csv_holds_unrounded_numbers_in_named_rows(table, fits, tmp_path):
    table.save(tmp_path / "t.csv")
    found = {row[0]: row[1:] for row in read_csv(tmp_path / "t.csv")}
    assert found["Term"] == ["Cars: (1)", "Cars: (2)"]
    for name, values in {"wt": "params", "wt, std. error": "bse"}.items():
        assert list(map(float, found[name])) == [getattr(fit, values)["wt"] for fit in fits]
    assert float(found["cyl (ref. 4): 6, 95% lower"][1]) == fits[1].conf_int().loc["C(cyl)[T.6]", 0]
    assert found["Observations"] == ["32", "32"]


def test_a_workbook_holds_numbers_and_shows_them_as_printed(fits, tmp_path):
    options = {"stars": True, "statistics": ["nobs", "aic"]}
    table = ps.table(fits[1], uncertainty="both", **options)
    table.save(tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    np.testing.assert_allclose(sheet["B2"].value, fits[1].params["Intercept"], rtol=1e-15)
    np.testing.assert_allclose(sheet["E2"].value, fits[1].pvalues["Intercept"], rtol=1e-15)
    shown = read_csv(converted(tmp_path / "t.xlsx", "csv:Text - txt - csv (StarCalc):44,34,76"))
    assert [row[1:] for row in shown[:-1]] == [row[1:] for row in rows(table)]


def test_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"=A1": [*FORMULAS, "a\x00b"], "n": [-1.5] * 7})
    table = ps.table(frame, caption="=2+2", note="=3+3")
    table.save(tmp_path / "t.xlsx")
    cells = [
        c for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for c in row if c.value
    ]
    assert {cell.value for cell in cells if cell.data_type == "n"} == {-1.5}
    texts = {cell.value for cell in cells if cell.data_type == "s"}
    assert texts == {*FORMULAS, "=A1", "n", "a b", "=2+2", "=3+3"}
    table.save(tmp_path / "t.csv")
    found = read_csv(tmp_path / "t.csv")
    assert [row[0] for row in found[:6]] == ["'" + text for text in ["=A1", *FORMULAS[:5]]]
    assert found[1][1] == "-1.5"


def test_word_keeps_a_table_on_one_page_and_no_number_wraps(table, tmp_path):
    program("pandoc")
    table.save(tmp_path / "t.docx")
    command = [program("pdftotext"), "-raw", converted(tmp_path / "t.docx", "pdf"), "-"]
    text = subprocess.check_output(command).decode().replace("−", "-")
    assert text.count("\f") == 1
    assert all(cell.rstrip("*") in text for row in rows(table)[1:] for cell in row[1:])
    assert "Cars" in text


def test_a_refused_file_is_not_written(table, tmp_path, monkeypatch):
    with pytest.raises(ps.OptionError, match=r"'\.xlsx'"):
        table.save(tmp_path / "t.xls")
    with pytest.raises(ps.OptionError, match="folder"):
        table.save(tmp_path / "absent" / "t.md")
    with pytest.raises(ps.OptionError, match=r"for a \.tex"):
        table.save(tmp_path / "t.md", width=400)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ps.MissingExtraError, match="pandoc"):
        table.save(tmp_path / "t.docx")
    assert not list(tmp_path.iterdir())
