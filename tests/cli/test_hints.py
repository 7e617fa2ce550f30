"""One hint, worded by each front end for its own reader."""

import ast
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main
from polysym.errors import reworded

ROWS = "".join(f"{x},{x * x % 7 + x}\n" for x in range(1, 21))


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [
        ("x,y\n" + ROWS, ["y ~ x + k"], "It has 'x' and 'y'.\n    y ~ x + k"),
        ("x,y\n" + ROWS, ["y ~ foo(x)"], "as a column of the table.\n"),
        ("x,y\n" + ROWS + "21,junk\n", ["y ~ x"], "with --missing junk."),
        ("x,y\n" + ROWS + "21,-999\n22,-999\n", ["y ~ x"], "add --missing -999. If"),
        ("x,y\n" + ROWS + "21,-999\n22,-999\n", ["y ~ x"], "real, add --missing y=."),
        ("x,y\n" + ROWS + "Total,275\n", ["y ~ x"], "use --totals drop."),
        ("x,y\n" + ROWS + "21,3 # odd\n", ["y ~ x"], "--comment '#'"),
        ("x,y\n" + ROWS.replace("\n", ",5\n"), ["y ~ x"], "with --names A,B,..."),
        ("A note\n\nx,y\n" + ROWS, ["y ~ z"], "with --skip N"),
        ("x,y,g\n" + ROWS.replace("\n", ",a\n"), ["y ~ x", "--cluster", "g"], "use --cov HC3."),
        ("x,y\n" + ROWS, ["y ~ I(x > 19)", "--cov", "HC3"], "use --cov HC1."),
        ("x,y\n" + ROWS, ["y ~ log(x)", "--degree", "auto"], "--degree auto raises"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_the_command_line_speaks_no_python(text, arguments, said):
    error = CliRunner().invoke(main, ["fit", "-", *arguments], input=text).stderr
    assert said in error
    assert not any(python in error for python in ("ps.", "env=", "degrees=", "cov="))


def test_hints_can_be_worded_for_a_reader_and_survive_a_worker():
    def for_a_reader(hint):
        return f"robust ({hint.value}) errors" if hint.option == "cov" else hint.option

    fit = ps.fit("foodexp ~ income", Path(__file__).parents[1] / "data" / "engel.csv", degree=2)
    (found,) = (each for each in fit.diagnostics().findings if each.kind == "variance")
    assert found.cure.startswith('Use cov="HC3", or model the scatter with weights= or')
    for message in (found, ps.DataError(found.cure)):
        said = reworded(pickle.loads(pickle.dumps(message)), for_a_reader)
        assert "Use robust (HC3) errors, or model the scatter with weights or" in said


def test_no_f_string_flattens_a_hint():
    makers = {"hint", "advice", "in_python", "or_in_words", "named_columns"}
    makers |= {"option", "comment_option", "other_layouts"}
    flattened = [
        f"{path}:{node.lineno}"
        for path in Path(ps.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.FormattedValue) and isinstance(node.value, ast.Call)
        if ast.unparse(node.value.func).rpartition(".")[2] in makers
    ]
    assert not flattened, "Join these with + or advice()."
