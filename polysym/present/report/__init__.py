"""A fit as a document: `.html`, `.tex`, `.md` or `.docx`."""

import base64
import re
import zlib
from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from polysym.analysis.fitted import Fitted
from polysym.errors import OptionError, check_alpha, listing
from polysym.output import replacing
from polysym.present.document import formats
from polysym.present.document.elements import Element, Picture
from polysym.present.document.overview import unlabelled
from polysym.present.equation.notation import Names, check_names
from polysym.present.report import word
from polysym.present.report.content import content_of, default_title
from polysym.present.report.figures import figures_of
from polysym.present.summary import style_sheet
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import html_text
from polysym.present.tables.latex import in_dialect, prose
from polysym.present.tables.text import markdown_text

SUFFIXES = (".html", ".tex", ".md", ".docx")
_TEXT_WIDTH = 450  # points, as report.tex sets it


def write_report(
    fitted: Fitted, path: object, title: object, names: Names | None, alpha: float, row_labels: bool
) -> None:
    """Write a report, and beside a `.tex` or `.md` one its figures. On failure, write nothing."""
    target, spec = _checked_path(path), fitted.solution.spec
    suffix = target.suffix.lower()
    check_alpha(alpha)
    check_names(spec, names)
    if title is not None and not isinstance(title, str):
        raise OptionError(f"title={title!r} must be text.")
    heading = title or default_title(spec, names)
    fitted = fitted if row_labels else unlabelled(fitted)
    pandoc = word.find_pandoc() if suffix == ".docx" else ""
    kind = "pdf" if suffix == ".tex" else "png"
    with ExitStack() as drafts:
        draft = drafts.enter_context(replacing(target))  # entered first, so put in place last
        beside: dict[Path, bytes] = {}

        def cite(name: str, data: bytes) -> str:
            if suffix in (".html", ".docx"):
                return "data:image/png;base64," + base64.b64encode(data).decode()
            source = f"{_plain_stem(target)}-figure-{name}.{kind}"
            beside[target.parent / source] = data
            return source

        pictures = figures_of(fitted, names, alpha, kind, cite)
        elements = content_of(fitted, names, alpha, pictures, row_labels)
        if suffix == ".docx":
            word.write(pandoc, heading, _numbered(elements), draft)
        else:
            draft.write_text(_page(suffix, heading, elements), encoding="utf-8")
        for file, data in beside.items():
            drafts.enter_context(replacing(file)).write_bytes(data)


def _page(suffix: str, title: str, elements: list[Element]) -> str:
    if suffix == ".md":
        return f"# {markdown_text(title)}\n\n{formats.markdown(_numbered(elements))}\n"
    template = Template(files(__name__).joinpath(f"report{suffix}").read_text("utf-8"))
    if suffix == ".tex":
        heading = in_dialect(prose(title), "portable")
        return template.substitute(title=heading, body=formats.latex(elements, _TEXT_WIDTH))
    body = formats.html(_numbered(elements))
    return template.substitute(title=html_text(title), body=body, shared_style=style_sheet())


def _numbered(elements: list[Element]) -> list[Element]:
    """Number the captions, as LaTeX does for itself."""
    counts, result = {"Table": 0, "Figure": 0}, []
    for element in elements:
        if isinstance(element, Grid | Picture) and element.caption:
            kind = "Table" if isinstance(element, Grid) else "Figure"
            counts[kind] += 1
            element = replace(element, caption=f"{kind} {counts[kind]}. {element.caption}")
        result.append(element)
    return result


def _checked_path(path: object) -> Path:
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() not in SUFFIXES:
        shown = str(path) if isinstance(path, PathLike) else path
        raise OptionError(
            f"Cannot tell what kind of report {shown!r} is. Give a file name that ends in "
            f"{listing(SUFFIXES, 'or')}."
        )
    return Path(path).expanduser()


def _plain_stem(target: Path) -> str:
    """Return a start for file names that LaTeX and Markdown can cite, and no other report has."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", target.stem)[:80]
    return plain if plain == target.stem else f"{plain}-{zlib.crc32(bytes(Path(target.name))):08x}"
