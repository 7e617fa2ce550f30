import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main


@pytest.fixture(autouse=True)
def folder(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small.assign(id=list("aabbccdd")).to_csv("small.csv", index=False)


def run(*arguments, stdin=None, status=0):
    result = CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*options):
    return json.loads(run("fit", "small.csv", "y ~ x", "--format", "json", *options).stdout)


def test_json_holds_the_quadratic():
    found = as_json("--degree", "2")
    assert (found["equation"], found["nobs"]) == ("y = 0.5893*x**2 - 1.982*x + 5.268", 8)
    terms = pd.DataFrame(found["coefficients"])
    assert " ".join(terms) == "term estimate std_error t p_value lower upper"
    assert terms.estimate.tolist() == [295 / 56, -111 / 56, 33 / 56]
    assert round(found["rsquared"], 6) == 0.984531


def test_estimates_of_expressions():
    asked = ["--degree", "2", "--estimate", "turn = -b[x] / (2*b[x^2])", "--estimate", "2*b[x]"]
    found = as_json(*asked)["estimates"]
    assert {each["name"]: each["estimate"] for each in found} == {
        "turn": 111 / 66,
        "2*b[x]": -111 / 28,
    }
    for style in ("text", "markdown", "latex"):
        printed = run("fit", "small.csv", "y ~ x", "--format", style, *asked).stdout
        assert "1.68" in next(line for line in printed.splitlines() if "turn" in line)
    assert as_json("--method", "ridge", "--estimate", "b[x]")["estimates"][0]["lower"] is None
    failed = run("fit", "small.csv", "y ~ x", "--estimate", "b[z]", "--save", "m.json", status=2)
    assert "no coefficient 'z'" in failed.stderr
    assert not Path("m.json").exists()


def test_undefined_numbers_are_null():
    found = as_json("--degree", "7")
    assert found["sigma"] is found["coefficients"][0]["std_error"] is None
    assert [finding["kind"] for finding in found["findings"]] == ["saturated"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--weights", "1/x^2", "--cov", "hc3"], {"weights": "1/x**2", "cov": "HC3"}),
        (["--cluster", "id"], {"cov": ps.Cluster("id")}),
        (["--hac", "0"], {"cov": "HC0"}),
    ],
)
def test_weights_and_covariances_reach_the_fit(flags, options):
    errors = [term["std_error"] for term in as_json(*flags)["coefficients"]]
    assert errors == pytest.approx(
        ps.fit("y ~ x", pd.read_csv("small.csv"), **options).bse.tolist()
    )


def test_automatic_degree_says_so():
    found = as_json("--degree", "auto")
    assert len(found["coefficients"]) == found["degree"] + 1 > 2
    assert any("these data" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("style", "mark"), [("text", "0.5893"), ("markdown", "|"), ("latex", r"\toprule")]
)
def test_formats_from_standard_input(style, mark):
    text = Path("small.csv").read_text().replace(",", ";").upper()
    assert mark in run("fit", "-", "y ~ x + x^2", "--format", style, stdin=text).stdout


def test_outputs_and_prediction():
    outputs = ["--save", "m.json", "--plot", "p.png", "--report", "r.html"]
    run("fit", "small.csv", "y ~ x", "--degree", "2", *outputs)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "<math" in Path("r.html").read_text()
    result = run("predict", "m.json", "-", "--keep", "id", stdin="id,X\n=1+1,8\nb,\nc,10\n")
    rows = pd.read_csv(io.StringIO(result.stdout))
    assert " ".join(rows) == "id x fit std_error ci_lower ci_upper pi_lower pi_upper extrapolated"
    assert rows.fit.tolist() == pytest.approx([27.125, float("nan"), 44.375], nan_ok=True)
    assert rows.extrapolated.tolist() == [False, False, True]
    assert rows.id[0] == "'=1+1"


@pytest.mark.parametrize(
    "ids", [["007", "1.10", "-5"], ["12345678901234567890", "1"], ["03/04/2020"], ["NA", ""]]
)
def test_kept_columns_are_copied_as_written(small, ids):
    ps.fit("y ~ x", small).save("m.json")
    text = "id,x\n" + "".join(f"{cell},2\n" for cell in ids)
    output = io.StringIO(run("predict", "m.json", "-", "--keep", "id", stdin=text).stdout)
    assert pd.read_csv(output, dtype=str, keep_default_na=False).id.tolist() == ids


def test_prediction_keeps_gaps_and_tells_names_apart():
    ps.fit("y ~ fit", {"fit": [1, 2, 3, 4], "y": [1, 3, 2, 4]}).save("m.json")
    output = run("predict", "m.json", "-", stdin="fit\n1\n\n3\n").stdout
    rows = pd.read_csv(io.StringIO(output)).fillna(0)
    assert rows.fit_input.tolist() == [1, 0, 3]
    assert rows.fit.tolist() == pytest.approx([1.3, 0, 2.9])  # y = 0.5 + 0.8 fit


def test_prediction_from_weighted_and_penalised_models(small):
    weighted = ps.fit("y ~ x", small.assign(w=1 / small.x), weights="w")
    weighted.save("w.json")
    run("predict", "w.json", "-", "-o", "out.csv", stdin="x,w\n2,0.5\n")
    assert pd.read_csv("out.csv").pi_upper[0] == pytest.approx(
        weighted.intervals(2, weights=0.5).pi_upper[0]
    )
    assert "Pass --weights." in run("predict", "w.json", "-", stdin="x\n2\n", status=2).stderr
    assert run("predict", "w.json", "-", "--weights", "1/x", stdin="x\n2\n").stdout
    ps.fit("y ~ x", small, method=ps.Ridge(1)).save("r.json")
    assert run("predict", "r.json", "small.csv").stdout.startswith('"x","fit","extrapolated"')


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "smal.csv", "y ~ x"], "small.csv"),
        (["fit", "small.csv", "y ~ xx"], "'x'"),
        (["fit", "small.csv", "y ~ x +"], "^"),
        (["fit", "small.csv", "y ~ x", "--degree", "8"], "distinct"),
        (["fit", "small.csv", "y ~ x", "--degree", "two"], "whole number"),
        (["fit", "small.csv", "y ~ x", "--cov", "HC1", "--hac", "2"], "just one"),
        (["fit", "small.csv", "y ~ x", "--save", "small.csv"], "is an input"),
        (["fit", "small.csv", "y ~ x", "--save", "m.json", "--plot", "p.doc"], ".png"),
        (["fit", "small.csv", "y ~ x", "--save", "m.json", "--report", "r.xyz"], ".html"),
        (["fit", "small.csv", "y ~ x", "--report", "r.md", "--save", "no/m.json"], "Cannot write"),
        (["predict", "small.csv", "small.csv"], "not a saved model"),
        (["fit", "y ~ x", "small.csv"], "FILE comes first"),
        (["predict", "small.csv", "m.json"], "MODEL comes first"),
        # Outputs are checked before the fit, which would fail here.
        (["fit", "small.csv", "y ~ xx", "--report", "r.rtf"], "--report takes"),
        (["fit", "small.csv", "y ~ xx", "--report", "no/r.md"], "Cannot write"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(arguments, cause):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code
    assert cause in result.stderr
    assert not result.stdout
    assert [file.name for file in Path().iterdir()] == ["small.csv"]


@pytest.mark.parametrize(
    "flags", [["--cov", "HC1", "--hac", "2"], ["--plot", "p.gif"], ["--header-row", "-1"]]
)
def test_a_bad_option_has_status_2(flags):
    run("fit", "small.csv", "y ~ x", *flags, status=2)


@pytest.mark.parametrize(
    ("text", "arguments", "advice"),
    [
        ("x;y\n1;1,234\n2;2,468\n", ["y ~ x"], "Use --decimal , for decimals, or --decimal . for"),
        ("x,y\n03/04/2020,1\n04/04/2020,2\n", ["y ~ x"], "Use --dayfirst or --monthfirst."),
        ("1,2\n3,4\n5,7\n", ["y ~ x"], "use --header-row 0 to"),
        ("x,y\n1,2\n3,4\n", ["y ~ log(x)", "--degree", "2"], "--degree raises"),
        ("x,y\n1,2\n3,4\n5,7\n", ["y ~ x + x^2", "--degree", "auto"], "--degree auto adds"),
        ("x,y\n1,2\n3,4\n", ["y ~ poly(xx, degree=2)"], "y ~ poly(x, degree=2)"),
        ("x,y\n1,2\n3,4\n", ["y ~ poly(x, degree= k)"], "y ~ poly(x, degree= k)"),
        ("ps.HAC,it's cov=,y\n1,2,3\n", ["y ~ z"], "'ps.HAC', \"it's cov=\" and 'y'"),
        ("degree= n,y\n1,2\n", ["y ~ z"], "'degree= n' and 'y'"),
    ],
)
def test_errors_name_flags(text, arguments, advice):
    result = CliRunner().invoke(main, ["fit", "-", *arguments], input=text)
    assert advice in result.stderr


def test_findings_and_warnings_name_flags():
    engel = str(Path(__file__).parents[1] / "data" / "engel.csv")
    said = " ".join(run("fit", engel, "foodexp ~ income", "--degree", "2").stdout.split())
    assert "Use --cov HC3, or model the scatter with --weights or" in said
    assert "Use --hac 7 for rows in time order, or --cluster for" in said
    run("fit", "small.csv", "y ~ x", "--cov", "HC3", "--save", "m.json")
    assert "=" not in run("predict", "m.json", "small.csv").stderr


def test_a_closed_pipe_is_quiet(small):
    ps.fit("y ~ x", small).save("m.json")
    pd.DataFrame({"x": range(20_000)}).to_csv("many.csv", index=False)
    command = [sys.executable, "-m", "polysym", "predict", "m.json", "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'"x","fit"')
        process.stdout.close()
        assert process.stderr.read() == b""


def test_import_and_help_load_no_heavy_library():
    script = (
        "import sys, polysym.cli\n"
        "polysym.cli.main(['fit', '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'sympy', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert b"Examples:" in shown.stdout


@pytest.mark.parametrize(
    "twice",
    [
        ["--quantile", "0.25", "--quantile=0.75"],
        ["--degree", "1", "--degree", "2"],
        ["--save", "a.json", "--save", "b.json"],
        ["--dayfirst", "--monthfirst"],
    ],
)
def test_a_second_value_is_refused_and_not_taken_for_the_first(twice):
    said = run("fit", "small.csv", "y ~ x", *twice, status=2).stderr
    assert said.startswith(f"Error: Give {twice[0]}")


def test_standards_and_unknowns_on_two_sheets_of_one_workbook():
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("lab.xlsx") as book:
        line = pd.DataFrame({"x": [1, 2, 3, 4], "y": [2.1, 3.9, 5.9, 8.1]})  # about y = 2x
        line.to_excel(book, sheet_name="Standards", index=False)
        pd.DataFrame({"id": ["a"], "y": [7.0]}).to_excel(book, sheet_name="Samples", index=False)
    asked = ["fit", "lab.xlsx", "y ~ x", "--sheet", "Standards", "--format", "json"]
    assert "as in --unknowns-sheet" in run(*asked, "--unknowns", "lab.xlsx", status=1).stderr
    for file in ([], ["--unknowns", "lab.xlsx"]):
        found = json.loads(run(*asked, *file, "--unknowns-sheet", "Samples").stdout)
        assert found["unknowns"][0]["estimate"] == pytest.approx(3.5)


def standards(*keys):
    """Write a curve for each key, whose least-squares line is y = 2x."""
    rows = [f"{key},{x},{y}\n" for key in keys for x, y in enumerate([2.1, 3.9, 5.9, 8.1], 1)]
    Path("std.csv").write_text("g,x,y\n" + "".join(rows))
    return ["fit", "std.csv", "y ~ x", *["--by", "g"] * (len(keys) > 1)]


@pytest.mark.parametrize("keys", [["1:10"], ["1:10", "1:20"]])
@pytest.mark.parametrize("codes", [["--missing", "-999"], ["--missing=y=-999", "--missing=x=-1"]])
def test_unknowns_share_the_reading_flags_and_match_headers_loosely(keys, codes):
    Path("new.csv").write_text("ID,G,Y\na,1:10,7\na,1:10,-999\nb,1:10,5\nTotal,,12\n")
    flags = ["--unknowns", "new.csv", "--sample", "id", "--totals", "drop", "--format", "json"]
    found = json.loads(run(*standards(*keys), *flags, *codes).stdout)["unknowns"]
    assert {row["id"]: row["estimate"] for row in found} == pytest.approx({"a": 3.5, "b": 2.5})


def test_flags_that_cannot_reach_the_unknowns_are_not_the_whole_advice():
    Path("new.csv").write_text("1,7\n2,5\n")
    assert "polysym solve" in run(*standards("a"), "--unknowns", "new.csv", status=1).stderr


@pytest.mark.parametrize("keys", [["a"], ["a", "b"]])
def test_readings_are_printed_as_they_were_typed(keys):
    Path("new.csv").write_text("g,y\na,3.25\na,7.75\na,1200.5\n")
    printed = run(*standards(*keys), "--unknowns", "new.csv").stdout.split()
    assert {"3.25", "7.75", "1200.50"} <= set(printed)


def test_a_key_typed_in_two_ways_is_warned_of():
    assert "'ZINC' and 'Zinc'" in run(*standards("Zinc", "ZINC")).stderr
    assert not run(*standards("Zinc", "Lead")).stderr


def test_a_declared_separator_is_no_row_of_a_file_without_a_header():
    Path("bare.csv").write_text("sep=;\n1;2\n3;4\n")
    assert ps.read("bare.csv", header_row=0).to_numpy().tolist() == [[1, 2], [3, 4]]
