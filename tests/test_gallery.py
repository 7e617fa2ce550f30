"""Every script of the gallery runs, and gives what its page promises."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from programs import program

EXAMPLES = Path(__file__).parents[1] / "examples"
DOCS = EXAMPLES.parent / "docs"
MOST_PAGES = {"experiment_report": 4, "calibration_report": 4, "paper_table": 1}


def pages(pdf):
    return int(re.search(rb"Pages: +(\d+)", subprocess.check_output([program("pdfinfo"), pdf]))[1])


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("gallery/*.py")), ids=lambda s: s.stem)
def test_script(script, tmp_path, monkeypatch):
    program("pdflatex"), program("pandoc")
    assert f"gallery/{script.name}" in (DOCS / "gallery.md").read_text("utf-8")
    monkeypatch.setattr(sys, "argv", [str(script), str(folder := tmp_path / "gallery")])
    runpy.run_path(str(script), run_name="__main__")
    assert list(folder.glob(f"{script.stem}.*"))
    if most := MOST_PAGES.get(script.stem):
        assert (folder / f"{script.stem}.html").exists()
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        convert = [program("soffice"), profile, "--headless", "--convert-to", "pdf"]
        word = folder / f"{script.stem}.docx"
        subprocess.run([*convert, "--outdir", tmp_path, word], check=True, capture_output=True)
        assert pages(folder / f"{script.stem}.pdf") <= most
        assert pages(tmp_path / f"{script.stem}.pdf") <= most


def test_the_manual_has_every_picture_that_its_script_makes(tmp_path, monkeypatch):
    program("pdflatex"), program("pdftoppm"), program("pandoc")
    monkeypatch.setattr(sys, "argv", ["pictures.py", str(tmp_path)])
    runpy.run_path(str(DOCS / "pictures.py"))
    made = {path.name for path in tmp_path.iterdir()}
    shown = re.findall(r"images/(\w+\.png)", (DOCS / "gallery.md").read_text("utf-8"))
    assert set(shown) <= made <= {path.name for path in DOCS.glob("images/*")}
