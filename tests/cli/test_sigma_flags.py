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
