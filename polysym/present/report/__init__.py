"""Documents as files: `.pdf`, `.html`, `.docx`, `.tex` or `.md`."""

import base64
import re
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from polysym.errors import OptionError, listing
from polysym.output import replacing
from polysym.present.document import formats
from polysym.present.document.elements import Element, Picture
from polysym.present.report import pdf, word
from polysym.present.report.figures import Plot, with_pictures
from polysym.present.summary import style_sheet
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import html_text
from polysym.present.tables.latex import in_dialect, prose
from polysym.present.tables.text import markdown_text

SUFFIXES = (".pdf", ".html", ".docx", ".tex", ".md")
_TEXT_AREA = 450, 650  # points, of those that report.tex sets
_PROGRAMS = {".docx": word.find_pandoc, ".pdf": pdf.find_pdflatex}


def program_for(path: object) -> str:
    """Refuse a name that no report can have. Return the outside program that it needs, if any."""
    if not isinstance(path, str | PathLike) or Path(path).suffix.lower() not in SUFFIXES:
        shown = str(path) if isinstance(path, PathLike) else path
        raise OptionError(
            f"Cannot tell what kind of report {shown!r} is. Give a file name that ends in "
            f"{listing(SUFFIXES, 'or')}."
        )
    return _PROGRAMS.get(Path(path).suffix.lower(), str)()


def write_report(path: str | PathLike[str], title: str, parts: Iterable[Element | Plot]) -> None:
    """Write a document, and beside a `.tex` or `.md` one its figures. On failure, write nothing."""
    program, target = program_for(path), Path(path).expanduser()
    suffix, figures = target.suffix.lower(), dict[str, bytes]()
    kind = "pdf" if suffix in (".tex", ".pdf") else "png"

    def cite(name: str, data: bytes) -> str:
        if suffix in (".html", ".docx"):
            return "data:image/png;base64," + base64.b64encode(data).decode()
        figures[source := f"{_plain_stem(target)}-figure-{name}.{kind}"] = data
        return source

    with ExitStack() as drafts:
        draft = drafts.enter_context(replacing(target))  # entered first, so put in place last
        elements = with_pictures(parts, kind, cite)
        if suffix == ".docx":
            word.write(program, title, _numbered(elements), draft)
        elif suffix == ".pdf":
            draft.write_bytes(pdf.typeset(program, _page(".tex", title, elements), figures))
        else:
            draft.write_text(_page(suffix, title, elements), encoding="utf-8")
            for name, data in figures.items():
                drafts.enter_context(replacing(target.parent / name)).write_bytes(data)


def _page(suffix: str, title: str, elements: list[Element]) -> str:
    if suffix == ".md":
        heading = f"# {markdown_text(title)}\n\n" * bool(title)
        return f"{heading}{formats.markdown(_numbered(elements))}\n"
    template = Template(files(__name__).joinpath(f"report{suffix}").read_text("utf-8"))
    if suffix == ".tex":
        heading = in_dialect(rf"\reporttitle{{{prose(title)}}}", "portable") * bool(title)
        return template.substitute(heading=heading, body=formats.latex(elements, *_TEXT_AREA))
    return template.substitute(
        title=html_text(title or "Report"),
        heading=f"<h1>{html_text(title)}</h1>" * bool(title),
        body=formats.html(_numbered(elements)),
        shared_style=style_sheet(),
    )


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


def _plain_stem(target: Path) -> str:
    """Return a start for file names that LaTeX and Markdown can cite, and no other report has."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", target.stem)[:80]
    return plain if plain == target.stem else f"{plain}-{zlib.crc32(bytes(Path(target.name))):08x}"
