"""`ps.report`, and reports as PDF."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from programs import program

import polysym as ps
from polysym.cli import main

TEXT = """# Aims

    Costs fell by 5% & <b>more</b>,
    at $3 *each*.
    - one_point
      goes on
    - two
    ## Detail
    """


def pdf_text(path):
    return subprocess.check_output([program("pdftotext"), "-layout", path, "-"]).decode()


@pytest.mark.parametrize("suffix", [".pdf", ".html", ".docx", ".md", ".tex"])
def test_every_part_in_every_format(suffix, mtcars, tmp_path, pandoc, pdflatex):
    program("pdflatex"), program("pandoc")
    fit, path = ps.fit("mpg ~ wt * C(am)", mtcars), tmp_path / f"r{suffix}"
    axes = Figure().subplots(1, 2)
    parts = [TEXT, fit.equation(form="groups"), ps.table(fit, caption="Terms"), axes[0].figure]
    parts += [(pd.DataFrame({"lot": ["Q7"], "mass": [1.25]}), "Lots"), (axes, "Two panels")]
    ps.report(path, *parts, title="Cars & costs")
    if suffix in (".pdf", ".tex"):
        text = pdf_text(path) if suffix == ".pdf" else pdflatex(path)
    else:
        reader = {".md": "markdown-smart"}.get(suffix, suffix[1:])
        text = pandoc("", path, "--from", reader, "--to=plain", "--standalone", "--quiet")
    text = " ".join(text.split())
    order = [
        "Cars & costs",
        "Aims",
        "Costs fell by 5% & <b>more</b>, at $3 *each*.",
        "point goes on",
    ]
    order += ["Detail", "31.42", "46.29", "Table 1. Terms", "Table 2. Lots", "Figure 1. Two"]
    assert re.search(".*".join(map(re.escape, order)), text), text
    assert "Q7" in text
    beside = [file for file in tmp_path.iterdir() if "-figure-" in file.name]
    assert len(beside) == 2 * (suffix in (".md", ".tex"))


@pytest.mark.usefixtures("without_figures")
def test_several_fits_go_under_headings_and_share_names(mtcars, tmp_path):
    first, second = ps.fit("mpg ~ wt", mtcars), ps.fit("qsec ~ hp", mtcars)
    ps.report(tmp_path / "r.md", "# Economy", first, second, names={"wt": "mass", "hp": "power"})
    text = (tmp_path / "r.md").read_text("utf-8")
    assert re.findall("^## (.*)", text, re.M) == ["Economy", "Regression of qsec on power"]
    assert text.count("### Summary") == 2
    assert "As mass goes" in text


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ([], {}, "empty"),
        ([["a", "b"]], {}, "cannot hold a list"),
        ([np.ones(3)], {}, "cannot hold a ndarray"),
        ([("text", "caption")], {}, "takes a caption"),
        (["text"], {"names": {"x": "X"}}, "apply to fits"),
        (["text"], {"title": 3}, "must be text"),
    ],
)
def test_refusals(parts, options, message, tmp_path):
    with pytest.raises(ps.OptionError, match=message):
        ps.report(tmp_path / "r.html", *parts, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("without_figures")
def test_a_pdf_that_fails_says_why_and_keeps_the_old_one(small, tmp_path):
    program("pdflatex")
    (path := tmp_path / "r.pdf").write_text("old")
    with pytest.raises(ps.PolysymError, match=r"pdflatex failed \(Undefined control sequence"):
        ps.fit("y ~ x", small).report(path, names={"x": r"$\nosuchmacro$"})
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.pdf", "old")]


@pytest.mark.usefixtures("without_figures")
def test_a_pdf_is_set_with_no_shell_escape(small, tmp_path):
    program("pdflatex")
    names = {"x": r"$\text{escape\the\pdfshellescape}$"}
    ps.report(tmp_path / "r.pdf", ps.fit("y ~ x", small).equation(names=names))
    assert "escape0" in pdf_text(tmp_path / "r.pdf")


@pytest.mark.usefixtures("without_figures")
def test_a_pdf_from_the_command_line(small, tmp_path):
    program("pdflatex")
    arguments = ["fit", "-", "y ~ x", "--report", str(tmp_path / "r.pdf")]
    assert CliRunner().invoke(main, arguments, input=small.to_csv()).exit_code == 0
    assert "y rises by" in pdf_text(tmp_path / "r.pdf")


def generated_fit(random):
    """Vary the names' lengths, the numbers' sizes, the terms, the layout and the kind of fit."""
    words = ["mass", "Temperature_of_the_inlet", "x", "WWW_MMM", "rate_of_change_per_annum"]
    names = [f"{random.choice(words)}_{i}" for i in range(random.integers(1, 5))]
    designed = random.random() < 0.4
    units = random.integers(-1, 2, (300, len(names))) if designed else random.normal(size=(300, 4))
    data = pd.DataFrame(units[:, : len(names)], columns=names)
    y = data @ random.normal(size=len(names)) - data[names[0]] ** 2 * random.integers(2)
    data = (data + random.choice([0, 5, 2000])) * 10.0 ** random.integers(-6, 7, len(names))
    data["y"] = (y + random.normal(0, random.choice([0.01, 1]), 300)) * 10.0 ** random.integers(
        -8, 9
    )
    data["g"] = [f"{words[k % 5]} {k}" for k in random.integers(0, random.choice([2, 6, 40]), 300)]
    degree = 2 if designed or len(names) > 2 else random.integers(1, 5)
    formula = f"y ~ poly({', '.join(names)}, degree={degree})" + random.choice(["", " + g"])
    kinds = [{}, {}, {"cov": "HC1"}, {"weights": 1 + np.arange(300.0)}, {"method": ps.Ridge(0.1)}]
    return ps.fit(formula, data, **kinds[random.integers(5)])


@pytest.mark.usefixtures("without_figures")
def test_generated_reports_have_no_overfull_box(tmp_path, pdflatex):
    random = np.random.default_rng(14)
    ps.report(tmp_path / "r.tex", *(generated_fit(random) for _ in range(16)))
    text = pdflatex(tmp_path / "r.tex")
    assert text.count("Summary") == 16
    assert "Optimum" in text
    assert not re.search(r"× ?10[01]\b", text)


def test_a_table_that_fits_a_page_of_the_report_is_not_split(tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 23))).add_prefix("x")
    fit = ps.fit("x0 ~ .", data)
    table = ps.table(fit, fit, caption="Long.")
    ps.report(tmp_path / "r.pdf", "Before.", table)
    assert "continued" in table.latex()
    assert "continued" not in pdf_text(tmp_path / "r.pdf")


def test_a_figure_leaves_no_page_short_and_the_formula_has_no_keyword(nile, tmp_path):
    ps.fit("volume ~ year", nile, degree=3).report(tmp_path / "r.pdf")
    text = pdf_text(tmp_path / "r.pdf")
    assert "Formula, expanded to degree 3:" in text
    assert "degree=" not in text
    boxes = subprocess.check_output([program("pdftotext"), "-bbox", tmp_path / "r.pdf", "-"])
    for page in boxes.decode().split("<page ")[1:-1]:
        *_, last, folio = sorted(map(float, re.findall(r'yMax="([\d.]+)"', page)))
        assert folio - last < 150  # points; the residual plots take twice that


def test_long_goals_keep_within_the_page_in_readable_type(tmp_path, pdflatex):
    x = np.linspace(0, 1, 12)
    runs = {"x": x, "conversion": 90 - 40 * (x - 0.6) ** 2 + np.sin(40 * x)}
    runs["thermal activity"] = 5500 + 600 * x + 20 * np.cos(40 * x)
    high, level = (ps.fit(f"`{y}` ~ x", runs, degree=2) for y in list(runs)[1:])
    goals = {
        high: ps.Maximum(80.125, 97.375, shape=2.5, importance=3),
        level: ps.Target(5512.25, 5750.75, 6000.5, shape=(0.5, 2.25), importance=2),
    }
    ps.report(tmp_path / "best.tex", ps.optimum(goals))
    text = " ".join(pdflatex(tmp_path / "best.tex").split())
    assert "shape 0.5 below its target, 2.25 above and importance 2." in text
    assert r"\scriptsize" not in (tmp_path / "best.tex").read_text()
