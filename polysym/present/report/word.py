"""Elements as a Word file, through pandoc.

pandoc is handed its own syntax tree, not markup, so no name needs escaping. The equation becomes
one of Word's own.
"""

import json
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

from polysym.errors import MissingExtraError, PolysymError
from polysym.present.document.elements import (
    Bullets,
    Code,
    Display,
    Element,
    Heading,
    Highlights,
    Paragraph,
    Picture,
)
from polysym.present.document.mathml import characters
from polysym.present.equation.output import as_latex
from polysym.present.names import math_text, one_line
from polysym.present.tables.panels import panels
from polysym.present.tables.word import table_xml

Node = dict[str, Any]

_PLAIN: list = ["", [], []]  # no identifier, class or attribute
_TEXT_WIDTH = 450  # points
_EQUATION_WIDTH = 350  # at 10 pt, and Word's type is larger
_TABLE_HEIGHT = 520  # that leaves a page room for a caption and notes
_OLDEST_TREE = [1, 22]  # pandoc 2.11's
_NAME = re.compile(r"\\mathrm\{(?:\\.|[^{}\\]|\{(?:\\.|[^{}\\])*\})*\}")
_CASES = r"\\begin\{cases\}(?s:.*?)\\end\{cases\}"
# pandoc 2 writes these against the schema's order, and LibreOffice then closes cases with ")".
_DELIMITERS = re.compile(rb"(<m:endChr [^>]*>)(<m:sepChr [^>]*>)")
_SCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺₀₁₂₃₄₅₆₇₈₉°′"
_TEXT_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "#$%&_{}"}
    | {"\xa0": "~"}  # an escape would swallow any other space
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde ", "^": r"\textasciicircum "}
    | {char: f"{{{char}}}" for char in "-'`"}  # no ligatures
)


def find_pandoc() -> str:
    if (program := shutil.which("pandoc")) is None:
        raise MissingExtraError(
            "A .docx report needs the program pandoc on the PATH. Install it (pandoc.org), "
            "or write .html, .tex or .md."
        )
    return program


def write(pandoc: str, title: str, elements: Sequence[Element], path: Path) -> None:
    tree = json.loads(_run(pandoc, ["--from=markdown", "--to=json"], ""))
    if tree["pandoc-api-version"] < _OLDEST_TREE:
        raise MissingExtraError("A .docx report needs pandoc 2.11 or later. Update it.")
    tree["meta"] = {"title": _node("MetaInlines", _words(title))} if title else {}
    tree["blocks"] = [node for element in elements for node in _nodes(element)]
    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder, "reference.docx")
        with zipfile.ZipFile(reference, "w") as parts:  # pandoc supplies those that it lacks
            parts.writestr(
                "word/styles.xml", files(__package__).joinpath("styles.xml").read_bytes()
            )
        options = ["--from=json", "--to=docx", f"--reference-doc={reference}", "--output=-"]
        made = zipfile.ZipFile(BytesIO(_run(pandoc, options, json.dumps(tree))))
    with zipfile.ZipFile(path, "w") as parts:
        for part in made.infolist():
            content = made.read(part)
            is_text = part.filename == "word/document.xml"
            parts.writestr(part, _DELIMITERS.sub(rb"\2\1", content) if is_text else content)


def _run(pandoc: str, options: list[str], text: str) -> bytes:
    done = subprocess.run([pandoc, *options], input=text.encode(), capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise PolysymError(f"pandoc failed ({reason}). Mend it, or write .html, .tex or .md.")
    return done.stdout


def _nodes(element: Element) -> list[Node]:
    match element:
        case Heading(text, level):
            return [_node("Header", [level, _PLAIN, _words(text)])]
        case Paragraph(text):
            return [_paragraph(text)]
        case Code(lead, code):
            return [_node("Para", [*_words(f"{lead} "), _node("Code", [_PLAIN, one_line(code)])])]
        case Highlights(items):
            return [_styled("Highlight", _paragraph(item)) for item in items]
        case Bullets(items):
            return [_node("BulletList", [[_paragraph(item)] for item in items])]
        case Display(printed):
            return _equations(as_latex(printed, _EQUATION_WIDTH, "unicode"))
        case Picture(source, caption, share):
            size = ["", [], [["width", f"{share * _TEXT_WIDTH / 72:.1f}in"]]]
            picture = _node("Para", [_node("Image", [size, _words(caption), [source, ""]])])
            beneath = [_styled("Image Caption", _paragraph(caption))] if caption else []
            return [_styled("Captioned Figure", picture), *beneath]
    nodes = []
    for place, panel in enumerate(panels(element, _TEXT_WIDTH, _TABLE_HEIGHT)):
        caption = f"{element.caption.partition('. ')[0]} (continued)" if place else element.caption
        nodes += [_styled("Table Caption", _paragraph(caption))] if caption or place else []
        nodes.append(_node("RawBlock", ["openxml", table_xml(panel, _TEXT_WIDTH)]))
    return [*nodes, _styled("Compact", _paragraph(" ".join(element.notes) or " "))]


def _as_text(name: re.Match[str]) -> str:
    """Make a name one run of text, which word processors neither space out nor parse."""
    text = characters(name[0])
    return name[0] if text is None else rf"\text{{{text.translate(_TEXT_ESCAPES)}}}"


def _equations(latex: str) -> list[Node]:
    """Make each row an equation: Word breaks no page within one, and LibreOffice aligns none."""
    latex = latex.replace(r"\quad \mathrm{for}", r"\text{~~~~for}")  # it drops other spaces too
    for char in _SCRIPTS:
        latex = latex.replace(math_text(char)[len(r"\mathrm{") : -1], rf"\text{{{char}}}")
    rows = [row for row in re.findall(f"(?:{_CASES}|.)+", latex) if not row.endswith("{aligned}")]
    rows = [re.sub(rf"({_CASES})|(?<!\\)&(?:\\quad)?|\\\\$", r"\1", row).strip() for row in rows]
    if len(rows) > 1 and rows[0].endswith("="):
        rows[:2] = [" ".join(rows[:2])]
    displays = ([{"t": "DisplayMath"}, _NAME.sub(_as_text, row)] for row in rows)
    return [_styled("Equation", _node("Para", [_node("Math", display)])) for display in displays]


def _styled(style: str, paragraph: Node) -> Node:
    return _node("Div", [["", [], [["custom-style", style]]], [paragraph]])


def _paragraph(text: str) -> Node:
    return _node("Para", _words(text))


def _words(text: str, indent: str = "") -> list[Node]:
    return [_node("Str", indent + one_line(text))]


def _node(kind: str, content: Any) -> Node:
    return {"t": kind, "c": content}
