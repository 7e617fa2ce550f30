"""The manual's examples run, and show what they say.

`pytest tests/test_docs.py --pictures` renews each picture that a page's own code saves.
"""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from polysym.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, request):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__page__"}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for block in re.finditer(r"^```(python|pycon)\n(.*?)^```", text, flags=re.M | re.S):
        line = text.count("\n", 0, block.start()) + 1
        if block[1] == "python":
            exec(compile("\n" * line + block[2], str(page), "exec"), namespace)
        else:
            shown = re.sub(r"\n+", "\n", block[2])  # so that no page need say <BLANKLINE>
            test = doctest.DocTestParser().get_doctest(shown, {}, page.name, str(page), line)
            test.globs = namespace
            assert not runner.run(test, clear_globs=False).failed
    prose = re.sub(r"```.*?```", "", text, flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", prose):
        drawn = Path(Path(link).name)
        if request.config.getoption("--pictures") and drawn.suffix == ".png" and drawn.exists():
            shutil.copy(drawn, page.parent / link)
        assert (page.parent / link).exists(), link


def test_the_guide_lists_every_page():
    guide = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    listed = re.findall(r"^- \[.+?\]\(([\w-]+)\.md\)", guide, flags=re.M)
    own_tabs = ["README", "gallery", "guide", "tutorial"]
    assert sorted(listed + own_tabs) == sorted(page.stem for page in PAGES)


def test_the_command_line_prints_what_its_page_shows():
    shutil.copytree(ROOT / "tests" / "data", "tests/data")
    text = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    runs = re.findall(r"^\$ polysym (.+)\n([^$`]*)", text, flags=re.M)
    assert runs
    for command, shown in runs:
        printed = CliRunner().invoke(main, shlex.split(command)).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_script(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
