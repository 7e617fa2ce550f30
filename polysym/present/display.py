"""A fit in a notebook."""

from functools import cache
from importlib.resources import files

from polysym.analysis.fitted import Fitted
from polysym.present.document import formats
from polysym.present.document.overview import glance
from polysym.present.tables.html import NOT_MATH


def display_html(fitted: Fitted) -> str:
    """Write the summary as HTML that takes its colours from the notebook's theme."""
    body = formats.html(glance(fitted), heading="h4")
    return f'<div class="polysym {NOT_MATH}">\n<style>\n{style_sheet()}</style>\n{body}\n</div>'


@cache
def style_sheet() -> str:
    return files("polysym.present.document").joinpath("display.css").read_text("utf-8")
