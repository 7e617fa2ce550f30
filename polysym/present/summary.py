"""A fit as text."""

from collections.abc import Callable

from polysym.analysis.fitted import Fitted
from polysym.errors import check_choice
from polysym.present.document import formats
from polysym.present.document.blocks import Block
from polysym.present.document.overview import glance, overview

_FORMATS: dict[str, Callable[[list[Block]], str]] = {
    "text": formats.text,
    "markdown": formats.markdown,
    "latex": formats.latex,
}


class Summary(str):
    """Text that shows itself without quotes at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(fitted: Fitted, alpha: float = 0.05) -> Summary:
    return Summary(render(fitted, "text", alpha))


def brief(fitted: Fitted) -> str:
    """Return the summary without the middle terms of a large model, for `repr`."""
    return formats.text(glance(fitted))


def render(fitted: Fitted, format: str, alpha: float = 0.05) -> str:
    """Write the summary as `text`, `markdown`, or `latex` that needs amsmath and booktabs."""
    check_choice("format", format, tuple(_FORMATS))
    return _FORMATS[format](overview(fitted, alpha))
