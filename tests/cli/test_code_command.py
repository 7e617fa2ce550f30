import pytest
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main


@pytest.fixture
def model(small, tmp_path):
    ps.fit("sqrt(y) ~ bs(x, df=4)", small).save(path := tmp_path / "model.json")
    return str(path)


def run(*arguments):
    return CliRunner().invoke(main, ["code", *arguments], catch_exceptions=False)


def test_the_code_gives_the_predictions(model):
    scope = {}
    exec(run(model, "python", "--name", "f", "--back-transform", "median").stdout, scope)
    assert scope["f"](2.5) == pytest.approx(ps.load(model).predict(2.5).item() ** 2, rel=1e-12)
    assert "float predict(float x)" in run(model, "c", "--dtype", "float32").stdout


def test_faults_are_plain_lines(model, small):
    wrong = run(model, "r", "--dtype", "float32")
    assert (wrong.exit_code, wrong.output) == (
        2,
        "Error: --dtype is for 'c', not for 'r'. Leave it out.\n",
    )
    assert run(model + "x", "c").exit_code == 1
    ps.fit_each("y ~ x", small.assign(g=list("abababab")), by="g").save(model)
    assert "holds several fits" in run(model, "c").output
    ps.fit("y ~ x", small.assign(x=small.x + 1.7e9)).save(model)
    assert "Warning: Single precision cannot carry" in run(model, "c", "--dtype", "float32").output
