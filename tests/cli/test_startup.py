"""The real process loads its libraries in its own way, and must say what any other would."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from click.testing import CliRunner

from polysym.cli import main

PROCESS = """
import gc, sys
from polysym.__main__ import run
try:
    run()
finally:
    assert gc.isenabled()
    print(*sys.modules, file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(5)
    x, g = rng.uniform(0, 4, 3000), rng.choice(list("abcdefghijkl"), 3000)
    skewed = pd.DataFrame({"x": x, "g": g, "y": x**2 + rng.gamma(2, size=3000)})
    skewed.to_csv("many.csv", index=False)
    skewed.head(600).to_csv("few.csv", index=False)


def in_own_process(*arguments):
    """Return the output, having checked it against this process's, and the modules loaded."""
    done = subprocess.run([sys.executable, "-c", PROCESS, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr
    here, (*warnings, modules) = CliRunner().invoke(main, arguments), done.stderr.splitlines()
    assert (done.stdout, warnings) == (here.stdout_bytes, here.stderr_bytes.splitlines())
    return done.stdout.decode(), set(modules.decode().split())


@pytest.mark.parametrize("model", [["y ~ x + I(x**2)"], ["y ~ x", "--degree", "2"]])
def test_a_plain_fit_loads_only_what_it_uses(model):
    text, loaded = in_own_process("fit", "many.csv", *model)
    assert "skewed" in text
    assert "statsmodels.regression.linear_model" in loaded
    assert not loaded & {"sympy", "polars", "formulaic", "matplotlib"}


def test_the_rest_of_scipy_comes_when_it_is_needed():
    text, loaded = in_own_process("fit", "few.csv", "y ~ x", "--degree", "2")
    assert "skewed" in text
    assert "scipy.stats.mstats" in loaded


def test_reports_splines_and_predictions():
    outputs = ["--save", "m.json", "--report", "r.html"]
    in_own_process("fit", "few.csv", "y ~ bs(x, df=4)", "--cluster", "g", *outputs)
    text, _ = in_own_process("predict", "m.json", "few.csv")
    assert len(text.splitlines()) == 601


def test_functions_imported_early_are_the_real_ones():
    script = (
        "from polysym.cli import startup; startup.take_process(); startup.load()\n"
        "from scipy.stats import kurtosis, skew\n"
        "print(skew([1, 2, 9], bias=False), kurtosis([1, 2, 9]))"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    expected = [scipy.stats.skew([1, 2, 9], bias=False), scipy.stats.kurtosis([1, 2, 9])]
    assert list(map(float, shown.split())) == expected


def test_a_scipy_that_is_already_whole_is_left_alone():
    script = (
        "from polysym.cli import startup; startup.take_process()\n"
        "import sys, scipy.stats as whole; startup.load()\n"
        "print(sys.modules['scipy.stats'] is whole)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
