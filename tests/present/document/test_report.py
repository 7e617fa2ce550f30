"""`fit.report`, read back by pdflatex and pandoc."""

import html
import re
import zipfile

import pytest
import real_data
from programs import program

import polysym as ps

pytestmark = pytest.mark.filterwarnings("ignore:No installed font", "ignore:Glyph")

SECTIONS = [
    *("Summary", "Model", "Analysis of variance", "Diagnostics", "Conditioning", "Methods"),
]


def word_document(path):
    with zipfile.ZipFile(path) as file:
        return file.read("word/document.xml").decode()


def test_markdown_report(small, tmp_path):
    import matplotlib.pyplot as plt

    open_before = plt.get_fignums()
    ps.fit("y ~ x", small, degree=3).report(tmp_path / "cubic.md", names={"x": "Dose"})
    text = (tmp_path / "cubic.md").read_text("utf-8")
    assert text.startswith("# Regression of y on Dose\n")
    assert re.findall("^## (.*)", text, re.M) == SECTIONS
    assert re.search(r"\| 2 .* 40\.03 .* 0\.003 ", text)  # R's anova
    assert "Dose³" in text
    cited = re.findall(r"\]\((.*)\)", text)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*cited, "cubic.md"])
    assert [(tmp_path / name).read_bytes()[1:4] for name in cited] == [b"PNG"] * 2
    assert plt.get_fignums() == open_before


def test_latex_report_of_hostile_text(hostile, hostile_texts, tmp_path, pdflatex):
    path = tmp_path / "my report #1.tex"
    hostile.report(path, title=" ".join(hostile_texts))
    text = pdflatex(path.rename(tmp_path / "moved.tex"))
    assert all(section in text for section in [*SECTIONS, "Figure 3", "Table 2"])
    assert text.replace(" ", "").count(r"\input{f}") >= 4


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("terms", [1, 20, 100])
def test_latex_report_fits_the_page(sized, tmp_path, pdflatex, terms):
    sized(terms).report(tmp_path / "report.tex")
    assert "Intercept" in pdflatex(tmp_path / "report.tex")


def test_word_report_has_native_equations(nile, tmp_path, pandoc):
    program("pandoc")
    ps.fit("volume ~ year", nile, degree=2).report(tmp_path / "nile.docx")
    with zipfile.ZipFile(tmp_path / "nile.docx") as file:
        assert sum(name.endswith(".png") for name in file.namelist()) == 2
        styles = file.read("word/styles.xml").decode()
    used = re.findall('<w:[pr]Style w:val="(.*?)"', word_document(tmp_path / "nile.docx"))
    assert set(used) <= set(re.findall('styleId="(.*?)"', styles))
    assert "Times New Roman" in styles
    assert "tblBorders" in styles
    assert re.search("<m:oMath>.*<m:sSup>.*</m:oMath>", word_document(tmp_path / "nile.docx"), re.S)
    text = pandoc("", tmp_path / "nile.docx", "--to=markdown")
    assert re.findall("^# (.*)", text, re.M) == [SECTIONS[0], "Cautions", *SECTIONS[1:]]
    assert re.search(r"\$\$.*0\.07464.*\$\$", text, re.S)


@pytest.mark.usefixtures("without_figures")
def test_hostile_text_in_word_and_markdown(hostile, hostile_texts, sized, tmp_path, pandoc):
    program("pandoc")
    for name, reader in [("r.docx", "docx"), ("r.md", "markdown-smart")]:
        hostile.report(tmp_path / name, title=" ".join(hostile_texts))
        tree = pandoc("", tmp_path / name, "--from", reader, "--to=native")
        assert "DisplayMath" in tree
        assert not re.search(r"\b(RawInline|RawBlock|Link|InlineMath|Superscript)\b", tree)
        assert not re.search(r'Emph\s*\[\s*Str "[cd]"', tree)
        text = pandoc(
            "", tmp_path / name, "--from", reader, "--to=plain", "--quiet", "--columns=999"
        )
        assert all(level in text for level in hostile_texts)
    runs = re.findall("<m:t>(.*?)</m:t>", word_document(tmp_path / "r.docx"))
    assert set(hostile_texts[:3]) <= {html.unescape(run).replace("\xa0", " ") for run in runs}
    sized(100).report(tmp_path / "long.docx")
    document = word_document(tmp_path / "long.docx")
    assert document.count("<m:oMath>") > 1
    assert "\\" not in document


@pytest.mark.parametrize(
    ("options", "rows", "phrase"),
    [
        ({"method": ps.Ridge(1.0)}, 32, "p-values and intervals do not apply"),
        ({"weights": "1/hp", "cov": "HC3"}, 32, "F is a Wald statistic"),
        ({}, 3, "saturated"),
    ],
)
def test_report_says_what_does_not_apply(mtcars, tmp_path, options, rows, phrase):
    ps.fit("mpg ~ wt", mtcars[2:][:rows], degree=2, **options).report(tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text("utf-8")
    assert phrase in text
    assert not re.search(r"\b(nan|NaN|inf)\b", text)


def test_report_of_a_loaded_fit(mtcars, tmp_path):
    ps.fit("mpg ~ wt", mtcars, degree=2, cov="HC1").save(tmp_path / "fit.json")
    ps.load(tmp_path / "fit.json").report(tmp_path / "r.md")
    assert "a saved model holds none" in (tmp_path / "r.md").read_text("utf-8")


def test_failure_leaves_the_old_report(small, tmp_path, monkeypatch):
    path = tmp_path / "r.md"
    path.write_text("old")
    monkeypatch.setattr("polysym.present.report._page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ps.fit("y ~ x", small).report(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.md", "old")]


def test_refusals(small, tmp_path, monkeypatch):
    fit = ps.fit("y ~ x", small)
    with pytest.raises(ps.OptionError, match=r"'\.pdf', '\.html', '\.docx', '\.tex' or '\.md'"):
        fit.report(tmp_path / "r.rtf")
    with pytest.raises(ps.OptionError, match="folder"):
        fit.report(tmp_path / "absent" / "r.html")
    with pytest.raises(ps.OptionError, match="does not use"):
        fit.report(tmp_path / "r.html", names={"z": "Z"})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ps.MissingExtraError, match="pandoc"):
        fit.report(tmp_path / "r.docx")
    with pytest.raises(ps.MissingExtraError, match="pdflatex on the PATH"):
        fit.report(tmp_path / "r.pdf")
    assert not list(tmp_path.iterdir())


def test_report_offers_lack_of_fit_only_for_real_replicates(tmp_path, without_figures):
    for formula, name, offered in [("foodexp ~ income", "engel", 0), ("dist ~ speed", "cars", 1)]:
        fit = ps.fit(formula, real_data.table(name))
        fit.report(tmp_path / "r.md")
        assert (tmp_path / "r.md").read_text("utf-8").count("Lack of fit") == offered


def test_report_and_conditioning_give_one_description(nile, tmp_path, without_figures):
    fit = ps.fit("volume ~ year", nile, degree=3)
    fit.report(tmp_path / "r.html")
    tables = re.findall("<tbody.*?</tbody>", fit.conditioning()._repr_html_(), re.S)
    assert "year²" in tables[1]
    assert all(table in (tmp_path / "r.html").read_text("utf-8") for table in tables)


def test_display_names_reach_every_figure(mtcars, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda f, *_, **__: drawn.append(f))
    ps.fit("mpg ~ wt + hp", mtcars).report(tmp_path / "r.html", names={"mpg": "Economy"})
    said = [" ".join(ax.get_xlabel() + ax.get_ylabel() for ax in figure.axes) for figure in drawn]
    assert len(said) == 3
    assert all("Economy" in text and "mpg" not in text for text in said)
