"""Elements as text, Markdown, LaTeX and HTML."""

import re
from collections.abc import Sequence
from html import escape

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
from polysym.present.equation import output
from polysym.present.names import one_line
from polysym.present.numbers import Style
from polysym.present.tables.html import as_html, html_text
from polysym.present.tables.latex import ARTICLE_HEIGHT, as_latex, in_dialect, in_place, prose
from polysym.present.tables.text import LINE, as_markdown, as_text, markdown_text, wrapped

_MARKDOWN_WIDTH = 420  # points
_LONGEST_BOX = 3000  # characters: a box cannot break across pages
_UNBROKEN_ROWS = 10  # past which an equation may run on to the next page
_NOTHING = r"\hspace{0pt}"  # before a sign, to keep the spacing of a sum


def text(elements: Sequence[Element]) -> str:
    ended = (
        _text(element) + ("\n" if isinstance(element, Heading) else "\n\n") for element in elements
    )
    return "".join(ended).rstrip()


def markdown(elements: Sequence[Element]) -> str:
    return "\n\n".join(map(_markdown, elements))


def latex(
    elements: Sequence[Element], width: float = output.ARTICLE_WIDTH, height: float = ARTICLE_HEIGHT
) -> str:
    """Write a document's body, for pdflatex with amsmath, booktabs and, for pictures, graphicx."""
    return in_dialect("\n\n".join(_latex(each, width, height) for each in elements), "portable")


def html(elements: Sequence[Element], heading: str = "h2") -> str:
    return "\n".join(_html(element, heading) for element in elements)


def terms(display: Display, style: Style) -> list[str]:
    """Return the equation in the pieces between which a line may break, each with its sign."""
    printed = display.printed
    writer = printed.printer(style, "unicode")
    found = output.in_terms(writer.pieces(printed.lines[0].right))
    if display.omitted:
        found.insert(-1, {"text": " + ...", "unicode": " + ⋯", "latex": r" + \cdots"}[style])
    return [f"{writer.left()} = {found[0]}", *found[1:]]


def _text(element: Element) -> str:
    match element:
        case Heading(title):
            return one_line(title)
        case Paragraph(sentences) | Picture(caption=sentences):
            return wrapped(sentences)
        case Code(lead, code):
            return wrapped(f"{lead} {code}")
        case Bullets(items):
            return "\n".join(wrapped(item, "- ") for item in items)
        case Display():
            written, *rest = terms(element, "text")
            for term in rest:
                if len(written.rpartition("\n")[2] + term.partition("\n")[0]) > LINE:
                    in_cases = written.count("(\n") > written.count("\n)")
                    written += "\n   " + "    " * in_cases
                written += term
            return written
    return as_text(element)


def _markdown(element: Element) -> str:
    match element:
        case Heading(title, level):
            return f"#{'#' * level} {markdown_text(title)}"
        case Paragraph(sentences):
            return markdown_text(sentences)
        case Code(lead, code):
            fence = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
            space = " " if "`" in code else ""
            return f"{markdown_text(lead)} {fence}{space}{one_line(code)}{space}{fence}"
        case Bullets(items):
            return "\n".join(f"- {markdown_text(item)}" for item in items)
        case Display(printed):
            return f"$$\n{output.as_latex(printed, _MARKDOWN_WIDTH, 'unicode')}\n$$"
        case Picture(source, caption):
            said = markdown_text(caption)
            return f"![{said}]({source})" + f"\\\n*{said}*" * bool(said)
    return as_markdown(element)


def _latex(element: Element, width: float, height: float) -> str:
    match element:
        case Heading(title, level):
            return rf"\{'sub' * (level - 1)}section*{{{prose(title)}}}"
        case Paragraph(sentences):
            return rf"{{\raggedright {prose(sentences)}\par}}\medskip"
        case Code(lead, code):
            typed = prose(code).replace("''", r"\char34{}").replace("{`}", r"\`{}")
            typed = typed.replace(r"\textasciitilde{}", r"$\sim$")
            return rf"\begin{{flushleft}}{prose(lead)} \texttt{{{typed}}}\end{{flushleft}}"
        case Highlights(items) if sum(map(len, items)) < _LONGEST_BOX:  # in report.tex's tint
            said = "\\par\\medskip\n".join(map(prose, items))
            said = re.sub(r" (=|\\textless\{\}) (?=\d)", r"~\1~", said)  # no break in p = 0.02
            said = re.sub(r"(F\(\d+,) ", r"\1~", said)
            box = rf"\parbox{{\dimexpr\linewidth-2\fboxsep}}{{\raggedright {said}}}"
            return rf"{{\setlength\fboxsep{{8pt}}\colorbox{{tint}}{{{box}}}}}"
        case Bullets(items):
            lines = [rf"\item {prose(item)}" for item in items]
            return "\n".join([r"\begin{itemize}\raggedright", *lines, r"\end{itemize}"])
        case Display(printed):
            if (box := output.as_latex(printed, width)).count("\\\\\n") >= _UNBROKEN_ROWS:
                return output.as_latex(printed, width, environment="align*")
            shown = rf"{{\centering$\displaystyle {box}$\par}}"
            return rf"\smallskip{shown}\nopagebreak\medskip"  # its notes follow
        case Picture(source, caption, share):
            size = rf"width={share}\linewidth,height=0.8\textheight,keepaspectratio"
            picture = rf"\centering\includegraphics[{size}]{{{source}}}"
            picture += f"\n\\caption{{{prose(caption)}}}" * bool(caption)
            floated = f"\\begin{{figure}}[!ht]\n{picture}\n\\end{{figure}}"
            return floated if element.floats else in_place("figure", picture)
    return as_latex(element, width, "unicode", height=height, floating=False)


def _html(element: Element, heading: str) -> str:
    match element:
        case Heading(title, level):
            tag = f"h{int(heading[1]) + level - 1}"
            return f"<{tag}>{html_text(title)}</{tag}>"
        case Paragraph(sentences):
            return f"<p>{html_text(sentences)}</p>"
        case Code(lead, code):
            return f"<p>{html_text(lead)} <code>{html_text(code)}</code></p>"
        case Highlights(items):
            said = "".join(f"<p>{html_text(item)}</p>" for item in items)
            return f'<div class="highlights">{said}</div>'
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{html_text(item)}</li>' for item in items)}</ul>"
        case Display():
            return _equation_html(element)
        case Picture(source, caption, share):
            size = f"width:{share * 48:.0f}em"
            picture = f'<img src="{escape(source)}" alt="{html_text(caption)}" style="{size}">'
            return f"<figure>{picture}<figcaption>{html_text(caption)}</figcaption></figure>"
    return as_html(element)


def _equation_html(display: Display) -> str:
    """Give each term its own `<math>`, since browsers break no lines within one.

    JupyterLab strips MathML and style sheets from an untrusted notebook. So the MathML is hidden
    and a Unicode copy shown, until the style sheet swaps them.
    """
    from polysym.present.document.mathml import mathml

    printed, written = display.printed, []
    if display.omitted:
        lines, plain = [terms(display, "latex")], ["".join(terms(display, "unicode"))]
    else:
        lines, plain = output.latex_terms(printed), output.as_text(printed, "unicode").splitlines()
    for first, *rest in lines:
        typeset = "<wbr>".join([mathml(first), *(mathml(_NOTHING + term) for term in rest)])
        written.append(f'<div class="polysym-math" style="display:none">{typeset}</div>')
    return "\n".join([*written, *(f'<p class="polysym-plain">{html_text(p)}</p>' for p in plain)])
