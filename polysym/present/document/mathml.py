"""LaTeX as MathML, which browsers typeset with no script, font or network."""

from html import escape, unescape
from itertools import groupby
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

# No attribute that could link or style reaches the page.
_ATTRIBUTES = ("mathvariant", "stretchy", "width", "accent", "linethickness")


def mathml(latex: str) -> str:
    r"""Write one `<math>` element.

    >>> mathml(r"\mathrm{{<}b{>}}")
    '<math><mi mathvariant="normal">&lt;b&gt;</mi></math>'
    """
    # Browsers ignore the converter's bold, and would space a leading minus as a subtraction.
    return _written(_tree(latex.replace(r"\mathbf{1}", r"\text{𝟏}").replace(" = -", " = {-}")))


def characters(name: str) -> str | None:
    r"""Return the text that a `\mathrm` group shows, or None if it is more than a run of text."""
    return _upright(_tree(name)[0])


def _tree(latex: str) -> Element:
    # The empty group marks a name, and keeps the converter from setting a lone letter in italics.
    return convert_to_element(latex.replace(r"\mathrm{", r"\mathrm{{}"))


def _written(element: Element) -> str:
    """Serialise the tree here, since the converter's own output leaves `\\text` unescaped."""
    tag, children = element.tag, list(element)
    if tag == "mrow" and (word := _upright(element)):
        return _word(word)
    if tag == "mrow" and len(children) == 1:
        return _written(children[0])
    inner = escape(unescape(element.text or ""))
    if tag == "mrow":
        for is_word, run in groupby(children, key=lambda child: _upright(child) is not None):
            parts = list(run)
            word = "".join(_upright(part) or "" for part in parts) if is_word else ""
            inner += _word(word) if word else "".join(map(_written, parts))
    else:
        inner += "".join(map(_written, children))
    kept = (f' {key}="{escape(value)}"' for key, value in element.items() if key in _ATTRIBUTES)
    return f"<{tag}{''.join(kept)}>{inner}</{tag}>"


def _upright(element: Element) -> str | None:
    """Return the characters of a part of a name, which are set together and with no spacing."""
    children, text = list(element), unescape(element.text or "")
    if element.tag == "mtext" or element.get("mathvariant") == "normal":
        return text
    if element.tag != "mrow":
        return None
    is_name = len(children) > 1 and children[0].tag == "mrow" and not len(children[0])
    parts = [
        unescape(child.text or "")
        if (is_name or len(children) == 1) and child.tag in ("mo", "mn")
        else _upright(child)
        for child in children
    ]
    return None if None in parts else "".join(parts)  # type: ignore[arg-type]


def _word(text: str) -> str:
    return f'<mi mathvariant="normal">{escape(text)}</mi>'
