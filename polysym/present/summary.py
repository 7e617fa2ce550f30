"""A fit as text, and in a notebook."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

from polysym.analysis.fitted import Fitted
from polysym.errors import check_choice
from polysym.present.document import formats
from polysym.present.document.elements import Bullets, Element
from polysym.present.document.overview import overview, short_overview
from polysym.present.tables.html import NOT_MATH

_FORMATS: dict[str, Callable]
_FORMATS = {"text": formats.text, "markdown": formats.markdown, "latex": formats.latex}


class Summary(str):
    """Text that shows itself without quotes at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def brief(fitted: Fitted) -> str:
    """Return the summary without the middle terms of a large model, for `repr`."""
    return formats.text(short_overview(fitted))


def render(
    fitted: Fitted, format: str, alpha: float = 0.05, reword: Callable[[str], str] = str
) -> str:
    """Write the summary as `text`, `markdown`, or `latex` that needs amsmath and booktabs.

    `reword` is applied to each finding.
    """
    check_choice("format", format, tuple(_FORMATS))
    elements: list[Element] = [
        Bullets(tuple(map(reword, element.items))) if isinstance(element, Bullets) else element
        for element in overview(fitted, alpha)
    ]
    return _FORMATS[format](elements)


def display_html(fitted: Fitted) -> str:
    """Write the summary as HTML that takes its colours from the notebook's theme."""
    body = formats.html(short_overview(fitted), heading="h4")
    return f'<div class="polysym {NOT_MATH}">\n<style>\n{style_sheet()}</style>\n{body}\n</div>'


@cache
def style_sheet() -> str:
    return files("polysym.present.document").joinpath("display.css").read_text("utf-8")
