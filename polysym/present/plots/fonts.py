"""Finding a font for names in a script that the style's own fonts lack."""

from contextlib import suppress
from typing import Any

from matplotlib import font_manager
from matplotlib.text import Text

from polysym.errors import warn


def complete(figure: Any) -> None:
    """Give the texts of a figure the further fonts that they need."""
    if lacking := "".join(dict.fromkeys("".join(map(add_fonts, figure.findobj(Text))))):
        warn(
            f"No installed font has {lacking[:20]!r}, so the plot shows boxes. Install one "
            "that does, such as Noto Sans, and clear matplotlib's font cache; or rename with "
            "names=."
        )


def add_fonts(text: Text) -> str:
    """Return the characters that no installed font has."""
    lacking = "".join(char for char in text.get_text() if not char.isascii())
    if not lacking or text.get_usetex():
        return ""
    families, style = list(text.get_fontfamily()), text.get_fontproperties().copy()
    for family in families:
        style.set_family(family)
        lacking = _not_in(font_manager.findfont(style), lacking)
    for font in font_manager.fontManager.ttflist:
        # Last Resort has a box for every character.
        usable = lacking and font.style == "normal" and not font.name.startswith("Last Resort")
        if usable and _not_in(font.fname, lacking) != lacking:
            style.set_family(font.name)
            lacking = _not_in(font_manager.findfont(style), lacking)
            families.append(font.name)
            text.set_fontfamily(families)
    return lacking


def _not_in(path: str, characters: str) -> str:
    with suppress(OSError, RuntimeError):  # matplotlib's list may name a font that is gone
        font = font_manager.get_font(path)
        return "".join(char for char in characters if not font.get_char_index(ord(char)))
    return characters
