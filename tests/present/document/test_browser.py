"""The display, tables and report as Chromium lays them out."""

import re

import pytest

import polysym as ps


def page(tmp_path, body, style=""):
    path = tmp_path / "page.html"
    path.write_text(f'<!doctype html><meta charset="utf-8"><body style="{style}">{body}', "utf-8")
    return path


def assert_typeset(browser):
    """Exponents stand above their bases, and the plain copy of the equation is hidden."""
    top = "e.children[{}].getBoundingClientRect().bottom"
    rises = browser.each("msup", f"{top.format(0)} - {top.format(1)}")
    assert rises
    assert min(rises) > 2
    assert set(browser.each(".polysym-plain", "e.offsetHeight")) == {0}


@pytest.mark.parametrize("ink", ["rgb(20, 20, 20)", "rgb(230, 230, 230)"])
def test_display_is_typeset_in_the_colours_of_the_theme(browser, tmp_path, small, ink):
    browser.open(page(tmp_path, ps.fit("y ~ x + x**2", small)._repr_html_(), f"color:{ink}"))
    assert_typeset(browser)
    assert "".join(browser.each("math", "e.textContent")) == "y=0.5893x2−1.982x+5.268"
    colours = "[getComputedStyle(e).color, getComputedStyle(e).backgroundColor].join(' on ')"
    assert set(browser.each("body *", colours)) == {f"{ink} on rgba(0, 0, 0, 0)"}


def test_display_reads_without_style_sheet_or_mathml(browser, tmp_path, small):
    """JupyterLab removes both from an untrusted notebook, and keeps the text of unknown tags."""
    shown = ps.fit("y ~ x + x**2", small)._repr_html_()
    browser.open(
        page(tmp_path, re.sub(r"<style>.*</style>|</?m[a-z]+[^>]*>", "", shown, flags=re.S))
    )
    text = browser.value("document.body.innerText")
    assert re.findall("y ?=.*", text) == ["y = 0.5893 x² − 1.982 x + 5.268"]


def test_long_equation_wraps(browser, tmp_path, sized):
    browser.open(page(tmp_path, sized(35)._repr_html_(), "width:500px"))
    assert max(browser.each("math", "e.getBoundingClientRect().right")) <= 508


def test_points_line_up(browser, tmp_path, sized):
    browser.open(page(tmp_path, ps.table([sized(20)], statistics=[]).html()))
    places = browser.each(
        "td > span",
        """{
            const range = document.createRange(), text = e.lastChild;
            range.setStart(text, text.data.match(/^[0-9]*/)[0].length);
            return range.getBoundingClientRect().left;
        }""",
    )
    assert len(places) == 40
    assert max(places) - min(places) < 1  # pixel


@pytest.mark.usefixtures("without_figures")
def test_hostile_text_stays_text(browser, tmp_path, hostile, hostile_texts):
    every = " ".join(hostile_texts)
    table = ps.table({every: hostile}, caption=every, note=every)
    hostile.report(tmp_path / "report.html", title=every, names={"y": r"$\text{<img src=x>}$"})
    for path in (page(tmp_path, hostile._repr_html_() + table.html()), tmp_path / "report.html"):
        browser.open(path)
        assert not browser.each("script, a, img:not(figure > img)", "e.tagName")
        cells = " ".join(browser.each("th", "e.textContent"))
        equation = "".join(browser.each("math", "e.textContent")).replace("\xa0", " ")
        assert all(text in cells for text in hostile_texts)
        assert all(text in equation for text in hostile_texts[:7])


def test_report_works_offline(browser, tmp_path, nile):
    ps.fit("volume ~ year", nile, degree=3).report(tmp_path / "nile.html")
    assert [path.name for path in tmp_path.iterdir()] == ["nile.html"]
    browser.open(tmp_path / "nile.html")
    assert_typeset(browser)
    assert browser.each("img", "e.naturalWidth > 1000") == [True, True]
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
