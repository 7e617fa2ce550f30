"""A fit as text."""

from collections.abc import Callable

from polysym.analysis.fitted import Fitted
from polysym.errors import check_choice
from polysym.present.document import formats
from polysym.present.document.blocks import Block, Bullets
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


def render(
    fitted: Fitted, format: str, alpha: float = 0.05, reword: Callable[[str], str] = str
) -> str:
    """Write the summary as `text`, `markdown`, or `latex` that needs amsmath and booktabs.

    `reword` is applied to each finding.
    """
    check_choice("format", format, tuple(_FORMATS))
    blocks: list[Block] = [
        Bullets(tuple(map(reword, block.items))) if isinstance(block, Bullets) else block
        for block in overview(fitted, alpha)
    ]
    return _FORMATS[format](blocks)
