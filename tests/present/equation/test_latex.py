"""The LaTeX, in the programs that have to set it."""

import html
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser
from programs import installed, program

import polysym as ps
from polysym.present.equation.columns import typeset_column
from polysym.present.equation.printers import printer
from polysym.present.names import GREEK, latex_text, math_name, math_text
from polysym.present.numbers import format_number, format_p

# Every character up to Cyrillic, and the punctuation, scripts, currencies and operators.
ALPHABET = "".join(map(chr, [*range(0x250), *range(0x370, 0x460), *range(0x2010, 0x2270)]))
WORDS = [ALPHABET[start : start + 4] for start in range(0, len(ALPHABET), 4)]


@pytest.fixture(scope="module")
def equations(mixed, hostile):
    rng, made = np.random.default_rng(0), []
    for names in (list("abcdmW"), ["x1", "β", "WMW", "dose", "T", "k_2"]):
        data = dict(zip(names, rng.normal(size=(6, 150)), strict=True), y=rng.normal(size=150))
        terms = [f"I({term})" for term in ps.terms(names, 4)]
        for count in (0, 1, 2, 3, 4, 5, 6, 7, 9, 12, 20, 35, 60, 99):
            fit = ps.fit(" + ".join(["y ~ 1", *terms[:count]]), data)
            forms = ("auto", "horner", "errors", "symbolic") if count in (7, 35) else ("auto",)
            made += [fit.equation(form=form) for form in forms]
    fit = ps.fit("I(y/1e9) ~ g * poly(year, 7)", mixed)
    made += [fit.equation(form=form) for form in ("auto", "horner", "groups", "factored")]
    made += [fit.equation(digits=17)]
    functions = "log2(x) + sqrt(x)**3 + abs(z) + I(x % 2) + I(2**z) + I(z <= 1) + np.arctan(z)"
    fit = ps.fit(f"np.log(y) ~ C(g, Sum) + bs(year, df=4) + {functions}", mixed)
    made += [fit.equation(), fit.equation(form="errors", names={"y": "A rather long response"})]
    for term in ("bs(x, df=5)", "cr(year, df=4, constraints='center')", "g * bs(year, df=4)"):
        fit = ps.fit(f"y ~ {term}", mixed)
        made += [fit.equation(), fit.equation(12, "groups", units={"y": "kW"})]
    for name in hostile:
        data = pd.DataFrame({name: mixed.x, "g": np.resize(["!", name], 60), name + "y": mixed.y})
        made.append(ps.fit(f"Q({name + 'y'!r}) ~ C(g) * poly(Q({name!r}), 2)", data).equation())
    return made + list(published(rng, hostile))


def published(rng, hostile):
    """Generate models on any scale, with centres, folded levels and units."""
    words = ["t", "dose", "Temperature of the bath", "θ", "country of birth", "firm", "W"]
    for unit in hostile[:24]:
        y, x, z, many, more = map(str, rng.permutation(words)[:5])
        levels = rng.integers(11, size=(2, 300)).astype(str).astype(object)
        size, centre = 10.0 ** rng.integers(-7, 8, 2), rng.choice([0, 20, 273.15])
        data = {"x": size[0] * rng.random(300) + centre, "z": rng.normal(size=300)}
        data |= {"many": "a" + levels[0], "more": "b" + levels[1]}
        data["y"] = size[1] * (3 + data["z"] + rng.random(300))
        curve = f"poly(I(x - {centre}), {rng.integers(1, 5)}) {rng.choice(['+', '*'])} many"
        fit = ps.fit(f"y ~ {curve} + z {rng.choice(['+', '*'])} more", data)
        names = {"y": y, "x": x, "z": z, "many": many, "more": more}
        units = {"y": "µg/m³ of dry air", "x": unit, "z": "kg/(m·s²)"}
        yield fit.equation(names=names, units=units, fold=True)


def test_a_power_of_ten_is_kept_for_numbers_that_need_one(equations):
    powers = {int(p) for e in equations for p in re.findall(r"\\times 10\^\{(-?\d+)", e.latex())}
    assert min(powers) < -4
    assert max(powers) > 5
    assert not powers & set(range(-4, 6))


def pdflatex(folder, body):
    source = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall(r"^(?:!|Overfull|Missing character|LaTeX Warning).*\n.*", log, re.M)
    assert done.returncode == 0


def test_pdflatex_sets_every_equation_within_the_page(equations, tmp_path):
    pdflatex(tmp_path, "\n\n".join(rf"So \[{e.latex()}\] \clearpage" for e in equations))


def test_a_narrow_column_and_an_equation_longer_than_a_page(equations, tmp_path):
    longest = max(equations, key=lambda equation: len(equation.terms))
    narrow = longest.latex(150, environment="align*")
    assert narrow.count("\\\\") > 45
    pdflatex(tmp_path, r"\hsize=150pt \linewidth=150pt So" + narrow)


def test_pdflatex_sets_any_character(hostile, tmp_path):
    lines = [f"${math_name(word)}^2$\\\\{latex_text(word)}.\\\\" for word in WORDS + hostile]
    pdflatex(tmp_path, "\\raggedright " + "\n".join(lines) + "end")


def test_names_can_be_read_from_the_page(tmp_path):
    names = [r"\input{f}", "50% & $", "<script>", "=1+1", "kcal", "mbar"]
    pdflatex(tmp_path, "\n\n".join(f"${math_name(n)}$ {latex_text(n)}" for n in names))
    command = [program("pdftotext"), "paper.pdf", "-"]
    page = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert all(page.replace(" ", "").count(name.replace(" ", "")) == 2 for name in names)


def for_browsers(equations):
    displays = {e.latex(dialect=dialect) for e in equations for dialect in ("portable", "unicode")}
    return sorted(displays | {math_text(ALPHABET), math_text(ALPHABET, "unicode")})


def test_katex_renders_every_equation(equations):
    katex = json.dumps(str(installed("/usr/share/javascript/katex/katex.min.js")))
    script = f"""
        const katex = require({katex});
        for (const tex of {json.dumps(for_browsers(equations))})
            try {{ katex.renderToString(tex, {{displayMode: true, strict: false}}); }}
            catch (error) {{ console.log(error.message); }}
    """
    done = subprocess.run([program("node")], input=script, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_mathjax_parses_every_equation(equations, tmp_path):
    displays = for_browsers(equations)
    (tmp_path / "page.html").write_text(
        f"""<meta charset="utf-8"><script type="text/x-mathjax-config">
        MathJax.Hub.Config({{jax: ["input/TeX", "output/NativeMML"], extensions: ["tex2jax.js"],
                             TeX: {{extensions: ["AMSmath.js"], MAXBUFFER: 1e6}}}});</script>
        <script src="{installed("/usr/share/javascript/mathjax/MathJax.js").as_uri()}"></script>"""
        + "".join(rf"<p>\[{html.escape(display)}\]</p>" for display in displays),
        encoding="utf-8",
    )
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    options += ["--virtual-time-budget=60000", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [program("chromium"), *options, (tmp_path / "page.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    assert page.count("<math") == len(displays)
    assert not re.findall("<merror.*?</merror>", page)


def test_mathtext_takes_the_one_line_dialect(equations, hostile):
    parser = MathTextParser("path")
    lines = [e.latex(dialect="mathtext") for e in equations[::4] if len(e.terms) < 9]
    lines += [math_name(name, "mathtext") + "^{2}" for name in hostile]
    lines += [equations[-len(hostile) - 1].latex(dialect="mathtext")]
    for line in [*lines, math_text(ALPHABET[:256] + "".join(GREEK) + "≤−–’₂", "mathtext")]:
        assert "\n" not in line
        assert parser.parse(f"${line}$").width > 0


def test_short_equations_stay_on_one_line_and_names_stay_apart(small):
    equation = ps.fit("y ~ x + x**2", small).equation()
    assert equation.latex() == r"y = 0.5893\,x^{2} - 1.982\,x + 5.268"
    assert equation._repr_latex_() == f"$${equation.latex()}$$"
    assert len({math_name(name) for name in ("x1", "x_1", "x__1", "x 1")}) == 4
    assert "温度" in math_name("温度", "unicode")


def test_columns_are_typeset(mixed):
    formula = "y ~ x * g + I((z - 3)**2) + np.log(x) + I(x**2):year + C(k, Sum)"
    spec = ps.fit(formula, mixed)._fitted.solution.spec
    shown = {
        column.label: typeset_column(printer(spec, "unicode"), column) for column in spec.columns
    }
    assert shown["Intercept"] == "Intercept"
    assert shown["x:g[T.b]"] == "x·[g = b]"
    assert shown["I((z - 3) ** 2)"] == "(z − 3)²"
    assert shown["np.log(x)"] == "log(x)"
    assert shown["C(k, Sum)[S.4]"] == "[k = 4] − [k = 8]"
    square = spec.columns[spec.labels.index("I(x ** 2):year")]
    writer = printer(spec, "latex", {"x": "v"})
    assert typeset_column(writer, square) == r"v^{2} \cdot \mathrm{year}"


def test_numbers_agree_with_pythons_own_rounding():
    rng = np.random.default_rng(0)
    for value in rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500) ** rng.integers(
        0, 2, 500
    ):
        digits = int(rng.integers(1, 18))
        assert float(format_number(value, digits)) == float(f"{value:.{digits - 1}e}")
    assert [format_number(v) for v in (9.9996, 999999.0, 0.0, -np.inf)] == [
        "10",
        "1e6",
        "0",
        "-inf",
    ]
    assert (format_p(1.0), format_p(np.nan)) == ("1.00", "nan")
