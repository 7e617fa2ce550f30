"""Known uncertainties on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import polysym as ps
from polysym.cli import main

DATA = pd.DataFrame({"t": range(1, 7), "v": [3.3, 5.6, 7.1, 9.3, 10.7, 12.1], "u": 0.5, "ut": 0.2})
MATRIX = np.eye(6) / 4 + 0.09


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    np.savetxt("cov.csv", MATRIX, delimiter=",")


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("flags", "sigma", "new"),
    [
        ("--sigma 0.5", 0.5, None),
        ("--sigma u", "u", "u/2"),
        ("--sigma t=ut --sigma v=u*(t>=1)", {"v": "u", "t": "ut"}, None),
        ("--sigma-matrix cov.csv", MATRIX, "u"),
    ],
)
def test_fit_and_predict_equal_the_library(flags, sigma, new):
    fit = ps.fit("v ~ t", DATA, sigma=sigma)
    found = json.loads(run(f"fit data.csv v~t {flags} --format json --save m.json").stdout)
    assert_allclose([term["std_error"] for term in found["coefficients"]], fit.bse)
    assert_allclose(found["chi_square"], fit.chi_square.statistic)
    rows = run("predict m.json data.csv" + f" --sigma {new}" * bool(new)).stdout
    assert_allclose(
        pd.read_csv(io.StringIO(rows)).pi_upper, fit.intervals(DATA, sigma=new).pi_upper
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--sigma u --weights auto", "--sigma or --weights, not both"),
        ("--sigma u --sigma ut", "NAME=EXPR"),
        ("--sigma-matrix data.csv", "no header"),
        ("--sigma u --method mm", "Give --weights"),
    ],
)
def test_refusals(flags, said):
    done = run(f"fit data.csv v~t {flags}")
    assert done.exit_code
    assert said in " ".join(done.stderr.split())


FRAME = pd.DataFrame(MATRIX)
BARE = {"header": False, "index": False}


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(sep=";", decimal=",", **BARE),
        FRAME.to_csv(sep="\t", quoting=1, **BARE),
        FRAME.to_csv(sep=" ", float_format="%.18e", **BARE),
        FRAME.to_csv(**BARE).replace("\n", ",\n") + ",,,,,,\n",
        FRAME.add_prefix("V").to_csv(index=False),
        "sep=,\n" + FRAME.to_csv(**BARE),
        "Covariance of the readings\n\n" + FRAME.to_csv(**BARE),
    ],
)
def test_a_matrix_as_people_save_it(text, tmp_path):
    (tmp_path / "cov.csv").write_text(text, newline="")
    found = json.loads(run("fit data.csv v~t --sigma-matrix cov.csv --format json").stdout)
    design = np.vander(DATA.t, 2, increasing=True)
    exact = np.linalg.inv(design.T @ np.linalg.solve(MATRIX, design)).diagonal() ** 0.5
    assert_allclose([term["std_error"] for term in found["coefficients"]], exact)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (FRAME.to_csv(), "has numbered columns"),
        (FRAME.to_csv(header=False), "has 6 rows of 7"),
        (FRAME.set_axis(list("abcdef")).to_csv(header=False), "has 'a'"),
        (FRAME.to_csv(**BARE).replace("\n0.09", "\nsmall", 1), "has 'small'"),
    ],
)
def test_a_matrix_with_labels_or_words_is_refused(text, said, tmp_path):
    (tmp_path / "cov.csv").write_text(text, newline="")
    assert said in run("fit data.csv v~t --sigma-matrix cov.csv").stderr


def test_no_output_replaces_the_matrix():
    assert "is an input" in run("fit data.csv v~t --sigma-matrix cov.csv --save cov.csv").stderr
    assert_allclose(np.loadtxt("cov.csv", delimiter=","), MATRIX)
