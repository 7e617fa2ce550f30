"""The flags that a message names read the file as the options of `ps.read` do."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

from polysym.cli import main

ROWS = [(x, -99.99 if x in (1, 2, 19, 20) else 50 + x + x * x / 10) for x in range(1, 21)]
LOG = "Run 4\nx y\n" + "".join(f"{x} {y} 0.1\n% logged\n" for x, y in ROWS)
LAYOUT = ["--skip", "1", "--comment", "%", "--names", "x,y,u"]


def fit(content, *flags):
    command = ["fit", "-", "y ~ x", "--degree", "2", "--format", "json", *flags]
    return CliRunner().invoke(main, command, input=content)


def test_both_commands_take_the_flags(tmp_path):
    assert "--names A,B,..." in fit(LOG, *LAYOUT[:4]).output
    model = str(tmp_path / "model.json")
    result = json.loads(fit(LOG, *LAYOUT, "--missing", "-99.99", "--save", model).stdout)
    assert [term["estimate"] for term in result["coefficients"]] == pytest.approx([50, 1, 0.1])
    command = ["predict", model, "-", *LAYOUT, "--missing", "x=2"]
    rows = CliRunner().invoke(main, command, input=LOG).stdout.splitlines()
    assert float(rows[1].split(",")[1]) == pytest.approx(51.1)
    assert rows[2].startswith(",,")


def test_either_cure_for_a_code_can_be_pasted():
    refused = fit(LOG, *LAYOUT)
    assert refused.exit_code == 1
    drop, keep = (shlex.split(cure) for cure in re.findall(r"add (.+?)\.\s", refused.output))
    for flags, nobs in [(drop, 16), (keep, 20), (["--missing", ""], 20)]:
        assert json.loads(fit(LOG, *LAYOUT, *flags).stdout)["nobs"] == nobs


def test_a_level_typed_in_two_ways_is_a_warning(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("site,y\nNorth,1\nnorth,2\nNorth,4\nSouth,3\nSouth,5\n")
    result = CliRunner().invoke(main, ["fit", str(path), "y ~ site", "--format", "json"])
    assert result.exit_code == 0
    assert "Warning: 'North' and 'north' in 'site' were fitted as separate" in result.stderr
